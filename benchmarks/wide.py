"""Wide tables as people have them."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import npgraph as ng
from benchmarks import inputs
from benchmarks.harness import format_duration, format_number
from benchmarks.shapes import measure_call

KINDS = {
    "continuous": lambda values, _: values,
    "sparse counts": inputs.draw_sparse_counts,
    "10% gaps": inputs.add_missing_cells,
    "one factor": inputs.add_common_factors,
    "five factors": partial(inputs.add_common_factors, count=5),
    "sparse counts with a factor": lambda x, rng: inputs.draw_sparse_counts(
        inputs.add_common_factors(x, rng), rng
    ),
}


def draw_table(kind, n, d, graph="random"):
    return KINDS[kind](ng.simulate(n, d, graph, seed=21).data.to_numpy(), np.random.default_rng(21))


def report_kinds():
    widths, baseline = (4900, 5100, 9000), {}
    print(
        "| Default, on 240 rows of |", *(f"{d:,} columns |" for d in widths), "\n|---|--:|--:|--:|"
    )
    for kind in KINDS:
        times = {
            d: min(measure_call(ng.estimate, draw_table(kind, 240, d))[0] for _ in range(2))
            for d in widths
        }
        baseline = baseline or times
        print(
            f"| {kind} |",
            *(f"{format_duration(s)} ({s / baseline[d]:.1f}×) |" for d, s in times.items()),
        )


def report_saving_and_refit():
    print("\n| With one factor | Fit | Saving JSON | `precision` |\n|---|--:|--:|--:|")
    for n, d, model in (100, 2500, "band"), (200, 20_000, "band"), (500, 20_000, "random"):
        values = draw_table("one factor", n, d, model)
        fit, graph = measure_call(ng.estimate, values)[0], ng.estimate(values)
        with tempfile.TemporaryDirectory() as directory:
            saving = measure_call(graph.save, Path(directory) / "graph.json")[0]
        refit = measure_call(lambda source: source(), graph.precision_source)[0]
        shares = (f"{format_number(seconds / fit)}× that |" for seconds in (saving, refit))
        print(f"| {model}, {n} × {d:,} | {format_duration(fit)} |", *shares)


def print_report():
    report_kinds()
    report_saving_and_refit()
