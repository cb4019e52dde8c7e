"""Fitting a `NormalPrior` or a `Curve` again under changed priors."""

from typing import Any

import numpy as np
import pandas as pd

from linzoo.errors import InputError
from linzoo.models import Curve, NormalPrior
from linzoo.results import ModeFit

__all__ = ["fit_statistics", "prior_options", "refit", "require_measured", "stated_priors"]


def require_measured(model: Any, call: str) -> None:
    """Raise unless the model treats its priors as measurements."""
    if not isinstance(model, NormalPrior | Curve):
        raise InputError(
            f"{call} takes a NormalPrior or a Curve, such as fit.model, not a "
            f"{type(model).__name__}."
        )


def stated_priors(model: NormalPrior | Curve) -> tuple[pd.Series, pd.DataFrame]:
    """The mean and covariance of the stated priors, however they were written."""
    prior = model.prior
    names = pd.Index(model.coefficients)[prior.measured]
    root = np.linalg.inv(prior.root[:, prior.measured])
    return pd.Series(prior.mean[prior.measured], names), pd.DataFrame(root @ root.T, names, names)


def refit(model: NormalPrior | Curve, **changes: Any) -> ModeFit:
    """A curve starts from the given model's mode, so that all its variants are of one minimum."""
    if isinstance(model, Curve):
        changes["start"] = dict(zip(model.coefficients, model.mode.mode, strict=True))
    fit = model.with_options(**changes).fit("map", seed=0)
    assert isinstance(fit, ModeFit)
    return fit


def prior_options(mean: pd.Series, covariance: pd.DataFrame) -> dict[str, Any]:
    """The options that state this joint prior and no other."""
    if mean.empty:
        return {"priors": None, "prior_mean": None, "prior_cov": None}
    return {"priors": None, "prior_mean": mean, "prior_cov": covariance}


def fit_statistics(fit: ModeFit) -> dict[str, float]:
    """The split of chi-square, with its p-value or else the estimate of sigma."""
    test = fit.goodness_of_fit
    chi2 = {"chi2_data": fit.chi2.data, "chi2_prior": fit.chi2.prior}
    return chi2 | ({"sigma": fit.point.sigma2**0.5} if test is None else {"p_value": test.p_value})
