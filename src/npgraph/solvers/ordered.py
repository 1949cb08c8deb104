"""A closed-form likelihood for a graph: regress each node on its earlier neighbours.

Nodes are ordered by maximum cardinality search: the next has the most neighbours already ordered.
On a chordal graph, such as a forest, this is the maximum-likelihood fit. On any other it is a
normal distribution with the same number of parameters and some fill-in edges.
"""

import heapq
import math

import numpy as np
from scipy import sparse

from npgraph.core import Array, Edges
from npgraph.linalg.cholesky import back_substitute, eliminate_row
from npgraph.linalg.operator import CorrelationOperator
from npgraph.runtime import kernel
from npgraph.solvers.records import Solution, compute_partial_correlations

_MIN_PIVOT = 1e-8


def fit_ordered_regressions(
    operator: CorrelationOperator, edges: Edges
) -> tuple[Solution, float] | None:
    """Return Ω and its log determinant; or None if S is indefinite on some node's predecessors."""
    d, adjacency = operator.d, edges._replace(weight=np.abs(edges.weight)).to_matrix(operator.d)
    strengths, ranks = adjacency.sum(axis=1), np.full(d, -1)
    tie_breakers = strengths / (1 + strengths.max())  # independent of the column order
    pattern = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64)
    _search_maximum_cardinality(*pattern, tie_breakers, ranks)
    is_later = ranks[edges.first] > ranks[edges.second]
    endpoints = np.where(is_later, edges[:2], edges[1::-1])
    rows, columns = (np.append(end, np.arange(d)) for end in endpoints)
    sets = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (d, d))
    factor_rows = sets.indptr.astype(np.int64), sets.indices.astype(np.int64), sets.data
    local_indices = np.empty(d, int)
    for batch, variables, matrix in operator.gather_blocks(d, lambda: sets):
        local_indices[variables] = np.arange(len(variables))
        if not _regress_on_predecessors(
            matrix, local_indices, batch.start, batch.stop, *factor_rows
        ):
            return None
    precision = sets.T @ sets
    diagonal = precision.diagonal()
    fit = Solution(0.0, compute_partial_correlations(precision, diagonal), diagonal)
    return fit, float(2 * np.log(sets.diagonal()).sum())


@kernel
def _search_maximum_cardinality(
    starts: Array, neighbours: Array, priorities: Array, ranks: Array
) -> None:
    heap, rank = [(-priorities[j], j) for j in range(len(ranks))], 0
    heapq.heapify(heap)
    while rank < len(ranks):
        j = heapq.heappop(heap)[1]
        if ranks[j] >= 0:
            continue
        ranks[j], rank = rank, rank + 1
        for k in neighbours[starts[j] : starts[j + 1]]:
            if ranks[k] < 0:
                priorities[k] += 1
                heapq.heappush(heap, (-priorities[k], k))


@kernel
def _regress_on_predecessors(
    matrix: Array,
    local_indices: Array,
    start: int,
    stop: int,
    starts: Array,
    members: Array,
    values: Array,
) -> bool:
    """Fill each node's row with the coefficients of its standardised residual."""
    for j in range(start, stop):
        entries = np.arange(starts[j], starts[j + 1])
        last = len(entries) - 1
        for a in range(last):  # The node itself goes last.
            if members[entries[a]] == j:
                entries[a], entries[last] = entries[last], entries[a]
        indices = local_indices[members[entries]]
        factor = np.empty((last + 1, last + 1))
        for a in range(last + 1):
            for b in range(a):
                factor[a, b] = matrix[indices[a], indices[b]]
            pivot = 1 - eliminate_row(factor, a, factor[a])
            if not pivot > _MIN_PIVOT:
                return False
            factor[a, a] = math.sqrt(pivot)
        back_substitute(factor, last, factor[last])
        for a in range(last + 1):
            values[entries[a]] = (1.0 if a == last else -factor[last, a]) / factor[last, last]
    return True
