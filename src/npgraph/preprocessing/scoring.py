"""From a table to its scores, one block of columns at a time."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.data.ranks import compute_ranks
from npgraph.preprocessing.contrasts import compute_cut_reliabilities, expand_categories
from npgraph.preprocessing.counts import CountModel
from npgraph.preprocessing.covariates import CovariateDesign, adjust_steps_for_covariates
from npgraph.preprocessing.rows.clusters import compute_collision_rates
from npgraph.preprocessing.rows.treatment import RowSummary, correct_rows
from npgraph.preprocessing.score_table import ScoreTable
from npgraph.preprocessing.scores import compute_normal_scores, standardise_rows
from npgraph.preprocessing.ties import StepFunctions, compute_tie_aware_scores, find_tied_columns
from npgraph.runtime import map_threads, require_memory

type Scorer = Callable[[Array], tuple[Array, StepFunctions | None]]
type _Parts = list[tuple[Array, StepFunctions]]  # the indices of some columns, and their steps


def compute_identity_scores(columns: Array) -> tuple[Array, None]:
    return columns, None


def score_with_ties(columns: Array) -> tuple[Array, StepFunctions | None]:
    return compute_tie_aware_scores(compute_ranks(columns))


def score_midranks(columns: Array) -> tuple[Array, None]:
    return compute_normal_scores(compute_ranks(columns)), None


def score_without_ties(columns: Array) -> tuple[Array, None]:
    """Break ties at random, since a covariate would break them alike in every column."""
    ranks = compute_ranks(columns)
    seeds = (zlib.crc32(row.tobytes()) for row in ranks.up_to)  # the same in any column order
    noise = np.array([np.random.default_rng(seed).random(columns.shape[1]) for seed in seeds])
    is_constant = (ranks.levels < 2)[:, None]
    return score_midranks(ranks.compute_midranks() + np.where(is_constant, 0, noise / 4))


@dataclass(frozen=True, eq=False)
class _BlockScorer:
    dataset: Dataset  # with contrasts in place of its categories
    scorer: Scorer
    readers: list[CountModel]
    compositions: Array  # by column, the index of its reader, or −1
    is_scored: Array  # by column: contrasts and counts bypass the scorer

    def score_columns(self, block: slice, values: Array) -> _Parts:
        """Overwrite ``values`` by their scores."""
        parts = self._score_counts(block, values)
        if len(members := np.flatnonzero(~self.is_scored[block])):
            selection = members if len(members) < len(values) else slice(None)
            values[selection], steps = self.scorer(values[selection])
            parts += [(members, steps)] if steps else []
        return parts

    def _score_counts(self, block: slice, values: Array) -> _Parts:
        parts = []
        for index, reader in enumerate(self.readers):
            if not len(members := np.flatnonzero(self.compositions[block] == index)):
                continue
            selection = members if len(members) < len(values) else slice(None)
            if self.is_scored[block][members[0]]:
                values[selection], reliabilities, deviations = reader.score_counts(
                    values[selection]
                )
                parts.append((members, StepFunctions.from_counts(reliabilities, deviations)))
            else:
                values[selection] = reader.draw_samples(values[selection])
        return parts if self.scorer is score_with_ties else []


def compute_scores(
    table: Dataset, scorer: Scorer, is_spearman: bool = False
) -> tuple[ScoreTable, RowSummary]:
    dataset, is_contrast = expand_categories(table)
    dtype = np.dtype(np.float32 if dataset.uses_single_precision else np.float64)
    require_memory(dtype.itemsize * dataset.n * dataset.d, "Scoring this table", "Use fewer rows.")
    scores = np.empty((dataset.d, dataset.n), dtype)
    missing = np.zeros(scores.shape, bool)  # Pages that are never written take no memory.
    design = CovariateDesign.from_dataset(dataset, scorer is compute_identity_scores)
    compositions = dataset.compute_compositions()
    is_scored = is_contrast | (compositions >= 0) & (
        scorer in (score_with_ties, compute_identity_scores)
    )
    readers = [CountModel(*depths) for depths in dataset.depths]
    block_scorer = _BlockScorer(dataset, scorer, readers, compositions, is_scored)
    is_tied, is_corrected = is_scored.copy(), dataset.rows.is_filtered or dataset.rows.is_rescaled
    collision_rates = np.empty(dataset.d) if design.parameter_count else None

    def score_block(block: slice) -> _Parts:
        values = dataset.read_columns(block)
        if (is_missing := np.isnan(values)).any():
            missing[block] = is_missing
        if is_corrected and scorer not in (score_without_ties, score_with_ties):
            is_tied[block.start + find_tied_columns(compute_ranks(values))] = True
        parts = block_scorer.score_columns(block, values)
        standardise_rows(values)
        if collision_rates is not None:
            collision_rates[block] = compute_collision_rates(values)
            variances = design.remove_from(values, ~is_missing)
            parts = [(j, adjust_steps_for_covariates(steps, variances[j])) for j, steps in parts]
        scores[block] = values
        return [(block.start + members, steps) for members, steps in parts]

    parts = [*chain.from_iterable(map_threads(score_block, dataset.split_columns(), "Ranks"))]
    if steps := StepFunctions.from_parts(dataset.d, parts) if parts else None:
        is_tied |= steps.cut_counts > 0
    cut_noise = np.zeros(dataset.d)
    if len(categories := table.nominal_indices):
        cut_noise[categories] = 1 - compute_cut_reliabilities(dataset.read_columns(categories))
    scored = ScoreTable(scores, ~missing if missing.any() else None, steps, is_spearman, cut_noise)
    dof = max(1, dataset.n - design.parameter_count)
    rescorer = score_midranks if scorer is score_without_ties else scorer
    return correct_rows(
        scored,
        dataset.rows,
        dof,
        is_tied,
        is_contrast,
        lambda columns: rescorer(columns)[0],
        collision_rates,
    )


def compute_default_scores(dataset: Dataset) -> tuple[ScoreTable, RowSummary]:
    """Return the scores of ``correlation="auto"``, and the summary of the row corrections."""
    return compute_scores(dataset, score_with_ties)
