"""The disk cache of kernels, on a small package that each test installs and runs afresh."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import npgraph
from npgraph.runtime import compilation

KERNEL_SOURCE = """
from sample.records import STEP, {class_name}
from npgraph.runtime import kernel

@kernel
def add_step(state):
    return state.value + STEP

print(add_step({class_name}(1.0)), sum(add_step.stats.cache_hits.values()))
"""
RECORD_SOURCE = """
from typing import NamedTuple
STEP = {step}
class {class_name}(NamedTuple):
    value: float
"""
# File permissions do not bind root, so the child simulates the errors of the file system.
FAIL_WRITES = """
import errno, os, tempfile
def raise_error(*args, **kwargs):
    raise OSError(errno.{code}, os.strerror(errno.{code}))
{functions} = raise_error
"""
FULL_DISK = FAIL_WRITES.format(code="ENOSPC", functions="os.replace")
READ_ONLY = FAIL_WRITES.format(code="EROFS", functions="os.replace = tempfile.TemporaryFile")
CACHE_MISS, CACHE_HIT = ["2.0", "0"], ["2.0", "1"]  # the result, and the count of cache hits


def run_kernel(directory, setup="", class_name="Old", step=1, cache_directory="cache"):
    (package := directory / "sample").mkdir(exist_ok=True)
    (package / "__init__.py").touch()
    (package / "kernels.py").write_text(KERNEL_SOURCE.format(class_name=class_name))
    (package / "records.py").write_text(RECORD_SOURCE.format(class_name=class_name, step=step))
    environment = os.environ | {
        "NUMBA_CACHE_DIR": cache_directory and str(directory / cache_directory),
        "XDG_CACHE_HOME": str(directory / "user"),
    }
    command = [sys.executable, "-B", "-c", f"{setup}\nimport sample.kernels"]
    return subprocess.check_output(command, cwd=directory, env=environment, text=True).split()


def test_kernel_cache_changed_import_recompiles(tmp_path):
    assert run_kernel(tmp_path) == CACHE_MISS
    assert run_kernel(tmp_path) == CACHE_HIT
    assert run_kernel(tmp_path, step=5) == ["6.0", "0"]
    assert run_kernel(tmp_path, step=5, class_name="New") == ["6.0", "0"]


@pytest.mark.parametrize("setup", [FULL_DISK, READ_ONLY], ids=["full disk", "read-only"])
def test_kernel_cache_failed_write_still_returns_result(tmp_path, setup):
    assert run_kernel(tmp_path, setup) == CACHE_MISS
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_kernel_cache_empty_file_is_replaced(tmp_path, pattern):
    run_kernel(tmp_path)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(b"")
    assert run_kernel(tmp_path) == CACHE_MISS
    assert run_kernel(tmp_path) == CACHE_HIT


@pytest.mark.parametrize("cache_directory", ["cache", ""], ids=["NUMBA_CACHE_DIR", "in-tree"])
def test_kernel_cache_read_only_directory_is_loaded(tmp_path, cache_directory):
    assert run_kernel(tmp_path, cache_directory=cache_directory) == CACHE_MISS
    assert run_kernel(tmp_path, READ_ONLY, cache_directory=cache_directory) == CACHE_HIT


def test_kernel_cache_empty_numba_cache_dir_ignores_in_tree_cache(tmp_path):
    run_kernel(tmp_path, cache_directory="")
    assert run_kernel(tmp_path) == CACHE_MISS


def test_hash_module_source_every_kernel_module_covers_its_imports(monkeypatch):
    """Compare the files that the cache key reads with the imports that Python's parser finds."""
    root = Path(npgraph.__file__).parents[1]

    def find_source(module):
        path = root.joinpath(*module.split("."))
        return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")

    def find_dependencies(path, visited):
        if path.is_relative_to(root / "npgraph") and path.exists() and path not in visited:
            visited.add(path)
            for node in ast.parse(path.read_bytes()).body:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    assert not getattr(node, "level", 0), f"{path} has a relative import"
                    modules = [alias.name for alias in node.names]
                    if isinstance(node, ast.ImportFrom):
                        modules = [node.module, *(f"{node.module}.{name}" for name in modules)]
                    for module in modules:
                        find_dependencies(find_source(module), visited)
        return visited

    paths = [path for path in root.glob("npgraph/**/*.py") if b"kernel\ndef " in path.read_bytes()]
    expected = {path: find_dependencies(path, set()) for path in paths}
    assert len(expected) > 20
    hashed_paths, read_bytes = set(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: hashed_paths.add(path) or read_bytes(path))
    for path, dependencies in expected.items():
        compilation._hash_module_source.cache_clear()
        hashed_paths.clear()
        module = ".".join(path.relative_to(root).with_suffix("").parts)
        compilation._hash_module_source("npgraph", module)
        assert hashed_paths >= dependencies
