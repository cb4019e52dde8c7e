"""One parameter's distribution: beside its prior, as a spike and slab, or under its draws."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from linzoo.analytic.arrays import Floats
from linzoo.analytic.marginals import Marginal, Point, SpikeAndSlab
from linzoo.errors import InputError
from linzoo.reports.exact_check import exact_twin
from linzoo.reports.marginal_priors import prior_of
from linzoo.reports.parameters import draws_of, marginal_of, named, require_selection
from linzoo.reports.plot.canvas import BLUE, ORANGE, axes, label_axes, legend, short
from linzoo.results import Fit, SelectionFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["against_exact", "prior_posterior", "spike_and_slab"]

_LEAST_DRAWS = 20
_TAILS = (0.001, 0.999)


class _Outline(NamedTuple):
    """A density given inclusion, and the probability of inclusion."""

    x: Floats
    density: Floats
    inclusion: float


def _from_formula(marginal: Marginal, name: str) -> _Outline:
    if isinstance(marginal, Point):
        raise InputError(f"{name!r} is always {marginal.value:g}. Choose a parameter that varies.")
    if isinstance(marginal, SpikeAndSlab):
        return _from_formula(marginal.slab, name)._replace(inclusion=marginal.inclusion)
    x = np.linspace(*_window(marginal.quantile([_TAILS[0], 0.25, 0.75, _TAILS[1]])), 160)
    return _Outline(x, marginal.pdf(x), 1.0)


def _window(quantiles: Floats) -> tuple[float, float]:
    """From the outer quantiles, unless heavy tails would then squeeze the body to a line."""
    low, first, third, high = quantiles
    return max(low, first - 6 * (third - first)), min(high, third + 6 * (third - first))


def _from_draws(fit: Fit, name: str, draws: Floats) -> _Outline:
    kept = draws[draws != 0] if isinstance(fit, SelectionFit) else draws
    if len(kept) < _LEAST_DRAWS or np.ptp(kept) == 0:
        raise InputError(
            f"{name!r} varies in fewer than {_LEAST_DRAWS} draws, too few for a density. Choose "
            "another parameter, or fit with more draws."
        )
    low, high = _window(np.quantile(kept, [_TAILS[0], 0.25, 0.75, _TAILS[1]]))
    counts, edges = np.histogram(kept, int(min(np.sqrt(len(kept)), 40)), (low, high))
    density = counts / len(kept) / np.diff(edges)
    return _Outline(np.repeat(edges, 2), np.pad(np.repeat(density, 2), 1), len(kept) / len(draws))


def _posterior(fit: Fit, name: str) -> _Outline:
    if fit.formulas is None:
        return _from_draws(fit, name, draws_of(fit, name))
    return _from_formula(marginal_of(fit, fit.formulas, name), name)


def _fill(ax: "Axes", outline: _Outline) -> Any:
    return ax.fill_between(outline.x, outline.density, color=BLUE, alpha=0.45, linewidth=0)


def _finish(ax: "Axes", name: str, entries: dict[str, Any], height: str = "Density") -> "Axes":
    ax.set_ylim(bottom=0)
    ax.locator_params(nbins=4)
    ax.ticklabel_format(scilimits=(-3, 5))
    if height == "Density":
        ax.set_yticks([])
    label_axes(ax, short(name, 20), height)
    legend(ax, entries, 1)
    return ax


def prior_posterior(fit: Fit, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """The prior and posterior densities of a coefficient, or of ``"sigma2"``.

    A g-prior is drawn at the estimated g and sigma2, and a flat prior is refused. Under selection
    both densities are given that the coefficient is in the model.
    """
    name = named(fit, name)
    prior, posterior = prior_of(fit, name), _posterior(fit, name)
    own, width = _from_formula(prior.marginal, name).x, np.ptp(posterior.x)
    # All of a much wider prior would leave no room to see the posterior.
    around = np.linspace(posterior.x[0] - width / 2, posterior.x[-1] + width / 2, 160)
    x = np.union1d(own, posterior.x) if np.ptp(own) < 10 * width else around
    x = x[x > 0] if name not in fit.model.coefficients else x
    ax = axes(ax, 3.0)
    entries = {
        "posterior" + ", if included" * (posterior.inclusion < 1): _fill(ax, posterior),
        prior.label: ax.plot(x, prior.marginal.pdf(x), color=ORANGE)[0],
    }
    return _finish(ax, name, entries)


def spike_and_slab(fit: Fit, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """A coefficient's probability of being zero, and its distribution otherwise.

    The slab is scaled so that its peak is the inclusion probability.
    """
    selection, name = require_selection(fit), named(fit, name)
    slab, design = _posterior(fit, name), fit.model.design
    owners = (
        t.name for t in design.terms if name in design.names[t.columns.start : t.columns.stop]
    )
    inclusion = float(selection.inclusion.get(next(owners, None), 1.0))
    ax = axes(ax, 3.0)
    spike = ax.plot([0, 0], [0, 1 - inclusion], "-o", color=ORANGE, markevery=[1], clip_on=False)
    scaled = slab._replace(density=slab.density * inclusion / slab.density.max())
    entries = {
        f"in the model: {inclusion:.3f}": _fill(ax, scaled),
        f"exactly zero: {1 - inclusion:.3f}": spike[0],
    }
    ax.set_ylim(0, 1.04)
    return _finish(ax, name, entries, "Probability")


def against_exact(
    fit: Fit,
    name: str | None = None,
    *,
    draws: Any = None,
    exact: Fit | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A histogram of the fit's draws of one parameter, under its exact density.

    ``draws`` may be anyone's draws of that parameter instead. ``exact`` is the model's exact fit,
    which is otherwise made here if that is quick.
    """
    name = named(fit, name)
    posterior = (exact or exact_twin(fit)).exact
    if posterior is None:
        raise InputError(
            "The exact fit has no densities of coefficients, only inclusion probabilities. Check "
            "those with validate(), or use fewer terms."
        )
    values = draws_of(fit, name) if draws is None else np.asarray(draws, dtype=float).ravel()
    if not np.isfinite(values).all():
        raise InputError(f"The draws of {name!r} must be finite.")
    truth = _from_formula(marginal_of(fit, posterior, name), name)
    found, ax = _from_draws(fit, name, values), axes(ax, 3.0)
    labels = [f"{len(values):,} draws", "exact"]
    if min(truth.inclusion, found.inclusion) < 0.9995:
        labels = [
            f"draws, {found.inclusion:.1%} not zero",
            f"exact, {truth.inclusion:.1%} not zero",
        ]
    artists = _fill(ax, found), ax.plot(truth.x, truth.density, color=ORANGE)[0]
    return _finish(ax, name, dict(zip(labels, artists, strict=True)))
