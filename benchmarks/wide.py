"""Selection with far more columns than rows, in CPU time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import linzoo as lz
from benchmarks.harness import (
    MissingError,
    Row,
    alone,
    peak_megabytes,
    reference_path,
    run_r,
    timed,
)

# Run by $MILLIPEDE_PYTHON, since millipede needs PyTorch.
_MILLIPEDE = """
import sys, time, numpy, pandas, torch
from millipede import NormalLikelihoodVariableSelector as Selector
torch.set_num_threads(1)
table, pips, start = pandas.read_csv(sys.argv[1]), [], time.process_time()
table = (table - table.mean()) / table.std()
for seed in range(4):
    selector = Selector(table, "y", S=5.0, prior="gprior", c=71.0, precision="double")
    selector.run(T=2500, T_burnin=250, verbosity="", seed=seed)
    pips.append(selector.pip.to_numpy())
print((time.process_time() - start) / 4 * numpy.var(pips, axis=0, ddof=1).sum())
"""


def _warm() -> None:
    lz.SpikeSlab.from_arrays(
        *np.split(np.random.default_rng(0).normal(size=(20, 401)), [400], 1)
    ).fit().summary()


def riboflavin() -> Iterator[Row]:
    path, python = (
        reference_path("data/wide/riboflavin.csv.gz"),
        os.environ.get("MILLIPEDE_PYTHON", sys.executable),
    )
    done = subprocess.run([python, "-c", _MILLIPEDE, path], capture_output=True, text=True)
    if done.returncode:
        raise MissingError(f"millipede ({done.stderr.splitlines()[-1]})")
    _warm()
    model = lz.SpikeSlab("y ~ .", pd.read_csv(path), g="n", model_prior=lz.Bernoulli(5 / 4088))
    runs, seconds = timed(
        lambda: [model.fit(seed=s, tolerance=0.02).inclusion for s in range(8)], time.process_time
    )
    ours, theirs = seconds / 8 * np.var(runs, axis=0, ddof=1).sum(), float(done.stdout.split()[-1])
    yield Row("Riboflavin, summed variance x time", ours, "millipede", theirs, "s", 50)


def _susie_seconds(X: np.ndarray, y: np.ndarray, effects: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "columns"
        np.column_stack([y, X]).T.tofile(path)
        read = (
            f"d <- matrix(readBin('{path}', 'double', {X.size + len(y)}), {len(y)}); X <- d[, -1];"
        )
        return run_r("susieR", f"{read} cat(cpu(susie(X, d[, 1], L={effects})))")[0]


def _markers() -> tuple[np.ndarray, np.ndarray]:
    """1,000 x 20,000, in blocks of 50 with neighbours correlated at 0.9; ten effects."""
    rng = np.random.default_rng(7)
    X = rng.standard_normal((20_000, 1000))
    for j in np.flatnonzero(np.arange(20_000) % 50):
        X[j] = 0.9 * X[j - 1] + 0.19**0.5 * X[j]
    return X.T, rng.choice([-0.25, 0.25], 10) @ X[
        rng.choice(20_000, 10, replace=False)
    ] + rng.normal(size=1000)


def _fit_markers() -> tuple[float, float]:
    _warm()
    X, y = _markers()
    seconds = timed(
        lambda: lz.SpikeSlab.from_arrays(X, y).fit(seed=1).summary(), time.process_time
    )[1]
    return seconds, peak_megabytes()


def simulated() -> Iterator[Row]:
    seconds, memory = alone(_fit_markers)
    yield Row("1,000 x 20,000, peak memory", memory, "limit", 1000, "MB", 1)
    yield Row(
        "1,000 x 20,000, default fit and summary",
        seconds,
        "susieR",
        _susie_seconds(*_markers(), 10),
        "s",
        2,
    )


def mice() -> Iterator[Row]:
    table = pd.read_csv(reference_path("data/wide/mice.csv.gz")).drop(
        columns=["bmi", "body_length"]
    )
    y = table.pop("body_weight").to_numpy()
    _warm()
    fit, seconds = timed(
        lambda: lz.SpikeSlab.from_arrays(table, y).fit(seed=1, tolerance=0.03), time.process_time
    )
    job = f"Mice, to a largest Monte Carlo error of {fit.inclusion_mcse.max():.3f}"
    yield Row(job, seconds, "susieR", _susie_seconds(table.to_numpy(float), y, 20), "s", 1)


JOBS = [riboflavin, simulated, mice]
