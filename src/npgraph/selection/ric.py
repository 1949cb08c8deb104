"""The rotation information criterion: the largest correlation under the null hypothesis.

A circular shift of one copy of the rows removes all dependence and preserves each marginal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from npgraph.core import Array, check_count
from npgraph.correlation.kinds import compute_residual_table, estimate_latent_correlation
from npgraph.linalg.operator import CorrelationOperator
from npgraph.linalg.tiles import Tiles
from npgraph.methods import Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.runtime import map_tasks, split_range
from npgraph.selection.base import Selector
from npgraph.solvers.screen import find_largest_pair

_TILE_SHAPE = 1024, 1024
_PRODUCTS_PER_TASK = 2**20


@dataclass(frozen=True)
class RIC(Selector):
    """Use the smallest penalty that leaves some shifted copy of the data with no edges.

    Parameters
    ----------
    shifts : int
        How many random shifts to try.
    """

    shifts: int = 20

    name = "ric"
    description = "the rotation information criterion (Zhao et al. 2012)"
    references = (
        "Zhao et al. 2012. The huge package for high-dimensional undirected graph estimation in "
        "R. Journal of Machine Learning Research 13, 1059–1062.",
    )

    def __post_init__(self) -> None:
        check_count("shifts", self.shifts, 1)

    def choose(self, problem: EstimationProblem) -> Selection:
        n, units = problem.dataset.n, problem.dataset.resampling_units
        # The smallest shift moves a row past its own unit.
        min_shift = 1 if units is None else min(int(np.bincount(units).max()), n // 3)
        offsets = np.random.default_rng(problem.seed).permutation(n + 1 - 2 * min_shift)
        shifts = np.sort(min_shift + offsets[: self.shifts])
        batches = split_range(len(shifts), _PRODUCTS_PER_TASK // (n * problem.latent.d**2))
        results = map_tasks(_compute_null_maxima, problem, [shifts[i] for i in batches], "Shifts")
        maxima = [maximum for batch_maxima in results for maximum in batch_maxima]
        return Selection(
            problem.solve_penalty(problem.method.convert_to_penalty(min(maxima))),
            curve=pd.DataFrame({"shift": shifts, "largest chance correlation": maxima}),
            empty_reason=f"no correlation exceeds {min(maxima):.3g}, which chance alone produces",
        )


def _compute_null_maxima(problem: EstimationProblem, shifts: Array) -> list[float]:
    return [_compute_shifted_maximum(problem, shift) for shift in shifts.tolist()]


def _compute_shifted_maximum(problem: EstimationProblem, shift: int) -> float:
    d, operator = problem.latent.d, _build_shifted_operator(problem, shift)

    def build_tile_function(rows: slice) -> Callable[[slice], Array]:
        get_block = partial(operator.get_approximate_block, rows)
        return lambda columns: get_block(slice(d + columns.start, d + columns.stop))

    tiles = Tiles(build_tile_function, (d, d), _TILE_SHAPE, is_symmetric=False, is_local=True)
    j, k = find_largest_pair(tiles)
    return abs(float(operator.get_pairs(np.array([j]), np.array([d + k]))[0])) if j != k else 0.0


def _build_shifted_operator(problem: EstimationProblem, shift: int) -> CorrelationOperator:
    """Return the correlation of 2d columns: the table's, then the same with rows shifted."""
    scored, dataset = problem.latent.scored, problem.dataset
    if scored is not None:  # Scores shift with their rows, so need not be computed again.
        scores, observed = (
            None if cells is None else np.vstack([cells, np.roll(cells, shift, axis=1)])
            for cells in (scored.scores, scored.observed)
        )
        assert scores is not None
        steps = scored.steps and scored.steps.repeat_columns()
        return replace(scored, scores=scores, observed=observed, steps=steps)
    dataset, _ = compute_residual_table(dataset)
    values = np.hstack([dataset.values, np.roll(dataset.values, shift, axis=0)])
    names = (*dataset.names, *(f"{name} (shifted)" for name in dataset.names))
    return estimate_latent_correlation(
        replace(dataset, values=values, names=names), problem.kind
    ).operator
