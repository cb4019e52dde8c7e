"""One pass over the rows: [X y] reduced to the small factor that every linear model works from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from linzoo.analytic.arrays import Floats
from linzoo.analytic.parallel import single_blas_thread

__all__ = ["RANK_TOLERANCE", "UNEXPLAINED_FLOOR", "Reduction", "reduce_rows", "triangle"]

RANK_TOLERANCE = 1e-11
"""A column depends on others when they leave less than this share of its (centred) length."""

UNEXPLAINED_FLOOR = 1e-24
"""The least value of 1 - R^2. Anything below is rounding error, and 0 would give infinities."""

_BLOCK_CELLS = 130_000  # A block this size stays in the processor's cache.


@dataclass(frozen=True, eq=False)
class Reduction:
    """All that a linear model needs of the rows.

    Attributes
    ----------
    factor : (rows, p + 1)
        R such that R'R = A'WA, where A = [X y] - shift. It is upper triangular unless there are
        fewer rows than columns. With an intercept, column 0 is zero below row 0 in either case,
        so ``factor[1:, 1:]`` is a factor of the centred data.
    shift : (p + 1,)
        Subtracted from the columns so that a large offset costs no digits. Zero for the
        intercept, and zero throughout without one.
    n : int
        Number of rows.
    log_weight : float
        Sum of the logs of the weights.
    intercept : bool
        Whether column 0 of X is the constant 1.
    """

    factor: Floats
    shift: Floats
    n: int
    log_weight: float
    intercept: bool

    @property
    def p(self) -> int:
        """Number of columns of X, the intercept included."""
        return self.factor.shape[1] - 1

    @cached_property
    def means(self) -> Floats:
        """Weighted means of the columns of [X y]; zeros without an intercept."""
        if not self.intercept:
            return self.shift
        return self.shift + self.factor[0] / self.factor[0, 0]

    @cached_property
    def lengths(self) -> Floats:
        """Length of each column of [X y], centred if there is an intercept."""
        body = self.factor[int(self.intercept) :]
        lengths = np.sqrt(np.einsum("ij,ij->j", body, body))
        if self.intercept:
            lengths[0] = abs(self.factor[0, 0])
        return lengths

    def shifted_by(self, shift: Floats | float) -> Floats:
        """The factor of [X y] - shift; a shift of 0 gives that of the data as they are."""
        factor = self.factor.copy(order="F")
        factor[0] += (self.shift - shift) * factor[0, 0]
        return factor

    def select(self, columns: list[int]) -> "Reduction":
        """The reduction of these columns of X, and y. An intercept must stay first."""
        kept = [*columns, self.p]
        factor = triangle(self.factor[:, kept])
        return Reduction(factor, self.shift[kept], self.n, self.log_weight, self.intercept)

    def merge(self, other: "Reduction") -> "Reduction":
        """The reduction of both sets of rows together."""
        factor = triangle(np.vstack([self.factor, other.shifted_by(self.shift)]))
        log_weight = self.log_weight + other.log_weight
        return Reduction(factor, self.shift, self.n + other.n, log_weight, self.intercept)


def triangle(matrix: Floats, *, overwrite: bool = False) -> Floats:
    """The R of a QR factorisation, with min(rows, columns) rows."""
    rank = min(matrix.shape)
    if rank == 0:
        return matrix[:0]
    panel = min(rank, 8 if rank < 64 else 32)
    return np.triu(lapack.dgeqrt(panel, matrix, overwrite_a=overwrite)[0][:rank])


def reduce_rows(
    X: Floats, y: Floats, weights: Floats | None = None, *, intercept: bool | None = None
) -> Reduction:
    """Reduce the rows, in blocks, without copying X.

    Parameters
    ----------
    X : (n, p)
        Finite design matrix, with its column of ones first if it has one.
    y : (n,)
    weights : (n,), optional
        Positive precisions.
    intercept : bool, optional
        Whether column 0 is the intercept. By default, whether it is all ones.
    """
    n, p = X.shape
    if intercept is None:
        intercept = p > 0 and bool(np.all(X[:, 0] == 1))
    shift = np.zeros(p + 1)
    if intercept:
        shift[1:] = _central_values(X, y, weights)[1:]
    root_weights = None if weights is None else np.sqrt(weights)

    def stack(top: Floats, rows: slice) -> Floats:
        block = np.empty((len(top) + len(y[rows]), p + 1), order="F")
        block[: len(top)] = top
        body = block[len(top) :]
        np.subtract(X[rows], shift[:p], out=body[:, :p])
        body[:, p] = y[rows] - shift[p]
        if root_weights is not None:
            body *= root_weights[rows, None]
        return block

    if n <= p:
        factor = stack(np.empty((0, p + 1)), slice(None))
        if intercept:
            _reflect_first_column(factor)
    else:
        step = max(_BLOCK_CELLS // (p + 1), 8 * (p + 1))
        blocks = [slice(start, start + step) for start in range(0, n, step)]
        # Threads gain nothing on blocks this small, and on a busy machine they cost tenfold.
        with single_blas_thread():
            factor = _factor_of_blocks(stack, blocks, p + 1)
    log_weight = 0.0 if weights is None else float(np.log(weights).sum())
    return Reduction(factor, shift, n, log_weight, intercept)


def _factor_of_blocks(
    stack: Callable[[Floats, slice], Floats], blocks: list[slice], width: int
) -> Floats:
    """R, by QR. Many well-conditioned rows go by cross-products, at a quarter of the cost."""
    nothing = np.empty((0, width))
    factor = triangle(stack(nothing, blocks[0]), overwrite=True)
    if len(blocks) > 10 and _well_conditioned(products := factor.T @ factor):
        for rows in blocks[1:]:
            block = stack(nothing, rows)
            products += block.T @ block
        if _well_conditioned(products):
            return np.linalg.cholesky(products, upper=True)
    for rows in blocks[1:]:
        factor = triangle(stack(factor, rows), overwrite=True)
    return factor


def _well_conditioned(products: Floats) -> bool:
    """Whether cross-products keep about twelve digits of everything that QR would."""
    lengths = np.sqrt(np.diag(products))
    if not np.all((lengths > 0) & np.isfinite(lengths)):
        return False
    return bool(np.linalg.eigvalsh(products / lengths / lengths[:, None])[0] > 1e-3)


def _central_values(X: Floats, y: Floats, weights: Floats | None) -> Floats:
    """A middling value of each column. Being one of its own, it is exact for a constant column."""
    if weights is None:
        rows = np.linspace(0, len(y) - 1, min(len(y), 31)).astype(int)
    else:
        rows = np.array([np.argmax(weights)])
    return np.sort(np.column_stack([X[rows], y[rows]]), axis=0)[len(rows) // 2]


def _reflect_first_column(block: Floats) -> None:
    """Centre wide data in place by one Householder step; a full QR would not shrink them."""
    length = np.linalg.norm(block[:, 0])
    mirror = block[:, 0].copy()
    mirror[0] += length
    for start in range(0, block.shape[1], 256):
        part = block[:, start : start + 256]
        part -= np.outer(mirror @ part, mirror / (length * mirror[0])).T
    block[1:, 0] = 0.0
