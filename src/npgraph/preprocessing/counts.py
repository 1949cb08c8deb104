"""The Poisson log-normal model: y ~ Poisson(depth · exp(μ + σz)), for a latent normal z.

This is the model of Chiquet, Mariadassou and Robin (2019). A column's likelihood gives μ and σ; a
rare column says little about σ, and takes it from a prior. A cell's score is the posterior mean of
its z, and its information is the share of z's variance that it removes.
"""

import math
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import pdtr, softmax

from npgraph.core import Array
from npgraph.data.ranks import compute_ranks
from npgraph.preprocessing.scores import compute_normal_scores
from npgraph.runtime import inner_kernel, kernel

DEVIATIONS = np.geomspace(0.15, 4, 24)  # the values of σ

_STEP = 0.1  # between log rates on the grid
_LOG_RATES = np.arange(-32, 26, _STEP)
_MAX_LOG_DEPTH = 8.0  # in size, about the mean
_CLASS_STARTS = np.unique(np.append(0, np.geomspace(1, 1e7, 73).round()))
_MAX_ZERO_SHARE = 0.2  # Above this, ranks would mostly order the zeros by depth.


class CountFit(NamedTuple):
    """The posteriors of a block of columns."""

    scores: Array  # These two are 0 in missing cells.
    informations: Array
    deviations: Array  # σ
    log_likelihoods: Array  # by column and value of σ


class CountModel:
    """Fits columns that share their rows' depths, and a prior over `DEVIATIONS`."""

    def __init__(self, log_depths: Array, units: Array, prior: Array) -> None:
        self.units = None if (units == 1).all() else units
        log_depths = (log_depths - log_depths.mean()).clip(-_MAX_LOG_DEPTH, _MAX_LOG_DEPTH)
        self.log_prior, self.order = np.log(prior), np.argsort(log_depths)
        self.positions = (log_depths - log_depths.min()) / _STEP
        self.bins = self.positions.round().astype(np.int64)
        shares, mean_classes = np.bincount(self.bins) / len(self.bins), _build_grid()[1]
        # By σ and by the log rate at the least depth: the mean class of a column.
        self.mean_classes = np.array([np.correlate(row, shares) for row in mean_classes])

    def fit(self, counts: Array) -> CountFit:
        """Overwrite ``counts``, which is d × n, by scores, and return the fit."""
        if self.units is not None:
            counts /= self.units
        log_likelihoods, starts = np.zeros((2, len(counts), len(DEVIATIONS)))
        grid = _CLASS_STARTS, self.mean_classes, _build_grid()[0]
        _compute_likelihoods(counts, self.bins, *grid, log_likelihoods, starts)
        posteriors = softmax(log_likelihoods + self.log_prior, axis=1)
        deviations = np.sqrt(posteriors @ DEVIATIONS**2)
        starts = _LOG_RATES[0] + _STEP * np.einsum("js,js->j", posteriors, starts)
        informations = np.empty(counts.shape)
        _compute_posteriors(counts, self.positions, starts, deviations, informations)
        return CountFit(counts, informations, deviations, log_likelihoods)

    def score_counts(self, counts: Array) -> tuple[Array, Array, Array]:
        """Return the scores, each column's reliability, and its σ.

        A column with few zeros moves towards its normal scores, which no outlier can distort.
        """
        zero_shares, is_missing = np.mean(counts == 0, axis=1), np.isnan(counts)
        scores, informations, deviations, _ = self.fit(counts)
        totals = np.maximum(informations.sum(axis=1), 1e-12)
        scores -= informations * (scores.sum(axis=1) / totals)[:, None]
        scores[is_missing] = np.nan
        if (is_ranked := zero_shares < _MAX_ZERO_SHARE).any():
            shares = zero_shares[is_ranked, None] / _MAX_ZERO_SHARE
            ranked = compute_normal_scores(compute_ranks(scores[is_ranked].round(9)))
            scores[is_ranked] = shares * scores[is_ranked] + (1 - shares) * ranked
        reliabilities = _compute_reliabilities(informations, self.order)
        return scores, reliabilities.clip(1e-6, 1), deviations

    def draw_samples(self, counts: Array) -> Array:
        """Return a draw from each cell's posterior, whose rank does not depend on the depth."""
        seeds = [zlib.crc32(np.sort(column).round(6).tobytes()) for column in counts]
        noise = [np.random.default_rng(seed).normal(size=counts.shape[1]) for seed in seeds]
        scores, informations, *_ = self.fit(counts)
        scores[informations == 0] = np.nan
        return scores + np.sqrt(1 - informations) * np.take(noise, self.order.argsort(), axis=1)


@cache
def _build_grid() -> tuple[Array, Array]:
    """Return log P(class) by σ, log rate and class of counts; and the mean class."""
    cumulative = pdtr(_CLASS_STARTS[1:] - 1, np.exp(_LOG_RATES)[:, None])
    class_masses = np.diff(cumulative, prepend=0, append=1).clip(0, 1)
    distances = np.square(_LOG_RATES - _LOG_RATES[0])
    kernels = (toeplitz(np.exp(np.maximum(-0.5 * distances / s**2, -99))) for s in DEVIATIONS)
    masses = np.array([weights @ (class_masses + 1e-99) for weights in kernels])
    masses /= masses.sum(axis=2, keepdims=True)
    return np.log(masses + 1e-10), masses @ np.arange(len(_CLASS_STARTS))


@kernel
def _compute_likelihoods(
    counts: Array,
    bins: Array,
    class_starts: Array,
    mean_classes: Array,
    log_masses: Array,
    log_likelihoods: Array,
    starts: Array,
) -> None:
    """For each σ, take the μ that reproduces the column's mean class, as a position in the grid."""
    bin_count = log_masses.shape[1] - mean_classes.shape[1] + 1
    histogram = np.zeros((bin_count, len(class_starts)))
    cells = np.empty((histogram.size, 2), np.int64)
    for j in range(len(counts)):
        cell_count, total, size = 0, 0.0, 1e-9
        for i, count in enumerate(counts[j]):
            if count == count:
                level = 0 if count < 0.5 else _find_interval(class_starts, count + 0.5)
                if not histogram[bins[i], level]:
                    cells[cell_count, 0], cells[cell_count, 1] = bins[i], level
                    cell_count += 1
                histogram[bins[i], level] += 1
                total, size = total + level, size + 1
        for s in range(len(mean_classes)):
            means, target = mean_classes[s], max(total, 0.5) / max(size, 1)
            index = min(_find_interval(means, target), len(means) - 2)
            share = (target - means[index]) / max(means[index + 1] - means[index], 1e-300)
            share = min(max(share, 0.0), 1.0)
            starts[j, s] = index + share
            for cell in range(cell_count):
                offset, level = cells[cell, 0], cells[cell, 1]
                low = log_masses[s, index + offset, level]
                high = log_masses[s, index + offset + 1, level]
                log_likelihoods[j, s] += histogram[offset, level] * (low + share * (high - low))
        for cell in range(cell_count):
            histogram[cells[cell, 0], cells[cell, 1]] = 0


@inner_kernel
def _find_interval(starts: Array, value: float) -> int:
    low, high = 0, len(starts)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if starts[middle] <= value else (low, middle)
    return low


@kernel
def _compute_posteriors(
    counts: Array, positions: Array, starts: Array, deviations: Array, informations: Array
) -> None:
    """Replace counts by posterior means. Zeros are interpolated between depths on the grid."""
    node_count = 2
    for position in positions:
        node_count = max(node_count, int(position / 2) + 2)
    zero_precisions = np.empty(node_count)
    for j in range(len(counts)):
        deviation, variance = deviations[j], deviations[j] ** 2
        start = starts[j] + math.log(variance)
        for node in range(node_count):
            zero_precisions[node] = _solve_precision(start + 2 * _STEP * node, variance)
        for i, count in enumerate(counts[j]):
            precision = 0.0
            if count == 0:
                node = int(positions[i] / 2)
                step = zero_precisions[node + 1] - zero_precisions[node]
                precision = zero_precisions[node] + (positions[i] / 2 - node) * step
            elif count > 0:
                target = start + _STEP * positions[i] + variance * count
                precision = _solve_precision(target, variance)
            counts[j, i] = (variance * count - precision) / deviation if precision else 0.0
            # The slope of the mean in μ, which the nearest normal's own variance would overstate.
            correction = variance * precision / (2 * (1 + precision) ** 2)
            informations[j, i] = precision / (1 + precision + correction)


@inner_kernel
def _solve_precision(target: float, variance: float) -> float:
    """Return the precision p that a count adds to z, in the nearest normal to its posterior.

    It solves p + log p − σ² / (2 + 2p) = log σ² + μ + log depth + σ²y, here by Newton's method.
    """
    shifted = target + variance / (2 + 2 * max(target, 0.0))
    precision = shifted - math.log(shifted) if shifted > 1 else math.exp(shifted - 1)
    for _ in range(30):
        correction = variance / (2 + 2 * precision)
        excess = target - precision - math.log(precision) + correction
        step = excess / (1 + precision + correction * precision / (1 + precision))
        precision *= 1 + step if step > 0 else 1 / (1 - step)
        if abs(step) < 1e-4:
            break
    return precision


@kernel
def _compute_reliabilities(informations: Array, order: Array) -> Array:
    """Return each column's mean information, weighted by itself as it is in a correlation.

    Products of rows that are adjacent in the depths' ``order`` estimate its square without bias.
    """
    reliabilities = np.empty(len(informations))
    for j in range(len(informations)):
        products, total, previous = 0.0, 1e-300, 0.0
        for i in order:
            information = informations[j, i]
            if information > 0:
                previous = previous if previous > 0 else information
                products += information * previous
                total, previous = total + information, information
        reliabilities[j] = products / total
    return reliabilities
