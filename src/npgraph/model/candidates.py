"""The pairs that the model evaluates. Any other pair is too weak to enter a regression."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from npgraph.core import Array, Edges
from npgraph.correlation.noise import SamplingNoise
from npgraph.linalg.operator import Index
from npgraph.linalg.pair_products import multiply_pairs
from npgraph.linalg.tiles import HOST_TILE_SHAPE, Tiles
from npgraph.model.regression import MarginalGram
from npgraph.runtime import map_threads, split_range

_NULL_CANDIDATE_COUNT = 12  # expected candidates of each node under independence
_MAX_COUNT = 48  # candidates for each node, on average
_SAMPLED_NODE_COUNT = 128
_MIN_SHARED_ROWS = 1.8
_MAX_PATH_DEGREE = 40


def screen_pairs(
    operator: MarginalGram, noise: SamplingNoise, residuals: sparse.csr_array | None
) -> Edges:
    """Find the pairs with a large correlation given the dense part, in one pass over all pairs.

    ``residuals`` maps the variables to their residuals, to condition on the sparse part too.
    """
    d, matrix = len(operator.factor), operator.matrix
    root, scale = np.empty(operator.factor.shape, np.float32), np.empty(d, np.float32)

    def scale_rows(rows: slice) -> None:
        factor = operator.factor[rows] if residuals is None else residuals[rows] @ operator.factor
        scaled = factor * np.sqrt(operator.shrinkage).astype(factor.dtype)
        variances = np.einsum("jr,jr->j", scaled, scaled)
        variances = variances + matrix.diagonal()[rows] if len(matrix) else variances
        gram_diagonal = np.square(operator.factor[rows]) @ operator.shrinkage.astype(factor.dtype)
        complements = np.maximum(1 - operator.ridge * gram_diagonal * (not len(matrix)), 1e-9)
        scale[rows] = np.maximum(variances * complements, 1e-12) ** -0.5
        root[rows] = scaled * scale[rows, None]

    def compute_block(rows: Index, columns: Index) -> Array:
        block = root[rows] @ root[columns].T
        if len(matrix):
            return block + matrix[rows, columns] * scale[rows, None] * scale[columns]
        return block

    map_threads(scale_rows, split_range(d, HOST_TILE_SHAPE[1]))
    null_quantile = -ndtri(min(_NULL_CANDIDATE_COUNT / (2 * d), 0.49)) / np.sqrt(noise.n)
    thresholds = np.full(d, np.sqrt(null_quantile))
    if noise.moments is not None:  # Or one shared row would pass two rare columns.
        skew_thresholds = np.abs(noise.moments[:, 0]) * np.sqrt(_MIN_SHARED_ROWS / noise.n)
        thresholds = np.maximum(thresholds, np.minimum(skew_thresholds, 0.95))
    sampled_nodes = np.argsort(scale)[:: max(1, d // _SAMPLED_NODE_COUNT)]

    def find_exceedances(columns: slice) -> Array:
        correlations = np.abs(compute_block(sampled_nodes, columns))
        ratios = correlations / thresholds[columns] / thresholds[sampled_nodes, None]
        return ratios[ratios > 1]

    parts = split_range(d, HOST_TILE_SHAPE[1])
    exceedances = np.sort(np.concatenate(map_threads(find_exceedances, parts)))
    thresholds *= np.sqrt(exceedances[: -_MAX_COUNT * len(sampled_nodes)].max(initial=1))
    if len(matrix):  # G is stored, so the tiles are cheap enough for the host.
        tiles = Tiles(partial(partial, compute_block), (d, d), HOST_TILE_SHAPE, is_local=True)
        return tiles.find_large_entries(thresholds, 1)
    tiles = Tiles.from_root(root)
    first, second, correlations = pairs = tiles.find_large_entries(thresholds, 1)
    bounds = thresholds[first] * thresholds[second]
    is_close = np.abs(correlations) < bounds + tiles.error  # recomputed in double precision
    correlations[is_close] = multiply_pairs(root, first[is_close], second[is_close])
    return pairs.take(np.abs(correlations) > bounds)


def find_leverage_pairs(components: Array, eigenvalues: Array) -> Edges:
    """Pair each node with the two high-leverage columns that it correlates with most.

    A component may be an observed hub, whose edges a screen given the components would miss.
    """
    d, count = components.shape
    leverages = np.square(components) @ (1 / eigenvalues[:count])
    top_columns = np.argsort(-leverages)[: 2 * count + 2 * (count > 0)]
    similarities = np.abs(components @ components[top_columns].T)
    partners = top_columns[np.argsort(-similarities, axis=1)[:, :2]]
    ends = np.sort([np.arange(d).repeat(partners.shape[1]), partners.ravel()], axis=0)
    return Edges(ends[0], ends[1], np.zeros(partners.size)).take(ends[0] < ends[1])


def find_two_step_pairs(edges: Edges, d: int) -> Edges:
    """Pair the nodes with a common neighbour. Conditioning changes other pairs only a little."""
    adjacency = edges.to_matrix(d)
    adjacency = adjacency[np.diff(adjacency.indptr) <= _MAX_PATH_DEGREE]
    paths = sparse.triu(adjacency.T @ adjacency, 1)
    return Edges(paths.row, paths.col, paths.data)
