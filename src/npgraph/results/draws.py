"""The stored draws of a bootstrap, from which intervals and differences are computed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from npgraph.core import Array

MIN_CORRELATION = 0.7  # the correlation that defines the case-dropping coefficient


class Difference(NamedTuple):
    """The first less the second, its interval, and a p-value that is not adjusted for others."""

    difference: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Draws:
    """The edge weights and node measures of each draw."""

    confidence: float
    weights: Array  # draws × edges, along `Graph.links`
    bounds: Mapping[str, Array]  # by measure, 2 × draws × d: its lower and upper bound in each draw
    community_stability: Array | None  # of each node in its community
    dropping: pd.DataFrame  # `dropped`, and by measure the correlation that 95% of draws exceed

    def compute_interval(self, lower_bounds: Array, upper_bounds: Array) -> tuple[Array, Array]:
        tail = (1 - self.confidence) / 2
        return np.quantile(lower_bounds, tail, axis=0), np.quantile(upper_bounds, 1 - tail, axis=0)

    def compute_difference_test(
        self, estimate: float, lower_bounds: Array, upper_bounds: Array
    ) -> Difference:
        low, high = self.compute_interval(lower_bounds, upper_bounds)
        tail_count = min(np.count_nonzero(lower_bounds <= 0), np.count_nonzero(upper_bounds >= 0))
        p_value = min(1.0, 2 * (tail_count + 1) / (len(lower_bounds) + 1))
        return Difference(
            *np.array(
                [estimate, np.minimum(low, estimate), np.maximum(high, estimate), p_value]
            ).tolist()
        )

    def compute_stability_coefficients(self) -> pd.Series:
        is_stable = (self.dropping.set_index("dropped") >= MIN_CORRELATION).cummin()
        return is_stable.mul(is_stable.index, axis=0).max().fillna(0).rename("case_dropping")
