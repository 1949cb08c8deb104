"""The methods paragraph states each finding's values, cites its sources, and contains no code."""

import re
from pathlib import Path

import numpy as np
import pytest

import npgraph as ng
from npgraph.results import wording
from tests.data.findings import get_fields
from tests.helpers import build_named_table, draw_chain

TABLE = build_named_table(draw_chain(150, 20)).assign(age=np.random.default_rng(1).normal(size=150))
CODE = re.compile(r"\w=|--\w|[\[{]|\b(True|False|None|Settings)\b")
SAMPLE_FIELDS = {
    **dict.fromkeys(["columns", "labels", "samples", "types"], ("a", "b")),
    **dict.fromkeys(["column", "original", "estimator", "rank", "matched_by", "reason"], "a"),
    **dict.fromkeys(["count", "clade_count", "dropped_count", "column_count", "row_count"], 3),
    **dict.fromkeys(
        ["pair_count", "source_count", "node_limit", "order", "seed", "bound", "value"], 3
    ),
    **dict.fromkeys(["share", "prevalence", "confidence", "coefficient", "design_effect"], 0.5),
    **dict.fromkeys(["penalty", "residual", "tolerance", "effective_size"], 0.5),
    **dict.fromkeys(["is_reversed", "is_lower_bound", "is_detected"], True),
    "levels": [["f", "m"]] * 2,
    "level_counts": [None, 3],
    "codes": [-99],
    "roles": ["subject"],
    "pairs": [["a", "b", 0.5]],
    "adaptations": ["order"],
    "text": "A fact. Use select='fdr'.",
}


@pytest.mark.parametrize("kind", ng.FindingKind)
def test_templates_every_kind_has_text_without_code(kind):
    fields = {key: [*v] if isinstance(v, tuple) else v for key, v in SAMPLE_FIELDS.items()}
    if kind is not ng.FindingKind.NOTE:
        fields["text"] = "a phrase"
    graph = ng.simulate(n=10, d=3, seed=0).graph
    finding = ng.Finding(kind, **fields)
    baseline, text = (
        ng.Graph(graph.names, graph.links, ng.Diagnostics("given", 10, findings=some)).methods()
        for some in ((), (finding,))
    )
    assert wording.format_note(finding) or text != baseline
    assert not CODE.search(text)


@pytest.mark.parametrize(
    ("options", "kind", "expected", "value"),
    [
        ({"covariates": "age"}, "covariates", {"level_counts": [None]}, "'age'"),
        ({"required": [("x0", "x5")]}, "required_edges", {"pairs": [["x0", "x5"]]}, "x0–x5"),
        ({"forbidden": [("x1", "x2")]}, "forbidden_edges", {"pairs": [["x1", "x2"]]}, "x1–x2"),
        ({"penalty_weights": {("x0", "x5"): 0.25}}, "weighted_edges", {"count": 1}, "0.25"),
        ({"select": "stars", "seed": 731}, "random_seed", {"seed": 731}, "731"),
        ({"method": "forest", "seed": 731}, "random_seed", {"seed": 731}, "731"),
        ({"without": "order"}, "disabled_adaptations", {"adaptations": ["order"]}, "autocorr"),
        ({"hidden": 2}, "hidden_factors", {"count": 2}, " 2 "),
    ],
)
def test_methods_option_is_recorded_and_stated(options, kind, expected, value):
    graph = ng.estimate(TABLE, **options)
    assert get_fields(graph, kind).items() >= expected.items()
    assert value in graph.methods()
    assert not CODE.search(graph.methods())


@pytest.mark.parametrize("refit", [True, False])
def test_methods_selector_gives_its_own_description(refit):
    selector = ng.EBIC(refit=refit)
    text = ng.estimate(TABLE, method="glasso", select=selector).methods()
    assert selector.describe().sentence in text
    assert ng.EBIC(refit=not refit).describe().sentence not in text


def test_methods_forest_states_its_method_and_unit():
    text = ng.estimate(TABLE, method="forest").methods()
    assert ng.Forest().describe().sentence in text
    assert "nats" in text


def test_methods_recoded_bootstrap_omits_the_advice():
    table = TABLE.rename(columns={"x3": "St. Ives"})
    table.loc[:9, "St. Ives"] = -99
    graph = ng.bootstrap(table, 10, confidence=0.9)
    assert get_fields(graph, "bootstrap") == {"count": 10, "confidence": 0.9}
    assert all(value in graph.methods() for value in ("-99", "'St. Ives'", "90%"))
    assert CODE.search(graph.summary())
    assert not CODE.search(graph.methods())


def test_methods_missing_cells_are_counted(personality_items):
    graph, count = ng.estimate(personality_items), personality_items.isna().sum(axis=None)
    assert get_fields(graph, "missing_cells")["count"] == count
    assert f" {count} " in graph.methods()


@pytest.mark.parametrize("compositional", [True, False])
def test_references_count_model_is_cited_only_if_used(compositional):
    counts = np.random.default_rng(0).poisson(50 * np.exp(draw_chain(100, 10)))
    graph = ng.estimate(counts, compositional=compositional)
    assert ("Chiquet" in graph.methods()) == compositional
    assert any(work.startswith("Chiquet") for work in graph.references()) == compositional
    assert any(work.startswith("Liu") for work in graph.references()) != compositional


def test_methods_real_counts_cite_the_count_model(real_table):
    assert "Chiquet" in ng.estimate(real_table("amgut1_filt"), compositional=True).methods()


def test_references_named_method_and_selector_are_cited():
    graph = ng.estimate(draw_chain(150, 20), method="clime", correlation="kendall", select="stars")
    assert "20 subsamples" in graph.methods()
    assert graph.references()[0].startswith("Cai, Liu and Luo 2011")
    assert len(graph.references()) == 4


def test_methods_comparison_states_the_groups_and_the_test():
    result = ng.compare(TABLE.assign(arm=["a"] * 60 + ["b"] * 90), by="arm", level=0.07)
    text = result.methods()
    assert all(value in text for value in ("'arm'", "(60 ", "(90 ", f"{result.p_value:.2g}"))
    assert text.count("Tipping") == 1
    assert not CODE.search(text)


@pytest.mark.parametrize("kind", ["comparison", "lagged"])
def test_references_composite_results_match_the_citations(kind):
    saved = ng.load(Path(__file__).parents[1] / "fixtures" / "saved" / f"v2-{kind}.json")
    fitted = (
        ng.compare(TABLE.assign(arm=["a", "b"] * 75), by="arm")
        if kind == "comparison"
        else ng.estimate_lagged(TABLE.assign(id=np.arange(150) // 15), subject="id")
    )
    for result in saved, fitted:
        citations = [work.partition(". ")[0] for work in result.references()]
        assert "Benjamini and Hochberg 1995" in citations
        assert all(citation in result.methods() for citation in citations)
        assert not CODE.search(result.methods())
