"""Whole distributions: a graph, marginal transforms, and a latent density on their scores."""

from dataclasses import dataclass

import numpy as np

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.density.forest import LatentForest
from npgraph.density.gaussian import LatentNormal
from npgraph.density.marginals import Marginals
from npgraph.estimation.arguments import Options
from npgraph.estimation.pipeline import fit_graph, prepare_source
from npgraph.estimation.plan import FitPlan, build_plan
from npgraph.methods.forest import Forest
from npgraph.results import Graph
from npgraph.runtime import require_memory


@dataclass(frozen=True, eq=False)
class DensityModel[Latent: (LatentNormal, LatentForest)]:
    """A fitted distribution on the original scale."""

    graph: Graph
    marginals: Marginals
    latent: Latent

    def compute_log_density(self, table: Array) -> Array:
        scores, log_jacobian = self.marginals.transform(table)
        return self.latent.compute_log_density(scores) + log_jacobian

    def draw_samples(self, count: int, rng: np.random.Generator) -> Array:
        return self.marginals.compute_quantiles(self.latent.draw_samples(count, rng))


def require_density_memory(dataset: Dataset, remedy: str = "Use ForestDensity.") -> None:
    require_memory(32 * dataset.d**2, f"A density on {dataset.d:,} variables", remedy)


def fit_nonparanormal(
    plan: FitPlan, dataset: Dataset, marginals: Marginals | None = None
) -> DensityModel[LatentNormal]:
    if not plan.method.uses_correlation:
        raise ValueError(
            f"method={plan.method.name!r} is no nonparanormal model. Use ForestDensity."
        )
    require_density_memory(dataset)
    graph, latent = LatentNormal.fit(plan, dataset)
    return DensityModel(graph, marginals or Marginals.fit(dataset), latent)


def fit_forest(
    forest: Forest, options: Options, dataset: Dataset, marginals: Marginals
) -> DensityModel[LatentForest]:
    plan = build_plan({**options, "method": forest})
    graph, _ = fit_graph(plan, prepare_source(dataset, {}, plan.adaptations - {"counts"}))
    (low, high) = marginals.compute_intervals(dataset.values)
    latent = LatentForest.fit(low, high, graph.links, forest.bandwidth, plan.seed)
    return DensityModel(graph, marginals, latent)


def impute_missing_values(
    model: DensityModel[LatentNormal], table: Array, rng: np.random.Generator, draw: bool
) -> Array:
    """Replace missing cells by their conditional median, or by a draw."""
    low, high = model.marginals.compute_intervals(table)
    filled = model.marginals.compute_quantiles(model.latent.impute_scores(low, high, rng, draw))
    return np.where(np.isnan(table), filled, table)
