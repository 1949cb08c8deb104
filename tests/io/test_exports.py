"""Results in other tools' containers, and the newer results in every file format."""

import json

import anndata
import jsonschema
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import npgraph as ng
from benchmarks.varying_truths import draw_drift, draw_people
from npgraph.cli import main
from tests.helpers import build_named_table, draw_chain
from tests.io.test_saved import SCHEMA

TABLE = build_named_table(draw_chain(600, 5)).assign(lone=np.random.default_rng(1).random(600))
GROUPS = {"x0": "a", "x1": "a", "x2": "b", "x3": "b", "x4": "c"}
DRIFT = draw_drift(lambda t: 0.5 - t, 0, n=400, d=5).rename(columns=str).round(5)
CROSSED = DRIFT.drop(columns="t").assign(arm=np.arange(400) // 200, sex=[*"fm"] * 200)
DIARY = draw_people(0, subject_count=6, d=3)[0].rename(columns=str).round(5)


@pytest.fixture(scope="module")
def graph():
    return ng.estimate(TABLE, level=0.001)


def test_bridge_centrality_chain_matches_expected_values(graph):
    bridges, weights = graph.compute_bridge_centrality(GROUPS), graph.weights.toarray()
    expected = [0, weights[1, 2], weights[1, 2], weights[3, 4], weights[3, 4], 0]
    assert bridges.bridge_strength.tolist() == pytest.approx(expected)
    assert bridges.bridge_betweenness.tolist() == [0, 3, 4, 3, 0, 0]
    ends_together = graph.compute_bridge_centrality([*"abbbaa"])
    assert ends_together.bridge_betweenness.tolist() == [0, 2, 2, 2, 0, 0]


def test_save_graphml_includes_node_attributes_and_omits_isolated_community(graph, tmp_path):
    graph.save(tmp_path / "graph.graphml", groups=GROUPS)
    nodes = nx.read_graphml(tmp_path / "graph.graphml").nodes
    assert nodes["x2"]["group"] == "b"
    assert nodes["x2"]["degree"] == 2
    assert nodes["x2"]["community"] == graph.nodes.community["x2"]
    assert graph.nodes.community.lt(0).tolist() == [False] * 5 + [True]
    assert not {"community", "group"} & nodes["lone"].keys()


def test_to_anndata_result_is_aligned_by_name_and_writable(graph, tmp_path):
    frame = TABLE.iloc[:, ::-1].assign(extra=0.0).rename(index=str)
    original = anndata.AnnData(frame)
    graph.to_anndata(original).write_h5ad(tmp_path / "cells.h5ad")
    result = anndata.read_h5ad(tmp_path / "cells.h5ad")
    expected = np.pad(graph.weights.toarray()[::-1, ::-1], (0, 1))
    assert result.varp["npgraph"].toarray() == pytest.approx(expected)
    assert result.var.npgraph_degree.fillna(-1).tolist() == [0, 1, 2, 2, 2, 1, -1]
    assert not original.varp
    assert original.var.empty


CALLS = {
    "varying drift.csv --by t --at 0.2,0.8": lambda: ng.estimate_varying(DRIFT, "t", [0.2, 0.8]),
    "compare crossed.csv --by arm,sex": lambda: ng.compare(CROSSED, ["arm", "sex"]),
    "compare crossed.csv --by arm --by sex --pair 1_f 0_m": lambda: ng.compare(
        CROSSED, ["arm", "sex"]
    ).compare_pair((1, "f"), (0, "m")),
    "lagged diary.csv --subject id": lambda: ng.estimate_lagged(DIARY, subject="id"),
}


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"drift": DRIFT, "crossed": CROSSED, "diary": DIARY}.items():
        table.to_csv(f"{name}.csv", index=False, quoting=2)

    def run_line(line):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.stderr or repr(result.exception)
        return result.stdout

    return run_line


@pytest.mark.parametrize("line", CALLS)
def test_command_saved_result_matches_python_result(line, run_command, tmp_path):
    run_command(f"{line} --out result.json --out result.html --out result.png")
    jsonschema.validate(json.loads((tmp_path / "result.json").read_bytes()), SCHEMA)
    loaded, expected = ng.load("result.json"), CALLS[line]()
    assert [*loaded.graphs] == [*expected.graphs]
    assert loaded.methods() == expected.methods()
    for name in {"edges", "nodes", "subject_edges"} & {*dir(expected)}:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(expected, name), atol=1e-6)
    for label, joint in (getattr(expected, "joint_graphs", None) or {}).items():
        pd.testing.assert_frame_equal(loaded.joint_graphs[label].edges, joint.edges, atol=1e-6)


def test_commands_saved_results_are_accepted_as_input(graph, run_command, tmp_path):
    graph.save("graph.json")
    expected = ng.plan_sample_size(graph, [40], repeats=3).to_csv(index=False)
    assert run_command("plan graph.json --size 40 --repeats 3") == expected
    pd.Series(GROUPS).rename_axis("name").rename("group").to_csv("groups.csv")
    run_command("nodes graph.json --groups groups.csv --out nodes.csv")
    assert pd.read_csv("nodes.csv").bridge_betweenness.tolist() == [0, 3, 4, 3, 0, 0]
    run_command("lagged diary.csv --subject id --out lagged.json")
    run_command("subjects lagged.json --out subjects.csv")
    assert pd.read_csv("subjects.csv").subject.unique().tolist() == [*range(6)]
