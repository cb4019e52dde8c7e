"""A fit as one self-contained HTML file."""

import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from linzoo.analytic.parallel import single_blas_thread
from linzoo.reports import gallery
from linzoo.reports.findings import count, findings
from linzoo.reports.parameters import leading, require_fit
from linzoo.reports.verdict import judge
from linzoo.results import Fit
from linzoo.results.printing import readable
from linzoo.workflow.files import atomic_write, check_writable

__all__ = ["report"]

_MOST_LISTED = 30
_PACKAGES = ("linzoo", "numpy", "scipy", "numba", "pandas", "pymc", "nutpie", "arviz", "matplotlib")


@single_blas_thread()
def report(
    fit: Fit, path: str | os.PathLike[str], *, title: str | None = None, data: Any = None
) -> Path:
    """Write what a fit found, and whether it can be trusted, as a page that works offline.

    Parameters
    ----------
    title : str, optional
        By default it names the response.
    data : table, optional
        The fitted table, for the figure of the data when a column enters only through a
        transform, such as ``log(x)``.

    Returns
    -------
    Path
        ``path``. A failure leaves any file that was there as it was.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    require_fit(fit)
    check_writable(path)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"readable": readable, "count": count}
    page = environment.get_template("report.html").render(_contents(fit, title, data))
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _contents(fit: Fit, title: str | None, data: Any) -> dict[str, Any]:
    model, design, sheet, verdict = fit.model, fit.model.design, fit.sheet(), judge(fit)
    return {
        "title": title or f"Bayesian regression of {design.response}",
        "model": type(model).__name__,
        "fit": fit,
        "design": design,
        "findings": findings(fit),
        "verdict": verdict,
        "notes": [*model.notes, *fit.remarks],
        "facts": sheet.facts,
        "priors": _prior_table(fit),
        "tables": sheet.tables,
        "most_listed": _MOST_LISTED,
        "figures": gallery.estimate_figures(fit, data),
        "diagnostics": gallery.diagnostic_figures(fit),
        "checks": gallery.check_figures(fit, verdict.exact),
        "versions": {"Python": platform.python_version()}
        | {name: metadata.version(name) for name in _PACKAGES},
    }


def _prior_table(fit: Fit) -> pd.DataFrame | None:
    if not hasattr(fit.model, "prior_table"):
        return None
    table = fit.model.prior_table()
    return table[table.index.isin(leading(fit, _MOST_LISTED))]
