"""Penalty grids, and the search that extends and refines one until its choice is bracketed.

Searches move on one fixed lattice of correlation sizes, 2^(−step / 32), so that grids of different
lengths are refined through the same penalties.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from npgraph.core import Array, check_count, check_number
from npgraph.methods.problem import EstimationProblem

_STEPS_PER_HALVING = 32
_MIN_CORRELATION = 1e-4  # the lower end of every search
_MAX_STEPS_PAST_BEST = 20  # The coarse search stops this many lattice steps past its minimum.

LAST_STEP = math.ceil(-_STEPS_PER_HALVING * math.log2(_MIN_CORRELATION))


@dataclass(frozen=True)
class Grid:
    """Penalties evenly spaced on a log scale, down from the one at which the graph is empty.

    Parameters
    ----------
    size : int
        How many penalties.
    ratio : float
        The smallest over the largest.
    adapt : bool
        Whether a selector may extend and refine the grid. If not, it chooses among these alone.
    """

    size: int = 10
    ratio: float = 0.1
    adapt: bool = True

    def __post_init__(self) -> None:
        check_count("size", self.size, 2)
        check_number("ratio", self.ratio, 0, 1, strict=True)

    def build_penalties(self, problem: EstimationProblem) -> Array:
        max_penalty = problem.method.convert_to_penalty(
            max(problem.max_correlation, _MIN_CORRELATION)
        )
        return max_penalty * self.ratio ** np.linspace(0, 1, self.size)

    def iterate_steps(self, problem: EstimationProblem) -> Iterator[int]:
        """Yield the lattice steps nearest to the grid, continuing at its spacing to `LAST_STEP`."""
        max_correlation = max(problem.max_correlation, _MIN_CORRELATION)
        first_step = math.floor(-_STEPS_PER_HALVING * math.log2(max_correlation))
        spacing = max(1, -_STEPS_PER_HALVING * math.log2(self.ratio) / (self.size - 1))
        for index in count():
            yield min(first_step + round(index * spacing), LAST_STEP)
            if first_step + round(index * spacing) >= LAST_STEP:
                return


class Criterion(NamedTuple):
    """A function of the penalty that a selector minimises."""

    name: str
    score_penalties: Callable[[Array], Array]  # infinite where there is no solution
    max_increase: float  # The search stops once a score exceeds the best by this much.
    is_penalised: bool  # whether it scores the penalised fit, and not a refit
    is_smooth: bool = False  # in the penalty, so that a parabola predicts its minimum


def check_grid(grid: object) -> None:
    if not isinstance(grid, Grid):
        raise ValueError(f"grid must be a Grid, such as Grid(size=30, ratio=0.05); got {grid!r}.")


def compute_penalties(problem: EstimationProblem, steps: Iterable[int]) -> Array:
    correlations = (2 ** (-step / _STEPS_PER_HALVING) for step in steps)
    return np.array([*map(problem.method.convert_to_penalty, correlations)])


def interpolate_steps(upper: int, lower: int, max_count: int) -> list[int]:
    """Return up to ``max_count`` evenly spaced steps strictly between ``upper`` and ``lower``."""
    steps = np.linspace(upper, lower, max_count + 2).round().astype(int).tolist()
    return sorted(set(steps) - {upper, lower})


def _predict_minimum(bracket: tuple[int, int, int], scores: list[float]) -> list[int]:
    """Return the untried steps at and beside the minimum of the parabola through ``bracket``."""
    if not np.isfinite(scores).all():
        return []
    curvature, slope, _ = np.polyfit(np.subtract(bracket, bracket[1]), scores, 2)
    centre = bracket[1] + round(-slope / (2 * curvature))
    steps = range(max(centre - 1, bracket[0] + 1), min(centre + 2, bracket[2]))
    return [step for step in steps if step != bracket[1]]


def minimise_score(
    problem: EstimationProblem, grid: Grid, criterion: Criterion
) -> tuple[Array, Array]:
    """Return the decreasing penalties tried in minimising ``criterion``, and their scores.

    A coarse search descends until it is past the minimum, and a fine one then brackets it.
    """
    if not grid.adapt:
        penalties = grid.build_penalties(problem)
        return penalties, criterion.score_penalties(penalties)
    scores: dict[int, float] = {}

    def evaluate_steps(steps: list[int]) -> int:
        values = criterion.score_penalties(compute_penalties(problem, steps))
        scores.update(zip(steps, values.tolist(), strict=True))
        return min(sorted(scores), key=scores.__getitem__)

    # Smaller penalties are slower to solve, so a large problem evaluates them one at a time.
    batch_size = max(1, grid.size // (10 if problem.latent.d > 200 else 4))
    coarse_steps = grid.iterate_steps(problem)
    while steps := list(islice(coarse_steps, batch_size)):
        best_step = evaluate_steps(steps)
        # Equal scores are one graph at several penalties, which says nothing about the rest.
        last_tied_step = max(step for step in scores if scores[step] <= scores[best_step] + 1e-9)
        is_close = scores[steps[-1]] < scores[best_step] + criterion.max_increase
        if steps[-1] >= last_tied_step + _MAX_STEPS_PAST_BEST or not is_close:
            break
    while True:
        tied_steps = [step for step in scores if scores[step] <= scores[best_step] + 1e-9]
        first, last = min(tied_steps), max(tied_steps)
        previous_step = max((step for step in scores if step < first), default=first)
        next_step = min((step for step in scores if step > last), default=last)
        steps = interpolate_steps(previous_step, first, 2) + interpolate_steps(last, next_step, 2)
        bracket = previous_step, first, next_step
        if steps and criterion.is_smooth and previous_step < first == last < next_step:
            steps = _predict_minimum(bracket, [scores[step] for step in bracket]) or steps
        if not steps:
            sorted_steps = sorted(scores)
            sorted_scores = np.array([scores[step] for step in sorted_steps])
            return compute_penalties(problem, sorted_steps), sorted_scores
        best_step = evaluate_steps(steps)
