"""A large sparse table stays sparse, and gives the graph of its dense copy."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import rankdata

import npgraph as ng
from npgraph.data import containers, sparse_table
from npgraph.data.ranks import compute_ranks
from tests.helpers import assert_same_graph, draw_chain


@pytest.fixture
def counts(monkeypatch):
    for module in containers, sparse_table:
        monkeypatch.setattr(module, "LARGE_CELL_COUNT", 5000)
    values = np.random.default_rng(0).poisson(np.exp(1.5 * draw_chain(1200, 30) - 2)).astype(float)
    values[:, 7], values[:, 12] = 0, values[:, 11]
    return values


def assert_same_result(graph, expected):
    assert_same_graph(graph, expected, 1e-9)
    assert graph.summary() == expected.summary()


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_estimate_sparse_default_is_never_densified(counts, form, monkeypatch):
    counts[3, 4] = np.nan
    expected, matrix = ng.estimate(counts), form(counts)
    monkeypatch.setattr(containers, "convert_to_dense", None)
    assert_same_result(ng.estimate(matrix), expected)
    np.testing.assert_array_equal(matrix.toarray(), counts)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "forest"},
        {"correlation": "kendall", "select": "ric"},
        {"correlation": pd.DataFrame.corr},
        {"select": "stars"},
        {"missing": [3]},
        {"missing": "low"},
        {"covariates": [0]},
    ],
)
def test_estimate_sparse_with_any_option_matches_dense(counts, options):
    assert_same_result(
        ng.estimate(sparse.csr_array(counts), **options), ng.estimate(counts, **options)
    )


def test_estimate_sparse_composition_matches_dense(counts):
    deep = np.random.default_rng(1).poisson(np.exp(1.5 * draw_chain(1200, 30) + 1))
    graphs = (ng.estimate(table, compositional=True) for table in (sparse.csr_array(deep), deep))
    assert_same_result(*graphs)


def test_estimate_sparse_duplicate_rows_and_missing_codes_are_detected(counts):
    counts[:40, 2] = -99
    doubled = np.vstack([counts, counts])
    assert_same_result(ng.estimate(sparse.csr_array(doubled)), ng.estimate(doubled))


def test_estimate_sparse_anndata_keeps_its_names(counts):
    anndata = pytest.importorskip("anndata")
    names = pd.Index([f"gene{j}" for j in range(30)], dtype=object)
    cells = pd.DataFrame(index=pd.Index(map(str, range(1200)), dtype=object))
    data = anndata.AnnData(sparse.csr_matrix(counts), cells, pd.DataFrame(index=names))
    assert_same_result(ng.estimate(data), ng.estimate(pd.DataFrame(counts, columns=names)))


def test_estimate_sparse_infinite_cell_is_named(counts):
    counts[5, 9] = np.inf
    with pytest.raises(ValueError, match=r"Column 9 .* row 6"):
        ng.estimate(sparse.csr_array(counts))


def test_compute_ranks_long_zero_inflated_columns_match_scipy(counts):
    counts[::9, 3], counts[:, 5] = np.nan, np.nan
    expected = rankdata(counts, axis=0, nan_policy="omit").T
    np.testing.assert_array_equal(
        compute_ranks(np.ascontiguousarray(counts.T)).compute_midranks(), expected
    )
