"""The correlation of pairs of rows of scores, on the cells that are observed in both."""

import math

import numpy as np

from npgraph.core import Array
from npgraph.runtime import inner_kernel, kernel, map_threads, split_range

_CELLS_PER_TASK = 2**23


def multiply_pairs(root: Array, first: Array, second: Array) -> Array:
    """Return the products of these pairs of rows, in double precision."""
    values = np.empty(len(first))
    first, second = np.array([first, second], np.int32)
    blocks = split_range(len(first), _CELLS_PER_TASK // root.shape[1])
    map_threads(lambda i: correlate_pairs(root, first[i], second[i], values[i]), blocks)
    return values


@kernel
def correlate_pairs(scores: Array, first: Array, second: Array, values: Array) -> None:
    for pair in range(len(first)):
        j, k, total = first[pair], second[pair], 0.0
        for i in range(scores.shape[1]):
            total += np.float64(scores[j, i]) * scores[k, i]
        values[pair] = total


@kernel
def correlate_incomplete_pairs(
    scores: Array, observed: Array, first: Array, second: Array, values: Array
) -> None:
    for pair in range(len(first)):
        j, k = first[pair], second[pair]
        xy = count = x = y = xx = yy = 0.0
        for i in range(scores.shape[1]):
            is_observed = np.float64(observed[j, i] & observed[k, i])
            x_value, y_value = is_observed * scores[j, i], is_observed * scores[k, i]
            xy, count, x, y = xy + x_value * y_value, count + is_observed, x + x_value, y + y_value
            xx, yy = xx + x_value * x_value, yy + y_value * y_value
        values[pair] = _compute_correlation(xy, count, x, y, xx, yy, np.finfo(np.float64).eps)


@kernel
def correlate_sums(xy: Array, count: Array, x: Array, y: Array, xx: Array, yy: Array) -> None:
    """Overwrite ``xy`` with the correlations, given Σ x y, Σ 1, Σ x, Σ y, Σ x² and Σ y²."""
    for i in range(len(xy)):
        epsilon = np.finfo(xy.dtype).eps
        xy[i] = _compute_correlation(xy[i], count[i], x[i], y[i], xx[i], yy[i], epsilon)


@inner_kernel
def _compute_correlation(
    xy: float, count: float, x: float, y: float, xx: float, yy: float, epsilon: float
) -> float:
    """Return the correlation from the sums; 0 if ``count`` is below 3 or a variance is 0."""
    variance_x = count * xx - x * x
    variance_y = count * yy - y * y
    error = 100 * epsilon * count
    is_defined = (count >= 3) & (variance_x > error * xx) & (variance_y > error * yy)
    return (count * xy - x * y) / math.sqrt(abs(variance_x * variance_y)) if is_defined else 0.0
