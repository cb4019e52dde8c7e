"""The rows that figures show, and what the fit expects of them."""

from typing import Any

import numpy as np

from linzoo.analytic.arrays import Floats
from linzoo.data import Rows
from linzoo.errors import InputError
from linzoo.results import Fit, ModeFit

__all__ = ["fitted", "noise_sd", "shown_rows"]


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
