"""Files that are not text, each through its own library. Most of those are extras."""

import csv
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from npgraph.core import Name, resolve_option
from npgraph.core.names import find_matches
from npgraph.data.containers import build_annotated_table, convert_to_table, select_layer
from npgraph.io.labelled import apply_value_labels
from npgraph.io.numbers import detect_decimal_mark
from npgraph.io.single_cell import read_matrix_market, read_tenx_hdf5

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# For a stream that has no name. Any workbook is read alike.
SIGNATURES = {
    b"PK\x03\x04": ".xlsx",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"PAR1": ".parquet",
    b"\x93NUMPY": ".npy",
    b"$FL2": ".sav",
    b"<stata_dta>": ".dta",
}


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise ValueError(
            f'This format needs {module}. Install it with: pip install "npgraph[{extra}]"'
        ) from None


class ReadOptions(NamedTuple):
    """The options of binary formats."""

    annotations: Sequence[Name] = ()  # row metadata or index levels to include as columns
    layer: str | None = None
    keep_labels: bool = False  # Labels such as "Refused" are values.


def read_binary(suffix: str, source: Path | bytes, options: ReadOptions) -> pd.DataFrame:
    with _materialise_file(source, suffix) as path:
        path.open("rb").close()  # for the usual message, if there is no such file
        try:
            frame = READERS[suffix](path, options)
        except ValueError, MemoryError:
            raise
        except Exception as error:  # Each library has errors of its own.
            raise ValueError(f"This is not a {suffix} file that can be read: {error}") from None
    if frame.empty:
        raise ValueError("The file holds no rows of data.")
    return frame


@contextmanager
def _materialise_file(source: Path | bytes, suffix: str) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        (path := Path(directory) / f"table{suffix}").write_bytes(source)
        yield path


def _read_array(path: Path, _: Any) -> pd.DataFrame:
    values = np.lib.format.open_memmap(path, mode="r")
    if values.ndim != 2:
        raise ValueError(f"The array has {values.ndim} dimension(s), and a table needs 2.")
    return pd.DataFrame(values, columns=[f"V{j + 1}" for j in range(values.shape[1])], copy=False)


def _read_parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    import_extra("pyarrow", "parquet")
    frame = cast(pd.DataFrame, convert_to_table(pd.read_parquet(path)))
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    matches = find_matches(options.annotations, levels)
    requested = sorted({levels[j] for _, indices in matches for j in indices})
    return frame.reset_index(requested) if requested else frame


def _read_h5ad(path: Path, options: ReadOptions) -> pd.DataFrame:
    data = import_extra("anndata", "h5ad").read_h5ad(path)
    return convert_to_table(select_layer(data, options.layer), options.annotations)


def _read_hdf5(path: Path, _: Any) -> pd.DataFrame:
    with import_extra("h5py", "h5").File(path) as file:
        return read_tenx_hdf5(file)


def _read_biom(path: Path, options: ReadOptions) -> pd.DataFrame:
    table = import_extra("biom", "biom").load_table(str(path))
    samples = pd.DataFrame([*map(dict, table.metadata() or ())] or None, table.ids())
    names = table.ids("observation").tolist()
    return build_annotated_table(table.matrix_data.T, names, samples, options.annotations)


def _read_spss_or_stata(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read an SPSS or Stata file. The library masks the declared missing codes."""
    is_stata = path.suffix.lower() == ".dta"
    library = import_extra("pyreadstat", "stata" if is_stata else "spss")
    frame, metadata = (library.read_dta if is_stata else library.read_sav)(str(path))
    return apply_value_labels(frame, metadata, options.keep_labels)


READERS: dict[str, Callable[[Path, ReadOptions], pd.DataFrame]] = {
    ".h5": _read_hdf5,
    ".mtx": lambda path, _: read_matrix_market(path),
    ".npy": _read_array,
    ".h5ad": _read_h5ad,
    ".biom": _read_biom,
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".sav", ".zsav", ".dta"], _read_spss_or_stata),
}


def convert_sheet_to_text(raw: bytes, sheet: str | None, decimal: str | None) -> tuple[bytes, str]:
    """Return a sheet as TSV, with its decimal mark, so that it shares the text reader's layout.

    Only text cells determine the mark. Numeric cells are written with it, and keep their values.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = {name: name for name in workbook.sheet_names}
        selected = names if sheet is None else [resolve_option("sheet", sheet, names)]
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            for name in selected
        }
    except CalamineError as error:
        raise ValueError(f"This is not a workbook that can be read: {error}.") from None
    tables = [name for name, rows in sheets.items() if sum(map(_has_number, rows)) >= 3]
    if len(tables) > 1:
        raise ValueError(f"Several sheets hold tables ({', '.join(tables)}). Choose with --sheet.")
    text = io.StringIO()
    rows = sheets[tables[0] if tables else next(iter(sheets))]
    strings = [[cell for cell in row if isinstance(cell, str)] for row in rows]
    mark = decimal or detect_decimal_mark([strings], "\t")
    csv.writer(text, delimiter="\t").writerows(
        [
            str(convert_integral_float(cell)).replace(".", mark)
            if isinstance(cell, float)
            else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue().encode("utf_8_sig"), mark


def _has_number(row: Iterable[object]) -> bool:
    return any(isinstance(cell, int | float) for cell in row)


def convert_integral_float(cell: object) -> object:
    """Convert a float such as 7.0 to an integer, since a workbook stores labels as floats."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
