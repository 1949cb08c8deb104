"""Whether the graphs of two or more groups differ, and in which edges."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from npgraph.core import Array, Edges, Finding, FindingKind, Name, check_count
from npgraph.core.names import convert_to_names
from npgraph.correlation.kinds import Kind
from npgraph.data import Dataset
from npgraph.data.dataset import Covariates
from npgraph.estimation.arguments import Compositions, CovariateColumns, Levels, MissingCodes, Names
from npgraph.estimation.pipeline import (
    fit_graph,
    prepare_source,
)
from npgraph.estimation.plan import FitPlan, build_plan
from npgraph.estimation.reporting import report_table
from npgraph.estimation.sources import load_source, require_rows
from npgraph.inference.differences import Hypothesis, ScoreTests
from npgraph.inference.family import choose_pairs, run_family_tests
from npgraph.inference.joint import estimate_joint_graphs
from npgraph.inference.permutation import run_permutation_test
from npgraph.inference.pooling import PooledFit, estimate_latents
from npgraph.inference.splitting import (
    MAX_GROUP_COUNT,
    MIN_ROW_COUNT,
    compute_residual_dof_fraction,
    get_independent_unit_codes,
    split_rows,
)
from npgraph.inference.tests import compute_column_pair_tests
from npgraph.methods import Method
from npgraph.methods.problem import EstimationProblem
from npgraph.model.testing import compute_q_values
from npgraph.results import Comparison, Graph
from npgraph.results.studies import format_label
from npgraph.runtime import get_thread_count, open_call_context, require_memory, track_progress
from npgraph.selection import FDR, Selector

_DEFAULT_PERMUTATION_COUNT = 999
_MIN_PAIRED_SHARE = 0.25  # of the units. A few blocks of rows span the groups' boundaries.
_CERTAIN_Q = 0.01


def compare(
    data: Any,
    by: Names,
    *,
    method: str | Method = "auto",
    select: str | Selector | None = None,
    correlation: Kind = "auto",
    permutations: int | None = None,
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
) -> Comparison:
    """Test whether the graphs of two or more groups differ, as a whole and edge by edge.

    The groups may differ in size and in their marginal distributions. They are paired if
    ``subject`` spans them.

    Parameters
    ----------
    data : DataFrame or array
        One observation a row.
    by : name or list of names
        The columns that say which group each row is in. Two are also tested for an interaction.
    method, select, correlation
        As in `estimate`. With any but the defaults, the groups' graphs are compared by permutation.
    permutations : int, optional
        The number of permutations, 999 by default. Giving it selects the permutation test.
    seed : int
        For the null distribution, which is simulated.
    level, covariates, compositional, nominal, levels, missing, keep, layer, subject, time, hidden
        As in `estimate`.
    without, n_jobs, progress
        As in `estimate`.

    Returns
    -------
    Comparison
    """
    options, names = locals(), tuple(convert_to_names(by))
    plan = build_plan(options)
    if not names or len(set(names)) < len(names):
        raise ValueError(f"by takes the names of one or more distinct columns; got {by!r}.")
    if permutations is not None:
        check_count("permutations", permutations, 19)
    elif plan.method.name != "auto" or plan.kind:
        permutations = _DEFAULT_PERMUTATION_COUNT
    with open_call_context(n_jobs, progress):
        checked = require_rows(load_source(data, options, "subjects" in plan.adaptations, names))
        dataset = require_rows(
            prepare_source(checked, options, plan.adaptations - {"selection"}, "covariates")
        )
        dataset, members = _find_groups(dataset, names)
        size = 32 * (len(members) + 3) * dataset.d**2
        require_memory(size, f"Comparing {dataset.d:,} variables", "Choose fewer.")
        return _GroupedTable(
            plan, dataset, members, names, permutations, get_thread_count()
        ).compare_groups()


def _find_groups(dataset: Dataset, by: tuple[Name, ...]) -> tuple[Dataset, dict[Any, Array]]:
    """Return the table without its last covariates, which are ``by``, and each group's rows."""
    given, count = dataset.covariates, len(by)
    assert given is not None
    indices = [[*map(str, given.names)].index(str(name)) for name in by]
    rest = [j for j in range(len(given.names)) if j not in indices]
    kinds, names = tuple(given.is_categorical[j] for j in rest), tuple(given.names[j] for j in rest)
    others = Covariates(given.values[:, rest], kinds, names) if rest else None
    cells, codes = np.unique(given.values[:, indices].astype(int), axis=0, return_inverse=True)
    subject = repr(by[0] if count == 1 else [*by])
    if not 2 <= len(cells) <= MAX_GROUP_COUNT:
        raise ValueError(
            f"by names {subject}, which has {len(cells)} group(s); give 2 to {MAX_GROUP_COUNT}. "
            "For a column of numbers, use estimate_varying."
        )
    members = {}
    for code, cell in enumerate(cells):
        parts = [dataset.levels[given.names[j]][k] for j, k in zip(indices, cell, strict=True)]
        label = parts[0] if count == 1 else tuple(parts)
        members[label] = rows = np.flatnonzero(codes == code)
        if len(rows) < MIN_ROW_COUNT:
            raise ValueError(
                f"Group {label!r} of {subject} has {len(rows)} row(s), and needs "
                f"{MIN_ROW_COUNT}. Leave it out, or join it to another."
            )
    ordered = {label: members[label] for label in sorted(members, key=format_label)}
    return replace(dataset, covariates=others), ordered


@dataclass(frozen=True, eq=False)
class _GroupedTable:
    """A checked table and its groups. A result keeps it, for `Comparison.compare_pair`."""

    plan: FitPlan
    dataset: Dataset
    members: Mapping[Any, Array]
    by: tuple[Name, ...]
    permutation_count: int | None
    thread_count: int | None

    def compare_pair(self, first: Any, second: Any) -> Comparison:
        members = {key: self.members[key] for key in (first, second)}
        with open_call_context(self.thread_count):
            return replace(self, members=members).compare_groups()

    def compare_groups(self) -> Comparison:
        plan, names = self.plan, pd.Index(self.dataset.names)
        tables = split_rows(self.dataset, [*self.members.values()])
        fits = track_progress((fit_graph(plan, table) for table in tables), len(tables), "Groups")
        group_graphs, problems = map(list, zip(*fits, strict=True))
        graphs = dict(zip(self.members, group_graphs, strict=True))
        every_unit = get_independent_unit_codes(self.dataset)
        units = [every_unit[rows] for rows in self.members.values()]
        level = plan.selector.level if isinstance(plan.selector, FDR) else FDR().level
        if self.permutation_count is None:
            found = self._run_score_tests(tables, units, problems, graphs, level)
        else:
            for label, problem in zip(graphs, problems, strict=True):
                for j, reason in problem.nodes.isolated.items():
                    if not all(j in other.nodes.isolated for other in problems):
                        raise ValueError(
                            f"Column {names[j]!r} is {reason} in group {label!r}, so that group's "
                            "rows cannot be permuted. Leave it out, or use the default test."
                        )
            found = self._run_permutation_tests(graphs, self.permutation_count)
        pairs, weights, strengths, strength_p_values, columns, fields = found
        suffixes = [*map(format_label, graphs)]
        edges = {"source": names[pairs.first], "target": names[pairs.second]}
        edges |= {f"weight_{suffix}": row for suffix, row in zip(suffixes, weights, strict=True)}
        if len(graphs) == 2:
            edges["difference"] = weights[0] - weights[1]
        nodes = {f"strength_{suffix}": row for suffix, row in zip(suffixes, strengths, strict=True)}
        nodes["p_value"] = strength_p_values[:-1]
        nodes["q_value"] = compute_q_values(strength_p_values[:-1], len(names))
        findings = report_table(self.dataset, {})
        unit_counts = np.unique(np.concatenate([*map(np.unique, units)]), return_counts=True)[1]
        if (unit_counts > 1).mean() > _MIN_PAIRED_SHARE:
            findings.append(Finding(FindingKind.PAIRED_GROUPS))
        if untested := fields.pop("untested", None):
            findings.append(Finding(FindingKind.UNTESTED_COLUMNS, columns=untested))
        return Comparison(
            edges=pd.DataFrame(edges | columns).sort_values(
                ["q_value", "p_value"], ignore_index=True
            ),
            graphs=graphs,
            level=level,
            findings=tuple(findings),
            by=self.by[0] if len(self.by) == 1 else self.by,
            nodes=pd.DataFrame(nodes, names.rename("name")),
            strength_p_value=float(strength_p_values[-1]),
            permutation_count=self.permutation_count,
            pair_source=self.compare_pair,
            **fields,
        )

    def _run_permutation_tests(self, graphs: Mapping[Any, Graph], count: int) -> _GroupTestResult:
        rows, d = np.concatenate([*self.members.values()]), self.dataset.d
        sizes = np.cumsum([*map(len, self.members.values())])
        pairs = Edges.concatenate([graph.links for graph in graphs.values()]).drop_duplicates(d)
        result, strength_p_values = run_permutation_test(
            self.plan,
            self.dataset.take_rows(rows),
            np.split(np.arange(len(rows)), sizes[:-1]),
            get_independent_unit_codes(self.dataset)[rows],
            pairs,
            count,
        )
        matrices = [graph.weights.toarray() for graph in graphs.values()]
        return _GroupTestResult(
            pairs,
            np.array([matrix[pairs.first, pairs.second] for matrix in matrices]),
            np.abs(matrices).sum(axis=1),
            strength_p_values,
            {"p_value": result.p_values, "q_value": result.q_values},
            {"p_value": result.p_value},
        )

    def _run_score_tests(
        self,
        tables: list[Dataset],
        units: list[Array],
        problems: list[EstimationProblem],
        graphs: Mapping[Any, Graph],
        level: float,
    ) -> _GroupTestResult:
        (latents, kept), d, count = estimate_latents(tables, problems), self.dataset.d, len(tables)
        pooled = PooledFit.from_latents(latents, self.plan)
        tests = ScoreTests(
            latents,
            units,
            pooled.linearisation,
            self.plan.seed,
            compute_residual_dof_fraction(tables),
        )
        own = Edges.concatenate([graph.links.restrict_to(kept, d) for graph in graphs.values()])
        pairs, equality = (
            choose_pairs(tests, pooled.edges, own),
            Hypothesis(np.eye(count), np.ones((count, 1))),
        )
        results = {"": run_family_tests(tests, pairs, equality)}
        if (interaction := self._build_interaction()) is not None:
            results["interaction_"] = run_family_tests(tests, pairs, interaction)
        is_reported = np.isin(pairs.compute_keys(len(kept)), own.compute_keys(len(kept)))
        is_reported |= np.any([result.is_reported(level) for result in results.values()], axis=0)
        listed, columns = pairs.take(is_reported), {}
        estimates = np.array(
            [
                compute_column_pair_tests(
                    problem, *listed.renumber_nodes(kept)[:2], 0.95 if count == 2 else None
                )
                for problem in problems
            ]
        )
        if count == 2:
            columns = _compute_difference_intervals(
                estimates, tests.compute_paired_error_ratios(*listed[:2])
            )
        fields: dict[str, Any] = {
            "joint_graphs": estimate_joint_graphs(pooled, latents, pairs, kept, graphs, level)
        }
        fields["untested"] = [self.dataset.names[j] for j in np.delete(np.arange(d), kept)]
        for prefix, (p_values, q_values, p_value) in results.items():
            columns[f"{prefix}p_value"], columns[f"{prefix}q_value"] = (
                p_values[is_reported],
                q_values[is_reported],
            )
            fields[f"{prefix}p_value"] = p_value
        strengths, p_values = _compare_strengths(
            tests, pooled.edges, equality, problems, graphs, kept
        )
        return _GroupTestResult(
            listed.renumber_nodes(kept), estimates[:, 0], strengths, p_values, columns, fields
        )

    def _build_interaction(self) -> Hypothesis | None:
        """Return the hypothesis that two columns' effects add, if the groups can test it."""
        if len(self.by) != 2:
            return None
        additive = pd.get_dummies(pd.DataFrame([*self.members]).astype(str)).to_numpy(float)
        is_testable = np.linalg.matrix_rank(additive) < len(additive)
        return Hypothesis(np.eye(len(additive)), additive) if is_testable else None


class _GroupTestResult(NamedTuple):
    pairs: Edges  # those that are listed, by column
    weights: Array  # groups × pairs
    strengths: Array  # groups × columns
    strength_p_values: Array  # by column, and then of the total
    columns: dict[str, Array]  # of `Comparison.edges`
    fields: dict[str, Any]  # of `Comparison`


def _compute_difference_intervals(estimates: Array, error_ratios: Array) -> dict[str, Array]:
    """Combine two groups' intervals into one for the difference (Zou 2007)."""
    weights, lows, highs, _ = estimates.swapaxes(0, 1)
    below, above, difference = weights - lows, highs - weights, weights[0] - weights[1]
    return {
        "low": difference - error_ratios * np.hypot(below[0], above[1]),
        "high": difference + error_ratios * np.hypot(above[0], below[1]),
    }


def _compare_strengths(
    tests: ScoreTests,
    likely: Edges,
    equality: Hypothesis,
    problems: list[EstimationProblem],
    graphs: Mapping[Any, Graph],
    kept: Array,
) -> tuple[Array, Array]:
    """Sum over the same pairs in each group, as a larger group's own graph has more edges.

    They are the pooled graph's edges, and those that are nearly certain in any one group.
    """
    d, count = len(problems[0].nodes.names), len(kept)
    certain = [
        graph.links.take(graph.evidence["q_value"] <= _CERTAIN_Q).restrict_to(kept, d)
        for graph in graphs.values()
    ]
    first, second, _ = Edges.concatenate([likely, *certain]).drop_duplicates(count)
    edges = Edges(first, second, tests.pooled.partial_correlations[first, second] + 1e-12)
    own = np.array([some.to_matrix(count).toarray()[first, second] for some in certain])
    signs = np.sign(np.where(own != 0, own, edges.weight))
    ends, strengths = kept[np.concatenate(edges[:2])], []
    for problem, row in zip(problems, signs, strict=True):
        weights = compute_column_pair_tests(problem, kept[first], kept[second], None)[0]
        strengths.append(np.maximum(np.bincount(ends, np.tile(row * weights, 2), d), 0.0))
    p_values = np.ones(d + 1)
    p_values[np.append(kept, d)] = tests.compute_strength_p_values(edges, signs, equality)
    return np.array(strengths), p_values
