"""The exact posterior under a normal prior that is independent of sigma2 (Hoff 2009, 9.2.1).

One change of basis makes the prior precision and X'X diagonal together. Given sigma2 the new
coordinates are then independent, and p(sigma2 | y) is a one-dimensional density costing O(p).
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.linalg import solve_triangular

from linzoo.analytic.arrays import Floats
from linzoo.analytic.inputs import check_noise_prior, reduce_arrays
from linzoo.analytic.marginals import LogScaleDensity, Marginal, Point
from linzoo.analytic.posterior import Conditional, Draws, LinearPosterior
from linzoo.analytic.prior_rows import PriorRows, default_noise_scale, weak_prior
from linzoo.analytic.quadrature import draw_on_grid, grid_step, normalise
from linzoo.analytic.rank import column_names, rank_tolerance, require_independent
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR, Reduction, triangle
from linzoo.errors import InputError

__all__ = ["Diagonal", "GaussianPosterior", "require_identified", "semi_conjugate"]


class Diagonal(NamedTuple):
    """The two sums of squares in the diagonal basis, with theta = 0 the mode at sigma2 = unit.

    SSR / unit = data_misfit - 2 pull . theta + data_share . theta^2, and the prior's sum of
    squares is prior_misfit + 2 pull . theta + prior_share . theta^2. The shares add to one.
    """

    data_share: Floats
    prior_share: Floats
    pull: Floats
    data_misfit: float
    prior_misfit: float


class GaussianPosterior(LinearPosterior):
    """The posterior for beta ~ ``prior``, with sigma2 inverse-gamma or ``known_sigma2``.

    The index is t = log(sigma2 / unit), where ``unit`` is the least plausible sigma2.
    """

    df = np.inf

    def __init__(
        self,
        reduction: Reduction,
        prior: PriorRows,
        *,
        nu0: float = 0.0,
        sigma0_sq: float | None = None,
        known_sigma2: float | None = None,
    ) -> None:
        check_noise_prior(nu0, sigma0_sq)
        self.n, self.prior, self.nu0, self.known_sigma2 = reduction.n, prior, nu0, known_sigma2
        self.heavy_tailed = np.isinf(prior.sd)
        self.tail_df = np.inf if known_sigma2 else nu0 + self.n - int(self.heavy_tailed.sum())
        self.sigma0_sq, self.unit = 0.0, known_sigma2 or 0.0
        self.residual_df, self.perfect_fit = self.n, False
        if not known_sigma2:
            self._resolve_noise(reduction, sigma0_sq)
        self._diagonalise(reduction)
        self.grid = np.zeros(1) if known_sigma2 else self._make_grid()
        self._log_values = self._log_joint(self.grid)
        self.weights, log_sum = normalise(self._log_values)
        step = 1.0 if known_sigma2 else self.grid[1] - self.grid[0]
        self._log_integral = float(log_sum + np.log(step))
        self.at_nodes = self.given(self.grid)
        self.log_evidence = self._log_integral + self._log_constant(reduction.log_weight)

    def _resolve_noise(self, reduction: Reduction, sigma0_sq: float | None) -> None:
        estimate, df = default_noise_scale(self.prior.without_fixed(reduction))
        if df == 0 and self.nu0 == 0:
            raise InputError(
                f"The columns fit all {self.n} rows exactly, so with nu0=0 the posterior of sigma2 "
                "is improper. Use fewer terms, or a proper noise prior: nu0=1."
            )
        self.sigma0_sq, self.residual_df = sigma0_sq or estimate, df
        self.perfect_fit = df * estimate <= 2 * UNEXPLAINED_FLOOR * reduction.lengths[-1] ** 2
        self.unit = (self.nu0 * self.sigma0_sq + df * estimate) / (self.nu0 + self.n)

    def _diagonalise(self, reduction: Reduction) -> None:
        free = np.flatnonzero(self.prior.sd > 0)
        data = reduction.shifted_by(0.0) / np.sqrt(self.unit)
        target = np.append(
            data[:, -1] - data[:, :-1] @ self.prior.mean, np.zeros(len(self.prior.root))
        )
        q, r = np.linalg.qr(np.vstack([data[:, free], self.prior.root[:, free]]))
        upper, lower = q[: len(data)], q[len(data) :]
        # A cosine near one hides its sine, so those directions are resolved from the prior's side.
        _, cosines, rotation = np.linalg.svd(upper)
        led = int(np.sum(cosines**2 > 0.5))
        rotation[:led] = np.linalg.svd(lower @ rotation[:led].T)[2] @ rotation[:led]
        fitted = q.T @ target
        data_misfit = target[: len(data)] - upper @ fitted
        prior_misfit = lower @ fitted
        upper, lower = upper @ rotation.T, lower @ rotation.T
        self.diagonal = Diagonal(
            (upper**2).sum(axis=0),
            (lower**2).sum(axis=0),
            np.append(prior_misfit @ lower[:, :led], data_misfit @ upper[:, led:]),
            float(data_misfit @ data_misfit),
            float(prior_misfit @ prior_misfit),
        )
        self.offset = self.prior.mean.copy()
        self.offset[free] += solve_triangular(r, fitted)
        self.basis = np.zeros((reduction.p, len(free)))
        self.inverse_basis = np.zeros((len(free), reduction.p))
        self.basis[free], self.inverse_basis[:, free] = (
            solve_triangular(r, rotation.T),
            rotation @ r,
        )
        self.log_jacobian = float(np.log(abs(np.diag(r))).sum())

    def given(self, t: Floats) -> Conditional:
        """The full conditional of theta at sigma2 = unit exp(t)."""
        d, ratio = self.diagonal, np.exp(-t)[..., None]
        variance = 1 / (ratio * d.data_share + d.prior_share)
        return Conditional(d.pull * (ratio - 1) * variance, variance, self.unit * np.exp(t))

    def _log_joint(self, t: Floats) -> Floats:
        """log p(y, t), up to `_log_constant`."""
        d, ratio = self.diagonal, np.exp(-t)
        loc, variance, _ = self.given(t)
        misfit = ratio * (d.data_misfit + self.nu0 * self.sigma0_sq / self.unit) + d.prior_misfit
        misfit -= (ratio - 1) * (loc @ d.pull)
        return (np.log(variance).sum(axis=-1) - (self.nu0 + self.n) * t - misfit) / 2

    def _log_constant(self, log_weight: float) -> float:
        value = log_weight / 2 - self.n / 2 * np.log(2 * np.pi * self.unit) - self.log_jacobian
        value += self.prior.log_determinant + self.heavy_tailed.sum() / 2 * np.log(2 * np.pi)
        if self.nu0 > 0:
            shape = self.nu0 / 2
            value += shape * np.log(shape * self.sigma0_sq / self.unit) - special.gammaln(shape)
        return float(value)

    def _make_grid(self) -> Floats:
        """An even grid over every mode, and over enough tail for the moments that exist."""
        d, count = self.diagonal, self.nu0 + self.n
        step = grid_step(count / 2)
        # Every mode lies between unit and the variance at which all priors have taken over.
        informed = d.prior_share > 1e-30
        taken_over = (1 + d.prior_misfit) * np.max(1 / d.prior_share[informed], initial=1)
        orders = [order for order in (0, 1, 2) if self.tail_df > 2 * order]
        slowest = self.tail_df / 2 - orders[-1]
        high = np.log(taken_over + d.data_misfit + count) + min(40 / slowest, 200) + 10 / count**0.5
        low = -np.log1p(80 / count + 13 / count**0.5)
        coarse = np.arange(low, high + 8 * step, 8 * step)
        parts = np.array_split(coarse, len(coarse) * (len(d.pull) + 1) // 1_000_000 + 1)
        tilted = np.concatenate([self._log_joint(part) for part in parts]) + np.outer(
            orders, coarse
        )
        matter = coarse[(tilted > tilted.max(axis=1, keepdims=True) - 45).any(axis=0)]
        return np.arange(max(matter[0] - 8 * step, low), matter[-1] + 9 * step, step)

    @property
    def sigma2_moments(self) -> tuple[float, float]:
        if self.known_sigma2:
            return self.known_sigma2, 0.0
        if self.tail_df <= 2:
            return np.inf, np.inf
        first, second = (
            normalise(self._log_values + order * self.grid)[1] - normalise(self._log_values)[1]
            for order in (1, 2)
        )
        mean = self.unit * float(np.exp(first))
        return mean, mean * float(
            np.sqrt(np.expm1(second - 2 * first))
        ) if self.tail_df > 4 else np.inf

    @cached_property
    def sigma2(self) -> Marginal:
        if self.known_sigma2:
            return Point(self.known_sigma2)
        return LogScaleDensity(self._log_index, self.grid, self.unit)

    def _log_index(self, t: Floats) -> Floats:
        return self._log_joint(t) - self._log_integral

    def draw(self, rng: np.random.Generator, size: int) -> Draws:
        t = np.zeros(size)
        if not self.known_sigma2:
            t = draw_on_grid(
                rng,
                lambda t, _: self._log_joint(t),
                self.grid,
                self._log_values[None],
                t.astype(int),
            )
        loc, variance, sigma2 = self.given(t)
        return Draws(self.to_beta(loc + np.sqrt(variance) * rng.standard_normal(loc.shape)), sigma2)

    def log_density(self, beta: Floats, sigma2: float, g: float | None = None) -> float:
        t = np.asarray(np.log(sigma2 / self.unit))
        noise = 0.0 if self.known_sigma2 else float(self._log_index(t) - np.log(sigma2))
        return noise + self._log_normal(beta, *self.given(t)[:2])

    def beta_given(self, sigma2: float) -> tuple[Floats, Floats]:
        """Mean and covariance of the full conditional of beta."""
        loc, variance, _ = self.given(np.asarray(np.log(sigma2 / self.unit)))
        return self.to_beta(loc), (self.basis * variance) @ self.basis.T

    def sigma2_given(self, beta: Floats) -> tuple[float, float]:
        """Shape and rate of the inverse-gamma full conditional of sigma2."""
        d, theta = self.diagonal, self.to_theta(beta)
        ssr = self.unit * (d.data_misfit + theta @ (d.data_share * theta - 2 * d.pull))
        return (self.nu0 + self.n) / 2, float(self.nu0 * self.sigma0_sq + ssr) / 2


def require_identified(reduction: Reduction, prior: PriorRows, names: Sequence[str]) -> None:
    """Raise unless the data determine every coefficient that has no prior."""
    flat = np.flatnonzero(np.isinf(prior.sd))
    require_independent(
        triangle(reduction.shifted_by(0.0)[:, flat]),
        reduction.lengths[flat],
        rank_tolerance(reduction),
        [names[j] for j in flat.tolist()],
        "Leave some out, or give them priors (priors= or ridge=).",
    )


def semi_conjugate(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    prior_mean: ArrayLike = 0.0,
    prior_cov: ArrayLike | None = None,
    nu0: float = 1.0,
    sigma0_sq: float | None = None,
) -> GaussianPosterior:
    """The posterior and evidence for beta ~ N(prior_mean, prior_cov), independent of sigma2.

    ``X`` has a first column of ones if there is an intercept. Without ``prior_cov`` the prior is
    weak and scaled to the data. The other options are those of `linzoo.SemiConjugate`.
    """
    reduction = reduce_arrays(X, y, weights)
    names = column_names(None, reduction.p)
    if prior_cov is not None:
        prior = PriorRows.from_covariance(prior_mean, prior_cov, names)
    elif np.any(prior_mean):
        raise InputError("prior_mean needs prior_cov.")
    else:
        prior = weak_prior(reduction)
    require_identified(reduction, prior, names)
    return GaussianPosterior(reduction, prior, nu0=nu0, sigma0_sq=sigma0_sq)
