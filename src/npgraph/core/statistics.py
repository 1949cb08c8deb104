"""Small statistical functions that several layers use."""

from typing import Any

import numpy as np

from npgraph.core.arrays import Array

_GARROTE_THRESHOLD = 4.0  # standard errors


def shrink_estimate(estimate: Any, error: Any) -> Any:
    """Apply Breiman's (1995) garrote: 0 within four standard errors, and continuous beyond."""
    threshold = np.square(_GARROTE_THRESHOLD * error) + 1e-300
    return estimate * (1 - threshold / np.maximum(np.square(estimate), threshold))


def compute_normal_density(points: Array) -> Array:
    return np.exp(-0.5 * points**2) / np.sqrt(2 * np.pi)
