"""Models whose partial correlations are known, beyond those of pyhuge's generator."""

import numpy as np
from scipy import stats


def compute_partial_correlations(covariance):
    precision = np.linalg.inv(covariance)
    scale = np.sqrt(precision.diagonal())
    return np.eye(len(scale)) - precision / np.outer(scale, scale)


def compute_score_correlation(values):
    return np.corrcoef(stats.norm.ppf(stats.rankdata(values, axis=0) / (len(values) + 1)).T)


def compute_fisher_tests(values):
    """Return the inverse's partial correlations, and the q-values of Fisher's z."""
    (n, d), partial = values.shape, compute_partial_correlations(compute_score_correlation(values))
    pairs, q_values = np.triu_indices(d, 1), np.ones((d, d))
    z = np.arctanh(np.abs(partial[pairs])) * np.sqrt(n - d - 1)
    q_values[pairs] = stats.false_discovery_control(2 * stats.norm.sf(z))
    return partial, np.minimum(q_values, q_values.T)


def fit_sparse_covariance(table):
    """Return the maximum-likelihood covariance on the significant edges, and its weights."""
    table = table[~np.isnan(table).any(axis=1)]
    sample, is_edge = compute_score_correlation(table), compute_fisher_tests(table)[1] <= 0.01
    fitted, change = sample.copy(), 1
    while change > 1e-11:
        before = fitted.copy()
        for j, neighbours in enumerate(is_edge):
            column = fitted[:, neighbours] @ np.linalg.solve(
                fitted[neighbours][:, neighbours], sample[neighbours, j]
            )
            column[j] = 1
            fitted[j] = fitted[:, j] = column
        change = np.abs(fitted - before).max()
    return fitted, compute_partial_correlations(fitted) * is_edge


def draw_star(n, spokes, seed, slope=0.8, others=20):
    """Draw a hub, its spokes, and independent columns."""
    d = 1 + spokes + others
    values, truth = np.random.default_rng(seed).normal(size=(n, d)), np.zeros((d, d))
    values[:, 1 : spokes + 1] += slope * values[:, :1]
    truth[0, 1 : spokes + 1] = slope / np.sqrt(1 + spokes * slope**2)
    return values, truth + truth.T


def draw_pairs(n, d, count, correlation, seed):
    """Independent columns, but for ``count`` pairs."""
    values, truth = np.random.default_rng(seed).normal(size=(n, d)), np.zeros((d, d))
    first, second = np.arange(count), count + np.arange(count)
    values[:, second] *= np.sqrt(1 - correlation**2)
    values[:, second] += correlation * values[:, first]
    truth[first, second] = correlation
    return values, truth + truth.T


def add_loadings(truth, loadings):
    """Return the partial correlations once factors are added to columns of unit variance."""
    covariance = np.linalg.inv(np.eye(len(truth)) - truth)
    covariance /= np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    return compute_partial_correlations(covariance + loadings.T @ loadings)
