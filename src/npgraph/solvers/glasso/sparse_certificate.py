"""Measure the optimality residual of a sparse Ω, without a dense inverse.

Column j of Ω⁻¹ solves Ω x = e_j. Starting from W's column, Gauss–Southwell steps eliminate the
largest entries of r = e_j − Ω x until all are below a threshold. The remaining error in x is at
most ‖Ω⁻¹‖∞ ‖r‖∞, and the caller adds that to the residual.
"""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array, Edges
from npgraph.runtime import inner_kernel, kernel
from npgraph.solvers.glasso.sparse_sweep import Candidates, SparseCovariance
from npgraph.solvers.lasso import compute_violation


class Precision(NamedTuple):
    """Ω: its diagonal, and the rest in compressed rows."""

    diagonal: Array
    starts: Array
    columns: Array
    values: Array


class _ColumnWorkspace(NamedTuple):
    x: Array
    r: Array
    status: Array  # 0 unvisited, 1 visited, 2 queued
    visited: Array
    queue: Array


@kernel
def certify_columns(
    precision: Precision,
    covariance: SparseCovariance,
    candidates: Candidates,
    start: int,
    stop: int,
    threshold: float,
    margin: float,
    non_candidates: Edges,
) -> tuple[float, float, int]:
    """Return the largest violation on candidates, the largest ‖x‖₁, and a count of other pairs.

    Those pairs, which have |x| > ``margin``, are written to ``non_candidates``. No other pair can
    violate its bound.
    """
    size = len(precision.diagonal)
    buffers = np.empty(size + 1, np.int32), np.empty(2 ** int(np.log2(size) + 1), np.int32)
    column = _ColumnWorkspace(np.zeros(size), np.zeros(size), np.zeros(size, np.uint8), *buffers)
    x, max_violation, max_norm, found_count = column.x, 0.0, 0.0, 0
    for j in range(start, stop):
        count = _solve_column(precision, covariance, j, threshold, column)
        if count < 0:
            return np.inf, max_norm, 0
        total = 0.0
        for k in column.visited[:count]:
            total += abs(x[k])
        max_norm, max_violation, x[j] = max(max_norm, total), max(max_violation, abs(x[j] - 1)), 0.0
        edge = precision.starts[j]
        for entry in range(candidates.starts[j], candidates.starts[j + 1]):
            k, sign = candidates.columns[entry], 0.0
            if edge < precision.starts[j + 1] and precision.columns[edge] == k:
                sign, edge = -precision.values[edge], edge + 1
            gradient = candidates.target[entry] - x[k]
            violation = compute_violation(gradient, candidates.bounds[entry], sign)
            max_violation = max(max_violation, violation)
            x[k] = 0.0
        for k in column.visited[:count]:
            if k < j and abs(x[k]) > margin:
                if found_count == len(non_candidates.first):
                    return np.inf, max_norm, 0
                non_candidates.first[found_count], non_candidates.second[found_count] = k, j
                non_candidates.weight[found_count] = x[k]
                found_count += 1
            x[k], column.r[k], column.status[k] = 0.0, 0.0, 0
    return max_violation, max_norm, found_count


@inner_kernel
def _solve_column(
    precision: Precision,
    covariance: SparseCovariance,
    j: int,
    threshold: float,
    column: _ColumnWorkspace,
) -> int:
    """Solve Ω x = e_j. Return the count of entries visited, or −1 on divergence (Ω indefinite)."""
    x, r, status, visited, queue = column
    diagonal, starts, columns, values = precision
    first, last = covariance.starts[j], covariance.starts[j + 1]
    count = tail = last - first
    for i in range(count):
        visited[i] = queue[i] = covariance.columns[first + i]
        status[visited[i]] = 2
    r[j], head, index_mask = 1.0, 0, len(queue) - 1
    while head < tail:
        k = queue[head & index_mask]
        # The first steps add W's column; the later ones each zero an entry of r.
        step = covariance.values[first + head] if head < last - first else r[k] / diagonal[k]
        head += 1
        if head > 1000 * count or not abs(step) < 1e3:
            return -1
        x[k] += step
        r[k] -= step * diagonal[k]
        status[k] = 1
        for entry in range(starts[k], starts[k + 1]):
            other = columns[entry]
            r[other] -= step * values[entry]
            visited[count] = other
            count += status[other] == 0
            is_enqueued = (status[other] < 2) & (abs(r[other]) > threshold)
            queue[tail & index_mask] = other
            tail += is_enqueued
            status[other] = max(status[other], 1 + is_enqueued)
        if abs(r[k]) > threshold:
            queue[tail & index_mask], status[k] = k, 2
            tail += 1
    return count
