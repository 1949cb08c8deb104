"""The graphical lasso with a sparse W, for one large component, at a cost set by its edges."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from npgraph.core import Array, Edges
from npgraph.runtime import (
    check_cancelled,
    get_available_memory,
    map_threads,
    run_on_worker,
    split_range,
)
from npgraph.solvers.glasso.problem import ComponentSolution, NodeGroup, PenaltyLevel
from npgraph.solvers.glasso.sparse_certificate import Precision, certify_columns
from npgraph.solvers.glasso.sparse_sweep import (
    Candidates,
    FillIn,
    SparseCovariance,
    SparseIterate,
    sweep_sparse_columns,
)
from npgraph.solvers.lasso import WorkingSet
from npgraph.solvers.records import TOLERANCE, compute_partial_correlations

# Pairs this close to their bound are candidates, so no other violates it while |W_jk| is smaller.
MARGIN = 0.01

MAX_DENSITY = 0.04  # Above this density, a dense W is faster.
BYTES_PER_ENTRY = 100  # at the peak, while the pattern is being rebuilt
_COLUMNS_PER_CALL = 1024
_MAX_SWEEP_COUNT = 100


class _SparseSolverError(ArithmeticError):
    """W has filled in or is ill-conditioned, so the dense solver should continue."""


def solve_sparse_path(
    group: NodeGroup, pairs: Edges, levels: list[PenaltyLevel]
) -> Iterator[ComponentSolution]:
    """Yield certified solutions until W becomes too dense or too ill-conditioned."""
    # Solve in column order, for locality of memory; return solutions in the group's order.
    sort_order = np.argsort(group.nodes)
    inverse_order = np.argsort(sort_order)
    pairs = pairs.restrict_to(group.nodes[sort_order], group.operator.d)
    solver = _SparseSolver(group._replace(nodes=group.nodes[sort_order]))
    for level in levels:
        try:
            edges, diagonal, residual, sweep_count = solver.solve_level(pairs, level)
        except _SparseSolverError:
            return
        edges = edges.renumber_nodes(sort_order)
        yield ComponentSolution(edges, diagonal[inverse_order], residual, sweep_count)


class _SparseSolver:
    """W and the coefficients, carried from one level to the next."""

    def __init__(self, group: NodeGroup) -> None:
        self.group, self.size = group, len(group.nodes)
        memory_limit = get_available_memory() / BYTES_PER_ENTRY
        self.max_entry_count = min(MAX_DENSITY * self.size**2, memory_limit, 2e9)
        self.covariance = _build_covariance(sparse.eye_array(self.size, format="csr"))
        self.pairs, self.variances = Edges.build_empty(), np.ones(self.size)
        self.coefficients = sparse.csr_array((self.size, self.size))
        self.drop_tolerance, self.sweep_count = 1.5 * TOLERANCE, 0

    def solve_level(self, screened: Edges, level: PenaltyLevel) -> ComponentSolution:
        self.level, self.sweep_count, tolerance = level, 0, TOLERANCE / 2
        new_pairs = screened.take(np.abs(screened.weight) > self._get_bounds(screened) - MARGIN)
        while True:
            run_on_worker(partial(self._iterate_to_tolerance, new_pairs, tolerance))
            solution, new_pairs = self._certify_solution()
            if solution.residual <= TOLERANCE:
                return solution
            if not len(new_pairs.weight):
                reduction = max(0.1, 0.5 * TOLERANCE / solution.residual)
                tolerance *= reduction
                self.drop_tolerance *= reduction

    def _iterate_to_tolerance(self, new_pairs: Edges, tolerance: float) -> None:
        while True:
            self._add_candidates(new_pairs)
            change = slack = self._compute_slack()
            while change >= tolerance:  # Tightening the bounds gradually keeps W definite.
                slack = 0.6 * slack if slack > 0.15 else 0.0
                change = self._run_sweep(slack, max(0.02 * change, 1e-12))
            new_pairs, _ = self._find_violations(self._find_large_entries())
            if not len(new_pairs.weight):
                return

    def _compute_slack(self) -> float:
        if not len(self.pairs.weight):
            return 1e-3
        current = _convert_to_matrix(self.covariance)[self.pairs[:2]] / self.level.scale
        violations = np.abs(self.pairs.weight - current) - self._get_bounds(self.pairs)
        return float(violations.max(initial=1e-3))

    def _find_large_entries(self) -> Edges:
        upper = sparse.triu(_convert_to_matrix(self.covariance), 1)
        return Edges(upper.row, upper.col, upper.data).take(np.abs(upper.data) > MARGIN / 2)

    def _add_candidates(self, new_pairs: Edges) -> None:
        size = self.size
        self.pairs = Edges.concatenate([self.pairs, new_pairs]).drop_duplicates(size)
        pair_numbers = 1 + np.arange(len(self.pairs.weight))
        positions = self.pairs._replace(weight=pair_numbers).to_matrix(size)
        if (np.diff(positions.indptr) ** 2.0).sum() > self.max_entry_count:
            raise _SparseSolverError
        positions.sort_indices()
        rows = np.repeat(np.arange(size), np.diff(positions.indptr))
        coefficients = self.coefficients[rows, positions.indices] if len(rows) else np.zeros(0)
        target = self.pairs.weight[positions.data - 1] * self.level.scale
        bounds = self._get_bounds(self.pairs)[positions.data - 1] * self.level.scale
        pattern = positions.indptr.astype(np.int64), positions.indices.astype(np.int32)
        self.coefficients = sparse.csr_array((coefficients, *pattern[::-1]), (size, size))
        self.candidates = Candidates(*pattern, target, bounds, self.coefficients.data)
        # Each lasso reads W on all pairs of its candidates, so those are kept however small.
        two_step_pattern = (positions + sparse.eye_array(size)).astype(np.float32)
        two_step_pattern.data[:] = 1e-15
        self._extend_pattern(two_step_pattern @ two_step_pattern)

    def _run_sweep(self, slack: float, tolerance: float) -> float:
        self.sweep_count += 1
        candidates = self.candidates._replace(bounds=self.candidates.bounds + slack)
        working_set = WorkingSet.allocate(int(np.diff(candidates.starts).max()) + 1)
        capacity = int(min(2 * len(self.covariance.values) + 64 * self.size, self.max_entry_count))
        fill_in = FillIn(Edges.allocate(capacity + 1), np.zeros(1, int), self.drop_tolerance)
        state, change = SparseIterate(self.covariance, candidates, self.variances), slack
        for block in split_range(self.size, _COLUMNS_PER_CALL):
            check_cancelled()
            block_change = sweep_sparse_columns(
                state, working_set, fill_in, block.start, block.stop, tolerance
            )
            change = max(change, block_change)
            size = len(self.covariance.values) + fill_in.entry_count[0]
            is_over_limit = size > self.max_entry_count or self.sweep_count > _MAX_SWEEP_COUNT
            if change == np.inf or is_over_limit:
                raise _SparseSolverError
        new_entries = fill_in.entries.take(slice(min(capacity, fill_in.entry_count[0])))
        return max(change, self._add_fill_in(new_entries))

    def _add_fill_in(self, fill_in: Edges) -> float:
        """Add ``fill_in`` to the pattern of W, and return the largest entry added."""
        # Rebuilding the pattern is too slow to do for entries near the drop tolerance.
        max_entry = np.abs(fill_in.weight).max(initial=0)
        if max_entry > 2 * self.drop_tolerance:
            # An entry that is found from both ends is summed, so each contributes half.
            self._extend_pattern(fill_in.to_matrix(self.size) / 2)
            return float(max_entry)
        return 0.0

    def _extend_pattern(self, entries: sparse.csr_array) -> None:
        current = _convert_to_matrix(self.covariance)
        current.data[current.data == 0] = 1e-30  # A sparse sum drops zeros from the pattern.
        self.covariance = _build_covariance(current + entries)

    def _certify_solution(self) -> tuple[ComponentSolution, Edges]:
        """Return the solution, and the pairs that must be added to the candidates."""
        diagonal, variance = 1 / self.variances, 1 / self.level.scale
        half_entries = self.coefficients * (-0.5 * diagonal[:, None])
        matrix = sparse.csr_array(half_entries + half_entries.T)
        matrix.eliminate_zeros()
        matrix.sort_indices()
        pattern = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        precision = Precision(diagonal, *pattern, matrix.data)
        inverse_norm = abs(_convert_to_matrix(self.covariance)).sum(axis=1).max()
        threshold = 0.3 * TOLERANCE / inverse_norm / variance

        def certify_block(block: slice) -> tuple[float, float, Edges]:
            starts = self.covariance.starts
            entries = Edges.allocate(starts[block.stop] - starts[block.start])
            limits = block.start, block.stop, threshold, (MARGIN - TOLERANCE) / variance
            violation, norm, count = certify_columns(
                precision, self.covariance, self.candidates, *limits, entries
            )
            return violation, norm, entries.take(np.arange(count))

        blocks = split_range(self.size, _COLUMNS_PER_CALL // 4)
        results = map_threads(certify_block, blocks, "Certifying")
        violations, norms, non_candidates = zip(*results, strict=True)
        if max(violations) == np.inf:
            raise _SparseSolverError
        new_pairs, outside_violation = self._find_violations(Edges.concatenate([*non_candidates]))
        error_bound = variance * threshold * max(norms)
        residual = max(variance * max(violations), outside_violation) + error_bound
        edges = compute_partial_correlations(matrix, diagonal)
        return ComponentSolution(edges, diagonal / variance, residual, self.sweep_count), new_pairs

    def _find_violations(self, entries: Edges) -> tuple[Edges, float]:
        """Return the non-candidate ``entries`` that violate a bound, and the largest excess."""
        entries = entries.take(
            ~np.isin(entries.compute_keys(self.size), self.pairs.compute_keys(self.size))
        )
        entries = entries.take(self._get_bounds(entries) < 2)
        endpoints = self.group.nodes[entries.first], self.group.nodes[entries.second]
        target = self.group.operator.get_pairs(*endpoints)
        excess = np.abs(target - entries.weight / self.level.scale) - self._get_bounds(entries)
        return entries._replace(weight=target).take(excess > 0), float(excess.max(initial=0))

    def _get_bounds(self, pairs: Edges) -> Array:
        endpoints = self.group.nodes[pairs.first], self.group.nodes[pairs.second]
        return self.level.penalty * self.group.weights.get_pairs(*endpoints)


def _convert_to_matrix(covariance: SparseCovariance) -> sparse.csr_array:
    size = len(covariance.starts) - 1
    starts, columns, values, _ = covariance
    return sparse.csr_array((values, columns, starts), (size, size))


def _build_covariance(matrix: sparse.csr_array) -> SparseCovariance:
    matrix.sort_indices()
    starts, columns = (np.asarray(part, np.int32) for part in (matrix.indptr, matrix.indices))
    entry_indices = np.arange(matrix.nnz, dtype=np.int32)
    positions = sparse.csr_array((entry_indices, columns, starts), matrix.shape)
    return SparseCovariance(starts, columns, matrix.data, positions.tocsc().data)
