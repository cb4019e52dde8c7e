"""A design from sums of squares and products, for those who do not hold the rows."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.reduction import Reduction, triangle
from linzoo.data.assembly import assemble
from linzoo.data.columns import Losses, listing
from linzoo.data.design import Design
from linzoo.data.encoder import TableEncoder
from linzoo.data.layout import lay_out
from linzoo.data.plan import plain_plan
from linzoo.errors import InputError

__all__ = ["from_statistics"]

_ROUNDING = 16 * np.finfo(float).eps
_KEPT_SHARE = 1e-10  # Centring must leave this share of a raw sum of squares: five digits.
_ASYMMETRY = 1e-8


def from_statistics(
    xtx: Any,
    xty: Any,
    yty: float,
    n: int,
    *,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    x_mean: Any = None,
    y_mean: float | None = None,
) -> Design:
    """The design with these X'X, X'y and y'y, from ``n`` unweighted rows.

    The intercept comes in one of three ways:

    - By default, X's first column is the ones: ``xtx[0, 0]`` is n, and ``xty[0]`` is sum(y).
    - With ``x_mean`` and ``y_mean``, the sums are about those means, and X has no such column.
      This form loses no digits when a column is far from 0.
    - With ``intercept=False`` there is none.

    ``names`` are those of the predictors, without the intercept. Labelled sums are matched by name.
    """
    if not (isinstance(n, Real) and float(n).is_integer() and float(n) >= 2):
        raise InputError(f"n must be the number of rows, at least 2, not {n!r}.")
    xtx, xty, x_mean = _in_one_order(xtx, xty, x_mean, names)
    sums, centred = _joined(xtx, xty, yty), x_mean is not None or y_mean is not None
    ones_first = intercept and not centred
    if names is None and isinstance(xtx, pd.DataFrame) and xtx.columns.inferred_type == "string":
        names = xtx.columns[int(ones_first) :].tolist()
    plan = plain_plan(names, max(len(sums) - 1 - ones_first, 0), "y", intercept)
    labels = [*plan.variables[1:], plan.variables[0]]
    raw = np.diag(sums)[int(ones_first) :]
    if ones_first:
        sums, means = _centre(sums, n, labels)
    else:
        means = _means(x_mean, y_mean, len(sums), intercept) if centred else np.zeros(len(sums))
    factor = _root(sums, raw, n - bool(intercept))
    if intercept:
        factor, means = np.pad(factor, ((1, 0), (1, 0))), np.append(0.0, means)
        factor[0, 0] = np.sqrt(n)
    layout = lay_out(plan.formula.terms, {}, bool(intercept))
    encoder = TableEncoder(layout, bool(intercept), positional=tuple(labels[:-1]))
    reduction = Reduction(factor, means, int(n), 0.0, bool(intercept))
    return assemble(plan, encoder, reduction, None, Losses(int(n), 0, 0, Counter()))


def _in_one_order(xtx: Any, xty: Any, x_mean: Any, names: Sequence[str] | None) -> list[Any]:
    """The sums, with any that are labelled by name put in the order of xtx's columns."""
    given, order = {"xtx": xtx, "xty": xty, "x_mean": x_mean}, None
    if isinstance(xtx, pd.DataFrame) and xtx.columns.inferred_type == "string":
        order = xtx.columns.tolist()
    for option, sums in given.items():
        if not isinstance(sums, pd.Series | pd.DataFrame) or sums.index.inferred_type != "string":
            continue
        labels = sums.index.tolist()
        if order is None:
            # ``names`` may rename the predictors, and never includes the column of ones.
            known = list(names) if names is not None and set(names) <= set(labels) else []
            order = [*(label for label in labels if label not in known), *known]
        if sorted(labels) != sorted(order):
            raise InputError(
                f"{option} is labelled {listing(labels)}, but the other sums {listing(order)}. "
                "Label them alike, or pass plain arrays in one order."
            )
        given[option] = sums if labels == order else sums.loc[order]
    return list(given.values())


def _finite(values: Any, name: str) -> Floats:
    try:
        array = np.asarray(values, dtype=float)
    except (ValueError, TypeError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers only.")
    return array


def _joined(xtx: Any, xty: Any, yty: Any) -> Floats:
    """[X y]'[X y]."""
    square, side = np.atleast_2d(_finite(xtx, "xtx")), _finite(xty, "xty").reshape(-1, 1)
    corner = _finite(yty, "yty").reshape(-1, 1)
    if square.shape != (len(side), len(side)) or corner.size != 1:
        raise InputError(
            f"xtx must be (p, p), xty (p,) and yty a number; they have the shapes {square.shape}, "
            f"{np.shape(xty)} and {np.shape(yty)}."
        )
    scale = np.sqrt(abs(np.diag(square)))
    if (abs(square - square.T) > _ASYMMETRY * np.outer(scale, scale)).any():
        raise InputError("xtx must be symmetric; check it for a misplaced entry.")
    return np.block([[square, side], [side.T, corner]])


def _means(x_mean: Any, y_mean: Any, count: int, intercept: bool) -> Floats:
    if not intercept or x_mean is None or y_mean is None:
        raise InputError("x_mean and y_mean go together, and only with an intercept.")
    means = np.append(_finite(x_mean, "x_mean"), _finite(y_mean, "y_mean"))
    if len(means) != count:
        raise InputError(f"x_mean needs one value for each of the {count - 1} columns of xtx.")
    return means


def _centre(sums: Floats, n: int, labels: list[str]) -> tuple[Floats, Floats]:
    if len(sums) < 2 or not np.isclose(sums[0, 0], n, rtol=1e-12, atol=0):
        raise InputError(
            f"xtx[0, 0] is {sums[0, 0]:g}, not n = {n}, so X's first column is not the ones. "
            "Include that column; or give centred sums with x_mean= and y_mean=; or pass "
            "intercept=False."
        )
    means = sums[0, 1:] / n
    centred = sums[1:, 1:] - n * np.outer(means, means)
    lost = abs(np.diag(centred)) < _KEPT_SHARE * np.diag(sums)[1:]
    if lost.any():
        raise InputError(
            f"{labels[np.argmax(lost)]} is constant, or so far from 0 that raw sums have lost its "
            "variation. Leave it out, or give centred sums with x_mean= and y_mean=."
        )
    return centred, means


def _root(sums: Floats, raw: Floats, rank: int) -> Floats:
    """A triangular R with R'R = sums, which may be singular.

    Directions within rounding error of 0 are set to 0: their square roots would be large enough
    to hide that columns are collinear.
    """
    if sums[-1, -1] == 0:
        raise InputError("yty is 0, so there is nothing to explain. Check the sums.")
    scale = np.sqrt(np.where(raw > 0, raw, 1.0))
    values, vectors = np.linalg.eigh(sums / np.outer(scale, scale))
    noise = _ROUNDING * len(sums)
    if values[0] < -100 * noise or (values > np.sqrt(noise)).sum() > rank:
        raise InputError(
            "No n rows have these sums: together, xtx, xty and yty must be positive semidefinite, "
            "with rank at most n. Check that they come from the same rows, and are not rounded."
        )
    kept = np.flatnonzero(values > noise)[-rank:]
    factor = np.zeros((min(len(sums), rank), len(sums)))
    factor[: len(kept)] = (vectors[:, kept] * np.sqrt(values[kept])).T * scale
    factor[:, np.diag(sums) == 0] = 0.0
    return triangle(factor)
