"""The warm starts and tolerances of a selector's resamples, against cold and certified solves."""

import numpy as np
import pytest

import npgraph as ng
from npgraph.linalg.operator import DenseOperator
from npgraph.methods import glasso
from npgraph.selection import cv
from npgraph.solvers.glasso.path import solve_glasso_path
from npgraph.solvers.glasso.problem import PenaltyLevel, WarmStart
from npgraph.solvers.weights import PenaltyWeights
from tests.helpers import (
    assert_same_graph,
    compute_glasso_residual,
    draw_chain,
    draw_factor_model,
)

TABLES = {"factor": draw_factor_model(150, 210), "chain": draw_chain(150, 300)}


@pytest.mark.parametrize("ridge_ratio", [0, 1])
@pytest.mark.parametrize("start_penalty", [2.0, 0.6, 0.25])
@pytest.mark.parametrize("name", TABLES)
def test_glasso_from_warm_start_satisfies_kkt_conditions(name, start_penalty, ridge_ratio):
    matrix = np.corrcoef(TABLES[name].T)
    problem = DenseOperator(matrix), PenaltyWeights.build_uniform(len(matrix))
    level = PenaltyLevel(start_penalty, ridge_ratio * start_penalty)
    first = solve_glasso_path(*problem, np.array([level.penalty]), np.array([level.ridge]))
    penalties, start = np.array([0.22]), WarmStart(first.get_first_solution(), level)
    path = solve_glasso_path(*problem, penalties, ridge_ratio * penalties, start)
    precision = path.get_first_solution().compute_precision()
    bounds = 0.22 * (1 - (1 - ridge_ratio) * np.eye(len(matrix)))
    assert compute_glasso_residual(matrix, precision, bounds) <= 1e-5


@pytest.mark.parametrize("select", ["cv", "stars"])
@pytest.mark.parametrize("name", TABLES)
def test_glasso_selection_with_shortcuts_matches_certified_cold_solves(name, select, monkeypatch):
    graph = ng.estimate(TABLES[name], method="glasso", select=select)
    monkeypatch.setattr(glasso, "_MAX_EXACT_SIZE", np.inf)
    expected = ng.estimate(TABLES[name], method="glasso", select=select)
    assert_same_graph(graph, expected, 0)
    curve, expected_curve = (x.diagnostics.curve.to_numpy() for x in (graph, expected))
    assert curve == pytest.approx(expected_curve, rel=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_cv_parabolic_search_matches_subdivision_with_fewer_solves(seed, monkeypatch):
    values = draw_factor_model(200, 30, seed)
    graph = ng.estimate(values, method="glasso", select="cv")
    criterion_class = cv.Criterion
    monkeypatch.setattr(
        cv, "Criterion", lambda *a, **k: criterion_class(*a, **k)._replace(is_smooth=False)
    )
    expected = ng.estimate(values, method="glasso", select="cv")
    assert graph.penalty == expected.penalty
    assert len(graph.diagnostics.curve) < len(expected.diagnostics.curve)
