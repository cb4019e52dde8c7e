import gzip
import io
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from linzoo.data import from_formula, read_chunks, read_table
from linzoo.errors import DataWarning, InputError

EXPECTED = pd.DataFrame(
    {"y": [1.5, -2.25, 3.0, 0.5], "T°": [10, np.nan, 1200, 7], "g": ["Süd", "None", "a#1", "Süd"]}
)
CLEAN = "y,T°,g\n1.5,10,Süd\n-2.25,,None\n3.0,1200,a#1\n0.5,7,Süd\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN.encode(),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": GERMAN.encode(),
    "title": ("Trial 7, by site\n\n" + CLEAN).encode(),
    "title as wide as the table": ("Trial, by site, in spring\n\n" + CLEAN).encode(),
    "padded title": ("Trial;;\n;;\n" + GERMAN).encode(),
    "blank lines": CLEAN.replace("\n", "\n  \n\n").encode(),
    "comments": ("# y, T and g, 2020\n" + CLEAN.replace("3.0", "# new day\n3.0")).encode(),
    "commented header": ("# " + CLEAN).encode(),
    "padding": CLEAN.replace(",,", ",NA,").replace(",", "  ,  ").encode(),
    "question mark": CLEAN.replace(",,", ",?,").encode(),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("\n", " \n ").encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "quoted": EXPECTED.to_csv(index=False, quoting=1).encode(),
}


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def assert_expected(table):
    assert_frame_equal(table.reset_index(drop=True), EXPECTED, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(file, form):
    assert_expected(read_table(file(SAVED[form])))
    assert_expected(pd.concat(read_chunks(file(SAVED[form]))))


def test_other_sources(file, tmp_path, monkeypatch):
    assert_expected(read_table(file(gzip.compress(CLEAN.encode()), "data.csv.gz")))
    EXPECTED.to_parquet(tmp_path / "data.parquet")
    assert_expected(read_table(tmp_path / "data.parquet"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAVED["windows"])))
    assert_expected(read_table("-"))
    assert read_table("example:diabetes").shape == (442, 11)


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        EXPECTED.head(2).to_excel(writer, sheet_name="pilot", index=False)
        EXPECTED.to_excel(writer, sheet_name="main", index=False, startrow=2, startcol=1)
        writer.sheets["main"]["A1"] = "Results"
    with pytest.raises(InputError, match="sheet="):
        read_table(path)
    assert_expected(read_table(path, sheet="main"))
    assert_expected(read_table(path, sheet=2))
    with pytest.raises(InputError, match="Did you mean 'main'"):
        read_table(path, sheet="mian")


def test_marks_apply_to_a_workbooks_text_and_not_to_its_numbers(tmp_path):
    pd.DataFrame({"y": [1.125, 2.0], "x": ["1.200", "3,5"]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    table = read_table(tmp_path / "a.xlsx", thousands=".")
    assert table.to_dict("list") == {"y": [1.125, 2], "x": [1200, 3.5]}


@pytest.mark.parametrize("marks", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
def test_floats_are_exact(file, marks):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 2)) * 10.0 ** rng.integers(-200, 200, (2000, 2))
    frame = pd.DataFrame(values, columns=["y", "x"])
    assert_frame_equal(
        read_table(file(frame.to_csv(index=False, **marks))), frame, check_exact=True
    )


@pytest.mark.parametrize(
    ("content", "message", "options", "x"),
    [
        ('y,x\n1,"1,200"\n2,"3,400"\n', "thousands=", {"thousands": ","}, [1200, 3400]),
        ("y;x\n1;1,200\n2;3,400\n", "decimal=", {"decimal": ","}, [1.2, 3.4]),
        ("y;x\n1;1.200\n2;3.400\n", "thousands=", {"thousands": "."}, [1200, 3400]),
        ("y;x\n1,5;1.200\n2;3.400,5\n", "thousands=", {"thousands": "."}, [1200, 3400.5]),
        ("y;x\n1;1 200\n2;3 400\n", "thousands=", {"thousands": " "}, [1200, 3400]),
        ("y,x,7\n1,2,3\n4,5,6\n", "header=", {"header": 1}, [2, 5]),
        ("y,x\n1,2\n4,5\n6,lost\n", "missing=", {"missing": "lost"}, [2, 5, np.nan]),
    ],
)
def test_ambiguities_name_the_option_that_settles_them(file, content, message, options, x):
    with pytest.raises(InputError, match=message):
        from_formula("y ~ x", read_table(file(content)))
    np.testing.assert_array_equal(read_table(file(content), **options).x, x)


def test_other_options(file):
    assert read_table(file("1,2\n3,4\n"), header=0).to_dict("list") == {"V1": [1, 3], "V2": [2, 4]}
    table = read_table(
        file("zip,land,y\n007,NA,1\n010,DE,-99\n"), text=["zip", "land"], missing=-99
    )
    assert (table.zip.tolist(), table.land.tolist()) == (["007", "010"], ["NA", "DE"])
    assert table.y.isna().tolist() == [False, True]
    assert read_table(file("y,вес\n1,2\n".encode("cp1251")), encoding="cp1251").columns[1] == "вес"


def test_row_names_without_a_header_cell(file):
    table = read_table(file('"y" "x"\n"a b" 1.5 2\n"c" 3.5 4\n'))
    assert table.to_dict("list") == {"Unnamed: 0": ["a b", "c"], "y": [1.5, 3.5], "x": [2, 4]}


@pytest.mark.parametrize("gap", ["NA,?", ",", '"",""'])
def test_a_row_of_missing_values_is_kept_and_counted(file, gap):
    path = file(f"y,x\n{gap}\n1,2\n\n{gap}\n4,3\n5,7\n{gap}\n")
    for table in (read_table(path), pd.concat(read_chunks(path))):
        np.testing.assert_array_equal(table["x"], [np.nan, 2, np.nan, 3, 7, np.nan])
    with pytest.warns(DataWarning, match="3 of 6 rows"):
        assert from_formula("y ~ x", read_table(path)).dropped_rows == 3


def test_row_numbers_are_noticed_across_an_empty_row(file):
    rows = [f"{k},{k**2 % 7},{k**3 % 5}" for k in range(1, 13)]
    path = file("\n".join(["k,y,x", *rows[:4], ",,", *rows[4:]]))
    with pytest.warns(DataWarning):
        assert from_formula("y ~ .", read_table(path)).names == ("Intercept", "x")


def test_a_last_name_without_values_is_no_closing_note(file):
    names = "name,x\nAnn Lee,1\nBo Chan,2\n"
    assert read_table(file(f"{names}Cy Roy,NA\n"))["name"].tolist()[2:] == ["Cy Roy"]
    with pytest.warns(DataWarning, match="closing line"):
        assert read_table(file(f"{names}Total,3\nSource: a survey,\n"))["x"].tolist() == [1, 2]
    with pytest.warns(DataWarning, match="closing line"):
        assert read_table(file("y,x\n1,2\n3,4\nA note,\nAnd more,\n"))["y"].tolist() == [1, 3]


@pytest.mark.parametrize("gap", ["", ",\n"])
def test_closing_totals_are_not_data(file, gap):
    with pytest.warns(DataWarning, match="closing line"):
        table = read_table(file(f"g,y\na,1\nb,2\n{gap}Total,3\n{gap}Source: the census,\n{gap}"))
    assert table.to_dict("list") == {"g": ["a", "b"], "y": [1, 2]}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        ("y,x\n", "a.csv", "no rows"),
        ("y,x\n1,2\n3,4,5\n6,7\n", "a.csv", "Line 3 has 3 cells"),
        ("y,x\n" + "1,2\n" * 500 + "3,4,5\n", "a.csv", "line 502"),
        ("y x z\n1 2 3\n4 5\n6 7 8\n", "a.txt", "Too few cells in row 1"),
        ("y,x\n1,\0\n", "a.csv", "not plain text"),
        ("y,x\n1,2\n", "a.xlsx", "Cannot read"),
        ("y,x\n1,2\n", "a.parquet", "Cannot read"),
        ("y,x\n1,2\n", "a.csv.gz", "Cannot read"),
        ("y,x\n1,2\n", "a.xls", "save it as"),
    ],
)
def test_bad_files_are_refused(file, content, name, message):
    with pytest.raises(InputError, match=message):
        read_table(file(content, name))


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no file .*gone\.csv"):
        read_table(tmp_path / "gone.csv")


@pytest.mark.parametrize(
    ("name", "response", "n", "left_out"),
    [
        ("Advertising.csv", "Sales", 200, ["Unnamed: 0"]),
        ("Auto.csv", "mpg", 392, ["name"]),
        ("Hitters.csv", "Salary", 263, ["Unnamed: 0"]),
        ("SeoulBikeData.csv", "`Rented Bike Count`", 8760, ["Date"]),
        ("student-mat.csv", "G3", 395, []),
        ("azdiabetes.dat", "glu", 532, []),
    ],
)
def test_public_files(shared, name, response, n, left_out):
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        design = from_formula(f"{response} ~ .", read_table(shared(f"data/messy/{name}")))
    assert (design.n, list(design.dropped_columns)) == (n, left_out)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x\n1,5\n2,5\n", {"decimal": ","}, [1.5, 2.5]),
        ("x\n1,5\n2\n", {"decimal": ","}, [1.5, 2]),
        ("1,5\n2,5\n", {"decimal": ",", "header": 0}, [1.5, 2.5]),
        ("x\n1,200\n2,500\n", {"thousands": ","}, [1200, 2500]),
        ("x\n1 200\n2 500\n", {"thousands": " "}, [1200, 2500]),
    ],
)
def test_a_single_column_is_not_split_inside_its_numbers(tmp_path, text, options, expected):
    (tmp_path / "x.csv").write_text(text)
    assert read_table(tmp_path / "x.csv", **options).to_numpy().tolist() == [[v] for v in expected]


@pytest.mark.parametrize("text", ["x\n1,5\n2,5\n", "x,y\n1,5,3\n2,5,4\n"])
def test_half_a_number_is_not_taken_for_a_row_name(tmp_path, text):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(InputError, match="Line 2 has"):
        read_table(tmp_path / "x.csv")


def test_missing_codes_apply_to_parquet(tmp_path):
    pd.DataFrame({"x": [1, -999], "g": ["none", "a"]}).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", missing=["-999", "none"])
    assert table.isna().to_numpy().tolist() == [[False, True], [True, False]]


@pytest.mark.parametrize("values", [["n", "s", "n"], range(2000, 2006, 2)])
def test_a_named_index_in_parquet_is_a_column(tmp_path, monkeypatch, values):
    monkeypatch.setattr("linzoo.data.reading._CHUNK_CELLS", 4)
    pd.DataFrame({"y": [1.0, 2, 4]}, pd.Index(values, name="k")).to_parquet(tmp_path / "t.parquet")
    expected = pd.DataFrame({"k": list(values), "y": [1.0, 2, 4]})
    assert_frame_equal(read_table(tmp_path / "t.parquet"), expected)
    assert_frame_equal(pd.concat(read_chunks(tmp_path / "t.parquet").only(["k", "y"])), expected)


@pytest.mark.parametrize(
    ("text", "options"),
    [("1,2.5,a\n2,2.7,b\n", {"header": 0, "thousands": ","}), ("x,y\n1,2.5,2\n2,2.7,3\n", {})],
)
def test_commas_that_cannot_be_in_numbers_separate(tmp_path, text, options):
    (tmp_path / "x.csv").write_text(text)
    assert read_table(tmp_path / "x.csv", **options).iloc[:, 1].tolist() == [2.5, 2.7]
