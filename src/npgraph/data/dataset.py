"""The validated table that every later stage reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from npgraph.core import Array, ExclusionReason, Exclusions, Finding, FindingKind, Name
from npgraph.data.rows import RowStructure
from npgraph.data.sparse_table import LARGE_CELL_COUNT, SparseTable
from npgraph.runtime import split_range

_CELLS_PER_BLOCK = 2**18
_MIN_ROW_COUNT = 3


class Covariates(NamedTuple):
    """The columns to condition on."""

    values: Array  # n × c, complete; level codes where categorical
    is_categorical: tuple[bool, ...]
    names: tuple[Name, ...]


class Depths(NamedTuple):
    """The sequencing depths of one composition. The first two fields have one entry a row."""

    log_depths: Array
    units: Array  # the value of one count
    prior: Array  # over its columns' σ

    def take_rows(self, rows: Array) -> Depths:
        return self._replace(log_depths=self.log_depths[rows], units=self.units[rows])


@dataclass(frozen=True)
class Dataset:
    """n rows of d numeric variables.

    ``values`` may be the user's own array, in any layout and perhaps read-only: never write to it.
    It may also be a `SparseTable`.
    """

    values: Array  # n × d; NaN marks a missing cell, and nothing is infinite
    names: tuple[Name, ...]
    excluded: Exclusions = field(default_factory=dict)  # not variables, with the reason
    covariates: Covariates | None = None
    levels: Mapping[Name, list[Any]] = field(default_factory=dict)  # what words' codes stand for
    nominal: frozenset[Name] = frozenset()  # whose codes have no order
    parts: tuple[tuple[Name, ...], ...] = ()  # of each composition
    depths: tuple[Depths, ...] = ()  # of each composition, once they are estimated
    selected_on: tuple[Name, ...] = ()  # The rows were selected on the sum of these columns.
    rows: RowStructure = field(default_factory=RowStructure)
    findings: tuple[Finding, ...] = ()

    @property
    def n(self) -> int:
        return self.values.shape[0]

    @property
    def d(self) -> int:
        return self.values.shape[1]

    @property
    def resampling_units(self) -> Array | None:
        return self.rows.assign_units(self.n)

    @property
    def nominal_indices(self) -> Array:
        """The indices of the nominal columns."""
        if not self.nominal:
            return np.zeros(0, int)
        return np.flatnonzero([name in self.nominal for name in self.names])

    def compute_compositions(self) -> Array:
        """Return each column's index in ``depths``, or −1 if it is not read as a count."""
        indices = {name: g for g in range(len(self.depths)) for name in self.parts[g]}
        return (
            np.array([indices.get(name, -1) for name in self.names])
            if indices
            else np.full(self.d, -1)
        )

    def count_levels(self) -> int:
        """Return the total number of levels of the nominal columns."""
        return sum(len(self.levels[self.names[j]]) for j in self.nominal_indices)

    def select_numeric_columns(self) -> Dataset:
        indices = self.nominal_indices
        return self.take_columns(np.delete(np.arange(self.d), indices)) if len(indices) else self

    def add_covariates(self, covariates: Covariates) -> Dataset:
        if (existing := self.covariates) is not None:
            covariates = Covariates(
                np.hstack([existing.values, covariates.values]),
                existing.is_categorical + covariates.is_categorical,
                existing.names + covariates.names,
            )
        return replace(self, covariates=covariates)

    def condition_on_categories(self) -> Dataset:
        """Turn the nominal columns into covariates. A blank counts as one more level."""
        if not len(indices := self.nominal_indices):
            return self
        codes = np.nan_to_num(self.values[:, indices], nan=-1)
        names = [self.names[j] for j in indices]
        return self.select_numeric_columns().add_covariates(
            Covariates(codes, (True,) * len(names), (*names,))
        )

    def drop_categories(self) -> Dataset:
        reasons = {self.names[j]: ExclusionReason.NOMINAL for j in self.nominal_indices}
        return replace(self.select_numeric_columns(), excluded={**self.excluded, **reasons})

    def compute_missing_share(self) -> float:
        if self.values.dtype.kind != "f":
            return 0.0
        return self.count_cells(np.isnan) / max(1, self.n * self.d)

    def count_cells(self, predicate: Callable[[Array], Array]) -> int:
        """Count the cells that satisfy ``predicate``, which must be false for 0."""
        if isinstance(self.values, SparseTable):
            return int(np.count_nonzero(predicate(self.values.matrix.data)))
        row_blocks = split_range(self.n, 16 * _CELLS_PER_BLOCK // max(1, self.d))
        return sum(int(np.count_nonzero(predicate(self.values[rows]))) for rows in row_blocks)

    @property
    def uses_single_precision(self) -> bool:
        """Whether it is large, and sparse or single precision, so that scores should be float32."""
        is_narrow = self.values.dtype.itemsize <= 4 or isinstance(self.values, SparseTable)
        return is_narrow and self.n * self.d > LARGE_CELL_COUNT

    def split_columns(self) -> list[slice]:
        """Return blocks of columns that are small enough to copy."""
        return split_range(self.d, _CELLS_PER_BLOCK // self.n)

    def read_columns(self, selection: slice | Array) -> Array:
        """Return a transposed, C-contiguous float64 copy of the selected columns."""
        block = np.asarray(self.values[:, selection])
        columns = np.empty(block.shape[::-1])
        for rows in split_range(self.n, max(1024, 2**16 // (len(columns) + 1))):  # for the cache
            columns[:, rows] = block[rows].T
        return columns

    def take_rows(self, rows: Array) -> Dataset:
        covariates = self.covariates and self.covariates._replace(
            values=self.covariates.values[rows]
        )
        depths = tuple(d.take_rows(rows) for d in self.depths)
        structure = self.rows.take(rows, self.n)
        return replace(
            self, values=self.values[rows], covariates=covariates, depths=depths, rows=structure
        )

    def drop_incomplete_rows(self, is_incomplete: Array, roles: list[str]) -> Dataset:
        """Drop the rows that lack a value for one of ``roles``, such as "subject"."""
        if not (count := int(is_incomplete.sum())):
            return self
        if self.n - count < _MIN_ROW_COUNT:
            raise ValueError(
                f"{count} of {self.n} rows lack a {' or a '.join(roles)}; at least "
                f"{_MIN_ROW_COUNT} must remain."
            )
        finding = Finding(FindingKind.INCOMPLETE_ROWS, count=count, roles=roles)
        return self.take_rows(np.flatnonzero(~is_incomplete)).add_findings(finding)

    def drop_blank_rows(self) -> Dataset:
        """Return the table without the rows in which every variable is missing."""
        if not np.isnan(self.read_columns(slice(1))).any():
            return self
        is_blank = np.ones(self.n, bool)
        for block in self.split_columns():
            is_blank &= np.isnan(self.read_columns(block)).all(axis=0)
        if not (count := int(is_blank.sum())) or self.n - count < _MIN_ROW_COUNT:
            return self
        finding = Finding(FindingKind.BLANK_ROWS, count=count)
        return self.take_rows(np.flatnonzero(~is_blank)).add_findings(finding)

    def add_findings(self, *findings: Finding) -> Dataset:
        return replace(self, findings=(*self.findings, *findings))

    def take_columns(self, columns: Array) -> Dataset:
        if np.array_equal(columns, np.arange(self.d)):
            return self
        names = tuple(self.names[j] for j in columns)
        return replace(self, values=self.values[:, columns], names=names)


def reject_infinities(dataset: Dataset) -> None:
    if dataset.count_cells(np.isinf):
        row, column = divmod(int(np.isinf(dataset.values).argmax()), dataset.d)
        raise ValueError(
            f"Column {dataset.names[column]!r} holds an infinite value in row {row + 1}. Correct "
            "the cell, or make it missing."
        )


def reject_symmetric_matrix(dataset: Dataset) -> None:
    values = dataset.values
    if (
        dataset.n == dataset.d
        and np.allclose(values[0], values[:, 0], atol=0)
        and np.ptp(values[0, 1:].astype(float)) > 0
        and np.allclose(values, values.T, atol=0)
    ):
        raise ValueError(
            "data is symmetric, like a correlation or covariance matrix. If it is one, pass "
            "Correlation(matrix, n=...), or --n on the command line."
        )
