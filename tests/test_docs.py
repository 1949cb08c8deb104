"""The manual's examples run, its generated output is current, and its reference is complete."""

import doctest
import re
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

import npgraph as ng
from docs.outputs import DOCS_DIRECTORY, EXAMPLE, PAGES, execute_page, find_generated_figures
from tests.helpers import build_named_table, draw_chain

ROOT = Path(__file__).parents[1]
STALE_MESSAGE = "The page differs from the result of its examples: run `make docs-outputs`."
# In grey levels out of 255, between thumbnails, which hide differences in anti-aliasing.
FIGURE_TOLERANCE = 8


def load_thumbnail(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L").resize((64, 64), Image.Resampling.BOX), dtype=float)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_executed_reproduce_output_and_figures(page, tmp_path):
    assert execute_page(page, tmp_path).text == page.read_text("utf-8"), STALE_MESSAGE
    for figure in find_generated_figures(page):
        difference = load_thumbnail(figure) - load_thumbnail(tmp_path / figure.name)
        assert np.abs(difference).max() <= FIGURE_TOLERANCE, f"{figure.name}: {STALE_MESSAGE}"


def test_execute_page_stale_output_is_replaced(tmp_path):
    page = tmp_path / "page.md"
    template = "```python\nprint(6 * 7)\n```\n\n```text\n{}\n```\n"
    page.write_text(template.format(41))
    assert execute_page(page, tmp_path).text == template.format(42)


def test_execute_page_failing_command_raises(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```console\nnpgraph fit absent.csv\n```\n")
    with pytest.raises(RuntimeError, match="status 2"):
        execute_page(page, tmp_path)


def test_switching_inline_calls_return_nonempty_graphs(tmp_path):
    page = execute_page(DOCS_DIRECTORY / "switching.md", tmp_path)
    calls = re.findall(r"`(ng\.\w+\([^`]*)`", page.text)
    assert len(calls) > 20
    results = {call: eval(call, page.namespace) for call in calls}
    graphs = {call: result for call, result in results.items() if isinstance(result, ng.Graph)}
    assert len(graphs) > 5
    assert [call for call, graph in graphs.items() if not graph.n_edges] == []


def test_links_relative_targets_exist():
    broken_links = [
        (page.name, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
        if not (page.parent / link).exists()
    ]
    assert broken_links == []


def test_measurement_files_each_linked_once():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    linked_names = re.findall(r"\]\(measurements/(.+\.csv)\)", text)
    file_names = [path.name for path in (DOCS_DIRECTORY / "measurements").iterdir()]
    assert sorted(linked_names) == sorted(file_names)


def test_reference_public_names_all_listed():
    text = (DOCS_DIRECTORY / "reference.md").read_text("utf-8")
    assert set(re.findall(r":: npgraph\.(\w+)$", text, re.M)) == {*ng.__all__, "viz"}


@pytest.mark.parametrize("name", ["estimate", "simulate", "Correlation"])
def test_docstring_examples_executed_match_output(name):
    (example, *_) = doctest.DocTestFinder().find(getattr(ng, name))
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0
    assert results.failed == 0


def test_arabidopsis_example_simulated_pathways_reports_the_true_structure(tmp_path):
    """Two independent chains represent the pathways, and one gene is made skewed."""
    table = build_named_table(
        np.hstack([draw_chain(118, 20, 0.75), draw_chain(118, 19, 0.75, seed=1)])
    )
    table.assign(x7=np.exp(table.x7)).to_csv(tmp_path / "arabidopsis_isoprenoid.csv", index=False)
    pathways = pd.DataFrame({"gene": table.columns, "pathway": np.repeat(["MVA", "MEP"], [20, 19])})
    pathways.to_csv(tmp_path / "arabidopsis_pathways.csv", index=False)
    command = [sys.executable, ROOT / "examples" / "arabidopsis.py", tmp_path, tmp_path, "3"]
    stdout = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "Least Gaussian gene: x7" in stdout
    assert re.search(r"Forest: 3[78] edges, 37 among", stdout)
    figures = [pyplot.imread(path) for path in tmp_path.glob("*.png")]
    assert [(figure[..., :3] < 0.9).mean() > 0.005 for figure in figures] == [True] * 4


def parse_decimals(table):
    rows = (re.findall(r"\d+\.\d+", line) for line in table.splitlines())
    return np.array([row for row in rows if row], dtype=float)


def test_reproductions_two_seeds_agree_with_the_published_figures(tmp_path, capsys):
    """The page has 20 to 100 seeds, so the tolerance is that of two."""
    script = runpy.run_path(str(ROOT / "examples" / "reproduce.py"))
    with warnings.catch_warnings():
        script["main"](tmp_path, most=2)
    tables = [parse_decimals(table) for table in capsys.readouterr().out.split("\n## ")[1:]]
    edge_errors, matrix_errors, roc_areas, *_, forest_recovery = tables
    np.testing.assert_allclose(
        edge_errors[:, :2].sum(1), edge_errors[:, 2:4].sum(1), rtol=0.3, atol=2
    )
    np.testing.assert_allclose(
        matrix_errors[:, [0, 1, 6, 7]], matrix_errors[:, [2, 3, 8, 9]], rtol=0.12
    )
    # Outliers lower the area only for Pearson's correlation.
    assert roc_areas[1, 0] + 0.08 < roc_areas[1, 1:].min()
    assert forest_recovery[-1, :2].tolist() == [1, 1]
