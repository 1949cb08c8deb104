"""Weighted pairs of nodes as three arrays: the edge format of every solver, test and graph."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from npgraph.core.arrays import Array


class Edges(NamedTuple):
    """Each edge once, as node indices with ``first < second``, unless the edges are directed."""

    first: Array
    second: Array
    weight: Array

    @classmethod
    def build_empty(cls) -> Edges:
        return cls.allocate(0)

    @classmethod
    def allocate(cls, capacity: int) -> Edges:
        """Return uninitialised arrays for a kernel to fill."""
        return cls(np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity))

    @classmethod
    def concatenate(cls, parts: list[Edges]) -> Edges:
        return cls(*map(np.concatenate, zip(cls.build_empty(), *parts, strict=True)))

    def take(self, selection: Array | slice) -> Edges:
        return Edges(self.first[selection], self.second[selection], self.weight[selection])

    def renumber_nodes(self, indices: Array) -> Edges:
        """Return the same edges with node j renumbered to ``indices[j]``."""
        ends = indices[self.first], indices[self.second]
        return Edges(np.minimum(*ends), np.maximum(*ends), self.weight)

    def restrict_to(self, nodes: Array, d: int) -> Edges:
        """Return the subgraph on ``nodes``, renumbered by index in ``nodes``."""
        indices = np.full(d, -1, np.int32)
        indices[nodes] = np.arange(len(nodes))
        edges = self.renumber_nodes(indices)
        return edges.take(edges.first >= 0)

    def find_incident_edges(self, nodes: Array) -> Array:
        """Return a mask of the edges that have an endpoint in ``nodes``."""
        if not len(nodes):
            return np.zeros(len(self.first), bool)
        return np.isin(self.first, nodes) | np.isin(self.second, nodes)

    def drop_duplicates(self, d: int) -> Edges:
        """Return each pair once, sorted by index, with the weight of its first occurrence."""
        return self.take(np.unique(self.compute_keys(d), return_index=True)[1])

    def compute_keys(self, d: int) -> Array:
        """Return one integer for each pair, for set operations."""
        return self.first.astype(np.int64) * d + self.second

    def to_matrix(self, d: int, is_directed: bool = False) -> sparse.csr_array:
        """Return the d × d weight matrix: symmetric, or from rows to columns if directed."""
        if is_directed:
            return sparse.csr_array((self.weight, self[:2]), shape=(d, d))
        ends = np.concatenate([self.first, self.second]), np.concatenate([self.second, self.first])
        return sparse.csr_array((np.tile(self.weight, 2), ends), shape=(d, d))
