"""Tables from files, as people save them."""

import csv
import gzip
import io
import os
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from linzoo.data import datasets
from linzoo.data.delimited import read_delimited
from linzoo.data.dialect import Options
from linzoo.errors import InputError, suggest

__all__ = ["FileChunks", "read_chunks", "read_table"]

_CHUNK_CELLS = 2_000_000
_SNIFFED_BYTES = 1 << 20
# Among all code pages, a lone "°" or "é" is as often taken for Cyrillic or Baltic.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_PARQUET = (".parquet", ".pq", ".parq")
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".ods", ".json", ".sav", ".dta", ".rds", ".feather", ".zip", ".xz", ".bz2")
_DAMAGED = (OSError, EOFError, ValueError, LookupError, SyntaxError, zipfile.BadZipFile, zlib.error)

type Source = str | os.PathLike[str]


def read_table(
    source: Source,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    header: int | None = None,
    sheet: str | int | None = None,
    missing: str | Iterable[str] | None = None,
    text: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read delimited or space-padded text (gzipped or not), an xlsx workbook or Parquet.

    The layout is detected. Where a file can be read in two ways, the error names the option that
    settles it.

    Parameters
    ----------
    source : path, "-" for text on standard input, or "example:NAME"
    sep : one character, "tab", or "space" for any run of blanks
    decimal, thousands : the marks in numbers
    encoding : needed for anything but UTF-8, UTF-16 with a byte-order mark, and Windows-1252
    header : the line of the column names, counted from 1; 0 for none, which names them V1, V2, ...
    sheet : a workbook's sheet, by name or counted from 1
    missing : cells that mean "missing", besides blanks, NA, N/A, NaN, NULL, ``?`` and ``.``
    text : columns to keep as written, as factors: codes such as 007, or NA for Namibia
    """
    options = Options(sep, decimal, thousands, encoding, header, sheet, missing, text)
    (table,) = _read(source, options, None)
    return table


class FileChunks:
    """A file as an iterable of DataFrames. Each pass reads it again."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._options = source, options
        self.is_columnar = Path(source).suffix.lower() in _PARQUET

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self.only(None)

    def estimated_bytes(self) -> int:
        """Roughly what the whole table would take in memory."""
        path = Path(self._source).expanduser()
        with _blamed(os.fspath(self._source)):
            if not self.is_columnar:
                return path.stat().st_size * (3 if path.suffix.lower() == ".gz" else 1)
            from pyarrow import parquet

            shape = parquet.read_metadata(path)
            return 8 * shape.num_rows * shape.num_columns

    def only(self, columns: Sequence[str] | None) -> Iterator[pd.DataFrame]:
        """The chunks, leaving other columns unread where the format allows it."""
        return _read(self._source, self._options, _CHUNK_CELLS, columns)


def read_chunks(source: Source, **options: Any) -> FileChunks:
    """A file too large for memory, to pass as a model's data. Takes `read_table`'s options."""
    return FileChunks(source, Options(**options))


def _read(
    source: Source, options: Options, cells: int | None, columns: Sequence[str] | None = None
) -> Iterator[pd.DataFrame]:
    name = os.fspath(source)
    suffix = Path(name).suffix.lower()
    with _blamed(name):
        if name.startswith("example:"):
            yield _without_markers(datasets.load(name.removeprefix("example:")), options)
        elif suffix in _UNREAD:
            raise InputError(f"{suffix} files are not read; save it as CSV, xlsx or Parquet.")
        elif suffix in _PARQUET:
            chunks = _parquet(Path(name).expanduser(), cells, columns)
            yield from (_without_markers(chunk, options) for chunk in chunks)
        elif suffix in _WORKBOOKS:
            sheet = io.StringIO(_as_csv(_sheet(name, options.sheet), options))
            yield from read_delimited(sheet, replace(options, sep=","), None)
        else:
            with _open_text(name, options.encoding, whole=cells is None) as file:
                yield from read_delimited(file, options, cells)


def _without_markers(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Apply ``missing`` to a table whose cells have types already."""
    if not options.missing:
        return table
    numbers = pd.to_numeric(pd.Series(options.missing), errors="coerce").dropna()
    return table.mask(table.isin([*options.missing, *numbers]))


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    name = "standard input" if name == "-" else name
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {name}. {error}") from None
    except FileNotFoundError:
        raise InputError(f"There is no file {name}. Check the path.") from None
    except UnicodeError as error:
        raise InputError(
            f"Cannot decode {name} ({error}). Name its encoding with encoding=."
        ) from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(
            f"Cannot read {name}: {str(error).rpartition('error: ')[2].strip()}. Mend that line's "
            "quotes or cells, or set sep= or header=."
        ) from None
    except _DAMAGED as error:
        raise InputError(f"Cannot read {name}: {error}") from None


@contextmanager
def _open_text(name: str, encoding: str | None, *, whole: bool) -> Iterator[io.TextIOWrapper]:
    with _open_bytes(name) as file:
        if name == "-" or whole:
            start = file.read()
            file = io.BytesIO(start)
        else:
            start = file.read(_SNIFFED_BYTES)
            # Cut at a line end and an even length, so that no character is split.
            start = start[: (start.rfind(b"\n") + 1) // 2 * 2 or None]
            file.seek(0)
        with io.TextIOWrapper(file, encoding or _encoding(start)) as text:
            yield text


def _open_bytes(name: str) -> Any:
    if name == "-":
        return nullcontext(sys.stdin.buffer)
    path = Path(name).expanduser()
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if best is None:
        raise UnicodeError("it is not UTF-8, UTF-16 or Windows-1252 text")
    return best.encoding


def _as_csv(sheet: pd.DataFrame, options: Options) -> str:
    """A sheet as text, so that titles, gaps and markers are handled as in any other file."""
    if options.decimal == "," or options.thousands == ".":
        # The options describe numbers typed as text; true numbers must be written to match.
        sheet = sheet.map(lambda v: repr(v).replace(".", ",") if isinstance(v, float) else v)
    return sheet.to_csv(header=False, index=False, lineterminator="\n")


def _sheet(name: str, sheet: str | int | None) -> pd.DataFrame:
    with warnings.catch_warnings():
        # openpyxl remarks on styles and validation rules, which do not affect the values.
        warnings.filterwarnings("ignore", module="openpyxl")
        sheets = pd.read_excel(
            name, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    if sheet is None:
        tables = [title for title, cells in sheets.items() if min(cells.shape) > 1] or [*sheets][:1]
        if len(tables) > 1:
            raise InputError(f"It has the sheets {tables}; choose one with sheet=.")
        sheet = tables[0]
    known = {str(k): cells for k, cells in enumerate(sheets.values(), 1)} | sheets
    if str(sheet) not in known:
        raise InputError(f"It has no sheet {sheet!r}. {suggest(str(sheet), sheets)}")
    return known[str(sheet)]


def _parquet(path: Path, cells: int | None, columns: Sequence[str] | None) -> Iterator[Any]:
    if cells is None:
        yield _with_named_index(pd.read_parquet(path))
        return
    from pyarrow import parquet

    start = 0
    with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        rows = max(cells // max(len(columns or file.schema_arrow), 1), 1)
        # pandas stores an evenly spaced index as a description, which a batch does not follow.
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        spaced = next((index for index in indexes if isinstance(index, dict)), None)
        for batch in _read_ahead(file.iter_batches(rows, columns=columns)):
            chunk = batch.to_pandas(split_blocks=True)
            if spaced and spaced["name"] is not None:
                values = spaced["start"] + spaced["step"] * pd.RangeIndex(start, start + len(chunk))
                chunk = chunk.set_axis(values.rename(spaced["name"]))
            chunk = _with_named_index(chunk)
            yield chunk.set_axis(pd.RangeIndex(start, start := start + len(chunk)))


def _with_named_index(table: pd.DataFrame) -> pd.DataFrame:
    """A named index, such as site or year, is data like any other column."""
    named = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(named) if named else table


def _read_ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """Decode the next batch while the caller reduces this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
