"""Comparison of groups: power against known differences, and the level under none."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy.stats import norm

import npgraph as ng
from npgraph.cli import main
from npgraph.inference import family
from tests.helpers import build_named_table, draw_chain


def stack_groups(*parts):
    return pd.concat(
        [build_named_table(x).assign(arm=arm) for arm, x in zip("abc", parts, strict=False)],
        ignore_index=True,
    )


def simulate_chain_without_middle_edge(n, seed):
    """Return a chain that lacks its middle edge."""
    return np.hstack([draw_chain(n, 4, 0.5, seed), draw_chain(n, 4, 0.5, seed + 1)])


DIFFERENT = stack_groups(draw_chain(600, 8, 0.5), simulate_chain_without_middle_edge(500, 1))


def test_compare_one_differing_edge_is_found():
    result = ng.compare(DIFFERENT, "arm", level=0.01)
    edge = result.differences.iloc[0]
    assert (edge.source, edge.target, len(result.differences)) == ("x3", "x4", 1)
    assert result.p_value < 0.005
    assert (edge.weight_a, edge.weight_b) == pytest.approx((0.4, 0), abs=0.1)
    assert edge.weight_a == pytest.approx(result.graphs["a"].weights[3, 4])


def test_compare_two_variables_matches_fisher_z():
    one, other = draw_chain(400, 2, 0.3), draw_chain(300, 2, 0.45, 1)
    z = np.arctanh([ng.correlate(x).matrix[0, 1] for x in (one, other)])
    expected = abs(z[0] - z[1]) / np.sqrt(1 / 397 + 1 / 297)
    assert norm.isf(ng.compare(stack_groups(one, other), "arm").p_value / 2) == pytest.approx(
        expected, abs=0.3
    )


@pytest.mark.parametrize("wide", [False, True])
def test_compare_sign_change_is_found(monkeypatch, wide):
    monkeypatch.setattr(family, "_MAX_UNSCREENED_COUNT", 0 if wide else 100)
    result = ng.compare(
        stack_groups(draw_chain(300, 6), draw_chain(300, 6, seed=1) * [1, 1, 1, -1, -1, -1]), "arm"
    )
    assert result.edges.iloc[0, :2].tolist() == ["x2", "x3"]
    assert result.p_value < 0.01


def test_compare_three_groups_finds_the_difference():
    result = ng.compare(
        stack_groups(
            draw_chain(400, 8, 0.5),
            draw_chain(200, 8, 0.5, 5),
            simulate_chain_without_middle_edge(400, 1),
        ),
        "arm",
    )
    assert result.edges.iloc[0, :2].tolist() == ["x3", "x4"]
    assert list(result.graphs) == ["a", "b", "c"]


def simulate_unequal_groups(seed):
    return stack_groups(
        np.exp(draw_chain(400, 8, seed=seed)),
        np.digitize(draw_chain(80, 8, seed=seed + 500), [0, 1]),
    ), {}


def simulate_paired_groups(seed):
    before = draw_chain(150, 8, seed=seed)
    after = 0.9 * before + 0.44 * draw_chain(150, 8, seed=seed + 500)
    return stack_groups(before, after).assign(who=[*range(150)] * 2), {"subject": "who"}


def simulate_diaries(seed):
    """Return diaries in which each subject has a chain of its own strength."""
    rng = np.random.default_rng(seed)
    parts = [draw_chain(20, 8, rng.uniform(0, 0.8), 100 * seed + who) for who in range(60)]
    table = stack_groups(np.vstack(parts[:30]), np.vstack(parts[30:]))
    return table.assign(who=np.arange(1200) // 20), {"subject": "who"}


@pytest.mark.parametrize(
    "simulate", [simulate_unequal_groups, simulate_paired_groups, simulate_diaries]
)
def test_compare_equal_graphs_give_uniform_p_values(simulate):
    p_values = np.array(
        [ng.compare(x, "arm", **roles).p_value for x, roles in map(simulate, range(100))]
    )
    assert (p_values < 0.05).mean() <= 0.11
    assert 0.35 < (p_values < 0.5).mean() < 0.65


def test_compare_paired_groups_have_more_power():
    before = draw_chain(300, 4, 0.5)
    after = before + 0.2 * draw_chain(300, 4, 0, seed=1)
    after[:, 0] -= 0.15 * after[:, 1]
    table = stack_groups(before, after)
    paired = ng.compare(table.assign(who=[*range(300)] * 2), "arm", subject="who")
    assert paired.p_value < 0.01
    assert ng.compare(table, "arm", without="all").p_value > 0.1
    assert ng.Finding("paired_groups") in paired.findings


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (DIFFERENT.head(500), "1 group"),
        (DIFFERENT.head(604), "Group 'b' of 'arm' has 4 row"),
        (DIFFERENT.drop(columns="arm"), "by names 'arm'"),
    ],
)
def test_compare_invalid_groups_raise(table, message):
    with pytest.raises(ValueError, match=message):
        ng.compare(table, "arm")


def test_plot_comparison_two_groups_marks_only_significant_differences():
    result = ng.compare(DIFFERENT, "arm", level=0.01)
    legend = result.plot(Figure().add_subplot()).get_legend()
    assert [text.get_text() for text in legend.get_texts()][1:] == [
        "higher in a (1)",
        "higher in b (0)",
    ]
    untested = ng.viz.plot_comparison(*result.graphs.values(), Figure().add_subplot())
    assert "untested" in untested.get_legend().get_title().get_text()


def test_compare_command_saves_the_python_result(tmp_path):
    DIFFERENT.replace({"arm": {"a": "<b>", "b": "x;=1"}}).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    output_options = [
        word for suffix in ("json", "html", "png") for word in ("--out", f"{tmp_path}/c.{suffix}")
    ]
    output = CliRunner().invoke(main, ["compare", str(path), "--by", "arm", *output_options]).stdout
    expected, loaded = ng.compare(ng.read_table(path), "arm"), ng.load(tmp_path / "c.json")
    pd.testing.assert_frame_equal(loaded.edges, expected.edges)
    assert loaded.summary() == expected.summary()
    assert list(pd.read_csv(io.StringIO(output)))[2:4] == ["weight_<b>", "weight_x;'=1"]
    assert "<b>" not in (tmp_path / "c.html").read_text("utf-8")
