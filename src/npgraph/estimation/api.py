"""The public functions that estimate a graph, a path of graphs, or a correlation matrix."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from npgraph.core import Array, Finding, FindingKind, Name, check_number
from npgraph.correlation.kinds import Kind, check_kind
from npgraph.correlation.matrix import Correlation
from npgraph.estimation.arguments import Compositions, CovariateColumns, Levels, MissingCodes, Names
from npgraph.estimation.graph_builder import GraphBuilder
from npgraph.estimation.pipeline import (
    build_problem,
    prepare_source,
    select_solution,
    warn_if_uncertified,
)
from npgraph.estimation.plan import build_plan
from npgraph.estimation.prior import Pairs
from npgraph.estimation.sources import require_rows, warn_of_changes
from npgraph.methods import Method
from npgraph.results import Graph, GraphPath
from npgraph.results.wording import emit_warnings
from npgraph.runtime import open_call_context
from npgraph.selection import Grid, Selector


def estimate(
    data: Any,
    *,
    method: str | Method = "auto",
    correlation: Kind = "auto",
    select: str | Selector | None = None,
    level: float | None = None,
    penalty: float | None = None,
    n_edges: int | None = None,
    penalize_diagonal: bool = False,
    required: Pairs | None = None,
    forbidden: Pairs | None = None,
    penalty_weights: Any = None,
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
    seed: int = 0,
    device: Literal["cpu", "cuda"] = "cpu",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Graph:
    """Find which variables depend on each other directly, given all the others.

    Parameters
    ----------
    data : DataFrame, array of shape (n, d), or Correlation
        One observation in each row. Columns may be continuous, ordinal, binary or counts, and
        cells may be missing.
    method : str or Method
        "auto" is one model with sparse, dense and common parts; with a ``penalty`` or a selector
        other than "fdr" it is "mb". The others are "mb", "glasso", "clime", "dantzig", "tiger",
        "threshold" and "forest"; or the object that holds one's options, as ``MB(rule="and")``.
    correlation : str or callable
        "auto" (normal scores, corrected for ties), "spearman", "kendall", "scores", "winsorized"
        or "pearson"; or a function from a DataFrame to a matrix.
    select : str or Selector, optional
        "fdr" (the default), "stars", "ebic", "ric" or "cv"; or the object that holds its options,
        such as ``EBIC(gamma=0.25)``. A forest is sized by held-out likelihood.
    level : float, optional
        The false discovery rate; by default 0.1.
    penalty : float, optional
        Solve at this penalty, with no selection.
    n_edges : int, optional
        The size of a forest.
    penalize_diagonal : bool
        For glasso: the problem that huge solves.
    required, forbidden : pairs of names, optional
        Edges known to be present, and known to be absent.
    penalty_weights : dict from pairs of names to floats, or array of shape (d, d), optional
        Multiples of the penalty.
    covariates : names or DataFrame, optional
        Columns of any type to condition on and leave out of the graph; or a table of them, matched
        by row label.
    compositional : bool, names, or several lists of names
        Rows are sequencing counts or their proportions, and each has its own depth. By default
        that is taken from the table, where it is unmistakable. Give names or patterns for
        the columns that are, and several lists for several compositions.
    nominal : names, optional
        Columns whose numbers or words are labels with no order.
    levels : sequence, or dict from name to sequence, optional
        The order of answers in words, for every column that holds them or by column.
    missing : codes or "low", optional
        Codes for missing cells. By default, those such as -99 that stand far from their column's
        values; ``[]`` keeps every number. With "low", blanks are below a detection limit, and rank
        lowest.
    keep : names, optional
        Columns that are variables, though they look like identifiers.
    layer : str, optional
        The layer of an AnnData to use in place of ``X``, or "raw".
    subject : name, optional
        The column that identifies each row's subject. The graph is then within subjects.
    time : names, optional
        The column that gives the rows' order; or several, such as day and beep.
    selected_on : names, optional
        The columns on whose sum the rows were selected, such as a screening scale's items. The
        graph is then the unselected population's. By default a sharp cut-off is detected.
    hidden : int or "auto"
        Condition on this many unobserved common causes.
    without : names, optional
        Adaptations to turn off: "factors", "odds", "subjects", "order", "scale", "selection",
        "shortcuts"; or "all".
    seed : int
        For selectors that resample.
    device : {"cpu", "cuda"}
        Where the passes over all pairs run. "cuda" needs an NVIDIA GPU and the ``gpu`` extra, and
        gives the same edges.
    n_jobs : int, optional
        Threads; by default one a core. Results do not depend on it.
    progress : bool, optional
        By default a bar shows on terminals and in notebooks.

    Returns
    -------
    Graph

    Examples
    --------
    >>> import npgraph as ng
    >>> sim = ng.simulate(n=2000, d=4, graph="band", marginals="power", seed=0)
    >>> sorted(ng.estimate(sim.data, level=0.01).neighbors("V2"))
    ['V1', 'V3']
    """
    options = locals()
    plan = build_plan(options)
    with open_call_context(n_jobs, progress, device):
        source = prepare_source(data, options, plan.single_fit_adaptations, plan.category_role)
        problem = build_problem(plan, source)
        selection = select_solution(plan, problem)
        graph = GraphBuilder(plan, problem, source).build_graph(selection)
    warn_if_uncertified([graph])
    return graph


def estimate_path(
    data: Any,
    *,
    penalties: Iterable[float] | Grid | None = None,
    method: str | Method = "auto",
    correlation: Kind = "auto",
    penalize_diagonal: bool = False,
    required: Pairs | None = None,
    forbidden: Pairs | None = None,
    penalty_weights: Any = None,
    covariates: CovariateColumns = None,
    compositional: Compositions = None,
    nominal: Names = None,
    levels: Levels = None,
    missing: MissingCodes = None,
    keep: Names = None,
    layer: str | None = None,
    subject: Name | None = None,
    time: Names = None,
    device: Literal["cpu", "cuda"] = "cpu",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Solve at several penalties, each warm-started from the last.

    Parameters
    ----------
    penalties : numbers in any order, or Grid, optional
        By default ten, from the one at which the graph is empty down to a tenth of it. A forest
        takes none: its path has one graph of each size.
    method, correlation, penalize_diagonal, required, forbidden, penalty_weights, covariates, device
        As in `estimate`.
    compositional, nominal, levels, missing, keep, layer, subject, time, n_jobs, progress
        As in `estimate`.

    Returns
    -------
    GraphPath
        Sparsest first. Where the problem stops having a solution the path ends, and says why.
    """
    options = locals()
    plan = build_plan(options | {"method": "mb"} if method == "auto" else options)
    plan = replace(plan, selector=None)
    if penalties is None and "penalties" in plan.method.arguments:
        penalties = Grid()
    grid = penalties if isinstance(penalties, Grid | None) else _sort_penalties(penalties)
    with open_call_context(n_jobs, progress, device):
        source = prepare_source(data, options, plan.adaptations & {"blocks"}, plan.category_role)
        problem = build_problem(plan, source)
        path = plan.method.solve_path(
            problem, grid.build_penalties(problem) if isinstance(grid, Grid) else grid
        )
        path.get_first_solution()  # raises if the path is empty
        graphs = [*GraphBuilder(plan, problem, source).build_path(path.solutions)]
    warn_if_uncertified(graphs)
    if path.ending:
        emit_warnings([Finding(FindingKind.INCOMPLETE_PATH, text=path.ending)])
    return GraphPath(graphs, path.ending)


def correlate(
    data: Any,
    kind: Kind = "auto",
    *,
    covariates: CovariateColumns = None,
    compositional: Compositions = None,
    nominal: Names = None,
    levels: Levels = None,
    missing: MissingCodes = None,
    keep: Names = None,
    layer: str | None = None,
    subject: Name | None = None,
    time: Names = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Correlation:
    """Estimate the latent correlation matrix, unrepaired.

    Spearman's and Kendall's come through their sine transforms. Each pair uses every row that it
    has, and a constant or empty column correlates 0 with the rest.

    Parameters
    ----------
    kind
        As ``correlation`` in `estimate`.
    covariates, compositional, nominal, levels, missing, keep, layer, subject, time
        As in `estimate`.
    n_jobs, progress
        As in `estimate`.
    """
    options = locals()
    estimator = check_kind(kind, "kind")
    with open_call_context(n_jobs, progress):
        dataset = require_rows(prepare_source(data, options, frozenset()))
        correlation = Correlation.from_latent(estimator(dataset), dataset.names)
    warn_of_changes(dataset)
    return correlation


def _sort_penalties(penalties: Iterable[float]) -> Array:
    values = list(penalties) if isinstance(penalties, Iterable) else []
    if not values:
        raise ValueError(
            f"penalties must be a list of numbers, or a Grid such as Grid(30); got {penalties!r}."
        )
    return -np.sort([-check_number("Each of penalties", value, 0) for value in values])
