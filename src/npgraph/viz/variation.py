"""Figures of how weights vary: along a column, and between subjects."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from npgraph.core import check_count, resolve_option
from npgraph.results import Lagged, Varying
from npgraph.viz.style import (
    FOREGROUND,
    LINE_COLOURS,
    NEUTRAL,
    POSITIVE,
    create_axes,
    escape_label,
    style_axes,
)

_MAX_LINES = 300
_MIN_LOG_RATIO = 99


def plot_changes(varying: Varying, ax: Axes | None = None, *, label_count: int = 6) -> Axes:
    """Plot each edge's weight along the column. Those that change most surely are labelled."""
    ax, table = create_axes(ax), varying.edges.head(_MAX_LINES)
    points = pd.Index([*varying.graphs])
    order = np.argsort(
        x := points if points.dtype.kind in "if" else pd.to_datetime(points, format="ISO8601")
    )
    weights = table[[f"weight_{point}" for point in varying.graphs]].to_numpy(float)[:, order]
    count = min(check_count("label_count", label_count, 0), len(varying.differences))
    ax.axhline(0, color=FOREGROUND, linewidth=0.6)
    ax.plot(x[order], weights[count:].T, color=NEUTRAL, linewidth=0.5, alpha=0.5)
    for rank, edge in enumerate(table.head(count).itertuples()):
        label = escape_label(f" {edge.source} – {edge.target}")
        ax.plot(
            x[order],
            weights[rank],
            "o-",
            color=LINE_COLOURS[rank % len(LINE_COLOURS)],
            label=label,
            ms=3,
        )
    title = f"{len(varying.differences):,} edge(s) change; overall p = {varying.p_value:.2g}"
    if count:
        ax.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    if isinstance(x, pd.DatetimeIndex):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif (x > 0).sum() > 1 and x.min() >= 0 and x.max() > _MIN_LOG_RATIO * x[x > 0].min():
        ax.set_xscale("symlog", linthresh=x[x > 0].min())  # for doses
    ax.set_title(title, fontsize=10)
    return style_axes(ax, varying.by, "partial correlation")


def plot_subjects(
    lagged: Lagged, graph: str = "temporal", ax: Axes | None = None, *, max_count: int = 20
) -> Axes:
    """Plot each subject's weight on the ``max_count`` strongest edges of a pooled ``graph``."""
    pooled = resolve_option("graph", graph, dict([*lagged.graphs.items()][:2]))
    edges, own = pooled.edges.head(check_count("max_count", max_count, 1)), lagged.subject_edges
    own = own[own.graph == graph].merge(edges[["source", "target"]].reset_index())
    ax, arrow = create_axes(ax, (5.0, 1.2 + 0.22 * len(edges))), "→" if pooled.is_directed else "–"
    ax.axvline(0, color=NEUTRAL, linewidth=0.6)
    ax.plot(own.weight, -own["index"], "|", color=POSITIVE, alpha=0.5, label="subjects")
    ax.plot(edges.weight, -edges.index, "o", color=FOREGROUND, markersize=4, label="pooled")
    labels = [escape_label(f"{edge.source} {arrow} {edge.target}") for edge in edges.itertuples()]
    ax.set_yticks(-edges.index, labels, fontsize=8)
    ax.legend(frameon=False, fontsize=8, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return style_axes(ax, pooled.diagnostics.weight, "")
