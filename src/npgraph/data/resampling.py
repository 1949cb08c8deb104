"""Resamples of the rows: for StARS, folds and the bootstrap.

A draw depends on the seed and its own number alone, so it can be made on any thread or machine.
Rows that depend on each other are drawn together, as whole subjects or blocks of time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from npgraph.core import Array
from npgraph.runtime import map_tasks


@dataclass(frozen=True)
class Resamples:
    """A sequence of ``count`` reproducible draws from ``n`` rows."""

    n: int
    count: int
    seed: int
    units: Array | None = field(default=None, kw_only=True)  # by row; see `Rows.assign_units`

    def get_rows(self, draw_index: int) -> Array:
        if self.units is None:
            return self._draw_units(self.n, draw_index)
        multiplicities = np.bincount(
            self._draw_units(self.units.max() + 1, draw_index), minlength=self.units.max() + 1
        )
        return np.repeat(np.arange(self.n), multiplicities[self.units])

    def _draw_units(self, unit_count: int, draw_index: int) -> Array:
        raise NotImplementedError

    def map[Shared, Result](
        self,
        function: Callable[[Shared, Array, Any], Result],
        shared: Shared,
        option: Any,
        label: str,
        are_small: bool = False,
    ) -> Iterator[Result]:
        """Yield ``function(shared, rows, option)`` for each draw. ``shared`` is the large part."""
        tasks = [(function, self, draw_index, option) for draw_index in range(self.count)]
        return map_tasks(_run_draw, shared, tasks, label, are_small)


def _run_draw[Result](
    shared: Any, task: tuple[Callable[..., Result], Resamples, int, Any]
) -> Result:
    function, resamples, draw_index, option = task
    return function(shared, resamples.get_rows(draw_index), option)


@dataclass(frozen=True)
class Subsamples(Resamples):
    """Draws of ``size`` rows without replacement."""

    size: int  # in rows

    def _draw_units(self, unit_count: int, draw_index: int) -> Array:
        size = min(max(round(self.size * unit_count / self.n), 1), unit_count - 1)
        return np.sort(
            np.random.default_rng([self.seed, draw_index]).choice(unit_count, size, False)
        )


class Folds(Resamples):
    """Each draw is the rows outside one fold."""

    def _draw_units(self, unit_count: int, draw_index: int) -> Array:
        if unit_count < self.count:
            raise ValueError(
                f"{self.count} folds need as many subjects or blocks; got {unit_count}. Use fewer."
            )
        return np.flatnonzero(
            np.random.default_rng(self.seed).permutation(unit_count) % self.count != draw_index
        )
