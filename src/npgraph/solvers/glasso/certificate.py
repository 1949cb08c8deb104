"""Convert an iterate to an exactly symmetric Ω, and compute the residual of its KKT conditions.

Ω is optimal when (Ω⁻¹ − S)_jk equals λ_jk sign(Ω_jk) on its edges, and is at most λ_jk in magnitude
elsewhere. The residual is the largest violation, with Ω⁻¹ recomputed from the Ω that is returned.
"""

import numpy as np

from npgraph.core import Array, Edges
from npgraph.linalg.lapack import invert_lower_triangle
from npgraph.runtime import kernel
from npgraph.solvers.glasso.problem import ComponentSolution, PenaltyLevel
from npgraph.solvers.glasso.sweep import Iterate
from npgraph.solvers.lasso import compute_violation


def certify_iterate(
    state: Iterate, matrix: Array, weights: Array, level: PenaltyLevel, sweep_count: int
) -> ComponentSolution:
    """Return Ω and its residual, for S = ``matrix`` and λ_jk = penalty × ``weights``.

    At an infinite tolerance the residual is not computed, since the inverse costs O(d³).
    """
    edges = Edges.allocate(1 + int(np.count_nonzero(state.coefficients)))
    diagonal, inverse = np.empty(len(state.target)), np.zeros(state.target.shape)
    edges = edges.take(slice(_assemble_precision(state, inverse, diagonal, edges)))
    if level.tolerance == np.inf:
        return ComponentSolution(edges, diagonal * level.scale, 0.0, sweep_count)
    residual = _compute_residual(inverse, matrix, weights, level.penalty, level.scale, edges)
    return ComponentSolution(edges, diagonal * level.scale, residual, sweep_count)


@kernel
def _assemble_precision(state: Iterate, lower: Array, diagonal: Array, edges: Edges) -> int:
    """Fill Ω's lower triangle, its diagonal and its edges. Return the number of edges."""
    first, second, weight = edges
    b, edge_count = state.coefficients, 0
    for j in range(len(b)):
        explained_variance = 0.0
        for k in range(len(b)):
            explained_variance += np.float64(b[j, k]) * state.covariance[j, k]
        diagonal[j] = lower[j, j] = 1 / max(1 - explained_variance, 1e-14)
    for j in range(len(b)):
        for k in range(j):
            entry = lower[j, k] = -0.5 * (b[j, k] * diagonal[j] + b[k, j] * diagonal[k])
            first[edge_count], second[edge_count], weight[edge_count] = k, j, entry
            edge_count += entry != 0
    for edge in range(edge_count):
        weight[edge] /= -np.sqrt(diagonal[first[edge]] * diagonal[second[edge]])
    return edge_count


@kernel
def _compute_residual(
    lower: Array, matrix: Array, weights: Array, penalty: float, scale: float, edges: Edges
) -> float:
    """Invert ``lower`` in place. Return the largest violation, or infinity if it is indefinite."""
    if not invert_lower_triangle(lower):
        return np.inf
    residual, variance = 0.0, 1 / scale
    for j in range(len(lower)):
        residual, row = max(residual, variance * abs(lower[j, j] - 1)), j % len(weights)
        for k in range(j):
            gradient = matrix[j, k] - variance * lower[j, k]
            residual = max(residual, abs(gradient) - penalty * weights[row, k])
    for edge in range(len(edges.weight)):
        j, k = edges.second[edge], edges.first[edge]
        gradient = matrix[j, k] - variance * lower[j, k]
        bound = penalty * weights[j % len(weights), k]
        residual = max(residual, compute_violation(gradient, bound, edges.weight[edge]))
    return residual
