"""One node's regression on all the others, along a whole path of penalties.

The lasso minimises ½ b′S₋₋b − b′S₋ⱼ + λ‖b‖₁. The square-root lasso minimises σ(b) + λ‖b‖₁, where
σ²(b) = 1 − 2b′S₋ⱼ + b′S₋₋b, and is the lasso at penalty λσ. The working set only grows along the
path, so each entry of its Gram block is gathered once.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.runtime import inner_kernel, int64, kernel
from npgraph.solvers.coefficients import Regressions, solve_with_growing_capacity
from npgraph.solvers.lasso import (
    CAPACITY_EXCEEDED,
    SOLVED,
    UNBOUNDED,
    WorkingSet,
    compute_violation,
    gather_gram,
    solve_lasso,
    subtract_rows,
)
from npgraph.solvers.records import TOLERANCE

_MAX_ITERATIONS = 500
_MIN_VARIANCE = 1e-8  # A residual variance below this gives no finite precision.
_MIN_SINGLE_SIZE = 256  # variables
_MIN_SINGLE_VARIANCE = 0.01  # Single precision resolves a smaller one too coarsely.


class _NodeRegression(NamedTuple):
    """The regression of the current node j. Each vector has an entry for every variable."""

    matrix: Array  # S
    is_square_root: bool
    tolerance: float
    violators: Array  # the variables outside the working set that violate their condition
    target: Array  # S_j
    weights: Array  # multiples of λ
    entry_weights: Array  # the same, but infinite for node j and for members of the working set
    gradient: Array  # S_j − S b


def regress_nodes(
    matrix: Array, nodes: Array, weights: Array, penalties: Array, is_square_root: bool
) -> Regressions:
    """Regress each of ``nodes`` on the rest. ``weights`` has a row for each, or one for all."""
    d = len(matrix)
    # A single penalty is cheap to solve exactly, and a tiny coefficient can decide a selection.
    tolerance = TOLERANCE * (1e-4 if len(penalties) == 1 and not is_square_root else 1)
    node = _NodeRegression(
        matrix, is_square_root, tolerance, np.empty(d, np.uint32), *np.empty((4, d))
    )

    def solve_nodes(dtype: type, solved_count: int, capacity: int, results: Regressions) -> int:
        working_set = WorkingSet.allocate(capacity, dtype)
        return _regress_batch(node, working_set, nodes, solved_count, weights, penalties, results)

    # A working set in single precision is faster. The residual is in double precision either way.
    allows_single = d >= _MIN_SINGLE_SIZE and len(penalties) > 1 and not is_square_root
    for dtype in (np.float32, np.float64)[not allows_single :]:
        solve = partial(solve_nodes, dtype)
        results = solve_with_growing_capacity(solve, len(penalties), len(nodes), d)
        if results.residual.max() <= tolerance and results.variance.min() > _MIN_SINGLE_VARIANCE:
            break
    return results


@kernel
def _regress_batch(
    node: _NodeRegression,
    working_set: WorkingSet,
    nodes: Array,
    first_row: int,
    weights: Array,
    penalties: Array,
    results: Regressions,
) -> int:
    """Solve from ``first_row`` until a node exceeds the capacity. Return the count solved."""
    for row in range(first_row, len(nodes)):
        j, weight_row = nodes[row], row % len(weights)
        for k in range(len(node.matrix)):
            node.weights[k] = node.entry_weights[k] = weights[weight_row, k]
            node.target[k] = node.gradient[k] = node.matrix[j, k]
        node.entry_weights[j] = np.inf
        size, variance, status = int64(0), 1.0, int64(SOLVED)
        for step in range(len(penalties)):
            pass_count, penalty = 0, penalties[step]
            if status == SOLVED:
                status, size, variance, pass_count = _solve_node(
                    node, working_set, size, variance, penalty
                )
            if status == CAPACITY_EXCEEDED:
                return row
            results.variance[step, row] = variance if status == SOLVED else 0.0
            results.iterations[step, row] = pass_count
            if status == SOLVED:
                sigma = math.sqrt(variance) if node.is_square_root else 1.0
                residual = _compute_residual(node, working_set, size, penalty * sigma)
                results.residual[step, row] = residual / sigma
            _store_coefficients(working_set, size if status == SOLVED else 0, results, step, row)
    return len(nodes)


@inner_kernel
def _solve_node(
    node: _NodeRegression, working_set: WorkingSet, size: int, variance: float, penalty: float
) -> tuple[int, int, float, int]:
    """Add violators and solve until none is left. Return the status, size, σ² and pass count."""
    pass_count, members, b = 0, working_set.members, working_set.coefficients
    for iteration in range(_MAX_ITERATIONS):
        sigma = math.sqrt(variance) if node.is_square_root else 1.0
        count = _find_violators(node, penalty * sigma, node.tolerance * sigma, 8 + size // 2)
        if count == 0 and (iteration > 0 or size == 0):
            break
        if size + count > len(members):
            return CAPACITY_EXCEEDED, size, variance, pass_count
        size = _add_violators(node, working_set, size, count)
        variance, new_passes = _solve_working_set(node, working_set, size, penalty)
        pass_count += new_passes
        if not variance > _MIN_VARIANCE:
            return UNBOUNDED, size, variance, pass_count
        for k in range(len(node.gradient)):
            node.gradient[k] = node.target[k]
        subtract_rows(node.matrix, members, b, size, node.gradient)
    return SOLVED, size, variance, pass_count


@inner_kernel
def _solve_working_set(
    node: _NodeRegression, working_set: WorkingSet, size: int, penalty: float
) -> tuple[float, int]:
    """Solve on the working set. Return σ², or 0 if there is no minimum, and the pass count."""
    assumed = _compute_residual_variance(node, working_set, size) if node.is_square_root else 1.0
    last_assumed, last_fitted, pass_count = np.nan, np.nan, 0
    fitted = assumed
    for _ in range(_MAX_ITERATIONS):
        sigma = math.sqrt(assumed)
        for i in range(size):
            working_set.bounds[i] = penalty * sigma * node.weights[working_set.members[i]]
        new_passes = solve_lasso(working_set, size, 0.5 * node.tolerance * sigma)
        pass_count += new_passes
        fitted = _compute_residual_variance(node, working_set, size) if new_passes >= 0 else 0.0
        if not node.is_square_root or not fitted > _MIN_VARIANCE:
            break
        if penalty * abs(math.sqrt(assumed / fitted) - 1) < 0.1 * node.tolerance:
            break
        # The fitted σ² is piecewise linear in the assumed σ², so a secant step finds a fixed point.
        slope = (fitted - last_fitted) / (assumed - last_assumed)
        last_assumed, last_fitted = assumed, fitted
        fixed_point = (fitted - slope * assumed) / (1 - slope) if 0 < slope < 1 else fitted
        assumed = max(fixed_point, fitted / 4)
    return fitted, pass_count


@inner_kernel
def _compute_residual_variance(node: _NodeRegression, working_set: WorkingSet, size: int) -> float:
    variance = 1.0
    for i in range(size):
        target = node.target[working_set.members[i]]
        variance -= working_set.coefficients[i] * (target + working_set.gradient[i])
    return variance


@inner_kernel
def _find_violators(node: _NodeRegression, penalty: float, tolerance: float, max_count: int) -> int:
    """List the violators outside the working set, or about ``max_count`` of the largest.

    Under a common factor nearly every variable is a violator at first, yet few enter the solution.
    """
    gradient, weights, violators = node.gradient, node.entry_weights, node.violators
    count = 0
    for k in range(len(gradient)):
        count += abs(gradient[k]) - penalty * weights[k] > tolerance
    if count == 0:
        return 0
    count = 0
    for k in range(len(gradient)):
        violators[count] = k
        count += abs(gradient[k]) - penalty * weights[k] > tolerance
    while count > 2 * max_count:
        mean_violation, kept_count = 0.0, 0
        for i in range(count):
            k = violators[i]
            mean_violation += (abs(gradient[k]) - penalty * weights[k]) / count
        for i in range(count):
            k = violators[kept_count] = violators[i]
            kept_count += abs(gradient[k]) - penalty * weights[k] > mean_violation
        count = kept_count if 0 < kept_count < count else max_count
    return count


@inner_kernel
def _add_violators(node: _NodeRegression, working_set: WorkingSet, size: int, count: int) -> int:
    for i in range(size, size + count):
        k = working_set.members[i] = node.violators[i - size]
        node.entry_weights[k] = np.inf
        working_set.coefficients[i] = 0
    gather_gram(node.matrix, working_set, size, size + count)
    for i in range(size + count):
        working_set.gradient[i] = node.gradient[working_set.members[i]]
    return size + count


@inner_kernel
def _compute_residual(
    node: _NodeRegression, working_set: WorkingSet, size: int, penalty: float
) -> float:
    """Return the largest KKT violation over all variables, from the recomputed gradient."""
    gradient, weights = node.gradient, node.entry_weights
    residual, violator_count = 0.0, 0
    for i in range(size):
        k = working_set.members[i]
        bound = penalty * node.weights[k]
        residual = max(residual, compute_violation(gradient[k], bound, working_set.coefficients[i]))
    for k in range(len(gradient)):
        violator_count += abs(gradient[k]) - penalty * weights[k] > residual
    for k in range(len(gradient) if violator_count else 0):
        residual = max(residual, abs(gradient[k]) - penalty * weights[k])
    return residual


@inner_kernel
def _store_coefficients(
    working_set: WorkingSet, size: int, results: Regressions, step: int, row: int
) -> None:
    end = results.offsets[step, row]
    for i in range(size):
        results.predictors[step, end] = working_set.members[i]
        results.coefficients[step, end] = working_set.coefficients[i]
        end += working_set.coefficients[i] != 0
    results.offsets[step, row + 1] = end
