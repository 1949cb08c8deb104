"""Mutual information for pairs with a categorical variable, whose levels replace the grid."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from npgraph.core import Array, Edges
from npgraph.runtime import check_cancelled, split_range
from npgraph.solvers.forest.smoothing import Smoother


class Memberships(NamedTuple):
    """The weight of each row on each level, or grid point, of each column."""

    scores: Array  # d × n; level codes for a categorical column
    level_counts: Array  # by column; 0 if it is numeric
    smoother: Smoother

    def compute_column(self, j: int) -> Array:
        if self.level_counts[j]:
            return 1.0 * (self.scores[j] == np.arange(self.level_counts[j])[:, None])
        return self.smoother.compute_weights(self.scores[j]).astype(float)


def compute_category_information(memberships: Memberships) -> Edges:
    """Return the bias-corrected mutual information, times the fraction of rows in common."""
    categories = np.flatnonzero(memberships.level_counts).tolist()
    numeric = np.flatnonzero(memberships.level_counts == 0)
    indicators, parts = [memberships.compute_column(j) for j in categories], []
    for block in split_range(len(numeric), 2**17 // memberships.scores.shape[1]):
        check_cancelled()
        weights = memberships.smoother.compute_weights(memberships.scores[numeric[block]])
        parts += [
            _compute_pair_information(j, numeric[block], levels, weights)
            for j, levels in zip(categories, indicators, strict=True)
        ]
    for index, j in enumerate(categories):
        for k, other in zip(categories[:index], indicators, strict=False):
            parts.append(
                _compute_pair_information(j, np.array([k]), indicators[index], other[:, None])
            )
    edges = Edges.concatenate(parts)
    return edges.take(edges.weight > 1e-6)


def _compute_pair_information(j: int, others: Array, levels: Array, weights: Array) -> Edges:
    """Return the edges from j to ``others``. ``weights`` is grid points × ``others`` × rows."""
    n = levels.shape[1]
    joint = weights @ levels.T / n
    point_masses, level_masses = joint.sum(axis=2), joint.sum(axis=0)
    observed_fraction = point_masses.sum(axis=0)
    information = xlogy(joint, joint).sum(axis=(0, 2)) + xlogy(observed_fraction, observed_fraction)
    point_terms = xlogy(point_masses, point_masses).sum(axis=0)
    information -= point_terms + xlogy(level_masses, level_masses).sum(axis=1)
    degrees_of_freedom = _compute_degrees_of_freedom(weights) * _compute_degrees_of_freedom(levels)
    bias = np.maximum(degrees_of_freedom, 0) / (2 * n)
    return Edges(np.minimum(j, others), np.maximum(j, others), information - bias)


def _compute_degrees_of_freedom(weights: Array) -> Array:
    """Return k − 1 for k levels, and less for the overlapping points of a kernel's grid."""
    ratios = np.square(weights).sum(axis=-1) / np.maximum(weights.sum(axis=-1), 1e-9)
    return ratios.sum(axis=0) - 1


def compute_held_out_gains(training: Memberships, held_out: Memberships, edges: Edges) -> Array:
    """Return each edge's held-out log density ratio, from a table shrunk towards independence."""
    gains = np.zeros(len(edges.weight))
    for index, (j, k) in enumerate(zip(edges.first, edges.second, strict=True)):
        first, second = training.compute_column(j), training.compute_column(k)
        joint = first @ second.T
        expected = np.outer(joint.sum(axis=1), joint.sum(axis=0)) / max(joint.sum(), 1)
        ratios = (joint + 1) / (expected + 1)
        ratios *= max(expected.sum(), 1e-9) / max((ratios * expected).sum(), 1e-9)
        first, second = held_out.compute_column(j), held_out.compute_column(k)
        row_ratios = (first * (ratios @ second)).sum(axis=0)
        gains[index] = np.log(row_ratios[row_ratios > 0]).sum()
    return gains
