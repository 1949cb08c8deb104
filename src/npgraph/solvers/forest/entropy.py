"""Mutual information from each pair's masses on the grid: Σ p log p, less that of each margin."""

from typing import Any

import numpy as np

from npgraph.core import Array
from npgraph.runtime import inner_kernel, kernel

_ROOT_HALF_BITS = 0x3F3504F3  # √½ in single precision
_MANTISSA_BIT_COUNT = 23


def compute_information(xp: Any, joint: Array) -> Array:
    """Return information × observed fraction, from masses indexed by point, row, point, column."""

    def compute_terms(masses: Array) -> Array:
        terms = masses + np.float32(1e-30)
        xp.log(terms, out=terms)
        terms *= masses
        return terms

    row_masses, column_masses = joint.sum(axis=2), joint.sum(axis=0)
    return (
        (compute_terms(joint).sum(axis=0) - compute_terms(column_masses)).sum(axis=1)
        - compute_terms(row_masses).sum(axis=0)
        + compute_terms(row_masses.sum(axis=0))
    )


@kernel
def approximate_information(joint: Array) -> Array:
    """Return `compute_information` of single-precision masses to within 2e-6, in one pass."""
    m, height, _, width = joint.shape
    masses = joint.reshape(m, height, m * width)
    information = np.zeros((height, width), np.float32)
    for row in range(height):
        sums = np.zeros((4, m * width), np.float32)
        terms, row_masses, column_masses, totals = sums[0], sums[1], sums[2], sums[3]
        for a in range(m):
            for cell in range(m * width):
                terms[cell] += _approximate_xlogx(masses[a, row, cell])
                column_masses[cell] += masses[a, row, cell]
            point_masses = row_masses[a * width :]
            for b in range(m):
                for k in range(width):
                    point_masses[k] += joint[a, row, b, k]
            for k in range(width):
                totals[k] += point_masses[k]
        for cell in range(m * width):
            margins = _approximate_xlogx(row_masses[cell]) + _approximate_xlogx(column_masses[cell])
            terms[cell] += _approximate_xlogx(totals[cell]) - margins
        for a in range(m):
            point_terms = terms[a * width :]
            for k in range(width):
                information[row, k] += point_terms[k]
    return information


@inner_kernel
def _approximate_xlogx(x: Any) -> Any:
    """Return x log x by arithmetic that vectorises, which a call to ``log`` would not.

    For x = 2^e f with f near 1, log f = 2 artanh(s), where s = (f − 1) / (f + 1).
    """
    single, bits = np.float32, np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BIT_COUNT)
    fraction = np.int32(bits - (exponent << _MANTISSA_BIT_COUNT)).view(np.float32)
    s = (fraction - single(1)) / (fraction + single(1))
    series = s * (
        single(2) + s * s * (single(2 / 3) + s * s * (single(2 / 5) + s * s * single(2 / 7)))
    )
    return x * (single(exponent) * single(np.log(2)) + series)
