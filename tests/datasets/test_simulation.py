"""Simulated tables have the graph and the distribution that they state."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score

import npgraph as ng

MODELS = ["random", "hub", "band", "cluster", "scale-free", "tree", "neighbourhood"]


@pytest.mark.parametrize("model", MODELS)
def test_simulate_each_model_has_stated_precision(model):
    simulation = ng.simulate(40_000, 24, model)
    assert simulation.graph.n_edges >= 5
    np.testing.assert_allclose(
        simulation.data.corr(), np.linalg.inv(simulation.graph.precision.toarray()), atol=0.025
    )


def test_simulate_each_model_has_expected_degrees():
    networks = {model: ng.simulate(3, 400, model).graph.to_networkx() for model in MODELS}
    degrees = {
        model: np.array([d for _, d in network.degree]) for model, network in networks.items()
    }
    assert all(nx.is_tree(networks[model]) for model in ("band", "tree", "scale-free"))
    assert degrees["band"].max() == 2 < degrees["tree"].max() < degrees["scale-free"].max()
    assert sorted(degrees["hub"]) == [1] * 380 + [19] * 20
    assert degrees["random"].mean() == pytest.approx(3, abs=0.4)
    assert max(map(len, nx.connected_components(networks["cluster"]))) == 20
    assert degrees["neighbourhood"].max() == 4


def test_simulate_marginals_keep_ranks_and_outliers_have_given_share():
    gaussian = ng.simulate(2000, 5).data
    for marginals in ("cdf", "power"):
        transformed = ng.simulate(2000, 5, marginals=marginals).data
        assert (
            stats.spearmanr(gaussian.V1, transformed.V1).statistic > 0.999
        )  # The CDF rounds its upper tail to 1.
        assert stats.shapiro(transformed.V1).pvalue < 1e-10
    assert (ng.simulate(2000, 5, outliers=0.05).data.abs() == 5).mean(axis=None) == pytest.approx(
        0.05, abs=0.01
    )


@pytest.mark.parametrize("model", MODELS[:-1])
def test_simulate_wide_sparse_model_needs_no_dense_matrix(model):
    tracemalloc.start()
    simulation = ng.simulate(4, 100_000, model)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert simulation.data.shape == (4, 100_000)
    assert peak < 2e8


def test_recovery_and_roc_match_scikit_learn():
    simulation, upper = ng.simulate(60, 20), np.triu_indices(20, 1)
    truth = simulation.graph.adjacency.toarray()[upper]
    correlations = np.abs(ng.correlate(simulation.data).matrix[upper])
    path = ng.estimate_path(
        simulation.data.iloc[:, ::-1], method="threshold", penalties=correlations + 1e-9
    )
    assert ng.roc(path, simulation.graph).area == pytest.approx(roc_auc_score(truth, correlations))
    assert ng.recovery(path[25], simulation.graph).f1 == pytest.approx(
        f1_score(truth, correlations > path[25].penalty)
    )


def test_simulate_conditions_have_stated_statistics():
    def simulate_conditions(*names):
        return ng.simulate(2000, 20, "band", conditions=names, seed=1)

    serial = simulate_conditions("strong serial").data
    assert serial.corrwith(serial.shift()).mean() == pytest.approx(0.8, abs=0.02)
    assert (simulate_conditions("mostly zeros").data == 0).mean(axis=None) == pytest.approx(
        0.9, abs=0.01
    )
    assert simulate_conditions("gaps", "rare binary").data.isna().mean(axis=None) == pytest.approx(
        0.1, abs=0.01
    )
    assert simulate_conditions("repeats").data.duplicated().sum() == 1000
    problem = simulate_conditions("subjects")
    assert set(np.bincount(problem.subjects)) == {10}
    assert problem.data.groupby(problem.subjects).var().mean(axis=None) == pytest.approx(
        0.5, abs=0.03
    )
    with pytest.raises(ValueError, match="conditions"):
        simulate_conditions("cereal")
