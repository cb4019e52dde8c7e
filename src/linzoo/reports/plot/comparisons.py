"""Fits side by side."""

from typing import TYPE_CHECKING

import pandas as pd

from linzoo.errors import InputError
from linzoo.models.base import require_count
from linzoo.reports.plot.canvas import BLUE, GREY, label_axes, named_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["comparison"]


def comparison(table: pd.DataFrame, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Each fit's elpd less the best, with two standard errors; from `linzoo.compare`'s table."""
    if not isinstance(table, pd.DataFrame) or not {"elpd_diff", "dse"} <= set(table.columns):
        raise InputError(f"This needs the result of compare(), not a {type(table).__name__}.")
    scored = table.dropna(subset="elpd_diff")
    if len(scored) < 2:
        raise InputError("Fewer than two of the fits have an elpd.")
    shown = scored[: require_count("top", top)]
    ax = named_rows(ax, list(shown.index), len(scored), 0.3)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.errorbar(shown["elpd_diff"], range(len(shown)), xerr=2 * shown["dse"], fmt="o", color=BLUE)
    label_axes(ax, "elpd less the best")
    return ax
