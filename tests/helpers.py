"""Small problems with known answers, made without npgraph."""

from itertools import pairwise

import numpy as np
import pandas as pd


def draw_chain(n, d, correlation=0.6, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, d))
    for j in range(1, d):
        values[:, j] = correlation * values[:, j - 1] + np.sqrt(1 - correlation**2) * values[:, j]
    return values


def build_named_table(values):
    return pd.DataFrame(values).add_prefix("x")


def draw_factor_model(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return draw_chain(n, d, 0.4, seed) + rng.normal(size=(n, 1)) * rng.uniform(0.5, 2, d)


def get_edge_set(graph):
    return {frozenset(pair) for pair in zip(graph.edges.source, graph.edges.target, strict=True)}


def build_chain_edges(names):
    return {frozenset(pair) for pair in pairwise(names)}


def assert_same_graph(one, other, tolerance=1e-4):
    """Compare the weights by name, so that column order does not matter."""
    order = [other.names.index(name) for name in one.names]
    assert one.n_edges > 0
    assert abs(one.weights - other.weights[order][:, order]).max() <= tolerance


def compute_glasso_residual(matrix, precision, bounds):
    precision = precision.toarray()
    gradient = np.linalg.inv(precision) - matrix
    on_edges = np.abs(gradient - bounds * np.sign(precision))
    return np.where(precision != 0, on_edges, np.abs(gradient) - bounds).max()
