"""The default through the public API: real graphs, continuity, weights and diagnostics."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.covariance import LedoitWolf
from sklearn.datasets import load_breast_cancer

import npgraph as ng
from benchmarks import tables, truths
from benchmarks.inputs import add_missing_cells, mix_column_types
from npgraph.model import dense_prior, fitting, spectrum
from tests.helpers import (
    assert_same_graph,
    build_named_table,
    draw_chain,
    draw_factor_model,
    get_edge_set,
)

CANCER = load_breast_cancer(as_frame=True).data
COLUMNS = ["weight", "low", "high", "q_value"]


def compute_jaccard(one, other):
    return len(get_edge_set(one) & get_edge_set(other)) / len(
        get_edge_set(one) | get_edge_set(other)
    )


def test_estimate_digits_strongest_edges_join_neighbouring_pixels():
    pixels, known = tables.load_digits()
    strongest = ng.estimate(pixels).edges.head(len(known))
    assert (
        sum({j, k} in known for j, k in zip(strongest.source, strongest.target, strict=True)) >= 80
    )


def test_estimate_markov_genotypes_joins_only_adjacent_markers():
    """Three-level columns that are a Markov chain as they stand, with no latent scale."""
    rng = np.random.default_rng(0)
    switches = rng.random((2, 500, 60)) < np.append(0.5, np.full(59, 0.06))
    graph = ng.estimate((switches.cumsum(axis=2) % 2).sum(axis=0))
    assert (graph.edges.target - graph.edges.source == 1).sum() == 59 >= 0.93 * graph.n_edges


@pytest.mark.parametrize("row", [0, 200, 461])
def test_estimate_without_one_row_keeps_its_edges(row):
    assert compute_jaccard(ng.estimate(CANCER), ng.estimate(CANCER.drop(index=row))) > 0.9


def test_estimate_with_a_noise_column_keeps_its_edges():
    wider = CANCER.assign(noise=np.random.default_rng(0).normal(size=len(CANCER)))
    assert compute_jaccard(ng.estimate(CANCER), ng.estimate(wider)) > 0.9


def test_estimate_rotated_halves_share_few_edges():
    rotated = CANCER.copy()
    rotated.iloc[:, ::2] = np.roll(CANCER.iloc[:, ::2], 211, axis=0)
    edges = ng.estimate(rotated.to_numpy()).edges
    assert len(edges) > 80
    assert ((edges.source - edges.target) % 2).mean() <= 0.06


@pytest.mark.parametrize(
    "table", [CANCER, build_named_table(draw_factor_model(60, 150).round(1))], ids=["tall", "wide"]
)
def test_estimate_permuted_columns_give_same_weights(table):
    order = np.random.default_rng(0).permutation(table.shape[1])
    weights = ng.estimate(table.to_numpy()[:, order]).weights.toarray()
    expected = ng.estimate(table).weights.toarray()[np.ix_(order, order)]
    np.testing.assert_allclose(weights, expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(10, 1000), (12, 40), (30, 300), (400, 20)])
def test_estimate_noise_averages_under_one_edge(shape):
    noise_tables = (np.random.default_rng(seed).normal(size=shape) for seed in range(6))
    assert np.mean([ng.estimate(noise).n_edges for noise in noise_tables]) < 1


@pytest.mark.parametrize("drift", [0.5, 1.5, 10, 100])
def test_estimate_lagged_shared_drift_averages_under_one_edge(drift):
    trend = drift * stats.zscore(np.arange(200))[:, None]
    results = [ng.estimate_lagged(draw_chain(200, 8, 0, seed) + trend) for seed in range(8)]
    assert np.mean([len(result.edges) for result in results]) < 1


@pytest.mark.parametrize(
    "limits",
    [
        [(fitting, "_MAX_UNSCREENED_COUNT", 1000)],
        [(fitting, "_MAX_DENSE_COUNT", 0)],
        [(fitting, "_MAX_RESCREENED_COUNT", 0)],
        [(fitting, "_MAX_LIKELIHOOD_NODE_COUNT", 140)],
        [(spectrum, "_MAX_DOUBLE_CELL_COUNT", 0)],
        [(spectrum, "MAX_FULL_RANK", 140), (dense_prior, "MAX_FULL_RANK", 140)],
    ],
    ids=lambda limits: limits[0][1],
)
@pytest.mark.parametrize("n", [145, 400])
def test_estimate_across_an_algorithm_limit_keeps_its_edges(monkeypatch, limits, n):
    table = ng.simulate(n, 150, "band", conditions="one factor").data
    expected = ng.estimate(table)
    for limit in limits:
        monkeypatch.setattr(*limit)
    assert compute_jaccard(ng.estimate(table), expected) > 0.88


@pytest.mark.parametrize(
    "table",
    [
        CANCER,
        add_missing_cells(
            mix_column_types(draw_factor_model(200, 90), np.random.default_rng(0)),
            np.random.default_rng(1),
        ),
        build_named_table(draw_chain(300, 6)).assign(
            kind=lambda t: np.array([*"cab"])[np.digitize(t.x5, [-1, 0])]
        ),
    ],
    ids=["collinear", "ties and gaps", "category"],
)
@pytest.mark.filterwarnings("ignore::npgraph.NpgraphWarning")
def test_edges_default_fit_match_edge_tests(table):
    edges = ng.estimate(table).edges
    assert (np.sign(edges.weight) == np.sign(edges[["low", "high", "z"]]).T).all(axis=None)
    assert ((edges.low <= edges.weight) & (edges.weight <= edges.high)).all()
    tests = ng.edge_tests(table).set_index(["source", "target"])
    matched = tests.loc[pd.MultiIndex.from_frame(edges[["source", "target"]])]
    np.testing.assert_allclose(matched[COLUMNS], edges[COLUMNS], atol=1e-8)
    np.testing.assert_allclose(matched.p_value, 2 * stats.norm.sf(edges.z.abs()), atol=1e-8)


def test_compare_group_graphs_equal_separate_estimates():
    table = build_named_table(draw_factor_model(500, 20)).assign(arm=np.arange(500) // 250)
    result = ng.compare(table, "arm")
    for arm, rows in table.groupby("arm"):
        expected = ng.estimate(rows.drop(columns="arm")).edges
        pd.testing.assert_frame_equal(result.graphs[arm].edges, expected)
        merged = result.edges.merge(expected, on=["source", "target"])
        np.testing.assert_allclose(merged[f"weight_{arm}"], merged.weight)


@pytest.mark.parametrize("select", ["fdr", "stars", "ebic", "ric", "cv"])
@pytest.mark.parametrize("method", ["mb", "glasso", "clime"])
def test_estimate_named_method_has_weights_of_edge_tests(method, select):
    values = draw_chain(400, 25, 0.5)
    graph = ng.estimate(values, method=method, select=select)
    if (method, select) == ("glasso", "cv"):
        assert graph.diagnostics.weight == "penalised partial correlation"
        return
    merged = graph.edges.merge(ng.edge_tests(values), on=["source", "target"])
    np.testing.assert_allclose(merged.weight_x, merged.weight_y, atol=1e-9)
    assert merged.weight_x[merged.target - merged.source == 1].mean() == pytest.approx(
        0.4, abs=0.03
    )


def test_estimate_named_method_restricts_edges_and_is_cited():
    default, screened = ng.estimate(CANCER), ng.estimate(CANCER, method="glasso")
    assert get_edge_set(screened) < get_edge_set(default)
    assert "graphical lasso" in screened.methods()
    assert default.penalty is None
    assert not any(word in default.methods() for word in ("lasso", "neighbourhood", "penalty"))


def test_auto_with_a_penalty_or_another_selector_is_mb():
    for options in {"penalty": 0.2}, {"select": "ric"}:
        graph = ng.estimate(CANCER, **options)
        assert graph.diagnostics.method == "mb"
        assert_same_graph(graph, ng.estimate(CANCER, method="mb", **options), 0)


def test_diagnostics_default_fit_record_sample_size_and_variances():
    baseline = ng.estimate(draw_chain(400, 60)).diagnostics
    assert (baseline.effective_sample_size, baseline.filter_order) == (400, 0)
    assert baseline.variance_components["components"] == 0
    # A chain at 0.6 has coefficients of 0.44, and residual variances of 0.47.
    assert baseline.variance_components["sparse"] == pytest.approx(0.44**2 / 0.47, rel=0.4)
    assert baseline.variance_components["dense"] < 1e-3
    simulation = ng.simulate(400, 60, "band", conditions=["one factor", "strong serial"])
    serial = ng.estimate(simulation.data).diagnostics
    assert serial.filter_order >= 1
    assert serial.variance_components["components"] > 0


def test_edge_prior_wide_hub_graph_increases_power():
    simulations = [ng.simulate(100, 200, "hub", seed=seed) for seed in range(4)]
    learnt, baseline = (
        [
            ng.recovery(ng.estimate(simulation.data, without=without), simulation.graph)
            for simulation in simulations
        ]
        for without in ((), "odds")
    )
    assert np.mean([s.f1 for s in learnt]) > np.mean([s.f1 for s in baseline]) + 0.08
    assert np.mean([s.false_share for s in learnt]) <= 0.13


def test_weights_strongly_dependent_columns_match_the_inverse():
    edges = ng.estimate(CANCER.to_numpy(), without="scale").edges
    expected = truths.compute_fisher_tests(CANCER.to_numpy())[0][edges.source, edges.target]
    assert np.abs(edges.weight - expected).mean() < 0.04


def test_intervals_dense_graph_cover_true_weights():
    covariance, truth = truths.fit_sparse_covariance(CANCER.to_numpy())
    covered = []
    for seed in range(4):
        tests = ng.edge_tests(
            np.random.default_rng(seed).multivariate_normal(0 * truth[0], covariance, 600)
        )
        weights = truth[tests.source, tests.target]
        covered += [*((tests.low <= weights) & (weights <= tests.high))[weights != 0]]
    assert np.mean(covered) >= 0.92


@pytest.mark.parametrize("row_count", [60, 300])
def test_nonparanormal_held_out_error_matches_ledoit_wolf(row_count):
    scores = ng.NormalScores().fit_transform(CANCER.sample(frac=1, random_state=0).to_numpy())
    training, held_out = scores[:row_count], scores[row_count:]
    error, baseline_error = (
        tables.compute_prediction_error(fit, training, held_out)
        for fit in (
            lambda x: ng.Nonparanormal().fit(x).precision_.toarray(),
            lambda x: LedoitWolf().fit(x).precision_,
        )
    )
    assert error < 1.05 * baseline_error


@pytest.mark.parametrize("limit", [0, 10_000], ids=["two steps", "second pass"])
def test_estimate_collider_with_zero_marginal_correlation_finds_edge(monkeypatch, limit):
    """Two causes of one effect are unrelated until it is given."""
    monkeypatch.setattr(fitting, "_MAX_RESCREENED_COUNT", limit)
    values = draw_chain(300, 1200, 0)
    values[:, 2] = values[:, 0] + values[:, 1] + 0.5 * values[:, 2]
    assert ng.estimate(values).weights[0, 1] == pytest.approx(-0.8, abs=0.07)
