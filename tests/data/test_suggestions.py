"""Ordinary data is kept, a doubtful table gets a note, and oversized work is refused first."""

import warnings

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from npgraph.density import comparison
from npgraph.runtime import resources
from tests.data.findings import get_fields
from tests.helpers import assert_same_graph, build_named_table, draw_chain

TABLE = build_named_table(draw_chain(400, 5))
INDEX = np.arange(400)


@pytest.mark.parametrize("sign", [1, -1])
def test_estimate_rows_selected_on_sum_warns_with_the_bound(sign):
    items = (build_named_table(draw_chain(6000, 9, 0.3)) > 0) * sign
    bound = 6 if sign == 1 else -6
    with pytest.warns(ng.SumSelectionWarning) as caught:
        ng.estimate(items[sign * items.sum(axis=1) >= 6])
    assert (caught[0].message.columns, caught[0].message.bound) == (tuple(items), bound)


@pytest.mark.parametrize("threshold", [-1.5, 0, 1.5])
def test_estimate_unselected_items_do_not_warn(threshold):
    with warnings.catch_warnings(action="error", category=ng.SumSelectionWarning):
        assert ng.estimate((draw_chain(2000, 9, 0.3) > threshold) * 1).diagnostics.n == 2000


@pytest.mark.parametrize(
    ("columns", "kind", "expected"),
    [
        ({"ID_REF": [f"p{i}" for i in INDEX]}, "possible_transpose", {"column": "ID_REF"}),
        ({"ethnicity": INDEX % 5 + 1}, "possible_nominal", {"columns": ["ethnicity"]}),
        (
            {"smoker": np.where(INDEX == 3, 9, INDEX % 2 + 1)},
            "possible_missing_codes",
            {"columns": ["smoker"], "codes": [9]},
        ),
        ({"short_ID": INDEX // 20}, "possible_subject", {"column": "short_ID"}),
    ],
)
def test_findings_ambiguous_column_is_named(columns, kind, expected):
    assert get_fields(ng.estimate(TABLE.assign(**columns)), kind) == expected


def test_findings_rare_taxa_are_counted():
    counts = np.random.default_rng(0).poisson(0.1, (30, 60))
    fields = get_fields(ng.estimate(counts), "rare_columns")
    assert (fields["count"], fields["column_count"]) == (((counts > 0).sum(axis=0) < 3).sum(), 60)


def test_estimate_blank_rows_change_nothing():
    padded = TABLE.set_axis(2 * INDEX).reindex(range(800))
    assert_same_graph(ng.estimate(padded), ng.estimate(TABLE), 1e-12)


def test_estimate_replicated_factorial_keeps_every_row():
    design = np.tile(np.indices((2,) * 4).reshape(4, -1).T, (10, 1))
    assert ng.estimate(design).diagnostics.n == 160


def test_estimate_dose_series_is_a_node():
    assert "dose" in ng.estimate(TABLE.head(25).assign(dose=range(0, 250, 10))).names


def test_estimate_diary_time_indices_are_excluded_unless_kept():
    table = TABLE.assign(subject=INDEX // 40, day=INDEX // 5 % 8, beep=INDEX % 5)
    assert ng.estimate(table).names == tuple(TABLE)
    assert "day" in ng.estimate(table, keep="day").names


def test_estimate_repeated_id_column_is_the_subject():
    table = TABLE.assign(ID=INDEX // 20)
    assert_same_graph(ng.estimate(table), ng.estimate(table, subject="ID"), 1e-12)


@pytest.mark.parametrize("as_percentages", [False, True])
def test_estimate_compositional_keeps_rare_and_abundant_parts(as_percentages):
    rng = np.random.default_rng(0)
    table = build_named_table(rng.poisson(np.exp(draw_chain(200, 20) + np.repeat([7, 1], [6, 14]))))
    table = pd.concat([table, pd.Series(rng.integers(2, size=200), name="x20")], axis=1)
    table = table.div(table.sum(axis=1) / 100, axis=0) if as_percentages else table
    assert_same_graph(*(ng.estimate(table, compositional=parts) for parts in (True, "x*")), 1e-12)


def test_compare_models_and_bootstrap_oversized_input_raises_before_fitting(monkeypatch):
    monkeypatch.setattr(resources, "get_available_memory", lambda: 1e9)
    monkeypatch.setattr(comparison, "prepare_source", None)
    with pytest.raises(ValueError, match="30,000"):
        ng.compare_models(draw_chain(60, 30_000))
    with pytest.raises(ValueError, match="draws=1,000,000,000"):
        ng.bootstrap(TABLE, 10**9)
