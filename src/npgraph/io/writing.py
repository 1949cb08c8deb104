"""Write a graph or a table atomically, in the format that a path's extension names."""

import csv
import os
import re
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from npgraph.core.names import escape_cell
from npgraph.io.formats import import_extra
from npgraph.io.saved import to_json
from npgraph.results import Comparison, Graph, Lagged, Varying
from npgraph.results.node_table import match_groups

TABLE_FORMATS = (".csv", ".tsv", ".parquet")
FIGURE_FORMATS = (".png", ".svg", ".pdf", ".html")
GRAPH_FORMATS = (*TABLE_FORMATS, ".graphml", ".json", *FIGURE_FORMATS)

COMPARISON_FORMATS = (*TABLE_FORMATS, ".json", *FIGURE_FORMATS)

Result = Graph | Comparison | Lagged | Varying

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def check_destination(
    path: str | os.PathLike[str], formats: Collection[str] = GRAPH_FORMATS
) -> Path:
    """Reject a path that cannot be written, so that callers can fail before a long fit."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in formats:
        raise ValueError(f"Cannot write {path}: end its name in one of {', '.join(formats)}.")
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no directory {target.parent}. Create it.")
    if target.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: it is a directory or read-only. Choose another.")
    if target.suffix.lower() == ".parquet":
        import_extra("pyarrow", "parquet")
    return target


def save_result(result: Result, path: str | os.PathLike[str], **options: Any) -> None:
    """Write ``result`` to ``path``. ``options`` go to the figure or the report."""
    target = check_destination(
        path, COMPARISON_FORMATS if isinstance(result, Comparison | Varying) else GRAPH_FORMATS
    )
    suffix = target.suffix.lower()
    allowed = {"groups"} if suffix == ".graphml" else set()
    if options.keys() - allowed and suffix not in FIGURE_FORMATS:
        raise ValueError(f"{', '.join(options)} applies only to a figure or a report.")
    if suffix in TABLE_FORMATS:
        return save_table(result.edges, target)
    with _write_atomically(target) as temporary:
        _WRITERS.get(suffix, _write_figure)(result, temporary, **options)
    return None


def save_table(table: pd.DataFrame, target: Path) -> None:
    suffix = target.suffix.lower()
    with _write_atomically(target) as temporary:
        if suffix == ".parquet":
            mixed = [name for name, dtype in table.dtypes.items() if dtype == "object"]
            table.astype(dict.fromkeys(mixed, str)).to_parquet(temporary, index=False)
        else:
            temporary.write_bytes(to_csv(table, "\t" if suffix == ".tsv" else ",").encode())


def to_csv(table: pd.DataFrame, delimiter: str = ",") -> str:
    escaped_columns, quoting = {}, csv.QUOTE_MINIMAL
    for column in table.columns.intersection(["source", "target", "name", "subject"]):
        escaped = {
            n: escape_cell(n, delimiter) for n in table[column].unique() if isinstance(n, str)
        }
        replacements = {name: text for name, text in escaped.items() if text != name}
        escaped_columns[column] = (
            table[column].replace(replacements) if replacements else table[column]
        )
        if any("\r" in name for name in escaped):  # The writer quotes only its own line ending.
            quoting = csv.QUOTE_NONNUMERIC
    table = table.assign(**escaped_columns).rename(
        columns=lambda name: escape_cell(name, delimiter)
    )
    return table.to_csv(sep=delimiter, index=False, lineterminator="\n", quoting=quoting)


@contextmanager
def _write_atomically(target: Path) -> Iterator[Path]:
    suffix, target = target.suffix, target.resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}{suffix}")
    try:
        if target.exists():  # A private file stays private.
            temporary.touch(target.stat().st_mode)
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _write_graphml(result: Graph | Lagged, path: Path, groups: Any = None) -> None:
    import networkx as nx

    def convert_to_text(value: Any) -> str:
        return _NOT_XML.sub("\ufffd", str(value))

    graph = result.temporal if isinstance(result, Lagged) else result
    network, nodes = (
        graph.to_networkx(),
        graph.nodes.assign(label=[*map(convert_to_text, graph.names)]),
    )
    nodes["community"] = nodes.community.astype(object).where(nodes.degree > 0)
    if groups is not None:
        nodes["group"] = match_groups(graph.names, groups).map(convert_to_text, na_action="ignore")
    for key, column in nodes.items():
        nx.set_node_attributes(network, column.dropna().to_dict(), key)
    network = nx.relabel_nodes(network, convert_to_text)
    for _, _, attributes in network.edges(data=True):
        # Gephi lays a graph out by "weight", and a negative one drives its ends apart.
        attributes |= {"signed_weight": attributes["weight"], "weight": attributes["strength"]}
    nx.write_graphml(network, path, named_key_ids=True)


def _write_json(graph: Result, path: Path) -> None:
    path.write_bytes(to_json(graph).encode())


def _write_report(result: Result, path: Path, **options: Any) -> None:
    from npgraph.viz.report import render_report

    path.write_bytes(render_report(result, **options).encode())


def _write_figure(result: Result, path: Path, **options: Any) -> None:
    from npgraph.viz.figure import build_figure

    build_figure(result, **options).savefig(path, dpi=200, bbox_inches="tight")


_WRITERS: dict[str, Callable[..., None]] = {
    ".graphml": _write_graphml,
    ".json": _write_json,
    ".html": _write_report,
}
