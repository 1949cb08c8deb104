"""Permutation tests of the difference between graphs that a named method and selector give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from npgraph.core import Array, Edges
from npgraph.data import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.estimation.pipeline import build_problem, fit_edges
from npgraph.estimation.plan import FitPlan
from npgraph.inference.family import FamilyResult
from npgraph.model.testing import compute_q_values
from npgraph.preprocessing.scores import compute_normal_scores
from npgraph.preprocessing.ties import find_tied_columns
from npgraph.runtime import map_tasks


class _PermutationDesign(NamedTuple):
    """A cell is one unit's rows in one group. Labels are permuted among the cells of a stratum."""

    plan: FitPlan
    dataset: Dataset
    cells: Array  # by row
    labels: Array  # by cell
    strata: Array  # by cell, in increasing order


def run_permutation_test(
    plan: FitPlan,
    dataset: Dataset,
    members: Sequence[Array],
    units: Array,
    pairs: Edges,
    count: int,
) -> tuple[FamilyResult, Array]:
    """Return the tests of ``pairs``, and the p-values of each node's strength and of the total.

    ``members`` holds each group's rows. The overall statistic is that of the largest difference.
    """
    groups, d = np.empty(dataset.n, int), dataset.d
    for code, rows in enumerate(members):
        groups[rows] = code
    is_paired = pd.Series(groups).groupby(units).transform("nunique").to_numpy() > 1
    keys = np.column_stack([np.where(is_paired, units, -1), units, groups])
    cell_keys, cells = np.unique(keys, axis=0, return_inverse=True)
    design = _PermutationDesign(
        plan, _standardise_group_marginals(dataset, members), cells, *cell_keys.T[[2, 0]]
    )
    has_small_tasks = build_problem(plan, dataset).has_small_tasks
    spreads, strengths = zip(
        *map_tasks(
            _compute_between_group_variances, design, range(count + 1), "Permuting", has_small_tasks
        ),
        strict=True,
    )
    by_pair = np.array([spread[pairs.compute_keys(d)].toarray() for spread in spreads])
    largest = np.array([spread.max() for spread in spreads])
    p_values, overall, by_node = (
        (values >= values[0] - 1e-12).mean(axis=0)
        for values in (by_pair, largest, np.array(strengths))
    )
    # One pair's permutations cannot give a small enough p-value, so q-values pool all the pairs'.
    pooled, pair_count = (
        np.sort(np.concatenate([spread.data for spread in spreads])),
        d * (d - 1) // 2,
    )
    exceedances = len(pooled) - pooled.searchsorted(by_pair[0] - 1e-12)
    q_values = np.maximum(
        compute_q_values(exceedances / len(spreads) / pair_count, pair_count), p_values
    )
    return FamilyResult(p_values, q_values, float(overall)), by_node


def _standardise_group_marginals(dataset: Dataset, members: Sequence[Array]) -> Dataset:
    """Replace each column that has no ties by its normal scores within the groups."""
    columns = dataset.read_columns(slice(None))
    untied = np.delete(np.arange(dataset.d), find_tied_columns(compute_ranks(columns)))
    for rows in members if len(untied) and not dataset.depths else ():
        block = np.ix_(untied, rows)
        columns[block] = compute_normal_scores(compute_ranks(columns[block]))
    return replace(dataset, values=columns.T)


def _compute_between_group_variances(
    design: _PermutationDesign, index: int
) -> tuple[sparse.csr_array, Array]:
    """Return the variance over the groups of each weight, and of each strength and the total."""
    plan, dataset, cells, labels, strata = design
    if index:  # Permutation 0 is the table as it is.
        noise = np.random.default_rng([plan.seed, index]).random(len(labels))
        labels = labels[np.lexsort((noise, strata))]
    weights, strengths, d = [], [], dataset.d
    for code in range(labels.max() + 1):
        edges = fit_edges(plan, dataset.take_rows(np.flatnonzero(labels[cells] == code)))
        weights.append(sparse.csr_array((edges.weight, (edges.compute_keys(d),)), (d * d,)))
        sizes = abs(edges.to_matrix(d)).sum(axis=0)
        strengths.append(np.append(sizes, sizes.sum() / 2))
    mean = sum(weights) / len(weights)
    return sum((weight - mean).power(2) for weight in weights), np.var(strengths, axis=0)
