"""The factor L'DL of the undecided columns and y, given the included ones, in many lanes at once.

Including the next column just strikes out its row. Excluding it returns that row to the rest by
Givens rotations without square roots (Gentleman 1973), so no cross-product is ever formed and the
accuracy is that of QR. When no column is left, y's pivot is 1 - R^2.

Columns are numbered from the bottom of the tree: y is 0. Entry (i, j <= i) of a factor is row
base + i (i + 1) / 2 + j of the workspace, with D on the diagonal. The first rows are scratch.
"""

from linzoo.analytic.arrays import WIDTH, Floats
from linzoo.analytic.evidence_kernel import step
from linzoo.analytic.packs import Pack, load, store
from linzoo.analytic.tree import Tree

__all__ = ["exclude", "last_three", "row_of"]


@step
def row_of(base: int, i: int) -> int:
    """Where row i of the factor stored at ``base`` begins."""
    return base + (i * (i + 1) >> 1)


@step
def _rotation(weight: Pack, leading: Pack, pivot: Pack) -> tuple[Pack, Pack, Pack]:
    """The new pivot, and the shares of a row of L and of a returning row in the new row."""
    share = weight * leading
    grown = pivot + share * leading
    inverse = 1.0 / grown
    return grown, pivot * inverse, share * inverse


@step
def _return_row(
    work: Floats, lane: int, weight: Pack, x: int, left: int, old: int, new: int
) -> None:
    """Factor ``new`` = factor ``old`` + weight x x', over ``left`` columns, in one pack."""
    for i in range(left, 0, -1):
        source, target, leading = row_of(old, i), row_of(new, i), load(work, (x + i, lane))
        pivot, cosine, sine = _rotation(weight, leading, load(work, (source + i, lane)))
        store(work, (target + i, lane), pivot)
        for j in range(i):
            entry, moved = load(work, (source + j, lane)), load(work, (x + j, lane))
            store(work, (target + j, lane), cosine * entry + sine * moved)
            store(work, (j, lane), moved - leading * entry)
        weight, x = weight * cosine, 0
    last = load(work, (x, lane))
    store(work, (new, lane), load(work, (old, lane)) + weight * last * last)


@step
def exclude(tree: Tree, work: Floats, level: int, base: int) -> None:
    """Write the factor without this level's term (in the lanes that lack it) to its own store."""
    left, source, target = tree.left[level + 1], base, tree.store[level + 1]
    for column in range(tree.left[level], left, -1):
        x = row_of(base, column)
        for lane in range(0, len(tree.lane_models), WIDTH):
            weight = load(work, (x + column, lane))
            if level < tree.lane_levels:
                weight = weight * (1.0 - load(tree.present, (level, lane)))
            _return_row(work, lane, weight, x, left, source, target)
        source = target


@step
def _last_two(
    out: Floats, first: int, lane: int, y: Pack, c: tuple[Pack, ...], b: tuple[Pack, ...]
) -> None:
    """1 - R^2 with both of b and c, with each, and with neither, from their rows of the factor."""
    (c_y, c_pivot), (b_y, b_c, b_pivot) = c, b
    only_b, moved = y + c_pivot * c_y * c_y, b_y - b_c * c_y
    store(out, (first + 6, lane), y)
    store(out, (first + 2, lane), only_b)
    store(out, (first + 4, lane), y + b_pivot * _rotation(b_pivot, b_c, c_pivot)[1] * moved * moved)
    store(out, (first, lane), only_b + b_pivot * b_y * b_y)


@step
def last_three(work: Floats, base: int, out: Floats) -> None:
    """1 - R^2 for each subset of the last columns a, b and c, which are bits 0, 1 and 2 of its row.

    These levels hold seven eighths of the tree, so they are done in registers.
    """
    for lane in range(0, out.shape[1], WIDTH):
        y, c_y, c_pivot = (
            load(work, (base, lane)),
            load(work, (base + 1, lane)),
            load(work, (base + 2, lane)),
        )
        b_y, b_c, b_pivot = (
            load(work, (base + 3, lane)),
            load(work, (base + 4, lane)),
            load(work, (base + 5, lane)),
        )
        _last_two(out, 1, lane, y, (c_y, c_pivot), (b_y, b_c, b_pivot))
        a_y, a_c, a_b = (
            load(work, (base + 6, lane)),
            load(work, (base + 7, lane)),
            load(work, (base + 8, lane)),
        )
        weight = load(work, (base + 9, lane))
        b_pivot, cosine, sine = _rotation(weight, a_b, b_pivot)
        b = cosine * b_y + sine * a_y, cosine * b_c + sine * a_c, b_pivot
        a_y, a_c, weight = a_y - a_b * b_y, a_c - a_b * b_c, weight * cosine
        c_pivot, cosine, sine = _rotation(weight, a_c, c_pivot)
        moved = a_y - a_c * c_y
        _last_two(
            out,
            0,
            lane,
            y + weight * cosine * moved * moved,
            (cosine * c_y + sine * a_y, c_pivot),
            b,
        )
