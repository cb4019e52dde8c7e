"""Rows of a table to rows of X, in fitting and in prediction alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Bools, Floats
from linzoo.data.bases import Basis
from linzoo.data.columns import Columns
from linzoo.data.expressions import Expression, Factor, columns_of
from linzoo.data.formula import write_formula
from linzoo.data.layout import Column, Part, term_name
from linzoo.data.tables import array_table, as_table, is_table
from linzoo.errors import DataWarning, InputError, warn

__all__ = ["Alias", "TableEncoder"]


class Alias(NamedTuple):
    """A column left out because, in the fitted rows, it was these multiples of other columns.

    ``size`` is its root mean square there, against which a difference may be rounding error.
    """

    column: Column
    shares: dict[str, float]
    size: float = 0.0


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """The recipe for each column of X.

    Attributes
    ----------
    columns : sequence of Column
        Those after the intercept.
    bases : dict
        For every factor but plain numeric columns.
    factors : frozenset of str
        The data's columns that hold levels.
    positional : tuple of str
        After a fit on arrays, the name of each column of the array.
    headers : tuple of str
        What those columns were called, if they came in a table and were renamed.
    aliased : tuple of Alias
        The fit says nothing about a new row that breaks one of these.
    """

    columns: Sequence[Column]
    intercept: bool
    bases: dict[Factor, Basis] = field(default_factory=dict)
    factors: frozenset[str] = frozenset()
    positional: tuple[str, ...] | None = None
    headers: tuple[str, ...] = ()
    aliased: tuple[Alias, ...] = ()

    @property
    def names(self) -> list[str]:
        """One for each column of X."""
        return ["Intercept"] * self.intercept + [column.name for column in self.columns]

    @cached_property
    def places(self) -> dict[str, int]:
        """The place in X of each column, by name."""
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def variables(self) -> list[str]:
        """The data's columns that new rows must have."""
        terms = dict.fromkeys(column.term for column in self.columns)
        return list(dict.fromkeys(v for term in terms for f in term for v in columns_of(f)))

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of each of the data's columns that is used as a factor."""
        found = {getattr(f, "whole_column", f): b for f, b in self.bases.items() if b.categorical}
        return {name: basis.fields for name, basis in found.items() if isinstance(name, str)}

    def table(self, new: Any) -> pd.DataFrame:
        if self.positional is None:
            return as_table(new.to_frame() if isinstance(new, pd.Series) else new)
        labelled = isinstance(new, pd.Series) and new.index.inferred_type == "string"
        if labelled and len(self.positional) > 1:
            new = new.to_dict()
        if is_table(new):
            table = as_table(new)
            renamed = self.headers and tuple(table.columns) == self.headers
            return table.set_axis(self.positional, axis=1) if renamed else table
        table = array_table(new)
        if np.ndim(new) == 1 and len(self.positional) > 1 and len(table) == len(self.positional):
            table = table.T
        for names in (self.positional, self.variables):
            if table.shape[1] == len(names):
                return table.set_axis(names, axis=1)
        raise InputError(
            f"The new data have {table.shape[1]} columns, but X had {len(self.positional)}. "
            "Give the same columns in the same order, with no column of ones."
        )

    def matrix(self, table: pd.DataFrame) -> Floats:
        columns = Columns(table, self.variables, self.factors)
        known = self.encode(columns)
        known[self._undetermined(known, columns)] = np.nan
        if len(columns) == len(table):
            return known
        X = np.full((len(table), self.intercept + len(self.columns)), np.nan, order="F")
        X[columns.complete] = known
        return X

    def _undetermined(self, X: Floats, data: Columns) -> Bools:
        """The rows whose mean would depend on which columns happened to be left out."""
        broken, actual = np.zeros(len(X), dtype=bool), np.empty(len(X))
        values: dict[Factor, Any] = {}
        for column, shares, size in self.aliased if len(X) else ():
            self._multiply(actual, column, data, values)
            parts = X[:, [self.places[name] for name in shares]] * list(shares.values())
            differs = abs(actual - parts.sum(axis=1)) > 1e-9 * (size + abs(parts).sum(axis=1))
            if (differs & ~broken).any():
                warn(
                    f"The fitted rows do not determine {term_name(column.term)} for some of the "
                    "new ones, as when a combination of levels never occurred. They get NaN.",
                    DataWarning,
                )
            broken |= differs
        return broken

    def encode(self, data: Columns) -> Floats:
        """X for rows that are known to be complete."""
        X = np.empty((len(data), self.intercept + len(self.columns)), order="F")
        if not len(data):
            return X
        X[:, : int(self.intercept)] = 1.0
        numbered = list(enumerate(self.columns, self.intercept))
        plain = [j for j, column in numbered if not column.parts]
        data.fill(X, plain, [column.name for column in self.columns if not column.parts])
        values: dict[Factor, Any] = {}
        for j, column in numbered:
            if column.parts:
                self._multiply(X[:, j], column, data, values)
        return X

    def _multiply(self, out: Floats, column: Column, data: Columns, values: dict) -> None:
        out[:] = 1.0
        for factor, reduced, place in column.parts:
            basis = self.bases.get(factor) or Basis(factor)
            if factor not in values:
                values[factor] = basis.values(data)
            with np.errstate(over="ignore", invalid="ignore"):
                out *= basis.column(values[factor], reduced, place)

    def select(self, columns: Sequence[int]) -> "TableEncoder":
        kept = [self.columns[j - self.intercept] for j in columns if j >= self.intercept]
        used = {factor for column in kept for factor in column.term}
        bases = {factor: basis for factor, basis in self.bases.items() if factor in used}
        terms = {column.term for column in kept}
        aliased = [alias for alias in self.aliased if alias.column.term in terms]
        return replace(self, columns=kept, bases=bases).checking(aliased)

    def checking(self, aliased: Iterable[Alias]) -> "TableEncoder":
        """This encoder, with those aliases for which it has the factors and the columns."""
        used = {factor for column in self.columns for factor in column.term}
        possible = (
            alias
            for alias in aliased
            if used.issuperset(alias.column.term) and alias.shares.keys() <= self.places.keys()
        )
        return replace(self, aliased=tuple(possible))

    def formula(self, left: str) -> str:
        terms = dict.fromkeys(column.term for column in self.columns)
        return write_formula(left, terms, self.intercept)

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": [_plain(tuple(c)) if c.parts else c.name for c in self.columns],
            "intercept": self.intercept,
            "bases": [
                _plain((b.factor, b.fields, b.categorical, b.spans_intercept, b.state))
                for b in self.bases.values()
            ],
            "factors": sorted(self.factors),
            "positional": None if self.positional is None else list(self.positional),
            "aliases": list(self.headers),
            "aliased": _plain(self.aliased),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "TableEncoder":
        """Rebuild an encoder. Every expression in it is checked again."""
        columns = [
            Column(entry, (entry,)) if isinstance(entry, str) else _column(*_revive(entry))
            for entry in saved["columns"]
        ]
        bases = [Basis(*_revive(entry)) for entry in saved["bases"]]
        return cls(
            columns,
            bool(saved["intercept"]),
            {basis.factor: basis for basis in bases},
            frozenset(saved["factors"]),
            None if saved["positional"] is None else tuple(saved["positional"]),
            tuple(saved["aliases"]),
            tuple(Alias(_column(*c), *rest) for c, *rest in _revive(saved.get("aliased", []))),
        )


def _column(name: str, term: Any, parts: Any) -> Column:
    return Column(name, term, tuple(Part(*part) for part in parts))


def _plain(value: Any) -> Any:
    """JSON values, tagged where JSON would lose the type."""
    match value:
        case Expression():
            return {"expression": value.text}
        case np.ndarray():
            return {"array": value.tolist()}
        case dict():
            return {"items": _plain(list(value.items()))}
        case list() | tuple():
            return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _revive(value: Any) -> Any:
    match value:
        case {"expression": text}:
            return Expression(text)
        case {"array": numbers}:
            return np.array(numbers, dtype=float)
        case {"items": items}:
            return dict(_revive(items))
        case list():
            return tuple(map(_revive, value))
    return value
