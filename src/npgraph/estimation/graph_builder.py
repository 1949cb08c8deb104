"""Convert a solution on the solver's nodes to a named graph of all the columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from npgraph.core import Array, Edges, Finding, FindingKind
from npgraph.correlation.kinds import get_kind_name
from npgraph.data import Dataset
from npgraph.estimation import reporting
from npgraph.estimation.effects import compute_level_effects
from npgraph.estimation.plan import FitPlan
from npgraph.estimation.precision import Refit, expand_precision
from npgraph.estimation.sources import Source
from npgraph.methods import Auto
from npgraph.methods.base import Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.model.testing import compute_copy_tests, compute_p_values
from npgraph.results import Diagnostics, Graph
from npgraph.results.diagnostics import WeightType
from npgraph.results.graph import Precision
from npgraph.runtime import get_thread_count
from npgraph.selection import FDR
from npgraph.solvers.records import Solution
from npgraph.solvers.weights import FORBIDDEN


@dataclass(frozen=True, eq=False)
class GraphBuilder:
    """Builds the graphs of one problem."""

    plan: FitPlan
    problem: EstimationProblem
    source: Source

    def build_graph(self, selection: Selection) -> Graph:
        edges, evidence = self.build_edges(selection)
        diagnostics = self._build_diagnostics(selection, is_empty=not len(edges.weight))
        return self._assemble_graph(selection, edges, evidence, diagnostics)

    def build_path(self, solutions: list[Solution]) -> Iterator[Graph]:
        """Yield the penalised graphs, whose diagnostics differ only in their certificates."""
        selections = [Selection(solution, is_penalised=True) for solution in solutions]
        shared = self._build_diagnostics(selections[0], is_empty=False)
        for selection, solution in zip(selections, solutions, strict=True):
            diagnostics = replace(
                shared, residual=solution.residual, iterations=solution.iterations
            )
            yield self._assemble_graph(selection, *self.build_edges(selection), diagnostics)

    def _assemble_graph(
        self,
        selection: Selection,
        edges: Edges,
        evidence: dict[str, Array],
        diagnostics: Diagnostics,
    ) -> Graph:
        is_solved = self.plan.method.uses_correlation and not isinstance(self.plan.method, Auto)
        penalty = selection.solution.penalty if is_solved else None
        extras = evidence, self._build_precision_source(selection), self._expand_loadings(selection)
        effects = compute_level_effects(self.source, edges)
        return Graph(self.source.names, edges, diagnostics, penalty, *extras, effects)

    def build_edges(self, selection: Selection) -> tuple[Edges, dict[str, Array]]:
        """Return the edges by column index, including those of copies, and their evidence."""
        edges, nodes = selection.solution.edges, self.problem.nodes
        if self._is_refitted(selection):
            if not isinstance(self.plan.selector, FDR):  # which has weighted them already
                edges = edges._replace(
                    weight=self.problem.tests.compute_pair_tests(*edges[:2]).weight
                )
        elif self.plan.method.is_marginal and not selection.is_penalised:
            edges = edges._replace(weight=self.problem.latent.operator.get_pairs(*edges[:2]))
        elif self.plan.method.uses_correlation:  # Two ends need not agree on a valid correlation.
            edges = edges._replace(weight=np.clip(edges.weight, -1, 1))
        if len(nodes.kept) == len(nodes.names):
            return edges, dict(selection.evidence)
        copies, copy_evidence = self._build_copy_edges(len(edges.weight))
        evidence = {
            name: np.append(values, copy_evidence.get(name, np.zeros(len(copies.weight))))
            for name, values in selection.evidence.items()
        }
        return Edges.concatenate([edges.renumber_nodes(nodes.kept), copies]), evidence

    def build_edge_bounds(self, selection: Selection) -> tuple[Edges, Edges]:
        """Return the edges, and a superset with the borderline pairs if there are tests."""
        if not self._is_refitted(selection):
            return (edges := self.build_edges(selection)[0]), edges
        selected, d = selection.solution.edges, self.problem.source.d
        pairs = self.problem.tests.candidates.pairs  # The threshold admits one null pair a node.
        is_borderline = np.abs(pairs.weight) > max(2, -ndtri(0.5 / d))
        pairs = pairs.take(
            is_borderline & ~np.isin(pairs.compute_keys(d), selected.compute_keys(d))
        )
        pairs = pairs.take(self.problem.weights.get_pairs(*pairs[:2]) < FORBIDDEN)
        pairs = pairs._replace(weight=self.problem.tests.compute_pair_tests(*pairs[:2]).weight)
        edges = self.build_edges(selection)[0]
        return edges, Edges.concatenate([pairs.renumber_nodes(self.problem.nodes.kept), edges])

    def _is_refitted(self, selection: Selection) -> bool:
        method, is_solved = self.plan.method, self.problem.source.d > 1
        return (
            method.uses_correlation
            and is_solved
            and not (selection.is_penalised or method.is_marginal)
        )

    def _has_tests(self, selection: Selection) -> bool:
        is_tested = isinstance(self.plan.selector, FDR) and self.problem.source.d > 1
        return is_tested or self._is_refitted(selection)

    def _build_copy_edges(self, edge_count: int) -> tuple[Edges, dict[str, Array]]:
        """Return the edges from copies to their originals, and their evidence."""
        d, (copies, z) = len(self.source.names), self.problem.nodes.build_copy_edges()
        tests = compute_copy_tests(copies.weight, z, self.problem.latent.noise.n, 0.95)
        q_values = np.minimum(compute_p_values(z) * max(d * (d - 1) / 2 / (edge_count + 1), 2), 1)
        prior = self.plan.prior.resolve_indices(self.source.names)
        is_kept = ~np.isin(copies.compute_keys(d), prior.compute_keys(d)[prior.weight == FORBIDDEN])
        if isinstance(self.plan.selector, FDR):  # Rare values can match by chance.
            is_kept &= q_values <= self.plan.selector.level
        evidence = {**tests._asdict(), "q_value": q_values, "stability": np.ones(len(z))}
        return copies.take(is_kept), {name: values[is_kept] for name, values in evidence.items()}

    def _expand_loadings(self, selection: Selection) -> Array | None:
        if not self._has_tests(selection) or not self.problem.tests.variable_loadings.size:
            return None
        nodes, node_loadings = self.problem.nodes, self.problem.tests.compute_loadings()
        loadings = np.zeros((len(nodes.names), node_loadings.shape[1]))
        loadings[nodes.kept] = node_loadings
        for copy, (original, weight) in nodes.copies.items():
            loadings[copy] = weight * loadings[original]
        return loadings

    def _build_precision_source(self, selection: Selection) -> Callable[[], Precision]:
        """Return a lazy precision matrix that holds nothing larger than the edges."""
        problem, kept, d = self.problem, self.problem.nodes.kept.copy(), len(self.source.names)
        kept[problem.nominal_indices] = -1
        if not self._is_refitted(selection):
            return partial(expand_precision, selection.solution, kept, d)
        edges = problem.tests.expand_edges(selection.solution.edges)
        loadings = problem.tests.variable_loadings
        residual_variances = 1 - np.square(loadings).sum(axis=1)
        factor_covariances = np.einsum("pc,pc->p", loadings[edges.first], loadings[edges.second])
        covariances = problem.latent.operator.get_pairs(*edges[:2]) - factor_covariances
        correlations = covariances / np.sqrt(
            residual_variances[edges.first] * residual_variances[edges.second]
        )
        edges = edges._replace(weight=correlations.clip(-0.9999, 0.9999))
        return Refit(edges, residual_variances, kept[problem.variable_nodes], d, get_thread_count())

    def _build_diagnostics(self, selection: Selection, is_empty: bool) -> Diagnostics:
        plan, problem, source, nodes = self.plan, self.problem, self.source, self.problem.nodes
        method, weight, has_tests = plan.method, plan.method.weight, self._has_tests(selection)
        selector = plan.selector or (None if selection.curve is None else method.default_selector)
        correlation, repair, rows, variances = None, None, None, None
        if method.uses_correlation:
            correlation = get_kind_name(problem.kind) if isinstance(source, Dataset) else "given"
            repair = None if isinstance(plan.selector, FDR) else problem.solver_correlation.repair
            rows = problem.latent.rows
        missing = source.compute_missing_share() if isinstance(source, Dataset) else None
        findings = [
            *reporting.report_table(source, nodes.collect_exclusions()),
            *reporting.report_missing_cells(source, missing),
            *reporting.report_rows(problem),
            *reporting.report_procedure(correlation, method, selector, has_tests),
            *reporting.report_categories(problem),
        ]
        if repair:
            findings.append(Finding(FindingKind.MATRIX_REPAIR, text=repair))
        if has_tests:
            findings += reporting.report_factors(problem)
            variances = reporting.compute_variance_components(problem.model)
        if selection.is_penalised and weight == WeightType.PARTIAL_CORRELATION:
            findings.append(Finding(FindingKind.PENALISED_WEIGHTS))
            weight = WeightType.PENALISED.value
        findings += reporting.report_options(plan, source.names)
        findings += [Finding(FindingKind.NOTE, text=note) for note in selection.notes]
        if is_empty and selection.empty_reason:
            findings.append(Finding(FindingKind.EMPTY_GRAPH, text=selection.empty_reason))
        return Diagnostics(
            method.name,
            source.n,
            correlation,
            select=selector.name if selector else None,
            settings=plan.collect_settings(),
            residual=selection.solution.residual,
            iterations=selection.solution.iterations,
            repair=repair,
            findings=tuple(findings),
            curve=None if selection.curve is None else pd.DataFrame(selection.curve, copy=False),
            weight=weight,
            missing=missing,
            categories=tuple(nodes.names[j] for j in nodes.kept[problem.nominal_indices]),
            effective_sample_size=float(problem.latent.noise.n) if correlation else None,
            filter_order=rows and rows.filter_order,
            variance_components=variances,
        )
