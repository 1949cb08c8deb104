"""Files saved by each release open whole, and new files follow the schema."""

import json
from pathlib import Path

import jsonschema
import pytest

import npgraph as ng
from tests.fixtures.saved.generate import DIRECTORY, build_results, describe_result

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "format.schema.json").read_bytes())
EXPECTED_V2 = json.loads((DIRECTORY / "expected-v2.json").read_bytes())


def flatten_values(value, path=""):
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flatten_values(item, f"{path}/{key}").items()}


def assert_same_values(actual, expected):
    assert flatten_values(actual) == pytest.approx(flatten_values(expected), abs=1e-4)


@pytest.fixture(scope="module")
def results():
    return build_results()


@pytest.mark.filterwarnings("ignore:.*A ridge of")
@pytest.mark.parametrize("kind", EXPECTED_V2)
def test_load_version_2_keeps_every_attribute(kind, tmp_path):
    loaded = ng.load(DIRECTORY / f"v2-{kind}.json")
    assert_same_values(describe_result(loaded), EXPECTED_V2[kind])
    loaded.save(tmp_path / "again.json")
    assert_same_values(describe_result(ng.load(tmp_path / "again.json")), EXPECTED_V2[kind])


@pytest.mark.filterwarnings("ignore:.*A ridge of")
@pytest.mark.parametrize("path", sorted(DIRECTORY.glob("v*.json")), ids=lambda path: path.stem)
def test_load_released_file_writes_its_report(path, tmp_path):
    loaded = ng.load(path)
    loaded.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for graph in getattr(loaded, "graphs", {"": loaded}).values():
        assert f"{len(graph.names)} variables, with {graph.n_edges} edge" in page


def test_load_version_1_restores_the_methods_text():
    graph = ng.load(DIRECTORY / "v1-graph.json")
    assert graph.neighbors("b") == ["a", "c"]
    assert graph.diagnostics.settings["level"] == 0.1
    assert graph.precision.shape == (4, 4)
    assert "false discovery rate of 0.1" in graph.methods()
    assert ng.load(DIRECTORY / "v1-forest.json").diagnostics.weight == "mutual information"


@pytest.mark.filterwarnings("ignore:.*A ridge of")
@pytest.mark.parametrize("kind", EXPECTED_V2)
def test_save_follows_the_schema_and_round_trips(results, kind, tmp_path):
    results[kind].save(path := tmp_path / "result.json")
    jsonschema.validate(json.loads(path.read_bytes()), SCHEMA)
    assert_same_values(describe_result(ng.load(path)), describe_result(results[kind]))


def test_schema_renamed_key_is_invalid(results, tmp_path):
    results["default"].save(path := tmp_path / "result.json")
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(path.read_text().replace('"set_aside"', '"aside"')), SCHEMA)
