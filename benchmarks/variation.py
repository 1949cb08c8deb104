"""Graphs that vary along a column, between groups and between subjects; and portfolios."""

import contextlib
import io
import itertools
import timeit
from functools import partial

import numpy as np
from sklearn.covariance import LedoitWolf

import npgraph as ng
from benchmarks import inputs
from benchmarks.accuracy import print_heading, print_row, score_graph
from benchmarks.varying_truths import (
    KINDS,
    build_chain,
    draw_drift,
    draw_groups,
    draw_people,
    draw_related_graphs,
    is_covered,
    set_weight,
)

SEEDS = range(2000, 2300)
CURVES = {
    "no change": lambda t: 0.25 + 0 * t,
    "+0.5 to −0.5": lambda t: 0.5 - t,
    "one sine wave": lambda t: 0.4 * np.sin(2 * np.pi * t),
}


def print_means(name, rows, form=".3f"):
    print_row(name, *(format(value, form) for value in np.nanmean(rows, axis=0)))


def report_varying():
    print_heading("Edge", "Overall p ≤ 0.05", "Edge found", "False share", "Edge's coverage")
    for (name, curve), kind in itertools.product(CURVES.items(), KINDS):
        is_null, rows = name == "no change", []
        for seed in SEEDS[: None if is_null else 60]:
            result = ng.estimate_varying(draw_drift(curve, seed, kind, is_shifted=is_null), "t")
            is_true = (result.differences.source == 3) & (result.differences.target == 4)
            edges = (g.edges.assign(t=t) for t, g in result.graphs.items())
            rows_of_edge = np.vstack(
                [e.loc[(e.source == 3) & (e.target == 4), ["low", "high", "t"]] for e in edges]
            )
            low, high, times = rows_of_edge.T
            covered = (low <= curve(times)) & (curve(times) <= high)
            false_share = (~is_true | is_null).sum() / max(len(is_true), 1)
            rows.append([result.p_value <= 0.05, is_true.any(), false_share, covered.mean()])
        print_means(f"{name}, {kind}", rows)


def report_comparisons():
    """Compare two graphs that have one edge moved, and so the same total strength."""
    first = build_chain(10, 0.3)
    second = set_weight(set_weight(first, 3, 4, 0), 0, 5, -0.3)
    titles = "Total strength", "Node strength", "Interaction", "An edge's interaction"
    print_heading("Type-I error", *titles, "Coverage of differences")
    for kind in KINDS:
        rows = []
        for seed in SEEDS:
            result = ng.compare(draw_groups([first, second], [150, 400], seed, kind), "group")
            edges = result.edges[(first + second)[result.edges.source, result.edges.target] != 0]
            truth = (first - second)[edges.source, edges.target]
            table = draw_groups([first, first, second, second], [100, 150, 200, 120], seed, kind)
            table["a"], table["b"] = divmod(table.pop("group"), 2)
            crossed = ng.compare(table, ["a", "b"])
            is_edge = first[crossed.edges.source, crossed.edges.target] != 0
            p_values = (
                result.strength_p_value,
                result.nodes.p_value.drop([0, 3, 4, 5]),
                crossed.interaction_p_value,
                crossed.edges.interaction_p_value[is_edge],
            )
            covered = (edges.low <= truth) & (truth <= edges.high)
            rows.append([*(np.mean(p <= 0.05) for p in p_values), covered.mean()])
        print_means(kind, rows)


def report_permutations():
    print_heading("Type-I error of EBIC-glasso by permutation", "Overall", "Total strength")
    for kind in KINDS:
        tables = (draw_groups([build_chain(6, 0.3)] * 2, [100, 200], s, kind) for s in SEEDS[:200])
        options = {"method": "glasso", "select": "ebic", "permutations": 19}
        results = (ng.compare(table, "group", **options) for table in tables)
        print_means(kind, [[r.p_value <= 0.05, r.strength_p_value <= 0.05] for r in results])


def fit_gglasso(table):
    """Return the supports of GGLasso's fused fits over a grid of penalties, and its eBIC choice."""
    from gglasso.helper.model_selection import grid_search
    from gglasso.solver.admm_solver import ADMM_MGL

    matrices = np.array([part.iloc[:, :-1].corr() for _, part in table.groupby("group")])
    sparsities, fusions = np.array([0.3, 0.26, 0.22, 0.18]), np.array([0.2, 0.1])
    start, sizes = np.tile(np.eye(40), (3, 1, 1)), np.full(3, 60)
    with contextlib.redirect_stdout(io.StringIO()):
        fits = [
            ADMM_MGL(matrices, *penalties, "FGL", start, tol=1e-5, rtol=1e-4)[0]
            for penalties in itertools.product(sparsities, fusions)
        ]
        chosen = grid_search(ADMM_MGL, matrices, sizes, 40, "FGL", sparsities, fusions, gamma=0.1)[
            2
        ]
    return [(np.abs(fit["Theta"]) > 1e-6) * (1 - np.eye(40)) for fit in [chosen, *fits]]


def report_joint_graphs():
    titles = "Separate", "Joint", "GGLasso, eBIC", "GGLasso, best penalties", "Joint coverage"
    print_heading("F1; false share", *titles)
    for edge_count in 30, 40, 60:
        scores, covered = [], []
        for seed in SEEDS[:10]:
            truths = draw_related_graphs(seed, edge_count)
            result = ng.compare(table := draw_groups(truths, [60] * 3, seed), "group")
            ours = [
                [g.adjacency for g in fit.values()] for fit in (result.graphs, result.joint_graphs)
            ]
            fits = [*ours, *fit_gglasso(table)]
            scores.append(
                [np.mean([*map(score_graph, fit, truths, strict=False)], axis=0) for fit in fits]
            )
            covered += [*map(is_covered, result.joint_graphs.values(), truths, strict=False)]
        means = np.mean(scores, axis=0)
        cells = (
            "{:.2f}; {:.2f}".format(*pair)
            for pair in (*means[:3], max(means[3:], key=lambda pair: pair[0]))
        )
        print_row(f"{edge_count} edges", *cells, f"{np.concatenate(covered).mean():.3f}")


def score_subject_graphs(results, name, truths):
    """Return the error of each list of ``results``, and the coverage of the first."""
    errors = [
        np.mean(([r.graphs[name].weights.toarray() for r in some] - truths) ** 2) ** 0.5
        for some in results
    ]
    pairs = [*zip((result.graphs[name] for result in results[0]), truths, strict=True)]
    covered = np.concatenate([is_covered(graph, truth) for graph, truth in pairs])
    is_true = np.concatenate([truth[graph.links[:2]] != 0 for graph, truth in pairs])
    return [*errors, covered[is_true].mean(), covered.mean()]


def report_subjects():
    titles = "Own", "Pooled", "Separate", "Coverage of true edges", "Of all reported"
    print_heading("Root mean square error", *titles)
    for spread, kind in (0.05, "continuous"), (0.1, "continuous"), (0.1, "ordinal"):
        rows = {"temporal": [], "contemporaneous": []}
        for seed in SEEDS[-8:]:
            table, truths = draw_people(seed, spread, kind)
            pooled = ng.estimate_lagged(table, subject="id")
            separate = [ng.estimate_lagged(part.iloc[:, :-1]) for _, part in table.groupby("id")]
            results = [*pooled.subjects.values()], [pooled], separate
            for name, truth in truths.items():
                rows[name].append(score_subject_graphs(results, name, truth))
        for name, values in rows.items():
            print_means(f"{name}, spread {spread}, {kind}", values)


def report_portfolios():
    returns = inputs.load_stock_returns().to_numpy()
    returns = np.where(np.abs(returns) > 0.4, 0, returns)
    print_heading("Annual volatility", "`NonparanormalCovariance`", "Ledoit–Wolf")
    for name, parts in (
        ("first half", np.split(returns, [628])),
        ("second half", np.split(returns, [628])[::-1]),
    ):
        sums = (
            e.fit(parts[0]).precision_.sum(axis=1)
            for e in (ng.NonparanormalCovariance(), LedoitWolf())
        )
        print_row(
            f"Fitted on the {name}",
            *(f"{np.std(parts[1] @ w / w.sum()) * 252**0.5:.1%}" for w in sums),
        )


def report_cost():
    """Time each call beside one default fit of the same rows, as the best of three."""
    bfi, stocks = inputs.load_table("bfi"), inputs.load_stock_returns().reset_index(drop=True)
    people = bfi.join(inputs.load_table("bfi_people")[["age", "gender"]])
    drift, diary = draw_drift(CURVES["+0.5 to −0.5"], 0), draw_people(0)[0]
    groups = draw_groups(draw_related_graphs(0), [60] * 3, 0)
    scans = inputs.draw_chain(6000, 100).reshape(40, 150, 100)
    calls = {
        "`estimate_varying`, 1,000 × 10": (
            partial(ng.estimate_varying, drift, "t"),
            drift.iloc[:, :-1],
        ),
        "`estimate_varying`, bfi by age": (
            partial(ng.estimate_varying, people.drop(columns="gender"), "age"),
            bfi,
        ),
        "`estimate_varying`, stocks": (
            partial(ng.estimate_varying, stocks.reset_index(), "index"),
            stocks,
        ),
        "`compare`, 3 × 60 × 40": (partial(ng.compare, groups, "group"), groups.iloc[:, :-1]),
        "`compare`, bfi by gender and age": (
            partial(ng.compare, people.assign(age=people.age > 25), ["gender", "age"]),
            bfi,
        ),
        "`estimate_lagged`, 50 × 60 × 8": (partial(ng.estimate_lagged, diary, subject="id"), diary),
        "`GraphFeatures`, 40 × 150 × 100": (
            partial(ng.GraphFeatures().fit_transform, scans),
            [*scans],
        ),
        "`NonparanormalCovariance`, stocks": (
            partial(ng.NonparanormalCovariance().fit, stocks),
            stocks,
        ),
    }
    print_heading("Call", "Seconds", "Default fits")
    for name, (call, table) in calls.items():
        seconds, baseline = (
            min(timeit.repeat(f, number=1, repeat=3)) for f in (call, partial(ng.estimate, table))
        )
        print_row(name, f"{seconds:.2g}", f"{seconds / baseline:.1f}")


def print_report(match=""):
    for name, function in globals().items():
        if name.startswith("report_") and match in name:
            with contextlib.suppress(inputs.UnavailableError):
                function()
