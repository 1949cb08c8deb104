"""Each edge's copula density c(z, z′), as a table with bilinear interpolation.

A kernel estimate's own marginals differ from edge to edge, and a product of such ratios would not
integrate to 1. Sinkhorn scaling gives every table the marginals that all edges share.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from npgraph.core import Array, Edges
from npgraph.core.statistics import compute_normal_density
from npgraph.runtime import kernel, map_threads, split_range
from npgraph.solvers.forest.smoothing import Smoother

_SPACING = 0.6  # bandwidths between grid points
_MAX_CORRELATION = 0.95  # The grid cannot resolve a narrower ridge than this correlation's.


@dataclass(frozen=True, eq=False)
class Copulas:
    """The copula densities of a forest's edges, on a common grid."""

    edges: Edges
    points: Array
    tables: Array  # edge × grid × grid, the first end's axis first

    @classmethod
    def fit(
        cls, scores: Array, edges: Edges, bandwidth: str | float, population: Array | None = None
    ) -> Copulas:
        """Fit with standard normal marginals, or with those of the scores in ``population``."""
        n = scores.shape[1]
        rule = "density" if isinstance(bandwidth, str) else bandwidth
        smoother = Smoother.from_row_count(n, rule, _SPACING, span=1.0)
        points, m = smoother.points, len(smoother.points)
        tables = np.zeros((len(edges.weight), m, m))
        # Shrinking the scores offsets the variance that the kernel adds.
        scale = np.float32(1 / np.sqrt(1 + smoother.bandwidth**2))

        def fit_block(block: slice) -> None:
            endpoints = edges.first[block], edges.second[block]
            for rows in split_range(n, 4096):
                first, second = (
                    smoother.compute_weights(scores[j, rows] * scale) for j in endpoints
                )
                tables[block] += first.transpose(1, 0, 2) @ second.transpose(1, 2, 0)
            _correct_attenuation(tables[block], points, smoother.bandwidth)
            masses = np.tile(compute_normal_masses(points), (2, block.stop - block.start, 1))
            if population is not None:
                masses = np.array([_compute_masses(population[j], points) for j in endpoints])
            _scale_to_marginals(tables[block], *masses)

        map_threads(fit_block, split_range(len(tables), 2**15 // min(n, 4096)))
        return cls(edges, points, tables)

    def compute_log_ratios(self, scores: Array) -> tuple[Array, Array]:
        """Return log c summed by edge and by row, over the observed cells."""
        edge_totals, row_totals = np.zeros(len(self.tables)), np.zeros(scores.shape[1])
        endpoints = self.edges.first.astype(np.int64), self.edges.second.astype(np.int64)
        positions = compute_grid_positions(scores, self.points)
        _add_log_ratios(positions, *endpoints, self.tables, edge_totals, row_totals)
        return edge_totals, row_totals


def _correct_attenuation(counts: Array, points: Array, bandwidth: float) -> None:
    """Undo the factor 1 + h² by which smoothing attenuates a normal pair's correlation."""
    totals = counts.sum(axis=(1, 2), keepdims=True) + 1e-300
    smoothed = np.einsum("eab,a,b->e", counts / totals, points, points).clip(-0.99, 0.99)
    restored = np.clip(smoothed * (1 + bandwidth**2), -_MAX_CORRELATION, _MAX_CORRELATION)
    tilt = np.abs(restored) / (1 - restored**2) - np.abs(smoothed) / (1 - smoothed**2)
    distances = points[:, None] - np.sign(smoothed)[:, None, None] * points
    counts *= np.exp(-0.5 * tilt.clip(0)[:, None, None] * distances**2)
    counts *= totals / (counts.sum(axis=(1, 2), keepdims=True) + 1e-300)


def compute_grid_positions(scores: Array, points: Array) -> Array:
    """Return the scores in grid steps from the first point, clipped to the grid."""
    positions = (np.ascontiguousarray(scores, float) - points[0]) / (points[1] - points[0])
    return np.clip(positions, 0, len(points) - 1 - 1e-9)


def compute_normal_masses(points: Array) -> Array:
    """Return the mean of each grid point's interpolation weight, under a standard normal."""
    ramps = points * ndtr(points) + compute_normal_density(points)  # E max(t − Z, 0)
    return np.diff(np.diff(ramps) / np.diff(points), prepend=0, append=1)


def _compute_masses(scores: Array, points: Array) -> Array:
    masses = np.full((len(scores), len(points)), 1e-6)
    _add_interpolation_weights(compute_grid_positions(scores, points), masses)
    return masses / masses.sum(axis=1, keepdims=True)


@kernel
def _add_interpolation_weights(positions: Array, masses: Array) -> None:
    for j in range(len(positions)):
        for position in positions[j]:
            if position == position:
                masses[j, int(position)] += 1 - position % 1
                masses[j, int(position) + 1] += position % 1


@kernel
def _scale_to_marginals(tables: Array, row_masses: Array, column_masses: Array) -> None:
    """Sinkhorn-scale smoothed counts into ratios whose mean over either variable is 1."""
    m = tables.shape[1]
    row_scales, column_scales, totals = np.empty(m), np.empty(m), np.empty(m)
    for edge in range(len(tables)):
        table, p, q = tables[edge], row_masses[edge], column_masses[edge]
        for a in range(m):
            column_scales[a] = 1.0
            for b in range(m):
                # A pseudo-count of one row under independence keeps the ratio away from 0.
                table[a, b] += p[a] * q[b]
        for _ in range(2000):
            totals[:] = 0.0
            for a in range(m):
                total = 0.0
                for b in range(m):
                    total += table[a, b] * column_scales[b]
                row_scales[a] = p[a] / total
                for b in range(m):
                    totals[b] += table[a, b] * row_scales[a]
            marginal_error = 0.0
            for b in range(m):
                marginal_error += abs(totals[b] * column_scales[b] - q[b])
                column_scales[b] = q[b] / totals[b]
            if marginal_error < 1e-7:
                break
        for a in range(m):
            for b in range(m):
                table[a, b] *= row_scales[a] * column_scales[b] / (p[a] * q[b])


@kernel
def _add_log_ratios(
    positions: Array,
    first: Array,
    second: Array,
    tables: Array,
    edge_totals: Array,
    row_totals: Array,
) -> None:
    for edge in range(len(tables)):
        for row in range(positions.shape[1]):
            x, y = positions[first[edge], row], positions[second[edge], row]
            if x == x and y == y:
                a, b = int(x), int(y)
                lower = tables[edge, a, b] * (b + 1 - y) + tables[edge, a, b + 1] * (y - b)
                upper = tables[edge, a + 1, b] * (b + 1 - y) + tables[edge, a + 1, b + 1] * (y - b)
                value = np.log(lower * (a + 1 - x) + upper * (x - a))
                edge_totals[edge] += value
                row_totals[row] += value
