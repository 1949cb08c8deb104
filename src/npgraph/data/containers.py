"""Convert any in-memory table to a pandas DataFrame or an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from npgraph.core import Array, Finding, FindingKind, Name, check_names, resolve_option
from npgraph.core.names import find_matches
from npgraph.data.sparse_table import (
    LARGE_CELL_COUNT,
    SparseTable,
    build_sparse_frame,
    convert_to_dense,
)

NOTES = "npgraph.notes"  # in DataFrame.attrs: the text of what `read_table` did
FINDINGS = "npgraph.findings"  # the same as dicts, because Parquet saves attrs as JSON
COMPOSITION = "npgraph.composition"  # the columns that the file's format defines as a composition
VALUE_CODES = "npgraph.value_codes"  # by column, the code behind each SPSS or Stata value label


def select_layer(data: Any, layer: str | None) -> Any:
    """Return an AnnData whose X is ``layer``, or its ``raw`` matrix. No matrix is copied."""
    if layer is None:
        return data
    if type(data).__module__.partition(".")[0] != "anndata":
        raise ValueError(f"layer={layer!r} applies only to an AnnData or an h5ad file. Drop it.")
    data = data.to_memory() if data.isbacked else data
    matrices = {} if data.raw is None else {"raw": (data.raw.X, data.raw.var)}
    matrices |= {key: (data.layers[key], data.var) for key in data.layers if key is not None}
    matrix, var = resolve_option("layer", layer, matrices)
    return type(data)(matrix, data.obs.copy(), var.copy())


def get_findings(frame: pd.DataFrame) -> tuple[Finding, ...]:
    """Return what the reader recorded. A frame with notes alone gives generic findings."""
    if FINDINGS in frame.attrs:
        return tuple(Finding(**form) for form in frame.attrs[FINDINGS])
    return tuple(Finding(FindingKind.NOTE, text=note) for note in frame.attrs.get(NOTES, ()))


def add_finding(frame: pd.DataFrame, kind: FindingKind, **fields: Any) -> None:
    findings = *get_findings(frame), Finding(kind, **fields)
    frame.attrs[FINDINGS] = [finding.to_dict() for finding in findings]


def convert_to_table(data: Any, annotations: Sequence[Name] = ()) -> pd.DataFrame | Array:
    """Return a DataFrame or a 2-D array of real numbers, copying only where necessary.

    An index level, or a column of an AnnData's row metadata, is included if ``annotations`` has it.
    """
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, pd.DataFrame):
        levels = [
            n for n in data.index.names if n is not None and n in annotations and n not in data
        ]
        return _convert_arrow_columns(data.reset_index(levels) if levels else data)
    if library == "anndata":
        data = data.to_memory() if data.isbacked else data
        if data.X is None:
            raise ValueError("This AnnData has no X. Name a layer with layer=.")
        return build_annotated_table(data.X, data.var_names.tolist(), data.obs, annotations)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return data.to_pandas()
    if library == "polars" and hasattr(data, "get_columns"):
        return pd.DataFrame(
            {column.name: _convert_polars_column(column) for column in data.get_columns()}
        )
    if sparse.issparse(data):
        if annotations and data.ndim == 2:
            return build_annotated_table(
                data, range(data.shape[1]), pd.DataFrame(index=range(data.shape[0])), ()
            )
        data = convert_to_dense(data)
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    array = np.asarray(data)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise ValueError(
            "data must be a DataFrame or a 2-D array with one observation in each row; "
            f"got {type(data).__name__} with {array.ndim} dimension(s). "
            "Read a file with npgraph.read_table first, or collect a lazy frame."
        )
    return array if array.dtype.kind in "fiub" else pd.DataFrame(array)


def convert_to_sparse_table(data: Any) -> SparseTable | None:
    """Wrap a large sparse real matrix, or an AnnData's; return None for anything else."""
    is_annotated = type(data).__module__.partition(".")[0] == "anndata" and not data.isbacked
    matrix = data.X if is_annotated else data
    if not sparse.issparse(matrix) or matrix.ndim != 2 or matrix.dtype.kind not in "fiub":
        return None
    if np.prod(matrix.shape) <= LARGE_CELL_COUNT:
        return None
    labels, renamed = deduplicate_names(data.var_names if is_annotated else range(matrix.shape[1]))
    return SparseTable.from_matrix(matrix, check_names(labels), renamed)


def align_matrix(matrix: Any) -> Any:
    """Reorder a square frame's rows to match its columns, if they have the same labels."""
    if isinstance(matrix, pd.DataFrame) and matrix.index.is_unique and {*matrix.index} == {*matrix}:
        return matrix.loc[matrix.columns]
    return matrix


def _convert_polars_column(column: Any) -> Any:
    if hasattr(column.dtype, "categories") and type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_list(), column.dtype.categories.to_list(), ordered=True)
    return column.to_numpy()


def _convert_arrow_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert through Arrow, which preserves the order of categories."""
    if not any(isinstance(dtype, pd.ArrowDtype) for dtype in set(frame.dtypes)):
        return frame
    import pyarrow as pa

    frame = frame.copy(deep=False)
    for j, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype):
            frame.isetitem(j, pa.array(frame.iloc[:, j]).to_pandas().array)
    return frame


def build_annotated_table(
    matrix: Any, names: Sequence[Name], row_metadata: pd.DataFrame, annotations: Sequence[Name]
) -> pd.DataFrame:
    """Join a matrix and the columns of ``row_metadata`` that match ``annotations``."""
    labels, renamed = deduplicate_names(names)
    if sparse.issparse(matrix) and np.prod(matrix.shape) > LARGE_CELL_COUNT:
        frame = build_sparse_frame(matrix, row_metadata.index, pd.Index(labels))
    else:
        values = convert_to_dense(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
        frame = pd.DataFrame(values, row_metadata.index, pd.Index(labels), copy=False)
    metadata_names = row_metadata.columns.difference(frame.columns, sort=False)
    requested = sorted(
        {j for _, indices in find_matches(annotations, metadata_names) for j in indices}
    )
    if requested:
        frame = pd.concat([frame, row_metadata[metadata_names[requested]]], axis=1)
    if renamed:
        add_finding(frame, FindingKind.RENAMED_COLUMNS, columns=renamed)
    return frame


def deduplicate_names(names: Sequence[Name]) -> tuple[pd.Series, list[Name]]:
    """Return unique labels, with -1, -2, … appended to repeats, and the labels that changed."""
    labels = pd.Series(names, dtype=object)
    occurrences = labels.groupby(labels).cumcount()
    labels = labels.mask(occurrences > 0, labels.astype(str) + "-" + occurrences.astype(str))
    return labels, labels[occurrences > 0].tolist()
