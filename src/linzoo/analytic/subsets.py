"""The selection problem: candidate columns, with those that every model has projected out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.inputs import check_noise_prior
from linzoo.analytic.model_space import ModelSpace, model_space
from linzoo.analytic.rank import column_names, rank_tolerance, require_independent
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR, Reduction, triangle
from linzoo.analytic.shrinkage import Shrinkage
from linzoo.errors import InputError
from linzoo.priors import GRule, ModelPrior

__all__ = ["Candidate", "Head", "Refits", "Selection", "pose_selection"]


class Candidate(NamedTuple):
    """A term under selection: its columns of X, and its parents' places among the candidates."""

    name: str
    columns: Sequence[int]
    parents: Sequence[int] = ()


class Head(NamedTuple):
    """The columns in every model: flat-prior ones, then ``always`` ones.

    Their coefficients are ``basis @ theta - loadings @ (the candidates' coefficients)``, where
    theta is independent of the rest and centred on (shrunken) ``projections``.
    """

    columns: Ints
    basis: Floats
    projections: Floats
    loadings: Floats


class Refits(NamedTuple):
    """Least squares for several models of one size; ``root`` is L with LL' = (X'X)^-1.

    ``which`` gives their places in the list that was asked for, and ``columns`` their candidates.
    """

    which: Ints
    columns: Ints
    estimate: Floats
    root: Floats
    unexplained: Floats


@dataclass(frozen=True, eq=False)
class Selection:
    """Everything that enumeration and sampling need.

    Attributes
    ----------
    columns : (candidates,)
        Each candidate's column of X.
    vectors : (candidates, rows)
        The candidates, orthogonal to the head.
    lengths : (candidates,)
        Their lengths before that projection, to which ``tolerance`` is relative.
    response : (rows,)
        y, orthogonal to the head.
    total : float
        The sum of squares of y that the flat-prior columns leave.
    always : int
        Number of g-prior columns in the head.
    log_constant : float
        The part of the log evidence that all models share.
    """

    space: ModelSpace
    shrinkage: Shrinkage
    head: Head
    columns: Ints
    vectors: Floats
    lengths: Floats
    response: Floats
    total: float
    always: int
    tolerance: float
    log_constant: float

    @property
    def p(self) -> int:
        return len(self.head.columns) + len(self.columns)

    def normalised(self, columns: Ints) -> Floats:
        """(columns + 1, rows) Those candidates at unit length, then y scaled to a total of one."""
        block = np.empty((len(columns) + 1, len(self.response)))
        np.divide(self.vectors[columns], self.lengths[columns, None], out=block[:-1])
        block[-1] = self.response / np.sqrt(self.total)
        return block

    @cached_property
    def pivots(self) -> Floats:
        """The share of each candidate's length that those before it leave. For few candidates."""
        count = len(self.columns)
        found = abs(np.diag(triangle(self.normalised(np.arange(count)).T))[:count])
        return np.pad(found, (0, count - len(found)))

    @cached_property
    def shrunk(self) -> Floats:
        """(head,) One for each ``always`` column, and zero for each flat-prior one."""
        return (np.arange(len(self.head.columns)) >= self.shrinkage.flat).astype(float)

    def refit(self, models: Sequence[Ints]) -> Iterator[Refits]:
        """Least squares by QR for each model, given by its terms, in batches of equal size."""
        columns = [self.space.columns(terms) for terms in models]
        sizes = np.array([len(chosen) for chosen in columns])
        for k in np.unique(sizes):
            same = np.flatnonzero(sizes == k)
            batches = (
                len(same) * (k + 1) * max(len(self.response), len(self.head.columns)) // 2_000_000
            )
            for which in np.array_split(same, min(batches + 1, len(same))):
                yield self._refit_batch(which, np.array([columns[i] for i in which], dtype=int))

    def _refit_batch(self, which: Ints, columns: Ints) -> Refits:
        k = columns.shape[1]
        stacked = np.empty((len(which), k + 1, len(self.response)))
        stacked[:, :k], stacked[:, k] = self.vectors[columns], self.response
        factors = np.linalg.qr(stacked.transpose(0, 2, 1), mode="r")
        root = np.linalg.inv(factors[:, :k, :k])
        unexplained = np.clip(factors[:, k, k] ** 2 / self.total, UNEXPLAINED_FLOOR, 1)
        return Refits(which, columns, np.matvec(root, factors[:, :k, k]), root, unexplained)

    def log_evidence(self, models: Sequence[Ints]) -> Floats:
        """log p(y | model) for each model, given by its terms."""
        values = np.empty(len(models))
        for fits in self.refit(models):
            k = self.always + fits.columns.shape[1]
            values[fits.which] = self.shrinkage.nodes(k, fits.unexplained).log_evidence
        return values + self.log_constant


def pose_selection(
    reduction: Reduction,
    candidates: Sequence[Candidate],
    *,
    g: GRule,
    flat: Sequence[int],
    model_prior: ModelPrior,
    max_size: int | None = None,
    nu0: float = 0.0,
    sigma0_sq: float | None = None,
    names: Sequence[str] | None = None,
) -> Selection:
    """Set up selection among ``candidates``. Other columns, unless ``flat``, are always in."""
    check_noise_prior(nu0, sigma0_sq)
    n, p = reduction.n, reduction.p
    columns = np.array([j for term in candidates for j in term.columns], dtype=int)
    fixed = [*flat, *sorted(set(range(p)) - set(flat) - set(columns.tolist()))]
    space = model_space(
        model_prior,
        [term.name for term in candidates],
        [len(term.columns) for term in candidates],
        [term.parents for term in candidates],
        _column_cap(n, p, len(fixed), max_size),
    )
    top, body = _project_out(reduction, fixed, columns)
    tolerance, labels = rank_tolerance(reduction), column_names(names, p)
    remedy = "Terms in always= and controls= must be independent: leave one out."
    require_independent(
        top, reduction.lengths[fixed], tolerance, [labels[j] for j in fixed], remedy
    )
    response, projections = body[:, -1].copy(), top[:, -1]
    total = float(response @ response + np.sum(projections[len(flat) :] ** 2))
    total = max(total, UNEXPLAINED_FLOOR * reduction.lengths[p] ** 2)
    shrinkage = Shrinkage(g, n, len(flat), nu0, None if sigma0_sq is None else sigma0_sq / total)
    basis = solve_triangular(top[:, : len(fixed)], np.eye(len(fixed)))
    log_flat = np.log(abs(np.diag(top)[: len(flat)])).sum()
    return Selection(
        space,
        shrinkage,
        Head(np.array(fixed, dtype=int), basis, projections, basis @ top[:, len(fixed) : -1]),
        columns,
        body[:, :-1].T,
        np.where(reduction.lengths[columns] > 0, reduction.lengths[columns], 1),
        response,
        total,
        len(fixed) - len(flat),
        tolerance,
        float(shrinkage.log_constant(total) + reduction.log_weight / 2 - log_flat),
    )


def _column_cap(n: int, p: int, fixed: int, max_size: int | None) -> int:
    room = n - fixed - 2
    if room < min(p - fixed, 1):
        raise InputError(
            f"There are too few rows for selection: {n}, where {fixed + 3} are needed. Every model "
            "must leave two residual degrees of freedom."
        )
    if max_size is None:
        # Nearly saturated models fit pure noise too well.
        return min(room, n // 2) if n - p < 10 else room
    if not isinstance(max_size, int | np.integer) or max_size < 0:
        raise InputError(f"max_size must be a whole number of columns, not {max_size!r}.")
    return min(room, int(max_size))


def _project_out(reduction: Reduction, fixed: list[int], columns: Ints) -> tuple[Floats, Floats]:
    """The factor's rows for [fixed, candidates, y], and the rest's for [candidates, y]."""
    first, p = int(reduction.intercept), reduction.p
    order = np.concatenate([fixed, columns, [p]]).astype(int)
    means = (reduction.factor[:first] + reduction.shift * reduction.factor[:first, :1])[:, order]
    if len(fixed) == first and np.array_equal(order, np.arange(p + 1)):
        return means, reduction.factor[first:, first:]  # No copy, which matters for wide data.
    body = reduction.factor[first:, order]
    others = [place for place, j in enumerate(fixed) if j >= first]
    if 0 < len(others) <= len(body):
        mirrors = qr(body[:, others], mode="raw")[0]
        body = lapack.dormqr("L", "T", *mirrors, body, 64 * body.shape[1])[0]
    return triangle(np.vstack([means, body[: len(others)]])), body[len(others) :, len(fixed) :]
