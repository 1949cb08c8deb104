"""Limit BLAS to one thread during a public call, since the call's own threads use the cores."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_restore_callbacks: list[Callable[[], None]] = []  # one for each open call; only the first acts


@cache
def _find_libraries() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Return the BLAS libraries with a process-wide limit, and those with a thread-local one."""
    import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which must be loaded to be found.

    controller = ThreadpoolController().select(user_api="blas")
    paths: tuple[list[str], list[str]] = [], []
    for library in controller.info():
        is_openmp = library.get("threading_layer") == "openmp"
        is_thread_local = is_openmp or library["internal_api"] == "mkl"
        paths[is_thread_local].append(library["filepath"])
    return controller.select(filepath=paths[0]), controller.select(filepath=paths[1])


def limit_current_thread() -> Callable[[], None]:
    """Set the thread-local limits to 1, and return the function that restores them."""
    return _find_libraries()[1].limit(limits=1).restore_original_limits


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Set the limits to 1. The last concurrent call to exit restores the process-wide ones."""
    process_wide, _ = _find_libraries()
    with _lock:
        limiter = None if _restore_callbacks else process_wide.limit(limits=1)
        _restore_callbacks.append(limiter.restore_original_limits if limiter else lambda: None)
        _release_thread_limit_lock(process_wide)
    restore_thread_limit = limit_current_thread()
    try:
        yield
    finally:
        restore_thread_limit()
        with _lock:
            _restore_callbacks.pop()()
            _release_thread_limit_lock(process_wide)


def _release_thread_limit_lock(libraries: ThreadpoolController) -> None:
    """Let any thread change the limit.

    threadpoolctl obeys only the thread that set a limit, until that thread exits a ``with`` block.
    """
    with libraries.select(filepath=[]).limit():
        pass
