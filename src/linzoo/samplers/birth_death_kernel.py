"""A continuous-time chain over models, with beta, sigma2 and g integrated out.

Each included term dies at rate 1, and each excluded one is born at a rate equal to its conditional
posterior odds (Stephens 2000). That is the weighted tempered Gibbs sampler of Zanella and Roberts
(2019), with the time spent in a model as its weight. Even a certain term dies, for an instant, and
whichever column can replace it competes to be born: that is how duplicates swap.

The state is Q'[y X] for an orthonormal basis Q of the included columns; column 0 is y.
"""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import Bools, Floats, Ints
from linzoo.analytic.evidence_kernel import exponential, kernel, log_evidences, look_up, step
from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR

__all__ = ["FINISHED", "NEEDS_PRECISION", "NEEDS_TABLE", "Arena", "Log", "State", "run", "scan"]

FINISHED, NEEDS_TABLE, NEEDS_PRECISION = 0, 1, 2

_REBUILD_EVERY = 512  # Moves between fresh factorisations, so that rounding errors cannot build up.
_GRAM_DEPENDENT, _GRAM_IMPRECISE = 1e-10, 1e-8


class Arena(NamedTuple):
    """The terms in play, each with orthonormal columns, and their priors.

    Cross-products are in two blocks: the anchors' among themselves, and the visitors' with all.
    If ``vectors`` (rows, columns) is not empty it is used instead, which costs more but keeps the
    accuracy of QR. ``parents`` lists (child, parent) pairs, with -1 for a parent not in play.
    """

    anchor_gram: Floats
    visitor_gram: Floats
    vectors: Floats
    least_pivot: float
    starts: Ints
    widths: Ints
    log_odds: Floats
    size_prior: Floats
    parents: Ints
    max_columns: int


class State(NamedTuple):
    """A model, and workspace.

    Attributes
    ----------
    included : (terms,)
    order : (most columns,)
        Included columns; ``members`` gives their terms. ``counts`` is (columns, terms).
    rotated : (rows, columns)
        Q'[y X]. Its included columns are the triangular R.
    inverse : (most columns, most columns)
        The transpose of R's inverse.
    leftover : (2, columns)
        After projecting out Q: each column's squared length, and its product with y.
    by_term : (3, terms)
        1 - R^2 after a flip, the log of the flip's posterior odds, and its rate.
    """

    included: Bools
    order: Ints
    members: Ints
    counts: Ints
    rotated: Floats
    inverse: Floats
    leftover: Floats
    by_term: Floats
    by_place: Floats
    block: Floats


class Log(NamedTuple):
    """Time integrals, and the models in force at ``times``.

    The last row of ``models`` is the best model met. ``cursor`` is (next record, moves made).
    """

    clock: Floats
    cursor: Ints
    inclusion: Floats
    sizes: Floats
    switches: Ints
    times: Floats
    models: Ints
    log_weights: Floats


@step
def _account(s: State, row: int, sign: float) -> None:
    """Move one direction of Q out of (-1) or back into (+1) what is left over."""
    along_y = sign * s.rotated[row, 0]
    for j in range(s.rotated.shape[1]):
        s.leftover[0, j] += sign * s.rotated[row, j] ** 2
        s.leftover[1, j] += along_y * s.rotated[row, j]


@step
def _recount(s: State) -> None:
    """With all rows at hand, sum what is left instead of subtracting what is not."""
    s.leftover[:] = 0.0
    for row in range(s.counts[0], len(s.rotated)):
        _account(s, row, 1.0)


@step
def _reflect(s: State, k: int, column: int) -> None:
    """A Householder step on rows k onward, which leaves ``column`` in row k alone."""
    z, pivot = s.rotated, -np.copysign(np.sqrt(s.leftover[0, column]), s.rotated[k, column])
    z[k, column] -= pivot
    products, scale = s.leftover[1], 1 / (pivot * z[k, column])
    products[:] = 0.0
    for i in range(k, len(z)):
        mirror = z[i, column] * scale
        for j in range(len(products)):
            products[j] += mirror * z[i, j]
    for i in range(k, len(z)):
        mirror = z[i, column]
        for j in range(len(products)):
            z[i, j] += mirror * products[j]
        z[i, column] = pivot if i == k else 0.0


@step
def _add_column(arena: Arena, s: State, column: int, term: int) -> None:
    k, z, anchors = s.counts[0], s.rotated, len(arena.anchor_gram)
    s.order[k], s.members[k], s.counts[0] = column, term, k + 1
    if len(arena.vectors):
        _reflect(s, k, column)
        _recount(s)
    else:
        scale = 1 / np.sqrt(s.leftover[0, column])
        if column < anchors:
            for j in range(anchors):
                z[k, j] = scale * arena.anchor_gram[column, j]
            for j in range(len(arena.visitor_gram)):
                z[k, anchors + j] = scale * arena.visitor_gram[j, column]
        else:
            for j in range(z.shape[1]):
                z[k, j] = scale * arena.visitor_gram[column - anchors, j]
        for i in range(k):
            share = scale * z[i, column]
            for j in range(z.shape[1]):
                z[k, j] -= share * z[i, j]
        _account(s, k, -1.0)
    scale = 1 / z[k, column]
    for j in range(k):
        s.inverse[k, j] = s.inverse[j, k] = 0.0
    for i in range(k):
        share = scale * z[i, column]
        for j in range(i + 1):
            s.inverse[k, j] -= share * s.inverse[i, j]
    s.inverse[k, k] = scale


@step
def _rotate(matrix: Floats, row: int, width: int, cosine: float, sine: float) -> None:
    for j in range(width):
        upper, lower = matrix[row, j], matrix[row + 1, j]
        matrix[row, j] = cosine * upper + sine * lower
        matrix[row + 1, j] = cosine * lower - sine * upper


@step
def _move_to_end(s: State, place: int, k: int) -> None:
    """Make one included column the last of k, and restore R's triangle by Givens rotations."""
    z, column, term = s.rotated, s.order[place], s.members[place]
    for i in range(place, k - 1):
        s.order[i], s.members[i] = s.order[i + 1], s.members[i + 1]
        upper, lower = z[i, s.order[i]], z[i + 1, s.order[i]]
        scale = 1 / np.sqrt(upper**2 + lower**2)
        _rotate(z, i, z.shape[1], upper * scale, lower * scale)
        _rotate(s.inverse, i, i + 2, upper * scale, lower * scale)
        for row in range(i, k):
            s.inverse[row, i], s.inverse[row, i + 1] = s.inverse[row, i + 1], s.inverse[row, i]
    s.order[k - 1], s.members[k - 1] = column, term


@step
def _remove_term(s: State, term: int) -> None:
    for place in range(s.counts[0] - 1, -1, -1):
        if s.members[place] == term:
            _move_to_end(s, place, s.counts[0])
            s.counts[0] -= 1
            _account(s, s.counts[0], 1.0)
    s.included[term] = False
    s.counts[1] -= 1


@step
def _add_term(arena: Arena, s: State, term: int) -> bool:
    """Add a term, unless its columns depend on the model's. Were cross-products precise enough?"""
    s.included[term], precise = True, True
    s.counts[1] += 1
    for column in range(arena.starts[term], arena.starts[term + 1]):
        if s.leftover[0, column] <= _least_pivot(arena):
            _remove_term(s, term)
            break
        precise &= s.leftover[0, column] > _GRAM_IMPRECISE
        _add_column(arena, s, column, term)
    return precise


@step
def _least_pivot(arena: Arena) -> float:
    return arena.least_pivot if len(arena.vectors) else _GRAM_DEPENDENT


@step
def _clear(arena: Arena, s: State) -> None:
    s.counts[:] = 0
    if len(arena.vectors):
        for i in range(len(s.rotated)):
            for j in range(s.rotated.shape[1]):
                s.rotated[i, j] = arena.vectors[i, j]
        _recount(s)
        return
    anchors = len(arena.anchor_gram)
    for j in range(s.rotated.shape[1]):
        s.leftover[0, j] = 1.0
        s.leftover[1, j] = (
            arena.anchor_gram[0, j] if j < anchors else arena.visitor_gram[j - anchors, 0]
        )
    s.leftover[0, 0] = arena.anchor_gram[0, 0]


@step
def _quadratic_form(block: Floats, width: int, least_pivot: float) -> float:
    """b' A^-1 b, for A in the lower triangle of the first rows and b in the next; NaN if singular."""
    value = 0.0
    for j in range(width):
        if block[j, j] <= least_pivot:
            return np.nan
        value += block[width, j] ** 2 / block[j, j]
        for i in range(j + 1, width + 1):
            for other in range(j + 1, min(i + 1, width)):
                block[i, other] -= block[i, j] * block[other, j] / block[j, j]
    return value


@step
def _fit_gained(arena: Arena, s: State, term: int) -> float:
    """The fall in 1 - R^2 on adding a term of any width."""
    first, width, k, z = arena.starts[term], arena.widths[term], s.counts[0], s.rotated
    low, high, sign = (k, len(z), 1.0) if len(arena.vectors) else (0, k, -1.0)
    for a in range(width):
        s.block[a, a], s.block[width, a] = s.leftover[0, first + a], s.leftover[1, first + a]
        for b in range(a):
            product = 0.0
            for i in range(low, high):
                product += z[i, first + a] * z[i, first + b]
            s.block[a, b] = sign * product
    return _quadratic_form(s.block, width, max(_least_pivot(arena), 1e-15 * (width - 1)))


@step
def _fit_lost(s: State, place: int, width: int) -> float:
    """The rise in 1 - R^2 on dropping the term that starts at ``place``."""
    for a in range(width):
        s.block[a, a], s.block[width, a] = s.by_place[1, place + a], s.by_place[0, place + a]
        for b in range(a):
            s.block[a, b] = 0.0
            for i in range(place, s.counts[0]):
                s.block[a, b] += s.inverse[i, place + a] * s.inverse[i, place + b]
    return _quadratic_form(s.block, width, 0.0)


@step
def _weigh_flips(arena: Arena, table: EvidenceTable, s: State) -> bool:
    """Fill in the log posterior odds of flipping each term. Does the table reach that far?"""
    k, size, u = s.counts[0], s.counts[1], s.leftover[0, 0]
    after, odds, terms = s.by_term[0], s.by_term[1], len(s.included)
    if terms + 1 == s.rotated.shape[1]:
        least_pivot = _least_pivot(arena)
        for t in range(terms):
            length, product = s.leftover[0, t + 1], s.leftover[1, t + 1]
            after[t] = u - product**2 / length if length > least_pivot else np.nan
    else:
        for t in range(terms):
            after[t] = np.nan if s.included[t] else u - _fit_gained(arena, s, t)
    log_evidences(table, k, arena.widths, after, odds)
    here = look_up(table, 0, k, u) + arena.size_prior[size]
    birth, beyond = arena.size_prior[size + 1] - here, int(u < table.least)
    for t in range(terms):
        allowed = (after[t] == after[t]) & (k + arena.widths[t] <= arena.max_columns)
        odds[t] = odds[t] + arena.log_odds[t] + birth if allowed else -np.inf
        beyond += after[t] < table.least

    s.by_place[:, :k] = 0.0
    for i in range(k):
        along_y = s.rotated[i, 0]
        for place in range(i + 1):
            s.by_place[0, place] += s.inverse[i, place] * along_y
            s.by_place[1, place] += s.inverse[i, place] ** 2
    place = 0
    while place < k:
        t = s.members[place]
        width = arena.widths[t]
        lost = (
            s.by_place[0, place] ** 2 / s.by_place[1, place]
            if width == 1
            else _fit_lost(s, place, width)
        )
        without = look_up(table, 0, k - width, u + lost) + arena.size_prior[size - 1]
        odds[t] = without - arena.log_odds[t] - here
        place += width
    for pair in range(len(arena.parents)):
        child, parent = arena.parents[pair, 0], arena.parents[pair, 1]
        if s.included[child]:
            odds[parent] = -np.inf
        elif parent < 0 or not s.included[parent]:
            odds[child] = -np.inf
    covered = min(k + len(s.block) - 1, arena.max_columns) < len(table.stretch)
    return covered and (beyond == 0 or table.least <= UNEXPLAINED_FLOOR)


@step
def _odds_to_rates(s: State, shift: float) -> float:
    """Birth rates, divided by exp(shift), in place of which included terms get 0."""
    odds, rates, total = s.by_term[1], s.by_term[2], 0.0
    for t in range(len(odds)):
        rate = 0.0 if s.included[t] else exponential(odds[t] - shift)
        rates[t] = rate
        total += rate
    return total


@step
def _fastest_birth(s: State) -> float:
    fastest = 0.0
    for t in range(len(s.included)):
        if not s.included[t]:
            fastest = max(fastest, s.by_term[1, t])
    return fastest


@step
def _add_conditionals(s: State, weight: float, out: Floats) -> None:
    """Add weight times P(term is in | all others): the Rao-Blackwellised estimate."""
    odds, rates = s.by_term[1], s.by_term[2]
    for t in range(len(out)):
        out[t] += weight * rates[t] / (1 + rates[t])
    for place in range(s.counts[0]):
        if place == 0 or s.members[place] != s.members[place - 1]:
            out[s.members[place]] += weight / (1 + exponential(odds[s.members[place]]))


@step
def _choose(rates: Floats, position: float) -> int:
    """The term at ``position`` along the cumulative rates, skipping whole blocks where it can."""
    start = 0
    while start + 64 < len(rates):
        block = 0.0
        for t in range(64):
            block += rates[np.uint64(start + t)]
        if position < block:
            break
        start, position = start + 64, position - block
    for t in range(start, len(rates)):
        position -= rates[np.uint64(t)]
        if position < 0:
            return t
    return -1


@step
def _note_model(arena: Arena, table: EvidenceTable, s: State, log: Log, row: int) -> None:
    """Record the model, and its log weight without its terms' prior odds."""
    log.log_weights[row] = (
        look_up(table, 0, s.counts[0], s.leftover[0, 0]) + arena.size_prior[s.counts[1]]
    )
    for place in range(log.models.shape[1]):
        first = place < s.counts[0] and (place == 0 or s.members[place] != s.members[place - 1])
        log.models[row, place] = s.members[place] if first else -1


@kernel
def run(
    arena: Arena, table: EvidenceTable, s: State, log: Log, until: float, rng: np.random.Generator
) -> int:
    """Advance the clock to ``until``, or return early saying what is needed to go on."""
    moves, term, terms = 0, -1, len(s.included)
    while True:
        rebuild, precise = moves % _REBUILD_EVERY == 0, True
        if term >= 0 and s.included[term]:
            _remove_term(s, term)
            term = -1
        if rebuild:
            if term >= 0:
                s.included[term] = True
            _clear(arena, s)
        for t in range(0 if rebuild else max(term, 0), terms if rebuild else term + 1):
            if s.included[t] or not rebuild:
                precise &= _add_term(arena, s, t)
        if not len(arena.vectors) and not (precise and s.leftover[0, 0] > _GRAM_IMPRECISE):
            return NEEDS_PRECISION
        if not _weigh_flips(arena, table, s):
            return NEEDS_TABLE

        births, deaths, hold = _odds_to_rates(s, 0.0), float(s.counts[0]), 0.0
        if (
            births > 1e100
        ):  # The stay is too short to count, but the births must stay in proportion.
            births, deaths = _odds_to_rates(s, _fastest_birth(s)), 0.0
        else:
            hold = min(rng.standard_exponential() / (births + deaths), until - log.clock[0])
            _add_conditionals(s, hold, log.inclusion)
            log.sizes[s.counts[1]] += hold
        finished = hold == until - log.clock[0]
        log.clock[0] = until if finished else log.clock[0] + hold
        while log.cursor[0] < len(log.times) and log.times[log.cursor[0]] <= log.clock[0]:
            _note_model(arena, table, s, log, log.cursor[0])
            log.cursor[0] += 1
        weight = look_up(table, 0, s.counts[0], s.leftover[0, 0]) + arena.size_prior[s.counts[1]]
        if weight > log.log_weights[-1]:
            _note_model(arena, table, s, log, len(log.times))
        if finished:
            return FINISHED

        position = rng.random() * (births + deaths)
        term = (
            s.members[int(position)]
            if position < deaths
            else _choose(s.by_term[2], position - deaths)
        )
        # Each column proposes its term's death, so a wide term accepts only one proposal in so many.
        if position < deaths:
            first = int(position) == 0 or s.members[int(position) - 1] != term
            term = term if first and s.by_term[1, term] > -np.inf else -1
        if term >= 0:
            log.switches[term] += 1
        moves += 1
        log.cursor[1] += 1


@kernel
def scan(
    arena: Arena, table: EvidenceTable, s: State, conditional: Floats, promise: Floats
) -> bool:
    """Each term's conditional inclusion probability; and that plus its chance to replace another.

    ``s`` must be filled in already. Returns False if the table is too small.
    """
    k, size, place = s.counts[0], s.counts[1], 0
    while True:
        if not _weigh_flips(arena, table, s):
            return False
        if place == 0:
            _odds_to_rates(s, 0.0)
            _add_conditionals(s, 1.0, conditional)
        else:
            shift = _fastest_birth(s)
            total = _odds_to_rates(s, shift) + exponential(-shift)
            for t in range(len(promise)):
                promise[t] += s.by_term[2, t] / total
            for row in range(s.counts[0], k):
                _account(s, row, -1.0)
            s.included[s.members[k - 1]], s.counts[0], s.counts[1] = True, k, size
        if place == k:
            return True
        place += arena.widths[s.members[0]]
        _remove_term(s, s.members[0])
