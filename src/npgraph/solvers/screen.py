"""Screening: find the pairs with |S_jk| above their penalty, without forming a d × d matrix."""

from functools import partial

import numpy as np

from npgraph.core import Array, Edges
from npgraph.linalg.operator import CorrelationOperator
from npgraph.linalg.tiles import Stripe, Tiles
from npgraph.runtime import require_memory
from npgraph.runtime.devices import Device
from npgraph.solvers.weights import PenaltyWeights

BYTES_PER_EDGE = 200  # through the solver, the sparse matrices and the edge table

_MAX_UNCHECKED_SIZE = 2048  # in variables
_SAMPLE_SIZE = 64


def pairs_above(
    operator: CorrelationOperator, weights: PenaltyWeights, penalty: float, margin: float = 0.0
) -> Edges:
    """Return every pair with |S_jk| > λ_jk − ``margin``, with S_jk as its weight."""
    if operator.d > _MAX_UNCHECKED_SIZE:
        _require_pair_memory(operator, weights, penalty, margin)
    tiles = operator.build_tiles(allows_half=True)
    pairs = tiles.find_large_entries(weights.scale, penalty * weights.default, margin)
    if len(weights.overrides.weight):
        is_special = np.isin(
            pairs.compute_keys(operator.d), weights.overrides.compute_keys(operator.d)
        )
        pairs = Edges.concatenate([pairs.take(~is_special), weights.overrides])
    if operator.approximation_error or len(weights.overrides.weight):
        pairs = pairs._replace(weight=operator.get_pairs(pairs.first, pairs.second))
        bounds = penalty * weights.get_pairs(pairs.first, pairs.second)
        pairs = pairs.take(np.abs(pairs.weight) > bounds - margin)
    return pairs


def find_largest_penalty(operator: CorrelationOperator, weights: PenaltyWeights) -> float:
    """Return the largest |S_jk| / w_jk over the pairs that are neither required nor forbidden."""
    j, k = find_largest_pair(operator.build_tiles(), weights)
    pair = np.array([j]), np.array([k])
    return float(np.abs(operator.get_pairs(*pair) / weights.get_pairs(*pair))[0]) if j != k else 0.0


def find_largest_pair(tiles: Tiles, weights: PenaltyWeights | None = None) -> tuple[int, int]:
    """Return the indices of the largest weighted off-diagonal entry; (0, 0) if there is none."""
    find_maximum = partial(_find_stripe_maximum, tiles.device, weights)
    return max(tiles.reduce(find_maximum, "Largest correlation"))[1:]


def _find_stripe_maximum(
    device: Device, weights: PenaltyWeights | None, rows: slice, stripe: Stripe
) -> tuple[float, int, int]:
    xp, maximum = device.xp, (0.0, 0, 0)
    for columns, tile in stripe:
        magnitudes = xp.abs(tile)
        if weights and not weights.is_uniform:
            block_weights = weights.get_block(np.r_[rows], np.r_[columns])
            magnitudes = magnitudes / xp.asarray(np.where(block_weights > 0, block_weights, np.inf))
        if columns == rows:
            xp.fill_diagonal(magnitudes, 0)
        j, k = divmod(int(magnitudes.argmax()), magnitudes.shape[1])
        if magnitudes[j, k] > maximum[0]:
            maximum = float(magnitudes[j, k]), rows.start + j, columns.start + k
    return maximum


def estimate_two_step_count(
    operator: CorrelationOperator, weights: PenaltyWeights, penalty: float
) -> float:
    """Estimate the median count of variables within two steps in the graph |S_jk| > λ_jk."""
    reachable_counts = []
    for row in _compute_magnitudes(operator, weights, _sample_indices(operator.d, 4)):
        neighbours = np.flatnonzero(row > penalty)
        magnitudes = _compute_magnitudes(operator, weights, neighbours[:_SAMPLE_SIZE])
        counts = (magnitudes > penalty).sum(axis=0)
        # Assume that each unsampled neighbour adds as many unique variables as a sampled one.
        unprobed_ratio = max(0, len(neighbours) / _SAMPLE_SIZE - 1)
        reachable_counts.append(np.count_nonzero(counts) + np.sum(counts == 1) * unprobed_ratio)
    return min(float(np.median(reachable_counts)), operator.d)


def estimate_mean_degree(
    operator: CorrelationOperator, weights: PenaltyWeights, penalty: float
) -> float:
    """Estimate the mean degree of the graph |S_jk| > λ_jk, from a sample of rows."""
    magnitudes = _compute_magnitudes(operator, weights, _sample_indices(operator.d, _SAMPLE_SIZE))
    return np.count_nonzero(magnitudes > penalty) / _SAMPLE_SIZE - 1


def _require_pair_memory(
    operator: CorrelationOperator, weights: PenaltyWeights, penalty: float, margin: float
) -> None:
    """Raise a ValueError if the pair count, estimated from a few rows, would exceed memory."""
    count = estimate_mean_degree(operator, weights, penalty - margin) * operator.d / 2
    if count > 20 * operator.d:
        rows = _sample_indices(operator.d, _SAMPLE_SIZE)
        magnitudes = _compute_magnitudes(operator, weights, rows)
        suggested_penalty = np.quantile(magnitudes, 1 - 6 / operator.d)
        require_memory(
            count * BYTES_PER_EDGE,
            f"A penalty of {penalty:.3g}, which about {count:,.0f} pairs exceed,",
            f"A penalty of {suggested_penalty:.2g} would leave about 5 a variable; "
            "method='mb' needs fewer.",
        )


def _sample_indices(d: int, count: int) -> Array:
    return np.linspace(0, d - 1, count).astype(int)


def _compute_magnitudes(
    operator: CorrelationOperator, weights: PenaltyWeights, rows: Array
) -> Array:
    """Return |S_jk| / w_jk for these ``rows``, ignoring the pairs with special weights."""
    scale = np.outer(weights.scale[rows], weights.scale) * weights.default
    return np.abs(operator.get_approximate_block(rows, slice(None))) / scale
