"""Run the named benchmark suites."""

import argparse
import importlib
import warnings

import npgraph as ng
from benchmarks import inputs
from benchmarks.harness import run_benchmarks

SUITES = [
    "paths",
    "selection",
    "features",
    "scale",
    "release",
    "wide",
    "gpu",
    "threads",
    "shapes",
    "interrupts",
    "real",
    "conditions",
    "calibration",
    "studies",
    "variation",
]


def warm_up():
    """Fill Numba's cache, so that no long run includes compilation."""
    ng.estimate_path(inputs.draw_chain(500, 6000), method="glasso", penalties=[0.3])
    ng.estimate(inputs.draw_chain(500, 6000))
    ng.estimate(inputs.draw_single_cells(12_000, 5250))
    ng.estimate(inputs.draw_chain(200_000, 100).astype("float32"))
    for method in ("glasso", "clime", "forest"):
        ng.estimate(inputs.draw_chain(100, 20).round(), method=method)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--match", default="", help="only rows whose first two cells hold this")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up()
    for suite in options.suites or SUITES:
        module = importlib.import_module(f"benchmarks.{suite}")
        print(f"\n## {module.__doc__.splitlines()[0].rstrip('.')}\n")
        if hasattr(module, "BENCHMARKS"):
            run_benchmarks(suite, module.BENCHMARKS, options.match, not options.no_peers)
        elif suite in ("threads", "shapes", "real", "conditions", "variation"):
            module.print_report(options.match)
        else:
            module.print_report()


main()
