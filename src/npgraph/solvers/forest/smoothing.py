"""Gaussian kernel weights of normal scores on an even grid."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from npgraph.core import Array

# The exponent of n in each rule's bandwidth. Scores have unit variance, so no scale is needed.
BANDWIDTH_RULES = {"graph": -1 / 4, "density": -1 / 6}

_MAX_GRID_LIMIT = 3.5
_MAX_POINT_COUNT = 32


@dataclass(frozen=True, eq=False)
class Smoother:
    """A Gaussian kernel's bandwidth, and the grid on which it is evaluated."""

    bandwidth: float
    points: Array

    @classmethod
    def from_row_count(
        cls, n: int, bandwidth: str | float, spacing: float, span: float
    ) -> Smoother:
        """Place points ``spacing`` bandwidths apart, out to ``span`` × the largest of n scores."""
        width = 1.06 * n ** BANDWIDTH_RULES[bandwidth] if isinstance(bandwidth, str) else bandwidth
        grid_limit = float(np.clip(span * ndtri(n / (n + 1)), 1, _MAX_GRID_LIMIT))
        interval_count = math.ceil(2 * grid_limit / (spacing * width))
        point_count = min(_MAX_POINT_COUNT, max(4, interval_count + 1))
        return cls(width, np.linspace(-grid_limit, grid_limit, point_count))

    def compute_weights(self, scores: Array, xp: Any = np) -> Array:
        """Return weights with a leading axis for the grid. A cell's sum to 1, or 0 if missing."""
        grid_limit = float(self.points[-1])
        points = xp.asarray(self.points, np.float32).reshape(-1, *[1] * scores.ndim)
        # Below a third of the spacing the kernel would only pick the nearest point, or underflow.
        width = max(self.bandwidth, (self.points[1] - self.points[0]) / 3)
        weights = xp.clip(scores, -grid_limit, grid_limit).astype(np.float32) - points
        xp.square(weights, out=weights)
        weights *= np.float32(-0.5 / width**2)
        # A floor on the exponent keeps products clear of slow subnormal numbers.
        xp.exp(xp.fmax(weights, np.float32(-20), out=weights), out=weights)
        weights *= ~xp.isnan(scores) / weights.sum(axis=0)
        return weights
