"""The single-page report of a result that holds several graphs, in a browser."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from benchmarks.varying_truths import draw_drift
from npgraph.viz.report import render_report
from npgraph.viz.report.content import ReportContent, build_content
from tests.helpers import build_named_table, draw_chain
from tests.viz.report_page import get_svg_text, list_pairs


def compare_arms(arm_count, d):
    """Compare chains, of which only the first joins x0 to x1."""
    tables = [
        build_named_table(draw_chain(500, d, seed=arm)).assign(arm=arm + 1)
        for arm in range(arm_count)
    ]
    for table in tables[1:]:
        table["x0"] = np.random.default_rng(99).normal(size=500)
    return ng.compare(pd.concat(tables, ignore_index=True), "arm", level=0.01)


@pytest.fixture(scope="module")
def comparison():
    return compare_arms(2, 60)


@pytest.fixture(scope="module")
def lagged():
    """Fit a series in which x0 predicts x1, x1 predicts x2, and each predicts itself."""
    transition = 0.4 * np.eye(12) + 0.4 * np.diag([1, 1] + [0] * 9, k=1)
    values = np.random.default_rng(0).normal(size=(800, 12))
    for row in range(1, len(values)):
        values[row] += values[row - 1] @ transition
    return ng.estimate_lagged(build_named_table(values), level=0.001)


@dataclass
class CustomResult:
    graph: ng.Graph
    table: pd.DataFrame

    def save(self, path):
        path.write_text(render_report(self), "utf-8")


@build_content.register
def adapt_custom_result(result: CustomResult):
    graphs = {"age = 20": result.graph, "age = 40": result.graph}
    return ReportContent(["A summary."], graphs, {"Custom": result.table}, "A paragraph.", [])


def test_comparison_groups_differ_marks_difference_on_one_page(open_report, comparison):
    report = open_report(comparison)
    assert list_pairs(comparison.differences) == [("x0", "x1")]
    assert len(report.page.frames) == 1
    headings = report.page.locator("figure h2").all_inner_texts()
    assert headings == ["Differences", "arm = 1", "arm = 2"]
    edges = report.get_edges()
    assert list_pairs(edges[edges.colour != edges.colour.mode()[0]]) == [("x0", "x1")]
    assert "higher in arm = 1" in report.get_legend()
    for index, graph in enumerate(comparison.graphs.values(), start=1):
        assert {*list_pairs(report.get_edges(index))} == {*list_pairs(graph.edges)}
    assert report.page.text_content("#methods") == comparison.methods()
    assert "arm = 2" in get_svg_text(report.download_svg(2))


def test_report_varying_graph_marks_and_plots_changing_edge(open_report):
    result = ng.estimate_varying(draw_drift(lambda t: 0.5 - t, 1), "t", [0.2, 0.5, 0.8], level=0.01)
    report = open_report(result)
    headings = report.page.locator("figure h2").all_inner_texts()
    assert headings == ["Differences", "t = 0.2", "t = 0.5", "t = 0.8"]
    edges = report.get_edges()
    assert list_pairs(edges[edges.colour != edges.colour.mode()[0]]) == [("3", "4")]
    assert report.page.locator("#tables > img").evaluate("image => image.naturalWidth") > 0
    assert report.page.text_content("#methods") == result.methods()


def test_comparison_three_groups_marks_difference(open_report):
    report = open_report(compare_arms(3, 6))
    assert report.page.locator("figure").count() == 4
    assert "differs" in report.get_legend()


def test_comparison_drag_in_one_figure_moves_node_in_all(open_report, comparison):
    report = open_report(comparison)
    before = report.get_nodes()
    name = before.y.idxmin()
    report.drag_mouse(report.locate_node(name, 1), [0, 40])
    assert report.get_nodes().y[name] == pytest.approx(before.y[name] + 40, abs=1)
    for index in 1, 2:
        pd.testing.assert_frame_equal(report.get_nodes(index), report.get_nodes())


def test_comparison_table_search_sort_and_save_match_result(open_report, comparison):
    report = open_report(comparison)
    actual = report.download_table()
    pd.testing.assert_frame_equal(actual, comparison.edges, rtol=1e-5, atol=0, check_dtype=False)
    report.page.fill("#search", "x1")
    report.sort_table("weight_2")
    expected = comparison.edges.query("source == 'x1' or target == 'x1'")
    expected = list_pairs(expected.sort_values("weight_2", key=abs, ascending=False))
    assert list_pairs(report.get_table()) == list_pairs(report.download_table()) == expected
    report.show_table("Edges")
    edges = report.get_table()
    assert [*edges.graph[edges.source == "x0"]] == ["arm = 1"]


def test_composite_registered_type_shows_any_columns(open_report, lagged):
    columns = {"difference": [0.25, np.nan, -0.5], "low": [0.1, np.nan, -0.75], "note": [*"a=c"]}
    report = open_report(CustomResult(lagged.temporal, pd.DataFrame(columns, ["x0", "x1", "x2"])))
    report.sort_table("difference")
    assert report.get_table().to_numpy().tolist() == [
        ["x0", "0.250", "0.100", "a"],
        ["x2", "-0.500", "-0.750", "c"],
        ["x1", "", "", "="],
    ]
    assert [*report.download_table().note] == ["a", "c", "'="]
    assert "interval of the difference" in report.page.text_content(".table dl")


@pytest.mark.parametrize("fixture_name", ["comparison", "lagged"])
def test_print_composite_pdf_has_every_row_and_methods(open_report, request, fixture_name):
    result = request.getfixturevalue(fixture_name)
    text = open_report(result).extract_pdf_text()
    tables = {f"arm = {key} ": graph.edges for key, graph in result.graphs.items()}
    if fixture_name == "lagged":
        tables = {"": result.edges}
    assert sum(map(len, tables.values())) > (100 if fixture_name == "comparison" else 12)
    for prefix, table in tables.items():
        for edge in table.itertuples():
            assert f"{prefix}{edge.source} {edge.target} {edge.weight:.3f}" in text
    if fixture_name == "comparison":  # The edge table spans pages, and its header is on each.
        assert text.count("graph source target weight") > 1
    printed_letters = re.sub(r"[^a-z]", "", text)
    for item in result, *result.graphs.values():
        assert re.sub(r"[^a-z]", "", item.methods()) in printed_letters


def test_lagged_selected_node_distinguishes_incoming_and_outgoing(open_report, lagged):
    report = open_report(lagged)
    assert len(report.page.frames) == 1
    report.page.fill("#search", "x1")
    edges = report.get_edges()
    assert dict(zip(list_pairs(edges), edges.is_dashed, strict=True)) == {
        ("x0", "x1"): True,
        ("x1", "x1"): False,
        ("x1", "x2"): False,
    }
    assert "1 outgoing, 1 incoming, and 1 to itself" in report.get_caption()
    assert {"incoming", "outgoing"} <= {*report.get_legend()}


@pytest.mark.parametrize("is_phone", [False, True])
def test_lagged_arrowheads_are_visible_and_touch_target(open_report, lagged, is_phone):
    report = open_report(lagged, is_phone=is_phone)
    heads = report.get_figure().locator(".foreground .arrowheads path").all()
    nodes, edges = report.get_nodes(), report.get_edges()
    assert len(heads) == lagged.temporal.n_edges
    for head, edge in zip(heads, edges.itertuples(), strict=True):
        corners = np.array(re.findall(r"-?[\d.]+", head.get_attribute("d")), float).reshape(3, 2)
        target = nodes.loc[edge.target]
        distances = np.linalg.norm(corners - [target.x, target.y], axis=1) - target.radius
        assert 0 < distances[0] < 2 < distances[1:].min()
        assert np.linalg.norm(corners[1] - corners[2]) > max(6, 1.5 * edge.width)
    assert report.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
