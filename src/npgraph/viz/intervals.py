"""Dot plots of node measures and of edge weights, with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from npgraph.core import check_count, resolve_option
from npgraph.results import Graph
from npgraph.viz.style import FOREGROUND, NEUTRAL, Groups, create_axes, escape_label, style_axes


def plot_centrality(
    graph: Graph,
    measure: str = "strength",
    ax: Axes | None = None,
    *,
    max_count: int = 40,
    groups: Groups | None = None,
) -> Axes:
    """Draw the ``max_count`` nodes that are highest in a column of ``graph.nodes``.

    With ``groups``, the measure may also be one of `Graph.compute_bridge_centrality`.
    """
    table = graph.nodes
    table = table if groups is None else table.join(graph.compute_bridge_centrality(groups))
    resolve_option("measure", measure, dict(table.items()))
    table = table.nlargest(check_count("max_count", max_count, 1), measure)
    bounds = table.reindex(columns=[f"{measure}_low", f"{measure}_high"])
    return _plot_estimates(ax, table[measure], bounds, measure.replace("_", " "), len(graph.names))


def plot_intervals(graph: Graph, ax: Axes | None = None, *, max_count: int = 40) -> Axes:
    """Draw the weights of the ``max_count`` strongest edges with their intervals."""
    if "low" not in graph.evidence:
        raise ValueError("plot_intervals needs a graph from select='fdr' or from bootstrap.")
    table = graph.edges.head(check_count("max_count", max_count, 1)).sort_values(
        "weight", ascending=False
    )
    table.index = [
        f"{source} – {target}" for source, target in zip(table.source, table.target, strict=True)
    ]
    return _plot_estimates(
        ax, table.weight, table[["low", "high"]], graph.diagnostics.weight, graph.n_edges
    )


def _plot_estimates(
    ax: Axes | None, values: pd.Series, bounds: pd.DataFrame, label: str, total_count: int
) -> Axes:
    ax, y = create_axes(ax, (5.0, 1 + 0.17 * len(values))), -np.arange(len(values))
    ax.axvline(0, color=NEUTRAL, linewidth=0.6)
    ax.hlines(y, *bounds.to_numpy(float).T, color=NEUTRAL, linewidth=2)
    ax.plot(values.to_numpy(), y, "o", color=FOREGROUND, markersize=4)
    ax.set_yticks(y, [escape_label(name) for name in values.index], fontsize=8)
    ax.set_ylim(-len(values), 1)
    if len(values) < total_count:
        label += f" ({len(values)} largest of {total_count:,})"
    return style_axes(ax, label, "")
