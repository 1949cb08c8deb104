"""The eigendecomposition of a correlation matrix C, in which the dense prior is diagonal."""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.linalg.matrices import compute_cross_product, decompose_symmetric, multiply_matrices
from npgraph.linalg.operator import CorrelationOperator
from npgraph.runtime import check_cancelled, map_threads, split_range

MAX_FULL_RANK = 3000  # A larger decomposition would cost many times the rest of the fit.
MAX_COMPONENT_COUNT = 128

_RANK_TOLERANCE = 1e-10
_POWER_ITERATION_COUNT = 6
_MAX_DOUBLE_CELL_COUNT = 2**24
_CELLS_PER_TASK = 2**21


class Spectrum(NamedTuple):
    """C = factor · factor′ + remainder."""

    factor: Array  # d × r: eigenvectors times the roots of their eigenvalues, the largest first
    eigenvalues: Array
    remainder: Array  # d × d if the decomposition is truncated; otherwise 0 × 0
    predictor_count: int  # Only the first so many variables have coefficients.


def compute_spectrum(gram: CorrelationOperator) -> Spectrum:
    """Decompose the smaller of the two cross-product matrices."""
    d, root = gram.d, gram.root
    if min(d, d if root is None else root.shape[1]) > MAX_FULL_RANK:
        return _compute_truncated_spectrum(gram)
    if root is None or root.shape[1] >= d:
        eigenvalues, eigenvectors = _decompose_matrix(gram.to_dense())
        return Spectrum(eigenvectors * np.sqrt(eigenvalues), eigenvalues, np.zeros((0, 0)), d)
    eigenvalues, eigenvectors = _decompose_matrix(compute_cross_product(root))
    dtype = np.float32 if root.size > _MAX_DOUBLE_CELL_COUNT else np.float64
    factor = np.empty((d, len(eigenvalues)), dtype)
    parts = split_range(d, _CELLS_PER_TASK // root.shape[1])
    map_threads(lambda part: np.copyto(factor[part], root[part] @ eigenvectors), parts)
    return Spectrum(factor, eigenvalues, np.zeros((0, 0), dtype), d)


def compute_regression_spectrum(matrix: Array, predictor_count: int) -> Spectrum:
    """Decompose the predictors' block, which comes first. The other variables are responses."""
    eigenvalues, eigenvectors = _decompose_matrix(matrix[:predictor_count, :predictor_count])
    factor = matrix[:, :predictor_count] @ (eigenvectors / np.sqrt(eigenvalues))
    return Spectrum(factor, eigenvalues, matrix - factor @ factor.T, predictor_count)


def _decompose_matrix(matrix: Array) -> tuple[Array, Array]:
    """Return the positive eigenvalues in decreasing order, and their eigenvectors."""
    eigenvalues, eigenvectors = decompose_symmetric(matrix)
    kept = np.flatnonzero(eigenvalues > _RANK_TOLERANCE * eigenvalues[-1])[::-1]
    return eigenvalues[kept], eigenvectors.take(kept, axis=1)


def _compute_truncated_spectrum(gram: CorrelationOperator) -> Spectrum:
    """Find the leading eigenpairs by subspace iteration, in single precision."""
    matrix = gram.copy_to_single_precision()
    order = np.argsort(-np.einsum("jk,jk->j", matrix, matrix))
    basis = matrix[order[:: len(matrix) // MAX_COMPONENT_COUNT][:MAX_COMPONENT_COUNT]].T
    for _ in range(_POWER_ITERATION_COUNT):
        check_cancelled()
        basis = np.linalg.qr(multiply_matrices(matrix, basis))[0]
    image = multiply_matrices(matrix, basis)
    eigenvalues, rotation = _decompose_matrix((basis.T @ image).astype(float))
    factor = (image @ (rotation / np.sqrt(eigenvalues))).astype(np.float32)
    for rows in split_range(len(matrix), _CELLS_PER_TASK // len(matrix)):
        matrix[rows] -= factor[rows] @ factor.T
    return Spectrum(factor, eigenvalues, matrix, len(matrix))
