"""Estimate the effect of each level of a nominal column on its neighbours, by least squares."""

import numpy as np
import pandas as pd

from npgraph.core import Array, Edges
from npgraph.data import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.estimation.sources import Source
from npgraph.preprocessing.contrasts import build_indicators
from npgraph.preprocessing.covariates import CovariateDesign
from npgraph.preprocessing.scores import compute_normal_scores

_COLUMNS = ["category", "level", "neighbor", "neighbor_level", "effect"]


def compute_level_effects(dataset: Source, edges: Edges) -> pd.DataFrame | None:
    """Return `Graph.effects`."""
    if not isinstance(dataset, Dataset) or not len(categories := dataset.nominal_indices):
        return None
    adjacency = edges._replace(weight=np.ones(len(edges.weight))).to_matrix(dataset.d)
    design, records = CovariateDesign.from_dataset(dataset, linear=False), []
    blocks = {j: _build_regressors(dataset, design, j) for j in categories}

    def get_regressors(j: int) -> tuple[Array, list[str], Array]:
        return blocks[j] if j in blocks else _build_regressors(dataset, design, j)

    for j in np.unique(adjacency[categories].indices):
        neighbours = adjacency.indices[adjacency.indptr[j] : adjacency.indptr[j + 1]]
        (response, response_levels, _) = get_regressors(j)
        predictors = [get_regressors(k) for k in neighbours]
        rows = ~np.isnan(dataset.values[:, j])
        stacked = np.vstack([block for block, *_ in predictors])
        slopes = np.linalg.lstsq(stacked[:, rows].T, response[:, rows].T, rcond=1e-8)[0]
        for k, (_, levels, shares) in zip(neighbours, predictors, strict=True):
            effects, slopes = np.split(slopes, [len(levels)])
            records += [
                (dataset.names[k], level, dataset.names[j], response_level, effect)
                for level, row in zip(levels, effects - shares @ effects, strict=True)
                for response_level, effect in zip(response_levels, row, strict=True)
                if k in blocks
            ]
    records.sort(key=lambda record: (str(record[0]), str(record[2])))
    return pd.DataFrame(
        {name: [record[i] for record in records] for i, name in enumerate(_COLUMNS)}
    )


def _build_regressors(
    dataset: Dataset, design: CovariateDesign, j: int
) -> tuple[Array, list[str], Array]:
    """Return column j's indicators or scores given covariates, their labels and their means."""
    column, name = dataset.read_columns(slice(j, j + 1)), dataset.names[j]
    is_observed, labels = ~np.isnan(column[0]), [""]
    if name in dataset.nominal:
        rows = build_indicators(column[0])
        labels = [
            str(dataset.levels[name][int(code)]) for code in np.unique(column[0, is_observed])
        ]
    else:
        rows = np.nan_to_num(compute_normal_scores(compute_ranks(column)))
    shares = rows.sum(axis=1) / max(is_observed.sum(), 1)
    rows = (rows - shares[:, None]) * is_observed
    if design.parameter_count:  # Removing them also gives each row unit length.
        rows *= np.sqrt(design.remove_from(rows, np.tile(is_observed, (len(rows), 1))))[:, None]
    return rows, labels, shares
