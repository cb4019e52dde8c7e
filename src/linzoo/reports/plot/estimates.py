"""Many estimates side by side, a row for each."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from linzoo.errors import InputError
from linzoo.models import ols
from linzoo.models.base import require_count
from linzoo.models.linear import LinearModel
from linzoo.reports.parameters import leading, slopes
from linzoo.reports.plot.canvas import BLUE, GREY, ORANGE, label_axes, legend, named_rows, short
from linzoo.results import Fit
from linzoo.workflow import Sensitivity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["forest", "sensitivity"]


def forest(
    fit: Fit, *, top: int = 20, prob: float = 0.95, scaled: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """The ``top`` coefficients' means and intervals, with least squares beside them if it exists.

    If ``scaled``, each slope is multiplied by its column's sd, which gives all of them the
    response's units. The intercept is left out unless it is alone.
    """
    chosen, every = set(leading(fit, top)), slopes(fit) or fit.model.coefficients
    names = [name for name in every if name in chosen]
    scaled = scaled and isinstance(fit.model, LinearModel) and bool(slopes(fit))
    units = _column_sds(fit)[names] if scaled else 1.0
    tables = {"posterior": fit.summary(prob), "least squares": _least_squares(fit, prob)}
    found = {label: table for label, table in tables.items() if table is not None}
    ax, entries = named_rows(ax, names, len(every), 0.27), {}
    for i, (label, table) in enumerate(found.items()):
        rows = table.loc[names, ["mean", "lower", "upper"]].mul(units, axis=0)
        places = np.arange(len(names)) + 0.3 * (i - (len(found) - 1) / 2)
        entries[f"{label}, {100 * prob:g}%"] = _intervals(ax, places, rows, (BLUE, ORANGE)[i])
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    design = fit.model.design
    step = "one sd" if design.intercept else "one root mean square"
    effect = f"Change in {short(design.response)} for {step} of a column"
    label_axes(ax, effect if scaled else "Coefficient")
    legend(ax, entries)
    return ax


def _column_sds(fit: Fit) -> pd.Series:
    """Weighted, and about zero where there is no intercept to take up the mean."""
    design = fit.model.design
    lengths, rows = design.reduction.lengths[:-1], design.stored_rows
    total = design.n if rows is None or rows.weights is None else rows.weights.sum()
    return pd.Series(lengths / (lengths[0] if design.intercept else np.sqrt(total)), design.names)


def _least_squares(fit: Fit, prob: float) -> pd.DataFrame | None:
    if not isinstance(fit.model, LinearModel):
        return None
    try:
        solution = ols(fit.model.design).solution
    except InputError:  # Too few rows, or dependent columns.
        return None
    mean, reach = solution.estimate, special.stdtrit(solution.df, (1 + prob) / 2) * solution.se
    columns = {"mean": mean, "lower": mean - reach, "upper": mean + reach}
    return pd.DataFrame(columns, fit.model.design.names)


def _intervals(ax: "Axes", places: Any, rows: pd.DataFrame, colour: Any) -> Any:
    # Not errorbar, since under selection a mean can lie outside its interval.
    if "lower" in rows:
        ax.hlines(places, rows["lower"], rows["upper"], colors=[colour], linewidth=1.4)
    ax.locator_params(axis="x", nbins=6)
    return ax.plot(rows["mean"], places, "o", color=colour, markersize=4)[0]


def sensitivity(result: Sensitivity, ax: "Axes | None" = None, *, top: int = 12) -> "Axes":
    """How the conclusions move with a prior option: the ``top`` rows that move most.

    ``result`` is from `linzoo.sensitivity`. Several coefficients have no unit in common, so each
    is shown as a shift from the first setting, in half-widths of its interval there.
    """
    from matplotlib import colormaps

    if not isinstance(result, Sensitivity):
        raise InputError(f"This needs the result of sensitivity(), not a {type(result).__name__}.")
    parts, quantity = _comparable(result)
    moved = parts["mean"].max() - parts["mean"].min()
    chosen = set(moved.nlargest(require_count("top", top)).index)
    names, settings = [name for name in moved.index if name in chosen], result.table.index
    ax, entries = named_rows(ax, names, len(moved), 0.14 + 0.06 * len(settings)), {}
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(settings)))
    for i, setting in enumerate(settings):
        rows = pd.DataFrame({part: table.iloc[i][names] for part, table in parts.items()})
        places = np.arange(len(names)) + 0.7 * ((i + 0.5) / len(settings) - 0.5)
        entries[f"{result.option} = {short(setting)}"] = _intervals(ax, places, rows, colours[i])
    ax.hlines(np.arange(1, len(names)) - 0.5, 0, 1, "0.9", transform=ax.get_yaxis_transform())
    if "probability" in result.quantity:
        ax.set_xlim(-0.03, 1.03)
    label_axes(ax, quantity[0].upper() + quantity[1:])
    legend(ax, entries, 2 if max(map(len, entries)) <= 24 else 1)
    return ax


def _comparable(result: Sensitivity) -> tuple[dict[str, pd.DataFrame], str]:
    """The result's tables on one scale, and the name of that scale."""
    if result.lower is None or result.upper is None:
        return {"mean": result.table}, result.quantity
    parts = {"mean": result.table, "lower": result.lower, "upper": result.upper}
    if result.table.shape[1] == 1:
        return parts, result.quantity
    origin, unit = result.table.iloc[0], (result.upper - result.lower).iloc[0] / 2
    unit = unit.where(unit > 0, (result.upper.max() - result.lower.min()) / 2).replace(0, 1)
    scale = f"shift in the {result.quantity} from the first setting, in half-widths of its interval"
    return {part: (table - origin) / unit for part, table in parts.items()}, scale
