"""The default selector: the model's tests, of every pair or of a named method's candidates."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from npgraph.core import check_number
from npgraph.core.citations import BENJAMINI_1995
from npgraph.methods import Auto, Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.selection.base import Selector
from npgraph.solvers.records import Solution


@dataclass(frozen=True)
class FDR(Selector):
    """Keep the pairs whose partial correlation passes a false discovery rate bound.

    No theorem gives this procedure exact error control; its level is checked by simulation.

    Parameters
    ----------
    level : float
        The share of the edges that may be false, on average.
    """

    level: float = 0.1

    name = "fdr"
    description = (
        "testing their partial correlations at an approximate false discovery rate of {level:g} "
        "(Benjamini and Hochberg 1995)"
    )
    references = (BENJAMINI_1995,)
    needs_rows = False

    def __post_init__(self) -> None:
        check_number("level", self.level, 0, 1, strict=True)

    def choose(self, problem: EstimationProblem) -> Selection:
        (pairs, p_values, q_values), d = problem.tests.candidates, problem.source.d
        is_kept, solution = q_values <= self.level, Solution(0.0, pairs)
        if not isinstance(problem.method, Auto):
            solution = problem.screen_pairs()
            is_kept &= np.isin(pairs.compute_keys(d), solution.edges.compute_keys(d))
        is_kept |= problem.weights.get_pairs(*pairs[:2]) == 0
        edges = pairs.take(is_kept)
        tests = problem.tests.compute_pair_tests(*edges[:2], problem.confidence)
        evidence = {"low": tests.low, "high": tests.high} if not problem.method.is_marginal else {}
        sorted_p_values = np.sort(p_values)[: 2 * len(edges.weight) + 10].clip(1e-300, 1)
        ranks = np.arange(1, len(sorted_p_values) + 1)
        bound = -ndtri(self.level * ranks / (d * (d - 1)))
        return Selection(
            replace(solution, edges=edges._replace(weight=tests.weight)),
            evidence | {"z": tests.z, "q_value": q_values[is_kept]},
            {"n_edges": ranks, "weakest |z|": -ndtri(sorted_p_values / 2), "bound": bound},
            empty_reason=f"no pair's dependence is significant at a false discovery rate of "
            f"{self.level:g}. More rows, fewer variables or a higher level would give more power",
        )
