"""The record of how a graph was obtained."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import pandas as pd

from npgraph.core import ColumnCopy, Exclusions, Finding, FindingKind, MethodsSentence, Name
from npgraph.results.wording import EXCLUSION_KINDS, format_exclusion_reason, format_notes


class WeightType(StrEnum):
    """The values of `Diagnostics.weight` that the library acts on. A method may define others."""

    PARTIAL_CORRELATION = "partial correlation"
    PENALISED = "penalised partial correlation"
    MUTUAL_INFORMATION = "mutual information"
    SLOPE = "standardised slope"


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """What was solved, and the evidence that it was.

    Attributes
    ----------
    method, correlation, select : str or None
        The parts used. ``select`` is None for a given penalty, ``correlation`` for a forest.
    n : int
        Rows in the data.
    settings : mapping
        The parts' own options, and the seed, as plain values.
    residual : float
        The largest violation of the optimality conditions, measured on the answer.
    iterations : int
        The solver's passes or pivots; for a method that works node by node, the most at any node.
    repair : str or None
        What was done to an indefinite correlation matrix.
    findings : tuple of Finding
        What each step found or did, in order. The summary and the methods are generated from them.
    curve : DataFrame or None
        The selector's criterion. The first column is what varied (``penalty`` or ``n_edges``) and
        the second is the criterion.
    weight : str
        What an edge's weight is.
    steps : tuple of MethodsSentence
        Sentences for the methods that have no finding: a simulation's, or an older file's.
    missing : float or None
        The share of the cells that are missing, where it is known.
    categories : tuple
        The nodes whose levels have no order. Their edges have no sign.
    effective_sample_size : float or None
        The independent rows that the table is worth, after covariates, order, scale and clusters.
    filter_order : int or None
        Of the autoregressive filter applied to the rows; 0 if they needed none.
    variance_components : mapping or None
        The default model's prior variances of a standardised coefficient, over the residual
        variance: ``sparse`` (the mean over the edges), ``dense`` and ``components``.
    """

    method: str
    n: int
    correlation: str | None = None
    select: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    residual: float = 0.0
    iterations: int = 0
    repair: str | None = None
    findings: tuple[Finding, ...] = ()
    curve: pd.DataFrame | None = field(default=None, repr=False)
    weight: str = WeightType.PARTIAL_CORRELATION.value
    steps: tuple[MethodsSentence, ...] = field(default=(), repr=False)
    missing: float | None = None
    categories: tuple[Name, ...] = ()
    effective_sample_size: float | None = None
    filter_order: int | None = None
    variance_components: Mapping[str, float] | None = None

    @property
    def is_mutual_information(self) -> bool:
        return self.weight == WeightType.MUTUAL_INFORMATION

    @cached_property
    def set_aside(self) -> dict[Name, str]:
        """The columns that the solver did not see, each with the reason."""
        return {
            name: format_exclusion_reason(finding)
            for finding in self.get_findings(*EXCLUSION_KINDS)
            for name in finding.fields["columns"]
        }

    @property
    def notes(self) -> tuple[str, ...]:
        """The findings as sentences, except those behind `set_aside`, `missing` and `repair`."""
        omitted = *EXCLUSION_KINDS, FindingKind.MISSING_CELLS, FindingKind.MATRIX_REPAIR
        return tuple(format_notes(f for f in self.findings if f.kind not in omitted))

    def get_findings(self, *kinds: str) -> list[Finding]:
        """Return the findings of these kinds, each a `FindingKind` or its value."""
        selected = {FindingKind(kind) for kind in kinds}
        return [finding for finding in self.findings if finding.kind in selected]

    def format_notes(self) -> list[str]:
        """Return everything that a reader of the graph should know, as sentences."""
        return format_notes(self.findings)


def build_exclusion_findings(exclusions: Exclusions) -> list[Finding]:
    """Return one finding for each distinct reason."""
    columns_by_reason = defaultdict(list)
    for name, reason in exclusions.items():
        columns_by_reason[reason].append(name)
    return [
        Finding(FindingKind.COPIED_COLUMNS, columns=columns, **reason._asdict())
        if isinstance(reason, ColumnCopy)
        else Finding(FindingKind.EXCLUDED_COLUMNS, columns=columns, reason=reason.value)
        for reason, columns in columns_by_reason.items()
    ]
