"""The decorators that turn a function of plain arrays into a compiled kernel."""

import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from npgraph.runtime.kernel_cache import KernelCache

# Passed a bare 0, Numba compiles the callee a second time, for that literal. int64(0) avoids it.
int64 = cast(Callable[[Any], int], np.int64)

# Reordering sums lets them vectorise. The other fast-math flags would assume away NaN and infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": True,  # Without this, a kernel inherits its first caller's setting.
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile ``function`` on first use, release the GIL while it runs, and cache it on disk."""
    return _compile_kernel(function, _OPTIONS)


def inner_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that only kernels call, and that allocates no array.

    It then needs no Python wrapper, which is slow to compile, and no reference counting, which
    dominates the run time of a short function whose arguments are tuples of arrays.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return _compile_kernel(function, _OPTIONS | options)


def _compile_kernel[Function: Callable[..., Any]](
    function: Function, options: dict[str, Any]
) -> Function:
    module = function.__module__
    # The qualified name is part of the cache's file names.
    function.__qualname__ += f"_{_hash_module_source(module.partition('.')[0], module):x}"
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


@cache
def _hash_module_source(package: str, module: str) -> int:
    """Hash the source of ``module`` and of all that it imports from ``package``, recursively.

    Numba checks only a kernel's own file, although imported kernels and constants are compiled in.
    """
    path = _find_source(package, module)
    if not path.exists():  # The imported name is a function, a class or a constant.
        return 0
    source, imported = path.read_bytes(), []
    pattern = rf"^from ({package}\.[\w.]+) import (\([^)]*|.*)"
    for parent, names in re.findall(pattern, source.decode(), re.MULTILINE):
        imported.append(parent)
        if _find_source(package, parent).name == "__init__.py":  # The names may be submodules.
            imported += [f"{parent}.{name}" for name in re.findall(r"\b[a-z_]\w*", names)]
    hashes = [_hash_module_source(package, name) for name in imported]
    return zlib.crc32(repr(hashes).encode() + source)


@cache
def _find_source(package: str, module: str) -> Path:
    path = Path(sys.modules[package].__path__[0], *module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
