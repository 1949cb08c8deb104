"""S for each row beside the one before it: d earlier variables, and then the d later ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from npgraph.core import Array
from npgraph.correlation.latent import LatentCorrelation
from npgraph.data import Dataset
from npgraph.data.rows import SERIES_GAP, RowStructure
from npgraph.linalg.operator import DenseOperator
from npgraph.preprocessing.covariates import TREND_TERM_COUNT, CovariateDesign
from npgraph.preprocessing.rows.serial import compute_autocorrelation
from npgraph.preprocessing.rows.treatment import RowSummary
from npgraph.preprocessing.score_table import ScoreTable
from npgraph.preprocessing.scores import standardise_rows
from npgraph.preprocessing.scoring import compute_default_scores

_MIN_PAIR_COUNT = 10
_MAX_DECAY_RATIO = 0.8  # The sum of a series' autocorrelations is taken to fall at least this fast.
_ITERATION_COUNT = 4
_RANK_VARIANCE = 3.0  # A rank's noise has about this variance, over n.
_MIN_SERIES_LENGTH = 20  # rows, for a test of its autoregressive order
_MAX_AUTOCORRELATION, _MAX_PARTIAL = 0.93, 0.2  # at lags 1 and 2


class LaggedCorrelation(NamedTuple):
    """The correlation of consecutive rows."""

    latent: LatentCorrelation
    pair_count: int  # of rows
    mean_covariance: Array  # d × d: the covariance that chance gives a subject's means
    scored: ScoreTable  # of the pairs of rows
    subjects: Array | None  # of those pairs


def _find_nonempty_rows(dataset: Dataset) -> Array:
    return np.count_nonzero(~np.isnan(dataset.values), axis=1) > 0


def find_consecutive_rows(dataset: Dataset) -> tuple[Array, Array]:
    """Return the indices of non-empty rows of one subject that are one step apart."""
    (order, gaps) = dataset.rows.build_timeline(dataset.n)
    is_nonempty = _find_nonempty_rows(dataset)
    is_consecutive = (gaps[1:] == 1) & is_nonempty[order[1:]] & is_nonempty[order[:-1]]
    if is_consecutive.sum() < _MIN_PAIR_COUNT:
        raise ValueError(
            f"Only {is_consecutive.sum()} row(s) follow another by one time step; at least "
            f"{_MIN_PAIR_COUNT} are needed. Check subject and time."
        )
    return order[:-1][is_consecutive], order[1:][is_consecutive]


def needs_higher_order_filter(dataset: Dataset) -> bool:
    """Return whether the series are near a unit root or need more than one lag."""
    timeline = dataset.rows.build_timeline(dataset.n)
    if (length := dataset.n / np.count_nonzero(timeline.gaps >= SERIES_GAP)) < _MIN_SERIES_LENGTH:
        return False
    sample = dataset.take_columns(np.arange(0, dataset.d, -(-dataset.d // 100)))
    scores = compute_default_scores(sample)[0].scores
    _, lag_one, lag_two = compute_autocorrelation(scores, timeline).values[:3]
    partial = (lag_two - lag_one**2) / max(1 - lag_one**2, 1e-9) + 1 / length  # less centring bias
    limit = max(_MAX_PARTIAL, 3 / dataset.n**0.5)
    return bool(lag_one > _MAX_AUTOCORRELATION or abs(partial) > limit)


def estimate_lagged_correlation(dataset: Dataset) -> LaggedCorrelation:
    (scored, summary), ends = compute_default_scores(dataset), find_consecutive_rows(dataset)
    scores = np.ascontiguousarray(np.vstack([scored.scores[:, rows] for rows in ends]), float)
    observed = None
    if scored.observed is not None:
        observed = np.ascontiguousarray(np.vstack([scored.observed[:, rows] for rows in ends]))
        scores[~observed] = np.nan
    standardise_rows(scores)
    steps = scored.steps and scored.steps.repeat_columns()
    rows, pair_count = np.count_nonzero(_find_nonempty_rows(dataset)), len(ends[0])
    lost_dof = dataset.n - summary.effective_size  # to subjects, covariates, order and scale
    spectra = np.ones((dataset.d, 1)) if summary.spectra is None else summary.spectra
    spectra = np.tile(np.column_stack([spectra, _estimate_rank_noise(dataset)]), (2, 1))
    effective_size = max(pair_count * (1 - lost_dof / rows), 1)
    summary = summary._replace(effective_size=effective_size, spectra=spectra)
    if summary.scale_loadings is not None:
        summary = summary._replace(scale_loadings=np.tile(summary.scale_loadings, 2))
    table = ScoreTable(scores, None if observed is None or observed.all() else observed, steps)
    latent = LatentCorrelation.from_scores(table, summary)
    subjects = 1 if dataset.rows.subjects is None else len(np.unique(dataset.rows.subjects))
    length = rows / (subjects + TREND_TERM_COUNT * dataset.rows.is_detrended)  # rows for each mean
    biased = latent.operator.to_dense()
    matrix, mean_covariance = _correct_nickell_bias(biased, length, pair_count / rows)
    latent = replace(latent, operator=DenseOperator(matrix), scored=None, is_semidefinite=False)
    codes = None if dataset.rows.subjects is None else dataset.rows.subjects[ends[0]]
    return LaggedCorrelation(latent, pair_count, mean_covariance, table, codes)


def split_by_subject(lags: LaggedCorrelation) -> dict[int, tuple[LatentCorrelation, int]]:
    """Return, by subject code, S of that subject's own pairs of rows, and their number."""
    assert lags.subjects is not None
    pooled, results = lags.scored, {}
    for code, rows in pd.Series(lags.subjects).groupby(lags.subjects).indices.items():
        scores = np.ascontiguousarray(pooled.scores[:, rows].round(12))
        observed = None if pooled.observed is None else pooled.observed[:, rows].copy()
        if observed is not None:
            scores[~observed] = np.nan
        standardise_rows(scores)
        summary = RowSummary(max(len(rows) * lags.latent.noise.n / lags.pair_count, 0.1))
        table = ScoreTable(scores, observed, pooled.steps)
        results[code] = LatentCorrelation.from_scores(table, summary), len(rows)
    return results


def _estimate_rank_noise(dataset: Dataset) -> Array:
    """Return each column's term of `RowSummary.spectra` for what a steep trend does to ranks.

    The ranks then differ from the trend by a few local swaps, which are autocorrelated.
    """
    if not dataset.rows.is_detrended:
        return np.zeros(dataset.d)
    scores = compute_default_scores(replace(dataset, rows=RowStructure(), covariates=None))[
        0
    ].scores
    variances = CovariateDesign.from_dataset(dataset, linear=False).remove_from(scores, scores != 0)
    return np.sqrt(_RANK_VARIANCE / dataset.n * (1 / np.maximum(variances, 1e-12) - 1).clip(0))


def _correct_nickell_bias(biased: Array, length: float, paired_share: float) -> tuple[Array, Array]:
    """Add back the covariance of means of ``length`` rows, which centring removed at every lag.

    ``paired_share`` is the share of rows that have a neighbour. Return that covariance too.
    """
    d, matrix = len(biased) // 2, biased
    for _ in range(_ITERATION_COUNT):
        lag_zero, lagged = (matrix[:d, :d] + matrix[d:, d:]) / 2, matrix[:d, d:]
        decay = (lagged.diagonal() / lag_zero.diagonal()).clip(-_MAX_DECAY_RATIO, _MAX_DECAY_RATIO)
        lag_sum = paired_share / (1 - (decay + decay[:, None]) / 2 * (1 - 1 / length))
        mean_covariance = (lag_zero + (lagged + lagged.T) * lag_sum) / max(length, 2)
        variances = mean_covariance.diagonal().clip(0, lag_zero.diagonal() / 1.5)
        np.fill_diagonal(mean_covariance, variances)
        matrix = biased + np.tile(mean_covariance, (2, 2))
    scale = matrix.diagonal() ** -0.5
    scales = np.outer(scale, scale)
    return (matrix * scales).clip(-1, 1), mean_covariance * scales[d:, d:]
