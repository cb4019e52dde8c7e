"""Expressions such as ``log(x)``: checked against the known transforms, then interpreted.

The syntax tree is walked here and never handed to ``eval``.
"""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from linzoo.data import transforms
from linzoo.data.cells import as_levels, level_name
from linzoo.data.quoting import mask, quote, unmask
from linzoo.errors import InputError, suggest

__all__ = ["MAX_DEPTH", "Expression", "Factor", "columns_of", "spell"]

MAX_DEPTH = 100
"""How deeply an expression or a formula may be nested."""

MAX_POWER = 100
"""The largest constant exponent."""

type Lookup = Callable[[str], Any]


class Expression:
    """A checked expression.

    Attributes
    ----------
    text : str
        With standard spacing. It is also the name of the coefficient.
    columns : list of str
    categorical : bool
        Whether it is ``C(...)``, which may come with a ``contrast`` and ``levels``.
    whole_column : str or None
        The column, if the expression is no more than ``C(column, ...)``.
    needs_all_rows : bool
        Whether it learns something, such as knots or a mean, from the rows.
    sums_to_one : bool
        Whether it is a spline whose columns add up to the intercept.
    """

    def __init__(self, text: str) -> None:
        masked, self._names = mask(text)
        self.text = text
        self.columns: list[str] = []
        self.needs_all_rows = self.sums_to_one = False
        self.contrast: Any = None
        self.levels: tuple[str, ...] | None = None
        with self._blamed():
            self._tree = ast.parse(masked.strip(), mode="eval").body
            self.text = unmask(ast.unparse(self._tree), self._names)
            self.categorical = _called(self._tree) == "C"
            if self.categorical:
                self._unwrap_category()
            self._check(self._tree, 0)
            if not self.columns:
                raise InputError("it uses no column")
        self.whole_column = self._column(self._tree) if self.categorical else None

    def __str__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.text,)

    def evaluate(self, column: Lookup, state: dict[str, Any]) -> Any:
        """Its values. Transforms learn into ``state`` if it is empty, and otherwise obey it."""
        with self._blamed(), np.errstate(all="ignore"):
            values = self._value(self._tree, column, state)
            if self.categorical and not isinstance(values, pd.Categorical):
                return as_levels(pd.Series(values))
            return values

    def power(self) -> tuple["Factor", int]:
        """The base and exponent of a whole power such as ``I(x ** 3)``; else itself and 1."""
        match self._tree:
            case ast.Call(ast.Name("I"), [ast.BinOp(base, ast.Pow(), ast.Constant(k))]) | ast.BinOp(
                base, ast.Pow(), ast.Constant(k)
            ) if isinstance(k, int | float) and k >= 1 and k % 1 == 0 and not self.categorical:
                text = unmask(ast.unparse(base), self._names)
                wrapped = text if isinstance(base, ast.Call) else f"I({text})"
                return self._column(base) or Expression(wrapped), int(k)
        return self, 1

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (RecursionError, MemoryError):
            raise InputError(f"{self.text[:60]}... is too large; simplify it.") from None
        except (SyntaxError, ValueError, TypeError, ArithmeticError, LookupError) as error:
            reason = error.msg if isinstance(error, SyntaxError) else str(error).rstrip(".")
            stop = "" if reason.endswith("?") else "."
            raise InputError(f"Cannot use {self.text[:200]}: {reason}{stop}") from None

    def _unwrap_category(self) -> None:
        call = self._tree
        assert isinstance(call, ast.Call)
        options = {keyword.arg: keyword.value for keyword in call.keywords}
        if len(call.args) == 2:
            options["contrasts"] = call.args[1]
        if len(call.args) not in (1, 2) or options.keys() - {"contrasts", "levels"}:
            raise InputError("write C(column), C(column, contrast) or C(column, levels=[...])")
        if "contrasts" in options:
            self.contrast = transforms.make_contrast(options["contrasts"])
        if "levels" in options:
            self.levels = tuple(dict.fromkeys(map(level_name, ast.literal_eval(options["levels"]))))
        self._tree = call.args[0]

    def _column(self, node: ast.expr) -> str | None:
        """The column that a name, or a dotted name such as ``M.F``, refers to."""
        name = _dotted(node)
        return None if name in transforms.CONSTANTS else name and self._names.get(name, name)

    def _check(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"it is nested more than {MAX_DEPTH} deep; simplify it")
        if (column := self._column(node)) and column not in self.columns:
            self.columns.append(column)
        for operand in [] if _dotted(node) else self._operands(node):
            self._check(operand, depth + 1)

    def _operands(self, node: ast.expr) -> list[ast.expr]:
        match node:
            case ast.Constant(str()):
                return []
            case ast.Constant(int() | float() as number):
                if not abs(number) < 1e300:
                    raise InputError("a constant in it is too large")
                return []
            case ast.BinOp(_, ast.Pow(), ast.Constant(int() | float() as k)) if k > MAX_POWER:
                raise InputError(f"a power can be at most {MAX_POWER}")
            case ast.Call():
                return self._arguments(node)
        return _operation(node)[1]

    def _arguments(self, call: ast.Call) -> list[ast.expr]:
        name = _called(call)
        if name in transforms.BASES and call.args:
            options = transforms.basis_options(name, call)
            self.needs_all_rows |= transforms.depends_on_rows(name, options)
            self.sums_to_one |= transforms.sums_to_one(name, options)
            return call.args[:1]
        if name not in transforms.FUNCTIONS:
            shown = unmask(ast.unparse(call.func), self._names)
            known = [*transforms.FUNCTIONS, *transforms.BASES]
            raise InputError(f"{shown} is not among the allowed transforms. {suggest(name, known)}")
        count = transforms.FUNCTIONS[name][1]
        if call.keywords or len(call.args) != count:
            raise InputError(f"{name}() takes {count} unnamed argument{'s' * (count > 1)}")
        return call.args

    def _value(self, node: ast.expr, column: Lookup, state: dict[str, Any]) -> Any:
        if name := _dotted(node):
            return transforms.CONSTANTS.get(name) or column(self._names.get(name, name))
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, str) else np.float64(node.value)  # type: ignore[arg-type]
        if not isinstance(node, ast.Call):
            function, operands = _operation(node)
        elif (name := _called(node)) in transforms.BASES:
            return transforms.basis_function(name)(
                _numbers(self._value(node.args[0], column, state)),
                _state=state.setdefault(unmask(ast.unparse(node), self._names), {}),
                **transforms.basis_options(name, node),
            )
        elif name == "I":
            return self._value(node.args[0], column, state)
        else:
            function, operands = transforms.FUNCTIONS[name][0], node.args
        return _apply(function, [self._value(operand, column, state) for operand in operands])


type Factor = str | Expression
"""What a term is a product of: a column, by name, or an expression."""


def columns_of(factor: Factor) -> list[str]:
    return [factor] if isinstance(factor, str) else factor.columns


def spell(factor: Factor) -> str:
    """A factor as it is written in a formula."""
    if isinstance(factor, str):
        return quote(factor)
    return factor.text if factor.categorical or _called(factor._tree) else f"{{{factor}}}"


def _dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _called(node: ast.expr) -> str:
    name = _dotted(node.func) if isinstance(node, ast.Call) else None
    return (name or "").removeprefix("np.")


def _operation(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
    operator: ast.AST = node
    operands = []
    match node:
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            operands = [left, right]
        case ast.UnaryOp(operator, operand):
            operands = [operand]
    if type(operator) not in transforms.OPERATORS:
        raise InputError("a formula may hold only columns, arithmetic, comparisons and transforms")
    return transforms.OPERATORS[type(operator)], operands


def _is_text(values: Any) -> bool:
    return isinstance(values, pd.Categorical | str)


def _numbers(values: Any) -> Any:
    if _is_text(values):
        raise InputError("it does arithmetic on text; text can only be compared with == or !=")
    if isinstance(values, dict) or np.ndim(values) > 1:
        raise InputError("a spline or polynomial cannot be used inside another expression")
    return values


def _apply(function: Callable[..., Any], operands: list[Any]) -> Any:
    if function in (np.equal, np.not_equal) and any(map(_is_text, operands)):
        texts = [np.asarray(as_levels(pd.Series(operand)), dtype=object) for operand in operands]
        return function(*texts).astype(float)
    result = np.asarray(function(*map(_numbers, operands)), dtype=float)
    # A comparison would turn the NaN of log(-1) into an innocent 0.
    for operand in operands[: 1 if function is np.where else None]:
        result = np.where(np.isnan(operand), np.nan, result)
    return result
