"""The graphical lasso: minimise tr(SΩ) − log det Ω + Σ λ_jk |Ω_jk|."""

from dataclasses import dataclass

from npgraph.core import Array, check_flag
from npgraph.linalg.operator import CorrelationOperator
from npgraph.methods.base import Method
from npgraph.methods.problem import EstimationProblem
from npgraph.solvers.glasso.path import solve_glasso_path
from npgraph.solvers.glasso.problem import PenaltyLevel, WarmStart
from npgraph.solvers.records import TOLERANCE, Path, Solution
from npgraph.solvers.weights import PenaltyWeights

_MAX_EXACT_SIZE = 200  # variables. Up to this, a certified solve from a cold start is cheap.


@dataclass(frozen=True)
class Glasso(Method):
    """The graphical lasso: the Gaussian likelihood with an ℓ₁ penalty on the precision matrix.

    Parameters
    ----------
    penalize_diagonal : bool
        Off, as in scikit-learn and qgraph. On is the problem that huge solves.
    """

    penalize_diagonal: bool = False

    name = "glasso"
    description = "the graphical lasso (Friedman, Hastie and Tibshirani 2008)"
    references = (
        "Friedman, Hastie and Tibshirani 2008. Sparse inverse covariance estimation with the "
        "graphical lasso. Biostatistics 9, 432–441.",
    )
    arguments = (*Method.arguments, "required", "forbidden", "penalty_weights", "penalize_diagonal")
    has_likelihood = True

    def __post_init__(self) -> None:
        check_flag("penalize_diagonal", self.penalize_diagonal)

    def path(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalties: Array
    ) -> Path:
        return solve_glasso_path(operator, weights, penalties, penalties * self.penalize_diagonal)

    def solve_resample(
        self, problem: EstimationProblem, penalties: Array, start: Solution | None, tolerance: float
    ) -> Path:
        if problem.latent.d <= _MAX_EXACT_SIZE or not self.is_built_in:
            return problem.solve_penalties(penalties)
        operator, ridges = problem.solver_correlation.operator, penalties * self.penalize_diagonal
        level = start and PenaltyLevel(start.penalty, start.penalty * self.penalize_diagonal)
        warm_start = WarmStart(start, level) if start and level else None
        tolerance = tolerance if "shortcuts" in problem.adaptations else TOLERANCE
        return solve_glasso_path(
            operator, problem.weights, penalties, ridges, warm_start, tolerance
        )
