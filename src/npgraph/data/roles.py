"""Split a table into its variables and the columns with other roles: covariates, subject, time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from npgraph.core import (
    Array,
    ExclusionReason,
    Finding,
    FindingKind,
    Name,
    locate_names,
    match_names,
)
from npgraph.core.names import convert_to_names
from npgraph.data.columns import encode_category, factorise_column, read_column, read_dates
from npgraph.data.containers import convert_to_sparse_table, convert_to_table
from npgraph.data.dataset import Covariates, Dataset, reject_infinities
from npgraph.data.identifiers import find_subject, find_time_indices
from npgraph.data.rows import MIN_ROWS_TO_CENTRE, SERIES_GAP, RowStructure
from npgraph.data.side_tables import is_table, join_covariate_table
from npgraph.data.variables import (
    Coding,
    build_dataset,
    check_dataset,
    convert_to_frame,
    mask_text_codes,
)

# A numeric covariate with this few values gets a mean for each, which suits batches coded 1, 2, 3.
_MAX_FACTOR_LEVELS = 12
_MAX_DUPLICATE_SHARE = 0.1  # More duplicate times than this indicate a missing subject or day.
_TABLE_INDEX_NAME = "the list of tables"  # stands for the subject's column


def assign_roles(
    data: Any,
    covariates: Any,
    subject: Name | None,
    time: list[Name],
    coding: Coding,
    detect_subject: bool,
    by: Sequence[Name] = (),
) -> Dataset:
    """Build the dataset, with its covariates, subjects and times.

    With ``detect_subject``, a column with a subject-like name is the subject. The columns ``by``
    define groups, and become the last covariates.
    """
    if isinstance(data, list | tuple) and data and all(np.ndim(table) == 2 for table in data):
        data, subject = _stack_tables(data, subject), _TABLE_INDEX_NAME
        if is_table(covariates) and not data.index.is_unique:
            raise ValueError(
                "The tables' row labels repeat, so covariates cannot be matched to them. Put the "
                "covariates in each table, and name them."
            )
        data = data if is_table(covariates) else data.reset_index(drop=True)
    if is_table(covariates):
        data, covariates = join_covariate_table(
            data, covariates, [*convert_to_names(subject), *time, *by]
        )
        covariates = [name for name in covariates if name != subject and name not in time]
    roles = {
        "covariates": convert_to_names(covariates),
        "subject": convert_to_names(subject),
        "time": time,
    }
    roles["covariates"] = [name for name in roles["covariates"] if name not in by]
    roles["by"] = list(by)
    declared = [*(name for role_names in roles.values() for name in role_names), *coding.names]
    has_no_roles = not declared and coding.is_default
    if has_no_roles and (sparse_table := convert_to_sparse_table(data)) is not None:
        dataset = Dataset(cast(Array, sparse_table), sparse_table.names)
        if sparse_table.renamed:
            renaming = Finding(FindingKind.RENAMED_COLUMNS, columns=sparse_table.renamed)
            dataset = dataset.add_findings(renaming)
        return check_dataset(dataset, coding)
    table, findings = convert_to_table(data, declared), []
    if detect_subject and subject is None and isinstance(table, pd.DataFrame):
        roles["subject"] = find_subject(table, declared)
        findings = [Finding(FindingKind.DETECTED_SUBJECT, column=name) for name in roles["subject"]]
    if not any(roles.values()):
        return build_dataset(table, coding)
    if len(roles["subject"]) > 1:
        raise ValueError(f"subject takes one column; got {roles['subject']}.")
    frame = convert_to_frame(table)
    names = frame.columns.tolist()
    covariates, subjects, time, groups = (
        [names[j] for j in match_names(role_names, names, role)]
        for role, role_names in roles.items()
    )
    locate_names(roles["by"], names, "by")  # which takes no pattern
    covariates, coding = covariates + groups, replace(coding, nominal=[*coding.nominal, *groups])
    time_indices = find_time_indices(frame, subjects[0], declared) if subjects and not time else []
    variables = frame.drop(columns=[*covariates, *subjects, *time, *time_indices])
    dataset = build_dataset(variables, coding.drop_covariates(covariates)).add_findings(*findings)
    reasons = dict.fromkeys(time_indices, ExclusionReason.TIME_INDEX)
    dataset = replace(dataset, excluded={**dataset.excluded, **reasons})
    if covariates:
        dataset = _add_covariates(dataset, frame[covariates], coding)
    labels = np.zeros(len(frame), int)
    for name in groups:
        group_column = encode_category(coding.missing.mask_codes(frame[name]))
        dataset = replace(dataset, levels={**dataset.levels, name: group_column.levels or []})
        codes = np.nan_to_num(group_column.values, nan=-1)
        labels = pd.factorize(labels * (len(frame) + 1) + codes)[0]
    if subjects or time:
        index_columns = frame[[*dict.fromkeys([*subjects, *time])]]
        if coding.missing.codes:
            index_columns = index_columns.apply(coding.missing.mask_codes)
        dataset = _add_row_structure(dataset, index_columns, subjects, time, labels)
    if dataset.covariates is None:
        return dataset
    required = ["covariate"] * (len(covariates) > len(groups)) + ["group"] * bool(groups)
    return dataset.drop_incomplete_rows(np.isnan(dataset.covariates.values.sum(axis=1)), required)


def _add_covariates(dataset: Dataset, frame: pd.DataFrame, coding: Coding) -> Dataset:
    frame, names = mask_text_codes(frame, coding.missing).copy(deep=False), tuple(frame.columns)
    for name in set(names).intersection(coding.nominal):
        frame[name] = coding.missing.mask_codes(frame[name])
    columns, is_label = zip(
        *(_read_covariate(name, frame[name], name in coding.nominal) for name in names), strict=True
    )
    is_count = np.zeros(len(names), bool)
    values, findings = coding.missing.apply_codes(
        np.column_stack(columns), names, np.array(is_label), is_count
    )
    is_categorical = tuple(map(_is_categorical, names, values.T, is_label, strict=False))
    covariates = Covariates(values, is_categorical, names)
    return dataset.add_covariates(covariates).add_findings(*findings)


def _stack_tables(tables: Sequence[Any], subject: Name | None) -> pd.DataFrame:
    if subject is not None:
        raise ValueError("subject does not apply to a list of tables, as each is one subject's.")
    frames = [pd.DataFrame(convert_to_table(table)) for table in tables]
    for number, frame in enumerate(frames[1:], start=2):
        if len(mismatched := frame.columns.symmetric_difference(frames[0].columns, sort=False)):
            raise ValueError(
                f"Column {mismatched[0]!r} is in only one of tables 1 and {number}; each needs it."
            )
    labels = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    return pd.concat(frames).assign(**{_TABLE_INDEX_NAME: labels})


def _add_row_structure(
    dataset: Dataset, frame: pd.DataFrame, subjects: list[Name], time: list[Name], groups: Array
) -> Dataset:
    codes, labels = (
        factorise_column(frame[subjects[0]]) if subjects else (np.zeros(len(frame), int), ())
    )
    times = np.reshape([_read_time(name, frame[name]) for name in time], (len(time), len(frame)))
    is_incomplete = (codes < 0) | np.isnan(times).any(axis=0)
    roles = ["subject"] * len(subjects) + ["time"] * bool(time)
    dataset = dataset.drop_incomplete_rows(is_incomplete, roles)
    codes, times = codes[~is_incomplete], times[:, ~is_incomplete]
    pairing_codes, groups = codes if subjects and groups.any() else None, groups[~is_incomplete]
    if groups.any():  # A subject's rows in one group are a series, with a mean of their own.
        codes = pd.factorize(codes * (groups.max() + 2) + groups)[0]
        subjects = subjects if len(codes) >= MIN_ROWS_TO_CENTRE * (codes.max() + 1) else []
    if subjects:
        subject_count = len(np.unique(codes))
        if subject_count > dataset.n - 4:
            raise ValueError(
                f"{subjects[0]!r} has {subject_count} subjects in {dataset.n} rows, which leaves "
                "nothing to estimate within them. Drop subject, if each has one row."
            )
        finding = Finding(FindingKind.WITHIN_SUBJECTS, column=subjects[0], count=subject_count)
        dataset = dataset.add_findings(finding)
    steps, duplicate_count = _convert_to_steps(times, codes, time) if time else (None, 0)
    if duplicate_count:
        dataset = dataset.add_findings(Finding(FindingKind.DUPLICATE_TIMES, count=duplicate_count))
    return replace(
        dataset,
        rows=RowStructure(
            codes if subjects else None, steps, pairing_codes=pairing_codes, labels=labels
        ),
    )


def _convert_to_steps(times: Array, subjects: Array, names: list[Name]) -> tuple[Array, int]:
    """Return times in units of the median interval, and the number of duplicate times.

    A duplicate, or a change in any time column but the last, starts a new series.
    """
    order = np.lexsort((*times[::-1], subjects))
    is_series_start = np.diff(np.vstack([subjects, *times[:-1]])[:, order], axis=1).any(axis=0)
    intervals = np.diff(times[-1, order])
    repeated = np.flatnonzero(~is_series_start & (intervals == 0))
    if repeated.size > _MAX_DUPLICATE_SHARE * len(order):
        first_row, second_row = np.sort(order[repeated[0] : repeated[0] + 2]) + 1
        raise ValueError(
            f"Rows {first_row} and {second_row} have the same {names[-1]!r}. Give subject if "
            "they are two subjects', or time=['day', 'beep'] if the time restarts each day."
        )
    is_series_start[repeated] = True
    median_interval = np.median(intervals[~is_series_start]) if (~is_series_start).any() else 1.0
    steps = np.zeros(len(order), int)
    gaps = (intervals / median_interval).round().clip(1, SERIES_GAP)
    steps[order[1:]] = np.where(is_series_start, SERIES_GAP, gaps).cumsum()
    return steps, repeated.size


def _read_time(name: Name, column: pd.Series) -> Array:
    values = _read_numbers(name, column)
    if values is None:
        raise ValueError(
            f"time names {name!r}, which holds neither numbers nor dates. Number the times."
        )
    return values


def _read_numbers(name: Name, column: pd.Series) -> Array | None:
    """Return the column as floats, with dates in seconds; or None if it holds labels."""
    parsed = read_column(name, column)
    if isinstance(parsed, ExclusionReason):
        return read_dates(name, column) if parsed is ExclusionReason.DATE else None
    reject_infinities(Dataset(parsed.values[:, None], (name,)))
    return None if parsed.is_nominal else parsed.values


def _read_covariate(name: Name, column: pd.Series, is_nominal: bool) -> tuple[Array, bool]:
    """Return its values or the codes of its labels, and whether they are codes."""
    is_label = is_nominal or isinstance(column.dtype, pd.CategoricalDtype)
    values = None if is_label else _read_numbers(name, column)
    return (encode_category(column).values, True) if values is None else (values, False)


def _is_categorical(name: Name, values: Array, is_label: bool) -> bool:
    level_count = len(np.unique(values[~np.isnan(values)]))
    if not is_label and level_count > min(_MAX_FACTOR_LEVELS, len(values) / 3):
        return False
    if not 0 < level_count <= len(values) - 4:
        raise ValueError(
            f"Covariate {name!r} has {level_count} levels in {len(values)} rows, which "
            "leaves nothing to estimate. Group its levels, or leave it out."
        )
    return True
