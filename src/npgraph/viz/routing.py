"""Edge routing: an edge that passes behind a node looks like two edges, so it is bent around it.

Each edge is a cubic Bézier curve. Its inner control points are one third and two thirds along the
chord, displaced along the chord's normal by two offsets.
"""

import math
from itertools import product

import numpy as np

from npgraph.core import Array, Edges
from npgraph.runtime import inner_kernel, kernel

MAX_ROUTED_NODES, _MAX_ROUTED_EDGES = 150, 3000  # A larger drawing has too little free space.
_OFFSETS = np.array([*product(np.arange(-20, 21) * 0.6, repeat=2)])  # in units of the clearance
_OFFSETS = _OFFSETS[np.argsort(abs(_OFFSETS).sum(axis=1) + np.ptp(_OFFSETS, axis=1), kind="stable")]


def compute_offsets(points: Array, edges: Edges, clearances: Array) -> Array:
    """Return edges × 2 offsets that keep each curve ``clearances[j]`` from each node j.

    Two edges of opposite direction are bent apart.
    """
    d, is_visible, unit = len(points), np.isfinite(points[:, 0]), clearances.mean()
    has_reverse = np.isin(
        edges.compute_keys(d), Edges(edges.second, edges.first, edges.weight).compute_keys(d)
    )
    offsets = np.outer(has_reverse, [unit, unit])
    if is_visible.sum() <= MAX_ROUTED_NODES and len(offsets) <= _MAX_ROUTED_EDGES:
        chords = np.hstack([points[edges.first], points[edges.second]])
        obstacles = np.column_stack([points, clearances])[is_visible]
        _search_offsets(chords, obstacles, unit * _OFFSETS, offsets)
    return offsets


def sample_curves(points: Array, edges: Edges, offsets: Array, sample_count: int) -> Array:
    """Return edges × ``sample_count`` × 2 coordinates along the curves."""
    starts, t = points[edges.first], np.linspace(0, 1, sample_count)
    chords = points[edges.second] - starts
    normals = chords[:, ::-1] * [-1, 1] / np.maximum(np.hypot(*chords.T), 1e-9)[:, None]
    heights = offsets @ [3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t)]
    return starts[:, None] + t[:, None] * chords[:, None] + heights[..., None] * normals[:, None]


@kernel
def _search_offsets(chords: Array, obstacles: Array, candidates: Array, offsets: Array) -> None:
    """Add to ``offsets`` the first candidate that clears all obstacles, or else the best one."""
    for edge in range(len(chords)):
        base, best = offsets[edge, 0], -np.inf
        for first, second in candidates:
            distance = _compute_min_clearance(
                chords[edge], base + first, base + second, obstacles, best
            )
            if distance > best:
                best, offsets[edge, 0], offsets[edge, 1] = distance, base + first, base + second
            if best >= 1:
                break


@inner_kernel
def _compute_min_clearance(
    chord: Array, first_offset: float, second_offset: float, obstacles: Array, cutoff: float
) -> float:
    """Return the curve's distance from the nearest other node, in clearances, up to 1.

    The search stops as soon as the distance is at most ``cutoff``.
    """
    x, y, dx, dy = chord[0], chord[1], chord[2] - chord[0], chord[3] - chord[1]
    length, minimum = math.sqrt(dx * dx + dy * dy), 1.0
    for node_x, node_y, clearance in obstacles:
        is_endpoint = (node_x == x and node_y == y) or (node_x == chord[2] and node_y == chord[3])
        if is_endpoint or not length:
            continue
        parallel = ((node_x - x) * dx + (node_y - y) * dy) / length
        normal = ((node_y - y) * dx - (node_x - x) * dy) / length
        for step in range(-12, 13):  # The position along the chord is linear in t.
            t = min(1.0, max(0.0, (parallel + clearance * step / 12) / length))
            height = 3 * t * (1 - t) * (first_offset * (1 - t) + second_offset * t)
            minimum = min(minimum, math.hypot(t * length - parallel, height - normal) / clearance)
        if minimum <= cutoff:
            break
    return minimum
