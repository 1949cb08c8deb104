"""How soon Ctrl-C stops each kind of long work.

The longest delay, in seconds, over interruptions at several shapes in the call.
"""

import signal
import time
from functools import partial

import numpy as np

import npgraph as ng
from benchmarks import inputs
from benchmarks.shapes import TimerInterrupt, raise_interrupt

INTERRUPT_TIMES = (0.05, 0.4, 1.2, 2.5)


def draw_factor_table(n, d):
    return inputs.draw_chain(n, d) + np.random.default_rng(1).normal(size=(n, 1))


CASES = {
    "ranks, 1,000,000 × 100": (partial(inputs.draw_chain, 1_000_000, 100), {}),
    "kendall, 3000 × 2000": (partial(draw_factor_table, 3000, 2000), {"correlation": "kendall"}),
    "kendall, 200,000 × 60": (partial(draw_factor_table, 200_000, 60), {"correlation": "kendall"}),
    "repair, 100 × 2000": (partial(draw_factor_table, 100, 2000), {"correlation": "spearman"}),
    "dense glasso, 100 × 5000": (partial(draw_factor_table, 100, 5000), {"method": "glasso"}),
    "sparse glasso, 300 × 15,000": (partial(inputs.draw_chain, 300, 15_000), {"method": "glasso"}),
    "mb, 500 × 50,000": (partial(inputs.draw_chain, 500, 50_000), {}),
    "clime, 500 × 500": (
        partial(draw_factor_table, 500, 500),
        {"method": "clime", "penalty": 0.02},
    ),
    "threshold and cleaning, 100 × 5000": (
        partial(draw_factor_table, 100, 5000),
        {"method": "threshold"},
    ),
    "stars, 200 × 3000": (partial(inputs.draw_chain, 200, 3000), {"select": "stars"}),
    "ebic, 100 × 3000": (partial(draw_factor_table, 100, 3000), {"select": "ebic"}),
    "forest, 200 × 10,000": (partial(inputs.draw_chain, 200, 10_000), {"method": "forest"}),
}


def measure_delay(call, interrupt_time):
    signal.signal(signal.SIGALRM, raise_interrupt)
    start, delay_seconds = time.perf_counter(), 0.0
    signal.setitimer(signal.ITIMER_REAL, interrupt_time)
    try:
        call()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except TimerInterrupt:
        delay_seconds = time.perf_counter() - start - interrupt_time
    time.sleep(0.3)  # Threads finish their blocks in the background.
    return delay_seconds


def print_report():
    print("| Work | Longest delay |\n|---|--:|")
    for name, (make, options) in CASES.items():
        call = partial(ng.estimate, make(), **options)
        delay = max(measure_delay(call, seconds) for seconds in INTERRUPT_TIMES)
        print(f"| {name} | {delay:.2f} |", flush=True)
