"""A design: the user's table as numbers, with the names and terms that go with them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.reduction import Reduction
from linzoo.errors import InputError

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
