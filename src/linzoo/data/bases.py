"""A factor's columns: its levels and contrasts, or what its transform learned."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.data.cells import level_name, sorted_levels
from linzoo.data.columns import Columns, listing
from linzoo.data.expressions import Expression, Factor
from linzoo.data.tables import row_name
from linzoo.errors import InputError, suggest

__all__ = ["Basis", "learn_basis"]

MAX_LEVELS = 2_000


@dataclass(frozen=True, eq=False)
class Basis:
    """How one factor becomes columns.

    Attributes
    ----------
    fields : tuple of str
        The levels of a categorical factor, or the names of a spline's or polynomial's columns.
        Empty for a single number.
    spans_intercept : bool
        Whether its columns sum to 1, so that beside an intercept it must be *reduced* by one.
    state : dict
        What its transforms learned.
    declared : tuple of str
        The order of the levels, where the user chose one.
    """

    factor: Factor
    fields: tuple[str, ...] = ()
    categorical: bool = False
    spans_intercept: bool = False
    state: dict[str, Any] = field(default_factory=dict)
    declared: tuple[str, ...] = ()

    def with_levels(self, seen: Iterable[str]) -> "Basis":
        """The basis for these levels, in the declared order or else sorted."""
        rank = {level: place for place, level in enumerate(self.declared)}
        levels = set(seen)
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"{self.factor} has more than {MAX_LEVELS:,} levels. Group them, or leave it out."
            )
        listed = self.factor.levels if isinstance(self.factor, Expression) else None
        if listed and (unlisted := sorted_levels(levels - set(listed))):
            raise InputError(f"Add {listing(list(map(repr, unlisted)))} to {self.factor}.")
        ordered = sorted(sorted_levels(levels), key=lambda level: rank.get(level, len(rank)))
        return replace(self, fields=tuple(ordered))

    def names(self, reduced: bool) -> list[str]:
        if self.categorical and reduced:
            return self._contrast[0]
        return [f"{self.factor}[{name}]" for name in self.fields[reduced:]] or [str(self.factor)]

    def coding(self, reduced: bool, index: int) -> Floats:
        """One of its columns, as a combination of the columns for its fields."""
        if self.categorical and reduced:
            return self._contrast[1][:, index]
        return np.eye(1, max(len(self.fields), 1), index + reduced)[0]

    def values(self, columns: Columns) -> Any:
        """Level codes, or a float array with one column for each field."""
        values = _evaluate(self.factor, columns, copy.deepcopy(self.state))
        return self._codes(values, columns) if self.categorical else _finite(self, values, columns)

    def column(self, values: Any, reduced: bool, index: int) -> Floats:
        if self.categorical:
            return self.coding(reduced, index)[values]
        return values[:, index + reduced]

    def _codes(self, values: pd.Categorical, columns: Columns) -> Any:
        known = pd.Index(self.fields, dtype=object).get_indexer(values.categories)
        codes = np.append(known, -1)[values.codes]
        if (codes < 0).any():
            first = np.argmax(codes < 0)
            raise InputError(
                f"{self.factor} has the level {values[first]!r} in "
                f"{row_name(columns.labels, first)}, which was not seen in fitting. "
                f"{suggest(str(values[first]), self.fields)}"
            )
        return codes

    @cached_property
    def _contrast(self) -> tuple[list[str], Floats]:
        from formulaic.transforms.contrasts import TreatmentContrasts

        levels = list(self.fields)
        if len(levels) < 2:
            return [], np.empty((len(levels), 0))
        contrast = getattr(self.factor, "contrast", None) or TreatmentContrasts()
        if isinstance(base := getattr(contrast, "base", None), str | int | float):
            contrast = replace(contrast, base=level_name(base))
        try:
            coding = contrast.get_coding_matrix(levels, reduced_rank=True)
        except (ValueError, TypeError) as error:
            raise InputError(f"Cannot use {self.factor}: {error}") from None
        pattern = contrast.get_factor_format(levels, reduced_rank=True)
        names = [pattern.format(name=self.factor, field=name) for name in coding.columns]
        return names, coding.to_numpy(dtype=float)


def learn_basis(factor: Factor, columns: Columns) -> Basis:
    """The levels, knots or scaling of a factor in these rows."""
    state: dict[str, Any] = {}
    values = _evaluate(factor, columns, state)
    if isinstance(values, pd.Categorical):
        declared = tuple(values.categories) if values.ordered else ()
        declared = getattr(factor, "levels", None) or declared
        basis = Basis(factor, (), True, True, state, declared)
        return basis.with_levels(values.remove_unused_categories().categories)
    if isinstance(values, dict):
        spans = len(values) > 1 and isinstance(factor, Expression) and factor.sums_to_one
        return Basis(factor, tuple(map(str, values)), False, spans, state)
    if np.ndim(values) == 2:
        metadata = getattr(values, "__formulaic_metadata__", None)
        fields = getattr(metadata, "column_names", None) or range(values.shape[1])
        return Basis(factor, tuple(map(str, fields)), state=state)
    return Basis(factor, state=state)


def _evaluate(factor: Factor, columns: Columns, state: dict[str, Any]) -> Any:
    if isinstance(factor, str):
        return columns[factor]
    values = factor.evaluate(columns.__getitem__, state)
    if not np.size(values) or (isinstance(values, dict) and not values):
        raise InputError(f"{factor} gives no columns; raise its df or degree.")
    return values


def _finite(basis: Basis, values: Any, columns: Columns) -> Floats:
    if isinstance(values, dict):
        values = np.column_stack(list(values.values()))
    matrix = np.asarray(values, dtype=float).reshape(len(columns), -1)
    if isinstance(basis.factor, Expression) and not np.isfinite(matrix).all():
        first = int(np.argmin(np.isfinite(matrix).all(axis=1)))
        inputs = ", ".join(f"{name} = {columns[name][first]}" for name in basis.factor.columns)
        raise InputError(
            f"{basis.factor} is not finite in {row_name(columns.labels, first)}, where {inputs}. "
            "Change the transform, or remove such rows."
        )
    return matrix
