"""A curve's text or Python function as a graph, and its columns as a design.

The syntax tree is walked here and never handed to ``eval``.
"""

import ast
import inspect
import keyword
import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.curve_function import CurveFunction, GraphFunction, OpaqueFunction
from linzoo.analytic.reduction import reduce_rows
from linzoo.analytic.symbolic import FUNCTIONS, Node, as_node
from linzoo.data.assembly import require_variation
from linzoo.data.columns import numeric_columns
from linzoo.data.design import Design, Rows
from linzoo.data.encoder import TableEncoder
from linzoo.data.layout import Column, group_terms
from linzoo.data.quoting import mask, quote
from linzoo.data.tables import row_name
from linzoo.errors import InputError, suggest

__all__ = ["CALLS", "curve_design", "read_curve", "split_curve"]

_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
CALLS: dict[str, Any] = {
    name: function for name, function in FUNCTIONS.items() if function not in _OPERATORS.values()
} | {"abs": np.abs, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "I": np.positive}
"""The functions that a curve's text may call."""

_WORDS = re.compile(r"`[^`]+`|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*\()")


def split_curve(formula: str) -> tuple[str, str]:
    """The response and the curve."""
    sides = [side.strip() for side in re.split(r"~(?=(?:[^`]*`[^`]*`)*[^`]*$)", formula)]
    if len(sides) != 2 or not all(sides):
        raise InputError(f"The formula {formula[:200]!r} needs two sides, as in 'y ~ a*exp(-k*t)'.")
    return sides[0], sides[1]


def read_curve(
    curve: str | Callable[..., Any], columns: Collection[str], *, every: bool = False
) -> CurveFunction:
    """The curve, in which a name that is not among ``columns`` is a parameter.

    Its X holds the columns that it uses, or with ``every``, all of them.
    """
    read = _read_text if isinstance(curve, str) else _read
    try:
        return read(curve, tuple(columns), every)
    except (RecursionError, MemoryError):
        raise InputError("The curve is too long or too deeply nested; simplify it.") from None


def _read(curve: Any, columns: tuple[str, ...], every: bool) -> CurveFunction:
    graph, names = _parse(curve, columns) if isinstance(curve, str) else _trace(curve, columns)
    parameters = [name for name in names if name not in columns]
    used = columns if every else [name for name in names if name in columns]
    if graph is None:
        return OpaqueFunction(curve, parameters, used)
    return GraphFunction(graph, parameters, used)


# One curve is often fitted to many tables. A function is read afresh, as its globals can change.
_read_text = lru_cache(maxsize=64)(_read)


def _parse(text: str, columns: Collection[str]) -> tuple[Node, list[str]]:
    """The graph, and its names in order of appearance."""

    def protect(match: re.Match[str]) -> str:
        word = match[1] or ""
        return f"`{word}`" if keyword.iskeyword(word) or "." in word else match[0]

    masked, hidden = mask(_WORDS.sub(protect, text))
    names: dict[str, Node] = {}

    def build(node: ast.expr) -> Node:
        match node:
            case ast.Constant(int() | float() as number):
                return as_node(number)
            case ast.Constant(str() as level):
                raise InputError(
                    f"a curve cannot use text such as {level!r}; make a column of 0 and 1"
                )
            case ast.Name(word):
                name = hidden.get(word, word)
                if name in ("pi", "np.pi") and name not in columns:
                    return as_node(np.pi)
                return names.setdefault(name, Node(leaf=name))
        function, operands = _operation(node, hidden)
        return function(*map(build, operands))

    try:
        return build(ast.parse(" ".join(masked.split()), mode="eval").body), list(names)
    except (SyntaxError, ValueError, OverflowError) as error:
        reason = str(getattr(error, "msg", error)).rstrip(".")
        awkward = [quote(name) for name in columns if name in text and quote(name) not in text]
        hint = f" Put that column's name in backticks: {awkward[0]}." if awkward else ""
        stop = "" if reason.endswith("?") else "."
        raise InputError(f"Cannot read {text[:200]!r}: {reason}{stop}{hint}") from None


def _operation(node: ast.expr, hidden: dict[str, str]) -> tuple[Any, Sequence[ast.expr]]:
    match node:
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
            type(operator) in _OPERATORS
        ):
            return _OPERATORS[type(operator)], [left, right]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(word) | ast.Attribute(ast.Name("np"), word), operands, keywords):
            name = hidden.get(word, word)
            if name not in CALLS:
                hint = "The natural log is log." if name == "ln" else suggest(name, CALLS)
                raise InputError(f"{name!r} is not a known function. {hint}")
            count = getattr(CALLS[name], "nin", 3)
            if keywords or len(operands) != count:
                raise InputError(f"{name}() takes {count} unnamed argument{'s' * (count > 1)}")
            return CALLS[name], operands
    raise InputError("a curve may hold only names, numbers, arithmetic, comparisons and functions")


def _trace(function: Callable[..., Any], columns: Collection[str]) -> tuple[Node | None, list[str]]:
    """The graph that the function makes of nodes, or None if it needs real numbers.

    An argument with a default keeps it, unless it names a column.
    """
    arguments = inspect.signature(function).parameters.values()
    if any(a.kind not in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY) for a in arguments):
        raise InputError(
            "The function must name each column and parameter, as in lambda t, a, k: ..."
        )
    names = [a.name for a in arguments if a.default is a.empty or a.name in columns]
    try:
        return as_node(function(**{name: Node(leaf=name) for name in names})), names
    except Exception:  # A real fault in the function shows again when it is called on numbers.
        return None, names


def curve_design(
    response: str, used: Sequence[str], table: pd.DataFrame, weights: Any, sigma: Any
) -> Design:
    """The design whose X is the ``used`` columns. The response may be such as ``log(y)``."""
    header = table.columns.tolist()
    left = read_curve(quote(response) if response in header else response, header)
    for name in left.parameters:
        raise InputError(f"The data have no column {name!r}. {suggest(name, header)}")
    for name in set(left.columns) & set(used) if len(left.columns) == 1 else ():
        raise InputError(f"{name} is on both sides of the formula; remove it from the right.")
    found = numeric_columns(table, [*left.columns, *used], weights=weights, sigma=sigma)

    def matrix(names: Sequence[str]) -> Any:
        return np.array([found.values[name] for name in names]).reshape(-1, len(found.labels)).T

    X, y = matrix(used), left.value(np.empty(0), matrix(left.columns))
    for row in np.flatnonzero(~np.isfinite(y)):
        raise InputError(
            f"The response {response} is {y[row]} in {row_name(found.labels, row)}. Correct or "
            "remove that row."
        )
    require_variation(response, float(y.min()), float(y.max()))
    columns = [Column(name, (name,)) for name in used]
    return Design(
        response.strip("`") if response.strip("`") in header else response,
        tuple(used),
        group_terms(columns, intercept=False),
        reduce_rows(X, y, found.weights, intercept=False),
        Rows(X, y, found.weights, found.labels),
        TableEncoder(columns, intercept=False),
        weights_from=found.weights_from,
        sigma_from=found.sigma_from,
        notes=found.notes,
        dropped_rows=found.dropped_rows,
    )
