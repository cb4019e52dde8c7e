"""The data along one of the user's columns, with the others held still."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.data import Design, Rows
from linzoo.data.cells import as_numbers
from linzoo.errors import InputError, suggest
from linzoo.models.linear import LinearModel
from linzoo.reports.observations import fitted
from linzoo.reports.parameters import leading
from linzoo.results import Fit

__all__ = ["Slice", "matching_rows", "slice_along"]

_MOST_LEVELS, _MOST_GROUPS = 30, 8


class Slice(NamedTuple):
    """In ``table`` only ``x`` and ``by`` vary. ``y`` is the fit there, plus each row's residual."""

    x: str
    by: str | None
    table: pd.DataFrame
    y: pd.Series


def slice_along(
    fit: Fit, rows: Rows, x: str | None, by: str | None, at: Mapping[str, Any], data: Any
) -> Slice:
    """The options are those of `linzoo.plot.bands`."""
    design = fit.model.design
    table = _recovered(design, rows.X) if data is None else matching_rows(design, rows, data)
    x, by = _choose_columns(fit, table, x, by)
    held = _hold(design, table, [x] if by is None else [x, by], at)
    y = rows.y - fitted(fit, rows.X) + fitted(fit, design.encoder.matrix(held))
    return Slice(x, by, held, pd.Series(y))


def _recovered(design: Design, X: Floats) -> pd.DataFrame:
    """The user's columns behind these design rows, where each is a term of its own."""
    place, levels = {name: j for j, name in enumerate(design.names)}, design.encoder.levels
    variables = design.encoder.variables
    numeric = [name for name in variables if name not in levels]
    for name in numeric:
        if name not in place:
            raise _not_kept(name)
    table = pd.DataFrame(X[:, [place[name] for name in numeric]], columns=numeric)
    factors = {name: _levels_of(design, name, X) for name in variables if name in levels}
    return pd.concat([table, pd.DataFrame(factors, index=table.index)], axis=1)


def _levels_of(design: Design, name: str, X: Floats) -> Any:
    """Each row's level: the one that is coded as that row is, whatever the contrasts."""
    levels = np.array(design.encoder.levels[name])
    for term in design.terms:
        if name in term.name and (own := design.encoder.select(term.columns)).variables == [name]:
            codes = own.matrix(pd.DataFrame({name: levels}))[:, -len(term.columns) :]
            distance = (codes**2).sum(axis=1) - 2 * X[:, term.columns] @ codes.T
            return levels[distance.argmin(axis=1)]
    raise _not_kept(name)


def _not_kept(name: str) -> InputError:
    return InputError(
        f"The fit keeps {name!r} only as it was transformed. Pass the fitted table as data= "
        "(to linzoo report, as --data)."
    )


def _factors(design: Design) -> list[str]:
    """The columns with levels, and those of text that is only compared, as in ``I(g == 'a')``."""
    return sorted({*design.encoder.levels, *design.encoder.factors})


def matching_rows(design: Design, rows: Rows, data: Any) -> pd.DataFrame:
    """The user's columns for these rows, found by their labels."""
    table = design.encoder.table(data)
    if table.index.is_unique:
        places = table.index.get_indexer(rows.labels)
    else:
        places = np.flatnonzero(table.index.isin(rows.labels))
    found = len(places) == len(rows.y) and places.min() >= 0
    rounding = 1e-12 * abs(rows.X).max(axis=0)
    if not found or not np.allclose(
        design.encoder.matrix(table.iloc[places]), rows.X, atol=rounding
    ):
        raise InputError("data must be the table that was fitted, with a unique label on each row.")
    table = table.iloc[places][design.encoder.variables].reset_index(drop=True)
    for name in table.columns.difference(_factors(design)):
        table[name] = as_numbers(table[name])
    return table


def _choose_columns(
    fit: Fit, table: pd.DataFrame, x: str | None, by: str | None
) -> tuple[str, str | None]:
    if table.columns.empty:
        raise InputError("The model has no column to plot against. See plot.predictive_check.")
    levels = fit.model.design.encoder.levels
    factors = _factors(fit.model.design)
    if x is None:
        ranked = [*_leading_columns(fit), *table.columns[:50]]
        x = min(ranked, key=lambda name: name in factors or table[name].nunique() <= 2)
    for name in (x,) if by is None else (x, by):
        _require_column(table, name)
    if x in factors and x not in levels:
        raise InputError(f"{x!r} is text that the formula only compares. Plot another column as x.")
    if len(levels.get(x, ())) > _MOST_LEVELS:
        raise InputError(f"{x!r} has more than {_MOST_LEVELS} levels. Choose another column as x.")
    if by is None and table.shape[1] == 2:
        other = table.columns.drop(x)[0]
        return x, other if table[other].nunique() <= 3 else None
    if by is not None and (by == x or table[by].nunique() > _MOST_GROUPS):
        raise InputError(
            f"by={by!r} must be another column than x, with at most {_MOST_GROUPS} values. To hold "
            "a column at one value, use at=."
        )
    return x, by


def _leading_columns(fit: Fit) -> list[str]:
    """The user's columns behind the leading coefficients, as x is behind ``log(x)``."""
    if not isinstance(fit.model, LinearModel):
        return []
    design = fit.model.design
    return design.encoder.select([design.names.index(name) for name in leading(fit, 10)]).variables


def _require_column(table: pd.DataFrame, name: str) -> None:
    if name not in table:
        raise InputError(f"The model uses no column {name!r}. {suggest(name, table.columns)}")


def _hold(
    design: Design, table: pd.DataFrame, free: list[str], at: Mapping[str, Any]
) -> pd.DataFrame:
    """The table with every column but the free ones at a typical value, or at the user's."""
    for name in at:
        _require_column(table, name)
        if name in free:
            raise InputError(f"{name!r} varies in this plot, so leave it out of at=.")
    factors = [name for name in _factors(design) if name in table]
    numbers = table.drop(columns=factors)
    # The lower median is a value that occurs, which matters for a column of zeros and ones.
    medians = np.quantile(numbers.to_numpy(float), 0.5, axis=0, method="lower")
    held = pd.DataFrame(np.tile(medians, (len(table), 1)), columns=numbers.columns)
    typical = {name: table[name].mode().iloc[0] for name in factors}
    for name, values in {**typical, **at, **table[free]}.items():
        held[name] = values
    return held
