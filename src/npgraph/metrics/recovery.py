"""How well an estimated graph, or a path of them, matches the truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from npgraph.core import Array, locate_names

if TYPE_CHECKING:
    from npgraph.results import Graph


@dataclass(frozen=True)
class Recovery:
    """Counts of pairs, and the rates that follow from them."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @property
    def f1(self) -> float:
        error_count = self.false_positives + self.false_negatives
        twice_true = 2 * self.true_positives
        return twice_true / (twice_true + error_count) if error_count else 1.0

    @property
    def false_share(self) -> float:
        """Of the edges found, those that are false."""
        return self.false_positives / max(1, self.true_positives + self.false_positives)

    @property
    def true_positive_rate(self) -> float:
        return self.true_positives / max(1, self.true_positives + self.false_negatives)

    @property
    def false_positive_rate(self) -> float:
        return self.false_positives / max(1, self.false_positives + self.true_negatives)


@dataclass(frozen=True, eq=False)
class Roc:
    """A path's rates, with the corners (0, 0) and (1, 1) added, and the area under them."""

    false_positive_rate: Array
    true_positive_rate: Array
    area: float


def recovery(graph: Graph, truth: Graph) -> Recovery:
    """Compare two graphs on the same variables, matched by name."""
    d, edges = len(truth.names), graph.links
    if len(graph.names) != d:
        raise ValueError(f"graph has {len(graph.names)} variables, and truth has {d}.")
    if graph.names != truth.names:
        edges = edges.renumber_nodes(np.array(locate_names(graph.names, truth.names, "graph")))
    true_count = int(np.isin(edges.compute_keys(d), truth.links.compute_keys(d)).sum())
    false_count, missed_count = graph.n_edges - true_count, truth.n_edges - true_count
    null_count = d * (d - 1) // 2 - true_count - false_count - missed_count
    return Recovery(true_count, false_count, missed_count, null_count)


def roc(path: Iterable[Graph], truth: Graph) -> Roc:
    """Compute the ROC curve of a path of graphs."""
    scores = (recovery(graph, truth) for graph in path)
    rates = [(score.false_positive_rate, score.true_positive_rate) for score in scores]
    false_rates, true_rates = np.array(sorted([(0.0, 0.0), *rates, (1.0, 1.0)])).T
    return Roc(false_rates, true_rates, float(np.trapezoid(true_rates, false_rates)))
