"""Least squares, and backward elimination by t statistics (Hoff 2009, sections 9.1 and 9.3)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.linalg import solve_triangular

from linzoo.analytic.arrays import Floats
from linzoo.analytic.inputs import reduce_arrays
from linzoo.analytic.rank import column_names, rank_tolerance, require_independent
from linzoo.analytic.reduction import Reduction, triangle
from linzoo.errors import InputError

__all__ = ["LeastSquares", "least_squares", "solve_least_squares"]


class LeastSquares(NamedTuple):
    """A least-squares fit. ``root`` is L with LL' = (X'WX)^-1, and ``sigma2`` is RSS / df."""

    estimate: Floats
    se: Floats
    t: Floats
    p: Floats
    sigma2: float
    rss: float
    df: int
    root: Floats

    def equivalent_t(self, columns: Sequence[int]) -> float:
        """|t| of one column; for several, the |t| that has the p-value of their joint F test."""
        if len(columns) == 1:
            return float(abs(self.t[columns[0]]))
        spread = triangle(self.root[list(columns)].T)
        whitened = solve_triangular(spread, self.estimate[list(columns)], trans="T")
        f = whitened @ whitened / len(columns) / max(self.sigma2, 1e-300)
        return float(abs(special.stdtrit(self.df, special.fdtrc(len(columns), self.df, f) / 2)))


def least_squares(X: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> LeastSquares:
    """Weighted least squares with t statistics and two-sided p-values.

    Parameters
    ----------
    X : (n, p)
        Design matrix, with a first column of ones if there is an intercept.
    y : (n,)
    weights : (n,), optional
        Precisions.
    """
    return solve_least_squares(reduce_arrays(X, y, weights))


def solve_least_squares(reduction: Reduction, names: Sequence[str] | None = None) -> LeastSquares:
    """`least_squares`, from reduced rows."""
    p, df = reduction.p, reduction.n - reduction.p
    if df < 1:
        raise InputError(
            f"Least squares needs more rows than coefficients, and there are {reduction.n} for "
            f"{p}. Use fewer terms, or SpikeSlab or SemiConjugate, which take any number."
        )
    factor = reduction.shifted_by(0.0)
    require_independent(
        factor,
        reduction.lengths[:p],
        rank_tolerance(reduction),
        column_names(names, p),
        "Leave one of them out.",
    )
    estimate = solve_triangular(factor[:p, :p], factor[:p, p])
    root = solve_triangular(factor[:p, :p], np.eye(p))
    rss = float(factor[p, p] ** 2)
    se = np.sqrt(rss / df) * np.linalg.norm(root, axis=1)
    t = np.divide(
        estimate, se, out=np.where(estimate, np.copysign(np.inf, estimate), 0), where=se > 0
    )
    return LeastSquares(estimate, se, t, 2 * special.stdtr(df, -abs(t)), rss / df, rss, df, root)
