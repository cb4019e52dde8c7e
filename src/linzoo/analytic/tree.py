"""Lay out the tree of models that `tree_kernel` walks, and cut it into tasks."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import WIDTH, Bools, Floats, Ints, aligned
from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.model_space import ModelSpace
from linzoo.analytic.reduction import triangle
from linzoo.analytic.subsets import Selection

__all__ = ["BOTH", "EXCLUDE", "INCLUDE", "MOST_TERMS", "Layout", "Tree", "build_tree"]

BOTH, INCLUDE, EXCLUDE = 0, 1, 2

MOST_TERMS = 62
"""A model is the bits of one integer."""

_LANE_LEVELS = 8
_WORKSPACE_CELLS = 8_000_000


class Tree(NamedTuple):
    """The kernel's view of the problem. Level i decides one term, which is bit i of a model.

    Attributes
    ----------
    left : (levels + 1,)
        Columns still undecided on reaching each level.
    store : (levels + 2,)
        Workspace row of the root's factor, of each level's exclusion branch, and of the end.
    present : (lane_levels + 1, lanes)
        Whether each lane has each lane term; then a row of ones.
    size_prior : (levels + 1, lanes)
        Log prior by the number of terms outside the lanes, with the lane terms' log odds. Where
        the evidence is a power, it is that times the evidence's constants, to the 1 / power.
    guarded : (levels, 2)
        Whether excluding, or including, a term can make a model inadmissible.
    slack : (levels + 1, levels + 1)
        By level and size, a bound on log(subtree's weight / its share of the tree), relative to
        the weight of its smallest model if that fitted as well as its largest.
    simple_end : bool
        Whether the last three terms are single columns whose admissibility is alike in all lanes.
    """

    left: Ints
    store: Ints
    lane_levels: int
    present: Floats
    lane_models: Ints
    lane_columns: Floats
    size_prior: Floats
    log_odds: Floats
    parents: Ints
    children: Ints
    guarded: Bools
    max_columns: int
    least_pivot: float
    bounded: Bools
    slack: Floats
    noise_scale: float
    simple_end: bool


class Layout:
    """The order in which terms are decided, and what walking them will cost.

    Parents and wide terms come early, so that the busy lower levels are simple. Important terms
    come before others, so that subtrees without them can be skipped. The lanes take the least
    important terms, since a subtree is skipped only if it is negligible in every lane; and terms
    without parents if they can, since a lane whose parents are out is wasted.
    """

    def __init__(self, space: ModelSpace, ranking: list[int] | None = None) -> None:
        self.space, count = space, len(space)
        ranked = ranking or list(range(count))
        ranked = sorted(
            ranked, key=lambda t: (-len(space.children[t]), -space.widths[t], not space.parents[t])
        )
        # Under a tight cap nearly all lanes would be over it.
        self.sparse = self._subsets(count, space.max_columns) * 2**10 < 2**count
        cells = (np.cumsum(space.widths[ranked[::-1]]) ** 2).sum() + space.starts[-1] ** 2 + 1
        roomy = 0 if self.sparse else int(math.log2(2 * _WORKSPACE_CELLS / cells))
        self.lane_levels = min(max(roomy, WIDTH.bit_length() - 1), _LANE_LEVELS, count)
        split = count - self.lane_levels
        self.terms = np.array(ranked[split:] + ranked[:split], dtype=int)
        level_of = np.argsort(self.terms)
        self.parents, self.children = (
            [sum(1 << int(level_of[other]) for other in relatives[term]) for term in self.terms]
            for relatives in (space.parents, space.children)
        )
        self.widths = space.widths[self.terms]

    @staticmethod
    def _subsets(terms: int, most: int) -> int:
        return 2**terms if most >= terms else sum(math.comb(terms, j) for j in range(most + 1))

    @property
    def cost_per_model(self) -> float:
        """Roughly, relative to a model among single columns."""
        if self.sparse:
            return float(self.widths.sum()) ** 3 / 400
        lowest = self.widths[self.lane_levels :][-3:]
        return float(np.mean(lowest**2.0)) if len(lowest) else 1.0

    def tasks(self, limit: float, prefix: tuple[int, ...] = ()) -> Iterator[tuple[Ints, int]]:
        """Subtrees of at most ``limit`` models, as choices by level and a bound on their number."""
        prefix = prefix or (EXCLUDE,) * self.lane_levels
        decided = range(self.lane_levels, len(prefix))
        absent = sum(1 << level for level in decided if prefix[level] == EXCLUDE)
        present = [level for level in decided if prefix[level] == INCLUDE]
        room = self.space.max_columns - int(self.widths[present].sum())
        if room < 0 or any(self.parents[level] & absent for level in present):
            return
        possible = sum(not parents & absent for parents in self.parents[len(prefix) :])
        count = self._subsets(possible, room) << self.lane_levels
        if count <= limit or len(prefix) == len(self.terms):
            yield (
                np.array(prefix + (BOTH,) * (len(self.terms) - len(prefix)), dtype=np.int64),
                count,
            )
            return
        for choice in (INCLUDE, EXCLUDE):
            yield from self.tasks(limit, (*prefix, choice))

    def count_models(self) -> int:
        """An upper bound on the models to visit; exact for single columns without heredity."""
        whole = next(self.tasks(math.inf))[1]
        return sum(count for _, count in self.tasks(whole / 64)) if any(self.parents) else whole


def build_tree(selection: Selection, layout: Layout, table: EvidenceTable) -> tuple[Tree, Floats]:
    """The tree, and the root's factor. Only the constants of ``table`` are read."""
    space, lane_levels, levels = selection.space, layout.lane_levels, len(layout.terms)
    root, least_pivot = _root_factor(selection, space.columns(layout.terms))
    left = np.append(np.cumsum(layout.widths[::-1])[::-1], 0).astype(np.int64)
    entries = (left + 1) * (left + 2) // 2
    store = left[0] + 1 + np.append(0, np.cumsum(entries))

    lane_models = np.arange(max(2**lane_levels, WIDTH), dtype=np.int64)
    present = lane_models >> np.arange(lane_levels)[:, None] & 1
    sizes = np.minimum(np.arange(levels + 1)[:, None] + present.sum(axis=0), levels)
    log_odds = space.log_odds[layout.terms]
    lane_columns = layout.widths[:lane_levels] @ present.astype(float)
    size_prior = aligned(*sizes.shape)
    size_prior[:] = space.size_prior[sizes] + log_odds[:lane_levels] @ present
    slack = _slack(size_prior, log_odds + table.per_column * layout.widths, lane_levels)
    if table.power > 0:
        size_prior[:] = np.exp(
            (size_prior + table.level + table.per_column * lane_columns) / table.power
        )

    parents, children = np.array([layout.parents, layout.children], dtype=np.int64)
    earlier = (1 << np.arange(levels, dtype=np.int64)) - 1
    may_fail = least_pivot > 0 or space.max_columns < left[0]
    guarded = np.column_stack([children & earlier > 0, (parents & earlier > 0) | may_fail])
    guarded[:lane_levels, 0] |= guarded[:lane_levels, 1]
    entangled = children[-3:] | parents[-3:] & (1 << lane_levels) - 1
    depth = np.arange(levels + 1)
    tree = Tree(
        left,
        store,
        lane_levels,
        np.vstack([present, np.ones(len(lane_models))]),
        lane_models,
        lane_columns,
        size_prior,
        log_odds,
        parents,
        children,
        guarded,
        space.max_columns,
        least_pivot,
        (depth > lane_levels) & (depth <= levels - 6),
        slack,
        1 / max(selection.shrinkage.df - 2, 1e-9),
        bool(levels >= lane_levels + 3 and left[-4] == 3 and not (may_fail or entangled.any())),
    )
    return tree, root


def _root_factor(selection: Selection, columns: Ints) -> tuple[Floats, float]:
    """The packed L'DL, and the pivot that marks dependence (0 if no subset can have one)."""
    # A ridge at the level of rounding error keeps every pivot positive and every rotation finite.
    ridge = 1e-16 * np.eye(len(columns) + 1)
    factor = triangle(np.vstack([selection.normalised(columns).T, ridge]))[::-1, ::-1]
    pivots = np.diag(factor)
    packed = factor / pivots[:, None]
    np.fill_diagonal(packed, pivots**2)
    dependent = bool(np.any(abs(pivots[1:]) <= selection.tolerance))
    return packed[np.tril_indices(len(packed))], dependent * selection.tolerance**2


def _slack(size_prior: Floats, log_gains: Floats, lane_levels: int) -> Floats:
    levels = len(log_gains)
    slack, rise = np.zeros((levels + 1, levels + 1)), np.zeros(levels + 1)
    for level in range(levels - 1, lane_levels, -1):
        ahead = size_prior[np.minimum(np.arange(levels + 1) + levels - level, levels)]
        rise = np.maximum(rise, (ahead - size_prior).max(axis=1))
        inverse_share = (level - lane_levels) * np.log(2)
        slack[level] = rise + np.logaddexp(0, log_gains[level:]).sum() + inverse_share
    return slack
