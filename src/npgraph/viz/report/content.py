"""What a report shows, and one adapter for each result type.

To support another result type, register a function with `build_content`.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import pandas as pd

from npgraph.metrics.centrality import compute_local_measures
from npgraph.results import Comparison, Graph, Lagged, Varying
from npgraph.viz.comparison import EdgeClass, classify_differences

_MAX_MEASURED_NODES, _MAX_MEASURED_EDGES = 10_000, 20_000
_LAGGED_TITLES = {
    "temporal": ("Temporal", "what predicts what at the next time"),
    "contemporaneous": ("Contemporaneous", "what goes together at one time, given the time before"),
    "between": ("Between subjects", "what goes together in the subjects' averages"),
}


@dataclass(frozen=True)
class ReportContent:
    """The contents of a page, independent of the result type.

    Attributes
    ----------
    summary : sequence of str
        Lines under the title.
    graphs : mapping from heading to Graph
        Drawn on one layout. All have the same ``names``.
    tables : mapping from heading to DataFrame
        Any columns. The search applies to ``name``, ``source`` and ``target``, and the threshold
        to ``weight`` and ``weight_*``. An index that is named or not of integers becomes a column.
    methods : str
    references : sequence of str
    differences : sequence of EdgeClass
        If not empty, drawn as an additional first picture.
    """

    summary: Sequence[str]
    graphs: Mapping[str, Graph]
    tables: Mapping[str, pd.DataFrame]
    methods: str
    references: Sequence[str]
    differences: Sequence[EdgeClass] = ()


@singledispatch
def build_content(result: object) -> ReportContent:
    raise TypeError(f"No report adapter is registered for {type(result).__name__}.")


@build_content.register
def _adapt_graph(graph: Graph) -> ReportContent:
    return ReportContent(
        summary=[],
        graphs={"": graph},
        tables={"Edges": graph.edges, "Nodes": _build_node_table(graph)},
        methods=graph.methods(),
        references=graph.references(),
    )


@build_content.register
def _adapt_comparison(result: Comparison | Varying) -> ReportContent:
    graphs = {_format_heading(result.by, key): graph for key, graph in result.graphs.items()}
    tables = {"Differences": result.edges}
    if isinstance(result, Comparison) and result.nodes is not None:
        tables["Strength tests"] = result.nodes.sort_values("p_value", kind="stable")
    tables["Edges"] = _stack_tables({heading: graph.edges for heading, graph in graphs.items()})
    if isinstance(result, Comparison) and result.joint_graphs:
        joint = zip(graphs, result.joint_graphs.values(), strict=True)
        tables["Jointly fitted edges"] = _stack_tables({key: graph.edges for key, graph in joint})
    return ReportContent(
        summary=[line.strip() for line in result.summary().splitlines()],
        graphs=graphs,
        tables={**tables, "Nodes": _stack_node_tables(graphs)},
        methods=result.methods(),
        references=result.references(),
        differences=classify_differences(result, [*graphs]),
    )


@build_content.register
def _adapt_lagged(result: Lagged) -> ReportContent:
    graphs = {_LAGGED_TITLES[key][0]: graph for key, graph in result.graphs.items()}
    edge_tables = {f"{heading} edges": graph.edges for heading, graph in graphs.items()}
    if result.subjects:
        edge_tables["Subjects' own edges"] = result.subject_edges
    return ReportContent(
        summary=["{}: {}.".format(*_LAGGED_TITLES[key]) for key in result.graphs],
        graphs=graphs,
        tables={**edge_tables, "Nodes": _stack_node_tables(graphs)},
        methods=result.methods(),
        references=result.references(),
    )


def allows_path_measures(graph: Graph) -> bool:
    """Return whether ``graph`` is small enough for the report to compute ``graph.nodes``."""
    return len(graph.names) <= _MAX_MEASURED_NODES and graph.n_edges <= _MAX_MEASURED_EDGES


def _format_heading(by: Any, key: Any) -> str:
    """Return, for example, "sex = F, arm = 2". ``by`` is a column name, several, or None."""
    columns = [*by] if isinstance(by, list | tuple) else ["group" if by is None else by]
    if isinstance(key, tuple) and len(key) == len(columns):
        return ", ".join(f"{column} = {value}" for column, value in zip(columns, key, strict=True))
    return f"{', '.join(map(str, columns))} = {key}"


def _build_node_table(graph: Graph) -> pd.DataFrame:
    """Return the node measures, strongest first. A very large graph has only the local ones."""
    if not allows_path_measures(graph):
        measures = compute_local_measures(graph.links, len(graph.names), graph.unsigned_nodes)
        table = pd.DataFrame(measures, pd.Index(graph.names, name="name"))
    else:
        # The column definitions on the page state what the warning about sampled paths does.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            table = graph.nodes
    return table.sort_values("strength", ascending=False, kind="stable").reset_index()


def _stack_node_tables(graphs: Mapping[str, Graph]) -> pd.DataFrame:
    return _stack_tables({heading: _build_node_table(graph) for heading, graph in graphs.items()})


def _stack_tables(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate edge or node tables, strongest first, with their keys in a ``graph`` column."""
    table = pd.concat(tables, names=["graph"]).reset_index("graph")
    column = "weight" if "weight" in table else "strength"
    return table.sort_values(column, key=abs, ascending=False, kind="stable", ignore_index=True)
