"""The printed summary of each kind of result."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from npgraph.results.wording import format_count

if TYPE_CHECKING:
    from npgraph.results import Comparison, Graph, Lagged, Varying


def list_secondary_tests(comparison: Comparison) -> list[tuple[str, float]]:
    tests = {
        "equal total strength": comparison.strength_p_value,
        "no interaction": comparison.interaction_p_value,
    }
    return [(name, p_value) for name, p_value in tests.items() if p_value is not None]


def format_group_sizes(graphs: Mapping[Any, Graph], noun: str) -> str:
    sizes = (f"{label} ({format_count(g.diagnostics.n, noun)})" for label, g in graphs.items())
    return ", ".join(sizes)


def format_graph_summary(graph: Graph) -> str:
    diagnostics = graph.diagnostics
    options = {
        "method": diagnostics.method,
        "correlation": diagnostics.correlation,
        "selected by": diagnostics.select,
        "penalty": None if graph.penalty is None else f"{graph.penalty:.4g}",
        "optimality residual": None if graph.penalty is None else f"{diagnostics.residual:.1e}",
    }
    lines = [
        f"Graph of {format_count(len(graph.names), 'variable')} and "
        f"{format_count(graph.n_edges, 'edge')}, from {format_count(diagnostics.n, 'row')}"
        + (" with no missing cells" if diagnostics.missing == 0 else ""),
        ", ".join(f"{key} {value}" for key, value in options.items() if value is not None),
    ]
    if graph.n_edges:
        arrow, unsigned = "->" if graph.is_directed else "--", set(diagnostics.categories)
        edges = (
            f"{source} {arrow} {target} ({weight:{'' if {source, target} & unsigned else '+'}.2f})"
            for source, target, weight, *_ in graph.edges.head(3).itertuples(index=False)
        )
        lines.append(f"strongest: {', '.join(edges)}")
    return "\n  ".join(lines + diagnostics.format_notes())


def format_comparison_summary(comparison: Comparison) -> str:
    lines = [
        f"Comparison of {format_group_sizes(comparison.graphs, 'row')}",
        f"overall test of no difference: p = {comparison.p_value:.2g}",
        *(f"test of {name}: p = {p:.2g}" for name, p in list_secondary_tests(comparison)),
        f"{len(comparison.differences):,} edge(s) differ at a false discovery rate of "
        f"{comparison.level:g}",
    ]
    return "\n  ".join([*lines, *comparison.notes])


def format_varying_summary(varying: Varying) -> str:
    sizes = (f"{value} ({format_count(g.n_edges, 'edge')})" for value, g in varying.graphs.items())
    lines = [
        f"Graphs along {varying.by!r}, at {', '.join(sizes)}",
        f"overall test of no change: p = {varying.p_value:.2g}",
        f"{len(varying.differences):,} edge(s) change at a false discovery rate of "
        f"{varying.level:g}",
    ]
    return "\n  ".join([*lines, *varying.notes])


def format_lagged_summary(lagged: Lagged) -> str:
    """Give each graph's summary. The notes on the table appear under the first graph only."""
    summaries = {name: graph.summary() for name, graph in lagged.graphs.items()}
    for name in list(summaries)[1:]:
        for note in lagged.temporal.diagnostics.format_notes():
            summaries[name] = summaries[name].replace(f"\n  {note}", "")
    return "\n".join(f"{name}: {summary}" for name, summary in summaries.items())
