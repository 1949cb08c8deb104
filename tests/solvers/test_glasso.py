"""The graphical lasso and its refit, against the KKT conditions and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.covariance import graphical_lasso

import npgraph as ng
from npgraph.solvers.glasso import path as glasso_path
from npgraph.solvers.glasso import refit
from npgraph.solvers.glasso import sparse as sparse_glasso
from tests.helpers import assert_same_graph, compute_glasso_residual, draw_chain, draw_factor_model

PROBLEMS = {
    "chain": draw_chain(200, 30),
    "wide": draw_chain(20, 90),
    "factor": draw_factor_model(300, 80),
    "components": np.hstack([draw_chain(400, d, 0.7, d) for d in (150, 140, 5, 4, 3)]),
    "near duplicates": np.repeat(draw_chain(100, 10), 2, axis=1) + 0.02 * draw_chain(100, 20, 0, 1),
}


def estimate_glasso_path(values, **options):
    return ng.estimate_path(values, method="glasso", correlation="pearson", **options)


@pytest.mark.parametrize("penalize_diagonal", [False, True])
@pytest.mark.parametrize("name", PROBLEMS)
def test_glasso_path_reported_residual_matches_kkt_conditions(name, penalize_diagonal):
    values = PROBLEMS[name]
    penalties = [0.3, 0.99, 0.6] + [0.04] * (name != "components")
    path = estimate_glasso_path(values, penalties=penalties, penalize_diagonal=penalize_diagonal)
    assert list(path.penalties) == sorted(penalties, reverse=True)
    assert path[-1].n_edges > values.shape[1] / 2
    for graph in path:
        bounds = graph.penalty * (1 - np.eye(values.shape[1]) * (not penalize_diagonal))
        residual = compute_glasso_residual(np.corrcoef(values.T), graph.precision, bounds)
        assert graph.diagnostics.residual == pytest.approx(residual, abs=1e-9)
        assert residual <= 1e-5
        assert (graph.precision != graph.precision.T).nnz == 0
        assert np.linalg.eigvalsh(graph.precision.toarray())[0] > 0


def test_glasso_single_penalty_matches_scikit_learn():
    _, expected = graphical_lasso(np.corrcoef(PROBLEMS["chain"].T), 0.1, tol=1e-8, enet_tol=1e-10)
    (graph,) = estimate_glasso_path(PROBLEMS["chain"], penalties=[0.1])
    np.testing.assert_allclose(graph.precision.toarray(), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["glasso", "mb", "tiger", "clime", "dantzig"])
def test_estimate_zero_penalty_gives_inverse_correlation(method):
    values = draw_factor_model(100, 12)
    graph = ng.estimate(values, method=method, correlation="pearson", penalty=0)
    np.testing.assert_allclose(
        graph.precision.toarray(), np.linalg.inv(np.corrcoef(values.T)), atol=2e-3
    )


@pytest.mark.parametrize("method", ["glasso", "mb"])
def test_estimate_zero_penalty_singular_matrix_ends_path(method):
    with pytest.raises(ValueError, match="no solution at penalty 0"):
        ng.estimate(PROBLEMS["wide"], method=method, penalty=0)
    with pytest.warns(ng.IncompletePathWarning, match="ends early"):
        assert len(ng.estimate_path(PROBLEMS["wide"], method=method, penalties=[0.5, 0])) == 1


def test_glasso_weighted_penalty_satisfies_kkt_conditions():
    values, weights = PROBLEMS["chain"], np.random.default_rng(0).uniform(0.2, 1, (30, 30))
    weights += weights.T
    (graph,) = estimate_glasso_path(
        values, penalties=[0.2], penalty_weights=weights, required=[(0, 20)], forbidden=[(3, 4)]
    )
    weights[0, 20] = weights[20, 0] = 0
    weights[3, 4] = weights[4, 3] = 1e9
    np.fill_diagonal(weights, 0)
    assert compute_glasso_residual(np.corrcoef(values.T), graph.precision, 0.2 * weights) <= 1e-5
    assert 20 in graph.neighbors(0)
    assert 4 not in graph.neighbors(3)


@pytest.mark.parametrize("without", [(), "factors"])
def test_precision_default_method_equals_refit_given_factors(without):
    values = PROBLEMS["factor"]
    graph = ng.estimate(values, correlation="pearson", without=without)
    factor_covariance = 0 if without else graph.loadings.to_numpy() @ graph.loadings.to_numpy().T
    bounds = np.where(graph.adjacency.toarray() + np.eye(80), 0, 1e9)
    assert (
        compute_glasso_residual(
            np.corrcoef(values.T) - factor_covariance, graph.conditional_precision, bounds
        )
        <= 1e-5
    )
    assert graph.conditional_precision.nnz == 2 * graph.n_edges + 80


def test_refit_edges_singular_matrix_warns_and_adds_ridge():
    matrix = np.corrcoef(draw_chain(6, 9).T)
    complete = ng.estimate(ng.Correlation(matrix, 6), method="threshold", penalty=0).links
    with pytest.warns(ng.RidgeWarning, match="ridge of 0.01"):
        solution = refit.refit_edges(complete, 9)
    expected = np.linalg.inv(matrix + 0.01 * np.eye(9))
    np.testing.assert_allclose(solution.compute_precision().toarray(), expected, atol=0.05)


@pytest.fixture
def force_sparse_storage(monkeypatch):
    def apply_patches():
        monkeypatch.setattr(glasso_path, "MIN_SPARSE_SIZE", 1)
        monkeypatch.setattr(sparse_glasso, "MAX_DENSITY", 50)
        monkeypatch.setattr(glasso_path, "solve_dense_path", None)

    return apply_patches


@pytest.mark.parametrize("penalize_diagonal", [False, True])
def test_glasso_sparse_storage_matches_dense(force_sparse_storage, penalize_diagonal):
    values = ng.simulate(400, 250, "random", seed=1).data.to_numpy()
    options = {
        "penalties": [0.25, 0.12],
        "penalize_diagonal": penalize_diagonal,
        "required": [(0, 99)],
    }
    expected = estimate_glasso_path(values, **options)
    force_sparse_storage()
    for graph, dense in zip(estimate_glasso_path(values, **options), expected, strict=True):
        assert_same_graph(graph, dense)
        bounds = graph.penalty * (1 - np.eye(250) * (not penalize_diagonal))
        bounds[0, 99] = bounds[99, 0] = 0
        residual = compute_glasso_residual(np.corrcoef(values.T), graph.precision, bounds)
        assert residual <= graph.diagnostics.residual <= 1e-5


def test_refit_sparse_storage_matches_dense(force_sparse_storage):
    values = draw_chain(300, 200, 0.7)
    expected = ng.estimate(values).precision
    graph = ng.estimate(values)
    force_sparse_storage()
    assert abs(graph.precision - expected).max() < 1e-3


def test_refit_edges_unconverged_solver_warns_with_residual(monkeypatch):
    refit_precision = refit.refit_precision

    def fake_unconverged_refit(operator, edges, ridge):
        return replace(refit_precision(operator, edges, ridge), residual=0 if ridge else 0.02)

    monkeypatch.setattr(refit, "refit_precision", fake_unconverged_refit)
    with pytest.warns(UserWarning, match="stopped at a residual of 0.02"):
        assert ng.estimate(PROBLEMS["chain"]).precision.nnz > 30


def test_glasso_covariance_fill_in_falls_back_to_dense():
    """1,500 linked nodes start sparse. A hub of degree 400 then fills W, at the second penalty."""
    values = draw_chain(300, 1500, 0.7)
    values[:, 1100:] += 0.9 * values[:, :1]
    matrix = np.corrcoef(values.T)
    path = estimate_glasso_path(values, penalties=[0.55, 0.4])
    densities = [np.mean(np.abs(np.linalg.inv(graph.precision.toarray())) > 1e-5) for graph in path]
    assert densities[1] > sparse_glasso.MAX_DENSITY
    for graph in path:
        assert (
            compute_glasso_residual(matrix, graph.precision, graph.penalty * (1 - np.eye(1500)))
            <= 1e-5
        )
