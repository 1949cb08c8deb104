"""The last release, run from the repository's history in a process of its own."""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.inputs import UnavailableError

COMMIT = "d3baff7"

_SERVER = """
import pickle, sys, npgraph
while sys.stdin.buffer.peek(1):
    table, options = pickle.load(sys.stdin.buffer)
    pickle.dump(npgraph.estimate(table, **options).weights, sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""


@cache
def start_server():
    """Return the process, and the directory that must outlive it."""
    command = ["git", "-C", Path(__file__).parents[1], "archive", COMMIT, "src"]
    if (archive := subprocess.run(command, capture_output=True, check=False)).returncode:
        raise UnavailableError(f"commit {COMMIT} is not in this clone")
    directory = tempfile.TemporaryDirectory()
    subprocess.run(["tar", "-xC", directory.name], input=archive.stdout, check=True)
    environment = os.environ | {"PYTHONPATH": f"{directory.name}/src"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-W", "ignore", "-c", _SERVER]
    return subprocess.Popen(command, env=environment, **pipes), directory


def estimate_weights(table, **options):
    server, _ = start_server()
    pickle.dump((table, options), server.stdin)
    server.stdin.flush()
    return pickle.load(server.stdout)
