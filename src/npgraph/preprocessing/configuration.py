"""Settings that are chosen once for a table: covariate types, row corrections and block length."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc, ndtri

from npgraph.data import Dataset
from npgraph.data.rows import RowStructure
from npgraph.preprocessing.contrasts import expand_categories
from npgraph.preprocessing.covariates import CovariateDesign
from npgraph.preprocessing.rows.design import RowDesign
from npgraph.preprocessing.rows.serial import fit_filter
from npgraph.preprocessing.rows.treatment import MIN_ROW_COUNT
from npgraph.preprocessing.scoring import compute_default_scores

_MAX_COLUMN_COUNT, _MAX_ROW_COUNT = 96, 5000
_ADVISORY_SHAPE = 1000, 20
_MIN_AUTOCORRELATION = 0.1
_ROWS_PER_LAG = 5


def choose_covariate_types(dataset: Dataset) -> Dataset:
    """Make a numeric covariate with repeated values categorical, if a cubic fits it worse."""
    if (covariates := dataset.covariates) is None or not (
        numeric := dataset.select_numeric_columns()
    ).d:
        return dataset
    is_categorical = list(covariates.is_categorical)

    def assign_types(table: Dataset) -> Dataset:
        return replace(table, covariates=covariates._replace(is_categorical=tuple(is_categorical)))

    for index, values in enumerate(covariates.values.T):
        if not is_categorical[index] and len(np.unique(values)) <= dataset.n / 1.5:
            with_curve = assign_types(numeric)
            is_categorical[index] = True
            with_means = assign_types(numeric)
            is_categorical[index] = _is_categorical_fit_better(with_curve, with_means)
    return assign_types(dataset)


def _is_categorical_fit_better(with_curve: Dataset, with_means: Dataset) -> bool:
    """Compare the designs by each column's F test: the mean z, or the two largest, must be high."""
    sample = replace(_sample_columns(with_curve), covariates=None, rows=RowStructure())
    scored, _ = compute_default_scores(sample)
    observed = np.ones(scored.scores.shape, bool) if scored.observed is None else scored.observed
    small, large = (CovariateDesign.from_dataset(x, False) for x in (with_curve, with_means))
    before, after = (
        design.remove_from(scored.scores.copy(), observed) for design in (small, large)
    )
    extra_dof = max(1, large.parameter_count - small.parameter_count)
    residual_dof = np.maximum(observed.sum(axis=1) - large.parameter_count - 1, 1)
    ratios = np.maximum(before - after, 0) / extra_dof / np.maximum(after / residual_dof, 1e-12)
    z = np.sort(-ndtri(fdtrc(extra_dof, residual_dof, ratios).clip(1e-12, 0.99)))
    return bool(z.mean() > max(0.5, 3 / math.sqrt(len(z))) or z[-2:].min() > 3.5)


def enable_row_corrections(dataset: Dataset, allowed: frozenset[str]) -> Dataset:
    rows = replace(
        dataset.rows,
        is_filtered="order" in allowed,
        is_rescaled="scale" in allowed,
        is_clustered="clusters" in allowed,
    )
    return replace(dataset, rows=rows)


def choose_block_length(dataset: Dataset, is_advisory: bool = False) -> Dataset:
    """Set the length of a resample's blocks of rows: 0 if the rows are not autocorrelated.

    If the length ``is_advisory``, it only decides a note, so fewer cells are examined.
    """
    if dataset.d < 2 or dataset.n < MIN_ROW_COUNT:
        return dataset
    row_count, column_count = (
        _ADVISORY_SHAPE if is_advisory else (_MAX_ROW_COUNT, _MAX_COLUMN_COUNT)
    )
    sample = _sample_columns(dataset, column_count)
    if dataset.n > row_count:  # Sample ten runs of consecutive rows.
        starts = np.linspace(0, dataset.n - row_count // 10, 10).astype(int)
        indices = np.unique(starts[:, None] + np.arange(row_count // 10))
        sample = sample.take_rows(dataset.rows.build_timeline(dataset.n).order[indices])
    scored, timeline = compute_default_scores(sample)[0], sample.rows.build_timeline(sample.n)
    design = RowDesign.from_scores(scored, expand_categories(sample)[1], timeline)
    if design.is_design.all():
        return dataset
    ar_filter = fit_filter(design.sample_residuals(scored.scores), sample.rows)
    lag_count = int(np.count_nonzero(np.abs(ar_filter.autocorrelation[1:]) > _MIN_AUTOCORRELATION))
    block = min(_ROWS_PER_LAG * lag_count, max(2, sample.n // 10)) * bool(len(ar_filter.slopes))
    return replace(dataset, rows=replace(dataset.rows, block=block))


def _sample_columns(dataset: Dataset, count: int = _MAX_COLUMN_COUNT) -> Dataset:
    """Return the categories and some other columns, in an order that depends only on ranks."""
    if dataset.d <= count:
        return dataset
    head = np.asarray(dataset.values[:64])
    keys = np.random.default_rng(0).random(len(head) - 1) @ (head[1:] > head[:-1])
    indices = np.argsort(keys)[np.linspace(0, dataset.d - 1, count).astype(int)]
    return dataset.take_columns(np.union1d(indices, dataset.nominal_indices))
