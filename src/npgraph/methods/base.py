"""The interface of an estimation method, and its result. Most solve a penalised problem on S."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from npgraph.core import Array, MethodsSentence
from npgraph.linalg.operator import CorrelationOperator
from npgraph.solvers.records import Path, Solution
from npgraph.solvers.weights import PenaltyWeights

if TYPE_CHECKING:
    from npgraph.methods.problem import EstimationProblem
    from npgraph.selection import Selector


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen solution, with the statistics that support the choice."""

    solution: Solution
    evidence: Mapping[str, Array] = field(default_factory=dict)  # by edge
    curve: pd.DataFrame | Mapping[str, Array] | None = None  # the criterion along the path
    notes: tuple[str, ...] = ()
    empty_reason: str = ""  # completes the sentence "The graph is empty because"
    is_penalised: bool = False  # the weights are reported as solved, and not re-estimated


@dataclass(frozen=True)
class Configurable:
    """A method or a selector. Its fields are its options, which its description may quote."""

    name: ClassVar[str]
    description: ClassVar[str] = ""
    references: ClassVar[tuple[str, ...]] = ()

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("npgraph.")

    def describe(self) -> MethodsSentence:
        text = self.description.format_map(vars(self)) or f"“{self.name}”"
        return MethodsSentence(text, self.references)


@dataclass(frozen=True)
class Method(Configurable):
    """An estimator of a graph. A subclass implements `path` and sets the class attributes."""

    weight: ClassVar[str] = "partial correlation"
    arguments: ClassVar[tuple[str, ...]] = ("correlation", "penalty", "penalties")  # that apply
    default_selector: ClassVar[Configurable | None] = (
        None  # used by `choose` if no selector is given
    )
    needs_semidefinite: ClassVar[bool] = True
    has_likelihood: ClassVar[bool] = False
    is_marginal: ClassVar[bool] = False
    takes_categories: ClassVar[bool] = False  # accepts categorical columns without contrasts

    @property
    def uses_correlation(self) -> bool:
        return "correlation" in self.arguments

    def path(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalties: Array
    ) -> Path:
        """Solve at each of the decreasing ``penalties``."""
        raise NotImplementedError

    def solve_resample(
        self, problem: EstimationProblem, penalties: Array, start: Solution | None, tolerance: float
    ) -> Path:
        """Solve a selector's resample. A method may use the ``start`` and the ``tolerance``.

        ``start`` is a solution at a larger penalty. An infinite tolerance asks only for the edges.
        """
        return problem.solve_penalties(penalties)

    def screen_pairs(
        self, operator: CorrelationOperator, weights: PenaltyWeights, penalty: float
    ) -> Path:
        """Return the candidate pairs for testing, as a path of one solution."""
        return self.path(operator.materialise(), weights, np.array([penalty]))

    def convert_to_penalty(self, correlation: float) -> float:
        """Return the penalty below which an isolated pair with this ``correlation`` is an edge."""
        return correlation

    def accepts_selector(self, selector: Selector) -> bool:
        return True

    def choose(self, problem: EstimationProblem, selector: Selector | None) -> Selection:
        assert selector is not None
        return selector.choose(problem)

    def solve_at_sparsity(self, problem: EstimationProblem, sparsity: float) -> Selection:
        """Return the graph for ``sparsity``: the penalty or the edge count that the user gave."""
        empty_reason = "no correlation is large enough for this penalty"
        solution = problem.solve_penalty(sparsity)
        return Selection(solution, empty_reason=empty_reason, is_penalised=True)

    def solve_path(self, problem: EstimationProblem, penalties: Array | None) -> Path:
        """Return the solutions for `estimate_path`."""
        assert penalties is not None
        return problem.solve_penalties(penalties)
