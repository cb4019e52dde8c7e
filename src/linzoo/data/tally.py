"""Chunks of rows reduced before all the levels of their factors are known.

Each term is reduced with one column for every combination of levels seen so far. Any coding of
the term is a linear combination of those, so contrasts can wait until the last chunk is in.
"""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from linzoo.analytic.reduction import Reduction, reduce_rows, triangle
from linzoo.data.bases import Basis
from linzoo.data.columns import Losses
from linzoo.data.encoder import TableEncoder
from linzoo.data.expressions import Factor
from linzoo.data.formula import Product
from linzoo.data.layout import Column, lay_out
from linzoo.data.plan import Plan
from linzoo.data.tables import as_table
from linzoo.errors import InputError

__all__ = ["Tally", "merge_all", "tally_chunk"]

MAX_STREAMED_COLUMNS = 5_000
"""The factor of this many columns takes 200 MB."""
_PIECE_CELLS = 8_000_000  # Factors widen a chunk, so a long one is encoded in pieces.

type _Key = tuple[Product, tuple[str, ...]]


class Tally(NamedTuple):
    """What is kept of some rows.

    ``keys`` name the reduction's columns after the intercept: a term, and a level or field for
    each of its factors. ``reduction`` is None until a complete row has been seen. ``bases``
    are those of the first chunk, and may lack levels.
    """

    losses: Losses
    bases: dict[Factor, Basis]
    keys: tuple[_Key, ...] = ()
    reduction: Reduction | None = None
    lowest: float = np.inf
    highest: float = -np.inf

    def merge(self, other: "Tally") -> "Tally":
        losses = self.losses.merge(other.losses)
        if self.reduction is None or other.reduction is None:
            return (other if self.reduction is None else self)._replace(losses=losses)
        keys = tuple(dict.fromkeys(self.keys + other.keys))
        _check_width(len(keys))
        with np.errstate(over="ignore", invalid="ignore"):
            reduction = self._widened(keys).merge(other._widened(keys))
        extremes = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return Tally(losses, self.bases, keys, reduction, *extremes)

    def levels(self, factor: Factor) -> set[str]:
        return {fields[term.index(factor)] for term, fields in self.keys if factor in term}

    def coded(self, columns: list[Column], bases: dict[Factor, Basis]) -> Reduction:
        """The reduction of these columns."""
        members: dict[Product, list[int]] = {}
        for place, (term, _) in enumerate(self.keys):
            members.setdefault(term, []).append(place)
        places = {f: {name: k for k, name in enumerate(b.fields)} for f, b in bases.items()}
        mixing = sparse.lil_array((len(self.keys), len(columns)))
        for j, column in enumerate(columns):
            rows = members[column.term]
            shares = np.ones(len(rows))
            for factor, reduced, place in column.parts:
                if places.get(factor):
                    at = column.term.index(factor)
                    fields = [places[factor][self.keys[row][1][at]] for row in rows]
                    shares *= bases[factor].coding(reduced, place)[fields]
            mixing[rows, j] = shares[:, None]
        mixed = self._mixed(mixing)
        return replace(mixed, factor=triangle(mixed.factor))

    def _widened(self, keys: tuple[_Key, ...]) -> Reduction:
        """The reduction with columns of zeros for the levels that these rows lack."""
        if keys == self.keys and self.reduction:
            return self.reduction
        place = {key: j for j, key in enumerate(keys)}
        ones = np.ones(len(self.keys))
        cells = np.arange(len(ones)), np.array([place[key] for key in self.keys])
        return self._mixed(sparse.coo_array((ones, cells), shape=(len(ones), len(keys))))

    def _mixed(self, mixing: Any) -> Reduction:
        """Linear combinations of the keyed columns, between the intercept and the response."""
        reduction = self.reduction
        assert reduction is not None
        blocks = [sparse.eye_array(int(reduction.intercept)), mixing, sparse.eye_array(1)]
        whole = sparse.block_diag(blocks, format="csc")
        return replace(reduction, factor=reduction.factor @ whole, shift=reduction.shift @ whole)


def merge_all(tallies: Iterable[Tally]) -> Tally:
    return functools.reduce(Tally.merge, tallies)


def tally_chunk(chunk: Any, plan: Plan) -> Tally:
    table = as_table(chunk)
    columns = plan.columns(table)
    if not len(columns):
        return Tally(columns.losses, {})
    bases, intercept = plan.bases(columns), plan.formula.intercept
    layout = lay_out(plan.formula.terms, bases, intercept, reduce=False)
    _check_width(len(layout))
    if len(table) > (step := _PIECE_CELLS // (len(layout) + 1)):
        pieces = (table.iloc[start : start + step] for start in range(0, len(table), step))
        return merge_all(tally_chunk(piece, plan) for piece in pieces)
    keys = tuple((column.term, _fields(column, bases)) for column in layout)
    encoder, y = TableEncoder(layout, intercept, bases), plan.response(columns)
    with np.errstate(over="ignore", invalid="ignore"):
        reduction = reduce_rows(encoder.encode(columns), y, columns.weights, intercept=intercept)
    return Tally(columns.losses, bases, keys, reduction, float(y.min()), float(y.max()))


def _fields(column: Column, bases: dict[Factor, Basis]) -> tuple[str, ...]:
    return tuple(
        bases[factor].fields[place] if factor in bases and bases[factor].fields else ""
        for factor, _, place in column.parts
    )


def _check_width(count: int) -> None:
    if count > MAX_STREAMED_COLUMNS:
        raise InputError(
            f"Data in chunks can make at most {MAX_STREAMED_COLUMNS:,} columns, and these make "
            "more. Use fewer terms or levels, or load the data with read_table."
        )
