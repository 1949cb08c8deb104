"""Convert the files named on the command line to the arguments of the Python functions."""

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from npgraph.cli.roles import parse_roles, split_names
from npgraph.core import FindingKind
from npgraph.core.names import convert_to_names, find_matches
from npgraph.correlation.matrix import Correlation
from npgraph.data.containers import add_finding
from npgraph.data.identifiers import is_counter, is_identifier
from npgraph.io import check_destination, read_table
from npgraph.io.axes import assign_row_labels, find_text_rows, select_and_transpose
from npgraph.io.formats import ReadOptions
from npgraph.io.matrices import read_matrix
from npgraph.io.reading import read_all_columns
from npgraph.io.text import TextOptions

_COLUMN_ROLES = "covariates", "subject", "time", "nominal", "keep", "by"  # These need no --columns.


def read_data(options: dict[str, Any]) -> pd.DataFrame | Correlation:
    """Take the reading options out of ``options``, read the table, and parse the roles."""
    text_options, n = TextOptions(*map(options.pop, TextOptions._fields)), options.pop("n", None)
    role_columns: list[Any] = [
        text for role in _COLUMN_ROLES for text in convert_to_names(options.get(role))
    ]
    requested = [*role_columns, *split_names([*role_columns, *options["columns"]], ())]
    read_options = ReadOptions(requested, options.pop("layer"), [*options["missing"]] == ["none"])
    frame = read_all_columns(options.pop("table"), options.pop("sheet"), text_options, read_options)
    transpose = options.pop("transpose")
    known_names = {*frame.columns}
    if transpose:
        known_names |= {
            *frame.index,
            *frame.select_dtypes(exclude="number").iloc[:, :3].to_numpy().flat,
        }
    columns, exclude = (
        split_names(options.pop(key), known_names) for key in ("columns", "exclude")
    )
    covariate_table = _read_covariate_file(options.get("covariates", ()), known_names)
    parse_roles(options, known_names)
    if n is not None:
        matrix = read_matrix(select_and_transpose(frame, [], [], transpose) if transpose else frame)
        matrix = select_and_transpose(
            matrix, columns and columns + (options["covariates"] or []), exclude, False
        )
        return Correlation(matrix.loc[matrix.columns], n)
    _reject_matrix(frame)
    if not transpose and options["missing"] is None and len(rows := find_text_rows(frame)):
        raise ValueError(
            f"Row {rows[0]!r} holds only text, above rows of numbers. If each row is a variable, "
            "pass --transpose. If the text stands for missing cells, give it in --missing."
        )
    if covariate_table is not None:
        frame, options["covariates"] = _align_rows(frame, covariate_table, transpose)
    roles = [role for role in _COLUMN_ROLES if role != "covariates" or covariate_table is None]
    role_columns = [name for role in roles for name in convert_to_names(options.get(role))]
    if columns and not (transpose and all(p for _, p in find_matches(columns, frame.columns))):
        columns += [
            name for name in role_columns if covariate_table is None or name not in covariate_table
        ]
    return select_and_transpose(frame, columns, exclude, transpose)


def _reject_matrix(frame: pd.DataFrame) -> None:
    if abs(frame.shape[0] - frame.shape[1]) <= 1:
        matrix = assign_row_labels(frame)
        if list(map(str, matrix.index)) == list(map(str, matrix.columns)):
            raise ValueError(
                "The rows and the columns have the same names, as in a correlation matrix. Give "
                "the number of observations behind it with --n."
            )


def _read_covariate_file(arguments: Sequence[str], names: Collection[Any]) -> pd.DataFrame | None:
    files = [text for text in arguments if text not in names and os.path.isfile(text)]
    if files and len(arguments) > 1:
        raise ValueError("--covariates takes either one file or names of columns, and not both.")
    return read_table(files[0]) if files else None


def _align_rows(
    frame: pd.DataFrame, covariate_table: pd.DataFrame, transpose: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Index both tables by their row labels, or match by position if neither has any."""
    shared_columns = [
        name
        for name in covariate_table
        if name in frame and _is_label(covariate_table[name]) and not transpose
    ]
    tables = [
        frame if transpose else _index_by_label(frame, shared_columns),
        _index_by_label(covariate_table, shared_columns),
    ]
    has_labels = [transpose or _has_labels(tables[0]), _has_labels(tables[1])]
    if has_labels[0] != has_labels[1] or not (has_labels[0] or len(frame) == len(covariate_table)):
        raise ValueError(
            "The table and the file of covariates cannot be matched. Give each a column of row "
            "labels, under one name."
        )
    add_finding(
        tables[0], FindingKind.COVARIATE_FILE, matched_by="label" if has_labels[0] else "position"
    )
    return tables[0], tables[1]


def _is_label(column: pd.Series) -> bool:
    return column.is_unique and (
        column.dtype.kind == "O" or is_identifier(column) or is_counter(column)
    )


def _has_labels(frame: pd.DataFrame) -> bool:
    return not isinstance(frame.index, pd.RangeIndex)


def _index_by_label(frame: pd.DataFrame, shared_columns: list[Any]) -> pd.DataFrame:
    """Index by a shared column; else keep the index, or use the first column of labels."""
    label_columns = (
        () if _has_labels(frame) else (name for name, cells in frame.items() if _is_label(cells))
    )
    if (name := next(chain(shared_columns, label_columns), None)) is None:
        return frame
    return frame.drop(columns=name).set_axis(pd.Index(frame[name].to_numpy(), dtype=object), axis=0)


def read_groups(path: str | None) -> dict[str, str] | None:
    if path is None:
        return None
    frame = _read_side_table(path, False, 2, "--groups", "a name and its group")
    return {str(name): str(group) for name, group in frame.dropna().itertuples(index=False)}


def read_weights(path: str | None) -> dict[tuple[Any, Any], float] | None:
    if path is None:
        return None
    frame = _read_side_table(path, None, 3, "--penalty-weights", "two names and a weight")
    return {(source, target): weight for source, target, weight in frame.itertuples(index=False)}


def _read_side_table(
    path: str, header: bool | None, column_count: int, option: str, contents: str
) -> pd.DataFrame:
    frame = read_table(path, header=header)
    if frame.shape[1] < column_count:
        raise ValueError(f"{option} needs a table with {contents} in each row.")
    return frame.iloc[:, :column_count]


def check_output_paths(
    paths: Iterable[str], formats: Collection[str], *inputs: str | None
) -> list[Path]:
    output_paths = [check_destination(path, formats) for path in paths]
    for target in filter(Path.exists, output_paths):
        if any(_is_same_file(target, source) for source in inputs if source):
            raise ValueError(f"--out {target} would overwrite the input. Choose another name.")
    return output_paths


def _is_same_file(target: Path, source: str) -> bool:
    with suppress(OSError):  # It may be a column's name, or a stream that is no file.
        return os.path.samestat(
            target.stat(), os.stat(sys.stdin.fileno() if source == "-" else source)
        )
    return False
