"""Missing codes, limits of detection, answers in words, identifiers and compositions."""

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from npgraph.data.missing import find_codes
from tests.data.findings import get_fields, index_warnings
from tests.helpers import (
    assert_same_graph,
    build_chain_edges,
    build_named_table,
    draw_chain,
    get_edge_set,
)
from tests.io.test_reading import fit_file, format_csv, parse_edges

RNG = np.random.default_rng(0)
TABLE = build_named_table(draw_chain(400, 5)).round(3)
ITEMS = TABLE.apply(np.digitize, bins=[-1.2, -0.4, 0.4, 1.2]) + 1
IS_MISSING = np.outer(RNG.random(400) < 0.1, [True, False, True, False, True])
LEVELS = ["Never", "Rarely", "Sometimes", "Often", "Always"]


@pytest.mark.parametrize(
    ("table", "codes"),
    [
        (TABLE, [-99]),
        (TABLE.astype("float32"), [-99.99]),
        (TABLE * 14, [-99.99]),
        (ITEMS, [98, 99]),
        (ITEMS, [9]),
        (ITEMS, [-88, 999]),
        (np.exp(TABLE) * 1e4, [-9, -8]),
    ],
)
def test_estimate_missing_codes_equal_blank_cells(table, codes):
    coded = table.mask(
        IS_MISSING,
        np.resize(codes, (400, 5)).astype(
            table.dtypes.iloc[0] if table.dtypes.iloc[0].kind == "f" else int
        ),
    )
    graph, before = ng.estimate(coded), coded.copy()
    assert_same_graph(graph, ng.estimate(table.mask(IS_MISSING)), 1e-6)
    fields = get_fields(graph, "missing_codes")
    assert (fields["count"], fields["columns"]) == (IS_MISSING.sum(), ["x0", "x2", "x4"])
    assert get_fields(graph, "missing_cells")["share"] == pytest.approx(IS_MISSING.mean())
    assert ng.estimate(coded, missing=[]).diagnostics.missing == 0
    pd.testing.assert_frame_equal(coded, before)


@pytest.mark.parametrize(
    "values",
    [
        RNG.negative_binomial(0.2, 0.3, (200, 20_000)),
        RNG.integers(0, 100, (200, 500)),
        RNG.integers(-9, 10, (200, 500)),
        RNG.choice([1, 3, 9], (200, 5)),
        RNG.normal(60, 18, (200, 500)).round().clip(18, 99),
        RNG.lognormal(2, 1.2, (200, 5000)).round(),
        RNG.normal(0, 3, (200, 5000)).round(),
    ],
)
def test_estimate_valid_values_are_not_masked(values):
    assert find_codes(values, np.zeros(values.shape[1], bool)) == {}


def test_estimate_declared_codes_disable_detection():
    table = (
        ITEMS.astype(object)
        .mask(IS_MISSING, 6)
        .assign(x1=ITEMS.x1.astype(object).mask(IS_MISSING[:, 0], "Refused "))
    )
    expected = ng.estimate(ITEMS.mask(IS_MISSING).assign(x1=ITEMS.x1.mask(IS_MISSING[:, 0])))
    assert_same_graph(ng.estimate(table, missing=[6, "refused"]), expected, 1e-9)


def test_estimate_code_in_covariate_is_missing():
    age = pd.Series(RNG.uniform(20, 70, 400)).mask(IS_MISSING[:, 0], -99)
    assert ng.estimate(TABLE.assign(age=age), covariates="age").diagnostics.n == (age > 0).sum()


def test_estimate_censored_cells_rank_at_the_extreme(tmp_path):
    values = np.exp(TABLE).round(4)
    is_low, expected = values < 0.7, ng.estimate(values.mask(values < 0.7, 0))
    text = values.astype(object).mask(is_low, np.resize(["<LOD", "<0.7", "< 0.70"], (400, 5)))
    assert_same_graph(ng.estimate(text), expected, 1e-9)
    assert_same_graph(ng.estimate(values.mask(is_low), missing="low"), expected, 1e-9)
    assert_same_graph(
        ng.estimate(values.astype(object).mask(values > 3, ">3")),
        ng.estimate(values.clip(upper=3.00001)),
        1e-9,
    )
    pd.testing.assert_frame_equal(
        parse_edges(fit_file(tmp_path, "t.csv", format_csv(text))),
        expected.edges,
        check_dtype=False,
    )


def test_estimate_text_with_levels_equals_its_codes(tmp_path):
    answers = ITEMS.map(lambda code: LEVELS[code - 1]).assign(x4=TABLE.x4)
    expected = ng.estimate(ITEMS.assign(x4=TABLE.x4))
    answers.iloc[::3, 0] = answers.iloc[::3, 0].str.upper() + " "
    assert_same_graph(ng.estimate(answers, levels=LEVELS), expected, 1e-9)
    assert_same_graph(ng.estimate(answers, levels={"x[0-3]": LEVELS}), expected, 1e-9)
    assert get_fields(ng.estimate(answers), "nominal_columns")["columns"] == [
        "x0",
        "x1",
        "x2",
        "x3",
    ]
    actual = parse_edges(
        fit_file(tmp_path, "t.csv", format_csv(answers), "--levels", ",".join(LEVELS))
    )
    pd.testing.assert_frame_equal(actual, expected.edges, check_dtype=False)
    with pytest.raises(ValueError, match=r"'x0' holds '(?i:always)'"):
        ng.estimate(answers, levels=LEVELS[:4])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("subjno", np.arange(400) // 8),
        ("SEQN", RNG.choice(10**5, 400, replace=False)),
        ("month", 200001 + np.arange(400) // 12 * 100 + np.arange(400) % 12),
        ("t", np.arange(400.0)),
    ],
)
def test_estimate_identifier_is_excluded_unless_kept(name, values):
    table = TABLE.assign(**{name: values})
    graph = ng.estimate(table)
    assert graph.names == tuple(TABLE)
    findings = graph.diagnostics.get_findings("excluded_columns", "detected_subject")
    assert [f.fields.get("columns") or [f.fields["column"]] for f in findings] == [[name]]
    assert name in ng.estimate(table, keep=name).names


def test_estimate_sorted_count_named_cases_is_a_node():
    table = TABLE.assign(cases=RNG.choice(10**5, 400, replace=False)).sort_values("cases")
    assert "cases" in ng.estimate(table).names


def test_estimate_subject_like_column_is_the_subject():
    subjects = np.arange(400) // 8
    table = (TABLE + RNG.normal(size=(50, 1))[subjects]).assign(subjno=subjects)
    assert_same_graph(ng.estimate(table), ng.estimate(table, subject="subjno"), 1e-12)


@pytest.mark.parametrize("function", [ng.edge_tests, ng.correlate, ng.compare_models])
def test_warnings_result_without_summary_report_every_change(function):
    with pytest.warns(ng.NpgraphWarning) as caught:
        function(TABLE.mask(IS_MISSING, -99).assign(case=range(400), sex=["f", "m"] * 200))
    by_kind = index_warnings(caught)
    assert by_kind["excluded_columns"][0] is ng.ExcludedDataWarning
    assert by_kind["excluded_columns"][1]["columns"] == ["case"]
    assert by_kind["missing_codes"][0] is by_kind["binary_columns"][0] is ng.DataConversionWarning
    assert by_kind["missing_codes"][1]["codes"] == [-99]
    assert by_kind["binary_columns"][1]["levels"] == [["f", "m"]]


@pytest.mark.parametrize("cells", [["high"], ["1.5", "n/a"], pd.Categorical(["a"], ordered=True)])
def test_fitted_model_text_input_raises(cells):
    with pytest.raises(ValueError, match="'x2' holds text"):
        ng.Nonparanormal().fit(TABLE).score(TABLE.head(len(cells)).assign(x2=cells))


def simulate_counts(prefix, seed):
    rng = np.random.default_rng(seed)
    shares = np.exp(np.hstack([draw_chain(300, 4, 0.7, seed), rng.normal(size=(300, 28))]))
    depth = rng.lognormal(8, 0.8, (300, 1))
    counts = rng.poisson(depth * shares / shares.sum(axis=1, keepdims=True))
    return pd.DataFrame(counts).add_prefix(prefix)


COUNTS = simulate_counts("b", 1)
CHAIN = build_chain_edges(["b0", "b1", "b2", "b3"])
SITE = {"pH": RNG.normal(7, 0.5, 300).round(2), "age": RNG.integers(30, 60, 300)}
SITE |= {"smokes": RNG.integers(2, size=300), "score": RNG.integers(5, size=300)}


@pytest.mark.parametrize("total", [None, 1, 100])
def test_compositional_measurements_are_not_parts(total):
    parts = COUNTS if total is None else COUNTS.div(COUNTS.sum(axis=1) / total, axis=0)
    graph = ng.estimate(parts.assign(**SITE), compositional=True, level=0.01)
    assert get_fields(graph, "non_compositional_columns")["columns"] == list(SITE)
    assert get_edge_set(graph) == CHAIN
    assert_same_graph(graph, ng.estimate(parts.assign(**SITE), compositional="b*", level=0.01))


def test_compositional_two_lists_are_modelled_separately(tmp_path):
    table, options = COUNTS.join(simulate_counts("f", 2)), {"level": 0.01, "without": "all"}
    graph = ng.estimate(table, compositional=[["b*"], ["f*"]], **options)
    assert get_edge_set(graph) == CHAIN | build_chain_edges(["f0", "f1", "f2", "f3"])
    joint = ng.estimate(table, compositional=True, **options)
    assert get_fields(joint, "count_model")["columns"] == list(table)
    separate = [
        finding.fields["columns"] for finding in graph.diagnostics.get_findings("count_model")
    ]
    assert separate == [list(COUNTS), list(table.columns.drop(COUNTS.columns))]
    answers = "--compositional b* --compositional f* --level 0.01 --without all".split()  # noqa: SIM905
    actual = parse_edges(fit_file(tmp_path, "t.csv", format_csv(table), *answers))
    pd.testing.assert_frame_equal(actual, graph.edges, check_dtype=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compositional": [["b1*"], ["b*"]]}, "'b1' is in two compositions"),
        ({"compositional": ["z*"]}, "z\\*"),
        ({"compositional": 1}, "True or False"),
        ({"nominal": "b0"}, "levels in 300 rows"),
        ({"levels": LEVELS}, "No column holds"),
        ({"levels": "Never"}, "answers in order"),
        ({"missing": {"b0": 9}}, "missing takes"),
    ],
)
def test_estimate_invalid_roles_raise(options, message):
    with pytest.raises(ValueError, match=message):
        ng.estimate(COUNTS, **options)


def test_estimate_declared_codes_mask_float32_and_subject_columns():
    subject_ids = np.where(IS_MISSING[:, 0], -99.99, np.arange(400) // 20)
    table = TABLE.assign(
        x1=TABLE.x1.mask(TABLE.index % 5 == 0, -99.99).astype("float32"), who=subject_ids
    )
    graph = ng.estimate(table, subject="who", missing=[-99.99])
    fields = get_fields(graph, "missing_codes")
    assert (fields["count"], fields["columns"], fields["is_detected"]) == (80, ["x1"], False)
    assert get_fields(graph, "within_subjects") == {"column": "who", "count": 20}
