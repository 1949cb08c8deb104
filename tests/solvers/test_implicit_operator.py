"""S computed on demand from scores must give the same graph as S stored as a matrix."""

import tracemalloc

import numpy as np
import pytest

import npgraph as ng
from benchmarks.inputs import add_missing_cells, mix_column_types
from npgraph.correlation import latent
from npgraph.correlation.score_operator import ScoreOperator
from npgraph.linalg import operator
from npgraph.runtime import resources
from npgraph.solvers.regression import violators, working_sets
from tests.helpers import assert_same_graph, draw_chain, draw_factor_model


@pytest.fixture
def assert_operators_agree(monkeypatch):
    monkeypatch.setattr(latent, "MAX_REPAIRED_SIZE", 0)

    def assert_agreement(call, tolerance=1e-4):
        expected = call()
        monkeypatch.setattr(operator, "MAX_DENSE_SIZE", 0)
        monkeypatch.setattr(ScoreOperator, "materialise", lambda operator: operator)
        for graph, dense in zip(call(), expected, strict=True):
            assert_same_graph(graph, dense, tolerance)
            assert graph.diagnostics.residual <= 1e-5

    return assert_agreement


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(violators, "_TILE_WIDTH", 70)
    monkeypatch.setattr(working_sets, "_NODES_PER_TASK", 70)
    monkeypatch.setattr(operator, "HOST_TILE_SHAPE", (70, 70))


@pytest.mark.filterwarnings("ignore:The path ends early")
@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("method", ["mb", "tiger", "glasso", "threshold"])
@pytest.mark.parametrize("kind", ["auto", "scores", "spearman", "pearson"])
@pytest.mark.parametrize("variant", ["factor", "ties and missing cells"])
def test_implicit_operator_simulated_table_matches_dense(
    assert_operators_agree, method, kind, variant
):
    rng = np.random.default_rng(0)
    values = (
        draw_factor_model(300, 160)
        if variant == "factor"
        else add_missing_cells(mix_column_types(draw_chain(400, 160), rng), rng)
    )
    options = {"method": method, "correlation": kind}
    assert_operators_agree(
        lambda: [
            *ng.estimate_path(values, penalties=[0.4, 0.15], **options),
            ng.estimate(values, **options),
        ]
    )


@pytest.mark.parametrize("select", ["stars", "ebic", "ric"])
def test_implicit_operator_with_selector_matches_dense(assert_operators_agree, select):
    assert_operators_agree(
        lambda: [
            ng.estimate(draw_chain(200, 40), select=select, required=[(0, 30)], forbidden=[(5, 6)])
        ]
    )


@pytest.mark.parametrize("graph", ["random", "hub", "band"])
def test_screening_on_candidate_sets_nearly_matches_full_screening(monkeypatch, graph):
    data = ng.simulate(300, 2200, graph, seed=3).data
    screened = ng.estimate(data, method="mb")
    monkeypatch.setattr(working_sets, "_MAX_SCREEN_DENSITY", 0)
    full = ng.estimate(data, method="mb")
    assert full.n_edges > 500
    assert (screened.adjacency != full.adjacency).nnz / 2 <= 0.005 * full.n_edges


def test_edge_tests_implicit_operator_matches_dense(monkeypatch):
    values, tested_pairs = draw_chain(200, 60), [(0, 1), (3, 40), (20, 22)]
    expected = ng.edge_tests(values, tested_pairs)
    monkeypatch.setattr(operator, "MAX_DENSE_SIZE", 0)
    np.testing.assert_allclose(ng.edge_tests(values, tested_pairs), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({}, 1e-4),
        ({"penalty": 0.5}, 1e-3),
        ({"correlation": "spearman"}, 1e-4),
        ({"method": "glasso", "penalty": 0.9}, 1e-3),
    ],
)
@pytest.mark.parametrize("source", ["riboflavin", "simulated"])
def test_implicit_operator_wide_correlated_table_matches_dense(
    assert_operators_agree, real_table, source, options, tolerance
):
    table = real_table(source) if source == "riboflavin" else np.exp(draw_factor_model(71, 600))
    if source == "simulated" and options.get("method") == "glasso":
        options = options | {"penalty": 0.8}  # Its correlations are weaker.
    assert_operators_agree(lambda: [ng.estimate(table, **options)], tolerance)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ng.estimate(x, correlation="kendall"), "Kendall.*GB.*'spearman'"),
        (lambda x: ng.estimate(x, method="clime"), "CLIME.*GB.*'mb'"),
        (lambda x: ng.estimate(x, method="glasso", penalty=0.35), "densely.*GB.*'mb'"),
        (lambda x: ng.estimate(x, method="threshold", penalty=0.05), "GB.*A penalty of 0"),
        (lambda x: ng.estimate(x, penalty=0.005), "edges.*GB.*larger penalty"),
        (ng.correlate, "GB"),
        (ng.edge_tests, "GB.*pairs="),
    ],
)
def test_estimate_insufficient_memory_raises_with_remedy(monkeypatch, call, message):
    monkeypatch.setattr(resources, "get_available_memory", lambda: 3e8)
    with pytest.raises(ValueError, match=message):
        call(draw_chain(60, 40_000))


def test_estimate_memory_mapped_float32_makes_no_float64_copy(tmp_path):
    np.save(tmp_path / "tall.npy", draw_chain(200_000, 100).astype(np.float32))
    values = np.load(tmp_path / "tall.npy", mmap_mode="r")
    ng.estimate(values)  # Compiling would count towards the peak.
    tracemalloc.start()
    graph = ng.estimate(values, n_jobs=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2.8 * values.nbytes  # the scores, and the work on a sample of 20 columns
    assert_same_graph(graph, ng.estimate(values.astype(float)), 1e-5)
