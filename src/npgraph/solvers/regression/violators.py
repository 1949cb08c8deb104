"""For each regression, find the non-candidate variables that most violate its KKT conditions.

A row of ``residuals`` is e_j − b, whose product with S is the gradient. Variable k is a violator if
that exceeds bound × scale_k. Those in ``candidates`` are skipped, and ``max_count`` are kept.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator
from npgraph.runtime import check_cancelled, inner_kernel, kernel, split_range

_TILE_WIDTH = 1024


class _SparseRows(NamedTuple):
    """A matrix in compressed sparse rows, in a form that kernels accept."""

    starts: Array
    columns: Array
    values: Array


class ViolatorSearch(NamedTuple):
    """The regressions to check. The first three fields have a row for each."""

    residuals: sparse.csr_array
    candidates: sparse.csr_array
    bounds: Array
    scale: Array
    max_count: int

    def scan_operator(self, operator: CorrelationOperator) -> sparse.csr_array:
        """Scan all variables in single precision, counting those within its error of a bound."""
        error = operator.approximation_error * abs(self.residuals).sum(axis=1)
        excess = np.repeat(-error[:, None], self.max_count, axis=1).astype(np.float32)
        largest, by_column = _Violators(np.full(excess.shape, -1), excess), self.candidates.tocsc()
        multiply = operator.build_multiplier(self.residuals.astype(np.float32))
        for columns in split_range(operator.d, _TILE_WIDTH):
            check_cancelled()
            tile, offsets = multiply(columns), by_column.indptr[columns.start : columns.stop + 1]
            tile_columns = np.repeat(np.arange(tile.shape[1]), np.diff(offsets))
            tile[by_column.indices[offsets[0] : offsets[-1]], tile_columns] = np.nan
            _scan_tile(tile, np.r_[columns], self.bounds, self.scale[columns], largest)
        return self._build_result(largest)

    def scan_entries(self, correlations: sparse.csr_array) -> sparse.csr_array:
        """Scan as if S were 0 outside the entries of ``correlations``."""
        shape = len(self.bounds), self.max_count
        largest = _Violators(np.full(shape, -1), np.zeros(shape, np.float32))
        matrix, residuals, candidates = map(_unpack_rows, (correlations, *self[:2]))
        _scan_sparse_rows(matrix, residuals, candidates, self.bounds, self.scale, largest)
        return self._build_result(largest)

    def _build_result(self, largest: _Violators) -> sparse.csr_array:
        rows, slots = np.nonzero(largest.indices >= 0)
        return build_indicator(
            rows, largest.indices[rows, slots], len(self.scale), len(self.bounds)
        )


class _Violators(NamedTuple):
    """The largest violators so far, with a row for each regression."""

    indices: Array  # −1 in an unused slot
    excess: Array


def build_indicator(rows: Array, columns: Array, width: int, height: int = 0) -> sparse.csr_array:
    shape = height or len(rows), width
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def _unpack_rows(matrix: sparse.csr_array) -> _SparseRows:
    starts, columns = np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int64)
    return _SparseRows(starts, columns, np.asarray(matrix.data, float))


@kernel
def _scan_tile(
    tile: Array, columns: Array, bounds: Array, scale: Array, largest: _Violators
) -> None:
    for row in range(len(tile)):
        _update_violators(tile[row], columns, bounds[row], scale, largest, row)


@kernel
def _scan_sparse_rows(
    correlations: _SparseRows,
    residuals: _SparseRows,
    candidates: _SparseRows,
    bounds: Array,
    scale: Array,
    largest: _Violators,
) -> None:
    d = len(scale)
    indices, columns = np.full(d, -1), np.empty(d, np.int64)
    gradient, scales = np.empty(d, np.float32), np.empty(d, np.float32)
    for row in range(len(bounds)):
        count = 0
        for term in range(residuals.starts[row], residuals.starts[row + 1]):
            member = residuals.columns[term]
            for entry in range(correlations.starts[member], correlations.starts[member + 1]):
                k = correlations.columns[entry]
                if indices[k] < 0:
                    indices[k], columns[count] = count, k
                    gradient[count], scales[count] = 0, scale[k]
                    count += 1
                gradient[indices[k]] += residuals.values[term] * correlations.values[entry]
        for k in candidates.columns[candidates.starts[row] : candidates.starts[row + 1]]:
            if indices[k] >= 0:
                gradient[indices[k]] = np.nan
        _update_violators(gradient[:count], columns, bounds[row], scales, largest, row)
        for k in columns[:count]:
            indices[k] = -1


@inner_kernel
def _update_violators(
    gradient: Array, columns: Array, bound: float, scale: Array, largest: _Violators, row: int
) -> None:
    """Replace the smallest violations in a ``row`` of ``largest`` by any larger ones."""
    violators, excess = largest.indices[row], largest.excess[row]
    slot = excess.argmin()
    min_excess, count = excess[slot], 0
    for k in range(len(gradient)):
        count += abs(gradient[k]) - bound * scale[k] > min_excess
    for k in range(len(gradient) if count else 0):
        violation = abs(gradient[k]) - bound * scale[k]
        if violation > min_excess:
            excess[slot], violators[slot] = violation, columns[k]
            slot = excess.argmin()
            min_excess = excess[slot]
