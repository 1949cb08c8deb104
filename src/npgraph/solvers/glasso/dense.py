"""The graphical lasso along a path of penalties, with a dense W = Ω⁻¹.

One thread computes a sequence of warm starts, with two single-precision sweeps at each penalty.
Other threads refine each warm start to full accuracy, independently.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import call
from queue import LifoQueue

import numpy as np

from npgraph.core import Array, Edges
from npgraph.linalg.lapack import invert_lower_triangle
from npgraph.runtime import (
    get_thread_count,
    map_threads,
    require_memory,
    run_on_worker,
    split_range,
)
from npgraph.solvers.glasso.certificate import certify_iterate
from npgraph.solvers.glasso.descent import (
    WARM_START_SWEEP_COUNT,
    DescentState,
    IndefiniteError,
    build_warm_start,
)
from npgraph.solvers.glasso.problem import ComponentSolution, NodeGroup, PenaltyLevel
from npgraph.solvers.glasso.sweep import Iterate
from npgraph.solvers.lasso import WorkingSet
from npgraph.solvers.records import TOLERANCE
from npgraph.solvers.weights import FORBIDDEN

MIN_THREADED_SIZE = 64  # Below this many nodes, threads cost more time than they save.

_MIN_PENALTY_RATIO = 0.6  # Intermediate penalties are inserted where the ratio is smaller.
_MAX_SWEEP_COUNT = 400
_EDGE_TOLERANCE = 1e-4  # of the change in W, where the solution is not certified
_INITIAL_CAPACITY = 128
_BATCH_SIZE = 10  # the most warm starts that are held in memory at once
_NO_SOLUTION = ComponentSolution(Edges.build_empty(), np.zeros(0), math.inf)


def solve_dense_path(group: NodeGroup, levels: list[PenaltyLevel]) -> Iterator[ComponentSolution]:
    size = len(group.nodes)
    active_count = min(len(levels), get_thread_count())
    queued_count = min(len(levels), _choose_batch_size()) - 1
    require_memory(
        size**2 * (40 + 40 * active_count + 12 * queued_count),
        f"glasso at penalty {levels[-1].penalty:.3g}, where {size:,} variables are densely linked,",
        "Use a larger penalty, or method='mb'.",
    )
    nodes = group.nodes
    matrix, weights = group.operator.get_block(nodes, nodes), group.weights.get_rows(nodes, nodes)
    problem = _DenseProblem(matrix, weights, group.entry_penalties)
    if size < MIN_THREADED_SIZE:
        return _solve_levels_sequentially(problem, levels)
    return _solve_levels_in_parallel(problem, levels, _restore_descent(group))


def _restore_descent(group: NodeGroup) -> DescentState | None:
    """Return W and the coefficients of the group's warm start, which is stored as a sparse Ω."""
    if group.start is None:
        return None
    solution, level = group.start
    nodes = group.nodes[group.entry_penalties > level.penalty]
    precision = solution.compute_precision()
    assert precision is not None
    matrix = precision[nodes][:, nodes].toarray() / level.scale
    coefficients = (np.eye(len(nodes)) - matrix / matrix.diagonal()[:, None]).astype(np.float32)
    if not len(nodes) or not run_on_worker(lambda: invert_lower_triangle(matrix)):
        return None
    covariance = np.where(np.tri(len(nodes), dtype=bool), matrix, matrix.T).astype(np.float32, "C")
    state = Iterate(covariance, covariance, covariance, coefficients)  # S and λ are not read.
    return DescentState.from_iterate(state, level, 0, WorkingSet.allocate(0))


def _solve_levels_sequentially(
    problem: _DenseProblem, levels: list[PenaltyLevel]
) -> Iterator[ComponentSolution]:
    """Solve each level from the previous solution, or from a cold start if that fails."""
    descent = None
    for level in levels:
        solution = _NO_SOLUTION
        if not problem.is_unpenalised(level):
            descent = problem.start_descent(level, descent, np.float32)
            with suppress(IndefiniteError):
                solution = problem.refine_solution(descent, is_robust=False)
        if not solution.residual < level.tolerance:
            descent, solution = None, problem.solve_level(level, None)
        yield solution


def _solve_levels_in_parallel(
    problem: _DenseProblem, levels: list[PenaltyLevel], warm_start: DescentState | None
) -> Iterator[ComponentSolution]:
    for batch in split_range(len(levels), _choose_batch_size()):
        solutions, warm_start = _solve_batch(problem, levels[batch], warm_start)
        yield from solutions


def _choose_batch_size() -> int:
    return _BATCH_SIZE if get_thread_count() > 1 else 1


def _solve_batch(
    problem: _DenseProblem, levels: list[PenaltyLevel], warm_start: DescentState | None
) -> tuple[list[ComponentSolution], DescentState | None]:
    """Solve ``levels`` with one producer of warm starts. Consumers take the slowest first."""
    queue: LifoQueue[tuple[int, DescentState | None] | None] = LifoQueue()
    solutions = [_NO_SOLUTION] * len(levels)

    def produce_warm_starts() -> None:
        nonlocal warm_start
        try:
            for step, level in enumerate(levels):
                previous, warm_start = warm_start, None
                if not problem.is_unpenalised(level):
                    with suppress(IndefiniteError):
                        warm_start = problem.compute_warm_start(level, previous)
                queue.put((step, warm_start))
        except BaseException:
            for _ in levels:  # Unblock the consumers.
                queue.put(None)
            raise

    def refine_warm_start() -> None:
        if task := queue.get():
            solutions[task[0]] = problem.solve_level(levels[task[0]], task[1])

    map_threads(call, [produce_warm_starts, *[refine_warm_start] * len(levels)], "Penalties")
    return solutions, warm_start


@dataclass(frozen=True)
class _DenseProblem:
    """The graphical lasso on one group of nodes."""

    matrix: Array
    weights: Array  # multiples of the penalty; a single row if they are uniform
    entry_penalties: Array

    def is_unpenalised(self, level: PenaltyLevel) -> bool:
        return level.penalty < 1e-12 and self.weights.max() < FORBIDDEN**0.5

    def start_descent(
        self, level: PenaltyLevel, previous: DescentState | None, dtype: type[np.floating]
    ) -> DescentState:
        """Shrink the last W towards S by the ratio of the penalties, which keeps it feasible."""
        size = max(1, int(np.count_nonzero(self.entry_penalties > level.penalty)))
        target, covariance, coefficients = np.empty((3, size, size), dtype)
        bounds = np.empty((min(size, len(self.weights)), size), dtype)
        state = Iterate(target, bounds, covariance, coefficients)
        # A required edge has no slack at any penalty, so a problem with one starts from S itself.
        last_penalty = previous.level.penalty if previous else self.entry_penalties[0]
        ratio = min(1.0, level.penalty / last_penalty) if last_penalty > 0 else 1.0
        initial = previous.state[2:] if previous else (covariance[:0], coefficients[:0])
        rescaling = ratio * level.scale / previous.level.scale if previous else 0.0
        problem = self.matrix, self.weights, level.penalty, level.scale
        build_warm_start(state, *problem, initial[0], initial[1], ratio, rescaling)
        change = min(last_penalty - level.penalty, 0.1) if last_penalty > level.penalty else 0.01
        if previous and previous.working_set.gram.dtype == dtype:
            working_set = previous.working_set
        else:
            capacity = min(len(self.entry_penalties), _INITIAL_CAPACITY)
            working_set = WorkingSet.allocate(capacity, dtype)
        return DescentState.from_iterate(state, level, change, working_set)

    def interpolate_levels(self, last_penalty: float, level: PenaltyLevel) -> list[PenaltyLevel]:
        """Return geometrically spaced levels below ``last_penalty``, ending with ``level``."""
        last_penalty = min(last_penalty, max(1.0, level.penalty))
        min_penalty = max(level.penalty, 1e-3)
        if last_penalty <= min_penalty or self.entry_penalties[0] == np.inf:
            return [level]
        count = math.ceil(math.log(min_penalty / last_penalty) / math.log(_MIN_PENALTY_RATIO))
        ratio = min_penalty / last_penalty
        penalties = [last_penalty * ratio ** (step / count) for step in range(1, count)]
        return [*(level._replace(penalty=penalty) for penalty in penalties), level]

    def compute_warm_start(
        self, level: PenaltyLevel, previous: DescentState | None, is_robust: bool = False
    ) -> DescentState:
        last_penalty = previous.level.penalty if previous else self.entry_penalties[0]
        dtype = np.float64 if is_robust else np.float32
        max_sweeps = 11 if is_robust else WARM_START_SWEEP_COUNT
        for next_level in self.interpolate_levels(last_penalty, level):
            previous = self.start_descent(next_level, previous, dtype)
            previous.run_sweeps(TOLERANCE, max_sweeps, overrelax=not is_robust)
        assert previous is not None
        return previous

    def solve_level(
        self, level: PenaltyLevel, warm_start: DescentState | None
    ) -> ComponentSolution:
        """Refine ``warm_start``; if that fails, restart in double precision without relaxation."""
        if self.is_unpenalised(level):
            return self._solve_unpenalised_level(level)
        for is_robust in (False, True)[warm_start is None :]:
            try:
                if warm_start and not is_robust:
                    warm_start = warm_start.copy()
                else:
                    warm_start = self.compute_warm_start(level, None, is_robust)
                solution = self.refine_solution(warm_start, is_robust)
            except IndefiniteError:
                solution = _NO_SOLUTION
            if solution.residual < level.tolerance:
                break
        return solution

    def refine_solution(self, descent: DescentState, is_robust: bool) -> ComponentSolution:
        """Sweep until the certified residual is within the level's tolerance, or it stalls."""
        level, tolerance, max_sweeps = descent.level, TOLERANCE, 40
        if level.tolerance == math.inf:  # No certificate would ask for further sweeps.
            tolerance, max_sweeps = _EDGE_TOLERANCE, _MAX_SWEEP_COUNT
        while True:
            if descent.last_change >= tolerance or not descent.sweep_count:
                descent.run_sweeps(tolerance, max_sweeps, overrelax=not is_robust)
            solution = certify_iterate(
                descent.state, self.matrix, self.weights, level, descent.sweep_count
            )
            is_stalled = descent.sweep_count >= _MAX_SWEEP_COUNT or tolerance < 1e-15
            if solution.residual < level.tolerance or is_stalled:
                return solution
            if descent.state.target.dtype == np.float32:
                promoted = self.start_descent(level, descent, np.float64)
                descent = replace(promoted, progress=descent.progress)
            reduction = max(1e-3, 0.4 * level.tolerance / solution.residual)
            tolerance = min(tolerance, descent.last_change * reduction)

    def _solve_unpenalised_level(self, level: PenaltyLevel) -> ComponentSolution:
        """Invert S, which equals W at a penalty of 0."""
        state = self.start_descent(level._replace(penalty=0.0), None, np.float64).state
        inverse = np.tril(state.target)
        if not invert_lower_triangle(inverse) or inverse.diagonal().max() > 1e10:
            return _NO_SOLUTION
        off_diagonal = np.tril(inverse, -1)
        coefficients = -(off_diagonal + off_diagonal.T) / inverse.diagonal()[:, None]
        state = state._replace(coefficients=coefficients)
        return certify_iterate(state, self.matrix, self.weights, level, 0)
