"""The figures of changes, subjects, resampling and planning show their results' numbers."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import npgraph as ng
from benchmarks.varying_truths import build_chain, draw_drift, draw_people, draw_rows, set_weight


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def resampled():
    truth = set_weight(build_chain(4, 0.25), 0, 1, 0.6)
    return ng.bootstrap(draw_rows(truth, 1500, np.random.default_rng(0)), 60, level=0.001)


def get_line(ax, label):
    return next(line for line in ax.lines if line.get_label().strip() == label)


def test_plot_changes_changing_edge_is_labelled_and_ordered(ax):
    result = ng.estimate_varying(draw_drift(lambda t: 0.5 - t, 0), "t", at=[0.9, 0.1])
    x, y = get_line(result.plot(ax), "3 – 4").get_data()
    assert [*x] == [0.1, 0.9]
    assert y == pytest.approx([result.graphs[point].weights[3, 4] for point in x])


def test_plot_subjects_marker_positions_equal_subject_weights(ax):
    result = ng.estimate_lagged(draw_people(0, subject_count=8, d=3)[0], subject="id")
    ng.viz.plot_subjects(result, "contemporaneous", ax, max_count=1)
    edge = tuple(result.contemporaneous.edges.loc[0, ["source", "target"]].astype(int))
    expected = [own.contemporaneous.weights[edge] for own in result.subjects.values()]
    assert get_line(ax, "subjects").get_xdata() == pytest.approx(expected)


def test_plot_difference_tests_one_larger_edge_marks_its_cells(resampled, ax):
    cells = ng.viz.plot_difference_tests(resampled, ax=ax).collections[0].get_array()
    assert (cells == 2).tolist() == [
        [False, True, True],
        [True, False, False],
        [True, False, False],
    ]


def test_plot_case_dropping_below_coefficient_exceeds_threshold(resampled, ax):
    x, y = get_line(ng.viz.plot_case_dropping(resampled, ax), "strength").get_data()
    assert (y[x <= resampled.case_dropping["strength"]] >= 0.7).all()
    assert y[0] > y[-1]


def test_plot_sample_sizes_unsorted_sizes_are_ordered(resampled, ax):
    plan = ng.plan_sample_size(resampled, [300, 30], repeats=3)
    line = get_line(ng.viz.plot_sample_sizes(plan, ax), "sensitivity")
    assert line.get_ydata() == pytest.approx(plan.sensitivity[::-1].to_numpy())
