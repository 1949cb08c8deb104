"""Rescale and filter the scores, and estimate their effective sample size.

Each correction is shrunk by its standard error, so it vanishes on a table that does not need it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.data.rows import RowStructure, Timeline
from npgraph.linalg.matrices import normalise_rows
from npgraph.preprocessing.rows import serial
from npgraph.preprocessing.rows.clusters import compute_collision_rates, estimate_design_effect
from npgraph.preprocessing.rows.common import (
    SpectralClipping,
    compute_mean_square,
    map_column_blocks,
    sample_columns,
)
from npgraph.preprocessing.rows.design import RowDesign, remove_design
from npgraph.preprocessing.rows.scale import (
    compute_outlier_weights,
    compute_row_weights,
    estimate_scale_inflation,
)
from npgraph.preprocessing.score_table import ScoreTable
from npgraph.preprocessing.scores import standardise_rows
from npgraph.preprocessing.ties import StepFunctions

MIN_ROW_COUNT = 20  # Fewer rows cannot show how they depend on each other.

_RESCALING_COUNT = 3
_RESCORING_RATE = 2.0
_RADIUS_MARGIN = 2.0  # An outlying row of a wide table is a component, and must not be clipped.
_RESCALED_SIGNALS = 0.6, 0.8  # Below these mean a_1², a radius mostly counts non-zero cells.


class RowSummary(NamedTuple):
    """The corrections that were applied to the rows, and their effective sample size."""

    effective_size: float
    filter_order: int = 0
    is_rescaled: bool = False
    design_effect: float = 1.0
    spectra: Array | None = None  # F_j · F_k is a pair's serial inflation, over the pooled one
    scale_inflation: float = 1.0  # pooled
    scale_loadings: Array | None = None  # A pair's scale inflation is 1 + u_j u_k.

    @property
    def is_rescaled_or_filtered(self) -> bool:
        return self.is_rescaled or self.filter_order > 0


@dataclass(frozen=True, eq=False)
class _RowCorrector:
    """Applies the corrections to the scores, in place."""

    scored: ScoreTable
    design: RowDesign
    is_tied: Array
    rescore: Callable[[Array], Array]

    @property
    def signal_variances(self) -> Array:
        return np.ones(self.scored.d) if self.scored.steps is None else self.scored.steps.linear**2

    @property
    def rescaled_share(self) -> float:
        return float(np.interp(self.signal_variances.mean(), _RESCALED_SIGNALS, [0, 1]))

    def sample_residuals(self) -> Array:
        return self.design.sample_residuals(self.scored.scores)

    def renormalise_columns(self, change: float, weights: Array | None = None) -> None:
        """Weight the rows, and move the untied columns towards their recomputed scores.

        Ranking adds noise, so they move only as far as the share of variance that did ``change``.
        """
        step = min(_RESCORING_RATE * change, 1)
        scores, observed, is_tied = self.scored.scores, self.scored.observed, self.is_tied

        def renormalise_block(part: slice) -> None:
            values = scores[part].astype(float)
            is_observed = np.ones(values.shape, bool) if observed is None else observed[part]
            if weights is not None:
                means = values @ weights**2 / np.maximum(is_observed @ weights**2, 1e-300)
                values = (values - means[:, None] * is_tied[part, None]) * weights
            values[~is_observed] = np.nan
            rescored = values.copy()
            if (untied := ~is_tied[part]).any():
                # Departures from a subject's mean often tie, and rounding must not rank them.
                rescored[untied] = self.rescore(values[untied].round(12))
            standardise_rows(values)
            standardise_rows(rescored)
            scores[part] = normalise_rows(values + step * (rescored - values))

        map_column_blocks(renormalise_block, scores)

    def rescale_rows(self, clipping: SpectralClipping) -> SpectralClipping:
        """Divide each row by its radius. Return ``clipping`` itself if no row changed."""
        observed, strength = self.scored.observed, self.rescaled_share
        shares = 1.0 if observed is None else np.maximum(observed.mean(axis=0), 1 / len(observed))

        def apply_weights(weights: Array) -> SpectralClipping:
            if ((weights := weights**strength) == 1).all():
                return clipping
            self.renormalise_columns(np.log(weights).var(), weights)
            return SpectralClipping.from_scores(self.sample_residuals())

        for _ in range(_RESCALING_COUNT):
            clipped = clipping.clip_eigenvalues(self.sample_residuals(), _RADIUS_MARGIN)
            if not (excess := estimate_scale_inflation(clipped) - 1):
                break
            clipping = apply_weights(compute_row_weights(clipped, shares, excess))
        return apply_weights(compute_outlier_weights(self.sample_residuals(), clipping.components))

    def compute_spectra(
        self, clipping: SpectralClipping, timeline: Timeline, is_filtered: bool
    ) -> Array:
        """Return `serial.shrink_band_powers` of every column."""
        scores, basis = self.scored.scores, self.design.compute_basis(self.scored.scores)

        def compute_block_spectra(part: slice) -> tuple[Array, Array]:
            residuals = remove_design(scores[part], basis)
            # The design's own columns depend on the order only if the rest do.
            is_design = self.design.is_design[part, None]
            residuals = clipping.clip_eigenvalues(residuals)
            residuals = np.where(is_design, scores[part] * is_filtered, residuals)
            return serial.compute_band_powers(residuals[:, timeline.order])

        powers, widths = zip(*map_column_blocks(compute_block_spectra, scores), strict=True)
        mean_square = compute_mean_square(clipping.clip_eigenvalues(self.sample_residuals()))
        return serial.shrink_band_powers(np.vstack(powers), widths[0], mean_square)


def correct_rows(
    scored: ScoreTable,
    rows: RowStructure,
    dof: float,
    is_tied: Array,
    is_contrast: Array,
    rescore: Callable[[Array], Array],
    collision_rates: Array | None,
) -> tuple[ScoreTable, RowSummary]:
    """Apply the corrections that ``rows`` allows. ``dof`` is n less the covariates' rank.

    Covariates break ties but leave tied rows close, so ``collision_rates`` are those before them.
    """
    d, n = scored.scores.shape
    if n < MIN_ROW_COUNT or d < 2 or not rows.allows_corrections:
        return scored, RowSummary(dof)
    timeline, order = rows.build_timeline(n), 0
    design = RowDesign.from_scores(scored, is_contrast, timeline)
    corrector = _RowCorrector(scored, design, is_tied, rescore)
    if corrector.design.is_design.all():
        return scored, RowSummary(dof)

    def rescale_scores() -> tuple[SpectralClipping, bool]:
        initial = SpectralClipping.from_scores(corrector.sample_residuals())
        clipping = corrector.rescale_rows(initial) if rows.is_rescaled else initial
        return clipping, clipping is not initial

    if collision_rates is None:
        collision_rates = compute_collision_rates(sample_columns(scored.scores, ~design.is_design))
    else:
        collision_rates = collision_rates[~design.is_design]
    chance_matches = n * np.sqrt(collision_rates).prod()  # if columns hold half their entropy
    # A scale may belong to the series or to its innovations, so it is sought in both.
    clipping, is_rescaled = rescale_scores()
    if rows.is_filtered:
        ar_filter = serial.fit_filter(corrector.sample_residuals(), rows)
        if order := len(ar_filter.slopes):
            gains = serial.apply_filter(scored.scores, scored.observed, timeline, ar_filter)
            scored = replace(scored, steps=scored.steps and _add_tie_noise(scored.steps, gains))
            corrector.renormalise_columns(1 - ar_filter.innovation_variance)
            clipping, is_rescaled_again = rescale_scores()
            is_rescaled |= is_rescaled_again
    clipped = clipping.clip_eigenvalues(corrector.sample_residuals())
    design_effect = estimate_design_effect(clipped) if rows.is_clustered else 1.0
    design_effect = 1 + (design_effect - 1) / (1 + chance_matches**2)  # Discount chance ties.
    inflation, spectra = n / dof * design_effect, None
    if order:
        mean_square = compute_mean_square(clipped)
        local_inflation = serial.estimate_local_inflation(clipped, timeline, mean_square)
        inflation = max(inflation, local_inflation)
    if (
        rows.is_filtered
        and (features := corrector.compute_spectra(clipping, timeline, order > 0)).any()
    ):
        # Clusters and subjects' means show in the spectra too, so only the larger counts.
        # Under 1% is left to the pairs, since a few columns' bands stand out by chance.
        inflation = max(inflation, 0.99 + np.square(features.mean(axis=0)).sum())
        spectra = np.column_stack([np.ones(d), features]) / np.sqrt(inflation)
    scale_inflation = estimate_scale_inflation(clipped) if rows.is_rescaled else 1.0
    # Rows that are not rescaled differ in how much they reveal, and more so for a coarser column.
    scale_loadings = 1 - np.minimum(corrector.signal_variances, 1) * (1 - corrector.rescaled_share)
    scale_loadings *= np.sqrt(scale_inflation - 1) / scale_loadings.mean()
    effective_size = max(float(n / inflation / scale_inflation), min(dof, 3))
    loadings = scale_loadings if scale_inflation > 1 else None
    return scored, RowSummary(
        effective_size, order, is_rescaled, design_effect, spectra, scale_inflation, loadings
    )


def _add_tie_noise(steps: StepFunctions, gains: Array) -> StepFunctions:
    """Lower each a_1, since a filter removes more of the latent normal than of the ties' noise."""
    before = np.minimum(steps.linear**2, 1)
    after = np.clip(1 - (1 - before) * gains, before / 10, before)
    series = steps.series * np.sqrt((1 - after + 1e-12) / (1 - before + 1e-12))[:, None]
    series[:, 0] = steps.series[:, 0] * np.sqrt(after / before)
    return steps._replace(series=series, linear=steps.linear * np.sqrt(after / before))
