"""Score tests of whether partial correlations differ between groups of rows.

About the pooled graph, a group's partial correlation is a mean over its rows of an influence ψ,
taken on the latent scale so that ties and gaps that differ between groups do not show. A contrast
of those means is divided by the root of its own terms' squares. Flipping each subject's or block's
sign at random gives its null distribution, whatever the groups' sizes and their scores' tails.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from npgraph.core import Array, Edges
from npgraph.correlation.latent import LatentCorrelation
from npgraph.inference.pooling import ABSENT, Linearisation
from npgraph.linalg.matrices import multiply_matrices
from npgraph.runtime import map_threads, split_range

_FLIP_COUNT = 1999
_MAX_UNIT_COUNT = 256  # More are bundled, which leaves enough degrees of freedom.
_GRID_STEP, _GRID_SIZE = 0.02, 1000  # of the histogram of √statistic
_MIN_TAIL_COUNT = 20  # Past the point that so few flips reach, the tail is taken to fall as χ²'s.
_TERM_COUNT = 12  # of the series from a latent correlation to the scores'
_PAIRS_PER_TASK = 128
_MIN_VARIANCE_SHARES = [0.8, 1.0], [0.95, 0.7]  # a pair's reliability, and its lower bound
_SELECTION_INFLATION = 1.15  # of a strength's variance, by the choice of the edges that it sums


class Influence(NamedTuple):
    """One group's rows, in the terms that ψ needs. W is `Linearisation.scaled_precision`."""

    residuals: Array  # y W, for scores y over their slopes on the latent normals
    squares: Array  # y², and then y² at a mean of 1
    excess: Array  # W′DW, for the excess D of y's correlations over what the pooled S implies

    @classmethod
    def from_latent(cls, latent: LatentCorrelation, pooled: Linearisation) -> Influence:
        """Collect the terms from the group's scores."""
        assert latent.scored is not None
        scores, observed, steps = latent.scored.scores, latent.scored.observed, latent.scored.steps
        n, expected = scores.shape[1], pooled.matrix.copy()
        y = (scores * np.sqrt(n / latent.noise.reliability)[:, None]).T
        if steps is not None:
            series = (steps.series / np.maximum(steps.linear, ABSENT)[:, None])[:, :_TERM_COUNT]
            curved = np.zeros_like(expected)
            for terms in series.T[::-1]:
                curved = (curved + np.outer(terms, terms)) * expected
            expected = np.where(np.outer(steps.linear != 1, steps.linear != 1), curved, expected)
        if observed is not None:
            shares = observed / np.maximum(observed.mean(axis=1, keepdims=True), 1 / n)
            expected *= shares @ shares.T / n
        is_present = latent.noise.reliability > ABSENT
        excess = multiply_matrices(y.T, y) / n - expected * np.outer(is_present, is_present)
        np.fill_diagonal(excess, 0)
        return cls(
            multiply_matrices(y, pooled.scaled_precision),
            np.hstack([y**2, n * scores.T**2]),
            multiply_matrices(
                multiply_matrices(pooled.scaled_precision.T, excess), pooled.scaled_precision
            ),
        )


class Hypothesis(NamedTuple):
    """That ``effects`` are 0, given ``nuisance``. Both are design matrices with a row per group."""

    effects: Array
    nuisance: Array

    def build_contrasts(self, sizes: Array) -> tuple[Array, int]:
        """Return rows of coefficients on the groups' means, and their rank."""
        root = np.sqrt(sizes)[:, None]
        nuisance, effects = root * self.nuisance, root * self.effects
        residuals = effects - nuisance @ np.linalg.lstsq(nuisance, effects)[0]
        contrasts = (root * residuals).T[np.linalg.norm(residuals, axis=0) > 1e-8]
        rank = int(np.linalg.matrix_rank(residuals, 1e-8))
        return contrasts[: 1 if rank == 1 else None], rank


@dataclass(frozen=True, eq=False)
class ScoreTests:
    """The tests that one set of sign flips gives."""

    latents: Sequence[LatentCorrelation]
    units: Sequence[Array]  # by group, the unit of each row: what is independent of the rest
    pooled: Linearisation
    seed: int
    residual_dof_fraction: float  # of the rows' degrees of freedom, which the covariates leave

    def compute_pair_p_values(self, pairs: Edges, hypothesis: Hypothesis) -> tuple[Array, float]:
        """Return each pair's p-value, and that of no difference in any.

        A pair's weight is 1 if it is an edge of the pooled graph; 0 if it is not; and −1 if it was
        chosen by its groups' own graphs, which leaves it out of the overall test.
        """
        p_values, overall = np.ones(len(pairs.weight)), [np.zeros((3, _FLIP_COUNT + 1))]
        is_present = self._is_present[:, pairs.first] & self._is_present[:, pairs.second]
        patterns = 2 ** np.arange(len(is_present)) @ is_present
        for members in (np.flatnonzero(patterns == pattern) for pattern in np.unique(patterns)):
            contrasts, rank = hypothesis.build_contrasts(
                self._group_sizes * is_present[:, members[0]]
            )
            if rank:
                p_values[members], more = self._compute_contrast_p_values(
                    pairs.take(members), contrasts, rank
                )
                overall += more
        combined = *np.max(overall, axis=0)[:2], np.sum(overall, axis=0)[2]
        smallest: Array = np.min([*map(_compute_upper_ranks, combined)], axis=0)
        return p_values, float(_compute_upper_ranks(-smallest)[0])

    def compute_strength_p_values(
        self, edges: Edges, signs: Array, hypothesis: Hypothesis
    ) -> Array:
        """Return the p-values of each node's strength, and then of the total.

        A group's strength is the sum of its weights times ``signs``, which are groups × edges.
        """
        d, count = len(self.pooled.matrix), len(edges.weight)
        ends = np.concatenate([*edges[:2], np.full(count, d)]), np.tile(np.arange(count), 3)
        incidence = sparse.csc_array((np.ones(3 * count), ends), (d + 1, count))
        offsets = (signs - np.sign(edges.weight)) * edges.weight
        sums = np.zeros((len(signs), len(self._sign_flips.T), d + 1))
        for part in split_range(count, _PAIRS_PER_TASK):
            terms = self._sum_influences(*edges.take(part)[:2]) * signs[:, None, part]
            terms += self._unit_shares[..., None] * offsets[:, None, part]
            sums += terms @ incidence[:, part].toarray().T
        statistics = self._compute_statistics(
            sums, hypothesis.build_contrasts(self._group_sizes)[0]
        )
        return np.asarray((statistics >= statistics[0] / _SELECTION_INFLATION).mean(axis=0))

    def compute_paired_error_ratios(self, first: Array, second: Array) -> Array:
        """Return the standard errors of two groups' differences, over those without pairing."""
        error_ratios = np.ones(len(first))
        if len(np.intersect1d(self.units[0], self.units[1])):
            for part in split_range(len(first), _PAIRS_PER_TASK):
                sums = self._sum_influences(first[part], second[part])
                sums -= self._unit_shares[..., None] * sums.sum(axis=1, keepdims=True)
                unpaired = np.maximum(np.square(sums).sum(axis=(0, 1)), 1e-24)
                error_ratios[part] = np.sqrt(np.square(sums[0] - sums[1]).sum(axis=0) / unpaired)
        return error_ratios

    def _compute_contrast_p_values(
        self, pairs: Edges, contrasts: Array, rank: int
    ) -> tuple[Array, list[Array]]:
        """Return the pairs' p-values, and each task's three overall statistics by flip."""

        def compute_batch_statistics(part: slice) -> tuple[Array, Array, Array]:
            first, second, kind = pairs.take(part)
            sums = self._sum_influences(first, second)
            statistics = self._compute_statistics(sums, contrasts)
            statistics[0] /= self._compute_variance_correction_factors(
                sums, first, second, contrasts
            )
            statistics *= rank / len(contrasts)
            cells = np.minimum(np.sqrt(statistics[1:]) / _GRID_STEP, _GRID_SIZE - 1)
            on_edges = statistics[:, kind > 0]
            maxima = (some.max(axis=1, initial=0) for some in (statistics[:, kind >= 0], on_edges))
            counts = np.bincount(cells.astype(np.intp).ravel(), minlength=_GRID_SIZE)
            return statistics[0].astype(float), counts, np.array([*maxima, on_edges.sum(axis=1)])

        size = min(_PAIRS_PER_TASK, 2**23 // int(self._group_sizes.sum()) + 1)
        parts = split_range(len(pairs.weight), size)
        observed, counts, overall = zip(
            *map_threads(compute_batch_statistics, parts, "Testing pairs"), strict=True
        )
        return _compute_p_values(np.concatenate(observed), np.sum(counts, axis=0), rank), [*overall]

    def _compute_statistics(self, sums: Array, contrasts: Array) -> Array:
        """Return flips × items: the sum of the squared studentised contrasts."""
        statistics = np.zeros((len(self._sign_flips), sums.shape[2]), np.float32)
        for terms in np.tensordot(contrasts, sums, 1):
            terms /= np.maximum(np.linalg.norm(terms, axis=0), 1e-12)
            statistics += np.square(self._sign_flips @ terms.astype(np.float32))
        # The flips take clustered rows as independent, and residuals as if they were errors.
        statistics[0] *= self.residual_dof_fraction
        statistics[0] /= max(latent.rows.design_effect for latent in self.latents if latent.rows)
        return statistics

    def _compute_variance_correction_factors(
        self, sums: Array, first: Array, second: Array, contrasts: Array
    ) -> Array:
        """Return the factor by which each pair's terms understate their variance.

        Two rare values may never meet in a group. Their terms then lack the tail that balances
        their mean, so each group's variance is bounded below by that of independent residuals.
        """
        observed, squares = np.square(sums).sum(axis=1), self._residual_variances
        expected = squares[:, first] * squares[:, second] / self._group_sizes[:, None]
        reliabilities = np.array([latent.noise.reliability for latent in self.latents])
        expected *= np.interp(
            reliabilities[:, first] * reliabilities[:, second], *_MIN_VARIANCE_SHARES
        )
        expected *= (1 - self.pooled.partial_correlations[first, second] ** 2) ** 2
        weights = np.square(contrasts).sum(axis=0)
        return np.asarray(weights @ np.maximum(observed, expected) / (weights @ observed + 1e-300))

    @cached_property
    def _residual_variances(self) -> Array:
        return np.array([terms.residuals.var(axis=0) for terms in self._influences])

    def _sum_influences(self, first: Array, second: Array) -> Array:
        """Return groups × units × pairs: each unit's part in its group's mean ψ."""
        halves = self.pooled.partial_correlations[first, second] / 2
        own = self._diagonal_terms
        return self._sum_terms(first, second) + halves * (own[..., first] + own[..., second])

    def _sum_terms(self, first: Array, second: Array) -> Array:
        """Return the same for (W′DW)_jk. The squares allow for the unit diagonal of S."""
        scaled, through = self.pooled.scaled_precision, self._residual_cross_covariance
        crossed = scaled[:, first] * through[:, second] + scaled[:, second] * through[:, first]
        diagonal, sums = np.vstack([scaled[:, first] * scaled[:, second], crossed / 2]), []
        for (residuals, squares, excess), averaging, shares in zip(
            self._influences, self._averaging_matrices, self._unit_shares, strict=True
        ):
            terms = averaging @ (residuals[:, first] * residuals[:, second]) - squares @ diagonal
            sums.append(terms + np.outer(shares, excess[first, second] - terms.sum(axis=0)))
        return np.array(sums)

    @cached_property
    def _diagonal_terms(self) -> Array:
        return self._sum_terms(*[np.arange(len(self.pooled.matrix))] * 2)

    @cached_property
    def _residual_cross_covariance(self) -> Array:
        return np.asarray(
            self.pooled.matrix @ self.pooled.scaled_precision - self.pooled.scaled_precision
        )

    @cached_property
    def _influences(self) -> list[Influence]:
        """Each group's terms, with the squares already summed by unit."""
        found = (Influence.from_latent(latent, self.pooled) for latent in self.latents)
        return [
            terms._replace(squares=averaging @ terms.squares)
            for terms, averaging in zip(found, self._averaging_matrices, strict=True)
        ]

    @cached_property
    def _averaging_matrices(self) -> list[sparse.csr_array]:
        """By group, units × rows: 1 / n where the row is in the unit."""
        unit_indices = (
            np.unique(np.concatenate(self.units), return_inverse=True)[1] % _MAX_UNIT_COUNT
        )
        shapes = [(unit_indices.max() + 1, n) for n in self._group_sizes]
        return [
            sparse.csr_array((np.full(len(own), 1 / len(own)), (own, np.arange(len(own)))), shape)
            for own, shape in zip(
                np.split(unit_indices, self._group_sizes.cumsum()[:-1]), shapes, strict=True
            )
        ]

    @cached_property
    def _unit_shares(self) -> Array:
        return np.array([averaging.sum(axis=1) for averaging in self._averaging_matrices])

    @cached_property
    def _group_sizes(self) -> Array:
        return np.array([*map(len, self.units)])

    @cached_property
    def _is_present(self) -> Array:
        return np.array([latent.noise.reliability > ABSENT for latent in self.latents])

    @cached_property
    def _sign_flips(self) -> Array:
        """Flips × units. The first row is the table as it is."""
        shape = _FLIP_COUNT + 1, self._unit_shares.shape[1]
        signs = np.random.default_rng(self.seed).integers(2, size=shape, dtype=bool)
        signs[0] = True
        return 2 * signs.astype(np.float32) - 1


def _compute_p_values(statistics: Array, counts: Array, freedom: int) -> Array:
    beyond = counts[::-1].cumsum()[::-1]
    last = np.count_nonzero(beyond >= _MIN_TAIL_COUNT) - 1
    grid, shares = _GRID_STEP * np.arange(last + 1), beyond[: last + 1] / beyond[0]
    end = grid[-1] ** 2
    tail = chdtrc(freedom, np.maximum(statistics, end)) / chdtrc(freedom, end)
    return np.exp(np.interp(np.sqrt(statistics), grid, np.log(shares))) * tail


def _compute_upper_ranks(values: Array) -> Array:
    """Return the share of the values that are at least as large as each."""
    return 1 - np.sort(values).searchsorted(values) / len(values)
