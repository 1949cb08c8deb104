"""The records that solvers return."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from npgraph.core import Array, Edges, NoSolutionError

TOLERANCE = 1e-5


@dataclass(frozen=True)
class Solution:
    """One method's solution at one penalty.

    Where the method has a precision matrix Ω, ``diagonal`` is its diagonal and each weight is the
    partial correlation −Ω_jk / √(Ω_jj Ω_kk).
    """

    penalty: float
    edges: Edges
    diagonal: Array | None = None
    residual: float = 0.0  # the largest violation of the optimality conditions, measured
    iterations: int = 0

    @classmethod
    def from_ranked_edges(cls, ranked_edges: Edges, count: int) -> Solution:
        """Take the first ``count`` edges, for a method that ranks edges and has no penalty."""
        return cls(0.0, ranked_edges.take(slice(count)))

    def compute_precision(self) -> sparse.csr_array | None:
        if self.diagonal is None:
            return None
        off_diagonal = self.compute_precision_entries().to_matrix(len(self.diagonal))
        return (off_diagonal + sparse.diags_array(self.diagonal)).tocsr()

    def compute_precision_entries(self) -> Edges:
        """Return the edges, weighted by Ω_jk."""
        (first, second, weight), diagonal = self.edges, self.diagonal
        assert diagonal is not None
        return Edges(first, second, -weight * np.sqrt(diagonal[first] * diagonal[second]))


@dataclass(frozen=True)
class Path:
    """Solutions at decreasing penalties. If some are missing from the end, ``ending`` says why."""

    solutions: list[Solution] = field(default_factory=list)
    ending: str | None = None
    is_failure: bool = False  # the solver failed, although a solution may exist

    @classmethod
    def from_infeasible(cls, solutions: list[Solution], penalties: Array, reason: str) -> Path:
        """Build a path that ends for ``reason`` if some ``penalties`` have no solution."""
        if len(solutions) == len(penalties):
            return cls(solutions)
        penalty = penalties[len(solutions)]
        return cls(solutions, f"There is no solution at penalty {penalty:.4g}: {reason}")

    @classmethod
    def from_failure(cls, solutions: list[Solution], penalties: Array, reason: str) -> Path:
        ending = (
            f"The solver failed at penalty {penalties[len(solutions)]:.4g}: {reason}. A solution "
            "may still exist. Use a larger penalty, or another method."
        )
        return cls(solutions, ending, is_failure=True)

    def get_first_solution(self) -> Solution:
        if not self.solutions:
            raise (ValueError if self.is_failure else NoSolutionError)(self.ending)
        return self.solutions[0]


def compute_partial_correlations(precision: sparse.csr_array, diagonal: Array) -> Edges:
    """Return the edges of a sparse Ω, weighted by −Ω_jk / √(Ω_jj Ω_kk)."""
    upper = sparse.triu(precision, 1)
    weight = -upper.data / np.sqrt(diagonal[upper.row] * diagonal[upper.col])
    return Edges(upper.row, upper.col, weight)
