"""`Correlation`: a named correlation matrix, ours or the user's, with its sample size."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln, ndtri_exp

from npgraph.core import Array, DataConversionWarning, Name, check_count, check_names, locate_names
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.noise import SamplingNoise
from npgraph.data import NodeMap
from npgraph.data.containers import align_matrix
from npgraph.linalg.operator import DenseOperator

_TOLERANCE = 1e-6


class Correlation:
    """A correlation or covariance matrix, to be used in place of a table.

    Parameters
    ----------
    matrix : array or DataFrame of shape (d, d)
        Symmetric. A covariance matrix is standardised, and its standard deviations kept.
        A zero diagonal among correlations is read as 1, with a warning.
    n : int
        The number of observations behind the matrix.
    names : sequence, optional
        By default a DataFrame's columns, or else the positions.

    Attributes
    ----------
    matrix : ndarray of shape (d, d)
    n : int
    names : tuple
    scale : ndarray of shape (d,)
        The square roots of the diagonal that was given.

    Examples
    --------
    >>> Correlation([[4.0, 1.0], [1.0, 1.0]], n=50, names=["a", "b"]).matrix
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    def __init__(self, matrix: Any, n: int, names: Iterable[Name] | None = None) -> None:
        self.n, matrix = check_count("n", n, 3), align_matrix(matrix)
        if names is None:
            names = getattr(matrix, "columns", None)
        self.names = check_names(range(len(np.atleast_1d(matrix))) if names is None else names)
        matrix = _fill_zero_diagonal(matrix)
        self.matrix, self.scale = convert_to_correlation(matrix, self.names, "matrix")
        self._noise = SamplingNoise(self.n, np.ones(len(self.names)))

    @classmethod
    def from_latent(cls, latent: LatentCorrelation, names: tuple[Name, ...]) -> Correlation:
        """Wrap ``latent`` with its sampling noise, so that selection matches the table's."""
        self = cls.__new__(cls)
        self.n, self.names, self.scale = round(latent.noise.n), names, np.ones(latent.d)
        self.matrix = latent.operator.to_dense(
            remedy="estimate works on the table without forming it."
        )
        self._noise = latent.noise
        return self

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.matrix, index=list(self.names), columns=list(self.names))

    def __repr__(self) -> str:
        return f"Correlation of {len(self.names):,} variables, from {self.n:,} rows"

    def to_latent(self, kept: Array) -> LatentCorrelation:
        noise = replace(self._noise, n=self.n)
        return LatentCorrelation(DenseOperator(self.matrix), noise).take(kept)

    def condition_on(self, covariates: Sequence[Name]) -> Correlation:
        """Return the partial correlations of the other variables, given ``covariates``."""
        conditioned = np.array(locate_names(covariates, self.names, "covariates"))
        remaining = np.delete(np.arange(len(self.names)), conditioned)
        latent, cross = self.to_latent(remaining), self.matrix[np.ix_(remaining, conditioned)]
        explained = cross @ np.linalg.pinv(self.matrix[np.ix_(conditioned, conditioned)]) @ cross.T
        names, subject = tuple(self.names[j] for j in remaining), "The matrix given the covariates"
        residual = (latent.operator.to_dense() - explained).round(12)
        matrix, _ = convert_to_correlation(residual, names, subject)
        noise = replace(latent.noise, n=self.n - len(conditioned))
        return self.from_latent(LatentCorrelation(DenseOperator(matrix), noise), names)

    def find_nodes(self) -> NodeMap:
        """Find the variables with no variance, and those correlated ±1 with another."""
        isolated = dict.fromkeys(np.flatnonzero(self.scale == 0).tolist(), "constant")
        is_perfect = np.abs(self.matrix) > 1 - 1e-12
        match_z = -float(ndtri_exp(-gammaln(self.n + 1)))  # as for n distinct values
        groups: dict[int, dict[int, int]] = {}
        if np.count_nonzero(is_perfect) > len(is_perfect):
            _, labels = connected_components(sparse.csr_array(is_perfect))
            for j in np.flatnonzero(np.bincount(labels)[labels] > 1).tolist():
                signs = groups.setdefault(labels[j], {})
                signs[j] = 1 if self.matrix[j, next(iter(signs), j)] > 0 else -1
        return NodeMap.from_groups(self.names, isolated, groups.values(), lambda _: match_z)


def _fill_zero_diagonal(given: Any) -> Any:
    """Replace a zero diagonal by 1, since zero variances allow no non-zero covariance."""
    try:
        matrix = np.asarray(given, dtype=float)
    except TypeError, ValueError:  # `convert_to_correlation` reports it.
        return given
    if matrix.ndim != 2 or matrix.diagonal().any() or not 0 < np.abs(matrix).max(initial=0) <= 1:
        return given
    warnings.warn(
        "The matrix has a zero diagonal, which was read as 1.", DataConversionWarning, stacklevel=3
    )
    return matrix + np.eye(*matrix.shape)


def convert_to_correlation(given: Any, names: Sequence[Name], subject: str) -> tuple[Array, Array]:
    """Check a covariance or correlation matrix; return it standardised, and its scale."""
    try:
        matrix = np.array(given, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{subject} must hold numbers only: {error}.") from None
    if matrix.shape != (len(names), len(names)) or not len(names):
        raise ValueError(
            f"{subject} must be square, with a row and a column for each of {len(names)} names; "
            f"its shape is {matrix.shape}."
        )

    def check_cells(is_invalid: Array, problem: str, remedy: str) -> None:
        if is_invalid.any():
            j, k = np.argwhere(is_invalid)[0]
            raise ValueError(f"{subject} {problem} at {names[j]!r} and {names[k]!r}. {remedy}")

    check_cells(
        ~np.isfinite(matrix), "is missing or infinite", "Fill it in, or pass the table itself."
    )
    check_cells(np.diag(np.diag(matrix) < 0), "has a negative variance", "Correct the diagonal.")
    scale = np.sqrt(np.diag(matrix))
    divisor = np.where(scale > 0, scale, 1e-150)
    with np.errstate(over="ignore"):
        matrix = matrix / divisor / divisor[:, None]
    check_cells(
        np.abs(matrix) > 1 + _TOLERANCE, "implies a correlation beyond ±1", "Check the entry."
    )
    check_cells(
        np.abs(matrix - matrix.T) > _TOLERANCE, "is not symmetric", "Give both triangles alike."
    )
    matrix = np.clip((matrix + matrix.T) / 2, -1, 1)
    np.fill_diagonal(matrix, 1)
    return matrix, scale
