"""Colours, axes and label escaping that all figures share.

The palettes are Okabe and Ito's and Paul Tol's, which colour-blind readers can distinguish.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from npgraph.core import Array, Edges, Name
from npgraph.results.node_table import match_groups

POSITIVE, NEGATIVE, UNSIGNED = "#0072B2", "#D55E00", "#555555"
NEUTRAL, FOREGROUND = "#9A9A9A", "#222222"
UNGROUPED, OTHER_GROUPS = "#E4E4E4", "#A8A8A8"
LINE_COLOURS = (POSITIVE, NEGATIVE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", FOREGROUND)
GROUP_COLOURS = (
    *("#DDCC77", "#44AA99", "#AA4499", "#88CCEE", "#117733"),
    *("#CC6677", "#332288", "#999933", "#882255", "#222222"),
)

Groups = Mapping[Any, Any]


def create_axes(ax: Axes | None, figure_size: tuple[float, float] = (5.5, 4.0)) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=figure_size, layout="constrained")[1]


def style_axes(ax: Axes, xlabel: object, ylabel: object) -> Axes:
    ax.set(xlabel=escape_label(xlabel), ylabel=escape_label(ylabel))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def escape_label(label: object, max_length: int = 60) -> str:
    """Truncate ``label`` to ``max_length``, and keep Matplotlib from parsing it as mathtext."""
    text = str(label)
    return (text if len(text) <= max_length else text[: max_length - 1] + "…").replace("$", r"\$")


def get_group_labels(names: tuple[Name, ...], groups: Groups | None) -> list[str | None]:
    """Return each variable's group as text, or None if ``groups`` omits the variable."""
    if groups is None or not len(groups):
        return [None] * len(names)
    return [None if pd.isna(group) else str(group) for group in match_groups(names, groups)]


def assign_group_colours(
    names: tuple[Name, ...], groups: Groups | None
) -> tuple[list[str], dict[str, str]]:
    """Return each node's colour, and the legend. Groups after the ten largest share one grey."""
    labels = get_group_labels(names, groups)
    largest = Counter(filter(None, labels)).most_common(len(GROUP_COLOURS))
    legend = dict(zip(sorted(label for label, _ in largest), GROUP_COLOURS, strict=False))
    colours = [legend.get(label, OTHER_GROUPS) if label else UNGROUPED for label in labels]
    if other_count := len({*filter(None, labels)} - {*legend}):
        legend[f"{other_count:,} smaller group{'s' * (other_count > 1)}"] = OTHER_GROUPS
    if legend and not all(labels):
        legend["no group"] = UNGROUPED
    return colours, legend


def assign_edge_colours(edges: Edges, unsigned: Array) -> Array:
    """Return each edge's colour by its sign. Edges of the nodes in ``unsigned`` have no sign."""
    signed_colours = np.where(edges.weight > 0, POSITIVE, NEGATIVE)
    return np.where(edges.find_incident_edges(unsigned), UNSIGNED, signed_colours)
