"""Sums over one subtree of models, and how those of two subtrees combine."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linzoo.analytic.arrays import Floats, Ints, aligned
from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.model_average import BEST_KEPT, Moments
from linzoo.analytic.tree import Tree

if TYPE_CHECKING:
    from linzoo.analytic.moments_kernel import Averages
    from linzoo.analytic.tree_kernel import Path, Tally

__all__ = ["Part", "Problem", "Task", "merge", "sum_subtree"]


class Problem(NamedTuple):
    """What all subtrees share. At most the ``negligible`` share of the total weight is skipped."""

    tree: Tree
    table: EvidenceTable
    root: Floats
    draws: int
    averaging: bool
    negligible: float


class Task(NamedTuple):
    """A subtree. exp(reference) is at most the whole tree's weight, and sets the scale."""

    choices: Ints
    reference: float
    least_best: float
    seed: np.random.SeedSequence


class Part(NamedTuple):
    """Sums over some subtrees: shares of their own total, and shortlists with keys in logs."""

    log_total: float
    by_level: Floats
    sizes: Floats
    best: tuple[Floats, Ints]
    drawn: tuple[Floats, Ints]
    moments: Moments | None
    weighed: int


def sum_subtree(problem: Problem, task: Task) -> Part:
    """Walk one subtree."""
    from linzoo.analytic.tree_kernel import walk

    tree, reference = problem.tree, task.reference
    while True:
        work, path, tally, averages = _workspace(problem, math.exp(task.least_best - reference))
        rng = np.random.default_rng(task.seed)
        total = walk(
            tree,
            problem.table,
            task.choices,
            reference,
            problem.negligible,
            rng,
            work,
            path,
            tally,
            averages,
        )
        if total < 1e100:
            break
        # Weights came near overflow. Some model is at least this heavy, so start again from it.
        reference += math.log(-tally.best.keys.min())

    divisor, present = total or 1.0, tree.present[:-1]
    by_level, by_size = tally.by_level / divisor, tally.by_size[:-1] / divisor
    by_lane = by_size.sum(axis=0)
    by_level[: tree.lane_levels] = np.column_stack([(1 - present) @ by_lane, present @ by_lane])
    size_of = np.add.outer(np.arange(len(by_size)), present.sum(axis=0).astype(int))
    best, drawn = tally.best.models >= 0, tally.drawn.models >= 0
    return Part(
        reference + math.log(total) if total else -np.inf,
        by_level,
        np.bincount(size_of.ravel(), by_size.ravel())[: len(by_size)],
        _shortest(-np.log(-tally.best.keys[best]) - reference, tally.best.models[best]),
        _shortest(np.log(tally.drawn.keys[drawn]) - reference, tally.drawn.models[drawn]),
        _pool(by_lane, _lane_moments(tree, averages, divisor)) if problem.averaging else None,
        int(tally.leaves[0]) * len(by_lane),
    )


def _workspace(problem: Problem, least_best: float) -> tuple[Floats, "Path", "Tally", "Averages"]:
    from linzoo.analytic.moments_kernel import Averages
    from linzoo.analytic.tree_kernel import Path, Shortlist, Tally

    tree, draws = problem.tree, problem.draws
    nodes, lanes = len(tree.left), len(tree.lane_models)
    stride = lanes + 8  # Rows a power of two apart would compete for the same few cache lines.
    work, allowed = aligned(tree.store[-1], stride), aligned(nodes, lanes)
    work[tree.store[0] : tree.store[1]] = problem.root[:, None]
    allowed[0, : 2**tree.lane_levels] = 1  # Any further lanes only fill up a pack.
    counters, sums = np.zeros((6, nodes), dtype=np.int64), np.zeros((2, nodes))
    path = Path._make([*counters, *sums, allowed, aligned(8, lanes), aligned(lanes)])
    # The whole tree's arrivals come at a rate of at least one, so enough are in by this time.
    deadline = draws + 12 * math.sqrt(draws) + 60
    tally = Tally(
        np.zeros((nodes - 1, 2)),
        aligned(nodes + 1, lanes),
        Shortlist(np.full(BEST_KEPT, -least_best), np.full(BEST_KEPT, -1, dtype=np.int64)),
        Shortlist(np.full(draws, deadline), np.full(draws, -1, dtype=np.int64)),
        np.zeros(1),
        np.zeros(1, dtype=np.int64),
    )
    shapes = (nodes, lanes), (nodes, lanes), (nodes, tree.left[0] + 1, stride), work.shape, (2,)
    averages = Averages._make(aligned(first * problem.averaging, *rest) for first, *rest in shapes)
    return work, path, tally, averages


def _lane_moments(tree: Tree, averages: "Averages", total: float) -> Moments:
    """The root's moments in each lane, with covariances in their lower triangles."""
    lanes, size = len(tree.lane_models), tree.left[0] + 1
    lower = np.zeros((lanes, size, size))
    lower[:, *np.tril_indices(size)] = averages.covariance[tree.store[0] : tree.store[1], :lanes].T
    noise = np.column_stack([averages.noise[0], np.tile(averages.sums / total, (lanes, 1))])
    return Moments(averages.mean[0, :, :lanes].T, lower, noise)


def _shortest(keys: Floats, models: Ints, count: int | None = None) -> tuple[Floats, Ints]:
    order = np.argsort(keys, kind="stable")[:count]
    return keys[order], models[order]


def _pool(weights: Floats, parts: Moments) -> Moments:
    """Moments of a mixture, from those of its parts along the first axis."""
    mean = weights @ parts.mean
    apart = parts.mean - mean
    covariance = np.tensordot(weights, parts.covariance, 1) + (apart.T * weights) @ apart
    return Moments(mean, covariance, weights @ parts.noise)


def merge(a: Part, b: Part, draws: int) -> Part:
    """The sums over both parts."""
    if b.log_total == -np.inf:
        return a
    log_total = float(np.logaddexp(a.log_total, b.log_total))
    weights = np.exp(np.array([a.log_total, b.log_total]) - log_total)
    weights /= weights.sum()
    moments = None
    if a.moments and b.moments:
        moments = _pool(weights, Moments(*map(np.array, zip(a.moments, b.moments, strict=True))))
    return Part(
        log_total,
        weights[0] * a.by_level + weights[1] * b.by_level,
        weights[0] * a.sizes + weights[1] * b.sizes,
        _shortest(np.append(a.best[0], b.best[0]), np.append(a.best[1], b.best[1]), BEST_KEPT),
        _shortest(np.append(a.drawn[0], b.drawn[0]), np.append(a.drawn[1], b.drawn[1]), draws),
        moments,
        a.weighed + b.weighed,
    )
