"""Node measures and their bootstrap intervals, against NetworkX and known truths."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import npgraph as ng
from npgraph.cli import main
from npgraph.core import Edges
from npgraph.metrics import centrality
from tests.helpers import build_named_table, draw_chain

TABLE = build_named_table(
    np.hstack(
        [
            draw_chain(800, 6) * [1, -1, 1, 1, -1, 1],
            draw_chain(800, 6, 0.4, 1),
            draw_chain(800, 1, seed=2),
        ]
    )
)


@pytest.fixture(scope="module")
def bootstrapped():
    return ng.bootstrap(TABLE, 100, level=0.01)


def compute_networkx_measures(graph):
    network = graph.to_networkx()
    expected = {
        "degree": dict(network.degree()),
        "strength": dict(network.degree(weight="strength")),
        "expected_influence": dict(network.degree(weight="weight")),
        "closeness": nx.closeness_centrality(network, distance="distance"),
        "betweenness": nx.betweenness_centrality(network, normalized=False, weight="distance"),
    }
    return pd.DataFrame(expected).loc[list(graph.names)]


@pytest.mark.parametrize("d", [40, 700])
def test_centralities_weighted_graph_match_networkx(d):
    graph = ng.estimate(ng.simulate(300, d, seed=1).data)
    expected = compute_networkx_measures(graph)
    assert expected.betweenness.max() > 10
    np.testing.assert_allclose(graph.nodes[list(expected)], expected, atol=1e-9)


@pytest.mark.parametrize(
    "network",
    [
        nx.cycle_graph(4),
        nx.grid_2d_graph(4, 5),
        nx.disjoint_union(nx.petersen_graph(), nx.empty_graph(2)),
        nx.gnp_random_graph(30, 0.15, seed=0),
        nx.gnp_random_graph(20, 0.2, seed=1, directed=True),
    ],
    ids=["cycle", "grid", "disconnected", "random", "directed"],
)
@pytest.mark.parametrize("weights", [[0.3], [0.5, -0.25, 0.125]], ids=["equal", "mixed"])
def test_node_measures_tied_paths_match_networkx(network, weights):
    network = nx.convert_node_labels_to_integers(network)
    edges = Edges(*np.array(network.edges).T, np.resize(weights, len(network.edges)))
    graph = ng.Graph(
        tuple(network),
        edges,
        ng.Diagnostics("given", 100),
        unexplained=np.ones(len(network)) if network.is_directed() else None,
    )
    expected = compute_networkx_measures(graph)
    np.testing.assert_allclose(graph.nodes[list(expected)], expected, atol=1e-9)


def test_betweenness_lengths_tied_up_to_rounding_split_equally():
    lengths = np.array([1.1, 2.2, 1.65, 1.65])  # In floating point, 1.1 + 2.2 > 1.65 + 1.65.
    edges = Edges(np.array([0, 1, 0, 2]), np.array([1, 3, 2, 3]), 1 / lengths)
    assert centrality.compute_path_measures(edges, 4)[0]["betweenness"][1:3].tolist() == [0.5, 0.5]


def test_path_measures_large_component_are_sampled(monkeypatch):
    d, rng = 900, np.random.default_rng(0)
    edges = Edges(rng.integers(np.arange(1, d)), np.arange(1, d), rng.uniform(0.2, 0.4, d - 1))
    exact, _ = centrality.compute_path_measures(edges, d)
    monkeypatch.setattr(centrality, "MAX_EXACT_NODE_COUNT", 500)
    approximate, is_sampled = centrality.compute_path_measures(edges, d)
    assert is_sampled
    np.testing.assert_allclose(approximate["closeness"], exact["closeness"], rtol=0.1)
    assert np.corrcoef(approximate["betweenness"], exact["betweenness"])[0, 1] > 0.98


def test_communities_flipped_signs_and_permuted_columns_are_unchanged():
    rng = np.random.default_rng(0)
    table = build_named_table(
        (rng.normal(size=(800, 3)).repeat(4, axis=1) + rng.normal(size=(800, 12)))
        * rng.choice([-1, 1], 12)
    )
    result = ng.estimate(table).nodes.community
    assert result.nunique() == 3
    assert (np.ptp(result.to_numpy().reshape(3, 4), axis=1) == 0).all()
    assert ng.estimate(table.iloc[:, ::-1]).nodes.community[result.index].equals(result)


def test_communities_questionnaire_match_the_traits(personality_items):
    result = ng.estimate(personality_items).nodes.community
    assert pd.crosstab(result.index.str[0], result.to_numpy()).max().sum() >= 22


@pytest.mark.parametrize(("method", "error"), [("mb", 0.04), ("forest", 0.12)])
def test_predictability_known_model_matches_explained_variance(method, error):
    result = ng.estimate(draw_chain(3000, 5), method=method).nodes.predictability
    np.testing.assert_allclose(result, [0.36, *[0.72 / 1.36] * 3, 0.36], atol=error)


def test_bootstrap_node_intervals_cover_truth_and_detect_differences(bootstrapped):
    nodes, inner = bootstrapped.nodes, 2 * 0.6 / 1.36
    assert nodes.strength_low.x2 < inner < nodes.strength_high.x2 < inner + 0.35
    assert (
        bootstrapped.node_difference("x2", "x12").p_value
        < 0.05
        < bootstrapped.node_difference("x2", "x3").p_value
    )
    assert bootstrapped.edge_difference(("x0", "x1"), ("x7", "x6")).high < 0
    assert bootstrapped.edge_difference(("x7", "x8"), ("x8", "x9")).p_value > 0.05
    assert nodes.community_stability.min() > 0.4
    assert bootstrapped.case_dropping.strength >= 0.5


def test_case_dropping_equal_measures_is_low():
    ring = np.eye(12) - 0.3 * (np.roll(np.eye(12), 1, 0) + np.roll(np.eye(12), -1, 0))
    values = np.random.default_rng(0).multivariate_normal(np.zeros(12), np.linalg.inv(ring), 300)
    assert ng.bootstrap(values, 100).case_dropping.strength <= 0.25


def test_bootstrap_noise_edge_is_unstable():
    tables = (np.random.default_rng(seed).normal(size=(200, 20)) for seed in range(40))
    result = [ng.bootstrap(x, 60).edges.stability.max() for x in tables if ng.estimate(x).n_edges]
    assert 0 < max(result) < 0.5


def test_difference_without_draws_or_edge_raises(bootstrapped):
    with pytest.raises(ValueError, match="from bootstrap"):
        ng.estimate(TABLE).node_difference("x0", "x1")
    with pytest.raises(ValueError, match="not an edge"):
        bootstrapped.edge_difference(("x0", "x1"), ("x0", "x12"))


def test_commands_saved_draws_match_python(bootstrapped, tmp_path):
    bootstrapped.save(path := tmp_path / "graph.json")
    pd.testing.assert_frame_equal(ng.load(path).nodes, bootstrapped.nodes)
    assert ng.load(path).case_dropping.equals(bootstrapped.case_dropping)

    def read_command_output(*arguments):
        return pd.read_csv(io.StringIO(CliRunner().invoke(main, [*map(str, arguments)]).stdout))

    np.testing.assert_allclose(
        read_command_output("nodes", path).set_index("name"), bootstrapped.nodes
    )
    np.testing.assert_allclose(
        read_command_output("difference", path, "--nodes", "x2", "x9").iloc[0],
        bootstrapped.node_difference("x2", "x9"),
    )
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    np.testing.assert_allclose(
        read_command_output("nodes", tmp_path / "t.csv", "--level", "0.01").strength,
        bootstrapped.nodes.strength,
    )


@pytest.mark.parametrize("model", ["random", "cluster", "scale-free"])
def test_communities_modularity_matches_networkx(model):
    graph = ng.simulate(3, 300, model).graph
    network, labels = graph.to_networkx(), graph.nodes.community
    labels = labels.where(labels >= 0, -1 - np.arange(300))  # An isolated node is alone.
    actual = [set(names) for names in labels.groupby(labels).groups.values()]
    reference = nx.community.louvain_communities(network, "strength", seed=0)
    result, expected = (
        nx.community.modularity(network, c, "strength") for c in (actual, reference)
    )
    assert result > expected - 0.005 > 0.4
