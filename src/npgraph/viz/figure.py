"""The complete figure of a result, for saving as an image file."""

from typing import Any

from matplotlib.figure import Figure

from npgraph.core import Edges
from npgraph.results import Comparison, Graph, Lagged, Varying
from npgraph.viz.layout import compute_positions, select_strongest_edges
from npgraph.viz.network import compute_figure_size, plot_graph


def build_figure(result: Graph | Comparison | Lagged | Varying, **options: Any) -> Figure:
    """Build the figure. A lagged result's graphs are stacked vertically, and share one layout."""
    if isinstance(result, Varying):
        figure = Figure((7.0, 4.0), layout="constrained")
        options.pop("groups", None)  # They colour nodes, and this figure has none.
        result.plot(figure.add_subplot(), **options)
        return figure
    graphs = [result] if isinstance(result, Graph) else [*result.graphs.values()]
    width, height = compute_figure_size(graphs[0])
    if not isinstance(result, Lagged):
        figure = Figure((width, height))
        result.plot(figure.add_axes((0, 0, 1, 1)), **options)
        return figure
    union = select_strongest_edges(Edges.concatenate([graph.links for graph in graphs]))
    points = compute_positions(graphs[0].names, union)
    options.setdefault("layout", dict(zip(graphs[0].names, points.tolist(), strict=True)))
    figure = Figure((width, len(graphs) * height))
    for row, (title, graph) in enumerate(result.graphs.items(), start=1):
        ax = figure.add_axes((0, 1 - row / len(graphs), 1, 0.92 / len(graphs)), title=title)
        plot_graph(graph, ax, **options)
    return figure
