"""The two linear programs, column by column.

CLIME (Cai, Liu and Luo 2011): column j of Ω minimises ‖b‖₁ subject to ‖S b − e_j‖∞ ≤ λ.
The graphical Dantzig selector (Yuan 2010): node j's regression minimises ‖b‖₁ subject to
‖S₋ⱼ − S₋₋ b‖∞ ≤ λ. Neither needs S to be definite.
"""

import math

import numpy as np

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator
from npgraph.runtime import int64, kernel, map_threads, split_range
from npgraph.solvers.coefficients import (
    SMALLER,
    Regressions,
    combine_regressions,
    solve_with_growing_capacity,
)
from npgraph.solvers.lasso import CAPACITY_EXCEEDED, SOLVED
from npgraph.solvers.records import Path
from npgraph.solvers.simplex.basis import Basis, refactorise_basis
from npgraph.solvers.simplex.pivots import (
    STALLED,
    LinearProgram,
    compute_residual,
    decrease_penalty,
    initialise_program,
)
from npgraph.solvers.weights import PenaltyWeights

_NODES_PER_BLOCK = 32
_ZERO_TOLERANCE = 1e-9  # A degenerate basis holds variables that are 0 up to rounding.


def solve_simplex_path(
    operator: CorrelationOperator, weights: PenaltyWeights, penalties: Array, is_dantzig: bool
) -> Path:
    """Solve the Dantzig selector if ``is_dantzig``, or else CLIME, at decreasing ``penalties``."""
    matrix = operator.to_dense(
        "The correlation matrix that CLIME and the Dantzig selector need",
        "Methods 'mb', 'tiger', 'glasso' and 'threshold' work without it.",
    )
    all_nodes, min_penalties = np.arange(operator.d), np.zeros(operator.d)

    def solve_block(block: slice) -> Regressions:
        nodes, program = all_nodes[block], LinearProgram.allocate(matrix)
        problem = nodes, weights.get_rows(nodes, all_nodes), penalties, is_dantzig

        def solve_nodes(solved_count: int, capacity: int, results: Regressions) -> int:
            basis = Basis.allocate(capacity)
            return _trace_paths(*problem, solved_count, program, basis, results, min_penalties)

        return solve_with_growing_capacity(solve_nodes, len(penalties), len(nodes), operator.d)

    parts = map_threads(solve_block, split_range(operator.d, _NODES_PER_BLOCK), "Linear programmes")
    solutions, min_penalty = combine_regressions(parts, penalties, SMALLER), min_penalties.max()
    if min_penalty == np.inf and len(solutions) < len(penalties):
        reason = "the simplex method reached its limit of pivots"
        return Path.from_failure(solutions, penalties, reason)
    if len(solutions) < len(penalties) and penalties[len(solutions)] < min_penalty:
        digits = 3 - math.floor(math.log10(min_penalty))
        reason = (
            "the correlation matrix is singular, and the smallest feasible penalty is "
            f"{math.ceil(min_penalty * 10**digits) / 10**digits:.4g}."
        )
    else:
        reason = "a diagonal entry of the precision matrix is not positive. Use a larger penalty."
    return Path.from_infeasible(solutions, penalties, reason)


@kernel
def _trace_paths(
    nodes: Array,
    weights: Array,
    penalties: Array,
    is_dantzig: bool,
    first_row: int,
    program: LinearProgram,
    basis: Basis,
    results: Regressions,
    min_penalties: Array,
) -> int:
    """Solve from ``first_row`` until a node exceeds the basis capacity. Return the count solved."""
    matrix = program.matrix
    for row in range(first_row, len(nodes)):
        j = nodes[row]
        for i in range(len(matrix)):
            program.target[i] = matrix[j, i] if is_dantzig else i == j
            program.weights[i] = weights[row % len(weights), i]
        program.weights[j], excluded = 1.0, j if is_dantzig else -1
        penalty = max(initialise_program(program, excluded), penalties[0])
        program.costs[j] = 1.0  # The minimum cost, so that ties favour the diagonal.
        status, k, pivot_count = SOLVED, int64(0), 0
        for step in range(len(penalties)):
            if status == SOLVED:
                target = penalties[step]
                status, k, penalty, new_pivots = decrease_penalty(
                    program, basis, k, penalty, target
                )
                pivot_count += new_pivots
            if status == CAPACITY_EXCEEDED:
                return row
            results.offsets[step, row + 1] = results.offsets[step, row]
            results.variance[step, row] = 0.0
            if status != SOLVED:
                min_penalties[j] = np.inf if status == STALLED else penalty
                continue
            residual = compute_residual(program, basis, k, penalty, excluded)
            if residual > _ZERO_TOLERANCE:
                refactorise_basis(matrix, basis, k)
                residual = compute_residual(program, basis, k, penalty, excluded)
            results.residual[step, row], results.iterations[step, row] = residual, pivot_count
            variance = _compute_variance(matrix, j, basis, k, is_dantzig)
            results.variance[step, row] = variance if variance > _ZERO_TOLERANCE else 0.0
            _store_coefficients(j, basis, k, 1.0 if is_dantzig else -variance, results, step, row)
    return len(nodes)


@kernel
def _compute_variance(matrix: Array, j: int, basis: Basis, k: int, is_dantzig: bool) -> float:
    """Return σ². CLIME's column is a regression too, with σ² = 1 / b_j and coefficients −σ² b."""
    variance = 1.0 if is_dantzig else 0.0
    for a in range(k):
        c, value = basis.variables[a], basis.values[a]
        if is_dantzig:
            variance -= 2 * value * matrix[j, c]
            for other in range(k):
                variance += value * matrix[c, basis.variables[other]] * basis.values[other]
        elif c == j and value > _ZERO_TOLERANCE:
            variance = 1 / value
    return variance


@kernel
def _store_coefficients(
    j: int, basis: Basis, k: int, scale: float, results: Regressions, step: int, row: int
) -> None:
    end = results.offsets[step, row]
    for a in range(k):
        results.predictors[step, end] = basis.variables[a]
        results.coefficients[step, end] = basis.values[a] * scale
        end += basis.variables[a] != j and abs(basis.values[a]) > _ZERO_TOLERANCE
    results.offsets[step, row + 1] = end
