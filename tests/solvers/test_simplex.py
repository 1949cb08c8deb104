"""CLIME and the Dantzig selector, against HiGHS."""

import re

import numpy as np
import pytest

import npgraph as ng
from benchmarks.peers import solve_with_highs
from npgraph.solvers.lasso import SOLVED
from npgraph.solvers.simplex import path
from npgraph.solvers.simplex.basis import Basis
from npgraph.solvers.simplex.pivots import (
    STALLED,
    LinearProgram,
    compute_residual,
    decrease_penalty,
    initialise_program,
)
from tests.helpers import draw_chain, draw_factor_model


def build_correlation(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "tied":
        return np.corrcoef(
            np.vstack([np.eye(14)[:, rng.permutation(14)], rng.integers(2, size=(4, 14))]).T
        )
    if kind == "equicorrelated":
        return np.where(np.eye(12), 1, rng.choice([0.25, 0.5]))
    if kind == "rounded":
        return np.corrcoef(draw_factor_model(30, 16, seed).T).round(1)
    if kind == "indefinite":
        return ng.correlate(draw_chain(9, 20, seed=seed), "kendall").matrix
    values = {
        "regular": draw_factor_model(60, 20, seed),
        "singular": draw_chain(10, 24, seed=seed),
        "copies": draw_chain(40, 10, seed=seed)[:, rng.integers(10, size=16)],
    }[kind]
    return np.corrcoef(values.T)


@pytest.mark.parametrize("is_dantzig", [False, True], ids=["clime", "dantzig"])
@pytest.mark.parametrize(
    "kind", ["regular", "singular", "copies", "tied", "equicorrelated", "rounded", "indefinite"]
)
@pytest.mark.parametrize("seed", range(4))
def test_simplex_degenerate_problems_match_highs(kind, is_dantzig, seed):
    matrix = build_correlation(kind, seed)
    d = len(matrix)
    for j in (0, d // 2, d - 1):
        program, basis, k = LinearProgram.allocate(matrix), Basis.allocate(d), 0
        program.target[:], program.weights[:] = matrix[j] if is_dantzig else np.eye(d)[j], 1
        excluded = j if is_dantzig else -1
        reached_penalty = initialise_program(program, excluded)
        for penalty in (0.7, 0.5, 0.25, 0.11, 0.02):
            status, k, reached_penalty, _ = decrease_penalty(
                program, basis, k, reached_penalty, penalty
            )
            expected = solve_with_highs(matrix, j, penalty, is_dantzig)
            if status != SOLVED:
                assert expected is None
                assert solve_with_highs(matrix, j, reached_penalty + 1e-5, is_dantzig) is not None
                assert solve_with_highs(matrix, j, reached_penalty - 1e-5, is_dantzig) is None
                break
            assert compute_residual(program, basis, k, penalty, excluded) < 1e-7
            assert np.abs(basis.values[:k]).sum() == pytest.approx(
                np.abs(expected).sum(), abs=1e-7, rel=1e-9
            )


@pytest.mark.parametrize("method", ["clime", "dantzig"])
def test_simplex_asymmetric_columns_keep_smaller_entry(method):
    values = draw_factor_model(80, 10)
    matrix = np.corrcoef(values.T)
    columns = [solve_with_highs(matrix, j, 0.1, method == "dantzig") for j in range(10)]
    if method == "dantzig":
        columns = [np.insert(-b, j, 1) for j, b in enumerate(columns)]
        columns = [column / (column @ matrix @ column) for column in columns]
    columns = np.array(columns)
    expected = np.where(np.abs(columns) < np.abs(columns.T), columns, columns.T)
    graph = ng.estimate(values, method=method, correlation="pearson", penalty=0.1)
    np.testing.assert_allclose(graph.precision.toarray(), expected, atol=1e-6)


def test_clime_basis_beyond_initial_capacity_gives_inverse():
    values = draw_factor_model(400, 130)
    graph = ng.estimate(values, method="clime", correlation="pearson", penalty=0)
    np.testing.assert_allclose(
        graph.precision.toarray(), np.linalg.inv(np.corrcoef(values.T)), atol=1e-6
    )


def test_clime_infeasible_penalty_reports_smallest_feasible():
    values = draw_chain(12, 30)
    with pytest.raises(ValueError, match="smallest feasible penalty") as error:
        ng.estimate(values, method="clime", penalty=0.01)
    min_penalty = float(re.findall(r"0\.\d+", str(error.value))[-1])
    assert ng.estimate(values, method="clime", penalty=min_penalty).n_edges > 0
    with pytest.warns(ng.IncompletePathWarning, match="ends early"):
        path = ng.estimate_path(values, method="clime", penalties=[0.6, min_penalty - 1e-3])
    assert len(path) == 1
    assert "feasible" in path.ending


def test_clime_long_near_singular_path_stays_accurate():
    precision = 0.6 ** np.abs(np.subtract.outer(range(90), range(90)))
    values = np.random.default_rng(0).multivariate_normal(
        np.zeros(90), np.linalg.inv(precision), 100
    )
    (graph,) = ng.estimate_path(values, method="clime", penalties=[0.01])
    assert graph.diagnostics.iterations > 500
    assert graph.diagnostics.residual < 1e-7


def test_clime_at_pivot_limit_reports_solver_failure(monkeypatch):
    monkeypatch.setattr(path, "_trace_paths", path._trace_paths.py_func)
    monkeypatch.setattr(path, "decrease_penalty", lambda *_: (STALLED, 0, 0.5, 2000))
    with pytest.raises(ValueError, match=r"solver failed.*limit of pivots"):
        ng.estimate(draw_chain(50, 5), method="clime", penalty=0.1)
