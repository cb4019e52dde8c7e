"""The semi-conjugate model: a normal prior on beta, independent of sigma2 (Hoff 2009, 9.2.1)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.gaussian import GaussianPosterior
from linzoo.analytic.parallel import single_blas_thread
from linzoo.analytic.penalised import find_mode
from linzoo.analytic.prior_rows import PriorRows, weak_prior
from linzoo.data import Design
from linzoo.errors import InputError
from linzoo.models.linear import SingleModel, design_of, noise_prior_line
from linzoo.models.named import prior_table, stated_prior
from linzoo.priors import Normal
from linzoo.results import Fit, ModeFit

__all__ = ["SemiConjugate"]


class SemiConjugate(SingleModel):
    """beta ~ N(prior_mean, prior_cov) and sigma2 ~ InverseGamma(nu0 / 2, nu0 sigma0_sq / 2).

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x * g"``.
    data : table
        A DataFrame or a dict of columns; or a path or chunks, which are streamed.
    weights : str or array, optional
        Precisions: a row's variance is sigma2 / weight.
    priors : mapping of name to Normal, optional
        Independent priors. A coefficient without one gets a weak prior scaled to the data.
    prior_mean, prior_cov : array, optional
        A joint prior instead, in the order of the coefficients or labelled by name.
    nu0, sigma0_sq : float
        The noise prior. ``sigma0_sq`` defaults to the residual variance of least squares.
    """

    name = "semi-conjugate"
    methods = ("exact", "gibbs", "nuts", "map")
    posterior: GaussianPosterior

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
        nu0: float = 1,
        sigma0_sq: float | None = None,
    ) -> None:
        design = design_of(formula, data, weights)
        super().__init__(
            design,
            priors=priors,
            prior_mean=prior_mean,
            prior_cov=prior_cov,
            nu0=nu0,
            sigma0_sq=sigma0_sq,
        )
        prior = stated_prior(design, priors, prior_mean, prior_cov)
        for j in np.flatnonzero(prior.sd == 0):
            raise InputError(
                f"prior_cov is not positive definite: {design.names[j]!r} has no variance. To fix "
                "a coefficient, use NormalPrior with fixed=."
            )
        self.automatic = np.isinf(prior.sd)
        self.prior = self._completed(prior) if self.automatic.any() else prior
        self.posterior = GaussianPosterior(
            design.reduction, self.prior, nu0=nu0, sigma0_sq=sigma0_sq
        )
        self._note_noise(self.posterior.residual_df, self.posterior.perfect_fit)

    def _completed(self, stated: PriorRows) -> PriorRows:
        weak, automatic = weak_prior(self.design.reduction), self.automatic
        root = weak.root.copy()
        root[~automatic] = stated.root
        return PriorRows(
            np.where(automatic, weak.mean, stated.mean),
            np.where(automatic, weak.sd, stated.sd),
            root,
        )

    def _declare(self) -> None:
        from linzoo.models import declaration as d

        rows, posterior = self.design.rows("PyMC"), self.posterior
        sigma2 = d.noise_variable(posterior.nu0, posterior.sigma0_sq, start=posterior.sigma0_sq)
        beta = d.normal_rows(
            "beta",
            self.prior.mean,
            self.prior.root,
            1.0,
            slice(None),
            whitening=d.Whitening.of(posterior),
        )
        d.observe(rows, d.observed_columns(rows) @ beta, sigma2)

    @property
    def free_variables(self) -> tuple[str, ...]:
        return ("beta", "sigma2")

    @property
    def improper(self) -> str | None:
        return None if self.posterior.nu0 > 0 else "sigma2 has an improper prior (give nu0 above 0)"

    def assemble(self, **fields: Any) -> Fit:
        if fields["method"] != "map":
            return super().assemble(**fields)
        point = find_mode(self.posterior)
        return ModeFit(model=self, exact=self.posterior, point=point, prior=self.prior, **fields)

    def prior_table(self) -> pd.DataFrame:
        """Each coefficient's prior mean and sd, and whether it was stated or automatic."""
        return prior_table(self.coefficients, self.prior, self.automatic)

    def summary_columns(self) -> pd.DataFrame:
        return self.prior_table()[["prior_mean", "prior_sd"]]

    def describe_priors(self) -> dict[str, str]:
        automatic, stated = self.automatic.sum(), (~self.automatic).sum()
        return {
            "beta": f"normal: {stated} stated, {automatic} weak and scaled to the data",
            "sigma2": noise_prior_line(self.posterior.nu0, self.posterior.sigma0_sq),
        }
