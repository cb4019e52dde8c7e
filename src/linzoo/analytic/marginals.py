"""One-dimensional posterior distributions, with their quantiles and intervals."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from linzoo.analytic.arrays import Floats

__all__ = [
    "IntervalKind",
    "InverseGammaMixture",
    "LogScaleDensity",
    "Marginal",
    "Point",
    "SpikeAndSlab",
    "StudentMixture",
]

type IntervalKind = Literal["hdi", "eti"]

_REACH = 6.0  # Quantile curves are tabulated out to this normal score.
_FIRST_KNOTS = 1.5 * np.sinh(np.linspace(-3.6, 3.6, 33))
_SHARES_BELOW = special.expit(np.sinh(np.linspace(-3.4, 3.4, 201)))  # Of what an HDI leaves out.


class Marginal(ABC):
    """The distribution of one parameter."""

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Floats:
        """P(value <= x)."""

    @abstractmethod
    def pdf(self, x: ArrayLike) -> Floats:
        """Density of the continuous part."""

    @abstractmethod
    def quantile(self, prob: ArrayLike) -> Floats:
        """The inverse of `cdf`."""

    @abstractmethod
    def hdi(self, prob: float) -> Floats:
        """The shortest interval of probability ``prob``."""

    def interval(self, prob: float, kind: IntervalKind = "hdi") -> Floats:
        """The shortest (``"hdi"``) or equal-tailed (``"eti"``) interval, as [lower, upper]."""
        return self.hdi(prob) if kind == "hdi" else self.quantile([(1 - prob) / 2, (1 + prob) / 2])


@dataclass(frozen=True)
class Point(Marginal):
    """All mass on one value."""

    value: float

    def cdf(self, x: ArrayLike) -> Floats:
        return (np.asarray(x) >= self.value).astype(float)

    def pdf(self, x: ArrayLike) -> Floats:
        return np.zeros(np.shape(x))

    def quantile(self, prob: ArrayLike) -> Floats:
        return np.full(np.shape(prob), self.value)

    def hdi(self, prob: float) -> Floats:
        return np.full(2, self.value)


class _Continuous(Marginal):
    """A distribution known through its cdf and density in a coordinate t of about unit spread.

    t is nearly linear in the normal score of the cdf, so a few dozen evaluations tabulate the
    whole quantile curve. That makes the search for the shortest interval global, and cheap.
    """

    centre: float
    spread: float
    log_scale = False

    @abstractmethod
    def _evaluate(self, t: Floats) -> tuple[Floats, Floats]:
        """The cdf and the density of t."""

    def _value(self, t: Floats) -> Floats:
        x = self.centre + self.spread * t
        return np.exp(x) if self.log_scale else x

    def _coordinate(self, x: ArrayLike) -> Floats:
        values = np.asarray(x, dtype=float)
        if self.log_scale:
            values = np.log(np.maximum(values, 1e-300))
        return (values - self.centre) / self.spread

    def cdf(self, x: ArrayLike) -> Floats:
        return self._evaluate(self._coordinate(x))[0]

    def pdf(self, x: ArrayLike) -> Floats:
        density = self._evaluate(self._coordinate(x))[1] / self.spread
        return density / np.maximum(x, 1e-300) if self.log_scale else density

    def _knots_at(self, t: Floats) -> Floats:
        cdf, density = self._evaluate(t)
        score = special.ndtri(np.clip(cdf, 1e-13, 1 - 1e-13))
        slope = np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi) / np.maximum(density, 1e-200)
        return np.array([t, score, slope])

    @cached_property
    def _knots(self) -> Floats:
        """Rows t, normal score and dt/dscore, refined until cubics join them closely."""
        knots = self._knots_at(_FIRST_KNOTS)
        for _ in range(80):
            t, score, slope = knots
            gap, width = score[1:] - score[:-1], t[1:] - t[:-1]
            bent = abs((slope[1:] + slope[:-1]) * gap - 2 * width) > 0.05 * width
            rough = (score[1:] > -_REACH) & (score[:-1] < _REACH) & (gap > 1e-4)
            rough &= bent | (gap > 1.5)
            ends = np.array([score[0] > -_REACH, score[-1] < _REACH])
            extra = np.append(t[:-1][rough] + width[rough] / 2, 3 * t[[0, -1]][ends])
            if not len(extra):
                break
            knots = np.hstack([knots, self._knots_at(extra)])
            knots = knots[:, np.argsort(knots[0])]
        rising = np.diff(np.maximum.accumulate(knots[1]), prepend=-np.inf) > 0
        return knots[:, rising]

    def _interpolate(self, prob: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """Approximate quantiles of t, and the knots on either side."""
        t, score, slope = self._knots
        target = np.minimum(np.maximum(special.ndtri(prob), score[0]), score[-1])
        i = score[1:-1].searchsorted(target)
        gap, width = score[i + 1] - score[i], t[i + 1] - t[i]
        u = (target - score[i]) / gap
        # Slopes beyond three times the secant would make the cubic turn back.
        left, right = (np.minimum(slope[j] * gap / width, 3) for j in (i, i + 1))
        share = u + u * (1 - u) * ((left - 1) * (1 - u) - (right - 1) * u)
        return t[i] + width * share, t[i], t[i + 1]

    def quantile(self, prob: ArrayLike) -> Floats:
        t, low, high = self._interpolate(prob)
        for _ in range(4):
            cdf, density = self._evaluate(t)
            newton = (cdf - np.asarray(prob)) / np.maximum(density, 1e-200)
            t = np.minimum(np.maximum(t - newton, low), high)
            if np.all(abs(newton) < 1e-4 * (high - low)):  # What is left is about its square.
                break
        return self._value(t)

    def hdi(self, prob: float) -> Floats:
        below = (1 - prob) * _SHARES_BELOW
        lower, upper = self._value(self._interpolate([below, below + prob])[0])
        widths = (upper - lower) / (upper - lower).min()
        best = min(max(int(np.argmin(widths)), 1), len(widths) - 2)
        # A parabola through the three shortest finds the minimum between them.
        before, at, after = widths[best - 1 : best + 2]
        offset = (before - after) / 2 / max(before - 2 * at + after, 1e-300)
        start = np.interp(offset, [-1, 0, 1], below[best - 1 : best + 2])
        return self.quantile(np.array([start, start + prob]))


class StudentMixture(_Continuous):
    """A mixture of Student t distributions with common ``df``; normal ones if that is inf."""

    def __init__(self, weights: Floats, loc: Floats, scale: Floats, df: float) -> None:
        kept = weights > 1e-14 * weights.max()
        self.weights, self.df = weights[kept] / weights[kept].sum(), df
        self.centre = float(self.weights @ loc[kept])
        self.spread = float(np.exp(self.weights @ np.log(scale[kept])))
        self._loc = (loc[kept] - self.centre) / self.spread
        self._scale = scale[kept] / self.spread

    def _evaluate(self, t: Floats) -> tuple[Floats, Floats]:
        z, df = (t[..., None] - self._loc) / self._scale, self.df
        if np.isinf(df):
            cdf, density = special.ndtr(z), np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        else:
            log_peak = -special.betaln(df / 2, 0.5) - np.log(df) / 2
            cdf = special.stdtr(df, z)
            density = np.exp(log_peak - (df + 1) / 2 * np.log1p(z * z / df))
        return cdf @ self.weights, density @ (self.weights / self._scale)

    def quantile(self, prob: ArrayLike) -> Floats:
        if len(self.weights) > 1:
            return super().quantile(prob)
        return self._value(special.stdtrit(self.df, prob))

    def hdi(self, prob: float) -> Floats:
        return super().hdi(prob) if len(self.weights) > 1 else self.interval(prob, "eti")


class InverseGammaMixture(_Continuous):
    """A mixture of InverseGamma(shape, rate) distributions with a common shape."""

    log_scale = True

    def __init__(self, weights: Floats, shape: float, rate: Floats) -> None:
        kept = weights > 1e-14 * weights.max()
        self.weights, self.shape = weights[kept] / weights[kept].sum(), shape
        self._log_rate = np.log(rate[kept])
        self.centre = float(self.weights @ self._log_rate - np.log(shape))
        self.spread = shape**-0.5

    def _evaluate(self, t: Floats) -> tuple[Floats, Floats]:
        log_z = np.minimum(self._log_rate - self.centre - self.spread * t[..., None], 600)
        z = np.exp(log_z)
        density = np.exp(self.shape * log_z - z - special.gammaln(self.shape)) * self.spread
        return special.gammaincc(self.shape, z) @ self.weights, density @ self.weights


class LogScaleDensity(_Continuous):
    """``unit`` times the exp of a quantity with this density, which ``grid`` resolves."""

    log_scale = True

    def __init__(self, log_density: Callable[[Floats], Floats], grid: Floats, unit: float) -> None:
        self._log_density, self._grid = log_density, grid
        self._peak = float(grid[np.argmax(log_density(grid))])
        self.centre, self.spread = self._peak + np.log(unit), 2 * float(grid[1] - grid[0])
        self._below = np.append(0, np.cumsum(self._mass(grid[:-1], grid[1:])))

    def _mass(self, start: Floats, stop: Floats) -> Floats:
        nodes, weights = special.roots_sh_legendre(5)
        points = start[..., None] + (stop - start)[..., None] * nodes
        return np.exp(self._log_density(points)) @ weights * (stop - start)

    def _evaluate(self, t: Floats) -> tuple[Floats, Floats]:
        x = np.asarray(np.clip(self._peak + self.spread * t, self._grid[0], self._grid[-1]))
        cell = np.searchsorted(self._grid, x, side="right") - 1
        cdf = self._below[cell] + self._mass(np.asarray(self._grid[cell]), x)
        return cdf / self._below[-1], np.exp(self._log_density(x)) * self.spread


@dataclass(frozen=True)
class SpikeAndSlab(Marginal):
    """Zero with probability 1 - ``inclusion``, and otherwise a draw from ``slab``."""

    inclusion: float
    slab: Marginal

    def cdf(self, x: ArrayLike) -> Floats:
        return self.inclusion * self.slab.cdf(x) + (1 - self.inclusion) * (np.asarray(x) >= 0)

    def pdf(self, x: ArrayLike) -> Floats:
        return self.inclusion * self.slab.pdf(x)

    def quantile(self, prob: ArrayLike) -> Floats:
        wanted = np.asarray(prob, dtype=float)
        negative, spike = self.inclusion * self.slab.cdf(0.0), 1 - self.inclusion
        outside = (wanted < negative) | (wanted > negative + spike)
        within_slab = np.where(wanted < negative, wanted, wanted - spike)
        result = np.zeros(wanted.shape)
        if outside.any():
            result[outside] = self.slab.quantile(within_slab[outside] / self.inclusion)
        return result

    def hdi(self, prob: float) -> Floats:
        needed = prob - (1 - self.inclusion)
        if needed <= 0:
            return np.zeros(2)
        # The interval either takes in the spike, and then needs less of the slab, or avoids it.
        level, negative = needed / self.inclusion, float(self.slab.cdf(0.0))
        candidates = [self.slab.hdi(level)]
        if not candidates[0][0] <= 0 <= candidates[0][1]:
            far = negative + level if candidates[0][0] > 0 else negative - level
            candidates = [np.sort([0.0, float(self.slab.quantile(far))])]
        if self.inclusion > prob:
            candidates.append(self.slab.hdi(prob / self.inclusion))
        return min(candidates, key=lambda ends: ends[1] - ends[0])
