"""The closed-form regressions, against the same Bayesian model written out on the rows."""

import numpy as np
import pytest
from scipy import stats

from npgraph.core import Edges
from npgraph.correlation.noise import SamplingNoise
from npgraph.correlation.observation import Observation
from npgraph.correlation.score_operator import ScoreOperator
from npgraph.model.dense_prior import DensePrior, VarianceComponents
from npgraph.model.edge_prior import estimate_edge_prior
from npgraph.model.fitting import ModelSettings, fit_model
from npgraph.model.noisy_predictors import MeasurementErrors
from npgraph.model.pairs import PairSet
from npgraph.model.prediction import compute_coefficients
from npgraph.model.regression import SparsePrior
from npgraph.model.spectrum import compute_spectrum
from npgraph.solvers.weights import PenaltyWeights
from tests.helpers import draw_factor_model

SHAPES = pytest.mark.parametrize(("n", "d"), [(60, 12), (15, 24)], ids=["tall", "wide"])


def build_observation(n, d):
    x = stats.zscore(draw_factor_model(n, d)) / np.sqrt(n)
    return x, Observation(ScoreOperator(np.ascontiguousarray(x.T)), SamplingNoise(n, np.ones(d)))


def build_prior_covariance(x, variances, taper):
    """Return Γ, from NumPy's own eigenvectors."""
    vectors = np.linalg.eigh(x.T @ x)[1][:, ::-1][:, : len(taper)]
    return variances.ridge * np.eye(
        len(vectors)
    ), vectors * variances.components * taper @ vectors.T


def remove_node(covariance, j):
    kept = np.arange(len(covariance)) != j
    return covariance * np.outer(kept, kept)


@SHAPES
@pytest.mark.parametrize("is_dense", [False, True])
def test_regress_nodes_all_pairs_match_explicit_marginal_covariance(n, d, is_dense):
    (x, observation), rng = build_observation(n, d), np.random.default_rng(0)
    pair_set = PairSet(observation, Edges(*np.triu_indices(d, 1), np.ones(d * (d - 1) // 2)), d)
    variances = rng.exponential(20, 2 * pair_set.pair_count) * (
        rng.random(2 * pair_set.pair_count) < 0.2
    )
    pair_set.activate_predictors(variances)
    dense = DensePrior(compute_spectrum(observation.gram), n, component_count=2)
    operator = dense.build_operator(VarianceComponents(0.7, 9.0), is_dense)
    errors = MeasurementErrors(np.zeros(d))
    fit = pair_set.fit_regressions(
        operator, SparsePrior(variances, variances), errors, np.arange(d)
    )
    ridge, components = build_prior_covariance(x, VarianceComponents(0.7, 9.0), np.ones(2))
    for end, (j, k) in enumerate(zip(pair_set.responses, pair_set.predictors, strict=True)):
        node_prior, is_incident = ridge.copy(), pair_set.responses == j
        node_prior[pair_set.predictors[is_incident], pair_set.predictors[is_incident]] += variances[
            is_incident
        ]
        covariance = np.eye(n) + x @ remove_node(node_prior + components, j) @ x.T
        pair = x[:, [j, k]]
        (variance, q), (_, s) = pair.T @ np.linalg.solve(
            covariance - node_prior[k, k] * np.outer(x[:, k], x[:, k]), pair
        )
        residual = np.linalg.solve(covariance, x[:, j])
        actual = (
            fit.correlations[end],
            fit.informations[end],
            fit.residual_variances[j],
            fit.log_determinants[j] - np.log(operator.shrinkage).sum(),
            fit.loadings[j] @ dense.components[k],
        )
        expected = (
            q / np.sqrt(s * variance),
            s,
            x[:, j] @ residual,
            np.linalg.slogdet(covariance)[1],
            remove_node(components, j)[k] @ x.T @ residual,
        )
        np.testing.assert_allclose(actual, expected, atol=1e-8)


@SHAPES
def test_compute_coefficients_fitted_model_equals_posterior_mean(n, d):
    x, observation = build_observation(n, d)
    settings = ModelSettings(PenaltyWeights.build_uniform(d), component_count=1)
    model = fit_model(observation, compute_spectrum(observation.gram), settings)
    dense = sum(build_prior_covariance(x, model.variances, np.ones(1)))
    sparse = np.zeros((d, d))
    sparse[model.pair_set.responses, model.pair_set.predictors] = model.sparse_prior.variances
    assert sparse.any()
    for j, actual in enumerate(compute_coefficients(model, model.fit)):
        prior = remove_node(dense + np.diag(sparse[j]), j)
        expected = prior @ x.T @ np.linalg.solve(np.eye(n) + x @ prior @ x.T, x[:, j])
        np.testing.assert_allclose(actual, expected, atol=1e-8)


def test_edge_prior_hub_has_high_odds_and_null_mean_is_one():
    rng, (first, second) = np.random.default_rng(0), np.triu_indices(150, 1)
    is_spoke = (first == 0) & (second <= 40)
    z = rng.normal(size=len(first)) + 4 * is_spoke
    odds = estimate_edge_prior(Edges(first, second, z), 150, True).compute_test_weights(z)
    assert odds[is_spoke].mean() > 10 * odds[first > 0].mean()
    assert 0.7 < odds[~is_spoke].mean() <= 1.1
