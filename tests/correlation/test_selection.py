"""The correction for rows that were selected on a sum score."""

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from benchmarks.varying_truths import build_chain, draw_rows

TRUTH = build_chain(9, 0.3)


def draw_sum_selected_table(cuts, seed):
    values = draw_rows(TRUTH, 8000, np.random.default_rng(seed))
    values = np.digitize(values, cuts) if cuts else values
    return pd.DataFrame(values[values.sum(axis=1) >= np.quantile(values.sum(axis=1), 0.75)])


@pytest.mark.parametrize("cuts", [[0], [-0.3, 0.5, 1.2]])
def test_estimate_detected_sum_selection_is_corrected(cuts):
    table = draw_sum_selected_table(cuts, 0)
    with pytest.warns(ng.SumSelectionWarning):
        graph, uncorrected = ng.estimate(table), ng.estimate(table, without="selection")
    assert graph.weights.toarray() == pytest.approx(TRUTH, abs=0.12)
    assert graph.diagnostics.get_findings("selection_correction")
    assert (uncorrected.edges.weight < 0).sum() > 15


def test_selected_on_continuous_columns_corrects_selection():
    table = draw_sum_selected_table(None, 1).assign(
        other=lambda t: np.random.default_rng(0).random(len(t))
    )
    weights = ng.estimate(table, selected_on=[*range(9)]).weights.toarray()
    assert weights == pytest.approx(np.pad(TRUTH, (0, 1)), abs=0.1)


def test_selected_on_unselected_rows_has_small_effect():
    table = draw_rows(TRUTH, 2000, np.random.default_rng(2))
    weights = ng.estimate(table, selected_on=[*range(9)]).weights.toarray()
    assert weights.diagonal(1) == pytest.approx(ng.estimate(table).weights.diagonal(1), abs=0.02)


@pytest.mark.parametrize("options", [{"penalty": 0.1}, {"method": "forest"}])
def test_selected_on_inapplicable_fit_raises(options):
    with pytest.raises(ValueError, match="selected_on"):
        ng.estimate(draw_sum_selected_table(None, 0), selected_on=[0, 1, 2], **options)


def test_selected_on_unselected_dense_graph_is_not_overcorrected():
    rng = np.random.default_rng(3)
    table = rng.normal(size=(2500, 5)) + rng.normal(size=(2500, 1)) * [1.4, 1.3, 1, 0.9, 0.8]
    actual, expected = (ng.estimate(table, selected_on=s).weights for s in ([*range(5)], None))
    assert actual.toarray() == pytest.approx(expected.toarray(), abs=0.05)
