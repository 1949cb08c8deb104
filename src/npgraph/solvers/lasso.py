"""The lasso on a working set: minimise ½ b′G b − b′s + Σ λ_i |b_i|.

This is the inner problem of glasso, neighbourhood selection and TIGER. Coordinate descent solves it
if G is well conditioned. Otherwise (a strong common factor, near-duplicate variables) Newton steps
on the non-zero coefficients complete the solution.
"""

import math
from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.linalg.cholesky import back_substitute, delete_row, eliminate_row
from npgraph.runtime import inner_kernel, kernel

SOLVED, UNBOUNDED, CAPACITY_EXCEEDED = 0, 1, 2

_SIMD_WIDTH = 16  # Arrays are padded to a multiple of this, so that loops vectorise fully.
_MAX_NEWTON_STEPS = 40


class WorkingSet(NamedTuple):
    """Storage for a lasso on up to ``len(members)`` variables. Callers track the size in use."""

    members: Array  # indices in the full problem
    gram: Array  # G
    gradient: Array  # s − G b
    bounds: Array  # λ_i
    coefficients: Array  # b

    @classmethod
    def allocate(cls, capacity: int, dtype: type = np.float64) -> WorkingSet:
        # An odd number of SIMD vectors in each row avoids conflict misses in the CPU cache.
        width = (-(-capacity // _SIMD_WIDTH) | 1) * _SIMD_WIDTH
        vectors: Array = np.zeros((3, width), dtype)
        return cls(np.zeros(capacity, np.uint32), np.zeros((capacity, width), dtype), *vectors)


@inner_kernel
def solve_lasso(working_set: WorkingSet, size: int, tolerance: float) -> int:
    """Update the coefficients until every KKT violation is at most ``tolerance``.

    Return the number of passes, or −1 if G is indefinite on the support, so that no minimum exists.
    """
    # Run coordinate descent until it has cost about as much as a factorisation.
    max_passes = 4 + size // 6
    pass_count = 0
    for _ in range(_MAX_NEWTON_STEPS):
        for _ in range(max_passes):
            pass_count += 1
            _run_coordinate_descent(working_set, size)
            if _is_optimal(working_set, size, tolerance):
                return pass_count
        if not _take_newton_step(working_set, size):
            return -1
        max_passes = 2
    return pass_count


@inner_kernel
def _pad_size(size: int) -> int:
    return (size + _SIMD_WIDTH - 1) & -_SIMD_WIDTH


@inner_kernel
def compute_violation(gradient: float, bound: float, coefficient: float) -> float:
    """Return the violation of one variable's KKT condition; at most 0 if it has slack."""
    if coefficient == 0:
        return abs(gradient) - bound
    return abs(gradient - (bound if coefficient > 0 else -bound))


@inner_kernel
def _is_optimal(working_set: WorkingSet, size: int, tolerance: float) -> bool:
    _, _, gradient, bounds, b = working_set
    violation_count = 0
    for i in range(size):
        violation_count += not compute_violation(gradient[i], bounds[i], b[i]) <= tolerance
    return violation_count == 0


@inner_kernel
def _run_coordinate_descent(working_set: WorkingSet, size: int) -> None:
    """Soft-threshold each coordinate once. G has a unit diagonal."""
    _, gram, gradient, bounds, b = working_set
    width = _pad_size(size)
    for i in range(size):
        unpenalised = b[i] + gradient[i]
        thresholded = unpenalised - max(-bounds[i], min(bounds[i], unpenalised))
        step = thresholded - b[i]
        if step != 0:
            b[i] = thresholded
            for k in range(width):
                gradient[k] -= step * gram[i, k]


@kernel
def _take_newton_step(working_set: WorkingSet, size: int) -> bool:
    """Minimise over the non-zero coefficients, dropping each one that would change sign."""
    _, gram, gradient, bounds, b = working_set
    support, support_size = np.empty(size, np.uint32), 0
    for i in range(size):
        support[support_size] = i
        support_size += b[i] != 0
    factor = np.empty((support_size, support_size))
    right_side, direction = np.empty(support_size), np.empty(support_size)
    if not _factorise_gram(gram, support, factor, 1000 * np.finfo(gram.dtype).eps):
        return False
    previous_b = b.copy()
    for a in range(support_size):
        right_side[a] = gradient[support[a]] - math.copysign(bounds[support[a]], b[support[a]])
    while support_size:
        for a in range(support_size):
            direction[a] = right_side[a]
        eliminate_row(factor, support_size, direction)
        back_substitute(factor, support_size, direction)
        step, leaving_index = _run_ratio_test(b, bounds, support, direction, support_size)
        for a in range(support_size):
            b[support[a]] += step * direction[a]
            right_side[a] *= 1 - step
        if leaving_index < 0:
            break
        b[support[leaving_index]] = 0
        delete_row(factor, leaving_index, support_size)
        support_size -= 1
        for a in range(leaving_index, support_size):
            support[a], right_side[a] = support[a + 1], right_side[a + 1]
    for i in range(size):
        change = b[i] - previous_b[i]
        for k in range(size if change != 0 else 0):
            gradient[k] -= change * gram[i, k]
    return True


@inner_kernel
def _run_ratio_test(
    b: Array, bounds: Array, support: Array, direction: Array, support_size: int
) -> tuple[float, int]:
    """Return the longest step, up to 1, that changes no penalised sign; and the blocking index."""
    step, leaving_index = 1.0, -1
    for a in range(support_size):
        value = b[support[a]]
        if bounds[support[a]] > 1e-12 and value * (value + step * direction[a]) < 0:
            step, leaving_index = -value / direction[a], a
    return step, leaving_index


@inner_kernel
def _factorise_gram(gram: Array, support: Array, factor: Array, ridge: float) -> bool:
    """Compute the Cholesky factor of G on ``support``. Return False if G is indefinite there.

    On a singular block, ``ridge`` directs the Newton step along the null space to the first zero.
    """
    for a in range(len(factor)):
        row = factor[a]
        for c in range(a):
            row[c] = gram[support[a], support[c]]
        pivot = gram[support[a], support[a]] - eliminate_row(factor, a, row)
        if not pivot > -math.sqrt(ridge):
            return False
        row[a] = math.sqrt(max(pivot, 0.0) + ridge)
    return True


@inner_kernel
def gather_gram(matrix: Array, working_set: WorkingSet, known_count: int, size: int) -> None:
    """Extend G from its first ``known_count`` members to ``size`` members."""
    members, gram = working_set.members, working_set.gram
    for i in range(known_count, size):
        k = members[i]
        for m in range(i + 1):
            gram[i, m] = gram[m, i] = matrix[k, members[m]]


@inner_kernel
def subtract_gram_product(working_set: WorkingSet, size: int) -> None:
    """Update a gradient that holds s to s − G b."""
    gram, gradient = working_set.gram, working_set.gradient
    for i in range(size):
        value = working_set.coefficients[i]
        for m in range(_pad_size(size) if value != 0 else 0):
            gradient[m] -= value * gram[i, m]


@inner_kernel
def subtract_rows(matrix: Array, members: Array, b: Array, size: int, total: Array) -> None:
    """Subtract Σ b_i · matrix[members_i] from ``total``, four rows in each pass over it."""
    p = q = r = pending_count = 0
    for s in range(size):
        if b[s] == 0:
            continue
        if pending_count < 3:
            p, q, r, pending_count = q, r, s, pending_count + 1
            continue
        i, j, k, m = members[p], members[q], members[r], members[s]
        w, x, y, z = b[p], b[q], b[r], b[s]
        for c in range(len(total)):
            total[c] -= w * matrix[i, c] + x * matrix[j, c] + y * matrix[k, c] + z * matrix[m, c]
        pending_count = 0
    for _ in range(pending_count):
        i, w = members[r], b[r]
        for c in range(len(total)):
            total[c] -= w * matrix[i, c]
        q, r = p, q
