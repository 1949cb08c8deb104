"""Cross-validation: the Gaussian likelihood of the held-out rows' latent correlation."""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from npgraph.core import Array, check_count
from npgraph.data.resampling import Folds
from npgraph.linalg.operator import CorrelationOperator
from npgraph.methods import Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.runtime import map_tasks
from npgraph.selection.base import Selector
from npgraph.selection.grid import Criterion, Grid, check_grid
from npgraph.selection.likelihood import fit_path, pad_scores, select_minimising_solution
from npgraph.solvers.records import Solution

_FOLD_TOLERANCE = 1e-3  # of the residual. Its effect on a deviance is far below that of one step.


@dataclass(frozen=True)
class CV(Selector):
    """Choose the penalty that best predicts held-out rows. With glasso this keeps many weak edges.

    Parameters
    ----------
    folds : int
    grid : Grid
    """

    folds: int = 5
    grid: Grid = Grid()

    name = "cv"
    description = "{folds}-fold cross-validation of the Gaussian likelihood"

    def __post_init__(self) -> None:
        check_count("folds", self.folds, 2)
        check_grid(self.grid)

    def choose(self, problem: EstimationProblem) -> Selection:
        if problem.dataset.n < 3 * self.folds:
            raise ValueError(
                f"Cross-validation with {self.folds} folds needs {3 * self.folds} rows, and data "
                f"has {problem.dataset.n}. Use fewer folds, or select='fdr'."
            )
        folds = Folds(
            problem.dataset.n, self.folds, problem.seed, units=problem.dataset.resampling_units
        )
        splits = list(folds.map(_split_fold, problem, None, "Folds"))

        solved: list[list[Solution]] = [[] for _ in splits]  # by fold, as warm starts

        def score_penalties(penalties: Array) -> Array:
            tasks = [
                (fold, penalties, _find_start(solutions, penalties[0]))
                for fold, solutions in enumerate(solved)
            ]
            results = [*map_tasks(_score_fold, splits, tasks, "Cross-validation")]
            for solutions, (_, added) in zip(solved, results, strict=True):
                solutions += added
            return np.mean([scores for scores, _ in results], axis=0)

        criterion = Criterion(
            "held-out deviance",
            score_penalties,
            max_increase=500 / problem.dataset.n,  # about the cost of 30 false edges
            is_penalised=problem.method.has_likelihood,
            is_smooth=problem.method.has_likelihood,
        )
        empty_reason = "no edge improves the likelihood of held-out rows"
        return select_minimising_solution(problem, self.grid, criterion, empty_reason)


def _split_fold(
    problem: EstimationProblem, rows: Array, _: None
) -> tuple[EstimationProblem, CorrelationOperator]:
    """Return one fold's training problem and held-out correlation, which the search reuses."""
    held_out_rows = np.delete(np.arange(problem.dataset.n), rows)
    held_out = problem.resample_rows(held_out_rows).latent.make_semidefinite().operator
    training = problem.resample_rows(rows)
    return replace(training, source=replace(training.solver_correlation, scored=None)), held_out


def _find_start(solutions: list[Solution], penalty: float) -> Solution | None:
    larger = (solution for solution in solutions if solution.penalty > penalty)
    return min(larger, key=attrgetter("penalty"), default=None)


def _score_fold(
    splits: list[tuple[EstimationProblem, CorrelationOperator]],
    task: tuple[int, Array, Solution | None],
) -> tuple[Array, list[Solution]]:
    """Return the held-out deviance at each penalty, and the solutions that can be warm starts."""
    (training, held_out), (_, penalties, start) = splits[task[0]], task
    path = training.method.solve_resample(training, penalties, start, _FOLD_TOLERANCE)
    refit = not training.method.has_likelihood
    scores = [fit.compute_deviance(held_out) for fit in fit_path(training, path, refit)]
    return pad_scores(scores, len(penalties)), [] if refit else path.solutions
