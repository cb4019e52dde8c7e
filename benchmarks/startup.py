"""From the start of a process to a printed summary, with cold compile caches and warm ones."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import linzoo as lz
from benchmarks.harness import MissingError, Row, measure

_FORMULA = "uptake ~ aerobic + age"
_BAMBI = """
import sys, arviz, bambi, pandas
model = bambi.Model(sys.argv[2], pandas.read_csv(sys.argv[1]))
print(arviz.summary(model.fit(chains=4, progressbar=False, random_seed=1)))
"""


def _first_and_warm(arguments: list[str], cache: Path) -> tuple[float, float]:
    caches = {"NUMBA_CACHE_DIR": str(cache / "numba"), "PYTENSOR_FLAGS": f"base_compiledir={cache}"}

    def start() -> None:
        subprocess.run(
            [sys.executable, *arguments], env=os.environ | caches, capture_output=True, check=True
        )

    return measure(start, 1), measure(start, 3)


def run() -> Iterator[Row]:
    if not find_spec("bambi"):
        raise MissingError("bambi")
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), f"{name}/oxygen.csv"
        lz.datasets.load("oxygen").to_csv(path, index=False)
        theirs = _first_and_warm(["-c", _BAMBI, path, _FORMULA], folder / "bambi")
        for model in ("spike-slab", "g-prior"):
            ours = _first_and_warm(
                ["-m", "linzoo", "fit", path, _FORMULA, "--model", model], folder / model
            )
            yield Row(f"Oxygen, {model}, the very first run", ours[0], "bambi", theirs[0], "s", 1)
            yield Row(f"Oxygen, {model}, a later run", ours[1], "bambi", theirs[1], "s", 3)
