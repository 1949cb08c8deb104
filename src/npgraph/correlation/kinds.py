"""The table of correlation kinds: each turns a `Dataset` into a `LatentCorrelation`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import Array, resolve_option
from npgraph.correlation.kendall import compute_kendall_tau
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.matrix import convert_to_correlation
from npgraph.correlation.noise import SamplingNoise, compute_moments
from npgraph.correlation.selection import correct_for_selection
from npgraph.data import Dataset
from npgraph.data.containers import align_matrix
from npgraph.data.ranks import compute_ranks
from npgraph.linalg.operator import DenseOperator
from npgraph.preprocessing.rows.treatment import RowSummary
from npgraph.preprocessing.scores import compute_winsorized_scores, standardise_rows
from npgraph.preprocessing.scoring import (
    Scorer,
    compute_default_scores,
    compute_identity_scores,
    compute_scores,
    score_midranks,
    score_with_ties,
    score_without_ties,
)
from npgraph.preprocessing.ties import find_tied_columns
from npgraph.runtime import require_memory

Kind = str | Callable[[pd.DataFrame], Any]

_MEMORY_REMEDY = "The 'auto', 'scores', 'spearman' and 'pearson' correlations need no such matrix."


def estimate_latent_correlation(dataset: Dataset, kind: Kind) -> LatentCorrelation:
    if not dataset.d:
        noise = SamplingNoise(dataset.n, np.ones(0))
        return LatentCorrelation(DenseOperator(np.eye(0)), noise, is_semidefinite=True)
    return correct_for_selection(check_kind(kind)(dataset), dataset)


def check_kind(kind: Kind, argument: str = "correlation") -> Callable[[Dataset], LatentCorrelation]:
    if callable(kind):
        return partial(_estimate_from_function, kind)
    return resolve_option(argument, kind, KINDS)


def get_kind_name(kind: Kind) -> str:
    return kind if isinstance(kind, str) else getattr(kind, "__name__", "custom")


def _estimate_from_scores(
    dataset: Dataset, scorer: Scorer, is_spearman: bool = False
) -> LatentCorrelation:
    latent = LatentCorrelation.from_scores(*compute_scores(dataset, scorer, is_spearman))
    if not dataset.depths:
        return latent
    return replace(latent, noise=latent.noise.add_depth_error(dataset.compute_compositions()))


def _estimate_kendall(dataset: Dataset) -> LatentCorrelation:
    purpose = f"Kendall's correlation matrix for {dataset.d:,} variables"
    require_memory(48 * dataset.d**2, purpose, _MEMORY_REMEDY)
    dataset, rows = compute_residual_table(dataset)
    tau, null_variances = compute_kendall_tau(dataset)
    signal = 2 / (np.pi * null_variances)
    moments = _compute_tied_moments(dataset, lambda c: compute_ranks(c).compute_midranks())
    return _wrap_matrix(np.sin(np.pi / 2 * tau), dataset, rows, signal, moments=moments)


def _estimate_from_function(
    function: Callable[[pd.DataFrame], Any], dataset: Dataset
) -> LatentCorrelation:
    require_memory(32 * dataset.d**2, f"A matrix for {dataset.d:,} variables", _MEMORY_REMEDY)
    dataset, rows = compute_residual_table(dataset)
    table = pd.DataFrame(np.asarray(dataset.values), columns=list(dataset.names), copy=True)
    # A resample can leave a column constant, and most functions answer that with NaN.
    is_varying = (table.max() > table.min()).to_numpy()
    names, matrix = table.columns[is_varying], np.eye(dataset.d)
    if len(names) > 1:
        result = function(table.loc[:, is_varying])
        if isinstance(result, pd.DataFrame) and {*result} == {*names}:
            result = align_matrix(result[names])
        subject = "The correlation function's result"
        block, _ = convert_to_correlation(result, names.tolist(), subject)
        matrix[np.ix_(is_varying, is_varying)] = block
    moments = _compute_tied_moments(dataset, np.asarray)
    return _wrap_matrix(matrix, dataset, rows, np.ones(dataset.d), moments)


def compute_residual_table(dataset: Dataset) -> tuple[Dataset, RowSummary]:
    """Remove covariates and correct the rows on normal scores, for kinds that have no scores."""
    rows = dataset.rows
    is_adjusted = dataset.depths or dataset.covariates is not None or rows.subjects is not None
    if not (is_adjusted or rows.allows_corrections):
        return dataset, RowSummary(dataset.n)
    if (
        not is_adjusted
        and not (summary := compute_default_scores(dataset)[1]).is_rescaled_or_filtered
    ):
        return dataset, summary
    scored, summary = compute_scores(dataset, score_without_ties)
    observed = True if scored.observed is None else scored.observed
    return Dataset(np.where(observed, scored.scores.round(13), np.nan).T, dataset.names), summary


def _wrap_matrix(
    matrix: Array, dataset: Dataset, rows: RowSummary, signal: Array, moments: Array
) -> LatentCorrelation:
    observed = np.ascontiguousarray(~np.isnan(dataset.values.T))
    noise = SamplingNoise.from_rows(rows, signal, None if observed.all() else observed, moments)
    return LatentCorrelation(DenseOperator(matrix), noise, rows=rows)


def _compute_tied_moments(dataset: Dataset, score: Callable[[Array], Array]) -> Array:
    """Return the skewness and kurtosis of tied columns' scores, and 0 for the other columns."""
    moments = np.zeros((dataset.d, 2))
    for block in dataset.split_columns():
        tied = block.start + find_tied_columns(compute_ranks(dataset.read_columns(block)))
        standardise_rows(scores := score(dataset.read_columns(tied)))
        moments[tied] = compute_moments(scores)
    return moments


KINDS: dict[str, Callable[[Dataset], LatentCorrelation]] = {
    "auto": partial(_estimate_from_scores, scorer=score_with_ties),
    "spearman": partial(
        _estimate_from_scores,
        scorer=lambda c: (compute_ranks(c).compute_midranks(), None),
        is_spearman=True,
    ),
    "kendall": _estimate_kendall,
    "scores": partial(_estimate_from_scores, scorer=score_midranks),
    "winsorized": partial(
        _estimate_from_scores, scorer=lambda c: (compute_winsorized_scores(compute_ranks(c)), None)
    ),
    "pearson": partial(_estimate_from_scores, scorer=compute_identity_scores),
}
