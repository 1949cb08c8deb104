"""Normal scores that carry over to new data, by interpolating between the training values'."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.preprocessing.scores import compute_normal_scores, compute_winsorized_scores
from npgraph.runtime import map_threads


@dataclass(frozen=True, eq=False)
class ScoreInterpolator:
    """Each column's distinct values and their scores. Values beyond them take the extreme score."""

    values: list[Array]
    scores: list[Array]

    @classmethod
    def fit(cls, dataset: Dataset, winsorize: bool) -> ScoreInterpolator:
        compute_scores = compute_winsorized_scores if winsorize else compute_normal_scores

        def tabulate_block(block: slice) -> list[tuple[Array, Array]]:
            columns = np.sort(dataset.read_columns(block))
            scores = compute_scores(compute_ranks(columns))
            is_new = (np.diff(columns, prepend=np.nan) != 0) & ~np.isnan(columns)
            tables = zip(columns, scores, is_new, strict=True)
            return [(x[new], z[new]) if new.any() else (np.zeros(1),) * 2 for x, z, new in tables]

        tables = [*chain.from_iterable(map_threads(tabulate_block, dataset.split_columns()))]
        return cls([values for values, _ in tables], [scores for _, scores in tables])

    def transform(self, table: Array) -> Array:
        return _interpolate_columns(table, self.values, self.scores)

    def invert_scores(self, table: Array) -> Array:
        return _interpolate_columns(table, self.scores, self.values)


def _interpolate_columns(table: Array, points: list[Array], images: list[Array]) -> Array:
    result = np.empty(table.shape[::-1])

    def interpolate_column(j: int) -> None:
        # In order, each look-up starts beside the last one, which is several times faster.
        order = np.argsort(np.fmin(table[:, j], np.inf))
        result[j, order] = np.interp(table[order, j], points[j], images[j])

    parts = np.array_split(range(len(result)), 16)
    map_threads(lambda part: [*map(interpolate_column, part)], parts)
    return np.where(np.isnan(table), np.nan, result.T)
