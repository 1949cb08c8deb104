"""The execution environment of every stage: compilation, threads, tasks and resource limits."""

from npgraph.runtime.compilation import inner_kernel, int64, kernel
from npgraph.runtime.resources import get_available_memory, require_memory
from npgraph.runtime.tasks import map_tasks
from npgraph.runtime.threads import (
    check_cancelled,
    get_device,
    get_thread_count,
    map_threads,
    open_call_context,
    run_on_worker,
    split_range,
    stream_threads,
    track_progress,
)
