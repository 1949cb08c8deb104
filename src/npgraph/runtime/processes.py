"""Worker processes for small tasks, which hold the GIL and so gain little from threads.

They start without a fork, and stay for a few minutes. Each must import the package, so they start
only once there is enough such work. The calling process runs tasks too, and never waits for them.
"""

import multiprocessing
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import batched

from npgraph.runtime.resources import get_available_memory
from npgraph.runtime.threads import enter_worker, get_thread_count

_MIN_WORKLOAD_SECONDS = 1.5  # about the time that a worker takes to start
_IDLE_TIMEOUT_SECONDS = 300.0  # joblib's default
_BATCH_SECONDS = 0.03
_BATCHES_PER_WORKER = 3  # pending, so that none idles while this process runs a batch
_MAX_PROCESS_COUNT = 16
_WORKER_BYTES = 2**29


@dataclass
class _Workload:
    """The serial seconds of small tasks since the workers last had time to expire."""

    seconds: float = 0.0
    update_time: float = 0.0


_workload = _Workload()


def choose_process_count(seconds: float) -> int:
    """Record ``seconds`` of pending work, and return the number of processes that it warrants."""
    if time.monotonic() - _workload.update_time > _IDLE_TIMEOUT_SECONDS:
        _workload.seconds = 0.0
    _workload.seconds, _workload.update_time = _workload.seconds + seconds, time.monotonic()
    is_nested = (
        multiprocessing.parent_process()
        or threading.current_thread() is not threading.main_thread()
    )
    if is_nested or _workload.seconds < _MIN_WORKLOAD_SECONDS or seconds < 2 * _BATCH_SECONDS:
        return 1
    return min(get_thread_count(), _MAX_PROCESS_COUNT, int(get_available_memory() // _WORKER_BYTES))


def stream_processes[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    process_count: int,
    task_seconds: float,
) -> Iterator[Result]:
    """Yield the results in order. ``function`` must be picklable.

    A batch that fails in a worker, or is unfinished at the end, is run again in this process.
    """
    queue: deque[tuple[Future[list[Result]], Sequence[Item]]] = deque()

    def pop_results() -> list[Result]:
        future, batch = queue.popleft()
        is_complete = future.done() and future.exception() is None
        return future.result() if is_complete else _run_batch(function, batch)

    executor = _start_executor(process_count - 1)
    running: list[Future[list[Result]]] = []
    for batch in batched(items, int(_BATCH_SECONDS / task_seconds) + 1, strict=False):
        future: Future[list[Result]] = Future()
        running = [pending for pending in running if not pending.done()]
        if len(running) >= _BATCHES_PER_WORKER * (process_count - 1):
            future.set_result(_run_batch(function, batch))
        else:
            try:
                running.append(future := executor.submit(_run_batch, function, batch))
            except BrokenExecutor as error:  # A worker was killed. The next call starts new ones.
                _start_executor.cache_clear()
                future.set_exception(error)
        queue.append((future, batch))
        while queue and queue[0][0].done():
            yield from pop_results()
    while queue:
        yield from pop_results()


@lru_cache(maxsize=1)
def _start_executor(worker_count: int) -> Executor:
    """Return a pool apart from joblib's own. Its workers leave Ctrl-C to the caller."""
    from joblib.externals.loky import ProcessPoolExecutor

    ignore_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    return ProcessPoolExecutor(
        worker_count, timeout=_IDLE_TIMEOUT_SECONDS, initializer=ignore_interrupts
    )


def _run_batch[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    with enter_worker():
        return [*map(function, items)]
