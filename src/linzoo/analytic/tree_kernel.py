"""Visit every model, at a constant cost each, by a walk down a binary tree of terms.

The first few terms are decided differently in each of many lanes, and every array's last axis runs
over the lanes, so the processor works on several models at once.
"""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import WIDTH, Floats, Ints
from linzoo.analytic.evidence_kernel import (
    exponential,
    kernel,
    look_up,
    misfit,
    raised,
    step,
)
from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.factor_kernel import exclude, last_three, row_of
from linzoo.analytic.moments_kernel import (
    Averages,
    average_excluded,
    average_included,
    average_leaf,
)
from linzoo.analytic.packs import choose, load, spread, store, total
from linzoo.analytic.tree import BOTH, EXCLUDE, INCLUDE, Tree

__all__ = ["Path", "Shortlist", "Tally", "walk"]


class Shortlist(NamedTuple):
    """The models with the smallest keys so far, as a heap whose largest key is first."""

    keys: Floats
    models: Ints


class Tally(NamedTuple):
    """Weights summed by (level, out or in) and by (terms outside the lanes, lane).

    The last row of ``by_size`` takes weights that are only bounds. ``wait`` is the weight still to
    pass before the next draw arrives.
    """

    by_level: Floats
    by_size: Floats
    best: Shortlist
    drawn: Shortlist
    wait: Floats
    leaves: Ints


class Path(NamedTuple):
    """The walk's state at each level, for the terms outside the lanes.

    ``stage`` is the branch being walked, ``node`` the store that holds the factor, and ``mask``
    the row of ``allowed`` that says which lanes are admissible. The last two are scratch.
    """

    stage: Ints
    node: Ints
    mask: Ints
    columns: Ints
    size: Ints
    chosen: Ints
    log_odds: Floats
    subtotal: Floats
    allowed: Floats
    fits: Floats
    weights: Floats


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
            pivot = load(work, (row_of(base, column) + column, lane))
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
    path: Path,
    level: int,
    added: int,
    shift: float,
    u: Floats,
    running: Floats,
) -> float:
    """Prior times evidence times exp(shift) in each lane, with ``added`` more single columns.

    The weights are left in ``path``, added to ``running``, and returned as a sum.
    """
    k, out, summed = path.columns[level] + added, path.weights, spread(0.0)
    prior, allowed = tree.size_prior[path.size[level] + added], path.allowed[path.mask[level]]
    # Under a fixed g a weight is (a constant / (u + offset))^power, which needs no logarithm.
    scale = exponential((shift + table.per_column * k) / table.power)
    for lane in range(0, 0 if table.power > 0 else len(out), WIDTH):
        value = look_up(table, 0, load(tree.lane_columns, lane) + k, load(u, lane))
        store(out, lane, value + load(prior, lane) + shift)
    for lane in range(0, len(out), WIDTH):
        if table.power > 0:
            constant = scale * load(prior, lane) * load(allowed, lane)
            weight = raised(table, constant / misfit(table, load(u, lane)))
        else:
            weight = exponential(load(out, lane)) * load(allowed, lane)
        store(out, lane, weight)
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
def _pick(weights: Floats, position: float) -> int:
    picked = 0
    for lane in range(len(weights)):
        if weights[lane] > 0 and position >= 0:
            picked, position = lane, position - weights[lane]
    return picked


@step
def _shortlist(
    tree: Tree, tally: Tally, weights: Floats, mass: float, chosen: int, rng: np.random.Generator
) -> None:
    """Enter a leaf's models among the best, and in the race to be drawn.

    Each model arrives as a Poisson process whose rate is its weight, so the earliest arrivals, from
    however many walks, are independent draws from the posterior.
    """
    for start in range(0, len(weights) if -mass < tally.best.keys[0] else 0, WIDTH):
        if -total(load(weights, start)) < tally.best.keys[0]:
            for lane in range(start, start + WIDTH):
                if -weights[lane] < tally.best.keys[0]:
                    _push(tally.best, -weights[lane], chosen | tree.lane_models[lane])
    while tally.wait[0] < mass * tally.drawn.keys[0]:
        model = chosen | tree.lane_models[_pick(weights, rng.random() * mass)]
        _push(tally.drawn, tally.wait[0] / mass, model)
        tally.wait[0] += rng.standard_exponential()
    tally.wait[0] -= mass * tally.drawn.keys[0]


@step
def _visit_leaves(
    tree: Tree,
    table: EvidenceTable,
    work: Floats,
    path: Path,
    tally: Tally,
    level: int,
    reference: float,
    rng: np.random.Generator,
) -> None:
    """Weigh and tally the models below a node that has no levels left, or three simple ones."""
    base, remaining = tree.store[path.node[level]], len(tree.log_odds) - level
    if remaining:
        last_three(work, base, path.fits)
    for subset in range(1 << remaining):
        chosen, added, needed = path.chosen[level] | subset << level, 0, 0
        shift = path.log_odds[level] - reference
        for i in range(remaining):
            bit = subset >> i & 1
            added, needed = added + bit, needed | bit * tree.parents[level + i]
            shift += bit * tree.log_odds[level + i]
        if needed & ~chosen:
            continue
        u = path.fits[subset] if remaining else work[base]
        mass = _weigh(
            tree, table, path, level, added, shift, u, tally.by_size[path.size[level] + added]
        )
        if mass > 0:
            path.subtotal[level] += mass
            tally.leaves[0] += 1
            for i in range(remaining):
                tally.by_level[level + i, subset >> i & 1] += mass
            _shortlist(tree, tally, path.weights, mass, chosen, rng)


@step
def _descend(tree: Tree, work: Floats, path: Path, level: int) -> bool:
    """Set up the next level for the branch that ``stage`` names. Is any model there admissible?"""
    below, include, base = (
        level + 1,
        int(path.stage[level] == INCLUDE),
        tree.store[path.node[level]],
    )
    path.chosen[below] = path.chosen[level] | include << level
    path.columns[below] = path.columns[level] + include * (tree.left[level] - tree.left[below])
    path.size[below], path.stage[below] = path.size[level] + include, 0
    path.log_odds[below] = path.log_odds[level] + include * tree.log_odds[level]
    path.node[below], path.mask[below] = path.node[level] if include else below, path.mask[level]
    if tree.guarded[level, include]:
        old, new, path.mask[below] = path.allowed[path.mask[level]], path.allowed[below], below
        if not _admit(tree, work, level, base, path.columns[below], path.chosen[below], old, new):
            return False
    if not include:
        exclude(tree, work, level, base)
    return True


@kernel
def walk(
    tree: Tree,
    table: EvidenceTable,
    choices: Ints,
    reference: float,
    negligible: float,
    rng: np.random.Generator,
    work: Floats,
    path: Path,
    tally: Tally,
    averages: Averages,
) -> float:
    """Add up, relative to exp(reference), the models that ``choices`` allows at each level.

    A subtree is skipped if it provably weighs less than ``negligible`` times its share of the tree.
    """
    level, averaging = 0, len(averages.sums) > 0
    bottom = len(choices) - (3 if tree.simple_end and not averaging and not choices[-3] else 0)
    tally.wait[0] = rng.standard_exponential()
    while level >= 0:
        node, stage, finished = path.node[level], path.stage[level], level == bottom
        u = work[tree.store[node]]  # The least 1 - R^2 of any model below.
        if stage == 0:
            path.subtotal[level] = 0.0
            if averaging:
                averages.mass[node] = 0.0
            if finished:
                _visit_leaves(tree, table, work, path, tally, level, reference, rng)
                if averaging:
                    average_leaf(tree, table, averages, node, path.columns[level], u, path.weights)
            elif negligible > 0 and tree.bounded[level]:
                shift = path.log_odds[level] + tree.slack[level, path.size[level]] - reference
                finished = (
                    _weigh(tree, table, path, level, 0, shift, u, tally.by_size[-1]) < negligible
                )
        elif path.subtotal[level + 1] > 0:
            path.subtotal[level] += path.subtotal[level + 1]
            tally.by_level[level, int(stage == INCLUDE)] += path.subtotal[level + 1]
            if averaging and stage == EXCLUDE:
                average_excluded(tree, work, averages, level, node)
            if averaging and (stage == INCLUDE or level < tree.lane_levels):
                average_included(tree, work, averages, level, node)
        if finished or stage == EXCLUDE:
            level -= 1
            continue
        path.stage[level], path.subtotal[level + 1] = stage + 1, 0.0
        if choices[level] in (BOTH, stage + 1) and _descend(tree, work, path, level):
            level += 1
    return float(path.subtotal[0])
