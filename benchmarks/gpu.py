"""Whole calls with ``device="cuda"``, transfers included, and their agreement with the CPU's."""

import time

import numpy as np

import npgraph as ng
from benchmarks import inputs
from benchmarks.accuracy import print_heading, print_row

KINDS = {
    "continuous": lambda values, _: values,
    "five levels": lambda values, _: np.digitize(values, [-1, -0.25, 0.5, 1.3]),
    "sparse counts": inputs.draw_sparse_counts,
    "10% gaps": inputs.add_missing_cells,
    "one factor": inputs.add_common_factors,
    "five factors": lambda values, rng: inputs.add_common_factors(values, rng, 5),
}
FITS = {
    "default": {},
    "forest": {"method": "forest"},
    "glasso": {"method": "glasso", "penalty": 0.3},
}


def make_table(n, d, graph):
    """Columns are shuffled, so that neighbours do not lie side by side."""
    if graph == "chain":
        return inputs.draw_chain(n, d).T[np.random.default_rng(0).permutation(d)].T
    return ng.simulate(n, d, graph, seed=3).data.to_numpy()


def time_fit(table, **options):
    started = time.perf_counter()
    graph = ng.estimate(table, **options)
    return graph, time.perf_counter() - started


def count_differences(one, other):
    return len(np.setxor1d(*(graph.links.compute_keys(len(graph.names)) for graph in (one, other))))


def report_agreement():
    print_heading("Table", "Fit", "Edges", "That differ from the CPU's")
    for kind, transform in KINDS.items():
        for name, options in FITS.items():
            n, d = (200, 2000) if name == "forest" else (300, 12_000)
            if name != "glasso" or kind == "continuous":
                table = transform(make_table(n, d, "random"), np.random.default_rng(3))
                graphs = [
                    ng.estimate(table, device=device, **options) for device in ("cuda", "cpu")
                ]
                cells = f"{graphs[0].n_edges:,}", str(count_differences(*graphs))
                print_row(f"{kind}, {n} × {d:,}", name, *cells)


def report_times(sizes):
    """Each row gives the range of its runs. The CPU has one run, where it takes under a minute."""
    print_heading("Fit", "Table", "GPU", "CPU", "Edges", "That differ")
    for name, n, d, model in sizes:
        table, is_huge = make_table(n, d, model), d > 200_000
        runs = [time_fit(table, device="cuda", **FITS[name]) for _ in range(1 if is_huge else 3)]
        graph, seconds = runs[0][0], [run[1] for run in runs]
        cells = "", f"{graph.n_edges:,}", ""
        if not is_huge:
            expected, host_seconds = time_fit(table, **FITS[name])
            cells = f"{host_seconds:.1f} s", cells[1], str(count_differences(graph, expected))
        span = f"{min(seconds):.1f}–{max(seconds):.1f} s"
        print_row(name, f"{model}, {n} × {d:,}", span, *cells)


def print_report():
    try:
        ng.estimate(np.eye(4), device="cuda")
    except ValueError as reason:
        print(f"Skipped: {reason}")
        return
    import cupy

    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    report_agreement()
    sizes = [
        ("default", 500, d, model) for d in (100_000, 1_000_000) for model in ("chain", "random")
    ]
    report_times([("forest", 200, 20_000, "chain"), *sizes])
