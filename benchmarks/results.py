"""Bands and reports, by the wall clock."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import linzoo as lz
from benchmarks.harness import Row, measure, reference_path


def bands() -> Iterator[Row]:
    import arviz as az
    import pymc as pm

    table = lz.datasets.load("diabetes")
    fit, new = (
        lz.GPrior("progression ~ .", table, g="n").fit(seed=1),
        table.sample(100_000, replace=True, random_state=1),
    )
    tree, model = fit.to_idata(log_likelihood=False), fit.model.pymc

    def sampled(rows: int) -> None:
        X = new[:rows].assign(progression=1.0).to_numpy()
        pm.set_data({"X": X}, coords={"obs": np.arange(rows)}, model=model)
        drawn = pm.sample_posterior_predictive(
            tree, model=model, predictions=True, progressbar=False
        )
        az.hdi(drawn.predictions["y"], prob=0.95)

    sampled(10)
    theirs = measure(lambda: sampled(100_000), 1)
    yield Row(
        "Bands for 100,000 rows, fixed g",
        measure(lambda: fit.predict(new)),
        "PyMC and ArviZ",
        theirs,
        "s",
        100,
    )


def reports() -> Iterator[Row]:
    wide = lz.SpikeSlab("y ~ .", pd.read_csv(reference_path("data/wide/riboflavin.csv.gz"))).fit(
        seed=1
    )
    narrow = lz.SpikeSlab("progression ~ .", lz.datasets.load("diabetes")).fit(seed=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        lz.report(lz.SpikeSlab("uptake ~ .", lz.datasets.load("oxygen")).fit(), path)
        seconds = [measure(lambda f=fit: lz.report(f, path), 1) for fit in (wide, narrow)]
    yield Row("Report on riboflavin", seconds[0], "ours on diabetes", seconds[1], "s", 1 / 3)


JOBS = [bands, reports]
