"""TIGER: minimise σ(b) + λ‖b‖₁ for each node, where σ(b) is the residual standard deviation."""

from dataclasses import dataclass

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator
from npgraph.methods.base import Method
from npgraph.solvers.coefficients import SMALLER
from npgraph.solvers.records import Path
from npgraph.solvers.regression.path import solve_neighbourhood_path
from npgraph.solvers.weights import PenaltyWeights


@dataclass(frozen=True)
class Tiger(Method):
    """TIGER: a square-root lasso for each variable, so that one penalty suits them all."""

    name = "tiger"
    description = "TIGER (Liu and Wang 2017)"
    references = (
        "Liu and Wang 2017. TIGER: a tuning-insensitive approach for optimally estimating "
        "Gaussian graphical models. Electronic Journal of Statistics 11, 241–294.",
    )

    def path(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalties: Array
    ) -> Path:
        return solve_neighbourhood_path(operator, weights, penalties, SMALLER, is_square_root=True)
