"""The report's picture, in a browser: dragging, labels, the view, and large graphs."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import npgraph as ng
from tests.helpers import build_named_table, draw_chain
from tests.viz.report_page import get_svg_text, list_pairs


@pytest.fixture(scope="module")
def graph():
    return ng.estimate(
        build_named_table(draw_chain(300, 12)).rename(columns={"x0": "=1+1", "x1": "NA"})
    )


@pytest.fixture(scope="module")
def large_graph():
    return ng.estimate(
        build_named_table(draw_chain(60, 1500, 0.0)), method="threshold", penalty=0.35
    )


def measure_label_distances(label, nodes):
    """Return the distance from a label's box to the centre of each node."""
    dx = nodes.x - nodes.x.clip(label.left, label.right)
    dy = nodes.y - nodes.y.clip(label.top, label.bottom)
    return np.hypot(dx, dy)


def standardise_points(points):
    """Remove translation and uniform scale, which fitting a frame changes."""
    centred = np.asarray(points, float) - np.mean(np.asarray(points, float), axis=0)
    return centred / np.linalg.norm(centred)


def compute_inward_shift(report, name, length):
    nodes = report.get_nodes()[["x", "y"]]
    direction = (nodes.mean() - nodes.loc[name]).to_numpy()
    return (length * direction / np.linalg.norm(direction)).round()


def test_drag_node_moves_it_with_label_and_edges_in_saved_figure(open_report, graph):
    report = open_report(graph)
    expected, shift = report.get_nodes(), compute_inward_shift(report, "x5", 70)
    expected.loc["x5", ["x", "y"]] += shift
    report.drag_mouse(report.locate_node("x5"), shift)
    nodes = report.get_nodes()
    pd.testing.assert_frame_equal(nodes, expected, atol=1)
    assert measure_label_distances(report.get_labels().loc["x5"], nodes).idxmin() == "x5"
    for edge in report.get_edges().itertuples():
        endpoints = nodes.loc[[edge.source, edge.target], ["x", "y"]]
        np.testing.assert_allclose(edge.points, endpoints, atol=0.2)
    circle = report.download_svg().find(".//{*}circle[@data-node='5']")
    assert [float(circle.get("cx")), float(circle.get("cy"))] == [nodes.x.x5, nodes.y.x5]


def test_drag_node_position_persists_after_filtering(open_report, graph):
    report = open_report(graph)
    report.drag_mouse(report.locate_node("x5"), compute_inward_shift(report, "x5", 70))
    expected = standardise_points(report.get_nodes()[["x", "y"]])
    report.page.fill("#threshold", "0.5")
    report.page.click("#reset")
    actual = standardise_points(report.get_nodes()[["x", "y"]])
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_save_positions_passed_as_layout_reproduce_figure(open_report, graph):
    report = open_report(graph)
    report.drag_mouse(report.locate_node("=1+1"), compute_inward_shift(report, "=1+1", 90))
    expected = standardise_points(report.get_nodes()[["x", "y"]])
    path = report.download_file("#save-positions")
    reopened = open_report(graph, layout=pd.read_csv(path, keep_default_na=False))
    actual = standardise_points(reopened.get_nodes()[["x", "y"]])
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    plotted = graph.plot(Figure().add_subplot(), layout=path).collections[0].get_offsets()
    np.testing.assert_allclose(standardise_points(plotted * [1, -1]), expected, atol=1e-3)


def test_layout_partial_keeps_units_and_states_omitted_nodes(open_report, graph):
    layout = pd.DataFrame({"x": [1000, 1010, 1030], "y": [5, 25, 5]}, ["x2", "x3", "x4"])
    report = open_report(graph, layout=layout)
    assert "9 variables missing from the layout" in report.get_caption()
    saved = pd.read_csv(report.download_file("#save-positions"), index_col="name")
    np.testing.assert_allclose(saved, layout, atol=0.01)


def test_shift_arrow_key_moves_selected_node(open_report, graph):
    report = open_report(graph)
    report.page.fill("#search", "x5")
    start = report.locate_node("x5")
    report.page.press(".network", "Shift+ArrowRight")
    np.testing.assert_allclose(report.locate_node("x5") - start, [10, 0], atol=0.2)


@pytest.mark.parametrize("d", [25, 60])
def test_edges_dense_graph_intersect_no_other_node(open_report, d):
    graph = ng.estimate(ng.simulate(200, d).data, method="glasso", penalty=0.06)
    report = open_report(graph)
    nodes, edges = report.get_nodes(), report.get_edges(sample_count=200)
    assert len(edges) == graph.n_edges > 4 * d
    for edge in edges.itertuples():
        others = nodes.drop([edge.source, edge.target])
        distances = np.linalg.norm(edge.points[:, None] - others[["x", "y"]].to_numpy(), axis=2)
        assert distances.min() > others.radius.max() + edge.width / 2


@pytest.mark.parametrize("source", ["arabidopsis_isoprenoid", "simulated"])
def test_labels_medium_graph_are_complete_and_unambiguous(open_report, real_table, source):
    is_simulated = source == "simulated"
    table = ng.simulate(200, 50).data.add_prefix("gene ") if is_simulated else real_table(source)
    report = open_report(ng.estimate(table))
    nodes, labels = report.get_nodes(), report.get_labels()
    assert {*labels.index} == {*table.columns}
    for label in labels.itertuples():
        distances = measure_label_distances(label, nodes)
        assert (distances > nodes.radius).all()
        assert label.has_leader or distances.idxmin() == label.Index
    for first, second in itertools.combinations(labels.itertuples(), 2):
        width = min(first.right, second.right) - max(first.left, second.left)
        height = min(first.bottom, second.bottom) - max(first.top, second.top)
        assert min(width, height) < 1


def test_viewport_keys_and_buttons_zoom_pan_and_fit(open_report, graph):
    report = open_report(graph)
    fitted = report.get_nodes()
    report.page.press(".network", "+")
    report.page.click(".zoom-in")
    zoomed = report.get_nodes()
    assert np.ptp(zoomed.x) == pytest.approx(1.4**2 * np.ptp(fitted.x), rel=1e-3)
    assert "zoomed in" in get_svg_text(report.download_svg())
    report.page.press(".network", "ArrowRight")
    np.testing.assert_allclose(report.get_nodes().x, zoomed.x - 60, atol=0.2)
    report.page.press(".network", "0")
    pd.testing.assert_frame_equal(report.get_nodes(), fitted)


def test_page_scroll_and_blank_click_keep_view_and_selection(open_report, graph):
    report = open_report(graph)
    page, frame = report.page, report.get_frame()
    page.fill("#search", "x5")
    fitted = report.get_nodes()
    page.mouse.move(*report.locate_node("x5"))
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    zoomed = report.get_nodes()
    assert np.ptp(zoomed.x) > 1.2 * np.ptp(fitted.x)
    page.mouse.click(frame["x"] + 3, frame["y"] + frame["height"] - 3)
    page.mouse.wheel(0, 120)
    page.wait_for_function("() => scrollY > 0")
    pd.testing.assert_frame_equal(report.get_nodes(), zoomed)
    assert page.input_value("#search") == "x5"


def test_touch_on_phone_scrolls_pinches_and_drags(open_report, graph):
    report = open_report(graph, is_phone=True)
    page, frame, fitted = report.page, report.get_frame(), report.get_nodes()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert (report.get_labels().eval("bottom - top") >= 10).all()
    name = fitted.y.idxmin()
    report.dispatch_touch_drag([report.locate_node(name)], [[0, 50]])
    assert report.get_nodes().y[name] == pytest.approx(fitted.y[name] + 50, abs=1.5)
    centre = np.array([frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2])
    shifts = np.array([[-30, 0], [30, 0]])
    report.dispatch_touch_drag(centre + shifts, shifts)
    zoomed = report.get_nodes()
    assert np.ptp(zoomed.x) == pytest.approx(2 * np.ptp(fitted.x), rel=0.05)
    report.dispatch_touch_drag([[frame["x"] + 3, frame["y"] + frame["height"] - 3]], [[0, -150]])
    assert page.evaluate("scrollY") > 0
    pd.testing.assert_frame_equal(report.get_nodes(), zoomed)


def test_threshold_large_graph_fits_and_labels_remaining_edges(open_report, large_graph):
    report, threshold = open_report(large_graph), round(abs(large_graph.edges.weight[16]), 3)
    report.page.fill("#threshold", str(threshold))
    expected = large_graph.edges[large_graph.edges.weight.abs().round(3) >= threshold]
    edges, nodes, frame = report.get_edges(), report.get_nodes(), report.get_frame()
    assert {*list_pairs(edges)} == {*list_pairs(expected)}
    assert {*report.get_labels().index} == {*nodes.index} == {*expected.source, *expected.target}
    assert edges.width.min() >= 2
    assert min(np.linalg.norm(np.diff(points, axis=0)) for points in edges.points) > 25
    assert max(np.ptp(nodes.x) / frame["width"], np.ptp(nodes.y) / frame["height"]) > 0.8
    assert f"Left out: {1500 - len(nodes):,} variables" in report.get_caption()


def test_search_large_graph_shows_edges_beyond_drawing_limit(open_report, large_graph):
    report, drawn = open_report(large_graph), large_graph.edges.head(5000)
    assert report.page.locator("[data-edge]").count() == 5000 < large_graph.n_edges
    assert "5,000" in report.get_caption()
    name = min({*large_graph.edges.source} - {*drawn.source, *drawn.target})
    report.page.fill("#search", name)
    assert {*report.get_labels().index} == {name, *large_graph.neighbors(name)}


def test_hover_unlabelled_node_shows_its_name(open_report, large_graph):
    report = open_report(large_graph)
    for name in report.get_nodes().drop(report.get_labels().index).index[::500]:
        report.page.mouse.move(*report.locate_node(name))
        assert report.page.inner_text(".tooltip") == name
    report.page.mouse.move(0, 0)
    assert report.page.locator(".tooltip").is_hidden()
