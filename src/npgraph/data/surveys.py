"""Columns of survey exports: Qualtrics and SurveyMonkey metadata, and checkboxes."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from npgraph.core import Name

_METADATA = re.compile(
    r"(?i)(start|end|recorded) ?date|status|ip ?address|progress|duration \(in seconds\)|finished|"
    r"(response|respondent|collector) ?id|recipient(lastname|firstname|email)|"
    r"external(data)?reference|location(latitude|longitude|accuracy)|distributionchannel|"
    r"userlanguage|(email ?address|first name|last name)|custom data( \d+)?|"
    r"responseset|q_(recaptcha|relevant|totalduration).*"
)
_EXPORT_KEY = re.compile(r"(?i)(response|respondent|collector) ?id|recordeddate")
_MIN_METADATA_COLUMNS = 4
_TIMING_SUFFIXES = "_First Click", "_Last Click", "_Page Submit", "_Click Count"
_BROWSER_SUFFIXES = "_Browser", "_Version", "_Operating System", "_Resolution"


def find_metadata(names: Sequence[Name]) -> list[Name]:
    """Return the columns that a survey platform adds. A lone name such as Status is a variable."""
    labels = [name for name in names if isinstance(name, str)]
    metadata = [*filter(_METADATA.fullmatch, labels)]
    if len(metadata) < _MIN_METADATA_COLUMNS or not any(map(_EXPORT_KEY.fullmatch, metadata)):
        metadata = []
    suffixes = _TIMING_SUFFIXES + (_BROWSER_SUFFIXES if metadata else ())
    return [*metadata, *(name for name in labels if name.endswith(suffixes))]


def find_checkboxes(frame: pd.DataFrame, declared: Collection[Name]) -> list[Name]:
    """Return the columns that hold only blanks and one label, or blanks and 1.

    Read as missing, the blanks would leave a constant. A constant with gaps looks the same, so a
    column qualifies only if its name ends with its label, or if it is adjacent to another such
    column whose blanks are in other rows.
    """
    is_blank, labels = frame.isna().to_numpy(), {}
    for j in np.flatnonzero(is_blank.any(axis=0)).tolist():
        column = frame.iloc[:, j].dropna()
        if column.name not in declared and (column.dtype.kind == "O" or column.max() == 1):
            values = column.map(str) if column.dtype.kind == "O" else column
            if values.nunique() == 1:
                labels[j] = values.iloc[0]
    return [
        frame.columns[j]
        for j, label in labels.items()
        if (isinstance(label, str) and str(frame.columns[j]).endswith(label))
        or any(k in labels and (is_blank[:, k] != is_blank[:, j]).any() for k in (j - 1, j + 1))
    ]
