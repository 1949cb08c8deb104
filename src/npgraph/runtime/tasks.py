"""Pure tasks (resamples, blocks of nodes), which go to a Dask cluster if joblib is set to one."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import repeat
from typing import Any

from npgraph.runtime.processes import choose_process_count, stream_processes
from npgraph.runtime.threads import (
    enter_worker,
    get_coordinator_store,
    get_thread_count,
    stream_threads,
    track_progress,
)

_TIMED_TASK_COUNT = 2


def map_tasks[Shared, Item, Result](
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Sequence[Item],
    label: str | None = None,
    are_small: bool = False,
) -> Iterator[Result]:
    """Yield ``function(shared, item)`` for each item, in order, holding few results at a time.

    ``function`` must be importable and must not write to ``shared``. With ``are_small``, the tasks
    may run in worker processes, so their arguments and results must be small and picklable.
    """
    store = get_coordinator_store()
    if store is None or len(items) < 2 or (client := _get_dask_client()) is None:
        map_items = _stream_small_tasks if are_small and store is not None else stream_threads
        return track_progress(map_items(partial(function, shared), items), len(items), label)
    if id(shared) not in store:
        store[id(shared)] = shared, _submit_shared_data(client, shared)
    results = _stream_cluster_tasks(client, function, store[id(shared)][1], items)
    return track_progress(results, len(items), label)


def _stream_cluster_tasks(
    client: Any, function: Callable[..., Any], shared_future: Any, items: Sequence[Any]
) -> Iterator[Any]:
    """Yield the results of the tasks in order, with at most four pending for each worker thread."""
    from distributed import get_worker, worker_client

    executor = client.get_executor(pure=False)
    payloads = (_Payload((function, item)) for item in items)
    buffer_size = 4 * max(1, sum(client.nthreads().values()))
    with ExitStack() as stack:
        with suppress(ValueError):  # `get_worker` raises it outside a Dask task.
            get_worker()
            # Secede from the worker's thread pool, or waiting tasks could occupy all its threads.
            stack.enter_context(worker_client())
        # Dask's own `map` has no `buffersize`.
        yield from Executor.map(
            executor, _run_task, payloads, repeat(shared_future), buffersize=buffer_size
        )


def _stream_small_tasks[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Time the first tasks, and run the others in processes, on threads or serially, as pays."""
    seconds = math.inf
    for item in items[:_TIMED_TASK_COUNT]:
        start_time = time.perf_counter()
        result = function(item)
        seconds = min(seconds, time.perf_counter() - start_time)
        yield result
    if not (pending := items[_TIMED_TASK_COUNT:]):
        return
    if (process_count := choose_process_count(seconds * len(pending))) > 1:
        yield from stream_processes(function, pending, process_count, seconds)
        return
    # Threads slow down tasks that mostly hold the GIL, so a few more tasks are timed on threads.
    trial_count, start_time = _TIMED_TASK_COUNT * get_thread_count(), time.perf_counter()
    results = [*stream_threads(function, pending[:trial_count])]
    is_faster = time.perf_counter() - start_time < seconds * len(results)
    yield from results
    yield from (stream_threads if is_faster else map)(function, pending[trial_count:])


def _get_dask_client() -> Any:
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def _submit_shared_data(client: Any, shared: object) -> Any:
    """Submit ``shared`` as a task's result, which unlike scattered data survives a lost worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_Payload(shared), pure=False)


class _Payload:
    """An opaque wrapper, since Dask would traverse and rebuild tuples and dataclasses."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def __call__(self) -> _Payload:
        return self


def _run_task(task: _Payload, shared: _Payload) -> Any:
    function, item = task.contents
    with enter_worker():
        return function(shared.contents, item)
