"""Formula text to terms. formulaic parses it; the expansion is done here, within limits."""

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from linzoo.data.expressions import MAX_DEPTH, Expression, Factor, columns_of, spell
from linzoo.data.quoting import DOT, mask, quote, unmask
from linzoo.errors import InputError

__all__ = ["Formula", "Product", "parse_formula", "write_formula"]

MAX_INTERACTIONS = 100_000
"""The most terms that one product or power in a formula may expand to."""

MAX_ORDER = 10
"""The most factors in one interaction."""

type Product = tuple[Factor, ...]
type _Terms = dict[frozenset[Factor], Product]


class Formula(NamedTuple):
    """``mentioned`` has the columns that the text names, even if only to remove them."""

    response: Factor
    terms: list[Product]
    intercept: bool
    mentioned: list[str]


def parse_formula(
    text: str, columns: Collection[str], dot: Callable[[Factor], Iterable[str]]
) -> Formula:
    """Check and expand a formula. ``dot`` gives the columns of ``.``, given the response."""
    if not isinstance(text, str):
        raise InputError("The formula must be text, such as 'y ~ x1 + x2', and the data follow it.")
    masked, names = mask(text)
    left, _, right = (side.strip() for side in masked.partition("~"))
    if not (left and right):
        raise InputError(f"The formula {text!r} needs two sides, as in 'y ~ x1 + x2'.")
    try:
        response = _response(left, names, columns)
        expander = _Expander(names, lambda: dot(response))
        terms = expander.expand(_syntax_tree(right, text), 0)
    except InputError as error:
        raise InputError(f"{error}{_backtick_hint(text, columns)}") from None
    intercept = terms.pop(frozenset(), None) is not None
    if frozenset([response]) in terms:
        raise InputError(f"{response} is on both sides of the formula; remove it from the right.")
    mentioned = [*columns_of(response), *expander.mentioned]
    return Formula(response, sorted(terms.values(), key=len), intercept, mentioned)


def write_formula(left: str, terms: Iterable[Product], intercept: bool) -> str:
    parts = [] if intercept else ["0"]
    parts += [":".join(map(spell, term)) for term in terms]
    return f"{left} ~ {' + '.join(parts) or '1'}"


def _response(left: str, names: dict[str, str], columns: Collection[str]) -> Factor:
    written = unmask(left, names)
    if left in names or written in columns or left.replace(".", "_").isidentifier():
        return names.get(left, written if written in columns else left.replace(DOT, "."))
    if left.endswith(")"):
        return Expression(written)
    raise InputError(f"The response must be one column, or a call such as I({written}).")


def _syntax_tree(right: str, text: str) -> Any:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    problem = "it must have exactly one ~"
    try:
        if "~" not in right:
            return DefaultFormulaParser(feature_flags=set()).get_ast(right)
    except (FormulaicError, SyntaxError, ValueError, LookupError, AttributeError) as error:
        problem = str(error).partition("\n")[0].rstrip(".")
    except (RecursionError, MemoryError):
        problem = f"it is nested more than {MAX_DEPTH} deep"
    raise InputError(f"Cannot read the formula {text[:200]!r}: {problem}.")


def _backtick_hint(text: str, columns: Collection[str]) -> str:
    for name in columns:
        if name.strip() and name in text and quote(name) not in text:
            return f" Put that column's name in backticks: {quote(name)}."
    return ""


class _Expander:
    """Wilkinson's algebra on ordered sets of terms, with sizes checked before each product."""

    def __init__(self, names: dict[str, str], dot: Callable[[], Iterable[str]]) -> None:
        self.names, self.dot = names, dot
        self.mentioned: list[str] = []
        self.dotted = False

    def expand(self, node: Any, depth: int) -> _Terms:
        if depth > MAX_DEPTH:
            raise InputError(f"The formula is nested more than {MAX_DEPTH} deep; simplify it.")
        # A long sum is a tree as deep as it is long, so its spine is walked without recursion.
        spine = []
        while len(getattr(node, "args", ())) == 2:
            spine.append(node)
            node = node.args[0]
        if hasattr(node, "args"):
            terms = self.expand(node.args[0], depth + 1)
            terms = terms if node.operator.symbol == "+" else {}
        else:
            terms = self._leaf(node)
        for step in reversed(spine):
            symbol, right = step.operator.symbol, step.args[1]
            if symbol == "**":
                terms = _power(terms, getattr(right, "token", ""), written=not self.dotted)
            else:
                terms = _combine(symbol, terms, self.expand(right, depth + 1))
        return terms

    def _leaf(self, token: Any) -> _Terms:
        text, kind = token.token, token.kind.value
        if text == DOT:
            self.dotted = True
            return {frozenset((name,)): (name,) for name in self.dot()}
        if text == "1":
            return {frozenset(): ()}
        if kind == "value":
            raise InputError(f"{text} is not a term. Do arithmetic inside I(), as in I(2 * x).")
        factor: Factor = self.names.get(text, text)
        if kind == "python" and text not in self.names:
            factor = Expression(unmask(text, self.names))
        self.mentioned += columns_of(factor)
        return {frozenset((factor,)): (factor,)}


def _combine(symbol: str, left: _Terms, right: _Terms) -> _Terms:
    match symbol:
        case "+":
            left.update({key: term for key, term in right.items() if key not in left})
        case "-":
            for key in right:
                left.pop(key, None)
        case ":":
            return _cross(left, right)
        case "*":
            crossed = _cross(left, right)
            return _combine("+", _combine("+", left, right), crossed)
        case "/" | "in":
            outer, inner = (left, right) if symbol == "/" else (right, left)
            whole = tuple(dict.fromkeys(factor for term in outer.values() for factor in term))
            return _combine("+", outer, _cross({frozenset(whole): whole}, inner))
        case _:
            raise InputError(f"A formula cannot use the operator {symbol}.")
    return left


def _cross(left: _Terms, right: _Terms) -> _Terms:
    # A power of a sum makes each of its terms once for each factor in it.
    _check_size(len(left) * len(right) // MAX_ORDER)
    crossed: _Terms = {}
    for first_key, first in left.items():
        for second_key, second in right.items():
            if (key := first_key | second_key) not in crossed:
                crossed[key] = tuple(dict.fromkeys(first + second))
        _check_size(len(crossed))
    if max(map(len, crossed), default=0) > MAX_ORDER:
        raise InputError(f"An interaction can have at most {MAX_ORDER} factors; write fewer.")
    return crossed


def _power(terms: _Terms, exponent: str, *, written: bool) -> _Terms:
    if not (exponent.isdecimal() and len(exponent) < 6 and int(exponent) > 0):
        raise InputError("A power of terms must be a small whole number, as in (a + b + c)^2.")
    if len(terms) == 1 and int(exponent) > 1 and written and (term := next(iter(terms.values()))):
        raise InputError(
            f"In a formula, ^ crosses terms, and does nothing to a single one. For a power, "
            f"write I({'*'.join(map(spell, term))}^{exponent})."
        )
    order = min(int(exponent), len(terms), MAX_ORDER + 1)
    _check_size(sum(math.comb(len(terms), k) for k in range(2, order + 1)))
    result = terms
    for _ in range(order - 1):
        result = _cross(result, terms)
    return result


def _check_size(count: int) -> None:
    if count > MAX_INTERACTIONS:
        raise InputError(
            f"The formula expands to more than {MAX_INTERACTIONS:,} interactions. "
            "Lower the power, or cross fewer columns."
        )
