"""Time each contestant in a process of its own, one at a time, so that peak memory is its alone."""

import importlib
import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.inputs import UnavailableError

_TIME_BUDGET, _MAX_RUN_COUNT = 6.0, 30
_WARM_UP_COLUMN_COUNT = 40


@dataclass
class Contender:
    name: str
    call: Callable  # from the input to a result
    check: Callable | None = None  # from the input and result to a figure for accuracy
    share: Callable | None = None  # from the input to the share of the job that `call` does
    timeout: float = 900  # seconds
    prepare: Callable = lambda data: data  # what is done to the input before the clock starts


class Benchmark:
    def __init__(self, feature, label, make, npgraph_result, *peers):
        self.feature = feature
        self.label = label
        self.make = make
        self.entries = (npgraph_result, *peers)


@dataclass
class Measurement:
    seconds: float
    runs: int = 1
    megabytes: float | None = None
    accuracy: str = ""
    status: str = "ok"  # or "stopped", "failed" or "absent"


def run_benchmarks(suite, benchmarks, pattern="", peers=True):
    print("| Call | Input | npgraph | Peers | Ratio | Accuracy | Peak MB |")
    print("|---|---|--:|---|--:|---|--:|", flush=True)
    for number, benchmark in enumerate(benchmarks):
        if pattern not in f"{benchmark.feature} {benchmark.label}":
            continue
        with tempfile.NamedTemporaryFile() as file:
            try:
                pickle.dump(benchmark.make(), file, pickle.HIGHEST_PROTOCOL)
            except UnavailableError as reason:
                print(f"| {benchmark.feature} | {benchmark.label} | skipped: {reason} |")
                continue
            file.flush()
            outcomes, runs = [], 0  # The last peer goes first, and sets the runs for all.
            for index in reversed(range(len(benchmark.entries) if peers else 1)):
                outcomes.insert(
                    0,
                    _run_subprocess(
                        benchmark.entries[index], suite, number, index, runs, file.name
                    ),
                )
                runs = runs or outcomes[0].runs * (outcomes[0].status in ("ok", "stopped"))
        print(_format_row(benchmark, *outcomes), flush=True)


def _run_subprocess(entry, *arguments):
    command = [sys.executable, "-m", "benchmarks.harness", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "cwd": Path(__file__).parents[1]}
    with subprocess.Popen(command, bufsize=0, **pipes) as child:
        child.stdout.read(1)  # The timeout starts once the input is loaded.
        try:
            output, _ = child.communicate(timeout=entry.timeout)
        except subprocess.TimeoutExpired:
            child.kill()
            return Measurement(entry.timeout, status="stopped")
    return (
        Measurement(**pickle.loads(output))
        if child.returncode == 0
        else Measurement(0, status="failed")
    )


def _format_row(benchmark, npgraph_result, *peers):
    available = [
        pair
        for pair in zip(benchmark.entries[1:], peers, strict=False)
        if pair[1].status != "absent"
    ]
    timed = [
        peer for peer in peers if peer.status in ("ok", "stopped") and npgraph_result.status == "ok"
    ]
    ratio = ""
    if fastest := min(timed, key=lambda peer: peer.seconds, default=None):
        prefix = "over " * (fastest.status == "stopped")
        ratio = f"{prefix}{format_number(fastest.seconds / npgraph_result.seconds)}×"
    cells = [
        benchmark.feature,
        benchmark.label,
        _format_outcome(npgraph_result),
        "; ".join(f"{entry.name} {_format_outcome(peer)}" for entry, peer in available),
        ratio,
        " / ".join(outcome.accuracy for outcome in (npgraph_result, *peers) if outcome.accuracy),
        f"{npgraph_result.megabytes:,.0f}" if npgraph_result.megabytes else "",
    ]
    return f"| {' | '.join(cells)} |"


def _format_outcome(outcome):
    if outcome.status == "failed":
        return "fails"
    return "over " * (outcome.status == "stopped") + format_duration(outcome.seconds)


def format_duration(seconds):
    return (
        f"{format_number(seconds)} s" if seconds >= 0.1 else f"{format_number(1000 * seconds)} ms"
    )


def format_number(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _take_first_columns(data):
    if isinstance(data, tuple):
        return _take_first_columns(data[0]), *data[1:]
    if isinstance(data, pd.DataFrame):
        return data.iloc[:, :_WARM_UP_COLUMN_COUNT]
    return data[:, :_WARM_UP_COLUMN_COUNT] if getattr(data, "ndim", 0) == 2 else data


def _measure_contender(entry, data, runs):
    """Return the best of ``runs`` timings; if it is 0, of as many as fit in the time budget."""
    times, peak = [], None
    while len(times) < (runs or _MAX_RUN_COUNT) and (runs or sum(times) < _TIME_BUDGET):
        result = None  # so that two results never share the peak
        start = time.perf_counter()
        result = entry.call(data)
        times.append(time.perf_counter() - start)
        peak = peak or _read_peak_megabytes()
    accuracy = entry.check(data, result) if entry.check else ""
    return {
        "seconds": min(times) / (entry.share(data) if entry.share else 1),
        "runs": len(times),
        "megabytes": peak,
        "accuracy": accuracy if isinstance(accuracy, str) else f"{accuracy:.0e}",
    }


def _read_peak_megabytes():
    """Return the peak memory of this process or its children. Linux only."""
    own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / 1e6


def _run_child(suite, number, index, runs, path):
    warnings.simplefilter("ignore")
    benchmark = importlib.import_module(f"benchmarks.{suite}").BENCHMARKS[int(number)]
    entry = benchmark.entries[int(index)]
    with open(path, "rb") as file:
        data = pickle.load(file)
    try:
        if len(benchmark.entries) > 1:
            with suppress(RuntimeError):  # If it fails, it will again.
                entry.call(entry.prepare(_take_first_columns(data)))
        data = entry.prepare(data)
        print(".", end="", flush=True)
        outcome = _measure_contender(entry, data, int(runs))
    except UnavailableError:
        print(".", end="", flush=True)
        outcome = {"seconds": 0, "status": "absent"}
    sys.stdout.buffer.write(pickle.dumps(outcome))


if __name__ == "__main__":
    _run_child(*sys.argv[1:])
