"""The density estimators, against quadrature and closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import trapezoid
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import npgraph as ng
from tests.helpers import build_named_table, draw_chain

DENSITIES = [ng.Nonparanormal, ng.ForestDensity]


def draw_skewed_chain(n, d, seed=0):
    values = draw_chain(n, d, seed=seed)
    values[:, 0], values[:, 1] = np.exp(values[:, 0] / 2), stats.norm.cdf(values[:, 1])
    return values


def evaluate_on_grid(model, points):
    """Return the axes of a grid that is even in normal scores, and the density on it."""
    axes = [column.invert_scores(np.linspace(-5, 5, points)) for column in model.marginals_.columns]
    table = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return axes, np.exp(model.score_samples(table.reshape(-1, len(axes)))).reshape(table.shape[:-1])


@pytest.mark.parametrize("estimator", DENSITIES)
@pytest.mark.parametrize("d", [2, 3])
def test_density_skewed_table_integrates_to_one(estimator, d):
    model = estimator().fit(draw_skewed_chain(500, d))
    assert model.graph_.n_edges >= d - 1
    # Gauss–Legendre nodes on cells that narrow where the density is high.
    nodes, weights = np.polynomial.legendre.leggauss(3)
    edges = [column.invert_scores(np.linspace(-5, 5, 51)) for column in model.marginals_.columns]
    axes = [(e[:-1, None] + np.diff(e)[:, None] * (nodes + 1) / 2).ravel() for e in edges]
    table = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    total = np.exp(model.score_samples(table.reshape(-1, d))).reshape(table.shape[:-1])
    for e in edges:
        total = np.tensordot(np.outer(np.diff(e), weights / 2).ravel(), total, 1)
    assert total == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("estimator", DENSITIES)
def test_sample_box_frequencies_match_density(estimator):
    values = draw_skewed_chain(800, 3)
    values[:, 2] = values[:, 2] ** 2 + values[:, 1]
    model = estimator().fit(values)
    axes, density = evaluate_on_grid(model, 121)
    for axis, points in enumerate(axes):  # The mass in each of 3 × 3 × 3 boxes.
        parts = [slice(0, 55), slice(54, 67), slice(66, 121)]
        masses = [
            trapezoid(density[(slice(None),) * axis + (part,)], points[part], axis=axis)
            for part in parts
        ]
        density = np.stack(masses, axis=axis)
    counts, _ = np.histogramdd(
        model.sample(100_000, 0), [points[[0, 54, 66, 120]] for points in axes]
    )
    np.testing.assert_allclose(counts / 100_000, density, atol=0.004)


@pytest.mark.parametrize("estimator", DENSITIES)
def test_score_samples_missing_cell_is_marginalised(estimator):
    model = estimator().fit(draw_skewed_chain(500, 3))
    axes, density = evaluate_on_grid(model, 81)
    for axis in range(3):
        point = np.array([points[45] for points in axes])
        point[axis] = np.nan
        line = density[tuple(slice(None) if other == axis else 45 for other in range(3))]
        assert np.exp(model.score_samples([point])[0]) == pytest.approx(
            trapezoid(line, axes[axis]), rel=0.02
        )


@pytest.mark.parametrize("estimator", DENSITIES)
def test_score_lognormal_chain_matches_true_density(estimator):
    model, held_out = estimator().fit(np.exp(draw_chain(5000, 4))), draw_chain(5000, 4, seed=1)
    truth = stats.multivariate_normal(cov=0.6 ** np.abs(np.subtract.outer(range(4), range(4))))
    expected = (truth.logpdf(held_out) - held_out.sum(axis=1)).mean()
    assert model.score(np.exp(held_out)) == pytest.approx(expected, abs=0.04)
    assert np.isfinite(model.score_samples([[1e308, -1e308, 0, 5e-324]])).all()


@pytest.mark.parametrize("estimator", DENSITIES)
def test_sample_after_pickling_keeps_names_levels_and_copies(estimator):
    table = build_named_table(draw_chain(400, 3)).assign(
        flat=2.5, copy=lambda t: -t.x0, x1=lambda t: t.x1.round() / 2
    )
    model = pickle.loads(pickle.dumps(estimator().fit(table)))
    sample = model.sample(3000, random_state=0)
    assert list(sample.columns) == list(table.columns)
    assert set(sample.x1) <= set(table.x1)
    assert set(sample.flat) == {2.5}
    assert sample.x0.corr(sample["copy"]) < -0.85
    assert sample.x1.corr(sample.x2) == pytest.approx(table.x1.corr(table.x2), abs=0.08)
    pd.testing.assert_frame_equal(sample, model.sample(3000, random_state=0))


def test_to_normal_is_monotone_and_invertible():
    values = draw_skewed_chain(1000, 2)
    model, line = ng.Nonparanormal().fit(values), np.linspace(-50, 50, 20_001)[:, None] * [1, 0.05]
    assert (np.diff(model.to_normal(line), axis=0) > 0).all()
    for standardize in (True, False):
        np.testing.assert_allclose(
            model.from_normal(model.to_normal(line, standardize), standardize), line, atol=1e-8
        )
    assert stats.kstest(model.to_normal(values)[:, 0], "norm").statistic < 0.03
    unstandardised = model.to_normal(values, standardize=False)
    np.testing.assert_allclose(
        [unstandardised.mean(0), unstandardised.std(0)], [values.mean(0), values.std(0)], rtol=0.04
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"penalty": 0.1}, {"method": "threshold"}, {"method": ng.Glasso(True), "penalty": 0.1}],
)
def test_covariance_any_method_inverts_precision(options):
    model = ng.Nonparanormal(**options).fit(draw_chain(300, 6))
    np.testing.assert_allclose(model.precision_ @ model.covariance_, np.eye(6), atol=1e-9)
    np.testing.assert_allclose(model.covariance_.diagonal(), 1)
    assert model.precision_.nnz == (6 + 2 * model.graph_.n_edges if options else 36)


def test_copula_cdf_at_medians_matches_closed_form():
    model = ng.Nonparanormal().fit(draw_skewed_chain(500, 2))
    orthant = 0.25 + np.arcsin(model.covariance_[0, 1]) / (2 * np.pi)
    np.testing.assert_allclose(
        model.copula_cdf([[0.5, 0.5], [0.3, 1], [0, 0.4]]), [orthant, 0.3, 0], atol=1e-4
    )


def test_sample_given_value_matches_conditional_normal():
    model = ng.Nonparanormal().fit(build_named_table(np.exp(draw_chain(5000, 3))))
    draws = np.log(model.sample(20_000, 0, given={"x0": np.e}))
    np.testing.assert_allclose(draws.mean(), [1, 0.6, 0.36], atol=0.05)
    np.testing.assert_allclose(draws.std(), [0, 0.8, 0.933], atol=0.05)


def test_sample_given_binary_level_matches_observed_moments():
    table = build_named_table(draw_chain(20_000, 2, 0.8)).assign(
        x0=lambda t: np.where(t.x0 > 0, "yes", "no")
    )
    draws = ng.Nonparanormal().fit(table).sample(10_000, 0, given={"x0": "yes"})
    observed = table.x1[table.x0 == "yes"]
    np.testing.assert_allclose(
        [draws.x1.mean(), draws.x1.std()], [observed.mean(), observed.std()], atol=0.03
    )


def test_impute_missing_cells_has_lower_error_than_median():
    truth = build_named_table(draw_chain(600, 5, 0.8)).assign(x1=lambda t: t.x1.round())
    table = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.15)
    filled = ng.Nonparanormal().fit(table).impute(table)
    pd.testing.assert_frame_equal(filled.mask(table.isna()), table)
    assert ((filled - truth) ** 2).sum().sum() < 0.5 * (
        (table.fillna(table.median()) - truth) ** 2
    ).sum().sum()


def test_normal_scores_tied_table_match_scipy_and_invert():
    table = build_named_table(np.exp(draw_chain(200, 3))).round(1)
    table.iloc[0, 0] = np.nan
    scorer = ng.NormalScores().set_output(transform="pandas")
    scores = scorer.fit_transform(table)
    pd.testing.assert_frame_equal(
        scores, (table.rank() / (table.count() + 1)).apply(stats.norm.ppf)
    )
    np.testing.assert_allclose(scorer.inverse_transform(scores), table)
    np.testing.assert_allclose(scorer.transform(table.head(1) + 1e9).iloc[0, 1:], scores.max()[1:])
    limit = stats.norm.isf(1 / (4 * 200**0.25 * np.sqrt(np.pi * np.log(200))))
    assert ng.NormalScores(winsorize=True).fit_transform(table)[:, 1].max() == pytest.approx(limit)


def test_grid_search_pipeline_selects_true_parameters():
    pipeline = make_pipeline(ng.NormalScores(), ng.ForestDensity())
    search = GridSearchCV(pipeline, {"forestdensity__n_edges": [0, 1, 3]}, cv=3).fit(
        draw_skewed_chain(300, 4)
    )
    assert search.best_params_ == {"forestdensity__n_edges": 3}
    search = GridSearchCV(ng.Nonparanormal("glasso"), {"penalty": [0.9, 0.05]}, cv=3).fit(
        draw_skewed_chain(300, 4)
    )
    assert search.best_params_ == {"penalty": 0.05}


@pytest.mark.parametrize("estimator", [*DENSITIES, ng.NormalScores])
def test_fit_infinite_value_raises(estimator):
    with pytest.raises(ValueError, match="'x1' holds an infinite value"):
        estimator().fit(build_named_table(draw_chain(20, 2)).assign(x1=np.inf))


def test_compare_models_simulated_data_ranks_true_model_first():
    values = draw_chain(600, 4)
    assert ng.compare_models(values).difference["gaussian"] > -0.02
    table = ng.compare_models(np.exp(values))
    assert table.index[0] == "nonparanormal"
    assert table.difference["gaussian"] < -3 * table.difference_error["gaussian"] < 0
    values[:, 3] = values[:, 2] ** 2 + 0.3 * values[:, 3]
    assert ng.compare_models(values).index[0] == "forest"


@parametrize_with_checks([ng.Nonparanormal(), ng.ForestDensity(), ng.NormalScores()])
def test_estimators_pass_scikit_learn_checks(estimator, check):
    check(estimator)


def test_score_samples_single_row_keeps_identifier_like_column():
    counts = np.random.default_rng(0).poisson(5, (200, 3))
    table = pd.DataFrame(counts, columns=["cases", "b", "c"])
    renamed = table.rename(columns={"cases": "a"})
    model, renamed_model = ng.Nonparanormal().fit(table), ng.Nonparanormal().fit(renamed)
    np.testing.assert_array_equal(
        model.score_samples(table[:1]), renamed_model.score_samples(renamed[:1])
    )
    np.testing.assert_array_equal(
        model.from_normal(table[:1]), renamed_model.from_normal(renamed[:1])
    )
    assert (model.sample(3, given={"cases": 4})["cases"] == 4).all()
