"""How well the default would recover a graph at each of some sample sizes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import check_count
from npgraph.data import Dataset
from npgraph.datasets.sampling import simulate
from npgraph.estimation.pipeline import (
    fit_edges,
    prepare_source,
)
from npgraph.estimation.plan import FitPlan, build_plan
from npgraph.results import Graph
from npgraph.runtime import map_tasks, open_call_context

_POOL_FACTOR = 20  # Samples are drawn without replacement from this many times the largest size.


def plan_sample_size(
    graph: Graph,
    sizes: Iterable[int] = (100, 250, 500, 1000),
    *,
    marginals: Any = "gaussian",
    repeats: int = 50,
    level: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Simulate studies of each size from a graph, and measure how well the default recovers it.

    Parameters
    ----------
    graph : Graph
        The assumed truth, such as the fit to a pilot study.
    sizes : sequence of int
        The numbers of rows to try.
    marginals : DataFrame, optional
        A table whose columns' distributions, ties included, the simulated columns take.
    repeats : int
        The number of studies at each size.
    level, seed, n_jobs, progress
        As in `estimate`.

    Returns
    -------
    DataFrame
        For each ``n``, the means of ``sensitivity`` (the share of the edges that are found),
        ``false_share`` (of those reported) and ``weight_correlation`` (over all pairs).
    """
    plan, repeats = build_plan({"level": level, "seed": seed}), check_count("repeats", repeats, 1)
    sizes = [
        check_count("Each of sizes", size, 10)
        for size in np.ravel([*sizes] if isinstance(sizes, Iterable) else sizes).tolist()
    ]
    if not (sizes and isinstance(graph, Graph) and graph.n_edges):
        raise ValueError("plan_sample_size needs a Graph with at least one edge, and one size.")
    tasks = [(n, repeat) for n in sizes for repeat in range(repeats)]
    with open_call_context(n_jobs, progress):
        pool = simulate(_POOL_FACTOR * max(sizes), graph=graph, marginals=marginals, seed=seed)
        shared = plan, Dataset(pool.data.to_numpy(), graph.names), pool.graph
        scores = [*map_tasks(_score_study, shared, tasks, "Simulating studies", are_small=True)]
    table = pd.DataFrame(scores, columns=["n", "sensitivity", "false_share", "weight_correlation"])
    return table.groupby("n", as_index=False, sort=False).mean()


def _score_study(
    shared: tuple[FitPlan, Dataset, Graph], task: tuple[int, int]
) -> tuple[float, ...]:
    (plan, pool, truth), n = shared, task[0]
    rows = np.random.default_rng([plan.seed, *task]).choice(pool.n, n, replace=False)
    source = prepare_source(pool.take_rows(rows), {}, plan.single_fit_adaptations - {"counts"})
    found, d = fit_edges(plan, source), pool.d
    _, ours, true = np.intersect1d(
        found.compute_keys(d), truth.links.compute_keys(d), return_indices=True
    )
    weights, pair_count = (found.weight, truth.links.weight), d * (d - 1) / 2
    covariance = (
        weights[0][ours] @ weights[1][true] - weights[0].sum() * weights[1].sum() / pair_count
    )
    variances = [values @ values - values.sum() ** 2 / pair_count for values in weights]
    false_share = (len(found.weight) - len(ours)) / max(len(found.weight), 1)
    return (
        n,
        len(true) / truth.n_edges,
        false_share,
        covariance / max(np.sqrt(np.prod(variances)), 1e-12),
    )
