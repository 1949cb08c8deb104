"""The matrix of edge weights, ordered so that connected variables are adjacent."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.cluster.hierarchy import leaves_list, linkage

from npgraph.results import Graph
from npgraph.viz.style import NEGATIVE, POSITIVE, create_axes, escape_label

_MAX_NODES = 600
_MAX_LABELS = 70


def plot_matrix(graph: Graph, ax: Axes | None = None) -> Axes:
    """Draw the weights as a heat map, of at most the 600 variables of greatest strength."""
    ax, d = create_axes(ax, (6.5, 5.6)), len(graph.names)
    nodes = np.sort(np.argsort(-abs(graph.weights).sum(axis=1), kind="stable")[:_MAX_NODES])
    weights = graph.weights[nodes][:, nodes].toarray()
    order = np.arange(len(nodes))
    if len(nodes) > 2:
        # A few steps of a lazy random walk make nodes of one cluster similar, even if not adjacent.
        transitions = weights**2 + np.diag((weights**2).sum(axis=1) + 1e-12)
        profiles = np.linalg.matrix_power(transitions / transitions.sum(axis=1, keepdims=True), 6)
        order = leaves_list(linkage(profiles, "average", "cosine", optimal_ordering=True))
    colormap = LinearSegmentedColormap.from_list("signed", [NEGATIVE, "white", POSITIVE], 255)
    strengths = np.abs(graph.links.weight)
    limit = np.quantile(strengths, 1 if d <= _MAX_LABELS else 0.9) if len(strengths) else 1
    image = ax.imshow(
        weights[np.ix_(order, order)], colormap, vmin=-limit, vmax=limit, interpolation="nearest"
    )
    extend = "neither" if d <= _MAX_LABELS else "both"
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label=graph.diagnostics.weight, extend=extend)
    labels = (
        [escape_label(graph.names[node], 24) for node in nodes[order]] if d <= _MAX_LABELS else []
    )
    font_size = min(9, 280 / d)
    ax.set_xticks(range(len(labels)), labels, rotation=90, fontsize=font_size)
    ax.set_yticks(range(len(labels)), labels, fontsize=font_size)
    ax.tick_params(length=0)
    if not labels:
        count_text = f"{d:,}" if d == len(nodes) else f"the {len(nodes)} best connected of {d:,}"
        ax.set_xlabel(f"{count_text} variables, in clustered order")
    return ax
