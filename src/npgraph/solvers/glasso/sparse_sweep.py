"""The sweep of `sweep.py` on a sparse W, which keeps only the entries that are not negligible.

Away from a sparse graph's edges W decays geometrically with distance. Dropping entries below ε
leaves a residual of less than about ε.
"""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array, Edges
from npgraph.runtime import inner_kernel, kernel
from npgraph.solvers.lasso import WorkingSet, solve_lasso, subtract_gram_product


class SparseCovariance(NamedTuple):
    """W in compressed rows, with its diagonal. ``transpose_indices`` maps entry jk to kj."""

    starts: Array
    columns: Array
    values: Array
    transpose_indices: Array


class Candidates(NamedTuple):
    """The pairs that may be edges, in compressed rows. W has an entry for each."""

    starts: Array
    columns: Array
    target: Array  # S_jk
    bounds: Array  # λ_jk
    coefficients: Array  # b


class SparseIterate(NamedTuple):
    """A problem with a unit diagonal, and its current iterate."""

    covariance: SparseCovariance
    candidates: Candidates
    variances: Array  # each column's 1 / Ω_jj


class FillIn(NamedTuple):
    """The entries above the drop tolerance that the pattern of W lacks."""

    entries: Edges
    entry_count: Array  # may exceed the capacity of ``entries``
    drop_tolerance: float  # ε


@kernel
def sweep_sparse_columns(
    state: SparseIterate,
    working_set: WorkingSet,
    fill_in: FillIn,
    start: int,
    stop: int,
    tolerance: float,
) -> float:
    """Update a range of columns. Return the largest change in b, or infinity if W is indefinite.

    The change in W is no stopping criterion: at the boundary of its pattern, the two updates of an
    entry differ by ε.
    """
    covariance, candidates, variances = state
    size, change = len(variances), 0.0
    local_indices = np.full(size, -1, np.int32)
    column = np.zeros(size)
    visited = np.empty(size + 1, np.int32)
    for j in range(start, stop):
        first, last = candidates.starts[j], candidates.starts[j + 1]
        _gather_working_set(covariance, candidates, j, working_set, local_indices)
        if solve_lasso(working_set, last - first, tolerance) < 0:
            return np.inf
        count = _combine_rows(covariance, working_set, last - first, column, visited)
        b = candidates.coefficients[first:last]
        column_change, variances[j] = _store_coefficients(working_set, b, column)
        if not variances[j] > 0:
            return np.inf
        change = max(change, column_change)
        _write_column(covariance, j, column)
        _record_fill_in(fill_in, j, column, visited[:count])
    return change


@inner_kernel
def _store_coefficients(working_set: WorkingSet, b: Array, column: Array) -> tuple[float, float]:
    """Copy the lasso's solution to ``b``. Return its largest change, and the residual variance."""
    change, variance = 0.0, 1.0
    for i in range(len(b)):
        change = max(change, abs(working_set.coefficients[i] - b[i]))
        b[i] = working_set.coefficients[i]
        variance -= b[i] * column[working_set.members[i]]
    return change, variance


@inner_kernel
def _write_column(covariance: SparseCovariance, j: int, column: Array) -> None:
    """Move into W the entries of ``column`` that are in its pattern."""
    column[j] = 1.0
    for entry in range(covariance.starts[j], covariance.starts[j + 1]):
        k = covariance.columns[entry]
        transpose = covariance.transpose_indices[entry]
        covariance.values[entry] = covariance.values[transpose] = column[k]
        column[k] = 0.0


@inner_kernel
def _record_fill_in(fill_in: FillIn, j: int, column: Array, visited: Array) -> None:
    first, second, weight = fill_in.entries
    for k in visited:
        if abs(column[k]) > fill_in.drop_tolerance:
            index = min(fill_in.entry_count[0], len(first) - 1)
            first[index], second[index], weight[index] = j, k, column[k]
            fill_in.entry_count[0] += 1
        column[k] = 0.0


@inner_kernel
def _gather_working_set(
    covariance: SparseCovariance,
    candidates: Candidates,
    j: int,
    working_set: WorkingSet,
    local_indices: Array,
) -> None:
    first = candidates.starts[j]
    size = candidates.starts[j + 1] - first
    for i in range(size):
        working_set.members[i] = candidates.columns[first + i]
        working_set.gradient[i] = candidates.target[first + i]
        working_set.bounds[i] = candidates.bounds[first + i]
        working_set.coefficients[i] = candidates.coefficients[first + i]
        local_indices[working_set.members[i]] = i
    for i in range(size):
        for other in range(size):
            working_set.gram[i, other] = 0.0
        row = working_set.members[i]
        for entry in range(covariance.starts[row], covariance.starts[row + 1]):
            other = local_indices[covariance.columns[entry]]
            if other >= 0:
                working_set.gram[i, other] = covariance.values[entry]
    for i in range(size):
        local_indices[working_set.members[i]] = -1
    subtract_gram_product(working_set, size)


@inner_kernel
def _combine_rows(
    covariance: SparseCovariance, working_set: WorkingSet, size: int, column: Array, visited: Array
) -> int:
    """Add W b to ``column``, which starts at 0. Return the count of entries ``visited``."""
    count = 0
    for i in range(size):
        row, b = working_set.members[i], working_set.coefficients[i]
        for entry in range(covariance.starts[row], covariance.starts[row + 1] if b != 0 else 0):
            k = covariance.columns[entry]
            visited[count] = k
            count += column[k] == 0
            column[k] += b * covariance.values[entry]
            column[k] = column[k] if column[k] != 0 else 1e-300  # 0 means unvisited
    return count
