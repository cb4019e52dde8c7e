"""Linear dependence among columns, judged relative to their lengths."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from linzoo.analytic.arrays import Bools, Floats
from linzoo.analytic.reduction import RANK_TOLERANCE, Reduction, triangle
from linzoo.errors import InputError

__all__ = [
    "column_names",
    "independent_columns",
    "pseudo_inverse_root",
    "rank_tolerance",
    "require_independent",
]


def column_names(names: Sequence[str] | None, p: int) -> Sequence[str]:
    """The given names, or positions for messages to use."""
    return [f"column {j}" for j in range(p)] if names is None else names


def rank_tolerance(reduction: Reduction) -> float:
    """The share of a column's length below which what others leave of it is rounding error.

    Values far from zero were rounded more coarsely than their spread suggests.
    """
    if not reduction.intercept:
        return RANK_TOLERANCE
    lengths = reduction.lengths[1:-1]
    offsets = abs(reduction.means[1:-1]) * reduction.lengths[0]
    coarsest = np.max(offsets[lengths > 0] / lengths[lengths > 0], initial=0)
    return float(np.clip(2 * np.finfo(float).eps * coarsest, RANK_TOLERANCE, 1e-5))


def independent_columns(block: Floats, lengths: Floats, tolerance: float) -> Bools:
    """Whether each column adds to what those before it span."""
    new, start = np.zeros(len(lengths), dtype=bool), 0
    while start < len(new) and len(block):
        # Pivots after the first small one mean nothing, so factorise again from there.
        block = triangle(block)
        pivots = abs(np.diag(block))
        run = int(np.argmin(np.append(pivots > tolerance * lengths[start:][: len(pivots)], False)))
        new[start : start + run] = True
        block, start = block[run:, run + 1 :], start + run + 1
    return new


def require_independent(
    factor: Floats, lengths: Floats, tolerance: float, names: Sequence[str], remedy: str
) -> None:
    """Raise, naming the culprits, unless the triangular factor's first columns are independent."""
    if len(factor) < len(names):
        raise InputError(
            f"There are too few rows: {len(factor)} for {len(names)} coefficients. {remedy}"
        )
    dependent = np.flatnonzero(abs(np.diag(factor)[: len(names)]) <= tolerance * lengths)
    if not len(dependent):
        return
    j = int(dependent[0])
    shares = abs(solve_triangular(factor[:j, :j], factor[:j, j])) * lengths[:j]
    partners = ", ".join(
        repr(names[i]) for i in np.flatnonzero(shares > 1e-6 * lengths[j]).tolist()
    )
    cause = f"is collinear with {partners}" if partners else "is zero"
    raise InputError(f"{names[j]!r} {cause}, so the data cannot tell their effects apart. {remedy}")


def pseudo_inverse_root(reduction: Reduction) -> Floats:
    """(slopes, rank) L with LL' the pseudo-inverse of the slopes' correlation matrix."""
    first = int(reduction.intercept)
    lengths = reduction.lengths[first:-1]
    scaled = reduction.factor[first:, first:-1] / np.where(lengths > 0, lengths, 1)
    _, singular, right = np.linalg.svd(scaled, full_matrices=False)
    kept = singular > rank_tolerance(reduction)
    return right[kept].T / singular[kept]
