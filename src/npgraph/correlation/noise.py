"""The sampling variance of S, shared by screens, tests and likelihoods.

Under independence S_jk has variance 1 / (n R_j R_k o_jk), for reliabilities R and overlap o.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from npgraph.core import Array
from npgraph.core.statistics import shrink_estimate
from npgraph.preprocessing.rows.treatment import RowSummary
from npgraph.runtime import kernel, split_range

# The squared correlation of a normal variable with its rank: what Spearman and Kendall keep of it.
RANK_SIGNAL = 3 / np.pi
_DEPTH_ERROR = 0.5  # of the correlation that estimating the depths removes
_MOMENT_ERRORS = np.array([0.125, 0.3])  # those of a normal sample of 300 or so


@dataclass(frozen=True, eq=False)
class SamplingNoise:
    """The parameters of each entry's variance."""

    n: float  # the effective sample size
    reliability: Array  # R_j = a_j1² × the share of rows observed
    observed: Array | None = None  # d × n, or None if no cell is missing
    moments: Array | None = None  # d × 2: the skewness and the excess kurtosis of the scores
    spectra: Array | None = None  # see `RowSummary`
    scale_inflation: float = 1.0  # pooled, and already in n
    inflations: Array | None = None  # by column, F such that a pair's own is 1 + F_j · F_k

    @classmethod
    def from_rows(
        cls, rows: RowSummary, signal: Array, observed: Array | None, moments: Array
    ) -> SamplingNoise:
        """Build it from ``signal``: a_j1², the latent normal's share of each column's variance."""
        if observed is not None:
            signal = signal * np.maximum(observed.mean(axis=1), 1 / observed.shape[1])
        inflations = None if rows.scale_loadings is None else rows.scale_loadings[:, None]
        n = rows.effective_size
        return cls(n, signal, observed, moments, rows.spectra, rows.scale_inflation, inflations)

    def take(self, nodes: Array) -> SamplingNoise:
        arrays: dict[str, Any] = {
            key: v[nodes] for key, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays)

    def compute_variance_inflation(self, first: Array, second: Array) -> Array:
        """Return each pair's variance, over that of complete and untied columns."""
        share = self.compute_overlap(first, second) / self.compute_serial_inflation(first, second)
        share *= self.reliability[first] * self.reliability[second]
        return 1 / np.maximum(share, 1 / self.n)

    def compute_overlap(self, first: Array, second: Array) -> Array:
        """Return each pair's common rows, over those that independent missingness implies."""
        overlap = np.ones(len(first))
        if self.observed is not None:
            n = self.observed.shape[1]
            share, bits = self.observed.mean(axis=1), np.packbits(self.observed, axis=1)
            for part in split_range(len(first), 2**24 // n):
                j, k = first[part], second[part]
                common = np.bitwise_count(bits[j] & bits[k]).sum(axis=1)
                overlap[part] = common / np.maximum(n * share[j] * share[k], 1e-12)
        return overlap

    def compute_serial_inflation(self, first: Array, second: Array) -> Array | float:
        """Return the factor by which a pair's own serial dependence raises its variance."""
        if self.spectra is None:
            return 1.0
        return np.maximum(np.einsum("pb,pb->p", self.spectra[first], self.spectra[second]), 1)

    def compute_pair_inflation(self, first: Array, second: Array) -> Array | float:
        """Return each pair's inflation from row scales and depths, over the pooled factor."""
        if self.inflations is None:
            return 1.0
        products = np.einsum("pf,pf->p", self.inflations[first], self.inflations[second])
        return (1 + products) / self.scale_inflation

    def add_depth_error(self, compositions: Array) -> SamplingNoise:
        """Allow for error in the depths, which reaches every pair and does not fall with n.

        ``compositions`` has each column's composition, or −1.
        """
        groups = np.pad(compositions + 1, (0, len(self.reliability) - len(compositions)))
        shares = self.reliability / np.bincount(groups, self.reliability)[groups] * (groups > 0)
        existing = [] if self.inflations is None else [self.inflations]
        features = np.column_stack([*existing, _DEPTH_ERROR * math.sqrt(self.n) * shares])
        return replace(self, inflations=features)


def compute_moments(scores: Array) -> Array:
    """Return the skewness and excess kurtosis of rows of unit length, shrunk to 0."""
    moments = np.empty((len(scores), 2))
    _fill_moments(scores, moments)
    return shrink_estimate(np.maximum(moments, [-np.inf, 0]), _MOMENT_ERRORS)


@kernel
def _fill_moments(scores: Array, moments: Array) -> None:
    n = scores.shape[1]
    for j in range(len(scores)):
        third = fourth = 0.0
        for i in range(n):
            square = np.float64(scores[j, i]) * scores[j, i]
            third, fourth = third + square * scores[j, i], fourth + square * square
        moments[j, 0], moments[j, 1] = third * math.sqrt(n), fourth * n - 3
