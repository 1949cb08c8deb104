"""The tables that the benchmarks run on."""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import ndtr

from npgraph.datasets.conditions import CONDITIONS, apply_conditions, count_extra_rows

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


class UnavailableError(Exception):
    """A data set or a peer is not on this machine, so its row is skipped."""


def find_data_file(name):
    if (path := next(REAL_DATA.glob(f"{name}.csv*"), None)) is None:
        raise UnavailableError(f"{name}.csv is not in ../shared/data")
    return path


@cache
def load_table(name):
    return pd.read_csv(find_data_file(name))


def load_cancer_table():
    from sklearn.datasets import load_breast_cancer

    return load_breast_cancer().data


def load_stock_returns():
    return np.log(load_table("sp500_prices")).diff().iloc[1:]


def draw_huge_model(n, d, graph, seed=0):
    """Return Gaussian rows from pyhuge's generator, and the true partial correlations."""
    import pyhuge

    model = pyhuge.huge_generator(n, d, graph, verbose=False, random_state=seed)
    scale = np.sqrt(np.diag(model.omega))
    return model.data, -model.omega / np.outer(scale, scale) * (model.theta.toarray() != 0)


def draw_under_conditions(conditions, n, d, graph, seed):
    """Return rows under `ng.simulate`'s conditions, the truth, and any subjects."""
    normal, truth = _draw_cached_model(n + count_extra_rows(n), d, graph, seed)
    values, subjects = apply_conditions(normal, n, conditions, np.random.default_rng([seed, 2]))
    return values, truth, subjects


_draw_cached_model = lru_cache(1)(draw_huge_model)


def skew_values(values):
    return np.exp(values)


def mix_column_types(values, rng):
    """Skew the columns, and make a third of them binary, ordinal or zero-inflated in turn."""
    table = skew_values(values)
    for index, j in enumerate(rng.permutation(values.shape[1])[: values.shape[1] // 3]):
        shares = ndtr(values[:, j])
        if index % 3 == 0:
            table[:, j] = shares > rng.uniform(0.3, 0.7)
        elif index % 3 == 1:
            table[:, j] = np.digitize(shares, [0.15, 0.4, 0.7, 0.9])
        else:
            table[:, j] *= shares > rng.uniform(0.3, 0.6)
    return table


def add_missing_cells(values, rng, share=0.1):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def draw_chain(n, d, correlation=0.5, seed=0):
    """Draw an autoregression along the columns."""
    values = np.random.default_rng(seed).normal(size=(d, n))
    for j in range(1, d):
        values[j] = correlation * values[j - 1] + np.sqrt(1 - correlation**2) * values[j]
    return values.T


def add_common_factors(values, rng, count=1):
    return CONDITIONS["one factor" if count == 1 else "five factors"](values, None, rng)


def draw_sparse_counts(values, rng, log_mean=-3.0):
    """Poisson counts on these log scales, with a mean of its own for each column."""
    return rng.poisson(np.exp(values + rng.normal(log_mean, 1, values.shape[1]))).astype(np.float32)


def draw_single_cells(n, d, seed=1):
    """Draw counts, 7% of them above 0, under five factors and a depth."""
    rng = np.random.default_rng(seed)
    factors, depth, parts = rng.normal(size=(n, 5)), rng.normal(0, 0.4, (n, 1)), []
    for _ in range(d // 250):
        latent = lfilter([0.75**0.5], [1, -0.5], rng.normal(size=(n, 250)))
        logs = latent + factors @ rng.normal(0, 0.25, (5, 250)) + depth
        parts.append(sparse.csc_array(draw_sparse_counts(logs, rng, -3.62)))
    return sparse.hstack(parts).tocsr()
