"""A curve in PyMC. Its density is written from the curve's own tape, the rows and the priors."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from linzoo.analytic.curve_function import GraphFunction
from linzoo.analytic.laplace import Laplace
from linzoo.analytic.reduction import triangle
from linzoo.analytic.symbolic import FUNCTIONS
from linzoo.analytic.truncated import log_prior_mass
from linzoo.data import Rows
from linzoo.errors import InputError
from linzoo.models import declaration as d

__all__ = ["declare_curve"]

_RESPELT = {
    "add": pt.add,
    "subtract": pt.sub,
    "multiply": pt.mul,
    "divide": pt.true_div,
    "negative": pt.neg,
    "absolute": pt.abs,
    "xlogy": lambda u, v: pt.switch(pt.eq(u, 0), 0.0, u * pt.log(v)),
    "heaviside": lambda u, at_zero: pt.switch(pt.eq(u, 0), at_zero, pt.cast(u > 0, "float64")),
}
TENSOR_FUNCTIONS = {name: _RESPELT.get(name) or getattr(pt, name) for name in FUNCTIONS}


def declare_curve(laplace: Laplace, rows: Rows) -> None:
    """y ~ N(f(beta, X), sigma2 / weights), added to the model in context."""
    problem = laplace.problem
    function, prior, free = problem.function, problem.prior, problem.free
    if not isinstance(function, GraphFunction):
        raise InputError(
            "PyMC cannot follow this Python function, so it can be fitted only by method='map'. "
            "Write the curve as text, or with NumPy's elementwise functions alone."
        )
    sigma2 = np.float64(laplace.point.sigma2)
    if laplace.known is None:
        sigma2 = d.noise_variable(laplace.nu0, laplace.sigma0_sq, start=laplace.point.sigma2)
    beta = d.normal_rows(
        "beta" if free.all() else "free",
        prior.mean[free],
        prior.root[:, prior.measured],
        1.0,
        prior.measured[free],
        dims="coef" if free.all() else "free_coef",
        whitening=_Bounded(laplace),
    )
    if problem.bounded.any():
        inside = pt.all((beta >= problem.lower) & (beta <= problem.upper))
        pm.Potential("bounds", pt.switch(inside, -log_prior_mass(prior, laplace.box), -np.inf))
    if not free.all():
        beta = pt.as_tensor(prior.mean)[np.flatnonzero(free)].set(beta)
        beta = pm.Deterministic("beta", beta, dims="coef")
    X = _off_zero(d.observed_columns(rows), laplace)
    # A fixed exponent must enter as a number, or a negative base would spoil the gradient.
    inputs = [beta[j] if free[j] else pt.constant(prior.mean[j]) for j in range(len(free))]
    inputs += [X[:, j] for j in range(len(function.columns))]
    mean = function.tape.run(inputs, TENSOR_FUNCTIONS)[0]
    d.observe(rows, pt.broadcast_to(mean, (X.shape[0],)), sigma2)


def _off_zero(X: Any, laplace: Laplace) -> Any:
    """X with its zeros moved by a hair, unless the curve can tell, as ``x > 0`` can.

    At t = 0 the gradient of (t / tau)**b is 0 * inf by the chain rule, and is right just beside it.
    """
    problem, mode = laplace.problem, laplace.point.mode
    if problem.X.all() or problem.function.is_linear(problem.names):
        return X
    hair = 1e-30 * abs(problem.X).max(axis=0)
    moved = problem.function.value(mode, np.where(problem.X == 0, hair, problem.X))
    change = (moved - problem.function.value(mode, problem.X)) * problem.root_weights
    return pt.switch(pt.eq(X, 0), hair, X) if (abs(change) < 1e-3 * laplace.sigma).all() else X


class _Bounded(d.Whitening):
    """Whitening of the parameters, after each bounded one is stretched over the whole line.

    Zero is the mode, or a point just inside if the mode is on or near a bound.
    """

    def __init__(self, laplace: Laplace) -> None:
        problem, root = laplace.problem, laplace.point.root[laplace.problem.free]
        self.ends = list(zip(problem.lower, problem.upper, strict=True))
        margin = np.minimum(np.linalg.norm(root, axis=1) / 2, (problem.upper - problem.lower) / 4)
        start = np.clip(laplace.minimum.b, problem.lower + margin, problem.upper - margin)
        self.origin = np.array([_stretch(v, *e) for v, e in zip(start, self.ends, strict=True)])
        slopes = np.exp([_squash(z, *e)[1] for z, e in zip(self.origin, self.ends, strict=True)])
        scales = np.linalg.norm(root, axis=1) / slopes
        # Bounds that are closer than the curvature's sd set the scale themselves.
        scales = np.where(problem.bounded, np.minimum(scales, 1.0), scales)
        shape = triangle((root / np.linalg.norm(root, axis=1)[:, None]).T).T
        root, inverse = shape * scales[:, None], np.linalg.inv(shape) / scales
        super().__init__(start, root, inverse, float(np.log(abs(np.diag(root))).sum()))

    def forward(self, value: Any, *inputs: Any) -> Any:
        z = _stack([_stretch(value[..., j], *ends) for j, ends in enumerate(self.ends)])
        return (z - self.origin) @ self.inverse.T

    def _squashed(self, value: Any) -> list[tuple[Any, Any]]:
        z = value @ self.root.T + self.origin
        return [_squash(z[..., j], *ends) for j, ends in enumerate(self.ends)]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return _stack([squashed for squashed, _ in self._squashed(value)])

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        slopes = sum(log_slope for _, log_slope in self._squashed(value))
        return super().log_jac_det(value) + slopes


def _stack(parts: list[Any]) -> Any:
    return (pt if isinstance(parts[0], pt.TensorVariable) else np).stack(parts, axis=-1)


def _stretch(value: Any, lower: float, upper: float) -> Any:
    """From between the bounds to the whole line."""
    if np.isinf(lower) and np.isinf(upper):
        return value
    above = np.log(value - lower) if np.isfinite(lower) else 0.0
    return above - (np.log(upper - value) if np.isfinite(upper) else 0.0)


def _squash(z: Any, lower: float, upper: float) -> tuple[Any, Any]:
    """The inverse of `_stretch`, and the log of its slope."""
    if np.isinf(upper):
        return (z, 0.0) if np.isinf(lower) else (lower + np.exp(z), z)
    if np.isinf(lower):
        return upper - np.exp(-z), -z
    share, width = 1 / (1 + np.exp(-z)), upper - lower
    return lower + width * share, np.log(width) - z + 2 * np.log(share)
