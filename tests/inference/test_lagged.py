"""Lagged graphs, against simulated vector autoregressions and least squares."""

import io
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

import npgraph as ng
from npgraph.cli import main
from tests.data.findings import get_kinds
from tests.helpers import build_chain_edges, build_named_table, draw_chain, get_edge_set

SLOPES = np.array([[0.4, 0.3, 0, 0], [0, 0, -0.3, 0], [0, 0, 0.3, 0], [0, 0, 0, 0]])
DIRECTED_EDGES = {("x0", "x0"), ("x0", "x1"), ("x1", "x2"), ("x2", "x2")}


def simulate_diary(subjects=40, times=50, seed=0):
    """Return diaries in which x2 and x3 are joined at the same time, and x0 and x1 in the means."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(subjects, times + 10, 4))
    values[..., 3] += 0.5 * values[..., 2]
    for t in range(1, times + 10):
        values[:, t] += values[:, t - 1] @ SLOPES
    means = np.hstack([draw_chain(subjects, 2, 0.85, seed), rng.normal(size=(subjects, 2))])
    table = build_named_table((values[:, 10:] + means[:, None]).reshape(-1, 4))
    return table.assign(who=np.arange(subjects).repeat(times), t=np.tile(range(times), subjects))


def get_directed_edges(graph):
    return set(zip(graph.edges.source, graph.edges.target, strict=True))


def fit_lagged(table, **options):
    return ng.estimate_lagged(table, subject="who", time="t", level=0.005, **options)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda t: t,
        lambda t: t.sample(frac=0.8, random_state=0),
        lambda t: t.assign(x1=t.x1.round(), x0=np.exp(t.x0).mask(t.index % 7 == 0)),
    ],
)
def test_estimate_lagged_diary_recovers_each_graph(corrupt):
    result = fit_lagged(corrupt(simulate_diary()))
    assert get_directed_edges(result.temporal) == DIRECTED_EDGES
    assert get_edge_set(result.contemporaneous) == build_chain_edges(["x2", "x3"])
    assert get_edge_set(result.between) == build_chain_edges(["x0", "x1"])


def test_estimate_lagged_slopes_match_least_squares():
    values = simulate_diary(1, 3000).iloc[:, :4]
    scaled = ((values - values.mean()) / values.std()).to_numpy()
    expected = np.linalg.lstsq(scaled[:-1], scaled[1:])[0] * (SLOPES != 0)
    result = ng.estimate_lagged(values, level=0.005)
    np.testing.assert_allclose(result.temporal.weights.toarray(), expected, atol=0.02)
    assert result.between is None
    assert result.temporal.nodes.predictability.x0 == pytest.approx(0.16, abs=0.04)


def test_estimate_lagged_short_centred_series_give_no_edges():
    table = build_named_table(draw_chain(4000, 4)).assign(
        who=np.arange(4000) // 5, t=np.arange(4000) % 5
    )
    result = fit_lagged(table)
    assert (result.temporal.n_edges, result.between.n_edges) == (0, 0)


@pytest.mark.parametrize("spread", [np.cumsum, partial(gaussian_filter1d, sigma=1.5)])
def test_estimate_lagged_long_memory_gives_no_cross_edges(spread):
    result = ng.estimate_lagged(spread(draw_chain(600, 10), axis=0), level=0.01)
    assert result.temporal.n_edges == 0
    assert get_edge_set(result.contemporaneous) >= build_chain_edges(range(10))
    assert result.contemporaneous.n_edges <= 10
    assert "prewhitening" in get_kinds(result.temporal)


def test_estimate_lagged_no_consecutive_rows_raises():
    with pytest.raises(ValueError, match="follow another"):
        ng.estimate_lagged(draw_chain(8, 3))


def test_lagged_outputs_temporal_graph_is_directed(tmp_path):
    simulate_diary().to_csv(path := tmp_path / "t.csv", index=False)
    output_options = [
        w
        for suffix in ("json", "graphml", "html", "svg")
        for w in ("--out", f"{tmp_path}/g.{suffix}")
    ]
    roles = ["--subject", "who", "--time", "t", "--level", "0.005"]
    output = CliRunner().invoke(main, ["lagged", str(path), *roles, *output_options])
    loaded = ng.load(tmp_path / "g.json")
    assert "x0 -> x1" in output.stderr
    assert (
        get_directed_edges(loaded.temporal)
        == set(nx.read_graphml(tmp_path / "g.graphml").edges)
        == DIRECTED_EDGES
    )
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(output.stdout)), loaded.edges, check_dtype=False
    )
    assert len(loaded.plot(Figure().add_subplot()).patches) == 2
    assert "An arrow leads from" in (tmp_path / "g.html").read_text("utf-8")


def test_estimate_lagged_descending_dates_raise():
    table = build_named_table(draw_chain(100, 3)).assign(
        day=pd.period_range("2020", periods=100, freq="M")
    )[::-1]
    for data in table, table.set_index("day"):
        with pytest.raises(ValueError, match="run backwards"):
            ng.estimate_lagged(data)
    assert ng.estimate_lagged(table, time="day").contemporaneous.n_edges >= 2
