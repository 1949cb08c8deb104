"""Prior knowledge about edges, given by name, turned into penalty weights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import Array, Edges, Name, NoSolutionError, check_names, locate_names
from npgraph.data.containers import align_matrix
from npgraph.solvers.weights import FORBIDDEN, PenaltyWeights

type Pairs = Iterable[Sequence[Name]] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Prior:
    """The arguments that give prior knowledge about edges."""

    required: Pairs | None = None
    forbidden: Pairs | None = None
    penalty_weights: Any = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Prior:
        """Consume any iterators now, because a bootstrap reads the pairs many times."""
        values = (options.get(field.name) for field in fields(cls))
        return cls(*(list(value) if isinstance(value, Iterator) else value for value in values))

    def list_arguments(self) -> list[str]:
        return [argument for argument, value in vars(self).items() if value is not None]

    def resolve_indices(self, names: Sequence[Name]) -> Edges:
        """Return the pairs whose weight is not 1. Required and forbidden pairs take precedence."""
        if not self.list_arguments():
            return Edges.build_empty()
        d = len(names)
        required, forbidden = (
            locate_pairs(() if pairs is None else pairs, names, argument)
            for pairs, argument in ((self.required, "required"), (self.forbidden, "forbidden"))
        )
        if (
            conflicts := np.flatnonzero(
                np.isin(required.compute_keys(d), forbidden.compute_keys(d))
            )
        ).size:
            source, target = (names[end[conflicts[0]]] for end in required[:2])
            raise ValueError(f"The edge {source!r} -- {target!r} is both required and forbidden.")
        forbidden.weight[:] = FORBIDDEN
        pairs = Edges.concatenate(
            [required, forbidden, _parse_weighted_pairs(self.penalty_weights, names)]
        )
        return pairs.drop_duplicates(d)


def build_penalty_weights(prior: Edges, kept: Array, names: Sequence[Name]) -> PenaltyWeights:
    """Return the penalty weights of the columns that reach the solver."""
    if not len(prior.weight):
        return PenaltyWeights.build_uniform(len(kept))
    is_kept = np.isin(prior[:2], kept).all(axis=0)
    if (unsatisfiable := np.flatnonzero(~is_kept & (prior.weight == 0))).size:
        source, target = (names[end[unsatisfiable[0]]] for end in prior[:2])
        raise NoSolutionError(
            f"The edge {source!r} -- {target!r} cannot be required: one of its ends is empty, "
            "constant or a copy of another column."
        )
    return PenaltyWeights(np.ones(len(kept)), prior.restrict_to(kept, len(names)))


def locate_pairs(pairs: Pairs, names: Sequence[Name], argument: str) -> Edges:
    """Convert pairs of names, or a table whose first two columns hold them, to indices."""
    if isinstance(pairs, pd.DataFrame):
        pairs = pairs.iloc[:, :2].to_numpy(object).tolist()
    ends: list[Name] = []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        is_sized = not isinstance(pair, str) and hasattr(pair, "__len__")
        if not (is_sized and len(pair) == len({*pair}) == 2):
            raise ValueError(
                f"{argument} takes pairs of two different names, like [('a', 'b')]; got {pair!r}."
            )
        ends += pair
    indices = np.sort(
        np.array(locate_names(ends, names, argument), np.int32).reshape(-1, 2), axis=1
    )
    return Edges(indices[:, 0], indices[:, 1], np.zeros(len(indices)))


def _parse_weighted_pairs(penalty_weights: Any, names: Sequence[Name]) -> Edges:
    if penalty_weights is None:
        return Edges.build_empty()
    if isinstance(penalty_weights, Mapping):
        pairs = locate_pairs(penalty_weights, names, "penalty_weights")
        pairs = pairs._replace(weight=_convert_to_numbers([*penalty_weights.values()]))
    else:
        matrix, indices = _convert_to_numbers(align_matrix(penalty_weights)), np.arange(len(names))
        if isinstance(penalty_weights, pd.DataFrame):
            indices = np.array(
                locate_names(check_names(penalty_weights.columns), names, "penalty_weights")
            )
        if matrix.shape != (len(indices),) * 2 or not np.allclose(matrix, matrix.T):
            raise ValueError(
                f"penalty_weights must be a symmetric {len(indices)} × {len(indices)} matrix, "
                "or a dict from pairs of names to numbers."
            )
        first, second = np.nonzero(np.triu(matrix != 1, 1))
        pairs = Edges(first, second, matrix[first, second]).renumber_nodes(indices)
    return pairs._replace(weight=np.minimum(pairs.weight, FORBIDDEN))


def _convert_to_numbers(values: Any) -> Array:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "fiub" or not (numbers >= 0).all():
        raise ValueError("penalty_weights must all be numbers, at least 0.")
    return numbers.astype(float)
