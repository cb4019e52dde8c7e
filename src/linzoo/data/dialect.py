"""How a text file is laid out: its separator, its header line and its decimal mark."""

import csv
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from linzoo.errors import InputError

__all__ = ["COMMENT", "MISSING", "Dialect", "Options", "find_dialect"]

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", ".", "#N/A", "#DIV/0!")
"""Cells that mean "missing". ``None`` and ``-`` are not here, since they are often levels."""

COMMENT = re.compile(r"^ *#(?:[ #].*|[^,;|\t\n]*)$", re.M)
"""A comment line. A row that starts with a cell such as ``#N/A`` is not one."""

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "\\s+": " "}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_SNIFFED_CHARACTERS = 6_000

type _Lines = dict[int, list[str]]


@dataclass
class Options:
    """The options of `read_table`."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header: int | None = None
    sheet: str | int | None = None
    missing: Any = None
    text: Any = None

    def __post_init__(self) -> None:
        self.missing, self.text = _several(self.missing), _several(self.text)
        if self.sep is not None and len(_SEPARATORS.get(self.sep, self.sep)) != 1:
            raise InputError("sep= must be one character, 'tab' or 'space'.")
        if self.decimal not in (None, ".", ","):
            raise InputError("decimal= must be '.' or ','.")
        if self.thousands is not None and self.thousands in ("", self.decimal):
            raise InputError("thousands= must be a mark other than the decimal one.")
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise InputError("header= must be a line number from 1, or 0 for none.")


def _several(given: Any) -> tuple[str, ...]:
    single = isinstance(given, str | int | float)
    return () if given is None else tuple(map(str, [given] if single else given))


class Dialect(NamedTuple):
    """``names`` has None for empty padding columns; ``worded`` are the columns that hold words."""

    sep: str
    quote: str
    skip: int
    names: list[str | None]
    worded: set[int]
    decimal: str


def find_dialect(lines: list[str], options: Options) -> Dialect:
    """The dialect of a file that starts with these lines."""
    if any("\0" in line for line in lines):
        raise InputError("It is not plain text. If it is UTF-16, set encoding=.")
    sep, quote = _separator(lines, options)
    rows = _split(lines, sep, quote)
    markers = {*MISSING, *options.missing}
    header = _find_header(rows, lines, markers) if options.header is None else options.header
    if header and header not in rows:
        raise InputError(f"Line {header} holds no column names; change header=.")
    body = {k: row for k, row in rows.items() if k > header and not COMMENT.match(lines[k - 1])}
    if not body:
        raise InputError("The file has no rows of data.")
    names = rows[header] if header else [f"V{j + 1}" for j in range(_usual_length(body))]
    quoted = any(quote in lines[k - 1] for k in body)
    is_mark = options.sep is None and sep in (options.decimal, options.thousands)
    if is_mark and not quoted and (len(names) == 1 if header else _one_number_each(body, options)):
        # A single column has no separator, so the mark in its numbers was taken for one.
        return find_dialect(lines, replace(options, sep=";"))
    # R writes no name above its row names. Unquoted digits before a comma may be half a number.
    halves = sep == "," and not quoted and all(_NUMBER.fullmatch(r[0]) for r in body.values())
    halves &= len(names) == 1 or not any("." in lines[k - 1] for k in body)
    names = names if halves else _with_row_names(names, list(body.values()))
    cells = [
        (j, cell) for row in body.values() for j, cell in enumerate(row) if cell not in markers
    ]
    worded = {j for j, cell in cells if not _NUMBER.fullmatch(cell)}
    numbers = [cell for _, cell in cells if _NUMBER.fullmatch(cell)]
    decimal = options.decimal or _decimal_mark(numbers, sep, options.thousands)
    # A header may run over several lines, and rows of empty cells after it are data.
    skip = min(k for k in rows if k > header) - 1
    while skip > header and not lines[skip - 1].replace(quote * 2, "").strip(f"{sep} \n"):
        skip -= 1
    return Dialect(sep, quote, skip, _column_names(names, body), worded, decimal)


def _separator(lines: list[str], options: Options) -> tuple[str, str]:
    if options.sep is not None:
        return _SEPARATORS.get(options.sep, options.sep), '"'
    from clevercsv import Detector

    start = max((options.header or 1) - 1, 0)
    filled = [line for line in lines[start:] if line.strip() and not COMMENT.match(line)][:60]
    count = max(_SNIFFED_CHARACTERS // max(map(len, filled), default=1), 3)
    # Padding would otherwise pass for runs of empty cells between spaces.
    sample = "\n".join(
        re.sub(r" *([,;|\t ]) *", r"\1", line.strip(" \n")) for line in filled[:count]
    )
    found = Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "])
    if found is None:
        raise InputError("Cannot tell what separates the columns; say so with sep=.")
    return found.delimiter or ",", found.quotechar or '"'


def _split(lines: list[str], sep: str, quote: str) -> _Lines:
    """The cells of each row that has any, by the number of the line where it starts."""
    if sep == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    lines = [line.lstrip("# ") if COMMENT.match(line) else line for line in lines]
    reader = csv.reader(lines, delimiter=sep, quotechar=quote, skipinitialspace=True)
    rows, number = {}, 1
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            rows[number] = cells
        number = reader.line_num + 1
    if not rows:
        raise InputError("The file is empty.")
    return rows


def _usual_length(rows: _Lines) -> int:
    counts = Counter(map(len, rows.values()))
    return max(counts, key=lambda length: (counts[length], length))


def _find_header(rows: _Lines, lines: list[str], markers: set[str]) -> int:
    """The fullest line above the first row of numbers; titles and notes fill fewer cells."""
    filled = {k: sum(cell not in markers for cell in row) for k, row in rows.items()}
    plain = {k: row for k, row in rows.items() if not COMMENT.match(lines[k - 1])} or rows
    length, widest = _usual_length(plain), max(filled[k] for k in list(plain)[len(plain) // 2 :])
    above = []
    for k, row in rows.items():
        if 2 * filled[k] < widest or (k not in plain and len(row) != length):
            continue
        if k in plain and len(row) == length and any(map(_NUMBER.fullmatch, row)):
            break
        above.append(k)
    if not above:
        raise InputError(
            "No line of column names was found above the numbers. Give its line number with "
            "header=, or 0 if there is none; check sep= too."
        )

    def fitness(k: int) -> tuple[Any, ...]:
        remark, touches_next = lines[k - 1].startswith("#"), k + 1 in rows
        return k in plain, -abs(filled[k] - length), not remark, touches_next

    return max(above, key=fitness)


def _one_number_each(rows: _Lines, options: Options) -> bool:
    """Whether each row's cells could be the pieces of a single number."""
    later = r"(\d{3}( \d{3})*([.,]\d+)?)?" if options.thousands else r"\d*"
    return all(re.fullmatch(later, " ".join(row[1:])) for row in rows.values())


def _with_row_names(header: list[str], rows: list[list[str]]) -> list[str]:
    longer = all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
    return ["", *header] if longer and len({row[0] for row in rows}) == len(rows) else header


def _column_names(header: list[str], body: _Lines) -> list[str | None]:
    rows = list(body.values())
    for number, row in body.items():
        if any(row[len(header) :]):
            raise InputError(
                f"Line {number} has {len(row)} cells, but the header has {len(header)}. Quote "
                "cells that hold the separator, or set sep= or header=."
                + " If it is one number, say how with decimal= or thousands=."
                * (len(header) == 1)
            )
    used = {j for row in rows for j, cell in enumerate(row) if cell}
    header = header + [""] * (max(map(len, rows)) - len(header))
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in header]
    return [name or (f"Unnamed: {j}" if j in used else None) for j, name in enumerate(names)]


def _decimal_mark(numbers: list[str], sep: str, thousands: str | None) -> str:
    """A comma only if some cell can mean nothing else; "1,234" stays text, to be asked about."""
    if thousands in (".", ","):
        return "," if thousands == "." else "."

    def proves(mark: str) -> bool:
        grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([.,]\d+)?")
        return any(cell.count(mark) == 1 and not grouped.fullmatch(cell) for cell in numbers)

    if proves("."):
        return "."
    if proves(","):
        return ","
    dotted = [cell for cell in numbers if cell.count(".") == 1]
    if sep == ";" and dotted:
        raise InputError(
            f"In a file with semicolons, the dot in {dotted[0]} may mark decimals or thousands. "
            "Say which with decimal='.' or thousands='.'."
        )
    return "."
