"""Neighbourhood selection: minimise ½ b′S₋₋b − b′S₋ⱼ + λ‖b‖₁ for each node j."""

from dataclasses import dataclass

import numpy as np

from npgraph.core import Array, resolve_option
from npgraph.linalg.operator import CorrelationOperator
from npgraph.methods.base import Method
from npgraph.solvers.coefficients import BOTH, EITHER
from npgraph.solvers.records import Path
from npgraph.solvers.regression.path import solve_neighbourhood_path
from npgraph.solvers.weights import PenaltyWeights

_RULES = {"or": EITHER, "and": BOTH}


@dataclass(frozen=True)
class MB(Method):
    """Neighbourhood selection: a lasso regression of each variable on all the others.

    Parameters
    ----------
    rule : {"or", "and"}
        Whether an edge needs to be chosen by either of its ends, or by both.
    """

    rule: str = "or"

    name = "mb"
    description = "neighbourhood selection with the “{rule}” rule (Meinshausen and Bühlmann 2006)"
    references = (
        "Meinshausen and Bühlmann 2006. High-dimensional graphs and variable selection with the "
        "lasso. Annals of Statistics 34, 1436–1462.",
    )
    arguments = (*Method.arguments, "required", "forbidden", "penalty_weights")

    def __post_init__(self) -> None:
        resolve_option("rule", self.rule, _RULES)

    def path(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalties: Array
    ) -> Path:
        return solve_neighbourhood_path(operator, weights, penalties, _RULES[self.rule])

    def screen_pairs(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalty: float
    ) -> Path:
        penalties, rule = np.array([penalty]), _RULES[self.rule]
        return solve_neighbourhood_path(operator, weights, penalties, rule, is_screen=True)
