"""Label placement: beside its node, overlapping no node, label or legend, or else omitted."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import withStroke
from matplotlib.textpath import text_to_path

from npgraph.core import Array
from npgraph.viz.style import FOREGROUND, escape_label

_DIRECTIONS = np.array(
    [(0, 1), (0, -1), (1, 0), (-1, 0), (0.8, 0.8), (-0.8, 0.8), (0.8, -0.8), (-0.8, -0.8)]
)


def position_labels(
    ax: Axes, points: Array, labels: Sequence[object], radii: Array, font_size: float
) -> None:
    """Draw ``labels`` in order of priority. ``radii`` and ``font_size`` are in points."""
    points_per_pixel, font = 72 / ax.figure.dpi, FontProperties(size=font_size)
    centres = obstacles = ax.transData.transform(points) * points_per_pixel
    half_sizes = np.column_stack([radii, radii])
    if (legend := ax.get_legend()) is not None:
        corners = legend.get_window_extent().get_points() * points_per_pixel
        obstacles = np.vstack([obstacles, corners.mean(axis=0)])
        half_sizes = np.vstack([half_sizes, np.diff(corners, axis=0) / 2])
    for point, centre, label, radius in zip(points, centres, labels, radii, strict=True):
        text = escape_label(label, 28)
        width, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
        half_size = np.array([width + 2, font_size * 1.1]) / 2
        offsets = _DIRECTIONS * (radius + 0.5) + np.sign(_DIRECTIONS) * half_size
        gaps = (np.abs(centre + offsets[:, None] - obstacles) - half_size - half_sizes).max(axis=2)
        is_free = (gaps >= -0.3 * radius).all(axis=1) & (gaps[:, len(points) :] >= 0).all(axis=1)
        if not is_free.any():
            continue
        # Choose the free direction that is furthest from the obstacles.
        costs = (1 / (2 + np.abs(gaps))).sum(axis=1)
        offset = offsets[np.where(is_free, costs, np.inf).argmin()]
        annotation = ax.annotate(text, tuple(point), tuple(offset), textcoords="offset points")
        annotation.set(ha="center", va="center", fontsize=font_size, color=FOREGROUND)
        annotation.set_path_effects([withStroke(linewidth=2, foreground="white")])
        obstacles = np.vstack([obstacles, centre + offset])
        half_sizes = np.vstack([half_sizes, half_size])
