"""Summarise the graphs of a bootstrap's draws, for the edges and nodes of the full graph.

A draw misses weak edges, so its node measures are biased low. Intervals therefore span the measures
of its edges alone, and those that also include its borderline pairs.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from npgraph.core import Array, Edges
from npgraph.metrics import centrality
from npgraph.metrics.communities import find_communities
from npgraph.results import Graph
from npgraph.results.draws import Draws
from npgraph.results.node_table import compute_predictability, get_shared_loadings
from npgraph.runtime import check_cancelled, map_tasks, require_memory

_MAX_NODE_COUNT = 1000  # for the intervals of path measures and of communities
_PREDICTABILITY_EXPONENT = 1.5  # Dependent neighbours make it vary more than in a tree.
_PATH_DRAW_COUNT, _COMMUNITY_DRAW_COUNT = 200, 50  # draws


def summarise_draws(
    graph: Graph,
    halves: Sequence[tuple[Edges, Edges]],
    dropped: Mapping[float, Sequence[Edges]],
    confidence: float,
) -> Draws:
    d = len(graph.names)
    require_memory(100 * d * len(halves), "Keeping these draws", "Use fewer.")
    weights = np.array([_align_weights(graph.links, edges, d) for edges, _ in halves])
    other_draws = {share: draws for share, draws in dropped.items() if draws and share != 0.5}
    strict, extended, full, *other_measures = _compute_measures(
        graph, [*zip(*halves, strict=True), [graph.links], *other_draws.values()]
    )
    by_share = dict(zip(other_draws, other_measures, strict=True)) | {0.5: strict}
    bounds = {name: np.sort([strict[name], extended[name]], axis=0) for name in strict}
    # A draw has no precision matrix, so its relative change uses the formula for a tree.
    change = (1 - bounds["predictability"]) / (1 - full.pop("predictability"))
    bounds["predictability"] = (
        1 - (1 - compute_predictability(graph)) * change**_PREDICTABILITY_EXPONENT
    ).clip(0, 1)
    dropping = [
        {"dropped": share, **_compute_correlation_quantile(full, by_share[share])}
        for share, draws in dropped.items()
        if draws
    ]
    return Draws(
        confidence,
        weights,
        {name: values.round(6) for name, values in bounds.items()},
        _compute_community_stability(graph, [edges for edges, _ in halves])
        if d <= _MAX_NODE_COUNT
        else None,
        pd.DataFrame(dropping, columns=["dropped", *full]),
    )


def _align_weights(links: Edges, edges: Edges, d: int) -> Array:
    _, link_indices, edge_indices = np.intersect1d(
        links.compute_keys(d), edges.compute_keys(d), return_indices=True
    )
    weights = np.zeros(len(links.weight))
    weights[link_indices] = edges.weight[edge_indices]
    return weights


def _compute_measures(graph: Graph, draw_sets: Sequence[Sequence[Edges]]) -> list[dict[str, Array]]:
    """Return, for each set of draws, a draws × d array for each measure."""
    graph_properties = len(graph.names), graph.unsigned_nodes, graph.diagnostics.weight
    tasks = [task for draws in draw_sets for task in enumerate(draws)]
    results = iter(
        [*map_tasks(_compute_draw_measures, graph_properties, tasks, "Measuring", are_small=True)]
    )
    return [
        {
            name: np.array([measures[name] for measures in set_measures if name in measures], float)
            for name in set_measures[0]
        }
        for set_measures in ([*islice(results, len(draws))] for draws in draw_sets)
    ]


def _compute_draw_measures(
    graph_properties: tuple[int, Array, str], draw: tuple[int, Edges]
) -> dict[str, Array]:
    (d, unsigned, weight), (draw_index, edges) = graph_properties, draw
    measures = centrality.compute_local_measures(edges, d, unsigned)
    if draw_index < _PATH_DRAW_COUNT and d <= _MAX_NODE_COUNT:
        measures |= centrality.compute_path_measures(edges, d)[0]
    return measures | {
        "predictability": 1 - centrality.approximate_residual_variances(edges, d, weight)
    }


def _compute_correlation_quantile(
    full: Mapping[str, Array], draws: Mapping[str, Array]
) -> dict[str, float]:
    """Return the 5% quantile of the draws' correlations with ``full``; 0 for a constant measure."""

    def standardise_rows(rows: Array) -> Array:
        rows = rows - rows.mean(axis=1, keepdims=True)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)

    return {
        name: float(
            np.quantile(standardise_rows(draws[name]) @ standardise_rows(full[name])[0], 0.05)
        )
        for name in full
    }


def _compute_community_stability(graph: Graph, draws: Sequence[Edges]) -> Array:
    """Return the mean share of each node's community that a draw assigns with it.

    For a singleton it is the share of the draws in which the node is still one.
    """
    loadings = get_shared_loadings(graph)
    labels, shares = find_communities(graph.links, graph.names, loadings), []
    peer_counts = np.bincount(labels)[labels] - 1
    for edges in draws[:_COMMUNITY_DRAW_COUNT]:
        check_cancelled()
        draw_labels = find_communities(edges, graph.names, loadings, max_start_count=1)
        _, cells, counts = np.unique(
            labels * len(labels) + draw_labels, return_inverse=True, return_counts=True
        )
        is_singleton = np.bincount(draw_labels)[draw_labels] == 1
        shares.append(
            np.where(
                peer_counts > 0, (counts[cells] - 1) / np.maximum(peer_counts, 1), is_singleton
            )
        )
    return np.mean(shares, axis=0)
