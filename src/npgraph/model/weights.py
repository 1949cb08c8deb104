"""From a pair's t statistic on the scores to its partial correlation on the latent scale."""

import numpy as np

from npgraph.core import Array
from npgraph.model.fitting import Model
from npgraph.model.pairs import END_WEIGHT_POWER


def map_to_partial_correlations(model: Model, indices: Array, rank_noise: float, t: Array) -> Array:
    """Map rows of t, the estimates first, to latent partial correlations.

    An end's t is ρ √(s / σ²), where σ² is the other end's residual variance.
    """
    first, second, _ = model.pair_set.pairs.take(indices)
    ends, n = np.array([first, second]), model.observation.noise.n
    latent_weight = np.sqrt(model.noise.latent_weights[ends].prod(axis=0))
    uncorrected, corrected = (
        np.reshape([fit.variances, fit.informations, fit.correlations], (3, 2, -1))[..., indices]
        for fit in (model.fit, model.fits[:2][-1])
    )
    variances, informations, correlations = uncorrected + latent_weight * (corrected - uncorrected)

    def compute_signal_share(total: Array, noise: Array) -> Array:
        share = noise / total + np.minimum(rank_noise / n / np.sqrt(total), 0.5)
        return _compute_positive_mean(1 - share, 2 * share * np.sqrt((1 - total).clip(0, 1) / n))

    response_share = compute_signal_share(variances, model.noise.variances[ends])
    predictor_share = compute_signal_share(informations, model.noise.variances[ends[::-1]])
    # Noise that the regressions contradict attenuates t only as it does a small correlation.
    marginal = 1 - (model.observation.tie_noise * (1 - model.noise.latent_weights))[ends]
    marginal = np.maximum(marginal, 1 - model.fit.residual_variances[ends]).prod(axis=0)
    attenuations = np.sqrt(response_share * predictor_share)

    def compute_latent_t(correlation: Array, attenuation: Array) -> Array:
        linear = correlation / attenuation / np.sqrt(marginal + (1 - marginal) * correlation**2)
        r = model.observation.map_weights(linear, first, second)
        r += (1 - latent_weight) * (r.clip(-np.abs(linear), np.abs(linear)) - r)
        error = 2 * r * (1 / attenuation - 1) / np.sqrt(n)
        return r / np.sqrt(_compute_positive_mean(1 - r**2, error))

    shares = model.endpoint_informations[:, indices] ** END_WEIGHT_POWER
    shares /= shares.sum(axis=0)
    latent_t = [*map(compute_latent_t, correlations, attenuations, strict=True)]
    residuals = variances * response_share / (1 + np.square(latent_t))
    information = (shares * np.sqrt(informations * predictor_share / residuals[::-1])).sum(axis=0)
    attenuation = (shares * attenuations).sum(axis=0)
    t = np.array([compute_latent_t(row / np.sqrt(1 + row**2), attenuation) for row in t])
    return t / np.sqrt(t**2 + np.maximum(information**2 - t[0] ** 2, 1))


def _compute_positive_mean(estimate: Array, error: Array) -> Array:
    """Return about the mean of a positive quantity, given a normal estimate of it."""
    return np.maximum((estimate + np.sqrt(estimate**2 + 2.5 * error**2)) / 2, 1e-12)
