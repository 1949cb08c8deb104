"""Graphs of groups that are fitted jointly, so that each borrows strength from the others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from npgraph.core import Array, Edges, Finding, FindingKind
from npgraph.correlation.latent import LatentCorrelation
from npgraph.inference.pooling import PooledFit
from npgraph.inference.tests import compute_column_pair_tests
from npgraph.model.hierarchy import Posterior, compute_joint_posterior
from npgraph.results import Graph

_QUANTILE = ndtri(0.975)


def estimate_joint_graphs(
    pooled: PooledFit,
    latents: Sequence[LatentCorrelation],
    pairs: Edges,
    kept: Array,
    graphs: Mapping[Any, Graph],
    level: float,
) -> dict[Any, Graph]:
    """Return a joint fit for each of the separate ``graphs``. ``kept`` maps nodes to columns."""
    first, second, _ = pairs
    weights = compute_column_pair_tests(pooled.problem, first, second, None)[0]
    deviations, variances = pooled.linearisation.compute_deviations(latents, first, second)
    omitted_count = math.comb(len(kept), 2) - len(first)
    posterior, null_probabilities = compute_joint_posterior(
        weights + deviations, variances, omitted_count
    )
    joint = {}
    for row, (label, graph) in enumerate(graphs.items()):
        order, q_values = np.argsort(null_probabilities[row]), np.empty(len(first))
        q_values[order] = null_probabilities[row, order].cumsum() / np.arange(1, len(order) + 1)
        is_edge = (q_values <= level) & (null_probabilities[row] < 0.5) & (variances[row] < np.inf)
        chosen = Posterior(*(moment[row, is_edge] for moment in posterior))
        edges = pairs.take(is_edge).renumber_nodes(kept)._replace(weight=chosen.mean.clip(-1, 1))
        findings = (*graph.diagnostics.findings, Finding(FindingKind.JOINT_FIT))
        diagnostics = replace(graph.diagnostics, findings=findings, curve=None)
        evidence = build_posterior_evidence(chosen, 1.0) | {"q_value": q_values[is_edge]}
        joint[label] = Graph(graph.names, edges, diagnostics, evidence=evidence)
    return joint


def build_posterior_evidence(posterior: Posterior, limit: float) -> dict[str, Array]:
    """Return the columns ``low``, ``high`` and ``z``, with intervals inside ±``limit``."""
    errors = np.sqrt(posterior.variance)
    low, high = (posterior.mean + np.outer([-_QUANTILE, _QUANTILE], errors)).clip(-limit, limit)
    return {"low": low, "high": high, "z": posterior.mean / errors}
