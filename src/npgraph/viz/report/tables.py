"""The report's tables: group columns, the summary by group, and serialization."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import Array
from npgraph.results import Graph

MAX_TABLE_ROWS = 50_000

_GROUP_COLUMNS = {"name": "group", "source": "source_group", "target": "target_group"}
# The first pattern that matches a numeric column's name gives its kind, which sets its format.
_NUMERIC_KINDS = {
    r"weight(_.*)?": "weight",
    r"(.*_)?[pq]_value": "probability",
    r"(.*_)?share(_.*)?": "share",
    r"z": "z",
    r"(degree|betweenness)(_low|_high)?": "integer",
}


def serialize_table(title: str, table: pd.DataFrame, groups: Mapping[str, str]) -> dict[str, Any]:
    """Return the first `MAX_TABLE_ROWS` rows, with the group of each variable that they name."""
    row_count, table = len(table), table.head(MAX_TABLE_ROWS)
    if any(table.index.names) or not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(names=[name or "name" for name in table.index.names])
    table = table.rename(columns=str)
    for name_column, group_column in _GROUP_COLUMNS.items():
        if groups and name_column in table and group_column not in table:
            index = table.columns.get_loc("name") + 1 if name_column == "name" else table.shape[1]
            table.insert(index, group_column, table[name_column].map(str).map(groups))
    kinds = [_classify_column(name, column) for name, column in table.items()]
    columns = [
        _serialize_column(column, kind)
        for (_, column), kind in zip(table.items(), kinds, strict=True)
    ]
    return {
        "title": title,
        "columns": [*table.columns],
        "kinds": kinds,
        "rows": [*zip(*columns, strict=True)],
        "rowCount": row_count,
    }


def summarise_groups(graph: Graph, groups: Mapping[str, str]) -> pd.DataFrame:
    """Count the edges within each group and across its boundary. The last row is the total.

    Self-loops and the edges of ungrouped variables are not counted. ``chance_share`` is the
    value that ``within_share`` has in the complete graph.
    """
    codes, labels = pd.factorize(pd.Series([groups.get(str(n)) for n in graph.names]), sort=True)
    edges = graph.links.take(graph.links.first != graph.links.second)
    endpoints = codes[np.array(edges[:2], int)]
    first, second = endpoints[:, (endpoints >= 0).all(axis=0)]
    sizes = np.bincount(codes[codes >= 0])
    within = np.bincount(first[first == second], minlength=len(labels))
    between = np.bincount(np.r_[first, second], minlength=len(labels)) - 2 * within
    pairs_within, pairs_between = sizes * (sizes - 1) // 2, sizes * (sizes.sum() - sizes)
    counts = pd.DataFrame(
        {
            "group": [*labels, "all groups"],
            "variables": np.r_[sizes, sizes.sum()],
            "edges_within": np.r_[within, within.sum()],
            "edges_between": np.r_[between, between.sum() // 2],
        }
    )
    possible_within = pd.Series(np.r_[pairs_within, pairs_within.sum()])
    possible_between = np.r_[pairs_between, pairs_between.sum() // 2]
    return counts.assign(
        within_share=counts.edges_within / (counts.edges_within + counts.edges_between),
        chance_share=possible_within / (possible_within + possible_between),
    )


def round_to_significant_digits(values: Array) -> Array:
    """Round to six significant digits, which shortens the page and preserves small p-values."""
    exponents = np.floor(np.log10(np.abs(values).clip(1e-295, 1e5)))
    scales = 10.0 ** (5 - exponents)
    return np.round(values * scales) / scales


def _classify_column(name: str, column: pd.Series) -> str:
    if name in _GROUP_COLUMNS:
        return "node"
    if column.dtype.kind in "iu":
        return "integer"
    if column.dtype.kind != "f":
        return "text"
    kinds = (kind for pattern, kind in _NUMERIC_KINDS.items() if re.fullmatch(pattern, name, re.S))
    return next(kinds, "decimal")


def _serialize_column(column: pd.Series, kind: str) -> list[Any]:
    """Return JSON values, with None for missing and infinite cells."""
    if kind in ("node", "text"):
        return np.where(column.isna(), np.array(None), column.astype(str).to_numpy(object)).tolist()
    values = round_to_significant_digits(column.to_numpy(float, na_value=np.nan))
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
