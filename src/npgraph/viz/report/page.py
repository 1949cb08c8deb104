"""Assembly of the report: data, style sheet and scripts are inlined, so that it works offline."""

import base64
import io
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib.figure import Figure

from npgraph.core.names import escape_cell
from npgraph.results import Graph, Varying
from npgraph.viz.curves import plot_selection
from npgraph.viz.figure import build_figure
from npgraph.viz.report.content import ReportContent, build_content
from npgraph.viz.report.figures import serialize_figures
from npgraph.viz.report.tables import serialize_table, summarise_groups
from npgraph.viz.style import Groups, get_group_labels
from npgraph.viz.user_layout import Layout


def render_report(
    result: object,
    *,
    groups: Groups | None = None,
    layout: Layout | None = None,
    title: str = "npgraph report",
) -> str:
    """Return the HTML page of a graph, or of a result that holds several.

    ``groups`` and ``layout`` are as in `plot_graph`.
    """
    content = build_content(result)
    graphs, first_graph = content.graphs, next(iter(content.graphs.values()))
    names, labels = [*map(str, first_graph.names)], get_group_labels(first_graph.names, groups)
    group_by_name = {name: label for name, label in zip(names, labels, strict=True) if label}
    group_tables = {
        heading: summarise_groups(graph, group_by_name)
        for heading, graph in graphs.items()
        if group_by_name
    }
    tables = [
        serialize_table(heading, table, group_by_name)
        for heading, table in {**content.tables, **_stack_group_tables(group_tables)}.items()
    ]
    data = {
        "names": names,
        "groups": labels,
        "tables": tables,
        "escapedCells": _escape_cells(names, tables),
        **serialize_figures(content, groups, layout),
    }
    return _load_template().render(
        read_asset=lambda name: (files("npgraph.viz") / "assets" / name).read_text("utf-8"),
        title=title,
        content=content,
        data=data,
        notes=_collect_notes(content),
        group_totals={heading: table.iloc[-1] for heading, table in group_tables.items()},
        chart=_encode_figure(build_figure(result)) if isinstance(result, Varying) else None,
        curves={heading: _render_selection_curve(graph) for heading, graph in graphs.items()},
    )


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("npgraph.viz", "assets"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["thousands"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def _stack_group_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    if not tables:
        return {}
    table = pd.concat(tables, names=["graph"]).droplevel(1)
    return {"Groups": table.reset_index(drop=len(tables) == 1)}


def _collect_notes(content: ReportContent) -> list[str]:
    """Return each note once, prefixed by the headings of its graphs unless it applies to all."""
    headings_by_note: dict[str, list[str]] = {}
    for heading, graph in content.graphs.items():
        for note in dict.fromkeys(graph.diagnostics.format_notes()):
            headings_by_note.setdefault(note, []).append(heading)
    return [
        note if len(headings) == len(content.graphs) else f"{'; '.join(headings)}: {note}"
        for note, headings in headings_by_note.items()
        if note not in content.summary
    ]


def _escape_cells(names: list[str], tables: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """Pair each text that a spreadsheet would run as a formula with its escaped form."""
    texts = {*names}
    for table in tables:
        texts.update(table["columns"])
        for index, kind in enumerate(table["kinds"]):
            if kind in ("node", "text"):
                texts.update(row[index] or "" for row in table["rows"])
    return [(text, escaped) for text in sorted(texts) if (escaped := escape_cell(text)) != text]


def _render_selection_curve(graph: Graph) -> str | None:
    """Return the selection curve as base64-encoded SVG, or None if the graph has none."""
    if graph.diagnostics.curve is None or not len(graph.diagnostics.curve):
        return None
    figure = Figure((5.2, 3.4), layout="constrained")
    plot_selection(graph, figure.add_subplot())
    return _encode_figure(figure)


def _encode_figure(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()
