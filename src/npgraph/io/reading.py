"""From a file of any supported kind to a DataFrame with one variable in each column."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from npgraph.core import Name, check_count, resolve_option
from npgraph.core.names import convert_to_names
from npgraph.data.containers import NOTES, get_findings
from npgraph.io.axes import normalise_names, select_and_transpose
from npgraph.io.formats import (
    READERS,
    SIGNATURES,
    WORKBOOKS,
    ReadOptions,
    convert_sheet_to_text,
    read_binary,
)
from npgraph.io.single_cell import find_matrix_file
from npgraph.io.text import TextOptions, read_text
from npgraph.results.wording import format_notes

type File = str | PathLike[str] | BinaryIO

_DELIMITERS = {",": ",", ";": ";", "|": "|", "tab": "\t", "\t": "\t", "space": " ", " ": " "}
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[bytes], bytes]] = {
    (b"\x1f\x8b",): gzip.decompress,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.decompress,
    (b"\xfd7zXZ",): lzma.decompress,
}


def read_table(
    source: File,
    *,
    columns: Iterable[Name] | None = None,
    exclude: Iterable[Name] | None = None,
    annotations: Iterable[Name] | None = None,
    transpose: bool = False,
    sheet: str | None = None,
    header: bool | None = None,
    skip: int = 0,
    stop: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    keep_labels: bool = False,
) -> pd.DataFrame:
    """Read a table from a file.

    It may be delimited text (plain, gzip, bz2 or xz), a workbook, Parquet, npy, a 10x directory,
    or an h5, mtx, h5ad, BIOM, SPSS or Stata file.
    Titles, comments, empty rows and row labels are recognised. Where a file could be read in two
    ways, the error names the option that settles it.

    Parameters
    ----------
    source : path, binary file, or "-" for standard input
    columns, exclude : names or patterns such as "gene*", optional
        The only variables to keep, and those to drop. With ``transpose``, they may also match the
        file's own columns, to choose among the observations.
    annotations : names, optional
        Columns of an h5ad file's ``obs``, or of a BIOM file's sample metadata, or levels of a
        Parquet file's index, to include.
    transpose : bool
        Whether each variable is a row, named in the first column.
    sheet : str, optional
        Needed if several sheets of a workbook hold tables.
    header : bool, optional
        Whether the first row holds names.
    skip : int
        Lines to skip before looking for the table.
    stop : int, optional
        The last line to read.
    delimiter : {",", ";", "|", "tab", "space"}, optional
    decimal : {".", ","}, optional
    encoding : str, optional
        Of a text file that is not Unicode or Windows-1252, such as "cp1251" or "shift_jis".
    layer : str, optional
        The layer of an h5ad file to read in place of ``X``, or "raw".
    keep_labels : bool
        Whether labels such as "NA" in a text column, or "Refused" in SPSS and Stata, are values.
    """
    columns, exclude = convert_to_names(columns), convert_to_names(exclude)
    text_options = TextOptions(header, skip, stop, delimiter, decimal, encoding)
    options = ReadOptions([*columns, *convert_to_names(annotations)], layer, keep_labels)
    frame = select_and_transpose(
        read_all_columns(source, sheet, text_options, options), columns, exclude, transpose
    )
    if notes := format_notes(get_findings(frame)):
        frame.attrs[NOTES] = notes
    return frame


def read_all_columns(
    source: File, sheet: str | None, text_options: TextOptions, options: ReadOptions
) -> pd.DataFrame:
    """Read every column. Names may still repeat."""
    text_options = text_options._replace(
        skip=check_count("skip", text_options.skip, 0),
        stop=None if text_options.stop is None else check_count("stop", text_options.stop, 1),
        delimiter=text_options.delimiter
        and resolve_option("delimiter", text_options.delimiter, _DELIMITERS),
        decimal=text_options.decimal
        and resolve_option("decimal", text_options.decimal, {".": ".", ",": ","}),
    )
    suffix, content = _open_source(source)
    if sheet is not None and suffix not in WORKBOOKS:
        raise ValueError("sheet applies only to a workbook. Drop it.")
    if options.layer is not None and suffix != ".h5ad":
        raise ValueError("layer applies only to an h5ad file. Drop it.")
    if suffix in READERS:
        if text_options != TextOptions():
            raise ValueError(f"{', '.join(TextOptions._fields)} do not apply to a {suffix} file.")
        return read_binary(suffix, content, options)
    raw = content.read_bytes() if isinstance(content, Path) else content
    path = None
    if suffix in WORKBOOKS:
        if text_options.delimiter or text_options.encoding:
            raise ValueError("delimiter and encoding do not apply to a workbook. Drop them.")
        raw, decimal = convert_sheet_to_text(raw, sheet, text_options.decimal)
        text_options = text_options._replace(delimiter="\t", decimal=decimal)
    elif (decompressed := _decompress_bytes(raw)) is not None:
        raw = decompressed
    elif isinstance(content, Path) and content.is_file():  # A pipe can be read only once.
        path = content
    return normalise_names(read_text(raw, path, text_options, options.keep_labels))


def _open_source(source: File) -> tuple[str, Path | bytes]:
    """Return the extension that gives its format, and its path or its bytes."""
    source = sys.stdin.buffer if source == "-" else source
    if isinstance(source, str | PathLike):
        path = find_matrix_file(Path(source)) if Path(source).is_dir() else Path(source)
        is_matrix_market = path.name.lower().endswith((".mtx.gz", ".mtx.bz2"))
        return ".mtx" if is_matrix_market else path.suffix.lower(), path
    if not isinstance(raw := source.read(), bytes):
        raise ValueError('Open the file in binary mode, with "rb", or give its path.')
    matching_suffixes = (suffix for start, suffix in SIGNATURES.items() if raw.startswith(start))
    return Path(str(getattr(source, "name", ""))).suffix.lower() or next(matching_suffixes, ""), raw


def _decompress_bytes(raw: bytes) -> bytes | None:
    """Return None if ``raw`` is not compressed."""
    for signatures, decompress in _DECOMPRESSORS.items():
        if raw.startswith(signatures):
            try:
                return decompress(raw)
            except (EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
                raise ValueError(f"The compressed file is damaged: {error}.") from None
    return None
