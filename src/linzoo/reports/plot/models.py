"""Figures of the posterior over models."""

from typing import TYPE_CHECKING

import numpy as np

from linzoo.models.base import require_count
from linzoo.reports.parameters import require_selection
from linzoo.reports.plot.canvas import BLUE, ORANGE, axes, label_axes, legend, named_rows
from linzoo.results import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["inclusion", "model_map", "model_sizes"]


def inclusion(fit: Fit, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
    """The ``top`` inclusion probabilities, with their priors and any Monte Carlo error."""
    every = require_selection(fit).inclusion_table()
    table = every.nlargest(require_count("top", top), "posterior")
    ax, places = named_rows(ax, table.index, len(every)), np.arange(len(table))
    entries: dict[str, object] = {
        "posterior": ax.barh(places, table["posterior"], 0.7, color=BLUE),
        "prior": ax.scatter(
            table["prior"], places, 70, ORANGE, marker="|", zorder=3, clip_on=False
        ),
    }
    if table["mcse"].any():
        entries["±2 Monte Carlo errors"] = ax.errorbar(
            table["posterior"], places, xerr=2 * table["mcse"], fmt="none", color="black"
        )
    ax.set_xlim(0, 1)
    label_axes(ax, "Probability that the term is in the model")
    legend(ax, entries, 3)
    return ax


def model_map(fit: Fit, *, models: int = 30, top: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Which of the ``top`` terms the best ``models`` hold; each is as wide as it is probable."""
    fit = require_selection(fit)
    best = fit.top_models(require_count("models", models))
    terms = fit.inclusion.nlargest(require_count("top", top)).index
    present = np.array([[term in model for model in best["terms"]] for term in terms])
    ax = named_rows(ax, terms, len(fit.inclusion))
    edges = np.append(0, best["probability"].cumsum())
    ax.pcolormesh(
        edges,
        np.arange(len(terms) + 1) - 0.5,
        np.where(present, 0.8, 0.08),
        cmap="Blues",
        vmin=0,
        vmax=1,
        edgecolors="white",
        linewidth=0.4,
    )
    ax.locator_params(axis="x", nbins=5)
    label_axes(ax, f"Cumulative probability, best {len(best)} models")
    return ax


def model_sizes(fit: Fit, *, ax: "Axes | None" = None) -> "Axes":
    """The prior and posterior of the number of selected terms, where the posterior lies."""
    sizes = require_selection(fit).model_sizes
    first, last = np.searchsorted(sizes["posterior"].cumsum(), [1e-4, 1 - 1e-4])
    sizes = sizes.iloc[max(first - 5, 0) : last + 6]
    ax = axes(ax, 3.0)
    bars = ax.bar(sizes.index, sizes["posterior"], color=BLUE)
    (line,) = ax.plot(sizes.index, sizes["prior"], ".-", color=ORANGE, linewidth=1)
    ax.locator_params(axis="x", integer=True)
    label_axes(ax, "Number of selected terms", "Probability")
    legend(ax, {"posterior": bars, "prior": line})
    return ax
