"""The forest's copula on the scale of normal scores: its density, and draws from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import networkx as nx
import numpy as np

from npgraph.core import Array, Edges
from npgraph.density.marginals import compute_normal_log_density
from npgraph.density.spline import draw_truncated_normal
from npgraph.runtime import map_threads, split_range
from npgraph.solvers.forest.copulas import Copulas, compute_grid_positions, compute_normal_masses


@dataclass(frozen=True, eq=False)
class LatentForest:
    """A forest of bivariate copulas with standard normal marginals."""

    copulas: Copulas
    d: int

    @classmethod
    def fit(
        cls, low: Array, high: Array, edges: Edges, bandwidth: str | float, seed: int
    ) -> LatentForest:
        """Fit the copulas. A discrete cell's score is drawn between ``low`` and ``high``."""
        scores = draw_truncated_normal(low, high, np.random.default_rng(seed))
        return cls(Copulas.fit(np.ascontiguousarray(scores.T), edges, bandwidth), scores.shape[1])

    def compute_log_density(self, scores: Array) -> Array:
        """Return the log density of each row's observed cells."""

        def compute_log_ratios(rows: slice) -> Array:
            part = scores[rows]
            _, by_row = self.copulas.compute_log_ratios(part.T)
            if (incomplete := np.flatnonzero(np.isnan(part).any(axis=1))).size:
                by_row[incomplete] = self._marginalise_missing_values(part[incomplete])
            return by_row

        parts = map_threads(compute_log_ratios, split_range(len(scores), 2**19 // self.d))
        return compute_normal_log_density(scores) + np.concatenate(parts)

    def draw_samples(self, count: int, rng: np.random.Generator) -> Array:
        """Sample from each root outwards: a grid point given the parent, then a score near it."""
        points, scores = self.copulas.points, rng.normal(size=(self.d, count))
        masses = compute_normal_masses(points)
        for parent, child, table in self._traverse_edges():
            # Rounding the parent's position at random picks each row with its share.
            rows = (compute_grid_positions(scores[parent], points) + rng.random(count)).astype(int)
            totals = np.cumsum(table * masses / (table @ masses)[:, None])  # row a spans a to a + 1
            chosen = totals.searchsorted(rows + rng.random(count)) - rows * len(points)
            scores[child] = _draw_scores_near_grid_points(
                chosen.clip(0, len(points) - 1), points, rng
            )
        return scores.T

    def _marginalise_missing_values(self, scores: Array) -> Array:
        """Pass messages from the leaves inwards, summing over the grid where a cell is missing."""
        points, total = self.copulas.points, np.zeros(len(scores))
        masses = compute_normal_masses(points)
        beliefs: dict[int, Array] = {}

        def compute_grid_weights(node: int) -> Array:
            offsets = compute_grid_positions(scores[:, node], points)[:, None] - range(len(masses))
            return np.where(np.isnan(scores[:, [node]]), masses, np.maximum(0, 1 - abs(offsets)))

        for parent, child, table in reversed([*self._traverse_edges()]):
            child_belief = beliefs.pop(child) if child in beliefs else compute_grid_weights(child)
            message = child_belief @ table.T
            belief = beliefs[parent] if parent in beliefs else compute_grid_weights(parent)
            evidence = (belief * message).sum(axis=1, keepdims=True)
            total += np.log(evidence[:, 0])
            is_missing = np.isnan(scores[:, [parent]])
            beliefs[parent] = np.where(is_missing, belief * message / evidence, belief)
        return total

    def _traverse_edges(self) -> Iterator[tuple[int, int, Array]]:
        """Yield each edge as parent, child and table, in depth-first order."""
        first, second, _ = self.copulas.edges
        edge_indices = {pair: edge for edge, pair in enumerate(zip(first, second, strict=True))}
        for parent, child in nx.dfs_edges(nx.Graph(list(edge_indices))):
            table = self.copulas.tables[edge_indices[min(parent, child), max(parent, child)]]
            yield parent, child, table if parent < child else table.T


def _draw_scores_near_grid_points(chosen: Array, points: Array, rng: np.random.Generator) -> Array:
    """Sample by rejection from the normal density times the chosen point's grid weight."""
    limits = np.concatenate([[-np.inf], points, [np.inf]])
    scores, pending = np.empty(len(chosen)), np.arange(len(chosen))
    while len(pending):
        indices = chosen[pending]
        scores[pending] = draw_truncated_normal(limits[indices], limits[indices + 2], rng)
        distance = np.abs(compute_grid_positions(scores[pending], points) - chosen[pending])
        pending = pending[rng.random(len(pending)) < distance]
    return scores
