"""Exact model-averaged means and covariances, passed up the tree as the walk returns."""

from typing import NamedTuple

from linzoo.analytic.arrays import WIDTH, Floats
from linzoo.analytic.evidence_kernel import look_up, step
from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.factor_kernel import row_of
from linzoo.analytic.packs import choose, load, spread, store, total
from linzoo.analytic.tree import Tree

__all__ = ["Averages", "average_excluded", "average_included", "average_leaf"]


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
def average_leaf(
    tree: Tree, table: EvidenceTable, a: Averages, node: int, k: int, u: Floats, weights: Floats
) -> None:
    """Start from single models, where only s = g / (1 + g) and sigma2 are left to average."""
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
def average_included(tree: Tree, work: Floats, a: Averages, level: int, node: int) -> None:
    """Back-substitute: a coefficient is minus its row of L times the later ones, plus noise."""
    base = tree.store[node]
    for lane in range(0, len(tree.lane_models), WIDTH):
        present = load(tree.present, (min(level, tree.lane_levels), lane))
        for i in range(tree.left[level + 1] + 1, tree.left[level] + 1):
            row, mean = row_of(base, i), spread(0.0)
            variance = load(a.noise, (node, lane)) / load(work, (row + i, lane))
            for j in range(i):
                covariance, slope = spread(0.0), load(work, (row + j, lane))
                for other in range(i):
                    entry = load(a.covariance, (row_of(base, max(j, other)) + min(j, other), lane))
                    covariance = covariance - load(work, (row + other, lane)) * entry
                store(a.covariance, (row + j, lane), present * covariance)
                mean, variance = (
                    mean - slope * load(a.mean, (node, j, lane)),
                    variance - slope * covariance,
                )
            store(a.mean, (node, i, lane), present * mean)
            store(a.covariance, (row + i, lane), present * variance)


@step
def average_excluded(tree: Tree, work: Floats, a: Averages, level: int, node: int) -> None:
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
            apart, row = other * (theirs - mine), row_of(tree.store[node], i)
            for j in range(i + 1):
                pooled = own * (load(a.covariance, (row + j, lane)) + apart * load(work, (j, lane)))
                if i <= shared:
                    pooled = pooled + other * load(
                        a.covariance, (row_of(tree.store[child], i) + j, lane)
                    )
                store(a.covariance, (row + j, lane), pooled)
