"""Numba's disk cache, made tolerant of corrupt files, failed writes and read-only directories.

Numba has no option for any of these, so this subclasses its cache. The tests of this module run
real kernels, and fail if a Numba release changes the private names used here.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, config


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """The last locator tried. It skips the write check, so that a cache is always created."""

    def ensure_cache_path(self) -> None:
        pass


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CacheImpl._locator_classes, _ReadOnlyLocator)  # type: ignore[assignment]


class KernelCache(caching.FunctionCache):
    """A cache whose faults cost a compilation, and never the fit."""

    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        locators: list[Any] = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        if config.CACHE_DIR:  # type: ignore[attr-defined]
            locators = [caching.UserProvidedCacheLocator]
        path = inspect.getfile(function)
        directories = [locator(function, path).get_cache_path() for locator in locators]
        self._read_directories = dict.fromkeys([self.cache_path, *directories])

    def _load_overload(self, signature: Any, context: Any) -> Any:
        """Search the writable directory first, then those that Numba skips as read-only."""
        key = self._index_key(signature, context.codegen())
        name, stamp = self._impl.filename_base, self._impl.locator.get_source_stamp()
        for directory in self._read_directories:
            with suppress(Exception):  # Unpickling a corrupt file can raise any exception.
                if data := caching.IndexDataCacheFile(directory, name, stamp).load(key):
                    return self._impl.rebuild(context, data)
        return None

    def _save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            try:
                self._cache_file._load_index()
            except Exception:  # The index is corrupt, so its data files cannot be identified.
                for path in Path(self.cache_path).glob(f"{self._impl.filename_base}.*"):
                    path.unlink()
            super()._save_overload(signature, result)
