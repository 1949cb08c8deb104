"""The interface of a selector."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from npgraph.core import Edges
from npgraph.data import Dataset
from npgraph.methods.base import Configurable, Selection
from npgraph.methods.problem import EstimationProblem


@dataclass(frozen=True)
class Selector(Configurable):
    """A rule for choosing a graph. A subclass implements `choose`."""

    needs_rows: ClassVar[bool] = True

    def choose(self, problem: EstimationProblem) -> Selection:
        raise NotImplementedError

    @property
    def can_choose_size(self) -> bool:
        return False

    def choose_size(
        self, dataset: Dataset, rank_edges: Callable[[Dataset], Edges], seed: int
    ) -> Selection:
        """Choose how many edges to keep, from those that ``rank_edges`` returns in order."""
        raise NotImplementedError
