"""Covariance and precision matrices that include the common factors."""

import numpy as np
import pytest
from sklearn.covariance import LedoitWolf
from sklearn.utils.estimator_checks import parametrize_with_checks

import npgraph as ng
from tests.helpers import draw_chain, draw_factor_model


@parametrize_with_checks([ng.NonparanormalCovariance()])
def test_covariance_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


def test_covariance_lognormal_data_matches_original_scale():
    values = np.exp(0.7 * draw_chain(40_000, 4)) * [1, 10, 100, 1] + 5
    correlations = 0.6 ** np.abs(np.subtract.outer(range(4), range(4)))
    expected = np.exp(0.49) * np.expm1(0.49 * correlations) * np.outer(*[[1, 10, 100, 1]] * 2)
    values[::7, 1] = np.nan
    model = ng.NonparanormalCovariance().fit(values)
    assert model.covariance_ == pytest.approx(expected, rel=0.08)
    assert model.location_ == pytest.approx(np.nanmean(values, axis=0))
    assert model.precision_ @ model.covariance_ == pytest.approx(np.eye(4), abs=1e-8)


def test_covariance_portfolio_has_lower_volatility_than_ledoit_wolf(real_table):
    returns = np.diff(np.log(real_table("sp500_prices").to_numpy()), axis=0)
    training, held_out = np.split(np.where(np.abs(returns) > 0.4, 0, returns), [628])
    estimators = ng.NonparanormalCovariance(), LedoitWolf()
    sums = (estimator.fit(training).precision_.sum(axis=1) for estimator in estimators)
    ours, baseline = (np.std(held_out @ row / row.sum()) * 252**0.5 for row in sums)
    assert ours < 0.09 < baseline


def test_precision_factor_model_includes_loadings():
    values = draw_factor_model(2000, 60)
    graph = ng.estimate(values)
    assert graph.loadings is not None
    covariance = np.linalg.inv(graph.precision.toarray())
    assert np.abs(covariance - np.corrcoef(values.T)).mean() < 0.03
    assert graph.conditional_precision.nnz == 60 + 2 * graph.n_edges
