"""A normal posterior or prior, cut off by bounds on its coefficients."""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import Bools, Floats
from linzoo.analytic.gaussian import GaussianPosterior
from linzoo.analytic.posterior import Draws
from linzoo.analytic.prior_rows import PriorRows

__all__ = ["Box", "draw_within", "log_normal_mass", "log_prior_mass"]

_REJECTION_ROUNDS = 50
_SWEEPS = 30


class Box(NamedTuple):
    """The bounds of each coefficient; infinite where there is none."""

    lower: Floats
    upper: Floats

    @classmethod
    def around(cls, chosen: Bools, lower: Floats, upper: Floats) -> "Box":
        """These bounds on the chosen coefficients, and none on the others."""
        box = cls(np.full(len(chosen), -np.inf), np.full(len(chosen), np.inf))
        box.lower[chosen], box.upper[chosen] = lower, upper
        return box

    @property
    def bounded(self) -> Bools:
        return np.isfinite(self.lower) | np.isfinite(self.upper)


def log_normal_mass(mean: Floats, root: Floats, box: Box) -> float:
    """log P(box) under N(mean, root root')."""
    if not (chosen := box.bounded).any():
        return 0.0
    from scipy.stats import multivariate_normal

    sd = np.linalg.norm(root[chosen], axis=1)
    unit, (low, high) = root[chosen] / sd[:, None], ((end - mean)[chosen] / sd for end in box)
    # A small mass is resolved in the lower tail only, so any upper one is reflected there.
    sign = np.where(low > 0, -1.0, 1.0)
    unit, (low, high) = unit * sign[:, None], np.sort([low * sign, high * sign], axis=0)
    normal = multivariate_normal(cov=unit @ unit.T, allow_singular=True, seed=0)
    return float(np.log(max(normal.cdf(high, lower_limit=low), np.finfo(float).tiny)))


def log_prior_mass(prior: PriorRows, box: Box) -> float:
    """The log of what normalises the prior in the box; a flat one between two bounds is uniform."""
    measured, widths = prior.measured, (box.upper - box.lower)[np.isinf(prior.sd)]
    root = np.linalg.inv(prior.root[:, measured])
    normal = log_normal_mass(prior.mean[measured], root, Box(*(end[measured] for end in box)))
    return normal + float(np.log(widths[np.isfinite(widths)]).sum())


def draw_within(
    posterior: GaussianPosterior, box: Box, inside: Floats, rng: np.random.Generator, size: int
) -> Draws:
    """Independent draws: by rejection, or where that is too slow, the ends of Gibbs chains.

    The chains start from ``inside``, a likely point of the box.
    """
    kept = []
    for _ in range(_REJECTION_ROUNDS):
        beta, sigma2, _ = posterior.draw(rng, size)
        within = ((beta >= box.lower) & (beta <= box.upper)).all(axis=1)
        kept.append(np.column_stack([beta, sigma2])[within])
        if sum(map(len, kept)) >= size:
            both = np.concatenate(kept)[:size]
            return Draws(both[:, :-1], both[:, -1])
    beta, directions = np.tile(inside, (size, 1)), _directions(posterior, box, inside)
    for _ in range(_SWEEPS):
        sigma2 = _noise_given(posterior, beta, rng)
        for direction in directions:
            beta = _slide(posterior, box, beta, sigma2, direction, rng)
    return Draws(beta, sigma2)


def _directions(posterior: GaussianPosterior, box: Box, inside: Floats) -> Floats:
    """Lines for Gibbs to move along, as rows, in the posterior's own coordinates.

    Uncorrelated directions mix well away from the bounds, and those that move one bounded
    coefficient at a time mix well in a corner; so there are both.
    """
    scale = np.sqrt(posterior.weights @ posterior.at_nodes.variance)
    root = (posterior.basis * scale)[box.bounded]
    room = np.minimum(inside - box.lower, box.upper - inside)[box.bounded]
    root = root[np.argsort(room / np.linalg.norm(root, axis=1))]
    q, r = np.linalg.qr(root.T, mode="complete")
    singly = np.linalg.solve(r[: len(root)], q.T[: len(root)])
    return np.vstack([q.T, singly if len(root) > 1 else singly[:0]]) * scale


def _noise_given(posterior: GaussianPosterior, beta: Floats, rng: np.random.Generator) -> Floats:
    if posterior.known_sigma2:
        return np.full(len(beta), posterior.known_sigma2)
    d, theta = posterior.diagonal, posterior.to_theta(beta)
    ssr = posterior.unit * (d.data_misfit + theta**2 @ d.data_share - 2 * theta @ d.pull)
    df = posterior.nu0 + posterior.n
    return (posterior.nu0 * posterior.sigma0_sq + ssr) / rng.chisquare(df, len(beta))


def _slide(
    posterior: GaussianPosterior,
    box: Box,
    beta: Floats,
    sigma2: Floats,
    direction: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Redraw each row of beta from its conditional along one line: a truncated normal."""
    from scipy.stats import truncnorm

    loc, variance, _ = posterior.given(np.log(sigma2 / posterior.unit))
    sd = (direction**2 / variance).sum(axis=1) ** -0.5
    centre = ((loc - posterior.to_theta(beta)) / variance) @ direction * sd**2
    move = posterior.basis @ direction
    # What rounding leaves of a zero must not stop a chain that sits on that coefficient's bound.
    move[abs(move) <= 1e-10 * (abs(posterior.basis) @ abs(direction))] = 0.0
    limited = box.bounded & (move != 0)
    ends = np.sort([(end - beta)[:, limited] / move[limited] for end in box], axis=0)
    low, high = ends[0].max(axis=1, initial=-np.inf), ends[1].min(axis=1, initial=np.inf)
    step = truncnorm.ppf(rng.random(len(beta)), (low - centre) / sd, (high - centre) / sd)
    step = np.where(high > low, centre + sd * step, 0.0)
    return np.clip(beta + np.outer(step, move), box.lower, box.upper)
