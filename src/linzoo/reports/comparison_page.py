"""The report on several fits: which predicts best, and which is most probable."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from linzoo.reports.findings import count, listed
from linzoo.reports.gallery import comparison_figures
from linzoo.reports.rendering import write_page
from linzoo.results import Fit
from linzoo.workflow.comparison import comparison_sheet

__all__ = ["report_comparison"]


def report_comparison(
    fits: Mapping[str, Fit],
    table: pd.DataFrame,
    path: str | os.PathLike[str],
    title: str | None = None,
) -> Path:
    """``table`` is what `linzoo.compare` made of ``fits``."""
    design = next(iter(fits.values())).model.design
    opening = f"These {len(fits):,} fits are of the same {count(design.n, 'row')}."
    contents = {
        "title": title or f"Comparison of models of {design.response}",
        "findings": [opening, *_prediction(table), *_evidence(table)],
        "sheet": comparison_sheet(table),
        "figures": comparison_figures(table),
        "fits": {name: fits[name] for name in table.index},
    }
    return write_page("comparison.html", contents, path)


def _names(index: pd.Index) -> str:
    return listed([f"“{name}”" for name in index])


def _prediction(table: pd.DataFrame) -> list[str]:
    scored = table.dropna(subset="elpd")
    if len(scored) < 2:
        return ["They cannot be ranked by how well they predict."]
    rest = scored[1:]
    # Under four, the difference's standard error is itself unreliable (Sivula et al. 2020).
    close = rest.index[-rest["elpd_diff"] < np.maximum(2 * rest["dse"], 4)]
    among = "" if len(scored) == len(table) else f"Of the {len(scored):,} that can be scored, "
    best = f"{among}{_names(scored.index[:1])} is the best at predicting a row that is left out"
    if close.empty:
        return [f"{best}, and its lead is clear."]
    return [f"{best}, but its lead over {_names(close)} is too small to rely on."]


def _evidence(table: pd.DataFrame) -> list[str]:
    ranked = table["probability"].dropna().sort_values(ascending=False, kind="stable")
    if ranked.empty:
        return []
    top = "above 0.99" if ranked.iloc[0] > 0.99 else f"{ranked.iloc[0]:.2f}"
    return [
        f"If one of these models is true, {_names(ranked.index[:1])} is the most probable, with "
        f"probability {top}."
    ]
