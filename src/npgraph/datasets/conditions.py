"""Departures from independent normal rows, none of which changes the graph.

Each condition takes the n × d sample, with unit variances; a function that draws more rows like it;
and a generator.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri

from npgraph.core import Array, resolve_option

Condition = Callable[[Array, Callable[[int], Array], np.random.Generator], Array]

_ROWS_PER_SUBJECT = 10
_TAPS = np.exp(-0.5 * (np.arange(-6, 7) / 1.5) ** 2)  # a Gaussian filter of 1.5 rows, like fMRI's


def count_extra_rows(n: int) -> int:
    """Return the largest number of extra rows that a condition draws."""
    return max(len(_TAPS) - 1, -(-n // _ROWS_PER_SUBJECT))


def apply_conditions(
    normal: Array, n: int, names: Sequence[str], rng: np.random.Generator
) -> tuple[Array, Array | None]:
    """Return ``n`` rows and their subjects, if any. ``normal`` needs `count_extra_rows` more."""
    normal = normal / normal.std(axis=0)
    values = normal[:n]
    for name in names:
        condition = resolve_option("conditions", name, CONDITIONS)
        values = condition(values, lambda count: normal[n : n + count], rng)
    if "subjects" not in names:
        return values, None
    order = rng.permutation(n)
    return values[order], order % -(-n // _ROWS_PER_SUBJECT)


def _add_autoregression(values: Array, coefficient: Array | float) -> Array:
    series = values.copy()
    for row in range(1, len(series)):
        innovation = np.sqrt(1 - np.square(coefficient)) * values[row]
        series[row] = coefficient * series[row - 1] + innovation
    return series


def _smooth_rows(values: Array, draw_rows: Callable[[int], Array], _: np.random.Generator) -> Array:
    padded = np.vstack([values, draw_rows(len(_TAPS) - 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(_TAPS), axis=0)
    return windows @ _TAPS / np.linalg.norm(_TAPS)


def _add_outlier_rows(values: Array, _: object, rng: np.random.Generator) -> Array:
    contaminated, rows = values.copy(), rng.permutation(len(values))[: round(0.03 * len(values))]
    contaminated[rows] = rng.normal(0, 6, contaminated[rows].shape)
    return contaminated


def _add_subject_effects(values: Array, draw_rows: Callable[[int], Array], _: object) -> Array:
    """Add to row i the effect of subject i mod ⌈n / 10⌉."""
    effects = draw_rows(-(-len(values) // _ROWS_PER_SUBJECT))
    return (values + effects[np.arange(len(values)) % len(effects)]) / np.sqrt(2)


def _scale_columns(values: Array) -> Array:
    return values / np.maximum(np.nanstd(values, axis=0), 1e-300)


def _discretise_columns(values: Array, *_: object) -> Array:
    levels = np.digitize(_scale_columns(values), ndtri([0.15, 0.4, 0.7, 0.9])) + 1
    return levels + 0 * values  # NaN stays NaN.


def _add_careless_rows(values: Array, _: object, rng: np.random.Generator) -> Array:
    items = _discretise_columns(values)
    rows = rng.permutation(len(values))[: round(0.05 * len(values))]
    items[rows] = rng.choice([1, 5], (len(rows), 1))
    return items


CONDITIONS: dict[str, Condition] = {
    "one factor": lambda x, _, rng: (
        x + rng.normal(size=(len(x), 1)) * rng.uniform(0.5, 1.2, x.shape[1])
    ),
    "five factors": lambda x, _, rng: (
        x + rng.normal(size=(len(x), 5)) @ rng.normal(0, 0.5, (5, x.shape[1]))
    ),
    "serial": lambda x, *_: _add_autoregression(x, 0.5),
    "strong serial": lambda x, *_: _add_autoregression(x, 0.8),
    "uneven serial": lambda x, *_: _add_autoregression(x, np.linspace(0, 0.95, x.shape[1])),
    "walk": lambda x, *_: x.cumsum(axis=0),
    "smooth": _smooth_rows,
    "heavy tails": lambda x, _, rng: x / np.sqrt(rng.chisquare(3, (len(x), 1)) / 3),
    "volatility": lambda x, _, rng: (
        x * np.exp(_add_autoregression(rng.normal(size=(len(x), 1)), 0.95) / 2)
    ),
    "bad rows": _add_outlier_rows,
    "subjects": _add_subject_effects,
    "repeats": lambda x, _, rng: x[rng.permutation(len(x)) // 2],
    "five levels": _discretise_columns,
    "careless": _add_careless_rows,
    "mostly zeros": lambda x, *_: np.maximum(_scale_columns(x) - ndtri(0.9), 0),
    "rare binary": lambda x, *_: np.heaviside(_scale_columns(x) - ndtri(0.97), 0),
    "gaps": lambda x, _, rng: np.where(rng.random(x.shape) < 0.1, np.nan, x),
}
