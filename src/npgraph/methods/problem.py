"""The input of a selector: one table's correlation matrix, and the method to solve on it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from npgraph.core import Array, Edges
from npgraph.correlation.kinds import Kind, estimate_latent_correlation
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.observation import Observation
from npgraph.correlation.score_operator import ScoreOperator
from npgraph.data import Dataset, NodeMap
from npgraph.linalg.matrices import normalise_rows
from npgraph.linalg.operator import CorrelationOperator, DenseOperator
from npgraph.methods.base import Method
from npgraph.model.fitting import Model, ModelSettings, fit_model
from npgraph.model.nodes import NodeTests
from npgraph.model.spectrum import compute_spectrum
from npgraph.preprocessing.contrasts import compute_rare_level_discounts, map_variables_to_nodes
from npgraph.solvers.records import Path, Solution
from npgraph.solvers.screen import find_largest_penalty
from npgraph.solvers.weights import PenaltyWeights

_MAX_SMALL_CELL_COUNT = 2**20  # cells, of the table or of a few copies of S


@dataclass(frozen=True, eq=False)
class EstimationProblem:
    """A table or a correlation matrix, with a method. Intermediate results are cached."""

    source: Dataset | LatentCorrelation  # the nodes' columns, or only their correlation
    nodes: NodeMap
    method: Method
    weights: PenaltyWeights
    kind: Kind
    seed: int
    adaptations: frozenset[str] = frozenset()  # the enabled adaptations; see `ADAPTATIONS`
    hidden: int | str = 0
    confidence: float | None = 0.95  # of the edges' intervals; None if only weights are needed

    @property
    def dataset(self) -> Dataset:
        assert isinstance(self.source, Dataset)
        return self.source

    @property
    def has_small_tasks(self) -> bool:
        """Whether its resamples are small tasks, in the sense of `map_tasks`."""
        n, d = self.dataset.n, self.dataset.d
        is_built_in = self.method.is_built_in and isinstance(self.kind, str)
        return is_built_in and d * max(n, 4 * d) < _MAX_SMALL_CELL_COUNT

    @cached_property
    def latent(self) -> LatentCorrelation:
        """The latent correlation as estimated, which may be indefinite."""
        if isinstance(self.source, LatentCorrelation):
            return self.source
        return estimate_latent_correlation(self.source, self.kind)

    @cached_property
    def solver_correlation(self) -> LatentCorrelation:
        materialised = self.latent.materialise()
        return materialised.make_semidefinite() if self.method.needs_semidefinite else materialised

    @cached_property
    def semidefinite_correlation(self) -> LatentCorrelation:
        """The repaired correlation, which a likelihood needs whatever the method."""
        return self.solver_correlation.make_semidefinite()

    @cached_property
    def max_correlation(self) -> float:
        """The largest weighted correlation. At the corresponding penalty the graph is empty."""
        if self.latent.d < 2:
            return 0.0
        return find_largest_penalty(self.solver_correlation.operator, self.weights)

    @cached_property
    def model(self) -> Model:
        """The default's model, which also gives every selector's edges their weights."""
        observation = Observation.from_latent(self.latent)
        count = None if self.hidden == "auto" else int(self.hidden)
        if count and count > (max_count := int(min(self.latent.d, observation.noise.n) / 3)):
            raise ValueError(
                f"hidden is {self.hidden}, but this table can show at most {max_count}."
            )
        count = None if count == 0 and "factors" in self.adaptations else count
        settings = ModelSettings(
            self._variable_weights, count, bool(self.hidden), "odds" in self.adaptations
        )
        return fit_model(observation, compute_spectrum(observation.gram), settings)

    @cached_property
    def tests(self) -> NodeTests:
        has_categories = len(self.nominal_indices) > 0
        discounts = compute_rare_level_discounts(self.dataset) if has_categories else np.eye(0)
        return NodeTests(self.model, self.variable_nodes, self.nominal_indices, discounts)

    @cached_property
    def nominal_indices(self) -> Array:
        return self.source.nominal_indices if isinstance(self.source, Dataset) else np.zeros(0, int)

    @cached_property
    def variable_nodes(self) -> Array:
        """The node of each row of S."""
        if not len(self.nominal_indices):
            return np.arange(self.source.d)
        return map_variables_to_nodes(self.dataset)

    @cached_property
    def _variable_weights(self) -> PenaltyWeights:
        return PenaltyWeights(self.weights.scale[self.variable_nodes], self.weights.overrides)

    def screen_pairs(self) -> Solution:
        """Solve given the common factors, at a penalty that admits two null pairs per node."""
        operator, d = self._remove_components(), self.latent.d
        threshold = max(math.sqrt(math.log(d)), ndtri(1 - 1 / d)) / math.sqrt(self.latent.noise.n)
        for _ in range(40):
            penalty = self.method.convert_to_penalty(threshold)
            path = self.method.screen_pairs(operator, self._variable_weights, penalty)
            if path.solutions or path.is_failure:
                break
            threshold *= 1.15  # A singular S has solutions only above some penalty.
        solution = path.get_first_solution()
        return replace(solution, edges=solution.edges.renumber_nodes(self.variable_nodes))

    def _remove_components(self) -> CorrelationOperator:
        variances = self.model.variances._replace(ridge=0.0)
        operator = self.model.dense_prior.build_operator(variances)
        root = operator.factor * np.sqrt(operator.scale)
        if not len(operator.matrix):
            return ScoreOperator(normalise_rows(root))
        matrix = (operator.matrix + root @ root.T).astype(float)
        return DenseOperator(matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal())))

    def solve_penalties(self, penalties: Array | list[float]) -> Path:
        """Solve at decreasing ``penalties``."""
        penalties = np.array(penalties, float)
        if self.latent.d == 0:
            edges = Edges.build_empty()
            return Path([Solution(penalty, edges, np.zeros(0)) for penalty in penalties])
        return self.method.path(self.solver_correlation.operator, self.weights, penalties)

    def solve_penalty(self, penalty: float) -> Solution:
        return self.solve_penalties([penalty]).get_first_solution()

    def resample_rows(self, rows: Array) -> EstimationProblem:
        """Return the problem on these ``rows``, with the row corrections of the full table."""
        dataset, treatment = self.dataset.take_rows(rows), self.latent.rows
        assert treatment is not None
        flags = {"is_filtered": treatment.filter_order > 0, "is_rescaled": treatment.is_rescaled}
        corrections = replace(dataset.rows, **flags, is_clustered=False)  # type: ignore[arg-type]
        return replace(self, source=replace(dataset, rows=corrections))
