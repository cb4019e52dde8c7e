"""Add and remove terms in a model's QR factorisation, and read off the fit of its neighbours.

``rotated`` is Q'[y X] for an orthonormal basis Q of the included columns, so those columns of it
are R. To its right, each included column has a slot that holds its row of R's inverse. The slots
obey the same updates as the data, and give the coefficients and their variances.
"""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import WIDTH, Floats, Ints
from linzoo.analytic.evidence_kernel import step
from linzoo.analytic.packs import choose, load, spread, store

__all__ = [
    "GRAM_IMPRECISE",
    "Arena",
    "Basis",
    "account",
    "add_term",
    "clear",
    "fit_neighbours",
    "remove_term",
]

GRAM_IMPRECISE = 1e-8
"""Cross-products give too few digits of a squared length, or a 1 - R^2, below this."""

_GRAM_DEPENDENT = 1e-10


class Arena(NamedTuple):
    """The terms in play, each with orthonormal columns, and their priors. y poses as term 0.

    Cross-products are in two blocks: the anchors' among themselves, and the visitors' with all.
    If ``vectors`` (rows, columns) is not empty it is used instead, which costs more but keeps the
    accuracy of QR. ``parents`` lists (child, parent) pairs, with 0 for a parent not in play.
    Arrays by term are padded to whole packs, with log odds of -inf.
    """

    anchor_gram: Floats
    visitor_gram: Floats
    vectors: Floats
    least_pivot: float
    starts: Ints
    widths: Floats
    log_odds: Floats
    size_prior: Floats
    parents: Ints
    max_columns: int


class Basis(NamedTuple):
    """A model, factorised.

    Attributes
    ----------
    flip : (terms,)
        +1 for a term that is out, and -1 for one that is in.
    columns, terms, slots : (most columns,)
        For each included column, in order. ``slots`` goes on to list the free ones.
    counts : (3,)
        Included columns, included terms, and the width of ``rotated`` that is in use.
    leftover : (2, width)
        After projecting out Q: each column's squared length, and its product with y. A slot has
        minus its coefficient's unscaled variance, and minus the coefficient.
    after : (terms,)
        1 - R^2 after flipping each term; NaN if its columns would be dependent.
    """

    flip: Floats
    columns: Ints
    terms: Ints
    slots: Ints
    counts: Ints
    rotated: Floats
    leftover: Floats
    after: Floats
    block: Floats


@step
def account(s: Basis, row: int, sign: float, start: int = 0) -> None:
    """Move one direction of Q out of (-1) or back into (+1) what is left over."""
    along_y = sign * s.rotated[row, 0]
    for j in range(start, s.counts[2], WIDTH):
        z = load(s.rotated, (row, j))
        store(s.leftover, (0, j), load(s.leftover, (0, j)) + sign * z * z)
        store(s.leftover, (1, j), load(s.leftover, (1, j)) + along_y * z)


@step
def _recount(arena: Arena, s: Basis) -> None:
    """With all rows at hand, sum what is left instead of subtracting what is not."""
    k, first_slot = s.counts[0], arena.starts[-1]
    s.leftover[:] = 0.0
    s.rotated[k:, first_slot:] = 0.0
    for row in range(len(s.rotated)):
        account(s, row, -1.0 if row < k else 1.0, first_slot if row < k else 0)


@step
def _reflect(s: Basis, k: int, column: int) -> float:
    """A Householder step on rows k onward, which leaves ``column`` with one pivot, in row k."""
    z, mirror = s.rotated, s.block[-1]
    pivot = -np.copysign(np.sqrt(s.leftover[0, column]), z[k, column])
    for i in range(k, len(z)):
        mirror[i] = z[i, column] - (pivot if i == k else 0.0)
    for j in range(0, s.counts[2], WIDTH):
        product = spread(0.0)
        for i in range(k, len(z)):
            product = product + mirror[i] * load(z, (i, j))
        product = product / (pivot * mirror[k])
        for i in range(k, len(z)):
            store(z, (i, j), load(z, (i, j)) + mirror[i] * product)
    return float(pivot)


@step
def _copy_gram_row(arena: Arena, column: int, out: Floats) -> None:
    anchors = len(arena.anchor_gram)
    if column < anchors:
        for j in range(anchors):
            out[j] = arena.anchor_gram[column, j]
        for j in range(len(arena.visitor_gram)):
            out[anchors + j] = arena.visitor_gram[j, column]
    else:
        for j in range(arena.visitor_gram.shape[1]):
            out[j] = arena.visitor_gram[column - anchors, j]


@step
def _add_column(arena: Arena, s: Basis, column: int, term: int) -> None:
    k, z, first_slot = s.counts[0], s.rotated, arena.starts[-1]
    slot, precise = s.slots[k], len(arena.vectors) > 0
    s.columns[k], s.terms[k], s.counts[0] = column, term, k + 1
    s.counts[2] = max(s.counts[2], slot + 1)
    if precise:
        scale = 1 / _reflect(s, k, column)
    else:
        scale = 1 / np.sqrt(s.leftover[0, column])
        _copy_gram_row(arena, column, z[k])
    for j in range(first_slot, s.counts[2], WIDTH):
        store(z, (k, j), 0.0)
    for i in range(k):
        z[i, slot] = 0.0
    z[k, slot], s.leftover[0, slot], s.leftover[1, slot] = 1.0, 0.0, 0.0
    for j in range(first_slot if precise else 0, s.counts[2], WIDTH):
        row = load(z, (k, j))
        for i in range(k):
            row = row - z[i, column] * load(z, (i, j))
        store(z, (k, j), scale * row)
    if not precise:
        account(s, k, -1.0)


@step
def _move_to_end(s: Basis, place: int) -> None:
    """Make one included column the last, and restore R's triangle by Givens rotations."""
    z, last = s.rotated, s.counts[0] - 1
    column, term, slot = s.columns[place], s.terms[place], s.slots[place]
    # The rotations are those that gather this column's row of the inverse into its last entry.
    gathered, squares = z[place, slot], z[place, slot] ** 2
    for i in range(place, last):
        s.columns[i], s.terms[i], s.slots[i] = s.columns[i + 1], s.terms[i + 1], s.slots[i + 1]
        squares += z[i + 1, slot] ** 2
        length = np.sqrt(squares)
        cosine, sine, gathered = z[i + 1, slot] / length, -gathered / length, length
        for j in range(0, s.counts[2], WIDTH):
            upper, lower = load(z, (i, j)), load(z, (i + 1, j))
            store(z, (i, j), cosine * upper + sine * lower)
            store(z, (i + 1, j), cosine * lower - sine * upper)
    s.columns[last], s.terms[last], s.slots[last] = column, term, slot


@step
def remove_term(s: Basis, term: int) -> None:
    """Take a term out. Its directions stay in the rows just past the model's."""
    for place in range(s.counts[0] - 1, -1, -1):
        if s.terms[place] == term:
            _move_to_end(s, place)
            s.counts[0] -= 1
            account(s, s.counts[0], 1.0)
    s.flip[term] = 1.0
    s.counts[1] -= 1


@step
def _least_pivot(arena: Arena) -> float:
    return arena.least_pivot if len(arena.vectors) else _GRAM_DEPENDENT


@step
def add_term(arena: Arena, s: Basis, term: int) -> bool:
    """Add a term, unless its columns depend on the model's. Were cross-products precise enough?"""
    s.flip[term], precise = -1.0, True
    s.counts[1] += 1
    for column in range(arena.starts[term], arena.starts[term + 1]):
        if len(arena.vectors):
            _recount(arena, s)
        if s.leftover[0, column] <= _least_pivot(arena):
            remove_term(s, term)
            break
        precise &= s.leftover[0, column] > GRAM_IMPRECISE
        _add_column(arena, s, column, term)
    return precise


@step
def clear(arena: Arena, s: Basis) -> None:
    """Start again from the empty model. ``flip`` is left as it is."""
    columns = arena.starts[-1]
    s.counts[0], s.counts[1], s.counts[2] = 0, 0, columns
    for place in range(len(s.slots)):
        s.slots[place] = columns + place
    for i in range(len(arena.vectors)):
        for j in range(columns):
            s.rotated[i, j] = arena.vectors[i, j]
    s.leftover[0, :columns] = 1.0
    _copy_gram_row(arena, 0, s.leftover[1])
    s.leftover[0, 0] = s.leftover[1, 0]


@step
def _block_gain(
    s: Basis, width: int, low: int, high: int, sign: float, least_pivot: float
) -> float:
    """b' A^-1 b, for the columns of ``rotated`` that row -2 of ``block`` lists; NaN if singular.

    A is ``sign`` times what is left of their cross-products, which rows low to high determine.
    """
    block, listed, z = s.block, s.block[-2], s.rotated
    for a in range(width):
        column = int(listed[a])
        block[a, a], block[width, a] = sign * s.leftover[0, column], s.leftover[1, column]
        for b in range(a):
            product = 0.0
            for i in range(low, high):
                product += z[i, column] * z[i, int(listed[b])]
            block[a, b] = sign * product if low == s.counts[0] else -sign * product
    gain = 0.0
    for j in range(width):
        if block[j, j] <= least_pivot:
            return np.nan
        gain += block[width, j] ** 2 / block[j, j]
        for i in range(j + 1, width + 1):
            for other in range(j + 1, min(i + 1, width)):
                block[i, other] -= block[i, j] * block[other, j] / block[j, j]
    return gain


@step
def fit_neighbours(arena: Arena, s: Basis) -> None:
    """Fill in ``after``."""
    if len(arena.vectors):
        _recount(arena, s)
    k, u, terms, least = s.counts[0], s.leftover[0, 0], len(arena.starts) - 1, _least_pivot(arena)
    if terms == arena.starts[-1]:
        for t in range(0, terms, WIDTH):
            length, product = load(s.leftover, (0, t)), load(s.leftover, (1, t))
            store(s.after, t, choose(length > least, u - product * product / length, np.nan))
        for place in range(k):
            slot = s.slots[place]
            s.after[s.terms[place]] = u - s.leftover[1, slot] ** 2 / s.leftover[0, slot]
        return
    low, high = (k, len(s.rotated)) if len(arena.vectors) else (0, k)
    place, t = 0, 1
    while place < k or t < terms:
        dying = place < k
        term = s.terms[place] if dying else t
        width = int(arena.widths[term])
        if dying or (s.flip[t] > 0 and arena.log_odds[t] > -np.inf):
            for a in range(width):
                s.block[-2, a] = s.slots[place + a] if dying else arena.starts[t] + a
            sign, floor = (-1.0, 0.0) if dying else (1.0, max(least, 1e-15 * (width - 1)))
            s.after[term] = u - sign * _block_gain(
                s, width, 0 if dying else low, k if dying else high, sign, floor
            )
        place, t = (place + width, t) if dying else (place, t + 1)
