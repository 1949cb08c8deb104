"""The output of preprocessing."""

from dataclasses import dataclass

from npgraph.core import Array
from npgraph.preprocessing.ties import StepFunctions


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Each column's scores, and how their correlations map to the latent ones."""

    scores: Array  # d × n, each row centred and of unit length, with 0 in missing cells
    observed: Array | None = None  # d × n, or None if no cell is missing
    steps: StepFunctions | None = None  # the map corrects for ties
    is_spearman: bool = False  # the map is 2 sin(π ρ / 6), from Spearman's ρ
    cut_noise: Array | float = 0.0  # what a contrast would hold, were its levels cuts of a scale

    @property
    def d(self) -> int:
        return len(self.scores)
