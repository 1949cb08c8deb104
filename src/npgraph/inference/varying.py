"""Graphs that change with a numeric column, such as age, dose or time.

The rows are cut into bins along that column, and each bin is scored by itself, so that changes in
the marginal distributions do not show. The bins' correlations are smoothed by local lines.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from npgraph.core import Array, Edges, Finding, FindingKind, Name, locate_names
from npgraph.core.names import convert_to_names
from npgraph.correlation.matrix import Correlation
from npgraph.data import Dataset
from npgraph.data.columns import parse_dates, read_column
from npgraph.data.containers import convert_to_table
from npgraph.data.side_tables import is_table, join_covariate_table
from npgraph.data.variables import convert_to_frame
from npgraph.estimation.arguments import (
    Compositions,
    CovariateColumns,
    Levels,
    MissingCodes,
    Names,
    Options,
)
from npgraph.estimation.pipeline import (
    build_problem,
    fit_graph,
    prepare_source,
)
from npgraph.estimation.plan import build_plan
from npgraph.estimation.reporting import (
    attach_table_findings,
    report_missing_cells,
    report_row_summary,
    report_table,
)
from npgraph.estimation.sources import require_rows
from npgraph.inference.differences import Hypothesis, ScoreTests
from npgraph.inference.family import choose_pairs, run_family_tests
from npgraph.inference.pooling import PooledFit, average_latents, estimate_latents
from npgraph.inference.splitting import (
    MAX_GROUP_COUNT,
    MIN_ROW_COUNT,
    compute_residual_dof_fraction,
    get_independent_unit_codes,
    split_rows,
)
from npgraph.inference.tests import compute_column_pair_tests
from npgraph.results import Varying
from npgraph.runtime import open_call_context, require_memory, track_progress
from npgraph.selection import FDR

_MAX_DEGREE = 3  # of the polynomial trends that are tested
_DEFAULT_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_MIN_ROWS_PER_BIN, _MIN_ROWS_PER_SUBJECT = 30, 4
_UNDERSMOOTHING = 0.6  # keeps the bias small beside the intervals' width
_MAX_RELEVANT_Q = 0.2


def estimate_varying(
    data: Any,
    by: Name,
    at: Iterable[Any] | None = None,
    *,
    seed: int = 0,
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
) -> Varying:
    """Estimate the graph at several values of a column, and test each edge for change along it.

    A change in the variables' means, variances or other marginal features is no change.

    Parameters
    ----------
    data : DataFrame or array
        One observation a row.
    by : name
        The column of numbers or dates along which the graph may change. Durations are in seconds.
    at : sequence, optional
        The values of ``by`` at which to estimate. By default five of its quantiles.
    seed : int
        For the null distribution, which is simulated.
    level, covariates, compositional, nominal, levels, missing, keep, layer, subject, time, hidden
        As in `estimate`.
    without, n_jobs, progress
        As in `estimate`.

    Returns
    -------
    Varying
    """
    options = locals()
    plan = build_plan(options)
    assert isinstance(plan.selector, FDR)
    with open_call_context(n_jobs, progress):
        data, options, first_date = _add_moderator(data, by, options)
        dataset = require_rows(
            prepare_source(data, options, plan.adaptations - {"selection"}, "covariates")
        )
        assert dataset.covariates is not None
        values = dataset.covariates.values[:, dataset.covariates.names.index(by)]
        ranks = (pd.Series(values).rank().to_numpy() - 0.5) / dataset.n
        members, points = _cut_bins(dataset, ranks, by), _resolve_points(at, values, by, first_date)
        size = 32 * (len(members) + 5) * dataset.d**2
        require_memory(size, f"Varying graphs of {dataset.d:,} variables", "Choose fewer.")
        tables = split_rows(dataset, members)
        latents, kept = estimate_latents(tables, [build_problem(plan, table) for table in tables])
        units, centres = (
            get_independent_unit_codes(dataset),
            np.array([ranks[rows].mean() for rows in members]),
        )
        pooled, sizes = PooledFit.from_latents(latents, plan), np.array([*map(len, members)])
        tests = ScoreTests(
            latents,
            [units[rows] for rows in members],
            pooled.linearisation,
            plan.seed,
            compute_residual_dof_fraction(tables),
        )
        pairs = choose_pairs(tests, pooled.edges, Edges.build_empty())
        result = run_family_tests(tests, pairs, _build_trend_hypothesis(centres, sizes))
        relevance = np.maximum(1 - result.q_values / _MAX_RELEVANT_Q, 1e-3 / len(pairs.weight))
        deviations = pooled.linearisation.compute_deviations(latents, *pairs[:2])
        bandwidth = _choose_bandwidth(centres, sizes, *deviations, relevance)
        positions = np.interp([*points.values()], np.sort(values), np.sort(ranks))
        smoother = _build_smoother(centres, sizes, positions, bandwidth)
        names = tuple(dataset.names[j] for j in kept)
        corrections = (f for one in latents if one.rows for f in report_row_summary(one.rows))
        dataset = dataset.add_findings(*{finding.kind: finding for finding in corrections}.values())
        dataset = dataset.add_findings(
            *report_missing_cells(dataset, dataset.compute_missing_share())
        )
        findings = report_table(dataset, {})
        if untested := [name for name in dataset.names if name not in names]:
            findings.append(Finding(FindingKind.UNTESTED_COLUMNS, columns=untested))
        graphs, problems = {}, {}
        for point, row in track_progress(zip(points, smoother, strict=True), len(points), "Graphs"):
            source = Correlation.from_latent(average_latents(latents, row), names)
            graph, problems[point] = fit_graph(plan, source)
            origin = Finding(
                FindingKind.LOCAL_SMOOTHING, column=by, value=point, effective_size=float(source.n)
            )
            graphs[point] = attach_table_findings(graph, dataset, dataset.n, origin)
        own = Edges.concatenate([graph.links for graph in graphs.values()])
        listed = np.isin(pairs.compute_keys(len(kept)), own.compute_keys(len(kept)))
        listed |= result.is_reported(plan.selector.level)
        first, second, _ = pairs.take(listed)
        columns = {"source": pd.Index(names)[first], "target": pd.Index(names)[second]}
        for point, problem in problems.items():
            columns[f"weight_{point}"] = compute_column_pair_tests(problem, first, second, None)[0]
    columns |= {"p_value": result.p_values[listed], "q_value": result.q_values[listed]}
    edges = pd.DataFrame(columns).sort_values(["q_value", "p_value"], ignore_index=True)
    return Varying(
        result.p_value,
        edges,
        graphs,
        plan.selector.level,
        tuple(findings),
        by,
        bandwidth,
        len(members),
    )


def _add_moderator(data: Any, by: Name, options: Options) -> tuple[Any, dict[str, Any], Any]:
    """Return the table; options with ``by`` as a covariate; and the earliest of any dates.

    Distinct dates also give the rows' order, unless ``time`` does.
    """
    covariates, roles = options["covariates"], [by, options["subject"]]
    if is_table(covariates):
        roles += convert_to_names(options["time"])
        data, covariates = join_covariate_table(
            data, covariates, [r for r in roles if r is not None]
        )
    table = data[0] if isinstance(data, list | tuple) and data and np.ndim(data[0]) == 2 else data
    frame = convert_to_frame(convert_to_table(table, [by]))
    column = frame.iloc[:, locate_names([by], frame.columns.tolist(), "by")[0]]
    read = read_column(by, column)
    if read != "a date" if isinstance(read, str) else read.levels:
        raise ValueError(
            f"by names {by!r}, which holds neither numbers nor dates. For groups, use compare."
        )
    origin = parse_dates(by, column).min().tz_localize(None) if isinstance(read, str) else None
    changes: dict[str, Any] = {
        "covariates": [*(c for c in convert_to_names(covariates) if c not in roles), by]
    }
    if origin is not None and options["time"] is None and column.dropna().is_unique:
        changes["time"] = by
    return data, {**options, **changes}, origin


def _cut_bins(dataset: Dataset, ranks: Array, by: Name) -> list[Array]:
    """Return the rows of about ∛n bins of equal size. Equal values share a bin."""
    most = min(round(dataset.n ** (1 / 3)), dataset.n // _MIN_ROWS_PER_BIN, MAX_GROUP_COUNT)
    subjects, choices = dataset.rows.subjects, []
    for count in range(max(most, 2), 1, -1):
        bins = np.unique((ranks * count).astype(int), return_inverse=True)[1]
        if bins.max() and np.bincount(bins).min() >= MIN_ROW_COUNT:
            choices.append(bins)
    if not choices:
        raise ValueError(
            f"by names {by!r}, which does not split the {dataset.n} rows into two bins of "
            f"{MIN_ROW_COUNT}. Choose a column that varies more, or use estimate."
        )
    if subjects is not None:  # Each subject's mean is removed within each bin.
        cell_counts = [len(np.unique(subjects * most * 2 + bins)) for bins in choices]
        choices = choices[np.argmax(dataset.n >= _MIN_ROWS_PER_SUBJECT * np.array(cell_counts)) :]
    return [np.flatnonzero(choices[0] == code) for code in range(choices[0].max() + 1)]


def _resolve_points(
    at: Iterable[Any] | None, values: Array, by: Name, origin: pd.Timestamp | None
) -> dict[Any, float]:
    """Map each label of a graph to its number. Dates are seconds from ``origin``."""

    def format_value(value: float) -> Any:
        if origin is not None:
            return str(origin + pd.Timedelta(seconds=value)).removesuffix(" 00:00:00")
        return int(value) if value.is_integer() else value

    if at is None:
        distinct = np.unique(values)
        if len(distinct) > len(_DEFAULT_QUANTILES):
            distinct = np.unique(np.quantile(values, _DEFAULT_QUANTILES, method="nearest"))
        if len(distinct) == 1:  # Most rows have one value, so the others supply a second.
            others = values[values != distinct[0]]
            distinct = np.union1d(distinct, np.quantile(others, 0.5, method="nearest"))
        if origin is None:  # Labels of four digits, unless those would merge or leave the range.
            rounded = np.array([float(f"{value:.4g}") for value in distinct])
            is_safe = (
                len({*rounded}) == len({*distinct})
                and np.isin(rounded.clip(values.min(), values.max()), rounded).all()
            )
            distinct = rounded if is_safe else distinct
        return {format_value(value): value for value in distinct.tolist()}
    labels: Sequence[Any] = np.atleast_1d(np.array(at, object)).tolist()
    try:
        numbers = [
            float(one)
            if origin is None
            else (pd.Timestamp(one).tz_localize(None) - origin).total_seconds()
            for one in labels
        ]
    except TypeError, ValueError:
        numbers = []
    if not numbers or not all(values.min() <= number <= values.max() for number in numbers):
        low, high = (format_value(float(limit)) for limit in (values.min(), values.max()))
        raise ValueError(f"at takes values of {by!r} from {low} to {high}; got {labels}.")
    return {format_value(number): number for number in numbers}


def _build_trend_hypothesis(centres: Array, sizes: Array) -> Hypothesis:
    """Return orthogonal polynomials in the bins' centres, against a constant."""
    root = np.sqrt(sizes)[:, None]
    basis = np.linalg.qr(root * legvander(2 * centres - 1, min(_MAX_DEGREE, len(sizes) - 1))).Q
    return Hypothesis(basis[:, 1:] / root, np.ones(root.shape))


def _build_smoother(centres: Array, sizes: Array, positions: Array, bandwidth: float) -> Array:
    """Return positions × bins: the coefficients of a local line with a Gaussian kernel."""
    offsets = centres - positions[:, None]
    weights = sizes / (1e-6 + np.exp(np.minimum(np.square(offsets / bandwidth) / 2, 30)))
    weights /= weights.sum(axis=1, keepdims=True)
    shifts = (weights * offsets).sum(axis=1, keepdims=True)
    spreads = (weights * (offsets - shifts) ** 2).sum(axis=1, keepdims=True)
    return np.asarray(weights * (1 - shifts * (offsets - shifts) / spreads))


def _choose_bandwidth(
    centres: Array, sizes: Array, deviations: Array, variances: Array, relevance: Array
) -> float:
    """Minimise Mallows's Cp over the pairs, weighted by their evidence of change."""

    def compute_risk(bandwidth: float) -> float:
        smoother = _build_smoother(centres, sizes, centres, bandwidth)
        misfits = (np.square(deviations - smoother @ deviations) / variances).sum(axis=0)
        return float(relevance @ (misfits + 2 * np.trace(smoother)))

    return _UNDERSMOOTHING * float(min(np.geomspace(0.7 / len(sizes), 1, 12), key=compute_risk))
