"""The rows that figures show, and the user's columns recovered from them."""

from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.data import Design, Rows
from linzoo.errors import InputError
from linzoo.results import Fit, ModeFit

__all__ = ["fitted", "noise_sd", "predictors", "shown_rows"]


def shown_rows(fit: Fit, most: int, purpose: str) -> Rows:
    """The fit's rows; a random ``most`` of them, in order, if there are more."""
    rows = fit.model.design.stored_rows
    if rows is None:
        raise InputError(
            f"{purpose} needs the rows, which a streamed or summarised data set does not keep. "
            "Fit a DataFrame of the data, or of a sample of them."
        )
    if len(rows.y) <= most:
        return rows
    kept = np.sort(fit.rng("shown rows").choice(len(rows.y), most, replace=False))
    weights = None if rows.weights is None else rows.weights[kept]
    return Rows(rows.X[kept], rows.y[kept], weights, rows.labels[kept])


def fitted(fit: Fit, X: Floats) -> Floats:
    """(rows,) The estimate of the mean function."""
    if isinstance(fit, ModeFit) and fit.method == "map":
        beta: Any = fit.point.mode[None]
    else:
        beta = fit.sample.beta if fit.exact is None else fit.exact.location[None]
    return fit.model.mean_function(beta, X).mean(axis=1)


def noise_sd(fit: Fit) -> float:
    """The estimate of sigma: its posterior median, or under MAP its value at the mode."""
    if isinstance(fit, ModeFit) and fit.method == "map":
        return float(np.sqrt(fit.point.sigma2))
    exact = fit.exact
    return float(
        np.sqrt(np.median(fit.sample.sigma2) if exact is None else exact.sigma2.quantile(0.5))
    )


def predictors(design: Design, X: Floats) -> pd.DataFrame:
    """The user's columns behind these design rows, where each is a term of its own."""
    place, levels = {name: j for j, name in enumerate(design.names)}, design.encoder.levels
    variables = design.encoder.variables
    numeric = [name for name in variables if name not in levels]
    for name in numeric:
        if name not in place:
            raise _not_kept(name)
    table = pd.DataFrame(X[:, [place[name] for name in numeric]], columns=numeric)
    factors = {name: _levels_of(design, name, X) for name in variables if name in levels}
    return pd.concat([table, pd.DataFrame(factors, index=table.index)], axis=1)


def _levels_of(design: Design, name: str, X: Floats) -> Any:
    """Each row's level: the one that is coded as that row is, whatever the contrasts."""
    levels = np.array(design.encoder.levels[name])
    for term in design.terms:
        if name in term.name and (own := design.encoder.select(term.columns)).variables == [name]:
            codes = own.matrix(pd.DataFrame({name: levels}))[:, -len(term.columns) :]
            distance = (codes**2).sum(axis=1) - 2 * X[:, term.columns] @ codes.T
            return levels[distance.argmin(axis=1)]
    raise _not_kept(name)


def _not_kept(name: str) -> InputError:
    return InputError(
        f"The fit keeps {name!r} only as it was transformed. Pass the fitted table as data=."
    )
