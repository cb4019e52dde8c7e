"""The columns of a summary table, from formulas or from draws."""

from typing import Any

import numpy as np
from scipy import sparse

from linzoo.analytic.arrays import Floats
from linzoo.analytic.marginals import IntervalKind
from linzoo.analytic.posterior import Draws, Posterior
from linzoo.errors import InputError
from linzoo.priors import require_number
from linzoo.results.diagnostics import diagnose

__all__ = ["check_interval", "dense", "draw_interval", "summarise_draws", "summarise_exact"]

_MOST_DIAGNOSED = 200  # Under selection; the rest are so rarely included that ESS says little.


def check_interval(prob: float, interval: str) -> None:
    """Raise unless these describe an interval."""
    require_number("prob", prob, 0, 1)
    if interval not in ("hdi", "eti"):
        raise InputError(f"interval must be 'hdi' or 'eti', not {interval!r}.")


def dense(beta: Any) -> Floats:
    """Draws as an ordinary array."""
    return beta.toarray() if sparse.issparse(beta) else beta


def draw_interval(values: Floats, prob: float, interval: IntervalKind) -> Floats:
    """(..., 2) The interval of the draws along the last axis."""
    if interval == "eti":
        return np.moveaxis(np.quantile(values, [(1 - prob) / 2, (1 + prob) / 2], axis=-1), 0, -1)
    if values.size == 0:
        return np.empty((*values.shape[:-1], 2))
    from arviz_stats.base import array_stats

    return np.asarray(array_stats.hdi(values, prob, axis=-1))


def summarise_exact(posterior: Posterior, prob: float, interval: IntervalKind) -> dict[str, Floats]:
    """Each coefficient, then sigma2."""
    marginals = [*map(posterior.marginal, range(len(posterior.location))), posterior.sigma2]
    lower, upper = np.transpose([marginal.interval(prob, interval) for marginal in marginals])
    mean, sd = posterior.sigma2_moments
    return {
        "mean": np.append(posterior.mean, mean),
        "sd": np.append(posterior.sd, sd),
        "lower": lower,
        "upper": upper,
    }


def summarise_draws(
    sample: Draws, chains: int | None, prob: float, interval: IntervalKind
) -> dict[str, Floats]:
    """Each coefficient, then sigma2. ``chains`` is None for independent draws."""
    # In its own units, sigma2 may be too large or too small to square.
    size, unit = len(sample.sigma2), 2.0 ** np.round(np.log2(sample.sigma2[0]))
    sample, units = (
        sample._replace(sigma2=sample.sigma2 / unit),
        np.append(np.ones(sample.beta.shape[1]), unit),
    )
    if sparse.issparse(sample.beta):
        values = sparse.hstack([sample.beta, sample.sigma2[:, None]], format="csc")
        count, mean = np.diff(values.indptr), values.sum(axis=0) / size
        apart = values.copy()
        apart.data = (values.data - np.repeat(mean, count)) ** 2
        sd = np.sqrt((apart.sum(axis=0) + (size - count) * mean**2) / max(size - 1, 1))
        # A coefficient that is nearly always zero has the interval [0, 0].
        shown = np.flatnonzero(count >= (1 - prob) / 2 * size - 1)
        diagnosed = np.argsort(-count, kind="stable")[:_MOST_DIAGNOSED]
    else:
        values = np.vstack([sample.beta.T, sample.sigma2]).T
        mean = values[0] + (values - values[0]).mean(axis=0)
        sd = np.sqrt(((values - mean) ** 2).sum(axis=0) / max(size - 1, 1))
        shown = diagnosed = np.arange(len(mean))
    ends = np.zeros((len(mean), 2))
    for block in np.array_split(shown, len(shown) * size // 4_000_000 + 1):
        ends[block] = draw_interval(dense(values[:, block]).T, prob, interval)
    table = {"mean": mean, "sd": sd, "lower": ends[:, 0], "upper": ends[:, 1]}
    table = {name: column * units for name, column in table.items()}
    if chains is None:
        return table | {"mcse": table["sd"] / np.sqrt(size)}
    checks = np.full((len(mean), 3), np.nan)
    checks[diagnosed] = [
        diagnose(column.reshape(chains, -1)) for column in dense(values[:, diagnosed]).T
    ]
    return table | {"mcse": checks[:, 0] * units, "ess": checks[:, 1], "r_hat": checks[:, 2]}
