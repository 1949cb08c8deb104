"""Every column's marginal transform, applied to whole tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.density.spline import Marginal
from npgraph.runtime import map_tasks, split_range

_CELLS_PER_TASK = 2000


@dataclass(frozen=True, eq=False)
class Marginals:
    """Tables go in and out as n × d; missing cells stay missing."""

    columns: list[Marginal]

    @classmethod
    def fit(cls, dataset: Dataset) -> Marginals:
        parts = split_range(dataset.d, max(1, _CELLS_PER_TASK // dataset.n))
        blocks = map_tasks(_fit_columns, dataset, parts, "Marginals", are_small=True)
        return cls([marginal for block in blocks for marginal in block])

    def transform(self, table: Array) -> tuple[Array, Array]:
        """Return the scores f(x), and for each row Σ log f′(x) over its observed cells."""
        scores, log_slopes = self._map_columns(Marginal.transform, table)
        return scores, np.nansum(log_slopes, axis=1)

    def invert_scores(self, scores: Array) -> Array:
        return self._map_columns(Marginal.invert_scores, scores)

    def compute_quantiles(self, scores: Array) -> Array:
        return self._map_columns(Marginal.compute_quantiles, scores)

    def compute_intervals(self, table: Array) -> Array:
        return self._map_columns(Marginal.compute_interval, table)

    def compute_moments(self) -> Array:
        """Return each column's mean and standard deviation, which is 1 for a constant."""
        return np.array([(column.mean, column.deviation or 1.0) for column in self.columns]).T

    def _map_columns(self, function: Callable[[Marginal, Array], Any], table: Array) -> Array:
        cells = np.ascontiguousarray(table.T, float)
        results = np.array([function(*pair) for pair in zip(self.columns, cells, strict=True)])
        return np.moveaxis(results, 0, -1)


def _fit_columns(dataset: Dataset, part: slice) -> list[Marginal]:
    return [*map(Marginal.fit, dataset.read_columns(part))]


def compute_normal_log_density(scores: Array) -> Array:
    """Return the standard normal log density of each row's observed cells."""
    return -0.5 * np.nansum(scores**2 + np.log(2 * np.pi), axis=1)
