"""Figures for priors that act as measurements: pulls, the error budget and the ridge path."""

from typing import TYPE_CHECKING, Any

from linzoo.errors import InputError
from linzoo.models.base import require_count
from linzoo.reports.parameters import leading, require_mode
from linzoo.reports.plot.canvas import (
    BLUE,
    GREY,
    PALETTE,
    axes,
    label_axes,
    legend,
    named_rows,
    short,
)
from linzoo.results import Fit
from linzoo.workflow.ridge import RidgePath

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["error_budget", "pulls", "ridge_path"]

_MOST_SOURCES = 5


def pulls(fit: Fit, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
    """How far the fit moves each parameter from its prior mean, in prior sds; the largest."""
    every = require_mode(fit).pulls
    if every.empty:
        raise InputError("No parameter has a prior to be pulled from. Give priors=.")
    shown = every[every.abs().nlargest(require_count("top", top)).index]
    ax = named_rows(ax, shown.index, len(every))
    ax.axvspan(-2, 2, color="0.93", linewidth=0)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.barh(range(len(shown)), shown, 0.5, color=BLUE)
    reach = max(3, 1.1 * shown.abs().max())
    ax.set_xlim(-reach, reach)
    label_axes(ax, "(mode - prior mean) / prior sd")
    return ax


def error_budget(fit: Fit, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
    """The share of each parameter's variance that comes from the data and from each prior."""
    every = require_mode(fit).error_budget()
    table = every[every.index.isin(leading(fit, top))]
    priors = table.drop(columns="data")
    if priors.shape[1] > _MOST_SOURCES:
        minor = priors.columns.drop(priors.max().nlargest(_MOST_SOURCES - 1).index)
        table = table.drop(columns=minor).assign(**{"other priors": priors[minor].sum(axis=1)})
    ax, left, entries = (
        named_rows(ax, table.index, len(every), 0.3),
        table.cumsum(axis=1) - table,
        {},
    )
    for source, colour in zip(table.columns, PALETTE, strict=False):
        bars = ax.barh(range(len(table)), table[source], 0.7, left[source], color=colour)
        entries[short(source)] = bars
    ax.set_xlim(0, 1)
    label_axes(ax, "Share of the variance")
    legend(ax, entries)
    return ax


def ridge_path(path: RidgePath, ax: "Axes | None" = None, *, top: int = 7) -> "Axes":
    """The estimates against lambda, with that of greatest evidence marked.

    ``path`` is from `linzoo.ridge_path`. So that units do not matter, each estimate that has a
    prior is shown as its distance from the prior mean, over its largest sd on the path. The ``top``
    that move most are named (at most eight), and the rest are grey.
    """
    if not isinstance(path, RidgePath):
        raise InputError(f"This needs the result of ridge_path(), not a {type(path).__name__}.")
    prior = path.best.prior
    scaled = ((path.estimate - prior.mean) / path.sd.max()).loc[:, prior.measured]
    moved = (scaled.max() - scaled.min()).nlargest(min(require_count("top", top), len(PALETTE)))
    ax = axes(ax, 4.0)
    ax.plot(scaled.index, scaled.drop(columns=moved.index).to_numpy(), color="0.85", linewidth=0.7)
    entries: dict[str, Any] = {
        short(name, 14): ax.plot(scaled[name], color=colour)[0]
        for name, colour in zip(moved.index, PALETTE, strict=False)
    }
    entries["best evidence"] = ax.axvline(path.best_lambda, color=GREY, linestyle="--")
    ax.set_xscale("log")
    label_axes(ax, f"lambda: {path.meaning}", "(estimate - prior mean) / largest sd")
    legend(ax, entries, 3)
    return ax
