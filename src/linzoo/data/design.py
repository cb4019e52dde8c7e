"""A design: the user's table as numbers, with the names and terms that go with them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.reduction import Reduction
from linzoo.data.quoting import left_side
from linzoo.data.weights import precisions
from linzoo.errors import InputError, suggest

__all__ = ["Design", "Encoder", "Rows", "Term"]


class Term(NamedTuple):
    """Columns that enter a model together.

    ``parents`` are the names of its lower-order terms that the formula has.
    """

    name: str
    columns: range
    parents: tuple[str, ...] = ()


class Rows(NamedTuple):
    """The rows in use. ``weights`` are precisions, and include any per-row 1 / sigma^2."""

    X: Floats
    y: Floats
    weights: Floats | None
    labels: pd.Index


class Encoder(Protocol):
    """Turns new data into design columns, by the transforms and levels learned in fitting."""

    def table(self, new: Any) -> pd.DataFrame:
        """``new`` (any table or array that fitting accepts) as a DataFrame, index intact."""

    def matrix(self, table: pd.DataFrame) -> Floats:
        """One design row for each row of ``table``; NaN where a needed value is missing."""

    def to_json(self) -> dict[str, Any]:
        """Plain values from which the encoder can be rebuilt without running any code."""

    @property
    def variables(self) -> list[str]:
        """The columns that new data must have."""

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of those of them that are factors."""

    @property
    def factors(self) -> frozenset[str]:
        """The data's columns that are read as levels, and never as numbers."""

    def select(self, columns: Sequence[int]) -> "Encoder":
        """The encoder of these columns of X alone, coded as before."""

    def formula(self, left: str) -> str:
        """A formula for its terms, with this left side."""


@dataclass(frozen=True, eq=False)
class Design:
    """What a model is given.

    Attributes
    ----------
    response : str
    names : tuple of str
        One for each column of X, with ``Intercept`` first if there is one.
    terms : tuple of Term
        In column order, without the intercept.
    reduction : Reduction
    stored_rows : Rows or None
        None when the data were streamed or given as summary statistics.
    encoder : Encoder
    formula : str or None
        The user's text.
    weights_from, sigma_from : str, True or None
        The column that gave the weights or per-row errors; True if an array did.
    notes : tuple of str
        What the user was told about the data.
    dropped_rows : int
    dropped_columns : dict
        The reason why each column was left out, by name.
    """

    response: str
    names: tuple[str, ...]
    terms: tuple[Term, ...]
    reduction: Reduction
    stored_rows: Rows | None
    encoder: Encoder
    formula: str | None = None
    weights_from: str | bool | None = None
    sigma_from: str | bool | None = None
    notes: tuple[str, ...] = ()
    dropped_rows: int = 0
    dropped_columns: dict[str, str] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return self.reduction.n

    @property
    def intercept(self) -> bool:
        return self.reduction.intercept

    def rows(self, purpose: str) -> Rows:
        """The rows, for a ``purpose`` (such as "NUTS") that cannot work from the factor."""
        if self.stored_rows is None:
            raise InputError(
                f"{purpose} needs the rows, which a streamed or summarised data set does not "
                "keep. Use method='exact' or 'gibbs' and the log evidence, or load the data (or "
                "a sample of them) into a DataFrame."
            )
        return self.stored_rows

    def find_term(self, name: str) -> Term:
        """The term of this name, whatever its spacing, backticks or order of factors."""
        name = str(name)
        if name in self._by_name:
            return self._by_name[name]
        key = _loosely(name)
        matches = [term for term in self.terms if _loosely(term.name) == key]
        if len(matches) == 1:
            return matches[0]
        hint = suggest(name, [term.name for term in matches or self.terms])
        if name in self.dropped_columns:
            hint = f"It was left out: {self.dropped_columns[name]}."
        raise InputError(f"The model has no term {name!r}. {hint}".strip())

    def subset(self, term_names: Iterable[str]) -> "Design":
        """The same rows with only these terms, in their present order, and any intercept."""
        names = [term_names] if isinstance(term_names, str) else term_names
        chosen = {self.find_term(name).name for name in names}
        columns, terms = [0] * self.intercept, []
        for term in self.terms:
            if term.name in chosen:
                place = range(len(columns), len(columns) + len(term.columns))
                terms.append(Term(term.name, place, tuple(p for p in term.parents if p in chosen)))
                columns += term.columns
        encoder = self.encoder.select(columns)
        formula = self.formula and encoder.formula(left_side(self.formula))
        return replace(self.with_columns(columns, terms, encoder), formula=formula)

    def with_columns(self, columns: list[int], terms: Iterable[Term], encoder: Encoder) -> "Design":
        """The same rows with only these columns of X, which ``terms`` and ``encoder`` describe."""
        rows = self.stored_rows
        return replace(
            self,
            names=tuple(self.names[j] for j in columns),
            terms=tuple(terms),
            reduction=self.reduction.select(columns),
            stored_rows=rows and rows._replace(X=np.asfortranarray(rows.X[:, columns])),
            encoder=encoder,
        )

    def precisions(self, table: pd.DataFrame, weights: Any = None, sigma: Any = None) -> Floats:
        """weights / sigma^2 for new rows; NaN where one is missing.

        Each is a number, an array or a column's name, and defaults to the column used in fitting.
        """
        result = precisions(
            table,
            _default(table, weights, self.weights_from, "weights"),
            _default(table, sigma, self.sigma_from, "sigma"),
        )
        return np.ones(len(table)) if result is None else result

    @cached_property
    def _by_name(self) -> dict[str, Term]:
        return {term.name: term for term in self.terms}


def _loosely(name: str) -> list[str]:
    return sorted(re.sub(r"[\s`]", "", name).replace("^", "**").replace('"', "'").split(":"))


def _default(table: pd.DataFrame, given: Any, fitted: str | bool | None, option: str) -> Any:
    if given is not None or fitted is None:
        return given
    if isinstance(fitted, str) and fitted in table.columns:
        return fitted
    column = f"add the column {fitted!r}, " if isinstance(fitted, str) else ""
    raise InputError(
        f"The fit used {option}, so a new response's spread depends on them too: {column}pass "
        f"{option}=, or ask for the mean function with kind='mean'."
    )
