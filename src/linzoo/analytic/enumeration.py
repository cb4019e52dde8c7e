"""Exact model averaging: every admissible model, summed subtree by subtree."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linzoo.analytic.arrays import Floats, Ints, aligned
from linzoo.analytic.evidence_table import EvidenceTable, Tabulator
from linzoo.analytic.model_average import BEST_KEPT, ModelAverage, Moments
from linzoo.analytic.model_space import ModelSpace, PriorMass
from linzoo.analytic.parallel import Progress, no_progress, workers
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR, triangle
from linzoo.analytic.subsets import Selection
from linzoo.analytic.tree import EXCLUDE, INCLUDE, MOST_TERMS, Layout, Tree, build_tree
from linzoo.errors import InputError

__all__ = ["QUICK_COST", "enumerate_selection", "enumeration_cost", "exact_prior"]

QUICK_COST = 2.0**30
"""The cost, in models of single columns, of an enumeration that takes a few seconds."""

_GREATEST_COST = 2.0**44
_AVERAGING_COST = 2.0**26
_MODELS_PER_SECOND = 3e8  # On one core, for the estimate in a refusal.
_SMALLEST_TASK, _LARGEST_TASK = 2**20, 2**27
_SKIPPED_SHARE = 1e-13


class _Problem(NamedTuple):
    tree: Tree
    table: EvidenceTable
    root: Floats
    draws: int
    averaging: bool
    skipping: bool


class _Task(NamedTuple):
    """A subtree. exp(reference) is at most the whole tree's weight, and sets the scale."""

    choices: Ints
    reference: float
    least_best: float
    seed: np.random.SeedSequence


class _Part(NamedTuple):
    """Sums over some subtrees: shares of their own total, and shortlists with keys in logs."""

    log_total: float
    by_level: Floats
    sizes: Floats
    best: tuple[Floats, Ints]
    drawn: tuple[Floats, Ints]
    moments: Moments | None
    weighed: int


def enumeration_cost(space: ModelSpace) -> float:
    """The work of enumerating, in models of single columns; inf if there are too many terms."""
    if len(space) > MOST_TERMS:
        return math.inf
    layout = Layout(space)
    return layout.count_models() * layout.cost_per_model


def enumerate_selection(
    selection: Selection,
    draws: int,
    seed: np.random.SeedSequence,
    *,
    prior_only: bool = False,
    executor: Any = None,
    progress: Progress = no_progress,
) -> ModelAverage:
    """Sum over every admissible model, and draw ``draws`` of them independently."""
    space, cost = selection.space, enumeration_cost(selection.space)
    if cost > _GREATEST_COST:
        raise InputError(_refusal(len(space), cost))
    averaging = not prior_only and (len(space) <= 25 or cost <= _AVERAGING_COST)
    tabulator = Tabulator(
        selection.shrinkage, selection.always, moments=averaging, prior_only=prior_only
    )
    ranking, favourite, reference = _forward_search(selection, prior_only, thorough=cost > 2**16)
    layout = Layout(space, ranking)
    tree, root = build_tree(selection, layout, tabulator.table(0, 1.0))
    table = tabulator.table(space.max_columns, float(root[0]))
    problem = _Problem(tree, table, root, draws, averaging, tabulator.monotone and cost > 2**20)

    limit = np.clip(cost / 64, _SMALLEST_TASK, _LARGEST_TASK) / layout.cost_per_model
    subtrees = list(layout.tasks(limit))
    # The subtree of a good model goes first. It tells the others what is too light to matter.
    wanted = np.where(np.isin(layout.terms, favourite), INCLUDE, EXCLUDE)[layout.lane_levels :]
    subtrees.sort(key=lambda task: np.count_nonzero(task[0][layout.lane_levels :] == 3 - wanted))
    seeds, done = seed.spawn(len(subtrees)), np.cumsum([float(count) for _, count in subtrees])
    whole = _walk(problem, _Task(subtrees[0][0], reference, -np.inf, seeds[0]))
    if len(subtrees) > 1:
        reference = max(whole.log_total, reference)
        least_best = -whole.best[0][-1] if len(whole.best[0]) == BEST_KEPT else -np.inf
        tasks = (
            _Task(c, reference, least_best, s)
            for (c, _), s in zip(subtrees[1:], seeds[1:], strict=True)
        )
        with workers(executor, problem) as pool:
            for part, count in zip(pool.map(_walk, tasks), done[1:], strict=True):
                whole = _merge(whole, part, draws)
                progress(count / done[-1])
    return _by_term(whole, layout)


def exact_prior(selection: Selection) -> PriorMass:
    """The model prior over the admissible models: by counting if that serves, else by a walk."""
    space, k = selection.space, len(selection.columns)
    pivots = abs(np.diag(triangle(selection.normalised(np.arange(k)).T))[:k])
    independent = len(pivots) == k and bool(np.all(pivots > selection.tolerance))
    counted = space.counted_prior() if independent else None
    if counted is not None:
        return counted
    walked = enumerate_selection(selection, 1, np.random.SeedSequence(0), prior_only=True)
    return PriorMass(walked.log_total, walked.inclusion, walked.sizes)


def _refusal(terms: int, cost: float) -> str:
    log_hours = (math.log10(cost) if cost < math.inf else terms * math.log10(2)) - math.log10(
        3600 * _MODELS_PER_SECOND
    )
    time = f"{10**log_hours:,.0f} hours" if log_hours < 4 else f"10^{log_hours - 3.94:.0f} years"
    return (
        f"Enumerating the models of {terms} terms would take about {time} on one core"
        f"{f' (and {MOST_TERMS} terms are the most, under any max_size)' * (terms > MOST_TERMS)}. "
        "Use method='gibbs', which reports its Monte Carlo error, or fewer terms."
    )


def _forward_search(
    selection: Selection, prior_only: bool, thorough: bool
) -> tuple[list[int], list[int], float]:
    """Terms by importance, and the best model on that path with its log weight."""
    space = selection.space
    block = triangle(selection.normalised(np.arange(space.starts[-1])).T)

    def log_weight(terms: list[int], residual: Floats) -> float:
        k = selection.always + int(space.widths[terms].sum())
        u = np.clip([residual @ residual], UNEXPLAINED_FLOOR, 1)
        evidence = 0.0 if prior_only else selection.shrinkage.nodes(k, u).log_evidence[0]
        return float(evidence) + space.log_prior(np.array(terms, dtype=int))

    path: list[int] = []
    best = (log_weight(path, block[:, -1]), 0)
    remaining = list(range(len(space)))
    while remaining and thorough:
        gains = (block[:, -1] @ block[:, :-1]) ** 2 / ((block[:, :-1] ** 2).sum(axis=0) + 1e-20)
        by_term = np.add.reduceat(gains, space.starts[:-1]) / space.widths
        ready = [term for term in remaining if set(space.parents[term]) <= set(path)]
        term = max(ready, key=lambda t: by_term[t])
        basis, pivots = np.linalg.qr(block[:, space.starts[term] : space.starts[term + 1]])
        remaining.remove(term)
        fits = space.widths[[*path, term]].sum() <= space.max_columns
        if fits and abs(np.diag(pivots)).min() > 100 * selection.tolerance:
            path.append(term)
            block -= basis @ (basis.T @ block)
            best = max(best, (log_weight(path, block[:, -1]), len(path)))
        else:
            remaining = [t for t in remaining if _reachable(space, t, {*path, *remaining})]
    return path + sorted(set(range(len(space))) - set(path)), path[: best[1]], best[0]


def _reachable(space: ModelSpace, term: int, available: set[int]) -> bool:
    return all(p in available and _reachable(space, p, available) for p in space.parents[term])


def _walk(problem: _Problem, task: _Task) -> _Part:
    from linzoo.analytic.tree_kernel import Averages, Shortlist, Tally, walk

    tree, reference, draws = problem.tree, task.reference, max(problem.draws, 1)
    levels, lanes = len(task.choices), len(tree.lane_models)
    # Rows a power of two apart would compete for the same few cache lines.
    stride = lanes + 8
    work = aligned(tree.store[-1], stride)
    work[tree.store[0] : tree.store[1]] = problem.root[:, None]
    scratch = aligned(levels + 3, lanes)
    scratch[0, : 2**tree.lane_levels] = 1  # Any further lanes only fill up a pack.
    # The whole tree's arrivals come at a rate of at least one, so enough are in by this time.
    deadline = draws + 12 * math.sqrt(draws) + 60
    nodes, rows = (levels + 1, len(work)) if problem.averaging else (0, 0)
    while True:
        least = -math.exp(task.least_best - reference)
        best = Shortlist(np.full(BEST_KEPT, least), np.full(BEST_KEPT, -1, dtype=np.int64))
        drawn = Shortlist(np.full(draws, deadline), np.full(draws, -1, dtype=np.int64))
        by_level, by_size = np.zeros((levels, 2)), aligned(levels + 1, lanes)
        tally = Tally(by_level, by_size, best, drawn, np.zeros(1, dtype=np.int64))
        shapes = (nodes, lanes), (nodes, lanes), (nodes, tree.left[0] + 1, stride), (rows, stride)
        averages = Averages(*(aligned(*shape) for shape in shapes), np.zeros(2 * problem.averaging))  # type: ignore[call-arg]
        total = walk(
            tree,
            problem.table,
            task.choices,
            reference,
            _SKIPPED_SHARE * problem.skipping,
            np.random.default_rng(task.seed),
            work,
            scratch,
            np.zeros((6, levels + 1), dtype=np.int64),
            np.zeros((2, levels + 1)),
            tally,
            averages,
        )
        if total < 1e100:
            break
        # Weights came near overflow. Some model is at least this heavy, so start again from it.
        reference += math.log(-best.keys.min())

    by_lane, present = by_size.sum(axis=0), tree.present[:-1]
    by_level[: tree.lane_levels] = np.column_stack([(1 - present) @ by_lane, present @ by_lane])
    size_of = np.add.outer(np.arange(levels + 1), present.sum(axis=0).astype(int))
    sizes = np.bincount(size_of.ravel(), by_size.ravel())[: levels + 1]
    divisor, moments = total or 1.0, None
    if problem.averaging:
        lower = np.zeros((lanes, tree.left[0] + 1, tree.left[0] + 1))
        lower[:, *np.tril_indices(tree.left[0] + 1)] = averages.covariance[
            tree.store[0] : tree.store[1], :lanes
        ].T
        noise = np.column_stack([averages.noise[0], np.tile(averages.sums / divisor, (lanes, 1))])
        moments = _pool(by_lane / divisor, Moments(averages.mean[0, :, :lanes].T, lower, noise))
    return _Part(
        reference + math.log(total) if total else -np.inf,
        by_level / divisor,
        sizes / divisor,
        _shortest(-np.log(-best.keys[best.models >= 0]) - reference, best.models[best.models >= 0]),
        _shortest(
            np.log(drawn.keys[drawn.models >= 0]) - reference, drawn.models[drawn.models >= 0]
        ),
        moments,
        int(tally.leaves[0]) * lanes,
    )


def _shortest(keys: Floats, models: Ints, count: int | None = None) -> tuple[Floats, Ints]:
    order = np.argsort(keys, kind="stable")[:count]
    return keys[order], models[order]


def _pool(weights: Floats, parts: Moments) -> Moments:
    """Moments of a mixture, from those of its parts along the first axis."""
    mean = weights @ parts.mean
    apart = parts.mean - mean
    covariance = np.tensordot(weights, parts.covariance, 1) + (apart.T * weights) @ apart
    return Moments(mean, covariance, weights @ parts.noise)


def _merge(a: _Part, b: _Part, draws: int) -> _Part:
    if b.log_total == -np.inf:
        return a
    log_total = float(np.logaddexp(a.log_total, b.log_total))
    weights = np.exp(np.array([a.log_total, b.log_total]) - log_total)
    weights /= weights.sum()
    moments = None
    if a.moments and b.moments:
        moments = _pool(weights, Moments(*map(np.array, zip(a.moments, b.moments, strict=True))))
    return _Part(
        log_total,
        weights[0] * a.by_level + weights[1] * b.by_level,
        weights[0] * a.sizes + weights[1] * b.sizes,
        _shortest(np.append(a.best[0], b.best[0]), np.append(a.best[1], b.best[1]), BEST_KEPT),
        _shortest(np.append(a.drawn[0], b.drawn[0]), np.append(a.drawn[1], b.drawn[1]), draws),
        moments,
        a.weighed + b.weighed,
    )


def _by_term(whole: _Part, layout: Layout) -> ModelAverage:
    """Put what the kernel holds by level back in the order of the terms."""

    def indicators(models: Ints) -> csr_array:
        return csr_array((models[:, None] >> np.argsort(layout.terms) & 1).astype(np.int8))

    moments = whole.moments
    if moments:
        columns = layout.space.columns(layout.terms)
        order = np.append(0, len(columns) - np.argsort(columns))
        sign = np.where(order == 0, -1.0, 1.0)
        symmetric = np.tril(moments.covariance) + np.tril(moments.covariance, -1).T
        covariance = symmetric[np.ix_(order, order)] * np.outer(sign, sign)
        moments = Moments(moments.mean[order] * sign, covariance, moments.noise)
    shares = whole.by_level[np.argsort(layout.terms)]
    exclusion, inclusion = (shares / shares.sum(axis=1, keepdims=True)).T
    return ModelAverage(
        inclusion=inclusion,
        exclusion=exclusion,
        mcse=np.zeros(len(inclusion)),
        sizes=whole.sizes,
        best=indicators(whole.best[1]),
        best_probability=np.exp(-whole.best[0] - whole.log_total),
        drawn=indicators(whole.drawn[1]),
        log_total=whole.log_total,
        weighed=whole.weighed,
        moments=moments,
    )
