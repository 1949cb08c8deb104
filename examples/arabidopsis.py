"""The nonparanormal's and the forest's showcase: isoprenoid genes of Arabidopsis thaliana.

    python examples/arabidopsis.py DATA_DIRECTORY [OUTPUT_DIRECTORY [SPLITS]]

DATA_DIRECTORY holds arabidopsis_isoprenoid.csv (118 arrays × 39 genes; Wille et al. 2004) and
arabidopsis_pathways.csv (gene, pathway).
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from kernel_forest import compute_paper_curves
from matplotlib.figure import Figure
from scipy import stats

import npgraph as ng
from npgraph.viz.style import LINE_COLOURS, style_axes

PENALTIES = np.linspace(0.6, 0.16, 45)
PLOTTED_MODELS = (
    "forest",
    "nonparanormal glasso",
    "Gaussian glasso",
    "Gaussian glasso, refitted",
    "paper's forest",
)


def get_edge_set(graph):
    return set(zip(graph.edges.source, graph.edges.target, strict=True))


def format_edges(edges):
    return ", ".join(f"{one}–{other}" for one, other in sorted(edges))


def show_marginal(data, figure):
    gene = data.apply(lambda column: stats.shapiro(column).statistic).idxmin()
    print(f"Least Gaussian gene: {gene} (Shapiro–Wilk p = {stats.shapiro(data[gene]).pvalue:.0e})")
    left, middle, right = figure.subplots(1, 3)
    ng.viz.plot_qq(data, gene, left)
    ng.viz.plot_transform(ng.Nonparanormal().fit(data), gene, middle, data=data)
    forest = ng.ForestDensity().fit(data)
    ng.viz.plot_density(forest, gene, forest.graph_.neighbors(gene)[0], right, data=data)


def compare_paths(data, pathways, figure):
    paths = [
        ng.estimate_path(data, method="glasso", correlation=kind, penalties=PENALTIES)
        for kind in ("winsorized", "pearson")
    ]
    differing = [
        len(get_edge_set(one) ^ get_edge_set(other)) for one, other in zip(*paths, strict=True)
    ]
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.7])
    for name, path, colour in zip(["nonparanormal", "Gaussian"], paths, LINE_COLOURS, strict=False):
        left.plot(PENALTIES, [graph.n_edges for graph in path], color=colour, label=name)
    left.plot(PENALTIES, differing, color="black", linestyle="dashed", label="in only one")
    left.legend(frameon=False)
    style_axes(left, "penalty", "edges").invert_xaxis()
    print(f"Paths differ most at {PENALTIES[np.argmax(differing)]:.2f}, by {max(differing)} edges")
    ranks, gaussian = (path[np.abs(PENALTIES - 0.3).argmin()] for path in paths)
    ng.viz.plot_comparison(
        ranks, gaussian, right, titles=("nonparanormal", "Gaussian"), groups=pathways
    )
    print(f"At 0.30 they have {ranks.n_edges} and {gaussian.n_edges} edges")
    print(f"  nonparanormal only: {format_edges(get_edge_set(ranks) - get_edge_set(gaussian))}")
    print(f"  Gaussian only: {format_edges(get_edge_set(gaussian) - get_edge_set(ranks))}")


def compare_forest(data, pathways, figure):
    forest, graph = ng.estimate(data, method="forest"), ng.estimate(data)
    shared = get_edge_set(forest) & get_edge_set(graph)
    print(
        f"Forest: {forest.n_edges} edges, {len(shared)} among the default graph's {graph.n_edges}"
    )
    crossing = [
        {edge for edge in edges if pathways[edge[0]] != pathways[edge[1]]}
        for edges in (get_edge_set(forest), get_edge_set(graph), shared)
    ]
    print(
        f"Between the pathways: {len(crossing[0])} in the forest, {len(crossing[1])} in the graph"
    )
    print(f"  in both: {format_edges(crossing[2])}")
    ng.viz.plot_comparison(
        forest, graph, figure.subplots(), titles=("forest", "nonparanormal"), groups=pathways
    )


def compute_held_out_curves(training, held_out):
    """For each model, its numbers of edges and their held-out log-likelihoods."""

    def score_gaussian(graph):
        scale = np.outer(training.std(), training.std())
        covariance = np.linalg.inv(graph.precision.toarray()) * scale
        normal = stats.multivariate_normal(training.mean(), covariance)
        return graph.n_edges, normal.logpdf(held_out).mean()

    def score_models(models):
        return [(model.graph_.n_edges, model.score(held_out)) for model in models]

    penalties = np.geomspace(0.9, 0.05, 24)
    path, with_diagonal = (
        ng.estimate_path(training, method=glasso, correlation="pearson", penalties=penalties)
        for glasso in (ng.Glasso(), ng.Glasso(penalize_diagonal=True))
    )
    # With its edges required and no others in reach of the penalty, glasso is the plain refit.
    refits = (
        ng.estimate(
            training, method="glasso", correlation="pearson", penalty=10, required=graph.edges
        )
        for graph in path
        if graph.n_edges < 250
    )
    return {
        "forest": score_models(ng.ForestDensity(size).fit(training) for size in range(0, 39, 2)),
        "nonparanormal glasso": score_models(
            ng.Nonparanormal("glasso", penalty=p).fit(training) for p in penalties
        ),
        "Gaussian glasso": [score_gaussian(graph) for graph in path],
        "Gaussian glasso, diagonal penalised": [score_gaussian(graph) for graph in with_diagonal],
        "Gaussian glasso, refitted": [score_gaussian(graph) for graph in refits],
        **compute_paper_curves(training.to_numpy(), held_out.to_numpy()),
    }


def interpolate_by_size(curves):
    """Return scores by split and number of edges, up to the shortest curve's end."""
    curves = [np.array(curve).T for curve in curves]
    sizes = np.arange(min(edges.max() for edges, _ in curves) + 1)
    return np.array([np.interp(sizes, *curve) for curve in curves])


def tabulate_peaks(scores):
    """Each mean curve's peak, and the splits whose own peak is above that of each rival."""
    rows = {}
    for name, curves in scores.items():
        size = curves.mean(axis=0).argmax()
        rows[name] = {"edges": size, "peak": curves[:, size].mean(), "sd": curves[:, size].std()}
        rows[name]["at 30 edges"] = curves[:, 30].mean()
        for baseline in ("forest", "Gaussian glasso"):
            rows[name][f"above {baseline}"] = (
                curves.max(axis=1) > scores[baseline].max(axis=1)
            ).sum()
    return pd.DataFrame.from_dict(rows, orient="index")


def compare_likelihoods(data, figure, count):
    halves = (data.sample(frac=0.5, random_state=seed) for seed in range(count))
    splits = [compute_held_out_curves(training, data.drop(training.index)) for training in halves]
    scores = {name: interpolate_by_size(split[name] for split in splits) for name in splits[0]}
    print(f"Held-out log-likelihood a row, over {count} splits")
    print(tabulate_peaks(scores).round(1).to_string())
    ax = figure.subplots()
    for name, colour in zip(PLOTTED_MODELS, LINE_COLOURS, strict=False):
        ax.plot(scores[name].mean(axis=0), color=colour, label=name)
    ax.set_ylim(bottom=-60)
    ax.legend(frameon=False, fontsize=8)
    style_axes(ax, "number of edges", "held-out log-likelihood a row")


def main(data_directory, output_directory=".", splits=20):
    data = ng.read_table(Path(data_directory) / "arabidopsis_isoprenoid.csv")
    pathways = pd.read_csv(
        Path(data_directory) / "arabidopsis_pathways.csv", index_col="gene"
    ).pathway
    steps = {
        "marginal": ((10.5, 3.3), lambda figure: show_marginal(data, figure)),
        "paths": ((12, 5.5), lambda figure: compare_paths(data, pathways, figure)),
        "forest": ((8.5, 6.5), lambda figure: compare_forest(data, pathways, figure)),
        "likelihood": ((5.5, 3.8), lambda figure: compare_likelihoods(data, figure, int(splits))),
    }
    for name, (size, draw) in steps.items():
        draw(figure := Figure(size, layout="constrained"))
        figure.savefig(
            Path(output_directory) / f"arabidopsis-{name}.png", dpi=110, bbox_inches="tight"
        )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
