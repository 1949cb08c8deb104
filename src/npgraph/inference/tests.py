"""A test and an interval for the partial correlation of any pair."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any, Literal

import numpy as np
import pandas as pd

from npgraph.core import Array, Edges, Finding, FindingKind, Name, check_number
from npgraph.correlation.kinds import Kind
from npgraph.data import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.estimation.arguments import Compositions, CovariateColumns, Levels, MissingCodes, Names
from npgraph.estimation.pipeline import build_problem, prepare_source
from npgraph.estimation.plan import build_plan
from npgraph.estimation.prior import Pairs, locate_pairs
from npgraph.estimation.reporting import report_categories, report_rows
from npgraph.estimation.sources import warn_of_changes
from npgraph.methods.problem import EstimationProblem
from npgraph.model.testing import compute_copy_tests, compute_p_values, compute_q_values
from npgraph.preprocessing.ties import find_tied_columns
from npgraph.results.diagnostics import build_exclusion_findings
from npgraph.runtime import (
    map_threads,
    open_call_context,
    require_memory,
    split_range,
    track_progress,
)

_BIASED_BY_TIES = ("spearman", "kendall", "scores", "winsorized", "pearson")
_PAIRS_PER_BLOCK = 2**18


def edge_tests(
    data: Any,
    pairs: Pairs | None = None,
    *,
    confidence: float = 0.95,
    correlation: Kind = "auto",
    covariates: CovariateColumns = None,
    compositional: Compositions = None,
    nominal: Names = None,
    levels: Levels = None,
    missing: MissingCodes = None,
    keep: Names = None,
    layer: str | None = None,
    subject: Name | None = None,
    time: Names = None,
    selected_on: Names = None,
    hidden: int | Literal["auto"] = 0,
    without: Iterable[str] | str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Test whether pairs of variables are independent given all the others.

    Valid with more variables than rows, provided that the graph is sparse.

    Parameters
    ----------
    pairs : pairs of names, or a DataFrame whose first two columns hold them, optional
        By default every pair. q-values adjust for the pairs tested, so choose them before looking
        at the data.
    confidence : float
        The intervals' coverage.
    correlation, covariates, compositional, nominal, levels, missing, keep, subject, time, hidden
        As in `estimate`.
    layer, selected_on, without, n_jobs, progress
        As in `estimate`.

    Returns
    -------
    DataFrame
        ``source``, ``target``, ``weight`` (the unshrunken partial correlation), ``low``, ``high``,
        ``p_value`` and ``q_value``, the most significant first. For every pair these are the
        numbers of `estimate`; for named ``pairs``, ``q_value`` adjusts for those alone.
    """
    options = locals()
    check_number("confidence", confidence, 0, 1, strict=True)
    plan = build_plan(options)
    with open_call_context(n_jobs, progress):
        source = prepare_source(data, options, plan.single_fit_adaptations, plan.category_role)
        first, second = _resolve_pairs(pairs, source.names)
        problem = build_problem(plan, source)
        weight, low, high, z = compute_column_pair_tests(problem, first, second, confidence)
        q_values = compute_q_values(compute_p_values(z), len(z))
        if pairs is None and problem.source.d > 1:
            _copy_candidate_q_values(problem, q_values)
        findings = report_rows(problem) + report_categories(problem) + _report_ties(problem)
        order = np.argsort(-np.abs(z))
        ordered = map_threads(itemgetter(order), [first, second, weight, low, high, z, q_values])
    warn_of_changes(
        source, *build_exclusion_findings(problem.nodes.collect_exclusions()), *findings
    )
    first, second, weight, low, high, z, q_values = ordered
    labels, p_values = pd.Index(source.names), compute_p_values(z)
    columns = {
        "source": labels[first],
        "target": labels[second],
        "weight": weight,
        "low": low,
        "high": high,
        "p_value": p_values,
        "q_value": q_values,
    }
    return pd.DataFrame(columns, copy=False)


def _copy_candidate_q_values(problem: EstimationProblem, q_values: Array) -> None:
    """Give the model's candidates the q-values that decide the graph, which weigh prior odds."""
    pairs, _, candidate_q_values = problem.tests.candidates
    (first, second, _), d = pairs.renumber_nodes(problem.nodes.kept), len(problem.nodes.names)
    q_values[first * (2 * d - first - 1) // 2 + second - first - 1] = candidate_q_values


def _resolve_pairs(pairs: Pairs | None, names: tuple[Name, ...]) -> tuple[Array, ...]:
    d = len(names)
    if pairs is not None:
        return np.divmod(np.unique(locate_pairs(pairs, names, "pairs").compute_keys(d)), d)
    require_memory(150 * d**2, f"Testing all pairs of {d:,} variables", "Name them with pairs=.")
    return np.triu_indices(d, 1)


def compute_column_pair_tests(
    problem: EstimationProblem, first: Array, second: Array, confidence: float | None
) -> Array:
    """Return rows of weights, lower and upper limits, and z. A copy uses its original's tests."""
    d, nodes = len(problem.nodes.names), problem.nodes
    node_indices, signs, match_z = np.full(d, -1), np.ones(d), np.zeros(d)
    match_z[list(nodes.match_z)] = list(nodes.match_z.values())
    node_indices[nodes.kept] = np.arange(len(nodes.kept))
    for copy, (original, direction) in nodes.copies.items():
        node_indices[copy], signs[copy] = node_indices[original], direction
    pairs = Edges(first, second, first).renumber_nodes(node_indices)
    results = np.repeat([[0.0], [-1.0], [1.0], [0.0]], len(first), axis=1)
    is_copy = (pairs.first == pairs.second) & (pairs.first >= 0)
    z = np.maximum(match_z[first[is_copy]], match_z[second[is_copy]])
    results[:, is_copy] = compute_copy_tests(
        np.ones(len(z)), z, problem.latent.noise.n, confidence or 0
    )
    if (testable := np.flatnonzero(~is_copy & (pairs.first >= 0))).size:
        tests = problem.tests
        for part in track_progress(
            split_range(len(testable), _PAIRS_PER_BLOCK), None, "Testing pairs"
        ):
            results[:, testable[part]] = tests.compute_pair_tests(
                *pairs.take(testable[part])[:2], confidence
            )
    flipped = np.flatnonzero(
        (signs[first] != signs[second]) & ~pairs.find_incident_edges(problem.nominal_indices)
    )
    results[:, flipped] = -results[:, flipped][[0, 2, 1, 3]]
    return results


def _report_ties(problem: EstimationProblem) -> list[Finding]:
    dataset, kind = problem.source, problem.kind
    if not isinstance(dataset, Dataset) or kind not in _BIASED_BY_TIES:
        return []
    dataset = dataset.select_numeric_columns()
    for block in dataset.split_columns():
        if (tied := find_tied_columns(compute_ranks(dataset.read_columns(block)))).size:
            name = dataset.names[block][tied[0]]
            return [Finding(FindingKind.TIE_BIAS, column=name, estimator=kind)]
    return []
