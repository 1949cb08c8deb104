"""Find the table among a file's first lines: its delimiter, its header and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple

import numpy as np

from npgraph.core import Finding, FindingKind
from npgraph.io.numbers import MISSING, is_blank, is_number
from npgraph.io.survey_headers import read_survey_header

WHITESPACE = " "

_DELIMITERS = ("\t", ";", ",", "|", WHITESPACE)
_JOINED_NUMBERS = re.compile(r"\d[,;\t| ]+[-+]?\d")
_NUMBERED = re.compile(r"#[\w-]*\d[\w-]*")
_HASH_LABEL = re.compile(r"#[^\s#]")
_NON_SEPARATOR = re.compile(r"[^\s,;|]")
_PROBE_COLUMN_COUNT = 100


class Row(NamedTuple):
    """One record of a text file."""

    cells: list[str]
    start: int  # the lines before it
    is_quoted: bool = False  # to its last cell

    @property
    def is_comment(self) -> bool:
        """Whether it starts with GEO's "!", or with a "#" that is not part of a label or error."""
        first, *others = self.cells[:21]
        if first.startswith("#") and first not in MISSING:
            is_label = _NUMBERED.fullmatch(first) and any(others)
            return not is_label and 2 * sum(map(is_number, others)) < max(1, len(others))
        return first.lower().startswith(("!series", "!sample"))


@dataclass(frozen=True)
class Layout:
    """The header and the first data rows of a text file."""

    names: list[str] | None  # None if there is no header; "" where a column has no name
    rows: list[Row]  # the first of the data
    findings: tuple[Finding, ...] = ()


def split_rows(lines: list[str], delimiter: str) -> list[Row]:
    """Parse the lines, and return the rows that are not blank."""
    if delimiter == WHITESPACE:
        lines = [line.strip().replace("\t", " ") for line in lines]
    reader, rows, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [], 0
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            rows.append(Row(cells, start, lines[reader.line_num - 1].rstrip().endswith('"')))
        start = reader.line_num
    return rows


def detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that gives rows one width, and leaves the fewest numbers joined."""
    scores, lines = {}, [line[:2000] for line in lines if _NON_SEPARATOR.search(line)]
    uncommented = [line for line in lines if not line.startswith(("#", "!"))]
    lines = (uncommented if len(uncommented) > 2 else lines)[-30:]
    complete = [line for line in lines if len(line) < 2000]
    lines = complete if len(complete) > 5 else lines
    is_truncated = any(len(line) == 2000 for line in lines)
    for delimiter in _DELIMITERS:
        rows = [row.cells for row in split_rows(lines, delimiter)]
        if not rows or (delimiter == WHITESPACE and "\t" in scores):
            continue
        ((width, count),) = Counter(map(len, rows[::-1])).most_common(1)
        if width > 1 and (is_truncated or 2 * count >= len(rows)):
            cells = (cell for row in rows for cell in row if _JOINED_NUMBERS.search(cell))
            scores[delimiter] = sum(len(cell) for cell in cells if not is_number(cell))
    return min(scores, key=scores.__getitem__, default=",")


def detect_layout(rows: list[Row], header: bool | None) -> Layout:
    """Skip titles and comments, then decide whether the first full row holds names."""
    uncommented = [row for row in rows if not row.is_comment]
    if not uncommented:
        raise ValueError("The file holds no rows of data.")
    for i in range(0 if header is False else min(10, len(uncommented) - 2)):
        if survey := read_survey_header([row.cells for row in uncommented[i : i + 3]]):
            names, row_count = survey
            findings = (Finding(FindingKind.MERGED_HEADER, count=row_count),) * (row_count > 1)
            return Layout(
                names,
                uncommented[i + row_count :],
                _report_skipped_rows(uncommented[:i]) + findings,
            )
    ((width, _),) = Counter(len(row.cells) for row in uncommented[::-1]).most_common(1)
    filled_count = np.median(
        [sum(map(bool, row.cells)) for row in uncommented[len(uncommented) // 2 :]]
    )

    def has_enough_fields(row: Row) -> bool:
        min_filled = max(min(2, filled_count - (not row.cells[0])), filled_count / 2)
        return len(row.cells) >= width - 1 and sum(map(bool, row.cells)) >= min_filled

    first = next((i for i, row in enumerate(uncommented) if has_enough_fields(row)), 0)
    first_row = uncommented[first]
    body = [
        row
        for row in rows
        if row.start > first_row.start
        and (not row.is_comment or (len(row.cells) == width and _HASH_LABEL.match(row.cells[0])))
    ]
    has_text_header = header is not False and _has_text_cells(first_row, body)
    sparse = takewhile(
        lambda row: not has_text_header and _is_data(row, width), uncommented[:first][::-1]
    )
    data = [*[*sparse][::-1], first_row, *body]
    above = [row for row in rows if row.start < data[0].start]
    if header is not False and above and above[-1].is_comment and not has_text_header:
        # NumPy and QIIME write the header as a comment.
        names = [re.sub(r"^#(?! ?of )\s*", "", above[-1].cells[0]), *above[-1].cells[1:]]
        names = names[len(names) > width and not names[0] :]
        if len(names) == width and (header or not _has_header(first_row, body, width)):
            return Layout(names, data, _report_skipped_rows(above[:-1]))
    if not (_has_header(first_row, body, width) if header is None else header):
        return Layout(None, data, _report_skipped_rows(above))
    return _parse_subheader(
        first_row, body, _report_skipped_rows([row for row in rows if row.start < first_row.start])
    )


def _is_data(row: Row, width: int) -> bool:
    """Return whether the row holds numbers, after at most one label."""
    cells = [cell for cell in row.cells[1:] if cell] or row.cells[:1]
    return len(row.cells) == width and all(is_number(cell) or is_blank(cell) for cell in cells)


def _report_skipped_rows(rows: list[Row]) -> tuple[Finding, ...]:
    return (Finding(FindingKind.SKIPPED_LINES, count=len(rows)),) if rows else ()


def _parse_subheader(first_row: Row, body: list[Row], findings: tuple[Finding, ...]) -> Layout:
    """Remove units, survey questions or a second level of names from under the header."""
    subheader_rows = [*takewhile(lambda row: _has_text_cells(row, body[3:], 0.9), body[:3])]
    names, body = first_row.cells, body[len(subheader_rows) :]
    filled = [*filter(None, names)]
    if (
        subheader_rows
        and len(set(filled)) < len(filled)
        and len(subheader_rows[0].cells) == len(names)
    ):
        names = lower = subheader_rows.pop(0).cells
        if len(set(lower)) < len(lower):
            names = [
                f"{upper_name} {lower_name}".strip()
                for upper_name, lower_name in zip(first_row.cells, lower, strict=True)
            ]
        if not any(body[0].cells[1:]):  # pandas puts the name of the row labels on a line alone.
            names, body = [body[0].cells[0], *names[1:]], body[1:]
        findings += (Finding(FindingKind.MERGED_HEADER, count=2),)
    if subheader_rows:
        findings += (Finding(FindingKind.SUBHEADER_ROWS, count=len(subheader_rows)),)
    return Layout(names, body, findings)


def build_header_test(layout: Layout) -> Callable[[Row], bool]:
    """Return a predicate for a row that repeats the names, or has text in numeric columns."""
    index_row = Row([str(j) for j in range(len(layout.rows[0].cells))], 0)
    numeric = [int(j) for j, _ in _find_numeric_columns(index_row, layout.rows[:20])]

    def is_header(row: Row) -> bool:
        cells = {row.cells[j] for j in numeric if j < len(row.cells)}
        text_cells = [cell for cell in cells if not is_number(cell) and not is_blank(cell)]
        return row.cells == layout.names or len(text_cells) >= max(2, 0.6 * len(numeric))

    return is_header


def _find_numeric_columns(first_row: Row, body: list[Row]) -> list[tuple[str, list[str]]]:
    """Return the first row's cell and the numbers below it, for each mostly numeric column."""
    below = zip_longest(*(row.cells[:_PROBE_COLUMN_COUNT] for row in body), fillvalue="")
    columns = []
    for cell, cells in zip(first_row.cells, below, strict=False):
        present = [other for other in cells if not is_blank(other)]
        numbers = [other for other in present if is_number(other)]
        if 2 * len(numbers) > len(present):
            columns.append((cell, numbers))
    return columns


def _has_text_cells(first_row: Row, body: list[Row], share: float = 0.5) -> bool:
    """Return whether at least ``share`` of the numeric columns begin with text."""
    cells = [cell for cell, _ in _find_numeric_columns(first_row, body[:20]) if not is_blank(cell)]
    return sum(not is_number(cell) for cell in cells) >= max(1 + (share > 0.5), share * len(cells))


def _has_header(first_row: Row, body: list[Row], width: int) -> bool:
    if len(first_row.cells) == width - 1 or _has_text_cells(first_row, body):
        return True
    if (
        first_row.is_quoted
        and is_number(first_row.cells[-1])
        and not any(row.is_quoted for row in body)
    ):
        return True
    columns = _find_numeric_columns(first_row, body)
    if not columns:
        return not any(first_row.cells[0] == row.cells[0] for row in body)
    has_text = any(not is_number(cell) and not is_blank(cell) for cell, _ in columns)
    columns = [(cell, below) for cell, below in columns if is_number(cell)]
    values = [_parse_approximate_number(cell) for cell, _ in columns]
    if not has_text and len(set(values)) < max(1, len(values)):
        return False
    outlier_share = np.mean([_is_outlier(cell, below) for cell, below in columns])
    is_consecutive = len(values) > 1 and all(b == a + 1 for a, b in pairwise(values))
    second = [_parse_approximate_number(below[0]) for _, below in columns]
    is_sorted = len(values) > 6 and values == sorted(values) and second != sorted(second)
    if outlier_share > 0.75 or (is_consecutive and is_sorted):
        return True
    if outlier_share > 0.4 or has_text or is_consecutive or is_sorted:
        raise ValueError(
            f"Line {first_row.start + 1} ({', '.join(first_row.cells[:4])}, …) could hold names or "
            "the first observation. Say which, with --header or --no-header."
        )
    return False


def _is_outlier(cell: str, below: list[str]) -> bool:
    """Return whether ``cell`` differs from ``below`` in integrality, or is far from its range."""
    integer_share = sum(other.lstrip("-").isdigit() for other in below) / len(below)
    if (
        integer_share < 0.1
        if cell.isdigit()
        else integer_share == 1 and len(below) > 9 and _parse_approximate_number(cell) % 1
    ):
        return True
    values = [_parse_approximate_number(other) for other in below]
    margin = (max(values) - min(values)) * (0.25 + 10 / len(values))
    return not min(values) - margin <= _parse_approximate_number(cell) <= max(values) + margin


def _parse_approximate_number(cell: str) -> float:
    number = re.search(r"-?\d*\.?\d+([eE][-+]?\d+)?", cell.replace(",", "."))
    return float(number[0]) if number else np.inf
