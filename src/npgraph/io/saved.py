"""The JSON form of a result, which `load` reads back whole.

docs/format.schema.json defines the format. Every key is written out here, and none is derived from
an attribute's name, so renaming an attribute cannot change the files.
"""

import json
from collections.abc import Mapping
from dataclasses import fields
from itertools import groupby
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from npgraph._version import __version__
from npgraph.core import Edges, Finding, FindingKind, MethodsSentence
from npgraph.estimation.precision import Refit
from npgraph.estimation.reporting import report_procedure
from npgraph.methods import METHODS
from npgraph.results import Comparison, Diagnostics, Graph, Lagged, Varying
from npgraph.results.draws import Draws
from npgraph.selection import SELECTORS

FORMAT_VERSION = 3

_MAX_EAGER_REFIT_SIZE = 500  # variables. A larger refit can cost more than the fit.

# From each key of the file to the attribute of `Diagnostics` that it holds.
_DIAGNOSTICS_ATTRIBUTES = {
    "method": "method",
    "n": "n",
    "correlation": "correlation",
    "select": "select",
    "settings": "settings",
    "residual": "residual",
    "iterations": "iterations",
    "repair": "repair",
    "findings": "findings",
    "curve": "curve",
    "weight": "weight",
    "steps": "steps",
    "missing": "missing",
    "categories": "categories",
    "effective_sample_size": "effective_sample_size",
    "filter_order": "filter_order",
    "variance_components": "variance_components",
}


def to_json(result: Graph | Comparison | Lagged | Varying) -> str:
    document: dict[str, Any] = {
        "format": "npgraph",
        "format_version": FORMAT_VERSION,
        "library_version": __version__,
    }
    if isinstance(result, Graph):
        document |= _encode_document(result)
    else:
        document["graphs"] = _encode_graphs(result.graphs)
    if isinstance(result, Lagged):
        subjects = result.subjects.items()
        document["subjects"] = [(label, _encode_graphs(own.graphs)) for label, own in subjects]
    elif isinstance(result, Varying):
        smoothing = {"bandwidth": result.bandwidth, "bin_count": result.bin_count}
        document["varying"] = _encode_tests(result) | smoothing
    elif isinstance(result, Comparison):
        document["comparison"] = _encode_tests(result) | {
            "nodes": None if result.nodes is None else result.nodes.reset_index(),
            "strength_p_value": result.strength_p_value,
            "interaction_p_value": result.interaction_p_value,
            "joint_graphs": result.joint_graphs and _encode_graphs(result.joint_graphs),
            "permutation_count": result.permutation_count,
        }
    return json.dumps(document, ensure_ascii=False, allow_nan=False, default=_convert_to_builtin)


def _encode_graphs(graphs: Mapping[Any, Graph]) -> list[tuple[Any, dict[str, Any]]]:
    return [(key, _encode_document(graph)) for key, graph in graphs.items()]


def _encode_tests(result: Comparison | Varying) -> dict[str, Any]:
    return {
        "p_value": result.p_value,
        "edges": result.edges,
        "level": result.level,
        "notes": result.notes,
        "findings": result.findings,
        "by": result.by,
    }


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, Finding):
        return value.to_dict()
    if isinstance(value, pd.DataFrame):
        return value.to_dict("list")
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _encode_document(graph: Graph) -> dict[str, Any]:
    precision, refit, source = None, None, graph.precision_source
    if isinstance(source, Refit) and len(graph.names) > _MAX_EAGER_REFIT_SIZE:
        refit = {
            **_encode_edges(source.correlations),
            "left": source.residual_variances,
            "kept": source.kept,
        }
    elif graph.conditional_precision is not None:
        upper = sparse.triu(graph.conditional_precision)
        precision = {"row": upper.row, "column": upper.col, "value": upper.data}
    return {
        "names": graph.names,
        "penalty": graph.penalty,
        "edges": {**_encode_edges(graph.links), **graph.evidence},
        "precision": precision,
        "refit": refit,
        "loadings": graph.factor_loadings,
        "effects": graph.effects,
        "diagnostics": _encode_diagnostics(graph.diagnostics),
        "draws": graph.draws and _encode_draws(graph.draws),
        "unexplained": graph.unexplained,
    }


def _encode_edges(edges: Edges) -> dict[str, Any]:
    return {"first": edges.first, "second": edges.second, "weight": edges.weight}


def _encode_draws(draws: Draws) -> dict[str, Any]:
    return {
        "confidence": draws.confidence,
        "weights": draws.weights,
        "bounds": draws.bounds,
        "firmness": draws.community_stability,
        "dropping": draws.dropping,
    }


def _encode_diagnostics(diagnostics: Diagnostics) -> dict[str, Any]:
    encoded = {key: getattr(diagnostics, name) for key, name in _DIAGNOSTICS_ATTRIBUTES.items()}
    # The text is for other programs. As keys of an object, integer names would become strings.
    return encoded | {"set_aside": list(diagnostics.set_aside.items()), "notes": diagnostics.notes}


def _decode_findings(encoded: dict[str, Any], column_count: int = 0) -> tuple[Finding, ...]:
    """Read the findings. Versions 1 and 2 hold sentences, which become generic findings."""
    if "findings" in encoded:
        return tuple(Finding(**form) for form in encoded["findings"])
    findings = [
        Finding(FindingKind.EXCLUDED_COLUMNS, columns=[name for name, _ in items], reason=reason)
        for reason, items in groupby(encoded.get("set_aside", ()), itemgetter(1))
    ]
    if share := encoded.get("missing"):
        count = round(share * encoded["n"] * column_count)
        findings.append(Finding(FindingKind.MISSING_CELLS, count=count, share=share))
    if repair := encoded.get("repair"):
        findings.append(Finding(FindingKind.MATRIX_REPAIR, text=repair))
    findings += encoded.get("procedure", ())
    return (*findings, *(Finding(FindingKind.NOTE, text=note) for note in encoded["notes"]))


def _decode_diagnostics(encoded: dict[str, Any], column_count: int) -> Diagnostics:
    decoded: dict[str, Any] = encoded | {
        "findings": _decode_findings(encoded, column_count),
        "categories": tuple(encoded.get("categories", ())),
        "steps": tuple(MethodsSentence(text, tuple(works)) for text, works in encoded["steps"]),
        "curve": None if encoded["curve"] is None else pd.DataFrame(encoded["curve"]),
    }
    return Diagnostics(
        **{name: decoded[key] for key, name in _DIAGNOSTICS_ATTRIBUTES.items() if key in decoded}
    )


def load(path: str | PathLike[str]) -> Any:
    """Read the `Graph`, `Comparison`, `Lagged` or `Varying` whose ``save`` wrote this JSON file."""
    try:
        document = json.loads(Path(path).read_bytes())
        version = document["format_version"] if document["format"] == "npgraph" else None
        if version in (2, FORMAT_VERSION) and "graphs" in document:
            return _decode_composite(document)
        if version <= FORMAT_VERSION:  # type: ignore[operator]
            return _decode_document(_upgrade_version_1(document) if version == 1 else document)
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise ValueError(f"{path} is not a graph that npgraph saved, or is damaged.") from error
    raise ValueError(
        f"{path} has format version {version}, and this npgraph reads up to {FORMAT_VERSION}. "
        "Upgrade npgraph."
    )


def _decode_key(key: Any) -> Any:
    return tuple(key) if isinstance(key, list) else key


def _decode_graphs(encoded: list[Any]) -> dict[Any, Graph]:
    return {_decode_key(key): _decode_document(graph) for key, graph in encoded}


def _decode_composite(document: dict[str, Any]) -> Comparison | Lagged | Varying:
    graphs = _decode_graphs(document["graphs"])
    if (encoded := document.get("comparison") or document.get("varying")) is None:
        subjects: dict[Any, Any] = {
            label: _decode_composite({"graphs": own}) for label, own in document.get("subjects", ())
        }
        return Lagged(
            graphs["temporal"], graphs["contemporaneous"], graphs.get("between"), subjects
        )
    tests = (
        encoded["p_value"],
        pd.DataFrame(encoded["edges"]),
        graphs,
        encoded["level"],
        _decode_findings(encoded),
        _decode_key(encoded.get("by")),
    )
    if "varying" in document:
        return Varying(*tests, encoded["bandwidth"], encoded["bin_count"])
    return Comparison(
        *tests,
        encoded.get("nodes") and pd.DataFrame(encoded["nodes"]).set_index("name"),
        encoded.get("strength_p_value"),
        encoded.get("interaction_p_value"),
        encoded.get("joint_graphs") and _decode_graphs(encoded["joint_graphs"]),
        encoded.get("permutation_count"),
    )


def _decode_draws(encoded: dict[str, Any], d: int, edge_count: int) -> Draws:
    return Draws(
        encoded["confidence"],
        np.array(encoded["weights"], float).reshape(len(encoded["weights"]), edge_count),
        {
            key: np.array(values, float).reshape(2, -1, d)
            for key, values in encoded["bounds"].items()
        },
        encoded["firmness"] and np.array(encoded["firmness"], float).reshape(d),
        pd.DataFrame(encoded["dropping"]),
    )


def _decode_refit(encoded: dict[str, Any], d: int) -> Refit:
    first, second, kept = (np.array(encoded[key], np.int32) for key in ("first", "second", "kept"))
    edges = Edges(first, second, np.array(encoded["weight"], float))
    edges.to_matrix(len(kept))  # raises if an index is out of range
    if kept.max(initial=0) >= d:
        raise ValueError("The refit is of another graph.")
    return Refit(edges, np.array(encoded["left"], float).reshape(kept.shape), kept, d)


def _decode_document(document: dict[str, Any]) -> Graph:
    names, columns = tuple(document["names"]), document["edges"]
    first, second = (np.array(columns.pop(end), np.int32) for end in ("first", "second"))
    evidence = {key: np.array(values, float) for key, values in columns.items()}
    edges = Edges(first, second, evidence.pop("weight"))
    if any(column.shape != (len(first),) for column in (*edges, *evidence.values())):
        raise ValueError("The edges' columns differ in length.")
    edges.to_matrix(len(names))  # raises if an index is out of range
    precision: Any = None
    if (entries := document["precision"]) is not None:
        coordinates = entries["row"], entries["column"]
        upper = sparse.csr_array((entries["value"], coordinates), shape=(len(names), len(names)))
        precision = (upper + sparse.triu(upper, 1).T).tocsr()
    if (refit := document.get("refit")) is not None:
        precision = _decode_refit(refit, len(names))
    loadings = document["loadings"] and np.array(document["loadings"], float).reshape(
        len(names), -1
    )
    effects = document["effects"] and pd.DataFrame(document["effects"])
    draws = document["draws"] and _decode_draws(document["draws"], len(names), len(first))
    unexplained = document["unexplained"] and np.reshape(document["unexplained"], len(names))
    return Graph(
        names,
        edges,
        _decode_diagnostics(document["diagnostics"], len(names)),
        document["penalty"],
        evidence,
        precision,
        loadings,
        effects,
        draws,
        unexplained,
    )


def _upgrade_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Upgrade version 1, which names the method and selector but does not describe them."""
    diagnostics = document["diagnostics"]

    def rebuild_component(component: Any) -> Any:
        options = {field.name for field in fields(component)} - {"grid"} if component else ()
        return component and component(**{name: diagnostics["settings"][name] for name in options})

    method = rebuild_component(METHODS.get(diagnostics["method"]))
    selector = rebuild_component(SELECTORS.get(diagnostics["select"]))
    diagnostics["steps"] = []
    if method:
        selector = selector or (diagnostics["select"] and method.default_selector)
        diagnostics |= {
            "weight": method.weight,
            "procedure": report_procedure(diagnostics["correlation"], method, selector),
        }
    return document | dict.fromkeys(["loadings", "effects", "draws", "unexplained"])
