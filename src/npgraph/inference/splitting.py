"""Split a table into groups of rows, each of which is scored by itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from npgraph.core import Array
from npgraph.data import Dataset
from npgraph.data.rows import MIN_ROWS_TO_CENTRE, RowStructure
from npgraph.preprocessing.covariates import CovariateDesign

MIN_ROW_COUNT, MAX_GROUP_COUNT = 10, 20


def get_independent_unit_codes(dataset: Dataset) -> Array:
    """Return each row's unit: its person, subject or block, which is independent of the rest."""
    units = (
        dataset.resampling_units
        if dataset.rows.pairing_codes is None
        else dataset.rows.pairing_codes
    )
    return np.arange(dataset.n) if units is None else units


def split_rows(dataset: Dataset, members: Sequence[Array]) -> list[Dataset]:
    """Return a table for each array of rows. Subjects with too few rows there keep their means."""
    tables = [dataset.take_rows(rows) for rows in members]
    for index, table in enumerate(tables):
        subjects = table.rows.subjects
        if subjects is not None and table.n < MIN_ROWS_TO_CENTRE * len(np.unique(subjects)):
            tables[index] = replace(table, rows=replace(table.rows, subjects=None))
    return tables


def compute_residual_dof_fraction(tables: Sequence[Dataset]) -> float:
    """Return the mean share of the tables' degrees of freedom that their covariates leave."""
    designs = (
        CovariateDesign.from_dataset(replace(table, rows=RowStructure()), False) for table in tables
    )
    return float(
        np.mean(
            [
                1 - (design.parameter_count + 1) / table.n
                for design, table in zip(designs, tables, strict=True)
            ]
        ).clip(0.1)
    )
