"""The pieces from which the models' PyMC declarations are written.

No density here calls `analytic`, so agreement between the two means something. The exact posterior
supplies only a change of coordinates, which makes NUTS quick and leaves the density as it is.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.posterior import LinearPosterior
from linzoo.data import Rows
from linzoo.priors import EmpiricalBayes, GRule, HyperG, HyperGN, Robust, ZellnerSiow

__all__ = [
    "Whitening",
    "g_variable",
    "noise_variable",
    "normal_rows",
    "observe",
    "observed_columns",
    "projected_factor",
    "to_point",
]


class Whitening(Transform):
    """value = centre + root @ u. Like `LogAbove`, it works on arrays as well as on tensors."""

    name, ndim_supp = "whitened", 1

    def __init__(
        self, centre: Floats, root: Floats, inverse: Floats, log_determinant: float
    ) -> None:
        self.centre, self.root, self.inverse = centre, root, inverse
        self.log_determinant = log_determinant

    @classmethod
    def of(cls, posterior: LinearPosterior) -> "Whitening":
        """The coordinates in which this posterior is roughly a standard normal."""
        free = posterior.basis.any(axis=1)
        scale = np.exp(posterior.weights @ np.log(posterior.at_nodes.variance) / 2)
        return cls(
            posterior.location[free],
            posterior.basis[free] * scale,
            posterior.inverse_basis[:, free] / scale[:, None],
            float(np.log(scale).sum() - posterior.log_jacobian),
        )

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - self.centre) @ self.inverse.T

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value @ self.root.T + self.centre

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.full(value.shape[:-1], self.log_determinant)


class LogAbove(Transform):
    """value = lower + exp(u)."""

    name, ndim_supp = "log", 0

    def __init__(self, lower: float = 0.0) -> None:
        self.lower = lower

    def forward(self, value: Any, *inputs: Any) -> Any:
        return np.log(value - self.lower)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.lower + np.exp(value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value


def to_point(model: pm.Model, variables: Sequence[Any], values: dict[str, Any]) -> dict[str, Any]:
    """Values in the user's units, as the transformed ones that PyMC's samplers hold."""
    point = {}
    for variable in variables:
        transform, held = model.rvs_to_transforms[variable], model.rvs_to_values[variable]
        value = values[variable.name]
        point[held.name] = np.asarray(transform.forward(value) if transform else value, held.dtype)
    return point


def observed_columns(rows: Rows) -> Any:
    """X, as data that ``pm.set_data`` can replace."""
    return pm.Data("X", np.array(rows.X), dims=("obs", "column"))


def observe(rows: Rows, mean: Any, sigma2: Any) -> None:
    """y ~ N(mean, sigma2 / weights)."""
    weights = 1.0 if rows.weights is None else pm.Data("weights", rows.weights.copy(), dims="obs")
    pm.Normal("y", mean, pt.sqrt(sigma2 / weights), observed=rows.y, shape=mean.shape, dims="obs")


def noise_variable(nu0: float, sigma0_sq: Any, start: float) -> Any:
    """sigma2 ~ InverseGamma(nu0 / 2, nu0 sigma0_sq / 2); for nu0 = 0, a density of 1 / sigma2."""
    if nu0 > 0:
        return pm.InverseGamma("sigma2", nu0 / 2, nu0 * sigma0_sq / 2, default_transform=LogAbove())
    return pm.CustomDist(
        "sigma2",
        np.float64(start),
        logp=lambda value, _: -pt.log(value),
        support_point=lambda rv, size, start: start,
        default_transform=LogAbove(),
    )


def g_variable(rule: GRule, n: int, flat: int, k: Any, unexplained: Any) -> Any:
    """g for a model of k g-prior columns: a number, a function of the fit, or a random variable."""
    match rule:
        case ZellnerSiow():
            return pm.InverseGamma("g", 0.5, n / 2, default_transform=LogAbove())
        case HyperG(a):
            return _shifted_pareto(a / 2 - 1, shift=1.0, least=1.0)
        case HyperGN(a):
            return _shifted_pareto(a / 2 - 1, shift=n, least=float(n))
        case Robust():
            return _shifted_pareto(0.5, shift=1.0, least=(n + 1) / (k + flat + (k + flat < 1)))
        case EmpiricalBayes():
            f = (1 - unexplained) / (k + (k < 1)) / (unexplained / (n - flat - k))
            return pt.maximum(f * (k > 0) - 1, np.float64(1e-14))
    return np.float64(rule)


def _shifted_pareto(shape: float, shift: float, least: Any) -> Any:
    """g + shift ~ Pareto(shape, least)."""
    return pm.CustomDist(
        "g",
        pt.cast(least, "float64"),
        logp=lambda value, least: pm.logp(pm.Pareto.dist(shape, least), value + shift),
        random=lambda least, rng, size: least * (1 + rng.pareto(shape, size)) - shift,
        support_point=lambda rv, size, least: 2 * least,
        default_transform=LogAbove(least - shift if isinstance(least, float) else 0.0),
    )


def normal_rows(
    name: str,
    mean: Floats,
    root: Any,
    variance: Any,
    proper: Any,
    *,
    dims: str = "coef",
    whitening: Whitening | None = None,
) -> Any:
    """root @ (value - mean)[proper] ~ N(0, variance I), for a triangular root; flat elsewhere."""
    places = np.arange(len(mean))[proper]

    def logp(value: Any, mean: Any, root: Any, variance: Any) -> Any:
        if not len(places):
            return pt.zeros(value.shape[:-1])
        root = root.reshape(root.shape[-2:])
        squares = pt.sum(((value - mean)[..., places] @ root.T) ** 2, axis=-1)
        log_determinant = pt.sum(pt.log(pt.abs(pt.diagonal(root))))
        return (
            log_determinant - (len(places) * pt.log(2 * np.pi * variance) + squares / variance) / 2
        )

    def random(mean: Floats, root: Floats, variance: float, rng: Any, size: Any) -> Floats:
        if len(places) < mean.shape[-1]:
            raise NotImplementedError(f"{name} has a flat prior, which cannot be drawn from.")
        return mean + np.sqrt(variance) * np.linalg.solve(root, rng.standard_normal(len(places)))

    return pm.CustomDist(
        name,
        mean,
        root,
        pt.cast(variance, "float64"),
        logp=logp,
        random=random,
        support_point=lambda rv, size, mean, *_: (
            pt.as_tensor(whitening.centre) if whitening else mean
        ),
        signature="(p),(q,q),()->(p)",
        dims=dims,
        default_transform=whitening,
    )


def projected_factor(rows: Rows, flat: Sequence[int], mean: Floats) -> tuple[Ints, Floats]:
    """The g-prior's columns, and the square R of [those, y - X mean] after the flat ones."""
    shrunk = np.setdiff1d(np.arange(rows.X.shape[1]), flat)
    columns = np.column_stack([rows.X[:, list(flat)], rows.X[:, shrunk], rows.y - rows.X @ mean])
    if rows.weights is not None:
        columns *= np.sqrt(rows.weights)[:, None]
    factor = np.linalg.qr(columns, mode="r")
    factor = np.pad(factor, ((0, factor.shape[1] - len(factor)), (0, 0)))
    return shrunk, factor[len(flat) :, len(flat) :]
