"""The design effect of small clusters of similar rows: repeats, replicates or unnamed subjects.

Rows of one cluster are similar in every column. So a row's nearest neighbours on some columns are
similar to it on the others. Linear dependence between the columns makes the farthest rows equally
dissimilar, and smooth nonlinear dependence reaches the next-nearest rows too. Both are subtracted.
"""

import math

import numpy as np

from npgraph.core import Array
from npgraph.core.statistics import shrink_estimate
from npgraph.runtime import map_threads, split_range

_FOLD_COUNT = 4
_GOLDEN_SECTION = 0.382  # a shift that no usual period divides
_MAX_CLUSTER_SIZE = 30
_MIN_QUERY_COUNT, _MAX_COMPARISON_COUNT = 32, 2**21
_COMPARISONS_PER_TASK = 2**18


def estimate_design_effect(scores: Array) -> float:
    """Return 1 + Σρ² over the rows with which a row has correlation ρ (Kish 1965)."""
    (d, n), size = scores.shape, min(_MAX_CLUSTER_SIZE, scores.shape[1] // 8)
    if d < _FOLD_COUNT or not size:
        return 1.0
    squares = np.square(scores)
    radii = squares.sum(axis=0)
    # Both orders depend on the values alone, so that reordering the table changes nothing.
    column_order, row_order = np.argsort(squares @ radii), np.argsort(radii)
    rows = scores.astype(np.float32, copy=False).T[row_order]
    folds = [rows[:, column_order[fold::_FOLD_COUNT]] for fold in range(_FOLD_COUNT)]
    lengths = np.array([np.einsum("ij,ij->i", fold, fold) for fold in folds])
    scales = (lengths.sum(axis=0) - lengths + 1e-12) ** -0.5

    def compute_similarities(rank_count: int, comparison_count: int) -> Array:
        query_count = min(n, max(_MIN_QUERY_COUNT, comparison_count // n))
        query_rows = np.linspace(0, n - 1, query_count).astype(np.int64)
        similarities = np.zeros((query_count, 2, rank_count))

        def compare_rows(part: slice) -> None:
            products = np.stack([fold[query_rows[part]] @ fold.T for fold in folds])
            _sum_by_rank(products, scales, query_rows[part], similarities[part])

        map_threads(compare_rows, split_range(query_count, max(4, _COMPARISONS_PER_TASK // n)))
        return similarities * (n / d)

    def compute_standard_error(similarities: Array) -> float:
        """Return the standard error. Mutual neighbours share a product, so half the rows count."""
        return float(similarities[..., 0].sum(axis=1).std() * math.sqrt(2 / len(similarities)))

    pilot = compute_similarities(1, _MAX_COMPARISON_COUNT // 4)  # a cheap test for any clusters
    if 2 * pilot.mean() < compute_standard_error(pilot) * 2:
        return 1.0
    similarities = compute_similarities(2 * size, _MAX_COMPARISON_COUNT)
    (nearest_means, farthest_means), error = (
        similarities.mean(axis=0),
        compute_standard_error(similarities),
    )
    sums = nearest_means + farthest_means
    excess = np.maximum(sums[:size] - max(sums[size:].mean(), 0), 0)
    # Σρ² is Σρ times the largest ρ. Each excess is ρ times the share that linearity leaves.
    effect = excess.sum() / np.clip(1 + farthest_means[0], 0.5, 1) ** 2
    return 1 + float(effect * shrink_estimate(excess[0], error))


def compute_collision_rates(scores: Array) -> Array:
    """Return each column's probability that two unrelated rows have the same value."""
    shifted = np.roll(scores, int(scores.shape[1] * _GOLDEN_SECTION), axis=1)
    return np.asarray(np.mean(scores == shifted, axis=1))


def _sum_by_rank(products: Array, scales: Array, query_rows: Array, similarities: Array) -> None:
    """Rank the rows by their cosine outside each fold, and add up their products within it.

    ``products`` is folds × queries × rows; ``similarities``, queries × (nearest, farthest) × ranks.
    """
    keys, count = (products - products.sum(axis=0)) * scales[:, None], similarities.shape[2]
    for side in range(2):
        keys[:, np.arange(len(query_rows)), query_rows] = np.inf
        if count == 1:
            rows = keys.argmin(axis=2, keepdims=True)
        else:
            rows = keys.argpartition(count, axis=2)[..., :count]
            rows = np.take_along_axis(rows, np.take_along_axis(keys, rows, 2).argsort(), 2)
        similarities[:, side] = np.take_along_axis(products, rows, 2).sum(axis=0)
        np.negative(keys, out=keys)
