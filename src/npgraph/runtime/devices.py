"""The device on which the passes over all pairs run. CuPy and NumPy share one implementation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from npgraph.core.arrays import Array
from npgraph.core.validation import resolve_option

_MAX_TILE_BYTES = 2**32  # A larger tile would be no faster.
_TILE_MEMORY_FRACTION = 0.5  # of the free memory, for all the threads' tiles


class Device(NamedTuple):
    """An array library, with the functions that manage its memory."""

    xp: Any  # the array library
    download: Callable[[Any], Array]
    screen_dtype: type[np.floating]  # the precision in which pairs are screened
    get_free_memory: Callable[[], int] | None = None  # None for the host, whose tiles fit its cache
    release_memory: Callable[[], None] | None = None

    @property
    def is_host(self) -> bool:
        return self.get_free_memory is None

    def upload(self, array: Array, dtype: type[np.floating]) -> Any:
        if self.get_free_memory and 2 * array.nbytes > (free_bytes := self.get_free_memory()):
            raise ValueError(
                f"device='cuda' needs about {2 * array.nbytes / 1e9:,.1f} GB of the GPU's memory, "
                f"and {free_bytes / 1e9:,.1f} GB is free. Use fewer rows or columns, or "
                "device='cpu'."
            )
        return self.xp.asarray(array).astype(dtype, copy=False)

    def choose_tile_shape(
        self, host_shape: tuple[int, int], height: int, entry_size: int, thread_count: int
    ) -> tuple[int, int]:
        """Return up to ``height`` rows, and the columns that fit at ``entry_size`` bytes each."""
        if self.get_free_memory is None:
            return host_shape
        free_bytes = _TILE_MEMORY_FRACTION * self.get_free_memory()
        tile_bytes = min(free_bytes / thread_count, _MAX_TILE_BYTES)
        entry_count = max(int(tile_bytes / entry_size), 1)
        height = min(height, int(entry_count**0.5))
        return height, entry_count // height


CPU = Device(np, np.asarray, np.float32)


def open_device(name: str) -> Device:
    return resolve_option("device", name, {"cpu": lambda: CPU, "cuda": _open_cuda})()


def _open_cuda() -> Device:
    try:
        import cupy
    except ImportError as error:
        raise ValueError(
            f"device='cuda' needs CuPy, which failed to import ({error}). Install npgraph with its "
            "'gpu' extra, or use device='cpu'."
        ) from error
    try:
        cupy.cuda.runtime.memGetInfo()
    except (RuntimeError, OSError) as error:
        raise ValueError(
            f"device='cuda' found no usable NVIDIA GPU ({error}). Check the driver with "
            "nvidia-smi, or use device='cpu'."
        ) from error
    pool = cupy.get_default_memory_pool()
    return Device(
        cupy,
        cupy.asnumpy,
        np.float16,
        lambda: cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes(),
        pool.free_all_blocks,
    )
