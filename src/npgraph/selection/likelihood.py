"""The Gaussian likelihood of a graph, by which `ebic` and `cv` score it."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from npgraph.core import Array, Edges, NoSolutionError
from npgraph.linalg.operator import MAX_DENSE_SIZE, CorrelationOperator
from npgraph.methods import Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.runtime import map_threads, run_on_worker
from npgraph.selection.grid import Criterion, Grid, minimise_score
from npgraph.solvers.glasso.dense import MIN_THREADED_SIZE
from npgraph.solvers.glasso.refit import refit_precision
from npgraph.solvers.ordered import fit_ordered_regressions
from npgraph.solvers.records import TOLERANCE, Path, Solution

_MAX_DENSE_CHOLESKY_SIZE = _MAX_REFITTED_SIZE = 1000  # in variables
_MAX_SPARSE_DEGREE = 8  # Above this mean degree, a sparse factorisation fills in.


class GaussianFit(NamedTuple):
    """A graph, and the precision matrix Ω by which it is scored."""

    graph: Edges
    model: Solution
    log_det: float

    def compute_deviance(self, operator: CorrelationOperator) -> float:
        """Return tr(SΩ) − log det Ω: a row's negative log-likelihood, doubled, up to a constant."""
        assert self.model.diagonal is not None
        first, second, entries = self.model.compute_precision_entries()
        trace = self.model.diagonal.sum() + 2 * entries @ operator.get_pairs(first, second)
        return float(trace - self.log_det)


def fit_path(problem: EstimationProblem, path: Path, refit: bool) -> Iterator[GaussianFit]:
    """Yield the method's Ω at each penalty, or the refit on its graph, while one exists."""
    solutions, d = path.solutions, problem.latent.d
    if not refit:
        return (GaussianFit(fit.edges, fit, _compute_log_determinant(fit)) for fit in solutions)
    keys = [np.sort(solution.edges.compute_keys(d)).tobytes() for solution in solutions]
    graphs = {key: solution.edges for key, solution in zip(keys, solutions, strict=True)}
    operator = problem.semidefinite_correlation.operator
    refit_graph = partial(_refit_graph, operator, _uses_ordered_fit(problem))
    map_graphs: Any = map if d < MIN_THREADED_SIZE else map_threads
    fits = dict(zip(graphs, map_graphs(refit_graph, [*graphs.values()]), strict=True))
    return filter(None, takewhile(bool, map(fits.get, keys)))


def _refit_graph(
    operator: CorrelationOperator, is_ordered: bool, graph: Edges
) -> GaussianFit | None:
    if is_ordered:
        result = fit_ordered_regressions(operator, graph)
        return result and GaussianFit(graph, *result)
    model = refit_precision(operator, graph)
    if model is None or model.residual > TOLERANCE:
        return None
    return GaussianFit(model.edges, model, _compute_log_determinant(model))


def _uses_ordered_fit(problem: EstimationProblem) -> bool:
    return "shortcuts" in problem.adaptations and problem.latent.d > _MAX_REFITTED_SIZE


def _compute_log_determinant(fit: Solution) -> float:
    assert fit.diagonal is not None
    d = len(fit.diagonal)
    is_filled_in = d <= MAX_DENSE_SIZE and len(fit.edges.weight) > _MAX_SPARSE_DEGREE * d / 2
    if d <= _MAX_DENSE_CHOLESKY_SIZE or is_filled_in:
        lower = np.diag(fit.diagonal)
        lower[fit.edges.second, fit.edges.first] = fit.compute_precision_entries().weight
        return float(2 * np.log(np.linalg.cholesky(lower).diagonal()).sum())
    precision = sparse.csc_array(fit.compute_precision())
    options = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    factors = run_on_worker(lambda: splu(precision, diag_pivot_thresh=0, **options))
    return float(np.log(factors.U.diagonal()).sum())


def pad_scores(scores: list[float], length: int) -> Array:
    """Extend ``scores`` to ``length`` with infinity, for the penalties that have no solution."""
    return np.array(scores + [np.inf] * (length - len(scores)))


def select_minimising_solution(
    problem: EstimationProblem, grid: Grid, criterion: Criterion, empty_reason: str
) -> Selection:
    """Return the solution at the largest penalty that minimises ``criterion``."""
    name, is_penalised = criterion.name, criterion.is_penalised
    penalties, scores = minimise_score(problem, grid, criterion)
    is_finite = np.isfinite(scores)
    if not is_finite.any():
        raise NoSolutionError(
            f"No penalty gives a graph with a finite {name}. Require fewer edges, or use "
            "select='fdr'."
        )
    best_index = int(np.argmax(scores <= scores.min() + 1e-9))
    notes: tuple[str, ...] = ()
    if best_index > 0 and not is_finite[best_index + 1 :].any():
        notes = (f"The {name} was still falling at the smallest penalty that could be used.",)
    if _uses_ordered_fit(problem) and not is_penalised:
        notes += ("Each graph was scored by regressing the nodes, in turn, on earlier neighbours.",)
    curve = pd.DataFrame({"penalty": penalties[is_finite], name: scores[is_finite]})
    solution = problem.solve_penalty(penalties[best_index])
    return Selection(solution, {}, curve, notes, empty_reason, is_penalised)
