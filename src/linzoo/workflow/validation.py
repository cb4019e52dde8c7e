"""Check samplers, ours or anyone's, and the PyMC declaration, against the exact posterior."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from linzoo.analytic.arrays import Floats
from linzoo.analytic.averaging import AveragedPosterior
from linzoo.analytic.enumeration import QUICK_COST, enumeration_cost
from linzoo.analytic.marginals import Point, SpikeAndSlab
from linzoo.analytic.posterior import Posterior
from linzoo.errors import InputError, LinzooWarning
from linzoo.models import Curve, Model, SpikeSlab
from linzoo.models.linear import LinearModel
from linzoo.results import Fit, SelectionFit
from linzoo.results.diagnostics import MIN_ESS, effective_size
from linzoo.results.limits import MAX_DECLARED
from linzoo.results.printing import Printable, Sheet
from linzoo.results.summaries import dense
from linzoo.workflow.agreement import (
    Check,
    log_moments,
    moment_checks,
    probability_check,
    tail_checks,
)

__all__ = ["Reference", "Validation", "arrays_of", "identity_check", "tabulate", "validate"]

_FALSE_ALARMS = 0.003  # Nominal, for the whole table. Estimated errors make the real rate higher.


@dataclass(eq=False, repr=False)
class Validation(Printable):
    """The result of `validate`.

    ``table`` has a row for each ``source`` of draws, ``parameter`` and ``statistic``, with the
    ``exact`` value, the ``estimate``, its ``mcse``, their distance ``z``, the ``ess``, and whether
    that row ``passed``: whether |z| is within ``threshold`` and the ESS is at least 400.
    """

    table: pd.DataFrame
    threshold: float = np.nan
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether there was an exact answer, and every row agreed with it."""
        return len(self.table) > 0 and bool(self.table["passed"].all())

    def sheet(self) -> Sheet:
        """What printing shows."""
        table, tables = self.table, {}
        if len(table):
            tables["By source"] = (
                table.groupby("source", sort=False)
                .agg(
                    checks=("z", "size"),
                    largest_z=("z", lambda z: z.abs().max()),
                    ess=("ess", "min"),
                    passed=("passed", "all"),
                )
                .rename_axis(None)
            )
        if not table["passed"].all():
            tables["Failed checks"] = table[~table["passed"]].head(20)
        rule = {"rule": f"|z| <= {self.threshold:.2f} and ESS >= {MIN_ESS}"} if len(table) else {}
        return Sheet(
            f"Validation {'passed' if self.passed else 'FAILED'}", rule, tables, self.notes
        )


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


def validate(
    model: Model,
    idata: Any = None,
    *,
    methods: Sequence[str] | None = None,
    draws: int = 2500,
    chains: int = 4,
    seed: int = 0,
) -> Validation:
    """Compare draws with the exact posterior: means, sds, tails and inclusion probabilities.

    Without ``idata`` it runs each of the model's ``methods`` that makes draws, and checks that the
    PyMC log density less the exact log posterior is the log evidence. With ``idata`` it checks
    those draws instead; their posterior needs ``beta``, and ``sigma2`` or ``sigma``.

    Correct draws fail at most about one time in a hundred.

    A `Curve` that is linear in its parameters is checked in the same way. For any other it checks
    that NUTS converged, and ``.approximation`` shows how far the MAP fit is from it.
    """
    if not isinstance(model, LinearModel | Curve):
        raise InputError(
            f"validate takes a model, such as fit.model, not a {type(model).__name__}."
        )
    if isinstance(model, SpikeSlab) and enumeration_cost(model.selection.space) > 16 * QUICK_COST:
        return tabulate(
            {},
            [
                f"There is no exact answer: {len(model.candidates):,} terms are too "
                "many to enumerate. See the fit's inclusion_mcse, or validate on fewer terms."
            ],
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinzooWarning)  # The table is the verdict here.
        if isinstance(model, Curve):
            from linzoo.workflow.curve_validation import validate_curve  # It builds on this file.

            return validate_curve(model, idata, methods, draws, chains, seed)
        reference = Reference(model.fit("exact", draws, chains, seed))
        if idata is not None:
            return tabulate({"idata": reference.checks(*arrays_of(model, idata))}, [])
        return _validate_methods(model, reference, methods)


def _validate_methods(
    model: LinearModel, reference: Reference, methods: Sequence[str] | None
) -> Validation:
    exact, found = reference.fit, {}
    declarable = model.design.stored_rows is not None and len(model.coefficients) <= MAX_DECLARED
    notes = (
        []
        if declarable
        else ["These data have no PyMC declaration, so NUTS and it were not checked."]
    )
    if methods is None:
        methods = [m for m in model.methods if m != "map" and (declarable or m != "nuts")]
    for method in [methods] if isinstance(methods, str) else methods:
        fit = (
            exact if method == "exact" else model.fit(method, exact.draws, exact.chains, exact.seed)
        )
        found[method] = reference.fit_checks(fit)
        notes += [f"{method}: {problem}" for problem in fit.problems[:-1]]
    if declarable:
        found["pymc"] = [identity_check(model, exact, model.declare())]
    return tabulate(found, notes)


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


def tabulate(found: dict[str, list[Check]], notes: list[str]) -> Validation:
    """Judge all the checks together, at one threshold that allows for their number."""
    rows = [(source, *check) for source, checks in found.items() for check in checks]
    table = pd.DataFrame(rows, columns=["source", *Check._fields])
    threshold = -float(special.ndtri(_FALSE_ALARMS / 2 / max(len(rows), 1)))
    table["passed"] = (table["z"].abs() <= threshold) & ~(table["ess"] < MIN_ESS)
    return Validation(table, threshold, notes)
