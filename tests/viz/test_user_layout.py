"""The forms that the ``layout`` argument accepts."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import npgraph as ng
from tests.helpers import build_named_table, draw_chain

POSITIONS = pd.DataFrame({"name": ["x2", "x0", "x1"], "x": [4, 0, 2], "y": [5.0, 1.0, 7.0]})


@pytest.fixture(scope="module")
def graph():
    return ng.estimate(build_named_table(draw_chain(200, 3)))


@pytest.mark.parametrize(
    "layout",
    [
        POSITIONS,
        POSITIONS.set_index("name"),
        POSITIONS[["name", "y", "x"]],
        POSITIONS.set_axis(["gene", "east", "north"], axis=1),
        POSITIONS.assign(lobe="frontal").set_index("name")[["lobe", "x", "y"]],
        {"x0": (0, 1), "x1": [2, 7], "x2": np.array([4, 5]), "other": (9, 9)},
    ],
)
def test_plot_graph_each_layout_form_sets_positions(graph, layout):
    nodes = graph.plot(Figure().add_subplot(), layout=layout).collections[0]
    np.testing.assert_array_equal(nodes.get_offsets(), [[0, 1], [2, 7], [4, 5]])


def test_plot_graph_integer_names_prefer_first_column_to_index():
    layout = POSITIONS.assign(name=[2, 0, 1])
    nodes = (
        ng.estimate(draw_chain(200, 3)).plot(Figure().add_subplot(), layout=layout).collections[0]
    )
    np.testing.assert_array_equal(nodes.get_offsets(), [[0, 1], [2, 7], [4, 5]])


def test_plot_graph_partial_layout_and_threshold_are_stated(graph):
    ax = graph.plot(Figure().add_subplot(), layout=POSITIONS.head(2), least=0.25)
    title = ax.get_legend().get_title().get_text()
    assert "missing from layout" in title
    assert "0.25" in title


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (POSITIONS.assign(name=[*"abc"]), "no position for any variable.*'a'"),
        (POSITIONS.assign(name="x0"), "more than one position for 'x0'"),
        (POSITIONS.assign(y=[1, "high", 3]), "'x0'.*'high'"),
        (POSITIONS.assign(y=np.inf), "'x2' two finite numbers"),
        (POSITIONS[["x"]], "columns 'x' and 'y'"),
        ({"x0": (1, 2, 3)}, "'x0' two finite numbers"),
        (np.zeros((3, 2)), "got ndarray"),
    ],
)
def test_plot_graph_invalid_layout_raises_value_error(graph, layout, message):
    with pytest.raises(ValueError, match=message):
        graph.plot(Figure().add_subplot(), layout=layout)
