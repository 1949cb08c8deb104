"""Rows of a text file that are not the table's data: comments, footers, and a second table."""

import re

import pandas as pd

from npgraph.core import FindingKind
from npgraph.data.containers import add_finding
from npgraph.io.layout import Row
from npgraph.io.numbers import is_number, parse_cells

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|mean|average|median)( ?\(.*\))?:?")
_STATISTIC = re.compile(
    r"(?i)(s\.?[de]\.?m?|std?\.? ?(dev(iation)?|err(or)?)?\.?|standard (deviation|error)|"
    r"var(iance)?|cv|min(imum)?|max(imum)?|range|iqr|mode|skew(ness)?|kurtosis|count|"
    r"(valid )?n|m|avg|missing|\d\d%|q[13]):?"
)


def drop_comments_and_footers(frame: pd.DataFrame, decimal: str) -> pd.DataFrame:
    """Drop empty rows, comment lines, and the notes and totals that end a spreadsheet."""
    blank = frame[frame[0].isna().to_numpy()]
    empty, comments = list(blank.index[blank.isna().all(axis=1)]), []
    if frame[0].dtype.kind == "O":
        marked = frame[frame[0].astype("string").str.match("[#!]").fillna(False).to_numpy(bool)]
        comments = _find_comments(marked)
    rows = frame.index.difference([*empty, *comments])
    footers = _find_footers(frame.loc[rows[-15:]])
    footers = _confirm_footers(frame.loc[rows], footers, decimal) if footers else footers
    if empty or comments or footers:
        frame = frame.drop(index=[*empty, *comments, *footers])
    if interior_count := sum(row - offset < len(frame) for offset, row in enumerate(empty)):
        add_finding(frame, FindingKind.EMPTY_LINES, count=int(interior_count))
    if comments:
        add_finding(frame, FindingKind.COMMENT_LINES, count=len(comments))
    if footers:
        labels = [label[:40] for label in reversed(footers.values())]
        add_finding(frame, FindingKind.FOOTER_ROWS, labels=labels)
    return frame


def _find_comments(marked: pd.DataFrame) -> list[int]:
    """Return the comments among the rows that start with # or !. The others hold values."""
    cells = marked.iloc[:, :21].astype("string").fillna("")
    rows = {index: Row(row, 0) for index, *row in cells.itertuples()}
    is_prose = {index: bool(re.match(r"#+(\s|$)|!", row.cells[0])) for index, row in rows.items()}
    has_labels = any(any(row.cells[1:]) for index, row in rows.items() if not is_prose[index])
    return [i for i, row in rows.items() if row.is_comment and (is_prose[i] or not has_labels)]


def _confirm_footers(frame: pd.DataFrame, footers: dict[int, str], decimal: str) -> dict[int, str]:
    """Discard candidates that may be a level of the first column, such as Average or Total."""
    body = frame.drop(index=list(footers))
    levels = body[0].dropna().astype(str)
    is_index = levels.is_unique or levels.head(50).map(is_number).all()
    if is_index and sum(frame.loc[index].count() > 1 for index in footers) != 1:
        return footers  # Notes, or several statistics such as Mean and SD.
    parsed = frame.apply(
        lambda cells: parse_cells(cells, decimal) if cells.dtype.kind == "O" else cells
    )
    parsed = parsed.apply(pd.to_numeric, errors="coerce")
    numbers = parsed.drop(index=list(footers)).dropna(axis=1, how="all")
    statistics = numbers.agg(["sum", "mean", "median"]) if numbers.size else numbers
    values = parsed.loc[list(footers), numbers.columns]
    has_summary = numbers.size and any(
        2 * ((statistics - row).abs() <= 0.1 * numbers.std()).sum(axis=1).max() > row.count()
        for _, row in values.iterrows()
    )
    return {
        index: label
        for index, label in footers.items()
        if label not in levels.array and (has_summary or frame.loc[index].count() == 1)
    }


def _find_footers(last_rows: pd.DataFrame) -> dict[int, str]:
    """Return trailing lines of text and summary rows. "Max" alone may be a person or a gene."""
    lines: dict[int, str] = {}
    summaries: dict[int, str] = {}
    for row in last_rows.index[::-1] if last_rows.shape[1] > 1 else ():
        label, *others = last_rows.loc[row].dropna()
        if not isinstance(label, str) or is_number(label):
            break
        if others and not (_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)):
            break
        (summaries if others else lines)[row] = label
    is_summary = any(map(_TOTAL.fullmatch, summaries.values())) or {*summaries.values()} >= {
        "M",
        "SD",
    }
    return lines | summaries if is_summary else lines
