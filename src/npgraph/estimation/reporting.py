"""Collect the findings of a fit from its table, its row corrections, its model and its plan."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from npgraph.core import Edges, Exclusions, Finding, FindingKind, Name
from npgraph.data import Dataset
from npgraph.estimation.plan import FitPlan
from npgraph.estimation.sources import Source
from npgraph.methods import Auto
from npgraph.methods.base import Configurable
from npgraph.methods.problem import EstimationProblem
from npgraph.model.fitting import Model
from npgraph.preprocessing.rows.treatment import RowSummary
from npgraph.results import Graph
from npgraph.results.diagnostics import build_exclusion_findings
from npgraph.selection import FDR
from npgraph.solvers.weights import FORBIDDEN

_MAX_LISTED_PAIRS = 20
_MIN_REPORTED_DESIGN_EFFECT = 1.01
_MIN_REPORTED_INFLATION = 1.1  # of a test's variance, by autocorrelation


def report_table(source: Source, node_exclusions: Exclusions) -> list[Finding]:
    """Report the excluded columns, how the table was read and coded, and its covariates."""
    if not isinstance(source, Dataset):
        return build_exclusion_findings(node_exclusions)
    findings = [*build_exclusion_findings(source.excluded | node_exclusions), *source.findings]
    if (covariates := source.covariates) is not None:
        columns = zip(covariates.is_categorical, covariates.values.T, strict=True)
        counts = [len(np.unique(values)) if is_factor else None for is_factor, values in columns]
        names = list(covariates.names)
        findings.append(Finding(FindingKind.COVARIATES, columns=names, level_counts=counts))
    return findings


def attach_table_findings(
    graph: Graph, dataset: Dataset, n: int, origin: Finding, omitted: Collection[FindingKind] = ()
) -> Graph:
    """Add the table's findings to a graph that was fitted to a matrix derived from it."""
    findings = (
        *(f for f in report_table(dataset, {}) if f.kind not in omitted),
        Finding(FindingKind.CORRELATION_ESTIMATOR, estimator="auto"),
        origin,
        *(f for f in graph.diagnostics.findings if f.kind is not FindingKind.CORRELATION_ESTIMATOR),
    )
    diagnostics = replace(graph.diagnostics, n=n, correlation="auto", findings=findings)
    return replace(graph, diagnostics=diagnostics)


def report_missing_cells(source: Source, share: float | None) -> list[Finding]:
    if not share:
        return []
    count = round(share * source.n * len(source.names))
    return [Finding(FindingKind.MISSING_CELLS, count=count, share=share)]


def report_rows(problem: EstimationProblem) -> list[Finding]:
    """Report dependence between rows, its corrections, and the effective sample size."""
    if not isinstance(dataset := problem.source, Dataset):
        return []
    is_autocorrelated = dataset.rows.block and dataset.d > 1
    if not problem.method.uses_correlation:
        return [Finding(FindingKind.BLOCK_RESAMPLING)] if is_autocorrelated else []
    findings = _report_row_corrections(problem, dataset)
    if is_autocorrelated and not dataset.rows.is_filtered:
        findings.append(Finding(FindingKind.UNCORRECTED_AUTOCORRELATION))
    return findings


def report_row_summary(rows: RowSummary) -> list[Finding]:
    """Report the corrections that were applied to the rows."""
    findings = []
    if rows.filter_order:
        findings.append(Finding(FindingKind.AUTOREGRESSIVE_FILTER, order=int(rows.filter_order)))
    if rows.is_rescaled:
        findings.append(Finding(FindingKind.ROW_RESCALING))
    if rows.design_effect > _MIN_REPORTED_DESIGN_EFFECT:
        findings.append(Finding(FindingKind.ROW_CLUSTERS, design_effect=float(rows.design_effect)))
    return findings


def _report_row_corrections(problem: EstimationProblem, dataset: Dataset) -> list[Finding]:
    if (rows := problem.latent.rows) is None:
        return []
    findings = report_row_summary(rows)
    if not findings and dataset.rows.subjects is None:
        inflation = 1 if rows.spectra is None else np.square(rows.spectra).sum(axis=1).mean()
        if inflation <= _MIN_REPORTED_INFLATION:
            return []
        findings.append(Finding(FindingKind.AUTOCORRELATED_COLUMNS))
    if round(rows.effective_size) == dataset.n:
        return findings
    sizes = {"row_count": dataset.n, "effective_size": float(rows.effective_size)}
    return [*findings, Finding(FindingKind.EFFECTIVE_SAMPLE_SIZE, **sizes)]


def report_procedure(
    correlation: str | None,
    method: Configurable,
    selector: Configurable | None,
    has_model: bool = False,
) -> list[Finding]:
    """Report the steps that decided the edges, in order."""
    findings = []
    if correlation:
        findings.append(Finding(FindingKind.CORRELATION_ESTIMATOR, estimator=correlation))
    is_tested = has_model and isinstance(selector, FDR)
    if not isinstance(method, Auto):
        kind = FindingKind.CANDIDATE_METHOD if is_tested else FindingKind.EDGE_METHOD
        findings.append(_report_component(kind, method))
    if is_tested:
        findings.append(Finding(FindingKind.REGRESSION_MODEL))
    if selector:
        findings.append(_report_component(FindingKind.SELECTOR, selector))
    if has_model and not is_tested:
        findings.append(Finding(FindingKind.REFITTED_WEIGHTS))
    return findings


def _report_component(kind: FindingKind, component: Configurable) -> Finding:
    text, references = component.describe()
    return Finding(kind, text=text, references=list(references))


def report_options(plan: FitPlan, names: tuple[Name, ...]) -> list[Finding]:
    """Report the options that change the result, and that no method or selector describes."""
    findings = (
        _report_prior(plan.prior.resolve_indices(names), names)
        if plan.prior.list_arguments()
        else []
    )
    if getattr(plan.method, "penalize_diagonal", False):
        findings.append(Finding(FindingKind.PENALISED_DIAGONAL))
    if plan.without:
        findings.append(Finding(FindingKind.DISABLED_ADAPTATIONS, adaptations=list(plan.without)))
    if plan.selector.needs_rows if plan.selector else plan.method.default_selector:
        findings.append(Finding(FindingKind.RANDOM_SEED, seed=plan.seed))
    return findings


def _report_prior(prior: Edges, names: tuple[Name, ...]) -> list[Finding]:
    is_required, is_forbidden = prior.weight == 0, prior.weight >= FORBIDDEN
    masks = {
        FindingKind.REQUIRED_EDGES: is_required,
        FindingKind.FORBIDDEN_EDGES: is_forbidden,
        FindingKind.WEIGHTED_EDGES: ~(is_required | is_forbidden),
    }
    findings = []
    for kind, mask in masks.items():
        listed = zip(*prior.take(np.flatnonzero(mask)[:_MAX_LISTED_PAIRS]), strict=True)
        width = 3 if kind is FindingKind.WEIGHTED_EDGES else 2
        if pairs := [[names[j], names[k], float(weight)][:width] for j, k, weight in listed]:
            findings.append(Finding(kind, pairs=pairs, count=int(mask.sum())))
    return findings


def report_factors(problem: EstimationProblem) -> list[Finding]:
    count = problem.tests.variable_loadings.shape[1]
    if problem.hidden:
        return [Finding(FindingKind.HIDDEN_FACTORS, count=count)]
    return [Finding(FindingKind.COMMON_FACTORS, count=count)] if count else []


def report_categories(problem: EstimationProblem) -> list[Finding]:
    if not isinstance(dataset := problem.source, Dataset) or not problem.method.uses_correlation:
        return []
    names = [dataset.names[j] for j in problem.nominal_indices]
    return [Finding(FindingKind.UNSIGNED_EDGES, columns=names)] if names else []


def compute_variance_components(model: Model) -> dict[str, float]:
    """Return `Diagnostics.variance_components`."""
    prior, n = model.sparse_prior, model.dense_prior.n
    sparse = prior.variances.sum() / max(prior.retentions.sum(), 1)
    ridge, components = model.variances
    return {
        "sparse": float(sparse / n),
        "dense": float(ridge / n),
        "components": float(components / n),
    }
