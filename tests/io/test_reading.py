"""Every way of saving a table reads to the same graph, or to an error that names its cause."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import npgraph as ng
from npgraph.cli import main
from npgraph.io import text
from tests.helpers import draw_chain

NAMES = ["größe", "b", "c", "d", "e"]
TABLE = pd.DataFrame(
    draw_chain(80, 5) * [1, 1, 1000, 1, 1] + [0, 0, 5000, 0, 0], columns=NAMES
).round(4)
TABLE.iloc[[5, 30], [1, 4]] = np.nan
LABELS = [f"s{i}" for i in range(80)]


def format_csv(table=TABLE, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n", **options})


def build_workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
            writer.sheets[name]["A1"] = "Measurements"
    return buffer.getvalue()


def build_npy():
    np.save(buffer := io.BytesIO(), TABLE.to_numpy())
    return buffer.getvalue()


def fit_file(tmp_path, name, content, *options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return CliRunner().invoke(main, ["fit", str(path), *options])


def parse_edges(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype={"source": str, "target": str})


@pytest.fixture(scope="module")
def expected_edges():
    return ng.estimate(TABLE).edges


FORMS = {
    "clean.csv": format_csv(),
    "tabs.tsv": format_csv(sep="\t"),
    "spaces.txt": format_csv(sep=" ", na_rep="NA"),
    "aligned.txt": TABLE.to_string(index=False),
    "spaces and decimal commas.txt": format_csv(sep=" ", na_rep="NA", decimal=","),
    "comma and space.csv": format_csv().replace(",", ", "),
    "gzipped.csv.gz": gzip.compress(format_csv().encode()),
    "semicolons.csv": format_csv(sep=";", decimal=","),
    "quoted decimal commas.csv": format_csv(decimal=","),
    "thousands.csv": format_csv(TABLE.assign(c=TABLE.c.map("{:,}".format))),
    "german thousands.csv": format_csv(
        TABLE.assign(c=TABLE.c.map("{:,}".format).str.translate(str.maketrans(",.", ".,"))),
        sep=";",
        decimal=",",
    ),
    "percent.csv": format_csv(TABLE.assign(d=TABLE.d.map("{}%".format))),
    "byte-order mark.csv": format_csv().encode("utf-8-sig"),
    "utf-16.txt": format_csv(sep="\t").encode("utf-16"),
    "windows-1252.csv": format_csv().encode("cp1252"),
    "crlf.csv": format_csv(lineterminator="\r\n"),
    "title.csv": "Measurements, spring 2024\n\n" + format_csv(),
    "padded title.csv": "Measurements,,,,\n,,,,\n" + format_csv(),
    "comments.csv": "# made by a, b, c, d, and e\n# v2\n" + format_csv() + "# end\n",
    "commented header.csv": "# " + format_csv(),
    "empty rows.csv": format_csv().replace("\n", "\n\n,,,,\n", 7) + ",,,,\n",
    "empty columns.csv": "".join(
        f",{line.replace(',', ',,', 1)},\n" for line in format_csv().splitlines()
    ),
    "trailing delimiter.csv": format_csv().replace("\n", ",\n").replace(",\n", "\n", 1),
    "footnote.csv": format_csv() + "\nSource: our own survey\n",
    "totals.csv": format_csv(TABLE.set_axis(LABELS), index=True)
    + f"Total,{','.join(map(str, TABLE.sum()))}\n",
    "means.csv": format_csv(TABLE.set_axis(LABELS), index=True) + "Mean,1,2,3,4,5\nSD,1,1,1,1,1\n",
    "ends with max.csv": format_csv(TABLE.set_axis([*LABELS[1:], "Max"]), index=True),
    "fenced.csv": f"```csv\n{format_csv()}```\n",
    "units row.csv": format_csv().replace("\n", "\ncm,kg,EUR,s,s\n", 1),
    "hash labels.csv": format_csv(TABLE.set_axis([f"#{i}" for i in range(80)]), index=True),
    "r.txt": format_csv(
        TABLE.set_axis(LABELS), sep=" ", na_rep="NA", index=True, index_label=False
    ),
    "r numbered.csv": format_csv(index=True, index_label=False),
    "index.csv": format_csv(index=True),
    "other columns.csv": format_csv(
        TABLE.assign(
            ID=range(80),
            when=pd.date_range("2020", periods=80),
            remark=[f"a, b; {x}" for x in LABELS],
        )
    ),
    **{
        f"missing {i}.csv": format_csv(na_rep=mark)
        for i, mark in enumerate(["NA", "NaN", "N/A", "#N/A", "."])
    },
    "sheet.xlsx": build_workbook(data=TABLE, notes=pd.DataFrame({"note": ["nothing"]})),
    "table.parquet": TABLE.to_parquet(),
}
RENAMED = {
    "no header.csv": (format_csv(header=False), ["V1", "V2", "V3", "V4", "V5"]),
    "array.npy": (build_npy(), ["V1", "V2", "V3", "V4", "V5"]),
    "numeric names.csv": (
        format_csv(header=[9753, 44, 181016, 7, 300]),
        ["9753", "44", "181016", "7", "300"],
    ),
    "counted names.csv": (format_csv(header=list(range(5))), list("01234")),
}


@pytest.mark.parametrize("name", FORMS)
def test_fit_any_file_format_gives_the_expected_edges(tmp_path, expected_edges, name):
    assert len(expected_edges) >= 4
    pd.testing.assert_frame_equal(
        parse_edges(fit_file(tmp_path, name, FORMS[name])), expected_edges, check_dtype=False
    )


@pytest.mark.parametrize("name", RENAMED)
def test_fit_formats_with_different_column_names_give_the_same_weights(
    tmp_path, expected_edges, name
):
    content, names = RENAMED[name]
    expected = expected_edges.replace(dict(zip(NAMES, names, strict=True)))
    pd.testing.assert_frame_equal(
        parse_edges(fit_file(tmp_path, name, content)), expected, check_dtype=False
    )


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("genes.csv", format_csv(TABLE.T, index=True), ["--transpose"]),
        (
            "genes.csv",
            format_csv(
                TABLE.set_axis(LABELS).T.assign(about="a gene"), index=True, index_label="gene"
            ),
            ["--transpose"],
        ),
        (
            "counts.txt",
            format_csv(
                TABLE.set_axis(LABELS).T.assign(Start=range(5), Length=700, gc=0.5),
                sep="\t",
                index=True,
                index_label="Geneid",
            ),
            ["--transpose", "--exclude", "gc"],
        ),
        (
            "series.txt",
            '!Series_title\t"A study"\n!Sample_taxid'
            + "\t9606" * 80
            + "\n!series_matrix_table_begin\n"
            + format_csv(TABLE.set_axis(LABELS).T, sep="\t", index=True, index_label="ID_REF")
            + "!series_matrix_table_end\n",
            ["--transpose"],
        ),
        ("two.xlsx", build_workbook(other=TABLE.iloc[:9], data=TABLE), ["--sheet", "data"]),
        ("more.csv", format_csv(TABLE.assign(f=TABLE.b + TABLE.d, g=1)), ["--exclude", "f,g"]),
        (
            "more.csv",
            format_csv(TABLE.assign(f=TABLE.b + TABLE.d)),
            ["--columns", "größe,b,c", "--columns", "d,e"],
        ),
        ("two headers.csv", "v,w,x,y,z\n" + format_csv(), ["--skip", "1"]),
    ],
    ids=[
        "transpose",
        "transpose with text",
        "annotation",
        "geo",
        "sheet",
        "exclude",
        "columns",
        "skip",
    ],
)
def test_fit_reading_options_are_applied(tmp_path, expected_edges, name, content, options):
    pd.testing.assert_frame_equal(
        parse_edges(fit_file(tmp_path, name, content, *options)), expected_edges, check_dtype=False
    )


@pytest.mark.parametrize(
    "content",
    [format_csv().encode(), gzip.compress(format_csv().encode())],
    ids=["plain", "gzipped"],
)
def test_fit_standard_input_matches_a_file(expected_edges, content):
    pd.testing.assert_frame_equal(
        parse_edges(CliRunner().invoke(main, ["fit", "-"], content)),
        expected_edges,
        check_dtype=False,
    )


@pytest.mark.parametrize("labels", [("no", "yes"), ("FALSE", "TRUE"), ("None", "Some")])
def test_fit_two_level_text_is_binary(tmp_path, labels):
    coded = TABLE.assign(d=(TABLE.d > 0) * 1)
    result = fit_file(
        tmp_path, "words.csv", format_csv(coded.assign(d=coded.d.map(dict(enumerate(labels)))))
    )
    pd.testing.assert_frame_equal(parse_edges(result), ng.estimate(coded).edges, check_dtype=False)


@pytest.mark.parametrize("form", ["labelled", "bare", "lower triangle"])
def test_fit_correlation_matrix_with_n_is_accepted(tmp_path, form):
    matrix = TABLE.corr()
    shown = matrix.where(np.tri(5, dtype=bool)) if form == "lower triangle" else matrix
    result = fit_file(tmp_path, "matrix.csv", format_csv(shown, index=form != "bare"), "--n", "80")
    pd.testing.assert_frame_equal(
        parse_edges(result), ng.estimate(ng.Correlation(matrix, 80)).edges, check_dtype=False
    )


def replace_line(number, line):
    lines = format_csv().splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number:]]) + "\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("typo.csv", replace_line(18, "1,2,3x,4,5"), "'c' holds text ('3x' in row 17)"),
        (
            "typo.csv",
            replace_line(18, "1,2,3x,4,5").replace(",", ";").replace(".", ","),
            "('3x' in row 17)",
        ),
        ("units.csv", format_csv(TABLE.assign(d=TABLE.d.map("{} kg".format))), "'d' holds text"),
        ("short.csv", replace_line(40, "1,2,3"), "Line 40 has 3 fields"),
        ("long.csv", replace_line(40, "1,2,3,4,5,6"), "Line 40 has 6 fields"),
        ("twice.csv", replace_line(1, "a,a,b,c,d"), "2 columns are named 'a'"),
        ("mark.csv", "a;b\n1,234;2,500\n987;3,100\n5,678;12\n3;4\n", "--decimal"),
        ("years.csv", "1,2,3\n2,5,1\n4,4,2\n1,1,5\n3,2,2\n", "--header or --no-header"),
        ("matrix.csv", format_csv(TABLE.corr(), index=True), "--n"),
        ("two.xlsx", build_workbook(one=TABLE, two=TABLE), "--sheet"),
        ("broken.xlsx", b"PK not a workbook", "not a workbook"),
        ("cut.csv.gz", gzip.compress(format_csv().encode())[:200], "damaged"),
        ("empty.csv", "", "no rows"),
        ("header.csv", "a,b,c\n", "no rows"),
    ],
    ids=lambda value: value[:14] if isinstance(value, str) else "",
)
def test_fit_ambiguous_file_prints_one_error_with_its_cause(tmp_path, name, content, message):
    result = fit_file(tmp_path, name, content)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_read_table_counts_with_numeric_names_keeps_the_header(tmp_path):
    rng = np.random.default_rng(0)
    names = [str(name) for name in rng.choice(np.arange(10**5, 10**6), 30, replace=False)]
    counts = pd.DataFrame(rng.poisson(rng.lognormal(1, 2, (60, 30))), columns=names)
    counts.to_csv(tmp_path / "counts.csv", index=False)
    pd.testing.assert_frame_equal(ng.read_table(tmp_path / "counts.csv"), counts)


def test_read_table_real_counts_with_numeric_names_keep_the_header(real_path, real_table):
    pd.testing.assert_frame_equal(
        ng.read_table(real_path("amgut1_filt")), real_table("amgut1_filt")
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_read_table_file_longer_than_the_sample_is_read_whole(
    tmp_path, monkeypatch, expected_edges, encoding
):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 301)
    content = format_csv(TABLE.assign(place=[f"{i} Straße é" for i in range(80)])).encode(encoding)
    pd.testing.assert_frame_equal(
        parse_edges(fit_file(tmp_path, "large.csv", content)), expected_edges, check_dtype=False
    )


def test_read_table_space_after_delimiter_far_below_header_is_skipped(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("first x,label\n" + "1.5,low\n" * 500 + '2.5, "high,up"\n')
    assert ng.read_table(path).iloc[-1].tolist() == [2.5, "high,up"]
