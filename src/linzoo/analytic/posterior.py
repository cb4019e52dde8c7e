"""What every exact posterior offers, and the form that those of a single model share."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linzoo.analytic.arrays import Bools, Floats
from linzoo.analytic.marginals import Marginal, Point, StudentMixture
from linzoo.analytic.reduction import triangle

__all__ = ["Conditional", "Draws", "LinearPosterior", "Posterior", "inverse_gamma_moments"]


class Draws(NamedTuple):
    """Draws of ``beta`` (draws, p; sparse under selection), ``sigma2`` and any ``g`` (draws,)."""

    beta: Floats | csr_array
    sigma2: Floats
    g: Floats | None = None


class Posterior(ABC):
    """An exact posterior. A moment that does not exist is inf.

    Moments of beta exist below the order ``tail_df``, and those of sigma2 below half of it.
    """

    tail_df: float

    @property
    @abstractmethod
    def location(self) -> Floats:
        """(p,) The mean of beta, or its centre where the tails are too heavy for a mean."""

    @property
    def mean(self) -> Floats:
        """(p,) Posterior mean of beta."""
        return self.location

    @property
    @abstractmethod
    def sd(self) -> Floats:
        """(p,) Posterior standard deviation of beta."""

    @property
    @abstractmethod
    def covariance_root(self) -> Floats | None:
        """(p, any) L with LL' the covariance of beta; None if that is infinite or imprecise."""

    @property
    @abstractmethod
    def sigma2_moments(self) -> tuple[float, float]:
        """Posterior mean and standard deviation of sigma2."""

    @property
    @abstractmethod
    def sigma2(self) -> Marginal:
        """The posterior of sigma2."""

    @abstractmethod
    def marginal(self, column: int) -> Marginal:
        """The posterior of one coefficient."""


def inverse_gamma_moments(df: float, mean_rate: float, mean_rate_sq: float) -> tuple[float, float]:
    """Mean and sd of S / chi-square(df), from the first two moments of S."""
    mean = mean_rate / (df - 2) if df > 2 else np.inf
    if df <= 4:
        return mean, np.inf
    return mean, mean * float(np.sqrt(mean_rate_sq / mean_rate**2 * (df - 2) / (df - 4) - 1))


class Conditional(NamedTuple):
    """Given the index: theta ~ N(loc, variance W) and sigma2 = noise W, W = df / chi-square(df)."""

    loc: Floats
    variance: Floats
    noise: Floats


class LinearPosterior(Posterior):
    """beta = offset + basis theta, where theta is spherical Student t given one scalar index.

    The index is g under a g-prior, and sigma2 under a normal prior (when ``df`` is inf).

    Attributes
    ----------
    offset : (p,)
    basis : (p, free)
    inverse_basis : (free, p)
    log_jacobian : float
        log |d theta / d beta|.
    weights : (nodes,)
        Quadrature weights of the index.
    at_nodes : Conditional
    heavy_tailed : (p,)
        The coefficients whose tails follow sigma2's.
    """

    log_evidence: float
    offset: Floats
    basis: Floats
    inverse_basis: Floats
    log_jacobian: float
    df: float
    weights: Floats
    at_nodes: Conditional
    heavy_tailed: Bools

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: int) -> Draws:
        """Independent draws."""

    @abstractmethod
    def log_density(self, beta: Floats, sigma2: float, g: float | None = None) -> float:
        """The normalised log posterior density of whichever of these are unknown."""

    def to_beta(self, theta: Floats) -> Floats:
        """Coefficients in the user's units, from the coordinates in which they are independent."""
        beta = theta @ self.basis.T
        beta += self.offset
        return beta

    def to_theta(self, beta: Floats) -> Floats:
        """The inverse of `to_beta`."""
        return (beta - self.offset) @ self.inverse_basis.T

    def _log_normal(self, beta: Floats, loc: Floats, variance: Floats) -> float:
        squares = (self.to_theta(beta) - loc) ** 2 / variance
        return float(self.log_jacobian - np.sum(np.log(2 * np.pi * variance) + squares) / 2)

    @cached_property
    def location(self) -> Floats:
        return self.to_beta(self.weights @ self.at_nodes.loc)

    @property
    def mean(self) -> Floats:
        return np.where(self.heavy_tailed & (self.tail_df <= 1), np.inf, self.location)

    @cached_property
    def _root(self) -> Floats:
        loc, variance, _ = self.at_nodes
        inflation = 1 / (1 - 2 / self.df) if self.df > 2 else 1.0
        within = self.basis * np.sqrt(self.weights @ variance * inflation)
        between = np.sqrt(self.weights)[:, None] * (loc - self.weights @ loc)
        return np.hstack([within, self.basis @ triangle(between).T])

    @property
    def covariance_root(self) -> Floats | None:
        return self._root if np.isfinite(self.sd).all() else None

    @cached_property
    def sd(self) -> Floats:
        finite = np.linalg.norm(self._root, axis=1)
        return np.where(self.heavy_tailed & (self.tail_df <= 2), np.inf, finite)

    def marginal(self, column: int) -> Marginal:
        row = self.basis[column]
        if not row.any():
            return Point(float(self.offset[column]))
        loc = self.offset[column] + self.at_nodes.loc @ row
        return StudentMixture(self.weights, loc, np.sqrt(self.at_nodes.variance @ row**2), self.df)
