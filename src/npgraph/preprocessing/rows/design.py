"""The columns by which a table may have been arranged: categories, groups and sorting keys.

They make independent rows look serial, clustered or uneven, so the corrections condition on them.
"""

from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.data.rows import Timeline
from npgraph.linalg.matrices import normalise_rows
from npgraph.preprocessing.covariates import build_polynomial_basis, compute_orthonormal_basis
from npgraph.preprocessing.rows.common import map_column_blocks, sample_columns
from npgraph.preprocessing.score_table import ScoreTable

_SORTED_SHARE = 0.01  # A column is sorted if so few of its changes go against the rest.
_MAX_GROUP_COUNT = 3  # levels
_MIN_ROWS_PER_COLUMN = 3


class RowDesign(NamedTuple):
    """Masks of the design columns."""

    is_design: Array  # by column
    is_nonlinear: Array  # Those enter as a cubic, and the others linearly.

    @classmethod
    def from_scores(cls, scored: ScoreTable, is_contrast: Array, timeline: Timeline) -> RowDesign:
        n, is_consecutive = scored.scores.shape[1], timeline.gaps[1:] == 1

        def find_sorted_columns(part: slice) -> Array:
            changes = np.diff(scored.scores[part].take(timeline.order, axis=1))
            increase_count = np.count_nonzero((changes > 0) & is_consecutive, axis=1)
            decrease_count = np.count_nonzero((changes < 0) & is_consecutive, axis=1)
            change_count = increase_count + decrease_count
            return np.minimum(increase_count, decrease_count) < _SORTED_SHARE * change_count

        is_nonlinear = np.concatenate(map_column_blocks(find_sorted_columns, scored.scores))
        is_design = is_nonlinear | is_contrast
        if scored.steps is not None:
            is_group = (scored.steps.cut_counts > 0) & (scored.steps.cut_counts < _MAX_GROUP_COUNT)
            if is_group.sum() <= min(np.count_nonzero(~is_contrast) / 2, np.sqrt(n) / 4):
                is_design |= is_group  # Many such columns are variables, not a design.
        is_design &= is_design.sum() + 2 * is_nonlinear.sum() < n / _MIN_ROWS_PER_COLUMN
        return cls(is_design, is_nonlinear & is_design & ~is_contrast)

    def compute_basis(self, scores: Array) -> Array:
        if not self.is_design.any():
            return np.zeros((scores.shape[1], 0))
        curves = (build_polynomial_basis(x) / np.sqrt(len(x)) for x in scores[self.is_nonlinear])
        basis = compute_orthonormal_basis(np.hstack([scores[self.is_design].T, *curves]))
        return basis.astype(scores.dtype)

    def sample_residuals(self, scores: Array) -> Array:
        """Return the other columns given the design; of a large table, a sample of them."""
        return remove_design(sample_columns(scores, ~self.is_design), self.compute_basis(scores))


def remove_design(scores: Array, basis: Array) -> Array:
    """Return residuals of unit length. Missing cells stay 0."""
    if not basis.size:
        return scores
    return normalise_rows((scores - scores @ basis @ basis.T) * (scores != 0))
