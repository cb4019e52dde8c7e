"""The posterior of a curve's parameters, approximated by that of its tangent at the mode.

The tangent is a linear model, so `GaussianPosterior` integrates sigma out of it exactly, and for a
curve that is linear in its parameters nothing is approximate.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from linzoo.analytic.arrays import Floats
from linzoo.analytic.gaussian import GaussianPosterior
from linzoo.analytic.nonlinear import Minimum, Problem, minimise
from linzoo.analytic.penalised import ChiSquare, Mode, find_mode
from linzoo.analytic.posterior import Draws
from linzoo.analytic.reduction import Reduction, triangle
from linzoo.analytic.truncated import Box, draw_within, log_normal_mass, log_prior_mass
from linzoo.errors import InputError

__all__ = ["Laplace"]

_NEGLIGIBLE = 1e-3  # The share of the approximation that may lie past the bounds unremarked.


class Laplace:
    """The mode that is reached from ``start``, and the approximation about it.

    ``sigma`` is None if unknown. Its prior is 1 / sigma2, or with ``nu0`` > 0 inverse gamma.
    """

    def __init__(
        self, problem: Problem, start: Floats, sigma: float | None, nu0: float, sigma0_sq: float
    ) -> None:
        self.problem, self.known, self.nu0, self.sigma0_sq = problem, sigma, nu0, sigma0_sq
        self.n = len(problem.y)
        self.sigma = sigma or sigma0_sq**0.5
        self.minimum = minimise(problem, start, self.sigma)
        if sigma is None:
            self._estimate_sigma()
        self.point = self._mode()
        self.box = Box.around(problem.free, problem.lower, problem.upper)

    def _estimate_sigma(self) -> None:
        """Alternate until sigma2 = RSS / (n - effective parameters) at the mode for that sigma."""
        for _ in range(200):
            ratio = self._next_sigma2() ** 0.5 / self.sigma
            if abs(ratio - 1) < 1e-9 + self.problem.least_residual / self.sigma:
                return
            self.sigma *= ratio
            found = self.minimum
            if len(self.problem.prior.root):
                self.minimum = minimise(self.problem, found.b, self.sigma)
            else:  # Without priors the mode does not depend on sigma.
                r, J, R = found.residuals / ratio, found.jacobian / ratio, found.factor / ratio
                self.minimum = found._replace(residuals=r, jacobian=J, factor=R)
                return
        raise InputError(
            "The fit did not converge: the estimate of sigma keeps changing, which happens when "
            "the priors and the data disagree. Check the priors, or give sigma=."
        )

    def _next_sigma2(self) -> float:
        found = self.minimum
        if len(self.problem.prior.root) and not (found.pinned.any() or found.on_kink):
            return find_mode(self._tangent()).sigma2
        rss = max(self.rss, self.problem.least_residual**2)
        spare = self.n - _spread(found, self.n)[1]
        return (self.nu0 * self.sigma0_sq + rss) / (self.nu0 + spare)

    @property
    def rss(self) -> float:
        """The weighted sum of squared residuals."""
        return float(np.sum(self.minimum.residuals[: self.n] ** 2)) * self.sigma**2

    def _mode(self) -> Mode:
        problem, r = self.problem, self.minimum.residuals
        root = np.zeros((len(problem.free), len(problem.names)))
        root[problem.free], effective = _spread(self.minimum, self.n)
        chi2 = ChiSquare(self.rss / self.sigma**2, float(np.sum(r[self.n :] ** 2)))
        return Mode(problem.beta(self.minimum.b), root, chi2, self.sigma**2, effective)

    def _tangent(self) -> GaussianPosterior:
        """Solved for beta - mode, so that a parameter far from zero costs no digits."""
        problem, found = self.problem, self.minimum
        mode, prior = problem.beta(found.b), problem.prior
        rows = np.column_stack([found.jacobian, -found.residuals])[: self.n] * self.sigma
        reduced = triangle(rows)
        if len(reduced) > len(found.b) and not self.known:
            # When a prior pulls the mode off exact data, the tangent could still fit them exactly,
            # and sigma would range over more orders of magnitude than rounding allows.
            floor = max(problem.least_residual, 1e-5 * self.rss**0.5)
            reduced[-1, -1] = max(abs(reduced[-1, -1]), floor)
        factor = np.zeros((len(reduced), len(mode) + 1))
        factor[:, np.append(problem.free, True)] = reduced
        log_weight = 2 * float(np.log(problem.root_weights).sum())
        posterior = GaussianPosterior(
            Reduction(factor, np.zeros(len(mode) + 1), self.n, log_weight, intercept=False),
            prior._replace(mean=np.where(prior.measured, prior.mean - mode, 0.0)),
            nu0=self.nu0,
            sigma0_sq=self.sigma0_sq if self.nu0 else None,
            known_sigma2=self.known and self.known**2,
        )
        posterior.offset = posterior.offset + mode
        return posterior

    @cached_property
    def posterior(self) -> GaussianPosterior:
        """The approximation, before the bounds cut it."""
        return self._tangent()

    @cached_property
    def truncated(self) -> bool:
        """Whether the bounds cut off enough of it to matter."""
        box, outside = self.box, 0.0
        if self.minimum.pinned.any():
            return True
        for j in np.flatnonzero(box.bounded):
            marginal = self.posterior.marginal(int(j))
            outside += 1 - float(marginal.cdf(box.upper[j]) - marginal.cdf(box.lower[j]))
        return outside > _NEGLIGIBLE

    def draw(self, rng: np.random.Generator, size: int) -> Draws:
        """Independent draws of the approximation, within the bounds."""
        return draw_within(self.posterior, self.box, self.point.mode, rng, size)

    @cached_property
    def log_evidence(self) -> float | None:
        """Up to a constant for each flat prior; None on a bound, where there is no peak."""
        if self.minimum.pinned.any():
            return None
        inside = log_normal_mass(self.point.mode, self.point.root, self.box)
        return self.posterior.log_evidence + inside - log_prior_mass(self.problem.prior, self.box)


def _spread(found: Minimum, n: int) -> tuple[Floats, float]:
    """A root of the covariance, and the effective number of parameters: the data's leverage."""
    root = lapack.dtrtri(found.factor)[0]
    return root, len(root) - float(np.sum((found.jacobian[n:] @ root) ** 2))
