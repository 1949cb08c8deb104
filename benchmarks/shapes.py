"""Every estimating function on four shapes of table.

Each shape comes clean, with tied columns, with missing cells, and with one strong common factor.
A cell gives the quickest and the slowest of the four.
"""

import signal
import time
from functools import cache, partial
from pathlib import Path

import numpy as np

import npgraph as ng
from benchmarks import inputs
from benchmarks.harness import format_number

SHAPES = [(100, 20), (500, 500), (100, 5000), (100_000, 50)]
VARIANTS = {
    "clean": lambda values, _: values,
    "ties": inputs.mix_column_types,
    "gaps": inputs.add_missing_cells,
    "factor": lambda values, rng: values + rng.normal(size=(len(values), 1)),
}
TIMEOUT = 12  # seconds
CALLS = {
    "correlate": ng.correlate,
    "correlate, kendall": partial(ng.correlate, kind="kendall"),
    **{
        method: partial(ng.estimate, method=method)
        for method in ("mb", "glasso", "tiger", "clime", "dantzig", "threshold", "forest")
    },
    "clime, with five factors more": lambda values: ng.estimate(
        inputs.add_common_factors(values, np.random.default_rng(7), 5), method="clime"
    ),
    **{
        f"mb, {select}": partial(ng.estimate, select=select)
        for select in ("stars", "ebic", "ric", "cv")
    },
    "glasso, ebic": partial(ng.estimate, method="glasso", select="ebic"),
    "default, with precision": lambda values: ng.estimate(values).conditional_precision,
    "edge_tests": ng.edge_tests,
    "bootstrap, 10 draws": partial(ng.bootstrap, draws=10),
    "Nonparanormal.fit": lambda values: ng.Nonparanormal().fit(values),
    "ForestDensity.fit": lambda values: ng.ForestDensity().fit(values),
    "NormalScores": lambda values: ng.NormalScores().fit_transform(values),
}


@cache
def build_tables(n, d):
    values = ng.simulate(n, d, "tree", seed=7).data.to_numpy()
    return {name: vary(values, np.random.default_rng(7)) for name, vary in VARIANTS.items()}


class TimerInterrupt(BaseException):
    """Raised by a timer where Ctrl-C would raise KeyboardInterrupt."""


def raise_interrupt(*_):
    raise TimerInterrupt


def read_memory(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def measure_call(call, table):
    """Return the seconds taken, infinite after a timeout, and the megabytes added."""
    times, before = [], read_memory("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    signal.signal(signal.SIGALRM, raise_interrupt)
    signal.alarm(TIMEOUT)
    try:
        while sum(times) < 0.1 or (len(times) < 2 and times[0] < 0.5):
            start = time.perf_counter()
            call(table)
            times.append(time.perf_counter() - start)
    except TimerInterrupt:
        times.append(np.inf)
        time.sleep(1)
    signal.alarm(0)
    return min(times), read_memory("VmHWM") - before


def format_range(times):
    """In seconds, or in milliseconds if all are short."""
    scale, unit = (1000, "ms") if max(times) < 0.1 else (1, "s")
    ends = (
        format_number(scale * s) if s < np.inf else f"over {TIMEOUT}"
        for s in (min(times), max(times))
    )
    return f"{' to '.join(dict.fromkeys(ends))} {unit}"


def print_report(pattern=""):
    variants = [build_tables(*shape) for shape in SHAPES]
    print("| Call |", *(f"{n:,} × {d:,} |" for n, d in SHAPES), "Most MB added |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, call in CALLS.items():
        if pattern in name:
            for table in variants[0].values():
                call(table)  # compiles
            results = np.array(
                [[measure_call(call, table) for table in v.values()] for v in variants]
            )
            cells = (f"{format_range(times)} |" for times in results[..., 0])
            print(f"| {name} |", *cells, f"{results[..., 1].max():,.0f} |", flush=True)
