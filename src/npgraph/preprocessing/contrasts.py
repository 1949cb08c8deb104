"""A category of k levels enters S as k − 1 uncorrelated contrasts of its levels.

The first takes the column's index, and the others follow the table's last column. They are
rotated so that the first correlates most with the others, and a node that conditions on few of
them loses little. That leaves their span, and so any test of them all, as it was. The levels may
be cuts of a latent scale, which the first contrast then measures with error.
"""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.preprocessing.scores import (
    compute_interval_scores,
    compute_normal_scores,
    standardise_rows,
)

_MIN_EXPECTED_COUNT = 2  # rows in a cell


def build_indicators(codes: Array) -> Array:
    """Return an indicator row for each observed level. A missing cell is 0 in all of them."""
    return 1.0 * (codes == np.unique(codes[~np.isnan(codes)])[:, None])


def map_variables_to_nodes(dataset: Dataset) -> Array:
    """Return, for each variable of S, the index of its column in ``dataset``."""
    columns = dataset.read_columns(dataset.nominal_indices)
    extra_counts = [len(build_indicators(codes)) - 2 for codes in columns]
    return np.append(np.arange(dataset.d), dataset.nominal_indices.repeat(extra_counts))


def expand_categories(dataset: Dataset) -> tuple[Dataset, Array]:
    """Return the dataset with contrasts for its categories, and a mask of those contrasts."""
    if not len(categories := dataset.nominal_indices):
        return dataset, np.zeros(dataset.d, bool)
    variable_nodes, numeric = map_variables_to_nodes(dataset), dataset.select_numeric_columns()
    unrotated = [_build_contrasts(codes) for codes in dataset.read_columns(categories)]
    stacked, blocks = np.nan_to_num(np.vstack(unrotated)), []
    for block in numeric.split_columns():
        scores = compute_normal_scores(compute_ranks(numeric.read_columns(block)))
        standardise_rows(scores)
        blocks.append(stacked @ scores.T)
    correlations = np.hstack([stacked[:, :0], *blocks])
    starts = np.cumsum([0, *map(len, unrotated)])
    values = dataset.values[:, variable_nodes].astype(np.result_type(dataset.values, np.float32))
    for index, (column, contrasts) in enumerate(zip(categories, unrotated, strict=True)):
        weighted = correlations[starts[index] : starts[index + 1]]
        cross_correlations = stacked[starts[index] : starts[index + 1]] @ stacked.T
        sizes = np.add.reduceat(np.square(cross_correlations).sum(axis=0), starts[:-1])
        sizes[index] = 0
        # Each is weighted by its square, so that many chance correlations count for little.
        weighted = weighted * np.square(weighted).sum(axis=0)
        weighted = np.hstack([weighted, cross_correlations * sizes.repeat(np.diff(starts))])
        rotation = np.linalg.eigh(weighted @ weighted.T)[1][:, ::-1]
        values[:, variable_nodes == column] = contrasts.T @ rotation
    names = tuple(dataset.names[j] for j in variable_nodes)
    return replace(dataset, values=values, names=names), np.isin(variable_nodes, categories)


def compute_cut_reliabilities(contrasts: Array) -> Array:
    """Return each contrast's squared correlation with a normal that is cut in its levels' order."""
    ranks = compute_ranks(contrasts)
    means = np.nan_to_num(compute_interval_scores(ranks)[0])
    standardise_rows(contrasts := contrasts.copy())
    return np.einsum("ji,ji->j", contrasts, means) ** 2 / ranks.observed


def _build_contrasts(codes: Array) -> Array:
    indicators = build_indicators(codes)
    roots = np.sqrt(indicators.sum(axis=1, keepdims=True))
    complement = np.linalg.qr(roots, "complete")[0][:, 1:]
    return np.where(np.isnan(codes), np.nan, complement.T @ (indicators / roots))


def compute_rare_level_discounts(dataset: Dataset) -> Array:
    """Return the factor that corrects Pearson's χ², for each pair of categories.

    Two rare levels that coincide by chance give a large χ². Such cells use the deviance.
    """
    indicators = [
        build_indicators(codes) for codes in dataset.read_columns(dataset.nominal_indices)
    ]
    sizes, stacked = [*map(len, indicators)], np.vstack(indicators)
    starts, observed = np.cumsum([0, *sizes[:-1]]), stacked @ stacked.T

    def sum_by_pair(cells: Array) -> Array:
        return np.add.reduceat(np.add.reduceat(cells, starts), starts, axis=1)

    margins = np.add.reduceat(observed, starts, axis=1).repeat(sizes, axis=1)
    totals = sum_by_pair(observed).repeat(sizes, axis=0).repeat(sizes, axis=1)
    expected = np.maximum(margins * margins.T / np.maximum(totals, 1), 1e-9)
    pearson = (observed - expected) ** 2 / expected
    deviance = 2 * (xlogy(observed, observed / expected) - observed + expected)
    statistics = np.where(expected < _MIN_EXPECTED_COUNT, np.minimum(pearson, deviance), pearson)
    return (sum_by_pair(statistics) + 1e-9) / (sum_by_pair(pearson) + 1e-9)
