"""Exact log p(y_i | the other rows), under the prior that the fit to all the rows had.

Each result is NaN for a row without which a flat-prior coefficient would be undetermined.
"""

__all__ = ["averaged_loo", "gaussian_loo", "zellner_loo"]

from collections.abc import Iterable

import numpy as np
from scipy import special

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.gaussian import GaussianPosterior, require_identified
from linzoo.analytic.rank import column_names
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR, reduce_rows
from linzoo.analytic.zellner import ZellnerPosterior
from linzoo.errors import InputError

_ROUNDING = 1e-12  # A leverage this near to one is one.


def gaussian_loo(
    posterior: GaussianPosterior, X: Floats, y: Floats, weights: Floats, which: Ints
) -> Floats:
    """For the rows ``which``, as the ratio of the evidence with each to that without it."""
    names, values = column_names(None, X.shape[1]), np.full(len(which), np.nan)
    for place, row in enumerate(which):
        try:
            rest = reduce_rows(*(np.delete(part, row, axis=0) for part in (X, y, weights)))
            require_identified(rest, posterior.prior, names)
            without = GaussianPosterior(
                rest,
                posterior.prior,
                nu0=posterior.nu0,
                sigma0_sq=posterior.sigma0_sq if posterior.nu0 else None,
                known_sigma2=posterior.known_sigma2,
            )
        except InputError:
            continue  # The other rows' posterior is improper.
        values[place] = posterior.log_evidence - without.log_evidence
    return values


def zellner_loo(posterior: ZellnerPosterior, X: Floats, y: Floats, weights: Floats) -> Floats:
    """For each row given. It is a Student t given g, and 1 / p is the posterior mean of its own."""
    rule, df, root_weights = posterior.shrinkage, posterior.df, np.sqrt(weights)
    q = X @ posterior.basis * root_weights[:, None]
    spare = 1 - np.vecdot(q, q)
    residual = root_weights * (y - X @ posterior.offset) - q @ posterior.projections
    residual[spare < _ROUNDING], spare[spare < _ROUNDING] = 0, 0
    shrunk = q[:, rule.flat :]
    leverage, fitted = np.vecdot(shrunk, shrunk), shrunk @ posterior.projections[rule.flat :]
    spare[(spare + leverage < _ROUNDING) | (df <= 1)] = np.nan

    g, log_weights = _g_nodes(posterior)
    spare = spare[:, None] + leverage[:, None] / (1 + g)
    residual = residual[:, None] + fitted[:, None] / (1 + g)
    squares = posterior.total * rule.sum_of_squares(posterior.k, posterior.unexplained, g)
    remaining = np.maximum(1 - residual**2 / spare / squares, np.finfo(float).eps)
    given_g = (np.log(spare / squares) + (df - 1) * np.log(remaining)) / 2
    constant = np.log(root_weights) - special.betaln((df - 1) / 2, 0.5)
    return constant - special.logsumexp(log_weights - given_g, axis=1)


def _g_nodes(posterior: ZellnerPosterior) -> tuple[Floats, Floats]:
    """Nodes and log weights that reach further than the fit's own: without an outlier, g grows."""
    rule, k, prior = posterior.shrinkage, posterior.k, posterior.shrinkage.density(posterior.k)
    if prior is None or k == 0:
        return posterior.g_nodes, np.zeros(1)
    g = rule.nodes(k, np.array([UNEXPLAINED_FLOOR])).g[0]
    g = g[g > prior.lower]
    joint = rule.log_likelihood(k, posterior.unexplained, g) + prior.log_density(g)
    return g, special.log_softmax(joint + np.log(g - prior.lower))


def averaged_loo(by_model: Iterable[Floats], probability: Floats) -> Floats:
    """Over models, from each one's own values and its probability given all the rows."""
    total = np.array(-np.inf)
    for values, share in zip(by_model, probability, strict=True):
        with np.errstate(divide="ignore", invalid="ignore"):
            total = np.logaddexp(total, np.log(share) - values)
    return -total
