"""Nonlinear least squares with priors as measurements: find the minimum, then prove it is one."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from linzoo.analytic.arrays import Bools, Floats
from linzoo.analytic.curve_function import CurveFunction
from linzoo.analytic.prior_rows import PriorRows
from linzoo.analytic.reduction import RANK_TOLERANCE, UNEXPLAINED_FLOOR, triangle
from linzoo.errors import InputError

__all__ = ["Minimum", "Problem", "minimise"]

_EPS = np.finfo(float).eps
_MAX_EVALUATIONS = 5000
_NEGLIGIBLE_STEP = 1e-6  # In standard errors: too short to change the Jacobian.
_REMEDY = "Try another start=, or give the parameters priors= or bounds=."


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise sum(weights (y - f)^2) / sigma^2 + |prior.root (beta - prior.mean)|^2.

    Methods take ``b``, the parameters that are not fixed, which ``lower`` and ``upper`` bound.
    """

    function: CurveFunction
    X: Floats
    y: Floats
    root_weights: Floats
    prior: PriorRows
    lower: Floats
    upper: Floats

    @cached_property
    def free(self) -> Bools:
        return self.prior.sd > 0

    @cached_property
    def names(self) -> list[str]:
        return [self.function.parameters[j] for j in np.flatnonzero(self.free)]

    @cached_property
    def bounded(self) -> Bools:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @cached_property
    def y_length(self) -> float:
        """The weighted length of y about its mean."""
        weights = self.root_weights**2
        centre = weights @ self.y / weights.sum()
        return float(np.linalg.norm(self.root_weights * (self.y - centre)))

    @cached_property
    def least_residual(self) -> float:
        """The length below which a residual is rounding error."""
        rounding = _EPS * float(np.linalg.norm(self.root_weights * self.y))
        return max(UNEXPLAINED_FLOOR**0.5 * self.y_length, rounding)

    def beta(self, b: Floats) -> Floats:
        """Every parameter, the fixed ones too."""
        if len(b) == len(self.free):
            return b
        beta = self.prior.mean.copy()
        beta[self.free] = b
        return beta

    def residuals(self, b: Floats, sigma: float) -> Floats:
        """Those of the data, then those of the priors."""
        beta, root = self.beta(b), self.prior.root
        data = (self.function.value(beta, self.X) - self.y) * (self.root_weights / sigma)
        return np.concatenate([data, root @ (beta - self.prior.mean)]) if len(root) else data

    def jacobian(self, b: Floats, sigma: float) -> Floats:
        J = self.function.jacobian(self.beta(b), self.X) * (self.root_weights / sigma)[:, None]
        J = np.vstack([J, self.prior.root]) if len(self.prior.root) else J
        return J if len(b) == len(self.free) else J[:, self.free]

    def describe(self, b: Floats) -> str:
        return ", ".join(f"{name} = {value:.6g}" for name, value in zip(self.names, b, strict=True))


class Minimum(NamedTuple):
    """A checked minimum. ``pinned`` marks the parameters that a bound holds back.

    ``factor`` is the triangular R of the Jacobian.
    """

    b: Floats
    residuals: Floats
    jacobian: Floats
    factor: Floats
    pinned: Bools
    on_kink: bool = False


@np.errstate(all="ignore")
def minimise(problem: Problem, start: Floats, sigma: float) -> Minimum:
    """The minimum that is reached from ``start``, or an `InputError` saying why there is none."""
    # The quick descent ignores the bounds, outside which a Python function may raise.
    if problem.function.exact or not problem.bounded.any():
        b = _descend(problem, start, sigma, quick=True)
        if ((problem.lower <= b) & (b <= problem.upper)).all():
            # Its long first steps can land on a plateau, which the careful one avoids.
            with suppress(InputError):
                return _confirm(problem, b, sigma)
    return _confirm(problem, _descend(problem, start, sigma, quick=False), sigma)


def _descend(problem: Problem, start: Floats, sigma: float, *, quick: bool) -> Floats:
    """Levenberg-Marquardt if ``quick``, or else trust-region reflective, in unit-free terms."""
    from scipy import optimize

    first = problem.jacobian(start, sigma)
    lengths = np.linalg.norm(first, axis=0)
    unit = np.where(lengths > 0, 1 / lengths, np.where(start != 0, abs(start), 1.0))
    origin = start / unit

    def residuals(u: Floats) -> Floats:
        r = problem.residuals(u * unit, sigma)
        return r if math.isfinite(r @ r) else np.full(len(r), 1e150)

    def jacobian(u: Floats) -> Floats:
        # SciPy asks for the first one more than once.
        return unit * (first if u.data == origin.data else problem.jacobian(u * unit, sigma))

    if quick:
        options = {"ftol": 1e-9, "xtol": 1e-15, "maxfev": _MAX_EVALUATIONS // 2, "factor": 1.0}
        return (
            unit * optimize.leastsq(residuals, origin, Dfun=jacobian, full_output=1, **options)[0]
        )

    def finite_jacobian(u: Floats) -> Floats:
        return np.nan_to_num(jacobian(u), posinf=0, neginf=0)

    bounds = problem.lower / unit, problem.upper / unit
    options = {"ftol": 1e-14, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": _MAX_EVALUATIONS}
    u = optimize.least_squares(
        residuals, origin, finite_jacobian, bounds, x_scale="jac", **options
    ).x
    return np.clip(u * unit, problem.lower, problem.upper)


class _Point:
    """The local picture at ``b``.

    ``step`` leads to the minimum of the linearised problem within the bounds, and ``distance`` is
    its length in standard errors, taking the noise from the residuals' own ``spread``.
    """

    def __init__(self, problem: Problem, b: Floats, sigma: float) -> None:
        self.problem, self.b, self.sigma = problem, b, sigma
        self.r, self.J = problem.residuals(b, sigma), problem.jacobian(b, sigma)
        factor = triangle(np.column_stack([self.J, self.r]))[: len(b)]
        if not np.isfinite(factor).all():
            raise _not_converged(problem, b, "the curve or its slope is not finite there")
        self.R, target = factor[:, :-1], -factor[:, -1]
        _require_distinct(problem, b, self.R)
        self.step, self.side = self._bounded_step(target)
        rounding = 10 * _EPS * np.linalg.norm(abs(self.J) @ abs(b)) + problem.least_residual / sigma
        self.spread = max(np.linalg.norm(self.r) / np.sqrt(max(len(self.r) - len(b), 1)), rounding)
        self.distance = float(np.linalg.norm(self.R @ self.step) / self.spread)
        self.rounding = float(rounding / self.spread)

    def _bounded_step(self, target: Floats) -> tuple[Floats, Floats]:
        """The step, and -1 or 1 for each parameter that it takes to its lower or upper bound."""
        problem, lengths = self.problem, np.linalg.norm(self.R, axis=0)
        if not problem.bounded.any():
            return lapack.dtrtrs(self.R, target)[0], np.zeros(len(target))
        from scipy.optimize import lsq_linear

        size = np.linalg.norm(target) or 1.0
        room = [(end - self.b) * lengths / size for end in (problem.lower, problem.upper)]
        found = lsq_linear(self.R / lengths, target / size, room, method="bvls")
        return found.x * size / lengths, found.active_mask

    @cached_property
    def root(self) -> Floats:
        """Directions that leave the pinned parameters alone, and in which J'J is the identity."""
        inner = self.side == 0
        root = np.zeros((len(inner), inner.sum()))
        if inner.any():
            root[inner] = lapack.dtrtri(self.R if inner.all() else triangle(self.R[:, inner]))[0]
        return root

    def curvature(self) -> Floats:
        """Half the chi-square's whole Hessian along `root`, by differences of the Jacobian."""
        problem, n = self.problem, len(self.problem.y)
        size = self.spread * (1e-4 if problem.function.exact else 1e-2)
        probes = np.tile(problem.beta(self.b), (self.root.shape[1], 1))
        probes[:, problem.free] += size * self.root.T
        # The priors' rows are linear, so only the data's bend.
        weights = self.r[:n] * problem.root_weights / self.sigma
        sums = problem.function.summed_slopes(probes, problem.X, weights)
        bends = sums[:, problem.free] - self.r[:n] @ self.J[:n]
        # A probe that leaves the curve's domain measures nothing.
        second = np.where(np.isfinite(bends), bends, 0) @ self.root / size
        return np.eye(len(second)) + (second + second.T) / 2

    def newton(self, curvature: Floats) -> Floats:
        """The point after a Newton step, with any pinned parameter exactly on its bound."""
        problem, along = self.problem, (self.R @ self.root).T @ (self.R @ self.step)
        b = self.b + self.step + self.root @ (np.linalg.solve(curvature, along) - along)
        b = np.where(self.side < 0, problem.lower, np.where(self.side > 0, problem.upper, b))
        return np.clip(b, problem.lower, problem.upper)


def _confirm(problem: Problem, b: Floats, sigma: float) -> Minimum:
    """Check the rank, the curvature and the gradient, with Newton steps for the last digits.

    A descent judges by the chi-square, whose rounding hides the second half of the digits.
    """
    point, function = _Point(problem, b, sigma), problem.function
    tolerance = (1e-5 if function.exact else 1e-3) + point.rounding
    if not function.smooth and tolerance < point.distance < 1:
        return _settle_on_kink(point)
    if point.distance < 0.1 + point.rounding:
        curvature, side = point.curvature(), point.side
        if not (np.linalg.eigvalsh(curvature) > 0).all():
            raise _not_converged(problem, b, "that is a saddle or a peak of the chi-square")
        for _ in range(6):
            b = point.newton(curvature)
            if point.distance < _NEGLIGIBLE_STEP:
                r = point.r + point.J @ (b - point.b)
                return Minimum(b, r, point.J, point.R, point.side != 0)
            point = _Point(problem, b, sigma)
            if point.distance < 1e-8 + point.rounding or (point.side != side).any():
                break
    if not point.distance <= tolerance:
        reason = f"the gradient puts the minimum {point.distance:.2g} standard errors away"
        raise _not_converged(problem, point.b, reason)
    return Minimum(point.b, point.r, point.J, point.R, point.side != 0)


def _settle_on_kink(point: _Point) -> Minimum:
    """The gradient need not vanish where it jumps, so search without it."""
    from scipy.optimize import minimize

    problem, root, size = point.problem, point.root * point.spread, point.root.shape[1]

    def place(u: Floats) -> Floats:
        return np.clip(point.b + root @ u, problem.lower, problem.upper)

    def chi2(u: Floats) -> float:
        return float(np.sum((problem.residuals(place(u), point.sigma) / point.spread) ** 2))

    simplex = np.vstack([np.zeros(size), 0.1 * np.eye(size)])
    options = {"initial_simplex": simplex, "xatol": 1e-6, "fatol": 1e-8, "maxfev": 2000 * size}
    found = minimize(chi2, simplex[0], method="Nelder-Mead", options=options)
    if not found.success or np.linalg.norm(found.x) > 3:
        raise _not_converged(problem, point.b, "the chi-square still falls")
    end = _Point(problem, place(found.x), point.sigma)
    pinned = (end.b == problem.lower) | (end.b == problem.upper) | (point.side != 0)
    return Minimum(end.b, end.r, end.J, end.R, pinned, on_kink=True)


def _require_distinct(problem: Problem, b: Floats, R: Floats) -> None:
    """Raise, naming the parameters, if some change in them leaves every residual as it is."""
    lengths = np.linalg.norm(R, axis=0)
    _, singular, directions, _ = lapack.dgesvd(R / np.where(lengths > 0, lengths, 1))
    null = directions[singular <= (RANK_TOLERANCE if problem.function.exact else 1e-7)]
    if not len(null):
        return
    involved = np.linalg.norm(null, axis=0) > 1e-4
    names = ", ".join(repr(problem.names[j]) for j in np.flatnonzero(involved))
    alone = involved.sum() == len(null)
    fault = (
        f"The curve does not depend on {names}" if alone else f"The data cannot tell {names} apart"
    )
    raise InputError(
        f"{fault} at {problem.describe(b)}, where the fit stopped. Fix "
        f"{'it' if involved.sum() == 1 else 'one'} (fixed=) or give it a prior (priors=); if those "
        "values are far from what you expect, try another start=."
    )


def _not_converged(problem: Problem, b: Floats, reason: str) -> InputError:
    return InputError(
        f"The fit did not converge: it stopped at {problem.describe(b)}, but {reason}. {_REMEDY}"
    )
