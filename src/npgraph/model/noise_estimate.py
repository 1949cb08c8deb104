"""Estimate how much of the noise that ties and counts imply is consistent with the regressions.

A score's R² cannot exceed its reliability. Where it nears that bound, in one column or in many,
the tied values are taken as exact, with no latent variable.
"""

import math
from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.correlation.observation import Observation
from npgraph.model.noisy_predictors import MeasurementErrors
from npgraph.model.regression import MarginalGram

_CONTRADICTED_SHARES = 0.8, 1.0  # of a score's latent variance that the others explain
_CONTRADICTED_CUT_SHARES = 0.6, 0.8  # The same for a category, whose cuts are only assumed.
_PLAUSIBLE_SHARE = 0.4  # of a residual variance, times the reliability squared
_SAMPLING_ERROR = 2.0  # over √n: about the sampling error of a noise variance, relative to it
_CURVATURE = 0.84  # per unit of skewness. It holds for rare events and for mostly zeros.


class NoiseEstimate(NamedTuple):
    """The measurement error of each column."""

    latent_weights: Array  # from 0 to 1: the weight of the latent-variable model of its ties
    variances: Array  # of measurement error, from ties under that weight and missing cells
    unresolved: Array  # the variance from ties that is left out of that
    errors: MeasurementErrors  # what the tests correct for, which is never less
    cuts: Array  # what a category's first contrast would add, were its levels cuts of a scale


def estimate_noise(
    observation: Observation, operator: MarginalGram, residual_variances: Array, n: float
) -> NoiseEstimate:
    missing_noise, tie_noise = observation.missing_noise, observation.tie_noise
    d, moments = len(tie_noise), observation.noise.moments
    cuts = np.zeros(d) + (observation.scored.cut_noise if observation.scored else 0.0)
    explained_shares = (1 - residual_variances) / (1 - cuts + 1e-12)
    cuts *= np.interp(explained_shares, _CONTRADICTED_CUT_SHARES, [1, 0])
    floor = _SAMPLING_ERROR / math.sqrt(n)
    # The dense part fits some of any noise by chance.
    unfitted = 1 - (1 - operator.shrinkage).sum() / max(n, len(operator.shrinkage) + 1)
    if not tie_noise.any():
        errors = MeasurementErrors(missing_noise * unfitted, floor=floor)
        return NoiseEstimate(np.ones(d), missing_noise, tie_noise, errors, cuts)
    curvatures = np.zeros(d) if moments is None else _CURVATURE * moments[:, 0]
    # A skewed score is nonlinear in the components, so they explain some of its noise.
    common = np.square(operator.components) @ (1 - operator.shrinkage[: len(operator.variances)])
    rates, explained = curvatures**2 + 1e-9, np.maximum([common, 1 - residual_variances], 0)
    linear_common, linear = np.log1p(rates * explained) / rates
    net_noise = np.maximum(tie_noise - common + linear_common, 0)
    shares = linear / observation.noise.reliability
    mean = np.average(shares, weights=tie_noise)
    upper_share = mean + np.sqrt(np.average(np.square(shares - mean), weights=tie_noise))
    shares = np.maximum(shares * (tie_noise > 0), upper_share)
    latent_weights = np.interp(shares, _CONTRADICTED_SHARES, [1, 0])
    limit = _PLAUSIBLE_SHARE * (1 - tie_noise) ** 2 * (residual_variances - missing_noise)
    plausible = np.minimum(tie_noise, limit)
    test_noise = np.maximum(missing_noise + net_noise * latent_weights, missing_noise + plausible)
    curvatures *= np.minimum(test_noise - missing_noise, tie_noise) / (tie_noise + 1e-12)
    errors = MeasurementErrors(test_noise * unfitted, curvatures[: d * curvatures.any()], floor)
    variances = missing_noise + net_noise * latent_weights
    return NoiseEstimate(latent_weights, variances, net_noise * (1 - latent_weights), errors, cuts)
