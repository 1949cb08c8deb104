"""Threads, progress bars and interruption."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

import npgraph as ng
from npgraph.runtime import map_tasks, open_call_context, processes, threads
from tests.helpers import assert_same_graph, draw_chain


def estimate_chain(method):
    return ng.estimate(draw_chain(150, 150), method=method)


def test_estimate_concurrent_calls_restore_blas_limits():
    methods = ["mb", "glasso", "clime", "forest"]
    expected, initial_limits = (
        {method: estimate_chain(method) for method in methods},
        threadpool_info(),
    )
    with ThreadPoolExecutor(8) as pool:
        for graph in pool.map(estimate_chain, methods * 6):
            assert_same_graph(graph, expected[graph.diagnostics.method], 0)
    assert threadpool_info() == initial_limits


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_estimate_in_forked_child_matches_parent():
    expected = estimate_chain("glasso")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_graph(pool.apply_async(estimate_chain, ["glasso"]).get(60), expected, 0)


def test_map_threads_long_call_shows_progress_bar(monkeypatch, capsys):
    monkeypatch.setattr(threads, "_PROGRESS_DELAY_SECONDS", 0)
    with threads.open_call_context(1, progress=True):
        threads.map_threads(time.sleep, [0.15] * 3, "Sleeping")
    assert "Sleeping" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_bootstrap_on_sigint_raises_keyboard_interrupt():
    """The work would take many minutes. How soon it stops is measured in the benchmarks."""
    script = (
        "import signal, numpy as np, npgraph as ng\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "values = np.random.default_rng(0).normal(size=(300, 400))\n"
        "ng.estimate(values, method='glasso'); print(flush=True)\n"
        "ng.bootstrap(values, 100_000, method='glasso', select='stars')"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as child:
        child.stdout.readline()
        time.sleep(1)
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=60)[1].strip().endswith("KeyboardInterrupt")
        finally:
            child.kill()


def get_task_location(_, item):
    if item == "invalid":
        raise ValueError("The item is invalid.")
    time.sleep(0.01)
    return item, os.getpid(), threading.get_ident()


def test_map_tasks_small_workload_runs_in_order_on_threads_of_this_process(monkeypatch):
    monkeypatch.setattr(processes, "_workload", processes._Workload())
    with open_call_context(2):
        results = list(map_tasks(get_task_location, None, range(40), are_small=True))
        with pytest.raises(ValueError, match="invalid"):
            list(map_tasks(get_task_location, None, [*range(9), "invalid"], are_small=True))
    items, process_ids, thread_ids = zip(*results, strict=True)
    assert items == tuple(range(40))
    assert set(process_ids) == {os.getpid()}
    assert len(set(thread_ids) - {threading.get_ident()}) == 2


def wait_for_worker_process():
    """Run tasks until a worker has started and completed some. Return that process's id."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with open_call_context(2):
            results = map_tasks(get_task_location, None, range(40), are_small=True)
            items, process_ids, _ = zip(*results, strict=True)
        assert items == tuple(range(40))
        if worker_ids := set(process_ids) - {os.getpid()}:
            assert os.getpid() in process_ids[2:]
            return worker_ids.pop()
    pytest.fail("No worker process completed a task.")


def test_map_tasks_large_workload_is_shared_with_worker_process(monkeypatch):
    monkeypatch.setattr(processes, "_MIN_WORKLOAD_SECONDS", 0)
    wait_for_worker_process()
    with open_call_context(2), pytest.raises(ValueError, match="invalid"):
        list(map_tasks(get_task_location, None, [0, 1, "invalid", *range(19)], are_small=True))


def test_map_tasks_killed_worker_is_replaced_without_losing_results(monkeypatch):
    monkeypatch.setattr(processes, "_MIN_WORKLOAD_SECONDS", 0)
    os.kill(killed_id := wait_for_worker_process(), signal.SIGTERM)
    assert wait_for_worker_process() != killed_id


def test_bootstrap_two_jobs_matches_one_job_without_forking():
    """A fresh process has no other Python thread, though native libraries may have started some."""
    script = """
import os, npgraph as ng
from npgraph.runtime import processes
processes._MIN_WORKLOAD_SECONDS = 0
forks = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: forks.append(None))
data = ng.simulate(100, 10).data
serial, parallel = (ng.bootstrap(data, 400, n_jobs=n_jobs) for n_jobs in (1, 2))
assert serial.edges.equals(parallel.edges) and serial.nodes.equals(parallel.nodes)
assert not forks
"""
    subprocess.run([sys.executable, "-c", script], check=True)
