"""Conditioning on covariates and on sequencing depth removes the edges that they induce."""

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from tests.data.findings import get_fields
from tests.helpers import (
    assert_same_graph,
    build_chain_edges,
    build_named_table,
    draw_chain,
    get_edge_set,
)


def count_false_edges(graph):
    return len(get_edge_set(graph) - build_chain_edges(graph.names))


@pytest.mark.parametrize("kind", ["auto", "spearman", "kendall", "pearson"])
@pytest.mark.parametrize("cause", ["age", "batch", "batch_id"])
def test_covariates_confounder_is_removed(kind, cause):
    rng = np.random.default_rng(1)
    codes = rng.integers(4, size=1500)
    values, effect = {
        "age": (age := rng.normal(size=1500), age),
        "batch": (np.array(list("abcd"))[codes], np.array([0, 2, -1, 1])[codes]),
        "batch_id": (codes, np.array([0, 2, -1, 1])[codes]),
    }[cause]
    table = build_named_table(
        draw_chain(1500, 12, 0.4) + effect[:, None] * (np.arange(12) % 3 == 0)
    )
    assert count_false_edges(ng.estimate(table, correlation=kind)) >= 5
    graph = ng.estimate(
        table.assign(**{cause: values}), correlation=kind, covariates=[cause], level=0.02
    )
    assert graph.names == tuple(table.columns)
    assert get_edge_set(graph) >= build_chain_edges(graph.names)
    assert count_false_edges(graph) <= 1


def test_covariates_pearson_equals_the_partial_correlation():
    table = build_named_table(draw_chain(200, 4))
    precision = np.linalg.inv(table[["x0", "x2", "x1"]].corr())
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    given = ng.correlate(table, "pearson", covariates="x1")
    assert (given.matrix[0, 1], given.n) == (pytest.approx(expected), 199)
    from_matrix = ng.estimate(ng.Correlation(table.corr(), 200), covariates="x1")
    assert_same_graph(from_matrix, ng.estimate(table, correlation="pearson", covariates="x1"))


def test_covariates_tied_columns_keep_their_latent_correlation():
    rng = np.random.default_rng(0)
    age = rng.normal(size=20_000)
    latent = draw_chain(20_000, 3, 0.4)[:, :2] + age[:, None]
    table = build_named_table(np.c_[latent > 0.3, rng.normal(size=20_000) + age > 0]).assign(
        age=age
    )
    matrix = ng.correlate(table, covariates="age").matrix
    assert matrix[0, 1] == pytest.approx(0.4, abs=0.06)
    assert matrix[0, 2] == pytest.approx(0, abs=0.03)


def test_compositional_varying_depth_creates_no_edges():
    rng = np.random.default_rng(0)
    shares = np.exp(rng.normal(size=(400, 40)) + rng.normal(0, 1.5, 40))
    counts = rng.poisson(
        shares / shares.sum(axis=1, keepdims=True) * np.exp(rng.normal(6, 1.2, (400, 1)))
    )
    assert ng.estimate(counts, without="all").n_edges > 10
    assert ng.estimate(counts, compositional=True).n_edges <= 3


def test_covariates_incomplete_rows_are_dropped_and_counted():
    table = build_named_table(draw_chain(100, 4)).assign(group=["a", "b", "c", None] * 25)
    graph = ng.estimate(table, covariates="group", method="forest")
    assert graph.diagnostics.n == 75
    assert get_fields(graph, "incomplete_rows") == {"count": 25, "roles": ["covariate"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["agee"]}, "Did you mean 'age'"),
        ({"covariates": ["who"]}, "'who' has 50 levels"),
        ({"compositional": True}, "'x0' is negative"),
    ],
)
def test_covariates_invalid_input_raises(options, message):
    table = build_named_table(draw_chain(50, 1) - 5).assign(
        age=np.arange(50.0), who=pd.Series(range(50)).map("p{}".format)
    )
    with pytest.raises(ValueError, match=message):
        ng.estimate(table, **options)


@pytest.mark.parametrize("d", [6, 12, 40])
def test_compositional_constant_total_creates_no_edges(d):
    tables = np.random.default_rng(1).poisson(20, (8, 200, d))
    assert np.mean([ng.estimate(counts, compositional=True).n_edges for counts in tables]) <= 1.5


@pytest.mark.parametrize("options", [{"method": "forest"}, {"correlation": "kendall"}])
def test_covariates_broken_ties_create_no_edges(options):
    table = build_named_table(draw_chain(200, 20, 0) > 0.8).assign(age=draw_chain(200, 1, seed=1))
    assert ng.estimate(table, covariates="age", **options).n_edges <= 3


def test_compositional_counts_recover_true_edges():
    rng = np.random.default_rng(0)
    shares = np.exp(draw_chain(400, 40, 0.5) + rng.normal(0, 1, 40))
    depths = np.exp(rng.normal(9, 1, (400, 1)))
    graph = ng.estimate(
        rng.poisson(shares / shares.sum(axis=1, keepdims=True) * depths), compositional=True
    )
    assert len(get_edge_set(graph) & build_chain_edges(graph.names)) >= 38
    assert count_false_edges(graph) <= 8


def test_compositional_permuted_rows_and_columns_give_the_same_graph():
    rng = np.random.default_rng(0)
    counts = build_named_table(
        rng.poisson(np.exp(draw_chain(150, 35, 0.5) + rng.normal(3, 1, (150, 1))))
    )
    shuffled = counts.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    assert_same_graph(*(ng.estimate(table, compositional=True) for table in (counts, shuffled)))
