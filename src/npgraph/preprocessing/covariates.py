"""Regress covariates and subjects' means out of the scores, so that S is given them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.data.rows import RowStructure
from npgraph.preprocessing.scores import compute_normal_scores, standardise_rows
from npgraph.preprocessing.ties import StepFunctions
from npgraph.runtime import kernel

_MIN_RESIDUAL_VARIANCE = 1e-10
TREND_TERM_COUNT = 6


class CovariateDesign(NamedTuple):
    """The design matrix of the covariates and the subjects."""

    groups: Array | None  # codes by row. A mean for each is quicker to remove than so many dummies.
    basis: Array | None  # orthonormal, within the groups

    @classmethod
    def from_dataset(cls, dataset: Dataset, linear: bool) -> CovariateDesign:
        """Build dummies for categorical covariates, and a polynomial in the others."""
        groups, covariates, parts = dataset.rows.subjects, dataset.covariates, []
        columns = []
        if covariates is not None:
            columns = [*zip(covariates.values.T, covariates.is_categorical, strict=True)]
        for values, is_categorical in sorted(columns, key=lambda pair: -len(np.unique(pair[0]))):
            if is_categorical and groups is None:
                groups = values
            elif is_categorical:
                parts.append(values[:, None] == np.unique(values)[1:])
            else:
                parts.append(build_polynomial_basis(values, linear))
        if dataset.rows.is_detrended:
            parts.append(build_trend(dataset.rows, dataset.n))
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        if not parts:
            return cls(groups, None)
        rows = np.ascontiguousarray(np.hstack(parts).T, float)
        if groups is not None:
            centre_groups(rows, np.ones(rows.shape, bool), groups)
        return cls(groups, compute_orthonormal_basis(np.column_stack([np.ones(dataset.n), rows.T])))

    @property
    def parameter_count(self) -> int:
        """The degrees of freedom that it takes, beyond the mean's."""
        group_count = 0 if self.groups is None else self.groups.max()
        return group_count + (0 if self.basis is None else self.basis.shape[1] - 1)

    def remove_from(self, scores: Array, observed: Array) -> Array:
        """Overwrite standardised scores by standardised residuals; return their variances."""
        if self.groups is not None:
            centre_groups(scores, observed, self.groups)
        if self.basis is not None:
            scores -= _project_scores(scores, observed, self.basis)
        residual_variances = np.einsum("ji,ji->j", scores, scores)
        is_varying = residual_variances > _MIN_RESIDUAL_VARIANCE
        scores *= np.where(is_varying, 1 / np.sqrt(residual_variances + 1e-300), 0)[:, None]
        return residual_variances


def _project_scores(scores: Array, observed: Array, basis: Array) -> Array:
    """Return each column's least-squares fit on the orthonormal ``basis``, in its observed rows."""
    if observed.all():
        basis = basis.astype(scores.dtype, copy=False)
        return (scores @ basis) @ basis.T
    missing_products = [(rows := basis[is_missing]).T @ rows for is_missing in ~observed]
    inverses = np.linalg.pinv(basis.T @ basis - np.array(missing_products), 1e-10, hermitian=True)
    return np.einsum("jab,jb->ja", inverses, scores @ basis) @ basis.T * observed


def build_polynomial_basis(values: Array, linear: bool = False) -> Array:
    """Return a cubic in the normal scores, since a tied score is nonlinear in its latent value."""
    scores = values[None].astype(float)
    if not linear:
        scores = compute_normal_scores(compute_ranks(scores))
    standardise_rows(scores)
    return (scores.T * np.sqrt(len(values))) ** np.arange(1, 2 if linear else 4)


def build_trend(rows: RowStructure, n: int) -> Array:
    """Return cubics in time and in its normal scores, which is a steep trend after ranking."""
    subjects = np.zeros(n) if rows.subjects is None else rows.subjects
    steps = pd.Series(np.arange(n) if rows.steps is None else rows.steps)
    times = steps.groupby(subjects).rank().to_numpy()
    linear_term = build_polynomial_basis(times, linear=True)
    return np.hstack([linear_term ** np.arange(1, 4), build_polynomial_basis(times)])


@kernel
def centre_groups(scores: Array, observed: Array, groups: Array) -> None:
    totals = np.empty((2, groups.max() + 1))
    for j in range(len(scores)):
        totals[:] = 0.0
        for i, group in enumerate(groups):
            totals[0, group] += scores[j, i]
            totals[1, group] += observed[j, i]
        for i, group in enumerate(groups):
            if observed[j, i]:
                scores[j, i] -= totals[0, group] / totals[1, group]


def compute_orthonormal_basis(design: Array) -> Array:
    values, vectors = np.linalg.eigh(design.T @ design)
    kept = values > 1e-10 * values[-1]
    return design @ (vectors[:, kept] / np.sqrt(values[kept]))


def adjust_steps_for_covariates(steps: StepFunctions, residual_variances: Array) -> StepFunctions:
    """Return the step functions of the residuals, to first order.

    Covariates that explain a share e of the latent variance explain c(e) = Σ a_m² e^m of the
    score's. A residual's squared slope on its latent is then a_1² (1 − e) / v on average,
    for residual variance v. Two
    tied columns are steep in the same rows, so for such a pair it is nearer c′(e) (1 − e) / v.
    """
    squares, orders = steps.series**2, np.arange(1, steps.series.shape[1] + 1)
    shares = np.linspace(0, 0.95, 96)
    powers = shares[:, None] ** (orders - 1)
    curves = (squares @ powers.T) * shares
    nearest = np.abs(curves - (1 - residual_variances[:, None])).argmin(axis=1)
    scale = (1 - shares[nearest]) / (1 - curves[np.arange(len(residual_variances)), nearest])
    series = steps.series.copy()
    series[:, 0] = np.sqrt((squares * powers[nearest]) @ orders * scale)
    return steps._replace(series=series, linear=steps.linear * np.sqrt(scale))
