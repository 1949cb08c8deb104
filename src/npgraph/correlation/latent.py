"""An estimate of S with its sampling noise: the input of every method and selector."""

from dataclasses import dataclass, replace

import numpy as np

from npgraph.core import Array
from npgraph.correlation.noise import RANK_SIGNAL, SamplingNoise, compute_moments
from npgraph.correlation.score_operator import ScoreOperator
from npgraph.linalg.operator import CorrelationOperator, DenseOperator
from npgraph.linalg.repair import MAX_REPAIRED_SIZE, repair_correlation
from npgraph.preprocessing.rows.treatment import RowSummary
from npgraph.preprocessing.score_table import ScoreTable


@dataclass(frozen=True, eq=False)
class LatentCorrelation:
    """S, its sampling noise and its origin."""

    operator: CorrelationOperator
    noise: SamplingNoise
    is_semidefinite: bool = False  # by construction
    repair: str | None = None
    scored: ScoreOperator | None = None  # the scores behind S, where there are any
    rows: RowSummary | None = None  # how the rows behind it were corrected

    @classmethod
    def from_scores(cls, table: ScoreTable, rows: RowSummary) -> LatentCorrelation:
        scored = ScoreOperator(**vars(table))
        untied = np.full(scored.d, RANK_SIGNAL if scored.is_spearman else 1.0)
        signal = scored.steps.linear**2 if scored.steps else untied
        moments = compute_moments(scored.scores)
        noise = SamplingNoise.from_rows(rows, signal, scored.observed, moments)
        return cls(scored, noise, scored.is_linear, scored=scored, rows=rows)

    @property
    def d(self) -> int:
        return self.operator.d

    def take(self, nodes: Array) -> LatentCorrelation:
        block = self.operator.get_block(nodes, nodes)
        return LatentCorrelation(DenseOperator(block), self.noise.take(nodes))

    def materialise(self) -> LatentCorrelation:
        """Return a copy that is fast to read many times."""
        return replace(self, operator=self.operator.materialise())

    def make_semidefinite(self) -> LatentCorrelation:
        """Return a copy with S positive semidefinite, unless it is too large to factorise."""
        if self.is_semidefinite or self.d > MAX_REPAIRED_SIZE:
            return self
        matrix, note = repair_correlation(self.operator.to_dense())
        return replace(self, operator=DenseOperator(matrix), is_semidefinite=True, repair=note)
