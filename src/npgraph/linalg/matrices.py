"""Multithreaded dense matrix products, and the Woodbury identity."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from npgraph.core import Array
from npgraph.runtime import map_threads, run_on_worker, split_range, stream_threads

_CELLS_PER_TASK, _MAX_TASK_COUNT = 2**19, 256
_MIN_BLOCK_HEIGHT = 256


def multiply_matrices(matrix: Array, vectors: Array) -> Array:
    """Return ``matrix @ vectors`` in the precision of ``matrix``, on threads if it is large."""
    vectors = vectors.astype(matrix.dtype, copy=False)
    row_blocks = split_range(len(matrix), max(64, _CELLS_PER_TASK // max(1, matrix.shape[1])))
    products = map_threads(lambda rows: matrix[rows] @ vectors, row_blocks or [slice(0)])
    return np.concatenate(products)


def sum_blocks(function: Callable[[slice], Array], matrix: Array) -> Array:
    """Sum ``function`` over equal blocks of the rows of ``matrix``, on threads."""
    pair_count = min(len(matrix) // (2 * _MIN_BLOCK_HEIGHT), matrix.size // _CELLS_PER_TASK)
    if not pair_count:
        return function(slice(None))
    block_height = -(-len(matrix) // min(2 * pair_count, _MAX_TASK_COUNT))
    return reduce(np.add, stream_threads(function, split_range(len(matrix), block_height)))


def compute_cross_product(scores: Array) -> Array:
    """Return the smaller of the two cross-product matrices, which share their eigenvalues."""
    tall = scores.T if len(scores) <= scores.shape[1] else scores
    return sum_blocks(lambda rows: (block := tall[rows].astype(float, copy=False)).T @ block, tall)


def decompose_symmetric(matrix: Array) -> tuple[Array, Array]:
    """Return the increasing eigenvalues and their eigenvectors, without blocking Ctrl-C."""
    if len(matrix) < _MIN_BLOCK_HEIGHT:
        return np.linalg.eigh(matrix)
    return run_on_worker(lambda: np.linalg.eigh(matrix))


def normalise_rows(matrix: Array) -> Array:
    return matrix / np.sqrt(np.maximum(np.einsum("ji,ji->j", matrix, matrix), 1e-12))[:, None]


def add_factors(precision: Array, loadings: Array) -> Array:
    """Return the inverse of Ω⁻¹ + ΛΛ′, by Woodbury's formula."""
    projected = precision @ loadings
    capacitance = np.eye(loadings.shape[1]) + loadings.T @ projected
    return precision - projected @ np.linalg.solve(capacitance, projected.T)
