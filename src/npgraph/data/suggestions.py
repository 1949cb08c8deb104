"""Detect a table that may need another argument. The data are not changed."""

import re

import numpy as np
import pandas as pd

from npgraph.core import Array, Finding, FindingKind
from npgraph.data.dataset import Dataset
from npgraph.data.identifiers import FEATURE_NAME
from npgraph.data.missing import is_missing_code

_NOMINAL_NAME = re.compile(
    r"(?i)(^|[ _.])(ethnic\w*|race|marital|religion|region|country|occupation|nationality|site|"
    r"batch|species|party|language)($|[ _.])"
)
_MAX_SURVEY_COLUMNS = 500
_MAX_SCALE_LEVELS = 11
_MIN_BOUNDARY_ROWS = 20
_RARE_PREVALENCE = 0.1


def add_suggestions(dataset: Dataset) -> Dataset:
    findings = [*_suggest_transpose(dataset), *_suggest_filtering(dataset)]
    if dataset.d <= _MAX_SURVEY_COLUMNS and isinstance(dataset.values, np.ndarray):
        scales = _find_ordinal_levels(dataset)
        findings += _suggest_coding(dataset, scales) + _find_sum_selection(dataset, scales)
    return dataset.add_findings(*findings)


def _suggest_transpose(dataset: Dataset) -> list[Finding]:
    return [
        Finding(FindingKind.POSSIBLE_TRANSPOSE, column=name)
        for name in dataset.excluded
        if FEATURE_NAME.fullmatch(str(name))
    ][:1]


def _suggest_filtering(dataset: Dataset) -> list[Finding]:
    if dataset.d <= dataset.n or dataset.count_cells(lambda values: values < 0):
        return []
    counts = [(dataset.read_columns(block) > 0).sum(axis=1) for block in dataset.split_columns()]
    rare_count = int((np.concatenate(counts) < _RARE_PREVALENCE * dataset.n).sum())
    if rare_count < dataset.d / 4:
        return []
    return [
        Finding(
            FindingKind.RARE_COLUMNS,
            count=rare_count,
            column_count=dataset.d,
            prevalence=_RARE_PREVALENCE,
        )
    ]


def _find_ordinal_levels(dataset: Dataset) -> dict[int, Array]:
    """Return the sorted levels of each column of few integers, by column index."""
    head, scales = np.nan_to_num(dataset.values[:20].astype(float)), {}
    for j in np.flatnonzero((head == head.round()).all(axis=0)).tolist():
        levels = np.sort(pd.unique(dataset.values[:, j]).astype(float))
        levels = levels[~np.isnan(levels)]
        is_scale = 1 < len(levels) <= _MAX_SCALE_LEVELS and (levels == levels.round()).all()
        if is_scale and dataset.names[j] not in dataset.nominal:
            scales[j] = levels
    return scales


def _suggest_coding(dataset: Dataset, scales: dict[int, Array]) -> list[Finding]:
    nominal_names, coded_names, codes = [], [], set()
    for j, levels in scales.items():
        if (name := dataset.names[j]) in dataset.levels:
            continue
        if len(levels) > 2 and _NOMINAL_NAME.search(str(name)):
            nominal_names.append(name)
        outliers = levels[levels != 1 + np.arange(len(levels))]  # beyond the scale 1, 2, …
        if 0 < len(outliers) < len(levels) - 1 and is_missing_code(outliers).all():
            coded_names.append(name)
            codes.update(outliers.astype(int).tolist())
    findings = [
        Finding(FindingKind.POSSIBLE_NOMINAL, columns=nominal_names),
        Finding(FindingKind.POSSIBLE_MISSING_CODES, columns=coded_names, codes=sorted(codes)),
    ]
    return [finding for finding in findings if finding.fields["columns"]]


def _has_exclusive_pair(items: Array) -> bool:
    """Return whether two binary items are (almost) never both at their lower value."""
    is_low = items == items.min(axis=0)
    is_binary = (is_low | (items == items.max(axis=0))).all(axis=0)
    indicators = is_low[:, is_binary].astype(float)
    expected = np.outer(indicators.sum(axis=0), indicators.mean(axis=0))
    return bool((indicators.T @ indicators < 0.02 * expected)[expected >= 5].any())


def _find_sum_selection(dataset: Dataset, scales: dict[int, Array]) -> list[Finding]:
    """Detect a row sum that ends at a frequent value, well inside its possible range."""
    findings = []
    for maximum in {levels[-1] for levels in scales.values()}:
        indices = [j for j, levels in scales.items() if levels[-1] == maximum]
        items = dataset.values[:, indices].astype(float)
        items = items[~np.isnan(items).any(axis=1)]
        if len(indices) < 3 or len(items) < 2 * _MIN_BOUNDARY_ROWS:
            continue
        for sign in 1, -1:
            sums = sign * items.sum(axis=1)
            boundary_count, next_count = (np.sum(sums == sums.min() + step) for step in (0, 1))
            if (
                boundary_count >= max(_MIN_BOUNDARY_ROWS, next_count / 2)
                and sums.min() >= (sign * items).min(axis=0).sum() + 2
                # Indicator columns of one category have a bounded sum without any selection.
                and not _has_exclusive_pair(sign * items)
                and np.linalg.matrix_rank(np.cov(items.T)) == len(indices)
            ):
                finding = Finding(
                    FindingKind.SUM_SELECTION,
                    columns=[dataset.names[j] for j in indices],
                    bound=float(sign * sums.min()),
                    is_lower_bound=sign > 0,
                )
                findings.append(finding)
    return findings
