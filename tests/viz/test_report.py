"""The report of one graph, in a browser: search, tables, explanations and saved files."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import npgraph as ng
from tests.helpers import build_named_table, draw_chain
from tests.viz.report_page import get_svg_text, list_pairs

MARKUP = "</script><img src=x onerror=alert(1)>"
NAMES = ["alpha", "beta", "bet", "delta", MARKUP, "=1+1"]
GROUPS = {"alpha": "upper", "beta": "upper", "bet": "upper", "delta": "@lower", MARKUP: "@lower"}


@pytest.fixture(scope="module")
def graph():
    return ng.bootstrap(
        pd.DataFrame(draw_chain(300, 6), columns=NAMES).assign(flat=1), 20, level=0.01
    )


def test_report_markup_in_names_is_escaped(open_report, graph):
    report = open_report(graph, groups={"alpha": MARKUP}, title=MARKUP)
    assert report.page.inner_text("h1") == MARKUP
    assert list_pairs(report.get_table()) == list_pairs(graph.edges)
    assert MARKUP in report.get_legend()
    assert MARKUP[:29] in get_svg_text(report.download_svg())


def test_click_on_node_toggles_its_neighbourhood(open_report, graph):
    report = open_report(graph)
    report.page.mouse.click(*report.locate_node(MARKUP))
    assert {*report.get_nodes().index} == {MARKUP, *graph.neighbors(MARKUP)}
    report.page.mouse.click(*report.locate_node(MARKUP))
    assert {*report.get_nodes().index} == {*graph.names}


@pytest.mark.parametrize(
    ("query", "expected_caption", "expected_row_count"),
    [
        ("BET", "bet has 2 edges.", 2),
        ("be", "2 variables match “be”, and have 3 edges.", 3),
        ("upper", "3 variables match “upper”, and have 3 edges.", 3),
        ("flat", "flat has no edges.", 0),
        ("flta", "No variable matches “flta”.", 0),
    ],
)
def test_search_each_kind_of_query_filters_and_describes(
    open_report, graph, query, expected_caption, expected_row_count
):
    report = open_report(graph, groups=GROUPS)
    report.page.fill("#search", query)
    assert report.get_caption().startswith(expected_caption)
    assert len(report.get_table()) == expected_row_count


def test_threshold_equal_to_displayed_weight_keeps_that_edge(open_report, graph):
    report = open_report(graph)
    displayed_weights = report.get_table().weight
    assert (displayed_weights.astype(float) > graph.edges.weight).any()  # Some are rounded up.
    for row_count, weight in enumerate(displayed_weights, start=1):
        report.page.fill("#threshold", weight)
        assert len(report.get_table()) == len(report.get_edges()) == row_count


def test_threshold_after_slider_and_back_navigation_matches_table(open_report, graph, tmp_path):
    report = open_report(graph)
    page = report.page
    page.fill("#threshold-slider", "0.101")
    assert page.input_value("#threshold") == "0.101"
    page.fill("#threshold", f"{graph.edges.weight[1:3].mean():.5f}")
    assert len(report.get_table()) == 2
    (tmp_path / "other.html").write_text("<link rel=icon href='data:,'>")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    report.wait_for_render()
    threshold = float(page.input_value("#threshold"))
    assert len(report.get_table()) == (graph.edges.weight >= threshold).sum()


def test_save_csv_unfiltered_equals_python_output(open_report, graph, tmp_path):
    graph.save(tmp_path / "edges.csv")
    actual, expected = open_report(graph).download_table(), pd.read_csv(tmp_path / "edges.csv")
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-5, atol=0, check_dtype=False)


def test_save_csv_sorted_and_filtered_has_rows_in_screen_order(open_report):
    graph = ng.estimate(build_named_table(draw_chain(300, 150)))
    report, threshold = open_report(graph), round(graph.edges.weight[120], 3)
    report.sort_table("source")
    report.page.fill("#threshold", str(threshold))
    saved = report.download_table()
    assert len(saved) == (graph.edges.weight.round(3) >= threshold).sum() > 100
    assert [*saved.source] == sorted(saved.source, key=lambda name: int(name[1:]))
    assert list_pairs(saved.head(100)) == list_pairs(report.get_table())
    report.page.click(".table.active .show-more")
    assert list_pairs(saved) == list_pairs(report.get_table())


def test_save_csv_node_search_has_neighbours_and_escaped_formulas(open_report, graph):
    report = open_report(graph, groups=GROUPS)
    report.page.fill("#search", MARKUP)
    report.show_table("Nodes")
    nodes = report.download_table().set_index("name")
    assert {*nodes.index} == {MARKUP, "delta", "'=1+1"}
    assert nodes.pop("group").delta == "'@lower"
    np.testing.assert_allclose(nodes.loc["delta"], graph.nodes.loc["delta"], rtol=1e-5)


def test_save_figure_with_threshold_states_it_and_omitted_nodes(open_report, graph):
    report, threshold = open_report(graph), f"{graph.edges.weight[0]:.3f}"
    report.page.fill("#threshold", threshold)
    root = report.download_svg()
    assert f"strength {threshold} or more" in get_svg_text(root)
    assert "Left out: 5 variables" in get_svg_text(root)
    assert len(root.findall(".//*[@data-edge]")) == 1
    pixels = imread(report.download_file(".save-png"), format="png")
    assert pixels.shape[:2] == (3 * int(root.get("height")), 3 * int(root.get("width")))
    caption_band = pixels[-3 * 28 :, :, :3]
    assert caption_band.min() < 0.3


def test_node_table_initial_order_is_by_strength(open_report, graph):
    report = open_report(graph)
    report.show_table("Nodes")
    assert [*report.get_table().name] == [*graph.nodes.sort_values("strength").index[::-1]]


def test_table_name_pressed_selects_node_and_keeps_focus(open_report, graph):
    page = open_report(graph).page
    page.press("tbody button:text-is('delta') >> nth=0", "Enter")
    assert page.input_value("#search") == "delta"
    assert page.evaluate("document.activeElement.textContent") == "delta"


def test_tables_with_groups_show_groups_and_within_group_fraction(open_report, graph):
    report = open_report(graph, groups=GROUPS)
    edges = report.get_table()
    assert [*edges.source_group] == [GROUPS.get(name, "") for name in edges.source]
    assert [*edges.target_group] == [GROUPS.get(name, "") for name in edges.target]
    report.show_table("Groups")
    # The grouped variables form the chain upper, upper, upper, lower, lower.
    assert report.get_table().to_numpy().tolist() == [
        ["@lower", "2", "1", "1", "50%", "14%"],
        ["upper", "3", "2", "1", "67%", "33%"],
        ["all groups", "5", "3", "1", "75%", "40%"],
    ]
    assert "75%" in report.page.inner_text("#summary")


def test_colouring_by_community_gives_one_fill_each(open_report, graph):
    report = open_report(graph)
    report.page.select_option("#colouring", "community")
    circles = report.get_figure().locator(".foreground circle")
    fills = circles.evaluate_all("circles => circles.map(circle => circle.getAttribute('fill'))")
    assert len(set(fills)) == graph.nodes.community.nunique()


def test_explanations_bootstrap_graph_define_terms_and_every_column(open_report, graph):
    page = open_report(graph, groups=GROUPS).page
    assert page.locator("#guide dt").all_inner_texts() == ["Edge", "Weight", "Interval", "q-value"]
    for table in page.locator(".table").all():
        assert table.locator("dt").all_text_contents() == table.locator("th").all_text_contents()
    assert page.locator("#notes li").all_text_contents() == graph.diagnostics.format_notes()
    assert page.locator("#notes").bounding_box()["y"] < page.locator(".frame").bounding_box()["y"]
    assert page.text_content("#methods") == graph.methods()
    assert page.locator("footer img").evaluate("image => image.naturalWidth") > 0


def test_explanations_marginal_method_do_not_state_conditional_dependence(open_report):
    page = open_report(ng.estimate(draw_chain(100, 4), method="threshold", penalty=0.3)).page
    assert page.locator("#guide dt").all_inner_texts() == ["Edge", "Weight"]
    assert "may be indirect" in page.inner_text("#guide")


@pytest.mark.parametrize("d", [1, 3, 100])
def test_report_empty_graph_shows_notes_and_persists_after_filtering(open_report, d):
    graph = ng.estimate(draw_chain(50, d), penalty=1)
    report = open_report(graph, groups={0: "only"})
    assert report.page.locator("#notes li").all_text_contents() == graph.diagnostics.format_notes()
    report.page.fill("#threshold", "0.5")
    assert report.get_nodes().empty
    report.page.fill("#search", "0")
    assert [*report.get_nodes().index] == ["0"]


def test_legend_forest_with_many_groups_lists_unsigned_and_merged(open_report):
    forest = ng.estimate(draw_chain(300, 14, -0.6), method="forest")
    legend = open_report(forest, groups={index: f"g{index}" for index in range(13)}).get_legend()
    assert {"no sign", "3 smaller groups", "no group"} <= {*legend}
    assert f"mutual information {forest.edges.weight[0]:.2f}" in legend
    assert "positive" not in legend
