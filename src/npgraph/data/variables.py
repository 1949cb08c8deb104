"""Build a `Dataset` from a table and the user's coding options, and record each recoding."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import (
    ExclusionReason,
    Exclusions,
    Finding,
    FindingKind,
    Name,
    check_names,
    match_names,
)
from npgraph.data.columns import (
    MAX_NOMINAL_LEVELS,
    Column,
    compute_level_share,
    encode_category,
    encode_ordinal,
    read_column,
)
from npgraph.data.containers import convert_to_table, get_findings
from npgraph.data.dataset import Dataset, reject_infinities
from npgraph.data.identifiers import find_identifiers, suggest_subject
from npgraph.data.missing import MissingValues, impute_below_minimum
from npgraph.data.sparse_table import extract_values, is_zero_filled
from npgraph.data.surveys import find_checkboxes, find_metadata


@dataclass(frozen=True)
class Coding:
    """The user's options for coding columns. Names may be patterns."""

    nominal: Sequence[Name] = ()
    levels: Any = None  # one list for every column that holds its words, or a dict by column
    missing: MissingValues = field(default_factory=MissingValues)
    keep: Sequence[Name] = ()  # not identifiers
    counts: Sequence[Name] = ()  # of compositions, in which 99 is no code

    @property
    def is_default(self) -> bool:
        return not self.nominal and self.levels is None

    @property
    def names(self) -> list[Name]:
        return [*self.nominal, *self.keep]

    def drop_covariates(self, covariates: Sequence[Name]) -> Coding:
        return replace(self, nominal=[name for name in self.nominal if name not in covariates])


_NO_CODES = Coding(missing=MissingValues(codes=()))
VERBATIM_CODING = replace(_NO_CODES, keep=["*"])  # In a few rows, counts can look like identifiers.


def build_dataset(data: Any, coding: Coding = _NO_CODES, min_row_count: int = 3) -> Dataset:
    """Validate a table. An array's names are its column indices."""
    table = convert_to_table(data)
    if len(table) < min_row_count:
        raise ValueError(
            f"data has too few rows (n_samples = {len(table)}); it needs at least {min_row_count}. "
            "Put one observation in each row and one variable in each column."
        )
    if isinstance(table, pd.DataFrame) or not coding.is_default:
        dataset = _build_dataset_from_frame(convert_to_frame(table), coding)
    else:
        dataset = Dataset(table, tuple(range(table.shape[1])))
    if dataset.d == 0:
        reasons = "".join(f" {name!r} is {reason}." for name, reason in dataset.excluded.items())
        raise ValueError(f"data has no numeric column.{reasons}")
    return check_dataset(dataset, coding)


def check_dataset(dataset: Dataset, coding: Coding) -> Dataset:
    """Reject infinite values, and mask missing-value codes."""
    reject_infinities(dataset)
    return _mask_missing_codes(dataset, coding)


def convert_to_frame(table: Any) -> pd.DataFrame:
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, copy=False)
    names = check_names(labels := frame.columns.tolist())
    is_same = all(map(operator.is_, names, labels, strict=False))
    return frame if is_same else frame.set_axis(pd.Index(names, dtype=object), axis=1)


def _build_dataset_from_frame(frame: pd.DataFrame, coding: Coding) -> Dataset:
    findings, names = [*get_findings(frame)], frame.columns.tolist()
    original, dtypes = frame, frame.dtypes.tolist()
    frame = mask_text_codes(frame, coding.missing)
    declared = _resolve_declared_columns(frame, coding)
    retained = {*declared, *(names[j] for j in match_names(coding.keep, names, "keep"))}
    is_dense = np.array([not is_zero_filled(dtype) for dtype in dtypes], bool)
    is_real = np.array([dtype.kind in "fiu" for dtype in dtypes], bool)
    identifiers = find_identifiers(frame, is_real & is_dense)
    excluded: Exclusions = dict.fromkeys(identifiers, ExclusionReason.IDENTIFIER)
    excluded |= dict.fromkeys(find_metadata(names), ExclusionReason.SURVEY_METADATA)
    excluded = {name: reason for name, reason in excluded.items() if name not in retained}
    checkboxes = []
    if coding.missing.codes != () and not coding.missing.is_low and is_dense.all():
        checkboxes = find_checkboxes(original, {*declared, *excluded})
    if checkboxes:
        is_blank_row = frame.drop(columns=list(excluded)).isna().all(axis=1)
        is_blank_row &= len(checkboxes) + len(excluded) < len(names)
        frame = frame.copy(deep=False)
        for name in checkboxes:
            frame[name] = frame[name].notna().astype(float).mask(is_blank_row.to_numpy())
    non_numeric = [name for name, dtype in zip(names, dtypes, strict=True) if not _is_real(dtype)]
    columns = dict(declared)
    for name in non_numeric:
        if name not in declared and name not in excluded:
            if isinstance(inferred := read_column(name, frame[name]), Column):
                columns[name] = inferred
            else:
                excluded[name] = inferred
    findings += suggest_subject(frame, excluded) + _report_coding(columns, declared, checkboxes)
    frame = frame.drop(columns=list(excluded)) if excluded or columns else frame
    for name, column in columns.items():
        frame[name] = column.values
    levels = {name: column.levels for name, column in columns.items() if column.levels is not None}
    nominal = frozenset(name for name, column in columns.items() if column.is_nominal)
    return Dataset(
        extract_values(frame),
        tuple(frame.columns.tolist()),
        excluded,
        levels=levels,
        nominal=nominal,
        findings=tuple(findings),
    )


def _is_real(dtype: Any) -> bool:
    return is_zero_filled(dtype) or (isinstance(dtype, np.dtype) and dtype.kind in "fiu")


def mask_text_codes(frame: pd.DataFrame, missing: MissingValues) -> pd.DataFrame:
    """Mask the declared codes in text and categorical columns."""
    if not missing.codes:
        return frame
    frame = frame.copy(deep=False)
    for name in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]]:
        frame[name] = missing.mask_codes(frame[name])
    return frame


def _resolve_declared_columns(frame: pd.DataFrame, coding: Coding) -> dict[Name, Column]:
    names, columns = frame.columns.tolist(), {}
    for name in (names[j] for j in match_names(coding.nominal, names, "nominal")):
        column = columns[name] = encode_category(coding.missing.mask_codes(frame[name]))
        level_count = len(column.levels or ())
        if level_count > min(MAX_NOMINAL_LEVELS, max(2, len(frame) / 2)):
            raise ValueError(
                f"nominal names {name!r}, which has {level_count:,} levels in {len(frame):,} rows. "
                f"A node takes up to {MAX_NOMINAL_LEVELS}, with two rows for each. Group its "
                "levels, or give it in covariates."
            )
    for name, levels in _resolve_level_orders(frame, coding.levels, columns).items():
        if name in columns:
            raise ValueError(f"Column {name!r} is in both nominal and levels. Drop it from one.")
        columns[name] = encode_ordinal(name, coding.missing.mask_codes(frame[name]), levels)
    return columns


def _resolve_level_orders(
    frame: pd.DataFrame, levels: Any, nominal: Iterable[Name]
) -> dict[Name, list[Any]]:
    """Return each column's level order. A single list applies to the columns that match it."""
    if levels is None:
        return {}
    names = frame.columns.tolist()
    if isinstance(levels, Mapping):
        return {
            names[j]: _check_order(order)
            for pattern, order in levels.items()
            for j in match_names([pattern], names, "levels")
        }
    order = _check_order(levels)
    names = [n for n, dtype in frame.dtypes.items() if dtype.kind == "O" and n not in nominal]
    if orders := {name: order for name in names if compute_level_share(frame[name], order) > 0.5}:
        return orders
    raise ValueError(f"No column holds the levels {order}. Check their spelling.")


def _check_order(levels: Any) -> list[Any]:
    order = [*levels] if isinstance(levels, Sequence | np.ndarray | pd.Index) else []
    if isinstance(levels, str) or len(set(order)) < max(2, len(order)):
        raise ValueError(
            f"levels takes distinct answers in order, like ['Never', 'Often']; got {levels!r}."
        )
    return order


def _report_coding(
    columns: Mapping[Name, Column], declared: Mapping[Name, Column], checkboxes: list[Name]
) -> list[Finding]:
    """Report how text was coded. An edge's sign depends on the order of a binary column."""
    binary = {
        name: [*map(str, column.levels)]
        for name, column in columns.items()
        if column.levels and len(column.levels) == 2
    }
    nominal = [name for name in columns if columns[name].is_nominal and name not in declared]
    censored = [name for name in columns if columns[name].is_censored]
    findings = [
        Finding(FindingKind.BINARY_COLUMNS, columns=[*binary], levels=[*binary.values()]),
        Finding(FindingKind.NOMINAL_COLUMNS, columns=nominal),
        Finding(FindingKind.CENSORED_COLUMNS, columns=censored),
        Finding(FindingKind.CHECKBOX_COLUMNS, columns=checkboxes),
    ]
    return [finding for finding in findings if finding.fields["columns"]]


def _mask_missing_codes(dataset: Dataset, coding: Coding) -> Dataset:
    """Mask the codes. With ``missing="low"``, the original blanks become the lowest value."""
    values = dataset.values
    is_coded = np.zeros(dataset.d, bool)
    is_coded[match_names(dataset.levels, dataset.names, "levels")] = True
    is_blank = np.isnan(values) & ~is_coded if coding.missing.is_low else None
    is_count = np.zeros(dataset.d, bool)
    is_count[match_names(coding.counts, dataset.names, "compositional")] = True
    values, findings = coding.missing.apply_codes(values, dataset.names, is_coded, is_count)
    if is_blank is not None:
        values = np.where(is_blank & is_count, 0, impute_below_minimum(values, is_blank))
        findings.append(Finding(FindingKind.BLANKS_RANKED_LOWEST, share=float(is_blank.mean())))
    return replace(dataset, values=values).add_findings(*findings)
