"""Designs from a formula and a table, or from arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.reduction import reduce_rows
from linzoo.data.assembly import assemble, require_variation
from linzoo.data.columns import Columns
from linzoo.data.design import Design, Rows
from linzoo.data.encoder import TableEncoder
from linzoo.data.layout import lay_out
from linzoo.data.plan import Plan, make_plan, plain_plan
from linzoo.data.streaming import from_chunks
from linzoo.data.tables import array_table, as_column, as_table, is_table
from linzoo.errors import InputError

__all__ = ["from_arrays", "from_formula"]

MAX_CELLS = 1_000_000_000
"""The largest X (8 GB) that a formula may make out of a smaller table."""


def from_formula(formula: str, data: Any, *, weights: Any = None, sigma: Any = None) -> Design:
    """The design of a formula such as ``"y ~ x * g"``.

    Parameters
    ----------
    data
        A pandas or Polars DataFrame, or a dict of columns. A path, an iterable of DataFrames or
        a Dask DataFrame is reduced a chunk at a time, and its rows are not kept.
    weights, sigma : str or array, optional
        Precisions and per-row errors: a row's variance is sigma2 * sigma^2 / weight.
    """
    if not is_table(data):
        return from_chunks(formula, data, weights, sigma)
    table = as_table(data)
    plan = make_plan(formula, table, weights, sigma)
    columns = plan.columns(table)
    columns.losses.require_rows()
    bases, intercept = plan.bases(columns), plan.formula.intercept
    layout = lay_out(plan.formula.terms, bases, intercept)
    if len(layout) * len(columns) > max(MAX_CELLS, table.size):
        raise InputError(
            f"The formula makes {len(layout):,} columns of {len(columns):,} rows, which is more "
            f"than {MAX_CELLS:,} numbers. Use fewer terms, or pass the data in chunks."
        )
    return _from_rows(plan, TableEncoder(layout, intercept, bases, plan.factors), columns)


def from_arrays(
    X: Any,
    y: Any,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    *,
    weights: Any = None,
    sigma: Any = None,
) -> Design:
    """The design of a numeric X, which has no column of ones, with one term for each column.

    ``names`` default to those of X if it is a table, and otherwise to x1, x2, ...
    """
    labelled = is_table(X) or isinstance(X, pd.Series)
    table = as_table(X) if is_table(X) else array_table(X)
    header = list(map(str, table.columns.tolist()))
    if names is None and header != [str(j) for j in range(len(header))]:
        names = header
    if not labelled and isinstance(y, pd.Series | pd.DataFrame) and len(y) == len(table):
        table = table.set_axis(y.index)
    label = getattr(y, "name", None)
    plan = plain_plan(names, len(header), label, intercept)._replace(weights=weights, sigma=sigma)
    response, *predictors = plan.variables
    table = table.set_axis(predictors, axis=1)
    target = as_column(y, table, "y").rename(response)
    columns = plan.columns(pd.concat([table, target], axis=1))
    columns.losses.require_rows()
    layout = lay_out(plan.formula.terms, {}, plan.formula.intercept)
    headers = tuple(header) if labelled and header != predictors else ()
    encoder = TableEncoder(layout, bool(intercept), positional=tuple(predictors), headers=headers)
    return _from_rows(plan, encoder, columns)


def _from_rows(plan: Plan, encoder: TableEncoder, columns: Columns) -> Design:
    y = plan.response(columns)
    require_variation(plan.formula.response, float(y.min()), float(y.max()))
    rows = Rows(encoder.encode(columns), y, columns.weights, columns.labels.copy(deep=True))
    # Overflow is reported afterwards, with the column's name.
    with np.errstate(over="ignore", invalid="ignore"):
        reduction = reduce_rows(rows.X, y, rows.weights, intercept=encoder.intercept)
    return assemble(plan, encoder, reduction, rows, columns.losses)
