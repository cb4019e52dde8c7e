"""A fit as the DataTree that ArviZ and PyMC expect."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.errors import InputError
from linzoo.results.limits import require_cells
from linzoo.results.summaries import dense

if TYPE_CHECKING:
    from xarray import DataTree

    from linzoo.results.fit import Fit

__all__ = ["add_prior_groups", "build_tree", "observation_labels", "pointwise_log_likelihood"]

_DIMS = {
    "beta": ["coef"],
    "b": ["coef"],
    "free": ["free_coef"],
    "z": ["term"],
    "y": ["obs"],
    "X": ["obs", "column"],
    "weights": ["obs"],
}
_UNASKED_CELLS = 20_000_000  # The log likelihood is included unasked up to this size.


def observation_labels(labels: pd.Index) -> Any:
    """The rows' own labels if netCDF and xarray can use them, and otherwise their positions."""
    plain = labels.inferred_type in ("integer", "string") and labels.is_unique
    return np.array(labels.tolist()) if plain else np.arange(len(labels))


def _fitted(fit: "Fit", what: str) -> tuple[Floats, Floats]:
    """(draws, rows) The mean and the variance of each observation."""
    rows, sample = fit.model.design.rows(what), fit.sample
    require_cells(len(sample.sigma2), len(rows.y), "rows", "Use fewer draws, or a sample of rows.")
    variance = sample.sigma2[:, None] / (1.0 if rows.weights is None else rows.weights)
    return fit.mean_draws(rows.X).T, variance


def pointwise_log_likelihood(fit: "Fit") -> Floats:
    """(draws, rows) log p(y_i | beta, sigma2)."""
    mean, variance = _fitted(fit, "The log likelihood")
    residual = mean - fit.model.design.rows("The log likelihood").y
    return -(residual**2 / variance + np.log(2 * np.pi * variance)) / 2


def build_tree(
    fit: "Fit", terms: Sequence[str] | None, log_likelihood: bool | None, posterior_predictive: bool
) -> "DataTree":
    """The groups that need no PyMC model."""
    from arviz_base import from_dict

    model, rows = fit.model, fit.model.design.stored_rows
    coords, size = model.coords(), fit.chains * fit.draws
    if terms is None:
        posterior = model.variables(fit, fit.rng("latent"))
    else:
        posterior, chosen = fit.variables_of(terms)
        coords |= chosen
    groups = {"posterior": {name: dense(values) for name, values in posterior.items()}}
    if log_likelihood or (log_likelihood is None and rows and size * len(rows.y) <= _UNASKED_CELLS):
        groups["log_likelihood"] = {"y": pointwise_log_likelihood(fit)}
    if posterior_predictive:
        mean, variance = _fitted(fit, "The posterior predictive")
        groups["posterior_predictive"] = {
            "y": fit.rng("replicates").normal(mean, np.sqrt(variance))
        }
    groups["sample_stats"] = {name: values.ravel() for name, values in fit.stats.items()}
    groups = {
        group: {
            name: v.reshape(fit.chains, fit.draws, *v.shape[1:]) for name, v in variables.items()
        }
        for group, variables in groups.items()
        if variables
    }
    if rows is not None:
        coords["obs"] = observation_labels(rows.labels)
        groups["observed_data"] = {"y": rows.y.copy()}
        constants = {"X": rows.X if terms is None else None, "weights": rows.weights}
        if any(values is not None for values in constants.values()):
            groups["constant_data"] = {k: v.copy() for k, v in constants.items() if v is not None}
    attrs = {"inference_library": "linzoo", "method": fit.method}
    return from_dict(
        groups, coords=coords, dims=_DIMS, attrs={"posterior": attrs}, check_conventions=False
    )


def add_prior_groups(tree: "DataTree", fit: "Fit", prior: bool, log_prior: bool) -> None:
    """Add the groups that come from the PyMC declaration."""
    import pymc as pm

    if prior and fit.model.improper:
        raise InputError(f"There are no prior draws, since {fit.model.improper}.")
    model, quick = fit.model.declare(), {"mode": "FAST_COMPILE"}
    if prior:
        seed = fit.rng("prior")
        drawn = pm.sample_prior_predictive(
            fit.draws, model=model, random_seed=seed, compile_kwargs=quick
        )
        tree["prior"], tree["prior_predictive"] = drawn["prior"], drawn["prior_predictive"]
    if log_prior:
        pm.stats.compute_log_prior(tree, model=model, progressbar=False, compile_kwargs=quick)
