"""Each later variable's regression on the earlier ones, under the same model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from npgraph.core import Array, Edges
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.observation import Observation
from npgraph.linalg.operator import DenseOperator
from npgraph.linalg.repair import repair_correlation
from npgraph.model.fitting import Model, ModelSettings, fit_model
from npgraph.model.prediction import compute_coefficients
from npgraph.model.spectrum import compute_regression_spectrum
from npgraph.model.testing import (
    PairTests,
    compute_candidate_tests,
    compute_edge_q_values,
    compute_p_values,
)
from npgraph.solvers.weights import PenaltyWeights

_MIN_VARIANCE = 0.01


class TemporalFit(NamedTuple):
    """The fitted lag-1 model and its tests."""

    model: Model
    pairs: Edges  # the candidates, from an earlier variable to a later one
    tests: PairTests  # of standardised slopes
    q_values: Array
    unexplained: Array
    residual: LatentCorrelation  # of the later variables, given the earlier


def fit_temporal_model(
    latent: LatentCorrelation, component_count: int | None, learns_odds: bool
) -> TemporalFit:
    """Fit the model to ``latent``, which holds d earlier variables and then the d later ones.

    A variable's own past is always a predictor. Those edges are nearly all true, so they hold the
    error rate apart from the others.
    """
    d, observation = latent.d // 2, Observation.from_latent(latent, allows_em=False)
    matrix, _ = repair_correlation(observation.gram.to_dense())
    observation = replace(observation, gram=DenseOperator(matrix))
    self_edges = Edges(np.arange(d), d + np.arange(d), np.zeros(d))
    autoregressive = PenaltyWeights(np.ones(2 * d), self_edges)
    settings = ModelSettings(autoregressive, component_count, False, learns_odds)
    model = fit_model(observation, compute_regression_spectrum(matrix, d), settings)
    (first, second, _), fit = model.pair_set.pairs, model.fits[-1]
    root_reliability = np.sqrt(latent.noise.reliability)
    informations = fit.informations[len(first) :]
    latent_variances = np.maximum(informations - model.noise.variances[first], informations / 4)
    deviations = np.sqrt(fit.residual_variances[second] * informations)
    scales = deviations / latent_variances * root_reliability[first] / root_reliability[second]
    tests = compute_candidate_tests(model, np.arange(len(first)), 0.95, lambda t: t * scales)
    p_values, q_values = compute_p_values(tests.z), np.empty(len(first))
    for family, count in (second - first == d, d), (second - first != d, d * (d - 1)):
        q_values[family] = compute_edge_q_values(p_values[family], p_values[family], count)
    pairs = Edges(first, second - d, tests.weight)
    return TemporalFit(model, pairs, tests, q_values, *_compute_residuals(model))


def _compute_residuals(model: Model) -> tuple[Array, LatentCorrelation]:
    """Return the latent variance that the regressions leave, and those residuals' correlation."""
    d, noise = model.d // 2, model.observation.noise
    residuals = (np.eye(2 * d) - compute_coefficients(model, model.fits[-1]))[d:]
    errors = (residuals * (1 - noise.reliability)) @ residuals.T
    covariance = residuals @ model.observation.gram.to_dense() @ residuals.T - errors
    latent_variances = np.maximum(covariance.diagonal(), _MIN_VARIANCE * noise.reliability[d:])
    scale = np.sqrt(np.outer(latent_variances, latent_variances))
    correlation = (covariance / scale).clip(-0.999, 0.999)
    np.fill_diagonal(correlation, 1)
    mean_degree = model.sparse_prior.retentions[model.pair_set.pair_count :].sum() / d
    n = max(noise.n - mean_degree - (1 - model.operator.shrinkage).sum(), 1)
    reliability = latent_variances / (latent_variances + np.maximum(errors.diagonal(), 0))
    residual_noise = replace(noise.take(np.arange(d, 2 * d)), n=n, reliability=reliability)
    unexplained = np.minimum(latent_variances / noise.reliability[d:], 1)
    return unexplained, LatentCorrelation(DenseOperator(correlation), residual_noise)
