"""Each kind of correlation, against pandas, SciPy or a known latent value."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import npgraph as ng
from npgraph.correlation import kendall
from npgraph.data.ranks import compute_ranks
from tests.helpers import assert_same_graph, build_named_table, draw_chain


def draw_mixed_table(n, d=5, missing_share=0.15):
    values = draw_chain(n, d)
    values[:, 1], values[:, 2] = values[:, 1].round(), values[:, 2] > 0
    return np.where(np.random.default_rng(1).random(values.shape) < missing_share, np.nan, values)


@pytest.mark.parametrize("missing_share", [0, 0.15])
@pytest.mark.parametrize("kind", ["pearson", "spearman", "scores", "winsorized"])
def test_correlate_score_kinds_match_pandas_pairwise(kind, missing_share):
    table = pd.DataFrame(draw_mixed_table(150, missing_share=missing_share))
    ranks, n = table.rank(), table.count()
    level = 1 / (4 * n**0.25 * np.sqrt(np.pi * np.log(n)))
    expected = {
        "pearson": table.corr(),
        "spearman": 2 * np.sin(np.pi / 6 * ranks.corr()),
        "scores": (ranks / (n + 1)).apply(stats.norm.ppf).corr(),
        "winsorized": (ranks / n).clip(level, 1 - level, axis=1).apply(stats.norm.ppf).corr(),
    }[kind]
    np.testing.assert_allclose(ng.correlate(table, kind).matrix, expected, atol=1e-12)


@pytest.mark.parametrize("missing_share", [0, 0.15])
@pytest.mark.parametrize("n", [13, 64, 128, 601, 9000])
def test_kendall_ties_and_missing_cells_match_scipy(n, missing_share):
    values = draw_mixed_table(n, missing_share=missing_share)
    matrix = ng.correlate(values, "kendall").matrix
    for j, k in itertools.combinations(range(5), 2):
        tau = stats.kendalltau(values[:, j], values[:, k], nan_policy="omit").statistic
        assert matrix[j, k] == matrix[k, j] == pytest.approx(np.sin(np.pi / 2 * tau), abs=1e-12)


@pytest.mark.parametrize(("n", "d"), [(300, 6), (12, 1100)])
def test_kendall_bit_counts_equal_inversion_counts(n, d):
    ranks = compute_ranks(draw_mixed_table(n, d).T.copy()).up_to
    sample = np.unique(np.linspace(0, d - 1, 12).astype(int))
    by_bits = np.array(kendall._count_concordance_bitwise(ranks))[:, sample][:, :, sample]
    np.testing.assert_array_equal(by_bits, kendall._count_concordance_by_inversions(ranks[sample]))


def test_auto_without_ties_equals_scores():
    values = draw_chain(100, 6)
    np.testing.assert_array_equal(
        ng.correlate(values).matrix, ng.correlate(values, "scores").matrix
    )


CUTS = {
    "binary": lambda z: z > 0.5,
    "ordinal": lambda z: np.digitize(z, [-1, 0, 0.4, 1.5]),
    "zero-inflated": lambda z: np.maximum(z, 0.3),
    "count": lambda z: stats.poisson.ppf(stats.norm.cdf(z), 1.5),
    "continuous": np.exp,
}


@pytest.mark.parametrize("latent", [-0.6, 0.3, 0.9, 0.97])
def test_auto_mixed_types_recovers_latent_correlation(latent):
    z = draw_chain(30_000, 2, latent)
    table = np.column_stack([cut(z[:, side]) for side in (0, 1) for cut in CUTS.values()])
    np.testing.assert_allclose(ng.correlate(table).matrix[:5, 5:], latent, atol=0.025)


@pytest.mark.parametrize("cells", [(40, 10, 15, 35), (480, 20, 25, 475), (5, 45, 40, 10)])
def test_auto_binary_pair_equals_tetrachoric(cells):
    table = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], cells, axis=0)
    r, cuts = ng.correlate(table).matrix[0, 1], stats.norm.ppf(1 - table.mean(axis=0))
    share = stats.multivariate_normal(cov=[[1, r], [r, 1]]).cdf(cuts)
    assert share == pytest.approx(cells[0] / sum(cells), abs=1e-4)


def test_auto_empty_cell_stays_below_one():
    nested = np.repeat([[0, 0], [0, 1], [1, 1]], [30, 30, 10], axis=0)
    assert 0.5 < ng.correlate(nested).matrix[0, 1] < 0.9
    rare = np.repeat([[0, 0], [0, 1], [1, 0]], [94, 3, 3], axis=0)
    assert abs(ng.correlate(rare).matrix[0, 1]) < 0.1


def test_auto_binary_mediator_adds_no_edge():
    values = draw_chain(5000, 3, 0.7)
    values[:, 1] = values[:, 1] > 0
    assert ng.estimate(values, level=0.01).n_edges == 2
    assert ng.estimate(values, level=0.01, correlation="spearman").n_edges == 3


def test_estimate_pairs_with_few_common_rows_have_no_edges():
    values = np.random.default_rng(0).normal(size=(400, 20))
    values[203:, :10] = values[:197, 10:] = np.nan
    assert np.abs(ng.correlate(values).matrix[:10, 10:]).max() > 0.9
    assert ng.estimate(values).n_edges <= 1


def test_estimate_function_or_matrix_matches_pearson():
    table = build_named_table(draw_chain(200, 6)) * np.arange(1, 7)
    expected = ng.estimate(table, correlation="pearson")
    assert_same_graph(ng.estimate(table, correlation=lambda t: t.iloc[:, ::-1].corr()), expected)
    covariance = ng.Correlation(table.cov(), n=200)
    np.testing.assert_allclose(covariance.scale, table.std())
    pd.testing.assert_frame_equal(covariance.to_frame(), table.corr())
    assert_same_graph(ng.estimate(covariance), expected)


@pytest.mark.parametrize(("missing_share", "tolerance"), [(0, 0.03), (0.15, 0.05)])
def test_correlate_result_keeps_tie_and_missing_noise(missing_share, tolerance):
    """With gaps the matrix is pairwise, and the table is fitted by EM."""
    values = draw_mixed_table(300, missing_share=missing_share)
    graphs = (ng.estimate(x, level=0.01) for x in (ng.correlate(values), values))
    assert_same_graph(*graphs, tolerance)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0.5], [0.4, 1]], "not symmetric at 'a' and 'b'"),
        ([[1, np.nan], [np.nan, 1]], "missing or infinite"),
        ([[1, 2], [2, 1]], "beyond"),
        ([[-1, 0], [0, 1]], "negative variance"),
        ([[1, 0, 0], [0, 1, 0]], "square"),
    ],
)
def test_correlation_invalid_matrix_raises(matrix, message):
    with pytest.raises(ValueError, match=message):
        ng.Correlation(matrix, 50, ["a", "b"])


def test_repair_indefinite_matrix_depends_on_solver():
    values = draw_chain(15, 40)
    assert np.linalg.eigvalsh(ng.correlate(values, "kendall").matrix)[0] < -0.05
    for method in ("mb", "glasso"):
        graph = ng.estimate(values, method=method, correlation="kendall", penalty=0.05)
        assert graph.diagnostics.repair is not None
        assert graph.diagnostics.residual <= 1e-5
    assert (
        ng.estimate(values, method="dantzig", correlation="kendall", penalty=0.6).diagnostics.repair
        is None
    )
