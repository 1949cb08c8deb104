"""Identify a file's row labels, select its columns, and transpose it if variables are rows."""

import re
import shlex

import numpy as np
import pandas as pd

from npgraph.core import FindingKind, Name, check_names, match_names
from npgraph.core.names import find_matches
from npgraph.data.columns import read_column
from npgraph.data.containers import add_finding
from npgraph.data.identifiers import FEATURE_NAME, is_counter, is_identifier
from npgraph.io import maxquant, metaphlan
from npgraph.io.formats import convert_integral_float

_ANNOTATION = re.compile(
    rf"{FEATURE_NAME.pattern}|chr(om(osome)?)?|start|end|(gene[ _.]?)?length|strand|pos(ition)?"
)
_PROBE_COLUMN_COUNT = 20


def normalise_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Of the columns with no name, drop the empty ones, and make row labels the index."""
    names = list(frame.columns)
    empty = {j for j, name in enumerate(names) if not name and frame.iloc[:, j].isna().all()}
    if empty:
        frame = frame.iloc[:, [j for j in range(len(names)) if j not in empty]]
    if frame.shape[1] > 1 and not frame.columns[0] and _has_labels(first := frame.iloc[:, 0]):
        frame = frame.iloc[:, 1:].set_axis(pd.Index(first.to_numpy()), axis=0)
        add_finding(frame, FindingKind.ROW_LABELS)
    frame.columns = pd.Index([name or f"V{j + 1}" for j, name in enumerate(frame.columns)])
    return frame


def _has_labels(column: pd.Series) -> bool:
    return column.dtype.kind == "O" or bool((column % 1 == 0).all())


def assign_row_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the annotation columns. The first whose labels are unique becomes the index."""
    is_annotation = np.array([_is_row_annotation(name, column) for name, column in frame.items()])
    is_annotation[0] |= isinstance(frame.index, pd.RangeIndex) and frame.dtypes.iloc[0].kind == "O"
    dropped = np.flatnonzero(is_annotation).tolist()
    if isinstance(frame.index, pd.RangeIndex) and is_annotation[0]:
        columns = ((j, frame.iloc[:, j]) for j in dropped)
        first = next((j for j, cells in columns if cells.is_unique and not cells.hasnans), 0)
        frame = frame.set_axis(pd.Index(frame.iloc[:, first].to_numpy()), axis=0)
        dropped.remove(first)
    names, frame = frame.columns[dropped].tolist(), frame.loc[:, ~is_annotation]
    if names:
        add_finding(frame, FindingKind.ANNOTATION_COLUMNS, columns=names)
    return frame


def _is_row_annotation(name: Name, column: pd.Series) -> bool:
    is_text = column.dtype.kind == "O" and not pd.to_numeric(column, errors="coerce").count()
    is_index = is_identifier(column) or is_counter(column)
    return is_text or is_index or bool(_ANNOTATION.fullmatch(str(name)))


def select_and_transpose(
    frame: pd.DataFrame, columns: list[Name], exclude: list[Name], transpose: bool
) -> pd.DataFrame:
    """Select columns, and transpose. Names that match the file's columns then select samples."""
    is_profile, quantities = metaphlan.is_profile(frame), maxquant.find_samples(frame)
    if transpose or is_profile or quantities:
        (samples, columns) = _match_file_columns(columns, frame)
        (excluded_samples, exclude) = _match_file_columns(exclude, frame)
        frame = frame.drop(columns=excluded_samples)
        if quantities:
            selected = [name for name in frame if name in (samples or quantities)]
            frame = maxquant.select_proteins(frame, selected)
        elif samples:
            is_kept = [n in samples or _is_row_annotation(n, cells) for n, cells in frame.items()]
            is_kept[0] |= frame.dtypes.iloc[0].kind == "O"
            frame = frame.loc[:, is_kept]
        frame = _transpose_table(assign_row_labels(frame))
    if columns or exclude:
        names = frame.columns.tolist()
        kept = match_names(columns, names, "columns") if columns else range(len(names))
        dropped = set(match_names(exclude, names, "exclude"))
        frame = frame.iloc[:, [j for j in kept if j not in dropped]]
    if is_profile:
        frame = metaphlan.select_rank(frame, keep_lineage=bool(columns))
    for name in frame.columns[frame.columns.duplicated()]:
        raise ValueError(
            f"{frame.columns.tolist().count(name)} columns are named {name!r}. Give each column "
            f"its own name, or leave them out with --exclude {shlex.quote(str(name))}."
        )
    check_names(frame.columns)
    return frame


def _match_file_columns(patterns: list[Name], frame: pd.DataFrame) -> tuple[set[Name], list[Name]]:
    """Return the file's columns that match, and the patterns that match none."""
    matches = find_matches(patterns, frame.columns)
    matched = {frame.columns[j] for _, indices in matches for j in indices}
    return matched, [pattern for pattern, indices in matches if not indices]


def find_text_rows(frame: pd.DataFrame) -> pd.Index:
    """Return the labels of the rows that hold only text, above rows that hold none.

    Such a row describes the samples, in a table whose variables are rows.
    """
    if frame.shape[1] < 3 or any(dtype.kind != "O" for dtype in frame.dtypes):
        return frame.index[:0]
    cells = frame.iloc[:, :_PROBE_COLUMN_COUNT]
    is_number = cells.apply(pd.to_numeric, errors="coerce").notna()
    is_text = (cells.notna() & ~is_number).all(axis=1).to_numpy()
    is_mixed = is_number.all(axis=1).mean() > 0.5 and not is_text[len(frame) // 2 :].any()
    return frame.index[is_text & is_mixed]


def _transpose_table(frame: pd.DataFrame) -> pd.DataFrame:
    labels = frame.index.map(convert_integral_float).map(str)
    if isinstance(frame.index, pd.RangeIndex):
        labels = pd.Index([f"V{j + 1}" for j in range(len(frame))])
    non_numeric = frame.select_dtypes(exclude="number")
    for name, column in () if len(find_text_rows(frame)) else non_numeric.items():
        try:
            read_column(name, column)
        except ValueError as error:
            cause = str(error).partition("). ")[0]
            stem = re.sub(r"[^ _.]*$", "", str(frame.columns[-1]))
            raise ValueError(
                f"{cause}). Leave it out with --exclude, or choose the samples by a pattern, such "
                f"as --columns '{stem.strip() or 'sample'}*'."
            ) from None
    return frame.T.set_axis(labels, axis=1).infer_objects()
