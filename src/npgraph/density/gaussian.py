"""The latent normal of the nonparanormal model: its density, draws and conditional draws."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.correlation.kinds import Kind, estimate_latent_correlation
from npgraph.data import Dataset
from npgraph.density.spline import draw_truncated_normal
from npgraph.estimation.pipeline import (
    fit_graph,
    prepare_source,
)
from npgraph.estimation.plan import FitPlan
from npgraph.linalg.lapack import invert_lower_triangle
from npgraph.methods import Auto
from npgraph.methods.problem import EstimationProblem
from npgraph.model.prediction import compute_latent_correlation
from npgraph.preprocessing.configuration import enable_row_corrections
from npgraph.results import Graph
from npgraph.results.diagnostics import WeightType
from npgraph.runtime import check_cancelled, run_on_worker
from npgraph.solvers.glasso.refit import refit_edges

_MAX_COPY_CORRELATION = 0.9999  # A perfectly correlated pair has no density.
_GIBBS_SWEEPS = 30


@dataclass(frozen=True, eq=False)
class LatentNormal:
    """A normal distribution with zero means and unit variances."""

    precision: sparse.csr_array
    covariance: Array

    @classmethod
    def fit(cls, plan: FitPlan, dataset: Dataset) -> tuple[Graph, LatentNormal]:
        """Return the graph, and the distribution behind it."""
        source = prepare_source(dataset, {}, plan.adaptations - {"counts"})
        graph, problem = fit_graph(plan, source)
        is_excluded = np.array([name in graph.diagnostics.set_aside for name in graph.names])
        is_copy = is_excluded[graph.links.first] | is_excluded[graph.links.second]
        if isinstance(plan.method, Auto) and problem.source.d > 1:
            matrix = _compute_model_precision(problem)
        else:
            matrix = _compute_graph_precision(graph, dataset, problem.kind, is_copy)
        for first, second, weight in zip(*graph.links.take(is_copy), strict=True):
            correlation = np.clip(weight, -_MAX_COPY_CORRELATION, _MAX_COPY_CORRELATION)
            residual = np.array([1, -correlation]) / np.sqrt(1 - correlation**2)
            copy, original = (first, second) if is_excluded[first] else (second, first)
            matrix[copy, copy] = 0
            matrix[np.ix_([copy, original], [copy, original])] += np.outer(residual, residual)
        covariance = np.tril(matrix)
        if not run_on_worker(lambda: invert_lower_triangle(covariance)):
            raise ValueError("LAPACK failed to invert the fitted precision. Use a sparser graph.")
        covariance += np.tril(covariance, -1).T
        scale = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        return graph, cls(sparse.csr_array(matrix * scale), covariance / scale)

    @cached_property
    def _cholesky_factor(self) -> Array:
        return run_on_worker(lambda: np.linalg.cholesky(self.covariance))

    def compute_log_density(self, scores: Array) -> Array:
        """Return the log density of each row's observed cells.

        That is the joint density at the gaps' conditional mean, over their own density there.
        """
        scores = scores.copy()
        log_det = np.full(len(scores), 2 * np.log(self._cholesky_factor.diagonal()).sum())
        observed = (~np.isnan(scores)).sum(axis=1)
        for rows, missing, block, means in self._compute_conditionals(scores):
            scores[np.ix_(rows, missing)] = means
            log_det[rows] += np.linalg.slogdet(block)[1]
        squares = np.einsum("ij,ji->i", scores, self.precision @ scores.T)
        return -0.5 * (squares + log_det + observed * np.log(2 * np.pi))

    def draw_samples(self, count: int, rng: np.random.Generator) -> Array:
        return rng.normal(size=(count, len(self.covariance))) @ self._cholesky_factor.T

    def impute_scores(self, low: Array, high: Array, rng: np.random.Generator, draw: bool) -> Array:
        """Fill the NaN cells by their conditional mean, or by a draw.

        Other cells are known to lie between ``low`` and ``high``. Where that is a range, Gibbs
        sampling alternates between those cells and the gaps.
        """
        is_missing, is_range = np.isnan(low), low < high
        is_range &= is_missing.any(axis=1, keepdims=True)
        scores = draw_truncated_normal(np.nan_to_num(low), np.nan_to_num(high), rng)
        scores[is_missing] = np.nan
        sweeps = _GIBBS_SWEEPS * (1 if draw else 4) if is_range.any() else 0
        total = np.zeros(scores.shape)
        for sweep in range(sweeps):
            filled = self._fill_missing_values(scores, rng)
            for j in np.flatnonzero(is_range.any(axis=0)):
                rows = np.flatnonzero(is_range[:, j])
                entries = slice(*self.precision.indptr[j : j + 2])
                neighbours = filled[np.ix_(rows, self.precision.indices[entries])]
                gradient = neighbours @ self.precision.data[entries]
                deviation = self.precision[j, j] ** -0.5
                mean = filled[rows, j] - gradient * deviation**2
                lower, upper = ((limit[rows, j] - mean) / deviation for limit in (low, high))
                noise = draw_truncated_normal(lower, upper, rng)
                scores[rows, j] = filled[rows, j] = mean + deviation * noise
            total += scores * (sweep >= sweeps // 4)
        if sweeps and not draw:
            scores = total / (sweeps - sweeps // 4)
        return self._fill_missing_values(scores, rng if draw else None)

    def _fill_missing_values(self, scores: Array, rng: np.random.Generator | None) -> Array:
        filled = scores.copy()
        for rows, missing, block, means in self._compute_conditionals(scores):
            if rng is not None:
                noise = rng.normal(size=means.shape[::-1])
                means += np.linalg.solve(np.linalg.cholesky(block).T, noise).T
            filled[np.ix_(rows, missing)] = means
        return filled

    def _compute_conditionals(self, scores: Array) -> Iterator[tuple[Array, ...]]:
        """Yield each missingness pattern's rows, columns, precision and conditional means."""
        is_missing = np.isnan(scores)
        incomplete = np.flatnonzero(is_missing.any(axis=1))
        if not len(incomplete):
            return
        gradients = (self.precision @ np.nan_to_num(scores[incomplete]).T).T
        patterns: dict[bytes, list[int]] = {}
        for index, row in enumerate(incomplete):
            patterns.setdefault(is_missing[row].tobytes(), []).append(index)
        matrix = self.precision.toarray()
        for indices in patterns.values():
            check_cancelled()
            missing = np.flatnonzero(is_missing[incomplete[indices[0]]])
            block = matrix[missing][:, missing]
            means = -np.linalg.solve(block, gradients[indices][:, missing].T).T
            yield incomplete[indices], missing, block, means


def _compute_model_precision(problem: EstimationProblem) -> Array:
    """Return the precision of the default's whole model, with no row corrections."""
    if problem.latent.rows is not None and problem.latent.rows.is_rescaled_or_filtered:
        problem = replace(problem, source=enable_row_corrections(problem.dataset, frozenset()))
    matrix, kept = np.eye(len(problem.nodes.names)), problem.nodes.kept
    correlation = compute_latent_correlation(problem.model)
    matrix[np.ix_(kept, kept)] = run_on_worker(lambda: np.linalg.inv(correlation))
    return matrix


def _compute_graph_precision(graph: Graph, dataset: Dataset, kind: Kind, is_copy: Array) -> Array:
    """Return the graph's precision if it maximises a likelihood, or else refit its edges."""
    diagnostics = graph.diagnostics
    is_penalised = diagnostics.weight == WeightType.PENALISED and diagnostics.method != "glasso"
    precision = None if is_penalised else graph.precision
    if precision is None:
        edges = graph.links.take(~is_copy)
        latent = estimate_latent_correlation(dataset, kind).make_semidefinite()
        entries = edges._replace(weight=latent.operator.get_pairs(*edges[:2]))
        precision = refit_edges(entries, dataset.d).compute_precision()
    assert precision is not None
    return np.asarray(precision.toarray())
