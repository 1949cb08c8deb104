"""10x Genomics output (a directory or HDF5) and Matrix Market files, with cells as rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse
from scipy.io import mmread

from npgraph.core import FindingKind
from npgraph.data.containers import add_finding, build_annotated_table

_GENE_EXPRESSION = "Gene Expression"


def find_matrix_file(directory: Path) -> Path:
    """Search two levels down: Cell Ranger 2 has a directory for each genome."""
    for pattern in "*matrix.mtx*", "*/*matrix.mtx*", "*/*/*matrix.mtx*":
        matches = sorted(directory.glob(pattern))
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(
                f"{directory} holds {len(matches)} matrices. Pass one, such as {matches[0]}."
            )
    raise ValueError(f"{directory} is a directory with no 10x matrix.mtx file. Pass a file.")


def read_matrix_market(path: Path) -> pd.DataFrame:
    """Read the matrix as stored, or transposed and named if 10x label files accompany it."""
    matrix = sparse.csr_array(mmread(path, spmatrix=False))
    prefix = path.name.partition("matrix.mtx")[0]
    features = _read_labels(path.parent, [f"{prefix}features.tsv", f"{prefix}genes.tsv"])
    if features is None:
        names = [f"V{j + 1}" for j in range(matrix.shape[1])]
        return build_annotated_table(matrix, names, pd.DataFrame(index=range(matrix.shape[0])), ())
    barcodes = _read_labels(path.parent, [f"{prefix}barcodes.tsv"])
    return _build_frame(
        matrix.T,
        features.get(1, features[0]).tolist(),
        range(matrix.shape[1]) if barcodes is None else barcodes[0].tolist(),
        features[2].tolist() if 2 in features else [],
    )


def _read_labels(directory: Path, file_names: list[str]) -> pd.DataFrame | None:
    for path in (directory / (name + suffix) for name in file_names for suffix in (".gz", "")):
        if path.is_file():
            return pd.read_csv(path, sep="\t", header=None, dtype=str, na_filter=False)
    return None


def read_tenx_hdf5(file: Any) -> pd.DataFrame:
    """Cell Ranger 3 and later store one group, "matrix"; version 2 stores one for each genome."""
    groups = [group for group in file.values() if hasattr(group, "keys") and "barcodes" in group]
    if not groups:
        raise ValueError(
            "The HDF5 file holds no 10x count matrix. If it is an AnnData or BIOM file, give it "
            "the extension .h5ad or .biom."
        )
    barcodes, matrices, names = groups[0]["barcodes"].asstr()[:].tolist(), [], []
    feature_types: list[str] = []
    for group in groups:
        if group["barcodes"].asstr()[:].tolist() != barcodes:
            raise ValueError(
                f"The genomes {groups[0].name[1:]} and {group.name[1:]} have different cells. Pass "
                "one genome's directory under filtered_gene_bc_matrices."
            )
        arrays = tuple(group[key][:] for key in ("data", "indices", "indptr"))
        matrices.append(sparse.csr_array(arrays, shape=tuple(group["shape"][:][::-1])))
        has_features = "features" in group
        names += group["features/name" if has_features else "gene_names"].asstr()[:].tolist()
        feature_types += group["features/feature_type"].asstr()[:].tolist() if has_features else []
    return _build_frame(sparse.hstack(matrices, "csr"), names, barcodes, feature_types)


def _build_frame(
    matrix: Any, names: list[str], barcodes: Sequence[Any], feature_types: list[str]
) -> pd.DataFrame:
    if matrix.shape != (len(barcodes), len(names)):
        raise ValueError(
            f"The matrix has {matrix.shape[1]:,} features and {matrix.shape[0]:,} cells, but the "
            f"label files list {len(names):,} and {len(barcodes):,}. Use the files of one run."
        )
    frame = build_annotated_table(matrix, names, pd.DataFrame(index=barcodes), ())
    if other_types := sorted({*feature_types} - {_GENE_EXPRESSION}):
        add_finding(frame, FindingKind.FEATURE_TYPES, types=other_types)
    return frame
