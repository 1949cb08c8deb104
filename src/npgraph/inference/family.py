"""The pairs that are tested for a difference, and the error rate over them."""

import math
from typing import NamedTuple

import numpy as np

from npgraph.core import Array, Edges
from npgraph.inference.differences import Hypothesis, ScoreTests
from npgraph.model.testing import compute_q_values

_MAX_UNSCREENED_COUNT = 20_000
_SCREENED_COUNT = 2000
_LEVEL_SHARE = 0.8  # The rest of the error rate allows for the flips' error far out in the tail.
_SCREENED_SHARE = 0.25  # of the overall test's level
_MAX_LISTED_Q = 0.2


class FamilyResult(NamedTuple):
    """By pair, but for ``p_value``, which is that of no difference in any."""

    p_values: Array
    q_values: Array
    p_value: float

    def is_reported(self, level: float) -> Array:
        """Mark the pairs that differ, or nearly do."""
        return self.q_values <= max(level, _MAX_LISTED_Q)


def choose_pairs(tests: ScoreTests, likely: Edges, required: Edges) -> Edges:
    """Return every pair or, of very many, those that deviate most from the pooled graph."""
    d = len(tests.pooled.matrix)
    others = Edges(*np.triu_indices(d, 1), np.zeros(math.comb(d, 2)))
    if len(others.weight) > _MAX_UNSCREENED_COUNT:
        deviations, variances = tests.pooled.compute_deviations(tests.latents, *others[:2])
        largest = np.argsort(-(deviations**2 / variances).sum(axis=0))
        others = Edges.concatenate([others.take(largest[:_SCREENED_COUNT]), required])
        others = others._replace(weight=-np.ones(len(others.weight)))
    likely = likely._replace(weight=np.ones(len(likely.weight)))
    return Edges.concatenate([likely, others]).drop_duplicates(d)


def run_family_tests(tests: ScoreTests, pairs: Edges, hypothesis: Hypothesis) -> FamilyResult:
    """Test ``pairs``, and adjust for all the pairs that they were chosen from."""
    total, is_likely = math.comb(len(tests.pooled.matrix), 2), pairs.weight > 0
    p_values, overall = tests.compute_pair_p_values(pairs, hypothesis)
    if total > _MAX_UNSCREENED_COUNT:
        screened = total * p_values[pairs.weight < 0].min(initial=1) / _SCREENED_SHARE
        overall = min(1.0, overall / (1 - _SCREENED_SHARE), screened)
    # Half of the error rate goes to the pooled graph's edges, where most differences lie.
    odds = (1 + is_likely * total / max(int(is_likely.sum()), 1)) * _LEVEL_SHARE / 2
    q_values = np.maximum(compute_q_values(p_values / odds, total), p_values)
    return FamilyResult(p_values, q_values, float(overall))
