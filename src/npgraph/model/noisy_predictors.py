"""Correct a node's regression for measurement error in its predictors.

These work on the tableau of `regression.py`: the active candidates and the node down, and all the
candidates and the node across.
"""

import math
from typing import NamedTuple

import numpy as np

from npgraph.core import Array
from npgraph.runtime import inner_kernel

MIN_VARIANCE = 1e-12

_MIN_SCALED_COVARIANCE = -0.8  # of K g. At −1 the two columns would never be high together.


class MeasurementErrors(NamedTuple):
    """The parameters of each column's measurement error."""

    variances: Array
    curvatures: Array = np.zeros(0)  # κ, where K = κ_j κ_k; or empty
    floor: float = 0.0  # No latent variance is taken to be under this share of its noise.


@inner_kernel
def linearise_tableau(
    curvatures: Array, variables: Array, count: int, tableau: Array, diagonal: Array, rates: Array
) -> None:
    """Make each covariance g linear in the latent one, as log(1 + K g) / K.

    ``variables`` names the tableau's columns. ``rates`` gets the K of the node's own row.
    """
    for a in range(count + 1):
        diagonal_slot = a if a < count else len(variables) - 1
        deviation = math.sqrt(abs(diagonal[diagonal_slot]) + MIN_VARIANCE)
        curvature = curvatures[variables[diagonal_slot]] / deviation
        for column in range(len(variables)):
            rate = curvature * curvatures[variables[column]]
            rate = rates[column] = rate / math.sqrt(abs(diagonal[column]) + MIN_VARIANCE)
            if rate and column != diagonal_slot:
                scaled = max(rate * tableau[a, column], _MIN_SCALED_COVARIANCE)
                tableau[a, column] = math.log1p(scaled) / rate


@inner_kernel
def compute_corrected_pivot(
    errors: MeasurementErrors,
    variables: Array,
    count: int,
    tableau: Array,
    a: int,
    error: float,
    variance: float,
    ridge: float,
) -> float:
    """Return the pivot that shrinks predictor a's latent slope as its prior ``variance`` would.

    It explains no more of the node, or of a later predictor, than that one's latent variance.
    """
    s = max(tableau[a, a] / max(1 - ridge * tableau[a, a], MIN_VARIANCE), MIN_VARIANCE)
    total = s + 1 / (variance + ridge)
    precision = total * min(max(1 - error * total / s**2, errors.floor * error / s), 1) - s
    pivot = tableau[a, a] + precision / (1 - ridge * precision)
    for b in range(a + 1, count + 1):
        column = b if b < count else len(variables) - 1
        diagonal, noise = max(tableau[b, column], MIN_VARIANCE), errors.variances[variables[column]]
        latent = max(diagonal - noise / (1 + ridge * noise * (b < count)), errors.floor * diagonal)
        bound = min(tableau[a, column] ** 2 / latent, tableau[a, a] + 1 / variance)
        pivot = max(pivot, bound, 1.0001 * tableau[a, column] ** 2 / diagonal)
    return max(pivot, MIN_VARIANCE)
