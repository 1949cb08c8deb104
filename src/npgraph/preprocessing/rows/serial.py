"""Rows that depend on their order: a filter that whitens them, and the spectra that it leaves.

One autoregressive filter for all the columns leaves their graph as it was. Missing cells and gaps
in time are bridged by the filter's own forecasts.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.linalg.lapack import dpotrf, dtrtri

from npgraph.core import Array
from npgraph.core.statistics import shrink_estimate
from npgraph.data.rows import SERIES_GAP, RowStructure, Timeline
from npgraph.preprocessing.rows.common import (
    compute_mean_square,
    compute_observed_share,
    map_column_blocks,
)
from npgraph.runtime import kernel

_MAX_LAG = 60
_EVEN_BAND_COUNT = 8
_COLUMN_THRESHOLD_SHARE = (
    0.7  # of the usual threshold: a chance excess matters only in both of a pair
)
_LOCAL_LAG_COUNT = 3
# Ranks add white noise of variance about 4 / n to a smooth series. A filter that whitened down to
# that would amplify it, so this many times 1 / n is taken as the floor of the spectrum.
_SPECTRUM_FLOOR = 10.0


class Autocorrelation(NamedTuple):
    """The autocorrelation function from lag 0, pooled over the columns."""

    values: Array
    pair_counts: Array  # of rows that far apart


def compute_autocorrelation(scores: Array, timeline: Timeline) -> Autocorrelation:
    """Pool the autocorrelation of ``scores``, which is d × n with 0 in missing cells."""
    (order, gaps), n = timeline, scores.shape[1]
    max_length = np.diff(np.flatnonzero(np.append(gaps >= SERIES_GAP, True))).max()
    lag_range = int(max(1, min(_MAX_LAG, n // 5, max_length - 1))) + 1
    positions = np.minimum(gaps, lag_range).cumsum() - lag_range
    length = positions[-1] + lag_range  # Zeros fill the gaps in time, and separate the columns.

    def sum_products(cells: Array) -> Array:
        """Return, by lag, the products and the mean squares of pairs of observed cells."""
        series = np.zeros((len(cells), length))
        series[:, positions] = cells[:, order]
        squares, is_observed = np.square(series), series != 0
        if (is_observed == is_observed[0]).all():
            squares, is_observed = squares.sum(axis=0), is_observed[0]
        square_sums = sum_lagged_products(squares, is_observed)
        square_sums += sum_lagged_products(is_observed, squares)
        return np.array([sum_lagged_products(series, series), square_sums / 2])

    def sum_lagged_products(later: Array, earlier: Array) -> Array:
        return np.correlate(later.ravel(), earlier.ravel()[: 1 - lag_range])

    parts = map_column_blocks(lambda part: sum_products(scores[part]), scores, length)
    products, squares = np.sum(parts, axis=0)
    return Autocorrelation(products / np.maximum(squares, 1e-9), sum_products(np.ones((1, n)))[0])


class AutoregressiveFilter(NamedTuple):
    """The prediction of x_t is Σ_h slopes[h − 1] · x_{t−h}."""

    slopes: Array
    innovation_variance: float
    autocorrelation: Array


def fit_filter(scores: Array, rows: RowStructure) -> AutoregressiveFilter:
    """Fit the filter to the pooled partial autocorrelations, shrunk by their standard errors."""
    n, mean_count = scores.shape[1], 1 if rows.subjects is None else len(np.unique(rows.subjects))
    values, pair_counts = compute_autocorrelation(scores, rows.build_timeline(n))
    # Removing the mean of T rows leaves an autocorrelation of −1 / (T − 1), which is added back.
    centring = mean_count / max(n - mean_count, mean_count)
    values = (values + centring) / (1 + centring)
    lag_count = max(2, np.count_nonzero(pair_counts > pair_counts[1] / 2))
    errors = np.sqrt(compute_mean_square(scores) / np.maximum(pair_counts[1:lag_count], 1e-9))
    errors /= compute_observed_share(scores)
    partials = _compute_partial_autocorrelations(values[:lag_count], 1 + _SPECTRUM_FLOOR / n)
    partials = shrink_estimate(partials, errors)
    partials = partials[: np.flatnonzero(partials).max(initial=-1) + 1]
    slopes = np.zeros(0)
    for partial_correlation in partials:
        slopes = np.append(slopes - partial_correlation * slopes[::-1], partial_correlation)
    return AutoregressiveFilter(slopes, float(np.prod(1 - partials**2)), values)


def _compute_partial_autocorrelations(correlations: Array, variance: float) -> Array:
    """Return the partial autocorrelations, which are 0 from the first that would reach ±1.

    That at lag k is −L_kk (L⁻¹)_k0, for the Cholesky factor L of the Toeplitz matrix.
    """
    factor, failed_order = dpotrf(toeplitz(np.append(variance, correlations[1:])), lower=True)
    size = failed_order - 1 if failed_order else len(factor)
    inverse, _ = dtrtri(factor[:size, :size], lower=True)
    return np.append(-factor.diagonal()[1:size] * inverse[1:, 0], np.zeros(len(factor) - size))


def apply_filter(
    scores: Array, observed: Array | None, timeline: Timeline, ar_filter: AutoregressiveFilter
) -> Array:
    """Replace scores by innovations.

    Return the factor by which that raises the share of each column's variance that is tie noise.
    """
    taps = np.append(1, -ar_filter.slopes)

    def filter_block(part: slice) -> Array:
        series = scores[part][:, timeline.order].astype(float, order="C")
        if observed is not None:
            series[~observed[part][:, timeline.order]] = np.nan
        _compute_innovations(series, timeline.gaps, ar_filter.slopes, ar_filter.innovation_variance)
        scores[part, timeline.order] = np.nan_to_num(series)
        return np.nansum(series**2, axis=1)

    variances = np.concatenate(map_column_blocks(filter_block, scores))
    # What ties add to a latent normal has an autocorrelation of about ρ³.
    lag_range = np.abs(np.arange(1 - len(taps), len(taps)))
    noise_gain = np.correlate(taps, taps, "full") @ ar_filter.autocorrelation[lag_range] ** 3
    return max(noise_gain, 0) / np.maximum(variances, 1e-9)


@kernel
def _compute_innovations(columns: Array, gaps: Array, slopes: Array, variance: float) -> None:
    """Overwrite each cell by its forecast error, scaled by the forecast's uncertainty."""
    history, errors = np.zeros(len(slopes) + 1), np.zeros(len(slopes) + 1)  # in units of `variance`
    for series in columns:
        for i in range(len(series)):
            value = series[i]
            if gaps[i] > _MAX_LAG:
                history[:], errors[:] = 0.0, 1 / variance
            for step in range(1 if gaps[i] > _MAX_LAG else gaps[i], 0, -1):
                forecast, error = 0.0, 1.0
                for lag in range(len(slopes) - 1, -1, -1):
                    forecast += slopes[lag] * history[lag]
                    error += slopes[lag] ** 2 * errors[lag]
                    history[lag + 1], errors[lag + 1] = history[lag], errors[lag]
                history[0], errors[0] = forecast, min(error, 1 / variance)
                if step == 1 and not math.isnan(value):
                    history[0], errors[0] = value, 0.0
                series[i] = (value - forecast) / math.sqrt(error)


def compute_band_powers(series: Array) -> tuple[Array, Array]:
    """Return each row's spectrum by band of frequencies, at mean 1; and the bands' widths.

    The bands are octaves at low frequencies, where batches and trends lie, and even above.
    """
    n = series.shape[1]
    powers = np.square(np.abs(np.fft.rfft(series)[:, 1:]))
    octaves = 2 ** np.arange(1, max(n // (2 * _EVEN_BAND_COUNT), 1).bit_length() - 1)
    starts = np.union1d(octaves, np.arange(_EVEN_BAND_COUNT) * (n // 2) // _EVEN_BAND_COUNT)
    widths = np.diff(starts, append=n // 2)
    sums = np.add.reduceat(powers, starts, axis=1) + 1e-12 * widths
    return sums / sums.sum(axis=1, keepdims=True) * (n // 2 / widths), widths


def shrink_band_powers(powers: Array, widths: Array, mean_square: float) -> Array:
    """Return F such that 1 + F_j · F_k is Bartlett's (1935) factor for the pair's variance."""
    # The cube root of a mean of m exponential ordinates has relative deviation 1 / (3 √m).
    errors = 1 / (3 * np.sqrt(widths))
    pooled = powers.mean(axis=0)
    pooled = (1 + shrink_estimate(np.cbrt(pooled) - 1, errors * math.sqrt(mean_square))) ** 3
    deviations = shrink_estimate(np.cbrt(powers / pooled) - 1, _COLUMN_THRESHOLD_SHARE * errors)
    column_powers = (1 + deviations) ** 3
    return (pooled * column_powers - 1) * np.sqrt(widths / widths.sum())


def estimate_local_inflation(scores: Array, timeline: Timeline, mean_square: float) -> float:
    """Return the variance inflation that the products x_j x_k themselves show at short lags.

    Spectra miss non-stationary dependence, such as that from interpolation.
    """
    (d, n), series, inflation = scores.shape, scores.take(timeline.order, axis=1), 1.0
    expected = max(mean_square - 1 / d - 1 / n, 0) * d / max(d - 1, 1)
    for lag in range(1, _LOCAL_LAG_COUNT + 1):
        products = series[:, lag:] * series[:, :-lag]
        terms = np.square(products.sum(axis=0)) - np.einsum("ji,ji->i", products, products)
        terms = terms * (n * n / max(d * (d - 1), 1))
        excess = max(terms.mean() - expected, 0)
        inflation += 2 * shrink_estimate(excess, terms.std() / math.sqrt(n))
    return float(inflation)
