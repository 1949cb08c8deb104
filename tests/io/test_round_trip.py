"""Ordinary tables keep every row, column and cell, and their graph, in every format."""

import anndata
import biom
import numpy as np
import pandas as pd
import pyreadstat
import pytest

import npgraph as ng
from tests.helpers import assert_same_graph, draw_chain

LEVELS = {
    "rating": [1, 2, 3, 4, 5],
    "dose": [0, 33, 66, 99],
    "dilution": [0, 1, 9],
    "price": [4.99, 9.99, 19.99, 99.99],
    "change": [-7, -3, 0, 2],
    "genotype": ["AA", "Aa", "aa"],
    "grade": ["Poor", "Average", "Total"],
    "colour": ["#red", "#green", "#blue"],
    "region": ["EU", "NA", "AS"],
    "allele": ["wild", "null", "mutant"],
}
TEXT_DIALECTS = {
    "comma.csv": {},
    "tab.tsv": {"sep": "\t"},
    "pipe.txt": {"sep": "|"},
    "semicolon.csv": {"sep": ";", "decimal": ","},
    "quoted.csv": {"decimal": ","},
    "crlf.csv": {"lineterminator": "\r\n"},
    "cr.csv": {"lineterminator": "\r"},
    "utf16.txt": {"sep": "\t", "encoding": "utf-16"},
    **{f"table.csv.{suffix}": {} for suffix in ("gz", "bz2", "xz")},
}


def draw_table(seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(100, 200))
    latent = iter(draw_chain(row_count, len(LEVELS) + 3, 0.7, seed).T)
    columns = {"mass": next(latent).round(3), "Ppid": rng.poisson(np.exp(next(latent) + 2))}
    columns["reading"] = np.where(rng.random(row_count) < 0.1, np.nan, (next(latent) * 4).round())
    for name, levels in LEVELS.items():
        columns[name] = np.array(levels)[pd.qcut(next(latent), len(levels), labels=False)]
    table = pd.DataFrame(columns)[rng.permutation(list(columns))]
    return pd.concat([table, table.sample(10, random_state=seed)], ignore_index=True)


def write_formats(table, directory):
    for name, options in TEXT_DIALECTS.items():
        table.to_csv(directory / name, index=False, **options)
    for name in "comma.csv", "semicolon.csv", "cr.csv", "tab.tsv":
        title = b"Study 2024" + (b"\r\r" if name == "cr.csv" else b"\n\n")
        (directory / f"title-{name}").write_bytes(title + (directory / name).read_bytes())
    table.to_excel(directory / "table.xlsx", index=False)
    table.to_parquet(directory / "table.parquet")
    pyreadstat.write_sav(table, directory / "table.sav")
    pyreadstat.write_dta(table, directory / "table.dta")


@pytest.mark.parametrize("seed", range(6))
def test_read_table_ordinary_table_in_every_format_keeps_cells_and_graph(tmp_path, seed):
    table = draw_table(seed)
    expected = ng.estimate(table)
    assert (expected.names, expected.diagnostics.n) == (tuple(table), len(table))
    assert expected.diagnostics.missing == pytest.approx(table.isna().mean(axis=None))
    write_formats(table, tmp_path)
    for path in tmp_path.iterdir():
        actual = ng.read_table(path)
        pd.testing.assert_frame_equal(
            actual, table, check_dtype=False, check_column_type=False, obj=path.name
        )
        assert_same_graph(ng.estimate(actual), expected, 1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_read_table_numeric_table_in_matrix_formats_keeps_cells_and_graph(tmp_path, seed):
    table = draw_table(seed).select_dtypes("number").astype(float).rename(index=str)
    complete = table.dropna()  # BIOM has no missing value.
    anndata.AnnData(table).write_h5ad(tmp_path / "table.h5ad")
    np.save(tmp_path / "table.npy", table.to_numpy())
    document = biom.Table(complete.to_numpy().T, list(complete), list(complete.index))
    (tmp_path / "table.biom").write_text(document.to_json("test"))
    numbered = table.set_axis([f"V{j + 1}" for j in range(table.shape[1])], axis=1)
    for suffix, expected in {"h5ad": table, "biom": complete, "npy": numbered}.items():
        actual = ng.read_table(tmp_path / f"table.{suffix}")
        assert list(actual) == list(expected)
        np.testing.assert_array_equal(actual, expected)
        assert_same_graph(ng.estimate(actual), ng.estimate(expected), 1e-9)
