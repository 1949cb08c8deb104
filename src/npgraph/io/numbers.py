"""Parse a file's numbers: the decimal mark, thousands separators, and missing-value tokens."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from npgraph.data.columns import CENSORED_PATTERN

SPREADSHEET_ERRORS = "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"
MISSING = frozenset(
    ["", ".", "NA", "na", "NaN", "nan", "NAN", "N/A", "n/a", "NULL", "null", "<NA>"]
).union(SPREADSHEET_ERRORS)

_UNITS = r"^[$€£]\s?|(?<=^-)[$€£]|\s?[%€$£]$"
_OTHER_MARK = {".": ",", ",": "."}


def _compile_number_pattern(decimal: str) -> str:
    mark, separators = re.escape(decimal), f"[{_OTHER_MARK[decimal]} '’\u00a0\u202f]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{separators}\d{{3}})+|\d+)"
    return rf"[-+−]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?"


_NUMBER = {decimal: re.compile(_compile_number_pattern(decimal)) for decimal in _OTHER_MARK}
_ANY_NUMBER = re.compile(
    rf"[$€£]?\s?(?:{_compile_number_pattern('.')}|{_compile_number_pattern(',')})\s?[%€$£]?|[-+]?(?i:inf)"
)


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.fullmatch(cell) is not None


def is_blank(cell: str) -> bool:
    """Return whether the cell is missing or censored, as a numeric column's may be."""
    return cell in MISSING or re.fullmatch(CENSORED_PATTERN, cell) is not None


def detect_decimal_mark(batches: Iterable[Sequence[Sequence[str]]], delimiter: str) -> str:
    """Return the mark under which more cells are numbers. Raise if it is ambiguous, as "1,234" is.

    Batches of rows are read only until one decides it.
    """
    ambiguous_cells: set[str] = set()
    for rows in batches:
        cells = {re.sub(_UNITS, "", cell) for row in rows for cell in row if not cell.isdigit()}
        dots, commas = ({cell for cell in cells if _NUMBER[mark].fullmatch(cell)} for mark in ".,")
        if dots != commas:
            return "." if len(dots - commas) >= len(commas - dots) else ","
        ambiguous_cells |= dots
    ambiguous = [
        cell
        for cell in sorted(ambiguous_cells)
        if "," in cell or (delimiter == ";" and "." in cell)
    ]
    if ambiguous:
        raise ValueError(
            f"In {ambiguous[0]!r} the mark could be a decimal one or could group thousands. "
            "Say which is the decimal mark, with --decimal . or --decimal ,"
        )
    return "."


def parse_cells(column: pd.Series, decimal: str) -> pd.Series:
    """Read the numbers that the CSV parser left as text. Any other cell stays as it is."""
    text = column.astype("string").str.strip()
    text = text.mask(text.isin(MISSING))
    unitless = text.astype(object).str.replace(_UNITS, "", regex=True)
    is_numeric = (
        unitless.str.fullmatch(_NUMBER[decimal]).astype("boolean").fillna(False).astype(bool)
    )
    digits = unitless[is_numeric].str.replace(f"[^-−+eE\\d{decimal}]", "", regex=True)
    numbers = digits.str.replace("−", "-").str.replace(decimal, ".").astype(float)
    if (is_numeric | text.isna()).all():
        return numbers.reindex(column.index)
    return text.astype(object).where(text.notna(), None).mask(is_numeric, numbers)
