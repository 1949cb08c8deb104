"""Files as single-cell, microbiome, proteomics, survey and statistics software writes them."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import sparse
from scipy.io import mmwrite

import npgraph as ng
from npgraph.data import containers, sparse_table
from npgraph.estimation.sources import load_source
from tests.data.findings import get_fields
from tests.helpers import (
    assert_same_graph,
    build_chain_edges,
    build_named_table,
    draw_chain,
    get_edge_set,
)
from tests.io.test_containers import run_fit
from tests.io.test_reading import fit_file, format_csv, parse_edges
from tests.io.test_silent_misreads import read_string

TABLE = build_named_table(draw_chain(300, 6)).round(3)
COUNTS = build_named_table(np.random.default_rng(0).poisson(np.exp(1.5 * draw_chain(300, 6))))
SAMPLES = [f"s{i}" for i in range(300)]


def write_tenx(directory, layout):
    matrix = sparse.csc_array(COUNTS.to_numpy().T)
    if layout == "h5":
        with h5py.File(path := directory / "counts.h5", "w") as file:
            for key in "data", "indices", "indptr", "shape":
                file[f"matrix/{key}"] = getattr(matrix, key)
            file["matrix/barcodes"] = np.array(SAMPLES, "S")
            file["matrix/features/name"] = np.array(list(COUNTS), "S")
            file["matrix/features/feature_type"] = np.array(["Gene Expression"] * 6, "S")
        return path
    mmwrite(directory / "matrix.mtx", matrix)
    features = pd.DataFrame({"id": range(6), "name": list(COUNTS)})
    features.to_csv(directory / "features.tsv.gz", sep="\t", header=False, index=False)
    (directory / "barcodes.tsv").write_text("\n".join(SAMPLES))
    return directory if layout == "directory" else directory / "matrix.mtx"


def build_anndata():
    obs = pd.DataFrame({"batch": np.arange(300) % 3}, pd.Index(SAMPLES, dtype=object))
    var = pd.DataFrame(index=pd.Index(list(COUNTS), dtype=object))
    data = anndata.AnnData(sparse.csr_matrix(COUNTS.to_numpy()), obs, var)
    data.raw, data.layers["counts"] = data.copy(), data.X.copy()
    data.X = sparse.csr_matrix(draw_chain(300, 6, seed=3))
    return data


@pytest.mark.parametrize("layout", ["directory", "mtx", "h5"])
def test_read_table_tenx_returns_cells_by_genes(tmp_path, layout):
    actual = ng.read_table(write_tenx(tmp_path, layout))
    assert (list(actual.index), list(actual)) == (SAMPLES, list(COUNTS))
    np.testing.assert_array_equal(actual, COUNTS)


@pytest.mark.parametrize("layer", ["counts", "raw"])
def test_estimate_layer_uses_that_matrix(tmp_path, layer):
    data, expected = build_anndata(), ng.estimate(COUNTS)
    assert_same_graph(ng.estimate(data, layer=layer), expected, 1e-9)
    data.write_h5ad(path := tmp_path / "cells.h5ad")
    pd.testing.assert_frame_equal(
        parse_edges(run_fit(path, "--layer", layer)), expected.edges, check_dtype=False
    )
    with pytest.raises(ValueError, match="layer"):
        ng.estimate(COUNTS, layer=layer)


@pytest.mark.parametrize("options", [{}, {"covariates": "batch"}, {"nominal": "batch"}])
def test_read_table_large_sparse_file_stays_sparse(tmp_path, monkeypatch, options):
    build_anndata().write_h5ad(path := tmp_path / "cells.h5ad")
    arguments = {"layer": "counts", "columns": ["x[0-4]", *options.values()]}
    expected = ng.estimate(ng.read_table(path, **arguments), **options)
    for module in containers, sparse_table:
        monkeypatch.setattr(module, "LARGE_CELL_COUNT", 1000)
    frame = ng.read_table(path, **arguments)
    assert isinstance(load_source(frame, options, True).values, sparse_table.SparseTable)
    assert_same_graph(ng.estimate(frame, **options), expected, 1e-4)


@pytest.mark.parametrize("version", [2, 3])
def test_read_table_metaphlan_returns_one_rank_as_composition(version):
    species = (COUNTS + 1).div((COUNTS + 1).sum(axis=1) / 100, axis=0).round(5).set_axis(SAMPLES)
    clades = {"k__B": 100.0}
    for j, name in enumerate(species):
        clades[f"k__B|g__G{j // 3}"] = species.iloc[:, j // 3 * 3 :].iloc[:, :3].sum(axis=1)
        clades[f"k__B|g__G{j // 3}|s__{name}"] = species[name]
    profile = pd.DataFrame(clades).T
    if version == 3:
        profile.insert(0, "NCBI_tax_id", ["2", *["2|7"] * 8])
    text = format_csv(
        profile, sep="\t", index=True, index_label="clade_name" if version == 3 else "ID"
    )
    second_row = "\n#SampleID" + "\tMetaphlan2_Analysis" * 300 + "\n"
    text = "#mpa_v30\n" + text if version == 3 else text.replace("\n", second_row, 1)
    np.testing.assert_allclose(actual := read_string(text), species)
    assert_same_graph(ng.estimate(actual), ng.estimate(species, compositional="x*"), 1e-6)
    assert_same_graph(ng.estimate(actual, compositional=False), ng.estimate(species), 1e-6)
    assert list(read_string(text, exclude="*s__*")) == ["G0", "G1"]


def test_read_table_maxquant_returns_lfq_samples_without_decoys():
    table = COUNTS.set_axis(SAMPLES).T.add_prefix("LFQ intensity ").reset_index(names="Protein IDs")
    table = table.assign(Score=7.5, Sites="3;2", Reverse=[""] * 5 + ["+"])
    np.testing.assert_array_equal(read_string(format_csv(table, sep="\t")), COUNTS.iloc[:, :5])


def test_estimate_qualtrics_export_excludes_metadata():
    table = TABLE.assign(StartDate="2026-03-02", Progress=COUNTS.x0, Finished=1, ResponseId=SAMPLES)
    table = table.assign(**{"T_Page Submit": COUNTS.x1, "M_Version": ["12.1", "9.0.1"] * 150})
    headers = [",".join(table), ",".join(f'"{{""ImportId"":""{name}""}}"' for name in table)]
    actual = read_string(format_csv(table).replace("\n", "\n" + "\n".join(headers) + "\n", 1))
    assert ng.estimate(actual).names == tuple(TABLE)
    assert "Progress" in ng.estimate(actual, keep="Progress").names


def test_estimate_surveymonkey_export_reads_checkboxes_as_binary():
    coded = (TABLE.iloc[:, :3] > 0) * 1
    rows = [
        f"{900 + i},{'x0' * a},{'x1' * b},{['No', 'Yes'][c]}" for i, (a, b, c) in coded.iterrows()
    ]
    actual = read_string("\n".join(["Respondent ID,Which?,,x2", ",x0,x1,Response", *rows]))
    assert_same_graph(ng.estimate(actual), ng.estimate(coded), 1e-9)


def test_fit_zero_diagonal_gives_the_graph_of_a_unit_diagonal(tmp_path):
    text = format_csv(TABLE.corr() * (1 - np.eye(6)), index=True)
    expected = ng.estimate(ng.Correlation(TABLE.corr(), 300)).edges
    actual = parse_edges(fit_file(tmp_path, "r.csv", text, "--n", "300"))
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_read_table_spss_nonresponse_and_declared_codes_are_missing(tmp_path):
    table = TABLE.assign(item=[1, 2, 3, 9, 99.0] * 60, job=[1, 2, 3, 4.0] * 75)
    labels = {
        "item": {1: "low", 2: "mid", 3: "high", 9: "Refused", 99: "Other"},
        "job": {1: "cook", 2: "clerk", 3: "nurse"},
    }
    pyreadstat.write_sav(
        table,
        path := tmp_path / "t.sav",
        variable_value_labels=labels,
        variable_measure={"job": "nominal"},
    )
    assert ng.read_table(path).item.count() == 240
    assert ng.read_table(path, keep_labels=True).item.count() == 300
    diagnostics = ng.estimate(ng.read_table(path), missing=[99]).diagnostics
    assert (round(diagnostics.missing * table.size), diagnostics.categories) == (120, ("job",))


def test_read_table_excel_numbers_beside_decimal_comma_text_keep_their_values(tmp_path):
    table = pd.DataFrame({"a": [1.126, 2.251, 3.377], "b": ["1,5", "2,5", "3,25"]})
    table.to_excel(tmp_path / "t.xlsx", index=False)
    actual = ng.read_table(tmp_path / "t.xlsx")
    np.testing.assert_array_equal(actual.T, [table.a, [1.5, 2.5, 3.25]])


def test_fit_parquet_index_level_is_available_as_a_role(tmp_path):
    table = TABLE.assign(batch=np.arange(300) % 3)
    table.set_index("batch").to_parquet(path := tmp_path / "t.parquet")
    expected = ng.estimate(table, covariates="batch").edges
    pd.testing.assert_frame_equal(
        parse_edges(run_fit(path, "--covariates", "batch")), expected, check_dtype=False
    )


@pytest.mark.parametrize(("name", "encoding"), [("возраст", "cp1251"), ("身長と体重", "shift_jis")])
def test_read_table_legacy_encoding_requires_the_option(name, encoding):
    raw = f"{name},b\n1,2\n3,5\n4,4\n".encode(encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read_string(raw)
    assert read_string(raw, encoding=encoding).columns[0] == name


def test_read_table_unpaired_quotes_in_tsv_keep_every_row():
    assert read_string('a\tb\tc\n1\t"\t2\n3\tx\t5\n4\t"big\t4\n7\t5" y\t1\n').b.tolist() == [
        '"',
        "x",
        '"big',
        '5" y',
    ]


@pytest.mark.parametrize("labels", ["ABA", "ABC"])
@pytest.mark.parametrize(("last_row", "expected"), [("Average,5,1", 4), ("Total,6,5", 3)])
def test_read_table_last_row_is_dropped_only_if_it_summarises(labels, last_row, expected):
    assert (
        len(read_string("g,a,b\n{},1,2\n{},3,1\n{},2,2\n".format(*labels) + last_row)) == expected
    )


def test_read_table_spreadsheet_errors_are_missing():
    actual = read_string(format_csv(TABLE) + "#DIV/0!,#DIV/0!,#VALUE!,#DIV/0!,1,2\n")
    assert (len(actual), actual.isna().sum().sum()) == (301, 4)


def test_read_table_keep_labels_keeps_na_in_text_only():
    text = "a,b\n1,yes\nNA,NA\n3,no\n4,no\n"
    assert read_string(text).count().tolist() == [3, 3]
    assert read_string(text, keep_labels=True).count().tolist() == [3, 4]


def test_estimate_lagged_three_time_columns_with_duplicate_times_recovers_chain():
    index = np.arange(1200)
    table = build_named_table(draw_chain(1200, 4)).mask(pd.Series(index % 7 == 0), axis=0)
    table = table.assign(
        ID=index // 120, week=index // 60 % 2, day=index // 10 % 6, beep=index % 10
    )
    table.loc[[5, 205], "beep"] = 4
    result = ng.estimate_lagged(table, subject="ID", time=["week", "day", "beep"], level=0.001)
    assert get_edge_set(result.contemporaneous) == build_chain_edges(list(TABLE)[:4])
    assert get_fields(result.temporal, "duplicate_times") == {"count": 2}
