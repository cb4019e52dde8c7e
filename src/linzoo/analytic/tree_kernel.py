"""Visit every model, at a constant cost each, by a walk down a binary tree of terms.

A node holds the factor L'DL of the undecided columns and y, given the included columns. Including
the next column just strikes out its row. Excluding it returns that row to the rest by Givens
rotations without square roots (Gentleman 1973), so no cross-product is ever formed and the
accuracy is that of QR. At a leaf only y's pivot is left, and that is 1 - R^2.

The first few terms are decided differently in each of many lanes, and every array's last axis runs
over the lanes, so the processor works on several models at once.

Columns are numbered from the bottom of the tree: y is 0. Entry (i, j <= i) of a factor is row
base + i (i + 1) / 2 + j of the workspace, with D on the diagonal.
"""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import WIDTH, Floats, Ints
from linzoo.analytic.evidence_kernel import exponential, kernel, look_up, misfit, raised, step
from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.packs import Pack, choose, load, spread, store, total
from linzoo.analytic.tree import BOTH, EXCLUDE, INCLUDE, Tree

__all__ = ["Averages", "Shortlist", "Tally", "walk"]


class Shortlist(NamedTuple):
    """The models with the smallest keys so far, as a heap whose largest key is first."""

    keys: Floats
    models: Ints


class Tally(NamedTuple):
    """Weights summed by (term, in or out) and by (terms outside the lanes, lane)."""

    by_term: Floats
    by_size: Floats
    best: Shortlist
    drawn: Shortlist
    leaves: Ints


class Averages(NamedTuple):
    """For each stored node, the moments of (-s, coefficients) over the models below it.

    ``covariance`` is laid out as the factors are. ``noise`` is E[s sigma2], and ``sums`` holds the
    weighted sums of S and S^2. All arrays are empty if only probabilities are wanted.
    """

    mass: Floats
    noise: Floats
    mean: Floats
    covariance: Floats
    sums: Floats


@step
def _row(base: int, i: int) -> int:
    return base + (i * (i + 1) >> 1)


@step
def _return_row(
    work: Floats, lane: int, weight: Pack, x: int, left: int, old: int, new: int
) -> None:
    """Factor ``new`` = factor ``old`` + weight x x', over ``left`` columns, in one pack."""
    for i in range(left, 0, -1):
        source, target, leading = _row(old, i), _row(new, i), load(work, (x + i, lane))
        share, before = weight * leading, load(work, (source + i, lane))
        pivot = before + share * leading
        store(work, (target + i, lane), pivot)
        inverse = 1.0 / pivot
        cosine, sine = before * inverse, share * inverse
        for j in range(i):
            entry, moved = load(work, (source + j, lane)), load(work, (x + j, lane))
            store(work, (target + j, lane), cosine * entry + sine * moved)
            store(work, (j, lane), moved - leading * entry)
        weight, x = weight * cosine, 0
    last = load(work, (x, lane))
    store(work, (new, lane), load(work, (old, lane)) + weight * last * last)


@step
def _exclude(tree: Tree, work: Floats, level: int, base: int) -> None:
    """Write the factor without this level's term (in the lanes that lack it) to its own store."""
    left, source, target = tree.left[level + 1], base, tree.store[level + 1]
    for column in range(tree.left[level], left, -1):
        x = _row(base, column)
        for lane in range(0, len(tree.lane_models), WIDTH):
            weight = load(work, (x + column, lane))
            if level < tree.lane_levels:
                weight = weight * (1.0 - load(tree.present, (level, lane)))
            _return_row(work, lane, weight, x, left, source, target)
        source = target


@step
def _admit(
    tree: Tree, work: Floats, level: int, base: int, k: int, chosen: int, old: Floats, new: Floats
) -> bool:
    """Zero the lanes that the decision in ``chosen`` makes inadmissible. Are any left?"""
    bit, alive = 1 << level, spread(0.0)
    needed, needing = tree.parents[level] & (bit - 1), tree.children[level] & (bit - 1)
    for lane in range(0, len(new), WIDTH):
        model = load(tree.lane_models, lane) | chosen
        with_term = choose(model & needed == needed, 1.0, 0.0)
        for column in range(tree.left[level], tree.left[level + 1], -1):
            pivot = load(work, (_row(base, column) + column, lane))
            with_term = choose(pivot > tree.least_pivot, with_term, 0.0)
        allowed = choose(model & bit == bit, with_term, choose(model & needing == 0, 1.0, 0.0))
        too_large = load(tree.lane_columns, lane) > tree.max_columns - k
        allowed = choose(too_large, 0.0, allowed * load(old, lane))
        store(new, lane, allowed)
        alive = alive + allowed
    return bool(total(alive) > 0)


@step
def _weigh(
    tree: Tree,
    table: EvidenceTable,
    k: int,
    size: int,
    shift: float,
    u: Floats,
    allowed: Floats,
    out: Floats,
) -> None:
    """Prior times evidence times exp(shift), in each lane."""
    if table.power > 0:
        # Under a fixed g that is (a constant / (u + offset))^power, which needs no logarithm.
        scale = exponential((shift + table.per_column * k) / table.power)
        for lane in range(0, len(out), WIDTH):
            constant = scale * load(tree.size_prior, (size, lane)) * load(allowed, lane)
            store(out, lane, raised(table, constant / misfit(table, load(u, lane))))
        return
    for lane in range(0, len(out), WIDTH):
        value = look_up(table, 0, load(tree.lane_columns, lane) + k, load(u, lane))
        store(out, lane, value + load(tree.size_prior, (size, lane)) + shift)
    for lane in range(0, len(out), WIDTH):
        store(out, lane, exponential(load(out, lane)) * load(allowed, lane))


@step
def _add_up(weights: Floats, running: Floats) -> float:
    """Add the weights to running totals by lane, and return their sum."""
    summed = spread(0.0)
    for lane in range(0, len(weights), WIDTH):
        weight = load(weights, lane)
        store(running, lane, load(running, lane) + weight)
        summed = summed + weight
    return float(total(summed))


@step
def _push(heap: Shortlist, key: float, model: int) -> None:
    """Replace the largest key."""
    keys, models, place = heap.keys, heap.models, 0
    while 2 * place + 1 < len(keys):
        child = 2 * place + 1
        if child + 1 < len(keys) and keys[child + 1] > keys[child]:
            child += 1
        if keys[child] <= key:
            break
        keys[place], models[place], place = keys[child], models[child], child
    keys[place], models[place] = key, model


@step
def _shortlist(
    tree: Tree, tally: Tally, weights: Floats, mass: float, chosen: int, rng: np.random.Generator
) -> None:
    """Enter a leaf's models among the best, and in the race to be drawn.

    Each model arrives as a Poisson process whose rate is its weight, so the earliest arrivals, from
    however many walks, are independent draws from the posterior.
    """
    if -mass < tally.best.keys[0]:
        for lane in range(len(weights)):
            if -weights[lane] < tally.best.keys[0]:
                _push(tally.best, -weights[lane], chosen | tree.lane_models[lane])
    arrival = rng.standard_exponential() / mass
    while arrival < tally.drawn.keys[0]:
        _push(tally.drawn, arrival, chosen | tree.lane_models[_pick(weights, rng.random() * mass)])
        arrival += rng.standard_exponential() / mass


@step
def _pick(weights: Floats, position: float) -> int:
    picked = 0
    for lane in range(len(weights)):
        if weights[lane] > 0 and position >= 0:
            picked, position = lane, position - weights[lane]
    return picked


@step
def _average_leaf(
    tree: Tree, table: EvidenceTable, a: Averages, node: int, k: int, u: Floats, weights: Floats
) -> None:
    for lane in range(0, len(weights), WIDTH):
        size, fit, weight = load(tree.lane_columns, lane) + k, load(u, lane), load(weights, lane)
        store(a.mass, (node, lane), weight)
        for function in range(1, 6):
            value = look_up(table, function, size, fit)
            if function == 1:
                store(a.mean, (node, 0, lane), 0.0 - value)
            elif function == 2:
                store(a.covariance, (tree.store[node], lane), value)
            elif function == 3:
                store(a.noise, (node, lane), value * tree.noise_scale)
            else:
                a.sums[function - 4] += total(weight * value)


@step
def _average_included(tree: Tree, work: Floats, a: Averages, level: int, node: int) -> None:
    """Back-substitute: a coefficient is minus its row of L times the later ones, plus noise."""
    base = tree.store[node]
    for lane in range(0, len(tree.lane_models), WIDTH):
        present = load(tree.present, (min(level, tree.lane_levels), lane))
        for i in range(tree.left[level + 1] + 1, tree.left[level] + 1):
            row, mean = _row(base, i), spread(0.0)
            variance = load(a.noise, (node, lane)) / load(work, (row + i, lane))
            for j in range(i):
                covariance, slope = spread(0.0), load(work, (row + j, lane))
                for other in range(i):
                    entry = load(a.covariance, (_row(base, max(j, other)) + min(j, other), lane))
                    covariance = covariance - load(work, (row + other, lane)) * entry
                store(a.covariance, (row + j, lane), present * covariance)
                mean, variance = (
                    mean - slope * load(a.mean, (node, j, lane)),
                    variance - slope * covariance,
                )
            store(a.mean, (node, i, lane), present * mean)
            store(a.covariance, (row + i, lane), present * variance)


@step
def _average_excluded(tree: Tree, work: Floats, a: Averages, level: int, node: int) -> None:
    """Pool the exclusion branch, whose coefficients for this term are zero, into its parent."""
    child, shared = level + 1, tree.left[level + 1]
    for lane in range(0, len(tree.lane_models), WIDTH):
        own, other = load(a.mass, (node, lane)), load(a.mass, (child, lane))
        store(a.mass, (node, lane), own + other)
        divisor = choose(own + other > 0.0, own + other, 1.0)
        own, other = own / divisor, other / divisor
        store(
            a.noise,
            (node, lane),
            own * load(a.noise, (node, lane)) + other * load(a.noise, (child, lane)),
        )
        for i in range(tree.left[level] + 1):
            mine = load(a.mean, (node, i, lane))
            theirs = load(a.mean, (child, i, lane)) if i <= shared else spread(0.0)
            store(a.mean, (node, i, lane), own * mine + other * theirs)
            store(work, (i, lane), theirs - mine)
            apart, row = other * (theirs - mine), _row(tree.store[node], i)
            for j in range(i + 1):
                pooled = own * (load(a.covariance, (row + j, lane)) + apart * load(work, (j, lane)))
                if i <= shared:
                    pooled = pooled + other * load(
                        a.covariance, (_row(tree.store[child], i) + j, lane)
                    )
                store(a.covariance, (row + j, lane), pooled)


@kernel
def walk(
    tree: Tree,
    table: EvidenceTable,
    choices: Ints,
    reference: float,
    negligible: float,
    rng: np.random.Generator,
    work: Floats,
    scratch: Floats,
    path: Ints,
    sums: Floats,
    tally: Tally,
    averages: Averages,
) -> float:
    """Add up, relative to exp(reference), the models that ``choices`` allows at each level.

    A subtree is skipped if it provably weighs less than ``negligible`` times its share of the tree.
    """
    levels, averaging = len(choices), len(averages.sums) > 0
    stage, node, allowed, columns, size, chosen = (
        path[0],
        path[1],
        path[2],
        path[3],
        path[4],
        path[5],
    )
    subtotal, log_odds = sums[0], sums[1]
    discarded, weights = scratch[-2], scratch[-1]
    level = 0
    while level >= 0:
        here, k, below = node[level], columns[level], level + 1
        base = tree.store[here]
        if stage[level] == 0:
            subtotal[level] = 0.0
            if averaging:
                averages.mass[here] = 0.0
            if level == levels or (negligible > 0 and tree.bounded[level]):
                # Each lane's last pivot is the least 1 - R^2 of any model below.
                shift = log_odds[level] + tree.slack[level, size[level]] - reference
                _weigh(
                    tree, table, k, size[level], shift, work[base], scratch[allowed[level]], weights
                )
                mass = _add_up(
                    weights, tally.by_size[size[level]] if level == levels else discarded
                )
                if level == levels and mass > 0:
                    subtotal[level] = mass
                    tally.leaves[0] += 1
                    _shortlist(tree, tally, weights, mass, chosen[level], rng)
                    if averaging:
                        _average_leaf(tree, table, averages, here, k, work[base], weights)
                if level == levels or mass < negligible:
                    level -= 1
                    continue
        else:
            included = stage[level] == INCLUDE
            subtotal[level] += subtotal[below]
            tally.by_term[level, int(included)] += subtotal[below]
            if averaging and subtotal[below] > 0:
                if not included:
                    _average_excluded(tree, work, averages, level, here)
                if included or level < tree.lane_levels:
                    _average_included(tree, work, averages, level, here)

        stage[level] += 1
        if stage[level] > EXCLUDE:
            level -= 1
            continue
        include = int(stage[level] == INCLUDE)
        subtotal[below], stage[below], allowed[below] = 0.0, 0, allowed[level]
        if choices[level] != BOTH and choices[level] != stage[level]:
            continue
        chosen[below] = chosen[level] | include << level
        columns[below] = k + include * (tree.left[level] - tree.left[below])
        if tree.guarded[level, include]:
            old, new, allowed[below] = scratch[allowed[level]], scratch[below], below
            if not _admit(tree, work, level, base, columns[below], chosen[below], old, new):
                continue
        size[below] = size[level] + include
        log_odds[below] = log_odds[level] + include * tree.log_odds[level]
        node[below] = here if include else below
        if not include:
            _exclude(tree, work, level, base)
        level = below
    return float(subtotal[0])
