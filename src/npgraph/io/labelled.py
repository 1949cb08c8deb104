"""SPSS and Stata value labels, as pyreadstat reports them."""

import re
from typing import Any

import pandas as pd

from npgraph.core import FindingKind
from npgraph.data.containers import VALUE_CODES, add_finding

_NONRESPONSE = re.compile(
    r"(?i)[-\d. ]*(refused?|refusal|(don['’]?t|do not) know|dk|no (answer|response)|missing|"
    r"not (applicable|answered|asked|ascertained)|inapplicable|prefer not to (say|answer))"
)


def apply_value_labels(frame: pd.DataFrame, metadata: Any, keep_labels: bool) -> pd.DataFrame:
    """Make labelled columns categorical, and non-response missing unless ``keep_labels``."""
    frame = frame.mask(frame == "")
    ordered, masked, value_codes = [], [], {}
    for name, labels in metadata.variable_value_labels.items():
        nonresponse = [
            code
            for code, label in labels.items()
            if not keep_labels and all(map(_NONRESPONSE.fullmatch, re.split(" ?/ ?", label)))
        ]
        if (is_nonresponse := frame[name].isin(nonresponse)).any():
            frame[name] = frame[name].mask(is_nonresponse)
            masked.append(name)
        codes, measure = sorted(frame[name].dropna().unique()), metadata.variable_measure.get(name)
        labelled_count = sum(code in labels for code in codes)
        # A scale with only its end points labelled stays numeric, whatever its measure says.
        is_nominal = measure == "nominal" and any(code in labels for code in codes[1:-1])
        if not codes or (labelled_count < len(codes) and not is_nominal):
            continue
        levels = [labels.get(code, str(code).removesuffix(".0")) for code in codes]
        if len(set(levels)) < len(levels):
            levels = [f"{level} ({code})" for level, code in zip(levels, codes, strict=True)]
        is_ordered = len(codes) < 3 or (measure != "nominal" and not isinstance(codes[0], str))
        frame[name] = pd.Categorical(frame[name], codes, is_ordered).rename_categories(levels)
        value_codes[name] = dict(zip(levels, pd.Series(codes).tolist(), strict=True))
        ordered += [name] * (is_ordered and len(codes) > 2 and measure != "ordinal")
    frame.attrs[VALUE_CODES] = value_codes
    if masked:
        add_finding(frame, FindingKind.NONRESPONSE_CODES, columns=masked)
    if ordered:
        add_finding(frame, FindingKind.ORDERED_BY_CODE, columns=ordered)
    return frame
