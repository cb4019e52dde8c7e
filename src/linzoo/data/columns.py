"""The columns that a model uses, checked, and the rows that are complete in them."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Bools, Floats
from linzoo.data.cells import as_levels, as_numbers, is_numeric
from linzoo.data.quoting import quote
from linzoo.data.tables import as_table, positions, row_name
from linzoo.data.weights import origin, precisions
from linzoo.errors import DataWarning, InputError, warn

__all__ = ["Columns", "Losses", "NumericColumns", "listing", "numeric_columns"]

_TILE_CELLS = 1 << 20
_TILE_ROWS = 1 << 14


def listing(items: Collection[str], most: int = 8) -> str:
    """A few items, and how many more there are."""
    shown = ", ".join(list(items)[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


class Losses(NamedTuple):
    """How many rows were given, how many were left out, and which columns had gaps."""

    rows: int
    incomplete: int
    weightless: int
    gaps: Counter[str]

    def merge(self, other: "Losses") -> "Losses":
        return Losses(
            self.rows + other.rows,
            self.incomplete + other.incomplete,
            self.weightless + other.weightless,
            self.gaps + other.gaps,
        )

    def require_rows(self) -> None:
        left = self.rows - self.incomplete - self.weightless
        if left >= 2:
            return
        causes = [f"{self.weightless:,} have weight 0"] if self.weightless else []
        if self.incomplete:
            ranked = [name for name, _ in self.gaps.most_common(8)]
            emptiest = [name for name in ranked if 2 * self.gaps[name] > self.rows] or ranked[:1]
            causes.append(f"values are missing in {self._gaps()}")
            causes.append(
                f"to omit the emptiest, add - {' - '.join(map(quote, emptiest))} to the formula"
            )
        raise InputError(
            f"Too few rows: {left} of {self.rows:,} can be used, and a fit needs at least 2"
            f"{''.join(f'; {cause}' for cause in causes)}."
        )

    def announce(self) -> list[str]:
        """Notes on the rows left out. Missing values also warn; a weight of 0 was asked for."""
        notes = []
        if self.incomplete:
            notes.append(
                f"Left out {self.incomplete:,} of {self.rows:,} rows for missing values in "
                f"{self._gaps()}."
            )
            warn(notes[0], DataWarning)
        if self.weightless:
            notes.append(f"Left out {self.weightless:,} of {self.rows:,} rows for a weight of 0.")
        return notes

    def _gaps(self) -> str:
        return listing([f"{name!r} ({count:,})" for name, count in self.gaps.most_common()])


class Columns:
    """The complete rows of some columns of a table, which is not copied until they are asked for.

    Parameters
    ----------
    table : DataFrame
    names : sequence of str
        The columns in use. All hold numbers, except those in ``factors``.
    weights : (n,), optional
        Precisions. Rows where they are 0 or missing are left out.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        names: Sequence[str],
        factors: Collection[str] = (),
        weights: Floats | None = None,
    ) -> None:
        self._table = table
        self._where = dict(zip(names, positions(table, names), strict=True))
        self._levels = {name: as_levels(self._series(name)) for name in names if name in factors}
        numbers = [name for name in self._where if name not in factors]
        dtypes = table.dtypes.tolist()
        self._parsed = {
            name: as_numbers(self._series(name))
            for name in numbers
            if not is_numeric(dtypes[self._where[name]])
        }
        self.complete, self.losses = self._find_complete(numbers, weights)
        self._rows = slice(None) if self.complete.all() else self.complete
        self.labels = table.index[self._rows]
        self.weights = None if weights is None else weights[self._rows]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, name: str) -> Any:
        """Floats, or for a factor a Categorical. The floats may be a view of the table."""
        if name in self._levels:
            return self._levels[name][self._rows]
        return self._numbers(name)[self._rows]

    def fill(self, out: Floats, targets: Sequence[int], names: Sequence[str]) -> None:
        """Copy numeric columns into those columns of ``out``."""
        for rows, part, tile in self._tiles(names):
            places = targets[part]
            adjacent = places[-1] - places[0] == len(places) - 1
            if self._rows is self.complete:
                tile, start = (
                    tile[self.complete[rows]],
                    np.count_nonzero(self.complete[: rows.start]),
                )
                rows = slice(start, start + len(tile))
            out[rows, slice(places[0], places[-1] + 1) if adjacent else places] = tile

    def _series(self, name: str) -> pd.Series:
        return self._table.iloc[:, self._where[name]]

    def _numbers(self, name: str) -> Floats:
        return self._parsed[name] if name in self._parsed else as_numbers(self._series(name))

    def _tiles(self, names: Sequence[str]) -> Iterator[tuple[slice, slice, Floats]]:
        """Rectangles of these columns: few calls for a wide table, no copy of a tall one."""
        table = self._table
        if self._parsed:
            table = table.copy(deep=False)
            for name, values in self._parsed.items():
                table.isetitem(self._where[name], values)
        places = [self._where[name] for name in names]
        height = max(min(len(table), _TILE_ROWS), 1)
        for top in range(0, len(table), height):
            rows = slice(top, top + height)
            band = table.iloc[rows] if height < len(table) else table
            for left in range(0, len(names), _TILE_CELLS // height):
                part = slice(left, left + _TILE_CELLS // height)
                yield rows, part, band.take(places[part], axis=1).to_numpy(dtype=float)

    def _find_complete(self, numbers: list[str], weights: Floats | None) -> tuple[Bools, Losses]:
        counted = np.ones(len(self._table), bool) if weights is None else weights != 0
        complete, gaps = counted.copy(), Counter[str]()
        for name, missing in self._gaps(numbers, weights, counted):
            if count := int((missing & counted).sum()):
                gaps[name] = count
                complete &= ~missing
        total, kept = int(counted.sum()), int(complete.sum())
        return complete, Losses(len(counted), total - kept, len(counted) - total, gaps)

    def _gaps(
        self, numbers: list[str], weights: Floats | None, counted: Bools
    ) -> Iterator[tuple[str, Bools]]:
        if weights is not None:
            yield "weights or sigma", np.isnan(weights)
        for name, levels in self._levels.items():
            yield name, levels.codes < 0
        finite = np.ones(len(numbers), bool)
        for _, part, tile in self._tiles(numbers):
            finite[part] &= np.isfinite(tile).all(axis=0)
        for name in itertools.compress(numbers, ~finite):
            values = self._numbers(name)
            if (infinite := np.isinf(values) & counted).any():
                raise InputError(
                    f"Column {name!r} is infinite in "
                    f"{row_name(self._table.index, np.argmax(infinite))}. Correct the value, make "
                    f"it missing, or to leave a predictor out, add - {quote(name)} to the formula."
                )
            yield name, np.isnan(values)


class NumericColumns(NamedTuple):
    """Finite copies of some columns, by name. The other fields are as in Rows and Design."""

    values: dict[str, Floats]
    weights: Floats | None
    labels: pd.Index
    notes: tuple[str, ...]
    dropped_rows: int
    weights_from: str | bool | None
    sigma_from: str | bool | None


def _already_clean(
    table: pd.DataFrame, names: Sequence[str], weights: Floats | None
) -> dict[str, Floats] | None:
    """The columns, if nothing needs mending; `Columns` can take longer than a small curve's fit."""
    positions(table, names)
    values = {name: table[name].values for name in names}
    plain = all(isinstance(v, np.ndarray) and v.dtype.kind in "fi" for v in values.values())
    if not plain or len(table) < 2 or not (weights is None or (weights > 0).all()):
        return None
    copies = {name: v.astype(float) for name, v in values.items()}
    return copies if all(np.isfinite(v).all() for v in copies.values()) else None


def numeric_columns(
    data: Any, names: Sequence[str], *, weights: Any = None, sigma: Any = None
) -> NumericColumns:
    """Check the named columns as a formula's are checked, for a model that has no design matrix."""
    table = as_table(data)
    given = precisions(table, weights, sigma)
    if (clean := _already_clean(table, names, given)) is not None:
        return NumericColumns(clean, given, table.index, (), 0, origin(weights), origin(sigma))
    columns = Columns(table, names, weights=given)
    columns.losses.require_rows()
    return NumericColumns(
        {name: columns[name].copy() for name in names},
        columns.weights,
        columns.labels,
        tuple(columns.losses.announce()),
        columns.losses.incomplete,
        origin(weights),
        origin(sigma),
    )
