"""Rows that differ in scale, as under heavy tails, changing volatility or a few bad rows.

Dividing each row by its radius restores a normal table with the same graph (the transelliptical
model of Liu, Han and Zhang 2012).
"""

import math

import numpy as np
from scipy.special import ndtri

from npgraph.core import Array
from npgraph.core.statistics import shrink_estimate
from npgraph.preprocessing.rows.common import compute_mean_square, compute_observed_share

_MIN_SQUARED_RADIUS = 0.05
_INLIER_SHARE = 0.85
_OUTLIER_POWER = 3.0


def estimate_scale_inflation(scores: Array) -> float:
    """Return the factor by which uneven scales multiply the variance of a correlation.

    It is the mean of n Σ x_j² x_k² over the pairs, over the 1 + 2r² of normal columns plus the
    r γ_j γ_k that skewness γ adds.
    """
    (d, n), squares = scores.shape, np.square(scores)
    radii, fourth_moment = squares.sum(axis=0, dtype=float), float(np.vdot(squares, squares))
    square_variance, pair_count = max(n * fourth_moment / d - 1, 0), max(d * (d - 1), 1)
    observed = n * (radii @ radii - fourth_moment) / pair_count
    counts = np.count_nonzero(scores, axis=0).astype(float)  # Discount coinciding missing cells.
    overlap = np.mean(counts * (counts - 1)) * d**2 / pair_count / max(counts.mean() ** 2, 1e-9)
    observed /= max(overlap, 1)
    error = square_variance * math.sqrt(2 / (n * pair_count))
    if not shrink_estimate(max(observed - 1, 0), error):
        return 1.0
    mean_square = max(compute_mean_square(scores) * d**2 - d, 0) / pair_count
    mean_square = max(mean_square - 1 / n, 0) / compute_observed_share(scores) ** 2
    skewness = np.einsum("ji,ji->j", squares, scores) * math.sqrt(n)
    coskewness = (np.square(skewness @ scores).sum() - skewness @ skewness) / pair_count
    expected = 1 + 2 * mean_square + max(coskewness, 0)
    return 1 + float(shrink_estimate(max(observed / expected - 1, 0), error))


def compute_row_weights(scores: Array, observed_shares: Array | float, excess: float) -> Array:
    """Return one over each row's radius, shrunk towards 1 by the share of it that is noise.

    ``excess`` is the variance of the true squared radii.
    """
    radii = np.einsum("ji,ji->i", scores, scores) / observed_shares
    radii /= radii.mean()
    reliability = min(excess / max(radii.var(), 1e-12), 1)
    return np.maximum(1 + reliability * (radii - 1), _MIN_SQUARED_RADIUS) ** -0.5


def compute_outlier_weights(scores: Array, components: Array) -> Array:
    """Return weights that fall for rows beyond a component's limit, such as careless ones.

    The limit is what the largest of n normal values exceeds in about one table of thirty. A
    component counts by the share of the columns that it spans.
    """
    if not components.size:
        return np.ones(len(components))
    deviations = np.abs(components - np.median(components, axis=0))
    scales = np.quantile(deviations, _INLIER_SHARE, axis=0) / ndtri((1 + _INLIER_SHARE) / 2)
    limits = scales * math.sqrt(2 * math.log(len(components)) + 4) + 1e-12
    squares = np.square(scores @ components)
    participation_ratios = squares.mean(axis=0) ** 2 / ((squares**2).mean(axis=0) + 1e-300)
    powers = _OUTLIER_POWER * participation_ratios**2
    return (np.maximum(deviations / limits, 1) ** -powers).min(axis=1)
