"""Figures of the differences between graphs, in which each class of edges has its own style."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from npgraph.core import Edges, locate_names
from npgraph.results import Comparison, Graph, Varying
from npgraph.viz.canvas import Canvas, build_line_handle, build_marker_handle
from npgraph.viz.layout import select_strongest_edges
from npgraph.viz.network import compute_figure_size
from npgraph.viz.style import NEGATIVE, NEUTRAL, POSITIVE, Groups, assign_group_colours, create_axes
from npgraph.viz.user_layout import Layout


class EdgeClass(NamedTuple):
    """Edges that share a legend entry."""

    label: str
    edges: Edges
    colour: str
    is_dashed: bool = False


def plot_comparison(
    first: Graph,
    second: Graph,
    ax: Axes | None = None,
    *,
    titles: tuple[str, str] = ("first", "second"),
    groups: Groups | None = None,
    layout: Layout | None = None,
    labels: bool = True,
) -> Axes:
    """Draw two graphs of the same variables on one layout, marking the edges that only one has.

    These differences are not tested, and chance alone gives many. `compare` tests them.
    """
    indices = np.array(locate_names(second.names, first.names, "second"))
    second_edges, d = second.links.renumber_nodes(indices), len(first.names)
    is_in_second = np.isin(first.links.compute_keys(d), second_edges.compute_keys(d))
    is_in_first = np.isin(second_edges.compute_keys(d), first.links.compute_keys(d))
    classes = [
        EdgeClass("both", first.links.take(is_in_second), NEUTRAL),
        EdgeClass(f"only {titles[0]}", first.links.take(~is_in_second), POSITIVE),
        EdgeClass(f"only {titles[1]}", second_edges.take(~is_in_first), NEGATIVE, is_dashed=True),
    ]
    title = "edges (differences are untested)"
    return _draw_edge_classes(ax, first, classes, title, groups, layout, labels)


def plot_differences(
    comparison: Comparison | Varying,
    ax: Axes | None = None,
    *,
    groups: Groups | None = None,
    layout: Layout | None = None,
    labels: bool = True,
) -> Axes:
    """Draw the groups' edges in grey, and in colour those whose difference is significant."""
    graph = next(iter(comparison.graphs.values()))
    classes = classify_differences(comparison, [*map(str, comparison.graphs)])
    title = f"overall p = {comparison.p_value:.2g}\nfalse discovery rate {comparison.level:g}"
    return _draw_edge_classes(ax, graph, classes, title, groups, layout, labels)


def classify_differences(
    comparison: Comparison | Varying, titles: Sequence[str]
) -> list[EdgeClass]:
    """Partition the tested pairs by outcome. A pair's weight is its greatest absolute weight.

    ``titles`` names the graphs in the legend.
    """
    graph, table = next(iter(comparison.graphs.values())), comparison.edges
    weights = table.filter(regex="^weight_").to_numpy(float)
    sources = np.array(locate_names(table.source, graph.names, "source"), int)
    targets = np.array(locate_names(table.target, graph.names, "target"), int)
    edges = Edges(sources, targets, np.abs(weights).max(axis=1))
    differs = table.q_value.to_numpy() <= comparison.level
    unchanged = EdgeClass("no difference shown", edges.take(~differs), NEUTRAL)
    if len(titles) != 2:
        return [unchanged, EdgeClass("differs", edges.take(differs), NEGATIVE)]
    is_higher = weights[:, 0] > weights[:, 1]
    return [
        unchanged,
        EdgeClass(f"higher in {titles[0]}", edges.take(differs & is_higher), POSITIVE),
        EdgeClass(f"higher in {titles[1]}", edges.take(differs & ~is_higher), NEGATIVE, True),
    ]


def _draw_edge_classes(
    ax: Axes | None,
    graph: Graph,
    classes: list[EdgeClass],
    title: str,
    groups: Groups | None,
    layout: Layout | None,
    labels: bool,
) -> Axes:
    union = select_strongest_edges(Edges.concatenate([item.edges for item in classes]))
    canvas = Canvas(create_axes(ax, compute_figure_size(graph)), graph.names, union, layout)
    colours, legend = assign_group_colours(graph.names, groups)
    styles = {False: "solid", True: (0, (3, 1.5))}
    handles = [
        build_line_handle(f"{label} ({len(edges.weight):,})", colour, 1.8, ls=styles[is_dashed])
        for label, edges, colour, is_dashed in classes
    ]
    canvas.draw_nodes(colours)
    canvas.draw_legend(handles + [build_marker_handle(*entry) for entry in legend.items()], title)
    for _, edges, colour, is_dashed in classes:
        width = (1.0 if colour == NEUTRAL else 1.8) * canvas.scale
        canvas.draw_edges(select_strongest_edges(edges), colour, width, 0.9, ls=styles[is_dashed])
    if labels:
        canvas.draw_labels(union)
    return canvas.ax
