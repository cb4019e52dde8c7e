"""Least squares in which a normal prior is one more measurement; ridge regression is a case."""

from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.gaussian import GaussianPosterior, require_identified
from linzoo.analytic.parallel import single_blas_thread
from linzoo.analytic.penalised import Mode, find_mode, solve_normal_prior, solve_ridge
from linzoo.analytic.prior_rows import PriorRows
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR
from linzoo.analytic.zellner import response_variance
from linzoo.data import Design
from linzoo.errors import InputError
from linzoo.models.linear import SingleModel, design_of, noise_prior_line
from linzoo.models.named import prior_table, stated_prior
from linzoo.priors import Normal, require_number
from linzoo.results import ModeFit

__all__ = [
    "NormalPrior",
    "describe_measurements",
    "improper_measurement",
    "is_per_row",
    "known_sigma",
]


def is_per_row(sigma: Any) -> bool:
    """Whether ``sigma`` gives each row its own error."""
    return not (sigma is None or isinstance(sigma, Real))


def known_sigma(sigma: Any, design: Design) -> float | None:
    """The common error, if known. Per-row errors are in the weights, which leaves it at one."""
    if sigma is not None:
        return require_number("sigma", sigma, 0)
    return 1.0 if design.sigma_from else None


def describe_measurements(model: Any, stated: str = "with a normal prior") -> dict[str, str]:
    """A line on the coefficients' priors and one on the noise, for `NormalPrior` or `Curve`."""
    counts = model.prior_table()["prior"].value_counts(sort=False)
    kinds = {"stated": stated, "flat": "free"}
    noise = noise_prior_line(model.nu0, model.sigma0_sq)
    if model.sigma is not None:
        per_row = model.design.sigma_from
        noise = "known for each row" if per_row else f"known, sigma = {model.sigma:g}"
    return {
        "beta": ", ".join(f"{n} {kinds.get(kind, kind)}" for kind, n in counts.items()),
        "sigma2": noise,
    }


def improper_measurement(model: Any) -> str | None:
    """Which prior of a `NormalPrior` or a `Curve` is improper, if any."""
    for j in np.flatnonzero(np.isinf(model.prior.sd)):
        return f"{model.coefficients[j]!r} has a flat prior (give it one in priors=)"
    return None if model.noise_known or model.nu0 else "sigma2 has an improper prior (give sigma=)"


class NormalPrior(SingleModel):
    """Minimise sum(((y - X b) / sigma)^2) + sum(((b - prior mean) / prior sd)^2).

    Every fit of it has a ``mode``, a ``covariance`` and a ``chi2``.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x * g"``.
    data : table
        A DataFrame or a dict of columns; or a path or chunks, which are streamed.
    weights : str or array, optional
        Precisions: a row's variance is sigma2 / weight.
    priors : mapping of name to Normal, optional
        Independent priors. A coefficient without one is free.
    prior_mean, prior_cov : array, optional
        A joint prior instead, in the order of the coefficients or labelled by name.
    ridge : float, optional
        Instead of either: slopes | sigma2 ~ N(0, sigma2 / ridge), in the columns' own units.
    sigma : number, column name or array, optional
        The known error of every row, or of each. By default it is unknown.
    fixed : mapping of name to number, optional
        Coefficients that are held at a value.
    """

    name = "normal-prior"
    methods = ("exact", "gibbs", "nuts", "map")

    @single_blas_thread()
    def __init__(
        self,
        formula: str | Design,
        data: Any = None,
        *,
        weights: Any = None,
        priors: Mapping[str, Normal] | None = None,
        prior_mean: Any = None,
        prior_cov: Any = None,
        ridge: float | None = None,
        sigma: Any = None,
        fixed: Mapping[str, float] | None = None,
    ) -> None:
        per_row, sigma = (sigma, None) if self._is_per_row(sigma) else (None, sigma)
        design = design_of(formula, data, weights, per_row)
        super().__init__(
            design,
            priors=priors,
            prior_mean=prior_mean,
            prior_cov=prior_cov,
            ridge=ridge,
            sigma=sigma,
            fixed=fixed,
        )
        self.sigma = known_sigma(sigma, design)
        self.prior = stated_prior(design, priors, prior_mean, prior_cov, fixed)
        if ridge is not None:
            self.prior = self._ridge_prior(ridge)
        if not self.prior.sd.any():
            raise InputError("Every coefficient is fixed, which leaves nothing to fit.")
        require_identified(design.reduction, self.prior, design.names)
        self.scales_with_sigma = bool(ridge) and self.sigma is None
        # With no prior in the coefficients' own units, the posterior is a single Student t.
        if self.sigma is None and (ridge or not self.prior.measured.any()):
            self.posterior, self.mode = solve_ridge(design.reduction, self.prior)
            self.nu0, self.sigma0_sq = (
                self.posterior.shrinkage.nu0,
                response_variance(design.reduction),
            )
            floor = 2 * UNEXPLAINED_FLOOR * design.reduction.lengths[-1] ** 2
            self._note_noise(int(not self.nu0), self.posterior.total <= floor)
        else:
            self.posterior = gaussian = solve_normal_prior(design.reduction, self.prior, self.sigma)
            self.nu0, self.sigma0_sq = gaussian.nu0, gaussian.sigma0_sq
            self._note_noise(gaussian.residual_df, gaussian.perfect_fit)

    @classmethod
    def _is_per_row(cls, sigma: Any) -> bool:
        return is_per_row(sigma)

    def _ridge_prior(self, ridge: float) -> PriorRows:
        if self.prior.measured.any():
            raise InputError("Give either ridge=, or priors on the coefficients, not both.")
        if require_number("ridge", ridge) < 0:
            raise InputError(f"ridge must be 0 or more, not {ridge!r}.")
        if self.design.sigma_from and self.sigma != 1:
            raise InputError("With per-row errors, leave out a second, common sigma.")
        slopes = np.isinf(self.prior.sd) & (np.arange(len(self.prior.sd)) >= self.design.intercept)
        sd = (self.sigma or 1.0) / np.sqrt(ridge) if ridge else np.inf
        return PriorRows.independent(self.prior.mean, np.where(slopes, sd, self.prior.sd))

    @cached_property
    def mode(self) -> Mode:
        """The minimum, with its covariance and chi-square."""
        assert isinstance(self.posterior, GaussianPosterior)
        return find_mode(self.posterior)

    def _declare(self) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from linzoo.models import declaration as d

        rows, prior, free = self.design.rows("PyMC"), self.prior, self.prior.sd > 0
        if self.sigma is None:
            sigma2 = d.noise_variable(self.nu0, self.sigma0_sq, start=self.mode.sigma2)
        else:
            sigma2 = np.float64(self.sigma**2)
        beta = d.normal_rows(
            self.free_variables[0],
            prior.mean[free],
            prior.root[:, prior.measured],
            sigma2 if self.scales_with_sigma else 1.0,
            prior.measured[free],
            dims="coef" if free.all() else "free_coef",
            whitening=d.Whitening.of(self.posterior),
        )
        if not free.all():
            beta = pm.Deterministic(
                "beta", pt.as_tensor(prior.mean)[np.flatnonzero(free)].set(beta), dims="coef"
            )
        d.observe(rows, d.observed_columns(rows) @ beta, sigma2)

    @property
    def free_variables(self) -> tuple[str, ...]:
        coefficients = "beta" if self.prior.sd.all() else "free"
        return (coefficients,) if self.noise_known else (coefficients, "sigma2")

    def coords(self) -> dict[str, Any]:
        free = [name for name, sd in zip(self.coefficients, self.prior.sd, strict=True) if sd > 0]
        return super().coords() | ({} if self.prior.sd.all() else {"free_coef": free})

    @property
    def noise_known(self) -> bool:
        return self.sigma is not None

    @property
    def improper(self) -> str | None:
        return improper_measurement(self)

    def assemble(self, **fields: Any) -> ModeFit:
        exact = self._formulas(fields["method"])
        return ModeFit(
            model=self, exact=exact, point=self.mode, prior=self._prior_at_mode, **fields
        )

    @property
    def _prior_at_mode(self) -> PriorRows:
        scale = np.sqrt(self.mode.sigma2) if self.scales_with_sigma else 1.0
        return PriorRows(self.prior.mean, self.prior.sd * scale, self.prior.root / scale)

    def prior_table(self) -> pd.DataFrame:
        """Each coefficient's prior mean and sd; under ``ridge``, at the estimated sigma."""
        return prior_table(self.coefficients, self._prior_at_mode)

    def describe_priors(self) -> dict[str, str]:
        if ridge := self.options["ridge"]:
            return describe_measurements(self, f"under ridge = {ridge:g}")
        return describe_measurements(self)
