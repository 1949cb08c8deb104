"""One model for several tables of the same columns, and each table's deviation from it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from npgraph.core import Array, Edges
from npgraph.correlation.kinds import estimate_latent_correlation
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.matrix import Correlation
from npgraph.correlation.noise import SamplingNoise
from npgraph.data import Dataset
from npgraph.estimation.pipeline import fit_graph
from npgraph.estimation.plan import FitPlan
from npgraph.linalg.operator import DenseOperator
from npgraph.methods import Auto
from npgraph.methods.problem import EstimationProblem
from npgraph.selection import FDR

_SELECTOR = FDR(0.3)  # generous, as a missed edge would let its neighbours' differences through
ABSENT = 1e-9  # the reliability of a column that is constant in a table


def estimate_latents(
    tables: Sequence[Dataset], problems: Sequence[EstimationProblem]
) -> tuple[list[LatentCorrelation], Array]:
    """Return each table's S on the columns that vary in at least two tables, and their indices.

    A copy of another column is left out where it is one in every table.
    """
    nodes, d = [problem.nodes for problem in problems], tables[0].d
    varying = [j for one in nodes for j in (*one.kept, *one.copies)]
    is_original = np.isin(np.arange(d), np.concatenate([one.kept for one in nodes]))
    if len(kept := np.flatnonzero(is_original & (np.bincount(varying, minlength=d) > 1))) < 2:
        raise ValueError(
            "There is nothing to compare: it takes two columns that vary in two groups."
        )
    latents = (
        problem.latent
        if np.array_equal(problem.nodes.kept, kept)
        else estimate_latent_correlation(table.take_columns(kept), "auto")
        for table, problem in zip(tables, problems, strict=True)
    )
    return [*map(mark_absent_columns, latents)], kept


def mark_absent_columns(latent: LatentCorrelation) -> LatentCorrelation:
    """Give the constant and empty columns a reliability of `ABSENT`."""
    assert latent.scored is not None
    reliability = np.where(latent.scored.scores.any(axis=1), latent.noise.reliability, ABSENT)
    return replace(latent.materialise(), noise=replace(latent.noise, reliability=reliability))


def average_latents(
    latents: Sequence[LatentCorrelation], coefficients: Array | None = None
) -> LatentCorrelation:
    """Return the precision-weighted mean of S, plus any ``coefficients`` times its residuals.

    The ``coefficients`` sum to 1, and set the effective sample size.
    """
    sizes = np.array([latent.noise.n for latent in latents])
    reliabilities = np.array([latent.noise.reliability for latent in latents])
    matrices = np.array([latent.operator.to_dense() for latent in latents])
    precisions = np.einsum("g,gj,gk->gjk", sizes, reliabilities, reliabilities)
    mean, n = np.average(matrices, axis=0, weights=precisions), sizes.sum()
    if coefficients is not None:
        residuals = np.where(precisions > sizes[:, None, None] * ABSENT, matrices - mean, 0)
        mean = (mean + np.tensordot(coefficients, residuals, 1)).clip(-0.999, 0.999)
        n, sizes = 1 / (coefficients**2 @ (1 / sizes)), coefficients**2 / sizes
    np.fill_diagonal(mean, 1)
    noise = SamplingNoise(n, np.average(reliabilities, axis=0, weights=sizes))
    return LatentCorrelation(DenseOperator(mean), noise)


class PooledFit(NamedTuple):
    """The default model of the mean S."""

    linearisation: Linearisation
    edges: Edges
    problem: EstimationProblem

    @classmethod
    def from_latents(cls, latents: Sequence[LatentCorrelation], plan: FitPlan) -> PooledFit:
        """Fit the mean of ``latents``."""
        source = Correlation.from_latent(average_latents(latents), tuple(range(latents[0].d)))
        plan = replace(plan, method=Auto(), selector=_SELECTOR)
        # Any inverse keeps the level, a ridge's too.
        with warnings.catch_warnings(action="ignore"):
            graph, problem = fit_graph(plan, source)
            assert graph.precision is not None
        return cls(Linearisation(source.matrix, graph.precision.toarray()), graph.links, problem)


@dataclass(frozen=True, eq=False)
class Linearisation:
    """Partial correlations as linear functions of S, about the pooled S."""

    matrix: Array
    precision: Array  # Ω, with any factors included

    @cached_property
    def scaled_precision(self) -> Array:
        """W: the columns of Ω over √Ω_jj, which map the variables to standardised residuals."""
        return self.precision / np.sqrt(self.precision.diagonal())

    @cached_property
    def partial_correlations(self) -> Array:
        """The partial correlations of `precision`, with −1 on the diagonal."""
        return -self.scaled_precision / np.sqrt(self.precision.diagonal())[:, None]

    def compute_deviations(
        self, latents: Sequence[LatentCorrelation], first: Array, second: Array
    ) -> tuple[Array, Array]:
        """Return each table's partial correlations less the pooled ones, and their variances.

        To first order they are W′DW plus a term in its diagonal, for the difference D in S.
        """
        partials = self.partial_correlations[first, second]
        deviations, variances = np.empty((2, len(latents), len(first)))
        for row, latent in enumerate(latents):
            reliability = latent.noise.reliability
            is_present = reliability > ABSENT
            difference = (latent.operator.to_dense() - self.matrix) * np.outer(*[is_present] * 2)
            excess = self.scaled_precision.T @ difference @ self.scaled_precision
            own = excess.diagonal()
            deviations[row] = excess[first, second] + partials * (own[first] + own[second]) / 2
            inflations = 1 + np.where(is_present, 1 / reliability - 1, 0) @ self.scaled_precision**2
            inflations[~is_present] = np.inf
            variances[row] = inflations[first] * inflations[second] - 1 + (1 - partials**2) ** 2
            variances[row] /= latent.noise.n
        return deviations, variances
