"""What the scikit-learn classes share: checking tables, and remembering their columns."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from npgraph.core import Array, MissingCodeWarning, check_names
from npgraph.data import Dataset, build_dataset
from npgraph.data.columns import convert_to_numbers, recode_levels
from npgraph.data.containers import convert_to_table
from npgraph.data.missing import find_codes
from npgraph.data.variables import VERBATIM_CODING


class TableEstimator(BaseEstimator):
    """An estimator that validates tables and stores their column names and levels."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _build_training_set(self, X: Any) -> Dataset:
        dataset = build_dataset(self._validate_input(X, reset=True))
        for name, reason in dataset.drop_categories().excluded.items():
            raise ValueError(
                f"Column {name!r} is {reason}, which cannot be modelled. Leave it out."
            )
        for j, codes in [*find_codes(dataset.values, np.zeros(dataset.d, bool)).items()][:1]:
            message = (
                f"Column {dataset.names[j]!r} repeats {codes[0]:g}, far from its other values, and "
                "is modelled as it stands. If that marks a missing cell, make it NaN."
            )
            warnings.warn(message, MissingCodeWarning, stacklevel=3)
        self._names, self._levels = dataset.names, dataset.levels
        return dataset

    def _convert_cells(self, X: Any) -> Array:
        check_is_fitted(self)
        table = self._validate_input(X, reset=False)
        if isinstance(table, pd.DataFrame):
            table = recode_levels(table, self._levels)
        return convert_new_rows(table)

    def _check_numeric_input(self, X: Any) -> Array:
        """Return scores or probabilities as an array in the fitted columns' order."""
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and {*X.columns} == {*self._names}:
            X = X[list(self._names)]
        values = convert_new_rows(X)
        if values.shape[1] != len(self._names):
            raise ValueError(f"Expected {len(self._names)} columns; got {values.shape[1]}.")
        return values

    def _validate_input(self, X: Any, reset: bool) -> pd.DataFrame | Array:
        if hasattr(X, "columns"):
            table = convert_to_table(X)
        else:
            table = check_array(X, dtype="numeric", ensure_all_finite=False)
        if reset and isinstance(table, pd.DataFrame):
            check_names(table.columns)
        validate_data(self, table, reset=reset, skip_check_array=True)
        return table

    def _wrap_output(self, values: Array, index: Any = None) -> Any:
        if hasattr(self, "feature_names_in_"):
            return pd.DataFrame(values, index=index, columns=self.feature_names_in_)
        return values


def convert_new_rows(table: Any) -> Array:
    """Convert ``table`` to floats, without inferring its columns' roles again."""
    if isinstance(table := convert_to_table(table), pd.DataFrame):
        table = table.copy(deep=False)
        for j, (name, dtype) in enumerate(table.dtypes.items()):
            if dtype.kind == "O":
                table.isetitem(j, convert_to_numbers(name, table.iloc[:, j]))
    return build_dataset(table, VERBATIM_CODING, min_row_count=1).values.astype(float, copy=False)
