"""The extended BIC (Foygel and Drton 2010): n (tr SΩ − log det Ω) + E log n + 4 γ E log d."""

import math
from dataclasses import dataclass

from npgraph.core import Array, Edges, MethodsSentence, check_flag, check_number
from npgraph.methods import Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.selection.base import Selector
from npgraph.selection.grid import Criterion, Grid, check_grid
from npgraph.selection.likelihood import fit_path, pad_scores, select_minimising_solution


@dataclass(frozen=True)
class EBIC(Selector):
    """Choose the penalty whose graph has the lowest extended BIC.

    Parameters
    ----------
    gamma : float
        0 is the ordinary BIC; larger values give sparser graphs.
    refit : bool
        Score the unpenalised fit on each graph. False scores glasso's shrunken matrix, as pyhuge
        and qgraph do, which mistakes the shrinkage for lack of fit.
    grid : Grid
    """

    gamma: float = 0.5
    refit: bool = True
    grid: Grid = Grid()

    name = "ebic"
    description = "the extended BIC with γ = {gamma:g} (Foygel and Drton 2010)"
    references = (
        "Foygel and Drton 2010. Extended Bayesian information criteria for Gaussian graphical "
        "models. Advances in Neural Information Processing Systems 23.",
    )
    needs_rows = False

    def describe(self) -> MethodsSentence:
        phrase, references = super().describe()
        fit = "each graph's unpenalised refit" if self.refit else "the penalised fit"
        return MethodsSentence(f"{phrase}, on the likelihood of {fit}", references)

    def __post_init__(self) -> None:
        check_number("gamma", self.gamma, 0)
        check_flag("refit", self.refit)
        check_grid(self.grid)

    def choose(self, problem: EstimationProblem) -> Selection:
        if not self.refit and not problem.method.has_likelihood:
            raise ValueError(
                f"EBIC(refit=False) needs a likelihood, and method {problem.method.name!r} has "
                "none. Use method='glasso', or score the refit."
            )
        n, operator = problem.latent.noise.n, problem.semidefinite_correlation.operator
        edge_cost = math.log(n) + 4 * self.gamma * math.log(operator.d)

        def compute_complexity(edges: Edges) -> float:
            if not self.refit:
                return edge_cost * len(edges.weight)
            # A refit gains more from a false edge between noisy columns, so that edge costs more.
            return edge_cost * float(
                problem.latent.noise.compute_variance_inflation(*edges[:2]).sum()
            )

        def score_penalties(penalties: Array) -> Array:
            path = fit_path(problem, problem.solve_penalties(penalties), self.refit)
            scores = [
                n * fit.compute_deviance(operator) + compute_complexity(fit.graph) for fit in path
            ]
            return pad_scores(scores, len(penalties))

        # Without a refit, an edge is counted before it improves the fit, so EBIC can rise and fall.
        max_increase = 30 * edge_cost if self.refit else math.inf
        criterion = Criterion("ebic", score_penalties, max_increase, is_penalised=not self.refit)
        empty_reason = (
            "no edge improves the fit by as much as EBIC charges for it; try a lower gamma"
        )
        return select_minimising_solution(problem, self.grid, criterion, empty_reason)
