"""The data beside what the fit expects of them: bands and residuals."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linzoo.data import Design, Rows
from linzoo.data.cells import level_name
from linzoo.models.base import require_count
from linzoo.reports.observations import fitted, noise_sd, shown_rows
from linzoo.reports.parameters import require_fit
from linzoo.reports.plot.canvas import BLUE, GREY, PALETTE, axes, label_axes, legend, plain, short
from linzoo.reports.slices import slice_along
from linzoo.results import Fit
from linzoo.results.summaries import check_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["MOST_POINTS", "bands", "residuals"]

MOST_POINTS = 2000
"""Beyond this many rows, a figure shows a random sample of them."""


def bands(
    fit: Fit,
    x: str | None = None,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    data: Any = None,
    prob: float = 0.95,
    lines: int = 0,
    ax: "Axes | None" = None,
) -> "Axes":
    """The data against one column, with equal-tailed bands for the mean and a new response.

    Other columns are held at their median or commonest level. Each point is then moved by what
    the fit expects of that change, so that it keeps its residual.

    Parameters
    ----------
    x : str, optional
        By default, the column of the leading coefficient.
    by : str, optional
        A column with a few values, each of which gets its own bands. By default the second of two
        columns, if it has at most three values.
    at : mapping, optional
        Other values at which to hold columns.
    data : table, optional
        The fitted table. Needed if a column enters only through a transform, such as ``log(x)``.
    lines : int
        The number of single draws of the mean function to add.
    """
    require_fit(fit)
    check_interval(prob, "hdi")
    require_count("lines", lines, 0)
    design, rows = fit.model.design, shown_rows(fit, MOST_POINTS, "A plot of bands")
    x, by, held, y = slice_along(fit, rows, x, by, at or {}, data)
    ax = axes(ax, 3.7)
    entries: dict[str, Any] = {}
    groups = [(None, held)] if by is None else held.groupby(by)
    for i, (value, group) in enumerate(groups):
        shift = 0.15 * (i - (len(groups) - 1) / 2)
        grid, places, points = _grid(design, group, x, shift)
        drawn = _draw_bands(
            ax, fit, rows, grid, places, prob, PALETTE[i], x in design.encoder.levels
        )
        _draw_lines(ax, fit, grid, places, lines, PALETTE[i])
        _draw_errors(ax, fit, rows, points, y[group.index], PALETTE[i])
        dots = ax.scatter(points, y[group.index], color=PALETTE[i], **_dots(len(y)))
        entries |= {f"{short(by, 16)} = {short(_shown(value), 14)}": dots} if by else {}
        entries = (drawn if i == 0 else {}) | entries
    if x in design.encoder.levels:
        _name_levels(ax, design.encoder.levels[x])
    adjusted = ", other columns held" * (held.shape[1] > 1 + (by is not None))
    label_axes(ax, short(x, 32) + _sampled(design, rows), short(design.response) + adjusted)
    legend(ax, entries, 2 if rows.weights is None else 1)
    return ax


def _grid(
    design: Design, group: pd.DataFrame, x: str, shift: float
) -> tuple[pd.DataFrame, Any, Any]:
    """Rows to predict for, their places along the axis, and the places of the group's points."""
    levels = design.encoder.levels.get(x)
    values = np.linspace(group[x].min(), group[x].max(), 80) if levels is None else levels
    grid = group.iloc[[0] * len(values)].assign(**{x: values})
    if levels is None:
        return grid, values, group[x]
    jitter = np.random.default_rng(0).uniform(-0.06, 0.06, len(group))
    codes = pd.Index(levels).get_indexer(group[x].map(level_name))
    return grid, np.arange(len(levels)) + shift, codes + shift + jitter


def _draw_bands(
    ax: "Axes", fit: Fit, rows: Rows, grid: Any, x: Any, prob: float, colour: str, discrete: bool
) -> dict[str, Any]:
    noise: dict[str, Any] = {}
    whose = "a new response"
    if rows.weights is not None:
        noise = {"weights": float(np.median(rows.weights))}
        noise |= {"sigma": 1.0} if fit.model.design.sigma_from else {}
        whose += f" of median {'error' if fit.model.design.sigma_from else 'weight'}"
    # Equal tails, since the ends of a shortest interval of draws jitter from row to row.
    mean = fit.predict(grid, "mean", prob, "eti")
    response = fit.predict(grid, "response", prob, "eti", **noise)
    ax.plot(x, mean["mean"], "_" if discrete else "-", color=colour, markersize=14)
    entries = {}
    for label, band, alpha in (("the mean", mean, 0.35), (whose, response, 0.12)):
        style: dict[str, Any] = {"color": colour, "alpha": alpha, "linewidth": 0}
        low, high = band["lower"], band["upper"]
        entries[f"{100 * prob:g}% for {label}"] = (
            ax.bar(x, high - low, 0.15, low, **style)
            if discrete
            else ax.fill_between(x, low, high, **style)
        )
    ax.use_sticky_edges = False
    return entries


def _draw_errors(ax: "Axes", fit: Fit, rows: Rows, x: Any, y: pd.Series, colour: str) -> None:
    """Each point's known error, where there are few enough to tell apart."""
    if fit.model.design.sigma_from and rows.weights is not None and len(rows.y) <= 100:
        errors = noise_sd(fit) / np.sqrt(rows.weights[y.index])
        ax.errorbar(x, y, errors, fmt="none", color=colour, linewidth=0.7)


def _draw_lines(ax: "Axes", fit: Fit, grid: pd.DataFrame, x: Any, lines: int, colour: str) -> None:
    if lines:
        size = fit.chains * fit.draws
        beta = fit.sample.beta[np.linspace(0, size - 1, min(lines, size)).astype(int)]
        values = fit.mean_draws(fit.model.design.encoder.matrix(grid), beta)
        ax.plot(x, values, color=colour, linewidth=0.4, alpha=0.5)


def _name_levels(ax: "Axes", levels: tuple[str, ...]) -> None:
    names = [plain(short(level, 16)) for level in levels]
    crowded = len(names) * max(map(len, names)) > 45
    ax.set_xticks(range(len(names)), names, rotation=90 if crowded else 0)
    ax.set_xlim(-0.5, len(names) - 0.5)


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _dots(count: int) -> dict[str, Any]:
    size, alpha = (18, 0.9) if count <= 100 else (7, 0.55)
    return {"s": size, "alpha": alpha, "linewidths": 0, "zorder": 3}


def _sampled(design: Design, rows: Rows) -> str:
    return f"\n(a random {len(rows.y):,} of {design.n:,} rows)" * (len(rows.y) < design.n)


def residuals(fit: Fit, *, ax: "Axes | None" = None) -> "Axes":
    """Residuals, in units of each row's noise sd, against the fitted values.

    Where every row has the same fitted value, they are in the order of the rows.
    """
    require_fit(fit)
    design, rows = fit.model.design, shown_rows(fit, MOST_POINTS, "A plot of residuals")
    mean = fitted(fit, rows.X)
    scaled = (
        (rows.y - mean) * np.sqrt(1.0 if rows.weights is None else rows.weights) / noise_sd(fit)
    )
    ax, varies = axes(ax), np.ptp(mean) > 0
    ax.axhline(0, color=GREY, linewidth=0.8)
    for level in (-2, 2):
        ax.axhline(level, color=GREY, linewidth=0.8, linestyle=":")
    ax.scatter(mean if varies else np.arange(len(mean)) + 1, scaled, color=BLUE, **_dots(len(mean)))
    across = f"Fitted {short(design.response)}" if varies else "Row"
    label_axes(ax, across + _sampled(design, rows), "Residual / noise sd")
    return ax
