"""The rows of docs/switching.md, as the page writes them, against the peers that they name.

R's answers are in fixtures/switching.json, under the calls in fixtures/switching.R that gave them.
"""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import GraphicalLasso, GraphicalLassoCV
from sklearn.preprocessing import QuantileTransformer, StandardScaler

import npgraph as ng

TESTS = Path(__file__).parent
PAGE = (TESTS.parent / "docs" / "switching.md").read_text("utf-8")
R = json.loads((TESTS / "fixtures" / "switching.json").read_text())
ROWS = {
    peer_call: (npgraph_call, verdict)
    for peer_call, npgraph_call, verdict in re.findall(
        r"^\| `(.+)` \| `(.+)` \| (.+) \|$", PAGE, re.M
    )
}

GLASSO = 'huge(x, method="glasso")'
EBIC = f'huge.select({GLASSO}, "ebic")'
ALL_SHIFTS = 'huge.select(huge(scale(x)), "ric", rep.num=n)'
TIGER = 'sugm(x, method="tiger", sym="and", lambda=lambda)'
CLIME = 'sugm(x, method="clime", sym="and", lambda=lambda, standardize=TRUE, perturb=FALSE)'
QGRAPH = "EBICglasso(S, n, gamma=0.5)"
PARTS = "$refit`, `$opt.icov"
FLARES_ERROR = 5e-3  # in a precision, at its default stopping rule


def load_table(name):
    return pd.DataFrame(R[name]).rename(columns=lambda j: f"V{j + 1}")


X = load_table("x")
N, D = X.shape
Z = StandardScaler().fit_transform(X)
SCOPE = {
    "x": X,
    "z": Z,
    "S": X.corr(),
    "n": N,
    "penalties": np.array(R["lambda"]),
    "items": load_table("items"),
    "survey": pd.concat(
        [load_table(name).assign(group=name, who=range(100)) for name in ("x1", "x2")],
        ignore_index=True,
    ),
    "diary": load_table("diary").rename(columns={"V4": "who"}),
    "ng": ng,
    "np": np,
    **{peer.__name__: peer for peer in (GraphicalLasso, GraphicalLassoCV, QuantileTransformer)},
}


@cache
def evaluate_equivalent(peer_call, graph=None):
    """Evaluate npgraph's equivalent of ``peer_call``. ``graph`` names the row whose fit it uses."""
    return eval(
        ROWS[peer_call][0].replace("`", ""),
        {**SCOPE, "graph": graph and evaluate_equivalent(graph)},
    )


def run_documented_snippet(x):
    """Run the page's code for a precision in the data's units, and return its variables."""
    scope = {"x": x, "ng": ng, "np": np}
    exec(re.search(r"```python\n(spread = .*?)```", PAGE, re.S)[1], scope)
    return scope


def get_edge_indices(matrix):
    """Return the edges as the fixture numbers them."""
    return set(np.flatnonzero(np.tril(matrix, -1)).tolist())


def get_edges(graph):
    return get_edge_indices(graph.adjacency.toarray())


def compute_jaccard(one, other):
    return len({*one} & {*other}) / len({*one} | {*other})


def test_switching_page_every_row_is_compared_or_marked():
    assert len(ROWS) == PAGE.count("| Same") + PAGE.count("| Counterpart")
    executable = {peer_call for peer_call in ROWS if peer_call.split("(")[0] in SCOPE}
    uncompared = {
        peer_call for peer_call, (_, verdict) in ROWS.items() if "not compared" in verdict
    }
    assert {*ROWS} - {*R} - executable - {PARTS} == uncompared
    assert [peer for peer in R["versions"] if f"{peer} {R['versions'][peer]}" not in PAGE] == []


# huge


@pytest.mark.parametrize(
    "peer_call",
    [
        "huge(x)",
        'huge(x, sym="and")',
        GLASSO,
        "huge(x, nlambda=30, lambda.min.ratio=0.05)",
        'huge(x, method="ct", lambda=lambda)',
        TIGER,
        CLIME,
    ],
)
def test_huge_path_has_the_same_penalties_and_graphs(peer_call):
    path, factor = evaluate_equivalent(peer_call), np.sqrt(N / (N - 1)) if peer_call == TIGER else 1
    assert_allclose(np.divide(path.penalties, factor), R[peer_call]["lambda"], rtol=1e-6)
    for graph, expected in zip(path, R[peer_call]["edges"], strict=True):
        # huge's lasso stops before the very weakest edges have entered.
        assert (
            get_edge_indices(abs(graph.weights.toarray()) > 0.003)
            <= {*expected}
            <= get_edges(graph)
        )


@pytest.mark.parametrize(("peer_call", "tolerance"), [(GLASSO, 1e-4), (CLIME, FLARES_ERROR)])
def test_precision_each_method_matches_peer(peer_call, tolerance):
    assert_allclose(
        evaluate_equivalent(peer_call)[-1].precision.toarray(), R[peer_call]["icov"], atol=tolerance
    )


def test_huge_threshold_default_has_different_penalty_range():
    peer_call = 'huge(x, method="ct")'
    path, expected = evaluate_equivalent(peer_call), R[peer_call]["edges"]
    assert (len(expected), len(expected[-1])) == (20, np.ceil(0.05 * D * (D - 1) / 2))
    assert_allclose(path.penalties, R[peer_call]["lambda"][0] * np.logspace(0, -1, 10), rtol=1e-6)
    assert {*expected[-1]} < get_edges(path[1])


@pytest.mark.parametrize("peer_call", ["huge.npn(x)", 'huge.npn(x, "truncation")'])
def test_huge_normal_scores_differ_only_in_scale(peer_call):
    scores = evaluate_equivalent(peer_call)[:, :2]
    spread = scores.std(axis=0, ddof=1)
    assert (spread < 0.99).all()
    assert_allclose(scores / spread, R[peer_call], atol=1e-5)


@pytest.mark.parametrize("peer_call", ['huge.npn(x, "skeptic")', "cor_auto(x)"])
def test_correlate_each_kind_matches_its_peer(peer_call):
    expected = np.atleast_2d(R[peer_call])
    assert_allclose(evaluate_equivalent(peer_call)[: len(expected)], expected, atol=1e-6)


def compute_null_maxima(values, pairs):
    """Return each circular shift's largest mean product, over the pairs in a mask."""
    products = np.array([values.T @ np.roll(values, shift, axis=0) for shift in range(N)]) / N
    return np.abs(products[:, pairs]).max(axis=1)


def test_huge_ric_uses_one_order_of_each_pair():
    one_order = np.triu(np.ones((D, D), bool), 1)
    assert_allclose(
        R[ALL_SHIFTS]["lambda"], compute_null_maxima(Z, one_order).min() * (N - 1) / N, 1e-6
    )
    unscaled = R[ALL_SHIFTS.replace("scale(x)", "x")]
    assert_allclose(unscaled["lambda"], compute_null_maxima(X.to_numpy(), one_order).min(), 1e-6)

    peer_call = 'huge.select(huge(scale(x)), "ric")'
    graph, both_orders = (
        evaluate_equivalent(peer_call),
        compute_null_maxima(Z, one_order | one_order.T),
    )
    assert_allclose(graph.penalty, both_orders[graph.diagnostics.curve["shift"]].min(), 1e-6)
    assert graph.penalty > R[peer_call]["lambda"]
    assert compute_jaccard(get_edges(graph), R[peer_call]["edges"]) > 0.8


def test_huge_stars_instability_is_double():
    peer_call = 'huge.select(huge(x), "stars", stars.thresh=0.1)'
    graph, penalties = evaluate_equivalent(peer_call), R["huge(x)"]["lambda"]
    curve = graph.diagnostics.curve
    assert_allclose(curve.penalty, penalties, rtol=1e-6)
    assert_allclose(sum(R[peer_call]["variability"]) / curve.instability.sum(), 2, rtol=0.15)
    step = np.log(penalties[0] / penalties[1])
    assert abs(np.log(graph.penalty / R[peer_call]["lambda"])) < 1.01 * step


def test_huge_ebic_differs_only_by_isolated_nodes():
    """For each of those huge 1.5 takes Ω_jj as 1, where the fit has 1 / (1 + λ)."""
    path = evaluate_equivalent(GLASSO)
    isolated = np.array([(graph.adjacency.sum(axis=0) == 0).sum() for graph in path])
    ebic_offset = N * isolated * (np.log1p(path.penalties) + 1 / (1 + np.array(path.penalties)) - 1)
    assert isolated.max() > isolated.min() == 0
    assert_allclose(
        evaluate_equivalent(EBIC).diagnostics.curve.ebic - ebic_offset, R[EBIC]["score"], atol=0.01
    )


def test_huge_selected_graph_and_precision_match():
    adjacency, precision = evaluate_equivalent(PARTS, graph=EBIC)
    assert_array_equal(adjacency.toarray(), R[EBIC]["refit"])
    assert_allclose(precision.toarray(), R[EBIC]["icov"], atol=1e-3)


def test_pyhuge_ric_and_ebic_match():
    pyhuge = pytest.importorskip("pyhuge")
    path = pyhuge.huge(X.to_numpy(), method="glasso", verbose=False)
    scores = pyhuge.huge_select(path, "ebic", verbose=False).ebic_score
    assert_allclose(evaluate_equivalent(EBIC).diagnostics.curve.ebic, scores, atol=0.01)
    ric = pyhuge.huge_select(path, "ric", rep_num=N, verbose=False)
    assert_allclose(ric.opt_lambda, R[ALL_SHIFTS]["lambda"], rtol=1e-6)


def test_huge_edge_tests_find_similar_pairs():
    peer_call = "huge.inference(x, fit$opt.icov, fit$refit)"
    tests = evaluate_equivalent(peer_call)
    expected = pd.DataFrame(R[peer_call], X.columns, X.columns).stack()
    p_values = expected[[*zip(tests.source, tests.target, strict=True)]].to_numpy()
    assert (
        compute_jaccard(np.flatnonzero(tests.p_value < 0.05), np.flatnonzero(p_values < 0.05)) > 0.7
    )


def test_huge_generator_hubs_match_with_opposite_sign():
    peer_call = 'huge.generator(graph="hub")'
    simulation, expected = evaluate_equivalent(peer_call), R[peer_call]
    assert [*simulation.data.shape] == expected["shape"]
    assert get_edges(simulation.graph) == {*expected["edges"]}
    assert_allclose(-simulation.graph.edges.weight.agg(["min", "max"]), expected["partial"], 1e-6)


# flare


def test_flare_tiger_uses_data_units():
    precision, expected = (
        evaluate_equivalent(TIGER)[-1].precision.toarray(),
        np.array(R[TIGER]["icov"]),
    )
    assert_allclose(precision, expected * run_documented_snippet(X)["units"], atol=FLARES_ERROR)


@pytest.mark.parametrize("peer_call", [TIGER, CLIME])
def test_flare_default_rule_keeps_more_edges(peer_call):
    either = R[peer_call.replace(' sym="and",', "")]
    extra = [
        {*some} - get_edges(one)
        for one, some in zip(evaluate_equivalent(peer_call), either["edges"], strict=True)
    ]
    assert any(extra)
    assert either["icov"] == R[peer_call]["icov"]


def test_flare_default_perturbs_the_diagonal():
    expected, ridge = R[CLIME.replace(", perturb=FALSE", "")], N**-0.5
    raised = ng.Correlation((X.corr() + ridge * np.eye(D)) / (1 + ridge), N)
    path = ng.estimate_path(raised, method="clime", penalties=R["lambda"])
    assert_allclose(path[-1].precision.toarray() / (1 + ridge), expected["icov"], atol=FLARES_ERROR)


def test_flare_cross_validation_has_larger_penalties():
    peer_call = 'sugm.select(sugm(scale(x), method="clime"), "cv")'
    assert evaluate_equivalent(peer_call).penalty < R[peer_call]["lambda"]
    assert {*R[peer_call]["edges"]} < get_edges(evaluate_equivalent(peer_call))
    assert compute_jaccard(R[peer_call]["edges"], get_edges(evaluate_equivalent(peer_call))) > 0.5


# qgraph, and the packages built on it


def test_qgraph_polychoric_is_near_ordinal_correlation():
    assert_allclose(evaluate_equivalent("cor_auto(items)"), R["cor_auto(items)"], atol=0.01)


def test_qgraph_ebicglasso_matches():
    assert get_edges(evaluate_equivalent(QGRAPH)) == get_edge_indices(R[QGRAPH])
    assert_allclose(evaluate_equivalent(QGRAPH).weights.toarray(), R[QGRAPH], atol=1e-3)


@pytest.mark.parametrize(
    ("measure", "peer_measure", "factor"),
    [
        ("strength", "OutDegree", 1),
        ("expected_influence", "OutExpectedInfluence", 1),
        ("closeness", "Closeness", D - 1),
        ("betweenness", "Betweenness", 0.5),
    ],
)
def test_qgraph_centrality_matches(measure, peer_measure, factor):
    peer_call = "centrality(weights)"
    assert_allclose(
        evaluate_equivalent(peer_call, graph=QGRAPH)[measure] / factor,
        R[peer_call][peer_measure],
        rtol=1e-3,
    )


def test_mgm_predictability_is_similar():
    peer_call = 'predict(mgm(x, rep("g", d), rep(1, d)), x)'
    assert_allclose(evaluate_equivalent(peer_call), R[peer_call], atol=0.1)


def test_bootnet_selects_weak_edges_more_often():
    peer_call = "bootnet(net, nBoots=100)"
    actual = evaluate_equivalent(peer_call).edges
    shares = pd.DataFrame(R[peer_call], X.columns, X.columns).stack()
    expected = shares[[*zip(actual.source, actual.target, strict=True)]].to_numpy()
    is_strong = actual.weight.abs().to_numpy() > 0.35
    assert 0 < is_strong.sum() < len(actual)
    assert_allclose(actual.stability[is_strong], expected[is_strong], atol=0.1)
    assert (actual.stability < expected)[~is_strong].mean() > 0.75


def test_bootnet_case_dropping_is_similar():
    peer_call = 'corStability(bootnet(net, nBoots=500, type="case"))'
    assert_allclose(evaluate_equivalent(peer_call).strength, R[peer_call]["strength"], atol=0.15)


def test_bootnet_node_difference_has_the_same_sign():
    peer_call = 'differenceTest(boot, "V1", "V5", "strength")'
    (low, high), actual = R[peer_call], evaluate_equivalent(peer_call)
    assert 0 < max(low, actual.low) < min(high, actual.high)


@pytest.mark.parametrize("paired", ["", ", paired=TRUE"])
def test_nct_significant_differences_are_found(paired):
    peer_call = f"NCT(x1, x2, test.edges=TRUE{paired})"
    result, expected = (
        evaluate_equivalent(peer_call),
        min(R[peer_call]["edges"], key=lambda edge: edge["p-value"]),
    )
    first = result.edges.loc[result.edges.p_value.idxmin()]
    assert max(result.p_value, R[peer_call]["p"]) < 0.01
    assert (first.source, first.target) == (expected["Var1"], expected["Var2"])
    assert (ng.Finding("paired_groups") in result.findings) == bool(paired)


@pytest.mark.parametrize(
    "peer_call", ['mlVAR(diary, vars, idvar="who")', "graphicalVAR(diary[vars])"]
)
@pytest.mark.parametrize("kind", ["temporal", "contemporaneous"])
def test_lagged_peer_weights_are_similar(peer_call, kind):
    """Self-loops differ, because npgraph corrects Nickell's bias and mlVAR does not."""
    assert_allclose(
        getattr(evaluate_equivalent(peer_call), kind).weights.toarray(),
        R[peer_call][kind],
        atol=0.2,
    )


# scikit-learn


@pytest.mark.parametrize(
    ("peer_call", "tolerance"),
    [
        ("GraphicalLasso(alpha=0.1).fit(z).precision_", 1e-3),
        ("GraphicalLassoCV().fit(z).precision_", 0.05),
    ],
)
def test_sklearn_graphical_lasso_matches(peer_call, tolerance):
    assert_allclose(
        evaluate_equivalent(peer_call).toarray(), eval(peer_call, {**SCOPE}), atol=tolerance
    )


@pytest.mark.filterwarnings("ignore:n_quantiles")
def test_sklearn_quantile_transformer_differs_in_the_tails():
    peer_call = 'QuantileTransformer(output_distribution="normal").fit_transform(x)'
    scores, expected = evaluate_equivalent(peer_call), eval(peer_call, {**SCOPE})
    assert_allclose([scores.max(), expected.max()], [2.6, 5.2], atol=0.05)
    assert_allclose(scores[abs(expected) < 1.5], expected[abs(expected) < 1.5], atol=0.05)


def fit_glasso(values):
    return GraphicalLasso(alpha=0.1, tol=1e-8, enet_tol=1e-10).fit(values).precision_


def test_documented_snippet_precision_in_data_units_matches():
    page, spread = run_documented_snippet(X), StandardScaler().fit(X).scale_
    units = np.outer(spread, spread)
    assert_allclose(page["precision"] * units, fit_glasso(Z), atol=1e-4)
    assert_allclose(page["unscaled"] * units, fit_glasso(X) * units, atol=1e-4)
