"""The default model as a scikit-learn covariance estimator, in the data's own units."""

import math
from typing import Any, Self

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial, ndtri
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import validate_data

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.density.gaussian import LatentNormal
from npgraph.density.models import require_density_memory
from npgraph.estimation.plan import build_plan
from npgraph.runtime import open_call_context

_TERM_COUNT = 8


class NonparanormalCovariance(EmpiricalCovariance):
    """A covariance estimator that can replace scikit-learn's, such as ``LedoitWolf``.

    The latent correlation is that of the default's whole model, with its factors and dense part.
    The result is the covariance that this implies for columns with the observed distributions.
    `fit` accepts missing cells; ``score`` and ``mahalanobis`` need complete rows.

    Parameters
    ----------
    store_precision : bool
        Whether to set ``precision_``.
    assume_centered : bool
        Whether the means are known to be 0.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    location_ : ndarray of shape (d,)
    covariance_, precision_ : ndarray of shape (d, d)
    graph_ : Graph
    """

    def __init__(
        self,
        *,
        store_precision: bool = True,
        assume_centered: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(store_precision=store_precision, assume_centered=assume_centered)
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to rows of numbers, in which NaN marks a missing cell. ``y`` is ignored."""
        values = validate_data(
            self, X, dtype=float, ensure_all_finite="allow-nan", ensure_min_samples=3
        )
        names = tuple(getattr(self, "feature_names_in_", range(values.shape[1])))
        if (counts := np.count_nonzero(~np.isnan(values), axis=0)).min() == 0:
            raise ValueError(f"Column {names[counts.argmin()]!r} has no values. Leave it out.")
        require_density_memory(dataset := Dataset(values, names), "Choose fewer.")
        with open_call_context(self.n_jobs):
            self.graph_, latent = LatentNormal.fit(build_plan({}), dataset)
            covariance = _map_to_data_units(latent.covariance, values, counts)
        means = np.nanmean(values, axis=0)
        self.location_ = means * (not self.assume_centered)
        self._set_covariance(covariance + np.outer(*[means - self.location_] * 2))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _map_to_data_units(correlation: Array, values: Array, counts: Array) -> Array:
    """Sum Mehler's series Σ a_jm a_km R^m, for each column's Hermite coefficients a."""
    steps, orders = np.nan_to_num(np.diff(np.sort(values, axis=0), axis=0)), np.arange(_TERM_COUNT)
    coefficients = np.empty((len(counts), _TERM_COUNT))
    for count in np.unique(counts):
        cuts = ndtri(np.arange(1, count) / count)
        densities = np.exp(-(cuts**2) / 2) / math.sqrt(2 * math.pi)
        basis = densities[:, None] * hermevander(cuts, _TERM_COUNT - 1)
        coefficients[counts == count] = steps[: count - 1, counts == count].T @ basis
    covariance = np.zeros_like(correlation)
    for terms in (coefficients / np.sqrt(factorial(orders + 1))).T[::-1]:
        covariance = (covariance + np.outer(terms, terms)) * correlation
    np.fill_diagonal(covariance, np.nanvar(values, axis=0))
    return covariance
