"""A parametric dual simplex for: minimise ‖b‖₁ subject to |t − S b|_i ≤ λ w_i.

On a fixed basis b is linear in λ. As λ falls, either another row becomes active or a variable
reaches 0. A dual step then moves the multipliers y, keeping |S y| ≤ 1, until a variable can enter
or a row can leave. If nothing stops that step, no smaller λ is feasible. One run therefore gives
the exact path, at O(k d) a pivot.

Tied data would make pivots tie and perhaps cycle, so t and the costs are each perturbed by about
1e-11. Solutions are computed from, and certified against, the unperturbed problem.
"""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.runtime import inner_kernel, kernel
from npgraph.solvers.lasso import CAPACITY_EXCEEDED, SOLVED, subtract_rows
from npgraph.solvers.simplex.basis import (
    Basis,
    grow_basis,
    refactorise_basis,
    shrink_basis,
    swap_row,
    swap_variable,
    transform_row,
)

INFEASIBLE, STALLED = 3, 4

_PERTURBATION = 1e-11
_MIN_PIVOT = 1e-9
_PIVOTS_PER_REFRESH = 8  # Each pivot magnifies the rounding error in the running residual.
_MAX_DRIFT = 1e-10


class LinearProgram(NamedTuple):
    """One column's problem and its state. Each vector has an entry for every variable."""

    matrix: Array  # S
    target: Array  # t
    weights: Array  # w
    perturbed_target: Array
    costs: Array
    residual: Array  # t − S b
    prices: Array  # S y
    rate: Array  # the derivative of either, along the current step
    steps: Array  # the longest step that each entry allows
    free_rows: Array  # 1 where a row may yet become active
    free_variables: Array  # 1 where a variable may yet enter

    @classmethod
    def allocate(cls, matrix: Array) -> LinearProgram:
        return cls(matrix, *np.zeros((len(cls._fields) - 1, len(matrix))))


@kernel
def initialise_program(program: LinearProgram, excluded: int) -> float:
    """Start from b = 0, given ``target`` and ``weights``. Return a λ at which that is optimal."""
    max_penalty = 0.0
    for i in range(len(program.target)):
        perturbation = _PERTURBATION * ((i * 0.6180339887) % 1)
        program.residual[i] = program.perturbed_target[i] = program.target[i] + perturbation
        program.costs[i] = 1 + _PERTURBATION * ((i * 0.7548776662) % 1)
        program.prices[i] = 0.0
        program.free_rows[i] = program.free_variables[i] = i != excluded
        max_penalty = max(max_penalty, abs(program.residual[i]) / program.weights[i])
    return max_penalty + 1


@kernel
def decrease_penalty(
    program: LinearProgram, basis: Basis, k: int, penalty: float, target_penalty: float
) -> tuple[int, int, float, int]:
    """Pivot down to ``target_penalty``. Return the status, k, the λ reached and the pivot count."""
    slopes, pivot_count, is_refactorised = np.empty(len(basis.rows)), 0, False
    target, residual = program.perturbed_target, program.residual
    recompute_iterate(program, basis, k, penalty, target, residual)
    while pivot_count < 200 * (k + 10):
        _solve_primal(target, program.weights, basis, k, penalty, slopes)
        step, variable, row = _run_primal_ratio_test(program, basis, k, penalty, slopes)
        if not is_refactorised and _compute_drift(program, basis, k) > _MAX_DRIFT:
            refactorise_basis(program.matrix, basis, k)
            recompute_iterate(program, basis, k, penalty, target, residual)
            is_refactorised = True
            continue
        is_reached = step >= penalty - target_penalty - 10 * _PERTURBATION
        step = min(step, penalty - target_penalty)
        for i in range(len(program.matrix)):
            residual[i] += step * program.rate[i]
        if is_reached:
            return SOLVED, k, target_penalty, pivot_count
        penalty -= step
        if k == len(basis.rows) and k < len(program.matrix):
            return CAPACITY_EXCEEDED, k, penalty, pivot_count
        k = _take_dual_step(program, basis, k, variable, row, slopes)
        if k < 0:
            return INFEASIBLE, k, penalty, pivot_count
        pivot_count += 1
        is_refactorised = False
        if pivot_count % _PIVOTS_PER_REFRESH == 0:
            recompute_iterate(program, basis, k, penalty, target, residual)
    return STALLED, k, penalty, pivot_count


@inner_kernel
def _compute_drift(program: LinearProgram, basis: Basis, k: int) -> float:
    """Return the error of the updated inverse: the rate at which active rows leave their bounds."""
    drift = 0.0
    for i in range(k):
        row = basis.rows[i]
        drift = max(drift, abs(program.rate[row] + basis.row_signs[i] * program.weights[row]))
    return drift


@inner_kernel
def _solve_primal(
    target: Array, weights: Array, basis: Basis, k: int, penalty: float, slopes: Array
) -> None:
    """Compute b = N (t − λ σ w) on the active rows, with signs σ, and its slope as λ falls."""
    inverse, right_side, signed_weights = basis.inverse, basis.column, basis.row
    for i in range(k):
        signed_weights[i] = basis.row_signs[i] * weights[basis.rows[i]]
        right_side[i] = target[basis.rows[i]] - penalty * signed_weights[i]
    for a in range(k):
        value = slope = 0.0
        for i in range(k):
            value += inverse[a, i] * right_side[i]
            slope += inverse[a, i] * signed_weights[i]
        basis.values[a], slopes[a] = value, slope


@inner_kernel
def _solve_dual(costs: Array, basis: Basis, k: int) -> None:
    inverse, y = basis.inverse, basis.multipliers
    for i in range(k):
        y[i] = 0.0
    for a in range(k):
        cost = basis.variable_signs[a] * costs[basis.variables[a]]
        for i in range(k):
            y[i] += cost * inverse[a, i]


@inner_kernel
def _run_primal_ratio_test(
    program: LinearProgram, basis: Basis, k: int, penalty: float, slopes: Array
) -> tuple[float, int, int]:
    """Return the decrease in λ, and the blocking variable's index or row; the other is −1."""
    rate, residual, steps = program.rate, program.residual, program.steps
    weights, is_free = program.weights, program.free_rows
    rate[:] = 0.0
    subtract_rows(program.matrix, basis.variables, slopes, k, rate)
    min_pivot = _MIN_PIVOT * (1 + _compute_l1_norm(slopes, k))
    for i in range(len(rate)):
        # Both bounds tighten while the residual moves; take the smaller step.
        bound, up_rate, down_rate = penalty * weights[i], weights[i] + rate[i], weights[i] - rate[i]
        up_step = (bound - residual[i]) / up_rate if is_free[i] * up_rate > min_pivot else np.inf
        down_step = (
            (bound + residual[i]) / down_rate if is_free[i] * down_rate > min_pivot else np.inf
        )
        steps[i] = min(up_step, down_step)
    row, variable = _find_smallest_step(steps), -1
    step = steps[row]
    for a in range(k):
        if basis.variable_signs[a] * slopes[a] < -min_pivot and -basis.values[a] / slopes[a] < step:
            step, variable, row = -basis.values[a] / slopes[a], a, -1
    return max(step, 0.0), variable, row


@inner_kernel
def _take_dual_step(
    program: LinearProgram, basis: Basis, k: int, variable: int, row: int, direction: Array
) -> int:
    """Pivot on the variable that reached 0, or the newly active row. Return k; −1 if infeasible."""
    rate, sign = program.rate, 0.0
    if row >= 0:
        # At λ = 0 the residual is 0 too, but it came from the side that it was moving towards.
        sign = np.sign(program.residual[row] + 1e-14 * rate[row])
        transform_row(program.matrix, basis, k, row)
        for i in range(k):
            direction[i] = sign * basis.row[i]
        for c in range(len(rate)):
            rate[c] = sign * program.matrix[row, c]
        program.free_rows[row] = 0
    else:
        for i in range(k):
            direction[i] = basis.variable_signs[variable] * basis.inverse[variable, i]
        rate[:] = 0.0
        program.free_variables[basis.variables[variable]] = 1
    subtract_rows(program.matrix, basis.rows, direction, k, rate)  # y moves against `direction`
    step, entering, leaving = _run_dual_ratio_test(program, basis, k, direction)
    if step == np.inf:
        return -1
    for c in range(len(rate)):
        program.prices[c] += step * rate[c]
    if entering < 0:
        program.free_rows[basis.rows[leaving]] = 1
        if row < 0:
            shrink_basis(basis, k, variable, leaving)
            return k - 1
        swap_row(basis, k, leaving, row)
        basis.row_signs[leaving] = sign
        return k
    program.free_variables[entering] = 0
    if row < 0:
        swap_variable(program.matrix, basis, k, variable, entering)
        basis.variable_signs[variable] = np.sign(rate[entering])
        return k
    grow_basis(program.matrix, basis, k, row, entering)
    basis.row_signs[k], basis.variable_signs[k] = sign, np.sign(rate[entering])
    return k + 1


@inner_kernel
def _run_dual_ratio_test(
    program: LinearProgram, basis: Basis, k: int, direction: Array
) -> tuple[float, int, int]:
    """Return the step, and the entering variable or the leaving row's index; the other is −1."""
    rate, prices, steps = program.rate, program.prices, program.steps
    costs, is_free = program.costs, program.free_variables
    min_pivot = _MIN_PIVOT * (1 + _compute_l1_norm(direction, k))
    for c in range(len(rate)):
        slack = costs[c] - (prices[c] if rate[c] > 0 else -prices[c])
        steps[c] = slack / abs(rate[c]) if is_free[c] * abs(rate[c]) > min_pivot else np.inf
    entering, leaving = _find_smallest_step(steps), -1
    step = steps[entering]
    _solve_dual(costs, basis, k)
    for i in range(k):
        step_to_zero = basis.multipliers[i] / direction[i]
        if basis.row_signs[i] * direction[i] > min_pivot and step_to_zero < step:
            step, entering, leaving = step_to_zero, -1, i
    return max(step, 0.0), entering, leaving


@inner_kernel
def _find_smallest_step(steps: Array) -> int:
    """Return the index of the smallest step. Comparing doubles as integers lets this vectorise."""
    bits = steps.view(np.int64)
    minimum, position = bits[0], len(bits)
    for i in range(len(bits)):
        minimum = min(minimum, bits[i])
    for i in range(len(bits)):
        position = min(position, i if bits[i] == minimum else len(bits))
    return position


@inner_kernel
def _compute_l1_norm(values: Array, k: int) -> float:
    total = 0.0
    for i in range(k):
        total += abs(values[i])
    return total


@inner_kernel
def recompute_iterate(
    program: LinearProgram, basis: Basis, k: int, penalty: float, target: Array, residual: Array
) -> None:
    """Recompute b, y, the prices and ``residual`` from the basis."""
    _solve_primal(target, program.weights, basis, k, penalty, program.steps)
    _solve_dual(program.costs, basis, k)
    prices = program.prices
    for i in range(len(program.matrix)):
        residual[i], prices[i] = target[i], 0.0
    subtract_rows(program.matrix, basis.variables, basis.values, k, residual)
    subtract_rows(program.matrix, basis.rows, basis.multipliers, k, prices)
    for i in range(len(program.matrix)):
        prices[i] = -prices[i]


@kernel
def compute_residual(
    program: LinearProgram, basis: Basis, k: int, penalty: float, excluded: int
) -> float:
    """Solve for b, and return the largest of primal and dual infeasibility and the relative gap."""
    residual, weights, violation = program.rate, program.weights, 0.0
    recompute_iterate(program, basis, k, penalty, program.target, residual)
    for i in range(len(program.matrix)):
        if i != excluded:
            primal_violation = abs(residual[i]) - penalty * weights[i]
            violation = max(violation, primal_violation, abs(program.prices[i]) - 1)
    primal, dual = _compute_l1_norm(basis.values, k), 0.0
    for i in range(k):
        y, row = basis.multipliers[i], basis.rows[i]
        dual += y * program.target[row] - penalty * weights[row] * abs(y)
    return max(violation, abs(primal - dual) / max(1.0, primal))
