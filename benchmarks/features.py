"""Correlations, tests, densities, files and commands."""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import npgraph as ng
from benchmarks import categories, inputs, peers, studies
from benchmarks.harness import Benchmark, Contender

STOCKS = "stocks, 1257 × 452", lambda: inputs.load_stock_returns().to_numpy()
SMALL_TABLE = (
    "random, 200 × 40",
    lambda: inputs.skew_values(inputs.draw_huge_model(200, 40, "random")[0]),
)
TALL = "chain, 100,000 × 50", partial(inputs.draw_chain, 100_000, 50)
RIBOFLAVIN = "riboflavin, 71 × 4088", partial(inputs.load_table, "riboflavin")


def wrap_call(call, check=None, **options):
    return Contender("npgraph", partial(call, **options), check)


def build_pair_share(count):
    return lambda values: count / (values.shape[1] * (values.shape[1] - 1) / 2)


def compute_kendall_error(values, correlation):
    taus = peers.compute_scipy_kendall(values, 30).items()
    return max(abs(correlation.matrix[pair] - np.sin(np.pi / 2 * tau)) for pair, tau in taus)


def build_kendall_benchmark(table, pairs):
    loop = partial(peers.compute_scipy_kendall, pairs=pairs)
    peer = Contender(f"kendalltau, from {pairs} pairs", loop, share=build_pair_share(pairs))
    return Benchmark(
        "kendall", *table, wrap_call(ng.correlate, compute_kendall_error, kind="kendall"), peer
    )


def run_huge_npn(values, function):
    import pyhuge

    result = pyhuge.huge_npn(values, function, verbose=False)
    return result if function == "skeptic" else np.corrcoef(result.T)


def compute_mutual_information(values):
    from sklearn.feature_selection import mutual_info_regression

    return mutual_info_regression(values[:, 1:], values[:, 0], n_jobs=peers.CORES)


def run_quantile_transformer(values):
    from sklearn.preprocessing import QuantileTransformer

    return QuantileTransformer(output_distribution="normal", subsample=None).fit_transform(values)


def build_fitted_input(estimator, rows=1000):
    return lambda: (
        getattr(ng, estimator)().fit(inputs.draw_chain(rows, 50)),
        inputs.draw_chain(100_000, 50),
    )


def run_huge_generator(shape):
    return inputs.draw_huge_model(*shape, "random")


@cache
def get_temporary_directory():
    return tempfile.TemporaryDirectory()


def write_large_csv(n=110_000, d=100):
    path = Path(get_temporary_directory().name) / "large.csv"
    pd.DataFrame(inputs.draw_chain(n, d)).round(6).add_prefix("x").to_csv(path, index=False)
    return path


def run_command(arguments, compiled=True):
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ if compiled else {**os.environ, "NUMBA_CACHE_DIR": directory}
        line = [sys.executable, "-m", "npgraph", *map(str, arguments)]
        subprocess.run(line, cwd=directory, env=environment, check=True, capture_output=True)


def build_command_benchmark(name, table, *options, compiled=True):
    feature = " ".join(["npgraph", name, *options]) + ("" if compiled else ", first run")
    stem = {"Arabidopsis": "arabidopsis_isoprenoid", "stock prices": "sp500_prices"}.get(
        table, table
    )
    entry = wrap_call(run_command, compiled=compiled)
    return Benchmark(feature, table, lambda: [name, inputs.find_data_file(stem), *options], entry)


def save_graph(graph, suffix):
    with tempfile.TemporaryDirectory() as directory:
        graph.save(Path(directory) / f"graph{suffix}")


BENCHMARKS = [
    build_kendall_benchmark(STOCKS, 2000),
    build_kendall_benchmark(("chain, 100,000 × 20", partial(inputs.draw_chain, 100_000, 20)), 40),
    *(
        Benchmark(
            kind,
            *STOCKS,
            wrap_call(ng.correlate, kind=kind),
            Contender("pyhuge", partial(run_huge_npn, function=name)),
        )
        for kind, name in [
            ("auto", "shrinkage"),
            ("winsorized", "truncation"),
            ("spearman", "skeptic"),
        ]
    ),
    Benchmark(
        "edge_tests",
        *SMALL_TABLE,
        wrap_call(ng.edge_tests),
        Contender("pyhuge", peers.run_huge_tests),
    ),
    Benchmark(
        "edge_tests",
        *STOCKS,
        wrap_call(ng.edge_tests),
        Contender("pyhuge", peers.run_huge_tests, timeout=60),
    ),
    Benchmark("bootstrap, 200 draws", *SMALL_TABLE, wrap_call(ng.bootstrap)),
    Benchmark("bootstrap, 200 draws", *STOCKS, wrap_call(ng.bootstrap)),
    Benchmark(
        "forest",
        *STOCKS,
        wrap_call(ng.estimate, method="forest"),
        Contender(
            "mutual_info_regression, from 451 pairs",
            compute_mutual_information,
            share=build_pair_share(451),
        ),
    ),
    Benchmark("forest", *RIBOFLAVIN, wrap_call(ng.estimate, method="forest")),
    Benchmark(
        "NormalScores",
        *TALL,
        wrap_call(lambda x: ng.NormalScores().fit_transform(x)),
        Contender("QuantileTransformer", run_quantile_transformer),
    ),
    *(
        benchmark
        for name in ("Nonparanormal", "ForestDensity")
        for benchmark in (
            Benchmark(
                f"{name}.fit", *STOCKS, wrap_call(lambda x, name=name: getattr(ng, name)().fit(x))
            ),
            Benchmark(
                f"{name}.score_samples",
                "100,000 × 50, fitted to 1,000",
                build_fitted_input(name),
                wrap_call(lambda p: p[0].score_samples(p[1])),
            ),
            Benchmark(
                f"{name}.score_samples",
                "100,000 × 50, fitted to 50,000",
                build_fitted_input(name, 50_000),
                wrap_call(lambda p: p[0].score_samples(p[1])),
            ),
            Benchmark(
                f"{name}.sample",
                "100,000 × 50",
                build_fitted_input(name),
                wrap_call(lambda p: p[0].sample(100_000)),
            ),
        )
    ),
    Benchmark("compare_models", *SMALL_TABLE, wrap_call(ng.compare_models)),
    Benchmark(
        "simulate",
        "random, 500 × 1000",
        lambda: (500, 1000),
        wrap_call(lambda shape: ng.simulate(*shape)),
        Contender("pyhuge", run_huge_generator),
    ),
    Benchmark(
        "simulate",
        "random, 500 × 100,000",
        lambda: (500, 100_000),
        wrap_call(lambda shape: ng.simulate(*shape)),
    ),
    *(
        Benchmark(
            "read_table",
            f"CSV, {n:,} × {d:,}",
            partial(write_large_csv, n, d),
            wrap_call(lambda path: ng.read_table(path)),
            Contender("pandas.read_csv", pd.read_csv),
        )
        for n, d in [(110_000, 100), (300, 15_000)]
    ),
    *(
        Benchmark(
            f"save as {suffix}",
            "the stocks' graph",
            lambda: ng.estimate(inputs.load_stock_returns()),
            wrap_call(save_graph, suffix=suffix),
        )
        for suffix in (".png", ".html", ".json", ".graphml")
    ),
    build_command_benchmark("fit", "Arabidopsis"),
    build_command_benchmark("fit", "Arabidopsis", compiled=False),
    build_command_benchmark("fit", "riboflavin"),
    build_command_benchmark("fit", "bfi", "--out", "report.html"),
    build_command_benchmark("edge-tests", "bfi"),
    build_command_benchmark("compare-models", "Arabidopsis"),
    build_command_benchmark("fit", "bfi", "--draws", "200"),
    build_command_benchmark("lagged", "stock prices"),
    build_command_benchmark("compare", "penguins", "--by", "species"),
    build_command_benchmark("varying", "penguins", "--by", "body_mass_g"),
    build_command_benchmark("varying", "bfi", "--by", "A1"),
    build_command_benchmark("fit", "pbmc", "--out", "report.html"),
]


def load_bfi_with_gender():
    return inputs.load_table("bfi").assign(gender=inputs.load_table("bfi_people").gender)


def fit_permutations(table):
    """Run ten of a permutation test's 1,000 rounds, with NetworkComparisonTest's EBIC-glasso."""
    select = ng.EBIC(refit=False, grid=ng.Grid(100, 0.01, adapt=False))
    for seed in range(10):
        labels = np.random.default_rng(seed).permutation(table.gender)
        for _, rows in table.drop(columns="gender").groupby(labels):
            ng.estimate(rows, method="glasso", correlation="pearson", select=select)


BENCHMARKS += [
    Benchmark(
        "bootstrap, 1,000 draws",
        "bfi",
        partial(inputs.load_table, "bfi"),
        wrap_call(lambda x: ng.bootstrap(x, 1000).nodes),
    ),
    Benchmark(
        "compare",
        "bfi by gender",
        load_bfi_with_gender,
        wrap_call(ng.compare, by="gender"),
        Contender("1,000 permutations, from 10", fit_permutations, share=lambda _: 0.01),
    ),
    Benchmark(
        "estimate_lagged",
        "50 × 60 × 10",
        lambda: studies.draw_panel(50, 60, 10, 0, 0.2)[0],
        wrap_call(ng.estimate_lagged, subject="id", time="t"),
    ),
    Benchmark("estimate_lagged", *STOCKS, wrap_call(ng.estimate_lagged)),
    Benchmark("estimate, and nodes", *RIBOFLAVIN, wrap_call(lambda x: ng.estimate(x).nodes)),
    Benchmark(
        "estimate, and nodes",
        "chain, 200 × 30,000",
        partial(inputs.draw_chain, 200, 30_000),
        wrap_call(lambda x: ng.estimate(x).nodes),
    ),
    Benchmark(
        "compare",
        "stocks, by half",
        lambda: inputs.load_stock_returns().assign(half=np.arange(1257) > 628),
        wrap_call(ng.compare, by="half"),
    ),
    Benchmark(
        "default",
        "40 categories in 300 × 200",
        partial(categories.draw_causal_categories, 300, 200, "random", 0),
        wrap_call(lambda problem: ng.estimate(problem[0], nominal=problem[2])),
    ),
]
