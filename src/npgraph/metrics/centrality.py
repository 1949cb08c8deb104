"""Measures of each node: from its own edges, from shortest paths, and from the precision.

An edge's length is 1 / |weight|, as in qgraph.
"""

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.core.edges import Edges
from npgraph.runtime import check_cancelled, kernel

MAX_EXACT_NODE_COUNT = 3000  # nodes in a component
SAMPLED_SOURCE_COUNT = 200  # from which paths are followed in a larger one

_TIE_RATIO = 1 + 1e-10  # Path lengths within this ratio differ only by rounding.
_BATCH_SIZE = 300  # Small components are taken together, up to about this many nodes.


def compute_local_measures(edges: Edges, d: int, unsigned: Array) -> dict[str, Array]:
    """Return degree, strength and expected influence. Edges of ``unsigned`` have no influence."""
    ends, signed = np.concatenate(edges[:2]), edges.weight * ~edges.find_incident_edges(unsigned)
    return {
        "degree": np.bincount(ends, minlength=d),
        "strength": 1.0 * np.bincount(ends, np.tile(np.abs(edges.weight), 2), d),
        "expected_influence": 1.0 * np.bincount(ends, np.tile(signed, 2), d),
    }


def compute_bridge_measures(
    edges: Edges, groups: Array, unsigned: Array, is_directed: bool
) -> dict[str, Array]:
    """Return the measures of Jones, Ma and McNally (2021), for ``groups`` coded by node."""
    bridges = edges.take(groups[edges.first] != groups[edges.second])
    local = compute_local_measures(bridges, len(groups), unsigned)
    paths = compute_path_measures(edges, len(groups), is_directed, groups)[0]
    return {
        "bridge_strength": local["strength"],
        "bridge_expected_influence": local["expected_influence"],
        "bridge_betweenness": paths["betweenness"],
    }


def compute_path_measures(
    edges: Edges, d: int, is_directed: bool = False, groups: Array | None = None
) -> tuple[dict[str, Array], bool]:
    """Return closeness and betweenness, and whether they come from a sample of the sources.

    Closeness is scaled by the share of reachable nodes (Wasserman and Faust). With ``groups``,
    which are codes by node, betweenness counts only the paths between different groups.
    """
    from scipy.sparse.csgraph import connected_components

    edges = edges.take((edges.first != edges.second) & (edges.weight != 0))
    lengths = edges._replace(weight=1 / np.abs(edges.weight)).to_matrix(d, is_directed)
    batches, groups = [np.arange(d)], np.arange(d) if groups is None else groups
    if d > _BATCH_SIZE:
        labels = connected_components(lengths, directed=False)[1]
        sizes = np.bincount(labels)
        is_large = sizes > _BATCH_SIZE
        by_label = np.where(is_large, -1 - np.arange(len(sizes)), sizes.cumsum() // _BATCH_SIZE)
        batch = by_label[labels]
        order = np.argsort(batch, kind="stable")
        batches = np.split(order, np.flatnonzero(np.diff(batch[order])) + 1)
    reachable_counts, total, betweenness = totals = np.zeros((3, d))
    for nodes in batches:
        check_cancelled()
        block = lengths if len(nodes) == d else lengths[nodes][:, nodes]
        totals[:, nodes] = _compute_shortest_paths(block, groups[nodes])
    closeness = reachable_counts**2 / np.maximum(total * (d - 1), 1e-300)
    measures = {"closeness": closeness, "betweenness": betweenness / (1 if is_directed else 2)}
    return measures, max(map(len, batches)) > MAX_EXACT_NODE_COUNT


def _compute_shortest_paths(lengths: sparse.csr_array, groups: Array) -> Array:
    """Return for each node the sources that reach it, their total distance, and its dependency."""
    from scipy.sparse.csgraph import dijkstra

    node_count = lengths.shape[0]
    sources = np.arange(node_count)
    if node_count > MAX_EXACT_NODE_COUNT:
        sources = np.random.default_rng(0).permutation(node_count)[:SAMPLED_SOURCE_COUNT]
    distances, totals = dijkstra(lengths, indices=sources), np.zeros((3, node_count))
    starts, targets = lengths.indptr.astype(np.int64), lengths.indices.astype(np.int64)
    _accumulate_paths(
        starts, targets, lengths.data, distances, np.argsort(distances), groups, totals
    )
    return totals * node_count / len(sources)


@kernel
def _accumulate_paths(
    starts: Array,
    targets: Array,
    lengths: Array,
    distances: Array,
    orders: Array,
    groups: Array,
    totals: Array,
) -> None:
    """Run Brandes's (2001) accumulation, which splits a pair equally among its shortest paths."""
    for source in range(len(distances)):
        distance = distances[source]
        reached = orders[source, : np.count_nonzero(distance < np.inf)]
        path_counts, dependency = np.zeros(len(distance)), np.zeros(len(distance))
        is_shortest = np.zeros(len(targets), np.bool_)
        path_counts[reached[0]] = 1.0
        for node in reached:
            for edge in range(starts[node], starts[node + 1]):
                limit = distance[targets[edge]]
                if distance[node] < limit and distance[node] + lengths[edge] <= limit * _TIE_RATIO:
                    is_shortest[edge] = True
                    path_counts[targets[edge]] += path_counts[node]
        for node in reached[:0:-1]:
            for edge in range(starts[node], starts[node + 1]):
                if is_shortest[edge]:
                    share = path_counts[node] / path_counts[targets[edge]]
                    is_counted = groups[targets[edge]] != groups[reached[0]]
                    dependency[node] += share * (is_counted + dependency[targets[edge]])
            totals[0, node] += 1
            totals[1, node] += distance[node]
            totals[2, node] += dependency[node]


def approximate_residual_variances(edges: Edges, d: int, weight: str) -> Array:
    """Return each node's residual variance, were its neighbours independent given it."""
    ends, sizes = np.concatenate(edges[:2]), np.tile(edges.weight, 2)
    squares = -np.expm1(-2 * np.abs(sizes)) if weight == "mutual information" else sizes**2
    odds = squares / np.maximum(1 - squares, 1e-12)
    if weight != "correlation":
        return 1 / (1 + np.bincount(ends, odds, d))
    np.maximum.at(largest := np.zeros(d), ends, odds)  # Plain correlations overlap.
    return 1 / (1 + largest)


def compute_adjusted_r_squared(residual_share: Array, predictors: Array, n: int) -> Array:
    """Return the out-of-sample R² that the in-sample ``residual_share`` implies."""
    inflated = residual_share * (n + predictors) / np.maximum(n - predictors - 2, 1) * (n - 2) / n
    return (1 - inflated).clip(0, 1)
