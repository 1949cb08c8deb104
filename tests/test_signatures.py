"""The public functions' arguments are visible to tools, and their defaults mean what they say."""

import ast
import inspect
import re

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from npgraph.cli import main
from tests.helpers import draw_chain

SERIES = ng.simulate(200, 8, "band", conditions="strong serial").data
GROUPED = SERIES.assign(arm=np.arange(200) // 100)
CALLS = {
    "estimate": (SERIES,),
    "estimate_path": (SERIES,),
    "correlate": (SERIES,),
    "bootstrap": (SERIES, 3),
    "edge_tests": (SERIES,),
    "compare": (GROUPED, "arm"),
    "estimate_lagged": (SERIES,),
    "compare_models": (SERIES,),
}
DOCUMENTED_DEFAULTS = {
    "method": "auto",
    "correlation": "auto",
    "select": "fdr",
    "level": 0.1,
    "penalize_diagonal": False,
    "compositional": False,
    "hidden": 0,
    "seed": 0,
    "confidence": 0.95,
    "folds": 5,
    "kind": "auto",
    "penalties": ng.Grid(),
    **dict.fromkeys(["required", "forbidden", "covariates", "nominal", "keep", "without"], ()),
}


def convert_to_frame(result):
    if isinstance(result, ng.GraphPath):
        return pd.concat([graph.edges for graph in result])
    return (
        result.to_frame()
        if isinstance(result, ng.Correlation)
        else getattr(result, "edges", result)
    )


@pytest.mark.parametrize("name", CALLS)
def test_signature_in_source_names_and_documents_every_argument(name):
    (definition,) = ast.parse(inspect.getsource(getattr(ng, name))).body
    assert (definition.args.kwarg, definition.decorator_list) == (None, [])
    headings = re.findall(r"^(\w[\w, ]*?)(?: :.*)?$", ast.get_docstring(definition), re.MULTILINE)
    documented = {word for heading in headings for word in heading.split(", ")}
    assert {argument.arg for argument in definition.args.kwonlyargs} <= documented


@pytest.mark.filterwarnings("ignore::npgraph.NpgraphWarning")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in CALLS),
        *(("estimate", {"select": select}) for select in ("stars", "ebic", "ric", "cv")),
        ("estimate", {"method": "glasso", "select": "ebic"}),
        ("estimate", {"penalty": 0.2}),
    ],
    ids=str,
)
def test_signature_explicit_default_gives_same_result(name, options):
    function = getattr(ng, name)
    expected = convert_to_frame(function(*CALLS[name], **options))
    assert len(expected)
    inapplicable = {"select", "level"} if options else set()
    for argument in inspect.signature(function).parameters.keys() - options.keys() - inapplicable:
        if argument in DOCUMENTED_DEFAULTS:
            actual = function(*CALLS[name], **options, **{argument: DOCUMENTED_DEFAULTS[argument]})
            pd.testing.assert_frame_equal(convert_to_frame(actual), expected, obj=argument)


def test_correlation_auto_is_accepted_with_a_matrix():
    matrix = ng.correlate(draw_chain(200, 5))
    assert ng.estimate(matrix, correlation="auto").edges.equals(ng.estimate(matrix).edges)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("fit", "estimate"),
        ("edge-tests", "edge_tests"),
        ("compare", "compare"),
        ("lagged", "estimate_lagged"),
        ("compare-models", "compare_models"),
    ],
)
def test_command_exposes_every_argument_with_the_same_default(command, name):
    defaults = main.commands[command].make_context(command, ["-"], resilient_parsing=True).params
    for argument in inspect.signature(getattr(ng, name)).parameters.values():
        if argument.kind is argument.KEYWORD_ONLY:
            assert (defaults[argument.name] or None) == (argument.default or None)
