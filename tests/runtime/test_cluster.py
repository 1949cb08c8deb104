"""Tasks on a Dask cluster, which listens on 127.0.0.1 only."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import joblib
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import cross_val_score

import npgraph as ng
from npgraph.cli import main
from npgraph.linalg.operator import MAX_DENSE_SIZE
from tests.helpers import assert_same_graph, build_named_table, draw_chain

distributed = pytest.importorskip("distributed")


@contextmanager
def open_local_client(worker_count, threads_per_worker=1):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=worker_count, threads_per_worker=threads_per_worker, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with open_local_client(2) as client:
        yield client


def count_executed_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "call",
    [
        lambda: ng.estimate(draw_chain(150, 30), select="stars"),
        lambda: ng.estimate(draw_chain(150, 30), method="glasso", select="cv"),
        lambda: ng.bootstrap(draw_chain(150, 30), 12),
        lambda: ng.estimate(draw_chain(100, 200), method="forest"),
        lambda: ng.estimate(draw_chain(60, MAX_DENSE_SIZE + 1, 0.8)),
    ],
    ids=["subsamples", "folds", "bootstrap", "stripes", "blocks of nodes"],
)
def test_map_tasks_on_cluster_matches_local_result(client, call):
    expected, initial_count = call(), count_executed_tasks(client)
    with joblib.parallel_config(backend="dask"):
        graph = call()
    assert count_executed_tasks(client) >= initial_count + 3
    pd.testing.assert_frame_equal(graph.edges, expected.edges)


def test_map_tasks_single_thread_cluster_matches_local_result():
    with open_local_client(1) as client:
        with joblib.parallel_config(backend="dask"):
            graph = ng.bootstrap(draw_chain(100, 10), 6)
        assert count_executed_tasks(client) >= 6
    pd.testing.assert_frame_equal(graph.edges, ng.bootstrap(draw_chain(100, 10), 6).edges)


def test_cli_with_scheduler_matches_local_output(client, tmp_path):
    build_named_table(draw_chain(150, 20)).to_csv(tmp_path / "table.csv", index=False)
    arguments, initial_count = (
        ["fit", str(tmp_path / "table.csv"), "--draws", "8"],
        count_executed_tasks(client),
    )
    result = CliRunner().invoke(main, [*arguments, "--scheduler", client.scheduler.address])
    assert count_executed_tasks(client) > initial_count
    assert result.stdout == CliRunner().invoke(main, arguments).stdout != ""


def test_bootstrap_killed_worker_matches_local_result(client):
    values = draw_chain(200, 100)
    expected, initial_count, counts_at_kill = (
        ng.bootstrap(values, 150),
        count_executed_tasks(client),
        [],
    )

    def kill_worker_with_payload():
        while (executed_count := count_executed_tasks(client) - initial_count) < 10:
            time.sleep(0.01)
        holders = next(
            addresses for key, addresses in client.who_has().items() if "Payload" in str(key)
        )
        os.kill(client.run(os.getpid)[holders[0]], signal.SIGKILL)
        counts_at_kill.append(executed_count)

    kill_thread = threading.Thread(target=kill_worker_with_payload, daemon=True)
    kill_thread.start()
    with joblib.parallel_config(backend="dask"):
        graph = ng.bootstrap(values, 150)
    kill_thread.join(30)
    assert counts_at_kill[0] < 150
    assert_same_graph(graph, expected, 0)
    pd.testing.assert_frame_equal(graph.edges, expected.edges)


def test_map_tasks_inside_every_worker_thread_does_not_deadlock():
    values, estimator = draw_chain(150, 10), ng.Nonparanormal(select="stars")
    expected = cross_val_score(estimator, values, cv=3)

    def score_on_cluster():
        with joblib.parallel_config(backend="dask"):
            return cross_val_score(estimator, values, cv=3, n_jobs=-1)

    with ThreadPoolExecutor(1) as pool, open_local_client(1, threads_per_worker=2) as client:
        assert pool.submit(score_on_cluster).result(timeout=120) == pytest.approx(expected)
        assert count_executed_tasks(client) > 3 * 20  # Each fold's subsamples were tasks too.
