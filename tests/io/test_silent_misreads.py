"""Files from which rows, names or numbers could go astray unseen."""

import io

import numpy as np
import pandas as pd
import pytest

import npgraph as ng
from npgraph.data.containers import get_findings
from tests.helpers import build_named_table, draw_chain
from tests.io.test_reading import fit_file, format_csv, parse_edges

TABLE = build_named_table(draw_chain(40, 4)).round(2)
LABELS = [f"s{i}" for i in range(40)]


def read_string(text, **options):
    return ng.read_table(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["TNF-α", "é", "µg", "Größe", "数"])
def test_read_table_short_file_keeps_its_names(name, encoding):
    assert read_string(f"{name},b\n1,2\n3,5\n4,4\n".encode(encoding)).columns[0] == name


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_read_table_non_ascii_character_in_last_row_is_decoded(encoding):
    text = "a,place\n" + "1.5,Bonn\n" * 50_000 + "2.5,Köln\n"
    assert read_string(text.encode(encoding)).place.iloc[-1] == "Köln"


def test_read_table_hash_labels_are_not_comments():
    table = TABLE.set_axis([f"#{1000 + i}" for i in range(40)]).rename_axis("id")
    table.iloc[1::4, 1:] = table.iloc[7] = np.nan
    frame = read_string(format_csv(table, index=True, na_rep="NA") + "# checked\n")
    np.testing.assert_array_equal(frame.iloc[:, 1:], table)
    assert get_findings(frame) == (ng.Finding("comment_lines", count=1),)


@pytest.mark.parametrize("row", ["1.250;3", '"1,250",3'])
def test_read_table_ambiguous_decimal_mark_after_first_rows_raises(row):
    delimiter = row[-2]
    with pytest.raises(ValueError, match="--decimal"):
        read_string(f"dose{delimiter}age\n" + f"0{delimiter}20\n" * 500 + row)


def test_read_table_decimal_comma_after_first_rows_is_parsed():
    assert read_string("dose;age\n" + "0;20\n" * 500 + "1,25;3").dose.iloc[-1] == 1.25


@pytest.mark.parametrize("labels", [["Mean", "SD", "N"], ["M", "SD"], ["n", "Median", "Maximum"]])
def test_read_table_summary_rows_are_dropped_and_reported(labels):
    rows = "".join(f"{label},1,2,3,4\n" for label in labels)
    frame = read_string(format_csv(TABLE.set_axis(LABELS), index=True) + rows)
    assert len(frame) == 40
    assert get_findings(frame)[0] == ng.Finding("footer_rows", labels=labels)


@pytest.mark.parametrize("quote", ['"', ""])
def test_read_table_numeric_names_form_the_header(quote):
    counts = np.random.default_rng(0).poisson(1500, (30, 5))
    names = [f"1500.2{i}0" for i in (3, 1, 5, 2, 4)]
    header = ",".join(f"{quote}{name}{quote}" for name in ["", *names])
    frame = read_string(header + "\n" + format_csv(pd.DataFrame(counts), index=True, header=False))
    assert (list(frame.columns), len(frame)) == (names, 30)


def test_read_table_header_missing_a_name_raises():
    with pytest.raises(ValueError, match="header has 3 fields, and line 2 has 4"):
        read_string("a,b,c\n" + format_csv(TABLE.assign(x0=np.arange(40) % 5), header=False))


def test_read_table_sparse_first_rows_are_data():
    table = TABLE.copy()
    table.iloc[0, 1:] = table.iloc[1, :3] = np.nan
    np.testing.assert_array_equal(read_string(format_csv(table, header=False)), table)


def test_read_table_censored_rows_are_not_a_header():
    assert (
        len(read_string("a,b,c\n<LOD,<LOD,<0.05\n" + format_csv(TABLE.iloc[:, :3], header=False)))
        == 41
    )


def test_read_table_rows_of_tabs_are_blank():
    np.testing.assert_array_equal(
        read_string(format_csv(TABLE, sep="\t") + "\t\t\t\n" * 400), TABLE
    )


def test_read_table_repeated_name_can_be_excluded():
    table = pd.concat([TABLE.x0.rename("ID"), TABLE, TABLE.x0.rename("ID")], axis=1)
    pd.testing.assert_frame_equal(read_string(format_csv(table), exclude="ID"), TABLE)


@pytest.mark.parametrize(
    ("levels", "names"),
    [
        ([["Close"], list("ABCD")], list("ABCD")),
        ([["Close", "Open"], list("AB")], ["Close A", "Close B", "Open A", "Open B"]),
    ],
)
def test_read_table_two_header_rows_are_merged(levels, names):
    table = TABLE.set_axis(pd.MultiIndex.from_product(levels, names=["Price", "Ticker"]), axis=1)
    frame = read_string(
        format_csv(table.set_axis(pd.date_range("2020", periods=40, name="Date")), index=True)
    )
    assert list(frame.columns) == ["Date", *names]
    np.testing.assert_array_equal(frame[names], TABLE)


@pytest.mark.parametrize("second", [TABLE, TABLE.add_prefix("y"), TABLE.iloc[:, :3]])
def test_read_table_second_table_is_reported_and_readable(second):
    text = format_csv(TABLE) + "\nBy year\n" + format_csv(second.head(9))
    with pytest.raises(ValueError, match=r"Line 44 starts a second table.*--stop 43.*--skip 43"):
        read_string(text)
    np.testing.assert_array_equal(read_string(text, stop=43), TABLE)
    np.testing.assert_array_equal(read_string(text, skip=43), second.head(9))


def test_read_table_transposed_uses_first_unique_labels():
    table = TABLE.set_axis(LABELS).T.reset_index(names="gene")
    table.insert(0, "pathway", list("ppqq"))
    assert list(read_string(format_csv(table), transpose=True).columns) == list(TABLE.columns)


def test_read_table_transposed_selects_samples_by_pattern():
    table = TABLE.set_axis(LABELS).T.add_prefix("LFQ ").reset_index(names="Protein")
    text = format_csv(
        table.assign(peptides=["3;2", "4", "5", "1"], score=7.5).iloc[:, np.r_[0, -2, -1, 1:41]]
    )
    with pytest.raises(ValueError, match=r"'peptides' holds text.*--columns 'LFQ\*'"):
        read_string(text, transpose=True)
    frame = read_string(text, transpose=True, columns=["LFQ*", "x[12]"])
    np.testing.assert_array_equal(frame, TABLE[["x1", "x2"]])


PRINTED = {
    "no diagonal": ",Age,BMI,SBP\nBMI,.45,,\nSBP,.30,.50,\nHDL,.10,-.35,.20\n",
    "upper": ",BMI,SBP,HDL\nAge,.45,.30,.10\nBMI,,.50,-.35\nSBP,,,.20\n",
    "stars": "Variable,1,2,3,4\n1. Age,—,,,\n2. BMI,.45**,—,,\n3. SBP,.30*,.50**,—,\n"
    "4. HDL,.10,−.35**,.20*,—\n",
    "means": "Variable,M,SD,1,2,3\n1. Age,40.1,9.2,,,\n2. BMI,25.0,3.1,.45**,,\n"
    "3. SBP,120.5,11.0,.30*,.50**,\n4. HDL,1.4,0.3,.10,-.35**,.20*\n",
}


@pytest.mark.parametrize("form", PRINTED)
def test_fit_published_triangular_matrix_is_parsed(tmp_path, form):
    matrix = np.eye(4)
    matrix[np.tril_indices(4, -1)] = 0.45, 0.3, 0.5, 0.1, -0.35, 0.2
    given = ng.Correlation(matrix + np.tril(matrix, -1).T, 200, ["Age", "BMI", "SBP", "HDL"])
    frame = parse_edges(fit_file(tmp_path, "r.csv", PRINTED[form], "--n", "200"))
    pd.testing.assert_frame_equal(frame, ng.estimate(given).edges, check_dtype=False)
