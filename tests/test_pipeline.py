"""Invariances, argument errors and results on real data, through the whole pipeline."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npgraph as ng
from npgraph.estimation import precision
from npgraph.runtime import get_thread_count
from npgraph.solvers.regression import nodewise
from tests.helpers import assert_same_graph, build_named_table, draw_chain

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10**6)
methods = st.sampled_from(["mb", "glasso", "clime", "dantzig", "tiger", "threshold"])
selectors = st.sampled_from(["fdr", "stars", "ebic", "ric", "cv"])
rank_kinds = st.sampled_from(["auto", "spearman", "kendall", "scores"])


def simulate_table(seed):
    table, rng = build_named_table(draw_chain(150, 20, seed=seed)), np.random.default_rng(seed)
    table["x2"], table["x5"] = table.x2.round(), (table.x5 > 0) * 1.0
    return table.mask(rng.random(table.shape) < 0.03)


@quick
@given(seeds, methods, rank_kinds, selectors)
def test_estimate_increasing_transform_gives_the_same_graph(seed, method, kind, select):
    table, options = simulate_table(seed), {"method": method, "correlation": kind, "select": select}
    transformed = table.assign(x0=np.exp(table.x0), x2=table.x2**3, x5=7 * table.x5 - 1)
    assert_same_graph(ng.estimate(table, **options), ng.estimate(transformed, **options), 0)


@quick
@given(seeds, methods, rank_kinds, selectors)
def test_estimate_permuted_columns_give_the_same_graph(seed, method, kind, select):
    table, options = simulate_table(seed), {"method": method, "correlation": kind, "select": select}
    shuffled = table.sample(frac=1, axis=1, random_state=seed)
    assert_same_graph(ng.estimate(table, **options), ng.estimate(shuffled, **options))


@quick
@given(seeds, methods, selectors)
def test_estimate_any_n_jobs_gives_the_same_graph(seed, method, select):
    values, options = (
        draw_chain(120, 70, seed=seed),
        {"method": method, "select": select, "seed": seed},
    )
    assert_same_graph(
        ng.estimate(values, n_jobs=1, **options), ng.estimate(values, n_jobs=3, **options), 0
    )


@quick
@given(seeds)
def test_forest_transform_order_and_threads_give_the_same_graph(seed):
    table = simulate_table(seed)
    changed = table.assign(x0=np.exp(table.x0)).sample(frac=1, axis=1, random_state=seed)
    assert_same_graph(
        ng.estimate(table, method="forest"), ng.estimate(changed, method="forest", n_jobs=1)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": -0.1}, "penalty must be a finite number, at least 0"),
        ({"penalty": np.nan}, "penalty must be"),
        ({"method": "glaso"}, "Did you mean 'glasso'"),
        ({"correlation": "tau"}, "Unknown correlation"),
        ({"select": "bic"}, "Unknown select"),
        ({"level": 1}, "level must be"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"seed": -1}, "seed"),
        ({"penalty": 0.1, "select": "stars"}, "select applies only"),
        ({"select": "ebic", "level": 0.2}, "level applies only"),
        ({"penalize_diagonal": True}, "penalize_diagonal applies only"),
        ({"hidden": 1, "select": "ebic"}, "hidden applies only"),
        ({"hidden": 3}, "can show at most 1"),
        ({"without": "factor"}, "Did you mean 'factors'"),
        ({"without": "copies"}, "Unknown without"),
        ({"without": "groups"}, "Unknown without"),
        ({"without": "repeats"}, "Unknown without"),
        ({"n_edges": 2}, "n_edges applies only"),
        ({"method": "clime", "required": [(0, 1)]}, "required applies only"),
        ({"method": "clime", "penalty": 1}, "below 1"),
        ({"method": "forest", "correlation": "kendall"}, "correlation applies only"),
        ({"method": "forest", "select": "ebic"}, "applies only"),
        ({"method": "forest", "n_edges": 4}, "at most 3"),
        ({"select": ng.EBIC(refit=False)}, "needs a likelihood"),
        ({"required": [(0, 9)]}, "required names '9'"),
        ({"required": (0, 1)}, "pairs of two different names"),
        ({"required": [(0, 1)], "forbidden": [(1, 0)]}, "both required and forbidden"),
        ({"penalty_weights": {(0, 1): -1}}, "at least 0"),
        ({"penalty_weights": np.triu(np.ones((4, 4)))}, "symmetric"),
    ],
)
def test_estimate_invalid_argument_is_named_in_error(options, message):
    with pytest.raises(ValueError, match=message):
        ng.estimate(draw_chain(30, 4), **options)


def test_estimate_path_unconverged_warns_with_residual_and_tolerance(monkeypatch):
    monkeypatch.setattr(nodewise, "TOLERANCE", 0.05)
    with pytest.warns(ng.ConvergenceWarning) as caught:
        ng.estimate_path(draw_chain(100, 20), penalties=[0.1, 0.05])
    fields = caught[0].message.finding.fields
    assert fields["tolerance"] == 1e-5 < fields["residual"] < 0.1


def test_graph_all_representations_have_same_edges():
    graph = pickle.loads(
        pickle.dumps(ng.estimate(build_named_table(draw_chain(300, 6) * [1, 1, -1, 1, 1, 1])))
    )
    edges, network = graph.edges, graph.to_networkx()
    assert list(edges.columns) == ["source", "target", "weight", "low", "high", "z", "q_value"]
    assert edges.weight.abs().is_monotonic_decreasing
    assert graph.adjacency.sum() == 2 * len(edges) == 2 * network.number_of_edges()
    assert network["x1"]["x2"]["weight"] == graph.weights[1, 2] < 0 < graph.precision[1, 2]
    assert set(graph.neighbors("x2")) == set(network["x2"])
    assert repr(graph).startswith(f"Graph of 6 variables and {len(edges)} edges, from 300 rows")


def test_estimate_path_default_spans_max_penalty_to_one_tenth_of_it():
    values = draw_chain(200, 10)
    path = ng.estimate_path(values)
    largest = np.abs(np.triu(ng.correlate(values).matrix, 1)).max()
    np.testing.assert_allclose(path.penalties, np.geomspace(largest, largest / 10, 10))
    assert path[0].n_edges == 0 < path[1].n_edges < path[-1].n_edges
    assert len(path[2:5]) == 3


def test_estimate_prints_nothing(capfd):
    ng.estimate(draw_chain(100, 20), select="stars")
    assert capfd.readouterr() == ("", "")


def test_estimate_questionnaire_edges_are_within_traits(personality_items):
    strongest = ng.estimate(personality_items).edges.head(10)
    assert (strongest.source.str[0] == strongest.target.str[0]).sum() >= 9


def test_estimate_stock_edges_are_within_sectors(stock_returns):
    returns, sectors = stock_returns
    edges = ng.estimate(returns).edges
    assert (edges.source.map(sectors) == edges.target.map(sectors)).mean() > 0.6


def test_estimate_sachs_recovers_most_consensus_edges(real_table):
    network = ng.estimate(real_table("sachs"), without="order").to_networkx()
    assert sum(network.has_edge(*edge) for edge in real_table("sachs_edges_20").to_numpy()) >= 17


def test_estimate_sachs_matches_the_within_experiment_graph(real_table):
    table, sizes = real_table("sachs"), [853, 902, 911, 723, 810, 799, 848, 913, 707]
    labelled = table.assign(experiment=np.repeat(np.arange(9), sizes))
    within = ng.estimate(labelled, covariates="experiment", without="order")
    assert ng.recovery(ng.estimate(table), within).f1 > 0.75


def test_graph_size_is_independent_of_table_and_correlations():
    assert len(pickle.dumps(ng.estimate(draw_chain(400, 400)))) < 8 * 400**2 / 10


def test_precision_lazy_refit_respects_n_jobs(monkeypatch):
    graph, thread_counts, exact = (
        ng.estimate(draw_chain(100, 5), n_jobs=5),
        [],
        precision.refit_edges,
    )
    monkeypatch.setattr(
        precision, "refit_edges", lambda *a: thread_counts.append(get_thread_count()) or exact(*a)
    )
    assert graph.precision.nnz > 5
    assert thread_counts == [5]
