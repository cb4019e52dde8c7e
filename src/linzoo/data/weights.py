"""Weights and per-row errors, combined into precisions."""

from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.data.cells import as_numbers
from linzoo.data.tables import as_column, positions, row_name
from linzoo.errors import InputError

__all__ = ["origin", "precisions"]


def origin(given: Any) -> str | bool | None:
    """The column that gave weights or errors; True if an array did."""
    return given if given is None or isinstance(given, str) else True


def precisions(table: pd.DataFrame, weights: Any, sigma: Any) -> Floats | None:
    """weights / sigma^2 for each row, NaN where either is missing; None if neither is given."""
    if weights is None and sigma is None:
        return None
    result = np.ones(len(table))
    if weights is not None:
        values = _values(table, weights, "weights")
        _refuse((values < 0) | np.isinf(values), values, table, weights, "weights", "0 or more")
        result *= values
    if sigma is not None:
        values = _values(table, sigma, "sigma")
        wrong = ((values < 1e-100) | (values > 1e100)) & (result != 0)
        _refuse(wrong, values, table, sigma, "sigma", "positive (from 1e-100 to 1e100)")
        np.divide(result, values**2, out=result, where=result != 0)
    return result


def _values(table: pd.DataFrame, given: Any, option: str) -> Floats:
    if isinstance(given, str):
        return as_numbers(table.iloc[:, positions(table, [given])[0]])
    return as_numbers(as_column(given, table, option))


def _refuse(
    wrong: Any, values: Floats, table: pd.DataFrame, given: Any, option: str, rule: str
) -> None:
    if wrong.any():
        first = np.argmax(wrong)
        source = f" (column {given!r})" if isinstance(given, str) else ""
        raise InputError(
            f"{option}{source} must be finite and {rule}, but {row_name(table.index, first)} "
            f"has {values[first]:g}. Correct or remove that row."
        )
