"""Kernel mutual information for all pairs, streamed into a maximum spanning forest.

With K the (grid point, column) × row matrix of kernel weights, every pair's density on the grid is
a block of KK′. One tile of that product exists at a time, and each stripe of tiles is reduced to
the pairs that could be in the forest, so memory grows with d alone. That pass is in single
precision. The pairs that it leaves are recomputed in double, so the result is free of its error.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from operator import add

import numpy as np

from npgraph.core import Array, Edges
from npgraph.linalg.tiles import Stripe, Tiles
from npgraph.runtime import check_cancelled, get_device, get_thread_count, map_threads, split_range
from npgraph.runtime.devices import Device
from npgraph.solvers.forest.categories import Memberships, compute_category_information
from npgraph.solvers.forest.entropy import approximate_information, compute_information
from npgraph.solvers.forest.smoothing import Smoother
from npgraph.solvers.forest.spanning import find_spanning_forest

# The work grows as the square of the grid, and a finer or wider one barely changes the result.
_SPACING = 2.0
_SPAN = 0.8
# In rows of K. A tile computes the weights of its columns anew, so a tall one is efficient.
_MAX_TILE_HEIGHT, _TILE_WIDTH = 4096, 576
_MAX_STRIPE_SIZE = 2**23  # pairs
_MIN_STRIPE_COUNT = 16  # A tile on the diagonal is half wasted.
_DEVICE_TILE_HEIGHT = 128  # in columns
_BYTES_PER_CELL = 24  # of a pair's grid
_ROWS_PER_BLOCK = 2048
_CELLS_PER_TASK = 2**14
_MIN_INFORMATION = 1e-6
_MARGIN = 2e-5  # several times the error of single precision
_MAX_PENDING_DEGREE = 8  # pairs per node that accumulate before the next reduction


def build_smoother(n: int, bandwidth: str | float) -> Smoother:
    return Smoother.from_row_count(n, bandwidth, _SPACING, _SPAN)


def build_information_forest(scores: Array, bandwidth: str | float, level_counts: Array) -> Edges:
    """Return Kruskal's edges in order, with their mutual information in nats.

    A pair with missing cells is ranked by its information times its fraction of observed rows,
    since otherwise the upward bias of a small overlap would outrank real dependence.
    ``level_counts`` is 0 for each numeric column.
    """
    (d, n), numeric = scores.shape, np.flatnonzero(level_counts == 0)
    smoother = build_smoother(n, bandwidth)
    numeric_scores = scores[numeric] if len(numeric) < d else scores
    pairs = _recompute_pairs(numeric_scores, smoother, _screen_pairs(numeric_scores, smoother))
    pairs = pairs.renumber_nodes(numeric)
    if len(numeric) < d:
        category_pairs = compute_category_information(Memberships(scores, level_counts, smoother))
        pairs = Edges.concatenate([pairs, category_pairs])
    forest = find_spanning_forest(pairs, d)
    is_observed = np.isfinite(scores[forest.first]) & np.isfinite(scores[forest.second])
    observed_fraction = is_observed.mean(axis=1)
    return forest._replace(weight=forest.weight / observed_fraction)


def _screen_pairs(scores: Array, smoother: Smoother) -> Edges:
    """Return the forest's edges, and the pairs that are within rounding of replacing one."""
    device, d, m = get_device(), len(scores), len(smoother.points)
    row_count = min(scores.shape[1], _ROWS_PER_BLOCK)
    entry_size = _BYTES_PER_CELL * m * (m + row_count // _DEVICE_TILE_HEIGHT)
    width = 8 * math.ceil(_TILE_WIDTH / (8 * m))  # a whole number of SIMD vectors
    height = min(_MAX_TILE_HEIGHT // m, d // _MIN_STRIPE_COUNT, _MAX_STRIPE_SIZE // (d + 1))
    host_shape = max(height, width), width
    shape = device.choose_tile_shape(
        host_shape, _DEVICE_TILE_HEIGHT, entry_size, get_thread_count()
    )
    device_scores = device.upload(scores, np.float32)
    tile_factory = partial(_build_tile_function, device, device_scores, smoother)
    tiles, parts, count = Tiles(tile_factory, (d, d), shape, device=device), [], 0
    for part in tiles.reduce(partial(_reduce_stripe, device, d), "Mutual information"):
        parts.append(part)
        if (count := count + len(part.weight)) > _MAX_PENDING_DEGREE * d:
            parts, count = [find_spanning_forest(Edges.concatenate(parts), d, _MARGIN)], 0
    return find_spanning_forest(Edges.concatenate(parts), d, _MARGIN).drop_duplicates(d)


def _reduce_stripe(device: Device, d: int, rows: slice, stripe: Stripe) -> Edges:
    """Return the pairs of a stripe that could be in the forest.

    Join each earlier column to its best row (Borůvka's step). Of the other pairs that would then
    link the same two rows, only the best can be in the forest.
    """
    xp, download = device.xp, device.download
    values = xp.concatenate([tile for _, tile in stripe], axis=1)
    (height, _), off_diagonal = values.shape, values[:, : rows.start]
    is_kept = values > _MIN_INFORMATION - _MARGIN
    is_kept[:, rows.start :] &= xp.tri(height, k=-1, dtype=bool)
    if rows.start:
        link_keys = off_diagonal.argmax(axis=0) + height * xp.arange(height)[:, None]
        link_maxima = xp.zeros(height * height, values.dtype)
        xp.maximum.at(link_maxima, link_keys.ravel(), off_diagonal.ravel())
        thresholds = xp.minimum(link_maxima[link_keys], off_diagonal.max(axis=0))
        is_kept[:, : rows.start] &= off_diagonal > thresholds - _MARGIN
    second, first = xp.nonzero(is_kept)
    pairs = Edges(download(first), download(second) + rows.start, download(values[second, first]))
    return find_spanning_forest(pairs, d, _MARGIN)


def _build_tile_function(
    device: Device, scores: Array, smoother: Smoother, rows: slice
) -> Callable[[slice], Array]:
    """Return the function that computes the tiles of the stripe ``rows``."""
    xp, m, n = device.xp, len(smoother.points), scores.shape[1]

    @lru_cache(maxsize=1)
    def compute_row_weights(start: int, stop: int) -> Array:
        return smoother.compute_weights(scores[rows, start:stop], xp).reshape(-1, stop - start) / n

    def compute_product(columns: slice, block: slice) -> Array:
        check_cancelled()
        left = compute_row_weights(block.start, block.stop)
        if rows == columns:
            return left @ left.T * n
        right = smoother.compute_weights(scores[columns, block], xp)
        return left @ right.reshape(-1, left.shape[1]).T

    def compute_tile(columns: slice) -> Array:
        blocks = split_range(n, _ROWS_PER_BLOCK)
        joint = reduce(add, (compute_product(columns, block) for block in blocks))
        joint = joint.reshape(m, rows.stop - rows.start, m, -1)
        return approximate_information(joint) if device.is_host else compute_information(xp, joint)

    return compute_tile


def _recompute_pairs(scores: Array, smoother: Smoother, pairs: Edges) -> Edges:
    m, n, values = len(smoother.points), scores.shape[1], np.empty(len(pairs.weight))

    def compute_block(block: slice) -> None:
        joint = np.zeros((block.stop - block.start, m, m))
        columns, endpoints = np.unique(pairs.take(block)[:2], return_inverse=True)
        for samples in split_range(n, _ROWS_PER_BLOCK // 4):
            check_cancelled()
            weights = smoother.compute_weights(scores[columns, samples])
            weights = weights.swapaxes(0, 1).astype(float, "C")
            joint += weights[endpoints[0]] @ weights[endpoints[1]].mT / n
        values[block] = compute_information(np, np.moveaxis(joint, 0, -1)[:, None])[0]

    block_size = _CELLS_PER_TASK // min(n, _ROWS_PER_BLOCK // 4)
    map_threads(compute_block, split_range(len(values), block_size))
    return pairs._replace(weight=values).take(values > _MIN_INFORMATION)
