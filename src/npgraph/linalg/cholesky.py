"""A Cholesky factor G = L L′ that supports adding and deleting variables, for use in kernels."""

import math

import numpy as np

from npgraph.core import Array
from npgraph.runtime import inner_kernel, kernel


@inner_kernel
def eliminate_row(factor: Array, size: int, row: Array) -> float:
    """Overwrite ``row`` with L⁻¹ ``row``, for the leading ``size`` × ``size`` block of L.

    If ``row`` is a new variable's entries of G, the result is its row of L. Return the squared
    norm, which is the variance of that variable that the others explain.
    """
    explained_variance = 0.0
    for i in range(size):
        total = row[i]
        for k in range(i):
            total -= factor[i, k] * row[k]
        row[i] = total / factor[i, i]
        explained_variance += row[i] * row[i]
    return explained_variance


@inner_kernel
def back_substitute(factor: Array, size: int, row: Array) -> None:
    """Overwrite ``row`` with L′⁻¹ ``row``: after `eliminate_row`, the regression coefficients."""
    for i in range(size - 1, -1, -1):
        value = row[i] = row[i] / factor[i, i]
        for k in range(i):
            row[k] -= value * factor[i, k]


@kernel
def delete_row(factor: Array, deleted_index: int, size: int) -> None:
    """Delete row ``deleted_index`` of L, and restore the triangular form by Givens rotations."""
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(deleted_index, size - 1):
        for k in range(deleted_index):
            factor[i, k] = factor[i + 1, k]
        current = factor[i + 1, deleted_index]
        for k in range(deleted_index, i):
            next_entry = factor[i + 1, k + 1]
            factor[i, k] = cosines[k] * current + sines[k] * next_entry
            current = cosines[k] * next_entry - sines[k] * current
        norm = math.sqrt(current**2 + factor[i + 1, i + 1] ** 2)
        cosines[i], sines[i] = current / norm, factor[i + 1, i + 1] / norm
        factor[i, i] = norm
