"""The table of a graph's nodes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from npgraph.core import Array, Finding, FindingKind, Name
from npgraph.metrics.centrality import (
    MAX_EXACT_NODE_COUNT,
    SAMPLED_SOURCE_COUNT,
    approximate_residual_variances,
    compute_adjusted_r_squared,
    compute_bridge_measures,
    compute_local_measures,
    compute_path_measures,
)
from npgraph.metrics.communities import find_communities
from npgraph.results.wording import emit_warnings

if TYPE_CHECKING:
    from npgraph.results.graph import Graph


def build_node_table(graph: Graph) -> pd.DataFrame:
    d, links = len(graph.names), graph.links
    edges = links.take(links.first != links.second)
    columns = compute_local_measures(edges, d, graph.unsigned_nodes)
    if graph.is_directed:
        for name, end in ("out_strength", edges.first), ("in_strength", edges.second):
            columns[name] = np.bincount(end, np.abs(edges.weight), d)
    path_measures, is_sampled = compute_path_measures(edges, d, graph.is_directed)
    if is_sampled:
        finding = Finding(
            FindingKind.SAMPLED_PATHS,
            node_limit=MAX_EXACT_NODE_COUNT,
            source_count=SAMPLED_SOURCE_COUNT,
        )
        emit_warnings([finding])
    labels = find_communities(edges, graph.names, get_shared_loadings(graph))
    has_edges = columns["degree"] > 0
    community = np.where(has_edges, np.unique(labels[has_edges]).searchsorted(labels), -1)
    columns |= {
        **path_measures,
        "community": community,
        "predictability": compute_predictability(graph),
    }
    if (draws := graph.draws) is not None:
        for name, bounds in draws.bounds.items():
            low, high = draws.compute_interval(*bounds)
            columns[f"{name}_low"] = np.minimum(low, columns[name])
            columns[f"{name}_high"] = np.maximum(high, columns[name])
        if draws.community_stability is not None:
            columns["community_stability"] = draws.community_stability
    return pd.DataFrame(columns, pd.Index(graph.names, name="name"))


def match_groups(names: Sequence[Name], groups: Any) -> pd.Series:
    """Return each node's group in the order of ``names``, or a missing value."""
    if isinstance(groups, pd.DataFrame) and groups.shape[1] in (1, 2):
        groups = (groups.set_index(groups.columns[0]) if groups.shape[1] == 2 else groups).iloc[
            :, 0
        ]
    if not isinstance(groups, Mapping | pd.Series):
        if np.shape(groups) != (len(names),):
            raise ValueError(f"groups must map names to groups, or hold {len(names)} labels.")
        groups = dict(zip(names, groups, strict=True))
    by_text = {str(name): group for name, group in groups.items()}
    matched = pd.Series([by_text.get(str(name)) for name in names], pd.Index(names), object)
    if matched.isna().all():
        raise ValueError(f"groups names none of the graph's variables, such as {names[0]!r}.")
    return matched


def build_bridge_table(graph: Graph, groups: Any) -> pd.DataFrame:
    codes = pd.factorize(match_groups(graph.names, groups))[0]
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    columns = compute_bridge_measures(graph.links, codes, graph.unsigned_nodes, graph.is_directed)
    return pd.DataFrame(columns, pd.Index(graph.names, name="name"))


def get_shared_loadings(graph: Graph) -> Array | None:
    """Return the factor loadings, unless the factors model hidden causes."""
    return None if graph.diagnostics.settings.get("hidden") else graph.factor_loadings


def compute_predictability(graph: Graph) -> Array:
    """Return each node's adjusted R², from the precision matrix or else from its weights."""
    d, diagnostics, links = len(graph.names), graph.diagnostics, graph.links
    if graph.unexplained is not None:
        return compute_adjusted_r_squared(
            graph.unexplained, np.bincount(links.second, minlength=d), diagnostics.n
        )
    residual_variances = approximate_residual_variances(links, d, diagnostics.weight)
    predictor_counts = np.bincount(np.concatenate(links[:2]), minlength=d)
    if graph.conditional_precision is not None:
        fitted = 1 / graph.conditional_precision.diagonal()
        if (loadings := get_shared_loadings(graph)) is not None:
            predictor_counts += loadings.shape[1]
        elif graph.factor_loadings is not None:
            fitted /= 1 - np.square(graph.factor_loadings).sum(axis=1)
        lacks_precision = np.isin(np.arange(d), graph.unsigned_nodes) | (fitted == 1)
        residual_variances = np.where(lacks_precision, residual_variances, fitted)
    return compute_adjusted_r_squared(residual_variances, predictor_counts, diagnostics.n)
