"""How far draws are from exact values, in Monte Carlo standard errors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from linzoo.analytic.arrays import Floats
from linzoo.analytic.marginals import Marginal
from linzoo.results.diagnostics import effective_size

__all__ = ["Check", "log_moments", "moment_checks", "probability_check", "tail_checks"]


class Check(NamedTuple):
    """One statistic of one parameter. ``z`` is about standard normal if the draws are right."""

    parameter: str
    statistic: str
    exact: float
    estimate: float
    mcse: float
    z: float
    ess: float


def moment_checks(name: str, chains: Floats, mean: float, sd: float) -> Iterator[Check]:
    """The mean and the sd of (chains, draws)."""
    standard = (chains - mean) / sd
    ess = effective_size(standard)
    yield Check(name, "mean", mean, chains.mean(), sd / ess**0.5, standard.mean() * ess**0.5, ess)
    squares = standard**2
    ess, ratio = effective_size(squares), max(squares.mean(), 1e-300)
    # A mean of squares is skewed, and its log much less so.
    error = max(squares.std() / ratio, 1.0) / ess**0.5
    yield Check(name, "sd", sd, chains.std(), sd * error / 2, np.log(ratio) / error, ess)


def _binomial_score(share: float, probability: float, size: float) -> float:
    """The normal score of a share among ``size`` independent trials; valid for rare events too."""
    count = share * size
    if share > probability:
        return max(-float(special.ndtri(special.betainc(count, size - count + 1, probability))), 0)
    if share < probability:
        return -_binomial_score(1 - share, 1 - probability, size)
    return 0.0


def probability_check(name: str, events: Floats, probability: float, fallback_ess: float) -> Check:
    """The share of (chains, draws) in which an event happens.

    A few occurrences say little about their own autocorrelation, so a rare event is credited with
    no more than the effective size of the sampler's other output.
    """
    share, ess = float(events.mean()), min(effective_size(events), events.size)
    if min(share, 1 - share) * ess < 50:
        ess = min(ess, fallback_ess)
    error = np.sqrt(probability * (1 - probability) / ess)
    # The exact value is itself rounded, so no single draw can be infinitely surprising.
    score = _binomial_score(share, float(np.clip(probability, 1e-15, 1 - 1e-15)), ess)
    return Check(name, "inclusion", probability, share, error, score, ess)


def tail_checks(name: str, chains: Floats, marginal: Marginal) -> Iterator[Check]:
    """The 5% and 95% quantiles, judged by the share of the draws below their exact values."""
    for level, exact in zip((0.05, 0.95), marginal.quantile([0.05, 0.95]), strict=True):
        if exact == 0:  # On the spike, which the inclusion probability checks.
            continue
        below = probability_check(name, (chains <= exact).astype(float), level, chains.size)
        error = below.mcse / float(marginal.pdf(exact))
        yield Check(
            name, f"{level:.0%}", exact, np.quantile(chains, level), error, -below.z, below.ess
        )


def log_moments(marginal: Marginal) -> tuple[float, float]:
    """The mean and sd of the log of a positive quantity."""
    low, high = np.log(marginal.quantile([1e-8, 1 - 1e-8]))
    logs = np.linspace(low, high, 1000)
    weights = np.concatenate(
        [marginal.pdf(np.exp(part)) * np.exp(part) for part in np.split(logs, 10)]
    )
    mean = np.average(logs, weights=weights)
    return float(mean), float(np.sqrt(np.average((logs - mean) ** 2, weights=weights)))
