"""Simulation from a fitted graph, and the sample sizes that it would need."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import npgraph as ng
from tests.helpers import build_named_table, draw_chain

TABLE = build_named_table(draw_chain(500, 6) * [1, -1, 1, 1, 1, 1])


def compute_partial_correlations(table):
    precision = np.linalg.inv(table.corr())
    roots = np.sqrt(precision.diagonal())
    return np.eye(len(roots)) - precision / np.outer(roots, roots)


@pytest.mark.parametrize("scale", [1, 1.6])
def test_simulate_fitted_graph_has_feasible_multiple_of_weights(scale):
    graph = ng.estimate(TABLE)
    graph = replace(graph, links=graph.links._replace(weight=scale * graph.links.weight))
    study = ng.simulate(100_000, graph=graph)
    assert [*study.data] == [*TABLE]
    truth = study.graph.weights.toarray()
    assert compute_partial_correlations(study.data) == pytest.approx(truth, abs=0.015)
    ratios = study.graph.links.weight / graph.links.weight
    assert np.ptp(ratios) < 1e-12
    assert (ratios[0] == 1) == (scale == 1)


def test_simulate_marginals_table_matches_its_distributions():
    items = TABLE.round().clip(0, 2)
    data = ng.simulate(20_000, graph=ng.estimate(items), marginals=items.iloc[:, ::-1]).data
    for name in items:
        shares = (table[name].value_counts(normalize=True).sort_index() for table in (data, items))
        pd.testing.assert_series_equal(*shares, atol=0.02)


def test_plan_sample_size_sensitivity_matches_correlation_test_power():
    graph = ng.simulate(d=2, graph="band", strength=0.2).graph
    plan = ng.plan_sample_size(graph, [50, 200], repeats=150)
    expected = norm.cdf(np.arctanh(0.2) * np.sqrt(plan.n - 3) - 1.96)
    assert plan.sensitivity.to_numpy() == pytest.approx(expected, abs=0.12)
    assert (plan.false_share == 0).all()


def test_plan_sample_size_larger_n_increases_weight_correlation():
    plan = ng.plan_sample_size(ng.estimate(TABLE), [20, 2000], repeats=5)
    assert plan.weight_correlation[0] < 0.9
    assert 0.99 < plan.weight_correlation[1] <= 1


def test_forest_cannot_be_simulated():
    with pytest.raises(ValueError, match="partial correlations"):
        ng.simulate(graph=ng.estimate(TABLE, method="forest"))
