"""Correlation thresholding: pair jk is an edge if |S_jk| > λ_jk."""

from dataclasses import dataclass

import numpy as np

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator
from npgraph.methods.base import Method
from npgraph.solvers.records import Path, Solution
from npgraph.solvers.screen import pairs_above
from npgraph.solvers.weights import PenaltyWeights


@dataclass(frozen=True)
class Threshold(Method):
    """Keep the correlations that are larger than the penalty."""

    name = "threshold"
    description = "thresholding the correlations"
    weight = "correlation"
    needs_semidefinite = False
    is_marginal = True

    def path(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalties: Array
    ) -> Path:
        pairs = pairs_above(operator, weights, penalties[-1])
        magnitudes = np.abs(pairs.weight) / weights.get_pairs(pairs.first, pairs.second)
        graphs = (pairs.take(magnitudes > penalty) for penalty in penalties)
        return Path([*map(Solution, penalties.tolist(), graphs, strict=True)])
