"""`SpikeSlab` in PyMC, at a fixed dimension: excluded coefficients keep a harmless pseudo-prior."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from linzoo.analytic.reduction import UNEXPLAINED_FLOOR
from linzoo.models import declaration as d
from linzoo.priors import Bernoulli, BetaBinomial

if TYPE_CHECKING:
    from linzoo.models.spike_slab import SpikeSlab

__all__ = ["declare_selection"]


def declare_selection(model: "SpikeSlab") -> None:
    """Add z, g, sigma2, b, beta = z b and y to the PyMC model in context."""
    selection, rows = model.selection, model.design.rows("PyMC")
    rule, zeros = selection.shrinkage, np.zeros(selection.p)
    shrunk, data = d.projected_factor(rows, model.flat, zeros)
    lengths = model.pseudo_prior.lengths[shrunk]
    total = max(np.sum(data[:, -1] ** 2), selection.total * 1e-6)

    def included(z: Any) -> Any:
        by_column = z[np.repeat(np.arange(len(model.candidates)), selection.space.widths)]
        return pt.ones(selection.p, dtype="float64")[selection.columns].set(by_column)

    def factor(z: Any) -> Any:
        """R of [the included columns, y], with pseudo-priors in the excluded columns' places."""
        mask = pt.concatenate([included(z)[shrunk], [1.0]])
        stacked = pt.concatenate([data * mask, pt.diag((1 - mask) * np.append(lengths, 0))])
        return pt.linalg.qr(stacked, mode="r")[: len(data)]

    def independent(z: Any) -> Any:
        return pt.all(pt.abs(pt.diagonal(factor(z))[:-1]) > selection.tolerance * lengths)

    z = _indicators(model, independent) if model.candidates else pt.zeros(0, dtype="int64")
    root, k = factor(z), included(z)[shrunk].sum()
    unexplained = pt.maximum(root[-1, -1] ** 2 / total, np.float64(UNEXPLAINED_FLOOR))
    sigma0_sq = model.options["sigma0_sq"] or unexplained * total / (rule.m - k)

    g = d.g_variable(rule.g, rule.n, rule.flat, k, unexplained)
    sigma2 = d.noise_variable(rule.nu0, sigma0_sq, start=total / rule.m)
    b = d.normal_rows("b", zeros, root[:-1, :-1], g * sigma2, shrunk)
    beta = pm.Deterministic("beta", included(z) * b, dims="coef")
    d.observe(rows, d.observed_columns(rows) @ beta, sigma2)


def _indicators(model: "SpikeSlab", independent: Any) -> Any:
    """z, under the model prior restricted to the admissible models."""
    space, prior, count = model.selection.space, model.options["model_prior"], len(model.candidates)
    child, parent = (
        np.array([(c, p) for c in range(count) for p in space.parents[c]], int).reshape(-1, 2).T
    )
    restricted = len(child) or space.max_columns < space.starts[-1] or count <= 20
    log_total = np.nan_to_num(model.prior_mass().log_total) if restricted else 0.0

    def logp(z: Any, _: Any) -> Any:
        if isinstance(prior, BetaBinomial):
            size, a, b = z.sum(), np.float64(prior.a), np.float64(prior.b)
            value = pt.special.betaln(a + size, b + count - size) - pt.special.betaln(a, b)
        else:
            value = pm.logp(pm.Bernoulli.dist(_probabilities(model, prior)), z).sum()
        heredity = pt.all(z[child] <= z[parent]) & pt.all((z >= 0) & (z <= 1))
        admissible = heredity & (z @ space.widths <= space.max_columns) & independent(z)
        return pt.switch(admissible, value - log_total, -np.inf)

    return pm.CustomDist(
        "z",
        np.zeros(count, dtype="int64"),
        logp=logp,
        random=lambda _, rng, size: rng.choice(model.explored_prior.drawn.toarray()),
        support_point=lambda rv, size, empty: empty,
        signature="(t)->(t)",
        dtype="int64",
        dims="term",
    )


def _probabilities(model: "SpikeSlab", prior: Any) -> Any:
    p = prior.p if isinstance(prior, Bernoulli) else 0.5
    if not isinstance(p, dict):
        return np.full(len(model.candidates), p)
    by_term = {model.design.find_term(name).name: value for name, value in p.items()}
    return np.array([by_term[name] for name in model.candidates])
