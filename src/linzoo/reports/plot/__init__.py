"""Figures of a fit.

Our own take ``ax=`` and return the axes. ArviZ's lay out their own panels, and return the figure.
"""

from linzoo.reports.plot.comparisons import comparison
from linzoo.reports.plot.densities import against_exact, prior_posterior, spike_and_slab
from linzoo.reports.plot.diagnostics import loo_pit, predictive_check, rank, trace
from linzoo.reports.plot.estimates import forest, sensitivity
from linzoo.reports.plot.measurements import error_budget, pulls, ridge_path
from linzoo.reports.plot.models import inclusion, model_map, model_sizes
from linzoo.reports.plot.responses import bands, residuals

__all__ = [
    "against_exact",
    "bands",
    "comparison",
    "error_budget",
    "forest",
    "inclusion",
    "loo_pit",
    "model_map",
    "model_sizes",
    "predictive_check",
    "prior_posterior",
    "pulls",
    "rank",
    "residuals",
    "ridge_path",
    "sensitivity",
    "spike_and_slab",
    "trace",
]
