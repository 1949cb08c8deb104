"""A large table that is mostly zeros, which stays sparse until a part of it is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import sparse

from npgraph.core import Array, Name
from npgraph.runtime import require_memory

LARGE_CELL_COUNT = 2**24  # cells


@dataclass(frozen=True, eq=False)
class SparseTable(NDArrayOperatorsMixin):
    """The subset of the array interface that `Dataset.values` needs. Small slices are dense."""

    matrix: sparse.csc_array
    names: tuple[Name, ...] = ()
    renamed: Sequence[Name] = ()  # the repeated names that were numbered

    @classmethod
    def from_matrix(
        cls, matrix: Any, names: tuple[Name, ...], renamed: Sequence[Name] = ()
    ) -> SparseTable:
        compressed = sparse.csc_array(matrix, copy=matrix.format == "csc")
        compressed.sum_duplicates()
        with np.errstate(all="ignore"):
            for dtype in np.float32, np.uint16:  # Counts fit in a quarter of the memory.
                if np.array_equal(narrow := compressed.data.astype(dtype), compressed.data):
                    compressed.data = narrow
        return cls(compressed, names, renamed)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def dtype(self) -> np.dtype:
        return self.matrix.dtype

    @property
    def T(self) -> Array:
        return convert_to_dense(self.matrix).T

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(convert_to_dense(self.matrix), dtype)

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        inputs = tuple(np.asarray(x) if isinstance(x, SparseTable) else x for x in inputs)
        return getattr(function, method)(*inputs, **options)

    def astype(self, dtype: Any, order: Any = "K") -> Array:
        return convert_to_dense(self.matrix).astype(dtype, order, copy=False)

    def __getitem__(self, index: Any) -> Any:
        part = self.matrix[index]
        if not sparse.issparse(part):
            return part
        return (
            SparseTable(sparse.csc_array(part))
            if np.prod(part.shape) > LARGE_CELL_COUNT
            else part.toarray()
        )


def build_sparse_frame(matrix: Any, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """Return a DataFrame of sparse columns whose implicit value is 0."""
    matrix = SparseTable.from_matrix(matrix, ()).matrix
    arrays = {
        j: pd.arrays.SparseArray.from_indices(
            matrix.data[start:stop],
            indices=matrix.indices[start:stop],
            length=len(index),
            fill_value=0,
        )
        for j, (start, stop) in enumerate(pairwise(matrix.indptr))
    }
    return pd.DataFrame(arrays, index, copy=False).set_axis(columns, axis=1)


def is_zero_filled(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "fiu" and dtype.fill_value == 0


def extract_values(frame: pd.DataFrame) -> Any:
    """Return a numeric frame's array, or a `SparseTable` if it is large and has sparse columns."""
    if not any(map(is_zero_filled, frame.dtypes)):
        return frame.to_numpy()
    arrays = [pd.arrays.SparseArray(column.array, fill_value=0) for _, column in frame.items()]
    data = np.concatenate([array.sp_values for array in arrays])
    indices = np.concatenate([array.sp_index.to_int_index().indices for array in arrays])
    offsets = np.cumsum([0, *(array.npoints for array in arrays)])
    matrix = sparse.csc_array((data, indices, offsets), shape=frame.shape)
    return (
        SparseTable.from_matrix(matrix, ()) if frame.size > LARGE_CELL_COUNT else matrix.toarray()
    )


def convert_to_dense(matrix: Any) -> Array:
    size = matrix.dtype.itemsize * matrix.shape[0] * matrix.shape[1]
    require_memory(size, "A dense copy of this sparse matrix", "Use fewer rows or columns.")
    return matrix.toarray()


def compute_extremes(values: Any) -> tuple[Array, Array]:
    """Return each column's minimum and maximum, ignoring NaN."""
    if isinstance(values, SparseTable):
        return values.matrix.nanmin(axis=0).toarray(), values.matrix.nanmax(axis=0).toarray()
    return np.fmin.reduce(values), np.fmax.reduce(values)
