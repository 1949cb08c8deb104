"""Limits on memory and threads."""

import subprocess
import sys

import pytest
import sklearn.cluster  # noqa: F401  It loads an OpenMP library.
from threadpoolctl import ThreadpoolController

import npgraph as ng
from npgraph.density import models
from npgraph.runtime import blas, resources, threads
from tests.helpers import draw_chain


@pytest.mark.parametrize(
    ("line", "directory", "limit_file", "usage_file", "prefix"),
    [
        ("0::/job/step", "job", "memory.max", "memory.current", ""),
        ("4:memory:/other", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ],
    ids=["v2", "v1"],
)
def test_available_memory_in_cgroup_is_limit_minus_unreclaimable_usage(
    tmp_path, monkeypatch, line, directory, limit_file, usage_file, prefix
):
    (tmp_path / "cgroup").write_text(f"3:cpu:/\n{line}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (group := tmp_path / directory).mkdir()
    (group / limit_file).write_text("900000000\n")
    (group / usage_file).write_text("800000000\n")
    monkeypatch.setattr(resources, "_CGROUP_LIST", tmp_path / "cgroup")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    assert resources.get_available_memory() == 1e8
    (group / "memory.stat").write_text(
        f"{prefix}active_anon 9\n{prefix}inactive_file 150000000\n{prefix}active_file 50000000\n"
    )
    assert resources.get_available_memory() == 3e8
    with pytest.raises(ValueError, match=r"0\.8 GB.*0\.3 GB"):
        ng.correlate(draw_chain(10, 10_000))


@pytest.mark.parametrize(
    ("n_jobs", "omp_num_threads", "expected"),
    [
        (None, "", 8),
        (None, "3", 3),
        (None, "4,2", 4),
        (None, "64", 8),
        (None, "0", 8),
        (None, "auto", 8),
        (5, "3", 5),
        (-1, "3", 8),
        (-2, "", 7),
        (-20, "", 1),
    ],
)
def test_open_call_on_eight_cores_follows_n_jobs_then_omp_num_threads(
    monkeypatch, n_jobs, omp_num_threads, expected
):
    monkeypatch.setattr(resources, "_count_cores", lambda _: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", omp_num_threads)
    with threads.open_call_context(n_jobs):
        assert threads.get_thread_count() == expected


@pytest.mark.parametrize("n_jobs", [0, 1.5, -1.0, True, "2"])
def test_estimate_invalid_n_jobs_raises(n_jobs):
    with pytest.raises(ValueError, match=f"n_jobs.*{n_jobs!r}"):
        ng.estimate(draw_chain(20, 3), n_jobs=n_jobs)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_available_memory_with_address_space_limit_stays_below_it():
    script = (
        "import resource, psutil; from npgraph.runtime import get_available_memory\n"
        "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8, -1))\n"
        "print(get_available_memory())"
    )
    assert 5e7 < float(subprocess.check_output([sys.executable, "-c", script])) <= 1e8


def test_nonparanormal_insufficient_memory_raises_before_fitting(monkeypatch):
    monkeypatch.setattr(resources, "get_available_memory", lambda: 3e8)
    monkeypatch.setattr(models, "fit_graph", None)
    with pytest.raises(ValueError, match="Use ForestDensity"):
        ng.Nonparanormal().fit(draw_chain(10, 4000))


def test_open_call_thread_local_blas_limit_is_set_in_every_worker(monkeypatch):
    """OpenMP's own limit is per thread, like that of a BLAS built on it."""
    openmp = ThreadpoolController().select(user_api="openmp")
    monkeypatch.setattr(blas, "_find_libraries", lambda: (openmp.select(filepath=[]), openmp))
    with openmp.limit(limits=3):
        with threads.open_call_context(2):
            thread_counts = threads.map_threads(lambda _: openmp.info()[0]["num_threads"], range(8))
        assert (thread_counts, openmp.info()[0]["num_threads"]) == ([1] * 8, 3)
