"""The report's pictures: one shared layout, and each picture's edges, routes and colours.

Coordinates are in picture units, in which a node has radius `_NODE_RADIUS` and y points down.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from npgraph.core import Array, Edges, Name
from npgraph.results import Graph
from npgraph.viz.comparison import EdgeClass
from npgraph.viz.layout import MAX_DRAWN_EDGES, compute_positions, select_strongest_edges
from npgraph.viz.report.content import ReportContent, allows_path_measures
from npgraph.viz.report.tables import MAX_TABLE_ROWS, round_to_significant_digits
from npgraph.viz.routing import MAX_ROUTED_NODES, compute_offsets
from npgraph.viz.style import (
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    UNSIGNED,
    Groups,
    assign_edge_colours,
    assign_group_colours,
)
from npgraph.viz.user_layout import Layout, read_layout

_NODE_RADIUS, _MAX_EDGE_WIDTH, _NODE_SPACING = 11, 9, 120
_SIGN_LABELS = {POSITIVE: "positive", NEGATIVE: "negative", UNSIGNED: "no sign"}


def serialize_figures(
    content: ReportContent, groups: Groups | None, layout: Layout | None
) -> dict[str, Any]:
    """Return the layout and the pictures, in the form that ``assets/scene.js`` documents."""
    names = next(iter(content.graphs.values())).names
    user_points = read_layout(layout, names)
    points = _compute_shared_layout(content, names) if user_points is None else user_points
    scale = _compute_scale(points)
    points = (points * [scale, -scale]).round(1)
    colourings = {} if groups is None else {"group": _serialize_colouring(names, groups)}
    colourings["nothing"] = _serialize_colouring(names, None)
    pictures = [
        {
            "title": title,
            "weightLabel": graph.diagnostics.weight,
            "isDirected": graph.is_directed,
            "colourings": colourings | _assign_community_colours(graph),
            **_serialize_edges(_classify_signs(graph), points),
        }
        for title, graph in content.graphs.items()
    ]
    if content.differences:
        style = {"title": "Differences", "weightLabel": None, "isDirected": False}
        edges = _serialize_edges(content.differences, points)
        pictures.insert(0, {**style, "colourings": colourings, **edges})
    return {
        "points": [None if np.isnan(x) else (x, y) for x, y in points.tolist()],
        "layoutScale": scale,
        "isLayoutFixed": user_points is not None,
        "pictures": pictures,
        "nodeRadius": _NODE_RADIUS,
        "nodeSpacing": _NODE_SPACING,
        "maxEdgeWidth": _MAX_EDGE_WIDTH,
        "maxDrawnEdges": MAX_DRAWN_EDGES,
        "maxRoutedNodes": MAX_ROUTED_NODES,
    }


def _compute_shared_layout(content: ReportContent, names: tuple[Name, ...]) -> Array:
    parts = [graph.links for graph in content.graphs.values()]
    parts += [item.edges for item in content.differences if item.colour != NEUTRAL]
    union = Edges.concatenate([select_strongest_edges(edges) for edges in parts])
    # A pair that is in several graphs counts once, with its greatest strength.
    union = union.take(np.argsort(-np.abs(union.weight), kind="stable"))
    union = union.renumber_nodes(np.arange(len(names))).drop_duplicates(len(names))
    return compute_positions(names, union)


def _compute_scale(points: Array) -> float:
    """Return picture units per layout unit, so that the mean area per node is constant."""
    visible = points[np.isfinite(points[:, 0])]
    extent = np.ptp(visible, axis=0).max() if len(visible) else 0
    return float(_NODE_SPACING * max(len(visible), 12) ** 0.5 / (extent or 1))


def _classify_signs(graph: Graph) -> list[EdgeClass]:
    colours = assign_edge_colours(graph.links, graph.unsigned_nodes)
    return [
        EdgeClass(label, graph.links.take(colours == colour), colour)
        for colour, label in _SIGN_LABELS.items()
    ]


def _serialize_edges(classes: Sequence[EdgeClass], points: Array) -> dict[str, Any]:
    """Order the edges by priority: strongest first, and those in neutral grey last."""
    edges = Edges.concatenate([item.edges for item in classes])
    styles = np.repeat(np.arange(len(classes)), [len(item.edges.weight) for item in classes])
    is_neutral = np.array([item.colour == NEUTRAL for item in classes])
    order = np.lexsort((-np.abs(edges.weight), is_neutral[styles]))[:MAX_TABLE_ROWS]
    edges, clearances = edges.take(order), np.full(len(points), _NODE_RADIUS + 3.0)
    offsets = compute_offsets(points, edges, clearances + _MAX_EDGE_WIDTH / 2).round().astype(int)
    columns = [*edges[:2], round_to_significant_digits(edges.weight), styles[order], *offsets.T]
    return {
        "styles": [
            {"label": label, "colour": colour, "isDashed": is_dashed, "isMuted": colour == NEUTRAL}
            for label, _, colour, is_dashed in classes
        ],
        "edges": [*zip(*(column.tolist() for column in columns), strict=True)],
        "edgeCount": len(styles),
    }


def _assign_community_colours(graph: Graph) -> dict[str, Any]:
    if not graph.n_edges or not allows_path_measures(graph):
        return {}
    communities = graph.nodes.community[graph.nodes.degree > 0]
    return {"community": _serialize_colouring(graph.names, communities.map("community {}".format))}


def _serialize_colouring(names: tuple[Name, ...], groups: Groups | None) -> dict[str, Any]:
    colours, legend = assign_group_colours(names, groups)
    return {"colours": colours, "legend": [*legend.items()]}
