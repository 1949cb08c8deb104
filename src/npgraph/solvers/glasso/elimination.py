"""Ω⁻¹ on the pattern of a large sparse Ω, without a d × d matrix.

Nodes I with few neighbours, no two of them joined, are eliminated together: with Ω_II = D and
B = D⁻¹Ω_IR, the rest R have precision Ω_RR − Ω_RI B. The final Schur complement is inverted
densely. Then W_IR = −B W_RR and W_II = D⁻¹ − W_IR B′ (Takahashi's equations) need only known
entries.
"""

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.linalg.lapack import invert_lower_triangle
from npgraph.runtime import check_cancelled, require_memory, run_on_worker

_MAX_DENSITY = 0.04  # Above this density, a dense inverse is faster.
_MAX_DENSE_SIZE = 200  # nodes


def invert_on_pattern(precision: sparse.csr_array) -> sparse.csr_array | Array | None:
    """Return a lower triangle that equals Ω⁻¹ on the pattern of Ω; None if Ω is indefinite."""
    check_cancelled()
    size, diagonal = precision.shape[0], precision.diagonal()
    if size <= _MAX_DENSE_SIZE or precision.nnz > _MAX_DENSITY * size**2:
        purpose = f"The precision matrix of a graph with {size:,} closely linked variables"
        require_memory(8 * size**2, purpose, "Use the weights, or a sparser graph.")
        inverse = precision.toarray()
        return inverse if run_on_worker(lambda: invert_lower_triangle(inverse)) else None
    if diagonal.min() <= 0:
        return None
    is_eliminated = _find_independent_nodes(precision)
    eliminated, remaining = np.flatnonzero(is_eliminated), np.flatnonzero(~is_eliminated)
    cross_block = precision[eliminated][:, remaining]
    remaining_block = precision[remaining][:, remaining]
    coefficients = sparse.csr_array(cross_block * (1 / diagonal[eliminated, None]))
    schur_complement = sparse.csr_array(remaining_block - cross_block.T @ coefficients)
    if (inner_inverse := invert_on_pattern(schur_complement)) is None:
        return None
    first, second = _list_row_pairs(coefficients)
    inner_entries = get_entries(inner_inverse, *coefficients.indices[[first, second]])
    values = -np.bincount(first, inner_entries * coefficients.data[second], coefficients.nnz)
    rows = np.arange(len(eliminated)).repeat(np.diff(coefficients.indptr))
    explained = np.bincount(rows, values * coefficients.data, len(eliminated))
    variances = 1 / diagonal[eliminated] - explained
    lower_block = sparse.tril(remaining_block)
    endpoints = eliminated[rows], remaining[coefficients.indices]
    indices = (
        np.concatenate([np.maximum(*endpoints), eliminated, remaining[lower_block.row]]),
        np.concatenate([np.minimum(*endpoints), eliminated, remaining[lower_block.col]]),
    )
    remaining_values = get_entries(inner_inverse, lower_block.row, lower_block.col)
    values = np.concatenate([values, variances, remaining_values])
    return sparse.csr_array((values, indices), shape=(size, size))


def get_entries(lower: sparse.csr_array | Array, first: Array, second: Array) -> Array:
    if not len(first):
        return np.zeros(0)
    return lower[np.maximum(first, second), np.minimum(first, second)]


def _find_independent_nodes(precision: sparse.csr_array) -> Array:
    """Mark the nodes whose degree is at most the median, and below that of every neighbour."""
    degrees = np.diff(precision.indptr)
    keys = degrees + np.random.default_rng(0).random(len(degrees))
    is_local_minimum = np.minimum.reduceat(keys[precision.indices], precision.indptr[:-1]) == keys
    return is_local_minimum & (degrees <= np.median(degrees))


def _list_row_pairs(matrix: sparse.csr_array) -> tuple[Array, Array]:
    """Return the indices of all ordered pairs of entries that share a row, self-pairs included."""
    sizes = np.diff(matrix.indptr)
    counts, starts = sizes.repeat(sizes), matrix.indptr[:-1].repeat(sizes)
    first = np.arange(matrix.nnz).repeat(counts)
    return first, np.arange(len(first)) - (counts.cumsum() - counts - starts)[first]
