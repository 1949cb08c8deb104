"""Ordinary columns that resemble identifiers, checkboxes or selected sums stay as they are."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from npgraph.data import containers, sparse_table
from npgraph.estimation.sources import load_source
from tests.helpers import build_named_table, draw_chain

TABLE = build_named_table(draw_chain(300, 4))
INDEX = np.arange(300)


def build_dataset(data, **roles):
    return load_source(data, roles, True)


@pytest.mark.parametrize("name", ["dose", "age", "x"])
def test_load_source_measurement_incrementing_by_one_is_a_variable(name):
    assert name in build_dataset(TABLE.assign(**{name: INDEX})).names


def test_load_source_days_that_restart_in_a_second_period_are_time_indices():
    table = TABLE.assign(subject=INDEX // 30, day=INDEX // 5 % 3, beep=INDEX % 5)
    assert build_dataset(table).names == tuple(TABLE)


@pytest.mark.parametrize("label", ["mg", 1])
def test_load_source_constants_with_equal_missingness_are_not_checkboxes(label):
    column = pd.Series([label] * 300).mask(INDEX % 9 == 0)
    dataset = build_dataset(TABLE.assign(Q1=column, Q2=column))
    assert np.isnan(dataset.values[:, -2:]).sum() == 2 * column.isna().sum()


def test_load_source_checkboxes_with_declared_missing_code_are_binary():
    boxes = {f"box{k}": np.where(INDEX % k == 0, 1, np.nan) for k in (2, 3)}
    dataset = build_dataset(TABLE.assign(**boxes), missing=[-99])
    np.testing.assert_array_equal(dataset.values[:, -1], INDEX % 3 == 0)


def test_load_source_rare_repeated_third_answer_is_a_level():
    dataset = build_dataset(TABLE.assign(q=["No answer"] * 6 + ["Yes", "No"] * 147))
    assert len(dataset.levels["q"]) == 3


def test_load_source_indicators_without_reference_level_raise_no_selection_warning():
    with warnings.catch_warnings(action="error"):
        build_dataset(pd.get_dummies(INDEX % 5, drop_first=True, dtype=int))


@pytest.mark.parametrize(
    "roles", [{"compositional": True}, {"compositional": [*range(20)]}, {"missing": [3]}, {}]
)
def test_load_source_large_sparse_table_is_never_dense(monkeypatch, roles):
    values = np.random.default_rng(0).poisson(0.3, (300, 30))
    values[:8, 4] = 999
    expected = build_dataset(values, **roles)
    for module in containers, sparse_table:
        monkeypatch.setattr(module, "LARGE_CELL_COUNT", 5000)
        monkeypatch.setattr(module, "convert_to_dense", None)
    monkeypatch.setattr("npgraph.data.dataset._CELLS_PER_BLOCK", 2000)
    actual = build_dataset(sparse.csr_array(values), **roles)
    assert actual.parts == expected.parts
    np.testing.assert_array_equal(actual.values.matrix.toarray(), expected.values)
