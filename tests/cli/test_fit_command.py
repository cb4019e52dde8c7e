import dataclasses
import inspect
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linzoo as lz
from linzoo.cli.flags import ModelFlags, ReadFlags
from linzoo.models import MODELS

FIT = ("fit", "data.csv", "y ~ x + z")
LINE = ("y ~ x", "--model", "normal-prior")


def means(record):
    return [row["mean"] for name, row in record["summary"].items() if name != "sigma2"]


def least_squares(data):
    return np.polyfit(data["x"], data["y"], 1)[::-1]


def test_an_exact_fit_imports_nothing_heavy():
    args = ["-X", "importtime", "-m", "linzoo", "fit", "example:diabetes", "progression ~ ."]
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"pymc", "arviz", "arviz_base", "arviz_stats", "xarray", "matplotlib"}
    assert "sex + bmi + bp" in done.stdout


def test_version_and_help(linzoo):
    assert linzoo("--version").stdout == f"linzoo {lz.__version__}\n"
    for command in ("fit", "validate", "predict", "compare", "report"):
        assert f"  linzoo {command} " in linzoo(command, "--help").stdout.partition("Example")[2]


def test_every_option_has_a_flag():
    flags = {field.name for group in (ModelFlags, ReadFlags) for field in dataclasses.fields(group)}
    python_only = {"formula", "data", "source", "response", "expression"}
    for taker in (*MODELS.values(), lz.read_table):
        assert set(inspect.signature(taker).parameters) - python_only <= flags


def test_hoff_table_9_1(linzoo):
    flags = shlex.split("--g n --shrink-intercept --nu0 1 --model-prior uniform")
    record = linzoo.json("fit", "example:oxygen", "uptake ~ aerobic*age", *flags)
    assert (record["method"], record["n_obs"]) == ("exact", 12)
    assert record["top_models"][0]["terms"] == ["aerobic", "age"]
    assert record["top_models"][0]["probability"] == pytest.approx(0.63, abs=0.005)
    assert record["summary"]["sigma2"]["pip"] is None


@pytest.mark.parametrize(
    ("name", "flags", "options"),
    [
        (
            "spike-slab",
            "--g hyper-g:4 --model-prior beta-binomial:2,5 --max-size 1 --no-heredity --weights w",
            {
                "g": lz.HyperG(4),
                "model_prior": lz.BetaBinomial(2, 5),
                "max_size": 1,
                "weights": "w",
            },
        ),
        (
            "spike-slab",
            "--always x --inclusion z=0.1 --g robust",
            {"always": ["x"], "model_prior": lz.Bernoulli({"z": 0.1}), "g": lz.Robust()},
        ),
        (
            "g-prior",
            "--g 40 --controls z --prior-mean x=1 --nu0 2 --sigma0-sq 3",
            {"g": 40, "controls": ["z"], "prior_mean": {"x": 1}, "nu0": 2, "sigma0_sq": 3},
        ),
        (
            "semi-conjugate",
            "--prior x=-1e-1+-2e-1 --prior z=1±3",
            {"priors": {"x": lz.Normal(-0.1, 0.2), "z": lz.Normal(1, 3)}},
        ),
        (
            "normal-prior",
            "--prior-cov cov.csv --prior-mean z=1 --sigma w",
            {
                "prior_cov": pd.DataFrame([[2, 0.1], [0.1, 0.5]], ["z", "x"], ["z", "x"]),
                "prior_mean": {"z": 1},
                "sigma": "w",
            },
        ),
        (
            "normal-prior",
            "--ridge 5 --sigma 2 --fixed z=0.5",
            {"ridge": 5, "sigma": 2, "fixed": {"z": 0.5}},
        ),
    ],
)
def test_flags_mean_what_the_options_do(linzoo, data, name, flags, options):
    Path("cov.csv").write_text("name,z,x\nz,2,0.1\nx,0.1,0.5\n")
    shared = shlex.split(f"--model {name} --seed 3 --prob 0.8 --interval eti {flags}")
    summary = pd.DataFrame(linzoo.json(*FIT, *shared)["summary"], dtype=float).T
    expected = MODELS[name]("y ~ x + z", data, **options).fit(seed=3).summary(0.8, "eti")
    pd.testing.assert_frame_equal(summary, expected)
    assert "80% equal-tailed" in linzoo(*FIT, *shared).stdout


def test_a_curve(linzoo, data):
    curve = ("fit", "data.csv", "y ~ a + exp(k)*x", "--model", "curve", "--start", "a=0")
    a, slope = least_squares(data)
    assert means(linzoo.json(*curve, "--start", "k=0")) == pytest.approx([a, np.log(slope)])
    held = linzoo.json(*curve, "--prior", "k=0+-10", "--bounds", "k=:0.2")
    assert held["mode"]["k"] == pytest.approx(0.2)


def test_reading_flags_and_standard_input(linzoo, data):
    text = "My title\n" + data.to_csv(sep=";", decimal=",", index=False) + "1;1;1;-999\n"
    flags = shlex.split("--sep ; --decimal , --header 2 --missing -999 --encoding utf-16-le")
    record = linzoo.json("fit", "-", *LINE, *flags, input=text.encode("utf-16-le"))
    assert (record["n_obs"], record["dropped_rows"]) == (30, 1)
    assert means(record) == pytest.approx(least_squares(data))


def test_notes_go_to_standard_error_once(linzoo, data):
    data.assign(x=data["x"].mask(data.index < 2)).to_csv("data.csv", index=False)
    result, (note,) = linzoo(*FIT), linzoo.json(*FIT)["notes"]
    assert result.stderr.split() == ["Note:", *note.split()]
    assert "Note" not in result.stdout


def test_infinite_moments_are_null(linzoo, data):
    data[:4].to_csv("data.csv", index=False)
    assert linzoo.json("fit", "data.csv", *LINE)["summary"]["x"]["sd"] is None


@pytest.mark.parametrize("file", ["data.csv", "data.parquet"])
def test_large_files_are_streamed(linzoo, data, monkeypatch, file):
    data.to_parquet("data.parquet")
    monkeypatch.setattr("linzoo.cli.building.LARGE_BYTES", 100)
    for flags, streamed in [((), True), (("--no-stream",), False)]:
        record = linzoo.json("fit", file, *LINE, "--save", "fit.nc", *flags)
        assert means(record) == pytest.approx(least_squares(data))
        assert (lz.load("fit.nc").model.design.stored_rows is None) == streamed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model gprior", "Did you mean 'g-prior'"),
        ("--ridge 1", "--model normal-prior"),
        ("--g big", "--g: 'big' is unknown"),
        ("--g robust:2", "Write robust,"),
        ("--model-prior beta-binomial:1", "beta-binomial:A,B"),
        ("--model-prior uniform --inclusion x=0.1", "not both"),
        ("--model normal-prior --prior x=1", "MEAN+-SD"),
        ("--model normal-prior --fixed 1", "NAME=VALUE"),
        ("--model normal-prior --fixed x=1 --fixed x=2", "twice"),
        ("--model normal-prior --prior-cov data.csv", "square"),
        ("--model curve --bounds k=0", "LOW:HIGH"),
        ("--model curve --stream", "--stream"),
        ("--method nuts", "'gibbs'"),
        ("--always xx", "Did you mean 'x'"),
        ("--prob 95", "below 1"),
    ],
)
def test_bad_input_exits_2(linzoo, data, flags, message):
    assert message in linzoo.refusal(*FIT, *shlex.split(flags))


@pytest.mark.parametrize(
    "flags",
    ["--save data.csv", "--report link", "--save hard", "--save a --report ./a", "--save no/a.nc"],
)
def test_outputs_are_checked_before_fitting(linzoo, data, monkeypatch, flags):
    Path("link").symlink_to("data.csv")
    Path("hard").hardlink_to("data.csv")
    monkeypatch.delattr("linzoo.cli.commands.build_model")
    assert Path(flags.split()[-1]).name in linzoo.refusal(*FIT, *flags.split())


def test_a_failed_write_still_prints_the_fit(linzoo, data, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("linzoo.workflow.saving._write", full)
    result = linzoo(*FIT, "--save", "fit.nc", status=2)
    assert "No space left" in result.stderr
    assert "sigma2" in result.stdout


def test_validate_exits_by_its_verdict(linzoo, data):
    command = ("validate", "data.csv", *LINE, "--stream", "--method", "gibbs")
    record = linzoo.json(*command)
    assert record["passed"] is True
    assert {row["source"] for row in record["table"]} == {"gibbs"}
    assert "FAILED" in linzoo(*command, "--draws", 20, status=1).stdout


def test_refusals_say_what_to_type(linzoo, data):
    sparse = {"a": data["z"][:5], "b": data["w"][-8:], "g": ["yes", "no"] * 15}
    data.assign(**sparse).to_csv("data.csv", index=False)
    assert "add - a - b to the formula" in linzoo.refusal("fit", "data.csv", "y ~ .")
    assert linzoo.json("fit", "data.csv", "y ~ . - a - b")["n_obs"] == 30
    categories = linzoo.refusal("fit", "data.csv", "g ~ x")
    assert "holds categories" in categories
    assert "--missing" not in categories
    curve = ("fit", "data.csv", "y ~ p + q*x", "--model", "curve")
    assert "--start" in linzoo.refusal(*curve)
    assert "Repeat the flag" in linzoo.refusal(*curve, "--start", "p=1,q=2")
    assert "0 and 1" in linzoo.refusal("fit", "data.csv", "y ~ p*(g=='no')", "--model", "curve")
