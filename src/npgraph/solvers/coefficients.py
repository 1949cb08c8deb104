"""The results of node-wise regressions, and the rules that symmetrise them.

Node j's regression b gives column j of the precision: Ω_jj = 1 / σ², Ω₋ⱼ = −b / σ².
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from npgraph.core import Array, Edges
from npgraph.runtime import check_cancelled, inner_kernel, int64, kernel, map_threads
from npgraph.solvers.records import Solution

# An edge needs either coefficient, or both; or its weight is the one of smaller magnitude.
EITHER, BOTH, SMALLER = 0, 1, 2

_MAX_COLUMN_COUNT = 2**31 - 1
_INITIAL_CAPACITY = 112  # coefficients for each node


class Regressions(NamedTuple):
    """The regressions of a block of nodes. Each array has one row for each penalty."""

    offsets: Array  # node i's coefficients lie between offsets[i] and offsets[i + 1]
    predictors: Array
    coefficients: Array
    variance: Array  # σ² by node, or 0 where the node's problem has no solution
    residual: Array
    iterations: Array

    @classmethod
    def allocate(cls, penalty_count: int, node_count: int, capacity: int) -> Regressions:
        return cls(
            np.zeros((penalty_count, node_count + 1), np.int64),
            np.empty((penalty_count, capacity), np.int32),
            np.empty((penalty_count, capacity)),
            np.zeros((penalty_count, node_count)),
            np.zeros((penalty_count, node_count)),
            np.zeros((penalty_count, node_count), np.int64),
        )

    def grow_capacity(self, extra_count: int) -> Regressions:
        """Return a copy with capacity for ``extra_count`` more coefficients at every penalty."""
        used_count = int(self.offsets.max())
        resized = self.allocate(len(self.offsets), 0, used_count + extra_count)
        resized.predictors[:, :used_count] = self.predictors[:, :used_count]
        resized.coefficients[:, :used_count] = self.coefficients[:, :used_count]
        return self._replace(predictors=resized.predictors, coefficients=resized.coefficients)

    def get_coefficients(self, step: int) -> tuple[Array, Array, Array]:
        """Return each node's coefficient count at ``step``, then the predictors and the values."""
        offsets = self.offsets[step]
        used = slice(offsets[-1])
        counts = offsets[1:] - offsets[:-1]
        return counts, self.predictors[step, used], self.coefficients[step, used]

    def to_matrix(self, step: int, d: int) -> sparse.csr_array:
        """Return the coefficients at ``step``, with a row for each node."""
        _, predictors, values = self.get_coefficients(step)
        shape = self.variance.shape[1], d
        return sparse.csr_array((values, predictors, self.offsets[step]), shape=shape, copy=True)

    def take(self, nodes: Array) -> Regressions:
        steps = range(len(self.offsets))
        matrices = [self.to_matrix(step, _MAX_COLUMN_COUNT)[nodes] for step in steps]
        certificates = self.variance[:, nodes], self.residual[:, nodes], self.iterations[:, nodes]
        rows = [(np.diff(matrix.indptr), matrix.indices, matrix.data) for matrix in matrices]
        return self._from_rows(rows, certificates)

    @classmethod
    def concatenate(cls, parts: list[Regressions]) -> Regressions:
        rows = [_gather_coefficients(parts, step) for step in range(len(parts[0].offsets))]
        return cls._from_rows(rows, _collect_certificates(parts))

    @classmethod
    def _from_rows(
        cls, rows: Sequence[tuple[Array, ...]], certificates: tuple[Array, ...]
    ) -> Regressions:
        capacity = max(len(values) for *_, values in rows)
        results = cls.allocate(len(rows), certificates[0].shape[1], capacity)
        for step, (counts, predictors, values) in enumerate(rows):
            results.offsets[step, 1:] = np.cumsum(counts)
            results.predictors[step, : len(values)] = predictors
            results.coefficients[step, : len(values)] = values
        return cls(*results[:3], *certificates)


def _gather_coefficients(parts: list[Regressions], step: int) -> tuple[Array, ...]:
    coefficients = (part.get_coefficients(step) for part in parts)
    return tuple(map(np.concatenate, zip(*coefficients, strict=True)))


def _collect_certificates(parts: list[Regressions]) -> tuple[Array, ...]:
    certificates = ((part.variance, part.residual, part.iterations) for part in parts)
    return tuple(map(np.hstack, zip(*certificates, strict=True)))


def solve_with_growing_capacity(
    solve_nodes: Callable[[int, int, Regressions], int], penalty_count: int, node_count: int, d: int
) -> Regressions:
    """Call ``solve_nodes(solved_count, capacity, results)`` until every node is solved.

    It returns the new ``solved_count``. The capacity for each node triples after each call.
    """
    results = Regressions.allocate(penalty_count, node_count, 0)
    solved_count, capacity = 0, min(_INITIAL_CAPACITY, d)
    while solved_count < node_count:
        check_cancelled()
        results = results.grow_capacity(capacity * (node_count - solved_count))
        solved_count, capacity = solve_nodes(solved_count, capacity, results), min(3 * capacity, d)
    return results.grow_capacity(0)


def combine_regressions(parts: list[Regressions], penalties: Array, rule: int) -> list[Solution]:
    """Return a symmetric solution for each penalty, up to the first at which a node has none."""
    variance, residual, iterations = _collect_certificates(parts)
    steps = range(np.cumprod((variance > 0).all(axis=1)).sum())
    max_residuals, max_iterations = residual.max(axis=1), iterations.max(axis=1)
    diagonal = 1 / variance[: len(steps)]

    def build_solution(step: int) -> Solution:
        counts, predictors, values = _gather_coefficients(parts, step)
        edges = Edges.allocate(len(values))
        edge_count = _symmetrise_coefficients(
            counts, predictors, values, diagonal[step], rule, edges
        )
        edges = edges.take(slice(edge_count))
        certificates = float(max_residuals[step]), int(max_iterations[step])
        return Solution(float(penalties[step]), edges, diagonal[step], *certificates)

    return map_threads(build_solution, steps) if len(parts) > 4 else [*map(build_solution, steps)]


@kernel
def _symmetrise_coefficients(
    counts: Array, predictors: Array, values: Array, diagonal: Array, rule: int, edges: Edges
) -> int:
    """Combine the two estimates of each partial correlation into ``edges``. Return their count."""
    starts, responses, estimates = _sort_estimates_by_predictor(
        counts, predictors, values, diagonal
    )
    transposed, edge_count, position = np.zeros(len(counts)), int64(0), 0
    for k in range(len(counts)):
        for entry in range(starts[k], starts[k + 1]):
            transposed[responses[entry]] = estimates[entry]
        for entry in range(position, position + counts[k]):
            j = predictors[entry]
            if j < k:
                estimate = values[entry] * np.sqrt(diagonal[k] / diagonal[j])
                edge_count += _write_edge(edges, edge_count, j, k, estimate, transposed[j], rule)
                transposed[j] = 0
        position += counts[k]
        for entry in range(starts[k], starts[k + 1]):
            j = responses[entry]
            if transposed[j] != 0:
                edge_count += _write_edge(edges, edge_count, j, k, 0.0, transposed[j], rule)
                transposed[j] = 0
    return edge_count


@kernel
def _sort_estimates_by_predictor(
    counts: Array, predictors: Array, values: Array, diagonal: Array
) -> tuple[Array, Array, Array]:
    """Return each node j's estimates for predictors k > j, in compressed rows by k."""
    starts, position = np.zeros(len(counts) + 2, np.int64), 0
    for j in range(len(counts)):
        for entry in range(position, position + counts[j]):
            starts[predictors[entry] + 2] += predictors[entry] > j
        position += counts[j]
    for k in range(2, len(starts)):
        starts[k] += starts[k - 1]
    responses, estimates, position = np.empty(starts[-1], np.int32), np.empty(starts[-1]), 0
    for j in range(len(counts)):
        for entry in range(position, position + counts[j]):
            k = predictors[entry]
            if k > j:
                responses[starts[k + 1]] = j
                estimates[starts[k + 1]] = values[entry] * np.sqrt(diagonal[j] / diagonal[k])
                starts[k + 1] += 1
        position += counts[j]
    return starts, responses, estimates


@inner_kernel
def _write_edge(
    edges: Edges, index: int, j: int, k: int, estimate: float, transposed: float, rule: int
) -> bool:
    """Write pair jk at ``index``, and return whether its combined weight is non-zero."""
    weight = (estimate + transposed) / 2
    if rule == SMALLER:
        weight = estimate if abs(estimate) < abs(transposed) else transposed
    elif rule == BOTH and (estimate == 0 or transposed == 0):
        weight = 0.0
    edges.first[index], edges.second[index], edges.weight[index] = j, k, weight
    return weight != 0
