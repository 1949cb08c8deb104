"""Scores: increasing transforms of each column, whose plain correlation estimates S."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from npgraph.core import Array
from npgraph.core.statistics import compute_normal_density
from npgraph.data.ranks import Ranks
from npgraph.runtime import kernel, split_range


def compute_normal_scores(ranks: Ranks) -> Array:
    """Return Φ⁻¹(midrank / (n + 1))."""
    return _evaluate_at_ranks(_compute_shrunken_quantile, ranks.below + ranks.up_to, ranks)


def compute_winsorized_scores(ranks: Ranks) -> Array:
    """Return Φ⁻¹ of midrank / n, clipped to [δ, 1 − δ] (Liu, Lafferty and Wasserman 2009).

    δ = 1 / (4 n^¼ √(π log n)).
    """
    return _evaluate_at_ranks(_compute_clipped_quantile, ranks.below + ranks.up_to, ranks)


def compute_interval_scores(ranks: Ranks) -> tuple[Array, Array]:
    """Return the mean of a standard normal on each value's interval, and its upper bound."""
    width = ranks.up_to.shape[1] + 1
    cells = ranks.up_to + width * np.arange(len(ranks.up_to))[:, None]
    below = np.full(width * len(cells), -1, np.int32)
    below[cells] = ranks.below
    levels = np.flatnonzero(below >= 0)  # Each is computed once. Missing cells have width 0.
    columns, up_to = np.divmod(levels, width)
    ends = np.array([below[levels], up_to]) / np.maximum(ranks.observed, 1)[columns]
    (lower, upper), share = ndtri(ends), np.where(up_to > 0, ends[1] - ends[0], np.nan)
    means = (compute_normal_density(lower) - compute_normal_density(upper)) / share
    below[levels] = np.arange(len(levels))
    level_indices = below.take(cells)
    return means.take(level_indices), upper.take(level_indices)


def _compute_shrunken_quantile(doubled_ranks: Array, n: Array | int) -> Array:
    return ndtri((doubled_ranks + 1) / (2 * (n + 1)))


def _compute_clipped_quantile(doubled_ranks: Array, n: Array | int) -> Array:
    level = 1 / (4 * np.maximum(n, 2) ** 0.25 * np.sqrt(np.pi * np.log(np.maximum(n, 2))))
    return ndtri(np.clip((doubled_ranks + 1) / (2 * n), level, 1 - level))


def _evaluate_at_ranks(
    quantile_function: Callable[[Array, Array | int], Array], doubled_ranks: Array, ranks: Ranks
) -> Array:
    """Evaluate ``quantile_function``, from one lookup table if no cell is missing."""
    n = doubled_ranks.shape[1]
    if (ranks.observed == n).all():
        return _tabulate_quantiles(quantile_function, n).take(doubled_ranks)
    values = quantile_function(doubled_ranks, np.maximum(ranks.observed, 1)[:, None])
    return np.where(ranks.up_to > 0, values, np.nan)


@lru_cache(maxsize=3)
def _tabulate_quantiles(quantile_function: Callable[[Array, int], Array], n: int) -> Array:
    parts = split_range(2 * n + 1, 2**16)  # in parts, to keep a tall table's temporaries small
    blocks = [quantile_function(np.arange(part.start, part.stop), n) for part in parts]
    return np.concatenate(blocks)


def standardise_rows(scores: Array) -> None:
    """Centre each row and give it unit length. Missing cells and constant rows become 0."""
    low = np.fmin.reduce(scores, axis=1, initial=np.inf)
    _centre_and_scale(scores, low, np.fmax.reduce(scores, axis=1, initial=-np.inf))


@kernel
def _centre_and_scale(scores: Array, low: Array, high: Array) -> None:
    n = scores.shape[1]
    for j in range(len(scores)):
        if not low[j] < high[j]:
            scores[j] = 0
            continue
        # Going through [0, 1] keeps squares finite and sums exact at any scale or offset.
        minimum, scale, total, count = low[j], 0.5 / (0.5 * high[j] - 0.5 * low[j]), 0.0, 0.0
        for i in range(n):
            value = scores[j, i] = (scores[j, i] - minimum) * scale
            total += value if value == value else 0.0
            count += 1.0 if value == value else 0.0
        mean, squares = total / count, 0.0
        for i in range(n):
            value = scores[j, i]
            value = scores[j, i] = value - mean if value == value else 0.0
            squares += value * value
        inverse_norm = 1 / np.sqrt(squares)
        for i in range(n):
            scores[j, i] *= inverse_norm
