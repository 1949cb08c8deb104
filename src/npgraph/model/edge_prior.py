"""Each pair's prior odds of being an edge, learnt from the other pairs by empirical Bayes.

Pair jk has prior odds π θ_j θ_k s, where θ is a node's propensity for edges and s is twice the
share of edges with the pair's sign. An edge's |z| is N(μ, ν²). Belief propagation estimates each θ
without pair jk, so that the odds can weight that pair's own p-value.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from npgraph.core import Array, Edges
from npgraph.runtime import inner_kernel, kernel

_LEVEL_COUNT = 10
_GRID = 2.5 ** (np.arange(_LEVEL_COUNT) - 2)  # of θ
_HYPERPRIOR = _GRID**-1.5 * np.minimum(1, _GRID) ** 3  # A power law, as real degrees often follow.
_HYPERPRIOR /= _HYPERPRIOR.sum()
_HYPERPRIOR_NODE_COUNT = 3.0
_ITERATION_COUNT = 4
_NULL_PAIR_COUNT = 8  # expected null pairs of each node beyond the cutoff
_MIN_CUTOFF = 2.0
_MAX_EXCESS = 6.0  # A |z| further above the cutoff is censored there.
_MIN_MEAN = 2.5
_MAX_DENSITY = 0.5


class EdgePrior(NamedTuple):
    """The fitted hyperparameters."""

    propensities: Array  # θ by node, with mean 1
    products: Array  # θ_j θ_k by candidate, each estimated without that pair
    density: float  # π
    mean: float  # μ
    deviation: float  # ν
    positive_share: float
    cutoff: float

    def compute_posterior_odds(self, z: Array) -> Array:
        magnitudes = np.minimum(np.abs(z), self.cutoff + _MAX_EXCESS)
        exponents = magnitudes**2 - ((magnitudes - self.mean) / self.deviation) ** 2
        factors = np.exp(exponents / 2) / self.deviation
        return self.density * self.products * self._compute_sign_shares(z) * factors

    def compute_test_weights(self, z: Array) -> Array:
        """Return the prior odds relative to those of the average pair."""
        total, d = self.propensities.sum(), len(self.propensities)
        mean = (total**2 - self.propensities @ self.propensities) / (d * (d - 1))
        return 2 * self._compute_sign_shares(z) * self.products / mean

    def _compute_sign_shares(self, z: Array) -> Array:
        return np.where(z > 0, self.positive_share, 1 - self.positive_share)


class _FactorGraph(NamedTuple):
    """The pairs beyond the cutoff, and the state of belief propagation on them."""

    nodes: Array  # 2 × pairs
    z: Array
    ratios: Array  # each pair's odds of being an edge, were θ = 1 at both ends
    messages: Array  # 2 × pairs: the mean θ of each end, without that pair
    beliefs: Array  # nodes × levels of θ
    propensities: Array


class _PropensityGrid(NamedTuple):
    """The distribution of θ."""

    grid: Array
    shares: Array
    factors: Array  # exp(−θ · mean degree), the likelihood of a node's censored pairs


def estimate_edge_prior(pairs: Edges, d: int, learns_odds: bool) -> EdgePrior:
    """Fit the prior to the z-scores in ``pairs.weight``; those under a cutoff are censored."""
    cutoff = max(_MIN_CUTOFF, -float(ndtri(min(0.5, _NULL_PAIR_COUNT / (2 * d)))))
    is_significant, limit = np.abs(pairs.weight) > cutoff, cutoff + _MAX_EXCESS
    first, second, z = pairs.take(is_significant)
    nodes, messages, propensities = np.array([first, second], int), np.ones((2, len(z))), np.ones(d)
    z, beliefs = np.maximum(np.minimum(z, limit), -limit), np.empty((d, _LEVEL_COUNT))
    graph = _FactorGraph(nodes, z, np.empty(len(z)), messages, beliefs, propensities)
    levels = _PropensityGrid(_GRID.copy(), _HYPERPRIOR.copy(), np.empty(_LEVEL_COUNT))
    density, mean, deviation, share = _fit_prior(graph, levels, cutoff)
    products = propensities[pairs.first] * propensities[pairs.second]
    products[is_significant] = messages[0] * messages[1]
    if not learns_odds:
        propensities, products, share = np.ones(d), products**0, 0.5
    return EdgePrior(propensities, products, density, mean, deviation, share, cutoff)


@kernel
def _fit_prior(
    graph: _FactorGraph, levels: _PropensityGrid, cutoff: float
) -> tuple[float, float, float, float]:
    """Return π, μ, ν and the share of positive edges."""
    _, z, ratios, messages, beliefs, _ = graph
    d, mean, deviation, positive_share = len(beliefs), cutoff + 1.5, 1.2, 0.5
    density, edge_count = 0.0, 0.1
    for pair in range(len(z)):
        edge_count += max(1 - math.erfc(abs(z[pair]) / math.sqrt(2)) * (d - 1) * 5, 0.0)
    for _ in range(_ITERATION_COUNT):
        power = 0.5 * math.erfc((cutoff - mean) / deviation / math.sqrt(2))
        density = min(_MAX_DENSITY, edge_count / power / (d * (d - 1) / 2))
        for pair in range(len(z)):
            sign_share = positive_share if z[pair] > 0 else 1 - positive_share
            exponent = z[pair] ** 2 - ((abs(z[pair]) - mean) / deviation) ** 2
            ratios[pair] = density * sign_share * math.exp(exponent / 2) / deviation
        _update_beliefs(graph, density * (d - 1) * power, levels)
        _update_messages(graph, levels.grid)
        edge_count, total, squares, positive_count = 1e-9, 0.0, 0.0, 0.0
        for pair in range(len(z)):
            odds = ratios[pair] * messages[0, pair] * messages[1, pair]
            posterior = odds / (1 + odds)
            edge_count, total = edge_count + posterior, total + posterior * abs(z[pair])
            squares += posterior * z[pair] ** 2
            positive_count += posterior * (z[pair] > 0)
        deviation = math.sqrt(max(1.0, squares / edge_count - (total / edge_count) ** 2))
        mean = max(total / edge_count, _MIN_MEAN)
        positive_share = (positive_count + 2) / (edge_count + 4)
    return density, mean, deviation, positive_share


@inner_kernel
def _update_beliefs(graph: _FactorGraph, degree: float, levels: _PropensityGrid) -> None:
    """Scale the grid to a mean of 1; then update each node's posterior of θ, and the shares."""
    (nodes, _, ratios, messages, beliefs, _), (grid, shares, factors), scale = graph, levels, 0.0
    for level in range(_LEVEL_COUNT):
        scale += grid[level] * shares[level]
    node_count = len(beliefs) + _HYPERPRIOR_NODE_COUNT
    for level in range(_LEVEL_COUNT):
        grid[level] /= scale
        factors[level] = math.exp(-grid[level] * degree)
        for j in range(len(beliefs)):
            beliefs[j, level] = shares[level]
        shares[level] = _HYPERPRIOR[level] * _HYPERPRIOR_NODE_COUNT / node_count
    for pair in range(len(ratios)):
        for end in range(2):
            ratio = ratios[pair] * messages[1 - end, pair]
            shrinkage = 1 / (1 + ratio * grid[-1])  # or a hub's product would overflow
            for level in range(_LEVEL_COUNT):
                beliefs[nodes[end, pair], level] *= (1 + ratio * grid[level]) * shrinkage
    for j in range(len(beliefs)):
        total = _apply_censoring_factors(beliefs[j], factors, grid, degree)
        for level in range(_LEVEL_COUNT):
            shares[level] += beliefs[j, level] / (total * node_count)


@inner_kernel
def _apply_censoring_factors(belief: Array, factors: Array, grid: Array, degree: float) -> float:
    """Multiply ``belief`` by ``factors``, in log space if that would underflow. Return its sum."""
    total, largest = 0.0, -math.inf
    for level in range(_LEVEL_COUNT):
        total += belief[level] * factors[level]
    if total > 1e-200:
        for level in range(_LEVEL_COUNT):
            belief[level] *= factors[level]
        return total
    for level in range(_LEVEL_COUNT):
        belief[level] = math.log(belief[level]) - grid[level] * degree
        largest = max(largest, belief[level])
    for level in range(_LEVEL_COUNT):
        belief[level] = math.exp(belief[level] - largest)
        total += belief[level]
    return total


@inner_kernel
def _update_messages(graph: _FactorGraph, grid: Array) -> None:
    """Update each node's mean θ, and the same without each of its pairs."""
    (nodes, _, ratios, messages, beliefs, propensities), average = graph, 0.0
    for j in range(len(beliefs)):
        propensities[j] = _compute_cavity_mean(beliefs[j], grid, 0.0)
        average += propensities[j] / len(beliefs)
    for pair in range(len(ratios)):
        incoming = ratios[pair] * messages[1, pair], ratios[pair] * messages[0, pair]
        for end in range(2):
            belief = beliefs[nodes[end, pair]]
            messages[end, pair] = _compute_cavity_mean(belief, grid, incoming[end]) / average
    for j in range(len(beliefs)):
        propensities[j] /= average


@inner_kernel
def _compute_cavity_mean(belief: Array, grid: Array, ratio: float) -> float:
    """Return the mean of θ, with the factor 1 + ``ratio`` · θ divided out of its posterior."""
    total = weighted = 0.0
    for level in range(_LEVEL_COUNT):
        mass = belief[level] / (1 + ratio * grid[level])
        total, weighted = total + mass, weighted + mass * grid[level]
    return weighted / total
