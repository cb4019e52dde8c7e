"""A continuous-time chain over models, with beta, sigma2 and g integrated out.

Each included term dies at rate 1, and each excluded one is born at a rate equal to its conditional
posterior odds (Stephens 2000). That is the weighted tempered Gibbs sampler of Zanella and Roberts
(2019), with the time spent in a model as its weight. Even a certain term dies, for an instant, and
whichever column can replace it competes to be born: that is how duplicates swap.

The posterior stays in balance if both of a term's rates gain ``push`` (1 + the odds of the flip),
and are multiplied by a ``speed``. The push forces flips that look hopeless one at a time, which is
how two terms that help only together come and go.
"""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import WIDTH, Floats, Ints
from linzoo.analytic.evidence_kernel import (
    exponential,
    kernel,
    log_evidence,
    look_up,
    misfit,
    raised,
    step,
)
from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.packs import Pack, choose, load, spread, store, total
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR
from linzoo.samplers.basis_kernel import (
    GRAM_IMPRECISE,
    Arena,
    Basis,
    account,
    add_term,
    clear,
    fit_neighbours,
    remove_term,
)

__all__ = ["FINISHED", "NEEDS_PRECISION", "NEEDS_TABLE", "Flips", "Log", "run", "scan"]

FINISHED, NEEDS_TABLE, NEEDS_PRECISION = 0, 1, 2

_REBUILD_EVERY = 512  # Moves between fresh factorisations, so that rounding errors cannot build up.


class Flips(NamedTuple):
    """By term: its speed and push, the posterior odds of flipping it, and the rate of that.

    ``scores`` are the odds' logs, or under a fixed g their roots: both are safe from overflow. A
    flip that is not allowed scores -inf. ``by_term`` and ``by_size`` hold, in the same form, the
    parts of a birth's (row 0) and a death's (row 1) odds that do not depend on the fit.
    """

    speeds: Floats
    pushes: Floats
    by_term: Floats
    by_size: Floats
    scores: Floats
    odds: Floats
    rates: Floats


class Log(NamedTuple):
    """Time integrals, and the models in force at ``times``, padded with zeros.

    The rows of ``integrals`` are those of `Batch`: each term's conditional probability, its square
    and its drift. The last row of ``models`` is the best model met. ``cursor`` is (next record,
    moves made).
    """

    clock: Floats
    cursor: Ints
    integrals: Floats
    sizes: Floats
    switches: Ints
    times: Floats
    models: Ints
    log_weights: Floats


@step
def _weigh_flips(arena: Arena, table: EvidenceTable, s: Basis, flips: Flips) -> float:
    """Fill in the scores. Returns the model's log weight, less its terms' own prior odds.

    Returns NaN if the table does not reach all of its neighbours.
    """
    fit_neighbours(arena, s)
    k, size, u, beyond = float(s.counts[0]), s.counts[1], s.leftover[0, 0], spread(0.0)
    birth, death = flips.by_size[0, size], flips.by_size[1, size]
    evidence = log_evidence(table, k, u)
    if table.power > 0:
        birth, death = birth * misfit(table, u), death * misfit(table, u)
    for t in range(0, len(s.flip), WIDTH):
        flip, after = load(s.flip, t), load(s.after, t)
        columns, by_size = k + flip * load(arena.widths, t), choose(flip > 0.0, birth, death)
        own = choose(flip > 0.0, load(flips.by_term, (0, t)), load(flips.by_term, (1, t)))
        if table.power > 0:
            value = choose(own > 0.0, by_size * own / misfit(table, after), -np.inf)
        else:
            value = look_up(table, 0, columns, after) - evidence + own + by_size
        value = choose(after < 2.0, value, -np.inf)
        value = choose(columns > arena.max_columns, -np.inf, value)
        store(flips.scores, t, value)
        beyond = choose(choose(value > -np.inf, after, 1.0) < table.least, 1.0, beyond)
    for pair in range(len(arena.parents)):
        child, parent = arena.parents[pair, 0], arena.parents[pair, 1]
        if s.flip[child] < 0:
            flips.scores[parent] = -np.inf
        elif s.flip[parent] > 0:
            flips.scores[child] = -np.inf
    too_close = (u < table.least or total(beyond) > 0) and table.least > UNEXPLAINED_FLOOR
    too_large = min(k + len(s.block) - 3, arena.max_columns) >= table.pieces.shape[1]
    return np.nan if too_close or too_large else float(evidence + arena.size_prior[size])


@step
def _set_rates(table: EvidenceTable, s: Basis, flips: Flips, unit: float) -> float:
    """The rates and their sum. With a ``unit`` above 0, relative to the odds with that score."""
    summed, even, scale = spread(0.0), 0.0 if unit else 1.0, 1 / unit if unit else 1.0
    for t in range(0, len(s.flip) if table.power > 0 else 0, WIDTH):
        score = load(flips.scores, t)
        store(flips.odds, t, raised(table, choose(score > 0.0, score * scale, 0.0)))
    for t in range(0, 0 if table.power > 0 else len(s.flip), WIDTH):
        store(flips.odds, t, exponential(load(flips.scores, t) - unit))
    for t in range(0, len(s.flip), WIDTH):
        score, odds = load(flips.scores, t), load(flips.odds, t)
        rates = choose(load(s.flip, t) > 0.0, odds, even) + load(flips.pushes, t) * (even + odds)
        rates = choose(score > -np.inf, rates * load(flips.speeds, t), 0.0)
        store(flips.rates, t, rates)
        summed = summed + rates
    return float(total(summed))


@step
def _top_score(flips: Flips) -> float:
    top = 1.0
    for score in flips.scores:
        top = max(top, score)
    return top


@step
def _conditional(s: Basis, flips: Flips, t: int) -> Pack:
    """P(term is in | all others), whose average is the Rao-Blackwellised estimate."""
    odds = load(flips.odds, t)
    return choose(load(s.flip, t) > 0.0, odds, 1.0) / (1.0 + odds)


@step
def _integrate(s: Basis, flips: Flips, hold: float, exposure: float, out: Floats) -> None:
    """Add a stay to the integrals. ``exposure`` is its length in the units of the rates."""
    for t in range(0, len(s.flip), WIDTH):
        conditional, drift = _conditional(s, flips, t), load(s.flip, t) * load(flips.rates, t)
        store(out, (0, t), load(out, (0, t)) + hold * conditional)
        store(out, (1, t), load(out, (1, t)) + hold * conditional * conditional)
        store(out, (2, t), load(out, (2, t)) + exposure * drift)


@step
def _pick(rates: Floats, position: float) -> int:
    """The term at ``position`` along the cumulative rates; 0 if rounding puts that past the end."""
    start = 0
    while start + WIDTH < len(rates):
        passed = total(load(rates, start))
        if position < passed:
            break
        start, position = start + WIDTH, position - passed
    term = start
    for t in range(WIDTH):
        position -= rates[np.uint64(start + t)]
        term += position >= 0
    return term if term < start + WIDTH else 0


@step
def _note_model(s: Basis, log: Log, row: int, log_weight: float) -> None:
    log.log_weights[row] = log_weight
    for place in range(log.models.shape[1]):
        first = place < s.counts[0] and (place == 0 or s.terms[place] != s.terms[place - 1])
        log.models[row, place] = s.terms[place] if first else 0


@step
def _move(arena: Arena, s: Basis, term: int, rebuild: bool) -> bool:
    """Flip a term (0 is none), by an update or from scratch. Were cross-products precise enough?"""
    first, last, precise = term, term + 1, True
    if term and s.flip[term] < 0:
        remove_term(s, term)
    elif term:
        s.flip[term] = -1.0
    if rebuild:
        clear(arena, s)
        first, last = 1, len(arena.starts) - 1
    for t in range(first, last):
        if s.flip[t] < 0:
            precise &= add_term(arena, s, t)
    return len(arena.vectors) > 0 or (precise and s.leftover[0, 0] > GRAM_IMPRECISE)


@kernel
def run(
    arena: Arena,
    table: EvidenceTable,
    s: Basis,
    flips: Flips,
    log: Log,
    until: float,
    rng: np.random.Generator,
) -> int:
    """Advance the clock to ``until``, or return early saying what is needed to go on."""
    moves, term = 0, 0
    while True:
        if not _move(arena, s, term, moves % _REBUILD_EVERY == 0):
            return NEEDS_PRECISION
        log_weight = _weigh_flips(arena, table, s, flips)
        if np.isnan(log_weight):
            return NEEDS_TABLE
        rate, hold = _set_rates(table, s, flips, 0.0), 0.0
        if rate > 1e100:  # The stay is too short to count, but the rates must keep their ratios.
            rate = _set_rates(table, s, flips, _top_score(flips))
            exposure = 1 / rate
        else:
            exposure = hold = min(rng.standard_exponential() / rate, until - log.clock[0])
        _integrate(s, flips, hold, exposure, log.integrals)
        log.sizes[s.counts[1]] += hold
        finished = hold == until - log.clock[0]
        log.clock[0] = until if finished else log.clock[0] + hold
        while log.cursor[0] < len(log.times) and log.times[log.cursor[0]] <= log.clock[0]:
            _note_model(s, log, log.cursor[0], log_weight)
            log.cursor[0] += 1
        if log_weight > log.log_weights[-1]:
            _note_model(s, log, len(log.times), log_weight)
        if finished:
            return FINISHED
        term = _pick(flips.rates, rng.random() * rate)
        log.switches[term] += 1
        log.cursor[1] += 1
        moves += 1


@kernel
def scan(
    arena: Arena, table: EvidenceTable, s: Basis, flips: Flips, conditional: Floats, promise: Floats
) -> bool:
    """Each term's conditional inclusion probability, and its chance of replacing another term.

    ``s`` must be filled in already. Returns False if the table is too small.
    """
    k, size = s.counts[0], s.counts[1]
    for removed in range(size + 1):
        if removed:
            remove_term(s, s.terms[0])
        if np.isnan(_weigh_flips(arena, table, s, flips)):
            return False
        rate = _set_rates(table, s, flips, 0.0)
        if not removed:
            for t in range(0, len(s.flip), WIDTH):
                store(conditional, t, _conditional(s, flips, t))
            continue
        if rate > 1e100:
            rate = _set_rates(table, s, flips, _top_score(flips))
        for t in range(len(promise)):
            promise[t] += flips.rates[t] / rate
        for row in range(s.counts[0], k):
            account(s, row, -1.0)
        s.flip[s.terms[k - 1]], s.counts[0], s.counts[1] = -1.0, k, size
    return True
