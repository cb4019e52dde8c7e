"""An exact fit, as the measure of draws and of a PyMC declaration."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from linzoo.analytic.arrays import Floats
from linzoo.analytic.averaging import AveragedPosterior
from linzoo.analytic.marginals import Point, SpikeAndSlab
from linzoo.analytic.posterior import Posterior
from linzoo.errors import InputError
from linzoo.models import Model
from linzoo.models.linear import LinearModel
from linzoo.results import Fit, SelectionFit
from linzoo.results.diagnostics import effective_size
from linzoo.results.summaries import dense
from linzoo.workflow.agreement import (
    Check,
    log_moments,
    moment_checks,
    probability_check,
    tail_checks,
)

__all__ = ["Reference", "arrays_of", "identity_check"]


class Reference:
    """An exact fit, against which any number of sets of draws can be checked.

    ``columns`` are the positions of the coefficients to check; by default all of them.
    """

    def __init__(self, fit: Fit, columns: Sequence[int] | None = None) -> None:
        self.fit, self.posterior = fit, fit.exact
        if isinstance(fit, SelectionFit) and fit.exact is not None:
            self.posterior = AveragedPosterior(fit.model.selection, fit.average, resolution=10_000)
        posterior = self.posterior
        columns = range(len(fit.model.coefficients)) if columns is None else columns
        self.marginals = {} if posterior is None else {j: posterior.marginal(j) for j in columns}
        self.log_noise = (
            None if posterior is None or fit.model.noise_known else log_moments(posterior.sigma2)
        )

    def checks(self, beta: Floats, sigma2: Floats | None) -> list[Check]:
        """For draws of shape (chains, draws, coefficients) and (chains, draws)."""
        found = list(self._coefficient_checks(self.posterior, beta)) if self.posterior else []
        if self.posterior and self.log_noise and sigma2 is not None:
            found += moment_checks("log sigma2", np.log(sigma2), *self.log_noise)
            found += tail_checks("sigma2", sigma2, self.posterior.sigma2)
        if isinstance(self.fit, SelectionFit):
            selection = self.fit.model.selection
            present = (beta[..., selection.columns[selection.space.starts[:-1]]] != 0).astype(float)
            overall = min([effective_size(present.sum(axis=-1)), *(check.ess for check in found)])
            for i, (name, exact) in enumerate(self.fit.inclusion.items()):
                found.append(probability_check(name, present[..., i], exact, overall))
        return found

    def fit_checks(self, fit: Fit) -> list[Check]:
        """For a fit's draws, and any inclusion probabilities that it estimated."""
        shape, exact = (fit.chains, fit.draws), self.fit
        found = self.checks(
            dense(fit.sample.beta).reshape(*shape, -1), fit.sample.sigma2.reshape(shape)
        )
        if isinstance(fit, SelectionFit) and isinstance(exact, SelectionFit) and fit is not exact:
            found += _averaged_checks(fit, exact)
        return found

    def _coefficient_checks(self, posterior: Posterior, beta: Floats) -> Iterator[Check]:
        # An sd has no usable standard error under very heavy tails, nor has a rare coefficient's.
        light_tails = posterior.tail_df > 8
        for j, marginal in self.marginals.items():
            name = self.fit.model.coefficients[j]
            if isinstance(marginal, Point):
                error = abs(beta[..., j] - marginal.value).max()
                if not isinstance(self.fit, SelectionFit):
                    yield Check(
                        name,
                        "fixed",
                        marginal.value,
                        beta[..., j].mean(),
                        0,
                        np.inf if error else 0,
                        np.nan,
                    )
                continue
            common = not isinstance(marginal, SpikeAndSlab) or marginal.inclusion > 0.05
            if common and posterior.tail_df > 4:
                mean, sd = moment_checks(name, beta[..., j], posterior.mean[j], posterior.sd[j])
                lopsided = isinstance(marginal, SpikeAndSlab) and _spike_is_outlying(
                    marginal, posterior.mean[j], posterior.sd[j]
                )
                yield from [] if lopsided else [mean, sd] if light_tails else [mean]
            yield from tail_checks(name, beta[..., j], marginal)


def _spike_is_outlying(marginal: SpikeAndSlab, mean: float, sd: float) -> bool:
    """Whether rare exclusions, far from the slab, would dominate the error of a second moment."""
    return bool((1 - marginal.inclusion) * (mean / sd) ** 4 > 30)


def _averaged_checks(fit: SelectionFit, exact: SelectionFit) -> Iterator[Check]:
    """The probabilities that the sampler reports, which are more precise than its draws' shares."""
    size = fit.chains * fit.draws
    for name, truth, estimate, mcse in zip(
        fit.model.candidates, exact.inclusion, fit.inclusion, fit.inclusion_mcse, strict=True
    ):
        error = float(np.sqrt(mcse**2 + (truth * (1 - truth) + 1 / size) / size))
        yield Check(
            name, "averaged inclusion", truth, estimate, error, (estimate - truth) / error, np.nan
        )


def identity_check(model: LinearModel, exact: Fit, declared: Any) -> Check:
    """The worst of several points; ``mcse`` is the allowance for rounding."""
    from linzoo.models.declaration import to_point

    rows = model.design.rows("The declaration")
    logp = declared.compile_logp(jacobian=False, mode="FAST_COMPILE")
    root_weights, checks = np.sqrt(1.0 if rows.weights is None else rows.weights), []
    assert exact.log_evidence is not None
    for values, log_posterior in model.reference_points(exact, exact.rng("identity")):
        estimate = float(logp(to_point(declared, declared.free_RVs, values))) - log_posterior
        rounding = (
            np.linalg.norm(root_weights * (abs(rows.X) @ abs(values["beta"]))) * np.finfo(float).eps
        )
        sigma = np.sqrt(values.get("sigma2", exact.sample.sigma2[0]))
        allowed = 1e-7 + 1e-11 * len(rows.y) + float(10 * np.sqrt(len(rows.y)) * rounding / sigma)
        z = np.nan_to_num((estimate - exact.log_evidence) / allowed, nan=np.inf)
        checks.append(
            Check("log evidence", "identity", exact.log_evidence, estimate, allowed, z, np.nan)
        )
    return max(checks, key=lambda check: abs(check.z))


def arrays_of(model: Model, idata: Any) -> tuple[Floats, Floats | None]:
    """Anyone's draws of beta and sigma2, checked and in the model's order."""
    posterior, names = getattr(idata, "posterior", idata), list(model.coefficients)
    noise = next((name for name in ("sigma2", "sigma") if name in posterior), None)
    if "beta" not in posterior or not (noise or model.noise_known):
        raise InputError(
            "idata must be an ArviZ tree whose posterior has 'beta', and 'sigma2' or 'sigma'."
        )
    beta = posterior["beta"]
    if beta.ndim != 3 or not {"chain", "draw"} < set(beta.dims) or beta.sizes["draw"] < 4:
        raise InputError(
            "beta must have the dimensions chain, draw (at least 4) and one for the coefficients."
        )
    beta = beta.transpose("chain", "draw", ...)
    labels = beta[beta.dims[2]].to_numpy().tolist()
    if set(labels) == set(names):
        beta = beta.sel({beta.dims[2]: names})
    elif labels != list(range(len(names))):
        raise InputError(
            f"beta must be labelled {names}, or be unlabelled and in that order; it has {labels}."
        )
    scale = posterior[noise].transpose("chain", "draw").to_numpy() if noise else np.ones(1)
    if not np.isfinite(beta).all() or not np.all((scale > 0) & np.isfinite(scale)):
        raise InputError("The draws must be finite, and those of the noise positive.")
    sigma2 = scale**2 if noise == "sigma" else scale
    return beta.to_numpy().astype(float), sigma2 if noise else None
