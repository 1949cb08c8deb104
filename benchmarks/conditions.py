"""The default under simulated conditions.

Cells are F1 / false share of edges. Each problem is a table, its true partial correlations, and
the options that it is fitted with.
"""

import itertools
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks import categories, cells, inputs, truths
from benchmarks.accuracy import MODELS, SEEDS, SIZES, print_heading, print_row, score_graph
from benchmarks.rivals import BASELINES
from npgraph.datasets.conditions import apply_conditions

SPARSE_MODELS = [model for model in MODELS if model != "cluster"]
ROW_SIZES = [(300, 50), (150, 200), (1000, 100)]
FACTOR_SIZES = [(150, 200), (500, 500), (100, 2000)]
MIN_WEIGHT = 0.02  # A smaller partial correlation that factors leave does not justify an edge.


def make_transformed(transform, size, model, seed):
    values, truth = inputs.draw_huge_model(*size, model, seed)
    return transform(values, np.random.default_rng([seed, 1])), truth, {}


def make_rows(conditions, role, size, model, seed):
    values, truth, subjects = inputs.draw_under_conditions(conditions, *size, model, seed)
    if role:
        return pd.DataFrame(values).assign(pid=subjects), truth, {role: "pid"}
    return values, truth, {}


def make_factors(count, conditions, size, model, seed):
    """Return also the partial correlations given all the columns, which the factors change."""
    (n, d), rng = size, np.random.default_rng([seed, 3])
    values, truth, _ = inputs.draw_under_conditions([], n, d, model, seed)
    loadings = rng.uniform(0.5, 1.2, (1, d)) if count == 1 else rng.normal(0, 0.5, (count, d))
    values = apply_conditions(values + rng.normal(size=(n, count)) @ loadings, n, conditions, rng)[
        0
    ]
    return values, truth, {}, truths.add_loadings(truth, loadings)


def make_pairs(condition, count, correlation, size, _, seed):
    normal, truth = truths.draw_pairs(*size, count, correlation, seed)
    return apply_conditions(normal, size[0], [condition], np.random.default_rng(seed))[0], truth, {}


def make_star(size, _, seed):
    return *truths.draw_star(size[0], size[1] - 21, seed), {}


@cache
def fit_dense_truth(name):
    return truths.fit_sparse_covariance(
        np.asarray(inputs.load_table(name) if name == "bfi" else inputs.load_cancer_table())
    )


def make_dense(name, size, _, seed):
    covariance, truth = fit_dense_truth(name)
    return (
        np.random.default_rng(seed).multivariate_normal(0 * truth[0], covariance, size[0]),
        truth,
        {},
    )


def make_categories(kind, size, model, seed):
    values, truth, nominal = kind(*size, model, seed)
    return values, truth, {"nominal": nominal}


def list_conditions():
    """Yield each one's name, its function of size, model and seed, its sizes and its models."""
    transforms = {
        "skewed": lambda values, _: inputs.skew_values(values),
        "signs flipped at random": lambda x, rng: x * rng.choice([-1, 1], x.shape[1]),
        "mixed types, 10% missing": lambda x, rng: inputs.add_missing_cells(
            inputs.mix_column_types(x, rng), rng
        ),
    }
    for name, transform in transforms.items():
        yield name, partial(make_transformed, transform), SIZES, MODELS
    yield "clean", partial(make_rows, [], None), [(300, 50), *FACTOR_SIZES], SPARSE_MODELS
    yield "one factor", partial(make_factors, 1, []), FACTOR_SIZES, SPARSE_MODELS
    yield "five factors", partial(make_factors, 5, []), [(1000, 100), *FACTOR_SIZES], SPARSE_MODELS
    make = partial(make_factors, 1, ["serial", "heavy tails"])
    yield "one factor, serial, heavy tails", make, ROW_SIZES, SPARSE_MODELS
    serial = "serial", "strong serial", "walk", "smooth", "serial, five levels, gaps"
    scales = "heavy tails", "volatility", "bad rows", "careless"
    for name in (*serial, *scales, "repeats", "subjects"):
        yield name, partial(make_rows, name.split(", "), None), ROW_SIZES, SPARSE_MODELS
    for role in "subject", "covariates":
        yield (
            f"subjects, as `{role}`",
            partial(make_rows, ["subjects"], role),
            ROW_SIZES,
            SPARSE_MODELS,
        )
    yield "one hub", make_star, [(100, 36), (200, 81), (500, 221), (100, 221)], [None]
    yield (
        "mostly zeros, 50 pairs at 0.95",
        partial(make_pairs, "mostly zeros", 50, 0.95),
        [(100, 1000)],
        [None],
    )
    yield (
        "mostly zeros, 50 pairs at 0.7",
        partial(make_pairs, "mostly zeros", 50, 0.7),
        [(300, 200)],
        [None],
    )
    yield (
        "rare binary, 25 pairs at 0.8",
        partial(make_pairs, "rare binary", 25, 0.8),
        [(500, 100)],
        [None],
    )
    for name, d in ("breast cancer", 30), ("bfi", 25):
        yield (
            f"dense, from {name}",
            partial(make_dense, name),
            [(n, d) for n in (150, 600, 5000)],
            [None],
        )
    for name, read in cells.MEASUREMENTS.items():
        for has_factor in [False, True][: 1 if "gaps" in name else 2]:
            make = partial(cells.make_measurements, read, has_factor)
            yield f"cells: {name}" + ", one factor" * has_factor, make, [(1000, 100)], SPARSE_MODELS
    yield "cells: a chain of text", cells.make_text_chain, [(2000, 100), (20_000, 100)], [None]
    for read_count in 400, 12, 1:
        make = partial(cells.make_composition, read_count)
        for model in "band", "hub", "random":
            yield f"composition: {read_count} read(s) a part, {model}", make, SIZES, [model]
    for name, kind in categories.KINDS.items():
        yield f"categories: {name}", partial(make_categories, kind), [(500, 40), (300, 200)], MODELS


def measure_problem(estimate, takes_options, table, truth, options, partials=None):
    """Under factors, F1 is that of hidden="auto", and an edge that they justify is not false."""
    if (options and not takes_options) or (weights := estimate(table, **options)) is None:
        return np.nan, np.nan
    if partials is None:
        return score_graph(weights, truth)
    has_sign = np.sign(weights) == np.sign(partials)
    is_false = (weights != 0) & (truth == 0) & ~(has_sign & (np.abs(partials) >= MIN_WEIGHT))
    given_factors = estimate(table, hidden="auto") if takes_options else weights
    return score_graph(given_factors, truth)[0], is_false.sum() / max(np.count_nonzero(weights), 1)


def print_report(match=""):
    """Print the table, with one seed for the slow pyhuge and fewer for the widest tables."""
    print_heading("Condition", "n × d", *BASELINES)
    for name, make, sizes, models in list_conditions():
        for size in sizes if any(part in name for part in match.split("|")) else ():
            is_large = (size[1] >= 500 and len(models) > 1) or size[0] > 5000
            seeds = SEEDS[: 2 if is_large else 20 if len(models) == 1 else 5]
            scores = {baseline: [] for baseline in BASELINES}
            try:
                for seed, model in itertools.product(seeds, models):
                    problem = make(size, model, seed)
                    for index, (baseline, estimate) in enumerate(BASELINES.items()):
                        if baseline != "pyhuge" or (seed == seeds[0] and size[1] < 1000):
                            scores[baseline].append(measure_problem(estimate, index < 2, *problem))
            except inputs.UnavailableError as reason:
                print_row(name, f"skipped: {reason}")
                break
            means = [np.mean(found or [(np.nan,) * 2], axis=0) for found in scores.values()]
            print_row(name, "{} × {}".format(*size), *("" if np.isnan(m[0]) else m for m in means))
