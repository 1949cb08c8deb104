"""Node-wise regressions and thresholding, against the KKT conditions and scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

import npgraph as ng
from npgraph.solvers.regression.nodewise import regress_nodes
from tests.helpers import draw_chain, draw_factor_model, get_edge_set

PROBLEMS = {
    "chain": draw_chain(200, 30),
    "wide": draw_chain(40, 150),
    "factor": draw_factor_model(500, 160),
    "copies": np.repeat(draw_chain(100, 10), 2, axis=1)[:, 1:],
    # These two are large enough to be tried in single precision, which the second defeats.
    "large": draw_factor_model(600, 280),
    "large and collinear": draw_chain(2000, 280, 0.9995),
}


@pytest.mark.parametrize("is_square_root", [False, True], ids=["lasso", "square-root"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_regress_nodes_along_path_satisfies_kkt_conditions(name, is_square_root):
    matrix = np.corrcoef(PROBLEMS[name].T)
    penalties = np.array(
        [0.5, 0.3, 0.25] if is_square_root and name == "wide" else [0.5, 0.1, 0.005]
    )
    nodes = np.arange(1 if name == "copies" and is_square_root else 10)
    results = regress_nodes(matrix, nodes, np.ones((1, len(matrix))), penalties, is_square_root)
    assert results.offsets[-1, -1] >= len(nodes)
    for step, penalty in enumerate(penalties):
        for j, b in enumerate(results.to_matrix(step, len(matrix)).toarray()):
            variance = 1 - 2 * b @ matrix[j] + b @ matrix @ b
            gradient = (matrix[j] - matrix @ b) / (np.sqrt(variance) if is_square_root else 1)
            violations = np.where(
                b != 0, np.abs(gradient - penalty * np.sign(b)), np.abs(gradient) - penalty
            )
            residual = max(0, np.delete(violations, j).max())
            assert residual <= 1e-5
            assert results.residual[step, j] == pytest.approx(residual, abs=1e-9)
            assert results.variance[step, j] == pytest.approx(variance)


@pytest.mark.parametrize(("rule", "combine"), [("or", np.logical_or), ("and", np.logical_and)])
def test_mb_either_rule_matches_scikit_learn_lasso(rule, combine):
    values = PROBLEMS["chain"]
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    lasso = Lasso(0.08, tol=1e-12)
    fits = [lasso.fit(np.delete(values, j, axis=1), values[:, j]).coef_ for j in range(30)]
    is_selected = np.array([np.insert(fit, j, 0) for j, fit in enumerate(fits)]) != 0
    assert (is_selected != is_selected.T).any()
    graph = ng.estimate(values, method=ng.MB(rule), correlation="pearson", penalty=0.08)
    np.testing.assert_array_equal(graph.adjacency.toarray(), combine(is_selected, is_selected.T))


@pytest.mark.parametrize("options", [{"penalty": 0.2}, {}, {"select": "stars"}, {"select": "ebic"}])
@pytest.mark.parametrize("method", ["mb", "glasso"])
def test_estimate_with_selector_respects_required_and_forbidden_edges(method, options):
    graph = ng.estimate(
        draw_chain(200, 20), method=method, required=[(0, 15)], forbidden=[(2, 1)], **options
    )
    assert frozenset([0, 15]) in get_edge_set(graph)
    assert frozenset([1, 2]) not in get_edge_set(graph)


def test_estimate_with_penalty_weights_scales_penalty():
    values = draw_chain(200, 8)
    doubled = ng.estimate(values, penalty=0.1, penalty_weights=np.full((8, 8), 2))
    assert abs(doubled.weights - ng.estimate(values, penalty=0.2).weights).max() < 1e-4
    assert 1 not in ng.estimate(values, penalty=0.1, penalty_weights={(1, 0): 9}).neighbors(0)


def test_threshold_fixed_penalty_keeps_larger_correlations():
    matrix = np.corrcoef(PROBLEMS["factor"].T) - np.eye(160)
    graph = ng.estimate(PROBLEMS["factor"], method="threshold", correlation="pearson", penalty=0.7)
    np.testing.assert_allclose(graph.weights.toarray(), matrix * (np.abs(matrix) > 0.7), atol=1e-12)
    assert graph.precision is None
