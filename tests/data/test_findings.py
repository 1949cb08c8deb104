"""Each step records what it did to the table as a finding, and warns where there is no summary."""

import io
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from tests.data.findings import get_fields, get_kinds, index_warnings
from tests.helpers import build_named_table, draw_chain

TABLE = build_named_table(draw_chain(400, 5))


def test_findings_random_walks_report_the_filter_and_a_smaller_sample():
    graph = ng.estimate(TABLE.cumsum())
    assert get_fields(graph, "autoregressive_filter")["order"] == graph.diagnostics.filter_order > 0
    sizes = get_fields(graph, "effective_sample_size")
    assert sizes["effective_size"] < sizes["row_count"] == 400


def test_findings_missing_code_reports_the_cells():
    is_coded = TABLE.x0 > 1.5
    graph = ng.estimate(TABLE.round().mask(is_coded, -99).assign(x4=TABLE.x4))
    assert get_fields(graph, "missing_codes") == {
        "columns": ["x0", "x1", "x2", "x3"],
        "codes": [-99],
        "count": 4 * is_coded.sum(),
        "is_detected": True,
    }


def test_findings_binary_text_reports_the_order_of_its_levels():
    graph = ng.estimate(TABLE.assign(x2=np.where(TABLE.x2 > 0, "high", "low")))
    assert get_fields(graph, "binary_columns") == {"columns": ["x2"], "levels": [["high", "low"]]}


@pytest.mark.parametrize("function", [ng.edge_tests, ng.correlate])
def test_warning_text_column_names_it_at_the_callers_line(function):
    with pytest.warns(ng.ExcludedDataWarning) as caught:
        function(TABLE.assign(answer=[f"in their own words {i % 90}" for i in range(400)]))
    assert caught[0].message.finding.fields == {"columns": ["answer"], "reason": "text"}
    assert caught[0].filename == __file__
    assert pickle.loads(pickle.dumps(caught[0].message)).finding == caught[0].message.finding


def test_correlate_nominal_column_warns_of_its_exclusion():
    with pytest.warns(ng.NpgraphWarning) as caught:
        ng.correlate(TABLE.assign(answer=["never", "often", "always", "rarely"] * 100))
    assert index_warnings(caught)["excluded_columns"] == (
        ng.ExcludedDataWarning,
        {"columns": ["answer"], "reason": "a category with no order"},
    )


def test_edge_tests_declared_counts_do_not_warn():
    counts = np.random.default_rng(0).poisson(50 * np.exp(draw_chain(100, 10)))
    with warnings.catch_warnings(action="error", category=ng.DataConversionWarning):
        assert len(ng.edge_tests(counts, compositional=True)) == 45


def test_notes_many_exclusion_reasons_are_truncated_but_findings_are_not():
    table = build_named_table(draw_chain(200, 12))
    graph = ng.estimate(table.join(table.add_prefix("y")))
    assert len(graph.diagnostics.get_findings("copied_columns")) == 12
    assert len(graph.diagnostics.set_aside) == 12
    assert len(graph.diagnostics.format_notes()) - len(graph.diagnostics.notes) == 9


def test_read_table_findings_round_trip_through_parquet_and_propagate_to_graph(tmp_path):
    frame = ng.read_table(io.BytesIO(b"Title\n\n" + TABLE.to_csv(index=False).encode()))
    frame.to_parquet(tmp_path / "table.parquet")
    graph = ng.estimate(pd.read_parquet(tmp_path / "table.parquet"))
    assert get_fields(graph, "skipped_lines") == {"count": 1}
    assert frame.attrs["npgraph.notes"] == list(graph.diagnostics.notes)


def test_estimate_frame_with_only_text_notes_keeps_them():
    frame = TABLE.copy()
    frame.attrs["npgraph.notes"] = ["Passed over {1} line."]
    assert ng.estimate(frame).diagnostics.notes == ("Passed over {1} line.",)


def test_save_findings_round_trip_without_their_text(tmp_path):
    table = TABLE.assign(copy=-TABLE.x0, flat=1, sex=["f", "m"] * 200, age=np.arange(400) % 3)
    graph = ng.estimate(table, covariates="age", required=[("x1", "x4")])
    graph.save(path := tmp_path / "graph.json")
    document = json.loads(path.read_bytes())
    document["diagnostics"] |= {"notes": [], "set_aside": []}
    path.write_text(json.dumps(document))
    assert ng.load(path).diagnostics.findings == graph.diagnostics.findings
    assert ng.load(path).summary() == graph.summary()


def test_get_findings_unknown_kind_raises():
    with pytest.raises(ValueError, match="missing_code"):
        ng.estimate(TABLE).diagnostics.get_findings("missing_code")


def test_findings_ordinary_table_has_no_notes():
    assert ng.estimate(TABLE).diagnostics.format_notes() == []


def test_estimate_symmetric_matrix_is_rejected():
    with pytest.raises(ValueError, match="Correlation"):
        ng.estimate(TABLE.corr())


def test_estimate_rare_counts_matching_by_chance_are_not_edges():
    counts = np.random.default_rng(0).poisson(0.03, (50, 100))
    graph = ng.estimate(counts)
    assert "copied_columns" in get_kinds(graph)
    assert graph.n_edges <= 1
    assert ng.edge_tests(counts).q_value.min() > 0.05


def test_estimate_long_leading_run_of_missing_codes_is_fitted():
    values = draw_chain(3000, 3, seed=2)
    values[:2100, 0] = -99
    edges = ng.estimate(values).edges
    assert (1, 2) in zip(edges.source, edges.target, strict=True)
