"""Ranks with ties and missing cells, which are all that the nonparanormal model uses."""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.runtime import kernel

_MIN_PARTITION_LENGTH = 1000  # rows


class Ranks(NamedTuple):
    """Each cell's rank interval in its column. Arrays hold one column in each row."""

    below: Array  # observed cells that are smaller; 0 for a missing cell
    up_to: Array  # observed cells that are smaller or equal; 0 for a missing cell
    observed: Array  # per column, the cells that are not missing
    levels: Array  # per column, the distinct values

    def compute_midranks(self) -> Array:
        """Return ranks from 1, averaged over ties, with NaN for missing cells."""
        return np.where(self.up_to > 0, (self.below + self.up_to + 1) / 2, np.nan)


def compute_ranks(columns: Array) -> Ranks:
    """Rank each row of ``columns``, as given by `Dataset.read_columns`."""
    # NumPy's vectorised sort falls back to a slow one if the input has NaN.
    keys = np.fmin(columns, np.inf) if np.isnan(columns).any() else columns
    cells, per_column = np.zeros((2, *keys.shape), np.int32), np.zeros((2, len(keys)), np.int64)
    ranks = Ranks(*cells, *per_column)
    _count_runs(keys, _sort_cells(keys), *ranks)
    return ranks


def _sort_cells(keys: Array) -> Array:
    """Argsort each row. Ties at the minimum are partitioned off first, as they slow the sort."""
    if (
        keys.shape[1] < _MIN_PARTITION_LENGTH
        or not len(keys)
        or np.mean(
            keys[:, :_MIN_PARTITION_LENGTH] == keys[:, :_MIN_PARTITION_LENGTH].min(axis=1)[:, None]
        )
        < 0.3
    ):
        return np.argsort(keys, axis=1)
    order = np.empty(keys.shape, np.intp)
    for row, row_order in zip(keys, order, strict=True):
        above = np.flatnonzero(is_above := row > row.min())
        np.concatenate([np.flatnonzero(~is_above), above[np.argsort(row[above])]], out=row_order)
    return order


@kernel
def _count_runs(
    keys: Array, order: Array, below: Array, up_to: Array, observed: Array, levels: Array
) -> None:
    n = keys.shape[1]
    for j in range(len(keys)):
        start = 0
        while start < n and keys[j, order[j, start]] < np.inf:
            stop = start + 1
            while stop < n and keys[j, order[j, stop]] == keys[j, order[j, start]]:
                stop += 1
            for position in range(start, stop):
                below[j, order[j, position]] = start
                up_to[j, order[j, position]] = stop
            levels[j] += 1
            start = stop
        observed[j] = start
