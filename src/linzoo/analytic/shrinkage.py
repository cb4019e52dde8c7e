"""The evidence for a g-prior model, and its posterior for g, from its size and fit alone.

Here k is the number of g-prior columns and ``unexplained`` is 1 - R^2. Sums of squares are in
units of the total sum of squares that the flat-prior columns leave (Liang et al. 2008).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from linzoo.analytic.arrays import Floats
from linzoo.analytic.quadrature import draw_on_grid, grid_step, normalise
from linzoo.priors import EmpiricalBayes, GRule, HyperG, HyperGN, Robust, ZellnerSiow

__all__ = ["LEAST_G", "GDensity", "GNodes", "Shrinkage"]

LEAST_G = 1e-14
"""Stands in for an empirical-Bayes g of 0, at which the coefficients would have no density."""


class GDensity(NamedTuple):
    """p(g) proportional to (g + shift)^-power exp(-rate / g) above ``lower``: every mixture."""

    shift: float
    power: float
    rate: float = 0.0
    lower: float = 0.0

    def log_density(self, g: Floats) -> Floats:
        shape = self.power - 1
        if self.rate > 0:
            log_constant = shape * np.log(self.rate) - special.gammaln(shape)
        else:
            log_constant = np.log(shape) + shape * np.log(self.lower + self.shift)
        return log_constant - self.power * np.log(g + self.shift) - self.rate / g


class GNodes(NamedTuple):
    """Quadrature over g for several models: ``weights`` and ``g`` are (models, nodes)."""

    weights: Floats
    g: Floats
    log_evidence: Floats


@dataclass(frozen=True)
class Shrinkage:
    """The priors on g and sigma2, for n rows of which ``flat`` go to flat-prior columns.

    ``sigma0_sq`` is relative to the total sum of squares; None means each model's own RSS / df.
    """

    g: GRule
    n: int
    flat: int
    nu0: float = 0.0
    sigma0_sq: float | None = None

    @property
    def m(self) -> int:
        return self.n - self.flat

    @property
    def df(self) -> float:
        """Posterior degrees of freedom of sigma2."""
        return self.nu0 + self.m

    @property
    def per_model_noise(self) -> bool:
        return self.nu0 > 0 and self.sigma0_sq is None

    def density(self, k: int) -> GDensity | None:
        """The prior of g; None where g is a number."""
        match self.g:
            case ZellnerSiow():
                return GDensity(0.0, 1.5, rate=self.n / 2)
            case HyperG(a):
                return GDensity(1.0, a / 2)
            case HyperGN(a):
                return GDensity(float(self.n), a / 2)
            case Robust():
                return GDensity(1.0, 1.5, lower=(self.n + 1) / max(k + self.flat, 1) - 1)
        return None

    def plug_in_g(self, k: int, unexplained: Floats) -> Floats:
        """g where it has no prior: as given, or by empirical Bayes."""
        if not isinstance(self.g, EmpiricalBayes):
            return np.full(unexplained.shape, self.g)
        f = (1 - unexplained) / unexplained * (self.m - k) / k if k else np.zeros_like(unexplained)
        return np.maximum(f - 1, LEAST_G)

    def prior_sum_of_squares(self, k: int, unexplained: Floats) -> Floats | float:
        """nu0 sigma0_sq."""
        if self.per_model_noise:
            return self.nu0 * unexplained / (self.m - k)
        return self.nu0 * (self.sigma0_sq or 0.0)

    def sum_of_squares(self, k: int, unexplained: Floats, g: Floats) -> Floats:
        """nu0 sigma0_sq + SSR_g, so that sigma2 | g, y is this over a chi-square with `df`."""
        return self.prior_sum_of_squares(k, unexplained) + (1 + g * unexplained) / (1 + g)

    def log_likelihood(self, k: int, unexplained: Floats, g: Floats) -> Floats:
        """log p(y | g), less `log_constant` (Hoff 2009, section 9.3.1)."""
        value = -self.df / 2 * np.log(self.sum_of_squares(k, unexplained, g)) - k / 2 * np.log1p(g)
        if self.nu0 > 0:
            value += self.nu0 / 2 * np.log(self.prior_sum_of_squares(k, unexplained))
        return value

    def log_constant(self, total: float) -> float:
        """The part of the log evidence that all models share, given the total sum of squares."""
        prior = special.gammaln(self.nu0 / 2) if self.nu0 > 0 else 0.0
        return float(special.gammaln(self.df / 2) - prior - self.m / 2 * np.log(np.pi * total))

    def _log_joint(self, k: int, unexplained: Floats, t: Floats, prior: GDensity) -> Floats:
        """log p(y, t), where g = lower + exp(t)."""
        g = prior.lower + np.exp(t)
        return self.log_likelihood(k, unexplained, g) + (prior.log_density(g) + t)

    def _grid(self, k: int, least_unexplained: float, prior: GDensity) -> Floats:
        # Past its peak the integrand falls as g^-decay. Near zero it is cut off by exp(-rate / g),
        # or else falls only as g itself.
        decay = k / 2 + prior.power - 1
        low = np.log(prior.rate / (2 * decay + 40)) if prior.rate else -30 - np.log1p(decay)
        high = np.log(self.n + self.nu0) - np.log(least_unexplained) + 2 + min(30 / decay, 600)
        step = grid_step(decay)
        return low + step * np.arange(int((high - low) / step) + 2)

    def nodes(self, k: int, unexplained: Floats) -> GNodes:
        """The posterior of g and the log evidence (less `log_constant`) of models of size k."""
        column, prior = unexplained[:, None], self.density(k)
        if prior is None or k == 0:  # With no column to shrink, g has no effect.
            g = self.plug_in_g(k, column) if prior is None else np.ones_like(column)
            return GNodes(np.ones_like(g), g, self.log_likelihood(k, column, g)[:, 0])
        t = self._grid(k, unexplained.min(), prior)
        weights, log_sum = normalise(self._log_joint(k, column, t, prior))
        g = np.broadcast_to(prior.lower + np.exp(t), weights.shape)
        return GNodes(weights, g, log_sum + np.log(t[1] - t[0]))

    def draw(self, rng: np.random.Generator, k: int, unexplained: Floats) -> tuple[Floats, Floats]:
        """One posterior draw of (g, sigma2) for each entry of ``unexplained``."""
        prior = self.density(k)
        if prior is None:
            g = self.plug_in_g(k, unexplained)
        else:
            distinct, which = np.unique(unexplained, return_inverse=True)
            grid = self._grid(k, distinct[0], prior)
            t = draw_on_grid(
                rng,
                lambda t, i: self._log_joint(k, distinct[i], t, prior),
                grid,
                self._log_joint(k, distinct[:, None], grid, prior),
                which,
            )
            g = prior.lower + np.exp(t)
        return g, self.sum_of_squares(k, unexplained, g) / rng.chisquare(self.df, len(g))
