"""Paths of penalties."""

from functools import cache, partial

import numpy as np

import npgraph as ng
from benchmarks import inputs, peers
from benchmarks.harness import Benchmark, Contender


def load_stock_scores():
    return ng.NormalScores().fit_transform(inputs.load_stock_returns())


@cache
def draw_model(graph, n, d):
    return inputs.draw_huge_model(n, d, graph)[0]


TABLES = {"stocks, 1257 × 452": load_stock_scores}
for n, d in ((200, 1000), (500, 2000)):
    for graph in ("random", "hub", "band"):
        TABLES[f"{graph}, {n} × {d}"] = partial(draw_model, graph, n, d)
# Shapes that nothing was tuned to.
TABLES["cluster, 100 × 20"] = partial(draw_model, "cluster", 100, 20)
TABLES["cluster, 60 × 300"] = partial(draw_model, "cluster", 60, 300)
TABLES["scale-free, 3000 × 700"] = partial(draw_model, "scale-free", 3000, 700)


def build_npgraph_path(method, check=None, **options):
    def call(problem):
        values, penalties = problem
        return ng.estimate_path(
            values, method=method, correlation="pearson", penalties=penalties, **options
        )

    return Contender("npgraph", call, check or get_reported_residual)


def build_pyhuge_path(method, check=None, timeout=900):
    return Contender(
        "pyhuge", lambda p: peers.fit_huge_path(p[0], method, p[1]), check, timeout=timeout
    )


def build_glassofast_path():
    def prepare(problem):
        return *problem, peers.GlassoFast(*problem)

    return Contender(
        "glassoFast", lambda p: p[2].run("solve"), compute_path_residual, prepare=prepare
    )


def get_reported_residual(_, path):
    return max(graph.diagnostics.residual for graph in path)


def compute_path_residual(problem, result):
    precisions = result.icov if hasattr(result, "icov") else [graph.precision for graph in result]
    matrix = np.corrcoef(problem[0].T)
    return max(
        peers.compute_glasso_residual(matrix, *pair)
        for pair in zip(precisions, problem[1], strict=True)
    )


def compare_edges(problem, result):
    """Compare the densest graphs, since pyhuge does not return mb's coefficients."""
    graph = ng.estimate(problem[0], correlation="pearson", penalty=problem[1][-1])
    return (
        f"{((result.path[-1] != 0) != (graph.adjacency != 0)).nnz / 2 / graph.n_edges:.2%} differ"
    )


def build_highs_path(regression, columns=8):
    def call(problem):
        matrix = np.corrcoef(problem[0].T)
        nodes = np.linspace(0, len(matrix) - 1, columns).astype(int)
        return [peers.solve_with_highs(matrix, j, problem[1][-1], regression) for j in nodes]

    return Contender(
        f"HiGHS, last penalty, from {columns} columns",
        call,
        share=lambda p: columns / p[0].shape[1],
    )


def build_path_input(make):
    return lambda: peers.add_penalty_grid(make())


BENCHMARKS = []
for label, make in TABLES.items():
    entries = (
        build_npgraph_path("glasso", compute_path_residual, penalize_diagonal=True),
        build_glassofast_path(),
        build_pyhuge_path("glasso", compute_path_residual),
    )
    BENCHMARKS.append(Benchmark("glasso path", label, build_path_input(make), *entries))
for label, make in TABLES.items():
    BENCHMARKS.append(
        Benchmark(
            "mb path",
            label,
            build_path_input(make),
            build_npgraph_path("mb"),
            build_pyhuge_path("mb", compare_edges),
        )
    )

for label, make in {
    "stocks, 1257 × 452": load_stock_scores,
    "random, 200 × 200": partial(draw_model, "random", 200, 200),
}.items():
    for method in ("clime", "dantzig"):
        problem = partial(lambda make: (make(), np.geomspace(0.5, 0.1, 10)), make)
        BENCHMARKS.append(
            Benchmark(
                f"{method} path",
                label,
                problem,
                build_npgraph_path(method),
                build_highs_path(method == "dantzig"),
            )
        )

for label, make in {
    "stocks, 1257 × 452": load_stock_scores,
    "random, 200 × 200": partial(draw_model, "random", 200, 200),
    "hub, 1000 × 500": partial(draw_model, "hub", 1000, 500),
    "band, 500 × 2000": partial(draw_model, "band", 500, 2000),
}.items():
    BENCHMARKS.append(
        Benchmark(
            "tiger path",
            label,
            build_path_input(make),
            build_npgraph_path("tiger"),
            build_pyhuge_path("tiger", timeout=60),
        )
    )

label = "hub, 200 × 1000"
BENCHMARKS.append(
    Benchmark(
        "threshold path",
        label,
        build_path_input(TABLES[label]),
        build_npgraph_path("threshold"),
        build_pyhuge_path("ct"),
    )
)
