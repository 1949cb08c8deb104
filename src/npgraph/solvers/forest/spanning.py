"""Kruskal's algorithm. Its first k edges are the maximum-weight forest of k edges.

With SciPy's spanning tree instead, a forest on 4,000 variables takes 50% longer.
"""

import numpy as np

from npgraph.core import Array, Edges
from npgraph.runtime import inner_kernel, kernel


def find_spanning_forest(pairs: Edges, d: int, margin: float = 0.0) -> Edges:
    """Return the edges that close no cycle, heaviest first.

    Up to d more are kept that would close none, were they heavier by ``margin``.
    """
    order = np.argsort(-pairs.weight, kind=None if margin else "stable")
    first, second, weights = pairs.take(order)
    endpoints = first.astype(np.int32), second.astype(np.int32)
    return pairs.take(
        order[_mark_forest_edges(*endpoints, weights.astype(float), d, float(margin))]
    )


@kernel
def _mark_forest_edges(first: Array, second: Array, weights: Array, d: int, margin: float) -> Array:
    # The second forest lags behind the first, and holds only the edges heavier by the margin.
    parents, lagged_parents, is_kept = np.arange(d), np.arange(d), np.zeros(len(first), np.bool_)
    lagged_edge, spare_count = 0, d if margin else 0
    for edge in range(len(first)):
        first_root = _find_root(parents, first[edge])
        second_root = _find_root(parents, second[edge])
        parents[max(first_root, second_root)] = min(first_root, second_root)
        is_kept[edge] = first_root != second_root
        if spare_count and first_root == second_root:
            while weights[lagged_edge] > weights[edge] + margin:
                if is_kept[lagged_edge]:
                    root = _find_root(lagged_parents, second[lagged_edge])
                    lagged_parents[_find_root(lagged_parents, first[lagged_edge])] = root
                lagged_edge += 1
            root = _find_root(lagged_parents, first[edge])
            is_kept[edge] = root != _find_root(lagged_parents, second[edge])
            spare_count -= is_kept[edge]
    return is_kept


@inner_kernel
def _find_root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
