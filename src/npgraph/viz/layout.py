"""Node positions: a force-directed layout that depends on names and edges, not on column order."""

import math

import numpy as np

from npgraph.core import Array, Edges, Name
from npgraph.results import Graph
from npgraph.runtime import kernel

MAX_DRAWN_EDGES = 5000
_MAX_ISOLATED_NODES = 60


def layout(graph: Graph) -> dict[Name, tuple[float, float]]:
    """Return positions by name, to reuse or adjust and pass as ``layout``."""
    points = compute_positions(graph.names, select_strongest_edges(graph.links))
    positions = zip(graph.names, points.tolist(), strict=True)
    return {name: (x, y) for name, (x, y) in positions if not math.isnan(x)}


def select_strongest_edges(edges: Edges, max_count: int = MAX_DRAWN_EDGES) -> Edges:
    """Return the ``max_count`` strongest edges in drawing order, which is weakest first."""
    return edges.take(np.argsort(np.abs(edges.weight), kind="stable")[-max_count:])


def compute_positions(names: tuple[Name, ...], edges: Edges) -> Array:
    """Return d × 2 coordinates, with the connected nodes in the unit square.

    Isolated nodes are in rows below it. If there are more than 60, their coordinates are NaN.
    """
    edges = edges.take(edges.first != edges.second)
    name_order = np.argsort([str(name) for name in names])
    is_connected = np.isin(name_order, np.concatenate(edges[:2]))
    connected, isolated = name_order[is_connected], name_order[~is_connected]
    points = np.full((len(names), 2), np.nan)
    if len(connected):
        points[connected] = _run_force_layout(
            len(connected), edges.restrict_to(connected, len(names))
        )
    if len(isolated) <= _MAX_ISOLATED_NODES:
        column_count = max(8, math.isqrt(len(names)))
        row, column = np.divmod(np.arange(len(isolated)), column_count)
        points[isolated] = np.column_stack([column + 0.5, -0.7 - 0.55 * row]) / column_count
    return points


def _run_force_layout(node_count: int, edges: Edges) -> Array:
    edges = edges.take(np.argsort(edges.compute_keys(node_count)))
    # Rounded, so that a solver's last digits cannot change the layout.
    strengths = np.abs(edges.weight).round(3) + 1e-3
    attraction = (strengths / strengths.mean()) ** (2 if len(strengths) > 2.5 * node_count else 1)
    attraction *= 2 * node_count / len(strengths) / attraction.mean()
    extent = node_count**0.5
    x, y = np.random.default_rng(0).normal(size=(2, node_count)).astype(np.float32) * extent
    for temperature in np.linspace(1, 0.02, 600 if node_count < 5000 else 150) ** 2:
        _apply_forces(x, y, edges.first, edges.second, attraction, temperature * extent / 3)
    points = np.column_stack([x, y]).astype(float)
    points -= points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    radii = np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
    max_radius = 2 * np.median(radii)
    points *= max_radius * np.tanh(radii / max_radius) / radii  # Outliers must not set the scale.
    points -= points.min(axis=0)
    return points / np.maximum(points.max(axis=0), 0.6 * points.max())


@kernel
def _apply_forces(
    x: Array, y: Array, first: Array, second: Array, attraction: Array, max_step: float
) -> None:
    """Run one Fruchterman–Reingold iteration, with gravity to keep the components together."""
    force_x, force_y, epsilon = -0.6 * x, -0.6 * y, np.float32(1e-4)
    for j in range(len(x)):
        total_x = total_y = np.float32(0)
        for k in range(len(x)):
            dx, dy = x[j] - x[k], y[j] - y[k]
            repulsion = np.float32(1) / (dx * dx + dy * dy + epsilon)
            repulsion += repulsion * repulsion  # The short-range term leaves space for labels.
            total_x, total_y = total_x + dx * repulsion, total_y + dy * repulsion
        force_x[j] += total_x
        force_y[j] += total_y
    for edge in range(len(attraction)):
        j, k = first[edge], second[edge]
        dx, dy = x[j] - x[k], y[j] - y[k]
        force = 0.5 * attraction[edge] * math.sqrt(dx * dx + dy * dy)
        force_x[j], force_y[j] = force_x[j] - dx * force, force_y[j] - dy * force
        force_x[k], force_y[k] = force_x[k] + dx * force, force_y[k] + dy * force
    for j in range(len(x)):
        step = min(0.3, max_step / (math.sqrt(force_x[j] ** 2 + force_y[j] ** 2) + 1e-9))
        x[j] += step * force_x[j]
        y[j] += step * force_y[j]
