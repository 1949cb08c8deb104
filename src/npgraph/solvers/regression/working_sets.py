"""Node-wise regressions when S is too large to store.

Each node is solved on a few candidate predictors. A single-precision pass over all variables then
finds any that violate their KKT condition, to within its rounding error. They become candidates and
the node is solved again, so the solution is that of the full problem.

Screening makes only one pass, over half the pairs. It keeps the correlations near or above the
penalty, and searches for violators as if the others were 0.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator
from npgraph.runtime import get_available_memory, map_tasks, require_memory, split_range
from npgraph.solvers.coefficients import Regressions
from npgraph.solvers.regression.nodewise import regress_nodes
from npgraph.solvers.regression.violators import ViolatorSearch, build_indicator
from npgraph.solvers.screen import BYTES_PER_EDGE, estimate_mean_degree, pairs_above
from npgraph.solvers.weights import FORBIDDEN, PenaltyWeights

_NODES_PER_TASK = 1024
_MAX_EDGE_COUNT = 10**7
_INITIAL_BOUND_RATIO = 0.8  # A first pass below the penalty avoids most later passes.
_SCREEN_RATIO = 0.9  # Screening keeps the correlations above this fraction of the penalty.
_OMITTED_RATIO = 0.7  # Its first check assumes this fraction for each omitted correlation.
_MAX_UNSCREENED_SIZE = 1500  # in variables
_MAX_SCREEN_DENSITY = 0.03  # Above this fraction of the pairs, full passes are faster.


class RegressionProblem(NamedTuple):
    """The regressions of every node along a path of penalties."""

    operator: CorrelationOperator
    weights: PenaltyWeights
    penalties: Array
    is_square_root: bool
    large_entries: sparse.csr_array | None  # see `find_large_correlations`


def find_large_correlations(
    operator: CorrelationOperator, weights: PenaltyWeights, penalty: float
) -> sparse.csr_array | None:
    """Return the entries of S that screening keeps; or None if using all of S is faster."""
    d, threshold = operator.d, _SCREEN_RATIO * penalty
    if operator.is_dense or d <= _MAX_UNSCREENED_SIZE:
        return None
    mean_degree = estimate_mean_degree(operator, weights, threshold)
    if (
        mean_degree >= _MAX_SCREEN_DENSITY * d
        or mean_degree * d * BYTES_PER_EDGE > get_available_memory()
    ):
        return None
    large_entries = pairs_above(operator, weights, threshold).to_matrix(d)
    large_entries += sparse.eye_array(d, format="csr")
    large_entries.indices = large_entries.indices.astype(np.int64)  # once, for all kernel calls
    return large_entries


def regress_by_candidates(problem: RegressionProblem) -> list[Regressions]:
    """Return the regressions of all nodes, in blocks."""
    if problem.large_entries is None:
        _require_graph_memory(problem)
    all_nodes = np.arange(problem.operator.d)
    tasks = [all_nodes[block] for block in split_range(len(all_nodes), _NODES_PER_TASK)]
    return list(map_tasks(_regress_block, problem, tasks, "Neighbourhoods"))


def _require_graph_memory(problem: RegressionProblem) -> None:
    d, penalties = problem.operator.d, problem.penalties
    sample = _regress_block(problem, np.unique(np.linspace(0, d - 1, 4).astype(int)))
    edge_count = sample.offsets[:, -1].max() / sample.variance.shape[1] * d
    purpose = f"A penalty of {penalties[-1]:.3g}, which gives about {edge_count:,.0f} edges,"
    remedy = "Use a larger penalty, or give none and let the default selection choose."
    require_memory(edge_count * BYTES_PER_EDGE, purpose, remedy)
    if edge_count > _MAX_EDGE_COUNT:
        size = f"{edge_count * BYTES_PER_EDGE / 1e9:.0f} GB"
        raise ValueError(
            f"{purpose} needs {size} and is past the limit of {_MAX_EDGE_COUNT:,}. {remedy}"
        )


def _regress_block(problem: RegressionProblem, nodes: Array) -> Regressions:
    d, special = problem.operator.d, problem.weights.overrides
    responses = build_indicator(np.arange(len(nodes)), nodes, d)
    is_special = special._replace(weight=np.ones(len(special.weight), bool)).to_matrix(d)
    candidates = responses + is_special[nodes]
    bounds, max_count = np.full(len(nodes), _INITIAL_BOUND_RATIO * problem.penalties[-1]), 16
    residuals = responses.astype(float)
    candidates += _find_violators(problem, residuals, nodes, bounds, candidates, max_count)
    parts: list[Regressions] = []
    solved_nodes = []
    while len(nodes):
        results = Regressions.concatenate([*_solve_on_candidates(problem, nodes, candidates)])
        supports = [results.to_matrix(step, d) for step in range(len(problem.penalties))]
        candidates = sum((support.astype(bool) for support in supports), start=candidates)
        violators = _find_path_violators(
            problem, nodes, results, supports, candidates, max_count, not parts
        )
        is_solved = np.diff(violators.indptr) == 0
        parts.append(results.take(np.flatnonzero(is_solved)))
        solved_nodes.append(nodes[is_solved])
        nodes, candidates = nodes[~is_solved], (candidates + violators)[~is_solved]
        max_count = min(2 * max_count, 512)
    return Regressions.concatenate(parts).take(np.argsort(np.concatenate(solved_nodes)))


def _find_path_violators(
    problem: RegressionProblem,
    nodes: Array,
    results: Regressions,
    supports: list[sparse.csr_array],
    candidates: sparse.csr_array,
    max_count: int,
    is_first: bool,
) -> sparse.csr_array:
    """Return each node's largest violators outside its candidates, over all penalties."""
    step, row = np.nonzero(np.diff(results.offsets) > 0)  # b = 0 was checked by the first pass.
    if not len(row):
        return sparse.csr_array(candidates.shape, dtype=bool)
    # Each row holds e_j − b, whose product with S is that regression's gradient.
    responses = build_indicator(np.arange(len(row)), nodes[row], problem.operator.d).astype(float)
    residuals = responses - sparse.vstack(supports, "csr")[step * len(nodes) + row]
    sigma = np.sqrt(results.variance[step, row]) if problem.is_square_root else 1
    bounds = problem.penalties[step] * sigma
    if problem.large_entries is not None and is_first:
        bounds, max_count = bounds * (1 - _OMITTED_RATIO), max_count // 2
    violators = _find_violators(problem, residuals, nodes[row], bounds, candidates[row], max_count)
    return build_indicator(row, np.arange(len(row)), len(row), len(nodes)) @ violators


def _solve_on_candidates(
    problem: RegressionProblem, nodes: Array, candidates: sparse.csr_array
) -> Iterator[Regressions]:
    """Solve batches of nodes, each on the block of S that contains all of its candidates."""
    for batch, variables, matrix in problem.operator.gather_blocks(len(nodes), lambda: candidates):
        batch_nodes, starts = nodes[batch], candidates.indptr[batch.start : batch.stop + 1]
        rows = np.arange(len(batch_nodes)).repeat(np.diff(starts))
        predictors = candidates.indices[starts[0] : starts[-1]]
        weights = np.full((len(batch_nodes), len(variables)), FORBIDDEN)
        columns = variables.searchsorted(predictors)
        weights[rows, columns] = problem.weights.get_pairs(batch_nodes[rows], predictors)
        responses = variables.searchsorted(batch_nodes)
        results = regress_nodes(
            matrix, responses, weights, problem.penalties, problem.is_square_root
        )
        yield results._replace(predictors=variables.take(results.predictors, mode="clip"))


def _find_violators(
    problem: RegressionProblem,
    residuals: sparse.csr_array,
    nodes: Array,
    bounds: Array,
    candidates: sparse.csr_array,
    max_count: int,
) -> sparse.csr_array:
    scale = problem.weights.scale.astype(np.float32)
    bounds = (bounds * scale[nodes]).astype(np.float32)
    search = ViolatorSearch(residuals, candidates, bounds, scale, max_count)
    if problem.large_entries is None:
        return search.scan_operator(problem.operator)
    return search.scan_entries(problem.large_entries)
