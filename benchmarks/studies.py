"""Nodes, the bootstrap, comparisons of groups, and lagged graphs, against known truths."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import nbinom
from sklearn.metrics import adjusted_rand_score

import npgraph as ng
from benchmarks import inputs
from benchmarks.accuracy import MODELS, SEEDS, print_heading, print_row, score_graph
from npgraph.core import Edges
from npgraph.metrics import centrality

RUNS = list(itertools.product(MODELS, SEEDS))
NULL_SEEDS = range(1000, 1500)


def print_report():
    report_nodes()
    report_bootstrap()
    report_null_comparisons()
    report_differences()
    report_lagged()


def compute_true_measures(truth):
    d, pairs = len(truth), np.nonzero(np.triu(truth))
    edges = Edges(*pairs, truth[pairs])
    result = (
        centrality.compute_local_measures(edges, d, np.zeros(0))
        | centrality.compute_path_measures(edges, d)[0]
    )
    return result | {"predictability": 1 - 1 / np.linalg.inv(np.eye(d) - truth).diagonal()}


def report_nodes():
    errors = []
    for run in RUNS:
        values, truth = inputs.draw_huge_model(500, 30, *run)
        errors.append(
            ng.estimate(values).nodes.predictability
            - compute_true_measures(truth)["predictability"]
        )
    noise = (np.random.default_rng(seed).normal(size=(100, 200)) for seed in SEEDS)
    in_noise = np.mean([ng.estimate(values).nodes.predictability for values in noise])
    print(
        f"Predictability: off by {np.abs(errors).mean():.3f}, with a bias of "
        f"{np.mean(errors):+.3f}; {in_noise:.4f} in noise."
    )
    try:
        items = ng.estimate(inputs.load_table("bfi")).nodes
        stocks = ng.estimate(inputs.load_stock_returns()).nodes
    except inputs.UnavailableError as reason:
        print(f"Real data skipped: {reason}")
        return
    table = pd.crosstab(items.index.str[0], items.community.to_numpy())
    sectors = inputs.load_table("sp500_sectors").set_index("ticker").sector[stocks.index]
    print(
        f"bfi: {table.shape[1]} communities, and {table.max().sum()} of 25 items with their trait."
    )
    print(f"Stocks: adjusted Rand index {adjusted_rand_score(sectors, stocks.community):.2f}.")


def report_bootstrap():
    names = list(compute_true_measures(np.zeros((2, 2))))
    print_heading("Coverage; mean width", *names)
    for n, d in (200, 20), (500, 30), (2000, 30):
        result = []
        for model, seed in itertools.product(MODELS, SEEDS[:8]):
            values, truth = inputs.draw_huge_model(n, d, model, seed)
            nodes, true = ng.bootstrap(values).nodes, compute_true_measures(truth)
            ends = [(nodes[f"{name}_low"], true[name], nodes[f"{name}_high"]) for name in names]
            result.append(
                [(((a <= t + 1e-9) & (t <= b + 1e-9)).mean(), (b - a).mean()) for a, t, b in ends]
            )
        print_row(
            f"{n} × {d}", *("{:.3f}; {:.2g}".format(*pair) for pair in np.mean(result, axis=0))
        )
    stabilities = []
    for seed, size in itertools.product(range(1000, 1100), [(200, 20), (100, 50)]):
        values = np.random.default_rng(seed).normal(size=size)
        if ng.estimate(values).n_edges:
            stabilities.append(ng.bootstrap(values).edges.stability.max())
    print(
        f"\nIn 200 tables of noise, {len(stabilities)} have an edge, "
        f"of stability up to {max(stabilities):.2f}."
    )


def draw_two_groups(sizes, seed, change=None, transform=None, d=20):
    """Draw a table whose last column is the group. ``change`` alters the second's graph."""
    rng, truth = np.random.default_rng(seed), 0.8 * inputs.draw_huge_model(10, d, "random", seed)[1]
    truths, parts = [truth, truth if change is None else change(truth, rng)], []
    for group, n in enumerate(sizes):
        covariance = np.linalg.inv(np.eye(d) - truths[group == 1])
        values = rng.multivariate_normal(np.zeros(d), covariance, n) / np.sqrt(
            covariance.diagonal()
        )
        parts.append(
            np.column_stack(
                [transform(values, group, rng) if transform else values, np.full(n, group)]
            )
        )
    return np.vstack(parts), truths[0] != truths[1]


def discretise_by_group(values, group, _):
    return np.digitize(values, [[-1.2, -0.4, 0.4, 1.2], [-0.2, 0.5, 1.0, 1.6]][group])


def convert_to_counts(values, group, _):
    return nbinom.ppf(ndtr(values), 1, [0.15, 0.5][group])


def shuffle_bfi_gender(seed):
    labels = np.random.default_rng(seed).permutation(inputs.load_table("bfi_people").gender)
    return np.column_stack([inputs.load_table("bfi"), labels])


NULLS = {
    "500 and 80 rows": lambda seed: draw_two_groups((500, 80), seed)[0],
    "different marginals": lambda seed: draw_two_groups(
        (300, 200), seed, transform=lambda x, g, _: np.exp(2 * x) if g else x
    )[0],
    "ordinal items, cut differently": lambda seed: draw_two_groups(
        (500, 150), seed, transform=discretise_by_group
    )[0],
    "counts, with 15% and 50% zeros": lambda seed: draw_two_groups(
        (300, 200), seed, transform=convert_to_counts
    )[0],
    "a fifth of one group's cells missing": lambda seed: draw_two_groups(
        (300, 200), seed, transform=lambda x, g, rng: inputs.add_missing_cells(x, rng, 0.2 * g)
    )[0],
    "three groups": lambda seed: draw_two_groups((300, 200, 80), seed)[0],
    "bfi, with gender shuffled": shuffle_bfi_gender,
}


def report_null_comparisons():
    print_heading("One true graph", "Overall type-I error", "Runs that report an edge")
    for name, make in NULLS.items():
        try:
            results = [ng.compare(table, table.shape[1] - 1) for table in map(make, NULL_SEEDS)]
        except inputs.UnavailableError:
            continue
        rates = np.mean([(r.p_value <= 0.05, len(r.differences) > 0) for r in results], axis=0)
        print_row(name, *(f"{rate:.3f}" for rate in rates))


def build_edge_removal(count, share=1.0):
    def change(truth, rng):
        changed, pairs = truth.copy(), rng.permutation(np.argwhere(np.triu(truth)))[:count].T
        changed[*pairs] = changed[*pairs[::-1]] = (1 - share) * truth[*pairs]
        return changed

    return change


def run_permutation_test(table, shuffles):
    """Return whether NetworkComparisonTest's test of the largest difference has p ≤ 0.05."""
    select = ng.EBIC(refit=False, grid=ng.Grid(100, 0.01, adapt=False))

    def compute_max_difference(labels):
        halves = (table[labels == group, :-1] for group in (0, 1))
        graphs = (
            ng.estimate(x, method="glasso", correlation="pearson", select=select) for x in halves
        )
        return np.abs(np.subtract(*(graph.weights.toarray() for graph in graphs))).max()

    rng = np.random.default_rng(0)
    observed = compute_max_difference(table[:, -1])
    exceedance_count = 1
    for _ in range(shuffles):
        exceedance_count += compute_max_difference(rng.permutation(table[:, -1])) >= observed
        if exceedance_count > 0.05 * (shuffles + 1):
            return False
    return True


def report_differences():
    print_heading(
        "Planted", "Power", "Share found", "False share", "Power in 20 runs", "Permutation test's"
    )
    for name, sizes, change in [
        ("one edge lost, 300 and 300 rows", (300, 300), build_edge_removal(1)),
        ("five lost, 500 and 80", (500, 80), build_edge_removal(5)),
        ("five lost, 500 and 500", (500, 500), build_edge_removal(5)),
        ("ten halved, 400 and 400", (400, 400), build_edge_removal(10, 0.5)),
    ]:
        results = []
        for seed in NULL_SEEDS:
            table, differs = draw_two_groups(sizes, seed, change)
            result = ng.compare(table, 20)
            is_true = differs[result.differences.source, result.differences.target]
            shares = 2 * is_true.sum() / differs.sum(), (~is_true).sum() / max(1, len(is_true))
            results.append([result.p_value <= 0.05, *shares])
        baseline = [
            run_permutation_test(draw_two_groups(sizes, seed, change)[0], 999) for seed in SEEDS
        ]
        cells = (
            *np.mean(results, axis=0),
            np.mean(results[: len(SEEDS)], axis=0)[0],
            np.mean(baseline),
        )
        print_row(name, *(f"{value:.2f}" for value in cells))


def draw_panel(subjects, times, d, seed, missing=0.0):
    """Return a table with `id` and `t`, and the true temporal and contemporaneous graphs."""
    rng = np.random.default_rng(seed)
    slopes, partials = np.diag(rng.uniform(0.2, 0.3, d)), np.zeros((d, d))
    others = (np.arange(d) + rng.integers(1, d, d)) % d
    slopes[others, np.arange(d)] = rng.uniform(0.2, 0.3, d) * rng.choice([-1, 1], d)
    ring = rng.permutation(d)
    partials[ring, np.roll(ring, 1)] = rng.uniform(0.2, 0.3, d) * rng.choice([-1, 1], d)
    partials += partials.T
    values = rng.multivariate_normal(
        np.zeros(d), np.linalg.inv(np.eye(d) - partials), (subjects, times + 30)
    )
    for t in range(1, times + 30):
        values[:, t] += values[:, t - 1] @ slopes
    values = values[:, 30:] + rng.normal(size=(subjects, 1, d))
    table = pd.DataFrame(np.exp(values / 2).reshape(-1, d))
    table = table.assign(
        id=np.arange(subjects).repeat(times), t=np.tile(np.arange(times), subjects)
    )
    return table[rng.random(len(table)) >= missing], slopes, partials


def report_lagged():
    print_heading(
        "", "Temporal", "Between different variables", "Same time", "Edges between subjects"
    )
    for subjects, times, d, missing in (50, 60, 10, 0.2), (1, 500, 50, 0), (200, 10, 10, 0.2):
        scores, between = [], []
        for seed in SEEDS:
            table, slopes, partials = draw_panel(subjects, times, d, seed, missing)
            result, off_diagonal = ng.estimate_lagged(table, subject="id", time="t"), 1 - np.eye(d)
            temporal = result.temporal.adjacency.toarray()
            pairs = (
                (temporal, slopes),
                (temporal * off_diagonal, slopes * off_diagonal),
                (result.contemporaneous.adjacency, partials),
            )
            scores.append([score_graph(*pair) for pair in pairs])
            between.append(result.between.n_edges if result.between else 0)
        print_row(
            f"{subjects} × {times} × {d}, {missing:.0%} of rows missing",
            *np.mean(scores, axis=0),
            f"{np.mean(between):.2f}",
        )
