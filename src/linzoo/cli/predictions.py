"""A file's rows with their predictions beside them, as CSV."""

__all__ = ["write_predictions"]

import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from linzoo.cli.building import is_large, read_options
from linzoo.cli.flags import ReadFlags
from linzoo.data import read_chunks, read_table
from linzoo.data.cells import level_name
from linzoo.data.dialect import MISSING
from linzoo.errors import DataWarning, warn
from linzoo.results import Fit

_NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
# Some spreadsheets also start a cell after a semicolon or a tab.
_FORMULA_START = r"(^|[;\t\r\n])(\s*[-=+@])"
_VERBATIM = 100  # Text is slow, so predictors past this column are copied as the model read them.


def write_predictions(
    fit: Fit, file: str, reading: ReadFlags, out: BinaryIO, **options: Any
) -> None:
    """``options`` are those of `Fit.predict`."""
    blank = 0
    for place, (written, table) in enumerate(_readings(fit, file, reading)):
        band = fit.predict(table, **options)
        blank += int(band["lower"].isna().sum())
        written = written.rename(columns={name: f"{name}_input" for name in band.columns})
        _inert(pd.concat([written, band], axis=1)).to_csv(out, index=False, header=place == 0)
    if blank:
        warn(
            f"{blank:,} of the rows have no interval, most often for a missing value.", DataWarning
        )


def _readings(fit: Fit, file: str, reading: ReadFlags) -> Iterator[tuple[pd.DataFrame, ...]]:
    """Each chunk as it was written, so that an ID 007 stays 007, and as the model takes it."""
    with _rereadable(file) as path:
        stream = is_large(path) if reading.stream is None else reading.stream

        @cache
        def chunks(*text: str) -> Iterable[pd.DataFrame]:
            options: dict[str, Any] = read_options(reading) | {"text": text}
            return read_chunks(path, **options) if stream else [read_table(path, **options)]

        declared = reading.text or ()
        header = next(iter(chunks(*declared))).columns
        coded = [name for name in _coded(fit) if name in header]
        parsed = set(fit.model.design.encoder.variables) - {*coded, *header[:_VERBATIM]}
        verbatim = [name for name in header if name not in parsed]
        yield from zip(chunks(*verbatim), chunks(*declared, *coded), strict=True)


@contextmanager
def _rereadable(file: str) -> Iterator[str]:
    """The file; or a copy, if it is a pipe."""
    if file != "-" and not Path(file).is_fifo():
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / ("standard input" if file == "-" else Path(file).name)
        with (
            copy.open("wb") as spool,
            nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as pipe,
        ):
            shutil.copyfileobj(pipe, spool)
        yield str(copy)


def _coded(fit: Fit) -> Iterator[str]:
    """The columns fitted as text, and factors with a level (007, NA) that reading would change."""
    encoder = fit.model.design.encoder
    yield from fit.reading.get("text") or ()
    for name, levels in encoder.levels.items():
        if name in encoder.factors and not all(map(_survives_reading, levels)):
            yield name


def _survives_reading(level: str) -> bool:
    if re.fullmatch(_NUMBER, level):
        return "," not in level and level_name(float(level)) == level
    return level not in MISSING


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            table.isetitem(place, _inert_cells(table.iloc[:, place]))
    return table.set_axis(_inert_cells(table.columns.to_series()), axis=1)


def _inert_cells(cells: pd.Series) -> pd.Series:
    text = cells.astype(str)
    guarded = text.str.replace(_FORMULA_START, r"\1'\2", regex=True)
    return text.where(text.str.fullmatch(_NUMBER), guarded)
