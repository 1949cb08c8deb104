"""The correlation matrix of scores with missing cells.

Filling them with 0 adds noise, which pairwise correlations avoid. Their independent errors
dominate the small residuals of collinear columns, so given enough rows the matrix comes from EM.
"""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.core.statistics import shrink_estimate
from npgraph.correlation.score_operator import ScoreOperator
from npgraph.linalg.matrices import compute_cross_product, multiply_matrices, normalise_rows
from npgraph.runtime import check_cancelled, map_threads, split_range

_MAX_COLUMN_COUNT = 3000  # More are left filled with 0, which needs no d × d matrix.
_SPARSE_OVERLAP = 0.25  # Below this, a pair's correlation fades into the one that others imply.
_COMPLETION_COUNT = 5
_EM_ROW_COUNTS = 4.0, 8.0  # common rows per column, over which the EM estimate fades in
_MAX_ITERATION_COUNT = 30
_TOLERANCE = 0.2  # of the change in a log residual variance, in its standard errors
_RIDGE = 0.1  # over n
_MIN_VARIANCE = 0.1
_CELLS_PER_TASK = 2**16


class MissingDataCorrelation(NamedTuple):
    """The result of `correlate_incomplete_scores`."""

    matrix: Array
    is_unobserved: Array | None  # d × d: the pairs that are hardly ever observed together
    em_share: float  # of the EM estimate
    informations: Array  # by column, the share of information in that estimate


def correlate_incomplete_scores(
    scores: Array, observed: Array, allows_em: bool
) -> MissingDataCorrelation | None:
    """Estimate the scores' correlation. Return None if that of the zero-filled scores suffices."""
    d, n = scores.shape
    if d > _MAX_COLUMN_COUNT:
        return None
    overlap = _estimate_overlap(observed)
    restored, strengths = _correct_selection_bias(scores, observed)
    # Pairwise correlations have no low-rank root, so they fade in from n = d to n = 2d.
    pairwise_share = min(max(n / d - 1, 0), 1)
    if not (pairwise_share or strengths.any()) and (overlap == 1).all():
        return None
    root = np.sqrt(np.maximum(observed.mean(axis=1), 1e-9))
    scale, is_unobserved = np.outer(root, root), overlap < _SPARSE_OVERLAP
    matrix = ScoreOperator(restored).to_dense() / scale / np.maximum(overlap, 1e-9)
    if pairwise_share:
        blend = pairwise_share * np.outer(1 - strengths, 1 - strengths)
        matrix += blend * (ScoreOperator(scores, observed).to_dense() - matrix)
    np.fill_diagonal(matrix, 1)
    matrix, informations = _complete_matrix(matrix, overlap), np.ones(d)
    share = np.interp(n / d * scale.min() * scale.mean(), _EM_ROW_COUNTS, [0, allows_em])
    if share := float(share * np.interp(overlap.min() / _SPARSE_OVERLAP, [1, 2], [0, 1])):
        em_matrix, informations = _estimate_em_correlation(scores, observed)
        matrix += share * (em_matrix - matrix)
    matrix *= scale ** (1 - share)
    np.fill_diagonal(matrix, 1)
    mask = is_unobserved if is_unobserved.any() else None
    return MissingDataCorrelation(matrix, mask, share, informations**share)


def _estimate_overlap(observed: Array) -> Array:
    """Return each pair's common rows over the count under independence, shrunk to 1."""
    cells, n = observed.astype(np.float32), observed.shape[1]
    shares = np.maximum(observed.mean(axis=1), 1 / n)
    odds = np.sqrt((1 - shares) / shares)
    excess = cells @ cells.T / (n * np.outer(shares, shares)) - 1
    overlap = 1 + shrink_estimate(excess, np.outer(odds, odds) / np.sqrt(n) + 1e-6)
    np.fill_diagonal(overlap, 1)
    return overlap


def _complete_matrix(matrix: Array, overlap: Array) -> Array:
    """Make the pairs that have no common rows independent given the other variables."""
    unknown_share = np.maximum(1 - np.square(overlap / _SPARSE_OVERLAP), 0)
    known = matrix * (1 - unknown_share)
    latent = known.copy()
    patterns, groups = np.unique(unknown_share > 0, axis=0, return_inverse=True)
    for _ in range(_COMPLETION_COUNT):
        for group in np.flatnonzero(patterns.any(axis=1)):
            check_cancelled()
            nodes, is_unpaired = groups == group, patterns[group]
            is_paired = ~nodes & ~is_unpaired
            inverse = np.linalg.pinv(latent[np.ix_(is_paired, is_paired)], 1e-2, hermitian=True)
            slopes = latent[np.ix_(nodes, is_paired)] @ inverse
            implied = slopes @ latent[np.ix_(is_paired, is_unpaired)]
            block = np.ix_(nodes, is_unpaired)
            latent[block] = latent.T[block] = known[block] + unknown_share[block] * implied
    return latent.clip(-1, 1)


def _correct_selection_bias(scores: Array, observed: Array) -> tuple[Array, Array]:
    """Correct columns whose missingness depends on other columns (Robins et al. 1994).

    The part of a column that the predictor of its missingness explains is restored in every row.
    Also return how far each column was corrected, from 0 to 1.
    """
    n, incomplete = scores.shape[1], np.flatnonzero(~observed.all(axis=1))
    shares, strengths = observed[incomplete].mean(axis=1, keepdims=True), np.zeros(len(scores))
    indicators = normalise_rows(observed[incomplete] - shares)
    weights = shrink_estimate(multiply_matrices(indicators, scores.T), n**-0.5)
    strengths[incomplete] = np.minimum(np.abs(weights).max(axis=1) * np.sqrt(n) / 2, 1)
    if not (is_dependent := strengths[incomplete] > 0).any():
        return scores, strengths
    dependent, shares = incomplete[is_dependent], np.maximum(shares[is_dependent], 1 / n)
    # The power favours a cause of the missingness over its neighbours.
    predictors = normalise_rows(normalise_rows(weights[is_dependent]) ** 3 @ scores)
    centred = predictors * observed[dependent]
    centred -= centred.sum(axis=1, keepdims=True) / (n * shares) * observed[dependent]
    variances = np.maximum(np.square(centred).sum(axis=1, keepdims=True) / shares, _MIN_VARIANCE)
    slopes = (scores[dependent] * centred).sum(axis=1, keepdims=True) / np.sqrt(shares) / variances
    slopes *= strengths[dependent, None]
    scores = scores.copy()
    scores[dependent] += slopes * np.sqrt(shares) * (predictors - centred / shares)
    scores[dependent] /= np.sqrt(np.maximum(1 + slopes**2 * (1 - variances), _MIN_VARIANCE))
    return scores, strengths


def _estimate_em_correlation(scores: Array, observed: Array) -> tuple[Array, Array]:
    """Return the matrix by EM (Dempster et al. 1977), and each column's share of information.

    That share is the residual variance of the imputed column, over that of the complete one.
    """
    (d, n), root = scores.shape, np.sqrt(observed.mean(axis=1))
    covariance = compute_cross_product(scores) * np.outer(root, root)
    ridge = _RIDGE / n * np.eye(d)
    np.fill_diagonal(covariance, 1)
    precision, means = np.linalg.inv(covariance + ridge), np.zeros(d)

    def impute_block(rows: slice) -> tuple[Array, Array, Array]:
        block, missing = (np.array(x.T, order="C") for x in (scores[:, rows], ~observed[:, rows]))
        block = (block * root - means) * ~missing
        conditional_covariance = _impute_rows(block, missing, precision)
        return block.T @ block, conditional_covariance / n, block.sum(axis=0) / n

    for _ in range(_MAX_ITERATION_COUNT):
        check_cancelled()
        parts = map_threads(impute_block, split_range(n, max(_CELLS_PER_TASK // d, 4 * d)))
        imputed, conditional_covariance, shifts = map(sum, zip(*parts, strict=True))
        imputed, means = imputed - n * np.outer(shifts, shifts), means + shifts
        covariance, previous = imputed + conditional_covariance, precision.diagonal()
        precision = np.linalg.inv(covariance + ridge)
        if np.abs(np.log(precision.diagonal() / previous)).max() < _TOLERANCE * np.sqrt(2 / n):
            break
    deviations = np.sqrt(covariance.diagonal().clip(1e-12))
    informations = precision.diagonal() / np.linalg.inv(imputed + ridge).diagonal()
    return covariance / np.outer(deviations, deviations), informations


def _impute_rows(values: Array, missing: Array, precision: Array) -> Array:
    """Put conditional means in the missing cells. Return the summed conditional covariance."""
    gradients, counts = values @ precision, np.count_nonzero(missing, axis=1)
    covariance = np.zeros(precision.size)
    for count in np.unique(counts[counts > 0]).tolist():  # Equal blocks are inverted together.
        equal_rows = np.flatnonzero(counts == count)
        for part in split_range(len(equal_rows), _CELLS_PER_TASK // count**2):
            rows = equal_rows[part]
            cells = rows[:, None], np.nonzero(missing[rows])[1].reshape(-1, count)
            indices = cells[1][:, :, None] * len(precision) + cells[1][:, None]
            blocks = np.linalg.inv(precision.take(indices))
            values[cells] = -np.matvec(blocks, gradients[cells])
            np.add.at(covariance, indices.ravel(), blocks.ravel())
    return covariance.reshape(precision.shape)
