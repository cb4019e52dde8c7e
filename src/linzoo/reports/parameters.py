"""A fit's parameters by name: which to show first, and each one's draws."""

import numpy as np

from linzoo.analytic.arrays import Floats
from linzoo.analytic.marginals import Marginal
from linzoo.analytic.posterior import Posterior
from linzoo.errors import InputError, suggest
from linzoo.models.base import require_count
from linzoo.models.linear import LinearModel
from linzoo.results import Fit, ModeFit, SelectionFit
from linzoo.results.summaries import dense

__all__ = [
    "draws_of",
    "leading",
    "marginal_of",
    "named",
    "require_fit",
    "require_mode",
    "require_selection",
    "slopes",
]


def require_fit(fit: object) -> None:
    """Raise unless this is a fit."""
    if not isinstance(fit, Fit):
        raise InputError(f"This needs a fit, as from model.fit(), not a {type(fit).__name__}.")


def require_mode(fit: Fit) -> ModeFit:
    """The fit, if it has a mode."""
    require_fit(fit)
    if not isinstance(fit, ModeFit):
        raise InputError(
            "This needs a fit with a mode: of NormalPrior or Curve, or by method='map'."
        )
    return fit


def require_selection(fit: Fit) -> SelectionFit:
    """The fit, if it chose among terms."""
    require_fit(fit)
    if not isinstance(fit, SelectionFit):
        raise InputError(f"This needs a fit of SpikeSlab, not of {type(fit.model).__name__}.")
    if not fit.model.candidates:
        raise InputError("No term is under selection. Add some to the formula.")
    return fit


def slopes(fit: Fit) -> tuple[str, ...]:
    """The coefficients, without a linear model's intercept."""
    skipped = isinstance(fit.model, LinearModel) and fit.model.design.intercept
    return fit.model.coefficients[int(skipped) :]


def leading(fit: Fit, top: int) -> list[str]:
    """The coefficients that are clearest from zero, or under selection, most probably in.

    Any intercept comes after them, and coefficients that never vary come last.
    """
    require_fit(fit)
    names = fit.model.coefficients
    if isinstance(fit, SelectionFit):
        selection, strength = fit.model.selection, np.ones(len(names))
        strength[selection.columns] = np.repeat(fit.average.inclusion, selection.space.widths)
    else:
        low, middle, high = np.quantile(fit.sample.beta, [0.25, 0.5, 0.75], axis=0)
        strength = np.divide(abs(middle), high - low, out=np.full(len(low), -2.0), where=high > low)
    intercept = slice(len(names) - len(slopes(fit)))
    strength[intercept] = np.minimum(strength[intercept], -1)
    return [names[j] for j in np.argsort(-strength, kind="stable")[: require_count("top", top)]]


def named(fit: Fit, name: str | None) -> str:
    """A checked name of a coefficient or of ``sigma2``; by default, the leading coefficient."""
    require_fit(fit)
    known = [*fit.model.coefficients, *["sigma2"] * (not fit.model.noise_known)]
    if name is not None and name not in known:
        raise InputError(f"The fit has no parameter {name!r}. {suggest(name, known)}")
    return leading(fit, 1)[0] if name is None else name


def draws_of(fit: Fit, name: str) -> Floats:
    """(draws,) One parameter, chain after chain."""
    if name not in fit.model.coefficients:
        return fit.sample.sigma2
    return dense(fit.sample.beta[:, [fit.model.coefficients.index(name)]])[:, 0]


def marginal_of(fit: Fit, posterior: Posterior, name: str) -> Marginal:
    """One parameter's distribution under ``posterior``."""
    names = fit.model.coefficients
    return posterior.marginal(names.index(name)) if name in names else posterior.sigma2
