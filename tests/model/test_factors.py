"""The default under common factors."""

import numpy as np
import pytest
from scipy import stats

import npgraph as ng
from tests.helpers import (
    assert_same_graph,
    build_chain_edges,
    build_named_table,
    draw_chain,
    get_edge_set,
)


def draw_factor_table(n, d, count, seed=0):
    rng = np.random.default_rng([seed, 5])
    loadings = rng.uniform(0.5, 1.2, (1, d)) if count == 1 else rng.normal(0, 0.5, (count, d))
    return build_named_table(
        draw_chain(n, d, 0.5, seed) + rng.normal(size=(n, count)) @ loadings
    ), loadings


@pytest.mark.parametrize("kind", ["auto", "kendall", "spearman"])
@pytest.mark.parametrize("count", [1, 5])
def test_estimate_common_factors_keep_the_true_edges(count, kind):
    table, _ = draw_factor_table(200, 150, count)
    graph, truth = ng.estimate(table, correlation=kind), build_chain_edges(table.columns)
    assert len(get_edge_set(graph) & truth) >= 140
    assert len(get_edge_set(graph) - truth) <= 0.15 * graph.n_edges
    assert graph.loadings.shape[1] == count
    assert ng.estimate(table, without="factors").loadings is None


def test_estimate_correlation_input_with_factor_matches_table():
    table, _ = draw_factor_table(200, 100, 1)
    from_matrix = ng.estimate(ng.Correlation(table.corr(), 200))
    assert_same_graph(from_matrix, ng.estimate(table, correlation="pearson"))


def test_estimate_permuted_factor_table_gives_same_graph():
    table, _ = draw_factor_table(150, 300, 5)
    shuffled = table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    assert_same_graph(ng.estimate(table), ng.estimate(shuffled, n_jobs=1))


def test_estimate_hidden_factor_removes_its_edges():
    values = draw_chain(20_000, 12, 0) + draw_chain(20_000, 1, seed=1)
    graph = ng.estimate(values)
    assert graph.n_edges == 66
    np.testing.assert_allclose(graph.edges.weight, 1 / 12, atol=0.03)
    assert ng.estimate(values, hidden=1).n_edges <= 1


@pytest.mark.parametrize("spoke_count", [15, 60, 200])
def test_estimate_observed_hub_is_not_a_factor(spoke_count):
    hub = draw_chain(300, 1, seed=1)
    graph = ng.estimate(np.c_[hub, 0.8 * hub + draw_chain(300, spoke_count, 0)])
    assert graph.loadings is None
    assert len(graph.neighbors(0)) >= 0.97 * spoke_count >= 0.85 * graph.n_edges


@pytest.mark.parametrize("hidden", [3, "auto"])
def test_estimate_hidden_factors_recovers_loadings(hidden, tmp_path):
    table, loadings = draw_factor_table(1000, 60, 3)
    graph, truth = ng.estimate(table, hidden=hidden), build_chain_edges(table.columns)
    assert get_edge_set(graph) >= truth
    assert len(get_edge_set(graph) - truth) <= 10
    loadings = loadings / table.std().to_numpy()
    assert (
        np.abs(graph.loadings @ graph.loadings.T - loadings.T @ loadings).to_numpy().mean() < 0.04
    )
    graph.save(tmp_path / "graph.json")
    assert ng.load(tmp_path / "graph.json").loadings.equals(graph.loadings)


def test_nonparanormal_factor_table_matches_true_density():
    table, loadings = draw_factor_table(400, 60, 1)
    held_out, _ = draw_factor_table(400, 60, 1)
    lags = np.abs(np.subtract.outer(range(60), range(60)))
    truth = stats.multivariate_normal(cov=0.5**lags + loadings.T @ loadings)
    held_out[:] = truth.rvs(400, random_state=1)
    model = ng.Nonparanormal().fit(table)
    assert np.abs(model.covariance_ - table.corr().to_numpy()).mean() < 0.03
    assert model.score(held_out) > truth.logpdf(held_out).mean() - 2


@pytest.mark.parametrize("seed", range(3))
def test_estimate_wide_table_finds_exactly_one_factor(seed):
    simulation = ng.simulate(50, 2000, "band", conditions="one factor", seed=seed)
    assert ng.estimate(simulation.data).loadings.shape == (2000, 1)


def test_bootstrap_factor_table_has_stable_edges():
    simulation = ng.simulate(400, 100, "band", conditions="one factor")
    edges = ng.bootstrap(simulation.data, 20).edges.head(80)
    assert edges.stability.min() > 0.9
    assert ((edges.low < edges.weight) & (edges.weight < edges.high)).mean() > 0.95


def test_estimate_very_rare_counts_add_no_factors_or_edges():
    rng = np.random.default_rng(3)
    means = np.exp(rng.normal(-4, 2.2, 1500).clip(max=4) + 0.6 * rng.normal(size=(1200, 1500)))
    graph = ng.estimate(rng.poisson(rng.lognormal(0, 0.4, (1200, 1)) * means))
    assert graph.loadings.shape[1] <= 4  # the depth and its nonlinear terms
    assert graph.n_edges <= 2
