"""One or two variables' distributions: Q–Q plots, marginal transforms, and density contours."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from npgraph.core import Array, Name, locate_names
from npgraph.data import build_dataset
from npgraph.viz.style import FOREGROUND, NEUTRAL, POSITIVE, create_axes, style_axes

if TYPE_CHECKING:
    from npgraph.estimators.densities import ForestDensity, Nonparanormal

_MAX_POINTS = 2000
_CONTOUR_COLOURS = ("#E3EFF7", "#BCD9EC", "#8DBFDF", "#58A1CF")


def plot_qq(data: Any, name: Name, ax: Axes | None = None) -> Axes:
    """Plot a column's quantiles against the normal's, with the line through the quartiles."""
    ax, (values, scores) = create_axes(ax, (4.2, 4.0)), _compute_quantiles(data, name)
    lower, upper = np.quantile(values, [0.25, 0.75])
    ax.axline((0, (lower + upper) / 2), slope=(upper - lower) / 1.349, color=NEUTRAL, linewidth=0.8)
    ax.scatter(scores, values, s=10, color=POSITIVE, linewidths=0, zorder=3)
    return style_axes(ax, "normal quantile", name)


def plot_transform(
    model: Nonparanormal, name: Name, ax: Axes | None = None, *, data: Any = None
) -> Axes:
    """Plot a fitted marginal transform f, over the normal scores of ``data`` if given."""
    ax, (index,) = create_axes(ax, (4.2, 4.0)), locate_names([name], model.graph_.names, "name")
    scores = np.linspace(-3, 3, 300)
    if data is not None:
        values, observed = _compute_quantiles(data, name)
        ax.scatter(values, observed, s=10, color=NEUTRAL, linewidths=0)
        scores = np.linspace(observed[0] - 0.2, observed[-1] + 0.2, 300)
    ax.plot(model.marginals_.columns[index].invert_scores(scores), scores, color=POSITIVE)
    return style_axes(ax, name, f"f({name})")


def plot_density(
    model: Nonparanormal | ForestDensity,
    x: Name,
    y: Name,
    ax: Axes | None = None,
    *,
    data: Any = None,
) -> Axes:
    """Plot contours that enclose 25, 50, 75 and 90% of two variables' fitted density."""
    ax, indices = create_axes(ax, (4.4, 4.0)), locate_names([x, y], model.graph_.names, "x or y")
    grids = [
        model.marginals_.columns[index].invert_scores(np.linspace(-2.6, 2.6, 90))
        for index in indices
    ]
    table = np.full((90 * 90, len(model.graph_.names)), np.nan)
    table[:, indices] = np.stack(np.meshgrid(*grids), axis=2).reshape(-1, 2)
    frame = pd.DataFrame(table, columns=list(model.graph_.names))
    density = np.exp(model.score_samples(frame)).reshape(90, 90)
    order = np.argsort(-density, axis=None)
    masses = (density * np.outer(np.gradient(grids[1]), np.gradient(grids[0]))).ravel()[order]
    shares = np.array([0.9, 0.75, 0.5, 0.25])
    levels = np.interp(shares, np.cumsum(masses), density.ravel()[order])
    filled = ax.contourf(*grids, density, [*levels, density.max()], colors=_CONTOUR_COLOURS)
    ax.contour(*grids, density, levels, colors=POSITIVE, linewidths=0.5)
    handles = filled.legend_elements()[0][::-1]
    labels = [f"{share:.0%}" for share in shares[::-1]]
    legend = ax.legend(handles, labels, fontsize=8, ncols=4, handlelength=1, columnspacing=1)
    legend.set(loc="lower left", bbox_to_anchor=(0, 1), frame_on=False)
    if data is not None:
        dataset = build_dataset(data)
        columns = locate_names([x, y], dataset.names, "x or y")
        rows = dataset.values[:: 1 + dataset.n // _MAX_POINTS, columns]
        ax.scatter(rows[:, 0], rows[:, 1], s=5, color=FOREGROUND, alpha=0.5, linewidths=0, zorder=3)
        ax.set(xlim=grids[0][[0, -1]], ylim=grids[1][[0, -1]])
    return style_axes(ax, x, y)


def _compute_quantiles(data: Any, name: Name) -> tuple[Array, Array]:
    """Return a column's sorted values and normal scores, subsampled evenly in the scores."""
    dataset = build_dataset(data)
    (column,) = dataset.read_columns(np.array(locate_names([name], dataset.names, "name")))
    values = np.sort(column[~np.isnan(column)])
    if not len(values):
        raise ValueError(f"Column {name!r} is empty, so there is nothing to plot.")
    scores = ndtri(np.arange(1, len(values) + 1) / (len(values) + 1))
    _, indices = np.unique(np.round(scores * _MAX_POINTS / 8), return_index=True)
    return values[indices], scores[indices]
