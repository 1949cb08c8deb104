"""Covariates that come as a table of their own, matched to the data by row label."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from npgraph.core import Name, format_names
from npgraph.data.containers import convert_to_table
from npgraph.data.variables import convert_to_frame


def is_table(covariates: Any) -> bool:
    return isinstance(covariates, pd.Series) or hasattr(covariates, "columns")


def join_covariate_table(
    data: Any, covariates: pd.DataFrame | pd.Series, annotations: Sequence[Name] = ()
) -> tuple[pd.DataFrame, list[Name]]:
    """Return the data with the covariates' columns, and their names. Extra rows are ignored."""
    if isinstance(covariates, pd.Series):
        covariates = covariates.to_frame(
            "covariate" if covariates.name is None else covariates.name
        )
    covariates = convert_to_frame(convert_to_table(covariates))
    frame = convert_to_frame(
        convert_to_table(data, [n for n in annotations if n not in covariates])
    )
    if not frame.index.equals(covariates.index):
        covariates = covariates.iloc[_locate_labels(_get_labels(frame), _get_labels(covariates))]
    frame = frame.copy(deep=False)
    for name, column in covariates.items():
        column = column.set_axis(frame.index)
        if name in frame and not frame[name].equals(column):
            raise ValueError(f"Both the data and covariates have a column {name!r}. Rename one.")
        frame[name] = column
    return frame, covariates.columns.tolist()


def _get_labels(frame: pd.DataFrame) -> pd.Index:
    """Return the row labels as strings, so that 7 matches "7"."""
    return frame.index.map(lambda label: str(label).strip())


def _locate_labels(requested: pd.Index, labels: pd.Index) -> Any:
    if not labels.is_unique:
        raise ValueError(
            f"covariates has several rows labelled {labels[labels.duplicated()][0]!r}. Keep one."
        )
    indices = labels.get_indexer(requested)
    if (indices < 0).any():
        raise ValueError(
            f"covariates has no row for {(indices < 0).sum():,} of the data's {len(requested):,}: "
            f"{format_names(requested[indices < 0].tolist()[:3])} are not among its labels, "
            f"such as {format_names(labels.tolist()[:3])}. "
            "Give both tables the same row labels, as their index."
        )
    return indices
