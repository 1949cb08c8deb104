"""S stored as scores, from which any block is a matrix product and an elementwise map."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator, Index
from npgraph.linalg.pair_products import correlate_incomplete_pairs, correlate_pairs, correlate_sums
from npgraph.linalg.tiles import SINGLE_ERROR, Tiles
from npgraph.preprocessing.score_table import ScoreTable
from npgraph.preprocessing.ties import correct_for_ties
from npgraph.runtime import get_device, map_threads, split_range, stream_threads

_ROWS_PER_TASK = 2**14
_CELLS_PER_TASK = 2**23


@dataclass(frozen=True, eq=False)
class ScoreOperator(ScoreTable, CorrelationOperator):
    """S_jk is the correlation of two rows of ``scores``, through an increasing map."""

    approximation_error = SINGLE_ERROR

    @property
    def is_linear(self) -> bool:
        """Whether S is exactly the Gram matrix of the scores, and so positive semidefinite."""
        return self.observed is None and self.steps is None and not self.is_spearman

    @cached_property
    def single_precision_operator(self) -> ScoreOperator:
        return replace(self, scores=self.scores.astype(np.float32, copy=False))

    def get_block(self, rows: Index, columns: Index) -> Array:
        return self._compute_block(rows, columns, np.float64)

    def get_approximate_block(self, rows: Index, columns: Index) -> Array:
        return self.single_precision_operator._compute_block(rows, columns, np.float32)

    def build_tiles(self, allows_half: bool = False) -> Tiles:
        """Use the device only if S is linear, since the map from ties is a host kernel."""
        if not self.is_linear or get_device().is_host:
            return super().build_tiles()
        return Tiles.from_root(self.single_precision_operator.scores, allows_half)

    def get_pairs(self, first: Array, second: Array) -> Array:
        values = np.empty(len(first))

        def compute_pair_batch(part: slice) -> None:
            ends = first[part].astype(np.int32), second[part].astype(np.int32)
            if self.observed is None:
                correlate_pairs(self.scores, *ends, values[part])
            else:
                correlate_incomplete_pairs(self.scores, self.observed, *ends, values[part])
            values[part] = map_to_latent(self, values[part], *ends)

        map_threads(
            compute_pair_batch, split_range(len(first), _CELLS_PER_TASK // self.scores.shape[1])
        )
        return values

    def build_multiplier(self, rows: sparse.csr_array) -> Callable[[slice], Array]:
        if not self.is_linear or len(np.unique(rows.indices)) < rows.shape[0]:
            return super().build_multiplier(rows)
        combined = rows @ self.single_precision_operator.scores  # which then takes fewer products
        return lambda columns: combined @ self.single_precision_operator.scores[columns].T

    @property
    def root(self) -> Array | None:
        return self.scores if self.is_linear else None

    def _compute_block(self, rows: Index, columns: Index, dtype: type[np.floating]) -> Array:
        sums = self._compute_sums(rows, columns, dtype)
        if self.observed is not None:
            correlate_sums(*(part.reshape(-1) for part in sums))
        return _map_block(self, sums[0], rows, columns)

    def _compute_sums(self, rows: Index, columns: Index, dtype: type[np.floating]) -> list[Array]:
        """Return Σ x y and, with missing cells, Σ 1, Σ x, Σ y, Σ x², Σ y² over common rows."""

        def sum_rows(part: slice) -> list[Array]:
            x, y = (np.asarray(self.scores[index, part], dtype) for index in (rows, columns))
            factors = [(x, y)]
            if self.observed is not None:
                has_x, has_y = (self.observed[i, part].astype(dtype) for i in (rows, columns))
                factors += [(has_x, has_y), (x, has_y), (has_x, y), (x * x, has_y), (has_x, y * y)]
            return [one @ other.T for one, other in factors]

        parts = split_range(self.scores.shape[1], _ROWS_PER_TASK)
        terms = stream_threads(sum_rows, parts) if len(parts) > 1 else map(sum_rows, parts)
        return reduce(lambda sums, addends: [*map(np.add, sums, addends, strict=False)], terms)


def _map_block(operator: ScoreOperator, values: Array, rows: Index, columns: Index) -> Array:
    """Map a block of the scores' correlations to S, in place where possible."""
    nodes = np.arange(operator.d, dtype=np.int32)
    first, second = nodes[rows], nodes[columns]
    if operator.steps is not None and np.array_equal(first, second):  # It is symmetric.
        j, k = np.nonzero(np.tri(len(first), dtype=bool))
        values[j, k] = values[k, j] = map_to_latent(operator, values[j, k], first[j], first[k])
        return values
    if operator.steps is not None or operator.is_spearman:
        ends = first.repeat(len(second)), np.tile(second, len(first))
        return map_to_latent(operator, values.reshape(-1), *ends).reshape(values.shape)
    positions = np.full(operator.d, -1, np.int32)
    positions[second] = np.arange(len(second))
    on_diagonal = np.flatnonzero(positions[first] >= 0)
    values[on_diagonal, positions[first[on_diagonal]]] = 1
    return np.clip(values, -1, 1, out=values)


def map_to_latent(operator: ScoreOperator, values: Array, first: Array, second: Array) -> Array:
    if operator.is_spearman:
        values = 2 * np.sin(values * (np.pi / 6))
    if operator.steps is not None:
        ends = np.ascontiguousarray(first, np.int32), np.ascontiguousarray(second, np.int32)
        correct_for_ties(values, *ends, operator.steps)
    values[first == second] = 1
    return np.clip(values, -1, 1, out=values)
