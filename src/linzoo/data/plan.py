"""A formula read against a table: the columns that it uses, and what each of them holds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.data.bases import Basis, learn_basis
from linzoo.data.cells import content, is_numeric
from linzoo.data.columns import Columns, listing
from linzoo.data.expressions import Factor, columns_of, spell
from linzoo.data.formula import Formula, parse_formula
from linzoo.data.quoting import quote
from linzoo.data.screening import EMPTY, unusable_columns
from linzoo.data.tables import positions
from linzoo.data.weights import precisions
from linzoo.errors import InputError

__all__ = ["Plan", "make_plan", "plain_plan"]


class Plan(NamedTuple):
    """``factors`` are the ``variables`` that hold levels; ``skipped`` is what ``.`` passed over."""

    text: str | None
    formula: Formula
    variables: list[str]
    factors: frozenset[str]
    weights: Any
    sigma: Any
    skipped: dict[str, str]
    notes: list[str]

    def columns(self, table: pd.DataFrame) -> Columns:
        weights = precisions(table, self.weights, self.sigma)
        return Columns(table, self.variables, self.factors, weights)

    def bases(self, columns: Columns) -> dict[Factor, Basis]:
        """Learn every factor that is more than a numeric column."""
        factors = dict.fromkeys(factor for term in self.formula.terms for factor in term)
        coded = [f for f in factors if not isinstance(f, str) or f in self.factors]
        return {factor: learn_basis(factor, columns) for factor in coded}

    def response(self, columns: Columns) -> Floats:
        basis = learn_basis(self.formula.response, columns)
        if basis.fields:
            raise InputError(f"The response {basis.factor} must be one number for each row.")
        return basis.values(columns)[:, 0].copy()


def make_plan(
    text: str, table: pd.DataFrame, weights: Any, sigma: Any, *, partial: bool = False
) -> Plan:
    """Plan a design. A ``partial`` table is the first rows of a longer one."""
    header = table.columns.tolist()
    skipped: dict[str, str] = {}

    def dot(response: Factor) -> list[str]:
        taken = {*columns_of(response), *(v for v in (weights, sigma) if isinstance(v, str))}
        names = [name for name in header if name not in taken]
        reasons = unusable_columns(table, names)
        skipped.update({k: why for k, why in reasons.items() if not (partial and why == EMPTY)})
        return [name for name in names if name not in skipped]

    formula = parse_formula(text, dict.fromkeys(header), dot)
    positions(table, formula.mentioned)
    if not (formula.terms or formula.intercept):
        raise InputError(f"The formula {text!r} has no terms; add a predictor or the intercept.")
    for name in formula.mentioned:
        skipped.pop(name, None)
    variables, factors, notes = _classify(formula, table)
    return Plan(text, formula, variables, factors, weights, sigma, skipped, notes)


def plain_plan(names: Sequence[str] | None, count: int, response: Any, intercept: bool) -> Plan:
    """The plan for ``count`` numeric columns, each a term. The response is the first variable."""
    if names is None:
        names = [f"x{j + 1}" for j in range(count)]
    names = [names] if isinstance(names, str) else [str(name) for name in names]
    if len(names) != count:
        raise InputError(f"names has {len(names)} entries, but X has {count} columns.")
    if not (names or intercept):
        raise InputError("X has no columns; add a predictor or the intercept.")
    response = response if isinstance(response, str) and response else "y"
    while response in names:
        response += "_"
    formula = Formula(response, [(name,) for name in names], bool(intercept), [])
    return Plan(None, formula, [response, *names], frozenset(), None, None, {}, [])


def _classify(formula: Formula, table: pd.DataFrame) -> tuple[list[str], frozenset[str], list[str]]:
    """The columns in use, those of them that hold levels, and notes on that reading."""
    used = dict.fromkeys([formula.response, *(f for term in formula.terms for f in term)])
    variables = list(dict.fromkeys(name for factor in used for name in columns_of(factor)))
    bare = {name for f in used if not getattr(f, "whole_column", None) for name in columns_of(f)}
    dtypes = table.dtypes.tolist()
    factors, converted = set(variables) - bare, []
    for name, position in zip(variables, positions(table, variables), strict=True):
        if is_numeric(dtypes[position]) or name not in bare or name == formula.response:
            continue
        column = table.iloc[:, position]
        kind = content(column)
        if kind == "dates":
            raise InputError(
                f"Column {name!r} holds dates or times. Turn it into a number, such as days "
                f"since the first, or write C({quote(name)}) for one level a date."
            )
        if kind == "levels":
            factors.add(name)
        elif pd.api.types.infer_dtype(column) == "string":
            converted.append(name)
    notes = [
        f"Read the text in {listing(list(map(repr, converted)))} as numbers. "
        f"For a factor, write C({spell(name)})."
        for name in converted[:1]
    ]
    return variables, frozenset(factors), notes
