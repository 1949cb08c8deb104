"""Each subject's own weights, shrunk towards the pooled ones by a random effects model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import Array, Edges, Finding, FindingKind
from npgraph.correlation.lags import LaggedCorrelation, split_by_subject
from npgraph.correlation.latent import LatentCorrelation
from npgraph.correlation.noise import SamplingNoise
from npgraph.data.rows import RowStructure
from npgraph.estimation.plan import FitPlan
from npgraph.inference.joint import build_posterior_evidence
from npgraph.inference.pooling import ABSENT, PooledFit, average_latents, mark_absent_columns
from npgraph.linalg.operator import DenseOperator
from npgraph.linalg.repair import repair_correlation
from npgraph.model.hierarchy import Posterior, RandomEffects
from npgraph.model.testing import compute_p_values, compute_q_values
from npgraph.results import Graph, Lagged
from npgraph.runtime import require_memory
from npgraph.selection import FDR

_RIDGE = 1.0  # in rows
# Ties add to it, as each subject's own thresholds and reliability differ from the pooled ones.
_MODEL_INFLATION = 1.2  # of a posterior variance, for the linearisation and the estimated prior


def estimate_subject_graphs(
    pooled: Lagged, lags: LaggedCorrelation, rows: RowStructure, plan: FitPlan
) -> dict[Any, Lagged]:
    """Return a result for each subject that has consecutive rows."""
    if lags.subjects is None:
        return {}
    d, count = len(pooled.temporal.names), len(np.unique(lags.subjects))
    require_memory(160 * count * d**2, f"Graphs of {count:,} subjects", "Choose fewer variables.")
    by_code = split_by_subject(lags)
    latents = [mark_absent_columns(latent) for latent, _ in by_code.values()]
    row_counts, mean = np.array([size for _, size in by_code.values()]), average_latents(latents)
    matrix = repair_correlation(mean.operator.to_dense())[0]
    inverse = np.linalg.inv(matrix[:d, :d] + _RIDGE / mean.noise.n * np.eye(d))
    slopes = inverse @ matrix[:d, d:]
    residual_map = np.vstack([-slopes, np.eye(d)])
    residual_variances = np.einsum("ij,ij->j", residual_map, matrix @ residual_map)
    deviations, variances, residuals = [], [], []
    for latent in latents:
        is_present = latent.noise.reliability > ABSENT
        difference = (latent.operator.to_dense() - matrix) * np.outer(is_present, is_present)
        noise = np.where(is_present, 1 / latent.noise.reliability - 1, 0)
        errors = noise @ residual_map**2
        spreads = np.outer(inverse.diagonal() + noise[:d] @ inverse**2, residual_variances + errors)
        deviations.append(inverse @ difference[:d] @ residual_map)
        is_known = np.outer(is_present[:d], is_present[d:])
        variances.append(np.where(is_known, spreads / latent.noise.n, np.inf))
        covariance = residual_map.T @ (matrix + difference) @ residual_map
        scale = np.sqrt(np.maximum(covariance.diagonal(), residual_variances / 4))
        correlation = (covariance / np.outer(scale, scale)).clip(-1, 1)
        np.fill_diagonal(correlation, 1)
        reliability = np.where(is_present[d:], 1 / (1 + errors / residual_variances), ABSENT)
        sampling = SamplingNoise(latent.noise.n, reliability)
        residuals.append(LatentCorrelation(DenseOperator(correlation), sampling))
    assert isinstance(plan.selector, FDR)
    level, inflation = plan.selector.level, _MODEL_INFLATION / float(mean.noise.reliability.mean())
    shape, pairs = (len(latents), d * d), np.divmod(np.arange(d * d), d)
    temporal = _build_graphs(
        pooled.temporal,
        pairs,
        np.reshape(deviations, shape),
        np.reshape(variances, shape),
        row_counts,
        level,
        inflation,
    )
    contemporaneous = [pooled.contemporaneous] * len(latents)
    if d > 1:
        pairs = np.triu_indices(d, 1)
        found = PooledFit.from_latents(residuals, plan).linearisation.compute_deviations(
            residuals, *pairs
        )
        contemporaneous = _build_graphs(
            pooled.contemporaneous, pairs, *found, row_counts, level, inflation
        )
    labels = pd.Index(rows.labels)[[*by_code]].tolist()
    return {
        label: Lagged(graphs[0], graphs[1], None)
        for label, *graphs in zip(labels, temporal, contemporaneous, strict=True)
    }


def _build_graphs(
    pooled: Graph,
    pairs: tuple[Array, Array],
    deviations: Array,
    variances: Array,
    row_counts: Array,
    level: float,
    inflation: float,
) -> list[Graph]:
    """Return graphs with the pooled graph's edges, and any that a subject's own rows support."""
    d, (first, second) = len(pooled.names), pairs
    weights, widths = np.zeros((2, d, d))
    weights[pooled.links[:2]] = pooled.links.weight
    widths[pooled.links[:2]] = pooled.evidence["high"] - pooled.evidence["low"]
    weights, is_pooled = weights[pairs], widths[pairs] > 0
    precisions = np.maximum((1 / variances).sum(axis=0), 1e-12)
    model = RandomEffects.fit(deviations, variances, is_pooled + 2 * (first == second))
    effects, weights = model.compute_posterior(deviations, variances), weights - model.mean
    common = np.maximum(np.square(widths[pairs] / 4), 1 / precisions)
    has_loops = not pooled.diagnostics.get_findings(FindingKind.PREWHITENING)
    limit = np.inf if pooled.is_directed else 1.0
    findings, graphs = (*pooled.diagnostics.findings, Finding(FindingKind.SUBJECT_SHRINKAGE)), []
    for mean, variance, count in zip(*effects, row_counts, strict=True):
        posterior = Posterior((weights + mean).clip(-limit, limit), inflation * variance + common)
        evidence = build_posterior_evidence(posterior, limit)
        evidence["q_value"] = compute_q_values(compute_p_values(evidence["z"]), len(first))
        is_edge = is_pooled | (evidence["q_value"] <= level)
        is_edge &= (first != second) | has_loops
        graphs.append(
            Graph(
                pooled.names,
                Edges(first, second, posterior.mean).take(is_edge),
                replace(pooled.diagnostics, n=int(count), findings=findings, curve=None),
                evidence={name: values[is_edge] for name, values in evidence.items()},
                unexplained=pooled.unexplained,
            )
        )
    return graphs
