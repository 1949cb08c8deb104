"""Infer the type of each column: numeric, ordinal, nominal, or not a variable."""

import re
import shlex
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from npgraph.core import Array, ExclusionReason
from npgraph.data.missing import impute_below_minimum

CENSORED_PATTERN = r"[<≤>≥]=?\s?(?:[-+]?[\d.,]+(?:[eE][-+]?\d+)?|[A-Za-z.]{1,7})"  # <0.05, <LOD
MAX_NOMINAL_LEVELS = 50

_DATE = r"\d{4}-\d{1,2}-\d{1,2}([ T].*)?|\d{1,2}[./-]\d{1,2}[./-]\d{2,4}( .*)?"
_WORD = re.compile(r"([^\W\d_])(?!\1)([^\W\d_])(?!\2)[^\W\d_]")  # no letter is doubled
_MAX_INFERRED_LEVELS = 20  # levels. Text with more is a category only if it is named as one.
_MIN_ROWS_PER_LEVEL = 5  # on average


class Column(NamedTuple):
    """A column as floats, with what its codes mean."""

    values: Array  # NaN where missing
    levels: list[Any] | None = None  # what the codes 0, 1, … stand for
    is_nominal: bool = False
    is_censored: bool = False  # It had cells such as "<LOD".


def read_column(name: Any, column: pd.Series) -> Column | ExclusionReason:
    """Return the column as floats, or the reason why it is not a variable."""
    if column.dtype.kind == "c":
        raise ValueError(f"Column {name!r} holds complex numbers. Use their real part or modulus.")
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return ExclusionReason.DATE
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "fiub":
        return Column(column.to_numpy(dtype=float, na_value=np.nan))
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return encode_ordinal(name, column, column.cat.categories.tolist())
    numbers, is_text = _parse_numbers(column)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.nunique() > 2:
        is_category = column.nunique() <= min(MAX_NOMINAL_LEVELS, len(column) / 2)
        return encode_category(column) if is_category else ExclusionReason.TOO_MANY_LEVELS
    return _read_text_column(name, column, numbers, is_text) if is_text.any() else Column(numbers)


def _read_text_column(
    name: Any, column: pd.Series, numbers: Array, is_text: Array
) -> Column | ExclusionReason:
    strings = column[is_text].astype(str).str.strip()
    number_count = np.count_nonzero(~np.isnan(numbers))
    is_censored = strings.str.fullmatch(CENSORED_PATTERN).to_numpy(bool)
    if is_censored.all() and (number_count or strings.nunique() == 1):
        return Column(_parse_censored(numbers, is_text, strings), is_censored=True)
    category = encode_category(column)
    level_count = len(category.levels or ())
    if level_count <= 2 and not number_count:
        return category
    if strings.str.fullmatch(_DATE).mean() > 0.5 and np.isnan(numbers).mean() > 0.5:
        return ExclusionReason.DATE
    # Numbers with a few distinct words among them are still a numeric column.
    if number_count >= min(len(strings) / 4, 2 * strings.nunique()):
        _reject_column(
            name, column, np.isin(np.arange(len(column)), np.flatnonzero(is_text)[~is_censored])
        )
    # So is one that is all numbers with a unit or a thousands mark.
    units = strings.str.extract(r"^[-+−(]?[$€£]?\s?\d[\d.,'’\s]*(\D{0,6})$", expand=False)
    if units.notna().mean() > 0.9 and units.nunique() <= 2:
        _reject_column(name, column, is_text)
    is_rare, is_repeated = category.values >= 2, np.sum(category.values == 2) >= _MIN_ROWS_PER_LEVEL
    if level_count > 2 and is_rare.sum() <= 0.02 * len(strings) and not is_repeated:
        _reject_column(name, column, is_rare)  # Two levels, and a typing error.
    if level_count <= min(_MAX_INFERRED_LEVELS, len(strings) / _MIN_ROWS_PER_LEVEL):
        return category
    return ExclusionReason.IDENTIFIER if level_count == len(column) else ExclusionReason.TEXT


def _parse_censored(numbers: Array, is_text: Array, strings: pd.Series) -> Array:
    is_low = is_text.copy()
    is_low[is_text] = strings.str.match("[<≤]")
    highest = np.nan_to_num(np.fmax.reduce(numbers))
    return impute_below_minimum(np.where(is_text, highest + abs(highest) + 1, numbers), is_low)


def encode_category(column: pd.Series) -> Column:
    """Encode the levels by frequency, which relabelling cannot change; or two, alphabetically."""
    codes, labels = factorise_column(column)
    by_count = np.argsort(-np.bincount(codes[codes >= 0], minlength=len(labels)), kind="stable")
    order = (
        by_count if len(labels) > 2 else np.argsort([*map(_normalise_level, labels)]).astype(int)
    )
    values = np.append(np.argsort(order), np.nan)[codes]
    return Column(values, [labels[level] for level in order], is_nominal=len(labels) > 2)


def encode_ordinal(name: Any, column: pd.Series, levels: Sequence[Any]) -> Column:
    codes, labels = factorise_column(column)
    indices = {_normalise_level(level): index for index, level in reversed([*enumerate(levels)])}
    exact_indices = {str(_strip_cell(level)): index for index, level in enumerate(levels)}
    for label in labels:
        if _normalise_level(label) not in indices:
            raise ValueError(
                f"Column {name!r} holds {label!r}, but its levels are {[*levels]}. Correct the "
                "cell, or make it missing."
            )
    order = [exact_indices.get(str(label), indices[_normalise_level(label)]) for label in labels]
    return Column(np.array([*order, np.nan])[codes], [*levels])


def compute_level_share(column: pd.Series, levels: Sequence[Any]) -> float:
    """Return the share of the non-missing cells that are among ``levels``."""
    codes, labels = factorise_column(column)
    is_known = np.isin([*map(_normalise_level, labels)], [*map(_normalise_level, levels)])
    return float(is_known[codes[codes >= 0]].mean()) if labels else 0.0


def factorise_column(column: pd.Series) -> tuple[Array, list[Any]]:
    """Return codes, with −1 for a blank, and the first spelling of each level."""
    is_hashable = all(map(pd.api.types.is_hashable, column.dropna().head(1)))
    codes, uniques = pd.factorize(column if is_hashable else column.map(str, na_action="ignore"))
    labels = [*map(_strip_cell, uniques.tolist())]
    # Case is spelling in words (Yes, yes), and information in symbols such as AA, Aa and aa.
    keys = [*map(_normalise_level, labels)]
    if not any(map(_WORD.search, keys)):
        keys = [*map(str, labels)]
    merged_codes, _ = pd.factorize(np.array([key or None for key in keys], object))
    levels, first_indices = np.unique(merged_codes, return_index=True)
    return np.append(merged_codes, -1)[codes], [
        labels[first] for first in first_indices[levels >= 0]
    ]


def _normalise_level(cell: Any) -> str:
    """Return a key that ignores letter case and extra whitespace."""
    return unicodedata.normalize("NFKC", str(_strip_cell(cell))).casefold()


def _strip_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return " ".join(cell.split())
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def recode_levels(frame: pd.DataFrame, levels: Mapping[Any, list[Any]]) -> pd.DataFrame:
    """Give new rows the codes of an earlier table, whichever levels they happen to hold."""
    frame = frame.copy(deep=False)
    for name in frame.columns.intersection(list(levels)):
        if (
            frame[name].dtype.kind not in "fiu"
            or compute_level_share(frame[name], levels[name]) == 1
        ):
            frame[name] = encode_ordinal(name, frame[name], levels[name]).values
    return frame


def convert_to_numbers(name: Any, column: pd.Series) -> Array:
    """Return the column as floats, and reject any text."""
    numbers, is_text = _parse_numbers(column)
    if is_text.any():
        _reject_column(name, column, is_text, "Correct the cell, or make it missing.")
    return numbers


def read_dates(name: Any, column: pd.Series) -> Array:
    """Return seconds since the earliest date."""
    dates = parse_dates(name, column)
    return (dates - dates.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)


def parse_dates(name: Any, column: pd.Series) -> pd.Series:
    """Return timestamps. Text must be ISO 8601, or unambiguous."""
    column = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
    dates = [column]
    if column.dtype.kind != "M":
        text = column.astype("string").str.strip()
        if text.str.match(r"\d{4}-").any():
            dates = [pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)]
        else:
            with warnings.catch_warnings(action="ignore"):  # of the order that does not fit
                dates = [
                    pd.to_datetime(text, dayfirst=first, errors="coerce") for first in (True, False)
                ]
        dates.sort(key=pd.Series.count, reverse=True)
        if (is_unparsed := (dates[0].isna() & column.notna()).to_numpy()).any():
            _reject_column(name, column, is_unparsed)
        if dates[-1].count() == dates[0].count() and not dates[0].equals(dates[-1]):
            raise ValueError(
                f"In column {name!r}, {text.dropna().iloc[0]!r} could have the day or the month "
                "first. Write its dates as 2024-03-01."
            )
    return dates[0]


def _parse_numbers(column: pd.Series) -> tuple[Array, Array]:
    """Return the cells as floats, and a mask of those that are text."""
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    return numbers, np.isnan(numbers) & column.notna().to_numpy()


def _reject_column(name: Any, column: pd.Series, is_invalid: Array, remedy: str = "") -> None:
    row = int(is_invalid.argmax())
    invalid_values = column[is_invalid].astype(str).unique()
    option = (
        f" (--missing {shlex.quote(','.join(invalid_values))})" if len(invalid_values) <= 3 else ""
    )
    remedy = remedy or (
        f"Correct the cell, give it in missing{option}, name the column in nominal, or leave the "
        f"column out (--exclude {shlex.quote(str(name))} on the command line)."
    )
    raise ValueError(
        f"Column {name!r} holds text ({column.iloc[row]!r} in row {row + 1}). {remedy}"
    )
