"""Each row's sequencing depth, against which its counts are then read.

A depth cannot be told from a rise in all the row's parts, so estimating it removes one direction
from the scores, which would link every pair. With weights Ω1 that direction is independent of the
rest. So the depth is drawn from its posterior under those weights, and the draw restores it.
"""

import zlib
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri, softmax

from npgraph.core import Array, Finding, FindingKind, locate_names
from npgraph.data import Dataset
from npgraph.data.counts import compute_totals_and_units, find_count_columns, split_columns
from npgraph.data.dataset import Depths
from npgraph.linalg.matrices import multiply_matrices
from npgraph.linalg.operator import DenseOperator
from npgraph.preprocessing.counts import DEVIATIONS, CountFit, CountModel
from npgraph.runtime import stream_threads, track_progress
from npgraph.solvers.coefficients import EITHER
from npgraph.solvers.regression.path import solve_neighbourhood_path
from npgraph.solvers.weights import PenaltyWeights

_PASS_COUNT = 3
_MAX_STEP = 1.5  # in a log depth
_PRIOR_ITERATION_COUNT = 20
_WEIGHTED_COUNTS = 128, 256  # parts, over which the weights fade to those of independent parts
_MAX_WEIGHTED_CELL_COUNT = 2**22
_LASSO_ROUND_COUNT = 3
_PENALTY = 0.45  # times √(log d / n). A heavier one would shrink a hub's weight.
_MIN_MULTIPLE = 0.1


def add_depths(dataset: Dataset, detects_counts: bool) -> Dataset:
    """Estimate the depths of each composition, and say how its columns are read."""
    if dataset.depths:
        return dataset
    is_detected = not dataset.parts
    if is_detected and detects_counts and len(indices := find_count_columns(dataset)):
        dataset = replace(dataset, parts=(tuple(dataset.names[j] for j in indices),))
    for parts in dataset.parts:
        finding = Finding(FindingKind.COUNT_MODEL, columns=list(parts), is_detected=is_detected)
        dataset = dataset.add_findings(finding)
    groups = (
        np.array(locate_names(parts, dataset.names, "compositional")) for parts in dataset.parts
    )
    return replace(dataset, depths=tuple(_estimate_depths(dataset, group) for group in groups))


def _estimate_depths(dataset: Dataset, indices: Array) -> Depths:
    totals, units = compute_totals_and_units(dataset, indices)
    depths = Depths(np.log(totals + 0.5), units, np.ones(len(DEVIATIONS)))
    keys = np.array([zlib.crc32(total.tobytes()) for total in totals.round(3)])
    weighted_share = float(np.interp(len(indices), _WEIGHTED_COUNTS, [1, 0]))
    multiples = np.ones(len(indices))
    for _ in track_progress(range(_PASS_COUNT), _PASS_COUNT, "Depths"):
        if weighted_share:
            step = -(-dataset.n * len(indices) // _MAX_WEIGHTED_CELL_COUNT)
            rows = np.lexsort((keys, totals))[::step]
            counts = np.array(dataset.values[rows][:, indices].T, float, order="C")
            fit = CountModel(*depths.take_rows(rows)).fit(counts)
            for _ in range(max(round(_LASSO_ROUND_COUNT * weighted_share), 1)):
                multiples = 1 + weighted_share * (_update_slope_ratios(fit, multiples) - 1)
        sum_block = partial(_sum_block, CountModel(*depths), dataset, indices, multiples)
        sums, log_likelihoods = np.full((2, dataset.n), 1e-9), []
        for block_sums, block in stream_threads(sum_block, split_columns(dataset, indices)):
            sums += block_sums
            log_likelihoods.append(block)
        steps = (sums[0] / sums[1]).clip(-_MAX_STEP, _MAX_STEP)
        depths = Depths(depths.log_depths + steps, units, _estimate_prior(log_likelihoods))
    # A row's draw follows from its total, so no other row changes it.
    draws = ndtri((keys + 0.5) / 2**32) / np.sqrt(np.maximum(sums[1], 1))
    return depths._replace(log_depths=depths.log_depths + draws)


def _sum_block(
    reader: CountModel, dataset: Dataset, indices: Array, multiples: Array, part: slice
) -> tuple[Array, Array]:
    """Return each row's slope and curvature in its log depth, and the likelihoods of σ."""
    scores, informations, deviations, log_likelihoods = reader.fit(
        dataset.read_columns(indices[part])
    )
    weights = multiples[part] / deviations
    return np.array([weights @ scores, weights / deviations @ informations]), log_likelihoods


def _update_slope_ratios(fit: CountFit, multiples: Array) -> Array:
    """Return Ωu / u, for the scores' slopes u in the log depth. Ω comes from the lasso."""
    (d, n), products = fit.scores.shape, multiply_matrices(fit.scores, fit.scores.T)
    lengths = np.sqrt(products.diagonal() + 1e-12)
    matrix = products / np.outer(lengths, lengths)
    np.fill_diagonal(matrix, 1)
    slopes = np.maximum(fit.informations.sum(axis=1) / np.sqrt(n) / fit.deviations / lengths, 1e-6)
    penalties = np.array([_PENALTY * np.sqrt(np.log(d) / n)])
    variance = 1 / (multiples @ slopes**2)
    weights = multiples * slopes * variance
    shifts = matrix @ weights
    restored = matrix - np.outer(shifts, slopes) - np.outer(slopes, shifts)
    restored += (shifts @ weights + variance) * np.outer(slopes, slopes)
    scale = np.sqrt(restored.diagonal())
    path = solve_neighbourhood_path(
        DenseOperator(restored / np.outer(scale, scale)),
        PenaltyWeights.build_uniform(d),
        penalties,
        EITHER,
    )
    sums = path.get_first_solution().compute_precision() @ (slopes / scale) / scale
    return np.maximum(sums / slopes, _MIN_MULTIPLE)


def _estimate_prior(log_likelihoods: list[Array]) -> Array:
    """Return the distribution of σ over the columns, by EM."""
    likelihoods, prior = softmax(np.vstack(log_likelihoods), axis=1), np.ones(len(DEVIATIONS))
    for _ in range(_PRIOR_ITERATION_COUNT):
        prior = prior * ((1 / (likelihoods @ prior)) @ likelihoods) + 0.1
    return prior / prior.sum()
