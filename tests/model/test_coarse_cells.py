"""Zeros, counts, missing cells and compositions, as noisy measurements of a known graph."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, stats

import npgraph as ng
from npgraph.preprocessing.counts import DEVIATIONS, CountModel
from tests.helpers import assert_same_graph, draw_chain


def measure_chain_recovery(graph):
    """Return the share of the chain's edges that were found, and the false share."""
    is_true = np.abs(graph.links.first - graph.links.second) == 1
    return is_true.sum() / (len(graph.names) - 1), 1 - is_true.mean()


def draw_counts(n=1000, d=60, log_mean=0.0, depth_deviation=0.8, seed=0):
    rng = np.random.default_rng(seed)
    offsets = rng.normal(log_mean, 0.7, d) + rng.normal(0, depth_deviation, (n, 1))
    return rng.poisson(np.exp(draw_chain(n, d, 0.6, seed=seed + 1) + offsets))


def is_read_as_counts(table, **options):
    default, ranked = (ng.estimate(table, compositional=x, **options) for x in (None, False))
    assert ranked.n_edges > 0
    return (default.weights != ranked.weights).nnz > 0


@pytest.mark.parametrize("log_mean", [-3.0, 0.0, 4.0])
def test_count_reader_known_deviation_matches_quadrature(log_mean):
    rng = np.random.default_rng(0)
    latent, log_depths = rng.normal(size=20_000), rng.normal(0, 0.5, 20_000)
    counts = rng.poisson(np.exp(log_mean + log_depths + latent)).astype(float)
    reader = CountModel(log_depths, np.ones(20_000), np.ones(len(DEVIATIONS)))
    fit = reader.fit(counts[None].copy())
    assert fit.deviations[0] == pytest.approx(1, abs=0.12)
    grid = np.linspace(-6, 6, 2401)
    rates = np.exp(log_mean + log_depths[:300, None] + grid)
    densities = stats.poisson.pmf(counts[:300, None], rates) * stats.norm.pdf(grid)
    expected = integrate.trapezoid(densities * grid) / integrate.trapezoid(densities)
    assert np.abs(fit.scores[0, :300] - expected).mean() < 0.05
    signal = np.corrcoef(fit.scores[0], latent)[0, 1] ** 2
    assert fit.informations.mean() == pytest.approx(signal, rel=0.2)


@pytest.mark.parametrize(("n", "log_mean"), [(1000, 0.0), (20_000, -2.0), (300, 2.0)])
def test_estimate_raw_counts_recovers_the_latent_chain(n, log_mean):
    graph = ng.estimate(draw_counts(n, log_mean=log_mean))
    found_share, false_share = measure_chain_recovery(graph)
    assert found_share > 0.8
    assert false_share < 0.15
    assert graph.edges.weight.median() == pytest.approx(0.6 / (1 + 0.6**2), abs=0.08)


@pytest.mark.parametrize("scale", [1, 100, 1e6])
def test_estimate_proportions_match_their_counts(scale):
    counts = draw_counts(300, log_mean=1.0, depth_deviation=0.4)
    proportions = scale * counts / counts.sum(axis=1, keepdims=True)
    assert_same_graph(ng.estimate(counts), ng.estimate(proportions))


def test_estimate_sparse_container_matches_the_dense_counts():
    counts = draw_counts(500, log_mean=-1.0)
    assert_same_graph(ng.estimate(counts), ng.estimate(sparse.csr_array(counts)))


def test_estimate_columns_with_one_or_two_counts_have_no_edges():
    counts = draw_counts(300)
    rare = np.zeros((300, 40), int)
    rare[np.arange(40), np.arange(40)] = 1
    rare[counts.sum(axis=1).argmax(), ::2] += 1
    graph = ng.estimate(np.hstack([counts, rare]))
    assert graph.n_edges > 20
    assert graph.links.second.max() < 60


def test_estimate_non_count_columns_are_excluded_from_composition():
    rng = np.random.default_rng(3)
    table = pd.DataFrame(draw_counts()).add_prefix("taxon")
    table = table.assign(age=rng.integers(40, 60, 1000), sex=rng.integers(2, size=1000))
    graph = ng.estimate(table)
    assert_same_graph(graph, ng.estimate(table, compositional=list(table.columns[:60])), 1e-12)
    assert not graph.neighbors("age") + graph.neighbors("sex")


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: np.digitize(x, [0.8, 1.5, 2.0, 2.4]),
        lambda x: np.clip(12 * np.exp(x) - 8, 0, 100).round(),
        lambda x: (1000 * np.exp(x)).round(),
        lambda x: x.argsort(axis=1).argsort(axis=1),
        lambda x: 1 * (x > 1.5),
    ],
    ids=["symptoms", "sliders", "prices", "rankings", "rare events"],
)
def test_estimate_non_count_integers_are_ranked(transform):
    assert not is_read_as_counts(transform(draw_chain(300, 30)))


def test_estimate_compositional_false_ranks_the_counts():
    counts = draw_counts(300)
    assert is_read_as_counts(counts)
    assert not is_read_as_counts(counts, select="ebic")
    assert_same_graph(ng.estimate(counts, compositional=False), ng.estimate(np.sqrt(counts)))


@pytest.mark.parametrize("sign", [1, -1])
def test_estimate_mostly_zero_chain_has_few_false_edges(sign):
    values = draw_chain(5000, 60, 0.5) * sign ** np.arange(60)
    found_share, false_share = measure_chain_recovery(ng.estimate(np.maximum(values - 1.28, 0)))
    assert found_share > 0.8
    assert false_share < 0.15


@pytest.mark.parametrize(("n", "d"), [(300, 40), (150, 200), (4000, 20)])
def test_estimate_missingness_dependent_on_neighbour_makes_few_false_edges(n, d):
    values, rng = draw_chain(n, d, 0.6), np.random.default_rng(1)
    values[:, ::2][values[:, 1::2] + rng.normal(0, 0.5, (n, d // 2)) > 0.2] = np.nan
    found_share, false_share = measure_chain_recovery(ng.estimate(values))
    assert found_share > 0.8
    assert false_share < 0.1


def test_estimate_chain_of_categories_many_rows_add_no_edges():
    codes, rng = (
        np.digitize(draw_chain(20_000, 20, 0.5), [-0.67, 0, 0.67]),
        np.random.default_rng(0),
    )
    table = pd.DataFrame({j: rng.permutation(list("pqrs"))[x] for j, x in enumerate(codes.T)})
    found_share, false_share = measure_chain_recovery(ng.estimate(table))
    assert found_share == 1
    assert false_share < 0.15


def test_edge_tests_detected_counts_warning_names_the_override():
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        ng.edge_tests(draw_counts(200, 30), pairs=[(0, 1)])
    assert any("compositional=False" in str(warning.message) for warning in caught)


def test_estimate_lagged_heteroscedastic_sparse_rows_recover_the_chain():
    rng = np.random.default_rng(0)
    values = draw_chain(2000, 12) * np.exp(rng.normal(0, 0.7, (2000, 1)))
    result = ng.estimate_lagged(np.maximum(values - 1, 0))
    assert result.temporal.n_edges <= 2
    assert measure_chain_recovery(result.contemporaneous)[0] > 0.9


def test_estimate_missing_cells_and_column_constant_within_subjects_keeps_the_chain():
    rng, subjects = np.random.default_rng(0), np.arange(1200) // 30
    table = pd.DataFrame(draw_chain(1200, 6)).mask(rng.random((1200, 6)) < 0.1)
    graph = ng.estimate(table.assign(age=20.0 + subjects, person=subjects), subject="person")
    assert set(zip(*graph.links[:2], strict=True)) >= {(j, j + 1) for j in range(5)}
    assert not graph.neighbors("age")
