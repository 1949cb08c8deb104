"""The ``layout`` argument: validation, and conversion to coordinates in column order."""

from collections.abc import Mapping, Sequence
from os import PathLike

import numpy as np
import pandas as pd

from npgraph.core import Array, Name, format_names
from npgraph.core.names import escape_cell

type Layout = Mapping[Name, Sequence[float]] | pd.DataFrame | str | PathLike[str]


def read_layout(layout: Layout | None, names: tuple[Name, ...]) -> Array | None:
    """Return d × 2 coordinates, NaN for the names that ``layout`` omits, or None if it is empty.

    Names are compared as text. A name may also have the escaped form that a saved CSV file uses.
    """
    if isinstance(layout, str | PathLike):
        table = pd.read_csv(layout, dtype=str, keep_default_na=False, na_values=[""])
        return read_layout(table, names)
    if layout is None or not len(layout):
        return None
    indices = {escape_cell(str(name)): index for index, name in enumerate(names)}
    indices |= {str(name): index for index, name in enumerate(names)}
    if isinstance(layout, pd.DataFrame):
        labels, rows = _split_table(layout, indices)
    elif hasattr(layout, "items"):
        labels, rows = [str(name) for name, _ in layout.items()], [xy for _, xy in layout.items()]
    else:
        raise ValueError(
            "layout must be a mapping from name to (x, y), a DataFrame or the path of a CSV file; "
            f"got {type(layout).__name__}."
        )
    points, seen = np.full((len(names), 2), np.nan), set()
    for label, row in zip(labels, rows, strict=True):
        if (index := indices.get(label)) in seen:
            raise ValueError(f"layout has more than one position for {label!r}. Keep one.")
        if index is not None:
            seen.add(index)
            points[index] = _check_position(label, row)
    if not seen:
        raise ValueError(
            f"layout has no position for any variable: its names are {format_names(labels)}, and "
            f"the graph's are {format_names(names)}."
        )
    return points


def _split_table(table: pd.DataFrame, indices: Mapping[str, int]) -> tuple[list[str], list]:
    """Return the names and the (x, y) rows. Names are in the index or in the first column."""
    if {"x", "y"} <= {*table.columns}:
        coordinates = table[["x", "y"]]
    elif table.shape[1] in (2, 3):
        coordinates = table.iloc[:, -2:]
    else:
        raise ValueError(
            f"layout must have columns 'x' and 'y'; got {format_names([*table.columns])}."
        )
    candidates = [table.index]
    if table.columns[0] not in coordinates.columns:
        candidates.insert(0, table.iloc[:, 0])
    labels = max(candidates, key=lambda labels: sum(str(label) in indices for label in labels))
    return [*map(str, labels)], coordinates.to_numpy(object, na_value=np.nan).tolist()


def _check_position(label: str, position: Sequence[float]) -> tuple[float, float]:
    """Return two floats. If either coordinate is missing, both are NaN."""
    try:
        x, y = map(float, position)
    except TypeError, ValueError:
        x = y = np.inf
    if np.isinf([x, y]).any():
        raise ValueError(f"layout must give {label!r} two finite numbers; got {position!r}.")
    return (np.nan, np.nan) if np.isnan(x + y) else (x, y)
