import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linzoo as lz


@pytest.fixture
def line(linzoo, data):
    """Least squares, as a function; line.nc has the same fit."""
    linzoo("fit", "data.csv", "y ~ x", "--model", "normal-prior", "--sigma", 2, "--save", "line.nc")
    return np.poly1d(np.polyfit(data["x"], data["y"], 1))


def cells(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("flags", [(), ("--stream",)])
def test_predict(linzoo, data, line, monkeypatch, flags):
    monkeypatch.setattr("linzoo.data.reading._CHUNK_CELLS", 30)
    linzoo("predict", "line.nc", "data.csv", "--kind", "mean", "--prob", 0.9, "-o", "o.csv", *flags)
    table, centred = pd.read_csv("o.csv"), data["x"] - data["x"].mean()
    pd.testing.assert_frame_equal(table[data.columns], data)
    sd = 2 * np.sqrt(1 / 30 + centred**2 / (centred**2).sum())
    np.testing.assert_allclose(table["upper"], line(data["x"]) + 1.6448536 * sd)


def test_other_columns_pass_through_as_written(linzoo, line):
    text = "id,mean,x,country\n007,1.50,1,NA\n010,-2,NA,DE\n12345678901234567890,3,2,\n"
    result = linzoo("predict", "line.nc", "-", input=text)
    rows = cells(result.stdout)
    assert [row["id"] for row in rows] == ["007", "010", "12345678901234567890"]
    assert [row["mean_input"] for row in rows] == ["1.50", "-2", "3"]
    assert (rows[0]["country"], rows[1]["mean"]) == ("NA", "")
    assert float(rows[2]["mean"]) == pytest.approx(line(2))
    assert "1 of the rows" in result.stderr


@pytest.mark.parametrize("codes", [("01", "02"), ("1.0", "2.0"), ("1.50", "2")])
@pytest.mark.parametrize("fitting", [("y ~ C(g)",), ("y ~ g", "--text", "g")])
def test_codes_mean_in_prediction_what_they_did_in_fitting(linzoo, codes, fitting):
    Path("codes.csv").write_text("y,g\n1,{0}\n2,{0}\n6,{1}\n8,{1}\n".format(*codes))
    linzoo("fit", "codes.csv", *fitting, "--model", "normal-prior", "--save", "codes.nc")
    rows = cells(linzoo("predict", "codes.nc", "codes.csv").stdout)
    assert [float(row["mean"]) for row in rows] == pytest.approx([1.5, 1.5, 7, 7])


def test_prediction_remembers_how_the_fitted_file_was_read(linzoo):
    Path("m.csv").write_text("y;x\n1;1.000\n2,1;2.000\n2,9;3.000\n4;4.000\n9;-999\n")
    reading = "--missing=-999", "--thousands", "."
    linzoo("fit", "m.csv", "y ~ x", "--model", "normal-prior", *reading, "--save", "m.nc")
    Path("new.csv").write_text("x\n2.500\n-999\n")
    assert "--thousands" in linzoo.refusal("predict", "m.nc", "new.csv")
    rows = cells(linzoo("predict", "m.nc", "new.csv", "--thousands", ".").stdout)
    assert (float(rows[0]["mean"]), rows[1]["mean"]) == (pytest.approx(2.5), "")


def test_a_row_of_missing_values_keeps_its_place(linzoo, line):
    rows = cells(linzoo("predict", "line.nc", "-", input="x\n1\nNA\n3\n?\n").stdout)
    assert [row["mean"] == "" for row in rows] == [False, True, False, True]


@pytest.mark.parametrize("file", ["new.csv", "new.parquet"])
def test_text_is_never_a_formula(linzoo, line, file):
    words = ["=1+1", "+a", "-b", "@SUM(A1)", "a;=2", "a-b"]
    new = pd.DataFrame({"x": -1.0, "=name": words})
    new.to_parquet(file) if file == "new.parquet" else new.to_csv(file, index=False)
    rows = cells(linzoo("predict", "line.nc", file).stdout)
    assert [row["'=name"] for row in rows] == ["'=1+1", "'+a", "'-b", "'@SUM(A1)", "a;'=2", "a-b"]
    assert rows[0]["x"] == "-1.0"


def test_codes_are_read_as_they_were_in_fitting(linzoo, data):
    data = data.assign(zip=np.tile(["007", "7", "NA"], 10))
    data.to_csv("data.csv", index=False)
    linzoo("fit", "data.csv", "y ~ zip", "--model", "normal-prior", "--text", "zip", "--save", "f")
    rows = cells(linzoo("predict", "f", "-", input="zip,n\n007,1\nNA,2\n").stdout)
    expected = data.groupby("zip")["y"].mean()[["007", "NA"]]
    np.testing.assert_allclose([float(row["mean"]) for row in rows], expected)


def test_a_weighted_fit_needs_weights(linzoo, data):
    lz.save(lz.NormalPrior("y ~ 1", data, weights="w", sigma=1.0).fit(draws=10), "w.nc")
    data[["x", "z"]].to_csv("new.csv", index=False)
    assert "weights" in linzoo.refusal("predict", "w.nc", "new.csv")
    row = cells(linzoo("predict", "w.nc", "new.csv", "--weights", 4).stdout)[0]
    assert float(row["sd"]) == pytest.approx(np.sqrt(1 / 4 + 1 / data["w"].sum()))


def test_nothing_is_overwritten_by_mistake(linzoo, line):
    Path("old.csv").write_text("old")
    assert "'x'" in linzoo.refusal("predict", "line.nc", "example:oxygen", "-o", "old.csv")
    assert Path("old.csv").read_text() == "old"
    assert "would replace" in linzoo.refusal("predict", "line.nc", "data.csv", "-o", "data.csv")
    assert "would replace" in linzoo.refusal("report", "line.nc", "-o", "line.nc")
    assert "not a saved fit" in linzoo.refusal("predict", "data.csv", "line.nc")


def test_compare(linzoo):
    """Hoff (2009), Table 9.1, has -37.66 and -36.42."""
    hoff = ("--model", "g-prior", "--g", "n", "--shrink-intercept", "--nu0", 1, "--seed", 1)
    for name, formula in [("a", "uptake ~ age"), ("b", "uptake ~ age + aerobic")]:
        linzoo("fit", "example:oxygen", formula, *hoff, "--save", f"{name}.nc")
    table = linzoo.json("compare", "a.nc", "b.nc", "--prior-odds", "a=3")["comparison"]
    odds = table["a"]["probability"] / table["b"]["probability"]
    assert np.log(odds / 3) == pytest.approx(-37.66 + 36.42, abs=0.01)
    printed = linzoo("compare", "a.nc", "b.nc").stdout
    assert "-37.66" in printed
    assert f"{table['a']['elpd']:.2f}" in printed
    assert "each once" in linzoo.refusal("compare", "a.nc", "a.nc")


def test_reports(linzoo, data):
    linzoo("fit", "data.csv", "y ~ x", "--model", "g-prior", "--save", "f.nc", "--report", "r.html")
    linzoo("report", "f.nc")
    for page in ("r.html", "f.html"):
        assert "y ~ x" in Path(page).read_text(encoding="utf-8")


def test_a_report_plots_a_column_that_is_only_transformed(linzoo, data):
    data.assign(on=np.tile(["true", " false"], 15)).to_csv("data.csv", index=False)
    linzoo("fit", "data.csv", "y ~ log(x) + on", "--save", "f.nc", "--report", "r.html")
    linzoo("report", "f.nc", "--data", "data.csv")
    for page in ("r.html", "f.html"):
        assert '<img alt="Data and fit"' in Path(page).read_text(encoding="utf-8")


def test_a_comparison_report(linzoo, data):
    for name in "xz":
        linzoo("fit", "data.csv", f"y ~ {name}", "--model", "g-prior", "--save", f"{name}.nc")
    assert "would replace" in linzoo.refusal("compare", "z.nc", "x.nc", "--report", "x.nc")
    linzoo("compare", "z.nc", "x.nc", "--report", "c.html")
    assert "“x” is the best at predicting" in Path("c.html").read_text(encoding="utf-8")


def test_a_column_fitted_as_text_is_text_in_prediction(linzoo):
    Path("codes.csv").write_text("y,g\n1,1.1\n2,1.1\n6,1.2\n8,1.2\n")
    linzoo("fit", "codes.csv", "y ~ g", "--text", "g", "--model", "g-prior", "--save", "codes.nc")
    Path("new.csv").write_text("g\n1.10\n")
    assert "not seen in fitting" in linzoo.refusal("predict", "codes.nc", "new.csv")
