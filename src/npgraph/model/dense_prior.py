"""The variance components of the dense prior, by maximum marginal likelihood.

The eigenvector with eigenvalue λ has prior variance τ + κ (1 − t / λ)₊², for a threshold t above
Marchenko and Pastur's edge. The taper is continuous, so no number of factors is ever chosen.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.model.regression import MarginalGram
from npgraph.model.spectrum import MAX_COMPONENT_COUNT, MAX_FULL_RANK, Spectrum

_EDGE_MARGIN = 2.0
_SPARSE_EIGENVALUE = 4.0  # A hub or a small group of columns reaches this without any factor.
_DIFFERENCE_STEP, _MAX_STEP = 0.5, 2.5  # of a variance's logarithm
_MIN_VARIANCE = 1e-2  # of d times a variance
_MAX_RIDGE = 1e4
_MAX_COMPONENT_VARIANCE = 50.0  # times n / d, which is about what a factor needs
_VARIANCE_INFLATION = 0.3  # per unit of the components' gain in deviance
_CACHED_GRAM_COUNT = 5


class VarianceComponents(NamedTuple):
    """The prior variances of the ridge part and of the common components."""

    ridge: float = 0.0  # τ
    components: float = 0.0  # κ


class Likelihood(NamedTuple):
    """Means over the nodes."""

    deviance: float  # −2 log marginal likelihood
    noise_deviance: float  # what noise in the sparse predictors adds to it


@dataclass(frozen=True, eq=False)
class DensePrior:
    """The prior covariance Γ of the dense coefficients, in the eigenbasis of C."""

    spectrum: Spectrum
    n: float
    component_count: int | None = None  # If given, so many components have the full variance κ.
    is_hidden: bool = False
    reliability: float = 1.0  # on average, which scales what a sparse graph adds to eigenvalues
    _ridge_grams: dict[float, Array] = field(default_factory=dict, init=False)

    @cached_property
    def taper(self) -> Array:
        if self.component_count is not None:
            return np.ones(min(self.component_count, len(self.spectrum.eigenvalues)))
        edge = (1 + math.sqrt(self.spectrum.predictor_count / self.n)) ** 2
        eigenvalues, threshold = self.spectrum.eigenvalues, _EDGE_MARGIN * edge
        if not self.is_hidden:
            bulk_share = 1 - np.maximum(eigenvalues - edge, 0).sum() / self.spectrum.predictor_count
            sparse_edge = edge + (edge + _SPARSE_EIGENVALUE) * self.reliability
            threshold = max(sparse_edge * bulk_share, edge)
        taper = 1 - threshold / eigenvalues[:MAX_COMPONENT_COUNT]
        return taper[taper > 0] ** 2

    @cached_property
    def components(self) -> Array:
        return np.array(self.spectrum.factor[:, : len(self.taper)], float, order="C")

    @cached_property
    def initial_variances(self) -> VarianceComponents:
        d = self.spectrum.predictor_count
        return VarianceComponents(min(1 / d, self.max_ridge), self.n / d * bool(len(self.taper)))

    @cached_property
    def max_ridge(self) -> float:
        """The bound on τ, which needs every eigenvalue and so falls to 0 before truncation."""
        d = self.spectrum.predictor_count
        if len(self.spectrum.remainder) == d:
            return 0.0
        limits = np.log([_MAX_RIDGE, _MIN_VARIANCE / d])
        rank_share = len(self.spectrum.eigenvalues) / MAX_FULL_RANK
        return math.exp(np.interp(rank_share, [2 / 3, 1], limits))

    def build_operator(self, variances: VarianceComponents, is_dense: bool = False) -> MarginalGram:
        """Return G for ``variances``, as a d × d matrix if ``is_dense``."""
        (factor, eigenvalues, matrix, predictor_count), count = self.spectrum, len(self.taper)
        ridge_shrinkage = 1 / (1 + variances.ridge * eigenvalues)
        component_variances, shrinkage = variances.components * self.taper, ridge_shrinkage.copy()
        if count:
            shrinkage[:count] /= 1 + component_variances * (eigenvalues * shrinkage)[:count]
        scale = shrinkage.astype(factor.dtype, copy=False)
        if is_dense:
            matrix, scale = self._get_ridge_gram(variances.ridge, ridge_shrinkage), scale[:0]
        if is_dense and variances.components:
            changes = (shrinkage - ridge_shrinkage)[:count]
            update = np.dot(self.components * changes, self.components.T)
            matrix = np.add(matrix, update, out=update)
        parts = self.components, eigenvalues, component_variances, shrinkage
        return MarginalGram(matrix, factor, scale, variances.ridge, *parts, predictor_count)

    def _get_ridge_gram(self, ridge: float, shrinkage: Array) -> Array:
        """Return G at κ = 0. The most recently used are cached, since κ varies at a fixed τ."""
        if (gram := self._ridge_grams.pop(ridge, None)) is None:
            factor, remainder = self.spectrum.factor, self.spectrum.remainder
            root = factor * np.sqrt(shrinkage).astype(factor.dtype, copy=False)
            gram = root @ root.T + remainder if len(remainder) else root @ root.T
        self._ridge_grams[ridge] = gram
        for stale in [*self._ridge_grams][:-_CACHED_GRAM_COUNT]:
            self._ridge_grams.pop(stale, None)
        return gram

    def update_variances(
        self, estimate: VarianceComponents, evaluate: Callable[[VarianceComponents], Likelihood]
    ) -> tuple[VarianceComponents, VarianceComponents]:
        """Move each variance one step towards its maximum. Return that, and the prior to use.

        Noise in an observed hub makes its component look useful, so κ is shrunk unless it gains
        more than that noise explains. A clear component is inflated instead: all coefficients
        on it err the same way when they are shrunk, which would bias every test.
        """
        (ridge, components), prior_variance = estimate, 0.0
        d = self.spectrum.predictor_count
        if len(self.taper):
            limits = _MIN_VARIANCE / d, _MAX_COMPONENT_VARIANCE * self.n / d
            components, likelihood = _take_newton_step(
                lambda value: evaluate(VarianceComponents(ridge, value)), components, limits
            )
            gain = max(evaluate(VarianceComponents(ridge)).deviance - likelihood.deviance, 0)
            total_gain = max(evaluate(VarianceComponents()).deviance - likelihood.deviance, 1e-9)
            share = 1 if self.component_count else 1 - likelihood.noise_deviance / total_gain
            prior_variance = components * max(share, 0) * (1 + _VARIANCE_INFLATION * gain)
        if ridge:
            limits = _MIN_VARIANCE / d, self.max_ridge
            ridge, _ = _take_newton_step(
                lambda value: evaluate(VarianceComponents(value, prior_variance)), ridge, limits
            )
        return VarianceComponents(ridge, components), VarianceComponents(ridge, prior_variance)


def _take_newton_step(
    evaluate: Callable[[float], Likelihood], value: float, limits: tuple[float, float]
) -> tuple[float, Likelihood]:
    """Take a bounded step in log ``value``, by finite differences."""
    below, centre, above = (
        evaluate(value * math.exp(sign * _DIFFERENCE_STEP)) for sign in (-1, 0, 1)
    )
    slope = (above.deviance - below.deviance) / (2 * _DIFFERENCE_STEP)
    curvature = (above.deviance + below.deviance - 2 * centre.deviance) / _DIFFERENCE_STEP**2
    value *= math.exp(-slope / max(curvature, abs(slope) / _MAX_STEP, 1e-6))
    return min(max(value, limits[0]), limits[1]), centre
