"""Column sampling, summary statistics and spectral clipping, shared by the row corrections."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from npgraph.core import Array
from npgraph.linalg.matrices import (
    compute_cross_product,
    multiply_matrices,
    normalise_rows,
    sum_blocks,
)
from npgraph.runtime import map_threads, split_range

_MIN_COLUMN_COUNT, _MAX_CELL_COUNT = 20, 2**22
_CELLS_PER_TASK = 2**18


def map_column_blocks[Result](
    function: Callable[[slice], Result], scores: Array, padded_length: int = 0
) -> list[Result]:
    column_count = _CELLS_PER_TASK // max(scores.shape[1], padded_length)
    return map_threads(function, split_range(len(scores), column_count))


def sample_columns(scores: Array, is_eligible: Array) -> Array:
    """Return the eligible scores, or of a large table those at even steps of an intrinsic order."""
    count = max(_MIN_COLUMN_COUNT, _MAX_CELL_COUNT // scores.shape[1])
    if len(indices := np.flatnonzero(is_eligible)) > count:
        row_sums = sum_blocks(lambda rows: scores[rows].sum(axis=0), scores)
        order = np.argsort(multiply_matrices(scores, row_sums)[indices])
        indices = indices[order[np.linspace(0, len(order) - 1, count).astype(int)]]
    return scores if len(indices) == len(scores) else scores[indices]


def compute_mean_square(scores: Array) -> float:
    """Return the mean squared correlation over all pairs, the diagonal included."""
    return float(np.square(compute_cross_product(scores)).sum() / len(scores) ** 2)


def compute_observed_share(scores: Array) -> float:
    """Return the share of the cells that are not missing. A missing cell's score is 0."""
    return max(int(np.count_nonzero(scores)), 1) / scores.size


class SpectralClipping(NamedTuple):
    """Lowers each large eigenvalue to Marchenko and Pastur's edge, as conditioning would."""

    components: Array  # n × k, orthonormal
    ratios: Array  # their eigenvalues over Marchenko and Pastur's edge

    @classmethod
    def from_scores(cls, scores: Array) -> SpectralClipping:
        (d, n), product = scores.shape, compute_cross_product(scores)
        edge = (1 + math.sqrt(d / n)) ** 2
        eigenvalues, components = eigh(product, subset_by_value=(edge, np.inf), check_finite=False)
        if d <= n:
            components = multiply_matrices(scores.T, components / np.sqrt(eigenvalues))
        return cls(components.astype(scores.dtype), eigenvalues / edge)

    def clip_eigenvalues(self, scores: Array, margin: float = 1.0) -> Array:
        """Return scores of unit length whose eigenvalues are at most ``margin`` times the edge."""
        if not (shares := np.maximum(1 - np.sqrt(margin / self.ratios), 0)).any():
            return scores
        slopes = (scores @ self.components * shares).astype(scores.dtype)
        return normalise_rows((scores - slopes @ self.components.T) * (scores != 0))
