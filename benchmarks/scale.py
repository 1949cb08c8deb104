"""Many variables, or many rows. Peak memory includes the input."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import npgraph as ng
from benchmarks import inputs, paths, peers
from benchmarks.harness import Benchmark, Contender


def build_simulated_input(graph, d):
    """Columns are shuffled, so that neighbours do not lie side by side."""

    def make():
        sim = ng.simulate(500, d, graph, strength=0.4 if graph == "band" else None)
        return sim.data.sample(frac=1, axis=1, random_state=0), sim.graph

    return make


def build_estimate_call(method):
    def format_f1(problem, graph):
        return f"F1 {ng.recovery(graph, problem[1]).f1:.2f}"

    return Contender("npgraph", lambda problem: ng.estimate(problem[0], method=method), format_f1)


def multiply_all_pairs(scores):
    """Compute each pair's product once in single precision: a lower bound for any method."""

    def multiply_stripe(start):
        for other in range(0, start + 512, 2048):
            scores[start : start + 512] @ scores[other : min(other + 2048, start + 512)].T

    with threadpool_limits(1), ThreadPoolExecutor(peers.CORES) as pool:
        list(pool.map(multiply_stripe, reversed(range(0, len(scores), 512))))


def draw_same_shape(problem):
    return np.random.default_rng(0).standard_normal(problem[0].shape[::-1], np.float32)


HALF_PASS = Contender("the half-pass alone,", multiply_all_pairs, prepare=draw_same_shape)


def score_single_cells(_, graph):
    """Score against the truth, which is a chain within each 250 genes."""
    first, second, _ = graph.links
    true_count = np.count_nonzero((second - first == 1) & (second % 250 > 0))
    format_f1 = 2 * true_count / (graph.n_edges + len(graph.names) * 249 / 250)
    return f"F1 {format_f1:.2f}, {1 - true_count / graph.n_edges:.0%} false"


def build_path_input(d):
    return lambda: (inputs.draw_chain(500, d), np.geomspace(0.5, 0.25, 5))


BENCHMARKS = [
    Benchmark(
        "glasso, five penalties",
        "chain, 500 × 6,000",
        build_path_input(6000),
        paths.build_npgraph_path("glasso", penalize_diagonal=True),
        paths.build_pyhuge_path("glasso", timeout=60),
    ),
    Benchmark(
        "mb, five penalties",
        "chain, 500 × 15,000",
        build_path_input(15_000),
        paths.build_npgraph_path("mb"),
        paths.build_pyhuge_path("mb"),
    ),
]
for method, d in ("auto", 10_000), ("auto", 100_000), ("mb", 10_000), ("glasso", 10_000):
    for label, graph in ("chain", "band"), ("random", "random"):
        table = f"{label}, 500 × {d:,}", build_simulated_input(graph, d)
        floor = [HALF_PASS] if (method, d) == ("auto", 100_000) else []
        BENCHMARKS.append(Benchmark(f"{method}, fdr", *table, build_estimate_call(method), *floor))
BENCHMARKS.append(
    Benchmark(
        "default",
        "sparse counts, 50,000 × 10,000",
        lambda: (inputs.draw_single_cells(50_000, 10_000),),
        Contender("npgraph", lambda problem: ng.estimate(problem[0]), score_single_cells),
        HALF_PASS,
    )
)
for dtype in ("float64", "float32"):
    make = partial(
        lambda dtype: np.ascontiguousarray(inputs.draw_chain(1_000_000, 100), dtype), dtype
    )
    BENCHMARKS.append(
        Benchmark(
            "default",
            f"chain, 1,000,000 × 100, {dtype}",
            make,
            Contender("npgraph", ng.estimate),
        )
    )
