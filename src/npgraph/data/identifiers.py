"""Detect integer columns that label rows, subjects or times, and are not measurements."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from npgraph.core import Array, Finding, FindingKind

_PERSON = (
    r"(subj(ect)?|sub|part(icipant)?|pp(?!id)|pat(ient)?|resp(ondent)?|person|user|animal|mouse)"
)
_NUMBER = r"[ _.]?(id|code|n[or]\.?|num(ber)?|#)"
_SUBJECT = re.compile(rf"(?i){_PERSON}{_NUMBER}|subj(ect)?|participant|patient|respondent")
_ABBREVIATION = re.compile(r"(?i)p{0,2}id|ppn")  # Ppid is also a gene.
FEATURE_NAME = re.compile(
    r"(?i)(entrez|gene|probe|otu|asv|taxon|feature|protein)([ _.]?(gene|set)?[ _.]?(ids?|symbol))?|"
    r"id_ref|clade_name|ncbi_tax_id"
)
_ID = re.compile(r"(?i:^(u?id|seqn|date|timestamp)$|^id[ _.]|[ _.]id$)|[a-z]I[Dd]$")
_SERIAL = re.compile(
    rf"(?i)unnamed: 0|\.\.\.1|#|index|no\.?|nr\.?|rownames|"
    rf"(row|obs|case|record|sample|{_PERSON})([ _.]?names?|{_NUMBER})?"
)
_OCCASION = rf"(period|wave|phase|week|day|beep|session|trial)({_NUMBER})?"
_TIME_INDEX = re.compile(rf"(?i){_OCCASION}")
# A dose or an age can also rise by 1. R names its row numbers X, and an unnamed column is V1.
_COUNTER = re.compile(
    rf"X|V1|(?i:{_OCCASION}|t|i|n|idx|time\w*|year|quarter|month|frame|step|order|"
    r"num(ber)?|seq(uence)?|serial|run)"
)
_MAX_GROUP_COUNT = 12  # An "id" with no more values than this names groups, and not rows.
_MIN_COUNTER_LENGTH = 20


def find_identifiers(frame: pd.DataFrame, is_real: Array) -> list[Any]:
    """Return the identifiers. Only integer columns that increase, or are so named, are tested."""
    head = frame.iloc[:10] if is_real.all() else frame.iloc[:10, is_real]
    values, names = head.to_numpy(float, na_value=np.inf), frame.columns
    is_integer = (values == values.round()).all(axis=0)
    is_increasing = (values[1:] > values[:-1]).all(axis=0)
    columns = zip(np.flatnonzero(is_real)[is_integer], is_increasing[is_integer], strict=True)
    candidates = (j for j, is_rising in columns if is_rising or _is_identifier_name(str(names[j])))
    return [names[j] for j in candidates if is_identifier(frame.iloc[:, j])]


def _is_identifier_name(name: str) -> bool:
    patterns = _SERIAL, _SUBJECT, _ABBREVIATION
    return bool(_ID.search(name)) or any(pattern.fullmatch(name) for pattern in patterns)


def is_identifier(column: pd.Series) -> bool:
    name = str(column.name)
    if column.dtype.kind not in "fiu":
        return False
    values = column.to_numpy(float, na_value=np.inf)
    if (values != values.round()).any():
        return False
    if _ABBREVIATION.fullmatch(name) and _has_panel_structure(column):
        return True
    if name.lower() == "pid" and column.is_unique:
        return True
    if _SUBJECT.fullmatch(name) or _ID.search(name):
        return column.is_unique or column.nunique() > (_MAX_GROUP_COUNT if _ID.search(name) else 2)
    if _SERIAL.fullmatch(name):
        return column.is_unique
    return bool(_COUNTER.fullmatch(name)) and is_counter(column)


def is_counter(column: pd.Series) -> bool:
    """Return whether it strictly increases, mostly by 1, as row numbers and years do."""
    if column.dtype.kind not in "fiu":
        return False
    values = column.to_numpy(float, na_value=np.inf)
    if len(values) < _MIN_COUNTER_LENGTH or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool(steps.min() > 0 and np.mean(steps == 1) > 0.7)


def _has_panel_structure(column: pd.Series) -> bool:
    """Return whether each value's rows are contiguous, or all values have equally many."""
    codes = pd.factorize(column)[0]
    sizes = np.bincount(codes[codes >= 0])
    is_contiguous = np.count_nonzero(np.diff(codes[codes >= 0])) + 1 == len(sizes)
    return _has_repeats(column) and bool(is_contiguous or np.ptp(sizes) == 0)


def _has_repeats(column: pd.Series) -> bool:
    return bool(2 < column.nunique() <= column.count() / 1.5 - 4)


def find_subject(frame: pd.DataFrame, declared: Collection[Any]) -> list[Any]:
    """Return the first column, if any, that is named as subjects and has several rows of each."""
    for j, name in enumerate(frame.columns.tolist()):
        is_abbreviation = _ABBREVIATION.fullmatch(str(name))
        if (is_abbreviation or _SUBJECT.fullmatch(str(name))) and name not in declared:
            column = frame.iloc[:, j]
            is_label = column.dtype.kind == "O" or is_identifier(column)
            is_panel = _has_panel_structure(column) if is_abbreviation else _has_repeats(column)
            if is_label and not column.hasnans and is_panel:
                return [name]
    return []


def find_time_indices(frame: pd.DataFrame, subject: Any, declared: Collection[Any]) -> list[Any]:
    """Return two or more columns, named like day and beep, that number each subject's rows."""
    names = [name for name in frame if _TIME_INDEX.fullmatch(str(name)) and name not in declared]
    if len(names) < 2 or frame.duplicated(names).mean() <= 0.5:
        return []
    # The numbering may restart in a second period, which makes it no key.
    is_counting = (frame[names].select_dtypes("number").diff() == 1).mean().max() > 0.6
    return names if is_counting or frame.duplicated([subject, *names]).mean() < 0.1 else []


def suggest_subject(frame: pd.DataFrame, excluded: Collection[Any]) -> list[Finding]:
    """Report the first excluded identifier that has several rows for each value."""
    return [
        Finding(FindingKind.POSSIBLE_SUBJECT, column=name)
        for name in excluded
        if _is_identifier_name(str(name)) and _has_repeats(frame[name])
    ][:1]
