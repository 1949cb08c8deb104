"""Each node's regression, with the dense prior integrated out.

The dense prior is β ~ N(0, σ² Γ / n), where Γ = τI + V diag(κ) V′ for eigenvectors V of C = X′X.
Integrating it out replaces C by G = X′(I + XΓX′)⁻¹X. Node j is not its own predictor, so its G gets
a rank-two update from g = G e_j and h = GΓ e_j. Its sparse coefficients are then swept in.

For each candidate k, s and q are Tipping and Faul's (2003) sparsity and quality factors: the
residual variance of x_k, and its residual covariance with x_j, given all but k's own coefficient.
"""

import math
from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.model.noisy_predictors import (
    MIN_VARIANCE,
    MeasurementErrors,
    compute_corrected_pivot,
    linearise_tableau,
)
from npgraph.runtime import inner_kernel, kernel


class MarginalGram(NamedTuple):
    """G = matrix + factor · diag(scale) · factor′, where either term may be empty."""

    matrix: Array
    factor: Array
    scale: Array
    ridge: float  # τ
    components: Array  # d × k: the leading columns of the spectrum's factor
    eigenvalues: Array  # of those
    variances: Array  # κ
    shrinkage: Array  # of those, 1 / (1 + (τ + κ) λ)
    predictor_count: int


class Adjacency(NamedTuple):
    """Each node's candidates, in compressed rows. The active ones lead each row.

    Of m pairs, pair p has the ends p and p + m: its first node's regression, and its second's.
    """

    starts: Array
    candidates: Array
    ends: Array
    active_counts: Array


class SparsePrior(NamedTuple):
    """By end: the variance of the sparse coefficient, and the fraction of it that is retained."""

    variances: Array
    retentions: Array


class RegressionFit(NamedTuple):
    """The output of `regress_nodes`: the first six by end, and the rest by node."""

    correlations: Array  # q / √(s · variance), for the candidate's own coefficient
    attenuations: Array  # the factor by which noise in the other predictors lowers the correlation
    informations: Array  # s
    variances: Array  # the node's residual variance without this candidate
    coefficients: Array  # the posterior mean of the sparse part
    baselines: Array  # the part of the pair's covariance that the other predictors imply
    residual_variances: Array
    log_determinants: Array
    error_variances: Array  # Σ b² · noise over the predictors
    loadings: Array  # d × k: the components' part of β_jk is loadings[j] · components[k]


class _RankTwoUpdate(NamedTuple):
    """The scalars of the rank-two update."""

    variance: float  # G_jj
    complement: float  # 1 − (GΓ)_jj
    uncertainty: float  # (Γ − ΓGΓ)_jj
    determinant: float


class _Workspace(NamedTuple):
    """Buffers with an entry for each column of the tableau."""

    g: Array
    h: Array
    diagonal: Array
    noise: Array  # of an active predictor
    pivot_increments: Array  # to an active predictor's pivot
    covariances: Array  # with the node
    linearised: Array  # the same after `linearise_tableau`
    rates: Array  # its K


@kernel
def regress_nodes(
    operator: MarginalGram,
    adjacency: Adjacency,
    prior: SparsePrior,
    errors: MeasurementErrors,
    nodes: Array,
    is_active_only: bool,
    fit: RegressionFit,
) -> None:
    """Fill in ``fit`` for ``nodes``: for all their candidates, or for the likelihood alone.

    Tests correct the predictors for their ``errors``. The likelihood does not.
    """
    starts, active_counts, noise = adjacency.starts, adjacency.active_counts, errors.variances
    height, width = 0, 0
    for j in nodes:
        height = max(height, active_counts[j])
        width = max(width, active_counts[j] if is_active_only else starts[j + 1] - starts[j])
    tableau, rows = np.empty((height + 1, width + 1)), np.zeros((8, width + 1))
    workspace = _Workspace(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7])
    scaled, buffer = np.empty_like(operator.scale), np.empty(width + 1, np.int64)
    for j in nodes:
        count, first = active_counts[j], starts[j]
        columns = adjacency.candidates[first : first + count if is_active_only else starts[j + 1]]
        ends, size = adjacency.ends[first : starts[j + 1]], len(columns)
        node = _build_tableau(operator, j, columns, count, scaled, tableau, workspace)
        variables = buffer[: size + 1]
        for slot in range(size + 1):
            variables[slot] = columns[slot] if slot < size else j
            workspace.covariances[slot] = tableau[count, slot]
        if len(errors.curvatures):
            linearise_tableau(
                errors.curvatures, variables, count, tableau, workspace.diagonal, workspace.rates
            )
            for slot in range(size):
                workspace.linearised[slot] = tableau[count, slot]
        log_determinant, ridge = math.log(node.determinant), operator.ridge
        component_variance = _compute_component_variance(operator, prior, columns, ends[:count])
        for a in range(count):
            variance = prior.variances[ends[a]]
            pivot = max(tableau[a, a] + 1 / variance, MIN_VARIANCE)
            error = 0.0 if is_active_only else noise[columns[a]] * prior.retentions[ends[a]]
            if error > 0:
                error /= 1 + error * component_variance
                pivot = compute_corrected_pivot(
                    errors, variables, count, tableau, a, error, variance, ridge
                )
            workspace.pivot_increments[a] = pivot - tableau[a, a]
            # A swept coefficient is a multiple of the whole one, whose noise counts in tests.
            workspace.noise[a] = error * (1 + ridge * workspace.pivot_increments[a]) ** 2
            _sweep_tableau(tableau, workspace.diagonal, a, pivot, count, size)
            log_determinant += math.log(pivot * variance)
        fit.residual_variances[j] = max(tableau[count, size], MIN_VARIANCE)
        fit.log_determinants[j] = log_determinant
        fit.error_variances[j] = 0.0
        for a in range(count):
            fit.error_variances[j] += noise[columns[a]] * tableau[a, size] ** 2
        if not is_active_only:
            _fit_components(operator, j, node, columns, count, tableau, workspace, fit.loadings[j])
            _compute_candidate_statistics(ridge, count, tableau, workspace, ends, fit)


@inner_kernel
def _compute_component_variance(
    operator: MarginalGram, prior: SparsePrior, columns: Array, ends: Array
) -> float:
    """Return the prior variance of an active coefficient's component part, given all the totals.

    Noise is corrected on the own part, and would count for more than it does on the total.
    """
    largest = 0.0
    for i in range(len(operator.variances)):
        leverage = 0.0
        for a in range(len(ends)):
            leverage += prior.retentions[ends[a]] * operator.components[columns[a], i] ** 2
        share = operator.variances[i] / (operator.variances[i] + operator.ridge + MIN_VARIANCE)
        largest = max(largest, share * leverage / operator.eigenvalues[i])
    return operator.ridge * largest / max(1 - largest, 1e-3)


@inner_kernel
def _read_row(operator: MarginalGram, a: int, columns: Array, scaled: Array, row: Array) -> None:
    """Put G[a, columns] in ``row``."""
    for slot in range(len(columns)):
        row[slot] = operator.matrix[a, columns[slot]] if len(operator.matrix) else 0.0
    if len(scaled):
        for i in range(len(scaled)):
            scaled[i] = operator.factor[a, i] * operator.scale[i]
        for slot in range(len(columns)):
            k, total = columns[slot], scaled[0] * operator.factor[columns[slot], 0]
            for i in range(1, len(scaled)):
                total += scaled[i] * operator.factor[k, i]
            row[slot] += total


@inner_kernel
def _read_diagonal(operator: MarginalGram, a: int) -> float:
    total = np.float64(operator.matrix[a, a]) if len(operator.matrix) else 0.0
    for i in range(len(operator.scale)):
        total += operator.factor[a, i] * operator.scale[i] * operator.factor[a, i]
    return total


@inner_kernel
def _build_tableau(
    operator: MarginalGram,
    j: int,
    columns: Array,
    count: int,
    scaled: Array,
    tableau: Array,
    workspace: _Workspace,
) -> _RankTwoUpdate:
    """Fill in node j's G: the active candidates and j down, and all candidates and j across."""
    size, g, h, components = len(columns), workspace.g, workspace.h, operator.components
    is_predictor, variance = j < operator.predictor_count, _read_diagonal(operator, j)
    ridge = operator.ridge * is_predictor
    _read_row(operator, j, columns, scaled, g)
    complement, uncertainty = 1 - ridge * variance, ridge * (1 - ridge * variance)
    for slot in range(size):
        h[slot] = ridge * g[slot]
    for i in range(len(operator.variances) * is_predictor):
        weighted_loading = components[j, i] * operator.variances[i] * operator.shrinkage[i]
        complement -= weighted_loading * components[j, i]
        uncertainty += weighted_loading * components[j, i] * (1 / operator.eigenvalues[i] - ridge)
        for slot in range(size):
            h[slot] += weighted_loading * components[columns[slot], i]
    determinant = max(variance * uncertainty + complement**2, MIN_VARIANCE)
    for a in range(count):
        _read_row(operator, columns[a], columns, scaled, tableau[a])
        g_weight = (uncertainty * g[a] - complement * h[a]) / determinant
        h_weight = (complement * g[a] + variance * h[a]) / determinant
        for slot in range(size):
            tableau[a, slot] += h_weight * h[slot] - g_weight * g[slot]
        tableau[a, size] = h_weight
    for slot in range(size):
        h_weight = tableau[count, slot] = (complement * g[slot] + variance * h[slot]) / determinant
        g_weight = (uncertainty * g[slot] - complement * h[slot]) / determinant
        if slot < count:
            workspace.diagonal[slot] = tableau[slot, slot]
        else:
            diagonal = _read_diagonal(operator, columns[slot])
            workspace.diagonal[slot] = diagonal + h_weight * h[slot] - g_weight * g[slot]
    tableau[count, size] = workspace.diagonal[size] = variance / determinant
    return _RankTwoUpdate(variance, complement, uncertainty, determinant)


@inner_kernel
def _sweep_tableau(
    tableau: Array, diagonal: Array, a: int, pivot: float, count: int, size: int
) -> None:
    """Apply the sweep operator (Goodnight 1979) to row a, and update the residual ``diagonal``."""
    row, inverse = tableau[a], 1 / pivot
    row[a] = 1.0
    for slot in range(size + 1):
        diagonal[slot] -= row[slot] ** 2 * inverse
        row[slot] *= inverse
    for b in range(count + 1):
        if b != a:
            other_row = tableau[b]
            multiple, other_row[a] = other_row[a], 0.0
            for slot in range(size + 1):
                other_row[slot] -= multiple * row[slot]


@inner_kernel
def _fit_components(
    operator: MarginalGram,
    j: int,
    node: _RankTwoUpdate,
    columns: Array,
    count: int,
    tableau: Array,
    workspace: _Workspace,
    loadings: Array,
) -> None:
    """Put in ``loadings`` the c for which the components' part of β is ``components`` · c."""
    size, (variance, complement, uncertainty, determinant) = len(columns), node
    g, h = variance, 1 - complement  # of the residual x_j − Σ b_a x_a
    for a in range(count):
        g, h = g - tableau[a, size] * workspace.g[a], h - tableau[a, size] * workspace.h[a]
    node_weight = 1 - (uncertainty * g - complement * h) / determinant
    prior_weight = (complement * g + variance * h) / determinant * (j < operator.predictor_count)
    for i in range(len(loadings)):
        loading = operator.components[j, i]
        residual = loading * (node_weight + prior_weight * (operator.ridge + operator.variances[i]))
        for a in range(count):
            residual -= tableau[a, size] * operator.components[columns[a], i]
        residual *= operator.shrinkage[i]
        residual -= loading * prior_weight / operator.eigenvalues[i]
        loadings[i] = operator.variances[i] * residual


@inner_kernel
def _compute_candidate_statistics(
    ridge: float, count: int, tableau: Array, workspace: _Workspace, ends: Array, fit: RegressionFit
) -> None:
    """Fill in ``fit`` for each candidate, with its own prior removed from the swept tableau."""
    size, noise = len(ends), workspace.noise
    for slot in range(size):
        s, q, variance = workspace.diagonal[slot], tableau[count, slot], tableau[count, size]
        coefficient, unit = 0.0, 1.0
        if slot < count:
            coefficient, unit = tableau[slot, size], 1 / tableau[slot, slot]
            s, q = unit - workspace.pivot_increments[slot], coefficient * unit
            variance += coefficient**2 * unit
            unit = -unit
        deflation, node_noise, candidate_noise = max(1 - ridge * s, MIN_VARIANCE), 0.0, 0.0
        for a in range(count):
            if a != slot and noise[a] > 0:
                slope = tableau[a, slot] * unit / deflation  # of x_k on x_a
                node_slope = tableau[a, size] + slope * (coefficient * deflation + ridge * q)
                node_noise += noise[a] * node_slope**2
                candidate_noise += noise[a] * slope**2
        baseline, rate = workspace.covariances[slot] - q, workspace.rates[slot]
        if rate:
            baseline = math.expm1(min(rate * (workspace.linearised[slot] - q), 30)) / rate
        q, fit.baselines[ends[slot]] = workspace.covariances[slot] - baseline, baseline
        variance = max(variance + ridge * q**2 / deflation, MIN_VARIANCE)
        s, q = max(s / deflation, MIN_VARIANCE), q / deflation
        index, deviation = ends[slot], math.sqrt(s * variance)
        fit.correlations[index] = q / deviation
        noisy_deviation = math.sqrt((s + candidate_noise) * (variance + node_noise))
        fit.attenuations[index] = deviation / noisy_deviation
        fit.informations[index], fit.variances[index] = s, variance
        fit.coefficients[index] = coefficient
