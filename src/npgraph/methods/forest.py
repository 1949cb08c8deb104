"""Forest density estimation: rank the edges by Kruskal's algorithm, and choose how many to keep."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from npgraph.core import Array, Edges, check_number, resolve_option
from npgraph.correlation.kinds import compute_residual_table
from npgraph.data import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.data.resampling import Subsamples
from npgraph.methods.base import Configurable, Method, Selection
from npgraph.methods.problem import EstimationProblem
from npgraph.preprocessing.scores import compute_normal_scores
from npgraph.runtime import map_threads
from npgraph.solvers.forest.categories import Memberships, compute_held_out_gains
from npgraph.solvers.forest.copulas import Copulas
from npgraph.solvers.forest.information import build_information_forest, build_smoother
from npgraph.solvers.forest.smoothing import BANDWIDTH_RULES
from npgraph.solvers.records import Path, Solution

if TYPE_CHECKING:
    from npgraph.selection import Selector


class _HeldOutLikelihood(Configurable):
    name = "held-out likelihood"
    description = "the likelihood of a held-out half of the rows"


@dataclass(frozen=True)
class Forest(Method):
    """Forest density estimation: any dependence between two variables, but no cycles.

    Parameters
    ----------
    bandwidth : {"graph", "density"} or float
        The kernel's width for mutual information, on the scale of normal scores: 1.06 n^(−1/4),
        which suits finding the edges; 1.06 n^(−1/6), which suits the density; or your own. Fitted
        densities use the second rule unless you give a number.
    """

    bandwidth: str | float = "graph"

    name = "forest"
    description = (
        "forest density estimation (Liu et al. 2011), on the kernel mutual information of the "
        "columns' normal scores"
    )
    references = (
        "Liu et al. 2011. Forest density estimation. Journal of Machine Learning Research 12, "
        "907–951.",
    )
    weight = "mutual information"
    arguments = ("n_edges",)
    default_selector = _HeldOutLikelihood()
    takes_categories = True

    def __post_init__(self) -> None:
        if isinstance(self.bandwidth, str):
            resolve_option("bandwidth", self.bandwidth, BANDWIDTH_RULES)
        else:
            check_number("bandwidth", self.bandwidth, 0, strict=True)

    def rank_edges(self, dataset: Dataset) -> Edges:
        if not dataset.d:
            return Edges.build_empty()
        scores = compute_forest_scores(dataset)
        return build_information_forest(scores, self.bandwidth, _count_levels(dataset))

    def accepts_selector(self, selector: Selector) -> bool:
        return selector.can_choose_size

    def choose(self, problem: EstimationProblem, selector: Selector | None) -> Selection:
        dataset = _prepare_dataset(problem)
        if selector is None:
            return _select_by_held_out_likelihood(dataset, self, problem.seed)
        return selector.choose_size(dataset, self.rank_edges, problem.seed)

    def solve_at_sparsity(self, problem: EstimationProblem, sparsity: float) -> Selection:
        edge_count, d = int(sparsity), len(problem.nodes.names)
        if edge_count >= d > 1:
            raise ValueError(
                f"n_edges is {edge_count}, but a forest on {d} variables has at most {d - 1}."
            )
        edges = self.rank_edges(_prepare_dataset(problem))
        edge_count = max(0, edge_count - len(problem.nodes.copies))
        return Selection(Solution.from_ranked_edges(edges, edge_count))

    def solve_path(self, problem: EstimationProblem, penalties: Array | None) -> Path:
        edges = self.rank_edges(_prepare_dataset(problem))
        counts = range(len(edges.weight) + 1)
        return Path([Solution.from_ranked_edges(edges, count) for count in counts])


def _prepare_dataset(problem: EstimationProblem) -> Dataset:
    """Remove covariates, but skip the linear row corrections, which distort other dependence."""
    dataset = problem.dataset
    rows = replace(dataset.rows, is_filtered=False, is_rescaled=False, is_clustered=False)
    dataset = replace(dataset, rows=rows)
    values, numeric = dataset.values, dataset.select_numeric_columns()
    if numeric.d == dataset.d:
        values = compute_residual_table(dataset)[0].values
    elif numeric.d:
        values = values.astype(float)
        numeric_indices = np.delete(np.arange(dataset.d), dataset.nominal_indices)
        values[:, numeric_indices] = compute_residual_table(numeric)[0].values
    return replace(dataset, values=values, covariates=None)


def _count_levels(dataset: Dataset) -> Array:
    counts = np.zeros(dataset.d, int)
    counts[dataset.nominal_indices] = [
        len(dataset.levels[dataset.names[j]]) for j in dataset.nominal_indices
    ]
    return counts


def _select_by_held_out_likelihood(dataset: Dataset, forest: Forest, seed: int) -> Selection:
    """Rank edges on half the rows, choose their count on the rest, then rank them on all rows."""
    scores, level_counts = compute_forest_scores(dataset), _count_levels(dataset)
    rows = Subsamples(
        dataset.n, 1, seed, (dataset.n + 1) // 2, units=dataset.resampling_units
    ).get_rows(0)
    training, held_out = scores[:, rows], np.delete(scores, rows, axis=1)
    edges = build_information_forest(training, forest.bandwidth, level_counts)
    has_category, gains = (
        edges.find_incident_edges(dataset.nominal_indices),
        np.empty(len(edges.weight)),
    )
    copulas = Copulas.fit(training, edges.take(~has_category), forest.bandwidth, scores)
    smoother = build_smoother(len(rows), forest.bandwidth)
    halves = [Memberships(half, level_counts, smoother) for half in (training, held_out)]
    gains[~has_category] = copulas.compute_log_ratios(held_out)[0]
    gains[has_category] = compute_held_out_gains(halves[0], halves[1], edges.take(has_category))
    curve = np.cumsum(np.append(0, gains)) / held_out.shape[1]
    edges = build_information_forest(scores, forest.bandwidth, level_counts)
    return Selection(
        Solution.from_ranked_edges(edges, int(curve.argmax())),
        curve=pd.DataFrame({"n_edges": np.arange(len(curve)), "held-out log-likelihood": curve}),
        empty_reason="no edge improves the likelihood of held-out rows",
    )


def compute_forest_scores(dataset: Dataset) -> Array:
    """Return d × n single-precision normal scores: NaN if missing, level codes for a category."""

    def score_block(block: slice) -> Array:
        return compute_normal_scores(compute_ranks(dataset.read_columns(block))).astype(np.float32)

    scores = np.concatenate(map_threads(score_block, dataset.split_columns()))
    scores[dataset.nominal_indices] = dataset.read_columns(dataset.nominal_indices)
    return scores
