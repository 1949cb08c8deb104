"""Forest estimation, against known trees, closed forms and exhaustive search."""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy.stats import entropy

import npgraph as ng
from npgraph.solvers.forest import information
from npgraph.solvers.forest.entropy import approximate_information, compute_information
from tests.helpers import assert_same_graph, build_chain_edges, draw_chain, get_edge_set


def simulate_nonmonotone_tree(n, d, seed):
    """Each child is a square, a sine or an absolute value of its parent, plus noise."""
    rng = np.random.default_rng(seed)
    values, true_pairs = rng.normal(size=(n, d)), set()
    for child in range(1, d):
        parent = rng.integers(child)
        link = [np.square, lambda x: np.sin(2.5 * x), np.abs][child % 3](values[:, parent])
        values[:, child] = 0.6 * values[:, child] + link / link.std()
        values[:, child] = (values[:, child] - values[:, child].mean()) / values[:, child].std()
        true_pairs.add(frozenset([parent, child]))
    return values, true_pairs


@pytest.mark.parametrize("seed", range(3))
def test_forest_nonmonotone_dependence_recovers_edges(seed):
    values, true_pairs = simulate_nonmonotone_tree(1000, 30, seed)
    assert len(get_edge_set(ng.estimate(values, method="forest")) & true_pairs) >= 0.9 * 29


@pytest.mark.parametrize(
    "discretise", [np.asarray, np.round, np.sign], ids=["continuous", "ordinal", "binary"]
)
def test_forest_independent_columns_keeps_few_edges(discretise):
    edge_counts = [
        ng.estimate(discretise(draw_chain(400, 50, 0, seed)), method="forest").n_edges
        for seed in range(10)
    ]
    assert np.mean(edge_counts) <= 3


def test_mutual_information_growing_sample_converges_to_closed_form():
    expected = -0.5 * np.log(1 - 0.7**2)

    def compute_mean_error(n):
        graphs = (
            ng.estimate(draw_chain(n, 2, 0.7, seed), method="forest", n_edges=1)
            for seed in range(8)
        )
        return np.mean([abs(graph.edges.weight[0] - expected) for graph in graphs])

    assert compute_mean_error(300) > compute_mean_error(3000) > compute_mean_error(100_000)
    assert compute_mean_error(100_000) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_forest_path_every_size_matches_exhaustive_search(seed):
    values = draw_chain(200, 6, 0.5, seed) @ np.random.default_rng(seed).normal(size=(6, 6))
    weights = {
        pair: ng.estimate(values[:, pair], method="forest", n_edges=1).edges.weight[0]
        for pair in itertools.combinations(range(6), 2)
    }
    for size, graph in enumerate(ng.estimate_path(values, method="forest")[1:], start=1):
        forests = (
            edges
            for edges in itertools.combinations(weights, size)
            if nx.is_forest(nx.Graph(edges))
        )
        best_forest = max(forests, key=lambda edges: sum(map(weights.get, edges)))
        assert get_edge_set(graph) == set(map(frozenset, best_forest))


def test_forest_small_tiles_gives_same_graph(monkeypatch):
    values = draw_chain(300, 40)
    expected = ng.estimate(values, method="forest")
    monkeypatch.setattr(information, "_TILE_WIDTH", 70)
    monkeypatch.setattr(information, "_ROWS_PER_BLOCK", 64)
    assert_same_graph(ng.estimate(values, method="forest"), expected)


@pytest.mark.parametrize("method", ["forest", ng.Forest("density"), ng.Forest(0.5)])
def test_forest_tied_missing_and_skewed_columns_recovers_chain(method):
    values = draw_chain(600, 8, 0.7)
    values[:, 1], values[:, 3], values[:, 5] = (
        values[:, 1] ** 9,
        values[:, 3].round(),
        np.tanh(values[:, 5]),
    )
    values[np.random.default_rng(0).random(values.shape) < 0.15] = np.nan
    values[310:, 0] = values[:290, 7] = np.nan
    assert get_edge_set(ng.estimate(values, method=method)) == build_chain_edges(range(8))


def test_forest_with_stars_keeps_stable_edges():
    values = np.c_[draw_chain(400, 6, 0.7), draw_chain(400, 6, 0, 1)]
    edges = ng.estimate(values, method="forest", select=ng.StARS(threshold=0.01)).edges
    assert len(edges) in (5, 6)
    assert list(edges.stability[:5]) == [1] * 5


@pytest.mark.parametrize("width", [1, 13, 64])
def test_information_single_and_double_precision_match_scipy_entropies(width):
    rng = np.random.default_rng(0)
    joint = rng.random((9, 5, 9, width)) ** 12 * (rng.random((9, 5, 9, width)) < 0.7)
    joint /= joint.sum(axis=(0, 2), keepdims=True)
    expected = entropy(joint.sum(axis=2)) + entropy(joint.sum(axis=0), axis=1)
    expected -= entropy(joint, axis=(0, 2))
    observed_fraction = 0.6
    joint, expected = joint * observed_fraction, expected * observed_fraction
    assert compute_information(np, joint) == pytest.approx(expected, abs=1e-12)
    assert approximate_information(joint.astype(np.float32)) == pytest.approx(expected, abs=2e-6)
