"""The graphs of a series: from one time to the next, at the same time, and between subjects."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from npgraph.core import ExclusionReason, Finding, FindingKind, Name
from npgraph.correlation.kinds import estimate_latent_correlation
from npgraph.correlation.lags import (
    LaggedCorrelation,
    estimate_lagged_correlation,
    needs_higher_order_filter,
)
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.matrix import Correlation
from npgraph.correlation.noise import SamplingNoise
from npgraph.data import Dataset, find_nodes
from npgraph.data.columns import read_dates
from npgraph.data.rows import RowStructure
from npgraph.estimation import reporting
from npgraph.estimation.arguments import Compositions, CovariateColumns, Levels, MissingCodes, Names
from npgraph.estimation.pipeline import fit_graph, prepare_source
from npgraph.estimation.plan import FitPlan, build_plan
from npgraph.estimation.sources import require_rows
from npgraph.inference.subjects import estimate_subject_graphs
from npgraph.linalg.operator import DenseOperator
from npgraph.methods import Auto
from npgraph.model.temporal import TemporalFit, fit_temporal_model
from npgraph.preprocessing.covariates import TREND_TERM_COUNT
from npgraph.preprocessing.scoring import compute_default_scores
from npgraph.results import Diagnostics, Graph, Lagged
from npgraph.results.diagnostics import WeightType
from npgraph.runtime import open_call_context, require_memory
from npgraph.selection import FDR

_MIN_SUBJECT_COUNT = 6
_MIN_BETWEEN_SHARE = 0.05  # of the variance of subjects' means
_MIN_ROWS_PER_TREND_TERM = 5
_WITHIN_SUBJECT_KINDS = (
    FindingKind.WITHIN_SUBJECTS,
    FindingKind.DETRENDING,
    FindingKind.PREWHITENING,
)


def estimate_lagged(
    data: Any,
    *,
    level: float | None = None,
    covariates: CovariateColumns = None,
    compositional: Compositions = None,
    nominal: Names = None,
    levels: Levels = None,
    missing: MissingCodes = None,
    keep: Names = None,
    layer: str | None = None,
    subject: Name | None = None,
    time: Names = None,
    hidden: int | Literal["auto"] = 0,
    without: Iterable[str] | str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Lagged:
    """Estimate the temporal, contemporaneous and between-subjects graphs of time series.

    This is a first-order vector autoregression on ranks, common to the subjects. Rows are in time
    order unless ``time`` gives it, and are never paired across subjects or a gap.

    Parameters
    ----------
    data : DataFrame or array, or a list with one for each subject
    level, covariates, compositional, nominal, levels, missing, keep, subject, time, hidden
        As in `estimate`.
    layer, without, n_jobs, progress
        As in `estimate`.

    Returns
    -------
    Lagged
    """
    options = locals() | {"keep_blank_rows": True}  # A blank row is a gap in the series.
    plan = build_plan(options)
    assert isinstance(plan.selector, FDR)
    with open_call_context(n_jobs, progress):
        row_adaptations = plan.adaptations & {"subjects", "scale"}
        source = require_rows(prepare_source(data, options, row_adaptations, "covariates"))
        if source.rows.steps is None and isinstance(data, pd.DataFrame):
            _reject_descending_dates(data, source)
        nodes = find_nodes(source)
        dataset = replace(
            source.take_columns(nodes.kept),
            excluded={**source.excluded, **nodes.collect_exclusions()},
        )
        if not dataset.d:
            raise ValueError("data has no column that varies.")
        require_memory(400 * dataset.d**2, f"Lags of {dataset.d:,} variables", "Choose fewer.")
        if "order" in plan.adaptations:
            dataset = _configure_serial_corrections(dataset)
        lags, adaptations = estimate_lagged_correlation(dataset), plan.adaptations
        fit = fit_temporal_model(
            lags.latent, None if "factors" in adaptations else 0, "odds" in adaptations
        )
        contemporaneous, _ = fit_graph(plan, Correlation.from_latent(fit.residual, dataset.names))
        between = _estimate_between_subjects_graph(dataset, lags, plan)
        origin = Finding(FindingKind.LAGGED_RESIDUALS)
        pooled = Lagged(
            _build_temporal_graph(fit, dataset, lags, plan),
            reporting.attach_table_findings(contemporaneous, dataset, lags.pair_count, origin),
            between,
        )
        return replace(pooled, subjects=estimate_subject_graphs(pooled, lags, dataset.rows, plan))


def _configure_serial_corrections(dataset: Dataset) -> Dataset:
    """Detrend each series, and prewhiten series whose autoregressive order exceeds 1."""
    if dataset.n >= _MIN_ROWS_PER_TREND_TERM * TREND_TERM_COUNT:
        dataset = replace(dataset, rows=replace(dataset.rows, is_detrended=True)).add_findings(
            Finding(FindingKind.DETRENDING)
        )
    if not needs_higher_order_filter(dataset):
        return dataset
    return replace(dataset, rows=replace(dataset.rows, is_filtered=True)).add_findings(
        Finding(FindingKind.PREWHITENING)
    )


def _reject_descending_dates(frame: pd.DataFrame, dataset: Dataset) -> None:
    """Reject dates in descending order, which would reverse every temporal edge."""
    dates = {
        f"column {name!r}": frame[name]
        for name, reason in dataset.excluded.items()
        if reason is ExclusionReason.DATE
    }
    index = pd.Series(frame.index)
    if not isinstance(frame.index, pd.RangeIndex) and index.dtype.kind in "MO":
        dates["the index"] = index
    for location, column in dates.items():
        try:
            is_backward = np.mean(np.diff(read_dates(location, column)) < 0) > 0.5
        except ValueError:  # The values are not dates, or are ambiguous.
            continue
        if is_backward:
            raise ValueError(
                f"The dates in {location} run backwards. Sort the rows, oldest first, or name the "
                "column of dates as time."
            )


def _build_temporal_graph(
    fit: TemporalFit, dataset: Dataset, lags: LaggedCorrelation, plan: FitPlan
) -> Graph:
    assert isinstance(plan.selector, FDR)
    rows = lags.latent.rows
    assert rows is not None
    missing = dataset.compute_missing_share()
    findings = (
        *reporting.report_table(dataset, {}),
        *reporting.report_missing_cells(dataset, missing),
        *[Finding(FindingKind.ROW_RESCALING)] * rows.is_rescaled,
        Finding(FindingKind.LAGGED_PREDICTORS, pair_count=int(lags.pair_count)),
        *reporting.report_procedure("auto", Auto(), plan.selector, has_model=True),
        *reporting.report_options(plan, dataset.names),
    )
    diagnostics = Diagnostics(
        "lagged regression",
        lags.pair_count,
        "auto",
        plan.selector.name,
        plan.collect_settings(),
        findings=findings,
        weight=WeightType.SLOPE.value,
        missing=missing,
        effective_sample_size=rows.effective_size,
        filter_order=rows.filter_order,
        variance_components=reporting.compute_variance_components(fit.model),
    )
    # After prewhitening, a self-loop reflects only the filter's estimation error.
    is_loop = fit.pairs.first == fit.pairs.second
    is_edge = (fit.q_values <= plan.selector.level) & ~(is_loop & dataset.rows.is_filtered)
    _, low, high, z = fit.tests.take(is_edge)
    evidence = {"low": low, "high": high, "z": z, "q_value": fit.q_values[is_edge]}
    edges = fit.pairs.take(is_edge)
    return Graph(dataset.names, edges, diagnostics, evidence=evidence, unexplained=fit.unexplained)


def _estimate_between_subjects_graph(
    dataset: Dataset, lags: LaggedCorrelation, plan: FitPlan
) -> Graph | None:
    """Fit the graph of the subjects' means, less their within-subject sampling covariance."""
    if dataset.rows.subjects is None:
        return None
    subjects = np.unique(dataset.rows.subjects, return_inverse=True)[1]
    if (subject_count := subjects.max() + 1) < _MIN_SUBJECT_COUNT:
        return None
    scored, _ = compute_default_scores(replace(dataset, rows=RowStructure()))
    is_observed = np.ones(scored.scores.shape) if scored.observed is None else scored.observed
    sizes, sums = (
        np.array([np.bincount(subjects, row) for row in part])
        for part in (is_observed, scored.scores)
    )
    means = np.where(sizes > 0, sums / np.maximum(sizes, 1), np.nan)
    between_shares = np.maximum(
        np.nansum(sizes * means**2, axis=1), 1e-9
    )  # as a share of all the variance
    noise_ratios = (
        np.maximum(1 - between_shares, 0) / between_shares / (1 - lags.mean_covariance.diagonal())
    )
    noise_covariance = lags.mean_covariance * np.sqrt(np.outer(noise_ratios, noise_ratios))
    noise_covariance *= np.outer(
        *[np.sqrt(np.minimum(1, (1 - _MIN_BETWEEN_SHARE) / noise_covariance.diagonal().clip(1e-9)))]
        * 2
    )
    latent = estimate_latent_correlation(Dataset(means.T, dataset.names), "auto")
    signal_shares = 1 - noise_covariance.diagonal()
    matrix = (
        (latent.operator.to_dense() - noise_covariance)
        / np.sqrt(np.outer(signal_shares, signal_shares))
    ).clip(-0.999, 0.999)
    np.fill_diagonal(matrix, 1)
    noise = SamplingNoise(int(subject_count), latent.noise.reliability * signal_shares)
    graph, _ = fit_graph(
        plan,
        Correlation.from_latent(LatentCorrelation(DenseOperator(matrix), noise), dataset.names),
    )
    return reporting.attach_table_findings(
        graph,
        dataset,
        int(subject_count),
        Finding(FindingKind.SUBJECT_MEANS),
        _WITHIN_SUBJECT_KINDS,
    )
