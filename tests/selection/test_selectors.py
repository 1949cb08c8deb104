"""The selectors, against their definitions, known graphs and qgraph."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from benchmarks.inputs import add_missing_cells, mix_column_types
from npgraph.data.resampling import Folds
from tests.helpers import build_chain_edges, draw_chain, get_edge_set

FIXTURES = Path(__file__).parents[1] / "fixtures"
METHODS = ["mb", "glasso", "clime", "dantzig", "tiger", "threshold"]
KINDS = ["auto", "spearman", "kendall", "scores", "winsorized", "pearson", pd.DataFrame.corr]
SELECTORS = ["fdr", ng.StARS(subsamples=8), "ebic", "ric", ng.CV(folds=3)]


@pytest.mark.parametrize(
    "select", SELECTORS, ids=lambda selector: getattr(selector, "name", selector)
)
@pytest.mark.parametrize(
    "kind", KINDS, ids=lambda kind: kind if isinstance(kind, str) else "function"
)
@pytest.mark.parametrize("method", METHODS)
def test_estimate_any_method_correlation_and_selector_recovers_chain(method, kind, select):
    graph = ng.estimate(draw_chain(250, 24, 0.5), method=method, correlation=kind, select=select)
    true_positive_count = len(get_edge_set(graph) & build_chain_edges(range(24)))
    assert true_positive_count >= 21
    assert graph.n_edges <= (120 if (method, graph.diagnostics.select) == ("glasso", "cv") else 60)
    assert graph.diagnostics.residual <= 1e-5
    assert np.isfinite(graph.diagnostics.curve).all(axis=None)


def test_fdr_mixed_data_with_missing_cells_controls_false_discoveries():
    scores = []
    for seed, model in itertools.product(range(6), ["random", "hub", "band"]):
        simulation, rng = ng.simulate(400, 40, model, seed=seed), np.random.default_rng(seed)
        table = pd.DataFrame(
            add_missing_cells(mix_column_types(simulation.data.to_numpy(), rng), rng),
            columns=simulation.data.columns,
        )
        scores.append(ng.recovery(ng.estimate(table), simulation.graph))
    assert np.mean([score.false_share for score in scores]) <= 0.15
    assert np.mean([score.f1 for score in scores]) >= 0.8


def test_fdr_independent_columns_gives_empty_graph_with_reason():
    graphs = [ng.estimate(draw_chain(100, 60, 0, seed)) for seed in range(30)]
    assert np.mean([graph.n_edges for graph in graphs]) <= 1
    assert "empty because" in min(graphs, key=lambda graph: graph.n_edges).summary()


def test_fdr_weights_large_sample_match_partial_correlations():
    simulation = ng.simulate(20_000, 20, "hub", "power")
    assert abs(ng.estimate(simulation.data).weights - simulation.graph.weights).max() < 0.03


def test_stars_instability_on_chain_matches_definition():
    values, stars = draw_chain(150, 30, 0.4), ng.StARS(subsamples=10)
    graph = ng.estimate(values, select=stars, seed=3)
    curve, draws = (
        graph.diagnostics.curve.set_index("penalty").instability,
        stars.build_subsamples(150, 3),
    )
    paths = [ng.estimate_path(values[draws.get_rows(i)], penalties=curve.index) for i in range(10)]
    frequencies = np.mean([[step.adjacency.toarray() for step in path] for path in paths], axis=0)
    np.testing.assert_allclose(
        curve, (2 * frequencies * (1 - frequencies)).sum(axis=(1, 2)) / (30 * 29), atol=3e-4
    )
    index = curve.index.get_loc(graph.penalty)
    assert curve.iloc[: index + 1].max() <= 0.05 < curve.iloc[index + 1]
    assert curve.index[index + 1] > 0.97 * graph.penalty
    np.testing.assert_allclose(
        graph.edges.stability, frequencies[index][graph.edges.source, graph.edges.target]
    )


@pytest.mark.parametrize("method", ["mb", "glasso"])
@pytest.mark.parametrize("d", [12, 60])
def test_stars_any_initial_grid_selects_same_penalty(method, d):
    data = ng.simulate(200, d, "random").data
    grids = ng.Grid(10), ng.Grid(100), ng.Grid(3, ratio=0.8)
    graphs = [ng.estimate(data, method=method, select=ng.StARS(grid=grid)) for grid in grids]
    assert graphs[0].penalty == graphs[1].penalty == graphs[2].penalty


@pytest.mark.parametrize("selector", [ng.EBIC, ng.CV])
def test_grid_search_minimum_outside_grid_extends_it(selector):
    graph = ng.estimate(
        draw_chain(2000, 12, 0.5) * 1.0, select=selector(grid=ng.Grid(3, ratio=0.97))
    )
    curve = graph.diagnostics.curve
    assert curve.penalty.min() < graph.penalty < curve.penalty.max()
    assert get_edge_set(graph) >= build_chain_edges(range(12))


def test_ebic_and_cv_fixed_grid_match_definitions():
    values, grid = draw_chain(120, 10), ng.Grid(4, 0.2, adapt=False)
    options = {"method": "glasso", "correlation": "pearson"}

    def compute_deviances(training, held_out, penalties):
        path = [
            graph.precision.toarray()
            for graph in ng.estimate_path(training, penalties=penalties, **options)
        ]
        return np.array(
            [
                np.sum(precision * np.corrcoef(held_out.T)) - np.linalg.slogdet(precision)[1]
                for precision in path
            ]
        )

    curve = ng.estimate(
        values, select=ng.EBIC(0.25, refit=False, grid=grid), **options
    ).diagnostics.curve
    edges = np.array(
        [graph.n_edges for graph in ng.estimate_path(values, penalties=curve.penalty, **options)]
    )
    expected = 120 * compute_deviances(values, values, curve.penalty) + edges * (
        np.log(120) + np.log(10)
    )
    np.testing.assert_allclose(curve.ebic, expected, rtol=1e-6)
    curve = ng.estimate(values, select=ng.CV(3, grid), **options).diagnostics.curve
    splits = [Folds(120, 3, 0).get_rows(fold) for fold in range(3)]
    losses = [
        compute_deviances(values[rows], np.delete(values, rows, axis=0), curve.penalty)
        for rows in splits
    ]
    np.testing.assert_allclose(curve.iloc[:, 1], np.mean(losses, axis=0), rtol=1e-5)


@pytest.mark.parametrize("kind", ["pearson", pd.DataFrame.corr])
def test_ric_all_shifts_matches_definition(kind):
    values = draw_chain(21, 8)
    blocks = (
        np.corrcoef(values.T, np.roll(values, shift, axis=0).T)[:8, 8:] for shift in range(1, 21)
    )
    expected = min(np.abs(block - np.diag(block.diagonal())).max() for block in blocks)
    assert ng.estimate(values, correlation=kind, select="ric").penalty == pytest.approx(expected)


def test_ebic_without_refit_matches_qgraph():
    """The script that generated the reference is in fixtures/ebicglasso.R."""
    reference = json.loads((FIXTURES / "ebicglasso.json").read_text())
    select = ng.EBIC(refit=False, grid=ng.Grid(100, 0.01, adapt=False))
    graph = ng.estimate(
        ng.Correlation(reference["correlation"], reference["n"]), method="glasso", select=select
    )
    np.testing.assert_array_equal(graph.adjacency.toarray(), np.array(reference["weights"]) != 0)
    np.testing.assert_allclose(graph.weights.toarray(), reference["weights"], atol=1e-3)


@pytest.mark.parametrize("select", ["stars", "cv"])
@pytest.mark.parametrize("kind", ["auto", "kendall", pd.DataFrame.corr])
def test_selector_constant_column_in_resample_gives_finite_curve(select, kind):
    values = np.c_[draw_chain(60, 14), np.arange(60) == 7]
    graph = ng.estimate(values, correlation=kind, select=select)
    assert len(get_edge_set(graph) & build_chain_edges(range(14))) >= 5
    assert np.isfinite(graph.diagnostics.curve).all(axis=None)


@pytest.mark.parametrize("select", ["stars", "cv", "ric"])
def test_resampling_selector_correlation_input_raises(select):
    with pytest.raises(ValueError, match=f"select='{select}' needs the rows"):
        ng.estimate(ng.correlate(draw_chain(50, 4)), select=select)


def test_ebic_correlation_input_recovers_chain():
    assert get_edge_set(
        ng.estimate(ng.correlate(draw_chain(500, 8)), select="ebic")
    ) == build_chain_edges(range(8))


@pytest.mark.parametrize("method", ["mb", "threshold"])
def test_fdr_high_degree_hub_recovers_its_edges(method):
    hub = draw_chain(500, 1, seed=1)
    edges = ng.estimate(np.c_[hub, hub + draw_chain(500, 200, 0)], method=method).edges
    hub_weights = edges.weight[edges.source == 0]
    assert len(hub_weights) >= 198
    assert len(edges) <= 235
    assert hub_weights.max() < 2.5 * hub_weights.min()
    # Ranking doubles the hub's small residual variance, and the intervals account for that.
    assert method == "threshold" or hub_weights.mean() == pytest.approx(201**-0.5, rel=0.45)
    assert method == "threshold" or (edges.low[edges.source == 0] < 201**-0.5).mean() > 0.9


def test_ebic_independent_columns_with_missing_cells_selects_almost_no_edges():
    assert (
        ng.estimate(
            add_missing_cells(draw_chain(300, 20, 0), np.random.default_rng(1), 0.5), select="ebic"
        ).n_edges
        <= 1
    )
