"""Threads, progress and cancellation for the duration of one public call.

Work is split into blocks whose size never depends on the number of threads, and BLAS is limited to
one thread, so results are identical at any ``n_jobs``. The calling thread only waits for blocks, so
it handles Ctrl-C immediately.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from npgraph.runtime.blas import limit_blas_threads, limit_current_thread
from npgraph.runtime.devices import CPU, Device, open_device
from npgraph.runtime.resources import resolve_thread_count

_PROGRESS_DELAY_SECONDS = 2.0


@dataclass
class _CallContext:
    thread_count: int
    progress: bool
    device: Device = CPU
    start_time: float = field(default_factory=time.monotonic)
    is_closed: bool = False
    store: dict[int, Any] = field(default_factory=dict)

    @cached_property
    def pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.thread_count, "npgraph", self._initialise_worker)

    def _initialise_worker(self) -> None:
        _thread_state.call, _thread_state.is_worker = self, True
        limit_current_thread()

    def close(self) -> None:
        self.is_closed = True
        if "pool" in vars(self):
            self.pool.shutdown(wait=False, cancel_futures=True)
        if self.device.release_memory:
            self.device.release_memory()


class _ThreadState(threading.local):
    call: _CallContext | None = None
    is_worker = False


_thread_state = _ThreadState()


@contextmanager
def open_call_context(
    n_jobs: int | None = None, progress: bool | None = None, device: str = "cpu"
) -> Iterator[None]:
    """Open a public call. A nested call shares the outer one's threads and progress bar."""
    thread_count, opened_device = resolve_thread_count(n_jobs), open_device(device)
    if _thread_state.call is not None:
        yield
        return
    progress = _is_interactive() if progress is None else progress
    call = _thread_state.call = _CallContext(thread_count, progress, opened_device)
    try:
        with limit_blas_threads():
            yield
    finally:
        _thread_state.call = None
        call.close()


@contextmanager
def enter_worker() -> Iterator[None]:
    """Run a cluster task on the current thread alone."""
    previous_state = _thread_state.call, _thread_state.is_worker
    _thread_state.call, _thread_state.is_worker = _CallContext(1, progress=False), True
    try:
        with limit_blas_threads():
            yield
    finally:
        _thread_state.call, _thread_state.is_worker = previous_state


def _get_coordinator() -> _CallContext | None:
    """Return the current call; or None on a worker thread, which submits no tasks."""
    return None if _thread_state.is_worker else _thread_state.call


def get_coordinator_store() -> dict[int, Any] | None:
    """Return storage that lasts as long as the call; None on a worker thread."""
    return call.store if (call := _get_coordinator()) else None


def split_range(total: int, size: int) -> list[slice]:
    """Split ``range(total)`` into slices of at most ``size`` elements."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> list[Result]:
    """Apply ``function`` to every item on the call's threads. ``label`` names the progress bar."""
    if len(items) == 1:
        check_cancelled()
        return [function(items[0])]
    results = stream_threads(function, items, prefetch_count=64)
    return list(track_progress(results, len(items), label))


def stream_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], prefetch_count: int = 2
) -> Iterator[Result]:
    """Yield results in order, with about ``prefetch_count`` tasks pending for each thread."""
    if (call := _get_coordinator()) is None:
        for item in items:
            check_cancelled()
            yield function(item)
        return
    yield from call.pool.map(function, items, buffersize=prefetch_count * call.thread_count)


def run_on_worker[Result](function: Callable[[], Result]) -> Result:
    """Run one long step that releases the GIL, such as a factorisation, without blocking Ctrl-C."""
    (result,) = stream_threads(lambda _: function(), [None])
    return result


def get_thread_count() -> int:
    return call.thread_count if (call := _get_coordinator()) else 1


def get_device() -> Device:
    """Return the call's device; or the CPU on a worker thread, where resamples run concurrently."""
    return call.device if (call := _get_coordinator()) else CPU


def check_cancelled() -> None:
    """Raise CancelledError if the current call has been interrupted."""
    if _thread_state.call is not None and _thread_state.call.is_closed:
        raise CancelledError


def track_progress[Item](
    items: Iterable[Item], total: int | None, label: str | None
) -> Iterator[Item]:
    """Yield ``items`` under a progress bar, which appears once the call has run for two seconds."""
    call = _get_coordinator()
    if label is None or call is None or not call.progress:
        yield from items
        return
    from tqdm.auto import tqdm

    class ProgressBar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the call.

    delay = max(0.2, call.start_time + _PROGRESS_DELAY_SECONDS - time.monotonic())
    yield from ProgressBar(items, desc=label, total=total, delay=delay, leave=False)


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
