"""The maximum-likelihood Ω on a given graph. It depends on S only through the graph's edges."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from npgraph.core import Array, Edges, RidgeWarning
from npgraph.linalg.cholesky import back_substitute, eliminate_row
from npgraph.linalg.operator import CorrelationOperator, Index
from npgraph.runtime import check_cancelled, kernel, run_on_worker
from npgraph.solvers.glasso.long_cycles import refit_long_cycles
from npgraph.solvers.glasso.path import MIN_SPARSE_SIZE, solve_glasso_path
from npgraph.solvers.records import TOLERANCE, Solution
from npgraph.solvers.weights import FORBIDDEN, PenaltyWeights

_RIDGES = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0, 100.0)
_MAX_SWEEP_COUNT = 40


def refit_precision(
    operator: CorrelationOperator, edges: Edges, ridge: float = 0.0
) -> Solution | None:
    """Return Ω on ``edges``, or None if none exists. The caller must check its residual."""
    unpenalised = edges._replace(weight=np.zeros(len(edges.weight)))
    weights = PenaltyWeights(np.ones(operator.d), unpenalised, default=FORBIDDEN)
    solutions = solve_glasso_path(operator, weights, np.zeros(1), np.array([ridge])).solutions
    return solutions[0] if solutions else None


def refit_edges(correlations: Edges, d: int) -> Solution:
    """Fit Ω to S on the edges alone, with the smallest ridge that converges; warn of a ridge."""
    if d >= MIN_SPARSE_SIZE and (fit := refit_long_cycles(correlations, d)):
        return fit
    operator, cause = _EdgeOperator(correlations.to_matrix(d)), ""
    for ridge in _RIDGES:
        try:
            fit = refit_precision(operator, correlations, ridge)
        except ValueError as error:  # That message's remedy is about penalties.
            raise ValueError(
                f"This graph has so many short cycles among its {d:,} variables that its precision "
                "matrix needs more memory than is free. Use its weights, or a sparser graph."
            ) from error
        if fit and fit.residual <= TOLERANCE:
            if ridge:
                remedy = f"A ridge of {ridge:g} was added to the correlation matrix's diagonal."
                warnings.warn(f"{cause} {remedy}", RidgeWarning, stacklevel=2)
            return fit
        if not ridge:
            cause = "This graph has no unpenalised precision matrix that fits its correlations."
        if fit and not ridge:
            cause = f"The solver of this graph's refit stopped at a residual of {fit.residual:.2g}."
    raise ValueError("The solver failed to refit a precision matrix on this graph.")


@dataclass(frozen=True, eq=False)
class _EdgeOperator(CorrelationOperator):
    """S on a graph's edges. Blocks are completed to a definite matrix, as glasso's initial W."""

    entries: sparse.csr_array

    @property
    def d(self) -> int:
        return int(self.entries.shape[0])

    def get_pairs(self, first: Array, second: Array) -> Array:
        return self.entries[first, second] if len(first) else np.zeros(0)

    def get_block(self, rows: Index, columns: Index) -> Array:
        entries = self.entries[rows][:, columns]
        matrix, (scales, variances) = np.eye(entries.shape[0]), np.ones((2, entries.shape[0]))
        graph = entries.indptr.astype(np.int64), entries.indices.astype(np.int64), entries.data
        for _ in range(_MAX_SWEEP_COUNT):
            check_cancelled()
            run_on_worker(lambda: _complete_covariance(*graph, matrix, scales, variances))
            if scales.min() == 1:
                break
        return matrix / np.outer(scales, scales)

    def to_dense(self, purpose: str = "", remedy: str = "") -> Array:
        return self.get_block(slice(None), slice(None))


@kernel
def _complete_covariance(
    starts: Array, columns: Array, values: Array, matrix: Array, scales: Array, variances: Array
) -> None:
    """Sweep once, setting W_jk = S_jk s_j s_k on edges, with s as near 1 as keeps W definite."""
    for j in range(len(matrix)):
        neighbours = columns[starts[j] : starts[j + 1]]
        degree = len(neighbours)
        factor = np.empty((degree + 1, degree))
        b = factor[degree]
        for a in range(degree):
            for c in range(a):
                factor[a, c] = matrix[neighbours[a], neighbours[c]]
            factor[a, a] = math.sqrt(max(1 - eliminate_row(factor, a, factor[a]), 1e-12))
            b[a] = values[starts[j] + a] * scales[neighbours[a]]
        explained_variance = eliminate_row(factor, degree, b)
        back_substitute(factor, degree, b)
        variances[j] = max(1 - explained_variance, variances[j] / 3, 1e-7)
        is_exact = variances[j] == 1 - explained_variance
        scales[j] = 1.0 if is_exact else math.sqrt((1 - variances[j]) / explained_variance)
        matrix[j] = 0.0
        for a in range(degree):
            for k in range(len(matrix)):
                matrix[j, k] += scales[j] * b[a] * matrix[neighbours[a], k]
        for k in range(len(matrix)):
            matrix[k, j] = matrix[j, k] if k != j else 1.0
