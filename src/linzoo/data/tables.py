"""The kinds of table that users hold, as one kind: a DataFrame with text for column names."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from linzoo.errors import InputError, suggest

__all__ = ["array_table", "as_column", "as_table", "is_table", "positions", "row_name"]

# A table read from a file holds each column apart, and pandas then pays for each in every
# operation. A copy gathers them.
_WIDE = 500
_SMALL = 20_000_000


def is_table(data: Any) -> bool:
    """Whether ``data`` is a table held in memory."""
    named_array = isinstance(data, np.ndarray) and data.dtype.names is not None
    return isinstance(data, pd.DataFrame | Mapping) or named_array or hasattr(data, "to_pandas")


def as_table(data: Any) -> pd.DataFrame:
    """A pandas, Polars or Arrow table, or a dict of columns, as a DataFrame. Nothing is changed."""
    if not is_table(data):
        raise InputError(
            f"Expected a DataFrame or a dict of columns, not {type(data).__name__}. "
            "Read a file with read_table; fit plain arrays with from_arrays."
        )
    if not isinstance(data, pd.DataFrame):
        data = _convert(data)
    if data.shape[1] > _WIDE and data.size <= _SMALL:
        data = data.copy()
    if data.columns.inferred_type != "string":
        data = data.set_axis([str(name) for name in data.columns], axis=1)
    return data


def _convert(data: Any) -> pd.DataFrame:
    try:
        if isinstance(data, Mapping):
            one_row = all(np.isscalar(value) for value in data.values())
            return pd.DataFrame([data] if one_row and data else dict(data), copy=False)
        return pd.DataFrame(data if isinstance(data, np.ndarray) else data.to_pandas())
    except (ValueError, TypeError) as error:
        raise InputError(f"The data must be columns of one length: {error}.") from None


def positions(table: pd.DataFrame, names: Iterable[str]) -> list[int]:
    """Where each named column is, refusing names that are absent or repeated."""
    header = table.columns.tolist()
    where = {name: position for position, name in enumerate(header)}
    repeated = (
        set() if len(where) == len(header) else set(table.columns[table.columns.duplicated()])
    )
    found = []
    for name in names:
        if name not in where:
            raise InputError(f"The data have no column {name!r}. {suggest(name, header)}".strip())
        if name in repeated:
            raise InputError(f"More than one column is called {name!r}; rename all but one.")
        found.append(where[name])
    return found


def as_column(values: Any, table: pd.DataFrame, name: str) -> pd.Series:
    """A number, array or Series that was given beside ``table``, as a column on its index."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series) and len(values) == len(table):
        if not values.index.equals(table.index):
            raise InputError(
                f"The index of {name} differs from that of the data, so their rows may not "
                "match. Reindex it, or pass its .to_numpy() to match rows by position."
            )
        return values.rename(name)
    try:
        array = _as_array(values)
    except ValueError:
        raise InputError(f"{name} must be a flat array of numbers.") from None
    if array.shape not in ((), (len(table),), (len(table), 1)):
        raise InputError(
            f"{name} has shape {array.shape}, but needs one value for each of {len(table)} rows."
        )
    return pd.Series(np.broadcast_to(array.ravel(), len(table)), table.index, name=name)


def _as_array(values: Any) -> np.ndarray:
    """np.asarray would expose whatever lies under a masked array's mask."""
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(float), np.nan)
    return np.asarray(values)


def row_name(labels: pd.Index, position: Any) -> str:
    """A row as messages name it: by its label in the index."""
    label = labels[int(position)]
    return f"row {label!r}" if isinstance(label, str) else f"row {label}"


def array_table(X: Any) -> pd.DataFrame:
    """A matrix, or a vector taken as one column, as a DataFrame with numbered columns."""
    if isinstance(X, pd.Series):
        return X.to_frame()
    try:
        X = X.toarray() if hasattr(X, "toarray") else X
        array = _as_array(X)
    except ValueError:
        raise InputError("X must be an array of numbers whose rows have one length.") from None
    if array.ndim not in (1, 2):
        raise InputError(f"X has shape {array.shape}, but must be (rows, columns).")
    return pd.DataFrame(array, copy=False)
