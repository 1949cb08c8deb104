"""The default on real tables."""

import numpy as np
from sklearn.covariance import LedoitWolf

import npgraph as ng
from benchmarks import tables
from benchmarks.accuracy import print_heading, print_row, score_graph
from benchmarks.inputs import UnavailableError
from benchmarks.rivals import BASELINES, estimate_default

SEED = 1000


def compute_jaccard(one, other):
    return ((one != 0) & (other != 0)).sum() / max(((one != 0) | (other != 0)).sum(), 1)


def format_known(weights, truth):
    if weights is None:
        return ""
    pairs = np.triu_indices(len(truth), 1)
    strongest = np.argsort(-np.abs(weights[pairs]), kind="stable")[: int(truth[pairs].sum())]
    known_count = (truth * (weights != 0))[pairs][strongest].sum()
    return f"{known_count:.0f}; {score_graph(weights, truth)[0]:.2f}"


def measure_stability(estimate, values):
    """Return the edge count, and the Jaccard indices without a row and with a noise column."""
    rng, full_graph = np.random.default_rng(SEED), estimate(values)
    rows = rng.choice(len(values), 5, replace=False)
    shorter = [
        compute_jaccard(full_graph, estimate(np.delete(values, row, axis=0))) for row in rows
    ]
    wider = estimate(np.column_stack([values, rng.normal(size=len(values))]))
    return (
        np.count_nonzero(full_graph) // 2,
        np.mean(shorter),
        compute_jaccard(np.pad(full_graph, (0, 1)), wider),
    )


def measure_rotation(estimate, values):
    """Return the share of edges that join two halves of the columns, one with its rows rotated."""
    (n, d), crossing, total = values.shape, 0, 0
    is_rotated = np.random.default_rng(SEED).permutation(d) < d // 2
    for share in 0.37, 0.57:
        found = estimate(np.where(is_rotated, np.roll(values, int(share * n), axis=0), values)) != 0
        crossing = crossing + found[is_rotated][:, ~is_rotated].sum()
        total = total + found.sum() / 2
    return crossing / max(total, 1)


def report_thinning(counts):
    """Each row keeps a share of its counts between a tenth and all, evenly or log-evenly spread."""
    full_graph = estimate_default(counts) != 0
    print_heading(f"Thinned, of {full_graph.sum() // 2} edges", "Edges", "Share in the original's")
    spreads = {"even": lambda u: 0.1 + 0.9 * u, "log-even": lambda u: 0.1**u}
    for name, spread in spreads.items():
        rows = []
        for seed in range(SEED, SEED + 10):
            rng = np.random.default_rng(seed)
            found = (
                estimate_default(rng.binomial(counts, spread(rng.random((len(counts), 1))))) != 0
            )
            rows.append((found.sum() / 2, (found & full_graph).sum() / found.sum()))
        sizes, shares = np.transpose(rows)
        share = f"{shares.mean():.2f} ({shares.min():.2f}–{shares.max():.2f})"
        print_row(name, f"{sizes.mean():.0f}", share)


def fit_graph_precision(values, **options):
    return ng.estimate(values, **options).precision.toarray()


PRECISIONS = {
    "`Nonparanormal`": lambda values: ng.Nonparanormal().fit(values).precision_.toarray(),
    "Ledoit–Wolf": lambda values: LedoitWolf().fit(values).precision_,
    "glasso, cross-validated": lambda values: fit_graph_precision(
        values, method="glasso", select="cv", correlation="pearson"
    ),
    "`graph.precision`": fit_graph_precision,
}


def print_report(match=""):
    loaded = {}
    for name, load in tables.TABLES.items():
        try:
            loaded |= {name: load()} if match in name else {}
        except UnavailableError as reason:
            print(f"Skipped: {reason}")
    print_heading("Known among the K strongest; F1", "K", *BASELINES)
    for name, (table, known) in loaded.items():
        truth = (
            np.array([[{j, k} in known for k in table] for j in table], float) if known else None
        )
        if truth is not None:
            cells = (format_known(estimate(table), truth) for estimate in BASELINES.values())
            print_row(name, str(len(known)), *cells)
    default_name, released_name, *_ = BASELINES
    titles = "Edges", "One row left out", "One noise column", "Crossing the rotation"
    print_heading(f"{default_name} ({released_name})", "n × d", *titles)
    for name, (table, _) in loaded.items():
        values = table.to_numpy(float)
        new, old = (
            [*measure_stability(estimate, values), measure_rotation(estimate, values)]
            for estimate in (estimate_default, BASELINES[released_name])
        )
        cells = zip(new, old, [",d", ".2f", ".2f", ".1%"], strict=True)
        shape = "{:,} × {:,}".format(*values.shape)
        print_row(name, shape, *(f"{a:{form}} ({b:{form}})" for a, b, form in cells))
    if "pbmc" in loaded:
        report_thinning(loaded["pbmc"][0].to_numpy(int))
    print_heading("Held-out error", *PRECISIONS, "Ratio")
    for name, (table, _) in loaded.items():
        scores = tables.compute_normal_scores(table.to_numpy(float))
        parts = np.split(
            np.random.default_rng(SEED).permutation(scores), [min(300, 2 * len(scores) // 3)]
        )
        errors = [tables.compute_prediction_error(fit, *parts) for fit in PRECISIONS.values()]
        print_row(
            name, *(f"{error:.3f}" for error in errors), f"{errors[0] / min(errors[1:3]):.2f}"
        )
