"""The GPU code path: emulated by NumPy in its precision and tile shapes, and on a real GPU."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

import npgraph as ng
from npgraph.cli import main
from npgraph.core import Edges
from npgraph.linalg import operator
from npgraph.linalg.tiles import Tiles
from npgraph.runtime import devices, open_call_context
from npgraph.solvers.forest.spanning import find_spanning_forest
from tests.helpers import draw_chain


def emulate_device(monkeypatch, free_memory):
    """Replace the CUDA device by NumPy, and return the list of the arrays downloaded from it."""
    downloads = []

    def download_array(array):
        downloads.append(array)
        return array

    device = devices.Device(np, download_array, np.float16, lambda: free_memory)
    monkeypatch.setattr(devices, "_open_cuda", lambda: device)
    return downloads


@pytest.fixture(params=["emulated", "real"])
def cuda(request, monkeypatch):
    if request.param == "real":
        try:
            devices.open_device("cuda")
        except ValueError as reason:
            pytest.skip(str(reason))
        yield "cuda"
    else:
        downloads = emulate_device(monkeypatch, 2**24)
        yield "cuda"
        assert downloads


def add_missing_cells(values):
    return np.where(np.random.default_rng(1).random(values.shape) < 0.1, np.nan, values)


TRANSFORMS = {
    "continuous": lambda values: values,
    "tied": lambda values: np.digitize(values, [-1, 0, 1]),
    "missing": add_missing_cells,
    "factor": lambda values: values + np.random.default_rng(2).normal(size=(len(values), 1)),
}


@pytest.mark.parametrize("method", ["auto", "forest"])
@pytest.mark.parametrize("kind", TRANSFORMS)
def test_estimate_on_device_matches_the_cpu(cuda, kind, method):
    table = TRANSFORMS[kind](draw_chain(120, 400))
    expected = ng.estimate(table, method=method)
    assert expected.n_edges > 100
    assert ng.estimate(table, method=method, device=cuda).edges.equals(expected.edges)


def test_estimate_path_on_device_matches_the_cpu(cuda, monkeypatch):
    monkeypatch.setattr(operator, "MAX_DENSE_SIZE", 50)
    table, options = draw_chain(100, 300), {"method": "glasso", "penalties": ng.Grid(3, ratio=0.5)}
    paths = ng.estimate_path(table, device=cuda, **options), ng.estimate_path(table, **options)
    assert paths[1][-1].n_edges > 100
    for actual, expected in zip(*paths, strict=True):
        assert actual.penalty == expected.penalty
        assert actual.edges.equals(expected.edges)


def test_find_large_entries_half_precision_has_no_false_negatives(cuda):
    root = np.random.default_rng(0).normal(size=(900, 64)).astype(np.float32)
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    with open_call_context(device=cuda):
        found = Tiles.from_root(root).find_large_entries(np.ones(900), 0.2)
    magnitudes = np.abs(np.triu(root.astype(float) @ root.T, 1))
    assert np.isin(np.flatnonzero(magnitudes > 0.2), found.compute_keys(900)).all()
    assert magnitudes[found.first, found.second].min() > 0.195


def test_spanning_forest_margin_keeps_the_forest_of_perturbed_weights():
    rng, (first, second) = np.random.default_rng(0), np.triu_indices(200, 1)
    weights = rng.random(len(first))
    kept = find_spanning_forest(Edges(first, second, weights), 200, margin=1e-3)
    perturbed = weights + rng.uniform(-5e-4, 5e-4, len(first))
    tree = minimum_spanning_tree(
        sparse.csr_array((2 - perturbed, (first, second)), (200, 200))
    ).tocoo()
    assert np.isin(tree.row * 200 + tree.col, kept.compute_keys(200)).all()
    assert 199 < len(kept.weight) < 300


def test_estimate_scores_too_large_for_the_device_raises(monkeypatch):
    emulate_device(monkeypatch, 1000)
    with pytest.raises(ValueError, match="GPU's memory"):
        ng.estimate(draw_chain(100, 200), device="cuda")


def test_estimate_without_cupy_names_the_extra_before_reading_data(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ValueError, match="'gpu' extra"):
        ng.estimate("no table", device="cuda")
    result = CliRunner().invoke(main, ["fit", "absent.csv", "--device", "cuda"])
    assert result.exit_code
    assert "'gpu' extra" in result.output


def test_estimate_without_gpu_names_the_gpu(monkeypatch):
    def raise_no_device():
        raise RuntimeError("cudaErrorNoDevice")

    cupy = SimpleNamespace(
        cuda=SimpleNamespace(runtime=SimpleNamespace(memGetInfo=raise_no_device))
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(ValueError, match=r"no usable NVIDIA GPU.*cudaErrorNoDevice"):
        ng.estimate("no table", device="cuda")


def test_estimate_unknown_device_raises():
    with pytest.raises(ValueError, match="device"):
        ng.estimate(draw_chain(50, 4), device="gpu")
