"""StARS (Liu, Roeder and Wasserman 2010): the smallest penalty at which the graph is stable.

With θ the fraction of subsamples in which a pair is an edge, the instability is the mean of 2θ(1 −
θ) over all pairs. The choice is the last penalty before it first exceeds the threshold. Two pilot
subsamples locate that crossing, so the others are never solved at much smaller, slower penalties.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd

from npgraph.core import Array, Edges, check_count, check_number
from npgraph.data import Dataset
from npgraph.data.resampling import Subsamples
from npgraph.methods import Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.runtime import map_threads
from npgraph.selection.base import Selector
from npgraph.selection.edge_counter import EdgeCounter
from npgraph.selection.grid import LAST_STEP, Grid, check_grid, compute_penalties, interpolate_steps
from npgraph.solvers.glasso.dense import MIN_THREADED_SIZE
from npgraph.solvers.records import Solution

_SAFETY_FACTOR = 0.8  # The pilots must bound the instability by this fraction of the threshold.


@dataclass(frozen=True)
class StARS(Selector):
    """Choose the densest graph that changes little between subsamples of the rows.

    Parameters
    ----------
    threshold : float
        The instability allowed. huge doubles both the measure and its threshold of 0.1.
    subsamples : int
    size : int, optional
        Rows in each. By default 10 √n if n > 144, or else 0.8 n.
    grid : Grid
    """

    threshold: float = 0.05
    subsamples: int = 20
    size: int | None = None
    grid: Grid = Grid()

    name = "stars"
    description = (
        "StARS (Liu, Roeder and Wasserman 2010), with {subsamples} subsamples and an instability "
        "threshold of {threshold:g}"
    )
    references = (
        "Liu, Roeder and Wasserman 2010. Stability approach to regularization selection (StARS) "
        "for high dimensional graphical models. Advances in Neural Information Processing Systems "
        "23.",
    )

    def __post_init__(self) -> None:
        check_number("threshold", self.threshold, 0, 0.5, strict=True)
        check_count("subsamples", self.subsamples, 2)
        if self.size is not None:
            check_count("size", self.size, 3)
        check_grid(self.grid)

    def build_subsamples(self, n: int, seed: int, units: Array | None = None) -> Subsamples:
        size = self.size or int(10 * math.sqrt(n) if n > 144 else 0.8 * n)
        if not 3 <= size < n:
            raise ValueError(
                f"StARS needs subsamples of at least 3 rows and fewer than all {n}; their size "
                f"would be {size}. Change size, or use select='fdr'."
            )
        return Subsamples(n, self.subsamples, seed, size, units=units)

    def choose(self, problem: EstimationProblem) -> Selection:
        draws = self.build_subsamples(
            problem.dataset.n, problem.seed, problem.dataset.resampling_units
        )
        if self.grid.adapt:
            counters_by_step = self._search_penalties(problem, draws)
            penalties = compute_penalties(problem, counters_by_step)
            counters = list(counters_by_step.values())
        else:
            penalties = self.grid.build_penalties(problem)
            counters = _count_edges(problem, draws, penalties)
        curve = np.array([_compute_instability(counter) for counter in counters])
        index = max(0, int(np.argmax(np.append(curve, np.inf) > self.threshold)) - 1)
        solution, is_solved = problem.solve_penalty(penalties[index]), np.isfinite(curve)
        notes: tuple[str, ...] = ()
        if len(penalties) == 1:
            notes = (
                "Graphs were still stable with more edges than a subsample can support, so the "
                "search stopped there. With so many variables, select='fdr' chooses better.",
            )
        elif not is_solved[index + 1 :].any():
            notes = ("The graph was still stable at the smallest penalty that could be used.",)
        elif 0 < len(solution.edges.weight) < problem.latent.d / 2 and _is_instability_transient(
            problem, draws, penalties[index], self.threshold
        ):
            notes = (
                "The instability falls again past its first peak, where StARS stops, so denser "
                "graphs are stable too. With few variables select='fdr' finds more of the edges.",
            )
        return Selection(
            solution,
            {
                "stability": counters[index].compute_frequencies(
                    solution.edges.compute_keys(problem.latent.d)
                )
            },
            pd.DataFrame({"penalty": penalties[is_solved], "instability": curve[is_solved]}),
            notes,
            f"subsamples disagree by more than {self.threshold:g} as soon as any edge enters, as "
            "is usual with few variables; try select='fdr'",
        )

    @property
    def can_choose_size(self) -> bool:
        return self.grid == Grid()  # Every size is tried, so no other grid applies.

    def choose_size(
        self, dataset: Dataset, rank_edges: Callable[[Dataset], Edges], seed: int
    ) -> Selection:
        """Choose the largest edge count whose instability is within the threshold.

        The first crossing would stop at edges of equal strength, which enter in random order.
        """
        d, draws = dataset.d, self.build_subsamples(dataset.n, seed, dataset.resampling_units)
        rankings = list(draws.map(_compute_ranked_keys, dataset, rank_edges, "Subsamples"))
        keys = np.concatenate(rankings)
        ranks = np.concatenate([np.arange(len(ranking)) + 1 for ranking in rankings])
        sort_order = np.lexsort((ranks, keys))
        keys, ranks = keys[sort_order], ranks[sort_order]
        # A pair's count goes from c to c + 1, which changes c (N − c) by N − 2c − 1.
        changes = draws.count - 2 * (np.arange(len(keys)) - keys.searchsorted(keys)) - 1
        totals = np.bincount(ranks, changes, minlength=1).cumsum()
        curve = 2 * totals / draws.count**2 / (d * (d - 1) / 2)
        size = int(np.flatnonzero(curve <= self.threshold)[-1])
        solution = Solution.from_ranked_edges(rank_edges(dataset), size)
        selected_keys = keys[ranks <= size]
        edge_keys = solution.edges.compute_keys(d)
        starts = selected_keys.searchsorted(edge_keys)
        counts = selected_keys.searchsorted(edge_keys, "right") - starts
        notes: tuple[str, ...] = ()
        if size == len(curve) - 1:
            notes = ("Even the whole spanning tree counts as stable; see each edge's stability.",)
        return Selection(
            solution,
            {"stability": counts / draws.count},
            pd.DataFrame({"n_edges": np.arange(len(curve)), "instability": curve}),
            notes,
            "subsamples disagree about even the strongest edge",
        )

    def _search_penalties(
        self, problem: EstimationProblem, draws: Subsamples
    ) -> dict[int, EdgeCounter]:
        crossing, is_saturated = self._estimate_crossing(problem, draws)
        if is_saturated:
            (counter,) = _count_edges(problem, draws, compute_penalties(problem, [crossing]))
            return {crossing: counter}
        coarse_steps = takewhile(lambda step: step < crossing - 2, self.grid.iterate_steps(problem))
        counters: dict[int, EdgeCounter] = {}
        steps = [*coarse_steps, *range(crossing - 2, min(crossing + 2, LAST_STEP + 1))]
        while steps:
            added = _count_edges(problem, draws, compute_penalties(problem, steps))
            counters.update(zip(steps, added, strict=True))
            counters = dict(sorted(counters.items()))
            steps = list(self._find_unresolved_steps(counters))
        return counters

    def _estimate_crossing(self, problem: EstimationProblem, draws: Subsamples) -> tuple[int, bool]:
        """Estimate the step at which the instability crosses the threshold, from two subsamples.

        Their graphs differ at a pair with probability 2θ(1 − θ). Also return whether the search
        stopped early: if d ≫ n, graphs with more edges than the rows can support are still stable.
        """
        d = problem.latent.d
        pilots = [problem.resample_rows(draws.get_rows(i)) for i in range(2)]
        max_difference = self.threshold * d * (d - 1) / 2 * draws.count / (draws.count - 1)
        last_step, last_difference = None, 0
        for step in self.grid.iterate_steps(problem):
            solve = partial(_solve_edges, penalties=compute_penalties(problem, [step]))
            paths = map_threads(solve, pilots) if d >= MIN_THREADED_SIZE else [*map(solve, pilots)]
            if not all(paths):
                break
            first_keys, second_keys = (path[0].compute_keys(d) for path in paths)
            difference = len(np.setxor1d(first_keys, second_keys, assume_unique=True))
            if difference > max_difference:
                low, target, high = last_difference**0.5, max_difference**0.5, difference**0.5
                fraction = (target - low) / (high - low)
                start = step if last_step is None else last_step
                return math.ceil(start + fraction * (step - start)), False
            # The instability is at most twice the fraction of the pairs that are edges.
            is_stable = 2 * len(first_keys) < _SAFETY_FACTOR * max_difference
            is_overfitted = len(first_keys) > d * draws.size / math.log(d)
            if "shortcuts" in problem.adaptations and is_stable and is_overfitted:
                return step, True
            last_step, last_difference = step, difference
        return step, False

    def _find_unresolved_steps(self, counters: dict[int, EdgeCounter]) -> Iterator[int]:
        """Yield further steps to solve, at which the first crossing may lie."""
        first, *_, last = counters
        if _compute_instability(counters[first]) > self.threshold:
            yield from (first - 16, first - 8, first - 4) if first > -LAST_STEP else ()
            return
        for upper, lower in pairwise(counters):
            if _compute_instability(counters[upper], counters[lower]) > self.threshold:
                yield from interpolate_steps(upper, lower, 4)
            if _compute_instability(counters[lower]) > self.threshold:
                return
        if last < LAST_STEP:
            is_far = _compute_instability(counters[last]) < 0.8 * self.threshold
            yield from interpolate_steps(last, min(last + (24 if is_far else 4), LAST_STEP + 1), 3)


def _is_instability_transient(
    problem: EstimationProblem, draws: Subsamples, penalty: float, threshold: float
) -> bool:
    """Test whether the instability falls again, as it does once tied edges have all entered."""
    penalties = penalty * np.array([0.85, 0.7, 0.55])
    counters = _count_edges(problem, draws, penalties)
    return any(_compute_instability(counter) <= threshold for counter in counters)


def _count_edges(
    problem: EstimationProblem, draws: Subsamples, penalties: Array
) -> list[EdgeCounter]:
    """Count the subsamples' edges at each penalty. A counter is empty if any has no solution."""
    d = problem.latent.d
    counters = [EdgeCounter(d) for _ in penalties]
    for graphs in draws.map(
        _solve_subsample, problem, penalties, "Subsamples", problem.has_small_tasks
    ):
        for counter, edges in zip(counters, graphs, strict=False):
            counter.add_graph(edges)
    empty = EdgeCounter(d)
    return [counter if counter.graph_count == draws.count else empty for counter in counters]


def _solve_subsample(problem: EstimationProblem, rows: Array, penalties: Array) -> list[Edges]:
    return _solve_edges(problem.resample_rows(rows), penalties)


def _solve_edges(subsample: EstimationProblem, penalties: Array) -> list[Edges]:
    path = subsample.method.solve_resample(subsample, penalties, None, math.inf)
    return [solution.edges for solution in path.solutions]


def _compute_instability(counter: EdgeCounter, other: EdgeCounter | None = None) -> float:
    """Return the instability; given ``other``, its maximum for any θ between the two counters'."""
    d, other = counter.d, other or counter
    if not (counter.graph_count and other.graph_count):
        return math.inf
    keys = counter.get_keys()
    if other is not counter:
        keys = np.union1d(keys, other.get_keys())
    limits = counter.compute_frequencies(keys), other.compute_frequencies(keys)
    frequencies = np.clip(0.5, np.minimum(*limits), np.maximum(*limits))
    return float(2 * frequencies @ (1 - frequencies) / (d * (d - 1) / 2))


def _compute_ranked_keys(
    dataset: Dataset, rows: Array, rank_edges: Callable[[Dataset], Edges]
) -> Array:
    return rank_edges(dataset.take_rows(rows)).compute_keys(dataset.d)
