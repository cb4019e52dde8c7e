"""Everything that a formula may call. Nothing outside these tables is ever run."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from linzoo.errors import InputError

__all__ = [
    "BASES",
    "CONSTANTS",
    "CONTRASTS",
    "FUNCTIONS",
    "OPERATORS",
    "basis_function",
    "basis_options",
    "depends_on_rows",
    "make_contrast",
    "sums_to_one",
]

MAX_BASIS_SIZE = 200
"""The largest ``df`` or ``degree`` of a spline or polynomial."""

_NUMPY_NAMES = (
    *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square", "power"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "hypot", "radians", "degrees"),
    *("abs", "sign", "floor", "ceil", "minimum", "maximum"),
)

FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), getattr(np, name).nin) for name in _NUMPY_NAMES},
    "round": (np.rint, 1),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
    "I": (lambda values: values, 1),
}
"""Functions of one row at a time, with the number of arguments that each takes."""

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}

CONSTANTS = {"np.pi": np.pi, "np.e": np.e}

BASES = ("center", "scale", "poly", "bs", "cr", "cc")
"""formulaic's transforms that remember what they learn in fitting."""

CONTRASTS = (
    *("contr.treatment", "contr.SAS", "contr.sum", "contr.helmert", "contr.diff", "contr.poly"),
    *("Treatment", "Sum", "Helmert", "Diff", "Poly"),
)


def basis_function(name: str) -> Callable[..., Any]:
    from formulaic.transforms import TRANSFORMS

    function: Any = TRANSFORMS[name]
    return function


def basis_options(name: str, call: ast.Call) -> dict[str, Any]:
    """The constant arguments of a call such as ``bs(x, 4)``, by name."""
    positional, named = _constants(call.args[1:], call.keywords)
    bound = inspect.signature(basis_function(name)).bind(None, *positional, **named)
    options = dict(list(bound.arguments.items())[1:])
    if any(option.startswith("_") for option in options):
        raise InputError(f"{name}() takes no such arguments")
    if max(options.get("df") or 0, options.get("degree") or 0) > MAX_BASIS_SIZE:
        raise InputError(f"the df and degree of {name}() can be at most {MAX_BASIS_SIZE}")
    return options


def depends_on_rows(name: str, options: dict[str, Any]) -> bool:
    """Whether a transform has to see every row before it can be applied to any."""
    if name == "poly":
        return not options.get("raw")
    if name in ("center", "scale"):
        return any(options.get(option, True) is True for option in ("center", "scale"))
    fixed = all(options.get(key) is not None for key in ("knots", "lower_bound", "upper_bound"))
    return not fixed or options.get("constraints") == "center"


def sums_to_one(name: str, options: dict[str, Any]) -> bool:
    """Whether a transform's columns add up to 1 at every x, and not only in the rows at hand."""
    if options.get("extrapolation") == "zero":
        return False
    if name == "bs":
        return bool(options.get("include_intercept"))
    return name in ("cr", "cc") and options.get("constraints") is None


def make_contrast(node: ast.expr) -> Any:
    """formulaic's contrast for text such as ``contr.sum`` or ``Treatment('b')``."""
    from formulaic.transforms import TRANSFORMS

    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    name = ast.unparse(call.func)
    if name not in CONTRASTS:
        raise InputError(f"the contrast must be one of {', '.join(CONTRASTS)}")
    family, _, member = name.partition(".")
    maker: Any = getattr(TRANSFORMS[family], member) if member else TRANSFORMS[family]
    positional, named = _constants(call.args, call.keywords)
    return maker(*positional, **named)


def _constants(
    arguments: list[ast.expr], keywords: list[ast.keyword]
) -> tuple[list[Any], dict[str, Any]]:
    try:
        named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
        return [ast.literal_eval(argument) for argument in arguments], named
    except ValueError:
        raise InputError("its options must be plain numbers, strings or lists") from None
