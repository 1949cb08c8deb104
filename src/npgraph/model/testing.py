"""The weight, interval, z and q-value of any pair, under a fitted model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from npgraph.core import Array, Edges
from npgraph.correlation.observation import RANK_NOISE
from npgraph.model.fitting import Model
from npgraph.model.pairs import PairStatistics, combine_z_scores
from npgraph.model.regression import RegressionFit
from npgraph.model.weights import map_to_partial_correlations

_HIDDEN_INFLATION = 2.0  # of the ridge's variance
_BIAS_FACTOR = 1.03  # for the downward bias in the smaller of two z-scores
_INTERVAL_RIDGE = 8.0  # times the variance of an average coefficient


class PairTests(NamedTuple):
    """The weight, interval and z of each pair."""

    weight: Array
    low: Array
    high: Array
    z: Array

    def take(self, selection: Array) -> PairTests:
        return PairTests(*(column[selection] for column in self))


def compute_fit_statistics(model: Model) -> list[PairStatistics]:
    """Return the statistics of each candidate's whole coefficient, for each of the model's fits.

    With hidden causes it is only the part that stands above the components and the dense part.
    """
    variants, responses, predictors = [], model.pair_set.responses, model.pair_set.predictors
    for fit in model.fits:
        directions = model.dense_prior.components
        if model.settings.is_hidden:
            inflation = 1 + _HIDDEN_INFLATION * model.variances.ridge * fit.informations
            fit = fit._replace(attenuations=fit.attenuations / np.sqrt(inflation))
            directions = directions - _compute_hidden_directions(directions, fit)
        if fit is not model.fit:
            directions = directions * _compute_latent_shares(model)
        shifts = np.zeros(len(responses))
        for loadings, direction in zip(fit.loadings.T, directions.T, strict=True):
            shifts += loadings[responses] * direction[predictors]
        shifts *= np.sqrt(fit.informations / np.maximum(fit.variances, 1e-12))
        variants.append(model.pair_set.compute_statistics(fit, model.endpoint_informations, shifts))
    return variants


def _compute_latent_shares(model: Model) -> Array:
    """Return how much of each component's coefficients would remain, were no column noisy."""
    variances, (noise, _, floor) = model.fit.residual_variances, model.noise.errors
    squares = np.square(model.dense_prior.components)
    return (1 / variances) @ squares / (1 / np.maximum(variances - noise, floor * noise) @ squares)


def _compute_hidden_directions(components: Array, fit: RegressionFit) -> Array:
    """Return ΩΛ in the scale of the components Λ.

    Hidden causes add a symmetric term along ΩΛ to the precision matrix, and each node's loadings,
    over its residual variance, are its row of that.
    """
    rows = fit.loadings / fit.residual_variances[:, None]
    return rows @ np.linalg.pinv(components.T @ rows) @ (components.T @ components)


def compute_candidate_z(model: Model) -> tuple[Array, Array]:
    """Return the z that selects each candidate, and the one that its interval rests on."""
    variants = compute_fit_statistics(model)
    return combine_z_scores(variants, _BIAS_FACTOR), combine_z_scores(variants)


def compute_candidate_tests(
    model: Model, indices: Array, confidence: float, map_to_weights: Callable[[Array], Array]
) -> PairTests:
    """Test the candidates at ``indices``. An interval spans those of all the model's fits."""
    variants = compute_fit_statistics(model)
    variants = [PairStatistics(*(part[indices] for part in variant)) for variant in variants]
    variants = [variant._replace(z=variant.z / np.sqrt(variant.variances)) for variant in variants]
    first, second, _ = model.pair_set.pairs.take(indices)
    quantiles, limits = np.array([[-1], [1]]) * ndtri((1 + confidence) / 2), []
    for z, t, *_ in variants:
        # The standard error that reproduces z, so an interval excludes 0 just when the test does.
        centres, null_error = np.arcsinh(t), model.pair_set.dof[indices] ** -0.5
        errors = np.divide(centres, z, out=null_error, where=np.abs(z) > 1e-9)
        limits += [*np.sinh((centres + quantiles * errors).clip(-20, 20))]
    t = variants[0].t
    if len(variants) > 1:
        shares = np.sqrt(model.noise.latent_weights[first] * model.noise.latent_weights[second])
        t = t + shares * (variants[1].t - t)
    z = np.copysign(combine_z_scores(variants), t)
    weight, low, high = map_to_weights(np.array([t, np.min(limits, 0), np.max(limits, 0)]))
    return PairTests(weight, low, high, z)


def compute_pair_tests(
    model: Model, first: Array, second: Array, confidence: float | None
) -> PairTests:
    """Test any pairs. A pair gets the same numbers whether or not it was a candidate.

    If ``confidence`` is None, only the weights and z are valid.
    """
    pairs, pair_set = Edges(first, second, np.zeros(len(first))), model.pair_set
    keys, candidate_keys = (
        pairs.compute_keys(model.d),
        np.append(pair_set.pairs.compute_keys(model.d), model.d**2),
    )
    if (candidate_keys[candidate_keys.searchsorted(keys)] != keys).any():
        retentions = model.sparse_prior.retentions.reshape(2, -1)
        is_active = retentions.any(axis=0)
        ends, operator = np.tile(is_active, 2), model.operator
        active = pair_set.pairs.take(is_active), model.retentions[ends], model.informations[ends]
        model = model.replace_pairs(*active).add_pairs(pairs)
        vars(model)["operator"] = operator  # The dense prior is the same.
    indices = model.pair_set.pairs.compute_keys(model.d).searchsorted(keys)
    map_to_weights = partial(map_to_partial_correlations, model, indices, 0.0)
    tests = compute_candidate_tests(model, indices, confidence or 0.0, map_to_weights)
    if confidence is None or model.settings.is_hidden:
        return tests
    return _widen_intervals(model, indices, confidence, tests)


def _widen_intervals(
    model: Model, indices: Array, confidence: float, tests: PairTests
) -> PairTests:
    """Allow for neighbours too weak to be found, and for the noise of ranks.

    Both matter where columns are nearly collinear. Each interval grows to hold the one in which any
    coefficient may be as large as an average one, but it never crosses a 0 that it excluded.
    """
    prior = model.sparse_prior
    average = prior.retentions @ prior.variances / model.d**2
    ridge = min(model.variances.ridge + _INTERVAL_RIDGE * average, model.dense_prior.max_ridge)
    ridge_model = replace(model, variances=model.variances._replace(ridge=ridge))
    map_to_weights = partial(map_to_partial_correlations, ridge_model, indices, RANK_NOISE)
    ridge_tests = compute_candidate_tests(ridge_model, indices, confidence, map_to_weights)
    low = ridge_tests.low.clip(np.where(tests.low > 0, tests.low / 10, -1), tests.low)
    ceiling = np.where(tests.high < 0, tests.high / 10, 1)
    high = np.maximum(tests.high, np.minimum(ridge_tests.high, ceiling))
    return tests._replace(low=low, high=high)


def compute_copy_tests(signs: Array, z: Array, n: float, confidence: float) -> PairTests:
    """Test pairs of columns with equal or reversed ranks. ``z`` is for the chance of that."""
    low, high = np.tanh(np.add.outer([-1, 1] * ndtri([(1 + confidence) / 2]), z) / np.sqrt(n))
    return PairTests(signs, np.minimum(low, signs), np.maximum(high, signs), z)


def compute_p_values(z: Array) -> Array:
    return 2 * ndtr(-np.abs(z))


def compute_q_values(p_values: Array, test_count: int) -> Array:
    """Apply Benjamini and Hochberg's (1995) rule to the smallest of ``test_count`` p-values."""
    order, q_values = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    bounds = p_values[order] * test_count / np.arange(1, len(order) + 1)
    q_values[order] = np.minimum.accumulate(bounds[::-1])[::-1]
    return np.minimum(q_values, 1)


def compute_edge_q_values(weighted_p_values: Array, p_values: Array, test_count: int) -> Array:
    """Return the q-values that decide edges.

    At a level of 0.1 they report no pair whose own 95% interval holds 0, whatever its prior odds.
    """
    q_values = compute_q_values(weighted_p_values, test_count)
    return np.minimum(np.maximum(q_values, 2 * p_values), 1)
