"""Compute S within many small sets of variables, at the cost of those entries alone."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from npgraph.core import Array
from npgraph.runtime import check_cancelled, kernel

GatheredBlocks = Iterator[tuple[slice, Array, Array]]

_BATCH_VARIABLE_COUNT = 512  # Small sets share a matrix of about this many variables.
_MAX_BATCHED_SET_SIZE = 96  # A larger set is faster as one matrix product.


def gather_sets(
    sets: sparse.csr_array,
    get_pairs: Callable[[Array, Array], Array],
    get_block: Callable[[Array, Array], Array],
) -> GatheredBlocks:
    """Implement `CorrelationOperator.gather_blocks`. Each yielded matrix reuses one buffer."""
    starts, is_large = sets.indptr.astype(np.int64), np.diff(sets.indptr) > _MAX_BATCHED_SET_SIZE
    is_batch_start = np.diff(starts[:-1] // _BATCH_VARIABLE_COUNT, prepend=-1) > 0
    is_batch_start |= is_large | np.roll(is_large, 1)
    buffer = np.zeros((_BATCH_VARIABLE_COUNT + _MAX_BATCHED_SET_SIZE) ** 2)
    local_indices = np.empty(sets.shape[1], np.int32)
    for start, stop in pairwise([*np.flatnonzero(is_batch_start), len(is_batch_start)]):
        check_cancelled()
        members = sets.indices[starts[start] : starts[stop]].astype(np.int32)
        variables = np.unique(members)
        if is_large[start]:
            yield slice(start, stop), variables, get_block(variables, variables)
            continue
        local_indices[variables] = np.arange(len(variables))
        sizes = np.diff(starts[start : stop + 1])
        first, second = endpoints = np.empty((2, sizes @ (sizes - 1) // 2), np.int32)
        _list_pairs(members, sizes, endpoints)
        matrix = buffer[: len(variables) ** 2].reshape(len(variables), len(variables))
        _scatter_entries(get_pairs(first, second), endpoints, local_indices, matrix)
        yield slice(start, stop), variables, matrix


@kernel
def _list_pairs(members: Array, sizes: Array, endpoints: Array) -> None:
    start = count = 0
    for size in sizes:
        for i in range(start, start + size):
            for j in range(start, i):
                endpoints[0, count], endpoints[1, count] = members[i], members[j]
                count += 1
        start += size


@kernel
def _scatter_entries(values: Array, endpoints: Array, local_indices: Array, matrix: Array) -> None:
    for i in range(len(matrix)):
        matrix[i, i] = 1.0
    for pair in range(len(values)):
        i, j = local_indices[endpoints[0, pair]], local_indices[endpoints[1, pair]]
        matrix[i, j] = matrix[j, i] = values[pair]
