"""Results that hold several graphs: those of groups, along a column, or of a series."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from npgraph.core import Finding, MethodsSentence, Name
from npgraph.results.graph import Graph
from npgraph.results.methods_text import (
    collect_references,
    describe_comparison,
    describe_lagged,
    describe_varying,
    format_paragraph,
)
from npgraph.results.summaries import (
    format_comparison_summary,
    format_lagged_summary,
    format_varying_summary,
)
from npgraph.results.wording import format_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _CompositeResult(ABC):
    @abstractmethod
    def _describe_steps(self) -> list[MethodsSentence]: ...

    def methods(self) -> str:
        """Return a paragraph on the test or model and on its graphs, to adapt for a paper."""
        return format_paragraph(self._describe_steps())

    def references(self) -> list[str]:
        """Return the works that `methods` cites."""
        return collect_references(self._describe_steps())

    def save(self, path: str | PathLike[str], **options: Any) -> None:
        """Write it in the format that the file's extension names."""
        from npgraph.io import save_result

        assert isinstance(self, Comparison | Lagged | Varying)
        save_result(self, path, **options)


@dataclass(frozen=True, eq=False, repr=False)
class _GraphTestResult(_CompositeResult):
    p_value: float
    edges: pd.DataFrame
    graphs: Mapping[Any, Graph]
    level: float
    findings: tuple[Finding, ...] = ()
    by: Name | tuple[Name, ...] | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """The findings as sentences."""
        return tuple(format_notes(self.findings))

    @property
    def differences(self) -> pd.DataFrame:
        """The rows of ``edges`` whose ``q_value`` is at most ``level``."""
        return self.edges[self.edges.q_value <= self.level]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(_GraphTestResult):
    """How the graphs of some groups differ.

    Attributes
    ----------
    p_value : float
        Of the hypothesis that they do not differ at all.
    edges : DataFrame
        ``source``, ``target``, ``weight_<group>`` for each group, and the ``p_value`` and
        ``q_value`` of their difference, for each pair that is an edge somewhere or differs. Two
        groups add ``difference`` (the first less the second) and its interval, ``low`` to ``high``.
        Two columns add ``interaction_p_value`` and ``interaction_q_value``.
    graphs : dict from group to Graph
        Separate fits. With several columns, a group is a tuple.
    joint_graphs : dict from group to Graph, or None
        Joint fits, in which each group borrows strength. None under a permutation test.
    nodes : DataFrame
        By name, ``strength_<group>`` for each group, ``p_value`` and ``q_value``.
    strength_p_value : float
        Of the hypothesis that the total strength is the same in each group.
    interaction_p_value : float or None
        Of the hypothesis that the effects of two columns on the weights add up.
    level : float
        A difference is supported if its ``q_value`` is at most this.
    findings : tuple of Finding
        What was done to the whole table. Each graph's diagnostics have those of its group.
    by : name or tuple of names
        The columns that define the groups.
    """

    # Files of format version 2 have none of these.
    nodes: pd.DataFrame | None = None
    strength_p_value: float | None = None
    interaction_p_value: float | None = None
    joint_graphs: Mapping[Any, Graph] | None = None
    permutation_count: int | None = None
    pair_source: Callable[[Any, Any], Comparison] | None = None

    def compare_pair(self, first: Any, second: Any) -> Comparison:
        """Compare two of the groups alone. The p-values are not adjusted for other contrasts."""
        if first == second or first not in [*self.graphs] or second not in [*self.graphs]:
            raise ValueError(
                f"compare_pair takes two of the groups {[*self.graphs]}; got {first!r} and "
                f"{second!r}."
            )
        if self.pair_source is None:
            raise ValueError(
                "compare_pair needs the rows, which a saved comparison does not hold. Run compare "
                "on the two groups' rows."
            )
        return self.pair_source(first, second)

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the edges that differ; see `npgraph.viz.plot_differences`."""
        from npgraph.viz import plot_differences

        return plot_differences(self, ax, **options)

    def summary(self) -> str:
        return format_comparison_summary(self)

    def _describe_steps(self) -> list[MethodsSentence]:
        return describe_comparison(self)

    __repr__ = summary


@dataclass(frozen=True, eq=False, repr=False)
class Varying(_GraphTestResult):
    """How a graph changes along a column.

    Attributes
    ----------
    p_value : float
        Of the hypothesis that it does not change at all.
    edges : DataFrame
        ``source``, ``target``, ``weight_<value>`` for each value, and the ``p_value`` and
        ``q_value`` of any change, for each pair that is an edge somewhere or changes.
    graphs : dict from each value of ``at`` to a Graph
    by : name
    bandwidth : float
        The standard deviation of the smoothing kernel, as a share of the rows.
    bin_count : int
        The number of bins in which the rows were ranked.
    """

    bandwidth: float = 0.0
    bin_count: int = 0

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw each edge's weight along the column; see `npgraph.viz.plot_changes`."""
        from npgraph.viz import plot_changes

        return plot_changes(self, ax, **options)

    def summary(self) -> str:
        return format_varying_summary(self)

    def _describe_steps(self) -> list[MethodsSentence]:
        return describe_varying(self)

    __repr__ = summary


@dataclass(frozen=True, eq=False, repr=False)
class Lagged(_CompositeResult):
    """The graphs of one series or of many subjects'.

    Attributes
    ----------
    temporal : Graph
        Directed, from ``source`` at one time to ``target`` at the next, which may be itself.
    contemporaneous : Graph
        Of what the previous time leaves unexplained.
    between : Graph or None
        Of the subjects' means, if there are enough subjects.
    subjects : dict from subject to Lagged
        Each subject's own temporal and contemporaneous graphs, shrunk towards these.
    """

    temporal: Graph
    contemporaneous: Graph
    between: Graph | None
    subjects: Mapping[Any, Lagged] = field(default_factory=dict)

    @property
    def graphs(self) -> dict[str, Graph]:
        return {name: graph for name, graph in vars(self).items() if isinstance(graph, Graph)}

    @property
    def edges(self) -> pd.DataFrame:
        """Those of all the graphs, with a first column that says which."""
        tables = {name: graph.edges for name, graph in self.graphs.items()}
        return pd.concat(tables, names=["graph"]).reset_index("graph").reset_index(drop=True)

    @property
    def subject_edges(self) -> pd.DataFrame:
        """Those of all the subjects, with a first column that says whose."""
        if not self.subjects:
            raise ValueError(
                "There are no subjects' graphs. Name the column in subject (--subject)."
            )
        tables = {label: own.edges for label, own in self.subjects.items()}
        return pd.concat(tables, names=["subject"]).reset_index("subject").reset_index(drop=True)

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the temporal graph; see `npgraph.viz.plot_graph`."""
        return self.temporal.plot(ax, **options)

    def summary(self) -> str:
        return format_lagged_summary(self)

    def _describe_steps(self) -> list[MethodsSentence]:
        return describe_lagged(self)

    __repr__ = summary


def format_label(label: Any) -> str:
    """Return a group's label as it appears in the names of columns."""
    return "_".join(map(str, label)) if isinstance(label, tuple) else str(label)
