"""Detect and mask missing-value codes, and rank censored blanks lowest."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import Array, Finding, FindingKind, Name
from npgraph.core.names import is_collection
from npgraph.data.containers import VALUE_CODES
from npgraph.data.sparse_table import SparseTable, compute_extremes

_NINES = [10**digits - 1 for digits in range(2, 10)]
_MULTI_DIGIT_CODES = [
    *(n - offset for n in _NINES for offset in range(4)),
    *(n // 9 * k for n in _NINES for k in (6, 7, 8)),
]
_FRACTIONS = [float(f"{n}.{'9' * decimals}") for n in [9, *_NINES[:3]] for decimals in (1, 2, 3)]
_CODES = np.outer([-1, 1], [7, 8, 9, *_MULTI_DIGIT_CODES, *_FRACTIONS]).ravel()
_CODES = _CODES[(_CODES < 0) | (_CODES > 999) | (_CODES % 1 == 0)]  # 9.99 and 99.99 are prices.
_CODES = np.union1d(_CODES, np.float32(_CODES[abs(_CODES) < 1e7]))
_MIN_OUTLIER_DISTANCE = 3.0  # standard deviations, beyond the last of the other values
_MIN_CONTINUOUS_LEVELS = 10  # Fewer unevenly spaced levels may be doses or prices.
_MIN_REPEATS, _MIN_REPEATS_OF_NINE = 2, 5


@dataclass(frozen=True)
class MissingValues:
    """The ``missing`` argument: the codes (None to detect them), and whether blanks are low."""

    codes: tuple[Any, ...] | None = None
    is_low: bool = False

    @classmethod
    def from_argument(cls, argument: Any) -> MissingValues:
        if argument is None:
            return cls()
        items = [*argument] if is_collection(argument) else [argument]
        if isinstance(argument, dict) or not all(isinstance(item, str | Real) for item in items):
            raise ValueError(
                f"missing takes codes such as [-99, 'refused'], [] or 'low'; got {argument!r}."
            )
        codes = tuple(item for item in items if item != "low")
        return cls(codes if codes or not items else None, "low" in items)

    @property
    def numeric_codes(self) -> Array:
        numbers = pd.to_numeric(pd.Series(self.codes or (), dtype=object), errors="coerce")
        return numbers.dropna().to_numpy(float)

    def mask_codes(self, column: pd.Series) -> pd.Series:
        """Return a text or categorical column with the declared codes masked."""
        if not self.codes:
            return column
        value_codes = column.attrs.get(VALUE_CODES, {}).get(column.name, {})
        labels = [
            label for label, code in value_codes.items() if code in self.numeric_codes.tolist()
        ]
        tokens = [str(code).strip().casefold() for code in (*self.codes, *labels)]
        text = column.astype("string").str.strip().str.casefold()
        is_number = pd.to_numeric(text, errors="coerce").isin(self.numeric_codes)
        return column.mask((text.isin(tokens) | is_number).to_numpy(bool))

    def apply_codes(
        self, values: Array, names: tuple[Name, ...], is_coded: Array, is_count: Array
    ) -> tuple[Array, list[Finding]]:
        """Mask any codes in a copy of ``values``. Counts are exempt from detection."""
        codes_by_column = {}
        if self.codes is None:
            codes_by_column = find_codes(values, is_coded | is_count)
        elif self.codes:
            if 0 in self.numeric_codes:  # A sparse table does not store its zeros.
                values = np.asarray(values)
            codes = np.append(self.numeric_codes, self.numeric_codes.astype(np.float32))
            low, high = compute_extremes(values)
            is_in_range = ((low[:, None] <= codes) & (codes <= high[:, None])).any(axis=1)
            candidates = np.flatnonzero(is_in_range & ~is_coded).tolist()
            codes_by_column = {
                j: codes for j in candidates if np.isin(_get_cells(values, j), codes).any()
            }
        if not codes_by_column:
            return values, []
        values, count = _copy_as_float(values), 0
        masked_codes: set[float] = set()
        for j, codes in codes_by_column.items():
            cells = _get_cells(values, j)
            is_code = np.isin(cells, codes)
            masked_codes.update(np.unique(cells[is_code]).tolist())
            cells[is_code], count = np.nan, count + int(is_code.sum())
        finding = Finding(
            FindingKind.MISSING_CODES,
            columns=[names[j] for j in codes_by_column],
            codes=sorted(masked_codes),
            count=count,
            is_detected=self.codes is None,
        )
        return values, [finding]


def _get_cells(values: Any, j: int) -> Array:
    """Return a view of column ``j``; of a sparse table, only its stored cells."""
    if isinstance(values, SparseTable):
        return values.matrix.data[slice(*values.matrix.indptr[j : j + 2])]
    return values[:, j]


def _copy_as_float(values: Any) -> Any:
    dtype = np.result_type(values.dtype, np.float32)
    if isinstance(values, SparseTable):
        return replace(values, matrix=values.matrix.astype(dtype))
    return values.astype(dtype, order="F")


def find_codes(values: Array, is_exempt: Array) -> dict[int, Array]:
    """Return each column's codes. A code that repeats in one column counts in every column."""
    low, high = compute_extremes(values)
    is_candidate = ((low < 0) & is_missing_code(low)) | ((high >= 9) & is_missing_code(high))
    if not is_candidate.any():
        return {}
    for j in np.flatnonzero((high == 9) & (low >= 0) & ~is_exempt):  # Counts reach 9 by chance.
        is_candidate[j] = np.sum(_get_cells(values, int(j)) == 9) >= _MIN_REPEATS_OF_NINE
    has_negatives = bool(((low < 0) & ~is_missing_code(low)).any())
    candidates = np.flatnonzero(is_candidate & ~is_exempt).tolist()
    outliers = {j: _find_outlying_codes(values[:, j], has_negatives) for j in candidates}
    repeated_codes = [
        code
        for codes, counts in outliers.values()
        if counts.sum() >= _MIN_REPEATS
        for code in codes
    ]
    codes_by_column = {
        j: np.intersect1d(codes, repeated_codes) for j, (codes, _) in outliers.items()
    }
    return {j: codes for j, codes in codes_by_column.items() if len(codes)}


def is_missing_code(values: Array) -> Array:
    return _CODES.take(_CODES.searchsorted(values), mode="clip") == values


def _find_outlying_codes(column: Array, has_negatives: bool) -> tuple[Array, Array]:
    """Return the outlying code-like values at either extreme, and their counts."""
    levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    is_code, size = is_missing_code(levels), len(levels)
    start = int((is_code & (levels < 0)).cumprod().sum())
    stop = size - int((is_code & (levels > 0))[::-1].cumprod().sum())
    if stop - start < 2:
        return levels[:0], counts[:0]
    ordered = levels.astype(float)
    stop = next((s for s in range(stop, size) if _is_outlier(ordered, counts, start, s, s)), size)
    if start:
        # Among signed readings, a few of -7 occur by chance in a column with no other negative.
        is_chance = has_negatives and ordered[0] > -10 and counts[:start].sum() < 10
        is_negative_code = ordered[start] >= 0 and not is_chance
        if not is_negative_code and not _is_outlier(ordered, counts, start, stop, start - 1):
            start = 0
    return np.delete(levels, slice(start, stop)), np.delete(counts, slice(start, stop))


def _is_outlier(levels: Array, counts: Array, start: int, stop: int, index: int) -> bool:
    """Return whether ``levels[index]`` is too far from ``levels[start:stop]`` to be a value."""
    code, code_count = levels[index], counts[index]
    levels, counts = levels[start:stop], counts[start:stop]
    gap, span = np.abs(levels - code).min(), np.ptp(levels)
    is_scale = bool((np.diff(levels) == 1).all())
    if abs(code) < 10:  # A level of a design, such as the doses 0, 1 and 9, is as common as others.
        is_rare = code_count < 0.75 * counts.mean()
        return bool(is_scale and is_rare and gap >= span and (levels[0] >= 0 or abs(code) == 9))
    if not is_scale and len(levels) < _MIN_CONTINUOUS_LEVELS:
        return False
    if gap >= span or code > 0:
        return bool(gap >= span)
    spread = span * np.sqrt(np.cov((levels - levels[0]) / span, fweights=counts))
    return bool(gap > max(_MIN_OUTLIER_DISTANCE * spread, span / 4))


def impute_below_minimum(values: Array, is_low: Array) -> Array:
    """Set the ``is_low`` cells below their column's minimum: to half of it, if it is positive."""
    minima = np.nan_to_num(np.fmin.reduce(np.where(is_low, np.nan, values)))
    return np.where(is_low, np.where(minima > 0, minima / 2, 2 * minima - 1), values)
