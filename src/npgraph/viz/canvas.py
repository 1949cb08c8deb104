"""Matplotlib artists of a network figure: nodes, legend, edges and labels, drawn in that order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from npgraph.core import Array, Edges, Name
from npgraph.viz.labels import position_labels
from npgraph.viz.layout import compute_positions
from npgraph.viz.routing import compute_offsets, sample_curves
from npgraph.viz.style import FOREGROUND, UNGROUPED, escape_label
from npgraph.viz.user_layout import Layout, read_layout

_MAX_LABELS = 130
_RING_WIDTH = 3.0  # points


def build_line_handle(label: str, colour: str, width: float, **style: Any) -> Line2D:
    return Line2D([], [], color=colour, linewidth=width, label=escape_label(label), **style)


def build_marker_handle(label: str, colour: str, size: float = 8) -> Line2D:
    return build_line_handle(label, colour, 0, marker="o", markersize=size, mec=FOREGROUND, mew=0.6)


class Canvas:
    """Axes with a position for each node. Marker sizes decrease as the node count grows."""

    def __init__(self, ax: Axes, names: tuple[Name, ...], edges: Edges, layout: Layout | None):
        self.ax, self.names = ax, names
        points = read_layout(layout, names)
        self.points = compute_positions(names, edges) if points is None else points
        is_connected = np.isin(np.arange(len(names)), edges[:2])
        self.hides_edges = np.isnan(self.points[is_connected]).any()
        self.visible_nodes = np.flatnonzero(np.isfinite(self.points[:, 0]))
        self.scale = float(np.clip((50 / max(1, len(self.visible_nodes))) ** 0.35, 0.25, 1))
        self.radii = np.full(len(names), 6 * self.scale)  # points

    def draw_nodes(self, colours: Sequence[Any], ring_shares: Array | None = None) -> None:
        """Draw the nodes, and rings that ``ring_shares`` (0 to 1) fill clockwise from the top."""
        nodes = self.visible_nodes
        x, y = self.points[nodes].T
        markers = self.ax.scatter(x, y, s=4 * self.radii[nodes] ** 2, c=np.array(colours)[nodes])
        markers.set(edgecolor=FOREGROUND, linewidth=0.6 * self.scale, zorder=3, clip_on=False)
        if ring_shares is None:
            return
        self.radii = self.radii + _RING_WIDTH * self.scale
        sizes = 4 * self.radii[nodes] ** 2
        self.ax.scatter(x, y, s=sizes, c=UNGROUPED, linewidths=0, zorder=2.5)
        arcs = self.ax.scatter(x, y, s=sizes, c=FOREGROUND, linewidths=0, zorder=2.6)
        wedges = (Path.wedge(90 - 360 * max(share, 1e-4), 90) for share in ring_shares[nodes])
        arcs.set_paths([Path(np.asarray(wedge.vertices) / 2, wedge.codes) for wedge in wedges])

    def draw_legend(self, handles: list[Line2D], title: str) -> None:
        """Draw the legend and set the axis limits, which fixes the data-to-display transform."""
        ax, points = self.ax, self.points[self.visible_nodes]
        low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else np.zeros((2, 2))
        margin = 0.09 * ((high - low).max() or 1) * np.array([1, 0.5])
        x_limits, y_limits = np.column_stack([low - margin, high + margin])
        ax.set(xlim=x_limits, ylim=y_limits, aspect="equal")
        ax.set_axis_off()
        if hidden_count := len(self.names) - len(points):
            hidden = (
                "variables missing from layout" if self.hides_edges else "unconnected variables"
            )
            title += f"\n({hidden_count:,} {hidden} not shown)"
        legend = ax.legend(handles=handles, title=title, fontsize=8, title_fontsize=8)
        legend.set(loc="upper left", bbox_to_anchor=(1, 1), alignment="left", frame_on=False)
        if (engine := ax.figure.get_layout_engine()) is not None:
            engine.execute(ax.figure)  # type: ignore[arg-type]
        ax.apply_aspect()

    def draw_edges(self, edges: Edges, colours: Any, widths: Any, alpha: Any, **style: Any) -> None:
        if len(edges.weight):
            curves = list(self._build_curves(edges, widths, 40))
            lines = LineCollection(curves, colors=colours, linewidths=widths, alpha=alpha, **style)
            lines.set_clip_on(False)
            self.ax.add_collection(lines, autolim=False)

    def draw_arrows(self, edges: Edges, colours: Array, widths: Array, alphas: Array) -> None:
        """Draw directed edges. A self-loop is a circle around its node."""
        curves = self._build_curves(edges, widths, 200)
        for source, target, curve, colour, width, alpha in zip(
            *edges[:2], curves, colours, widths, alphas, strict=True
        ):
            style = {"color": colour, "alpha": alpha, "clip_on": False}
            if source == target:
                diameter = 2 * self.radii[source] + width + 3
                self.ax.plot(*curve[0], "o", ms=diameter, mfc="none", mew=0.6 * width, **style)
                continue
            distances = np.hypot(*(curve - curve[-1]).T)
            trimmed = curve[distances > (self.radii[target] + 4) * self._data_units_per_point]
            if len(trimmed) > 1:
                path = Path(trimmed[:: -max(1, len(trimmed) // 20)][::-1])
                arrow = FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=9 + width)
                arrow.set(linewidth=width, joinstyle="miter", **style)
                self.ax.add_patch(arrow)

    def draw_labels(self, edges: Edges) -> None:
        """Label the nodes, giving priority to those of greatest strength in ``edges``."""
        if not len(nodes := self.visible_nodes):
            return
        strengths = np.abs(edges.to_matrix(len(self.names))).sum(axis=1)[nodes]
        order = nodes[np.argsort(-strengths, kind="stable")]
        order = order if len(order) <= _MAX_LABELS else order[: _MAX_LABELS // 3]
        labels, font_size = [self.names[node] for node in order], max(6.5, 8.5 * self.scale)
        position_labels(self.ax, self.points[order], labels, self.radii[order], font_size)

    @property
    def _data_units_per_point(self) -> float:
        return self.ax.figure.dpi / 72 / self.ax.transData.get_affine().get_matrix()[0, 0]

    def _build_curves(self, edges: Edges, widths: Any, sample_count: int) -> Array:
        clearances = self.radii + np.max(widths, initial=0) / 2 + 1.5 * self.scale
        offsets = compute_offsets(self.points, edges, clearances * self._data_units_per_point)
        use_chords = len(offsets) > 1000 and not offsets.any()
        return sample_curves(self.points, edges, offsets, 2 if use_chords else sample_count)
