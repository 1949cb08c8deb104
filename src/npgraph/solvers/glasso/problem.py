"""The records that the dense and the sparse glasso solvers share."""

from typing import NamedTuple

from npgraph.core import Array, Edges
from npgraph.linalg.operator import CorrelationOperator
from npgraph.solvers.records import TOLERANCE, Solution
from npgraph.solvers.weights import PenaltyWeights


class PenaltyLevel(NamedTuple):
    """One point of the path. The diagonal of Ω⁻¹ is 1 + ridge.

    Dividing S and the penalty by that restores the unit diagonal that the kernels assume.
    """

    penalty: float
    ridge: float
    tolerance: float = TOLERANCE  # of a dense solve's residual; infinite if only the edges matter

    @property
    def scale(self) -> float:
        return 1 / (1 + self.ridge)


class WarmStart(NamedTuple):
    """A solution of the same problem at a larger penalty."""

    solution: Solution
    level: PenaltyLevel


class NodeGroup(NamedTuple):
    """Nodes that no edge joins to the rest, at any requested penalty."""

    operator: CorrelationOperator
    weights: PenaltyWeights
    nodes: Array  # in the order in which they gain an edge as the penalty falls
    entry_penalties: Array  # the penalty at which each node gains its first edge
    start: WarmStart | None = None


class ComponentSolution(NamedTuple):
    """The solution for a group's first ``len(diagonal)`` nodes; the others are isolated."""

    edges: Edges
    diagonal: Array
    residual: float  # infinite if no positive definite Ω was found
    sweep_count: int = 0
