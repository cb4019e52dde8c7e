"""What the cells of one column hold: numbers, the levels of a factor, or dates."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.data.quoting import quote
from linzoo.data.tables import row_name
from linzoo.errors import InputError

__all__ = ["as_levels", "as_numbers", "content", "is_numeric", "level_name", "sorted_levels"]

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)", re.I | re.A)
# Amounts such as "$1,200", "3,5" or "12 %" are numbers to their author, so never levels.
_AMOUNT = re.compile(r"[-+\u2212(]?[$€£¥]? ?-?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)? ?[%$€£¥]?[-)]?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){{1,2}}|\d\d?:\d\d(:\d\d)?"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T].*)?",
    re.I,
)
_TRUTH = {"true": 1.0, "false": 0.0}


def is_numeric(dtype: Any) -> bool:
    """Whether the type alone says that a column holds real numbers or booleans."""
    return dtype.kind in "fiub"


def level_name(value: Any) -> str:
    """One spelling for a level, whether it arrives as 4, 4.0 or " 4"."""
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, Real | Decimal) and abs(float(value)) < 1e15 and float(value) % 1 == 0:
        return str(int(float(value)))
    return unicodedata.normalize("NFC", str(value).strip())


def as_levels(column: pd.Series) -> pd.Categorical:
    """The column as levels named by text. Padding is ignored, and a blank is missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        try:
            codes, values = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise InputError(
                f"Column {column.name!r} holds lists or records; leave it out of the formula."
            ) from None
    names = [level_name(value) for value in values.tolist()]
    levels = [name for name in dict.fromkeys(names) if name]
    place = {name: code for code, name in enumerate(levels)}
    recoded = np.array([*(place.get(name, -1) for name in names), -1])[codes]
    # "Ordered" records that the user chose this order, and with it the reference level.
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    return pd.Categorical.from_codes(recoded, pd.Index(levels, dtype=object), ordered=declared)


def sorted_levels(levels: Iterable[str]) -> list[str]:
    """Numbers in numerical order, then text in alphabetical order."""
    return sorted(levels, key=lambda name: (np.nan_to_num(_number(name), nan=np.inf), name))


def content(column: pd.Series) -> str:
    """What most of a column holds: "numbers", "levels" or "dates"."""
    if is_numeric(column.dtype) or column.dtype.kind == "c":
        return "numbers"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "levels"
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return "dates"
    counts = as_levels(column).value_counts().nlargest(2_000)

    def mostly(*patterns: re.Pattern[str]) -> bool:
        matched = [any(pattern.fullmatch(name) for pattern in patterns) for name in counts.index]
        # Distinct values count too: a numeric column may be "n.d." in most of its rows.
        return 2 * counts[matched].sum() >= counts.sum() or 3 * sum(matched) > 2 * len(matched)

    if all(name.casefold() in _TRUTH for name in counts.index):
        return "numbers"
    if mostly(_DATE):
        return "dates"
    return "numbers" if mostly(_NUMBER, _AMOUNT) else "levels"


def as_numbers(column: pd.Series) -> Floats:
    """The column as floats, NaN where missing. A cell that is no number is an error."""
    if is_numeric(column.dtype):
        return column.to_numpy(dtype=float, na_value=np.nan)
    levels = as_levels(column)
    names = levels.categories
    numbers = np.array([*(_number(name) for name in names), np.nan])[levels.codes]
    if not all(name.casefold() in _TRUTH for name in names):
        unread = np.array([*(not _NUMBER.fullmatch(name) for name in names), False])[levels.codes]
        if unread.any():
            raise _not_a_number(column, int(np.argmax(unread)))
    return numbers


def _number(text: str) -> float:
    return float(text) if _NUMBER.fullmatch(text) else _TRUTH.get(text.casefold(), np.nan)


def _not_a_number(column: pd.Series, position: int) -> InputError:
    cell = level_name(column.iloc[position])
    where = f"{row_name(column.index, position)} has {cell!r}"
    if content(column) == "levels":
        return InputError(
            f"Column {column.name!r} should hold numbers, but holds categories: {where}. A "
            "response, a weight and a column in a curve or in arithmetic must be numeric. Choose "
            "another column, or code this one as numbers. For a factor, write "
            f"C({quote(str(column.name))})."
        )
    if _AMOUNT.fullmatch(cell):
        remedy = (
            "Write plain numbers, or say how the file writes them with decimal= and thousands= "
            "when it is read"
        )
    else:
        remedy = f"Correct it, or if it means missing, read the file with missing={cell!r}"
    return InputError(
        f"Column {column.name!r} should hold numbers, but {where}. {remedy}. "
        f"To use a predictor as a factor, write C({quote(str(column.name))})."
    )
