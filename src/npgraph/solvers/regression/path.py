"""Neighbourhood selection (Meinshausen and Bühlmann 2006) and TIGER (Liu and Wang 2017).

Both regress every node on all the others: by the lasso, and by the square-root lasso.
"""

import numpy as np

from npgraph.core import Array
from npgraph.linalg.operator import CorrelationOperator
from npgraph.runtime import map_threads, split_range
from npgraph.solvers.coefficients import Regressions, combine_regressions
from npgraph.solvers.records import Path
from npgraph.solvers.regression.nodewise import regress_nodes
from npgraph.solvers.regression.working_sets import (
    RegressionProblem,
    find_large_correlations,
    regress_by_candidates,
)
from npgraph.solvers.weights import PenaltyWeights, compute_effective_penalty

_NODES_PER_BLOCK = 64


def solve_neighbourhood_path(
    operator: CorrelationOperator,
    weights: PenaltyWeights,
    penalties: Array,
    rule: int,
    is_square_root: bool = False,
    is_screen: bool = False,
) -> Path:
    """Solve the lasso, or the square-root lasso, at each of the decreasing ``penalties``.

    With ``is_screen``, a large S may be solved on each node's likely predictors alone.
    """
    effective, all_nodes = compute_effective_penalty(penalties), np.arange(operator.d)
    entries = find_large_correlations(operator, weights, effective[-1]) if is_screen else None
    if is_screen and entries is None:
        operator = operator.materialise()

    def regress_block(block: slice) -> Regressions:
        nodes = all_nodes[block]
        node_weights = weights.get_rows(nodes, all_nodes)
        return regress_nodes(operator.to_dense(), nodes, node_weights, effective, is_square_root)

    if operator.is_dense:
        blocks = split_range(operator.d, _NODES_PER_BLOCK)
        parts = map_threads(regress_block, blocks, "Neighbourhoods")
    else:
        problem = RegressionProblem(operator, weights, effective, is_square_root, entries)
        parts = regress_by_candidates(problem)
    return Path.from_infeasible(
        combine_regressions(parts, penalties, rule),
        penalties,
        "the others fit some variable exactly, because the correlation matrix is singular or "
        "indefinite. Use a larger penalty.",
    )
