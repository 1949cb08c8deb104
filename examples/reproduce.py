"""Redo published simulations, and check what the theory claims. Prints Markdown tables.

python examples/reproduce.py [OUTPUT_DIRECTORY]
"""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import npgraph as ng
from npgraph.metrics.recovery import Roc

# False positives / false negatives, for the nonparanormal and for Gaussian glasso.
LIU_2009 = {
    ("cdf", 1000): ("0.10 / 0.05", "3.73 / 7.24"),
    ("cdf", 500): ("0.58 / 1.10", "3.18 / 17.54"),
    ("cdf", 200): ("2.03 / 7.13", "0.01 / 24.03"),
    ("gaussian", 1000): ("0.10 / 0.05", "0.09 / 0.06"),
    ("gaussian", 500): ("0.28 / 0.46", "0.25 / 0.45"),
    ("gaussian", 200): ("1.62 / 5.89", "1.55 / 5.62"),
}
# Spectral / Frobenius error, for CLIME and for glasso.
SUN_2013 = {
    30: ("2.29 / 3.80", "2.49 / 4.24"),
    60: ("2.68 / 6.32", "2.94 / 7.15"),
    90: ("2.87 / 8.42", "3.07 / 9.25"),
}


def print_table(title, headings, rows):
    print(f"\n## {title}\n\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def format_means(runs, digits=2):
    return " / ".join(f"{mean:.{digits}f}" for mean in np.mean(list(runs), axis=0))


def count_oracle_errors(simulation, kind, method="glasso", size=50):
    """Count false positives and negatives at the penalty that minimises their sum."""
    path = ng.estimate_path(
        simulation.data, method=method, correlation=kind, penalties=ng.Grid(size, 0.15)
    )
    scores = (ng.recovery(graph, simulation.graph) for graph in path)
    return min(((score.false_positives, score.false_negatives) for score in scores), key=sum)


def reproduce_liu_2009(max_runs):
    for (marginals, n), published in LIU_2009.items():
        simulations = [
            ng.simulate(n, 40, "neighbourhood", marginals, seed=seed)
            for seed in range(min(100, max_runs))
        ]
        ours = [
            format_means(count_oracle_errors(simulation, kind) for simulation in simulations)
            for kind in ("winsorized", "pearson")
        ]
        yield marginals, n, ours[0], published[0], ours[1], published[1]


def compute_validated_errors(precision, method, seed):
    """Solve on the correlation scale, and measure errors on the paper's covariance scale."""
    normal = stats.multivariate_normal(cov=np.linalg.inv(precision), seed=seed)
    training, validation = normal.rvs(100), np.cov(normal.rvs(100).T, bias=True)
    path = ng.estimate_path(
        training, method=method, correlation="pearson", penalties=ng.Grid(25, 0.05)
    )
    scale = np.outer(training.std(axis=0), training.std(axis=0))
    estimates = (graph.precision.toarray() / scale for graph in path)
    definite = (matrix for matrix in estimates if np.linalg.eigvalsh(matrix)[0] > 0)
    best = min(
        definite, key=lambda matrix: np.sum(matrix * validation) - np.linalg.slogdet(matrix)[1]
    )
    return np.linalg.norm(best - precision, 2), np.linalg.norm(best - precision)


def reproduce_sun_2013(max_runs):
    for d, published in SUN_2013.items():
        precision = 0.6 ** np.abs(np.subtract.outer(range(d), range(d)))
        clime, plain, penalised = (
            format_means(
                compute_validated_errors(precision, method, seed)
                for seed in range(min(100, max_runs))
            )
            for method in ("clime", "glasso", ng.Glasso(penalize_diagonal=True))
        )
        yield d, clime, published[0], plain, penalised, published[1]


def plot_roc_curves(output_directory, max_runs):
    figure = Figure((8, 3.8), layout="constrained")
    kinds = ["pearson", "scores", "spearman", "kendall"]
    settings = {"Gaussian": 0, "5% outliers": 0.05}
    for ax, (name, outliers) in zip(figure.subplots(1, 2), settings.items(), strict=True):
        simulations = [
            ng.simulate(80, 100, "band", outliers=outliers, seed=seed)
            for seed in range(min(30, max_runs))
        ]
        curves, rates = {}, np.linspace(0, 1, 201) ** 2
        for kind in kinds:
            options = {"method": "glasso", "correlation": kind, "penalties": ng.Grid(30, 0.02)}
            rocs = [
                ng.roc(ng.estimate_path(simulation.data, **options), simulation.graph)
                for simulation in simulations
            ]
            found = [
                np.interp(rates, roc.false_positive_rate, roc.true_positive_rate) for roc in rocs
            ]
            curves[kind] = Roc(rates, np.mean(found, axis=0), np.mean([roc.area for roc in rocs]))
        ng.viz.plot_roc(curves, ax).set(title=name, xlim=(-0.005, 0.25))
        yield name, *(f"{curve.area:.3f}" for curve in curves.values())
    figure.savefig(Path(output_directory) / "roc.png", dpi=110)


def measure_correlation_rate(max_runs):
    for d in (30, 300):
        for kind in ("spearman", "kendall"):
            ratios = []
            for n in (100, 400, 1600):
                simulations = [
                    ng.simulate(n, d, "band", "power", seed=seed)
                    for seed in range(min(20, max_runs))
                ]
                truth = np.linalg.inv(simulations[0].graph.precision.toarray())
                errors = [
                    np.abs(ng.correlate(simulation.data, kind).matrix - truth).max()
                    for simulation in simulations
                ]
                ratios.append(f"{np.mean(errors) / np.sqrt(np.log(d) / n):.2f}")
            yield kind, d, *ratios


def measure_consistency(max_runs):
    settings = [("gaussian", "pearson"), ("power", "spearman")]
    for method, (marginals, kind) in itertools.product(["glasso", "clime", "dantzig"], settings):
        cells = []
        for n in (200, 800, 3200):
            runs = []
            for seed in range(min(30, max_runs)):
                simulation = ng.simulate(n, 50, "band", marginals, strength=0.25, seed=seed)
                penalty = np.sqrt(np.log(50) / n)
                graph = ng.estimate(
                    simulation.data, method=method, correlation=kind, penalty=penalty
                )
                error = (graph.precision - simulation.graph.precision).toarray()
                is_exact = sum(count_oracle_errors(simulation, kind, method, 30)) == 0
                runs.append([np.linalg.norm(error), np.linalg.norm(error, 2), is_exact])
            cells.append(format_means(runs))
        yield method, f"{marginals}, {kind}", *cells


def draw_sine_chain(n, rng, d=8):
    """Each variable is the sine of the last, plus noise. Returns rows and their log density."""
    noise = rng.normal(size=(n, d))
    values = noise.copy()
    for j in range(1, d):
        values[:, j] += 1.2 * np.sin(2 * values[:, j - 1])
    return values, stats.norm.logpdf(noise).sum(axis=1)


def measure_forest_consistency(max_runs):
    for n in (100, 400, 1600, 6400):
        runs = []
        for rng in map(np.random.default_rng, range(min(20, max_runs))):
            model = ng.ForestDensity().fit(draw_sine_chain(n, rng)[0])
            (held_out, truth) = draw_sine_chain(5000, rng)
            true_count = (model.graph_.edges.target - model.graph_.edges.source == 1).sum()
            # ∫ |q − p| = 2 E_p max(1 − q / p, 0), which is bounded and so averages well.
            distance = 2 * np.maximum(1 - np.exp(model.score_samples(held_out) - truth), 0).mean()
            runs.append([true_count / 7, true_count == model.graph_.n_edges == 7, distance])
        yield n, *format_means(runs).split(" / ")


def main(output_directory=".", most=100):
    """``most`` caps the runs behind each figure."""
    warnings.filterwarnings("ignore", "The path ends early")
    headings = ["Marginals", "n", "Nonparanormal", "Published", "Gaussian glasso", "Published"]
    print_table("Liu, Lafferty and Wasserman 2009", headings, reproduce_liu_2009(most))
    headings = ["d", "CLIME", "Published", "glasso", "glasso, diagonal penalised", "Published"]
    print_table("Sun and Zhang 2013", headings, reproduce_sun_2013(most))
    print_table(
        "Area under the ROC curve",
        ["Data", "pearson", "scores", "spearman", "kendall"],
        plot_roc_curves(output_directory, most),
    )
    print_table(
        "Largest error over √(log d / n)",
        ["Kind", "d", "n = 100", "400", "1600"],
        measure_correlation_rate(most),
    )
    print_table(
        "Frobenius / spectral error / exact recovery",
        ["Method", "Data", "n = 200", "800", "3200"],
        measure_consistency(most),
    )
    print_table(
        "Forests",
        ["n", "Edges found", "Exact recovery", "L1 error"],
        measure_forest_consistency(most),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
