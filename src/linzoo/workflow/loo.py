"""Leave-one-out log densities: ArviZ's PSIS, and exact values where that is unreliable."""

__all__ = ["Loo", "leave_one_out"]

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.gaussian import GaussianPosterior
from linzoo.analytic.leave_one_out import averaged_loo, gaussian_loo, zellner_loo
from linzoo.analytic.model_average import BEST_KEPT, term_lists
from linzoo.analytic.parallel import single_blas_thread
from linzoo.analytic.zellner import ZellnerPosterior
from linzoo.data import Rows
from linzoo.models import SpikeSlab
from linzoo.results import Fit, SelectionFit

_BLOCK_CELLS = 1_000_000
_LEAST_DRAWS = 100  # Fewer leave no tail to fit a Pareto distribution to.
_MANY_ROWS = 2_000


class Loo(NamedTuple):
    """log p(y_i | the other rows), and the sum of log p(y_i | all the rows).

    ``exact`` and ``unreliable`` count the rows with a high Pareto k that were and were not mended.
    """

    pointwise: Floats
    in_sample: float
    exact: int
    unreliable: int


@single_blas_thread()
def leave_one_out(fit: Fit) -> Loo:
    """A block of rows at a time, so that memory does not grow with rows x draws."""
    rows, size = fit.model.design.rows("Leave-one-out"), fit.chains * fit.draws
    rows = rows._replace(weights=np.ones(len(rows.y)) if rows.weights is None else rows.weights)
    # Smoothing is slow and leaves nearly even weights as they are, which most are among many rows.
    even = 5.0 if len(rows.y) > _MANY_ROWS else 1.001
    pointwise, in_sample, k = np.hstack([_psis(part, even) for part in _log_likelihood(fit, rows)])
    high = np.flatnonzero(~(k <= min(1 - 1 / np.log10(max(size, _LEAST_DRAWS)), 0.7)))
    exact = _exact(fit, rows, high) if len(high) else None
    if exact is None:
        return Loo(pointwise, float(in_sample.sum()), 0, len(high))
    pointwise[high] = exact
    return Loo(pointwise, float(in_sample.sum()), len(high), 0)


def _log_likelihood(fit: Fit, rows: Rows) -> Iterator[Floats]:
    """(some rows, draws) log p(y_i | beta, sigma2)."""
    assert rows.weights is not None
    sigma2 = fit.sample.sigma2
    step = max(_BLOCK_CELLS // len(sigma2), 1)
    for start in range(0, len(rows.y), step):
        block = slice(start, start + step)
        weights = rows.weights[block, None]
        residual = fit.mean_draws(rows.X[block]) - rows.y[block, None]
        yield (np.log(weights) - np.log(2 * np.pi * sigma2) - residual**2 * weights / sigma2) / 2


def _psis(log_likelihood: Floats, even: float) -> Floats:
    """(3, rows) The left-out and the in-sample log density, and Pareto k.

    A row is smoothed unless its largest weight is within ``even`` times the mean weight.
    """
    from arviz_stats.base import array_stats

    least, most = log_likelihood.min(axis=1), log_likelihood.max(axis=1)
    mean_weight = np.exp(least[:, None] - log_likelihood).mean(axis=1)
    in_sample = most + np.log(np.exp(log_likelihood - most[:, None]).mean(axis=1))
    left_out, rough = least - np.log(mean_weight), ~(mean_weight * even > 1)
    k = np.where(rough, np.inf, 0.0)
    # Past this range the tail's weights underflow, and no smoothing could rescue the row.
    rough &= most - least < 500
    if rough.any() and log_likelihood.shape[1] >= _LEAST_DRAWS:
        left_out[rough], k[rough], _ = array_stats.loo(log_likelihood[rough, None])
    return np.array([left_out, in_sample, k])


def _exact(fit: Fit, rows: Rows, which: Ints) -> Floats | None:
    assert rows.weights is not None
    model, posterior = fit.model, getattr(fit.model, "posterior", None)
    if isinstance(posterior, GaussianPosterior):
        return gaussian_loo(posterior, rows.X, rows.y, rows.weights, which)
    X, y, weights = rows.X[which], rows.y[which], rows.weights[which]
    if isinstance(posterior, ZellnerPosterior):
        return zellner_loo(posterior, X, y, weights)
    if isinstance(fit, SelectionFit) and isinstance(model, SpikeSlab) and _keeps_every_model(fit):
        by_model = (
            _submodel_loo(model, terms, X, y, weights) for terms in term_lists(fit.average.best)
        )
        return averaged_loo(by_model, fit.average.best_probability)
    return None


def _keeps_every_model(fit: SelectionFit) -> bool:
    return fit.method == "exact" and 2 ** len(fit.model.candidates) <= BEST_KEPT


def _submodel_loo(model: SpikeSlab, terms: Ints, X: Floats, y: Floats, weights: Floats) -> Floats:
    submodel = model.submodel([model.candidates[term] for term in terms])
    columns = [model.coefficients.index(name) for name in submodel.coefficients]
    return zellner_loo(submodel.posterior, X[:, columns], y, weights)
