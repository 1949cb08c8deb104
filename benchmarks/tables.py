"""The real tables on which the default is judged, and the edges that are known in some."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import Delaunay
from sklearn import datasets

from benchmarks import inputs


def load_digits():
    """Return the pixels that vary, and the pairs of them that share a side."""
    pixels = pd.DataFrame(datasets.load_digits().data)
    pixels = pixels.loc[:, pixels.std() > 0]
    known = [{j, k} for j in pixels for k in pixels if k == j + 8 or (k == j + 1 and k % 8)]
    return pixels, known


def load_with_edges(name, edges_name):
    edges = inputs.load_table(edges_name).iloc[:, :2].astype(str)
    return inputs.load_table(name), [set(pair) for pair in edges.to_numpy()]


def load_eeg():
    """Return the table, and the pairs of electrodes adjacent in a Delaunay triangulation."""
    positions = inputs.load_table("eeg_positions")
    names, triangles = positions.iloc[:, 0].to_numpy(), Delaunay(positions.iloc[:, 1:]).simplices
    known = {frozenset(names[np.delete(corners, i)]) for corners in triangles for i in range(3)}
    return inputs.load_table("eeg")[names], [*map(set, known)]


def load_operons():
    """Return the table, and the pairs of consecutive genes in one operon."""
    table = inputs.load_table("bsubtilis")
    operons = dict(inputs.load_table("bsubtilis_groups").to_numpy())
    consecutive = zip(table.columns[:-1], table.columns[1:], strict=True)
    return table, [{j, k} for j, k in consecutive if operons[j] == operons[k]]


def load_variable_genes():
    genes = inputs.load_table("riboflavin")
    return genes[genes.var().nlargest(500).index], []


# Each gives a table and its known edges.
TABLES = {
    "digits": load_digits,
    "sachs": lambda: load_with_edges("sachs", "sachs_edges_20"),
    "mouse_f2": lambda: load_with_edges("mouse_f2", "mouse_f2_edges"),
    "danube_events": lambda: load_with_edges("danube_events", "danube_events_edges"),
    "bsubtilis": load_operons,
    "eeg": load_eeg,
    "cancer": lambda: (pd.DataFrame(inputs.load_cancer_table()), []),
    "arabidopsis": lambda: (inputs.load_table("arabidopsis_isoprenoid"), []),
    "bfi, first 500 rows": lambda: (inputs.load_table("bfi")[:500], []),
    "stocks, first 150 returns": lambda: (inputs.load_stock_returns()[:150], []),
    "riboflavin, 500 most variable": load_variable_genes,
    "pbmc": lambda: (inputs.load_table("pbmc"), []),
    "amgut1_filt": lambda: (inputs.load_table("amgut1_filt"), []),
}


def compute_normal_scores(values):
    """Return each column's normal scores, with 0 in missing cells."""
    ranks = stats.rankdata(values, axis=0, nan_policy="omit")
    return np.nan_to_num(stats.norm.ppf(ranks / (np.isfinite(values).sum(axis=0) + 1)))


def compute_prediction_error(fit_precision, training, held_out):
    """Return the mean squared error of predicting each held-out column from the others."""
    means, deviations = training.mean(axis=0), training.std(axis=0)
    varies = deviations > 1e-9
    training, held_out = ((x - means)[:, varies] / deviations[varies] for x in (training, held_out))
    precision = fit_precision(training)
    return np.mean(np.square(held_out @ precision / precision.diagonal() * deviations[varies]))
