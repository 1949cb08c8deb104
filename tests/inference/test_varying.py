"""Graphs that change along a column, against simulated truths."""

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from benchmarks.varying_truths import KINDS, draw_drift


def compute_drift(times):
    return 0.5 - times


@pytest.mark.parametrize("kind", KINDS)
def test_estimate_varying_drifting_edge_is_detected_and_tracked(kind):
    result = ng.estimate_varying(draw_drift(compute_drift, 1, kind), "t", at=[0.1, 0.5, 0.9])
    first = result.edges.iloc[0]
    assert (first.source, first.target) == (3, 4)
    assert first.q_value < 0.01
    assert result.p_value < 0.01
    weights = first[["weight_0.1", "weight_0.5", "weight_0.9"]].to_numpy(float)
    assert weights == pytest.approx([0.4, 0, -0.4], abs=0.15)
    assert result.graphs[0.9].weights[3, 4] == pytest.approx(weights[2])


@pytest.mark.parametrize("kind", KINDS)
def test_estimate_varying_marginal_shifts_give_no_edge_changes(kind):
    tables = (draw_drift(lambda t: 0.25, seed, kind, is_shifted=True) for seed in range(30))
    p_values = np.array([ng.estimate_varying(table, "t", at=0.5).p_value for table in tables])
    assert (p_values <= 0.05).sum() <= 4
    assert np.median(p_values) > 0.25


def test_estimate_varying_faster_change_gives_narrower_bandwidth():
    curves = compute_drift, lambda t: 0.4 * np.sin(2 * np.pi * t)
    slow, fast = (ng.estimate_varying(draw_drift(c, 2, n=3000), "t").bandwidth for c in curves)
    assert fast < slow / 2


def test_estimate_varying_permuted_rows_and_transformed_by_give_same_result():
    table = draw_drift(compute_drift, 3)
    expected = ng.estimate_varying(table, "t", at=table.t[[200, 800]], without="order")
    changed = table.assign(t=np.exp(3 * table.t))
    actual = ng.estimate_varying(changed[::-1], "t", at=changed.t[[200, 800]], without="order")
    for one, other in zip(expected.graphs.values(), actual.graphs.values(), strict=True):
        assert one.weights.toarray() == pytest.approx(other.weights.toarray(), abs=0.01)


def test_estimate_varying_dates_and_discrete_by_are_accepted():
    table = draw_drift(compute_drift, 4)
    dated = table.assign(t=pd.date_range("2020-01-01", periods=1000))
    result = ng.estimate_varying(dated, "t", at=["2020-03-01", "2022-07-01"], time="t")
    early, late = (graph.weights[3, 4] for graph in result.graphs.values())
    assert early > 0.25
    assert late < -0.25
    doses = ng.estimate_varying(table.assign(t=10 * np.floor(3 * table.t)), "t")
    assert [*doses.graphs] == [0, 10, 20]
    assert doses.p_value < 0.01


@pytest.mark.parametrize(
    ("column", "at", "message"),
    [
        (np.linspace(0, 1, 1000), [2], "from 0 to 1"),
        (np.resize(["a", "b"], 1000), None, "use compare"),
        (np.ones(1000), None, "two bins"),
    ],
)
def test_estimate_varying_invalid_by_or_at_raises(column, at, message):
    with pytest.raises(ValueError, match=message):
        ng.estimate_varying(draw_drift(compute_drift, 0).assign(t=column), "t", at)


def test_estimate_varying_datetime_index_orders_rows():
    dates = pd.date_range("2003-01-01", periods=1000, name="date")
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 6)).cumsum(axis=0), dates)
    result = ng.estimate_varying(walks.sample(frac=1, random_state=0), "date")
    assert result.p_value > 0.05
    assert "autoregressive_filter" in [finding.kind for finding in result.findings]
