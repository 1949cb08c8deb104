"""Draw nonparanormal data whose graph is known."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import eigsh, splu
from scipy.special import ndtr

from npgraph.core import (
    Array,
    Edges,
    MethodsSentence,
    Name,
    check_count,
    check_number,
    locate_names,
    resolve_option,
)
from npgraph.data import build_dataset
from npgraph.datasets.conditions import apply_conditions, count_extra_rows
from npgraph.datasets.models import MODELS, generate_neighbourhood
from npgraph.results import Diagnostics, Graph
from npgraph.runtime import (
    check_cancelled,
    map_threads,
    open_call_context,
    require_memory,
    split_range,
)
from npgraph.solvers.records import Solution

# The transforms of Liu, Lafferty and Wasserman (2009), whose latent variables have mean 1.5.
MARGINALS: dict[str, Callable[[Array], Array]] = {
    "gaussian": lambda latent: latent,
    "cdf": lambda latent: ndtr((latent + 1.5 - 0.05) / 0.4),
    "power": lambda latent: latent * latent * latent,
}

_OUTLIER = 5.0
_MAX_EIGENVALUE = 0.98

type Spectrum = tuple[float, float]  # bounds on the eigenvalues of the matrix of weights


@dataclass(frozen=True, eq=False)
class Simulation:
    """``data`` has columns V1, V2, …; ``graph`` is the truth, weighted by partial correlation.

    ``subjects`` numbers each row's subject, under the condition "subjects".
    """

    data: pd.DataFrame
    graph: Graph
    subjects: Array | None = None


def simulate(
    n: int = 200,
    d: int | None = None,
    graph: str | Graph = "random",
    marginals: str | pd.DataFrame = "gaussian",
    *,
    strength: float | None = None,
    outliers: float = 0.0,
    conditions: Iterable[str] | str = (),
    seed: int = 0,
) -> Simulation:
    """Draw n rows of d variables that depend on each other along a known graph.

    Parameters
    ----------
    d : int, optional
        By default 50, or the number of variables in a fitted ``graph``.
    graph : {"random", "hub", "band", "cluster", "scale-free", "tree", "neighbourhood"} or Graph
        A `Graph` gives its names, edges and weights. Weights that no distribution has together are
        scaled down by one factor, and the result's ``graph`` holds those that were used.
    marginals : {"gaussian", "cdf", "power"} or DataFrame
        The increasing transform of each column. With no conditions, columns then have mean 0 and
        variance 1. A table instead lends each column its observed distribution, by name.
    strength : float, optional
        Every edge's partial correlation. By default 0.3 / (0.2 + 0.3 ρ), for the adjacency
        matrix's largest eigenvalue ρ; and −0.245 for "neighbourhood", as in the 2009 paper.
    outliers : float
        The share of cells to replace by ±5.
    conditions : str or list of str
        Distortions, applied in turn before the marginals: "one factor", "five factors",
        "serial", "strong serial", "uneven serial", "walk", "smooth", "heavy tails", "volatility",
        "bad rows", "subjects", "repeats", "five levels", "careless", "mostly zeros", "rare binary"
        and "gaps". The graph stays that of the variables before them.
    seed : int

    Examples
    --------
    >>> simulate(n=100, d=40, graph="hub").graph.n_edges
    38
    """
    n, outliers = check_count("n", n, 3), check_number("outliers", outliers, 0, 1)
    rng = np.random.default_rng(check_count("seed", seed, 0))
    conditions = [conditions] if isinstance(conditions, str) else list(conditions)
    if isinstance(graph, Graph):
        _check_fitted_graph(graph, d, strength)
        names, d = graph.names, len(graph.names)
    else:
        d = check_count("d", 50 if d is None else d, 2)
    byte_count = (48 if conditions else 9) * n * d
    require_memory(byte_count, f"A table of {n:,} × {d:,}", "Simulate fewer rows or variables.")
    if isinstance(graph, Graph):
        edges, spectrum = _scale_fitted_weights(graph.links, d)
    else:
        names = tuple(f"V{j + 1}" for j in range(d))
        edges, spectrum = _generate_edges(graph, d, strength, rng)
    template = None if isinstance(marginals, str) else _read_template(marginals, names)
    transform = resolve_option(
        "marginals", marginals if template is None else "gaussian", MARGINALS
    )
    with open_call_context():
        row_count = n + count_extra_rows(n) * bool(conditions)
        values, subjects = _draw_normal(edges.to_matrix(d), spectrum, row_count, seed), None
    if conditions:
        values, subjects = apply_conditions(values.T, n, conditions, rng)
        values = values.T
    for block in split_range(d, 2**20 // n):
        columns = transform(values[block])
        if not conditions:
            columns = columns - columns.mean(axis=1, keepdims=True)
            columns /= columns.std(axis=1, keepdims=True)
        if template is not None:
            columns = np.array([*map(_match_distribution, columns, template[block], strict=True)])
        if outliers:
            is_outlier = rng.random(columns.shape) < outliers
            columns[is_outlier] = rng.choice([-_OUTLIER, _OUTLIER], is_outlier.sum())
        values[block] = columns
    edges = edges.take(edges.weight != 0)
    settings = {"graph": "fitted" if isinstance(graph, Graph) else graph, "seed": seed}
    step = MethodsSentence("Its edges were simulated.")
    diagnostics = Diagnostics("simulated", n, settings=settings, steps=(step,))
    truth = Graph(names, edges, diagnostics, precision_source=partial(_build_precision, edges, d))
    return Simulation(pd.DataFrame(values.T, columns=names, copy=False), truth, subjects)


def _generate_edges(
    name: str, d: int, strength: float | None, rng: np.random.Generator
) -> tuple[Edges, Spectrum]:
    model = resolve_option("graph", name, MODELS)
    first, second = model(d, rng)
    radius = _compute_largest_eigenvalue(Edges(first, second, np.ones(len(first))).to_matrix(d))
    if strength is None:
        strength = -0.245 if model is generate_neighbourhood else 0.3 / (0.2 + 0.3 * radius)
    limit = 0.999 / max(radius, 1)
    strength = check_number("On this graph, strength", strength, -limit, limit)
    radius *= abs(strength)
    return Edges(first, second, np.full(len(first), strength)), (-radius, radius)


def _check_fitted_graph(graph: Graph, d: int | None, strength: float | None) -> None:
    if d not in (None, len(graph.names)) or strength is not None:
        raise ValueError("d and strength do not apply to a fitted graph, which sets both.")
    if graph.is_directed or len(graph.unsigned_nodes) or "partial" not in graph.diagnostics.weight:
        raise ValueError(
            "graph must be undirected, and weighted by partial correlations. Fit it with the "
            "default method, without unordered categories."
        )


def _scale_fitted_weights(edges: Edges, d: int) -> tuple[Edges, Spectrum]:
    """Scale the weights P so that I − P is positive definite."""
    high, low = (sign * _compute_largest_eigenvalue(sign * edges.to_matrix(d)) for sign in (1, -1))
    scale = _MAX_EIGENVALUE / max(high, _MAX_EIGENVALUE)
    return edges._replace(weight=scale * edges.weight), (scale * low, scale * high)


def _read_template(table: pd.DataFrame, names: tuple[Name, ...]) -> Array:
    dataset = build_dataset(table).drop_categories()
    columns = dataset.read_columns(np.array(locate_names(names, dataset.names, "marginals")))
    if (is_empty := np.isnan(columns).all(axis=1)).any():
        raise ValueError(f"marginals has no values in column {names[is_empty.argmax()]!r}.")
    return columns


def _match_distribution(latent: Array, observed: Array) -> Array:
    standardised = (latent - np.nanmean(latent)) / np.nanstd(latent)
    values = np.nanquantile(observed, ndtr(np.nan_to_num(standardised)), method="inverted_cdf")
    return np.where(np.isnan(latent), np.nan, values)


def _compute_largest_eigenvalue(matrix: sparse.csr_array) -> float:
    """Return it exactly for a small graph, and an upper bound within 0.2% for a large one."""
    if matrix.shape[0] <= 300 or not matrix.nnz:
        return float(np.linalg.eigvalsh(matrix[:300, :300].toarray())[-1])
    start = np.ones(matrix.shape[0])
    return 1.001 * float(eigsh(matrix, 1, which="LA", v0=start, tol=1e-3)[0][0])


def _draw_normal(weights: sparse.csr_array, spectrum: Spectrum, n: int, seed: int) -> Array:
    """Draw d × n values with precision I − P, by a Chebyshev series for (I − P)^(−½)."""
    d, centre = weights.shape[0], (spectrum[0] + spectrum[1]) / 2
    radius = max(spectrum[1] - centre, 1e-3)
    degree = math.ceil(math.log(1e8) / math.acosh((1 - centre) / radius))
    series = np.polynomial.Chebyshev.interpolate(
        lambda x: (1 - centre - radius * x) ** -0.5, degree
    ).coef
    operator, values = 2 / radius * (weights - centre * sparse.eye_array(d)), np.empty((d, n))

    def draw_block(rows: slice) -> None:
        rng = np.random.default_rng([seed, 1, rows.start])
        noise = rng.normal(size=(d, rows.stop - rows.start))
        previous, current = noise, operator @ noise / 2
        total = series[0] * previous + series[1] * current
        for coefficient in series[2:]:
            check_cancelled()
            previous, current = current, operator @ current - previous
            total += coefficient * current
        values[:, rows] = total

    map_threads(draw_block, split_range(n, max(8, 2**16 // d)), "Simulating")
    return values


def _build_precision(edges: Edges, d: int) -> sparse.csr_array | None:
    """Return the precision on the correlation scale, solving for the variances in blocks."""
    unit = Solution(0.0, edges, np.ones(d)).compute_precision()
    assert unit is not None
    solve = splu(unit.tocsc(), permc_spec="MMD_AT_PLUS_A").solve
    variances = [
        solve(np.eye(d, block.stop - block.start, -block.start))[block].diagonal()
        for block in split_range(d, 2**22 // d)
    ]
    return Solution(0.0, edges, np.concatenate(variances)).compute_precision()
