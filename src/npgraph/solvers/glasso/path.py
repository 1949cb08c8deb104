"""Split glasso into independent groups of nodes, and choose how to store each one's W.

Ω is block diagonal along the connected components of |S_jk| > λ_jk (Mazumder and Hastie 2012).
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from npgraph.core import Array, Edges
from npgraph.linalg.operator import CorrelationOperator
from npgraph.runtime import require_memory, stream_threads, track_progress
from npgraph.solvers.glasso.dense import MIN_THREADED_SIZE, solve_dense_path
from npgraph.solvers.glasso.problem import ComponentSolution, NodeGroup, PenaltyLevel, WarmStart
from npgraph.solvers.glasso.sparse import BYTES_PER_ENTRY, MARGIN, solve_sparse_path
from npgraph.solvers.records import TOLERANCE, Path, Solution
from npgraph.solvers.screen import estimate_two_step_count, pairs_above
from npgraph.solvers.weights import FORBIDDEN, PenaltyWeights, compute_effective_penalty

MIN_SPARSE_SIZE = 1500  # nodes in a group; below this, a dense W is always fast

_MIN_GROUP_SIZE = 128  # Smaller components are solved together, to save the overhead of each.


def solve_glasso_path(
    operator: CorrelationOperator,
    weights: PenaltyWeights,
    penalties: Array,
    ridges: Array,
    start: WarmStart | None = None,
    tolerance: float = TOLERANCE,
) -> Path:
    """Solve at each of the decreasing ``penalties``, with ``ridges`` added to the diagonal of S."""
    pairs = zip(compute_effective_penalty(penalties).tolist(), ridges.tolist(), strict=True)
    levels = [PenaltyLevel(penalty, ridge, tolerance) for penalty, ridge in pairs]
    groups, candidates = _split_components(operator, weights, levels[-1].penalty)
    groups = [group._replace(start=start) for group in groups]
    if len(groups) == 1:
        steps = track_progress(_solve_group(groups[0], candidates, levels), len(levels), "glasso")
        group_paths = [list(steps)]
    else:
        paths = stream_threads(lambda group: [*_solve_group(group, candidates, levels)], groups, 16)
        group_paths = list(track_progress(paths, len(groups), "glasso"))
    solutions = [
        _join_components(groups, parts, penalty, level, operator.d)
        for penalty, level, *parts in zip(penalties, levels, *group_paths, strict=False)
    ]
    return Path.from_infeasible(
        solutions,
        penalties,
        "no positive definite matrix lies that close to the correlation matrix, which is singular "
        "or indefinite. Use a larger penalty.",
    )


def _split_components(
    operator: CorrelationOperator, weights: PenaltyWeights, penalty: float
) -> tuple[list[NodeGroup], Edges]:
    """Return the groups, and the pairs that are near enough to their bound to become edges."""
    d = operator.d
    if d < MIN_THREADED_SIZE and weights.is_uniform:  # A fast path with the same result.
        entry_penalties = np.abs(operator.to_dense() - np.eye(d)).max(axis=1)
        order = _sort_connected_nodes(entry_penalties, penalty)
        groups = [NodeGroup(operator, weights, order, entry_penalties[order])] if len(order) else []
        return groups, Edges.build_empty()
    if weights.default == FORBIDDEN:
        candidates = weights.overrides._replace(weight=operator.get_pairs(*weights.overrides[:2]))
    else:
        _require_covariance_memory(operator, weights, penalty)
        candidates = pairs_above(operator, weights, penalty, MARGIN if d >= MIN_SPARSE_SIZE else 0)
    first, second, values = candidates
    with np.errstate(divide="ignore"):
        thresholds = np.maximum(np.abs(values), 1e-300) / weights.get_pairs(first, second)
    entry_penalties = np.zeros(d)
    np.maximum.at(entry_penalties, first, thresholds)
    np.maximum.at(entry_penalties, second, thresholds)
    order = _sort_connected_nodes(entry_penalties, penalty)
    labels = np.zeros(d, int)
    if len(order) > 2 * _MIN_GROUP_SIZE:
        is_linked = thresholds > penalty
        edges = candidates._replace(weight=thresholds).take(is_linked)
        _, labels = connected_components(edges.to_matrix(d, is_directed=True), directed=False)
        sizes = np.bincount(labels[order], minlength=d)
        is_large = sizes >= _MIN_GROUP_SIZE
        bins = np.cumsum(sizes * ~is_large) // _MIN_GROUP_SIZE
        labels = np.where(is_large, -1 - np.arange(d), bins)[labels]
    members = (order[labels[order] == label] for label in np.unique(labels[order]))
    groups = [NodeGroup(operator, weights, nodes, entry_penalties[nodes]) for nodes in members]
    return groups, candidates


def _sort_connected_nodes(entry_penalties: Array, penalty: float) -> Array:
    order = np.argsort(-entry_penalties, kind="stable")
    return order[: np.count_nonzero(entry_penalties > penalty)]


def _require_covariance_memory(
    operator: CorrelationOperator, weights: PenaltyWeights, penalty: float
) -> None:
    """Raise a ValueError if W, which holds every pair within two steps, would exceed memory."""
    if operator.d > 4 * MIN_SPARSE_SIZE:
        entry_count = operator.d * estimate_two_step_count(operator, weights, penalty - MARGIN)
        require_memory(
            min(entry_count * BYTES_PER_ENTRY, 80 * operator.d**2),
            f"glasso at penalty {penalty:.3g}, which links {operator.d:,} variables densely,",
            "Use a larger penalty, or method='mb'.",
        )


def _solve_group(
    group: NodeGroup, candidates: Edges, levels: list[PenaltyLevel]
) -> Iterator[ComponentSolution]:
    """Yield a solution for each level that has one. W is sparse until it fills in."""
    solved_count = 0
    if len(group.nodes) >= MIN_SPARSE_SIZE:
        for solution in solve_sparse_path(group, candidates, levels):
            solved_count += 1
            yield solution
    remaining_levels = levels[solved_count:]
    for solution in solve_dense_path(group, remaining_levels) if remaining_levels else ():
        if solution.residual == np.inf:
            return
        yield solution


def _join_components(
    groups: list[NodeGroup],
    solutions: list[ComponentSolution],
    penalty: float,
    level: PenaltyLevel,
    d: int,
) -> Solution:
    diagonal, parts = np.full(d, level.scale), []
    for group, solution in zip(groups, solutions, strict=True):
        diagonal[group.nodes[: len(solution.diagonal)]] = solution.diagonal
        parts.append(solution.edges.renumber_nodes(group.nodes.astype(np.int32)))
    residual = max((solution.residual for solution in solutions), default=0.0)
    sweep_count = max((solution.sweep_count for solution in solutions), default=0)
    edges = parts[0] if len(parts) == 1 else Edges.concatenate(parts)
    return Solution(float(penalty), edges, diagonal, residual, sweep_count)
