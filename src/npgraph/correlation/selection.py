"""Undo the selection of rows on a sum of columns (Berkson's bias).

Selection on a sum w′z leaves the regressions on that sum unchanged and lowers its variance, which
adds κ w w′ to the precision matrix (Pearson 1903; Lawley 1944). κ is the value that takes the most
partial correlations among those columns to 0, under a prior from the shape of the sum.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, softmax

from npgraph.core import Array
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.observation import Observation
from npgraph.data import Dataset
from npgraph.linalg.operator import DenseOperator

_GRID_SIZE = 200
_MIN_VARIANCE_RATIO = 0.05  # of the sum's variance after selection to that before
_PRIOR_SPREAD = 0.1  # of κ
_EDGE_DENSITY = 0.1  # of an edge's z, relative to a null pair's density at 0


def correct_for_selection(latent: LatentCorrelation, dataset: Dataset) -> LatentCorrelation:
    """Return S of the population from which ``dataset`` was selected on a sum of its columns."""
    items = np.flatnonzero([name in dataset.selected_on for name in dataset.names])
    if len(items) < 3:
        return latent
    noise, gram = latent.noise, Observation.from_latent(latent).gram.to_dense()
    direction = np.zeros(latent.d)
    columns = dataset.read_columns(items)
    direction[items] = np.nanstd(columns, axis=1)
    direction /= np.sqrt(direction @ gram @ direction)
    precision = np.linalg.inv(gram + np.eye(latent.d) / noise.n)
    share = _estimate_variance_reduction(
        precision[np.ix_(items, items)],
        direction[items],
        noise.n,
        _estimate_reduction_from_shape(columns),
    )
    loadings = gram @ direction
    covariance = gram + share / (1 - share) * np.outer(loadings, loadings)
    scale = np.sqrt(covariance.diagonal() * noise.reliability)
    matrix = (covariance / np.outer(scale, scale)).clip(-0.999, 0.999)
    np.fill_diagonal(matrix, 1)
    inflation = np.mean(precision.diagonal() / (precision.diagonal() - share * direction**2))
    noise = replace(noise, n=noise.n / inflation**2)
    return LatentCorrelation(DenseOperator(matrix), noise, rows=latent.rows)


def _estimate_variance_reduction(
    precision: Array, direction: Array, n: float, prior_mean: float
) -> float:
    """Return κ, which is the share of the sum's variance that selection removed."""
    first, second = np.triu_indices(len(direction), 1)
    errors = np.sqrt(precision[first, first] * precision[second, second] / n)
    shares = np.linspace(0, 1 - _MIN_VARIANCE_RATIO, _GRID_SIZE)
    z = (np.outer(shares, direction[first] * direction[second]) - precision[first, second]) / errors
    # A sum score adds items that go together, so their edges are mostly positive.
    densities = np.exp(-(z**2) / 2) + _EDGE_DENSITY * np.where(z > -3, 1, 0.2)
    return float(
        softmax(np.log(densities).sum(axis=1) - ((shares - prior_mean) / _PRIOR_SPREAD) ** 2 / 2)
        @ shares
    )


def _estimate_reduction_from_shape(columns: Array) -> float:
    """Return κ of the truncated normal whose bound is as many deviations from its mean."""
    sums = np.where(np.isnan(columns), np.nanmean(columns, axis=1)[:, None], columns).sum(axis=0)
    ends = np.quantile(sums, [0.005, 0.995])  # Imputed cells may carry a few rows past the bound.
    distance = np.abs(ends - sums.mean()).min() / max(sums.std(), 1e-300)
    bounds = np.linspace(3, -3, 61)
    means = np.exp(-(bounds**2) / 2) / np.sqrt(2 * np.pi) / ndtr(-bounds)
    reductions = means * (means - bounds)
    return float(np.interp(distance, (means - bounds) / np.sqrt(1 - reductions), reductions))
