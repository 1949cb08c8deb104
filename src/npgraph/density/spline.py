"""One column's smooth, strictly increasing map f to a standard normal. Its density is φ(f) f′.

f is a monotone rational-quadratic spline (Gregory and Delbourgo 1982) through some of the column's
quantiles, so it inverts in closed form and costs no pass over the data. Beyond the extremes it
continues as asinh, which keeps the density's logarithm finite however far out a point lies.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from npgraph.core import Array

_KNOT_COUNTS = (2, 3, 5, 8, 12, 20, 32, 48)
_COST_PER_KNOT = 1.5  # in nats; above AIC's 1, as the knots also sit on the points that score them
_MAX_SAMPLE_SIZE = 2000


@dataclass(frozen=True, eq=False)
class Marginal:
    """The spline of one column, and its levels if it is discrete."""

    knots: Array
    knot_scores: Array
    log_slopes: Array
    mean: float
    deviation: float
    levels: Array | None  # a discrete column's values
    cuts: Array  # where those cut the normal line, from −∞ to ∞

    @classmethod
    def fit(cls, column: Array) -> Marginal:
        """Fit the observed cells, choosing the number of knots by penalised likelihood."""
        observed = np.sort(column[~np.isnan(column)]) if not np.isnan(column).all() else np.zeros(1)
        levels, counts = np.unique(observed, return_counts=True)
        n, totals = len(observed), np.cumsum(counts)
        is_discrete = len(levels) < 0.9 * n or len(levels) == 1 or (levels % 1 == 0).all()
        cuts = ndtri(np.append(0, totals) / n) if is_discrete else np.zeros(0)
        size = np.abs(levels).max() or 1.0
        mean, deviation = (observed / size).mean() * size, (observed / size).std() * size
        statistics = mean, deviation, levels if is_discrete else None, cuts
        if len(levels) == 1:
            scale = max(1.0, 1e-6 * size)
            signs = np.array([-1.0, 1.0])
            return cls._from_knots(levels + scale * signs, signs, statistics)
        knot_scores = ndtri((totals - (counts - 1) / 2) / (n + 1))
        sample = observed[np.linspace(0, n - 1, min(n, _MAX_SAMPLE_SIZE)).round().astype(int)]
        lowest, highest = ndtr(knot_scores[[0, -1]] / 2**0.5)
        best, best_score, failure_count = None, -np.inf, 0
        for count in _KNOT_COUNTS:
            # Even steps of Φ(z / √2) are finest where the data are, yet cover the tails.
            targets = 2**0.5 * ndtri(np.linspace(lowest, highest, count))
            positions = np.interp(targets, knot_scores, np.arange(len(levels)))
            chosen = np.unique(positions.round()).astype(int)
            spline = cls._from_knots(levels[chosen], knot_scores[chosen], statistics)
            scores, log_slopes = spline.transform(sample)
            score = n * np.mean(log_slopes - scores**2 / 2) - _COST_PER_KNOT * len(chosen)
            if best is None or score > best_score:
                best, best_score, failure_count = spline, score, -1
            failure_count += 1
            if failure_count == 3 or count >= min(len(levels), n / 6):
                break
        assert best is not None
        return best

    @classmethod
    def _from_knots(
        cls, knots: Array, knot_scores: Array, statistics: tuple[float, float, Array | None, Array]
    ) -> Marginal:
        """Give each knot the geometric mean of its two secants as its slope, for skewed data."""
        log_secants = np.log(np.diff(knot_scores)) - np.log(np.diff(knots))
        midpoints = (knot_scores[1:] + knot_scores[:-1]) / 2
        slopes = np.interp(knot_scores, midpoints, log_secants)
        slopes[[0, -1]] += np.clip(log_secants[[0, -1]] - slopes[[1, -2]], -1, 1)
        # An outlier's piece must not flatten its neighbour.
        adjacent = np.array([np.pad(log_secants, side, "edge") for side in ((1, 0), (0, 1))])
        slopes = np.maximum(slopes, adjacent.max(axis=0) - 2)
        return cls(knots, knot_scores, slopes, *statistics)

    def transform(self, values: Array) -> tuple[Array, Array]:
        """Return f and log f′."""
        clipped = np.clip(values, self.knots[0], self.knots[-1])
        segment = np.clip(self.knots.searchsorted(clipped) - 1, 0, len(self.knots) - 2)
        width, rise, left, right = self._get_segments(segment)
        t = (clipped - self.knots[segment]) / width
        denominator = 1 + (left + right - 2) * t * (1 - t)
        scores = self.knot_scores[segment] + rise * t * (t + left * (1 - t)) / denominator
        relative_slope = (right * t**2 + 2 * t * (1 - t) + left * (1 - t) ** 2) / denominator**2
        log_slopes = np.log(relative_slope * rise) - np.log(width)
        outside = np.flatnonzero((values < clipped) | (values > clipped))
        with np.errstate(over="ignore"):
            slopes = np.exp(log_slopes[outside].clip(max=700))
            excess = np.clip((values[outside] - clipped[outside]) * slopes, -1e300, 1e300)
        scores[outside] += np.arcsinh(excess)
        log_slopes[outside] -= np.log(np.hypot(1, excess))
        return scores, log_slopes

    def invert_scores(self, scores: Array) -> Array:
        clipped = np.clip(scores, self.knot_scores[0], self.knot_scores[-1])
        segment = np.clip(self.knot_scores.searchsorted(clipped) - 1, 0, len(self.knots) - 2)
        width, rise, left, right = self._get_segments(segment)
        share = (clipped - self.knot_scores[segment]) / rise
        linear = left - share * (left + right - 2)
        root = np.abs(linear) + np.sqrt(np.maximum(linear**2 + 4 * (1 - linear) * share, 0))
        # Each branch is the form of the quadratic's root that avoids cancellation.
        t = np.where(linear > 0, 2 * share / root, root / (2 + 2 * np.abs(linear)))
        scale = np.exp(-self.log_slopes[np.where(scores < clipped, 0, -1)].clip(-700, 700))
        return self.knots[segment] + t * width + np.sinh(scores - clipped) * scale

    def compute_quantiles(self, scores: Array) -> Array:
        """Apply `invert`, but map a discrete column to its observed values."""
        if self.levels is None:
            return self.invert_scores(scores)
        return self.levels[self.cuts[1:-1].searchsorted(scores)]

    def compute_interval(self, values: Array) -> tuple[Array, Array]:
        """Return the bounds of each value's latent normal, which are equal if it is continuous."""
        scores, _ = self.transform(values)
        if self.levels is None:
            return scores, scores
        level = np.minimum(self.levels.searchsorted(values), len(self.levels) - 1)
        is_level = self.levels[level] == values
        low, high = (np.where(is_level, self.cuts[level + end], scores) for end in (0, 1))
        return low, high

    def _get_segments(self, segment: Array) -> tuple[Array, ...]:
        """Return each segment's width, rise, and end slopes relative to the secant."""
        width, rise = np.diff(self.knots), np.diff(self.knot_scores)
        secants = np.log(rise) - np.log(width)
        log_ratios = [self.log_slopes[:-1] - secants, self.log_slopes[1:] - secants]
        left, right = np.exp(np.clip(log_ratios, -25, 25))
        return width[segment], rise[segment], left[segment], right[segment]


def draw_truncated_normal(low: Array, high: Array, rng: np.random.Generator) -> Array:
    """Draw standard normals between ``low`` and ``high``, in the tail where Φ is accurate."""
    side = np.where(high > -low, -1, 1)
    start, stop = ndtr(side * low), ndtr(side * high)
    draws = side * ndtri(np.clip(start + (stop - start) * rng.random(low.shape), 1e-300, 1 - 1e-16))
    return np.clip(draws, low, high)
