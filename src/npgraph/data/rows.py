"""The structure of the rows: subjects, time order, and the corrections that are enabled."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from npgraph.core import Array

SERIES_GAP = 10**6  # a gap, in steps, across which rows are unrelated

# With fewer rows for each subject in a group, subjects are paired but not centred.
MIN_ROWS_TO_CENTRE = 1.5

_MIN_SUBJECT_COUNT = 10  # for resampling whole subjects


class Timeline(NamedTuple):
    """The rows in time order."""

    order: Array  # of the rows, subject by subject
    gaps: Array  # along that order, the steps since the last row; `SERIES_GAP` at a subject's first


@dataclass(frozen=True, eq=False)
class RowStructure:
    """The subject and time of each row, and the corrections that may be applied."""

    subjects: Array | None = None  # codes; each subject's mean is removed
    steps: Array | None = None  # whole steps of time; by default a subject's rows are a step apart
    block: int = 0  # steps that a resample keeps together, if rows depend on their order
    is_filtered: bool = False  # These three say which corrections are allowed.
    is_rescaled: bool = False
    is_clustered: bool = False
    is_detrended: bool = False  # A smooth trend in time, shared by the subjects, is removed.
    pairing_codes: Array | None = None  # codes that pair the subjects of groups that are compared
    labels: Any = ()  # of the subjects, by code

    @property
    def allows_corrections(self) -> bool:
        return self.is_filtered or self.is_rescaled or self.is_clustered

    def build_timeline(self, n: int) -> Timeline:
        if self.subjects is None and self.steps is None:
            return Timeline(order := np.arange(n), np.where(order, 1, SERIES_GAP))
        subjects = np.zeros(n, int) if self.subjects is None else self.subjects
        order = np.lexsort((np.arange(n) if self.steps is None else self.steps, subjects))
        gaps = np.ones(n, int) if self.steps is None else np.diff(self.steps[order], prepend=0)
        gaps[np.diff(subjects[order], prepend=-1) != 0] = SERIES_GAP
        return Timeline(order, np.minimum(gaps, SERIES_GAP))

    def assign_units(self, n: int) -> Array | None:
        """Return each row's resampling unit: its subject, or its block of time."""
        if self.subjects is not None and len(np.unique(self.subjects)) >= _MIN_SUBJECT_COUNT:
            return np.unique(self.subjects, return_inverse=True)[1]
        if not self.block:
            return None
        units = np.empty(n, int)
        units[self.build_timeline(n).order] = np.arange(n) // self.block
        return units

    def take(self, rows: Array, n: int) -> RowStructure:
        """Select rows, which keep their times. A repeat is `SERIES_GAP` from its original."""
        subjects, steps = None if self.subjects is None else self.subjects[rows], None
        if self.steps is not None or self.block:
            (order, gaps), steps = self.build_timeline(n), np.empty(n, int)
            steps[order] = gaps.cumsum()
            steps = (
                steps[rows]
                + (steps.max() + SERIES_GAP) * pd.Series(rows).groupby(rows).cumcount().to_numpy()
            )
        pairing_codes = None if self.pairing_codes is None else self.pairing_codes[rows]
        return replace(self, subjects=subjects, pairing_codes=pairing_codes, steps=steps)
