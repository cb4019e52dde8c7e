"""One parameter's prior, as a density that can be drawn."""

from typing import Any, NamedTuple

import numpy as np

from linzoo.analytic.marginals import InverseGammaMixture, Marginal, StudentMixture
from linzoo.errors import InputError
from linzoo.models import Curve, GPrior, SemiConjugate, SpikeSlab
from linzoo.results import Fit, SelectionFit

__all__ = ["ShownPrior", "has_prior", "prior_of"]


class ShownPrior(NamedTuple):
    """A prior, with a label that says what it is conditional on."""

    marginal: Marginal
    label: str


def prior_of(fit: Fit, name: str) -> ShownPrior:
    """The prior of a coefficient or of sigma2; an `InputError` if it has no density."""
    model: Any = fit.model
    if name not in model.coefficients:
        return _noise_prior(model)
    if isinstance(model, SpikeSlab) and isinstance(fit, SelectionFit):
        column = model.coefficients.index(name)
        own = [term.name for term in model.design.terms if column in term.columns]
        slab = _g_prior(model.submodel([*fit.median_model, *own]), name)
        return slab._replace(label="slab in the median model, at the estimates")
    if isinstance(model, GPrior):
        return _g_prior(model, name)
    mean, sd, kind = model.prior_table().loc[name, ["prior_mean", "prior_sd", "prior"]]
    if kind in ("flat", "fixed"):
        raise _no_density(name, "is fixed" if kind == "fixed" else "has a flat prior")
    given = " at the estimated sigma" * getattr(model, "scales_with_sigma", False)
    if isinstance(model, Curve) and model.box.bounded[model.coefficients.index(name)]:
        given = " before the bounds"
    return _normal(mean, sd, "automatic prior" if kind == "automatic" else f"prior{given}")


def has_prior(fit: Fit, name: str) -> bool:
    """Whether `prior_of` has a density to give."""
    try:
        prior_of(fit, name)
    except InputError:
        return False
    return True


def _normal(mean: float, sd: float, label: str) -> ShownPrior:
    return ShownPrior(StudentMixture(np.ones(1), np.array([mean]), np.array([sd]), np.inf), label)


def _g_prior(model: GPrior, name: str) -> ShownPrior:
    """Given g and sigma2, without which it may be improper."""
    column, posterior = model.coefficients.index(name), model.posterior
    if column in model.flat:
        raise _no_density(name, "has a flat prior")
    g = posterior.g_nodes[np.searchsorted(np.cumsum(posterior.weights), 0.5)]
    sd = np.sqrt(g * posterior.sigma2.quantile(0.5)) * np.linalg.norm(posterior.basis[column])
    estimated = "sigma2" if isinstance(posterior.shrinkage.g, float) else "g and sigma2"
    return _normal(posterior.offset[column], float(sd), f"g-prior at the estimated {estimated}")


def _noise_prior(model: Any) -> ShownPrior:
    if model.noise_known:
        raise _no_density("sigma2", "is known")
    nu0 = model.nu0
    if not nu0:
        raise _no_density("sigma2", "has an improper prior")
    if isinstance(model, SpikeSlab):
        scale = model.options["sigma0_sq"]
        if scale is None:
            raise _no_density("sigma2", "has another prior in each model")
    else:
        scale = (model.posterior if isinstance(model, SemiConjugate) else model).sigma0_sq
    return ShownPrior(
        InverseGammaMixture(np.ones(1), nu0 / 2, np.array([nu0 * scale / 2])), "prior"
    )


def _no_density(name: str, reason: str) -> InputError:
    return InputError(
        f"{name!r} {reason}, so there is no prior density to draw. Choose another parameter, or "
        "state a proper prior."
    )
