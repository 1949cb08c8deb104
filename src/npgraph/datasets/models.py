"""Random and regular graphs. Each function gives its edges' two ends, with no d × d array."""

import math
from collections.abc import Callable

import numpy as np

from npgraph.core import Array
from npgraph.runtime import require_memory

Ends = tuple[Array, Array]

_GROUP_SIZE = 20


def generate_band(d: int, _: np.random.Generator) -> Ends:
    """Join each variable to the next."""
    return np.arange(d - 1), np.arange(1, d)


def generate_hub(d: int, _: np.random.Generator) -> Ends:
    """Make a star of each group of about 20 variables."""
    hubs = _compute_group_starts(d)
    spokes = np.delete(np.arange(d), hubs)
    return hubs[hubs.searchsorted(spokes) - 1], spokes


def generate_random(d: int, rng: np.random.Generator) -> Ends:
    """Join each pair independently, for a mean degree of 3."""
    return _sample_bernoulli_pairs(d, min(1, 3 / d), rng)


def generate_cluster(d: int, rng: np.random.Generator) -> Ends:
    """Join pairs within groups of about 20 variables, with probability 0.3."""
    starts = _compute_group_starts(d)
    sizes = np.diff(starts, append=d)
    parts = [
        start + np.array(_sample_bernoulli_pairs(size, 0.3, rng))
        for start, size in zip(starts, sizes, strict=True)
    ]
    first, second = np.hstack(parts)
    return first, second


def generate_tree(d: int, rng: np.random.Generator) -> Ends:
    """Join each variable to an earlier one, chosen uniformly."""
    return rng.integers(np.arange(1, d)), np.arange(1, d)


def generate_scale_free(d: int, rng: np.random.Generator) -> Ends:
    """Join each variable to an earlier one, chosen in proportion to its degree."""
    ends = [0, 1]
    for node, draw in enumerate(rng.random(d - 2), start=2):
        ends += [ends[int(draw * len(ends))], node]
    return np.array(ends[::2]), np.array(ends[1::2])


def generate_neighbourhood(d: int, rng: np.random.Generator) -> Ends:
    """Points in the unit square, likelier to be joined when close, with degree at most 4.

    From Liu, Lafferty and Wasserman (2009), with 2s² in the exponent where they print 2s: only
    that gives the number of edges that their tables imply.
    """
    require_memory(30 * d**2, f"A neighbourhood graph of {d:,} variables", "Use graph='random'.")
    points, (first, second) = rng.random((d, 2)), np.triu_indices(d, 1)
    squares = ((points[first] - points[second]) ** 2).sum(axis=1)
    probabilities = np.exp(-squares / (2 * 0.125**2)) / math.sqrt(2 * math.pi)
    degrees, kept = np.zeros(d, int), []
    for pair in rng.permutation(np.flatnonzero(rng.random(len(first)) < probabilities)):
        if max(degrees[first[pair]], degrees[second[pair]]) < 4:
            degrees[[first[pair], second[pair]]] += 1
            kept.append(pair)
    return first[kept], second[kept]


def _compute_group_starts(d: int) -> Array:
    groups = max(math.ceil(d / _GROUP_SIZE), min(2, d // 2))
    return np.arange(groups) * d // groups


def _sample_bernoulli_pairs(d: int, probability: float, rng: np.random.Generator) -> Ends:
    total = d * (d - 1) // 2
    pair_indices = np.sort(rng.choice(total, rng.binomial(total, probability), replace=False))
    second = ((1 + np.sqrt(1 + 8 * pair_indices)) / 2).astype(int)
    return pair_indices - second * (second - 1) // 2, second


MODELS: dict[str, Callable[[int, np.random.Generator], Ends]] = {
    "random": generate_random,
    "hub": generate_hub,
    "band": generate_band,
    "cluster": generate_cluster,
    "scale-free": generate_scale_free,
    "tree": generate_tree,
    "neighbourhood": generate_neighbourhood,
    "neighborhood": generate_neighbourhood,
}
