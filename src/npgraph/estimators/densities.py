"""The two densities as scikit-learn estimators."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import multivariate_normal
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from npgraph.core import Array, Name, check_count, locate_names
from npgraph.correlation.kinds import Kind
from npgraph.data.columns import recode_levels
from npgraph.density.marginals import Marginals
from npgraph.density.models import (
    DensityModel,
    fit_forest,
    fit_nonparanormal,
    impute_missing_values,
)
from npgraph.estimation.pipeline import warn_if_uncertified
from npgraph.estimation.plan import build_plan
from npgraph.estimators.base import TableEstimator, convert_new_rows
from npgraph.methods import Method
from npgraph.methods.forest import Forest
from npgraph.runtime import open_call_context
from npgraph.selection import Selector


class _Density(DensityMixin, TableEstimator):
    n_jobs: int | None
    _model: DensityModel[Any]

    @property
    def marginals_(self) -> Marginals:
        """Each column's transform to a standard normal."""
        return self._model.marginals

    def score_samples(self, X: Any) -> Array:
        """Return each row's log density on the original scale, over its observed cells."""
        cells = self._convert_cells(X)
        with open_call_context(self.n_jobs):
            return self._model.compute_log_density(cells)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log density of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draw rows. A discrete column takes only values that it had in the training data."""
        check_is_fitted(self)
        count = check_count("n_samples", n_samples, 1)
        return self._wrap_output(self._model.draw_samples(count, _make_generator(random_state)))


class Nonparanormal(_Density):
    """The nonparanormal distribution: increasing transforms f_j of the columns are jointly normal.

    Parameters
    ----------
    method, correlation, select, penalty, level, n_jobs
        As in `estimate`.
    random_state : int
        The seed, for selectors that resample.

    Attributes
    ----------
    graph_ : Graph
    precision_ : sparse array of shape (d, d)
        Of the standardised f(X). By default it is the whole model's, so it has entries for pairs
        too weak to be edges.
    covariance_ : ndarray of shape (d, d)
        Its inverse, which has a unit diagonal.
    """

    def __init__(
        self,
        method: str | Method = "auto",
        correlation: Kind = "auto",
        select: str | Selector | None = None,
        penalty: float | None = None,
        level: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.correlation = correlation
        self.select = select
        self.penalty = penalty
        self.level = level
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        plan = build_plan({**self.get_params(deep=False), "seed": _derive_seed(self.random_state)})
        dataset = self._build_training_set(X)
        with open_call_context(self.n_jobs):
            self._model = fit_nonparanormal(plan, dataset)
        self.graph_, latent = self._model.graph, self._model.latent
        self.precision_, self.covariance_ = latent.precision, latent.covariance
        warn_if_uncertified([self.graph_])
        return self

    def to_normal(self, X: Any, standardize: bool = True) -> Any:
        """Apply each f_j. Without ``standardize``, columns keep their mean and spread."""
        cells = self._convert_cells(X)
        scores, _ = self._model.marginals.transform(cells)
        means, deviations = self._compute_moments(standardize)
        return self._wrap_output(means + deviations * scores, _get_index(X))

    def from_normal(self, Z: Any, standardize: bool = True) -> Any:  # noqa: N803
        """Invert `to_normal`."""
        cells = self._check_numeric_input(Z)
        means, deviations = self._compute_moments(standardize)
        values = self._model.marginals.invert_scores((cells - means) / deviations)
        return self._wrap_output(values, _get_index(Z))

    def copula_cdf(self, U: Any) -> Array:
        """Evaluate the Gaussian copula C(u) at rows of probabilities, to about 1e-5."""
        probabilities = self._check_numeric_input(U)
        if not ((probabilities >= 0) & (probabilities <= 1)).all():
            raise ValueError("U must hold probabilities, from 0 to 1.")
        normal = multivariate_normal(cov=self.covariance_, allow_singular=True, seed=0)
        return np.atleast_1d(normal.cdf(ndtri(probabilities).clip(-40, 40)))

    def sample(
        self,
        n_samples: int = 1,
        random_state: Any = None,
        given: Mapping[Name, float] | None = None,
    ) -> Any:
        """Draw rows, from the conditional distribution if some variables' values are ``given``."""
        if not given:
            return super().sample(n_samples, random_state)
        check_is_fitted(self)
        table = np.full((check_count("n_samples", n_samples, 1), len(self._names)), np.nan)
        values = convert_new_rows(recode_levels(pd.DataFrame([given]), self._levels))
        table[:, locate_names(given, self._names, "given")] = values
        rng = _make_generator(random_state)
        return self._wrap_output(impute_missing_values(self._model, table, rng, draw=True))

    def impute(self, X: Any, draw: bool = False, random_state: Any = 0) -> Any:
        """Fill missing cells by their median given the row's others, or by a ``draw``."""
        cells = self._convert_cells(X)
        with open_call_context(self.n_jobs):
            filled = impute_missing_values(self._model, cells, _make_generator(random_state), draw)
        return self._wrap_output(filled, _get_index(X))

    def _compute_moments(self, standardize: bool) -> Array:
        check_is_fitted(self)
        return np.array([0.0, 1.0]) if standardize else self._model.marginals.compute_moments()


class ForestDensity(_Density):
    """A density whose graph has no cycles, and whose edges may be any kind of dependence.

    Parameters
    ----------
    n_edges : int, optional
        By default chosen by held-out likelihood.
    bandwidth : {"graph", "density"} or float
        See `Forest`.
    random_state : int
        The seed for the split of the rows.
    n_jobs : int, optional

    Attributes
    ----------
    graph_ : Graph
    """

    def __init__(
        self,
        n_edges: int | None = None,
        bandwidth: str | float = "graph",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_edges = n_edges
        self.bandwidth = bandwidth
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        forest, seed = Forest(self.bandwidth), _derive_seed(self.random_state)
        dataset = self._build_training_set(X)
        with open_call_context(self.n_jobs):
            options = {"n_edges": self.n_edges, "seed": seed}
            self._model = fit_forest(forest, options, dataset, Marginals.fit(dataset))
        self.graph_ = self._model.graph
        return self


def _derive_seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return check_count("random_state", random_state, 0)
    return int(_make_generator(random_state).integers(2**31))


def _make_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def _get_index(X: Any) -> Any:
    return X.index if isinstance(X, pd.DataFrame) else None
