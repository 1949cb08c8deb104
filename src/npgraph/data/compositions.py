"""Assign columns to compositions, and keep other measurements out of them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from npgraph.core import Array, Finding, FindingKind, Name, match_names
from npgraph.core.names import convert_to_names, is_collection
from npgraph.data.counts import split_columns
from npgraph.data.dataset import Dataset
from npgraph.data.sparse_table import compute_extremes

_MIN_DEPTH_VARIANCE_SHARE = 0.25  # of log depth's variance, which every count includes
_MAX_UNDERDISPERSION = 4.0  # standard errors below the Poisson variance
_MAX_RATING = 10  # A rating often equals its maximum, and a small count seldom does.


def parse_compositions(argument: Any) -> list[list[Name]] | None:
    """Return each composition's names or patterns; or None if the columns must be detected."""
    if argument is None or isinstance(argument, bool | np.bool_):
        return None if argument else []
    items = [*argument] if is_collection(argument) else [argument]
    is_list = [is_collection(item) for item in items]
    if not isinstance(argument, Iterable) or any(is_list) != all(is_list) or not items:
        raise ValueError(
            f"compositional must be True or False, a list of names, or several; got {argument!r}."
        )
    return [convert_to_names(item) for item in items] if all(is_list) else [items]


def assign_parts(dataset: Dataset, compositions: list[list[Name]] | None) -> Dataset:
    if compositions is None:
        is_part = _find_parts(dataset)
        groups = [np.flatnonzero(is_part).tolist()]
        if measurements := [dataset.names[j] for j in np.flatnonzero(~is_part)]:
            dataset = dataset.add_findings(
                Finding(FindingKind.NON_COMPOSITIONAL_COLUMNS, columns=measurements)
            )
    else:
        groups = [match_names(names, dataset.names, "compositional") for names in compositions]
    indices, counts = np.unique([j for group in groups for j in group], return_counts=True)
    for j in indices[counts > 1]:
        raise ValueError(f"Column {dataset.names[j]!r} is in two compositions. Drop it from one.")
    for group in groups:
        _check_counts(dataset.take_columns(np.array(group, int)))
    return replace(dataset, parts=tuple(tuple(dataset.names[j] for j in group) for group in groups))


def _check_counts(counts: Dataset) -> None:
    for name in counts.levels.keys() & counts.names:
        raise ValueError(f"Column {name!r} holds no counts. Drop it from compositional.")
    if counts.count_cells(lambda values: values < 0):
        column = int(np.argmax(compute_extremes(counts.values)[0] < 0))
        row = int(np.argmax(counts.values[:, column] < 0))
        raise ValueError(
            f"compositional needs counts or proportions, but column {counts.names[column]!r} is "
            f"negative in row {row + 1}. Give the table as it was before any transform, or name "
            "the columns that are counts."
        )
    if counts.d < 2:
        raise ValueError("A composition needs two or more columns of counts. Name them.")


def _read_blocks(dataset: Dataset, indices: Array) -> Iterator[Array]:
    """Yield blocks of these columns, transposed, with 0 for a missing cell."""
    for part in split_columns(dataset, indices):
        yield np.nan_to_num(dataset.read_columns(indices[part]), copy=False)


def _compute_column_statistics(
    dataset: Dataset, indices: Array, compute_statistics: Callable[[Array], Any]
) -> Array:
    """Return one row for each statistic of the columns at ``indices``."""
    return np.hstack(
        [np.array(compute_statistics(block), float) for block in _read_blocks(dataset, indices)]
    )


def _sum_rows(dataset: Dataset, indices: Array, transform: Callable = np.asarray) -> Array:
    sums = (transform(block).sum(axis=0) for block in _read_blocks(dataset, indices))
    return sum(sums, np.zeros(dataset.n))


def _find_parts(dataset: Dataset) -> Array:
    """Return the columns with a fixed total; or else all but the measurements at either end."""
    low, high, fraction_counts = _compute_column_statistics(
        dataset,
        np.arange(dataset.d),
        lambda block: (block.min(axis=1), block.max(axis=1), (block != block.round()).sum(axis=1)),
    )
    magnitudes = np.maximum(-low, high)
    is_numeric = np.array([name not in dataset.levels for name in dataset.names])
    is_integer, is_used = is_numeric & (fraction_counts == 0), is_numeric & (magnitudes > 0)
    are_counts = 2 * (is_integer & is_used).sum() > is_used.sum()
    is_part = (is_integer if are_counts else is_numeric).copy()
    if len(indices := np.flatnonzero(is_part)) < 3:
        return is_part
    if (closed_indices := _find_fixed_total(dataset, indices)) is not None:
        return np.isin(np.arange(dataset.d), closed_indices)
    is_eligible, is_small = is_part.copy(), is_part & (magnitudes <= 1)
    if are_counts and low[indices].min() >= 0:
        is_part[indices] = _find_depth_dependent_columns(dataset, indices)
    elif 2 * is_small.sum() > is_part.sum():
        totals = _sum_rows(dataset, np.flatnonzero(is_small))
        is_part = is_small if totals.max() < 1.01 and np.median(totals) > 0.5 else is_part
    # A rare or stable taxon resembles a measurement, but lies among the parts or is named as one.
    stems = np.array([re.sub(r"\d+", "0", str(name)) for name in dataset.names])
    is_between = (is_part.cumsum() > 0) & (is_part[::-1].cumsum()[::-1] > 0)
    return is_eligible & (is_between | np.isin(stems, stems[is_part]))


def _find_fixed_total(dataset: Dataset, indices: Array) -> Array | None:
    """Return a prefix or suffix of ``indices`` whose row totals are constant, if any."""
    for order in (indices, indices[::-1]):
        totals, is_fixed = np.zeros((1, dataset.n)), []
        for block in _read_blocks(dataset, order):
            totals = totals[-1] + block.cumsum(axis=0)
            is_fixed += (np.ptp(totals, axis=1) < 0.005 * totals.mean(axis=1)).tolist()
        if any(is_fixed[len(order) // 2 :]):
            return order[: np.flatnonzero(is_fixed)[-1] + 1]
    return None


def _find_depth_dependent_columns(dataset: Dataset, indices: Array) -> Array:
    """Return a mask of likely counts. A column with zeros is one, unless underdispersed."""

    def compute_statistics(block: Array) -> tuple[Array, ...]:
        high, is_positive = block.max(axis=1), block > 0
        return (
            block.min(axis=1),
            high,
            block.min(axis=1, where=is_positive, initial=np.inf),
            np.mean(block == high[:, None], axis=1),
            block.var(axis=1) / np.maximum(block.mean(axis=1), 1e-300),
            np.log(np.where(is_positive, block, 1)).var(axis=1),
        )

    low, high, min_counts, top_shares, dispersions, log_variances = _compute_column_statistics(
        dataset, indices, compute_statistics
    )
    has_no_zeros, unit = low > 0, min_counts.min()
    is_count = dispersions > 1 - _MAX_UNDERDISPERSION * (2 / dataset.n) ** 0.5
    is_scale = (high <= _MAX_RATING) & (top_shares > 0.12)
    may_be_rare = ~has_no_zeros & ((high == 0) | (is_count & ~is_scale))
    if 2 * np.count_nonzero(may_be_rare) < np.count_nonzero(~has_no_zeros) > len(has_no_zeros) / 2:
        may_be_rare = ~has_no_zeros  # The table is made of such columns.
    totals = np.log(np.maximum(_sum_rows(dataset, indices), unit))
    depth = _sum_rows(dataset, indices, lambda block: np.log(block + unit)) / len(indices)
    min_variance = _MIN_DEPTH_VARIANCE_SHARE * min(totals.var(), depth.var())
    return may_be_rare | (has_no_zeros & (log_variances >= min_variance))
