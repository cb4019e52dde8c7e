"""Delimited text to DataFrames, whole or a chunk at a time."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
import pandas as pd

from linzoo.data.dialect import COMMENT, MISSING, Dialect, Options, find_dialect
from linzoo.data.tables import positions, row_name
from linzoo.errors import DataWarning, InputError, warn

__all__ = ["read_delimited"]

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 200_000
_PLAIN_NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[iI]nf)"
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.I)


def read_delimited(file: TextIO, options: Options, cells: int | None) -> Iterator[pd.DataFrame]:
    """The table in chunks of about this many cells, or with None, in one piece."""
    lines = _first_lines(file, options.header or 0)
    dialect = find_dialect(lines, options)
    header = pd.DataFrame(columns=dialect.names)
    verbatim = set(positions(header, options.text))
    # A level such as "01" must read the same in a chunk that has no other kind.
    as_text = verbatim | (dialect.worded if cells else set())
    width = len(dialect.names)
    plain = dialect.decimal == "." and options.thousands is None
    markers = [] if dialect.sep == " " else [*MISSING, *options.missing]
    absent: Any = {j: [""] if j in verbatim else markers for j in range(width)}
    rows: Any = cells and max(cells // width, 1)
    reader: Any = pd.read_csv(
        _Uncommented("\n" * dialect.skip + "".join(lines[dialect.skip :]), file),
        sep=r"\s+" if dialect.sep == " " else dialect.sep,
        quotechar=dialect.quote,
        names=range(width),
        # Even an empty dict sends pandas down a path that is slow on thousands of columns.
        dtype=(dict.fromkeys(as_text, "str") or None) if plain else "str",
        na_values=absent if verbatim else markers,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=rows,
    )
    chunks: Iterator[Any] = itertools.chain(reader if cells else [reader], [None])
    for chunk, following in itertools.pairwise(chunks):
        yield _tidy(chunk, dialect, options, as_text, last=following is None)


def _first_lines(file: TextIO, skipped: int) -> list[str]:
    lines = list(itertools.islice(file, skipped + 12))
    while (
        lines and (COMMENT.match(lines[-1]) or not lines[-1].strip()) and (line := file.readline())
    ):
        lines.append(line)
    count = min(_SAMPLE_LINES, _SAMPLE_CHARACTERS // max(map(len, lines), default=1))
    lines += itertools.islice(file, count)
    return [line.removeprefix("\ufeff") for line in lines]


class _Uncommented(io.TextIOBase):
    """A file with its comment lines blanked. pandas' own option also cuts cells that hold #."""

    def __init__(self, start: str, rest: TextIO) -> None:
        self._start, self._rest = start, rest

    def read(self, size: int | None = -1) -> str:
        block, self._start = self._start or self._rest.read(size or -1) + self._rest.readline(), ""
        return (COMMENT.sub("", block) or "\n") if "#" in block else block


def _tidy(
    chunk: pd.DataFrame, dialect: Dialect, options: Options, as_text: set[int], *, last: bool
) -> pd.DataFrame:
    if dialect.sep == " " and (short := chunk.iloc[:, -1].isin(["", None, float("nan")])).any():
        raise InputError(
            f"Too few cells in {row_name(chunk.index, short.argmax())}, and spaces do not show "
            "which is absent. Write NA for a missing value, or set sep=."
        )
    worded = [j for j, dtype in enumerate(chunk.dtypes) if dtype == "str"]
    for j in worded:
        markers = [""] if dialect.names[j] in options.text else [*MISSING, *options.missing]
        cells = chunk[j].str.strip()
        chunk[j] = cells.mask(cells.isin(markers))
    if dialect.sep == " " and options.missing:
        chunk = chunk.mask(chunk.isin(pd.to_numeric(list(options.missing), errors="coerce")))
    chunk = _without_footer(chunk) if last and worded else chunk
    for j in worded:
        cells = chunk[j].rename(dialect.names[j])
        if cells.name in options.text:
            chunk[j] = cells.astype("category")
        else:
            cells = _plain_marks(cells, dialect.decimal, options.thousands)
            chunk[j] = cells if j in as_text else _typed(cells)
    named = [j for j, name in enumerate(dialect.names) if name]
    return chunk.take(named, axis=1).set_axis([dialect.names[j] for j in named], axis=1)


def _without_footer(chunk: pd.DataFrame) -> pd.DataFrame:
    """Drop closing totals, which would be fitted as one more row, and closing notes."""
    filled = np.flatnonzero(chunk.notna().any(axis=1))
    end, labels = len(filled), []
    for k in range(len(filled) - 1, 0, -1) if chunk.shape[1] > 1 else ():
        cells = chunk.iloc[filled[k]].dropna()
        label, above = cells.iloc[0], chunk[cells.index[0]].iloc[: filled[k]]
        if not isinstance(label, str) or (above == label).any():
            break
        summary = _SUMMARY.fullmatch(label)
        if not (summary or (len(cells) == 1 and cells.index[0] == 0 and " " in label)):
            break
        labels.append(label)
        # Below names such as "Ann Lee", a lone phrase may be one more, whose values are missing.
        if summary or not above.str.contains(" ").any():
            end = k
    for label in labels[: len(filled) - end]:
        warn(f"Left out the file's closing line, which starts with {label!r}.", DataWarning)
    return chunk.iloc[: filled[end - 1] + 1] if end < len(filled) else chunk


def _plain_marks(cells: pd.Series, decimal: str, thousands: str | None) -> pd.Series:
    """Numbers rewritten with a decimal point and no grouping; other cells as they were."""
    cells = cells.str.replace("^\u2212([0-9])", r"-\1", regex=True)
    if decimal == "," and thousands != ".":
        dotted = cells.str.fullmatch(r"[-+]?\d*\.\d+(,\d+)?")
        if dotted.any():
            first = dotted.argmax()
            raise InputError(
                f"The file has decimal commas, but column {cells.name!r} has "
                f"{cells.iloc[first]!r} in {row_name(cells.index, first)}. If dots group "
                "thousands, say so with thousands='.'; otherwise correct the cell."
            )
    if thousands:
        mark = "[ \u00a0\u202f]" if thousands == " " else re.escape(thousands)
        grouped = cells.str.fullmatch(rf"[-+]?\d{{1,3}}({mark}\d{{2,3}})*{mark}\d{{3}}([.,]\d+)?")
        cells = cells.mask(grouped, cells.str.replace(mark, "", regex=True))
    if decimal == ",":
        cells = cells.str.replace(r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True)
    return cells


def _typed(cells: pd.Series) -> pd.Series:
    present = cells.dropna()
    if not present.str.fullmatch(_PLAIN_NUMBER).all():
        return cells
    whole = len(present) == len(cells) and present.str.fullmatch(r"[-+]?\d{1,18}").all()
    return cells.astype("int64" if whole else "float64")
