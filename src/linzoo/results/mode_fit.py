"""A fit that also has a mode, with its covariance and chi-square."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.marginals import IntervalKind
from linzoo.analytic.penalised import ChiSquare, Mode
from linzoo.results.fit import Fit

__all__ = ["ModeFit"]


@dataclass(eq=False, repr=False, kw_only=True)
class ModeFit(Fit):
    """Under ``method="map"`` the summary's mean and sd are the mode and its standard errors."""

    point: Mode

    @property
    def mode(self) -> pd.Series:
        """The coefficients that minimise the chi-square."""
        return pd.Series(self.point.mode, list(self.model.coefficients), name="mode")

    @property
    def covariance(self) -> pd.DataFrame:
        """The inverse curvature at the mode, the priors' part included."""
        names = list(self.model.coefficients)
        return pd.DataFrame(self.point.covariance, names, names)

    @property
    def chi2(self) -> ChiSquare:
        """The chi-square at the mode, split into ``.data`` and ``.prior``."""
        return self.point.chi2

    def _columns(self, prob: float, interval: IntervalKind) -> dict[str, Floats]:
        columns = super()._columns(prob, interval)
        if self.method == "map":
            columns["mean"] = np.append(self.point.mode, self.point.sigma2)
            columns["sd"][:-1] = np.linalg.norm(self.point.root, axis=1)
        return columns
