"""Read access to a correlation matrix S, whether it is stored or computed on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.linalg.gathering import GatheredBlocks, gather_sets
from npgraph.linalg.tiles import HOST_TILE_SHAPE, Stripe, Tiles
from npgraph.runtime import require_memory

Index = slice | Array

# Above this many variables S stays as scores, and no d × d matrix is formed unless one is needed.
MAX_DENSE_SIZE = 5000

_DOUBLE_TILE_SHAPE = 256, 256


class CorrelationOperator(ABC):
    """Read access to a d × d correlation matrix."""

    approximation_error = 0.0  # bounds the error in an entry of `get_approximate_block`

    @property
    def is_dense(self) -> bool:
        """Whether the whole matrix is stored, so that kernels can read it directly."""
        return False

    @property
    @abstractmethod
    def d(self) -> int: ...

    @abstractmethod
    def get_block(self, rows: Index, columns: Index) -> Array:
        """Return S[rows, columns], which the caller must not modify."""

    @abstractmethod
    def get_pairs(self, first: Array, second: Array) -> Array:
        """Return the entries S[first[i], second[i]]."""

    def to_dense(self, purpose: str = "The correlation matrix", remedy: str = "") -> Array:
        """Return the whole matrix, or raise a ValueError naming ``purpose`` if it is too large."""
        require_memory(8 * self.d**2, f"{purpose} for {self.d:,} variables", remedy)
        return self._fill_matrix(self.get_block, np.float64, _DOUBLE_TILE_SHAPE)

    def copy_to_single_precision(self) -> Array:
        """Return the whole matrix in single precision, as a new array."""
        require_memory(4 * self.d**2, f"The correlation matrix for {self.d:,} variables", "")
        return self._fill_matrix(self.get_approximate_block, np.float32, HOST_TILE_SHAPE)

    def materialise(self) -> CorrelationOperator:
        """Return a dense operator, or this one if d exceeds `MAX_DENSE_SIZE`."""
        if self.is_dense or self.d > MAX_DENSE_SIZE:
            return self
        return DenseOperator(self.to_dense(), self.root)

    def get_approximate_block(self, rows: Index, columns: Index) -> Array:
        """Return `get_block` to within ``approximation_error``, where that is faster."""
        return self.get_block(rows, columns)

    def build_tiles(self, allows_half: bool = False) -> Tiles:
        """Return the tiles of `get_approximate_block`. Exact ones are computed locally."""
        tile_factory = partial(partial, self.get_approximate_block)
        error, shape = self.approximation_error, (self.d, self.d)
        return Tiles(tile_factory, shape, HOST_TILE_SHAPE, is_local=not error, error=error)

    def build_multiplier(self, rows: sparse.csr_array) -> Callable[[slice], Array]:
        """Return a function from ``columns`` to the approximate product rows @ S[:, columns]."""
        used_columns = np.unique(rows.indices)
        compact_rows = rows[:, used_columns]
        return lambda columns: compact_rows @ self.get_approximate_block(used_columns, columns)

    @property
    def root(self) -> Array | None:
        """Scores whose Gram matrix is exactly S, if there are any."""
        return None

    def gather_blocks(
        self, set_count: int, build_sets: Callable[[], sparse.csr_array]
    ) -> GatheredBlocks:
        """Yield batches of sets as (slice of sets, variables covering them, S on the variables).

        An entry is valid only if some set contains both of its variables.
        """
        if self.is_dense:
            return iter([(slice(0, set_count), np.arange(self.d), self.to_dense())])
        return gather_sets(build_sets(), self.get_pairs, self.get_block)

    def _fill_matrix(
        self, get_block: Callable[[Index, Index], Array], dtype: type, tile_shape: tuple[int, int]
    ) -> Array:
        if self.d <= tile_shape[0]:
            matrix = get_block(slice(None), slice(None))
            return (matrix + matrix.T) / 2
        matrix = np.empty((self.d, self.d), dtype)

        def fill_stripe(rows: slice, stripe: Stripe) -> None:
            for columns, values in stripe:
                matrix[rows, columns] = values if rows != columns else (values + values.T) / 2
                matrix[columns, rows] = matrix[rows, columns].T

        tiles = Tiles(partial(partial, get_block), matrix.shape, tile_shape, is_local=True)
        tiles.reduce(fill_stripe, "Correlations")
        return matrix


@dataclass(frozen=True, eq=False)
class DenseOperator(CorrelationOperator):
    """S stored as a d × d array."""

    matrix: Array
    root: Array | None = None

    @property
    def d(self) -> int:
        return len(self.matrix)

    @property
    def is_dense(self) -> bool:
        return True

    def get_block(self, rows: Index, columns: Index) -> Array:
        if isinstance(rows, slice) or isinstance(columns, slice):
            return self.matrix[rows, columns]
        if 8 * len(columns) < self.d:
            return self.matrix[np.ix_(rows, columns)]
        return self.matrix.take(rows, axis=0).take(columns, axis=1)

    def get_pairs(self, first: Array, second: Array) -> Array:
        return self.matrix[first, second]

    def to_dense(self, purpose: str = "The correlation matrix", remedy: str = "") -> Array:
        return self.matrix
