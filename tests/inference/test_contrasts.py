"""What a comparison adds to its overall test: intervals, strengths, interactions and joint fits."""

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from benchmarks.varying_truths import (
    build_chain,
    draw_groups,
    draw_related_graphs,
    draw_rows,
    set_weight,
)

CHAIN = build_chain(8, 0.3)
CHANGED = set_weight(CHAIN, 3, 4, -0.2)


def draw_factorial_groups(truths, seed):
    table = draw_groups(truths, [400] * 4, seed)
    codes = table.pop("group")
    return table.assign(sex=np.array(["f", "m"])[codes // 2], arm=codes % 2)


def test_compare_difference_interval_has_fisher_width_and_covers_true_value():
    tables = (draw_groups([CHAIN, CHANGED], [300, 300], seed) for seed in range(20))
    edges = pd.concat(ng.compare(table, "group").edges for table in tables)
    edges = edges[edges.target - edges.source == 1]
    truth = (CHAIN - CHANGED)[edges.source, edges.target]
    assert ((edges.low <= truth) & (truth <= edges.high)).mean() > 0.9
    expected_width = 2 * 1.96 * (1 - 0.3**2) * np.sqrt(2 / 300)
    assert (edges.high - edges.low).mean() == pytest.approx(expected_width, rel=0.15)


def test_compare_paired_groups_gives_narrower_intervals():
    rng = np.random.default_rng(0)
    shared = draw_rows(CHAIN, 400, rng)
    values = np.vstack([shared + 0.4 * draw_rows(CHAIN, 400, rng) for _ in range(2)])
    table = pd.DataFrame(values).assign(wave=np.repeat([1, 2], 400), who=np.tile(range(400), 2))
    paired = ng.compare(table, "wave", subject="who").edges
    unpaired = ng.compare(table.drop(columns="who"), "wave").edges
    assert (paired.high - paired.low).mean() < 0.7 * (unpaired.high - unpaired.low).mean()


def test_compare_strength_detects_only_magnitude_change():
    weaker = ng.compare(draw_groups([CHAIN, CHAIN / 2], [500, 500], 0), "group")
    assert weaker.strength_p_value < 0.01
    assert weaker.nodes.strength_0.sum() == pytest.approx(2 * 7 * 0.3, rel=0.2)
    reversed_edge = set_weight(CHAIN, 3, 4, -0.3)
    flipped = ng.compare(draw_groups([CHAIN, reversed_edge], [800, 300], 0), "group")
    assert flipped.p_value < 0.01
    assert flipped.strength_p_value > 0.05
    assert (flipped.nodes.q_value > 0.1).all()


def test_compare_factorial_groups_detects_only_true_interaction():
    main = ng.compare(draw_factorial_groups([CHAIN, CHAIN, CHANGED, CHANGED], 0), ["sex", "arm"])
    assert [*main.graphs] == [("f", 0), ("f", 1), ("m", 0), ("m", 1)]
    assert main.p_value < 0.01
    assert main.interaction_p_value > 0.05
    crossed = ng.compare(draw_factorial_groups([CHAIN, CHANGED, CHANGED, CHAIN], 0), ["sex", "arm"])
    assert crossed.interaction_p_value < 0.01
    edge = crossed.edges.loc[crossed.edges.interaction_q_value.idxmin()]
    assert (edge.source, edge.target) == (3, 4)
    assert edge.weight_f_1 < 0 < edge.weight_m_1


def test_compare_pair_equals_a_comparison_of_those_rows(tmp_path):
    table = draw_groups([CHAIN, CHAIN, CHANGED], [200] * 3, 0)
    result = ng.compare(table, "group")
    pair, expected = result.compare_pair(0, 2), ng.compare(table[table.group != 1], "group")
    pd.testing.assert_frame_equal(pair.edges, expected.edges)
    with pytest.raises(ValueError, match="two of the groups"):
        result.compare_pair(0, 7)
    result.save(tmp_path / "result.json")
    with pytest.raises(ValueError, match="needs the rows"):
        ng.load(tmp_path / "result.json").compare_pair(0, 2)


def test_compare_column_constant_in_one_group_uses_other_groups():
    table = draw_groups([CHAIN, CHANGED, CHAIN], [400] * 3, 0)
    table.loc[table.group == 2, 3] = 0
    differences = ng.compare(table, "group").differences
    assert [*zip(differences.source, differences.target, strict=True)] == [(3, 4)]


def test_joint_graphs_small_groups_have_lower_error_than_separate_fits():
    counts = np.zeros((2, 3))
    for seed in range(3):
        truths = draw_related_graphs(seed)
        result = ng.compare(draw_groups(truths, [60] * 3, seed), "group")
        for row, graphs in enumerate([result.graphs, result.joint_graphs]):
            for graph, truth in zip(graphs.values(), truths, strict=True):
                counts[row] += np.count_nonzero(truth[graph.links[:2]]), graph.n_edges, 40
    separate, joint = 2 * counts[:, 0] / (counts[:, 1] + counts[:, 2])
    assert joint > separate + 0.1
    assert counts[1, 0] / counts[1, 1] > 0.85


def test_joint_graphs_large_difference_is_preserved():
    joint = ng.compare(draw_groups([CHAIN, CHANGED], [800, 800], 1), "group").joint_graphs
    assert [g.weights[3, 4] for g in joint.values()] == pytest.approx([0.3, -0.2], abs=0.1)


def test_compare_named_method_uses_permutation_test():
    options = {"method": "glasso", "select": "ebic"}
    table = draw_groups([CHAIN, set_weight(CHAIN, 3, 4, -0.4)], [300, 300], 1)
    result = ng.compare(table, "group", permutations=39, **options)
    expected = ng.estimate(table[table.group == 1].drop(columns="group"), **options)
    assert result.graphs[1].weights.toarray() == pytest.approx(expected.weights.toarray())
    assert result.p_value == 1 / 40
    assert result.edges.set_index(["source", "target"]).q_value[3, 4] == pytest.approx(1 / 40)
    same = draw_groups([CHAIN, CHAIN], [300, 300], 0)
    assert ng.compare(same, "group", permutations=39, **options).p_value > 0.1


def test_compare_column_copied_in_one_group_keeps_original():
    table = draw_groups([CHAIN, CHAIN], [300, 300], 0)
    table[0] = table[0].where(table.group == 0, table[5])
    result = ng.compare(table, "group")
    assert result.edges.loc[0, ["source", "target"]].tolist() == [0, 5]
    assert result.nodes.strength_0[5] > 0.4


def test_compare_consecutive_segments_are_not_reported_as_paired():
    result = ng.compare(draw_groups([CHAIN] * 3, [203] * 3, 0, "serial"), "group")
    assert "paired_groups" not in [finding.kind for finding in result.findings]
