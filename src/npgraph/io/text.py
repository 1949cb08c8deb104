"""Read delimited text: locate the table, and leave decoding and parsing to the libraries."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import chardet
import pandas as pd

from npgraph.core import FindingKind
from npgraph.data.containers import add_finding
from npgraph.io.footers import drop_comments_and_footers
from npgraph.io.layout import (
    WHITESPACE,
    Layout,
    build_header_test,
    detect_delimiter,
    detect_layout,
    split_rows,
)
from npgraph.io.numbers import MISSING, detect_decimal_mark, is_number, parse_cells

_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"
_SAMPLE_BYTES = 2**23  # judged for the encoding
_MOJIBAKE = re.compile(r"[^\0-\x7f]{4}|[\ufffd\u0192\u201a]")  # absent from Western European text
_LABEL_LIKE = "NA", "na", "NULL", "null"
_MIN_WIDE_COLUMN_COUNT = 1000
_HEAD_LINES = 200
_HEAD_CHARACTERS = 2**18


class TextOptions(NamedTuple):
    """The options of text files; see `read_table`."""

    header: bool | None = None
    skip: int = 0
    stop: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class _TextSource:
    raw: bytes
    encoding: str
    path: Path | None  # a file that holds exactly `raw`

    def read_lines(self, start: int) -> TextIO:
        stream = io.TextIOWrapper(io.BytesIO(self.raw), self.encoding, "replace")
        for _ in range(start):
            stream.readline()
        return stream


def read_text(
    raw: bytes, path: Path | None, text_options: TextOptions, keep_labels: bool
) -> pd.DataFrame:
    """Parse the table. Columns have the header's names, with "" for an unnamed one."""
    text = _TextSource(raw, _get_encoding(raw, text_options.encoding), path)
    is_fallback = text.encoding == "cp1252" and not text_options.encoding
    sample = raw[:_HEAD_CHARACTERS].decode("cp1252", "replace") if is_fallback else ""
    if garbled := _MOJIBAKE.search(sample):
        raise ValueError(
            f"The file is not Unicode, and as Windows-1252 it contains {garbled[0]!r}. Name its "
            "encoding, such as --encoding cp1251, shift_jis, gb18030 or cp1252."
        )
    text = _escape_unpaired_quotes(text)
    if text_options.stop is not None:
        text = _TextSource(
            "".join(islice(text.read_lines(0), text_options.stop)).encode(), "utf-8", None
        )
    head = _read_head(text.read_lines(text_options.skip), text_options.skip)
    delimiter = text_options.delimiter or detect_delimiter(head)
    layout = detect_layout(split_rows(head, delimiter), text_options.header)
    if not layout.rows:
        raise ValueError("The file holds a header but no rows of data.")
    decimal = text_options.decimal or detect_decimal_mark(
        _find_rows_with_decimal_marks(text, layout, delimiter), delimiter
    )
    # pandas is twice as fast on a path. It skips records there, not lines, so the two must agree.
    above = head[: layout.rows[0].start]
    has_bare_cr = re.search(rb"\r[^\n]", raw[:_HEAD_CHARACTERS])
    if (
        has_bare_cr
        or not text.encoding.startswith("utf-8")
        or any(line.count('"') % 2 for line in above)
    ):
        text = _TextSource(text.raw, text.encoding, None)
    frame = _parse_text(text, layout, delimiter, decimal, keep_labels)
    for finding in layout.findings:
        add_finding(frame, finding.kind, **finding.fields)
    frame.columns = pd.Index(_build_column_names(frame, layout), dtype=object)
    return frame


def _get_encoding(raw: bytes, encoding: str | None) -> str:
    encoding = encoding or chardet.detect(
        raw, include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES
    ).get("encoding")
    if encoding is None:
        raise ValueError(
            "This is not a text file in a known encoding. Pass --encoding, or save the table as "
            "CSV, xlsx or Parquet."
        )
    try:
        return codecs.lookup(encoding).name.replace("ascii", "utf-8")
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}. Use a name such as cp1251.") from None


def _escape_unpaired_quotes(text: _TextSource) -> _TextSource:
    """In TSV, an unpaired quote in a complete line is literal if the next line is complete too."""
    if b"\t" not in text.raw[:_HEAD_CHARACTERS] or b'"' not in text.raw:
        return text
    lines = text.read_lines(0).read().rstrip("\n").split("\n")
    tab_counts = [line.count("\t") for line in lines]
    ((tab_count, _),) = Counter(tab_counts).most_common(1)
    indices = [
        i
        for i, line in enumerate(lines)
        if tab_count and line.count('"') % 2 and {*tab_counts[i : i + 2]} == {tab_count}
    ]
    for i in indices:
        lines[i] = "\t".join(
            '"' + cell.replace('"', '""') + '"' if cell.count('"') % 2 else cell
            for cell in lines[i].split("\t")
        )
    return _TextSource("\n".join(lines).encode(), "utf-8", None) if indices else text


def _build_column_names(frame: pd.DataFrame, layout: Layout) -> list[str]:
    names, width = layout.names, frame.shape[1]
    if names is None:
        add_finding(frame, FindingKind.NO_HEADER)
        return [f"V{j + 1}" for j in range(width)]
    if len(names) == width - 1 and frame[width - 1].isna().all():  # Rows end with a delimiter.
        return [*names, ""]
    if len(names) == width - 1 and _are_row_names(frame[0]):
        return ["", *names]
    if len(names) < width or any(names[width:]):
        raise ValueError(
            f"The header has {len(names)} fields, and line {layout.rows[0].start + 1} has {width}. "
            "Give each column a name; or if lines above the table were taken for its header, pass "
            "them with --skip."
        )
    return names[:width]


def _are_row_names(column: pd.Series) -> bool:
    """Return whether it holds R's row names: text, or row numbers with possible gaps."""
    if column.dtype.kind == "O":
        return True
    is_dense = column.is_monotonic_increasing or column.max() - column.min() < 2 * len(column)
    return column.dtype.kind == "i" and column.is_unique and is_dense


def _read_head(stream: TextIO, skipped: int) -> list[str]:
    head, size = ["\n"] * skipped, 0
    for line in islice(stream, _HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(head) > skipped + 12:
            break
    return head


def _find_rows_with_decimal_marks(
    text: _TextSource, layout: Layout, delimiter: str
) -> Iterator[list[list[str]]]:
    """Yield the first rows; then, in batches, any later ones that may hold a decimal mark."""
    yield [row.cells[:200] for row in layout.rows[:50]]
    other = '"' if delimiter == "," else ","
    lines = (line for line in text.read_lines(layout.rows[0].start) if "." in line or other in line)
    while batch := [*islice(lines, 200)]:
        yield [row.cells for row in split_rows(batch, delimiter)]


def _read_csv(text: _TextSource, layout: Layout, delimiter: str, **options: Any) -> pd.DataFrame:
    start = layout.rows[0].start
    header_length = sum(map(len, islice(text.read_lines(0), start)))
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            text.path.absolute() if text.path else text.read_lines(start),
            skiprows=start if text.path else 0,
            compression=None,
            encoding_errors="replace",
            sep=r"\s+" if delimiter == WHITESPACE else delimiter,
            header=None,
            skipinitialspace=text.raw.find(b" ", header_length) >= 0,  # It slows the parser by 20%.
            keep_default_na=False,
            low_memory=len(layout.rows[0].cells) < _MIN_WIDE_COLUMN_COUNT,
            **options,
        )


def _find_labels(cells: pd.DataFrame, frame: pd.DataFrame, keep_labels: bool) -> pd.DataFrame:
    """Return the cells NA and null that are labels, given the unparsed ``cells`` of ``frame``.

    In a column of words, null is a label, and so is NA among upper-case codes such as EU; unless a
    numeric column uses the same token for its gaps.
    """
    strings = {j: frame[j].dropna().astype(str).drop_duplicates() for j in cells}
    is_text = {
        j: len(values) > 0 and values.head(50).map(is_number).mean() < 0.5
        for j, values in strings.items()
    }
    gap_tokens = {token for j in cells if not is_text[j] for token in cells[j][frame[j].isna()]}
    labels, unconfirmed = {}, set()
    for j in filter(is_text.get, cells):
        tokens = {*_LABEL_LIKE} if strings[j].str.fullmatch("[A-Z]{2,4}").all() else {"null"}
        tokens = {*_LABEL_LIKE, "N/A", "n/a"} if keep_labels else tokens - gap_tokens
        labels[j] = cells[j].where(cells[j].isin(tokens))
        unconfirmed |= {*cells[j][cells[j].isin(_LABEL_LIKE)]} - tokens - gap_tokens
    if unconfirmed:
        add_finding(frame, FindingKind.MISSING_LABELS, labels=sorted(unconfirmed))
    return pd.DataFrame(labels)


def _parse_text(
    text: _TextSource, layout: Layout, delimiter: str, decimal: str, keep_labels: bool
) -> pd.DataFrame:
    width, labels = len(layout.rows[0].cells), pd.DataFrame()
    try:
        frame = _read_csv(text, layout, delimiter, decimal=decimal, na_values=MISSING)
    except pd.errors.ParserError as error:
        _reject_irregular_line(text, layout, delimiter)
        raise ValueError(f"A quotation mark is opened and never closed: {error}") from None
    if width >= _MIN_WIDE_COLUMN_COUNT:
        frame = frame.copy()  # This merges the columns' blocks, which each row operation visits.
    if frame.select_dtypes(exclude="number").isna().any(axis=None):
        incomplete_columns = frame.columns[frame.isna().any()].tolist()
        cells = _read_csv(text, layout, delimiter, usecols=incomplete_columns, dtype=str)
        labels = _find_labels(cells, frame, keep_labels)
    labels = labels.loc[:, labels.notna().any()]
    for j, column in labels.items():
        frame[j] = frame[j].astype(object).fillna(column)
    frame = drop_comments_and_footers(frame, decimal)
    is_text = [dtype.kind == "O" for dtype in frame.dtypes]
    # The parser pads a short line, which would shift its cells into the wrong columns unseen.
    if frame[width - 1].isna().any() or all(is_text[1:]):
        _reject_irregular_line(text, layout, delimiter, may_restart=2 * sum(is_text) >= width - 1)
    for j in frame.columns[is_text].difference(labels.columns):
        frame.isetitem(j, parse_cells(frame[j], decimal))
    return frame.reset_index(drop=True)


def _reject_irregular_line(
    text: _TextSource, layout: Layout, delimiter: str, may_restart: bool = True
) -> None:
    """Raise for a line with the wrong number of fields, or the header of a second table."""
    width, start = len(layout.rows[0].cells), layout.rows[0].start
    lines = enumerate(text.read_lines(start), start + 1)
    is_header = build_header_test(layout) if may_restart else None
    for number, line in lines:
        is_unquoted = delimiter != WHITESPACE and '"' not in line
        if not is_header and is_unquoted and line.count(delimiter) == width - 1:
            continue
        while line.count('"') % 2 and len(line) < csv.field_size_limit() // 2:
            line += next(lines, (0, '"'))[1]  # A quoted cell goes on over several lines.
        for row in split_rows([line.replace("\n", " ")], delimiter):
            if len(row.cells) == 1 or row.is_comment:
                continue
            if is_header and is_header(row):
                raise ValueError(
                    f"Line {number} starts a second table. Read the first with --stop "
                    f"{number - 1}, or the second with --skip {number - 1}."
                )
            if len(row.cells) != width:
                raise ValueError(
                    f"Line {number} has {len(row.cells)} fields, where others have {width}. "
                    "Give every row every field, leaving missing ones empty or NA; or if the table "
                    f"ends above it, give --stop {number - 1}."
                )
