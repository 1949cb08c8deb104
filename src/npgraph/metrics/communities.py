"""Communities, by Louvain's method on the sizes of the partial correlations."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.core.edges import Edges
from npgraph.core.names import Name
from npgraph.runtime import check_cancelled, kernel

_TOTAL_EDGE_BUDGET, _MAX_START_COUNT = 20_000, 10
_FACTOR_NEIGHBOUR_COUNT, _MAX_FACTOR_NODE_COUNT = 20, 5000
_MIN_GAIN = 1e-7  # in modularity, from a pass over the nodes


def find_communities(
    edges: Edges,
    names: Sequence[Name],
    loadings: Array | None,
    max_start_count: int = _MAX_START_COUNT,
) -> Array:
    """Return each node's community, numbered from 0 in decreasing size.

    Nodes are sorted by name and the seeds are fixed, so the order of the columns has no effect.
    """
    d, by_name = len(names), np.argsort([str(name) for name in names])
    links = Edges.concatenate([edges, *_build_factor_edges(loadings)])
    links = links.renumber_nodes(np.argsort(by_name))
    network = links._replace(weight=np.abs(links.weight).round(6) + 1e-6).to_matrix(d)
    starts = int(np.clip(_TOTAL_EDGE_BUDGET // (len(links.weight) + 1), 1, max_start_count))
    partitions = [_run_louvain(network, np.random.default_rng(seed)) for seed in range(starts)]
    modularity = partial(_compute_modularity, network)
    best = partitions[0] if starts == 1 else max(partitions, key=modularity)
    _, first_indices, sizes = np.unique(best, return_index=True, return_counts=True)
    labels = np.empty(d, int)
    labels[by_name] = np.argsort(np.lexsort((first_indices, -sizes)))[best]
    return labels


def _run_louvain(network: sparse.csr_array, rng: np.random.Generator) -> Array:
    """Move groups of nodes between communities, which then become the next level's groups.

    NetworkX's is pure Python, too slow for a wide graph or for a bootstrap's many.
    """
    links = network.indptr.astype(np.int64), network.indices.astype(np.int64), network.data
    groups, strengths = np.arange(network.shape[0]), network.sum(axis=1)
    while network.nnz:
        check_cancelled()
        members = np.argsort(groups, kind="stable"), np.append(0, np.bincount(groups).cumsum())
        sizes = np.bincount(groups, strengths)
        communities = np.arange(len(sizes))
        visit_order = rng.permutation(len(sizes))
        totals = sizes.copy()
        while (
            _move_nodes(links, groups, members, sizes, visit_order, communities, totals) > _MIN_GAIN
        ):
            check_cancelled()
        kept, communities = np.unique(communities, return_inverse=True)
        if len(kept) == len(sizes):
            break
        groups = communities[groups]
    return groups


@kernel
def _move_nodes(
    links: tuple[Array, Array, Array],
    groups: Array,
    members: tuple[Array, Array],
    sizes: Array,
    visit_order: Array,
    communities: Array,
    totals: Array,
) -> float:
    """Move each group to the community with the largest gain. Return the gain in modularity."""
    (starts, neighbours, weights), (nodes, bounds), total_strength = links, members, sizes.sum()
    link_weights = np.zeros(len(sizes))
    adjacent = np.empty(len(sizes) + 1, np.int64)
    total_gain = 0.0
    for group in visit_order:
        count, community = 0, communities[group]
        for j in nodes[bounds[group] : bounds[group + 1]]:
            for slot in range(starts[j], starts[j + 1]):
                if groups[neighbours[slot]] != group:
                    other = adjacent[count] = communities[groups[neighbours[slot]]]
                    count += link_weights[other] == 0
                    link_weights[other] += weights[slot]
        totals[community] -= sizes[group]
        current_gain = link_weights[community] - totals[community] * sizes[group] / total_strength
        best = current_gain
        for other in adjacent[:count]:
            gain = link_weights[other] - totals[other] * sizes[group] / total_strength
            link_weights[other] = 0.0
            if gain > best + 1e-12:
                best, community = gain, other
        communities[group] = community
        total_gain = total_gain + 2 * (best - current_gain) / total_strength
        totals[community] += sizes[group]
    return total_gain


def _compute_modularity(network: sparse.csr_array, labels: Array) -> float:
    source_labels = labels.repeat(np.diff(network.indptr))
    shares = network.data / max(network.data.sum(), 1e-300)
    within = shares[source_labels == labels[network.indices]].sum()
    return round(float(within - np.square(np.bincount(source_labels, shares)).sum()), 9)


def _build_factor_edges(loadings: Array | None) -> list[Edges]:
    """Spread each node's communality over the nodes with the most similar loadings.

    Factors imply partial correlations that are too small to be edges, but together define a
    community. One factor alone defines none.
    """
    if loadings is None or loadings.shape[1] < 2 or len(loadings) > _MAX_FACTOR_NODE_COUNT:
        return []
    shares, d = np.square(loadings).sum(axis=1, keepdims=True), len(loadings)
    directions = loadings / np.sqrt(np.maximum(shares, 1e-12))
    cosines = np.abs(directions @ directions.T)
    np.fill_diagonal(cosines, 0)
    count = min(_FACTOR_NEIGHBOUR_COUNT, d // 10 + 1)
    neighbours = np.argpartition(-cosines, count)[:, :count]
    weights = np.take_along_axis(cosines, neighbours, axis=1) * shares / count
    return [Edges(np.arange(d).repeat(count), neighbours.ravel(), weights.ravel())]
