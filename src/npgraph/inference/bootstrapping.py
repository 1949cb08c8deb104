"""The whole pipeline, selection included, repeated on halves of the rows.

A half-sample has the variance of a bootstrap sample. It repeats no row, which would make its tests
anticonservative and its graph too dense.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from npgraph.core import (
    Edges,
    Finding,
    FindingKind,
    Name,
    NoSolutionError,
    check_count,
    check_number,
)
from npgraph.correlation.kinds import Kind
from npgraph.data import Dataset
from npgraph.data.resampling import Subsamples
from npgraph.estimation.arguments import Compositions, CovariateColumns, Levels, MissingCodes, Names
from npgraph.estimation.graph_builder import GraphBuilder
from npgraph.estimation.pipeline import (
    build_problem,
    fit_graph,
    prepare_source,
    select_solution,
    warn_if_uncertified,
)
from npgraph.estimation.plan import FitPlan, build_plan
from npgraph.estimation.prior import Pairs
from npgraph.estimation.sources import require_rows
from npgraph.inference.stability import summarise_draws
from npgraph.methods import Method
from npgraph.results import Graph
from npgraph.runtime import map_tasks, open_call_context, require_memory
from npgraph.selection import Selector

_DROP_FRACTIONS = 0.1, 0.25, 0.375, 0.625, 0.75  # shares of the rows, beside the halves
_MAX_DRAWS_PER_FRACTION = 25  # draws
_MIN_ROW_COUNT = 4
_MIN_BYTES_PER_DRAW = 1000  # the task, and its six array headers


class _BootstrapDraw(NamedTuple):
    edges: Edges
    extended_edges: Edges  # including the borderline pairs
    excluded_count: int


def bootstrap(
    data: Any,
    draws: int = 200,
    *,
    confidence: float = 0.95,
    method: str | Method = "auto",
    correlation: Kind = "auto",
    select: str | Selector | None = None,
    level: float | None = None,
    penalty: float | None = None,
    n_edges: int | None = None,
    penalize_diagonal: bool = False,
    required: Pairs | None = None,
    forbidden: Pairs | None = None,
    penalty_weights: Any = None,
    covariates: CovariateColumns = None,
    compositional: Compositions = None,
    nominal: Names = None,
    levels: Levels = None,
    missing: MissingCodes = None,
    keep: Names = None,
    layer: str | None = None,
    subject: Name | None = None,
    time: Names = None,
    selected_on: Names = None,
    hidden: int | Literal["auto"] = 0,
    without: Iterable[str] | str | None = None,
    seed: int = 0,
    device: Literal["cpu", "cuda"] = "cpu",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Graph:
    """`estimate`, repeated on random halves of the rows to show how stable each edge and node is.

    Parameters
    ----------
    draws : int
    confidence : float
        The intervals' coverage.
    method, correlation, select, level, penalty, n_edges, penalize_diagonal, required, forbidden
        As in `estimate`.
    penalty_weights, covariates, compositional, nominal, levels, missing, keep, subject, time
        As in `estimate`.
    layer, selected_on, hidden, without, seed, n_jobs, progress
        As in `estimate`.
    device : {"cpu", "cuda"}
        For the fit of the whole table. Draws run on the CPU.

    Returns
    -------
    Graph
        That of all the rows. Its edges gain ``stability``, the share of draws that chose the edge,
        and ``low`` and ``high``, percentiles of its weight, which is 0 in a draw that did not. Its
        ``nodes`` gain intervals, and it has ``case_dropping``, ``edge_difference`` and
        ``node_difference``.
    """
    options = locals()
    plan, draws = build_plan(options), check_count("draws", draws, 2)
    check_number("confidence", confidence, 0, 1, strict=True)
    require_memory(_MIN_BYTES_PER_DRAW * draws, f"draws={draws:,}", "Use fewer draws.")
    with open_call_context(n_jobs, progress, device):
        dataset = require_rows(prepare_source(data, options, plan.adaptations, plan.category_role))
        graph, problem = fit_graph(plan, dataset)
        draws_per_fraction = min(max(draws // 8, 1), _MAX_DRAWS_PER_FRACTION)
        are_small = problem.has_small_tasks and (plan.selector is None or plan.selector.is_built_in)
        draws_by_fraction = _run_draws(
            dataset,
            plan,
            {0.5: draws} | dict.fromkeys(_DROP_FRACTIONS, draws_per_fraction),
            are_small,
        )
        halves = draws_by_fraction[0.5]
        summary = summarise_draws(
            graph,
            [(draw.edges, draw.extended_edges) for draw in halves] or [(Edges.build_empty(),) * 2],
            {
                fraction: [draw.edges for draw in fraction_draws]
                for fraction, fraction_draws in sorted(draws_by_fraction.items())
            },
            confidence,
        )
    warn_if_uncertified([graph])
    (low, high) = summary.compute_interval(summary.weights, summary.weights)
    diagnostics = graph.diagnostics
    evidence = {"stability": (summary.weights != 0).mean(axis=0), "low": low, "high": high}
    coefficient = float(summary.compute_stability_coefficients().strength)
    findings = [
        Finding(FindingKind.BOOTSTRAP, count=draws, confidence=float(confidence)),
        *_report_failures(halves, draws, dataset.d - len(problem.nodes.kept)),
        Finding(FindingKind.CASE_DROPPING, coefficient=coefficient),
    ]
    if not diagnostics.get_findings(FindingKind.RANDOM_SEED):
        findings.append(Finding(FindingKind.RANDOM_SEED, seed=plan.seed))
    diagnostics = replace(
        diagnostics,
        findings=(*diagnostics.findings, *findings),
        settings={**diagnostics.settings, "draws": draws, "confidence": confidence},
    )
    return replace(
        graph, evidence={**graph.evidence, **evidence}, diagnostics=diagnostics, draws=summary
    )


def _run_draws(
    dataset: Dataset, plan: FitPlan, counts: dict[float, int], are_small: bool
) -> dict[float, list[_BootstrapDraw]]:
    """Return the draws that have a solution, by the fraction of the rows dropped."""
    tasks = [
        (fraction, draw_index) for fraction, count in counts.items() for draw_index in range(count)
    ]
    draws: dict[float, list[_BootstrapDraw]] = {fraction: [] for fraction in counts}
    results = map_tasks(_fit_draw, (dataset, plan), tasks, "Bootstrap", are_small)
    for draw, (fraction, _) in zip(results, tasks, strict=True):
        draws[fraction] += [draw] if draw else []
    return draws


def _fit_draw(shared: tuple[Dataset, FitPlan], task: tuple[float, int]) -> _BootstrapDraw | None:
    (dataset, plan), (fraction, draw_index) = shared, task
    size = max(round((1 - fraction) * dataset.n), _MIN_ROW_COUNT)
    rows = Subsamples(
        dataset.n, draw_index + 1, plan.seed, size, units=dataset.resampling_units
    ).get_rows(draw_index)
    try:
        problem = replace(
            build_problem(plan, subsample := dataset.take_rows(rows)), confidence=None
        )
        bounds = GraphBuilder(plan, problem, subsample).build_edge_bounds(
            select_solution(plan, problem)
        )
    except NoSolutionError:
        return None
    return _BootstrapDraw(*bounds, dataset.d - len(problem.nodes.kept))


def _report_failures(
    halves: list[_BootstrapDraw], draws: int, excluded_count: int
) -> list[Finding]:
    counts = {
        FindingKind.DEGENERATE_DRAWS: sum(draw.excluded_count > excluded_count for draw in halves),
        FindingKind.FAILED_DRAWS: draws - len(halves),
    }
    return [Finding(kind, count=count) for kind, count in counts.items() if count]
