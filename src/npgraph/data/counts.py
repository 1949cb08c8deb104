"""Detect a table of counts or proportions, and find the value of one count in each row."""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.data.dataset import Dataset
from npgraph.runtime import kernel, map_threads, split_range, stream_threads

_MIN_COLUMN_COUNT = 20  # Fewer columns cannot show a row's depth apart from their own values.
_PROBE_ROW_COUNT = 16
_TOTAL_TOLERANCE = 1e-3
_MIN_TAIL_RATIO = 5.0  # a column's maximum over its mean
_MIN_TYPICAL_SHARE = 0.25
_MIN_MAXIMUM, _MIN_MAXIMUM_RATIO = 6.0, 1.4  # at the 95th percentile, and that over the 60th
_MAX_UNDERDISPERSION = 4.0  # standard errors below the Poisson variance
_MIN_DEPTH_VARIANCE_SHARE = 1 / 16  # of the totals' relative variance
_LATTICE_TOLERANCE, _LATTICE_EXTENT = 0.2, 20  # in counts. Rounding spoils larger multiples.
_MAX_TOTAL = 1e8  # counts in a row
_CELLS_PER_TASK = 2**22


class _ColumnMoments(NamedTuple):
    """By column. All are 0 for a column with a negative or fractional value."""

    sizes: Array
    sums: Array
    squares: Array
    maxima: Array
    zero_counts: Array
    one_counts: Array


class _RowSums(NamedTuple):
    totals: Array
    has_negative: bool
    has_fraction: bool
    has_one: bool


def split_columns(dataset: Dataset, indices: Array) -> list[slice]:
    """Return blocks of ``indices`` whose columns are small enough to copy."""
    return split_range(len(indices), dataset.split_columns()[0].stop)


def find_count_columns(dataset: Dataset) -> Array:
    """Return their indices, or none unless the table shows what ratings and measurements cannot.

    That is rows with one total; or whole numbers from 0 and 1 up, with long tails and no ceiling.
    """
    if dataset.d < _MIN_COLUMN_COUNT:
        return np.arange(0)
    head = np.nan_to_num(np.asarray(dataset.values[:_PROBE_ROW_COUNT], float))
    is_eligible = head.min(axis=0) >= 0
    if dataset.levels:
        is_eligible &= [name not in dataset.levels for name in dataset.names]
    indices = np.flatnonzero(is_eligible)
    if len(indices) >= _MIN_COLUMN_COUNT and _has_constant_total(head[:, indices].sum(axis=1)):
        sums = _sum_rows(dataset, indices)
        if _has_constant_total(sums.totals) and not sums.has_negative and sums.has_fraction:
            return indices
    indices = np.flatnonzero(is_eligible & (head == head.round()).all(axis=0))
    if len(indices) >= _MIN_COLUMN_COUNT:
        indices = _select_counts(dataset, indices)
    return indices if len(indices) >= _MIN_COLUMN_COUNT else np.arange(0)


def _has_constant_total(totals: Array) -> bool:
    return bool(np.ptp(totals) < _TOTAL_TOLERANCE * totals.mean())


def _select_counts(dataset: Dataset, indices: Array) -> Array:
    table = np.zeros((len(indices), len(_ColumnMoments._fields)))
    map_threads(
        lambda part: _compute_column_moments(dataset.read_columns(indices[part]), table[part]),
        split_columns(dataset, indices),
    )
    indices, moments = indices[table.any(axis=1)], _ColumnMoments(*table[table.any(axis=1)].T)
    means = moments.sums / moments.sizes
    is_typical = (moments.zero_counts > 0) & (moments.one_counts > 0)
    is_typical &= moments.maxima > _MIN_TAIL_RATIO * means
    if is_typical.sum() < max(_MIN_COLUMN_COUNT / 2, _MIN_TYPICAL_SHARE * len(indices)):
        return np.arange(0)
    middle, high = np.quantile(moments.maxima, [0.6, 0.95])
    if high < max(_MIN_MAXIMUM, _MIN_MAXIMUM_RATIO * middle):
        return np.arange(0)
    dispersions = moments.squares / moments.sums - means
    is_count = dispersions > 1 - _MAX_UNDERDISPERSION * np.sqrt(2 / moments.sizes)
    if not moments.zero_counts.all():  # A count varies at least as depth does, and an age does not.
        totals = _sum_rows(dataset, indices[is_typical]).totals
        is_varied = (
            dispersions / means > _MIN_DEPTH_VARIANCE_SHARE * totals.var() / totals.mean() ** 2
        )
        is_count &= is_varied | (moments.zero_counts > 0)
    return indices[is_count]


@kernel
def _compute_column_moments(columns: Array, table: Array) -> None:
    """Put each column's `_ColumnMoments` in its row of ``table``, unless it is all zeros."""
    for j in range(len(columns)):
        size = total = square = maximum = zero_count = one_count = invalid_count = 0.0
        for cell in columns[j]:
            value = cell if cell == cell else 0.0
            size, total, square = size + (cell == cell), total + value, square + value * value
            zero_count, one_count = zero_count + (cell == 0), one_count + (cell == 1)
            maximum = max(maximum, value)
            invalid_count += (value < 0) | (value != np.floor(value))
        if total > 0 and not invalid_count:
            for index, value in enumerate((size, total, square, maximum, zero_count, one_count)):
                table[j, index] = value


def _sum_rows(dataset: Dataset, indices: Array) -> _RowSums:
    def sum_block(part: slice) -> tuple[Array, list[bool]]:
        values = dataset.read_columns(indices[part])
        values[np.isnan(values)] = 0
        tests = values < 0, values != np.floor(values), values == 1
        return values.sum(axis=0), [bool(test.any()) for test in tests]

    totals, flags = np.zeros(dataset.n), np.zeros(3, bool)
    for block_totals, block_flags in stream_threads(sum_block, split_columns(dataset, indices)):
        totals, flags = totals + block_totals, flags | block_flags
    return _RowSums(totals, *flags)


def compute_totals_and_units(dataset: Dataset, indices: Array) -> tuple[Array, Array]:
    """Return each row's total in counts, and the value of one count in it.

    That unit is 1, unless the rows were scaled. Then it is the least difference between a row's
    values, if they are multiples of that or none is 0; and otherwise its least value above 0.
    """
    sums = _sum_rows(dataset, indices)
    if sums.has_one and not sums.has_fraction:
        return sums.totals, np.ones(dataset.n)

    def compute_units(rows: slice) -> Array:
        values = np.sort(np.nan_to_num(np.asarray(dataset.values[rows][:, indices], float)))
        floors, steps = sums.totals[rows, None] / _MAX_TOTAL, np.diff(values, prepend=0)
        gaps = steps.min(axis=1, where=steps > floors, initial=1e300)
        multiples = np.minimum(values / gaps[:, None], _LATTICE_EXTENT)
        is_lattice = np.abs(multiples - multiples.round()).max(axis=1) < _LATTICE_TOLERANCE
        is_lattice &= np.count_nonzero(multiples % _LATTICE_EXTENT, axis=1) > 1
        minima = values.min(axis=1, where=values > floors, initial=1e300)
        return np.where(is_lattice | (values[:, 0] > 0), gaps, minima)

    parts = split_range(dataset.n, _CELLS_PER_TASK // dataset.d)
    units = np.concatenate(map_threads(compute_units, parts))
    return sums.totals / units, units
