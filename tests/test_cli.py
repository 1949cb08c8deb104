"""The command line gives the Python functions' results, and fails with one message."""

import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import npgraph as ng
from npgraph.cli import main
from tests.helpers import build_named_table, draw_chain

TABLE = build_named_table(np.exp(draw_chain(150, 6))).round(5)


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)
    (tmp_path / "weights.csv").write_text("source,target,weight\nx1,x2,20\n")
    return lambda line: CliRunner().invoke(main, line.split())


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("fit table.csv --level 0.3", lambda: ng.estimate(TABLE, level=0.3).edges),
        (
            "fit table.csv --method glasso --correlation kendall --penalty 0.2 --penalize-diagonal",
            lambda: (
                ng.estimate(TABLE, method=ng.Glasso(True), correlation="kendall", penalty=0.2).edges
            ),
        ),
        (
            "fit table.csv --select ric --seed 5",
            lambda: ng.estimate(TABLE, select="ric", seed=5).edges,
        ),
        (
            "fit table.csv --method forest --n-edges 2",
            lambda: ng.estimate(TABLE, method="forest", n_edges=2).edges,
        ),
        (
            "fit table.csv --required x0 x5 --forbidden x3 x4 --penalty-weights weights.csv",
            lambda: (
                ng.estimate(
                    TABLE,
                    required=[("x0", "x5")],
                    forbidden=[("x3", "x4")],
                    penalty_weights={("x1", "x2"): 20},
                ).edges
            ),
        ),
        (
            "fit table.csv --draws 10 --covariates x0,x5",
            lambda: ng.bootstrap(TABLE, 10, covariates=["x0", "x5"]).edges,
        ),
        ("edge-tests table.csv --compositional", lambda: ng.edge_tests(TABLE, compositional=True)),
        ("edge-tests table.csv --pairs x0 x2", lambda: ng.edge_tests(TABLE, [("x0", "x2")])),
        (
            "compare-models table.csv --folds 3",
            lambda: ng.compare_models(TABLE, folds=3).reset_index(),
        ),
    ],
)
def test_commands_output_matches_the_python_functions(run_command, line, call):
    result = run_command(f"{line} --out result.csv")
    assert result.exit_code == 0, result.stderr
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(result.stdout)), call(), check_dtype=False
    )
    assert pd.read_csv("result.csv").equals(pd.read_csv(io.StringIO(result.stdout)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit table.csv --method glaso", "Did you mean 'glasso'"),
        ("fit table.csv --penalty -1", "penalty must be"),
        ("fit table.csv --exclude x9", "exclude names 'x9'"),
        ("fit absent.csv --out nowhere/graph.csv", "no directory nowhere"),
        ("fit absent.csv --out graph.docx", "end its name in one of"),
        ("fit table.csv --out ./table.csv", "overwrite the input"),
        ("edge-tests table.csv --out tests.png", "end its name"),
    ],
)
def test_commands_invalid_input_exits_2_with_one_message(run_command, line, message):
    result = run_command(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_demo_command_writes_a_report(run_command, tmp_path):
    result = run_command("demo --out demo.html")
    assert "Graph of 30 variables" in result.stderr
    assert "mean radius" in result.stdout
    assert "worst area" in (tmp_path / "demo.html").read_text("utf-8")


def test_fit_command_imports_no_heavy_library(run_command):
    assert run_command("fit table.csv").exit_code == 0
    script = (
        "import sys; from npgraph.cli import main\n"
        "main(['fit', 'table.csv'], standalone_mode=False)\n"
        "assert not {'sklearn', 'matplotlib', 'scipy.stats', 'networkx'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Compiling" not in result.stderr


def test_fit_command_unwritable_output_keeps_other_outputs(run_command, monkeypatch, tmp_path):
    def raise_os_error(_):
        raise ValueError("The node table is too large.")

    monkeypatch.setattr("npgraph.results.graph.build_node_table", raise_os_error)
    result = run_command("fit table.csv --out first.html --out second.json")
    assert result.exit_code == 2
    assert "too large" in result.stderr
    assert len(pd.read_csv(io.StringIO(result.stdout))) == ng.load(tmp_path / "second.json").n_edges


def test_cli_patterns_on_windows_are_not_expanded(run_command, monkeypatch, capsys):
    Path("x1.txt").touch()
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["npgraph", "fit", "table.csv", "--columns", "x*"])
    main(standalone_mode=False)
    assert "6 variables" in capsys.readouterr().err
