"""Edge tests and the bootstrap, against exact tests, known truths and a plain loop."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import npgraph as ng
from benchmarks.inputs import add_missing_cells, mix_column_types
from npgraph.data.resampling import Subsamples
from tests.data.findings import get_fields, index_warnings
from tests.helpers import build_named_table, draw_chain, get_edge_set


def test_edge_tests_complete_graph_matches_fisher_z():
    values = draw_chain(5000, 4, 0) + draw_chain(5000, 1, 0, seed=1)
    inverse = np.linalg.inv(np.corrcoef(values.T))
    tests = ng.edge_tests(values, correlation="pearson")
    weight = (-inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal())))[
        tests.source, tests.target
    ]
    z, error = np.arctanh(weight), 1 / np.sqrt(5000 - 5)
    np.testing.assert_allclose(tests.weight, weight, atol=0.1 * error)
    np.testing.assert_allclose(
        tests.low, np.tanh(z - stats.norm.ppf(0.975) * error), atol=0.3 * error
    )
    np.testing.assert_allclose(stats.norm.isf(tests.p_value / 2), np.abs(z) / error, rtol=0.05)


def test_edge_tests_named_pairs_q_values_match_scipy():
    tests = ng.edge_tests(draw_chain(100, 12), list(combinations(range(12), 2)))
    np.testing.assert_allclose(tests.q_value, stats.false_discovery_control(tests.p_value))


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(("n", "d"), [(200, 40), (100, 150)])
@pytest.mark.parametrize(
    ("kind", "corrupt"),
    [
        ("auto", None),
        ("auto", mix_column_types),
        ("auto", add_missing_cells),
        ("kendall", None),
        ("spearman", None),
    ],
)
def test_edge_tests_simulated_data_have_nominal_level_and_coverage(n, d, kind, corrupt):
    rejected, covered = [], []
    for seed, model in enumerate(["band", "hub", "random"] * 3):
        sim = ng.simulate(n, d, model, "power" if corrupt is None else "gaussian", seed=seed)
        values = sim.data.to_numpy()
        tests = ng.edge_tests(
            corrupt(values, np.random.default_rng(seed)) if corrupt else values, correlation=kind
        )
        truth = sim.graph.weights.toarray()[tests.source, tests.target]
        rejected += list(tests.p_value[truth == 0] < 0.05)
        covered += list(((tests.low <= truth) & (truth <= tests.high))[truth != 0])
    assert 0.035 <= np.mean(rejected) <= 0.065
    assert np.mean(covered) >= 0.9


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("kind", ["auto", "kendall", "spearman"])
@pytest.mark.parametrize(
    "values", [draw_chain(400, 80, 0) > 0.3, draw_chain(400, 80, 0.85)], ids=["binary", "strong"]
)
def test_edge_tests_heavy_ties_have_nominal_level(kind, values):
    tests = ng.edge_tests(values, correlation=kind)
    # The noise of ranks is taken as independent, which is conservative in a strong chain.
    lowest = 0.035 if kind == "auto" else 0.015
    assert lowest <= (tests.p_value[tests.target - tests.source > 1] < 0.05).mean() <= 0.065


def test_edge_tests_named_pairs_match_all_pairs_in_any_order():
    table = build_named_table(draw_chain(80, 100))
    all_pairs = ng.edge_tests(table).set_index(["source", "target"])
    chosen = ng.edge_tests(table.iloc[:, ::-1], [("x3", "x4"), ("x70", "x9")]).set_index(
        ["target", "source"]
    )
    np.testing.assert_allclose(
        chosen.iloc[:, :4], all_pairs.loc[chosen.index].iloc[:, :4], atol=1e-9
    )


def test_edge_tests_copies_and_constants_have_rows():
    tests = ng.edge_tests(
        build_named_table(draw_chain(100, 2)).assign(y=lambda t: -t.x0, flat=1)
    ).set_index(["source", "target"])
    assert tests.loc[("x0", "y")].tolist()[:4] == pytest.approx([-1, -1, -1, 0], abs=0.02)
    assert tests.loc[("x0", "flat")].tolist() == [0, -1, 1, 1, 1]
    assert tests.low["x1", "y"] == -tests.high["x0", "x1"]


def test_edge_tests_tied_column_with_kendall_warns():
    with pytest.warns(ng.DiscreteDataWarning) as caught:
        ng.edge_tests(draw_chain(100, 3).round(), correlation="kendall")
    assert index_warnings(caught)["tie_bias"][1] == {"column": 0, "estimator": "kendall"}


@pytest.mark.parametrize(
    ("values", "kind", "size_range"),
    [
        (draw_chain(300, 4).cumsum(axis=0), "autoregressive_filter", (1, 300)),
        (np.tile(draw_chain(50, 4), (2, 1)), "row_clusters", (49.5, 69.5)),
    ],
)
def test_edge_tests_dependent_rows_warn_with_the_effective_size(values, kind, size_range):
    with pytest.warns(ng.DependentRowsWarning) as caught:
        ng.edge_tests(values)
    by_kind = index_warnings(caught)
    _, sizes = by_kind["effective_sample_size"]
    assert by_kind[kind][0] is ng.DependentRowsWarning
    assert sizes["row_count"] == len(values)
    assert size_range[0] <= sizes["effective_size"] <= size_range[1]


@pytest.mark.parametrize("method", ["mb", "glasso", "clime", "forest"])
def test_bootstrap_any_method_equals_a_plain_loop(method):
    values = draw_chain(120, 8, 0.6)
    graph = ng.bootstrap(values, 20, method=method, seed=4)
    assert get_edge_set(graph) == get_edge_set(ng.estimate(values, method=method, seed=4))
    edges, draws = graph.edges, (values[Subsamples(120, 20, 4, 60).get_rows(i)] for i in range(20))
    options = {"method": method, "seed": 4, "without": ["order", "scale"]}
    weights = np.array([ng.estimate(rows, **options).weights.toarray() for rows in draws])
    weights = weights[:, edges.source, edges.target]
    expected = {
        "stability": (weights != 0).mean(axis=0),
        "low": np.quantile(weights, 0.025, axis=0),
    }
    pd.testing.assert_frame_equal(edges[["stability", "low"]], pd.DataFrame(expected))


def test_bootstrap_degenerate_draws_are_counted():
    graph = ng.bootstrap(np.c_[draw_chain(40, 3), np.arange(40) == 0], 30)
    assert 0 < get_fields(graph, "degenerate_draws")["count"] < 30
    graph = ng.bootstrap(draw_chain(12, 8), 30, method="glasso", penalty=0)
    assert 0 < get_fields(graph, "failed_draws")["count"] <= 30
    assert np.isfinite(graph.edges.to_numpy(float)).all()


def test_bootstrap_user_error_in_a_draw_propagates():
    def fail_on_subsample(table):
        if len(table) < 40:
            raise ValueError("my own fault")
        return table.corr()

    with pytest.raises(ValueError, match="my own fault"):
        ng.bootstrap(draw_chain(40, 3), 5, correlation=fail_on_subsample)
