"""Unordered categories as nodes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from sklearn.datasets import load_iris

import npgraph as ng
from tests.helpers import (
    assert_same_graph,
    build_chain_edges,
    build_named_table,
    draw_chain,
    get_edge_set,
)

JOBS = np.array(["cook", "clerk", "nurse", "pilot"])
SHIFTS = np.array([[1.0, -1.0, 0.0, 0.0], [0.8, -0.8, -0.8, 0.8]])


def draw_job_table(n=600, seed=0):
    """Draw a table in which job affects a, b and town, and b affects c."""
    rng = np.random.default_rng(seed)
    job, values = rng.integers(4, size=n), rng.normal(size=(n, 5))
    values[:, :2] += SHIFTS[:, job].T
    values[:, 2] += 0.6 * values[:, 1]
    town = np.where(rng.random(n) < 0.4, job % 3, rng.integers(3, size=n))
    table = pd.DataFrame(values, columns=list("abcde"))
    return table.assign(job=JOBS[job], town=np.array(list("xyz"))[town])


TRUTH = build_chain_edges(["a", "job", "b", "c"]) | build_chain_edges(["job", "town"])


@pytest.mark.parametrize(
    "options",
    [
        {"level": 0.01},
        {"level": 0.01, "method": "glasso"},
        {"level": 0.01, "correlation": "spearman"},
        {"method": "forest", "n_edges": 4},
    ],
)
def test_estimate_category_is_one_node(options):
    graph = ng.estimate(draw_job_table(), **options)
    assert get_edge_set(graph) == TRUTH
    assert (graph.edges.weight > 0).all()


def test_forest_with_categories_selects_true_size():
    graph = ng.estimate(draw_job_table(), method="forest")
    assert get_edge_set(graph) >= TRUTH
    assert graph.n_edges <= 5


def test_estimate_recoded_levels_give_same_graph():
    table = draw_job_table()
    codes = table.job.map(dict(zip(JOBS, [7, 99, 1, 3], strict=True)))
    mixed_case = table.job.where(table.index % 2 == 0, " " + table.job.str.upper())
    expected = ng.estimate(table)
    assert_same_graph(ng.estimate(table.assign(job=mixed_case)), expected, 1e-12)
    assert_same_graph(ng.estimate(table.assign(job=codes.astype("category"))), expected, 1e-12)
    assert_same_graph(ng.estimate(table.assign(job=codes), nominal="job"), expected, 1e-12)
    assert_same_graph(ng.estimate(table.iloc[::-1, ::-1]), expected, 1e-6)


def test_edge_tests_category_matches_anova():
    table = draw_job_table(120, seed=3)[["e", "job"]]
    table["e"] += 0.5 * (table.job == "cook")
    groups = [cells for _, cells in table.e.groupby(table.job)]
    with pytest.warns(UserWarning, match="job"):
        actual = ng.edge_tests(table, correlation="pearson").iloc[0]
    expected = stats.f_oneway(*groups)
    share = (expected.statistic - 1) / (expected.statistic + 116 / 3)
    assert actual.p_value == pytest.approx(expected.pvalue, rel=0.05)
    assert actual.weight == pytest.approx(share**0.5, abs=0.01)
    assert actual.low < actual.weight < actual.high


@pytest.mark.filterwarnings("ignore::npgraph.NpgraphWarning")
def test_edge_tests_category_has_nominal_level_and_coverage():
    tests = pd.concat(ng.edge_tests(draw_job_table(300, seed)) for seed in range(150))
    pair_names = tests.source + " " + tests.target
    is_null = tests.target.isin(["job", "town"]) & ~pair_names.isin(["a job", "b job", "job town"])
    assert 0.03 < (tests.p_value[is_null] < 0.05).mean() < 0.07
    population = pd.get_dummies(draw_job_table(200_000), drop_first=True, dtype=float).assign(
        one=1.0
    )
    others = population.drop(columns="a")
    with_job, without_job = (
        np.linalg.lstsq(predictors, population.a)[1][0]
        for predictors in (others, others.loc[:, ~others.columns.str.startswith("job")])
    )
    edge, truth = tests[pair_names == "a job"], np.sqrt(1 - with_job / without_job)
    assert ((edge.low < truth) & (edge.high > truth)).mean() > 0.9


def test_effects_category_equal_level_shifts(tmp_path):
    graph = ng.estimate(draw_job_table(5000))
    effects = graph.effects.query("category == 'job' and neighbor == 'a'").set_index("level").effect
    np.testing.assert_allclose(effects[JOBS], SHIFTS[0] / np.sqrt(1.5), atol=0.06)
    graph.save(tmp_path / "graph.json")
    loaded = ng.load(tmp_path / "graph.json")
    pd.testing.assert_frame_equal(loaded.effects, graph.effects)
    assert loaded.summary() == graph.summary()


def test_precision_with_categories_is_conditional_on_them():
    precision = ng.estimate(draw_job_table(5000), level=0.001).precision.toarray()
    assert precision[0, 0] == pytest.approx(1.5, abs=0.07)
    np.testing.assert_array_equal(precision[5:], np.eye(7)[5:])


@pytest.mark.parametrize(
    "options", [{"select": "ebic"}, {"penalty": 0.2}, {"correlation": "kendall"}]
)
def test_estimate_other_selectors_treat_categories_as_covariates(options):
    graph = ng.estimate(draw_job_table(), **options)
    assert get_edge_set(graph) == build_chain_edges("bc")
    expected = ng.estimate(draw_job_table(), covariates=["job", "town"], **options)
    assert_same_graph(graph, expected, 1e-12)


def test_bootstrap_with_categories_respects_constraints():
    graph = ng.bootstrap(
        draw_job_table(), 10, level=0.01, required=[("e", "town")], forbidden=[("job", "town")]
    )
    assert get_edge_set(graph) >= TRUTH - build_chain_edges(["job", "town"]) | build_chain_edges(
        ["e", "town"]
    )
    assert "town" not in graph.neighbors("job")
    assert graph.edges.stability.head(3).min() == 1


def test_estimate_independent_rare_levels_have_few_edges():
    rng, shares = np.random.default_rng(0), [0.6, 0.3, 0.06, 0.02, 0.01, 0.01]
    tables = (rng.choice(6, (300, 30), p=shares) for _ in range(20))
    assert sum(ng.estimate(table, nominal=range(30)).n_edges for table in tables) <= 6


def test_estimate_rows_sorted_by_category_give_same_graph():
    table = draw_job_table()
    assert_same_graph(ng.estimate(table.sort_values(["job", "town"])), ng.estimate(table), 1e-6)


def test_estimate_binary_group_adds_no_edges_between_shifted_columns():
    group = np.random.default_rng(1).random(1000) < 0.5
    table = build_named_table(draw_chain(1000, 4, 0.0) + group[:, None]).assign(sex=group)
    graph = ng.estimate(table, level=0.01)
    assert get_edge_set(graph) == {frozenset(["sex", f"x{j}"]) for j in range(4)}


def test_estimate_dichotomised_column_recovers_chain():
    table = build_named_table(draw_chain(2000, 3, 0.7))
    graph = ng.estimate(table.assign(x1=table.x1 > 0), level=0.01)
    assert get_edge_set(graph) == build_chain_edges(table.columns)


def test_estimate_periodic_design_columns_need_no_filter():
    design = {"year": np.arange(360) // 40 % 3, "sex": np.arange(360) % 2}
    table = build_named_table(draw_chain(360, 4) + np.add(*design.values())[:, None]).assign(
        **design
    )
    assert ng.estimate(table).diagnostics.filter_order == 0


def test_estimate_simpson_paradox_restores_sign():
    species = np.random.default_rng(0).integers(3, size=340)
    table = build_named_table(draw_chain(340, 2) + np.outer(species, [3, -3])).assign(
        species=JOBS[species]
    )
    graph = ng.estimate(table)
    assert table.x0.corr(table.x1) < -0.5
    assert {*graph.neighbors("species")} == {"x0", "x1"}
    assert graph.weights[0, 1] > 0


def test_estimate_penguins_links_species_to_measurements(real_table):
    graph = ng.estimate(real_table("penguins"))
    assert {"bill_depth_mm", "body_mass_g", "island"} <= {*graph.neighbors("species")}
    assert graph.weights[graph.names.index("bill_depth_mm"), graph.names.index("body_mass_g")] >= 0


@pytest.mark.parametrize("seed", range(5))
def test_estimate_penguins_subsample_keeps_species_edges(real_table, seed):
    subsample = real_table("penguins").sample(frac=0.8, random_state=seed).sort_index()
    assert {"bill_length_mm", "bill_depth_mm", "island"} <= {
        *ng.estimate(subsample).neighbors("species")
    }


def test_estimate_series_with_category_runs_is_filtered():
    rng, run_labels = np.random.default_rng(0), np.arange(600) // 100 % 4
    values = lfilter([1], [1, -0.7], draw_chain(600, 6), axis=0)
    values[:, [0, 5]] += 3 * SHIFTS[:, run_labels].T
    graph = ng.estimate(
        build_named_table(values).assign(job=JOBS[rng.permutation(4)][run_labels]), level=0.01
    )
    assert graph.diagnostics.filter_order > 0
    assert get_edge_set(graph) >= build_chain_edges(
        build_named_table(values).columns
    ) | build_chain_edges(["x0", "job", "x5"])
    assert {"x0", "x5"} not in get_edge_set(graph)


def test_estimate_distinct_groups_keep_the_weights_within_them():
    iris = load_iris(as_frame=True)
    edges = ng.estimate(iris.data.assign(species=iris.target_names[iris.target])).edges
    precision = np.linalg.inv((iris.data - iris.data.groupby(iris.target).transform("mean")).cov())
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    weights = edges.set_index(["source", "target"]).weight
    assert weights["sepal length (cm)", "sepal width (cm)"] == pytest.approx(expected, abs=0.15)
    assert weights.abs().max() < 0.9
