"""Saved tables, figures and JSON are complete, safe to open, and written atomically."""

import json
import re
import subprocess
import sys
from dataclasses import asdict

import networkx as nx
import pandas as pd
import pytest

import npgraph as ng
from npgraph.io import writing
from tests.helpers import draw_chain

NAMES = ["=1+1", "</script>", "größe", "$x^$", 'a,"b"', 7]


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(draw_chain(200, 6), columns=NAMES).assign(flat=1.0)


@pytest.fixture(scope="module")
def graph(table):
    return ng.bootstrap(table, 5)


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_save_text_table_escapes_formulas(graph, tmp_path, suffix):
    graph.save(path := tmp_path / f"edges.{suffix}")
    table = pd.read_csv(path, sep={"csv": ",", "tsv": "\t"}[suffix])
    assert {*table.source, *table.target} == {"'=1+1", *map(str, NAMES[1:])}
    pd.testing.assert_frame_equal(table.iloc[:, 2:], graph.edges.iloc[:, 2:])


@pytest.mark.parametrize("name", ["a\r=1+1", "a;=1+1", "a\t@SUM(1)", 'a;"=1', "a\n+1+1", "a\rb"])
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_save_formula_after_separator_is_escaped(tmp_path, name, delimiter):
    ng.estimate(pd.DataFrame(draw_chain(200, 2), columns=["b", name])).save(
        path := tmp_path / "e.csv"
    )
    text = path.read_bytes().decode()
    cells = re.split(f"[{delimiter}\t\r\n]", text)
    assert not any(cell.strip('"').startswith(("=", "+", "@")) for cell in cells)
    assert len(pd.read_csv(path)) == 1


def test_save_graphml_has_no_negative_weight(tmp_path):
    graph = ng.estimate(draw_chain(200, 2, -0.6))
    graph.save(tmp_path / "graph.graphml")
    edge = nx.read_graphml(tmp_path / "graph.graphml")["0"]["1"]
    assert edge["signed_weight"] == -edge["weight"] == graph.weights[0, 1] < 0


@pytest.mark.parametrize("column", ["z", "weight", "second"])
def test_load_short_column_raises(graph, tmp_path, column):
    graph.save(path := tmp_path / "graph.json")
    document = json.loads(path.read_bytes())
    document["edges"][column].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        ng.load(path)


def test_fit_output_equal_to_standard_input_is_rejected(table, tmp_path):
    table.to_csv(path := tmp_path / "d.csv", index=False)
    before = path.read_bytes()
    with path.open("rb") as file:
        command = [sys.executable, "-m", "npgraph", "fit", "-", "--out", path]
        result = subprocess.run(command, stdin=file, capture_output=True, check=False)
    assert (result.returncode, path.read_bytes()) == (2, before)


def test_save_parquet_and_graphml_round_trip(graph, tmp_path):
    graph.save(tmp_path / "edges.parquet")
    assert pd.read_parquet(tmp_path / "edges.parquet").equals(
        graph.edges.astype({"source": str, "target": str})
    )
    graph.save(tmp_path / "graph.graphml")
    network = nx.read_graphml(tmp_path / "graph.graphml")
    assert list(network) == list(map(str, graph.names))
    assert network["=1+1"]["</script>"]["weight"] == graph.weights[0, 1]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_save_figure_has_its_format_signature(graph, tmp_path, suffix, start):
    graph.save(path := tmp_path / f"graph.{suffix}", groups={7: "_$group"})
    assert path.read_bytes().startswith(start)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "glasso", "select": "stars"},
        {"method": "forest"},
        {"method": "threshold", "penalty": 1},
    ],
)
def test_save_json_round_trips(table, tmp_path, options):
    graph = ng.estimate(table, **options)
    graph.save(tmp_path / "graph.json")
    loaded = ng.load(tmp_path / "graph.json")
    assert (loaded.names, loaded.penalty, repr(loaded)) == (graph.names, graph.penalty, repr(graph))
    pd.testing.assert_frame_equal(loaded.edges, graph.edges)
    assert loaded.precision is graph.precision or (loaded.precision != graph.precision).nnz == 0
    diagnostics, expected = asdict(loaded.diagnostics), asdict(graph.diagnostics)
    curve, expected_curve = diagnostics.pop("curve"), expected.pop("curve")
    assert curve is expected_curve or curve.equals(expected_curve)
    assert diagnostics == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "not a graph"),
        ("{", "damaged"),
        (json.dumps({"format": "npgraph", "format_version": 99}), "Upgrade"),
    ],
)
def test_load_foreign_json_raises(tmp_path, content, message):
    (tmp_path / "other.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        ng.load(tmp_path / "other.json")


def test_save_failure_keeps_the_existing_file(graph, tmp_path, monkeypatch):
    def raise_write_error(_, path):
        path.write_text("half")
        raise OSError("disk full")

    (path := tmp_path / "graph.json").write_text("old")
    monkeypatch.setitem(writing._WRITERS, ".json", raise_write_error)
    with pytest.raises(OSError, match="disk full"):
        graph.save(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
