"""Columns that name the subject, the time, or a covariate's groups."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.signal import lfilter

import npgraph as ng
from npgraph.cli import main
from npgraph.data.resampling import Folds, Subsamples
from npgraph.data.rows import RowStructure
from tests.data.findings import get_fields, get_kinds
from tests.helpers import assert_same_graph, build_named_table, draw_chain, get_edge_set

SUBJECTS, ROWS_PER_SUBJECT = 30, 20


def simulate_diary(autocorrelation=0.0):
    """Return a chain within subjects, whose means are independent."""
    series = lfilter(
        [1],
        [1, -autocorrelation],
        draw_chain(SUBJECTS * ROWS_PER_SUBJECT, 8).reshape(SUBJECTS, ROWS_PER_SUBJECT, 8),
        axis=1,
    )
    means = np.random.default_rng(1).normal(0, 3, (SUBJECTS, 1, 8))
    pid, day = np.divmod(np.arange(SUBJECTS * ROWS_PER_SUBJECT), ROWS_PER_SUBJECT)
    return build_named_table((series + means).reshape(-1, 8)).assign(pid=pid + 101, day=day)


CHAIN = get_edge_set(ng.estimate(build_named_table(draw_chain(5000, 8)), level=0.001))


def test_subject_given_gives_the_within_subject_graph():
    table = simulate_diary().drop(columns="day")
    graph = ng.estimate(table, subject="pid", correlation="pearson", level=0.01)
    within = (table - table.groupby("pid").transform("mean")).drop(columns="pid")
    precision = np.linalg.inv(within.corr())
    expected = -precision.diagonal(1) / np.sqrt(
        precision.diagonal()[1:] * precision.diagonal()[:-1]
    )
    assert get_edge_set(graph) == CHAIN
    np.testing.assert_allclose(graph.weights.diagonal(1), expected, atol=0.04)  # one standard error
    assert get_fields(graph, "within_subjects") == {"column": "pid", "count": 30}
    assert get_fields(graph, "effective_sample_size") == pytest.approx(
        {"row_count": 600, "effective_size": 571}, abs=0.5
    )


def test_time_shuffled_rows_are_reordered():
    table = simulate_diary(0.8)
    in_order = ng.estimate(table.drop(columns="day"), subject="pid", level=0.01)
    shuffled = ng.estimate(
        table.sample(frac=1, random_state=0), subject="pid", time="day", level=0.01
    )
    assert get_edge_set(in_order) == CHAIN
    assert "autoregressive_filter" in get_kinds(shuffled)
    assert_same_graph(shuffled, in_order, 1e-9)


def test_estimate_list_of_tables_treats_each_as_a_subject():
    table = simulate_diary(0.8).drop(columns="day")
    tables = [rows.drop(columns="pid") for _, rows in table.groupby("pid")]
    tables[1] = tables[1].iloc[:, ::-1]
    assert_same_graph(ng.estimate(tables), ng.estimate(table, subject="pid"), 1e-9)


def test_time_gap_splits_series_like_day_boundary():
    table = simulate_diary(0.8).rename(columns={"pid": "week"})
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(100 * table.week + table.day, "h")
    by_stamp = ng.estimate(table.drop(columns=["week", "day"]).assign(at=stamps), time="at")
    assert_same_graph(by_stamp, ng.estimate(table, time=["week", "day"]), 1e-9)


@pytest.mark.parametrize("stored_as", [int, str, "category"])
def test_covariates_numbered_groups_are_categorical(stored_as):
    table = simulate_diary().drop(columns="day").sample(frac=1, random_state=0)
    graph = ng.estimate(table.astype({"pid": stored_as}), covariates="pid", level=0.01)
    assert get_edge_set(graph) == CHAIN
    assert get_fields(graph, "covariates") == {"columns": ["pid"], "level_counts": [30]}


def test_covariates_continuous_column_gets_a_spline():
    age = np.random.default_rng(2).integers(20, 70, 600)
    table = build_named_table(draw_chain(600, 8) + (age[:, None] - 45) / 20).assign(age=age)
    graph = ng.estimate(table, covariates="age", level=0.01)
    assert get_edge_set(graph) == CHAIN
    assert get_fields(graph, "covariates") == {"columns": ["age"], "level_counts": [None]}


def test_covariates_dates_from_a_file_are_accepted(tmp_path):
    days = np.random.default_rng(2).permutation(400)
    table = build_named_table(draw_chain(400, 8) + days[:, None] / 100)
    table["on"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    table.to_csv(tmp_path / "t.csv", index=False)
    from_file = ng.estimate(ng.read_table(tmp_path / "t.csv"), covariates="on", level=0.01)
    assert get_edge_set(from_file) == CHAIN
    assert_same_graph(from_file, ng.estimate(table, covariates="on", level=0.01), 1e-9)


def test_fit_command_subject_and_time_match_python(tmp_path):
    table = simulate_diary(0.8).sample(frac=1, random_state=0)
    table.to_csv(path := tmp_path / "t.csv", index=False)
    result = CliRunner().invoke(main, ["fit", str(path), "--subject", "pid", "--time", "day"])
    expected = ng.estimate(table, subject="pid", time="day").edges
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout)), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "day", "without": "subjects"}, "Rows 1 and 21 have the same 'day'. Give subject"),
        ({"subject": "x0"}, "600 subjects in 600 rows"),
        ({"subject": "who"}, "who"),
        ({"subject": ["pid", "day"]}, "subject takes one column"),
    ],
)
def test_estimate_invalid_row_structure_raises(options, message):
    with pytest.raises(ValueError, match=message):
        ng.estimate(simulate_diary(), **options)


@pytest.mark.parametrize("kind", [Folds, lambda *a, **k: Subsamples(*a, 50, **k)])
@pytest.mark.parametrize("rows", [RowStructure(np.arange(120) % 12), RowStructure(block=10)])
def test_resamples_dependent_rows_keep_whole_units(kind, rows):
    unit_options = np.arange(120) // 10 if rows.subjects is None else rows.subjects
    times = np.bincount(kind(120, 4, 0, units=rows.assign_units(120)).get_rows(1), minlength=120)
    assert (pd.Series(times).groupby(unit_options).nunique() == 1).all()
    assert times.min() == 0 < times.max()


def test_bootstrap_heterogeneous_subjects_lower_stability():
    """Each subject has a slope of its own, so 30 of them say much less than 3,000 rows would."""
    rng, pid = np.random.default_rng(0), np.arange(3000) % 30
    x, noise = rng.normal(size=(2, 3000))
    table = pd.DataFrame({"x": x, "y": rng.normal(0.6, 0.6, 30)[pid] * x + noise, "pid": pid})
    by_subject, by_row = (
        ng.bootstrap(table, 100, **{role: "pid"}).edges for role in ("subject", "covariates")
    )
    assert (by_subject.high - by_subject.low)[0] > 2.5 * (by_row.high - by_row.low)[0]


@pytest.mark.parametrize("options", [{"select": "cv"}, {"select": "ebic"}, {"method": "forest"}])
def test_selectors_independent_series_give_no_edges(options):
    noise = ng.simulate(600, 20, strength=0, conditions="strong serial").data
    assert ng.estimate(noise, **options).n_edges <= 1
    assert ng.estimate(noise, without=["order", "subjects"], **options).n_edges > 1


@pytest.mark.parametrize("select", ["ric", "stars"])
def test_selectors_random_walk_recover_the_graph(select):
    sim = ng.simulate(600, 40, "band", conditions="walk")
    assert ng.recovery(ng.estimate(sim.data, select=select), sim.graph).f1 > 0.8


def test_compare_models_subjects_are_held_out_whole():
    """A density that has seen a subject's other rows knows its means, and flatters the model."""
    table = simulate_diary().drop(columns="day").sample(frac=1, random_state=0)
    by_subject = ng.compare_models(table, subject="pid").loc["forest"]
    by_row = ng.compare_models(table.drop(columns="pid")).loc["forest"]
    assert by_subject.log_likelihood < by_row.log_likelihood - 0.5
    assert by_subject.standard_error > 2 * by_row.standard_error
