"""Which model suits a table: Gaussian, nonparanormal or forest, by held-out log-likelihood."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import Array, DiscreteDataWarning, Name, check_count
from npgraph.data import Dataset, find_nodes
from npgraph.data.resampling import Folds
from npgraph.data.rows import RowStructure
from npgraph.density.gaussian import LatentNormal
from npgraph.density.marginals import Marginals
from npgraph.density.models import fit_forest, fit_nonparanormal, require_density_memory
from npgraph.estimation.arguments import Levels, MissingCodes, Names
from npgraph.estimation.pipeline import prepare_source
from npgraph.estimation.plan import FitPlan, build_plan
from npgraph.estimation.sources import load_source, require_rows, warn_of_changes
from npgraph.methods import Forest, Method
from npgraph.results.diagnostics import build_exclusion_findings
from npgraph.runtime import open_call_context
from npgraph.selection import Selector

_MODELS = ("gaussian", "nonparanormal", "forest")


def compare_models(
    data: Any,
    *,
    folds: int = 5,
    method: str | Method = "auto",
    select: str | Selector | None = None,
    nominal: Names = None,
    levels: Levels = None,
    missing: MissingCodes = None,
    keep: Names = None,
    layer: str | None = None,
    subject: Name | None = None,
    time: Names = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Score the Gaussian, nonparanormal and forest models on rows that they were not fitted to.

    Parameters
    ----------
    folds : int
        Each row is held out once.
    method, select, nominal, levels, missing, keep, layer, subject, time, seed, n_jobs, progress
        As in `estimate`.

    Returns
    -------
    DataFrame
        Indexed by ``model``, the best first: ``log_likelihood`` a row, in nats, with its
        ``standard_error``; its ``difference`` from the best, with the paired ``difference_error``,
        which is the one to judge a difference by; and the mean ``n_edges``.
    """
    options = locals()
    plan, folds = build_plan(options), check_count("folds", folds, 2)
    with open_call_context(n_jobs, progress):
        dataset = require_rows(load_source(data, options, "subjects" in plan.adaptations))
        require_density_memory(dataset, "Compare the models on fewer columns (--columns).")
        allowed = plan.adaptations - {"order", "scale", "counts"}
        dataset = require_rows(prepare_source(dataset, options, allowed))
        units = dataset.resampling_units
        dataset = replace(
            dataset, rows=RowStructure()
        )  # The densities are of the rows as they are.
        dataset = dataset.take_columns((nodes := find_nodes(dataset)).kept)
        if dataset.n < 3 * folds or not dataset.d:
            raise ValueError(f"{folds} folds need {3 * folds} rows, and a column that varies.")
        splits = Folds(dataset.n, folds, plan.seed, units=units)
        results = list(splits.map(_score_held_out_rows, dataset, plan, "Folds"))
    warn_of_changes(dataset, *build_exclusion_findings(nodes.collect_exclusions()))
    _warn_if_discrete(dataset)
    scores = np.empty((len(_MODELS), dataset.n))
    for fold, (held_out, _) in enumerate(results):
        scores[:, np.delete(np.arange(dataset.n), splits.get_rows(fold))] = held_out
    differences = scores - scores[scores.mean(axis=1).argmax()]
    columns = {
        "log_likelihood": scores.mean(axis=1),
        "standard_error": _compute_standard_errors(scores, units),
        "difference": differences.mean(axis=1),
        "difference_error": _compute_standard_errors(differences, units),
        "n_edges": np.mean([sizes for _, sizes in results], axis=0),
    }
    table = pd.DataFrame(columns, index=pd.Index(_MODELS, name="model"))
    return table.sort_values("log_likelihood", ascending=False)


def _compute_standard_errors(scores: Array, units: Array | None) -> Array:
    """Return the standard error of each model's mean, clustered by ``units``."""
    residuals = scores - scores.mean(axis=1, keepdims=True)
    totals = residuals
    if units is not None:
        totals = np.array([np.bincount(units, row) for row in residuals])
    return totals.std(axis=1, ddof=1) * np.sqrt(totals.shape[1]) / scores.shape[1]


def _score_held_out_rows(dataset: Dataset, rows: Array, plan: FitPlan) -> tuple[Array, list[int]]:
    training, held_out = dataset.take_rows(rows), np.delete(dataset.values, rows, axis=0)
    marginals = Marginals.fit(training)
    nonparanormal = fit_nonparanormal(plan, training, marginals)
    forest = fit_forest(Forest(), {"seed": plan.seed}, training, marginals)
    graph, latent = LatentNormal.fit(replace(plan, kind="pearson"), training)
    means, deviations = marginals.compute_moments()
    gaussian = latent.compute_log_density((held_out - means) / deviations)
    gaussian -= ~np.isnan(held_out) @ np.log(deviations)
    densities = [model.compute_log_density(held_out) for model in (nonparanormal, forest)]
    scores = np.array([gaussian, *densities])
    return scores, [graph.n_edges, nonparanormal.graph.n_edges, forest.graph.n_edges]


def _warn_if_discrete(dataset: Dataset) -> None:
    for name, column in zip(dataset.names, dataset.values.T, strict=True):
        counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
        if counts.max() > max(3, 0.1 * counts.sum()):
            message = (
                f"Column {name!r} is discrete, so it has no density. The nonparanormal and forest "
                "scores remain comparable with each other, but not with the Gaussian one."
            )
            warnings.warn(message, DiscreteDataWarning, stacklevel=4)
            return
