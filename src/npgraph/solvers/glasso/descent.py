"""Block coordinate descent on a dense W at one penalty: warm start, over-relaxation, stopping."""

import math
from dataclasses import dataclass

import numpy as np

from npgraph.core import Array
from npgraph.runtime import check_cancelled, inner_kernel, int64, kernel
from npgraph.solvers.glasso.problem import PenaltyLevel
from npgraph.solvers.glasso.sweep import Iterate, sweep_columns
from npgraph.solvers.lasso import CAPACITY_EXCEEDED, SOLVED, UNBOUNDED, WorkingSet

WARM_START_SWEEP_COUNT = 2

_ENTRIES_PER_CALL = 2**25
_PAUSED = -1
# The indices in `Descent.progress`. The partial change is that of the current sweep so far.
_CHANGE, _PARTIAL_CHANGE, _COLUMN, _SWEEP_COUNT, _RELAXATION = range(5)


class IndefiniteError(ArithmeticError):
    """W is no longer positive definite."""


@dataclass
class DescentState:
    """An iterate at one penalty level, and the progress of its sweeps."""

    state: Iterate
    level: PenaltyLevel
    progress: Array
    working_set: WorkingSet

    @classmethod
    def from_iterate(
        cls, state: Iterate, level: PenaltyLevel, change: float, working_set: WorkingSet
    ) -> DescentState:
        return cls(state, level, np.array([change, 0, 0, 0, 1.2]), working_set)

    @property
    def last_change(self) -> float:
        return float(self.progress[_CHANGE])

    @property
    def sweep_count(self) -> int:
        return int(self.progress[_SWEEP_COUNT])

    def copy(self) -> DescentState:
        target, bounds, covariance, coefficients = self.state
        state = Iterate(target, bounds, covariance.copy(), coefficients.copy())
        working_set = WorkingSet.allocate(len(self.working_set.members), target.dtype.type)
        return DescentState(state, self.level, self.progress.copy(), working_set)

    def run_sweeps(self, tolerance: float, max_sweeps: int, overrelax: bool) -> None:
        """Sweep until W changes by less than ``tolerance``, or ``max_sweeps`` times."""
        last_sweep = self.sweep_count + max_sweeps
        while True:
            status = _run_sweeps(
                self.state, self.working_set, self.progress, tolerance, last_sweep, overrelax
            )
            if status == SOLVED:
                return
            check_cancelled()
            if status == UNBOUNDED:
                raise IndefiniteError
            if status == CAPACITY_EXCEEDED:
                capacity = min(2 * len(self.working_set.members), len(self.state.target))
                self.working_set = WorkingSet.allocate(capacity, self.working_set.gram.dtype.type)


@kernel
def _run_sweeps(
    state: Iterate,
    working_set: WorkingSet,
    progress: Array,
    tolerance: float,
    last_sweep: int,
    overrelax: bool,
) -> int:
    """Resume from ``progress``. Return `_PAUSED` periodically, so that Ctrl-C is handled."""
    size, epsilon = len(state.target), 4 * np.finfo(state.target.dtype).eps
    column_budget = max(1, _ENTRIES_PER_CALL // (size * len(working_set.members)))
    while progress[_SWEEP_COUNT] < last_sweep:
        start, last_change = int64(progress[_COLUMN]), progress[_CHANGE]
        relaxation = progress[_RELAXATION] if overrelax and progress[_SWEEP_COUNT] else 1.0
        stop, lasso_tolerance = min(size, start + column_budget), max(0.02 * last_change, epsilon)
        status, column, change = sweep_columns(
            state, working_set, start, stop, lasso_tolerance, relaxation
        )
        change = max(change, progress[_PARTIAL_CHANGE])
        column_budget -= column - start
        if column < size:
            progress[_PARTIAL_CHANGE], progress[_COLUMN] = change, column
            return _PAUSED if status == SOLVED else status
        progress[_CHANGE], progress[_PARTIAL_CHANGE], progress[_COLUMN] = change, 0, 0
        progress[_SWEEP_COUNT] += 1
        if change < tolerance:
            break
        if progress[_SWEEP_COUNT] > WARM_START_SWEEP_COUNT + 1 and last_change > 0:
            ratio = change / last_change
            progress[_RELAXATION] = _compute_optimal_relaxation(progress[_RELAXATION], ratio)
    return SOLVED


@inner_kernel
def _compute_optimal_relaxation(current: float, ratio: float) -> float:
    """Return Young's optimal relaxation factor, given the ``ratio`` of successive changes.

    A sweep updates each entry of W twice. Under one strong common factor, this reduces the number
    of sweeps from about 60 to 15.
    """
    if ratio >= 1:
        return 1 + 0.9 * (current - 1)
    rate = math.sqrt(ratio)
    if rate <= 1.1 * (current - 1):
        return current
    jacobi_radius_squared = (rate + current - 1) ** 2 / (current**2 * rate) if rate else 0.0
    return min(1.75, max(current, 2 / (1 + math.sqrt(max(0.0, 1 - jacobi_radius_squared)))))


@kernel
def build_warm_start(
    state: Iterate,
    matrix: Array,
    weights: Array,
    penalty: float,
    scale: float,
    previous_covariance: Array,
    previous_coefficients: Array,
    ratio: float,
    rescaling: float,
) -> None:
    """Set W = rescaling × the previous W + (1 − ratio) × S, with the previous coefficients."""
    target, bounds, covariance, coefficients = state
    size, previous_size = len(target), len(previous_covariance)
    for j in range(size):
        for k in range(size):
            target[j, k] = scale * matrix[j, k]
            covariance[j, k], coefficients[j, k] = (1 - ratio) * scale * matrix[j, k], 0
        for k in range(previous_size if j < previous_size else 0):
            covariance[j, k] += rescaling * previous_covariance[j, k]
            coefficients[j, k] = previous_coefficients[j, k]
        target[j, j] = covariance[j, j] = 1
    for j in range(len(bounds)):
        for k in range(size):
            bounds[j, k] = penalty * scale * weights[j, k]
