"""The count of each pair's edges over resamples."""

import numpy as np

from npgraph.core import Array, Edges


class EdgeCounter:
    """The number of graphs in which each pair is an edge, stored only for pairs that occur."""

    def __init__(self, d: int) -> None:
        self.d, self.graph_count = d, 0
        self._keys: Array = np.zeros(0, np.int64)
        self._counts: Array = np.zeros(0)
        self._pending: list[Array] = []

    def add_graph(self, edges: Edges) -> None:
        self._pending.append(edges.compute_keys(self.d))
        self.graph_count += 1
        if sum(map(len, self._pending)) > max(2**14, len(self._keys)):
            self._merge_pending_keys()

    def get_keys(self) -> Array:
        """Return the sorted keys of the pairs that have occurred."""
        self._merge_pending_keys()
        return self._keys

    def compute_frequencies(self, keys: Array) -> Array:
        indices = self.get_keys().searchsorted(keys)
        is_seen = np.append(self._keys, -1)[indices] == keys
        return np.append(self._counts, 0)[indices] * is_seen / self.graph_count

    def _merge_pending_keys(self) -> None:
        if self._pending:
            all_keys = np.concatenate([self._keys, *self._pending])
            keys, indices = np.unique(all_keys, return_inverse=True)
            counts = np.append(self._counts, np.ones(len(indices) - len(self._counts)))
            self._keys, self._counts, self._pending = keys, np.bincount(indices, counts), []
