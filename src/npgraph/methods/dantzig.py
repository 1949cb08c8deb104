"""The graphical Dantzig selector: minimise ‖b‖₁ subject to ‖S₋ⱼ − S₋₋ b‖∞ ≤ λ for each node j."""

from dataclasses import dataclass

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator
from npgraph.methods.base import Method
from npgraph.solvers.records import Path
from npgraph.solvers.simplex.path import solve_simplex_path
from npgraph.solvers.weights import PenaltyWeights


@dataclass(frozen=True)
class Dantzig(Method):
    """The graphical Dantzig selector: a Dantzig regression of each variable on all the others."""

    name = "dantzig"
    description = "the graphical Dantzig selector (Yuan 2010)"
    references = (
        "Yuan 2010. High dimensional inverse covariance matrix estimation via linear programming. "
        "Journal of Machine Learning Research 11, 2261–2286.",
    )
    needs_semidefinite = False

    def path(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalties: Array
    ) -> Path:
        return solve_simplex_path(operator, weights, penalties, is_dantzig=True)
