"""Matplotlib figures, checked through their artists."""

import itertools

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import npgraph as ng
from npgraph.viz.style import NEGATIVE
from tests.helpers import build_named_table, draw_chain

TABLE = build_named_table(draw_chain(300, 8) * [1, 1, 1, 1, 1, 1, 1, -1])


@pytest.fixture
def ax():
    figure = Figure((7, 6))
    yield figure.add_subplot()
    figure.draw_without_rendering()


def test_plot_graph_signed_weights_set_colour_and_width(ax):
    graph = ng.estimate(TABLE)
    assert graph.plot(ax) is ax
    lines = ax.collections[-1]
    assert [to_hex(colour).upper() == NEGATIVE for colour in lines.get_colors()] == list(
        graph.edges.weight[::-1] < 0
    )
    assert (np.diff(lines.get_linewidths()) > 0).all()
    assert {text.get_text() for text in ax.texts} == set(TABLE.columns)


def test_plot_graph_long_names_labels_do_not_overlap(ax):
    ng.estimate(ng.simulate(300, 90, "cluster").data.add_prefix("long name ")).plot(ax)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent().padded(-0.5) for text in ax.texts]
    assert len(boxes) > 40
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))


def test_layout_reversed_columns_returns_same_positions():
    assert ng.viz.layout(ng.estimate(TABLE)) == ng.viz.layout(ng.estimate(TABLE.iloc[:, ::-1]))


def test_plot_graph_over_edge_limit_draws_strongest_and_states_count(ax):
    ng.estimate(draw_chain(50, 150), method="threshold", penalty=0.01).plot(ax)
    assert len(ax.collections[-1].get_segments()) == 5000
    assert "5,000 strongest" in ax.get_legend().get_title().get_text()


@pytest.mark.parametrize("plot", [ng.viz.plot_graph, ng.viz.plot_matrix])
@pytest.mark.parametrize("d", [1, 100])
def test_plot_empty_graph_returns_axes(ax, plot, d):
    assert plot(ng.estimate(draw_chain(50, d), penalty=1), ax) is ax


def test_plot_comparison_different_edges_legend_counts_them(ax):
    first = ng.estimate(TABLE, penalty=0.3, required=[("x0", "x7")])
    second = ng.estimate(TABLE.iloc[:, ::-1], penalty=0.3, required=[("x0", "x5"), ("x1", "x6")])
    ng.viz.plot_comparison(first, second, ax, titles=("A", "B"))
    assert [text.get_text() for text in ax.get_legend().texts][1:] == ["only A (1)", "only B (2)"]


@pytest.mark.parametrize(
    "options",
    [*({"select": name} for name in ("fdr", "stars", "ebic", "ric", "cv")), {"method": "forest"}],
)
def test_plot_selection_each_selector_draws_its_curve(ax, options):
    graph = ng.estimate(TABLE, **options)
    line = ng.viz.plot_selection(graph, ax).lines[0]
    np.testing.assert_array_equal(line.get_xydata(), graph.diagnostics.curve.iloc[:, :2])


@pytest.mark.parametrize("method", ["glasso", "forest"])
def test_plot_path_each_method_draws_one_line_per_edge(ax, method):
    path = ng.estimate_path(TABLE, method=method)
    assert sorted(line.get_ydata()[-1] for line in path.plot(ax).lines) == sorted(
        path[-1].edges.weight
    )


def test_plot_matrix_shuffled_clusters_become_contiguous(ax):
    table = build_named_table(np.c_[draw_chain(500, 4, 0.7), draw_chain(500, 4, 0.7, 1)]).sample(
        frac=1, axis=1, random_state=0
    )
    labels = ng.viz.plot_matrix(ng.estimate(table), ax).get_xticklabels()
    assert np.abs(np.diff([int(label.get_text()[1]) // 4 for label in labels])).sum() == 1


def test_plot_qq_and_transform_normal_data_match_normal_scores(ax):
    model = ng.Nonparanormal().fit(TABLE)
    points = ng.viz.plot_qq(TABLE, "x1", ax).collections[0].get_offsets()
    assert np.corrcoef(points.T)[0, 1] > 0.99
    curve = ng.viz.plot_transform(model, "x1", ax, data=TABLE).lines[-1].get_xydata()
    np.testing.assert_allclose(
        curve[:, 1], model.to_normal(TABLE.iloc[[0] * 300].assign(x1=curve[:, 0])).x1
    )


@pytest.mark.parametrize("estimator", [ng.Nonparanormal, ng.ForestDensity])
def test_plot_density_outer_contour_encloses_labelled_share(ax, estimator):
    model = estimator().fit(TABLE)
    outer = ng.viz.plot_density(model, "x1", "x2", ax, data=TABLE).collections[1].get_paths()[0]
    assert outer.contains_points(model.sample(4000, 0)[["x1", "x2"]]).mean() == pytest.approx(
        0.9, abs=0.03
    )


def test_plot_roc_mapping_draws_true_positive_rates(ax):
    simulation = ng.simulate(100, 20)
    curve = ng.roc(ng.estimate_path(simulation.data), simulation.graph)
    np.testing.assert_array_equal(
        ng.viz.plot_roc({"mb": curve}, ax).lines[-1].get_ydata(), curve.true_positive_rate
    )


@pytest.mark.parametrize("d", [25, 60])
def test_plot_graph_dense_graph_edges_avoid_nodes(d):
    graph = ng.estimate(ng.simulate(200, d).data, method="glasso", penalty=0.06)
    ax = graph.plot(Figure((1.1 * d**0.5,) * 2, dpi=72).add_axes((0, 0, 1, 1)))
    nodes, lines = ax.collections
    centres, radius = ax.transData.transform(nodes.get_offsets()), nodes.get_sizes()[0] ** 0.5 / 2
    for curve, width in zip(lines.get_segments(), lines.get_linewidths(), strict=True):
        curve = ax.transData.transform(curve)
        samples = np.linspace(curve[:-1], curve[1:], 6).reshape(-1, 1, 2)
        assert (
            np.sort(np.linalg.norm(samples - centres, axis=2).min(axis=0))[2] > radius + width / 2
        )


def test_plot_graph_measures_and_threshold_style_nodes_and_filter_edges(ax):
    graph = ng.estimate(TABLE)
    threshold = graph.edges.weight.abs()[3]
    graph.plot(ax, size="strength", color="betweenness", rings=True, least=threshold)
    nodes, _, rings, lines = ax.collections
    assert (np.argsort(nodes.get_sizes()) == np.argsort(graph.nodes.strength)).all()
    assert to_hex(nodes.get_facecolors()[graph.nodes.betweenness.argmax()]) == "#fde725"
    x, y = rings.get_paths()[0].vertices[1]
    assert np.arctan2(x, y) / (2 * np.pi) % 1 == pytest.approx(graph.nodes.predictability.x0)
    assert len(lines.get_segments()) == 4


def test_plot_centrality_and_intervals_bootstrap_draw_table_values():
    graph = ng.bootstrap(TABLE, 20)
    ax = ng.viz.plot_centrality(graph, ax=Figure().add_subplot(), max_count=3)
    expected = graph.nodes.nlargest(3, "strength")
    assert [label.get_text() for label in ax.get_yticklabels()] == list(expected.index)
    np.testing.assert_allclose(
        np.array(ax.collections[0].get_segments())[..., 0],
        expected[["strength_low", "strength_high"]],
    )
    ax = ng.viz.plot_intervals(graph, Figure().add_subplot())
    np.testing.assert_allclose(ax.lines[1].get_xdata(), np.sort(graph.edges.weight)[::-1])
