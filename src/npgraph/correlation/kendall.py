"""Kendall's tau-b for all pairs of columns, on the rows that each pair has.

τ = (concordant − discordant) / √(untied_j · untied_k), counted over pairs of rows. Short tables
pack each column's comparisons into bits, so a pair of columns is XOR and a population count. That
costs n² / 128 words a pair, so tall tables count inversions in O(n log n) instead.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.data.ranks import Ranks, compute_ranks
from npgraph.runtime import (
    check_cancelled,
    int64,
    kernel,
    map_threads,
    split_range,
    stream_threads,
    track_progress,
)

_WORDS_PER_CHUNK = 256  # Packed at a time, so that the bits of a tile of columns stay in cache.
_TILE_WIDTH = 32


def compute_kendall_tau(dataset: Dataset) -> tuple[Array, Array]:
    """Return tau-b, with 0 where a pair does not vary, and each column's null variance factor."""

    def rank_block(block: slice) -> tuple[Array, Array]:
        ranks = compute_ranks(dataset.read_columns(block))
        return ranks.up_to, _compute_null_variance(ranks)

    parts = map_threads(rank_block, dataset.split_columns())
    ranks, null_variances = map(np.concatenate, zip(*parts, strict=True))
    d, n = ranks.shape
    is_packing_faster = n * (d + 40) / d < 2000 * np.log2(n)
    net_concordant, untied = (
        _count_concordance_bitwise if is_packing_faster else _count_concordance_by_inversions
    )(ranks)
    scale = np.sqrt(untied * untied.T)
    tau = np.divide(net_concordant + net_concordant.T, scale, out=np.zeros((d, d)), where=scale > 0)
    np.fill_diagonal(tau, 1)
    return tau, null_variances


def _compute_null_variance(ranks: Ranks) -> Array:
    """Return s_j = ⅔ (1 − Σp³) / (1 − Σp²), for level shares p. Null τ has variance s_j s_k / n."""
    n = np.maximum(ranks.observed, 1)
    tied_shares = (ranks.up_to - ranks.below - 1).clip(0) / n[:, None]
    squares = tied_shares.sum(axis=1) / n
    cubes = np.einsum("ji,ji->j", tied_shares, tied_shares) / n
    return 2 / 3 * (1 - cubes) / (1 - squares)


def _count_concordance_bitwise(ranks: Array) -> tuple[Array, Array]:
    d, n = ranks.shape
    has_missing = bool((ranks == 0).any())
    # Row i meets rows i + 1, …, i + n/2 round a circle, which visits every pair of rows once.
    wrapped = np.concatenate([ranks, ranks[:, : n // 2], np.zeros((d, 64), ranks.dtype)], axis=1)
    words_per_shift = -(-n // 64)
    chunks = split_range(words_per_shift * (n // 2), _WORDS_PER_CHUNK)
    # Tasks take a share of the row pairs when d is small, and of the columns when it is large.
    chunk_groups = split_range(len(chunks), 8 if d <= 1024 else len(chunks))
    stripes = split_range(d, d if d <= 1024 else 256)

    def count_stripe(task: tuple[slice, slice]) -> Array:
        chunk_group, stripe = task
        counts = np.zeros((3, stripe.stop - stripe.start, stripe.stop), np.int64)
        for chunk in chunks[chunk_group]:
            check_cancelled()
            bits = np.empty((3, stripe.stop, chunk.stop - chunk.start), np.uint64)
            _pack_signs(wrapped, n, chunk.start, has_missing, bits)
            _count_bits(bits, stripe.start, has_missing, counts)
        return counts

    tasks = [(chunk_group, stripe) for chunk_group in chunk_groups for stripe in stripes]
    net_concordant, untied = np.zeros((2, d, d))
    results = track_progress(stream_threads(count_stripe, tasks), len(tasks), "Kendall's tau")
    for (_, stripe), counts in zip(tasks, results, strict=True):
        net_concordant[stripe, : stripe.stop] += counts[0]
        untied[stripe, : stripe.stop] += counts[1]
        untied[: stripe.stop, stripe] += counts[2].T
    return net_concordant, untied


def _count_ones(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


_popcount: Any = intrinsic(_count_ones)


@kernel
def _pack_signs(wrapped: Array, n: int, first_word: int, has_missing: bool, bits: Array) -> None:
    """Fill in three bit planes by pair of rows: the first is greater; they differ; both exist."""
    words_per_shift = (n + 63) // 64
    for j in range(bits.shape[1]):
        for word in range(bits.shape[2]):
            shift, start = divmod(first_word + word, words_per_shift)
            shift, start = shift + 1, start * 64
            greater = differ = observed = np.uint64(0)
            for bit in range(np.uint64(64)):
                first_rank = wrapped[j, np.uint64(start) + np.uint64(bit)]
                second_rank = wrapped[j, np.uint64(start + shift) + np.uint64(bit)]
                greater |= np.uint64(first_rank > second_rank) << np.uint64(bit)
                differ |= np.uint64(first_rank != second_rank) << np.uint64(bit)
                if has_missing:
                    observed |= np.uint64(min(first_rank, second_rank) > 0) << np.uint64(bit)
            # Half-way round an even circle, only the first half of the rows meet new partners.
            bit_count = min(64, max(0, (shift if 2 * shift == n else n) - start))
            mask = ~np.uint64(0) >> np.uint64(64 - bit_count) if bit_count else np.uint64(0)
            observed = observed & mask if has_missing else mask
            bits[0, j, word] = greater
            bits[1, j, word] = differ & observed
            bits[2, j, word] = observed


@kernel
def _count_bits(bits: Array, first: int, has_missing: bool, counts: Array) -> None:
    """For j ≥ first and k < j, add concordant less discordant pairs, j's untied pairs and k's."""
    greater, differ, observed = bits[0], bits[1], bits[2]
    d, words = greater.shape
    untied = np.zeros(d, np.int64)
    for j in range(d):
        for word in range(words):
            untied[j] += int64(_popcount(differ[j, word]))
    for tile in range(0, d, _TILE_WIDTH):
        for j in range(max(first, tile), d):
            for k in range(tile, min(j, tile + _TILE_WIDTH)):
                comparable = discordant = 0
                for word in range(words):
                    comparable_bits = differ[j, word] & differ[k, word]
                    comparable += int64(_popcount(comparable_bits))
                    opposed_bits = (greater[j, word] ^ greater[k, word]) & comparable_bits
                    discordant += int64(_popcount(opposed_bits))
                untied_j, untied_k = untied[j], untied[k]
                if has_missing:
                    untied_j = untied_k = 0
                    for word in range(words):
                        untied_j += int64(_popcount(differ[j, word] & observed[k, word]))
                        untied_k += int64(_popcount(differ[k, word] & observed[j, word]))
                counts[0, j - first, k] += comparable - 2 * discordant
                counts[1, j - first, k] += untied_j
                counts[2, j - first, k] += untied_k


def _count_concordance_by_inversions(ranks: Array) -> tuple[Array, Array]:
    d = len(ranks)
    net_concordant, untied = np.zeros((2, d, d))

    def count_column(j: int) -> None:
        order = np.argsort(ranks[j])
        order = order[ranks[j, order] > 0]
        leading = ranks[j, order]
        for k in range(j):
            check_cancelled()
            counts = _count_inversions(leading, ranks[k].take(order), ranks.shape[1])
            net_concordant[j, k], untied[j, k], untied[k, j] = counts

    map_threads(count_column, range(d - 1, 0, -1), "Kendall's tau")
    return net_concordant, untied


@kernel
def _count_inversions(leading: Array, following: Array, n: int) -> tuple[int, int, int]:
    """Walk up the sorted ``leading`` ranks, keeping the ``following`` ones in a Fenwick tree."""
    tree, equal = np.zeros(n + 1, np.int32), np.zeros(n + 1, np.int32)
    net_concordant = untied = inserted_count = tied_following = start = 0
    while start < len(leading):
        stop = start
        while stop < len(leading) and leading[stop] == leading[start]:
            value = following[stop]
            if value > 0:
                smaller, node = 0, value - 1
                while node > 0:
                    smaller += tree[node]
                    node &= node - 1
                net_concordant += 2 * smaller + equal[value] - inserted_count
                untied += inserted_count
            stop += 1
        for value in following[start:stop]:
            if value > 0:
                tied_following += equal[value]
                equal[value] += 1
                inserted_count += 1
                node = int64(value)
                while node <= n:
                    tree[node] += 1
                    node += node & -node
        start = stop
    return net_concordant, untied, inserted_count * (inserted_count - 1) // 2 - tied_following
