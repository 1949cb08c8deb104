"""Likelihoods on wide graphs, against dense linear algebra."""

import json

import numpy as np
import pytest
from scipy import sparse

import npgraph as ng
from npgraph.core import Edges
from npgraph.estimation import precision as deferred
from npgraph.linalg.operator import DenseOperator
from npgraph.solvers.glasso import elimination
from npgraph.solvers.glasso.long_cycles import refit_long_cycles
from npgraph.solvers.ordered import fit_ordered_regressions
from tests.helpers import draw_factor_model


def simulate_correlations(graph, d):
    simulation = ng.simulate(400, d, graph, seed=1)
    matrix, edges = np.corrcoef(simulation.data.T), simulation.graph.links
    return matrix, edges._replace(weight=matrix[edges[:2]])


def compute_max_residual(fit, matrix, edges):
    residuals = np.linalg.inv(fit.compute_precision().toarray()) - matrix
    return max(np.abs(residuals[edges[:2]]).max(), np.abs(residuals.diagonal()).max())


@pytest.mark.parametrize("graph", ["random", "tree", "hub"])
def test_refit_long_cycles_sparse_graph_matches_correlations_on_edges(graph):
    matrix, edges = simulate_correlations(graph, 900)
    fit = refit_long_cycles(edges, 900)
    assert compute_max_residual(fit, matrix, edges) == pytest.approx(fit.residual, abs=1e-12)
    assert fit.residual <= 1e-5
    assert fit.iterations > 0 or graph != "random"


def test_invert_on_pattern_indefinite_matrix_returns_none():
    _, edges = simulate_correlations("random", 900)
    adjacency = edges._replace(weight=np.ones(len(edges.weight))).to_matrix(900)
    min_eigenvalue = np.linalg.eigvalsh(adjacency.toarray())[0]
    indefinite, definite = (
        adjacency - factor * min_eigenvalue * sparse.eye_array(900) for factor in (0.999, 1.001)
    )
    assert elimination.invert_on_pattern(indefinite.tocsr()) is None
    assert elimination.invert_on_pattern(definite.tocsr()) is not None


def test_ordered_regressions_chordal_graph_give_maximum_likelihood():
    matrix, _ = simulate_correlations("band", 60)
    pairs = np.array([(j, k) for j in range(60) for k in range(j + 1, min(j + 4, 60))]).T
    edges = Edges(*pairs, matrix[*pairs]).renumber_nodes(
        order := np.random.default_rng(0).permutation(60)
    )
    matrix = matrix[np.ix_(np.argsort(order), np.argsort(order))]
    fit, log_det = fit_ordered_regressions(DenseOperator(matrix), edges)
    assert compute_max_residual(fit, matrix, edges) < 1e-12
    assert len(fit.edges.weight) == len(edges.weight)
    assert log_det == pytest.approx(np.linalg.slogdet(fit.compute_precision().toarray())[1])


@pytest.mark.parametrize("select", ["ebic", "cv"])
def test_selector_wide_table_uses_ordered_regressions_unless_disabled(select):
    data = ng.simulate(200, 1050, "hub", seed=2).data
    approximate, exact = (
        ng.estimate(data, select=select, without=without) for without in ((), "shortcuts")
    )
    assert "earlier neighbours" in approximate.summary()
    assert "earlier neighbours" not in exact.summary()
    assert approximate.penalty == pytest.approx(exact.penalty, rel=0.05)


def test_stars_wide_table_stops_at_saturated_graph():
    data, stars = ng.simulate(20, 500, seed=2).data, ng.StARS(subsamples=4)
    graph = ng.estimate(data, select=stars)
    assert "search stopped there" in graph.summary()
    assert graph.diagnostics.curve.instability.max() < 0.05
    assert ng.estimate(data, select=stars, correlation="scores").penalty < graph.penalty


def test_save_wide_graph_defers_refit(tmp_path, monkeypatch):
    values = draw_factor_model(150, 600)
    values[:, 3] = 1
    graph, path = ng.estimate(values), tmp_path / "wide.json"
    with monkeypatch.context() as patch:
        patch.setattr(deferred, "refit_edges", None)
        graph.save(path)
        ng.load(path).save(tmp_path / "again.json")
    assert json.loads(path.read_text()) == json.loads((tmp_path / "again.json").read_text())
    assert graph.precision.nnz > 1000
    assert abs(ng.load(path).precision - graph.precision).max() < 1e-12


def test_refit_long_cycles_disjoint_pairs_matches_closed_form(capfd):
    fit = refit_long_cycles(Edges(np.arange(500), 500 + np.arange(500), np.full(500, 0.6)), 2000)
    np.testing.assert_allclose(fit.diagonal, np.repeat([1 / 0.64, 1], 1000))
    assert capfd.readouterr() == ("", "")
