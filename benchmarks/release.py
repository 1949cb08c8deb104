"""The slowest calls, beside the last release."""

from functools import partial

import numpy as np

import npgraph as ng
from benchmarks import inputs, released
from benchmarks.harness import Benchmark, Contender


def draw_factor_table(n, d):
    values = ng.simulate(n, d, "tree", seed=11).data.to_numpy()
    return values + np.random.default_rng(11).normal(size=(n, 1))


def compile_sparse_solver(estimate, table):
    """Compile the kernels that a warm-up on a few columns does not reach."""
    estimate(inputs.draw_chain(200, 1600), method="glasso", penalty=0.3)
    return table


def estimate_weights(table, **options):
    return ng.estimate(table, **options).weights


def build_benchmark(feature, label, make, **options):
    contenders = (
        Contender(
            name,
            partial(estimate, **options),
            lambda _, weights: f"{weights.nnz // 2:,} edges",
            prepare=partial(compile_sparse_solver, estimate),
        )
        for name, estimate in [
            ("npgraph", estimate_weights),
            (released.COMMIT, released.estimate_weights),
        ]
    )
    return Benchmark(feature, label, make, *contenders)


BENCHMARKS = [
    build_benchmark(
        f"glasso, {select}",
        f"one factor, {n} × {d:,}",
        partial(draw_factor_table, n, d),
        method="glasso",
        select=select,
    )
    for select, n, d in [("stars", 100, 3000), ("cv", 400, 700), ("cv", 100, 1200)]
]
BENCHMARKS.append(
    build_benchmark(
        "forest", "chain, 200 × 20,000", partial(inputs.draw_chain, 200, 20_000), method="forest"
    )
)
