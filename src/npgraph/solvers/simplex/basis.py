"""The simplex basis: k active rows, k non-zero variables, and the inverse of S on them.

Only that k × k inverse N is kept, with N[a, i] for variable a and row i. Each of the four kinds
of pivot is a rank-one update of it.
"""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.runtime import inner_kernel, kernel


class Basis(NamedTuple):
    """Storage for up to ``len(rows)`` rows and variables. Callers track k."""

    rows: Array
    variables: Array
    inverse: Array  # N
    row_signs: Array  # of the residual, which is at its bound
    multipliers: Array  # y, the dual solution
    variable_signs: Array
    values: Array  # b
    column: Array  # N S[rows, c], for an entering variable c
    row: Array  # S[i, variables] N, for an entering row i

    @classmethod
    def allocate(cls, capacity: int) -> Basis:
        rows, variables = np.zeros((2, capacity), np.int64)
        return cls(rows, variables, np.zeros((capacity, capacity)), *np.zeros((6, capacity)))


@inner_kernel
def transform_row(matrix: Array, basis: Basis, k: int, entering: int) -> None:
    """Set ``basis.row`` to S[entering, variables] N."""
    row, inverse = basis.row, basis.inverse
    for i in range(k):
        row[i] = 0.0
    for a in range(k):
        entry = matrix[entering, basis.variables[a]]
        for i in range(k):
            row[i] += entry * inverse[a, i]


@kernel
def _transform_column(matrix: Array, basis: Basis, k: int, entering: int) -> None:
    """Set ``basis.column`` to N S[rows, entering]."""
    inverse, entries = basis.inverse, np.empty(k)
    for i in range(k):
        entries[i] = matrix[entering, basis.rows[i]]
    for a in range(k):
        total = 0.0
        for i in range(k):
            total += inverse[a, i] * entries[i]
        basis.column[a] = total


@inner_kernel
def _add_outer_product(inverse: Array, k: int, scale: float, column: Array, row: Array) -> None:
    for a in range(k):
        factor = scale * column[a]
        for i in range(k):
            inverse[a, i] += factor * row[i]


@inner_kernel
def grow_basis(matrix: Array, basis: Basis, k: int, new_row: int, new_variable: int) -> None:
    """Add a variable, and a row that `transform_row` has processed, both at index k."""
    inverse, column, row = basis.inverse, basis.column, basis.row
    _transform_column(matrix, basis, k, new_variable)
    pivot = matrix[new_row, new_variable]
    for a in range(k):
        pivot -= matrix[new_row, basis.variables[a]] * column[a]
    _add_outer_product(inverse, k, 1 / pivot, column, row)
    for a in range(k):
        inverse[a, k], inverse[k, a] = -column[a] / pivot, -row[a] / pivot
    inverse[k, k] = 1 / pivot
    basis.rows[k], basis.variables[k] = new_row, new_variable


@inner_kernel
def swap_row(basis: Basis, k: int, index: int, new_row: int) -> None:
    """Replace the row at ``index`` by one that `transform_row` has processed."""
    pivot = basis.row[index]
    for a in range(k):
        basis.column[a] = basis.inverse[a, index]
    basis.row[index] -= 1
    _add_outer_product(basis.inverse, k, -1 / pivot, basis.column, basis.row)
    basis.rows[index] = new_row


@inner_kernel
def swap_variable(matrix: Array, basis: Basis, k: int, index: int, new_variable: int) -> None:
    _transform_column(matrix, basis, k, new_variable)
    pivot = basis.column[index]
    for i in range(k):
        basis.row[i] = basis.inverse[index, i]
    basis.column[index] -= 1
    _add_outer_product(basis.inverse, k, -1 / pivot, basis.column, basis.row)
    basis.variables[index] = new_variable


@inner_kernel
def shrink_basis(basis: Basis, k: int, variable: int, row: int) -> None:
    """Remove the variable and the row at these indices, and move the last ones there."""
    inverse, last = basis.inverse, k - 1
    for a in range(k):
        basis.column[a], basis.row[a] = inverse[a, row], inverse[variable, a]
    _add_outer_product(inverse, k, -1 / inverse[variable, row], basis.column, basis.row)
    for i in range(k):
        inverse[variable, i] = inverse[last, i]
    for a in range(k):
        inverse[a, row] = inverse[a, last]
    basis.variables[variable], basis.rows[row] = basis.variables[last], basis.rows[last]
    basis.variable_signs[variable] = basis.variable_signs[last]
    basis.row_signs[row] = basis.row_signs[last]


@kernel
def refactorise_basis(matrix: Array, basis: Basis, k: int) -> None:
    """Recompute N by Gauss–Jordan elimination, which clears the updates' rounding errors."""
    augmented, inverse = np.zeros((k, 2 * k)), basis.inverse
    for i in range(k):
        for a in range(k):
            augmented[i, a] = matrix[basis.rows[i], basis.variables[a]]
        augmented[i, k + i] = 1.0
    for a in range(k):
        pivot_row = a
        for i in range(a, k):
            pivot_row = i if abs(augmented[i, a]) > abs(augmented[pivot_row, a]) else pivot_row
        scale = 1 / augmented[pivot_row, a]
        for c in range(2 * k):
            entry = augmented[pivot_row, c]
            augmented[pivot_row, c], augmented[a, c] = augmented[a, c], entry * scale
        for i in range(k):
            factor = augmented[i, a] if i != a else 0.0
            for c in range(2 * k if factor != 0 else 0):
                augmented[i, c] -= factor * augmented[a, c]
    for a in range(k):
        for i in range(k):
            inverse[a, i] = augmented[a, k + i]
