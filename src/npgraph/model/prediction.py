"""The model's posterior mean coefficients, all three parts together, as d × d matrices."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from npgraph.core import Array
from npgraph.linalg.matrices import decompose_symmetric, normalise_rows
from npgraph.model.fitting import Model, build_residuals, fit_model
from npgraph.model.regression import RegressionFit
from npgraph.runtime import run_on_worker

_LARGE_VARIANCE = 30.0  # in residual variances
_MIN_LATENT_SHARE = 0.5


def compute_coefficients(model: Model, fit: RegressionFit) -> Array:
    """Return B, whose row j predicts score j from the others."""
    operator = model.dense_prior.build_operator(model.variances, is_dense=True)
    gram, count = operator.matrix, operator.predictor_count
    vectors = operator.components / np.sqrt(operator.eigenvalues[: len(operator.variances)])
    vectors[count:], ridges = 0, operator.ridge * (np.arange(model.d) < count)

    def multiply_by_prior(matrix: Array) -> Array:
        return matrix * ridges + (matrix @ vectors * operator.variances) @ vectors.T

    # These are the rank-two updates of `regression.py`, for all the nodes at once.
    product, residuals = multiply_by_prior(gram).T, build_residuals(model, fit).toarray()
    variances, complements = gram.diagonal(), 1 - product.diagonal()
    uncertainties = multiply_by_prior(np.eye(model.d) - product).diagonal()
    determinants = variances * uncertainties + complements**2
    g, h = ((residuals * matrix).sum(axis=1) / determinants for matrix in (gram, product))
    covariances = build_residuals(model, fit) @ gram
    covariances -= (uncertainties * g - complements * h)[:, None] * gram
    covariances += (complements * g + variances * h)[:, None] * product
    np.fill_diagonal(covariances, 0)
    coefficients = multiply_by_prior(covariances) - residuals
    np.fill_diagonal(coefficients, 0)
    return coefficients


def compute_covariance(model: Model) -> Array:
    """Return the scores' covariance matrix whose regressions predict most like the model's.

    With the variables scaled by their residual deviations, that is the symmetric Ω nearest to
    I − B in the norm of the sample covariance: a Lyapunov equation.
    """
    deviations = np.sqrt(model.fit.residual_variances)
    scale = np.outer(deviations, deviations)
    coefficients = compute_coefficients(model, model.fit)
    residuals = np.eye(model.d) - coefficients * deviations / deviations[:, None]
    sample = model.observation.gram.to_dense() / scale
    variances, basis = decompose_symmetric(sample)
    variances = np.maximum(variances, 0) + 1
    weighted = basis.T @ residuals @ basis * variances
    precision = (weighted + weighted.T) / (variances + variances[:, None])
    eigenvalues, eigenvectors = decompose_symmetric(precision)
    # Regressions hardly constrain the directions of large variance, so the sample supplies those.
    sample_variances = variances @ np.square(eigenvectors)
    sample_weights = sample_variances**2 / (sample_variances**2 + _LARGE_VARIANCE**2)
    eigenvalues = (1 - sample_weights) * np.maximum(eigenvalues, 1 / sample_variances)
    eigenvalues += sample_weights / sample_variances
    root = basis @ eigenvectors / np.sqrt(eigenvalues)
    return root @ root.T * scale


def _refit_at_rank(model: Model) -> Model:
    """Refit with n at least the rank of C, since rows of one cluster predict each other."""
    observation, spectrum = model.observation, model.dense_prior.spectrum
    rank = len(spectrum.eigenvalues)
    if observation.scored is None or rank <= observation.noise.n:
        return model
    observation = replace(observation, noise=replace(observation.noise, n=rank + 1))
    return fit_model(observation, spectrum, model.settings)


def compute_latent_correlation(model: Model) -> Array:
    """Return the model's correlation matrix of the latent variables, which is positive definite."""
    model = _refit_at_rank(model)
    ridge = model.variances.ridge / max(model.ridge_share, 1e-12)  # Noisy scores need all of it.
    covariance = compute_covariance(replace(model, variances=model.variances._replace(ridge=ridge)))
    deviations = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(deviations, deviations)
    if not model.noise.variances.any():
        return correlation
    first, second = np.triu_indices(model.d, 1)
    root, latent = np.sqrt(1 - model.noise.variances), np.eye(model.d)
    linear = correlation[first, second] / (root[first] * root[second])
    shares = np.sqrt(model.noise.latent_weights[first] * model.noise.latent_weights[second])
    mapped = linear + shares * (model.observation.map_weights(linear, first, second) - linear)
    latent[first, second] = latent[second, first] = mapped
    # No direction keeps less than a fixed share of the variance that it has in the scores.
    ratios, basis = run_on_worker(lambda: linalg.eigh(latent, correlation))
    factor = correlation @ basis * np.sqrt(np.maximum(ratios, _MIN_LATENT_SHARE))
    factor = normalise_rows(factor)
    return factor @ factor.T
