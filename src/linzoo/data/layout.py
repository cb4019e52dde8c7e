"""From terms to columns: which contrasts each term takes, and which terms it descends from."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from linzoo.data.bases import Basis
from linzoo.data.design import Term
from linzoo.data.expressions import Factor
from linzoo.data.formula import Product
from linzoo.errors import InputError

__all__ = ["Column", "Part", "group_terms", "lay_out", "term_name"]

MAX_CODED_COLUMNS = 100_000
"""The most columns that factors, transforms and interactions may make."""

type _Coding = dict[Factor, bool]


class Part(NamedTuple):
    """One column of one factor's basis."""

    factor: Factor
    reduced: bool
    place: int


class Column(NamedTuple):
    """A column of X: the product of its parts, or with none, the data's column of this name."""

    name: str
    term: Product
    parts: tuple[Part, ...] = ()


def term_name(term: Product) -> str:
    return ":".join(map(str, term))


def lay_out(
    terms: Sequence[Product], bases: Mapping[Factor, Basis], intercept: bool, *, reduce: bool = True
) -> list[Column]:
    """The columns after the intercept, in formulaic's order and with its names.

    ``bases`` need not hold plain numeric columns. Without ``reduce``, every level gets a column.
    """
    spanned: set[frozenset[Factor]] = {frozenset()} if intercept else set()
    columns, coded = [], 0
    for term in terms:
        if len(term) == 1 and term[0] not in bases:
            columns.append(Column(str(term[0]), term))
            if bases:
                spanned.add(frozenset(term))
            continue
        own = {factor: bases.get(factor) or Basis(factor) for factor in term}
        for coding in _codings(own, spanned) if reduce else [dict.fromkeys(term, False)]:
            names = {factor: own[factor].names(reduced) for factor, reduced in coding.items()}
            coded += math.prod(map(len, names.values()))
            if coded > MAX_CODED_COLUMNS:
                raise InputError(
                    f"With {term_name(term)} the formula makes more than {MAX_CODED_COLUMNS:,} "
                    "columns. Cross fewer factors, or group their levels."
                )
            columns += _products(term, coding, names)
    return columns


def _codings(own: dict[Factor, Basis], spanned: set[frozenset[Factor]]) -> list[_Coding]:
    """Codings that add to the model what this term spans and earlier terms do not.

    A full set of indicators spans "1 + contrasts", so the term is a sum of pieces in which each
    such factor is either reduced or absent. Two new pieces that differ in just that way are then
    joined again, by coding the factor in full.
    """
    pieces = []
    options = [(True, None) if basis.spans_intercept else (False,) for basis in own.values()]
    for choice in itertools.product(*options):
        piece = {f: reduced for f, reduced in zip(own, choice, strict=True) if reduced is not None}
        if frozenset(piece) not in spanned:
            spanned.add(frozenset(piece))
            pieces.append(piece)
    pieces.sort(key=len)
    while joint := next(_joints(pieces), None):
        smaller, larger, factor = joint
        larger[factor] = False
        pieces.remove(smaller)
    return pieces


def _joints(pieces: list[_Coding]) -> Iterator[tuple[_Coding, _Coding, Factor]]:
    return (
        (smaller, larger, factor)
        for smaller, larger in itertools.combinations(pieces, 2)
        if len(larger) == len(smaller) + 1
        for factor in larger.keys() - smaller.keys()
        if larger == smaller | {factor: True}
    )


def _products(term: Product, coding: _Coding, names: dict[Factor, list[str]]) -> Iterable[Column]:
    choices = [
        [(name, Part(factor, reduced, place)) for place, name in enumerate(names[factor])]
        for factor, reduced in coding.items()
    ]
    # The first factor varies fastest.
    for choice in itertools.product(*reversed(choices)):
        labels, parts = zip(*reversed(choice), strict=True)
        yield Column(":".join(labels), term, parts)


def group_terms(columns: Sequence[Column], intercept: bool) -> tuple[Term, ...]:
    """The terms that these columns make up, each with its lower-order terms as parents."""
    if not any(column.parts for column in columns):
        numbered = enumerate(columns, intercept)
        return tuple(Term(column.name, range(j, j + 1)) for j, column in numbered)
    sizes = Counter(column.term for column in columns)
    powers = {term: _powers(term) for term in sizes}
    by_powers = {frozenset(power.items()): term for term, power in powers.items()}
    starts = dict(zip(sizes, itertools.accumulate([int(intercept), *sizes.values()]), strict=False))
    terms = []
    for term, size in sizes.items():
        parents = sorted(_lower_order(powers[term], by_powers), key=starts.__getitem__)
        place = range(starts[term], starts[term] + size)
        terms.append(Term(term_name(term), place, tuple(map(term_name, parents))))
    return tuple(terms)


def _powers(term: Product) -> dict[Factor, int]:
    powers: dict[Factor, int] = {}
    for factor in term:
        base, exponent = (factor, 1) if isinstance(factor, str) else factor.power()
        powers[base] = powers.get(base, 0) + exponent
    return powers


def _lower_order(
    powers: dict[Factor, int], known: dict[frozenset[tuple[Factor, int]], Product]
) -> list[Product]:
    # Look up each divisor of the term, or test each known term, whichever are fewer.
    divisors: Iterable[frozenset[tuple[Factor, int]]]
    if math.prod(k + 1 for k in powers.values()) > len(known):
        divisors = (key for key in known if all(k <= powers.get(base, 0) for base, k in key))
    else:
        divisors = (
            frozenset((base, k) for base, k in zip(powers, exponents, strict=True) if k)
            for exponents in itertools.product(*(range(k + 1) for k in powers.values()))
        )
    return [known[key] for key in divisors if key in known and key != frozenset(powers.items())]
