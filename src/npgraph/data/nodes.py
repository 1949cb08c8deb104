"""The map from a table's columns to the nodes that are solved for.

A column that is empty, constant, or a copy of another's ranks would make the problem ill-posed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import gammaln, ndtri_exp

from npgraph.core import Array, ColumnCopy, Edges, ExclusionReason, Exclusions, Name
from npgraph.data.dataset import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.runtime import map_threads, split_range

_PROBE_ROW_COUNT = 64
_HASH_MULTIPLIER = 0x5851F42D4C957F2D


@dataclass(frozen=True)
class NodeMap:
    """Which columns the solver sees, and which are isolated or copies, by index."""

    names: tuple[Name, ...]  # of all the columns
    kept: Array
    isolated: Mapping[int, str]  # `ExclusionReason.EMPTY` or `CONSTANT`
    copies: dict[int, tuple[int, float]]  # the kept column that each repeats, and their correlation
    match_z: dict[int, float]  # for each copy, |z| for the chance that a shuffle would match

    @classmethod
    def from_groups(
        cls,
        names: tuple[Name, ...],
        isolated: Mapping[int, str],
        groups: Iterable[dict[int, int]],
        match_z: Callable[[int], float],
    ) -> NodeMap:
        """Keep the first by name of each group of equal columns, given as index to sign."""
        copies: dict[int, tuple[int, float]] = {}
        for signs in groups:
            first, *others = sorted(signs, key=lambda j: _get_sort_key(names[j]))
            copies |= {j: (first, signs[j] * signs[first]) for j in others}
        kept = np.delete(np.arange(len(names)), [*isolated, *copies])
        return cls(names, kept, isolated, copies, {j: match_z(j) for j in copies})

    def collect_exclusions(self) -> Exclusions:
        """Return the reason why each excluded column is not a node, in column order."""
        reasons = {j: ExclusionReason(reason) for j, reason in self.isolated.items()} | {
            j: ColumnCopy(self.names[original], bool(correlation < 0))
            for j, (original, correlation) in self.copies.items()
        }
        return {self.names[j]: reasons[j] for j in sorted(reasons)}

    def build_copy_edges(self) -> tuple[Edges, Array]:
        """Return an edge from each copy to its original, and the z of their match."""
        originals, weights = np.array([*self.copies.values()], float).reshape(-1, 2).T
        ends = np.sort(np.array([[*self.copies], originals], int), axis=0)
        return Edges(ends[0], ends[1], weights), np.copysign(
            [self.match_z[j] for j in self.copies], weights
        )


def _get_sort_key(name: Name) -> tuple[bool, Name]:
    return isinstance(name, str), name


def find_nodes(dataset: Dataset) -> NodeMap:
    """Find constant and copied columns.

    The first rows rule out most columns. Of the others, only those whose hashes collide are ranked.
    """
    head = Dataset(dataset.values[:_PROBE_ROW_COUNT], dataset.names)
    candidates = np.flatnonzero(np.logical_or(*_scan_columns(head, np.arange(dataset.d))))
    if not len(candidates):
        return NodeMap(dataset.names, np.arange(dataset.d), {}, {}, {})
    is_constant, has_collision = _scan_columns(dataset, candidates)
    isolated = {
        j: ExclusionReason.EMPTY
        if np.isnan(dataset.values[:, j]).all()
        else ExclusionReason.CONSTANT
        for j in candidates[is_constant].tolist()
    }
    groups: dict[bytes, dict[int, int]] = defaultdict(dict)
    for j in candidates[has_collision & ~is_constant].tolist():
        ranks = compute_ranks(dataset.read_columns(slice(j, j + 1)))
        centred = (ranks.below + ranks.up_to - ranks.observed)[0]
        is_observed = ranks.up_to[0] > 0
        centred[~is_observed] = 0
        sign = int(np.sign(centred[np.flatnonzero(centred)[0]]))
        groups[(sign * centred).tobytes() + is_observed.tobytes()][j] = sign
    return NodeMap.from_groups(
        dataset.names, isolated, groups.values(), partial(_compute_match_z, dataset)
    )


def _compute_match_z(dataset: Dataset, j: int) -> float:
    """Return |z| for the probability that a random permutation reproduces column ``j``."""
    column = dataset.values[:, j]
    _, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    log_orders = gammaln(counts.sum() + 1) - gammaln(counts + 1).sum()
    return abs(float(ndtri_exp(-log_orders)))


def _scan_columns(dataset: Dataset, columns: Array) -> tuple[Array, Array]:
    """Return masks of the constant columns, and of those whose difference signs collide."""
    multipliers = np.cumprod(np.full(dataset.n - 1, _HASH_MULTIPLIER))  # modulo 2⁶⁴
    hashes, is_constant = np.empty(len(columns), np.int64), np.empty(len(columns), bool)

    def scan_block(block: slice) -> None:
        values = dataset.read_columns(columns[block])
        later, earlier = values[:, 1:], values[:, :-1]
        signs = (later > earlier).view(np.int8) - (later < earlier)
        hashes[block] = np.abs(signs @ multipliers)  # Reversing a column negates every sign.
        is_constant[block] = ~(np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1))

    map_threads(scan_block, split_range(len(columns), dataset.split_columns()[0].stop))
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    return is_constant, sizes[group] > 1
