"""A scikit-learn transformer from each subject's or window's table to its edge weights."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from npgraph.core import Array, Name
from npgraph.correlation.kinds import estimate_latent_correlation
from npgraph.correlation.latent import LatentCorrelation
from npgraph.data import Dataset, build_dataset
from npgraph.data.variables import VERBATIM_CODING
from npgraph.estimation.plan import build_plan
from npgraph.inference.pooling import PooledFit, mark_absent_columns
from npgraph.model.hierarchy import RandomEffects
from npgraph.preprocessing.configuration import enable_row_corrections
from npgraph.runtime import open_call_context, require_memory, track_progress


class GraphFeatures(TransformerMixin, BaseEstimator):
    """Turn each table into a row of partial correlations, shrunk towards the pooled ones.

    ``X`` is a list of tables with the same columns, or an array of tables × rows × columns. Each
    pair's shrinkage is learnt in `fit`, from how much that pair varies between the tables.

    Parameters
    ----------
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    names_ : tuple
        The tables' columns.
    mean_ : ndarray of shape (d (d − 1) / 2,)
        The pooled weight of each pair, in the order of ``numpy.triu_indices(d, 1)``.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the pooled graph and each pair's spread. ``y`` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the weights of the same tables."""
        tables = _read_tables(X)
        self.names_ = tables[0].names
        with open_call_context(self.n_jobs):
            latents = _estimate_latents(tables, self.names_)
            pooled = PooledFit.from_latents(latents, build_plan({}))
            self._pairs, self._linearisation = (
                np.triu_indices(len(self.names_), 1),
                pooled.linearisation,
            )
            deviations, variances = self._linearisation.compute_deviations(latents, *self._pairs)
            is_edge = pooled.edges.to_matrix(len(self.names_)).toarray()[self._pairs] != 0
            self._effects = RandomEffects.fit(deviations, variances, is_edge)
        self._partials = self._linearisation.partial_correlations[self._pairs]
        self.mean_ = self._partials + self._effects.mean
        return self._shrink_weights(deviations, variances)

    def transform(self, X: Any) -> Array:
        """Return tables × pairs. A table's row does not depend on the other tables in ``X``."""
        check_is_fitted(self)
        with open_call_context(self.n_jobs):
            latents = _estimate_latents(_read_tables(X), self.names_)
            return self._shrink_weights(
                *self._linearisation.compute_deviations(latents, *self._pairs)
            )

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return a name for each pair, such as ``"a--b"``."""
        check_is_fitted(self)
        pairs = zip(*self._pairs, strict=True)
        return np.array([f"{self.names_[j]}--{self.names_[k]}" for j, k in pairs], object)

    def _shrink_weights(self, deviations: Array, variances: Array) -> Array:
        return (self._partials + self._effects.compute_posterior(deviations, variances).mean).clip(
            -1, 1
        )


def _read_tables(tables: Any) -> list[Dataset]:
    if not len(tables := [*tables]) or any(np.ndim(table) != 2 for table in tables):
        raise ValueError("X must be a list of tables, or an array of tables × rows × columns.")
    return [build_dataset(table, VERBATIM_CODING) for table in tables]


def _estimate_latents(tables: list[Dataset], names: tuple[Name, ...]) -> list[LatentCorrelation]:
    if len(names) < 2:
        raise ValueError(f"Each table needs at least 2 columns; got {len(names)}.")
    require_memory(
        64 * len(tables) * len(names) ** 2, "Features of these tables", "Use fewer columns."
    )
    indices, latents = {name: j for j, name in enumerate(names)}, []
    for number, table in enumerate(track_progress(tables, len(tables), "Tables"), start=1):
        if odd := {*table.names} ^ {*names}:
            raise ValueError(
                f"Table {number} and the first fitted one differ in column {odd.pop()!r}."
            )
        table = table.take_columns(np.argsort([indices[name] for name in table.names]))
        table = enable_row_corrections(table, frozenset({"order", "scale"}))
        latents.append(mark_absent_columns(estimate_latent_correlation(table, "auto")))
    return latents
