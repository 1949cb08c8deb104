"""The weights by which the penalty varies between pairs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from npgraph.core import Array, Edges

# Stands for infinity, which would give NaN at a penalty of 0.
FORBIDDEN = 1e20


@dataclass(frozen=True, eq=False)
class PenaltyWeights:
    """Pair jk is penalised by λ · scale_j · scale_k · w_jk.

    w_jk is ``default`` except for the ``special`` pairs: 0 requires an edge, and
    `FORBIDDEN` excludes it.
    """

    scale: Array
    overrides: Edges = field(default_factory=Edges.build_empty)
    default: float = 1.0

    @classmethod
    def build_uniform(cls, d: int) -> PenaltyWeights:
        return cls(np.ones(d))

    @cached_property
    def is_uniform(self) -> bool:
        return (
            self.default == 1 and not len(self.overrides.weight) and bool((self.scale == 1).all())
        )

    def get_block(self, rows: Array, columns: Array) -> Array:
        """Return the multiples of λ for a block of pairs."""
        block = np.outer(self.scale[rows], self.scale[columns])
        if not len(self.overrides.weight):
            return block * self.default
        indices = np.full((2, len(self.scale)), -1)
        indices[0, rows], indices[1, columns] = np.arange(len(rows)), np.arange(len(columns))
        first, second, weight = self._symmetric_pairs
        is_inside = (indices[0, first] >= 0) & (indices[1, second] >= 0)
        cells = indices[0, first[is_inside]], indices[1, second[is_inside]]
        special = block[cells] * weight[is_inside]
        block *= self.default
        block[cells] = special
        return block

    def get_rows(self, rows: Array, columns: Array) -> Array:
        """Return `get_block`, or a single row of it if the weights are uniform."""
        return np.ones((1, len(columns))) if self.is_uniform else self.get_block(rows, columns)

    def get_pairs(self, first: Array, second: Array) -> Array:
        weights = np.full(len(first), self.default)
        if len(self.overrides.weight):
            special_keys, keys = (
                self._override_keys,
                Edges(first, second, weights).compute_keys(len(self.scale)),
            )
            indices = np.minimum(special_keys.searchsorted(keys), len(special_keys) - 1)
            is_special = special_keys[indices] == keys
            weights[is_special] = self._symmetric_pairs.weight[indices[is_special]]
        return weights * self.scale[first] * self.scale[second]

    @cached_property
    def _symmetric_pairs(self) -> Edges:
        """The special pairs as both jk and kj, sorted by key."""
        first, second, weight = self.overrides
        pairs = Edges.concatenate([self.overrides, Edges(second, first, weight)])
        return pairs.take(np.argsort(pairs.compute_keys(len(self.scale))))

    @cached_property
    def _override_keys(self) -> Array:
        return self._symmetric_pairs.compute_keys(len(self.scale))


def compute_effective_penalty(penalties: Array) -> Array:
    """Raise a penalty of 0 to 1e-15, which excludes forbidden pairs and affects no other."""
    return np.maximum(penalties, 1e-15)
