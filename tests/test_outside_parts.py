"""A method or selector written outside the package works all the way to the report."""

from dataclasses import dataclass

import numpy as np
import pytest

import npgraph as ng
from npgraph.methods import Method, Selection
from npgraph.selection import Selector
from npgraph.solvers.records import Path, Solution
from npgraph.solvers.screen import pairs_above
from tests.helpers import build_named_table, draw_chain

TABLE = build_named_table(draw_chain(200, 20)).assign(copy=lambda table: table.x0)


@dataclass(frozen=True)
class PositiveThreshold(Method):
    name = "positive"
    weight = "positive correlation"
    references = ("Pearson 1895. Note on regression.",)
    is_marginal = True

    def path(self, operator, weights, penalties):
        found = [pairs_above(operator, weights, penalty) for penalty in penalties]
        return Path(
            [Solution(p, e.take(e.weight > 0)) for p, e in zip(penalties, found, strict=True)]
        )


@dataclass(frozen=True)
class MaxCorrelationFractionSelector(Selector):
    share: float = 0.7

    name = "share"
    description = "a penalty of {share:.0%} of the largest correlation"

    def choose(self, problem):
        solution = problem.solve_penalty(self.share * problem.max_correlation)
        return Selection(solution, {"rank": np.arange(len(solution.edges.weight), dtype=float)})


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        (
            {"method": PositiveThreshold(), "select": "stars"},
            ["positive correlation", "Pearson 1895"],
        ),
        (
            {"select": MaxCorrelationFractionSelector()},
            ["a penalty of 70% of the largest", "rank"],
        ),
    ],
)
def test_bootstrap_custom_method_or_selector_is_saved_and_reported(tmp_path, options, phrases):
    graph = ng.bootstrap(TABLE, 3, **options)
    assert graph.n_edges >= 15
    graph.save(tmp_path / "graph.json")
    ng.load(tmp_path / "graph.json").save(tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text("utf-8")
    assert [phrase for phrase in phrases if phrase not in report] == []
