"""Each subject's own weights, from `estimate_lagged` and from `GraphFeatures`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import npgraph as ng
from benchmarks.varying_truths import build_chain, draw_people, draw_rows, is_covered, set_weight


@pytest.mark.parametrize("name", ["temporal", "contemporaneous"])
def test_subjects_shrunken_weights_have_lower_error_than_pooled_and_separate(name):
    table, truths = draw_people(0)
    pooled = ng.estimate_lagged(table, subject="id")
    separate = [ng.estimate_lagged(part.drop(columns="id")) for _, part in table.groupby("id")]
    own, *others = (
        np.mean(([r.graphs[name].weights.toarray() for r in results] - truths[name]) ** 2)
        for results in (pooled.subjects.values(), [pooled], separate)
    )
    assert own < 0.9 * min(others)
    graphs = (result.graphs[name] for result in pooled.subjects.values())
    assert np.concatenate([*map(is_covered, graphs, truths[name], strict=False)]).mean() > 0.88


def test_subjects_incomplete_series_keep_labels():
    table = draw_people(1, subject_count=12)[0].sample(frac=1, random_state=0)
    table = table.assign(t=table.index % 60, id="p" + table.id.astype(str))
    table.loc[table.id == "p3", 0], table.loc[table.id == "p4", 1] = 2.0, np.nan
    table = table[(table.id != "p5") | (table.t < 2)]
    result = ng.estimate_lagged(table, subject="id", time="t")
    assert {*result.subjects} == {*table.id}
    assert result.subjects["p5"].temporal.diagnostics.n == 1
    assert np.isfinite(result.subject_edges.select_dtypes("number")).all(axis=None)
    for label, edge in ("p3", (0, 1)), ("p4", (0, 1)), ("p5", (2, 2)):
        actual = result.subjects[label].temporal.weights[edge]
        assert actual == pytest.approx(result.temporal.weights[edge], abs=0.05)


def draw_scans(weights, seed):
    rng, truths = (
        np.random.default_rng(seed),
        [set_weight(build_chain(6), 2, 3, w) for w in weights],
    )
    return np.array([draw_rows(truth, 80, rng) for truth in truths]), np.array(truths)


def test_graph_features_shrunken_weights_have_lower_error_than_pooled_and_separate():
    scans, truths = draw_scans(np.linspace(-0.1, 0.5, 50), 0)
    pairs = np.triu_indices(6, 1)
    precisions = np.linalg.inv([np.cov(scan.T) for scan in scans])
    roots = np.sqrt(precisions.diagonal(axis1=1, axis2=2))
    separate = (-precisions / roots[:, None] / roots[..., None])[:, *pairs]
    estimates = ng.GraphFeatures().fit_transform(scans), separate, separate.mean(axis=0)
    own, *others = (np.mean((estimate - truths[:, *pairs]) ** 2) for estimate in estimates)
    assert own < 0.7 * min(others)


def test_graph_features_in_pipeline_classifies_held_out_tables():
    labels = np.arange(40) % 2
    model = make_pipeline(ng.GraphFeatures(), LogisticRegression(alpha=0.01))
    assert cross_val_score(model, draw_scans(0.45 * labels, 1)[0], labels, cv=2).mean() > 0.85


def test_graph_features_transform_aligns_columns_and_is_independent_by_table():
    tables = [pd.DataFrame(scan, columns=[*"abcdef"]) for scan in draw_scans([0, 0.3, 0.5], 2)[0]]
    model = ng.GraphFeatures().set_output(transform="pandas")
    expected = model.fit_transform(tables)
    actual = model.transform([tables[1].iloc[:, ::-1]])
    assert actual.to_numpy()[0] == pytest.approx(expected.to_numpy()[1])
    assert actual.columns[1] == "a--c"
    with pytest.raises(ValueError, match="'f'"):
        model.transform([tables[0].drop(columns="f")])
    with pytest.raises(ValueError, match="list of tables"):
        model.fit(tables[0])
