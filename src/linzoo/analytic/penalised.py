"""Least squares with priors as extra measurements: the mode, its covariance and the chi-square."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linzoo.analytic.arrays import Floats
from linzoo.analytic.gaussian import GaussianPosterior, require_identified
from linzoo.analytic.inputs import reduce_arrays
from linzoo.analytic.prior_rows import PriorRows, default_noise_scale
from linzoo.analytic.rank import column_names
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR, Reduction, triangle
from linzoo.analytic.zellner import ZellnerPosterior, response_variance
from linzoo.priors import require_number

__all__ = ["ChiSquare", "Mode", "find_mode", "normal_map", "solve_normal_prior", "solve_ridge"]


class ChiSquare(NamedTuple):
    """The minimised sum of squares: the part from the ``data``, and the part from the ``prior``."""

    data: float
    prior: float

    @property
    def total(self) -> float:
        return self.data + self.prior


class Mode(NamedTuple):
    """A MAP fit, at the ``sigma2`` that was given or estimated. The covariance is root root'."""

    mode: Floats
    root: Floats
    chi2: ChiSquare
    sigma2: float
    effective_parameters: float

    @property
    def covariance(self) -> Floats:
        return self.root @ self.root.T


def find_mode(posterior: GaussianPosterior) -> Mode:
    """The mode of beta at sigma2 = (nu0 sigma0_sq + RSS) / (nu0 + n - effective parameters).

    That equation is also the condition for a peak of p(log sigma2 | y); this takes the highest.
    """
    d = posterior.diagonal

    def at(t: float) -> tuple[Floats, Floats, float, float]:
        loc, variance, _ = posterior.given(np.asarray(t))
        rss = max(d.data_misfit + loc @ (d.data_share * loc - 2 * d.pull), 0.0)
        return loc, variance, float(rss * np.exp(-t)), float(np.exp(-t) * d.data_share @ variance)

    def slope(t: float) -> float:
        _, _, chi2, effective = at(t)
        prior = posterior.nu0 * posterior.sigma0_sq / posterior.unit * np.exp(-t)
        return chi2 + prior + effective - posterior.nu0 - posterior.n

    t = 0.0
    if not posterior.known_sigma2:
        from scipy.optimize import brentq

        best = int(np.argmax(posterior.weights))
        low, high = posterior.grid.take([best - 1, best + 1], mode="clip")
        # A fit exact to rounding error has no peak above the floor on RSS.
        t = brentq(slope, low, high, xtol=1e-14) if slope(low) > 0 > slope(high) else low
    loc, variance, chi2, effective = at(t)
    prior_chi2 = max(float(d.prior_misfit + loc @ (d.prior_share * loc + 2 * d.pull)), 0.0)
    return Mode(
        posterior.to_beta(loc),
        posterior.basis * np.sqrt(variance),
        ChiSquare(chi2, prior_chi2),
        posterior.unit * float(np.exp(t)),
        effective,
    )


def _noise_df(reduction: Reduction, prior: PriorRows) -> float:
    """nu0: 0, unless the columns fit every row, when sigma2 needs a proper prior."""
    return float(default_noise_scale(prior.without_fixed(reduction))[1] == 0)


def solve_normal_prior(
    reduction: Reduction, prior: PriorRows, sigma: float | None
) -> GaussianPosterior:
    """The posterior under normal priors in the coefficients' own units."""
    if sigma is not None:
        return GaussianPosterior(reduction, prior, known_sigma2=sigma**2)
    return GaussianPosterior(reduction, prior, nu0=_noise_df(reduction, prior))


def solve_ridge(reduction: Reduction, prior: PriorRows) -> tuple[ZellnerPosterior, Mode]:
    """The posterior and mode when the prior's sds are in units of an unknown sigma.

    The prior's rows then act exactly as rows of data under a flat prior.
    """
    free = np.flatnonzero(prior.sd)
    data, rows = reduction.shifted_by(0.0), prior.root[:, free]
    data = np.column_stack([data[:, free], data[:, -1] - data[:, :-1] @ prior.mean])
    factor = triangle(np.vstack([data, np.pad(rows, ((0, 1), (0, 1)))]))
    factor[-1, -1] = max(abs(factor[-1, -1]), np.sqrt(UNEXPLAINED_FLOOR) * reduction.lengths[-1])
    nu0, scale = _noise_df(reduction, prior), response_variance(reduction)
    posterior = ZellnerPosterior(
        factor,
        free.tolist(),
        prior.mean,
        g=1.0,
        n=reduction.n + len(rows),
        flat=len(free),
        nu0=nu0,
        sigma0_sq=scale if nu0 else None,
        log_weight=reduction.log_weight + 2 * prior.log_determinant,
    )
    step = (posterior.location - prior.mean)[free]
    rss = max(np.sum((data[:, -1] - data[:, :-1] @ step) ** 2), UNEXPLAINED_FLOOR * posterior.total)
    spare = reduction.n - len(free) + np.sum((rows @ posterior.basis[free]) ** 2)
    sigma2 = float((nu0 * scale + rss) / (nu0 + spare))
    chi2 = ChiSquare(float(rss / sigma2), float(np.sum((rows @ step) ** 2) / sigma2))
    root = posterior.basis * np.sqrt(sigma2)
    return posterior, Mode(posterior.location, root, chi2, sigma2, float(reduction.n - spare))


def normal_map(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    prior_mean: ArrayLike = 0.0,
    prior_cov: ArrayLike = np.inf,
    sigma: float | None = None,
) -> Mode:
    """Minimise sum(((y - X b) / sigma)^2) + (b - prior_mean)' prior_cov^-1 (b - prior_mean).

    An infinite variance leaves a coefficient free, and a zero one fixes it. With ``sigma=None``,
    sigma2 is RSS / (n - effective parameters).
    """
    reduction = reduce_arrays(X, y, weights)
    names = column_names(None, reduction.p)
    prior = PriorRows.from_covariance(prior_mean, prior_cov, names)
    require_identified(reduction, prior, names)
    known = None if sigma is None else require_number("sigma", sigma, 0)
    return find_mode(solve_normal_prior(reduction, prior, known))
