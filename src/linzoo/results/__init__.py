"""Fits: summaries, predictions and the ArviZ tree."""

from linzoo.results.curve_fit import CurveFit
from linzoo.results.fit import Fit
from linzoo.results.mode_fit import ModeFit
from linzoo.results.selection_fit import SelectionFit

__all__ = ["CurveFit", "Fit", "ModeFit", "SelectionFit"]
