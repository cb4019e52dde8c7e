"""Clocks, memory, reference data, and peers that live in other programs."""

import multiprocessing
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

__all__ = [
    "MissingError",
    "Row",
    "alone",
    "measure",
    "peak_megabytes",
    "reference_path",
    "run_r",
    "simulated_table",
    "timed",
]


class MissingError(Exception):
    """A peer or a data set is not installed."""


class Row(NamedTuple):
    """One comparison. ``target`` is the ratio wanted, in our favour."""

    job: str
    ours: float
    peer: str
    theirs: float
    unit: str = "s"
    target: float | None = None
    higher_is_better: bool = False


def timed[T](
    function: Callable[[], T], clock: Callable[[], float] = time.perf_counter
) -> tuple[T, float]:
    """The result, and the seconds that it took."""
    start = clock()
    return function(), clock() - start


def measure(function: Callable[[], Any], repeats: int = 3) -> float:
    """The median of several runs' wall-clock seconds."""
    return median(timed(function)[1] for _ in range(repeats))


def peak_megabytes(reset: bool = False) -> float:
    """This process's peak resident memory, as Linux reports it."""
    if reset:
        Path("/proc/self/clear_refs").write_text("5")
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def alone[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call a function in a fresh process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def reference_path(name: str) -> Path:
    """A file of the public reference data, in $LINZOO_REFERENCE or in ../shared."""
    path = Path(os.environ.get("LINZOO_REFERENCE", Path(__file__).parents[2] / "shared")) / name
    if not path.exists():
        raise MissingError(f"the reference file {name}")
    return path


def run_r(package: str, code: str) -> list[float]:
    """The numbers that some R code prints, on one core. ``cpu(expression)`` times a call."""
    rscript = shutil.which("Rscript")
    if (
        not rscript
        or subprocess.run([rscript, "-e", f"library({package})"], capture_output=True).returncode
    ):
        raise MissingError(f"the R package {package}")
    script = f"library({package}); cpu <- function(e) sum(system.time(e)[1:2]); set.seed(1); {code}"
    one_core = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [rscript, "-e", script], capture_output=True, text=True, check=True, env=one_core
    )
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def simulated_table(n: int, p: int, seed: int = 0) -> pd.DataFrame:
    """y, and p independent predictors of which the first five matter."""
    values = np.random.default_rng(seed).standard_normal((p + 1, n))
    values[0] += 0.5 * values[1:6].sum(axis=0)
    return pd.DataFrame(values.T, columns=["y", *(f"x{j}" for j in range(1, p + 1))], copy=False)
