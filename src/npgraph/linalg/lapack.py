"""Invert a positive definite matrix without holding the GIL, which SciPy's wrappers do."""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from npgraph.core import Array
from npgraph.runtime import kernel


def _load_routine(name: str) -> Any:
    """Bind a LAPACK routine by symbol, since Numba cannot cache a kernel that embeds an address."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    llvmlite.binding.add_symbol(f"npgraph_{name}", address)
    return types.ExternalFunction(f"npgraph_{name}", types.void(*[types.voidptr] * 5))


_dpotrf, _dpotri = _load_routine("dpotrf"), _load_routine("dpotri")
_UPPER = ord("U")  # The upper triangle in Fortran order is the lower one in C order.


@kernel
def invert_lower_triangle(matrix: Array) -> bool:
    """Overwrite the lower triangle of ``matrix`` with that of its inverse.

    Return False if it is not positive definite. It must be C-ordered, in double precision.
    """
    if not len(matrix):
        return True
    triangle, size, info = np.empty(1, np.uint8), np.empty(1, np.int32), np.empty(1, np.int32)
    triangle[0], size[0] = _UPPER, len(matrix)
    _dpotrf(triangle.ctypes, size.ctypes, matrix.ctypes, size.ctypes, info.ctypes)
    if not info[0]:
        _dpotri(triangle.ctypes, size.ctypes, matrix.ctypes, size.ctypes, info.ctypes)
    return not info[0]
