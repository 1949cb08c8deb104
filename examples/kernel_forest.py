"""The forest density estimator of Liu et al. (2011) in plain NumPy, to set beside npgraph's.

    p(x) = ∏ₖ p(xₖ) ∏ p(xᵢ, xⱼ) / (p(xᵢ) p(xⱼ)),   the second product over the forest's edges

Every factor is a Gaussian kernel estimate on the data's own scale. A column's bandwidth is
1.06 min(σ, IQR / 1.34) times n^(−1/5) alone, and times n^(−1/6) in a pair. As the two differ, the
product does not integrate to 1. arabidopsis.py imports this file.
"""

import networkx as nx
import numpy as np
from scipy import stats
from scipy.special import logsumexp

GRID_SIZE = 128


def compute_log_kernels(points, training, rate):
    """Return log K((point − row) / h) / h, as column × point × training row."""
    spread = np.minimum(training.std(axis=0, ddof=1), stats.iqr(training, axis=0) / 1.34)
    width = (1.06 * spread * len(training) ** rate)[:, None, None]
    distances = (points.T[:, :, None] - training.T[:, None, :]) / width
    return -(distances**2) / 2 - np.log(width * np.sqrt(2 * np.pi))


def compute_log_mean(logs):
    return logsumexp(logs, axis=-1) - np.log(logs.shape[-1])


def compute_mutual_information(training):
    """Of every pair, in the upper triangle, summed on a grid over the columns' ranges."""
    n, d = training.shape
    grid, steps = np.linspace(training.min(axis=0), training.max(axis=0), GRID_SIZE, retstep=True)
    kernels = np.exp(compute_log_kernels(grid, training, -1 / 6))
    marginals = compute_log_mean(compute_log_kernels(grid, training, -1 / 5))
    information = np.zeros((d, d))
    for i, j in zip(*np.triu_indices(d, 1), strict=True):
        joint = kernels[i] @ kernels[j].T / n + 1e-300
        log_ratio = np.log(joint) - marginals[i][:, None] - marginals[j]
        information[i, j] = (joint * log_ratio).sum() * steps[i] * steps[j]
    return information


def compute_held_out_terms(training, held_out, one_bandwidth=False, floor=1e-300):
    """Return the mean log-likelihood with no edges, and each edge's gain in the upper triangle.

    With ``one_bandwidth`` a pair's marginals are the single estimates, so the product integrates to
    1. Estimates below ``floor`` are raised to it.
    """
    d, lowest = training.shape[1], np.log(floor)
    kernels = compute_log_kernels(held_out, training, -1 / 6)
    marginals = compute_log_mean(
        kernels if one_bandwidth else compute_log_kernels(held_out, training, -1 / 5)
    )
    marginals, gains = marginals.clip(lowest).mean(axis=1), np.zeros((d, d))
    for i in range(d - 1):
        pairs = compute_log_mean(kernels[i] + kernels[i + 1 :]).clip(lowest).mean(axis=1)
        gains[i, i + 1 :] = pairs - marginals[i] - marginals[i + 1 :]
    return marginals.sum(), gains


def compute_chow_liu_curve(weights, empty, gains):
    """Each size and its score, as Kruskal's rule adds edges by weight. Pruning takes the peak."""
    edges = nx.maximum_spanning_edges(nx.Graph(weights), algorithm="kruskal", data=False)
    return list(enumerate(np.cumsum([empty, *(gains[min(edge), max(edge)] for edge in edges)])))


def compute_paper_curves(training, held_out):
    """Return the curves of the estimator, and of variants that might move its peak."""
    information = compute_mutual_information(training)
    empty, gains = compute_held_out_terms(training, held_out)

    def compute_variant(**changes):
        return compute_chow_liu_curve(
            information, *compute_held_out_terms(training, held_out, **changes)
        )

    # Each half of the held-out rows scores the edges that the other half chose.
    one, other = (compute_held_out_terms(training, held_out[start::2]) for start in (0, 1))
    crossed = [compute_chow_liu_curve(one[1], *other), compute_chow_liu_curve(other[1], *one)]
    return {
        "paper's forest": compute_chow_liu_curve(information, empty, gains),
        "paper's forest, one bandwidth": compute_variant(one_bandwidth=True),
        "paper's forest, floor 0.001": compute_variant(floor=0.001),
        "paper's forest, floor 0.01": compute_variant(floor=0.01),
        "paper's forest, edges from held-out rows": compute_chow_liu_curve(gains, empty, gains),
        "paper's forest, edges from other held-out rows": np.mean(crossed, axis=0),
    }
