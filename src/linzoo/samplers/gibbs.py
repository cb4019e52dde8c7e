"""Gibbs samplers for a single model, in the basis where each iteration costs O(p)."""

import numpy as np
from numba import njit

from linzoo.analytic.arrays import Floats
from linzoo.analytic.gaussian import Diagonal, GaussianPosterior
from linzoo.analytic.posterior import Draws
from linzoo.analytic.shrinkage import GDensity
from linzoo.analytic.zellner import ZellnerPosterior

__all__ = ["WARM_UP", "fresh_chain", "run_gibbs"]

WARM_UP = 200
"""Iterations discarded from each chain."""


@njit(cache=True, nogil=True)
def _normal_prior_chain(
    rng: np.random.Generator,
    d: Diagonal,
    shape: float,
    prior_sum_of_squares: float,
    sigma2: float,
    thetas: Floats,
    sigma2s: Floats,
) -> None:
    """Hoff (2009, section 9.2.1), with sigma2 in the diagonal's unit; known if ``shape`` is 0."""
    for i in range(len(thetas)):
        ratio, ssr = 1 / sigma2, d.data_misfit
        for j in range(len(d.pull)):
            variance = 1 / (ratio * d.data_share[j] + d.prior_share[j])
            theta = d.pull[j] * (ratio - 1) * variance + np.sqrt(variance) * rng.standard_normal()
            ssr += theta * (d.data_share[j] * theta - 2 * d.pull[j])
            thetas[i, j] = theta
        if shape > 0:
            sigma2 = (prior_sum_of_squares + ssr) / 2 / rng.standard_gamma(shape)
        sigma2s[i] = sigma2


@njit(cache=True, nogil=True)
def _draw_g(rng: np.random.Generator, prior: GDensity, g: float, k: int, signal: float) -> float:
    """Update g, whose likelihood is g^(-k/2) exp(-signal / (2 g))."""
    # (1 + shift / g)^-power is a gamma mixture of exp(-mixing shift / g), which is conjugate.
    mixing = rng.standard_gamma(prior.power) / (1 + prior.shift / g)
    shape, rate = prior.power - 1 + k / 2, prior.rate + mixing * prior.shift + signal / 2
    proposal = rate / rng.standard_gamma(shape)
    if proposal > prior.lower:
        return proposal
    # Where the lower limit rejects most proposals, a slice step on 1 / g still moves.
    ceiling = min(1 / g + rng.standard_exponential() / rate, 1 / prior.lower)
    return float(1 / (ceiling * (1 - rng.random()) ** (1 / shape)))


@njit(cache=True, nogil=True)
def _g_prior_chain(
    rng: np.random.Generator,
    projections: Floats,
    flat: int,
    df: float,
    residual: float,
    prior: GDensity,
    sigma2: float,
    g: float,
    thetas: Floats,
    sigma2s: Floats,
    gs: Floats,
) -> None:
    """theta, sigma2 and g in turn; g is fixed if its prior's ``power`` is 0.

    ``residual`` is nu0 sigma0_sq plus the RSS of least squares, and ``df`` is nu0 + n.
    """
    k = len(projections) - flat
    for i in range(len(thetas)):
        ssr, signal = residual, 0.0
        for j in range(len(projections)):
            shrink = 1.0 if j < flat else g / (1 + g)
            discount = 0.0 if j < flat else 1 / (1 + g)
            error = np.sqrt(shrink * sigma2) * rng.standard_normal() - discount * projections[j]
            thetas[i, j] = projections[j] + error
            ssr += error**2
            signal += 0.0 if j < flat else thetas[i, j] ** 2
        sigma2 = (ssr + signal / g) / 2 / rng.standard_gamma((df + k) / 2)
        if prior.power > 0:
            g = _draw_g(rng, prior, g, k, signal / sigma2)
        sigma2s[i], gs[i] = sigma2, g


def run_gibbs(
    posterior: GaussianPosterior | ZellnerPosterior,
    rng: np.random.Generator,
    draws: int,
    sigma2: float,
    g: float | None = None,
) -> Draws:
    """Continue a chain from ``sigma2`` and ``g``. beta is drawn first, so it needs no start.

    The kernels take only sums of squares and priors from ``posterior``, never its answers.
    """
    thetas, sigma2s = np.empty((draws, posterior.basis.shape[1])), np.empty(draws)
    if isinstance(posterior, GaussianPosterior):
        unit = posterior.unit
        shape = 0.0 if posterior.known_sigma2 else (posterior.nu0 + posterior.n) / 2
        prior_part = posterior.nu0 * posterior.sigma0_sq / unit
        _normal_prior_chain(
            rng, posterior.diagonal, shape, prior_part, sigma2 / unit, thetas, sigma2s
        )
        return Draws(posterior.to_beta(thetas), sigma2s * unit)
    rule, k, u = posterior.shrinkage, posterior.k, posterior.unexplained
    prior, gs = rule.density(k), np.empty(draws)
    _g_prior_chain(
        rng,
        np.ascontiguousarray(posterior.projections),
        rule.flat,
        float(rule.nu0 + rule.n),
        posterior.total * float((u + rule.prior_sum_of_squares(k, u))[0]),
        GDensity(*map(float, prior or (0, 0, 0, 0))),
        sigma2,
        float(g if prior and g else rule.plug_in_g(k, u)[0]),
        thetas,
        sigma2s,
        gs,
    )
    return Draws(posterior.to_beta(thetas), sigma2s, gs)


def dispersed_start(
    posterior: GaussianPosterior | ZellnerPosterior, place: float
) -> tuple[float, float | None]:
    """(sigma2, g) from one end (0) to the other (1) of the range in which there may be a mode."""
    noise = posterior.at_nodes.noise[posterior.weights > 1e-6 * posterior.weights.max()]
    sigma2 = float(noise.min() ** (1 - place) * noise.max() ** place)
    if isinstance(posterior, GaussianPosterior):
        return sigma2, None
    g = posterior.g_nodes[posterior.weights > 1e-6 * posterior.weights.max()]
    prior = posterior.shrinkage.density(posterior.k)
    return sigma2, float(g.min() ** place * g.max() ** (1 - place)) + (prior.lower if prior else 0)


def fresh_chain(
    posterior: GaussianPosterior | ZellnerPosterior,
    order: tuple[np.random.SeedSequence, float, int],
) -> Draws:
    """A warmed-up chain, from a seed, a place for `dispersed_start` and a number of draws."""
    seed, place, draws = order
    rng = np.random.default_rng(seed)
    _, sigma2, g = run_gibbs(posterior, rng, WARM_UP, *dispersed_start(posterior, place))
    return run_gibbs(posterior, rng, draws, sigma2[-1], None if g is None else g[-1])
