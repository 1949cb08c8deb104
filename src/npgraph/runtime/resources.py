"""The cores and the memory that this process may use, within a container's or a job's limits."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from numbers import Integral
from pathlib import Path

# Querying the system takes longer than a small fit, so requests up to this size are not checked.
_MAX_UNCHECKED_BYTES = 2**28
_CGROUP_LIST, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller ("" in cgroup v2): the limit's file, the usage's file, and the page cache's keys.
_CGROUP_NAMES = {
    "": ("memory.max", "memory.current", "(?:in)?active_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_(?:in)?active_file"),
}


def resolve_thread_count(n_jobs: int | None) -> int:
    """Return the number of threads for ``n_jobs``.

    As in joblib, −1 means every core and −2 all but one. None means every core, up to
    ``OMP_NUM_THREADS``, which job schedulers and process pools set to prevent oversubscription.
    """
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        core_count = _count_cores(os.getpid())
        return min(core_count, int(limit) or core_count) if limit.isdecimal() else core_count
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(
            "n_jobs must be a positive integer, or -1 for every core, -2 for all but one, and so "
            f"on; got {n_jobs!r}."
        )
    return int(n_jobs if n_jobs > 0 else max(1, _count_cores(os.getpid()) + 1 + n_jobs))


@cache
def _count_cores(_process_id: int) -> int:
    """Count the usable cores once in each process, since a child's CPU affinity may differ."""
    from joblib import cpu_count

    return int(cpu_count())


def require_memory(byte_count: float, purpose: str, remedy: str) -> None:
    """Raise a ValueError naming ``purpose`` and ``remedy`` if ``byte_count`` bytes are not free."""
    if byte_count > _MAX_UNCHECKED_BYTES and byte_count > (available := get_available_memory()):
        raise ValueError(
            f"{purpose} needs about {byte_count / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is free. {remedy}"
        )


def get_available_memory() -> float:
    import psutil

    process = psutil.Process()
    free_bytes = [psutil.virtual_memory().available, *_read_cgroup_free_memory()]
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free_bytes.append(limit - process.memory_info().vms)
    return float(max(0, min(free_bytes)))


def _read_cgroup_free_memory() -> Iterator[int]:
    """Yield the free bytes of each cgroup that limits this process, ancestors included."""
    for line in _CGROUP_LIST.read_text().splitlines() if _CGROUP_LIST.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_NAMES:
            continue
        limit_file, usage_file, cache_key = _CGROUP_NAMES[controller]
        for group in (Path(name[1:]), *Path(name[1:]).parents):
            directory = _CGROUP_ROOT / controller / group
            with suppress(OSError, ValueError):  # The group is not mounted, or its limit is "max".
                limit = int((directory / limit_file).read_text())
                usage = int((directory / usage_file).read_text())
                yield limit - usage + _read_page_cache_size(directory, cache_key)


def _read_page_cache_size(directory: Path, key_pattern: str) -> int:
    """Return a cgroup's page cache in bytes. It counts as usage, but the kernel can reclaim it."""
    path = directory / "memory.stat"
    statistics = path.read_text() if path.exists() else ""
    return sum(map(int, re.findall(rf"^{key_pattern} (\d+)", statistics, re.MULTILINE)))
