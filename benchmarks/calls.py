"""Every public call, on small, tall and wide inputs and then on ten times as much.

Each cell is wall-clock seconds, with the process's peak megabytes. A dash is a call that does not
apply. The command line's cells include starting Python, and have no memory figure.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import linzoo as lz
from benchmarks.harness import Row, alone, peak_megabytes, simulated_table, timed

_SHAPES = {
    "small": [(60, 8), (600, 8)],
    "tall": [(20_000, 12), (200_000, 12)],
    "wide": [(150, 1500), (150, 15_000)],
}


def _python_calls(path: Path, wide: bool) -> Iterator[tuple[str, Callable[[], Any] | None]]:
    """Calls in an order in which each can use what the earlier ones made."""
    yield "read_table", partial(lz.read_table, path)
    table, saved = lz.read_table(path), path.with_suffix(".nc")
    yield "construct", partial(lz.SpikeSlab, "y ~ .", table)
    model = lz.SpikeSlab("y ~ .", table)
    single = lz.NormalPrior("y ~ x1 + x2 + x3" if wide else "y ~ .", table)
    yield "fit, exact", None if wide else partial(model.fit, "exact")
    yield "fit, gibbs", partial(model.fit, "gibbs", seed=1)
    yield "fit, map", None if wide else partial(single.fit, "map")
    yield "fit, nuts (2 x 200)", None if wide else partial(single.fit, "nuts", 200, 2, 1)
    fit = model.fit(seed=1)
    yield "summary", fit.summary
    yield "to_idata", fit.to_idata
    yield "predict (1 row in 10)", partial(fit.predict, table[::10])
    yield "validate", None if wide else partial(lz.validate, model)
    yield "compare", partial(lz.compare, {"averaged": fit, "single": single.fit(seed=1)})
    yield "report", partial(lz.report, fit, path.with_suffix(".html"))
    yield "save", partial(lz.save, fit, saved)
    yield "load", partial(lz.load, saved)


def _commands(path: Path) -> dict[str, list[Any]]:
    few, saved, command = path.with_suffix(".few.csv"), path.with_suffix(".nc"), ["-m", "linzoo"]
    few.write_text("".join(path.read_text().splitlines(keepends=True)[::10]))
    return {
        "`import linzoo`": ["-c", "import linzoo"],
        "`linzoo fit`": [*command, "fit", path, "y ~ .", "--seed", "1"],
        "`linzoo predict`": [*command, "predict", saved, few],
        "`linzoo report`": [*command, "report", saved],
        "`linzoo validate`": [*command, "validate", path, "y ~ x1 + x2 + x3"],
        "`linzoo compare`": [*command, "compare", saved, path.with_suffix(".other.nc")],
    }


def _column(n: int, p: int) -> dict[str, str]:
    warnings.simplefilter("ignore")
    cells = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        simulated_table(30, 3).to_csv(path, index=False)
        for _, call in _python_calls(path, p > n):  # Imports and compilation are not the subject.
            call and call()
        simulated_table(n, p, seed=n + p).to_csv(path, index=False)
        for name, call in _python_calls(path, p > n):
            peak_megabytes(reset=True)
            cells[name] = f"{timed(call)[1]:.2g} ({peak_megabytes():.0f})" if call else "-"
        lz.save(
            lz.GPrior("y ~ x1", lz.read_table(path), g=1e6).fit(), path.with_suffix(".other.nc")
        )
        for name, arguments in _commands(path).items():
            start = partial(
                subprocess.run, [sys.executable, *arguments], capture_output=True, check=True
            )
            cells[name] = f"{timed(start)[1]:.2g}"
    return cells


def run() -> list[Row]:
    """Prints a table of its own, since these calls have no peer."""
    columns = {
        f"{kind}, {n:,} x {p:,}": alone(_column, n, p)
        for kind, shapes in _SHAPES.items()
        for n, p in shapes
    }
    print(f"\n| Call | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(cells[name] for cells in columns.values())} |")
    return []
