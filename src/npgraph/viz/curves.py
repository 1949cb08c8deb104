"""Curves: weights along a path, a selector's criterion, and ROC."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from npgraph.metrics.recovery import Roc
from npgraph.results import Graph, GraphPath
from npgraph.viz.layout import select_strongest_edges
from npgraph.viz.style import (
    FOREGROUND,
    LINE_COLOURS,
    NEUTRAL,
    POSITIVE,
    create_axes,
    escape_label,
    style_axes,
)

_AXIS_LABELS = {"n_edges": "number of edges", "ebic": "EBIC", "shift": "rows shifted"}
_MAX_LINES = 300


def plot_path(path: GraphPath, ax: Axes | None = None, *, label_count: int = 5) -> Axes:
    """Plot the 300 strongest edges' weights by penalty, labelling the top ``label_count``."""
    ax, densest = create_axes(ax), path[-1]
    edges, is_forest = select_strongest_edges(densest.links, _MAX_LINES), densest.penalty is None
    x = np.array([graph.n_edges for graph in path]) if is_forest else path.penalties
    if len(edges.weight):
        weights = np.array([graph.weights[edges[:2]] for graph in path])[:, ::-1]
        ax.plot(x, weights[:, label_count:], color=NEUTRAL, linewidth=0.5, alpha=0.5)
        for rank, (j, k) in enumerate([*zip(*edges[:2], strict=True)][::-1][:label_count]):
            label = escape_label(f"{densest.names[j]} – {densest.names[k]}")
            ax.plot(
                x, weights[:, rank], color=LINE_COLOURS[rank % len(LINE_COLOURS)], label=f" {label}"
            )
        if label_count:
            ax.legend(frameon=False, fontsize=8, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    if not is_forest:
        _format_penalty_axis(ax, x)
    return style_axes(ax, "number of edges" if is_forest else "penalty", densest.diagnostics.weight)


def plot_selection(graph: Graph, ax: Axes | None = None) -> Axes:
    """Plot the criterion by which the graph was selected, and draw_marker the selected value."""
    curve = graph.diagnostics.curve
    if curve is None:
        raise ValueError("graph has no selection curve. Estimate it without penalty.")
    ax, (parameter, criterion, *bounds) = create_axes(ax), curve.columns
    line_format = "o" if parameter == "shift" else "o-" if len(curve) <= 40 else "-"
    ax.plot(curve[parameter], curve[criterion], line_format, color=POSITIVE, markersize=3.5)
    for bound in bounds:
        ax.plot(curve[parameter], curve[bound], color=NEUTRAL, linestyle="dashed", label=bound)
        ax.set_ylim(0, 3 * np.max(curve[bound].to_numpy(), initial=1))
    if "threshold" in graph.diagnostics.settings:
        threshold = graph.diagnostics.settings["threshold"]
        ax.axhline(threshold, color=NEUTRAL, linestyle="dashed", label="threshold")
    draw_marker, selected = ax.axvline, graph.penalty if parameter == "penalty" else graph.n_edges
    if parameter == "shift":
        draw_marker, selected = ax.axhline, curve[criterion].min()  # type: ignore[assignment]
    draw_marker(
        selected or 0, color=FOREGROUND, linewidth=0.8, label=f"chosen: {graph.n_edges:,} edges"
    )
    if parameter == "penalty":
        _format_penalty_axis(ax, curve[parameter].to_numpy())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    ax.legend(frameon=False, fontsize=8)
    return style_axes(
        ax, _AXIS_LABELS.get(parameter, parameter), _AXIS_LABELS.get(criterion, criterion)
    )


def plot_roc(curves: Roc | Mapping[str, Roc], ax: Axes | None = None) -> Axes:
    """Plot one curve from `roc`, or a mapping from labels to curves."""
    ax = create_axes(ax, (4.2, 4.0))
    ax.plot([0, 1], [0, 1], color=NEUTRAL, linewidth=0.6, linestyle="dotted")
    curves = curves if isinstance(curves, Mapping) else {"": curves}
    for rank, (name, curve) in enumerate(curves.items()):
        ax.plot(
            curve.false_positive_rate,
            curve.true_positive_rate,
            color=LINE_COLOURS[rank % len(LINE_COLOURS)],
            linestyle=("solid", "dashed", "dashdot")[rank % 3],
            label=escape_label(f"{name} (area {curve.area:.3f})"),
        )
    ax.legend(edgecolor="white", framealpha=1, fontsize=8, loc="lower right")
    return style_axes(ax, "false positive rate", "true positive rate")


def _format_penalty_axis(ax: Axes, penalties: np.ndarray) -> None:
    """Invert the x axis, so that the edge count increases to the right."""
    if penalties.min() > 0 and penalties.max() > 3 * penalties.min():
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_inverted(True)
