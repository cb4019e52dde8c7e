"""The exact posterior under Zellner's g-prior (Hoff 2009, section 9.2.2)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.linalg import solve_triangular

from linzoo.analytic.arrays import Floats
from linzoo.analytic.inputs import check_noise_prior, reduce_arrays
from linzoo.analytic.marginals import InverseGammaMixture, Marginal
from linzoo.analytic.posterior import Conditional, Draws, LinearPosterior, inverse_gamma_moments
from linzoo.analytic.rank import column_names, rank_tolerance, require_independent
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR, Reduction, triangle
from linzoo.analytic.shrinkage import Shrinkage
from linzoo.errors import InputError
from linzoo.priors import EmpiricalBayes, GChoice, GRule, ZellnerSiow, resolve_g

__all__ = ["ZellnerPosterior", "flat_columns", "g_prior", "response_variance", "solve_g_prior"]


class ZellnerPosterior(LinearPosterior):
    """With X = QR and theta = R (beta - offset), each theta shrinks its own projection of y.

    Parameters
    ----------
    factor : (free + 1, free + 1)
        Triangular factor of [flat columns, g-prior columns, y - X offset].
    order : (free,)
        The coefficient that each of those columns stands for.
    log_weight : float
        Sum of the logs of the weights.
    """

    def __init__(
        self,
        factor: Floats,
        order: Sequence[int],
        offset: Floats,
        *,
        g: GRule,
        n: int,
        flat: int,
        nu0: float,
        sigma0_sq: float | None,
        log_weight: float,
    ) -> None:
        free = len(order)
        self.k, self.offset, self.projections = free - flat, offset, factor[:free, free]
        self.total = float(factor[flat:, free] @ factor[flat:, free])
        self.unexplained = np.array([max(factor[free, free] ** 2 / self.total, UNEXPLAINED_FLOOR)])
        relative = None if sigma0_sq is None else sigma0_sq / self.total
        self.shrinkage = Shrinkage(g, n, flat, nu0, relative)
        self.df = self.tail_df = self.shrinkage.df

        self.basis, self.inverse_basis = (
            np.zeros((len(offset), free)),
            np.zeros((free, len(offset))),
        )
        self.basis[list(order)] = solve_triangular(factor[:free, :free], np.eye(free))
        self.inverse_basis[:, list(order)] = factor[:free, :free]
        self.heavy_tailed = self.basis.any(axis=1)
        log_pivots = np.log(abs(np.diag(factor)[:free]))
        self.log_jacobian = float(log_pivots.sum())

        nodes = self.shrinkage.nodes(self.k, self.unexplained)
        self.weights, self.g_nodes = nodes.weights[0], nodes.g[0]
        self.at_nodes = self._given(self.g_nodes)
        self._log_integral = float(nodes.log_evidence[0])
        shared = self.shrinkage.log_constant(self.total) + log_weight / 2 - log_pivots[:flat].sum()
        self.log_evidence = self._log_integral + float(shared)

    def _shrink(self, g: Floats) -> Floats:
        shrunk = np.arange(len(self.projections)) >= self.shrinkage.flat
        return np.where(shrunk, (g / (1 + g))[:, None], 1.0)

    def _given(self, g: Floats) -> Conditional:
        noise = self.total * self.shrinkage.sum_of_squares(self.k, self.unexplained, g) / self.df
        shrink = self._shrink(g)
        return Conditional(shrink * self.projections, shrink * noise[:, None], noise)

    @property
    def sigma2_moments(self) -> tuple[float, float]:
        relative = self.at_nodes.noise * self.df / self.total
        mean, sd = inverse_gamma_moments(
            self.df, float(self.weights @ relative), float(self.weights @ relative**2)
        )
        return mean * self.total, sd * self.total

    @cached_property
    def sigma2(self) -> Marginal:
        return InverseGammaMixture(self.weights, self.df / 2, self.at_nodes.noise * self.df / 2)

    def draw(self, rng: np.random.Generator, size: int) -> Draws:
        g, relative = self.shrinkage.draw(rng, self.k, np.repeat(self.unexplained, size))
        sigma2, shrink = self.total * relative, self._shrink(g)
        noise = np.sqrt(shrink * sigma2[:, None]) * rng.standard_normal(shrink.shape)
        return Draws(self.to_beta(shrink * self.projections + noise), sigma2, g)

    def log_density(self, beta: Floats, sigma2: float, g: float | None = None) -> float:
        prior = self.shrinkage.density(self.k)
        value, at = 0.0, self.g_nodes
        if prior is not None:
            at = np.array([g])
            joint = self.shrinkage.log_likelihood(self.k, self.unexplained, at) + prior.log_density(
                at
            )
            value = joint[0] - self._log_integral
        loc, variance, noise = (part[0] for part in self._given(at))
        shape, scaled = self.df / 2, noise * self.df / 2 / sigma2
        value += shape * np.log(scaled) - scaled - special.gammaln(shape) - np.log(sigma2)
        return float(value) + self._log_normal(beta, loc, variance * (sigma2 / noise))


def flat_columns(intercept: bool, shrink_intercept: bool, controls: Sequence[int]) -> list[int]:
    """The columns with a flat prior."""
    return sorted({*controls, *([0] if intercept and not shrink_intercept else [])})


def response_variance(reduction: Reduction) -> float:
    """The variance of y; its mean square if there is no intercept."""
    return float(reduction.lengths[-1] ** 2 / max(reduction.n - reduction.intercept, 1))


def solve_g_prior(
    reduction: Reduction,
    *,
    g: GRule,
    flat: Sequence[int],
    nu0: float = 0.0,
    sigma0_sq: float | None = None,
    prior_mean: Floats | None = None,
    names: Sequence[str] | None = None,
) -> ZellnerPosterior:
    """`g_prior`, from reduced rows."""
    check_noise_prior(nu0, sigma0_sq)
    n, p, names = reduction.n, reduction.p, column_names(names, reduction.p)
    order = [*flat, *sorted(set(range(p)) - set(flat))]
    remedy = "The g-prior needs independent columns: use fewer, or SpikeSlab or SemiConjugate."
    if n < p or n == len(flat):
        raise InputError(f"There are too few rows: {n} for {p} coefficients. {remedy}")
    factor = np.zeros((p + 1, p + 1))
    factor[: min(n, p + 1)] = triangle(reduction.shifted_by(0.0)[:, [*order, p]])
    tolerance, lengths = rank_tolerance(reduction), reduction.lengths
    require_independent(factor, lengths[order], tolerance, [names[j] for j in order], remedy)
    if n == p:
        if nu0 == 0 or isinstance(g, EmpiricalBayes):
            raise InputError(
                f"{p} coefficients fit {n} rows exactly, which leaves nothing from which to learn "
                "sigma2 or an empirical-Bayes g. Use fewer terms, or a proper noise prior: nu0=1."
            )
        sigma0_sq = sigma0_sq or response_variance(reduction)
    offset = np.zeros(p) if prior_mean is None else prior_mean
    factor[:, p] -= factor[:, :p] @ offset[order]
    if np.linalg.norm(factor[len(flat) :, p]) <= np.sqrt(UNEXPLAINED_FLOOR) * lengths[p]:
        factor[p, p] = np.sqrt(UNEXPLAINED_FLOOR) * lengths[p]
    return ZellnerPosterior(
        factor,
        order,
        offset,
        g=g,
        n=n,
        flat=len(flat),
        nu0=nu0,
        sigma0_sq=sigma0_sq,
        log_weight=reduction.log_weight,
    )


def g_prior(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    g: GChoice = ZellnerSiow(),
    nu0: float = 0.0,
    sigma0_sq: float | None = None,
    shrink_intercept: bool = False,
    controls: Sequence[int] = (),
    prior_mean: ArrayLike | None = None,
) -> ZellnerPosterior:
    """The posterior and evidence for beta | sigma2 ~ N(prior_mean, g sigma2 (X'X)^-1).

    ``X`` has a first column of ones if there is an intercept, and ``controls`` are positions of
    columns with a flat prior. The other options are those of `linzoo.GPrior`.
    """
    reduction = reduce_arrays(X, y, weights)
    flat = flat_columns(reduction.intercept, shrink_intercept, controls)
    return solve_g_prior(
        reduction,
        g=resolve_g(g, reduction.n, reduction.p - len(flat)),
        flat=flat,
        nu0=nu0,
        sigma0_sq=sigma0_sq,
        prior_mean=None if prior_mean is None else np.asarray(prior_mean, dtype=float),
    )
