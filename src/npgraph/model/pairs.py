"""A set of pairs, the regressions at both ends of each, and the statistic that joins the ends."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from npgraph.core import Array, Edges
from npgraph.correlation.observation import Observation
from npgraph.model.noisy_predictors import MeasurementErrors
from npgraph.model.regression import (
    Adjacency,
    MarginalGram,
    RegressionFit,
    SparsePrior,
    regress_nodes,
)
from npgraph.runtime import inner_kernel, kernel, map_threads, split_range

MAX_ACTIVE_COUNT = 256  # predictors in a node's sparse part
END_WEIGHT_POWER = 4

_LOST_DOF = 2.5  # makes the likelihood ratio follow Student's t in its tails
_OPERATIONS_PER_TASK, _PAIRS_PER_TASK = 2**22, 2**15
_CORRECTION_ERROR = 0.4
_MIN_GROWTH = 0.5
_MAX_TAIL_RATIO = 1.5
_MAX_CORRELATION = 1 - 1e-9
_NO_SHIFTS = np.zeros(0)


class PairStatistics(NamedTuple):
    """The test statistic of each pair, and what its interval needs."""

    z: Array
    t: Array  # r / √(1 − r²), for the correlation r in the ends' regressions
    informations: Array  # see `compute_endpoint_informations`, averaged over the ends
    attenuations: Array  # as in `RegressionFit`
    variances: Array  # of z under the model. Selection takes them as 1, a margin for its errors.


@dataclass(frozen=True, eq=False)
class PairSet:
    """Candidate pairs. Each has two ends: the regression of either node on the other."""

    observation: Observation
    pairs: Edges  # in order of their keys
    predictor_count: int

    @property
    def pair_count(self) -> int:
        return len(self.pairs.first)

    @cached_property
    def responses(self) -> Array:
        """The response variable of each end."""
        return np.concatenate(self.pairs[:2]).astype(np.int64)

    @cached_property
    def predictors(self) -> Array:
        return np.roll(self.responses, self.pair_count)

    @cached_property
    def adjacency(self) -> Adjacency:
        d, size = self.observation.gram.d, 2 * self.pair_count
        by_end = sparse.csc_array((self.predictors, self.responses, np.arange(size + 1)), (d, size))
        order = by_end.tocsr()
        starts, ends = order.indptr.astype(np.int64), order.indices.astype(np.int64)
        return Adjacency(starts, order.data, ends, np.zeros(d, np.int64))

    @cached_property
    def dof(self) -> Array:
        sizes = map_threads(
            lambda part: self.observation.compute_sample_sizes(*self.pairs.take(part)[:2]),
            split_range(self.pair_count, 4 * _PAIRS_PER_TASK) or [slice(0)],
        )
        return np.maximum(np.concatenate(sizes) - _LOST_DOF, 1e-9)

    @cached_property
    def _null_moments(self) -> Array:
        """The skewness and the excess kurtosis of each pair's z under independence, if any."""
        noise, (first, second, _) = self.observation.noise, self.pairs
        if noise.moments is None or not noise.moments.any():
            return np.zeros((0, 2))
        # Rare events that gather in the same rows coincide more often, so their sum is more normal.
        sizes = noise.n * noise.scale_inflation**2 * noise.compute_pair_inflation(first, second)
        return noise.moments[first] * noise.moments[second] / np.power.outer(sizes, [0.5, 1])

    def activate_predictors(self, retentions: Array) -> None:
        """Move the predictors that are retained to the front of each node's candidates."""
        d, adjacency = self.observation.gram.d, self.adjacency
        parts = split_range(d, d * _PAIRS_PER_TASK // (self.pair_count + 1))
        map_threads(
            lambda part: _sort_active_predictors(adjacency, retentions, part.start, part.stop),
            parts,
        )

    def fit_regressions(
        self,
        operator: MarginalGram,
        prior: SparsePrior,
        errors: MeasurementErrors,
        nodes: Array,
        is_active_only: bool = False,
    ) -> RegressionFit:
        adjacency, d = self.adjacency, len(errors.variances)
        end_count = 0 if is_active_only else 2 * self.pair_count
        loadings = np.zeros((d, 0 if is_active_only else len(operator.variances)))
        fit = RegressionFit._make([*np.zeros((6, end_count)), *np.ones((3, d)), loadings])
        cost = (2 * self.pair_count // d + 1) * (len(operator.scale) + 32) * 4

        def regress_block(part: slice) -> None:
            regress_nodes(operator, adjacency, prior, errors, nodes[part], is_active_only, fit)

        parts = split_range(len(nodes), _OPERATIONS_PER_TASK // cost)
        map_threads(regress_block, parts or [slice(0)])
        return fit

    def compute_endpoint_informations(self, fit: RegressionFit) -> Array:
        """Return for each end the root of x_k's residual variance, over that given all others."""
        if self.predictor_count < self.observation.gram.d:  # Only the response has a regression.
            return np.repeat([[0.0], [1.0]], self.pair_count, axis=1)
        return np.sqrt(fit.informations.reshape(2, -1) / fit.variances.reshape(2, -1)[::-1])

    def compute_statistics(
        self, fit: RegressionFit, informations: Array, shifts: Array = _NO_SHIFTS
    ) -> PairStatistics:
        """Average the ends' t statistics, each per root degree of freedom.

        An end's t has mean information × ratio. A hub has little variance left in which to see one
        more edge, so the ends are weighted steeply by their information.
        """
        # Independent ranks agree once in n! times, which bounds any pair's z.
        resolution = min((math.e / self.observation.noise.n) ** 2, 0.5)
        statistics = PairStatistics(*np.empty((5, self.pair_count)))
        arguments = fit, shifts, informations, self.dof, self._null_moments, resolution, statistics
        parts = split_range(self.pair_count, _PAIRS_PER_TASK)
        map_threads(
            lambda part: _combine_endpoint_statistics(*arguments, part.start, part.stop), parts
        )
        return statistics


def combine_z_scores(variants: list[PairStatistics], bias_factor: float = 1.0) -> Array:
    """Return the corrected z, shrunk to the uncorrected one if that is smaller or opposite.

    Tied values may be exact or cut from a latent variable, so an edge must hold under both models.
    The correction assumes a model of the noise, so part of its size counts as error.
    """
    uncorrected, corrected = variants[0].z, variants[-1].z
    if len(variants) == 1:
        return uncorrected
    errors = _CORRECTION_ERROR * (uncorrected * variants[-1].attenuations - corrected)
    corrected = corrected * bias_factor / np.sqrt(1 + errors**2)
    return corrected * (uncorrected / (corrected + 1e-300)).clip(1e-3, 1)


@kernel
def _combine_endpoint_statistics(
    fit: RegressionFit,
    shifts: Array,
    informations: Array,
    dof: Array,
    null_moments: Array,
    resolution: float,
    statistics: PairStatistics,
    start: int,
    stop: int,
) -> None:
    for pair in range(start, stop):
        first_information, second_information = informations[0, pair], informations[1, pair]
        first_weight = first_information**END_WEIGHT_POWER
        share = first_weight / (first_weight + second_information**END_WEIGHT_POWER)
        t = attenuated = attenuation = baseline = 0.0
        for end, weight in (pair, share), (pair + len(dof), 1 - share):
            r, factor = min(max(fit.correlations[end], -1), 1), fit.attenuations[end]
            shift = shifts[end] if len(shifts) else 0.0
            end_t = (r + shift) / math.sqrt(1 - min(r * r, _MAX_CORRELATION))
            attenuated += weight * end_t * factor / math.sqrt(1 + end_t**2 * (1 - factor**2))
            t, attenuation = t + weight * end_t, attenuation + weight * factor
            baseline += weight * fit.baselines[end]
        square, root = attenuated**2, math.sqrt(dof[pair])
        deviance = math.log1p(square * (1 - resolution) / (1 + resolution * square))
        z_square = dof[pair] * deviance
        if len(null_moments):
            square, skewness = min(square / (1 + square), deviance), null_moments[pair, 0]
            z = math.copysign(root * math.sqrt(square), t)
            z = _correct_tail_probability(z, skewness, null_moments[pair, 1], root * baseline)
            # Small residuals are evidence only in the rows where heavy-tailed columns vary.
            size = dof[pair] / (1 + root * math.sqrt(null_moments[pair, 1]))
            z_square = z * z + size * (deviance - square)
        statistics.z[pair], statistics.t[pair] = math.copysign(math.sqrt(z_square), t), t
        statistics.informations[pair] = share * first_information + (1 - share) * second_information
        statistics.attenuations[pair] = attenuation
        # Under independence the ends' t have correlation 1 / (the product of their informations).
        unshared = 1 - 1 / max(first_information * second_information, 1)
        statistics.variances[pair] = 1 - 2 * share * (1 - share) * unshared / (1 + t * t)


@inner_kernel
def _correct_tail_probability(z: float, skewness: float, kurtosis: float, baseline: float) -> float:
    """Refer z to a difference of two Poisson counts with its skewness and kurtosis.

    The result is the signed root of that likelihood ratio. For rare binary columns it tracks
    Fisher's exact test. The counts' rates grow with the z that other predictors imply.
    """
    scale = max(1 + skewness * baseline, _MIN_GROWTH) ** -0.5
    z, skewness = z * scale, skewness * scale
    jump = max(abs(skewness), math.sqrt(kurtosis) * scale)
    if jump < 1e-3 or abs(z) < 1e-3:
        return z
    # Rare jumps against the skew keep the likelihood finite on the short side.
    asymmetry = max(-0.98, min(0.98, skewness / jump))
    up_rate, down_rate = (1 + asymmetry) / (2 * jump**2), (1 - asymmetry) / (2 * jump**2)
    net_count = z / jump + up_rate - down_rate
    root = math.sqrt(net_count**2 + 4 * up_rate * down_rate)
    tilt = (
        (net_count + root) / (2 * up_rate) if net_count > 0 else 2 * down_rate / (root - net_count)
    )
    deviance = math.log(tilt) * net_count - up_rate * (tilt - 1) - down_rate * (1 / tilt - 1)
    return z * min(math.sqrt(2 * max(deviance, 1e-12)) / abs(z), _MAX_TAIL_RATIO)


@kernel
def _sort_active_predictors(adjacency: Adjacency, retentions: Array, first: int, last: int) -> None:
    starts, candidates, ends, active_counts = adjacency
    for j in range(first, last):
        stop = starts[j]
        for slot in range(starts[j], starts[j + 1]):
            end, candidate, index = ends[slot], candidates[slot], stop
            if retentions[end] > 0:
                ends[slot], candidates[slot] = ends[stop], candidates[stop]
                while index > starts[j] and retentions[ends[index - 1]] < retentions[end]:
                    ends[index], candidates[index] = ends[index - 1], candidates[index - 1]
                    index -= 1
                ends[index], candidates[index], stop = end, candidate, stop + 1
        active_counts[j] = min(stop - starts[j], MAX_ACTIVE_COUNT)
