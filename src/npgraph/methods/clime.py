"""CLIME: column j of Ω minimises ‖b‖₁ subject to ‖S b − e_j‖∞ ≤ λ."""

from dataclasses import dataclass

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator
from npgraph.methods.base import Method
from npgraph.solvers.records import Path
from npgraph.solvers.simplex.path import solve_simplex_path
from npgraph.solvers.weights import PenaltyWeights


@dataclass(frozen=True)
class Clime(Method):
    """CLIME: the precision matrix of least ℓ₁ norm with ‖SΩ − I‖∞ at most the penalty."""

    name = "clime"
    description = "CLIME (Cai, Liu and Luo 2011)"
    references = (
        "Cai, Liu and Luo 2011. A constrained ℓ1 minimization approach to sparse precision matrix "
        "estimation. Journal of the American Statistical Association 106, 594–607.",
    )
    needs_semidefinite = False

    def path(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalties: Array
    ) -> Path:
        if penalties[0] >= 1:
            raise ValueError(
                f"CLIME's penalty must be below 1, where its answer is 0; got {penalties[0]:g}."
            )
        return solve_simplex_path(operator, weights, penalties, is_dantzig=False)

    def convert_to_penalty(self, correlation: float) -> float:
        # Above that penalty column j is (1 − λ) e_j, and row k binds when (1 − λ) |S_jk| = λ.
        return correlation / (1 + correlation)
