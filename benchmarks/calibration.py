"""Calibration of the edge tests.

Band, hub and random graphs from pyhuge's generator, 10 seeds each, at level 0.05 and with 95%
intervals. Cells give the range over the three graphs.
"""

import itertools
from functools import partial

import numpy as np
import pandas as pd

import npgraph as ng
from benchmarks import inputs, peers
from benchmarks.accuracy import SIZES, print_heading, print_row, score_graph
from benchmarks.conditions import make_dense, make_rows, make_star

MODELS = ["band", "hub", "random"]
SEEDS = range(1000, 1010)
SETTINGS = {
    "skewed": (lambda values, _: inputs.skew_values(values), "auto"),
    "mixed types": (inputs.mix_column_types, "auto"),
    "10% missing": (
        lambda values, rng: inputs.add_missing_cells(inputs.skew_values(values), rng),
        "auto",
    ),
    "skewed, spearman": (lambda values, _: inputs.skew_values(values), "spearman"),
    "skewed, kendall": (lambda values, _: inputs.skew_values(values), "kendall"),
}


def compute_rates(values, truth, kind="auto", **options):
    tests = ng.edge_tests(values, correlation=kind, **options)
    weight = truth[tests.source.astype(int), tests.target.astype(int)]
    rejected = tests.p_value < 0.05
    covered = (tests.low <= weight) & (weight <= tests.high)
    is_null = weight == 0
    return (
        rejected[is_null].mean(),
        covered[is_null].mean(),
        covered[~is_null].mean(),
        rejected[~is_null].mean(),
    )


def print_report():
    problems = {
        size: [[inputs.draw_huge_model(*size, model, seed) for seed in SEEDS] for model in MODELS]
        for size in SIZES
    }
    print(
        "| Data | n × d | Type-I error | Coverage, null pairs | Coverage, edges | Power |"
        "\n|---|---|---|---|---|---|"
    )
    for (name, (transform, kind)), size in itertools.product(SETTINGS.items(), SIZES):
        rng = np.random.default_rng(0)
        table = np.mean(
            [
                [compute_rates(transform(x, rng), truth, kind) for x, truth in runs]
                for runs in problems[size]
            ],
            axis=1,
        )
        print(
            f"| {name} | {size[0]} × {size[1]} |",
            *(f"{rate.min():.3f}–{rate.max():.3f} |" for rate in table.T),
        )
    report_coverage()
    report_noise()
    report_wald(problems[SIZES[0]])
    report_confounding()


def report_coverage():
    cases = [
        *(
            (
                f"dense, from {name}",
                partial(make_dense, name),
                [(n, d) for n in (150, 600, 5000)],
                [None],
            )
            for name, d in [("breast cancer", 30), ("bfi", 25)]
        ),
        *(
            (name, partial(make_rows, [name], None), [(300, 50), (150, 200), (1000, 100)], MODELS)
            for name in ("heavy tails", "strong serial")
        ),
        ("one hub", make_star, [(200, 81), (100, 221)], [None]),
    ]
    print_heading("Data", "n × d", "Type-I error", "Coverage, null pairs", "Coverage, edges")
    for name, make_problem, sizes, models in cases:
        for size in sizes:
            seeds = range(1000, 1020 if len(models) == 1 else 1005)
            try:
                results = [
                    compute_rates(*make_problem(size, *run)[:2])
                    for run in itertools.product(models, seeds)
                ]
            except inputs.UnavailableError:
                continue
            print_row(name, "{} × {}".format(*size), *(f"{x:.3f}" for x in np.mean(results, 0)[:3]))


def report_noise():
    def draw_noise(shape, count):
        return (np.random.default_rng(1000 + seed).normal(size=shape) for seed in range(count))

    shapes = [(10, 10), (10, 1000), (20, 100), (30, 3000), (200, 40), (100, 200), (1000, 100)]
    print_heading("Noise", *("{} × {}".format(*shape) for shape in shapes))
    counts = (np.mean([ng.estimate(x).n_edges for x in draw_noise(shape, 50)]) for shape in shapes)
    print_row("Mean edges", *(f"{count:.2f}" for count in counts))
    drifts, trend = [0, 0.5, 1.5, 5, 30, 1000], np.linspace(-(3**0.5), 3**0.5, 200)[:, None]
    print_heading("Drift, in deviations", *map(str, drifts))
    counts = (
        np.mean(
            [len(ng.estimate_lagged(x + drift * trend).edges) for x in draw_noise((200, 8), 50)]
        )
        for drift in drifts
    )
    print_row("Mean edges of `estimate_lagged`", *(f"{count:.2f}" for count in counts))


def report_wald(problems):
    """Run only the smallest size, since pyhuge's test needs a d² × d² array."""
    import pyhuge

    def run_wald_test(values, truth, step):
        if step is None:
            p_values = peers.run_huge_tests(values)
        else:
            path = pyhuge.huge(
                pyhuge.huge_npn(values, verbose=False), method="glasso", verbose=False
            )
            p_values = pyhuge.huge_inference(
                values, path.icov[step], path.path[step], 0.05, "Nonparanormal", "wald"
            ).p
        pairs = np.triu_indices(len(truth), 1)
        rejected, is_null = p_values[pairs] < 0.05, truth[pairs] == 0
        return rejected[is_null].mean(), rejected[~is_null].mean()

    tests = {
        "npgraph": lambda values, truth: compute_rates(values, truth, "auto")[::3],
        "pyhuge's Wald test, its selected penalty": lambda *problem: run_wald_test(*problem, None),
        "pyhuge's Wald test, its smallest penalty": lambda *problem: run_wald_test(*problem, -1),
    }
    print(
        "\n| Type-I error / power at 200 × 40 |",
        *(f"{model} |" for model in MODELS),
        "\n|---|---|---|---|",
    )
    for name, test in tests.items():
        means = [
            np.mean([test(inputs.skew_values(x), truth) for x, truth in runs], axis=0)
            for runs in problems
        ]
        print(f"| {name} |", *(f"{level:.3f} / {power:.3f} |" for level, power in means))


def add_confounder(values, cause, rng):
    """Return the table with a cause of many columns, and the option that removes it."""
    n, d = values.shape
    age, batches = rng.normal(size=n), rng.integers(4, size=n)
    shifts = (
        np.outer(age, rng.normal(0, 2, d)) if cause == "age" else rng.normal(0, 2, (4, d))[batches]
    )
    table = pd.DataFrame(values + shifts * (rng.random(d) < 0.3))
    table[cause] = age if cause == "age" else np.array(list("ABCD"))[batches]
    return table, {"covariates": cause}


def report_confounding():
    headings = ["Without the option", "With it", *(f"With it, {model}" for model in MODELS)]
    print(
        "\n| False share of edges |",
        *(f"{name} |" for name in headings),
        "\n|---|---|---|---|---|---|",
    )
    for cause in ("age", "batch"):
        shares, rng = np.zeros((len(MODELS), 2)), np.random.default_rng(0)
        for size, model, seed in itertools.product(SIZES, range(len(MODELS)), SEEDS):
            values, truth = inputs.draw_huge_model(*size, MODELS[model], seed)
            table, option = add_confounder(values, cause, rng)
            graphs = ng.estimate(table.iloc[:, : size[1]]), ng.estimate(table, **option)
            shares[model] += [score_graph(graph.adjacency, truth)[1] for graph in graphs]
        shares /= len(SIZES) * len(SEEDS)
        print(
            f"| {cause} |", *(f"{share:.3f} |" for share in [*shares.mean(axis=0), *shares[:, 1]])
        )
