"""Validation of tables, and invariance to their containers and units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import npgraph as ng
from tests.helpers import (
    assert_same_graph,
    build_chain_edges,
    build_named_table,
    draw_chain,
    get_edge_set,
)


@pytest.fixture
def table():
    return build_named_table(draw_chain(300, 5))


def replace_cell(table, value):
    table = table.astype({"x2": object})
    table.loc[16, "x2"] = value
    return table


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda t: replace_cell(t, np.inf), "'x2' holds an infinite value in row 17"),
        (lambda t: replace_cell(t, "n/a?"), r"'x2' holds text \('n/a\?' in row 17\)"),
        (lambda t: t.assign(x2=np.where(t.x2 > 0.5, t.x2.astype(str), "trace")), "'x2' holds text"),
        (lambda t: t.assign(sex=["m", "f"] * 149 + ["m", "ff"]), "'ff' in row 300"),
        (lambda t: t.rename(columns={"x1": "x0"}), "2 columns are named 'x0'"),
        (lambda t: t.head(2), "at least 3"),
        (lambda t: t.x0.to_numpy(), "2-D array"),
        (lambda t: t.assign(x1=1j), "complex"),
        (lambda t: t[[]].assign(name=[f"p{i}" for i in t.index]), "no numeric column"),
    ],
)
def test_estimate_invalid_table_raises_with_the_column_name(table, corrupt, message):
    with pytest.raises(ValueError, match=message):
        ng.estimate(corrupt(table))


def test_estimate_any_container_gives_the_same_graph(table):
    expected = ng.estimate(table)
    assert get_edge_set(expected) >= build_chain_edges(table.columns)
    assert_same_graph(ng.estimate(pl.from_pandas(table)), expected, 1e-12)
    assert_same_graph(ng.estimate(table.astype("Float64")), expected, 1e-12)
    for values in (table.to_numpy(), np.asfortranarray(table), table.to_numpy().tolist()):
        assert abs(ng.estimate(values).weights - expected.weights).max() < 1e-12


def test_estimate_text_and_ordered_columns_equal_their_codes(table):
    coded = table.assign(
        x0=(table.x0 > 0) * 1, x1=np.digitize(table.x1, [-1, 0.5]), x2=(table.x2 > 0) * 1
    )
    levels = pd.Categorical.from_codes(coded.x1, ["low", "mid", "high"], ordered=True)
    labelled = coded.assign(x0=coded.x0.map({0: "no", 1: "yes"}), x1=levels, x2=coded.x2 == 1)
    assert_same_graph(ng.estimate(labelled), ng.estimate(coded), 1e-12)


def test_estimate_non_variables_are_excluded_and_named(table):
    extra = table.assign(
        id=range(300),
        day=pd.date_range("2020-01-01", periods=300),
        label=[f"s{i}" for i in range(300)],
        site=[f"site {i % 30}" for i in range(300)],
    )
    graph = ng.estimate(extra)
    assert graph.names == tuple(table.columns)
    assert set(graph.diagnostics.set_aside) == {"id", "day", "label", "site"}
    assert graph.diagnostics.set_aside["day"] == "a date"


@pytest.mark.parametrize("method", ["mb", "glasso", "clime", "forest"])
def test_estimate_constant_empty_and_copied_columns_are_excluded(table, method):
    extra = table.assign(flat=3.0, empty=np.nan, y=np.exp(table.x1), z=-table.x1)
    graph = ng.estimate(extra, method=method)
    assert graph.neighbors("flat") == graph.neighbors("empty") == []
    weights = graph.edges.set_index(["source", "target"]).weight
    assert (weights["x1", "y"], weights["x1", "z"]) == (1, -1)
    assert graph.neighbors("y") == ["x1"]
    assert get_edge_set(graph) - {frozenset(["x1", "y"]), frozenset(["x1", "z"])} == get_edge_set(
        ng.estimate(table, method=method)
    )
    assert np.isfinite(graph.edges.select_dtypes(float)).all(axis=None)
    assert {"original": "x1", "is_reversed": True} in [
        {key: finding.fields[key] for key in ("original", "is_reversed")}
        for finding in graph.diagnostics.get_findings("copied_columns")
    ]


@pytest.mark.parametrize("kind", ["auto", "pearson"])
def test_estimate_affine_transform_gives_the_same_graph(table, kind):
    scaled = table * [1e-8, 1e8, 1e-200, 1e200, 1] + [0, 0, 0, 0, 1e6]
    assert_same_graph(
        ng.estimate(scaled, correlation=kind), ng.estimate(table, correlation=kind), 1e-7
    )


@pytest.mark.parametrize("method", ["mb", "glasso", "clime", "tiger", "threshold", "forest"])
@pytest.mark.parametrize(
    "values", [draw_chain(20, 1), np.ones((20, 3))], ids=["one column", "all constant"]
)
def test_estimate_insufficient_data_gives_an_empty_graph(values, method):
    assert ng.estimate(values, method=method).n_edges == 0
    assert ng.estimate_path(values, method=method)[-1].n_edges == 0


def test_estimate_input_is_not_modified():
    values = draw_chain(50, 4)
    values[3, 1] = np.nan
    before = values.copy()
    for kind in ("auto", "pearson", "kendall"):
        ng.estimate(values.T.T, correlation=kind)
        ng.estimate(np.asfortranarray(values), correlation=kind)
    np.testing.assert_array_equal(values, before)
