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

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.evidence_kernel import exponential, kernel, log_evidences, look_up, step
from linzoo.analytic.evidence_table import EvidenceTable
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
def _return_row(work: Floats, weight: int, x: int, left: int, source: int, target: int) -> None:
    """target = source + weight x x', where those name rows of the workspace, over ``left`` columns.

    Scratch rows alternate, since a loop that reads and writes the same row is not vectorised.
    """
    lanes = work.shape[1]
    for i in range(left, 0, -1):
        old, new = _row(source, i), _row(target, i)
        next_weight, next_x = 2 + i % 2, 5 + i % 2 * left
        for lane in range(lanes):
            share = work[weight, lane] * work[x + i, lane]
            pivot = work[old + i, lane] + share * work[x + i, lane]
            inverse = 1 / pivot
            cosine = work[old + i, lane] * inverse
            work[next_weight, lane] = work[weight, lane] * cosine
            work[new + i, lane], work[0, lane], work[1, lane] = pivot, cosine, share * inverse
        for j in range(i):
            for lane in range(lanes):
                entry, moved = work[old + j, lane], work[x + j, lane]
                work[next_x + j, lane] = moved - work[x + i, lane] * entry
                work[new + j, lane] = work[0, lane] * entry + work[1, lane] * moved
        weight, x = next_weight, next_x
    for lane in range(lanes):
        work[target, lane] = work[source, lane] + work[weight, lane] * work[x, lane] ** 2


@step
def _exclude(tree: Tree, work: Floats, level: int, base: int) -> None:
    """Write the factor without this level's term (in the lanes that lack it) to its own store."""
    left, source = tree.left[level + 1], base
    for column in range(tree.left[level], left, -1):
        x = _row(base, column)
        weight = x + column
        if level < tree.lane_levels:
            for lane in range(work.shape[1]):
                work[4, lane] = work[weight, lane] * (1 - tree.present[level, lane])
            weight = 4
        target = tree.store[level + 1] if (column - left) % 2 else tree.store[-1]
        _return_row(work, weight, x, left, source, target)
        source = target


@step
def _admit(
    tree: Tree, work: Floats, level: int, base: int, k: int, chosen: int, old: Floats, new: Floats
) -> bool:
    """Mark the lanes that the decision in ``chosen`` makes inadmissible. Are any left?"""
    bit, alive = 1 << level, 0
    needed, needing = tree.parents[level] & (bit - 1), tree.children[level] & (bit - 1)
    for lane in range(len(new)):
        model = chosen | tree.lane_models[lane]
        broken = (needed & ~model) if model & bit else (needing & model)
        too_large = k + tree.lane_columns[lane] > tree.max_columns
        new[lane] = -np.inf if (broken != 0) | too_large else old[lane]
    for column in range(tree.left[level], tree.left[level + 1], -1):
        if tree.least_pivot > 0:
            pivot = _row(base, column) + column
            for lane in range(len(new)):
                present = (chosen | tree.lane_models[lane]) & bit != 0
                dependent = present & (work[pivot, lane] <= tree.least_pivot)
                new[lane] = -np.inf if dependent else new[lane]
    for lane in range(len(new)):
        alive += new[lane] == 0
    return alive > 0


@step
def _weigh(log_weights: Floats, priors: Floats, barred: Floats, shift: float, out: Floats) -> float:
    total = 0.0
    for lane in range(len(out)):
        weight = exponential(log_weights[lane] + priors[lane] + barred[lane] + shift)
        out[lane] = weight
        total += weight
    return total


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
def _record(
    tree: Tree, tally: Tally, weights: Floats, total: float, chosen: int, size: int
) -> None:
    for lane in range(len(weights)):
        tally.by_size[size, lane] += weights[lane]
    if -total < tally.best.keys[0]:
        for lane in range(len(weights)):
            if -weights[lane] < tally.best.keys[0]:
                _push(tally.best, -weights[lane], chosen | tree.lane_models[lane])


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
    for lane in range(len(weights)):
        size = k + tree.lane_columns[lane]
        a.mass[node, lane] = weights[lane]
        a.mean[node, 0, lane] = -look_up(table, 1, size, u[lane])
        a.covariance[tree.store[node], lane] = look_up(table, 2, size, u[lane])
        a.noise[node, lane] = look_up(table, 3, size, u[lane]) * tree.noise_scale
        a.sums[0] += weights[lane] * look_up(table, 4, size, u[lane])
        a.sums[1] += weights[lane] * look_up(table, 5, size, u[lane])


@step
def _average_included(tree: Tree, work: Floats, a: Averages, level: int, node: int) -> None:
    """Back-substitute: a coefficient is minus its row of L times the later ones, plus noise."""
    base, lanes = tree.store[node], work.shape[1]
    present = tree.present[min(level, tree.lane_levels)]
    for i in range(tree.left[level + 1] + 1, tree.left[level] + 1):
        row = _row(base, i)
        for lane in range(lanes):
            a.mean[node, i, lane] = 0.0
            a.covariance[row + i, lane] = present[lane] * a.noise[node, lane] / work[row + i, lane]
        for j in range(i):
            for lane in range(lanes):
                work[0, lane] = 0.0
            for other in range(i):
                entry = _row(base, max(j, other)) + min(j, other)
                for lane in range(lanes):
                    work[0, lane] -= work[row + other, lane] * a.covariance[entry, lane]
            for lane in range(lanes):
                slope = present[lane] * work[row + j, lane]
                a.mean[node, i, lane] -= slope * a.mean[node, j, lane]
                a.covariance[row + i, lane] -= slope * work[0, lane]
                a.covariance[row + j, lane] = present[lane] * work[0, lane]


@step
def _average_excluded(tree: Tree, work: Floats, a: Averages, level: int, node: int) -> None:
    """Pool the exclusion branch, whose coefficients for this term are zero, into its parent."""
    child, lanes, shared = level + 1, work.shape[1], tree.left[level + 1]
    for lane in range(lanes):
        mass = a.mass[node, lane] + a.mass[child, lane]
        divisor = mass if mass > 0 else 1.0
        own, other = a.mass[node, lane] / divisor, a.mass[child, lane] / divisor
        a.noise[node, lane] = own * a.noise[node, lane] + other * a.noise[child, lane]
        a.mass[node, lane], work[0, lane], work[1, lane] = mass, own, other
    for i in range(tree.left[level] + 1):
        known = 1.0 if i <= shared else 0.0
        mine, theirs = _row(tree.store[node], i), _row(tree.store[child], min(i, shared))
        for lane in range(lanes):
            own, other = a.mean[node, i, lane], known * a.mean[child, i, lane]
            work[5 + i, lane] = other - own
            a.mean[node, i, lane] = work[0, lane] * own + work[1, lane] * other
        for j in range(i + 1):
            entry = theirs + min(j, shared)
            for lane in range(lanes):
                between = work[1, lane] * work[5 + i, lane] * work[5 + j, lane]
                own = work[0, lane] * (a.covariance[mine + j, lane] + between)
                a.covariance[mine + j, lane] = (
                    own + known * work[1, lane] * a.covariance[entry, lane]
                )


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

    Models are drawn by racing: each arrives as a Poisson process whose rate is its weight, so the
    earliest arrivals, from however many walks, are independent draws from the posterior.
    """
    levels, averaging = len(choices), len(averages.sums) > 0
    stage, node, barred, columns, size, chosen = (
        path[0],
        path[1],
        path[2],
        path[3],
        path[4],
        path[5],
    )
    subtotal, log_odds = sums[0], sums[1]
    log_weights, weights = scratch[-2], scratch[-1]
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
                log_evidences(table, k, tree.lane_columns, work[base], log_weights)
                shift = log_odds[level] + tree.slack[level, size[level]] - reference
                priors = tree.size_prior[size[level]]
                total = _weigh(log_weights, priors, scratch[barred[level]], shift, weights)
                if level == levels and total > 0:
                    subtotal[level] = total
                    tally.leaves[0] += 1
                    _record(tree, tally, weights, total, chosen[level], size[level])
                    arrival = rng.standard_exponential() / total
                    while arrival < tally.drawn.keys[0]:
                        lane = _pick(weights, rng.random() * total)
                        _push(tally.drawn, arrival, chosen[level] | tree.lane_models[lane])
                        arrival += rng.standard_exponential() / total
                    if averaging:
                        _average_leaf(tree, table, averages, here, k, work[base], weights)
                if level == levels or total < negligible:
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
        subtotal[below], stage[below], barred[below] = 0.0, 0, barred[level]
        if choices[level] != BOTH and choices[level] != stage[level]:
            continue
        chosen[below] = chosen[level] | include << level
        columns[below] = k + include * (tree.left[level] - tree.left[below])
        if tree.guarded[level, include]:
            old, new, barred[below] = scratch[barred[level]], scratch[below], below
            if not _admit(tree, work, level, base, columns[below], chosen[below], old, new):
                continue
        size[below] = size[level] + include
        log_odds[below] = log_odds[level] + include * tree.log_odds[level]
        node[below] = here if include else below
        if not include:
            _exclude(tree, work, level, base)
        level = below
    return float(subtotal[0])
