"""The node-link figure of one graph."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from npgraph.core import Array, check_number, resolve_option
from npgraph.results import Graph
from npgraph.viz.canvas import Canvas, build_line_handle, build_marker_handle
from npgraph.viz.layout import select_strongest_edges
from npgraph.viz.style import (
    FOREGROUND,
    NEGATIVE,
    POSITIVE,
    UNSIGNED,
    Groups,
    assign_edge_colours,
    assign_group_colours,
    create_axes,
)
from npgraph.viz.user_layout import Layout


def compute_figure_size(graph: Graph) -> tuple[float, float]:
    side = float(np.clip(1.1 * np.sqrt(len(graph.names)), 5, 10))
    return side, side


def plot_graph(
    graph: Graph,
    ax: Axes | None = None,
    *,
    groups: Groups | None = None,
    layout: Layout | None = None,
    labels: bool = True,
    size: str | None = None,
    color: str | None = None,
    rings: bool = False,
    least: float = 0,
) -> Axes:
    """Draw a graph: sign by colour, strength by width. Edges are routed around nodes.

    A large graph shows its 5,000 strongest edges and labels its nodes of greatest strength.

    Parameters
    ----------
    groups : mapping from name to group, optional
        Colours the nodes.
    layout : mapping from name to (x, y), DataFrame or path, optional
        By default that of `layout`. A DataFrame has the names as its index or first column, and
        columns ``x`` and ``y``. A path names a CSV file of such a table, as a report saves it.
        Variables that it omits are not drawn.
    labels : bool
    size, color : str, optional
        Columns of ``graph.nodes``, such as "strength" and "community", to show on the nodes.
    rings : bool
        Fill a ring around each node by its predictability.
    least : float
        The smallest absolute weight to draw. The nodes keep their positions.
    """
    ax, strongest = create_axes(ax, compute_figure_size(graph)), select_strongest_edges(graph.links)
    canvas = Canvas(ax, graph.names, strongest, layout)
    edges = strongest.take(np.abs(strongest.weight) >= check_number("least", least, 0))
    strengths, colours = np.abs(edges.weight), assign_edge_colours(edges, graph.unsigned_nodes)
    max_strength = strengths.max(initial=1e-9)

    def compute_width(strengths: Any) -> Any:
        return 0.15 + 4.5 * canvas.scale * strengths / max_strength

    signs = {POSITIVE: "+", NEGATIVE: "−", UNSIGNED: ""}
    samples = [
        (colour, strengths[colours == colour].max()) for colour in signs if colour in colours
    ]
    samples[1:1] = [(colour, value / 3) for colour, value in samples[:1]]
    handles = [
        build_line_handle(f"{signs[colour]}{value:.2f}", colour, compute_width(value))
        for colour, value in samples
    ]
    title = graph.diagnostics.weight if handles else "no edges"
    title += "\n(arrows lead to the next time;\na circle, to the same variable)" * graph.is_directed
    if len(strengths) < graph.n_edges:
        title += f"\n({len(strengths):,} strongest of {graph.n_edges:,} edges)"
    if least:
        title += f"\n(strength {least:g} or more)"
    canvas.draw_legend(handles + _draw_nodes(canvas, graph, groups, size, color, rings), title)
    draw = canvas.draw_arrows if graph.is_directed else canvas.draw_edges
    draw(edges, colours, compute_width(strengths), 0.25 + 0.7 * strengths / max_strength)
    if labels:
        canvas.draw_labels(edges)
    return ax


def _draw_nodes(
    canvas: Canvas,
    graph: Graph,
    groups: Groups | None,
    size: str | None,
    color: str | None,
    rings: bool,
) -> list[Line2D]:
    """Draw the nodes, and return their legend handles."""
    if color and groups is not None:
        raise ValueError(f"groups and color={color!r} both colour the nodes. Pass only one.")
    groups = graph.nodes.community[graph.nodes.degree > 0] if color == "community" else groups
    colours, legend = assign_group_colours(graph.names, groups)
    handles = [
        build_marker_handle(f"community {name}" if color and name.isdigit() else name, colour)
        for name, colour in legend.items()
    ]
    if color and color != "community":
        shares, ticks = _scale_measure(graph, "color", color)
        colormap = colormaps["viridis"]
        colours = [to_hex(rgba) for rgba in colormap(shares)]
        handles += [build_marker_handle(text, to_hex(colormap(share))) for share, text in ticks]
    if size:
        shares, ticks = _scale_measure(graph, "size", size)
        canvas.radii = canvas.scale * np.sqrt(12 + 90 * shares)
        handles += [
            build_marker_handle(text, "white", 2 * canvas.scale * (12 + 90 * share) ** 0.5)
            for share, text in ticks
        ]
    canvas.draw_nodes(colours, graph.nodes.predictability.to_numpy() if rings else None)
    ring_style = {"marker": "o", "markersize": 8, "mfc": "none", "mew": 2}
    return (
        handles + [build_line_handle("ring: predictability", FOREGROUND, 0, **ring_style)] * rings
    )


def _scale_measure(
    graph: Graph, argument: str, measure: str
) -> tuple[Array, list[tuple[float, str]]]:
    """Return ``measure`` scaled to [0, 1], and legend labels for 0 and 1."""
    values = resolve_option(argument, measure, dict(graph.nodes.items())).to_numpy(float)
    ticks = [(0.0, f"{measure} {values.min():.3g}"), (1.0, f"{measure} {values.max():.3g}")]
    return (values - values.min()) / (np.ptp(values) or 1), ticks
