"""Any curve, with priors on its parameters as extra measurements."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.laplace import Laplace
from linzoo.analytic.nonlinear import Problem
from linzoo.analytic.parallel import single_blas_thread
from linzoo.analytic.penalised import Mode
from linzoo.analytic.posterior import Draws
from linzoo.data import Design
from linzoo.data.curves import curve_design, read_curve
from linzoo.errors import InputError
from linzoo.models.base import Model, Request
from linzoo.models.curve_options import (
    read_formula,
    require_finite_start,
    require_named,
    resolve_parameters,
)
from linzoo.models.named import prior_table
from linzoo.models.normal_prior import (
    describe_measurements,
    improper_measurement,
    is_per_row,
    known_sigma,
)
from linzoo.priors import Normal
from linzoo.results import CurveFit, Fit
from linzoo.results.diagnostics import convergence_problems
from linzoo.results.limits import require_cells

if TYPE_CHECKING:
    from linzoo.models.nuts import Nuts

__all__ = ["Curve"]

_DEEPEST = 10  # The tree depth at which nutpie cuts a path off.


class Curve(Model):
    """Minimise sum(((y - f(x, b)) / sigma)^2) + sum(((b - prior mean) / prior sd)^2).

    Parameters
    ----------
    formula : str or function
        Such as ``"y ~ a*exp(-k*t) + c"``, in which a name that is not a column is a parameter.
        Or a function whose arguments are named in the same way, together with ``response``.
    data
        A table.
    start : mapping of name to number
        Where the search begins. A parameter with a prior starts by default from its mean.
    priors : mapping of name to Normal, optional
        Independent priors. A parameter without one is free.
    prior_mean, prior_cov : optional
        A joint prior instead, labelled by name or in the parameters' order of appearance.
    fixed : mapping of name to number, optional
        Parameters that are held at a value.
    bounds : mapping of name to (lower, upper), optional
        Either may be None.
    sigma : number, column name or array, optional
        The known error of every row, or of each. By default it is unknown.
    weights : str or array, optional
        Precisions: a row's variance is sigma2 / weight.
    response : str, optional
        With a function, the column that it predicts.
    expression : str or function, optional
        The curve alone, when ``formula`` is the `Design` of an earlier model.
    """

    name = "curve"
    methods = ("map", "nuts")

    def __init__(
        self,
        formula: str | Callable[..., Any] | Design,
        data: Any = None,
        *,
        start: Mapping[str, float] | None = None,
        priors: Mapping[str, Normal] | None = None,
        prior_mean: Any = None,
        prior_cov: Any = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        sigma: Any = None,
        weights: Any = None,
        response: str | None = None,
        expression: str | Callable[..., Any] | None = None,
    ) -> None:
        per_row, sigma = (sigma, None) if is_per_row(sigma) else (None, sigma)
        named = {"start": start, "priors": priors, "prior_mean": prior_mean, "prior_cov": prior_cov}
        named |= {"fixed": fixed, "bounds": bounds}
        if not isinstance(formula, Design):
            response, expression, table = read_formula(formula, data, response)
            header = table.columns.tolist()
            self.function = read_curve(expression, header)
            design = curve_design(response, self.function.columns, table, weights, per_row)
        elif expression is None or not (data is weights is per_row is None):
            raise InputError("A ready design takes expression=, and no data or per-row values.")
        else:
            design, header = formula, list(formula.names)
            self.function = read_curve(expression, header, every=True)
        require_named(self.function.parameters, header, named)
        super().__init__(design, expression=expression, sigma=sigma, **named)
        self.sigma = known_sigma(sigma, design)
        self.prior, self.start, self.box = resolve_parameters(design, self.function, self.options)
        require_finite_start(self.problem, self.start, design.rows("A curve").labels)
        # A curve that can pass through every row leaves nothing from which to estimate sigma.
        self.nu0 = float(self.sigma is None and design.n <= len(self.start))
        self.sigma0_sq = self.problem.y_length**2 / (design.n - 1)

    @cached_property
    def problem(self) -> Problem:
        """The least-squares problem, on arrays."""
        rows, free = self.design.rows("A curve"), self.prior.sd > 0
        root_weights = np.ones(len(rows.y)) if rows.weights is None else np.sqrt(rows.weights)
        lower, upper = self.box.lower[free], self.box.upper[free]
        return Problem(self.function, rows.X, rows.y, root_weights, self.prior, lower, upper)

    @cached_property
    @single_blas_thread()
    def laplace(self) -> Laplace:
        """The mode and the normal approximation about it, found on first use."""
        laplace = Laplace(self.problem, self.start, self.sigma, self.nu0, self.sigma0_sq)
        if not self.function.exact:  # A start such as a = 0 could hide this, so it waits till now.
            self.function.require_row_by_row(laplace.point.mode, self.problem.X)
        return laplace

    @property
    def mode(self) -> Mode:
        """The minimum, with its covariance and chi-square."""
        return self.laplace.point

    @property
    def coefficients(self) -> tuple[str, ...]:
        return self.function.parameters

    @property
    def savable(self) -> bool:
        """Whether the curve is text. A Python function is code, which a saved fit never holds."""
        return isinstance(self.options["expression"], str)

    @property
    def is_linear(self) -> bool:
        """Whether the curve is linear in the parameters that are not fixed."""
        return self.function.is_linear(self.problem.names)

    def mean_function(self, beta: Any, X: Floats) -> Floats:
        return self.function.values(np.atleast_2d(beta), X)

    def _fit(self, request: Request) -> Fit:
        size, names = request.chains * request.draws, self.coefficients
        require_cells(size, len(names), "parameters", "Ask for fewer draws or chains.")
        if request.method == "map":
            return self.assemble(**request.labels())
        # A curve's posterior often has a steep side, which only shorter steps can follow.
        for target_accept in (0.9, 0.99, 0.999):
            sample, stats = self._nuts.sample(request, target_accept)
            # Paths that are cut off unfinished come from a posterior with no far side, as when
            # the curve levels out under a flat prior. Shorter steps would only cover less of it.
            if not stats["diverging"].any() or np.mean(stats["depth"] >= _DEEPEST) > 0.25:
                break
        watched = {repr(names[j]): sample.beta[:, j] for j in np.flatnonzero(self.prior.sd)}
        watched |= {} if self.noise_known else {"sigma2": sample.sigma2}
        by_chain = {name: values.reshape(request.chains, -1) for name, values in watched.items()}
        problems = convergence_problems(by_chain, int(np.sum(stats["diverging"])))
        remedy = "Ask for more draws, or give priors or bounds to what the data leave open."
        problems += [remedy] * bool(problems)
        return self.assemble(**request.labels(), stored=sample, stats=stats, problems=problems)

    def assemble(self, **fields: Any) -> CurveFit:
        return CurveFit(
            model=self, point=self.mode, prior=self.prior, laplace=self.laplace, **fields
        )

    @cached_property
    def _nuts(self) -> "Nuts":
        from linzoo.models.nuts import Nuts

        return Nuts(self.declare(), {}, self.mode.sigma2)

    def _declare(self) -> None:
        from linzoo.models.curve_declaration import declare_curve

        declare_curve(self.laplace, self.design.rows("PyMC"))

    def coords(self) -> dict[str, Any]:
        return super().coords() | ({} if self.prior.sd.all() else {"free_coef": self.problem.names})

    def draw_exact(self, fit: Fit, rng: np.random.Generator) -> Draws:
        return self.laplace.draw(rng, fit.chains * fit.draws)

    def variables(self, fit: Fit, rng: np.random.Generator) -> dict[str, Any]:
        beta, sigma2, _ = fit.sample
        free = {} if self.prior.sd.all() else {"free": beta[:, self.problem.free]}
        return {"beta": beta} | free | ({} if self.noise_known else {"sigma2": sigma2})

    @property
    def noise_known(self) -> bool:
        return self.sigma is not None

    @property
    def improper(self) -> str | None:
        if self.problem.bounded.any():
            return "bounds cut the prior off (leave out bounds=)"
        return improper_measurement(self)

    @property
    def log_evidence(self) -> float | None:
        """Laplace's approximation, if every parameter has a prior or two bounds.

        Under a flat prior it would depend on how the curve happens to be written.
        """
        unlimited = np.isinf(self.prior.sd) & np.isinf(self.box.upper - self.box.lower)
        return None if unlimited.any() else self.laplace.log_evidence

    def prior_table(self) -> pd.DataFrame:
        """Each parameter's prior mean and sd."""
        return prior_table(self.coefficients, self.prior)

    def describe_priors(self) -> dict[str, str]:
        limits = [
            f"{self.box.lower[j]:g} <= {self.coefficients[j]} <= {self.box.upper[j]:g}"
            for j in np.flatnonzero(self.box.bounded)
        ]
        return describe_measurements(self) | ({"bounds": ", ".join(limits)} if limits else {})

    @property
    def formula(self) -> str:
        """The curve as it was written; a function is shown by its name and arguments."""
        curve = self.options["expression"]
        if not isinstance(curve, str):
            arguments = ", ".join([*self.function.columns, *self.coefficients])
            curve = f"{getattr(curve, '__name__', 'function')}({arguments})"
        return f"{self.design.response} ~ {curve}"

    def describe(self) -> dict[str, str]:
        data = f"{self.design.n:,} rows, {len(self.coefficients):,} parameters"
        return {"formula": self.formula, "data": data} | self.describe_priors()
