"""What a second core gives, on calls that take over a second."""

import time
from functools import cache, partial

import numpy as np
import pandas as pd

import npgraph as ng
from benchmarks import peers, wide
from benchmarks.harness import format_duration


@cache
def draw_table(n, d):
    return wide.draw_table("continuous", n, d)


def list_calls():
    estimate, glasso = ng.estimate, partial(ng.estimate, method="glasso")
    yield "bootstrap, 200 draws, 300 × 40", partial(ng.bootstrap, draw_table(300, 40), 200)
    yield "bootstrap, 50 draws, 600 × 400", partial(ng.bootstrap, draw_table(600, 400), 50)
    yield "default, 400 × 40,000", partial(estimate, draw_table(400, 40_000))
    for kind in "five factors", "sparse counts":
        yield (
            f"default, {kind}, 300 × 25,000",
            partial(estimate, wide.draw_table(kind, 300, 25_000)),
        )
    yield "default, 500,000 × 80", partial(estimate, draw_table(500_000, 80))
    yield (
        "default, random walks, 1,500 × 3,500",
        partial(estimate, draw_table(1500, 3500).cumsum(0)),
    )
    values, penalties = peers.add_penalty_grid(draw_table(250, 1400))
    yield (
        "glasso path, 250 × 1,400",
        partial(ng.estimate_path, values, method="glasso", penalties=penalties),
    )
    yield "glasso, StARS, 250 × 700", partial(glasso, draw_table(250, 700), select="stars")
    yield (
        "glasso, EBIC, a factor, 600 × 600",
        partial(glasso, wide.draw_table("one factor", 600, 600), select="ebic"),
    )
    yield "glasso, CV, 250 × 700", partial(glasso, draw_table(250, 700), select="cv")
    yield "mb, RIC, 250 × 4,500", partial(estimate, draw_table(250, 4500), select="ric")
    yield "forest, 250 × 2,500", partial(estimate, draw_table(250, 2500), method="forest")
    yield "edge_tests, 150 × 3,000", partial(ng.edge_tests, draw_table(150, 3000))
    yield "estimate_lagged, 2,000 × 1,200", partial(ng.estimate_lagged, draw_table(2000, 1200))
    groups = pd.DataFrame(draw_table(1000, 1200)).assign(group=np.arange(1000) % 2)
    yield "compare, 1,000 × 1,200", partial(ng.compare, groups, by="group")
    yield (
        "Nonparanormal.fit, 150 × 2,500",
        lambda n_jobs: ng.Nonparanormal(n_jobs=n_jobs).fit(draw_table(150, 2500)),
    )


def time_call(call, jobs):
    start = time.perf_counter()
    call(n_jobs=jobs)
    return time.perf_counter() - start


def print_report(pattern=""):
    counts = sorted({2, max(2, peers.CORES)})
    print("| Call | One core |", *(f"Gain from {count} |" for count in counts))
    print("|---|--:|" + "--:|" * len(counts))
    for name, call in list_calls():
        if pattern not in name:
            continue
        serial, *parallel = np.min(
            [[time_call(call, j) for j in (1, *counts)] for _ in range(3)], axis=0
        )
        print(
            f"| {name} | {format_duration(serial)} |",
            *(f"{serial / s:.2f}× |" for s in parallel),
            flush=True,
        )
