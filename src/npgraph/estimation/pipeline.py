"""The steps from a checked table to a named graph, which every public function shares."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from npgraph.core import Edges, Finding, FindingKind
from npgraph.correlation.matrix import Correlation
from npgraph.data import find_nodes
from npgraph.estimation.arguments import Options
from npgraph.estimation.graph_builder import GraphBuilder
from npgraph.estimation.plan import CategoryRole, FitPlan
from npgraph.estimation.prior import build_penalty_weights
from npgraph.estimation.sources import Source, assign_category_role, assign_selection, load_source
from npgraph.methods import Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.preprocessing.configuration import (
    choose_block_length,
    choose_covariate_types,
    enable_row_corrections,
)
from npgraph.preprocessing.depths import add_depths
from npgraph.results import Graph
from npgraph.results.wording import emit_warnings
from npgraph.solvers.records import TOLERANCE, Solution


def prepare_source(
    data: Any, roles: Options, adaptations: frozenset[str], categories: CategoryRole = "nothing"
) -> Source:
    """Load the data and fix the preprocessing, which resamples reuse. See `FitPlan.adaptations`."""
    source = load_source(data, roles, detect_subject="subjects" in adaptations)
    if isinstance(source, Correlation):
        return source
    source = choose_covariate_types(assign_category_role(categories, source))
    source = add_depths(source, "counts" in adaptations and roles.get("compositional") is None)
    source = assign_selection(source, roles.get("selected_on"), "selection" in adaptations)
    if "blocks" in adaptations:
        source = choose_block_length(source, is_advisory=adaptations == {"blocks"})
    return enable_row_corrections(source, adaptations)


def fit_graph(plan: FitPlan, source: Source) -> tuple[Graph, EstimationProblem]:
    """Return the graph, and the problem, which holds its correlation matrix and its model."""
    problem = build_problem(plan, source)
    selection = select_solution(plan, problem)
    return GraphBuilder(plan, problem, source).build_graph(selection), problem


def fit_edges(plan: FitPlan, source: Source) -> Edges:
    """Return the graph's edges alone, without their intervals or any diagnostics."""
    problem = replace(build_problem(plan, source), confidence=None)
    return GraphBuilder(plan, problem, source).build_edges(select_solution(plan, problem))[0]


def build_problem(plan: FitPlan, source: Source) -> EstimationProblem:
    """Build the problem on the columns that are neither constant nor copies."""
    if isinstance(source, Correlation):
        _check_matrix_plan(plan)
        nodes = source.find_nodes()
        kept: Any = source.to_latent(nodes.kept)
    else:
        nodes = find_nodes(source)
        kept = source.take_columns(nodes.kept)
    weights = build_penalty_weights(
        plan.prior.resolve_indices(nodes.names), nodes.kept, nodes.names
    )
    kind = plan.kind or "auto"
    return EstimationProblem(
        kept, nodes, plan.method, weights, kind, plan.seed, plan.adaptations, plan.hidden
    )


def select_solution(plan: FitPlan, problem: EstimationProblem) -> Selection:
    if plan.sparsity is not None:
        return plan.method.solve_at_sparsity(problem, plan.sparsity)
    if problem.source.d < 2:
        diagonal = np.ones(problem.source.d) if plan.method.uses_correlation else None
        empty_reason = "it takes two variables that vary"
        return Selection(Solution(0.0, Edges.build_empty(), diagonal), empty_reason=empty_reason)
    return plan.method.choose(problem, plan.selector)


def _check_matrix_plan(plan: FitPlan) -> None:
    if plan.kind is not None:
        raise ValueError("correlation applies only to a table, and data is already a Correlation.")
    if not plan.method.uses_correlation:
        raise ValueError(
            f"method={plan.method.name!r} needs the rows, not a Correlation. Pass the table."
        )
    if plan.selector and plan.selector.needs_rows:
        raise ValueError(
            f"select={plan.selector.name!r} needs the rows, not a Correlation. Pass the table, or "
            "use select='fdr' or 'ebic'."
        )


def warn_if_uncertified(graphs: Sequence[Graph]) -> None:
    worst = max(graphs, key=lambda graph: graph.diagnostics.residual)
    if worst.diagnostics.residual > TOLERANCE:
        finding = Finding(
            FindingKind.NONCONVERGENCE,
            penalty=worst.penalty,
            residual=worst.diagnostics.residual,
            tolerance=TOLERANCE,
        )
        emit_warnings([finding])
