"""Passes over all pairs: a matrix too large to store is computed and reduced tile by tile."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from npgraph.core import Array, Edges
from npgraph.runtime import (
    check_cancelled,
    get_device,
    get_thread_count,
    map_tasks,
    map_threads,
    split_range,
)
from npgraph.runtime.devices import CPU, Device

type Stripe = Iterator[tuple[slice, Array]]  # each tile's columns and its entries

SINGLE_ERROR = 2e-5  # bounds the error in a product of unit vectors
_HALF_ERROR = 3 * 2.0**-11  # Both factors and the result are rounded; the sum is in single.
_MAX_HALF_SQUARED_NORM = 4.0  # Longer vectors would widen the margin too far.

HOST_TILE_SHAPE = 512, 2048
_DEVICE_TILE_HEIGHT = 4096
_BYTES_PER_ENTRY = 24  # the product, its mask, and the search's scratch


@dataclass(frozen=True, eq=False)
class Tiles:
    """A matrix that is computed on demand. A stripe is one row of its tiles."""

    tile_factory: Callable[[slice], Callable[[slice], Array]]  # rows → columns → tile
    shape: tuple[int, int]
    tile_shape: tuple[int, int]
    is_symmetric: bool = True  # then a stripe ends with its tile on the diagonal
    is_local: bool = False  # never sent to a cluster
    error: float = 0.0  # bounds the absolute error of an entry
    device: Device = CPU  # where the tiles are computed

    @classmethod
    def from_root(cls, root: Array, allows_half: bool = True) -> Tiles:
        """Return the tiles of root · root′, on the call's device."""
        device, d = get_device(), len(root)
        row_blocks = split_range(d, 2**20 // max(root.shape[1], 1))
        norms = map_threads(lambda rows: np.vecdot(root[rows], root[rows]).max(), row_blocks)
        squared_norm = float(max(norms))
        is_half_safe = allows_half and squared_norm < _MAX_HALF_SQUARED_NORM
        dtype = device.screen_dtype if is_half_safe else np.float32
        tile_factory = partial(partial, _multiply_rows, device.upload(root, dtype))
        shape = device.choose_tile_shape(
            HOST_TILE_SHAPE, _DEVICE_TILE_HEIGHT, _BYTES_PER_ENTRY, get_thread_count()
        )
        error = squared_norm * (_HALF_ERROR if dtype is np.float16 else SINGLE_ERROR)
        return cls(tile_factory, (d, d), shape, error=error, device=device)

    def reduce[Result](
        self, function: Callable[[slice, Stripe], Result], label: str | None = None
    ) -> Iterator[Result]:
        """Yield ``function(rows, stripe)`` for each stripe of rows, the longest first."""
        stripes = split_range(self.shape[0], self.tile_shape[0])[::-1]
        if self.is_local or not self.device.is_host:
            return iter(map_threads(partial(_reduce_stripe, (self, function)), stripes, label))
        return map_tasks(_reduce_stripe, (self, function), stripes, label)

    def find_large_entries(self, scale: Array, threshold: float, margin: float = 0.0) -> Edges:
        """Return every pair whose magnitude may exceed threshold · scale_j · scale_k − margin."""
        search = partial(self._search_stripe, scale, threshold, margin + self.error)
        return Edges.concatenate([*self.reduce(search, "Screening pairs")])

    def _search_stripe(
        self, scale: Array, threshold: float, margin: float, rows: slice, stripe: Stripe
    ) -> Edges:
        xp, download, parts = self.device.xp, self.device.download, []
        min_bound = float(threshold * scale.min()) * scale[rows].min() - margin
        for columns, tile in stripe:
            # Round the bound down, so that its rounding error excludes no pair.
            indices = xp.flatnonzero(xp.abs(tile) > np.nextafter(tile.dtype.type(min_bound), -1))
            j, k = np.divmod(download(indices), tile.shape[1])
            values = download(tile[indices // tile.shape[1], indices % tile.shape[1]]).astype(float)
            j, k = (j + rows.start).astype(np.int32), (k + columns.start).astype(np.int32)
            is_above = (k < j) & (np.abs(values) > threshold * scale[j] * scale[k] - margin)
            parts.append(Edges(k, j, values).take(is_above))
        return Edges.concatenate(parts)


def _multiply_rows(root: Array, rows: slice, columns: slice) -> Array:
    return root[rows] @ root[columns].T


def _reduce_stripe[Result](
    shared: tuple[Tiles, Callable[[slice, Stripe], Result]], rows: slice
) -> Result:
    return shared[1](rows, _iterate_stripe(shared[0], rows))


def _iterate_stripe(tiles: Tiles, rows: slice) -> Stripe:
    compute_tile = tiles.tile_factory(rows)
    stop = rows.start if tiles.is_symmetric else tiles.shape[1]
    for columns in split_range(stop, tiles.tile_shape[1]) + [rows] * tiles.is_symmetric:
        check_cancelled()
        yield columns, compute_tile(columns)
