"""Tables of censored, noisy or missing measurements of a latent normal sample."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from benchmarks import inputs, truths


def censor_low_values(values, _):
    return np.maximum(values - 1.28, 0)


def draw_counts(values, rng):
    return rng.poisson(np.exp(1.4 * values - 1))


def mask_by_next_column(values, rng):
    """Each even column is missing where the next one, plus noise, is high."""
    table, drivers = values.copy(), values[:, 1::2]
    table[:, ::2][drivers + rng.normal(0, 0.5, drivers.shape) > 0.2] = np.nan
    return table


MEASUREMENTS = {
    "90% zeros": censor_low_values,
    "counts": draw_counts,
    "gaps that follow the next column": mask_by_next_column,
}


def make_measurements(measure, has_factor, size, model, seed):
    """Under a factor, return also the partial correlations given all the columns."""
    (values, truth) = inputs.draw_huge_model(*size, model, seed)
    rng = np.random.default_rng([seed, 7])
    if not has_factor:
        return measure(values / values.std(axis=0), rng), truth, {}
    loadings = rng.uniform(0.5, 1.2, (1, size[1]))
    values = values + rng.normal(size=(size[0], 1)) @ loadings
    partials = truths.add_loadings(truth, loadings)
    return measure(values / values.std(axis=0), rng), truth, {}, partials


def make_text_chain(size, _, seed):
    """Cut each column of a chain into four equal levels with unordered labels."""
    values, rng = inputs.draw_chain(*size, seed=seed), np.random.default_rng([seed, 8])
    codes = np.digitize(values, ndtri([0.25, 0.5, 0.75]))
    table = pd.DataFrame({j: rng.permutation(list("pqrs"))[x] for j, x in enumerate(codes.T)})
    return table, np.eye(size[1], k=1) + np.eye(size[1], k=-1), {}


def make_composition(read_count, size, model, seed):
    """Poisson counts with a log-normal depth of about ``read_count`` reads a taxon."""
    (values, truth) = inputs.draw_huge_model(*size, model, seed)
    rng = np.random.default_rng([seed, 9])
    shares = np.exp(values + rng.normal(0, 1.5 if read_count > 100 else 1.0, size[1]))
    depths = size[1] * read_count * np.exp(rng.normal(0, 1.2, (size[0], 1)))
    return (
        rng.poisson(shares / shares.sum(axis=1, keepdims=True) * depths),
        truth,
        {"compositional": True},
    )
