"""Which columns ``.`` should pass over, because they label rows rather than describe them."""

import re

import numpy as np
import pandas as pd

from linzoo.data.cells import as_levels, as_numbers, content, is_numeric
from linzoo.errors import InputError

__all__ = ["EMPTY", "unusable_columns"]

EMPTY = "it is empty"

_IDENTIFIER = re.compile(
    r"(?i:unnamed: \d+|index|idx|rows?|rownames?|obs|no\.?|nr\.?|#|(.*[\s_.-])?id|id[\s_.-].*"
    r"|(row|case|serial|record|subject|patient)[\s_.-]?(id|no\.?|number)?)|.*[a-z]I[dD]|"
)
_DATED = re.compile(r"(.*[\s_.-])?(date|datetime|timestamp)", re.I)
_GLANCE = 32  # Rows that clear nearly every numeric column, so that wide tables stay cheap.
_FEWEST_NUMBERED = 10  # In fewer rows, 1, 2, 3, ... is as likely to be a measurement.


def unusable_columns(table: pd.DataFrame, names: list[str]) -> dict[str, str]:
    """The reason to leave out each of these columns that has one."""
    wanted, header = set(names), table.columns.tolist()
    numeric: list[int] = []
    doubtful: list[int] = []
    for position, dtype in enumerate(table.dtypes.tolist()):
        if header[position] in wanted:
            (numeric if is_numeric(dtype) else doubtful).append(position)
    head = table.iloc[:_GLANCE].take(numeric, axis=1).to_numpy(dtype=float)
    whole = np.flatnonzero(((head == np.rint(head)) | np.isnan(head)).all(axis=0))
    ordered = np.sort(head[:, whole], axis=0)
    distinct = whole[~(ordered[1:] == ordered[:-1]).any(axis=0)]
    doubtful += [numeric[column] for column in distinct]  # An empty column is among them.
    doubtful += [position for position in numeric if _is_label(header[position])]
    reasons = {header[j]: _reason(table.iloc[:, j], len(names) == 1) for j in sorted(set(doubtful))}
    return {name: reason for name, reason in reasons.items() if reason}


def _is_label(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name) or _DATED.fullmatch(name))


def _reason(column: pd.Series, alone: bool) -> str | None:
    if column.isna().all():
        return EMPTY
    try:
        kind = content(column)
    except InputError:
        return "it holds lists or records"
    if kind == "dates":
        return "it holds dates or times"
    if kind == "levels":
        levels = as_levels(column).remove_unused_categories()
        count = len(levels.categories)
        too_many = count > 2 and 2 * count > (levels.codes >= 0).sum()
        return "it holds names or free text" if too_many else None
    try:
        return _numbering(as_numbers(column), str(column.name), alone)
    except InputError:
        # The stray cell is named later, unless the formula removes this column.
        return None


def _numbering(values: np.ndarray, name: str, alone: bool) -> str | None:
    """The verdict ignores the order of the rows, as the fit does."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return EMPTY
    if _DATED.fullmatch(name):
        return "it is named as a date"
    if not (values == np.rint(values)).all():
        return None
    distinct = bool((values[1:] > values[:-1]).all())
    counts_rows = distinct and values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    grouping = name.casefold().endswith("id") and len(np.unique(values)) > 2
    if _IDENTIFIER.fullmatch(name) and (distinct or grouping):
        return "it numbers the rows" if counts_rows else "it is an identifier"
    if counts_rows and len(values) >= _FEWEST_NUMBERED and not alone:
        return "it numbers the rows"
    return None
