"""A graph's precision matrix, computed lazily because it can cost more than the graph."""

from dataclasses import dataclass

import numpy as np

from npgraph.core import Array, Edges
from npgraph.results.graph import Precision
from npgraph.runtime import open_call_context
from npgraph.solvers.glasso.refit import refit_edges
from npgraph.solvers.records import Solution


@dataclass(frozen=True, eq=False)
class Refit:
    """The inputs of the maximum-likelihood precision matrix on a graph, indexed as S is."""

    correlations: Edges  # given the factors
    residual_variances: Array  # given the factors
    kept: Array  # see `expand_precision`
    d: int
    thread_count: int | None = None

    def __call__(self) -> Precision:
        with open_call_context(self.thread_count):
            fit = refit_edges(self.correlations, len(self.kept))
        assert fit.diagonal is not None
        return expand_precision(
            Solution(0.0, fit.edges, fit.diagonal / self.residual_variances), self.kept, self.d
        )


def expand_precision(solution: Solution, kept: Array, d: int) -> Precision:
    """Expand to d columns. Excluded and nominal ones (−1 in ``kept``) get the identity's row."""
    if solution.diagonal is None:
        return None
    diagonal = np.ones(d)
    diagonal[kept[kept >= 0]] = solution.diagonal[kept >= 0]
    edges = solution.edges.renumber_nodes(kept)
    return Solution(solution.penalty, edges.take(edges.first >= 0), diagonal).compute_precision()
