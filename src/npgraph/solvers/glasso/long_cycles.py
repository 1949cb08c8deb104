"""The maximum-likelihood Ω on a large graph whose cycles are mostly long.

It solves W = S on the edges and the diagonal. On a forest, Ω is the sum of the inverses of S on
each edge, minus the double-counted diagonal (Bethe's formula). On other graphs that is the initial
value, and its derivative maps the residuals of W to a step, with Anderson acceleration.
"""

import numpy as np

from npgraph.core import Array, Edges
from npgraph.solvers.glasso.elimination import get_entries, invert_on_pattern
from npgraph.solvers.records import TOLERANCE, Solution

_MAX_ITERATIONS = 60
_MAX_BACKTRACK_COUNT = 6


def refit_long_cycles(correlations: Edges, d: int) -> Solution | None:
    """Fit Ω to ``correlations`` on the edges. Return None if the iteration does not converge."""
    first, second, r = correlations
    if np.abs(r).max(initial=0) > 1 - 1e-6:
        return None
    rows, columns = (np.append(np.arange(d), nodes) for nodes in (first, second))
    target = np.append(np.ones(d), r)  # Every vector holds the diagonal, and then the edges.
    previous = np.append(np.ones(d), 0 * r)
    omega, iterates, steps = _compute_bethe_precision(correlations, d), [], []
    for iteration in range(_MAX_ITERATIONS):
        for _ in range(_MAX_BACKTRACK_COUNT):
            fit = _build_solution(correlations, omega)
            if fit and (inverse := invert_on_pattern(fit.compute_precision())) is not None:
                break
            omega = (omega + previous) / 2
        else:
            return None
        residuals = get_entries(inverse, rows, columns) - target
        if (residual := float(np.abs(residuals).max())) <= TOLERANCE / 10:
            return Solution(0.0, fit.edges, fit.diagonal, residual, iteration)
        previous = omega
        iterates.append(omega)
        steps.append(_compute_step(correlations, residuals[:d], residuals[d:]))
        omega = _apply_anderson_mixing(np.array(iterates), np.array(steps))
    return None


def _compute_bethe_precision(correlations: Edges, d: int) -> Array:
    first, second, r = correlations
    ratios = r**2 / (1 - r**2)
    diagonal = 1 + np.bincount(first, ratios, d) + np.bincount(second, ratios, d)
    return np.append(diagonal, -r / (1 - r**2))


def _compute_step(correlations: Edges, node_residuals: Array, edge_residuals: Array) -> Array:
    """Return Σ K M K over the edges, minus double counts; K inverts S on an edge, M is residual."""
    (first, second, r), d = correlations, len(node_residuals)
    a, b, scale = node_residuals[first], node_residuals[second], (1 - r**2) ** -2
    diagonal = node_residuals.copy()
    for nodes, x, y in (first, a, b), (second, b, a):
        terms = scale * (x - 2 * r * edge_residuals + r**2 * y) - x
        diagonal += np.bincount(nodes, terms, d)
    return np.append(diagonal, scale * (edge_residuals * (1 + r**2) - r * (a + b)))


def _apply_anderson_mixing(iterates: Array, steps: Array) -> Array:
    """Return the affine combination of ``iterates`` with the smallest step, plus that step."""
    changes = steps[:-1] - steps[-1]
    mixing_weights = np.linalg.lstsq(changes @ changes.T, -changes @ steps[-1], rcond=1e-14)[0]
    return iterates[-1] + steps[-1] + mixing_weights @ (iterates[:-1] - iterates[-1] + changes)


def _build_solution(graph: Edges, omega: Array) -> Solution | None:
    diagonal, off_diagonal = np.split(omega, [len(omega) - len(graph.weight)])
    if not diagonal.min() > 0:
        return None
    weight = -off_diagonal / np.sqrt(diagonal[graph.first] * diagonal[graph.second])
    # A sparse matrix would drop an edge of weight 0 from its pattern.
    return Solution(0.0, graph._replace(weight=np.where(weight == 0, 1e-30, weight)), diagonal)
