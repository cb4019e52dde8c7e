"""Zellner's g-prior, with g fixed or given a prior of its own (Hoff 2009, 9.2.2)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from linzoo.analytic.parallel import single_blas_thread
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR
from linzoo.analytic.shrinkage import LEAST_G, Shrinkage
from linzoo.analytic.zellner import ZellnerPosterior, flat_columns, solve_g_prior
from linzoo.data import Design, without_aliases
from linzoo.errors import PriorWarning, warn
from linzoo.models.base import Request
from linzoo.models.linear import SingleModel, design_of, noise_prior_line
from linzoo.models.named import term_names, vector_of
from linzoo.priors import EmpiricalBayes, GChoice, ZellnerSiow, resolve_g
from linzoo.results import Fit

__all__ = ["GPrior", "describe_g_prior", "distortion", "flat_of", "improper_part"]


class GPrior(SingleModel):
    """beta | sigma2 ~ N(prior_mean, g sigma2 (X'X)^-1).

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x * g"``.
    data : table
        A DataFrame or a dict of columns; or a path or chunks, which are streamed.
    weights : str or array, optional
        Precisions: a row's variance is sigma2 / weight.
    g : number, "n", "bric", ZellnerSiow, HyperG, HyperGN, Robust or EmpiricalBayes
    nu0, sigma0_sq : float
        The noise prior; ``nu0=0`` is p(sigma2) proportional to 1 / sigma2. ``sigma0_sq`` defaults
        to the residual variance of least squares.
    shrink_intercept : bool
        Treat the intercept as a g-prior column, as Hoff does, instead of giving it a flat prior.
    controls : names of terms
        Terms with a flat prior.
    prior_mean : array or mapping by name, optional
        Zero by default.
    """

    name = "g-prior"
    methods = ("exact", "gibbs", "nuts")
    posterior: ZellnerPosterior

    @single_blas_thread()
    def __init__(
        self,
        formula: str | Design,
        data: Any = None,
        *,
        weights: Any = None,
        g: GChoice = ZellnerSiow(),
        nu0: float = 0,
        sigma0_sq: float | None = None,
        shrink_intercept: bool = False,
        controls: Iterable[str] = (),
        prior_mean: Any = None,
    ) -> None:
        design = without_aliases(design_of(formula, data, weights))
        self.controls = term_names(design, controls)
        super().__init__(
            design,
            g=g,
            nu0=nu0,
            sigma0_sq=sigma0_sq,
            shrink_intercept=shrink_intercept,
            controls=self.controls,
            prior_mean=prior_mean,
        )
        self.flat = flat_of(design, shrink_intercept, self.controls)
        self.posterior = solve_g_prior(
            design.reduction,
            g=resolve_g(g, design.n, len(design.names) - len(self.flat)),
            flat=self.flat,
            nu0=nu0,
            sigma0_sq=sigma0_sq,
            prior_mean=None if prior_mean is None else vector_of(design, prior_mean, "prior_mean"),
            names=design.names,
        )
        perfect = self.posterior.unexplained[0] <= UNEXPLAINED_FLOOR
        self._note_noise(design.n - len(design.names), perfect)

    @property
    def sigma0_sq(self) -> float:
        """The scale of the noise prior, as given or resolved; 0 if ``nu0`` is."""
        posterior, rule = self.posterior, self.posterior.shrinkage
        relative = rule.prior_sum_of_squares(posterior.k, posterior.unexplained)
        return float(np.sum(relative)) * posterior.total / (rule.nu0 or 1)

    def _declare(self) -> None:
        from linzoo.models import declaration as d

        rows, posterior, rule = self.design.rows("PyMC"), self.posterior, self.posterior.shrinkage
        shrunk, factor = d.projected_factor(rows, self.flat, posterior.offset)
        unexplained = max(factor[-1, -1] ** 2 / np.sum(factor[:, -1] ** 2), UNEXPLAINED_FLOOR)

        g = d.g_variable(rule.g, rule.n, rule.flat, len(shrunk), unexplained)
        sigma2 = d.noise_variable(
            rule.nu0, self.sigma0_sq, start=posterior.sigma2.quantile(0.5).item()
        )
        beta = d.normal_rows(
            "beta",
            posterior.offset,
            factor[:-1, :-1],
            g * sigma2,
            shrunk,
            whitening=d.Whitening.of(posterior),
        )
        d.observe(rows, d.observed_columns(rows) @ beta, sigma2)

    @property
    def free_variables(self) -> tuple[str, ...]:
        return (
            ("beta", "sigma2", "g") if self.posterior.shrinkage.density(1) else ("beta", "sigma2")
        )

    @property
    def improper(self) -> str | None:
        return improper_part(self.posterior.shrinkage)

    def _fit(self, request: Request) -> Fit:
        fit, posterior = super()._fit(request), self.posterior
        fit.remarks += distortion(posterior.shrinkage, posterior.k, float(posterior.unexplained[0]))
        return fit

    def describe_priors(self) -> dict[str, str]:
        return describe_g_prior(self.design, self.posterior.shrinkage, self.flat, self.sigma0_sq)


def flat_of(design: Design, shrink_intercept: bool, controls: Iterable[str]) -> list[int]:
    """The columns with a flat prior."""
    columns = [j for name in controls for j in design.find_term(name).columns]
    return flat_columns(design.intercept, shrink_intercept, columns)


def improper_part(rule: Shrinkage) -> str | None:
    """Which part of a g-prior is improper, if any."""
    if rule.flat:
        return "the intercept or a control has a flat prior (give shrink_intercept=True)"
    return None if rule.nu0 > 0 else "sigma2 has an improper prior (give nu0 above 0)"


def describe_g_prior(
    design: Design, rule: Shrinkage, flat: list[int], sigma0_sq: float | None
) -> dict[str, str]:
    """A line on beta's prior, and one on sigma2's."""
    g = f"g = {rule.g:g}" if isinstance(rule.g, float) else f"g from {rule.g!r}"
    names = ", ".join(design.names[j] for j in flat[:6]) + ", ..." * (len(flat) > 6)
    return {
        "beta": f"g-prior, {g}" + f"; flat on {names}" * bool(flat),
        "sigma2": noise_prior_line(rule.nu0, sigma0_sq),
    }


def distortion(rule: Shrinkage, k: int, unexplained: float) -> list[str]:
    """A warning, where one value of g passes off so much as noise that it decides the fit."""
    if (
        isinstance(rule.g, EmpiricalBayes)
        and k
        and rule.plug_in_g(k, np.array([unexplained]))[0] <= LEAST_G
    ):
        note = (
            "Empirical Bayes chose g = 0, since F is below 1. That holds the coefficients at their "
            "prior mean, so their narrow intervals are no finding. The default, ZellnerSiow(), "
            "keeps the uncertainty."
        )
        warn(note, PriorWarning)
        return [note]
    if not isinstance(rule.g, float) or k >= rule.m:
        return []
    inflation = np.sqrt(1 + (1 - unexplained) / (1 + rule.g) / unexplained)
    if inflation < 1.5:
        return []
    note = (
        f"The fixed g = {rule.g:g} is too small for so close a fit: it makes sigma {inflation:.3g} "
        "times what the residuals show, which widens every interval and hides real terms. The "
        "default, ZellnerSiow(), adapts g to the data."
    )
    warn(note, PriorWarning)
    return [note]
