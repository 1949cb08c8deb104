"""Fit degenerate random tables by every method; each must give a certified result or ValueError.

For a long run:  NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.stress 0 3000
"""

import sys
import time
import traceback
import warnings
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
from scipy import sparse

import npgraph as ng
from npgraph.solvers.regression.nodewise import regress_nodes
from tests.helpers import compute_glasso_residual

METHODS = ["mb", "glasso", "clime", "dantzig", "tiger", "threshold"]
KINDS = ["auto", "auto", "spearman", "kendall", "scores", "winsorized", "pearson"]
EXPECTED_ERRORS = (
    "There is no solution at penalty",
    "needs subsamples",
    "folds need",
    "No penalty gives",
)


def draw_degenerate_table(rng):
    n, d = rng.choice([3, 4, 6, 12, 30, 100, 250]), rng.choice([1, 2, 3, 6, 15, 40])
    values = rng.normal(size=(n, d)) + rng.choice([0, 1, 10]) * rng.normal(size=(n, 1))
    distortions = [
        lambda x: x.round(),
        lambda x: x > np.quantile(x, rng.random()),
        lambda x: np.maximum(x, 0),
        lambda x: x * 10.0 ** rng.integers(-200, 200),
        lambda x: np.where(rng.random(n) < 0.05, 1e300, x),
        lambda x: np.where(rng.random(n) < rng.random(), np.nan, x),
        lambda x: values[:, rng.integers(d)] * rng.choice([-1, 1]),
        lambda x: values[:, rng.integers(d)] + 1e-3 * rng.normal(size=n),
        lambda x: values[:, rng.integers(d)] + values[:, rng.integers(d)],
        lambda x: np.full(n, rng.choice([0, np.nan])),
    ]
    for j in rng.integers(d, size=rng.integers(d + 1)):
        values[:, j] = distortions[rng.integers(len(distortions))](values[:, j].clip(-1e100, 1e100))
    return values


def check_graph(graph):
    assert graph.diagnostics.residual <= 1e-5
    assert np.isfinite(graph.edges.to_numpy(float)).all()
    assert graph.precision is None or np.isfinite(graph.precision.data).all()


def check_optimality(values, kind):
    """Recompute the optimality conditions of glasso and the lasso in NumPy."""
    matrix = ng.correlate(values, kind).matrix
    graph = ng.estimate(values, method="glasso", correlation=kind, penalty=0.3)
    kept = [j for j in graph.names if j not in graph.diagnostics.set_aside]
    matrix, precision = matrix[np.ix_(kept, kept)], graph.precision[kept][:, kept]
    if graph.diagnostics.repair:
        eigenvalues, vectors = np.linalg.eigh(matrix)
        matrix = vectors * eigenvalues.clip(0) @ vectors.T
        matrix /= np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    if not (d := len(kept)):
        return
    assert compute_glasso_residual(matrix, precision, 0.3 * (1 - np.eye(d))) <= 1.1e-5
    results = regress_nodes(matrix, np.arange(d), np.ones((1, d)), np.array([0.3]), False)
    b = results.to_matrix(0, d).toarray()
    gradient = (matrix - b @ matrix) * (1 - np.eye(d))
    violations = np.where(b != 0, np.abs(gradient - 0.3 * np.sign(b)), np.abs(gradient) - 0.3)
    assert violations[results.variance[0] > 0].max(initial=0) <= 1e-5


def check_categories(values, rng, options):
    """Cut some columns into levels, some of them rare, nested or identical, and fit them."""
    values, (n, d) = values.copy(), values.shape
    nominal = rng.choice(d, rng.integers(1, min(d, 8) + 1), replace=False).tolist()
    for j in nominal:
        column = values[:, rng.choice([j, nominal[0]])]
        levels = rng.integers(2, max(3, min(9, n // 2)))
        cuts = np.quantile(np.nan_to_num(column), np.sort(rng.random(levels - 1)))
        values[:, j] = np.where(np.isnan(column), np.nan, np.digitize(column, cuts))
    for choice in {}, {"method": "forest"}, options:
        if choice is options and len(nominal) == d:  # Some fits need a numeric column.
            continue
        check_graph(graph := ng.estimate(values, nominal=nominal, **choice))
        assert graph.effects is None or np.isfinite(graph.effects.effect).all()
    assert np.isfinite(ng.edge_tests(values, nominal=nominal).to_numpy(float)).all()
    check_graph(ng.bootstrap(values, 3, nominal=nominal))


def check_inference(values, rng):
    n, d = values.shape
    assert np.isfinite(ng.bootstrap(values, 4).nodes.to_numpy(float)).all()
    with allow_errors("takes two columns", "and needs 10", "group(s)", "nothing to estimate"):
        result = ng.compare(np.c_[values, rng.integers(rng.integers(2, 4), size=n)], d)
        assert np.isfinite(result.edges.to_numpy(float)).all()
        assert 0 < result.p_value <= 1
    with allow_errors("follow another", "no column that varies", "nothing to estimate"):
        result = ng.estimate_lagged(
            np.c_[values, np.arange(n) // rng.choice([5, 20, n])], subject=d
        )
        for graph in result.graphs.values():
            check_graph(graph)
            assert np.isfinite(graph.nodes.to_numpy(float)).all()


@contextmanager
def allow_errors(*messages):
    try:
        yield
    except ValueError as error:
        if not any(message in str(error) for message in messages):
            raise


def run_case(seed):
    """Return True if every fit succeeded, and False if one raised an expected error."""
    rng = np.random.default_rng(seed)
    values, kind = draw_degenerate_table(rng), str(rng.choice(KINDS))
    options = {"method": str(rng.choice(METHODS)), "correlation": kind}
    select = str(rng.choice(["fdr", "stars", "ebic", "ric", "cv"]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", ng.ConvergenceWarning)
        try:
            check_graph(ng.estimate(values, **options))
            check_optimality(values, kind)
            check_graph(ng.estimate(values, method="forest"))
            check_categories(values, rng, options)
            check_inference(values, rng)
            assert np.isfinite(ng.edge_tests(values, correlation=kind).to_numpy(float)).all()
            model = [ng.Nonparanormal, ng.ForestDensity][seed % 2]().fit(values)
            assert np.isfinite(model.score_samples(values)).all()
            assert np.isfinite(model.sample(5, 0)).all()
            check_graph(ng.estimate(values, select=select, **options))
            for graph in ng.estimate_path(values, **options):
                check_graph(graph)
        except ValueError as error:
            if not any(message in str(error) for message in EXPECTED_ERRORS):
                raise
            return False
    return True


# These limits send a small table through the code for wide, or tall and sparse, tables.
LARGE_TABLE_LIMITS = {
    "linalg.operator.MAX_DENSE_SIZE": 0,
    "model.fitting._MAX_UNSCREENED_COUNT": 0,
    "model.fitting._MAX_DENSE_COUNT": 0,
    "model.fitting._MAX_RESCREENED_COUNT": 12,
    "selection.likelihood._MAX_REFITTED_SIZE": 0,
    "solvers.glasso.dense.MIN_THREADED_SIZE": 0,
    "solvers.glasso.elimination._MAX_DENSE_SIZE": 2,
    "solvers.glasso.elimination._MAX_DENSITY": 0.6,
    "solvers.glasso.refit.MIN_SPARSE_SIZE": 1,
    "solvers.regression.working_sets._MAX_UNSCREENED_SIZE": 0,
    "solvers.regression.working_sets._MAX_SCREEN_DENSITY": 1,
    "data.containers.LARGE_CELL_COUNT": 0,
    "data.sparse_table.LARGE_CELL_COUNT": 300,
}


def run_large_table_paths(seed):
    with ExitStack() as stack:
        for name, value in LARGE_TABLE_LIMITS.items():
            stack.enter_context(mock.patch(f"npgraph.{name}", value))
        values = draw_degenerate_table(np.random.default_rng(seed))
        with allow_errors(*EXPECTED_ERRORS):
            check_graph(ng.estimate(sparse.csr_array(values)))
        return run_case(seed)


if __name__ == "__main__":
    outcomes = []
    for seed in range(*map(int, sys.argv[1:])):
        start = time.perf_counter()
        try:
            is_solved = run_case(seed) if seed % 3 else run_large_table_paths(seed)
            outcomes.append("solved" if is_solved else "rejected")
        except Exception as error:
            outcomes.append("failed")
            frames = [f"{f.name}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)]
            print(seed, repr(error)[:120], frames[1], frames[-1], flush=True)
        if (seconds := time.perf_counter() - start) > 5:
            print(seed, f"took {seconds:.0f} s", flush=True)
    print({outcome: outcomes.count(outcome) for outcome in set(outcomes)})
