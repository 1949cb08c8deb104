"""Figures of a graph's accuracy: by bootstrap, and at planned sample sizes."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from npgraph.core import check_count, resolve_option
from npgraph.results import Graph
from npgraph.results.draws import MIN_CORRELATION
from npgraph.viz.style import (
    FOREGROUND,
    LINE_COLOURS,
    NEUTRAL,
    UNGROUPED,
    create_axes,
    escape_label,
    style_axes,
)


def plot_case_dropping(graph: Graph, ax: Axes | None = None) -> Axes:
    """Plot how each node measure of a graph from `bootstrap` holds up as rows are dropped."""
    table = graph.get_draws().dropping.set_index("dropped")
    ax = _plot_columns(table, ax)
    ax.axhline(MIN_CORRELATION, color=NEUTRAL, linestyle="dashed")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return style_axes(ax, "rows dropped", "correlation that 95% of draws exceed")


def plot_sample_sizes(plan: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the table from `plan_sample_size`."""
    return style_axes(_plot_columns(plan.set_index("n").sort_index(), ax), "rows", "")


def _plot_columns(table: pd.DataFrame, ax: Axes | None) -> Axes:
    ax = create_axes(ax)
    for (name, column), colour in zip(table.items(), LINE_COLOURS, strict=False):
        ax.plot(column, "o-", color=colour, markersize=3.5, label=str(name).replace("_", " "))
    ax.set_ylim(table.to_numpy().min(initial=0), 1.02)
    ax.legend(frameon=False, fontsize=8)
    return ax


def plot_difference_tests(
    graph: Graph, measure: str = "weight", ax: Axes | None = None, *, max_count: int = 30
) -> Axes:
    """Mark which of the largest edges, or nodes, of a graph from `bootstrap` differ in pairs.

    ``measure`` is "weight" for edges, or a node measure such as "strength". As in bootnet, the
    tests are not adjusted for their number.
    """
    draws, count = graph.get_draws(), check_count("max_count", max_count, 2)
    resolve_option("measure", measure, {"weight": None, **draws.bounds})
    if measure == "weight":
        table = graph.edges.head(count).sort_values("weight", ascending=False)
        items = [*zip(table.source, table.target, strict=True)]
        labels = [f"{source} – {target}" for source, target in items]
        results = (graph.edge_difference(*pair) for pair in combinations(items, 2))
    else:
        labels = [*graph.nodes[measure].nlargest(count).index]
        results = (graph.node_difference(*pair, measure) for pair in combinations(labels, 2))
    if not labels:
        raise ValueError("graph has no edges to test.")
    differs = np.zeros((len(labels),) * 2)
    differs[np.triu_indices(len(labels), 1)] = [not one.low <= 0 <= one.high for one in results]
    ax, colours = create_axes(ax, (2.2 + 0.17 * len(labels),) * 2), ["white", UNGROUPED, FOREGROUND]
    cells = 1 + differs + differs.T - np.eye(len(labels))
    ax.pcolormesh(cells, cmap=ListedColormap(colours), vmin=0, vmax=2, edgecolors="white", lw=0.3)
    ticks = np.arange(len(labels)) + 0.5, [*map(escape_label, labels)]
    ax.set_xticks(*ticks, fontsize=7, rotation=90)
    ax.set_yticks(*ticks, fontsize=7)
    ax.set(aspect="equal", ylim=(len(labels), 0), frame_on=False)
    handle = Patch(color=FOREGROUND, label=f"differ in {measure} ({draws.confidence:.0%} interval)")
    ax.legend(handles=[handle], frameon=False, fontsize=8, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
