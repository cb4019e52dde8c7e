"""Exact model averaging: every admissible model, summed subtree by subtree."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.counting import PriorMass, count_prior
from linzoo.analytic.evidence_table import Tabulator
from linzoo.analytic.model_average import BEST_KEPT, ModelAverage, Moments
from linzoo.analytic.model_space import ModelSpace
from linzoo.analytic.parallel import Progress, no_progress, workers
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR, triangle
from linzoo.analytic.subsets import Selection
from linzoo.analytic.subtree import Part, Problem, Task, merge, sum_subtree
from linzoo.analytic.tree import EXCLUDE, INCLUDE, MOST_TERMS, Layout, build_tree
from linzoo.errors import InputError

__all__ = ["QUICK_COST", "enumerate_selection", "enumeration_cost", "exact_prior"]

QUICK_COST = 2.0**30
"""The cost, in models of single columns, of an enumeration that takes a few seconds."""

_GREATEST_COST = 2.0**44
_AVERAGED_TERMS, _AVERAGING_COST = 25, 2.0**26  # Within either, means and sds are exact.
_MODELS_PER_SECOND = 3e8  # On one core, for the estimate in a refusal.
_SMALLEST_TASK, _LARGEST_TASK = 2**20, 2**27
_SKIPPED_SHARE = 1e-13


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
    averaging = not prior_only and (len(space) <= _AVERAGED_TERMS or cost <= _AVERAGING_COST)
    tabulator = Tabulator(
        selection.shrinkage, selection.always, moments=averaging, prior_only=prior_only
    )
    # With many rows the null model is too light to set the scale of the weights.
    thorough = cost > 2**16 or selection.shrinkage.n > 500
    ranking, favourite, reference = _forward_search(selection, prior_only, thorough)
    layout = Layout(space, ranking)
    tree, root = build_tree(selection, layout, tabulator.table(0, 1.0))
    table = tabulator.table(space.max_columns, float(root[0]))
    problem = Problem(
        tree, table, root, draws, averaging, _SKIPPED_SHARE * (tabulator.monotone and cost > 2**20)
    )

    limit = np.clip(cost / 64, _SMALLEST_TASK, _LARGEST_TASK) / layout.cost_per_model
    subtrees = list(layout.tasks(limit))
    # The subtree of a good model goes first. It tells the others what is too light to matter.
    wanted = np.where(np.isin(layout.terms, favourite), INCLUDE, EXCLUDE)[layout.lane_levels :]
    subtrees.sort(key=lambda task: np.count_nonzero(task[0][layout.lane_levels :] == 3 - wanted))
    seeds, done = seed.spawn(len(subtrees)), np.cumsum([float(count) for _, count in subtrees])
    whole = sum_subtree(problem, Task(subtrees[0][0], reference, -np.inf, seeds[0]))
    if len(subtrees) > 1:
        reference = max(whole.log_total, reference)
        least_best = -whole.best[0][-1] if len(whole.best[0]) == BEST_KEPT else -np.inf
        tasks = (
            Task(c, reference, least_best, s)
            for (c, _), s in zip(subtrees[1:], seeds[1:], strict=True)
        )
        with workers(executor, problem) as pool:
            for part, count in zip(pool.map(sum_subtree, tasks), done[1:], strict=True):
                whole = merge(whole, part, draws)
                progress(count / done[-1])
    return _by_term(whole, layout)


def exact_prior(selection: Selection) -> PriorMass:
    """The model prior over the admissible models: by counting if that serves, else by a walk."""
    independent = np.all(selection.pivots > selection.tolerance)
    counted = count_prior(selection.space) if independent else None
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


def _by_term(whole: Part, layout: Layout) -> ModelAverage:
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
