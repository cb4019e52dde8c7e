"""A fit that also has a mode, with its covariance, chi-square and error budget."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from linzoo.analytic.arrays import Floats
from linzoo.analytic.marginals import IntervalKind
from linzoo.analytic.penalised import ChiSquare, Mode
from linzoo.analytic.prior_rows import PriorRows
from linzoo.results.fit import Fit
from linzoo.results.printing import Sheet

__all__ = ["GoodnessOfFit", "ModeFit"]


# An index of text takes as long to build as several steps of a small curve's fit.
_index = lru_cache(maxsize=8)(pd.Index)


class GoodnessOfFit(NamedTuple):
    """The total ``chi2`` on ``dof`` degrees of freedom, and the chance of a larger one."""

    chi2: float
    dof: int
    p_value: float


@dataclass(eq=False, repr=False, kw_only=True)
class ModeFit(Fit):
    """Under ``method="map"`` the summary's mean and sd are the mode and its standard errors.

    ``prior`` is in the coefficients' units, at the ``point``'s sigma2 if it scales with that.
    """

    point: Mode
    prior: PriorRows

    @property
    def _names(self) -> pd.Index:
        return _index(self.model.coefficients).view()

    @property
    def mode(self) -> pd.Series:
        """The coefficients that minimise the chi-square."""
        return pd.Series(self.point.mode, self._names, name="mode")

    @property
    def covariance(self) -> pd.DataFrame:
        """The inverse curvature at the mode, the priors' part included."""
        return pd.DataFrame(self.point.covariance, self._names, self._names)

    @property
    def correlation(self) -> pd.DataFrame:
        """The correlations of `covariance`, among the coefficients that are not fixed."""
        free = self.prior.sd > 0
        unit = self.point.root[free] / np.linalg.norm(self.point.root[free], axis=1)[:, None]
        return pd.DataFrame(np.clip(unit @ unit.T, -1, 1), self._names[free], self._names[free])

    @property
    def chi2(self) -> ChiSquare:
        """The chi-square at the mode, split into ``.data`` and ``.prior``."""
        return self.point.chi2

    @property
    def pulls(self) -> pd.Series:
        """(mode - prior mean) / prior sd, for each coefficient that has a prior."""
        prior, measured = self.prior, self.prior.measured
        pulls = (self.point.mode - prior.mean)[measured] / prior.sd[measured]
        return pd.Series(pulls, self._names[measured], name="pull")

    @property
    def goodness_of_fit(self) -> GoodnessOfFit | None:
        """The chi-square test, in which each prior counts as a row.

        None if sigma is unknown, since estimating it leaves the chi-square nothing to say.
        """
        if not self.model.noise_known:
            return None
        chi2, dof = self.chi2.total, self.n_obs - int(np.isinf(self.prior.sd).sum())
        return GoodnessOfFit(chi2, dof, float(special.chdtrc(dof, chi2)) if dof else np.nan)

    def error_budget(self) -> pd.DataFrame:
        """The share of each coefficient's variance that comes from the data and from each prior.

        The mode moves linearly with each measurement, so their variances add, and each row sums to
        one. Priors that are correlated with each other share a column.
        """
        from scipy.sparse.csgraph import connected_components

        prior, free = self.prior, self.prior.sd > 0
        root, measured = self.point.root[free], self._names[prior.measured]
        shares = (root @ (prior.root @ self.point.root).T) ** 2 / (root**2).sum(axis=1)[:, None]
        count, groups = connected_components(prior.root[:, prior.measured] != 0, directed=False)
        budget = {"data": np.maximum(1 - shares.sum(axis=1), 0)}
        for chosen in (groups == group for group in range(count)):
            budget[f"prior on {', '.join(measured[chosen])}"] = shares[:, chosen].sum(axis=1)
        return pd.DataFrame(budget, self._names[free])

    def _columns(self, prob: float, interval: IntervalKind) -> dict[str, Floats]:
        columns = super()._columns(prob, interval)
        if self.method == "map":
            columns["mean"] = np.append(self.point.mode, self.point.sigma2)
            columns["sd"][:-1] = np.linalg.norm(self.point.root, axis=1)
        return columns

    def _chi2_line(self) -> str:
        chi2, test, pulls = self.chi2, self.goodness_of_fit, self.pulls
        line = f"{chi2.total:.4g}"
        if len(pulls):
            line += f" ({chi2.data:.4g} data + {chi2.prior:.4g} priors)"
        if test is None:
            return f"{line}, at the estimated sigma = {self.point.sigma2**0.5:.4g}"
        line += f" on {test.dof:,} degrees of freedom"
        return f"{line}, p = {test.p_value:.2g}" if test.dof else line

    def sheet(self, prob: float = 0.95, interval: IntervalKind = "hdi") -> Sheet:
        """What printing shows."""
        sheet, pulls = super().sheet(prob, interval), self.pulls
        facts = {**sheet.facts, "chi-square": self._chi2_line()}
        if len(pulls):
            largest = pulls[pulls.abs().nlargest(6).index]
            label = "pulls" if len(largest) == len(pulls) else "largest pulls"
            facts[label] = ", ".join(f"{name} {pull:+.2f}" for name, pull in largest.items())
        return sheet._replace(facts=facts)
