"""Undeclared serial dependence, clusters and unequal scales among the rows."""

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

import npgraph as ng
from npgraph.data.rows import RowStructure
from npgraph.preprocessing.rows.serial import (
    _compute_partial_autocorrelations,
    compute_autocorrelation,
)
from tests.helpers import (
    assert_same_graph,
    build_chain_edges,
    build_named_table,
    draw_chain,
    get_edge_set,
)

ROW_CORRECTIONS = ["subjects", "order", "scale"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def measure_recovery(conditions, **options):
    """Return the mean F1 and false discovery proportion."""
    simulations = [
        ng.simulate(300, 50, graph, conditions=conditions, seed=seed)
        for graph in ("band", "hub", "random")
        for seed in range(3)
    ]
    scores = [
        ng.recovery(ng.estimate(simulation.data, **options), simulation.graph)
        for simulation in simulations
    ]
    return np.mean([(score.f1, score.false_share) for score in scores], axis=0)


@pytest.mark.parametrize(
    ("conditions", "loss"),
    [
        *((name, 0.05) for name in ("serial", "strong serial", "heavy tails", "volatility")),
        ("bad rows", 0.06),
        ("subjects", 0.2),
        ("walk", 0.15),
        ("smooth", 0.3),
        (["serial", "heavy tails"], 0.06),
        (["strong serial", "five levels", "gaps"], 0.35),
    ],
)
def test_row_corrections_dependent_rows_control_fdr_and_keep_power(conditions, loss):
    f1, false_share = measure_recovery(conditions)
    assert false_share < 0.15
    assert f1 > measure_recovery([])[0] - loss
    assert measure_recovery(conditions, without=ROW_CORRECTIONS)[1] > false_share + 0.05


@pytest.mark.parametrize("conditions", ["strong serial", "smooth", "heavy tails", "repeats"])
@pytest.mark.parametrize("kind", ["auto", "kendall", "pearson"])
def test_edge_tests_dependent_rows_have_nominal_level(conditions, kind):
    noise = ng.simulate(300, 60, strength=0, conditions=conditions).data
    assert 0.025 < (ng.edge_tests(noise, correlation=kind).p_value < 0.05).mean() < 0.075


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: lfilter([1], [1, 0, 0, 0, 0, 0, 0, -0.8], x, axis=0),
        lambda x: lfilter([1], [1, 0.8], x, axis=0),
        lambda x: lfilter([1], [1, -1.5, 0.9], x, axis=0),
        lambda x: lfilter(np.ones(5), [1], x, axis=0),
        lambda x: x + np.repeat(x[::-20], 20, axis=0)[:, ::-1] * 2,
        lambda x: np.array([lfilter([1], [1, -j / 42], row) for j, row in enumerate(x.T)]).T,
    ],
    ids=["weekly", "alternating", "oscillating", "moving sum", "batches", "uneven"],
)
def test_estimate_independent_series_have_no_edges(transform):
    tables = [transform(np.random.default_rng(seed).normal(size=(400, 40))) for seed in range(4)]
    assert sum(ng.estimate(table).n_edges for table in tables) <= 4
    assert sum(ng.estimate(table, without="all").n_edges for table in tables) > 20


def test_design_effect_undeclared_subjects_lowers_sample_size():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(900, 36)) + rng.normal(size=(150, 36))[rng.permutation(900) // 6]
    graph = ng.estimate(table)
    assert graph.n_edges <= 2
    assert graph.diagnostics.effective_sample_size < 0.7 * len(table)
    assert ng.estimate(table, without="subjects").n_edges > 20


def test_rescaling_careless_rows_controls_false_edges():
    simulation = ng.simulate(150, 200, "scale-free", conditions="careless", seed=1)
    graph = ng.estimate(simulation.data)
    assert get_edge_set(graph) != get_edge_set(ng.estimate(simulation.data, without="scale"))
    assert graph.n_edges > 10
    assert ng.recovery(graph, simulation.graph).false_share < 0.25


@pytest.mark.parametrize("copy_count", [2, 3])
def test_design_effect_repeated_rows_keeps_weights(copy_count):
    values = draw_chain(150, 12)
    order = np.random.default_rng(0).permutation(150 * copy_count) // copy_count
    graph, distinct = ng.estimate(values[order], level=0.01), ng.estimate(values, level=0.01)
    assert_same_graph(graph, distinct, 0.03)
    assert graph.diagnostics.n == 150 * copy_count
    assert graph.diagnostics.effective_sample_size == pytest.approx(150, rel=0.2)


def test_design_effect_chance_matches_keep_sample_size():
    assert ng.estimate(draw_chain(2000, 6) > 0).diagnostics.effective_sample_size > 1900


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("graph", ["band", "hub", "cluster"])
def test_row_corrections_independent_rows_change_nothing(graph, is_sorted):
    table = ng.simulate(300, 50, graph).data
    actual = ng.estimate(table.sort_values("V1") if is_sorted else table)
    assert_same_graph(actual, ng.estimate(table, without=ROW_CORRECTIONS), 1e-4)


def test_row_corrections_questionnaire_change_few_edges(personality_items):
    corrected, uncorrected = (
        get_edge_set(ng.estimate(personality_items, without=w)) for w in ((), ROW_CORRECTIONS)
    )
    assert len(corrected & uncorrected) >= 0.85 * len(corrected | uncorrected)


def test_row_corrections_reversed_columns_give_same_graph():
    table = ng.simulate(200, 120, "band", conditions=["serial", "volatility"]).data
    assert_same_graph(ng.estimate(table), ng.estimate(table.iloc[:, ::-1]), 1e-6)


def test_estimate_given_penalty_skips_filter_and_adds_note():
    values = draw_chain(300, 5).cumsum(axis=0)
    graph = ng.estimate(values, method="threshold", correlation="pearson", penalty=0.01)
    expected = np.corrcoef(values.T)[graph.edges.source, graph.edges.target]
    np.testing.assert_allclose(graph.edges.weight, expected)
    independent = ng.estimate(draw_chain(300, 5), method="threshold", penalty=0.01)
    assert len(graph.diagnostics.notes) > len(independent.diagnostics.notes)


def test_autocorrelation_subjects_and_time_gaps_match_direct_sum():
    rng = np.random.default_rng(0)
    subjects, steps = np.divmod(rng.permutation(120)[:100], 40)
    scores = rng.normal(size=(3, 100))
    actual = compute_autocorrelation(scores, RowStructure(subjects, steps).build_timeline(100))
    for lag in (1, 2, 5):
        one, other = np.nonzero((subjects[:, None] == subjects) & (steps[:, None] - steps == lag))
        later, earlier = scores[:, one], scores[:, other]
        assert actual.pair_counts[lag] == len(one)
        expected = 2 * (later * earlier).sum() / (later**2 + earlier**2).sum()
        assert actual.values[lag] == pytest.approx(expected)


@pytest.mark.parametrize("conditions", [["rare binary"], ["one factor", "rare binary"]])
@pytest.mark.parametrize("shape", [(500, 14), (300, 60), (2000, 25)])
def test_design_effect_rare_binary_rows_changes_no_edges(conditions, shape):
    table = ng.simulate(*shape, "band", conditions=conditions).data
    assert get_edge_set(ng.estimate(table)) == get_edge_set(ng.estimate(table, without="subjects"))


def test_partial_autocorrelations_match_yule_walker_until_indefinite():
    correlations = np.array([1, 0.8, 0.5, 0.3, -0.9, 0.1])
    expected = [solve_toeplitz(correlations[:k], correlations[1 : k + 1])[-1] for k in (1, 2, 3)]
    actual = _compute_partial_autocorrelations(correlations, 1.0)
    np.testing.assert_allclose(actual, [*expected, 0, 0], atol=1e-12)


def test_estimate_interpolated_noise_has_no_edges():
    noise = ng.simulate(450, 40, strength=0).data.iloc[::3].reindex(range(448)).interpolate()
    assert ng.estimate(noise).n_edges <= 2


def test_estimate_technical_replicates_recovers_graph():
    simulation, rng = ng.simulate(150, 150, "band"), np.random.default_rng(0)
    table = simulation.data.iloc[rng.permutation(450) // 3] + rng.normal(0, 0.1, (450, 150))
    assert ng.recovery(ng.estimate(table), simulation.graph).f1 > 0.85


def test_estimate_path_serial_rows_skips_filter_and_adds_note():
    values = draw_chain(300, 5)
    serial, independent = (ng.estimate_path(x)[3].diagnostics for x in (values.cumsum(0), values))
    assert serial.filter_order == 0
    assert len(serial.notes) > len(independent.notes)


def test_subject_centring_row_order_does_not_break_ties():
    """Two rows' departures from their mean tie across subjects, but for rounding."""
    table = build_named_table(draw_chain(60, 300)).assign(subject=np.arange(60) // 2)
    table.iloc[:6, :-1] *= 5
    orders = (np.random.default_rng(seed).permutation(len(table)) for seed in range(3))
    first, *others = (
        ng.estimate(table.iloc[i], subject="subject", without="order") for i in orders
    )
    assert [get_edge_set(other) for other in others] == [get_edge_set(first)] * 2


def test_estimate_undeclared_subjects_keeps_pooled_graph():
    """Subjects' means join x0 and x1. Only `subject` may turn that into a graph within subjects."""
    rng, subject = np.random.default_rng(0), np.random.default_rng(1).permutation(600) // 5
    means = np.hstack([draw_chain(120, 2, 0.9), rng.normal(size=(120, 78))])
    table = build_named_table(means[subject] + rng.normal(size=(600, 80)))
    pooled = ng.estimate(table, level=0.01)
    assert get_edge_set(pooled) == build_chain_edges(["x0", "x1"])
    assert pooled.diagnostics.effective_sample_size == pytest.approx(600 / 2, rel=0.3)
    assert ng.estimate(table.assign(subject=subject), subject="subject", level=0.01).n_edges == 0


def test_design_effect_irrelevant_covariate_keeps_effective_size():
    items = build_named_table(draw_chain(2800, 5).round().clip(-2, 2))
    adjusted = ng.estimate(items.assign(z=np.random.default_rng(1).random(2800)), covariates="z")
    expected = ng.estimate(items).diagnostics.effective_sample_size
    assert adjusted.diagnostics.effective_sample_size == pytest.approx(expected, rel=0.05)
