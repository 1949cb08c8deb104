"""Arrow, AnnData, BIOM, SPSS and Stata containers, and covariates in a separate table."""

import io
import sys

import anndata
import biom
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from click.testing import CliRunner
from scipy import sparse

import npgraph as ng
from npgraph.cli import main
from tests.helpers import (
    assert_same_graph,
    build_chain_edges,
    build_named_table,
    draw_chain,
    get_edge_set,
)
from tests.io.test_reading import parse_edges

RNG = np.random.default_rng(0)
BATCH, SAMPLES = RNG.integers(3, size=500), [f"s{i}" for i in range(500)]
TABLE = build_named_table(draw_chain(500, 6) + 2 * BATCH[:, None] * [1, 0, 0, 1, 0, 1]).set_axis(
    SAMPLES
)
METADATA = pd.DataFrame({"batch": np.array(list("abc"))[BATCH]}, SAMPLES)
ADJUSTED_GRAPH = ng.estimate(TABLE.join(METADATA), covariates="batch")


def run_fit(*arguments):
    return CliRunner().invoke(main, ["fit", *map(str, arguments)])


def convert_to_anndata(table):
    """Return an AnnData with plain strings, which every version of the library can write."""
    metadata = METADATA.astype(object).set_axis(pd.Index(SAMPLES, dtype=object))
    genes = pd.DataFrame(index=pd.Index(table.columns, dtype=object))
    return anndata.AnnData(sparse.csr_matrix(table.to_numpy()), metadata, genes)


def test_estimate_arrow_table_keeps_category_order_and_excludes_ids():
    answers = pd.cut(TABLE.x1, [-9, -1, 0, 9], labels=["low", "mid", "high"])
    table = TABLE.assign(x1=answers, id=range(500)).reset_index(drop=True)
    arrow = pa.Table.from_pandas(table)
    for data in arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype):
        assert_same_graph(ng.estimate(data), ng.estimate(table), 1e-12)


def test_estimate_anndata_supplies_names_and_covariates():
    assert_same_graph(
        ng.estimate(convert_to_anndata(TABLE), covariates="batch"), ADJUSTED_GRAPH, 1e-9
    )


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_estimate_raw_single_cell_counts_recover_the_graph():
    rng = np.random.default_rng(0)
    depth = rng.lognormal(0, 0.6, (500, 1))
    signal = np.hstack([draw_chain(500, 6, 0.8) + 1, rng.normal(-1, 0.5, (500, 150))])
    counts = np.hstack([rng.poisson(depth * np.exp(signal)), np.zeros((500, 20))])
    names = [*TABLE.columns, *(f"g{j}" for j in range(169)), "g0"]
    graph = ng.estimate(convert_to_anndata(pd.DataFrame(counts.astype("float32"), columns=names)))
    assert graph.names[-1] == "g0-1"
    assert get_edge_set(graph) >= build_chain_edges(TABLE.columns)
    assert sum(not pair <= {*TABLE.columns} for pair in get_edge_set(graph)) <= 1


def test_fit_h5ad_file_matches_the_frame(tmp_path):
    data = convert_to_anndata(TABLE)
    data.obs["batch"] = pd.Categorical(BATCH)
    data.write_h5ad(tmp_path / "t.h5ad")
    actual = parse_edges(run_fit(tmp_path / "t.h5ad", "--covariates", "batch", "--columns", "x*"))
    pd.testing.assert_frame_equal(actual, ADJUSTED_GRAPH.edges, check_dtype=False)


def test_read_table_biom_matches_the_frame(tmp_path):
    counts = np.exp(TABLE).round()
    table = biom.Table(
        counts.to_numpy().T, list(counts), SAMPLES, None, METADATA.to_dict("records")
    )
    (tmp_path / "t.biom").write_text(table.to_json("tests"))
    actual = ng.read_table(tmp_path / "t.biom", annotations="batch")
    pd.testing.assert_frame_equal(
        actual,
        counts.join(METADATA),
        check_dtype=False,
        check_index_type=False,
        check_column_type=False,
    )


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_read_table_spss_and_stata_keep_labels_and_missing_codes(tmp_path, suffix):
    codes = pd.DataFrame({"job": [1, 2, 3, 1.0], "often": [3, 1, 2, 4.0], "mood": [1, 4, 7, 2.0]})
    labels = {
        "job": {1: "cook", 2: "clerk", 3: "nurse"},
        "often": {1: "Never", 2: "Rarely", 3: "Always"},
        "mood": {1: "worst", 7: "best"},
    }
    path = tmp_path / f"t.{suffix}"
    if suffix == "sav":
        diagnostics = {"variable_measure": {"job": "nominal"}, "missing_ranges": {"often": [4]}}
        pyreadstat.write_sav(codes, path, variable_value_labels=labels, **diagnostics)
    else:
        codes = codes.astype(int).assign(often=np.array([3, 1, 2, "a"], object))
        diagnostics = {"missing_user_values": {"often": ["a"]}}
        pyreadstat.write_dta(codes, path, variable_value_labels=labels, **diagnostics)
    actual = ng.read_table(path)
    assert (actual.job.tolist(), actual.job.cat.ordered) == (
        ["cook", "clerk", "nurse", "cook"],
        suffix == "dta",
    )
    assert (actual.often.cat.codes.tolist(), actual.often.cat.ordered) == ([2, 0, 1, -1], True)
    assert actual.mood.tolist() == [1, 4, 7, 2]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "npy"])
def test_read_table_open_file_matches_its_path(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    writers = {"csv": TABLE.to_csv, "xlsx": TABLE.to_excel, "parquet": TABLE.to_parquet}
    writers.get(suffix, lambda path: np.save(path, TABLE))(path)
    with path.open("rb") as file:
        for source in file, io.BytesIO(path.read_bytes()):
            pd.testing.assert_frame_equal(ng.read_table(source), ng.read_table(path))


@pytest.mark.parametrize("suffix", ["h5ad", "biom", "sav", "dta", "parquet"])
def test_read_table_corrupt_file_raises(tmp_path, suffix):
    (path := tmp_path / f"t.{suffix}").write_bytes(b"\x00\x01 not a table")
    assert run_fit(path).exit_code == 2


def test_read_table_missing_dependency_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    (tmp_path / "t.sav").touch()
    with pytest.raises(ValueError, match=r"npgraph\[spss\]"):
        ng.read_table(tmp_path / "t.sav")


def test_covariates_separate_table_is_matched_by_label():
    metadata = pd.concat([METADATA.iloc[::-1], pd.DataFrame({"batch": ["d"]}, ["other"])])
    for given in metadata, metadata.batch:
        assert_same_graph(ng.estimate(TABLE, covariates=given), ADJUSTED_GRAPH, 1e-9)
    with pytest.raises(ValueError, match="no row for 1 of the data's 500: 's7'"):
        ng.estimate(TABLE, covariates=METADATA.drop("s7"))
    with pytest.raises(ValueError, match="several rows labelled 's0'"):
        ng.estimate(TABLE, covariates=pd.concat([METADATA, METADATA]))


@pytest.mark.parametrize("options", [[], ["--transpose"]])
def test_covariates_separate_file_is_matched(tmp_path, options):
    (TABLE.T if options else TABLE).to_csv(tmp_path / "t.csv", index_label="name")
    METADATA.iloc[::-1].to_csv(metadata := tmp_path / "about.csv", index_label="sample")
    actual = parse_edges(run_fit(tmp_path / "t.csv", "--covariates", metadata, *options))
    pd.testing.assert_frame_equal(actual, ADJUSTED_GRAPH.edges, check_dtype=False)
    assert (
        "overwrite"
        in run_fit(tmp_path / "t.csv", "--covariates", metadata, "--out", metadata).stderr
    )


def test_covariates_shared_column_matches_two_files(tmp_path):
    TABLE.assign(id=range(500)).sample(frac=1, random_state=0).to_csv(
        tmp_path / "t.csv", index=False
    )
    METADATA.assign(id=range(500))[["id", "batch"]].to_csv(
        metadata := tmp_path / "about.csv", index=False
    )
    actual = parse_edges(run_fit(tmp_path / "t.csv", "--covariates", metadata))
    pd.testing.assert_frame_equal(actual, ADJUSTED_GRAPH.edges, check_dtype=False)
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    assert "cannot be matched" in run_fit(tmp_path / "t.csv", "--covariates", metadata).stderr


def test_estimate_list_of_tables_keeps_row_labels():
    table, metadata = TABLE.reset_index(drop=True), METADATA.reset_index(drop=True)
    actual = ng.estimate([table[250:], table[:250]], covariates=metadata)
    assert_same_graph(actual, ng.estimate([table[:250], table[250:]], covariates=metadata), 1e-9)
