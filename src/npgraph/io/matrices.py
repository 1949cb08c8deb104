"""A correlation matrix as papers print it: one triangle, stars, and numbers for names."""

import re

import numpy as np
import pandas as pd

from npgraph.data.variables import VERBATIM_CODING, build_dataset
from npgraph.io.axes import assign_row_labels

_NUMBERED = re.compile(r"\(?(\d+)[.)]?\s+(.+)")
_MARKS = r"(?<=\d)[*†‡]+$"
_DASH = r"[-–—−]+"


def read_matrix(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the full symmetric matrix, with names on both axes."""
    frame = frame.copy()
    for j in range(isinstance(frame.index, pd.RangeIndex), frame.shape[1]):
        if frame.dtypes.iloc[j].kind == "O":
            frame.isetitem(j, _strip_significance_marks(frame.iloc[:, j]))
    frame = _remove_numbering(assign_row_labels(frame))
    names, rows = frame.columns, frame.index.map(str)
    if names.isin(rows).any() and not isinstance(frame.index, pd.RangeIndex):
        # A triangle without its diagonal lacks one row and one column.
        is_lower = len(names) > 1 and names[0] not in rows
        names = names.union(rows, sort=False) if is_lower else rows.union(names, sort=False)
        names = frame.columns if len(names) == frame.shape[1] else names
    elif len(rows) == len(names):
        rows = names
    if len(names) > min(frame.shape) + 1 or not rows.isin(names).all() or not rows.is_unique:
        raise ValueError(
            f"--n is for a square matrix, but the table is {len(frame)} × {frame.shape[1]}, and "
            "its rows and columns do not have the same names."
        )
    values = build_dataset(frame, VERBATIM_CODING, min_row_count=1).values
    square = pd.DataFrame(values, rows, frame.columns).reindex(index=names, columns=names)
    square = square.fillna(square.T)
    return square.mask(square.isna() & np.eye(len(square), dtype=bool), 1)


def _strip_significance_marks(column: pd.Series) -> pd.Series:
    text = column.astype("string").str.replace(_MARKS, "", regex=True).str.replace("−", "-")
    text = text.mask(text.str.fullmatch(_DASH).fillna(False)).str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    return numbers if numbers.count() == text.count() else column


def _remove_numbering(frame: pd.DataFrame) -> pd.DataFrame:
    """Name the columns 1, 2, … from row labels such as "2. BMI", and drop any others."""
    matches = [_NUMBERED.fullmatch(str(label)) for label in frame.index]
    names = {match[1]: match[2] for match in matches if match}
    numbers = frame.columns.map(str).str.strip("().")
    if len(names) < len(frame) or not numbers.isin(names).any():
        return frame
    frame = frame.set_axis(numbers, axis=1).loc[:, numbers.isin(names)]
    return frame.rename(columns=names).set_axis(list(names.values()))
