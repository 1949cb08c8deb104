"""The default on zero-inflated, nearly collinear and incomplete columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer

import npgraph as ng
from tests.helpers import build_chain_edges, build_named_table, draw_chain, get_edge_set


def censor_low_values(values, share=0.9):
    return np.where(values > stats.norm.ppf(share), np.exp(values), 0)


def draw_correlated_pairs(n, d, count, correlation):
    values = draw_chain(n, d, 0, seed=3)
    even, odd = slice(0, 2 * count, 2), slice(1, 2 * count, 2)
    values[:, odd] = correlation * values[:, even] + np.sqrt(1 - correlation**2) * values[:, odd]
    return values


@pytest.mark.parametrize(
    "table",
    [
        censor_low_values(draw_correlated_pairs(100, 300, 40, 0.95)),
        draw_correlated_pairs(600, 100, 40, 0.8) > 1.9,
    ],
    ids=["zeros", "rare"],
)
def test_estimate_sparse_columns_match_power_of_fisher_exact_test(table):
    is_nonzero, d = table > 0, table.shape[1]
    joint_counts, counts = is_nonzero.T.astype(int) @ is_nonzero, is_nonzero.sum(axis=0)
    first, second = np.triu_indices(d, 1)
    p_values = stats.hypergeom.sf(
        joint_counts[first, second] - 1, len(table), counts[first], counts[second]
    )
    is_true = (second == first + 1) & (first % 2 == 0) & (first < 80)
    fisher_count = np.sum(
        (stats.false_discovery_control(np.minimum(2 * p_values, 1)) <= 0.1) & is_true
    )
    actual = ng.estimate(table).adjacency.toarray()[first, second] > 0
    assert (actual & is_true).sum() >= 0.9 * fisher_count > 20
    assert (actual & ~is_true).sum() <= 0.15 * actual.sum()


@pytest.mark.parametrize(
    "kind", ["auto", "spearman", "kendall", "scores", "winsorized", "pearson", pd.DataFrame.corr]
)
def test_estimate_zero_inflated_noise_has_no_edges(kind):
    assert ng.estimate(censor_low_values(draw_chain(100, 400, 0)), correlation=kind).n_edges <= 2


def test_estimate_zero_inflated_chain_weights_are_unbiased():
    weights = ng.estimate(censor_low_values(draw_chain(150, 60, 0.85), 0.65)).edges.weight
    assert weights.max() < 0.92
    assert weights.median() == pytest.approx(0.85 / (1 + 0.85**2), abs=0.12)


@pytest.mark.parametrize("noise", [0.03, 0.1, 0.3])
def test_estimate_near_copy_is_joined_to_its_original(noise):
    table = build_named_table(draw_chain(300, 8))
    graph = ng.estimate(
        table.assign(y=table.x3 + noise * draw_chain(300, 1, seed=1)[:, 0]), level=0.01
    )
    assert not graph.diagnostics.set_aside
    assert graph.weights[3, 8] > 0.8
    merged = {
        frozenset("x3" if name == "y" else name for name in pair) for pair in get_edge_set(graph)
    }
    assert merged - {frozenset(["x3"])} == build_chain_edges(table.columns)


def test_estimate_collinear_columns_with_missing_cells_keep_most_edges():
    values = load_breast_cancer().data
    incomplete = np.where(np.random.default_rng(1).random(values.shape) < 0.02, np.nan, values)
    expected, actual = get_edge_set(ng.estimate(values)), get_edge_set(ng.estimate(incomplete))
    assert len(expected & actual) > 0.8 * len(expected | actual)


@pytest.mark.parametrize(("correlation", "n", "d"), [(0.7, 20_000, 20), (0.95, 3000, 40)])
def test_estimate_chain_with_missing_cells_keeps_edges_and_weights(correlation, n, d):
    values = np.where(
        np.random.default_rng(0).random((n, d)) < 0.25, np.nan, draw_chain(n, d, correlation)
    )
    graph = ng.estimate(values, level=0.01)
    assert len(get_edge_set(graph) ^ build_chain_edges(range(d))) <= 0.05 * d
    expected = correlation / (1 + correlation**2)
    assert graph.edges.weight.median() == pytest.approx(expected, abs=0.03)


def test_estimate_near_copy_with_informative_difference_keeps_its_edges():
    table, change = build_named_table(draw_chain(300, 4)), draw_chain(300, 2, 0.7, seed=1)
    graph = ng.estimate(table.assign(later=table.x0 + 0.1 * change[:, 0], dose=change[:, 1]))
    assert set(graph.neighbors("dose")) >= {"x0", "later"}


@pytest.mark.parametrize("disjoint_pair", [(3, 4), (3, 5), (0, 7)])
def test_estimate_pair_never_observed_together_controls_false_edges(disjoint_pair):
    truth, false_count = build_chain_edges(range(8)) - {frozenset(disjoint_pair)}, 0
    for seed in range(10):
        values = draw_chain(2000, 8, seed=seed)
        values[:1000, disjoint_pair[0]] = values[1000:, disjoint_pair[1]] = np.nan
        actual = get_edge_set(ng.estimate(values))
        assert actual >= truth
        false_count += len(actual - truth)
    assert false_count <= 0.12 * 10 * len(truth)
