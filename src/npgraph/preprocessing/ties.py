"""The exact correction for ties, the same for binary, ordinal, zero-inflated and count columns.

A tied column's score is a step function g of its latent normal, with jumps Δ_l at cuts t_l. Its
Hermite coefficients are a_m = Σ_l Δ_l φ(t_l) h_{m−1}(t_l) / √m. By Mehler's formula two columns'
scores have correlation c(r) = Σ_m a_jm a_km r^m at latent correlation r, and we invert c.
"""

import math
from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.data.ranks import Ranks
from npgraph.preprocessing.scores import compute_interval_scores, compute_normal_scores
from npgraph.runtime import inner_kernel, int64, kernel

_TERM_COUNT = 120
_EXTENDED_TERM_COUNT = 3000  # The series converges slowly near ±1.
_MAX_CORRELATION = 0.999
_CUTS_PER_UNIT = 64  # Closer cuts are merged, which bounds the work for columns with many levels.
_MAX_CUT_COUNT = 14 * _CUTS_PER_UNIT


class StepFunctions(NamedTuple):
    """Each column's step function. An untied column has no cuts, a_1 = 1 and nothing else."""

    series: Array  # d × _TERMS Hermite coefficients
    linear: Array  # a_1 beside an untied column; it differs from the series' only under covariates
    cut_counts: Array
    cuts: Array  # d × width, increasing; only a row's first n_cuts count
    jumps: Array
    continuity_corrections: Array  # the largest jump over √(2 n): see `_compute_continuity_limit`

    @classmethod
    def from_parts(cls, d: int, parts: list[tuple[Array, StepFunctions]]) -> StepFunctions:
        """Put each part at its indices among d columns. The others are untied."""
        steps = cls.build_identity(d, max(part.cuts.shape[1] for _, part in parts))
        for indices, part in parts:
            for field, values in zip(steps, part, strict=True):
                (field[:, : values.shape[1]] if values.ndim > 1 else field)[indices] = values
        return steps

    @classmethod
    def from_counts(cls, reliabilities: Array, deviations: Array) -> StepFunctions:
        """Build the series of counts, which have no cuts: c(r) = R (exp(K r) − 1) / K.

        A rare count is linear in exp(σz), so its K tends to σ², the square of its deviation.
        """
        steps, orders = cls.build_identity(len(reliabilities)), np.arange(2, _TERM_COUNT + 1)
        rates = np.minimum(np.square(deviations * (1 - reliabilities)), -np.log(reliabilities))
        steps.series[:, 1:] = np.sqrt(rates[:, None] / orders).cumprod(axis=1)
        steps.linear[:] = np.sqrt(reliabilities)
        return steps._replace(series=steps.series * steps.linear[:, None])

    def repeat_columns(self) -> StepFunctions:
        """Return these columns twice over."""
        return StepFunctions(*(np.concatenate([part, part]) for part in self))

    @classmethod
    def build_identity(cls, d: int, width: int = 0) -> StepFunctions:
        series = np.zeros((d, _TERM_COUNT))
        series[:, 0] = 1
        cuts, jumps = np.zeros((2, d, width))
        return cls(series, np.ones(d), np.zeros(d, np.int64), cuts, jumps, np.zeros(d))


def compute_tie_aware_scores(ranks: Ranks) -> tuple[Array, StepFunctions | None]:
    """Return normal scores, and step functions for the columns of `find_tied_columns`."""
    tied = find_tied_columns(ranks)
    if not len(tied):
        return compute_normal_scores(ranks), None
    scores = np.empty(ranks.below.shape)
    if len(untied := np.delete(np.arange(len(scores)), tied)):
        scores[untied] = compute_normal_scores(Ranks(*(part[untied] for part in ranks)))
    ranks = Ranks(*(part[tied] for part in ranks))
    means, upper = compute_interval_scores(ranks)
    scores[tied] = means
    steps = StepFunctions.build_identity(len(scores), min(_MAX_CUT_COUNT, int(ranks.levels.max())))
    deviations = np.sqrt(np.nansum(means**2, axis=1) / ranks.observed)
    _find_steps(means / deviations[:, None], upper, ranks.up_to, ranks.observed, tied, steps)
    return scores, steps


def find_tied_columns(ranks: Ranks) -> Array:
    """Return the columns whose ties remove over 0.1 / n of the ranks' variance.

    Below that the bias is far under the sampling error, and plain scores keep S semidefinite.
    """
    candidates = np.flatnonzero((ranks.levels < ranks.observed) & (ranks.levels > 1))
    sizes = (ranks.up_to[candidates] - ranks.below[candidates]).astype(float)
    n = ranks.observed[candidates]
    lost_share = (np.einsum("ji,ji->j", sizes, sizes) - n) / (n * (n**2.0 - 1))
    return candidates[lost_share * n > 0.1]


@kernel
def _find_steps(
    scores: Array, upper: Array, up_to: Array, observed: Array, columns: Array, steps: StepFunctions
) -> None:
    cell_by_rank = np.empty(scores.shape[1] + 1, np.int64)
    for row in range(len(columns)):
        j = columns[row]
        cuts, jumps = steps.cuts[j], steps.jumps[j]
        cell_by_rank[:] = -1
        for i in range(scores.shape[1]):
            cell_by_rank[up_to[row, i]] = i
        count, lower, last_bin, largest = 0, -1, -_MAX_CUT_COUNT, 0.0
        for cell in cell_by_rank[1:]:
            if cell >= 0 and lower >= 0:
                cut, jump = upper[row, lower], scores[row, cell] - scores[row, lower]
                current_bin = math.floor(cut * _CUTS_PER_UNIT)
                count += current_bin != last_bin
                jumps[count - 1] += jump
                cuts[count - 1] += (cut - cuts[count - 1]) * jump / jumps[count - 1]
                last_bin, largest = current_bin, max(largest, jump)
            lower = cell if cell >= 0 else lower
        steps.cut_counts[j] = count
        steps.continuity_corrections[j] = largest / math.sqrt(2 * observed[row])
        _compute_hermite_series(steps, j, steps.series[j])
        steps.linear[j] = steps.series[j, 0]


@kernel
def _compute_hermite_series(steps: StepFunctions, j: int, series: Array) -> None:
    count, cuts = steps.cut_counts[j], steps.cuts[j]
    previous, current = np.zeros(count), np.empty(count)
    for i in range(count):
        current[i] = steps.jumps[j, i] * math.exp(-0.5 * cuts[i] ** 2) / math.sqrt(2 * math.pi)
    for m in range(len(series)):
        root, scale, total = math.sqrt(m), 1 / math.sqrt(m + 1), 0.0
        for i in range(count):
            total += current[i]
            following = (cuts[i] * current[i] - root * previous[i]) * scale
            previous[i], current[i] = current[i], following
        series[m] = total * scale


@kernel
def correct_for_ties(values: Array, first: Array, second: Array, steps: StepFunctions) -> None:
    """Replace score correlations by latent ones. ``values[i]`` is for first[i] and second[i]."""
    series, linear, cut_counts = steps.series, steps.linear, steps.cut_counts
    corrections = steps.continuity_corrections
    for i in range(len(values)):
        j, k = first[i], second[i]
        if j == k or linear[j] == linear[k] == 1:
            continue
        c = float(values[i])
        if linear[j] == 1 or linear[k] == 1:
            values[i] = max(-_MAX_CORRELATION, min(_MAX_CORRELATION, c / (linear[j] * linear[k])))
            continue
        r, slope = _invert_series(series, j, k, c)
        # Only if half an observation moves r visibly, or r is extreme, can a cell be empty.
        is_near_bound = abs(r) > 0.9 or corrections[j] * corrections[k] > 0.02 * slope
        if is_near_bound and cut_counts[j] and cut_counts[k]:
            r = _invert_near_bound(steps, j, k, c, r)
        values[i] = r


@inner_kernel
def _invert_series(series: Array, j: int, k: int, c: float) -> tuple[float, float]:
    """Solve c(r) = c by Newton's method inside a bracket. Returns r and c′(r)."""
    low, high, slope = -_MAX_CORRELATION, _MAX_CORRELATION, series[j, 0] * series[k, 0]
    r = max(-0.9, min(0.9, c / slope))
    for _ in range(60):
        value, slope, power = 0.0, 0.0, 1.0
        for m in range(series.shape[1]):
            term = series[j, m] * series[k, m] * power
            value += term * r
            slope += term * (m + 1)
            power *= r
            if abs(power) < 1e-8:
                break
        if value > c:
            high = r
        else:
            low = r
        step = (c - value) / slope
        if not (slope > 0 and low <= r + step <= high):
            step = (low + high) / 2 - r
        r += step
        if abs(step) < 1e-5:
            break
    return r, slope


@kernel
def _invert_near_bound(steps: StepFunctions, j: int, k: int, c: float, r: float) -> float:
    limit = _compute_continuity_limit(steps, j, k, c > 0)
    if abs(c) > limit:
        c = math.copysign(limit, c)
        r, _ = _invert_series(steps.series, j, k, c)
    if abs(r) <= 0.9:
        return r
    extended_series = np.empty((2, _EXTENDED_TERM_COUNT))
    _compute_hermite_series(steps, j, extended_series[0])
    _compute_hermite_series(steps, k, extended_series[1])
    return _invert_series(extended_series, int64(0), int64(1), c)[0]


@inner_kernel
def _compute_continuity_limit(steps: StepFunctions, j: int, k: int, is_positive: bool) -> float:
    """Return |c| at r = ±1, less half an observation's effect, so no empty cell gives ±1.

    At r = 1, two steps with shares p ≤ q below them have covariance p (1 − q).
    """
    count, sign = steps.cut_counts[k], 1.0 if is_positive else -1.0
    above = 0.0
    for m in range(count):
        above += steps.jumps[k, m] * _compute_normal_cdf(-sign * steps.cuts[k, m])
    total, below, visited_count = 0.0, 0.0, 0
    for i in range(steps.cut_counts[j]):
        while visited_count < count:
            m = visited_count if is_positive else count - 1 - visited_count
            if sign * steps.cuts[k, m] > steps.cuts[j, i]:
                break
            q = _compute_normal_cdf(sign * steps.cuts[k, m])
            below += steps.jumps[k, m] * q
            above -= steps.jumps[k, m] * (1 - q)
            visited_count += 1
        p = _compute_normal_cdf(steps.cuts[j, i])
        total += steps.jumps[j, i] * ((1 - p) * below + p * above)
    return max(0.0, total - steps.continuity_corrections[j] * steps.continuity_corrections[k])


@inner_kernel
def _compute_normal_cdf(point: float) -> float:
    return 0.5 * math.erfc(-point / math.sqrt(2))
