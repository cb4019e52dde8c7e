"""A fit as one self-contained HTML file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.parallel import single_blas_thread
from linzoo.errors import InputError
from linzoo.models import Curve
from linzoo.reports import gallery
from linzoo.reports.comparison_page import report_comparison
from linzoo.reports.findings import findings, tensions
from linzoo.reports.observations import shown_rows
from linzoo.reports.parameters import leading, require_fit
from linzoo.reports.plot.responses import MOST_POINTS
from linzoo.reports.rendering import write_page
from linzoo.reports.slices import matching_rows
from linzoo.reports.verdict import judge
from linzoo.results import Fit, ModeFit
from linzoo.workflow.comparison import compare
from linzoo.workflow.files import check_writable

__all__ = ["report"]

_MOST_LISTED, _MOST_CROSSED = 30, 8


@single_blas_thread()
def report(
    fit: Fit | Mapping[str, Fit],
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    data: Any = None,
    prior_odds: Mapping[str, float] | None = None,
) -> Path:
    """Write what a fit found, and whether it can be trusted, as a page that works offline.

    Parameters
    ----------
    fit : Fit, or mapping of name to Fit
        Several fits give a page that compares them.
    title : str, optional
        By default it names the response.
    data : table, optional
        The fitted table, for the figure of the data when a column enters only through a
        transform, such as ``log(x)``.
    prior_odds : mapping of name to number, optional
        For several fits, as in `linzoo.compare`.

    Returns
    -------
    Path
        ``path``. A failure leaves any file that was there as it was.
    """
    check_writable(path)
    if isinstance(fit, Mapping):
        if data is not None:
            raise InputError("A comparison has no figure of the data. Leave out data=.")
        return report_comparison(fit, compare(fit, prior_odds), path, title)
    require_fit(fit)
    if prior_odds is not None:
        raise InputError("prior_odds= is for several fits, as in report({'a': fit, 'b': other}).")
    if data is not None:  # A figure's refusal would only be printed on the page.
        matching_rows(fit.model.design, shown_rows(fit, MOST_POINTS, "Passing data="), data)
    return write_page("report.html", _contents(fit, title, data), path)


def _contents(fit: Fit, title: str | None, data: Any) -> dict[str, Any]:
    model, design, sheet, verdict = fit.model, fit.model.design, fit.sheet(), judge(fit)
    said = fit.notes[1:] if fit.problems else fit.notes  # The verdict states the problems.
    return {
        "title": title or f"Bayesian regression of {design.response}",
        "model": type(model).__name__,
        "fit": fit,
        "design": design,
        "findings": findings(fit),
        "verdict": verdict,
        "notes": [*tensions(fit), *(note for note in said if note not in design.notes)],
        "dropped": _unmentioned_columns(fit),
        "facts": sheet.facts,
        "evidence_caveat": _evidence_caveat(fit),
        "priors": _prior_table(fit),
        "tables": {**sheet.tables, **_mode_tables(fit)},
        "most_listed": _MOST_LISTED,
        "figures": gallery.estimate_figures(fit, data),
        "diagnostics": gallery.diagnostic_figures(fit),
        "checks": gallery.check_figures(fit, verdict.exact),
    }


def _unmentioned_columns(fit: Fit) -> list[tuple[str, str]]:
    """The columns left out that the notes on the data do not name, each with its reason."""
    design = fit.model.design
    notes = " ".join(design.notes)
    return [(name, why) for name, why in design.dropped_columns.items() if repr(name) not in notes]


def _mode_tables(fit: Fit) -> dict[str, pd.DataFrame]:
    """Those that are square, and so are shown only for a few parameters."""
    if not isinstance(fit, ModeFit) or len(fit.model.coefficients) > _MOST_CROSSED:
        return {}
    tables = {
        "Error budget: each source's share of the variance": fit.error_budget(),
        "Correlations at the mode": fit.correlation,
    }
    return {title: table.round(3) + 0.0 for title, table in tables.items() if table.shape[1] > 1}


def _evidence_caveat(fit: Fit) -> str:
    if isinstance(fit.model, Curve):
        return ", by Laplace's approximation"
    if fit.model.improper:
        return ", up to a constant, since a prior is improper"
    automatic = np.any(getattr(fit.model, "automatic", False))
    return ", which depends on the width of the automatic priors" if automatic else ""


def _prior_table(fit: Fit) -> pd.DataFrame | None:
    if not hasattr(fit.model, "prior_table"):
        return None
    # Under these names the mean is printed with enough digits to resolve the sd.
    table = fit.model.prior_table().rename(columns={"prior_mean": "mean", "prior_sd": "sd"})
    if (table["prior"] == "flat").all():
        return None
    return table[table.index.isin(leading(fit, _MOST_LISTED))]
