"""Figures. Each function takes Matplotlib axes, or creates them, and returns them."""

from npgraph.viz.accuracy import plot_case_dropping, plot_difference_tests, plot_sample_sizes
from npgraph.viz.comparison import plot_comparison, plot_differences
from npgraph.viz.curves import plot_path, plot_roc, plot_selection
from npgraph.viz.distributions import plot_density, plot_qq, plot_transform
from npgraph.viz.intervals import plot_centrality, plot_intervals
from npgraph.viz.layout import layout
from npgraph.viz.matrix import plot_matrix
from npgraph.viz.network import plot_graph
from npgraph.viz.variation import plot_changes, plot_subjects

__all__ = [
    "layout",
    "plot_case_dropping",
    "plot_centrality",
    "plot_changes",
    "plot_comparison",
    "plot_density",
    "plot_difference_tests",
    "plot_differences",
    "plot_graph",
    "plot_intervals",
    "plot_matrix",
    "plot_path",
    "plot_qq",
    "plot_roc",
    "plot_sample_sizes",
    "plot_selection",
    "plot_subjects",
    "plot_transform",
]
