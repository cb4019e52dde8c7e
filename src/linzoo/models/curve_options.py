"""A curve's arguments, checked and turned into arrays."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.curve_function import CurveFunction
from linzoo.analytic.nonlinear import Problem
from linzoo.analytic.prior_rows import PriorRows
from linzoo.analytic.truncated import Box
from linzoo.data import Design, as_table
from linzoo.data.curves import split_curve
from linzoo.data.tables import row_name
from linzoo.errors import InputError, suggest
from linzoo.models.named import stated_prior, vector_of
from linzoo.priors import require_number

__all__ = ["read_formula", "require_finite_start", "require_named", "resolve_parameters"]


def read_formula(
    formula: Any, data: Any, response: str | None
) -> tuple[str, str | Callable[..., Any], pd.DataFrame]:
    """The response, the curve and the table."""
    if isinstance(formula, str) and response is None:
        response, formula = split_curve(formula)
    elif not (callable(formula) and isinstance(response, str)):
        raise InputError(
            "Give the curve as text, such as 'y ~ a*exp(-k*t)', or as a function together with "
            "the name of the column that it predicts, as in Curve(decay, data, response='y')."
        )
    if data is None:
        raise InputError("A curve needs its data, as in Curve('y ~ a*exp(-k*t)', table, ...).")
    return response, formula, as_table(data)


def resolve_parameters(
    design: Design, function: CurveFunction, options: Mapping[str, Any]
) -> tuple[PriorRows, Floats, Box]:
    """The priors, the start of the parameters that are not fixed, and the bounds."""
    names = function.parameters
    named = replace(design, names=names, terms=())
    stated = [options[key] for key in ("priors", "prior_mean", "prior_cov", "fixed")]
    prior = stated_prior(named, *stated)
    if not prior.sd.any():
        raise InputError(
            "The curve has no parameter that is not fixed, which leaves nothing to fit."
        )
    if (flat := int(np.isinf(prior.sd).sum())) > design.n:
        raise InputError(
            f"There are more free parameters ({flat}) than rows ({design.n}). Fix some (fixed=), "
            "or give them priors (priors=)."
        )
    box = _box(names, options["bounds"])
    given = vector_of(named, {} if options["start"] is None else options["start"], "start", np.nan)
    implied = np.where(prior.measured, np.clip(prior.mean, *box), np.nan)
    start = np.where(prior.sd == 0, prior.mean, np.where(np.isnan(given), implied, given))
    for j in np.flatnonzero((start < box.lower) | (start > box.upper)):
        raise InputError(
            f"{names[j]!r} is given the value {start[j]:g}, which is outside its bounds "
            f"({box.lower[j]:g}, {box.upper[j]:g}). Change one or the other."
        )
    for name in compress(names, np.isnan(start)):
        raise InputError(f"{name!r} has no prior, so it needs a value from start=.")
    return prior, start[prior.sd > 0], box


def _box(names: tuple[str, ...], bounds: Any) -> Box:
    box = Box(np.full(len(names), -np.inf), np.full(len(names), np.inf))
    for name, pair in ({} if bounds is None else bounds).items():
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
            raise InputError(f"The bounds of {name!r} must be (lower, upper), such as (0, None).")
        j = names.index(name)
        for ends, end in zip(box, pair, strict=True):
            if end is not None and end != ends[j]:
                ends[j] = require_number(f"A bound of {name!r}", end)
        if not box.lower[j] < box.upper[j]:
            raise InputError(
                f"The lower bound of {name!r} must be below the upper, not {tuple(pair)}. To hold "
                "it at one value, use fixed=."
            )
    return box


def require_named(
    parameters: tuple[str, ...], columns: list[str], options: Mapping[str, Any]
) -> None:
    """Raise unless the options name only parameters, and give each a value to start from.

    A misspelt column would otherwise pass for a parameter.
    """
    if "sigma2" in parameters:
        raise InputError("'sigma2' is the name of the noise variance; rename that parameter.")
    valued: set[str] = set()
    for option in ("start", "priors", "fixed", "prior_mean", "prior_cov", "bounds"):
        value = options[option]
        labelled = hasattr(value, "keys") and not isinstance(value.keys(), pd.RangeIndex)
        if value is not None and not labelled:
            if option in ("priors", "fixed", "bounds"):
                raise InputError(f"{option} must map names to values: {option}={{'k': ...}}.")
            valued.update(parameters)
        for name in value.keys() if labelled else ():
            if name in columns:
                raise InputError(
                    f"{name!r} in {option} is a column of the data, so it cannot be a parameter "
                    "too. Rename one of them."
                )
            if name not in parameters:
                hint = suggest(name, parameters)
                raise InputError(f"{name!r} in {option} is not a parameter of the curve. {hint}")
            valued.update([name] if option not in ("bounds", "prior_mean") else [])
    for name in (name for name in parameters if name not in valued):
        raise InputError(
            f"{name!r} is not a column of the data, and has no start, prior or fixed value. If it "
            f"is a parameter, give it a value with start=. "
            f"If it is a column: {suggest(name, columns)}"
        )


@np.errstate(all="ignore")
def require_finite_start(problem: Problem, start: Floats, labels: pd.Index) -> None:
    """Raise unless the curve and its slopes can be computed, and squared, at the start."""
    function, beta = problem.function, problem.beta(start)
    value, slopes = function.value(beta, problem.X), function.jacobian(beta, problem.X)
    found = np.vstack([value, slopes.T[problem.free]])
    if not (finite := np.isfinite(found**2)).all():
        j, row = np.argwhere(~finite)[0]
        what = f"slope in {problem.names[j - 1]!r}" if j else "value"
        raise InputError(
            f"The curve is not finite at the start, {problem.describe(start)}: its {what} is "
            f"{found[j, row]:.3g} in {row_name(labels, row)}. Choose another start, or check "
            "that row."
        )
