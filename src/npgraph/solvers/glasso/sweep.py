"""One sweep of block coordinate descent on a dense W = Ω⁻¹ (Friedman, Hastie and Tibshirani 2008).

Column j solves the lasso with G = W₋₋ and s = S₋ⱼ, and then W₋ⱼ = W₋₋ b. The kernels serve single
and double precision alike.
"""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.runtime import inner_kernel, int64, kernel
from npgraph.solvers.lasso import (
    CAPACITY_EXCEEDED,
    SOLVED,
    UNBOUNDED,
    WorkingSet,
    gather_gram,
    solve_lasso,
    subtract_gram_product,
    subtract_rows,
)


class Iterate(NamedTuple):
    """A problem with a unit diagonal, and its current iterate."""

    target: Array  # S
    bounds: Array  # λ_jk; a single row if they are uniform
    covariance: Array  # W, within the bounds of S
    coefficients: Array  # row j is column j's b


@kernel
def sweep_columns(
    state: Iterate,
    working_set: WorkingSet,
    start: int,
    stop: int,
    tolerance: float,
    relaxation: float,
) -> tuple[int, int, float]:
    """Update a range of columns. Return a status, the column reached and W's largest change."""
    gradient = np.empty_like(state.target[0])
    is_marked = np.zeros(len(gradient), np.uint8)
    change = 0.0
    for j in range(start, stop):
        status = _solve_column(state, working_set, j, tolerance, gradient, is_marked)
        if status != SOLVED:
            return status, j, change
        change = max(change, _write_column(state, j, gradient, relaxation))
    return SOLVED, stop, change


@inner_kernel
def _solve_column(
    state: Iterate,
    working_set: WorkingSet,
    j: int,
    tolerance: float,
    gradient: Array,
    is_marked: Array,
) -> int:
    """Solve the lasso of column j, leave S_j − W b in ``gradient``, and return a status."""
    target, bounds, b = state.target[j], state.bounds[j % len(state.bounds)], state.coefficients[j]
    # Pairs at or close to their bound are the likely edges.
    margin, max_fraction = target.dtype.type(10 * tolerance), target.dtype.type(0.1)
    for k in range(len(is_marked)):
        distance = abs(target[k] - state.covariance[j, k])
        is_near = distance + min(margin, bounds[k] * max_fraction) >= bounds[k]
        is_marked[k] = is_near | (b[k] != 0)
    size, members = int64(0), working_set.members
    while True:
        known_count, size = size, _append_members(is_marked, j, members, size)
        if size < 0:
            return CAPACITY_EXCEEDED
        if size == known_count and known_count > 0:
            break
        gather_gram(state.covariance, working_set, known_count, size)
        for i in range(size):
            k = members[i]
            working_set.gradient[i], working_set.bounds[i] = target[k], bounds[k]
            working_set.coefficients[i] = b[k]
        subtract_gram_product(working_set, size)
        if solve_lasso(working_set, size, tolerance) < 0:
            return UNBOUNDED
        for k in range(len(gradient)):
            gradient[k] = target[k]
        subtract_rows(state.covariance, members, working_set.coefficients, size, gradient)
        # A violation within the margin is deferred: the variable is added in the next sweep.
        for k in range(len(is_marked)):
            is_marked[k] = abs(gradient[k]) > bounds[k] + margin
        for i in range(size):
            is_marked[members[i]] = 0
            b[members[i]] = working_set.coefficients[i]
        if size == 0:
            break
    explained_variance = 0.0
    for i in range(size):
        k = members[i]
        explained_variance += b[k] * (target[k] - gradient[k])
    return SOLVED if explained_variance < 1 else UNBOUNDED


@inner_kernel
def _append_members(is_marked: Array, j: int, members: Array, size: int) -> int:
    """Append the marked variables. Return the new size, or −1 if it exceeds the capacity."""
    is_marked[j], count = 0, 0
    for k in range(len(is_marked)):
        count += is_marked[k]
    if size + count >= len(members):
        return -1
    for k in range(len(is_marked) if count else 0):
        members[np.uint64(size)] = k
        size += is_marked[k]
    return size


@inner_kernel
def _write_column(state: Iterate, j: int, gradient: Array, relaxation: float) -> float:
    """Set row and column j of W to the lasso's solution, over-relaxed within the bounds."""
    target, covariance = state.target[j], state.covariance
    bounds = state.bounds[j % len(state.bounds)]
    overshoot, change = target.dtype.type(relaxation - 1), target.dtype.type(0)
    gradient[j] = 0
    for k in range(len(gradient)):
        step = target[k] - gradient[k] - covariance[j, k]
        limit = max(bounds[k], abs(gradient[k]))
        covariance[j, k] = target[k] - max(-limit, min(limit, gradient[k] - overshoot * step))
        gradient[k] = abs(step)
    for k in range(len(gradient)):
        covariance[k, j] = covariance[j, k]
        change = max(change, gradient[k])
    return change
