"""Check a curve: against the exact posterior if it has one, and otherwise by its sampler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.reduction import reduce_rows
from linzoo.errors import InputError
from linzoo.models import Curve, NormalPrior
from linzoo.results import Fit
from linzoo.results.diagnostics import MAX_R_HAT, diagnose, effective_size
from linzoo.results.printing import Sheet
from linzoo.workflow.agreement import Check
from linzoo.workflow.check_table import Validation, tabulate
from linzoo.workflow.reference import Reference, arrays_of, identity_check

__all__ = ["CurveValidation", "linear_twin", "validate_curve"]

_ADEQUATE = 0.25  # The most, in sds, by which an interval's end may be out without a remark.


@dataclass(eq=False, repr=False)
class CurveValidation(Validation):
    """For a curve with no exact answer. ``passed`` says that NUTS converged, and no more.

    ``approximation`` sets the MAP fit beside NUTS. ``shift`` is the mode's distance from the
    posterior median, and ``lower_shift`` and ``upper_shift`` are the errors in the ends of the
    95% equal-tailed interval, all in the MAP fit's sds.
    """

    approximation: pd.DataFrame = field(default_factory=pd.DataFrame)

    def sheet(self) -> Sheet:
        """What printing shows."""
        sheet = super().sheet()
        tables = {**sheet.tables, "The normal approximation against NUTS": self.approximation}
        return sheet._replace(tables=tables)


def linear_twin(model: Curve) -> NormalPrior:
    """The `NormalPrior` with the same posterior; an `InputError` that says why if there is none."""
    obstacles = {
        "the curve is not linear in its parameters": not model.is_linear,
        "bounds cut the posterior off": model.problem.bounded.any(),
        "the curve can pass through every row": model.nu0,
    }
    for reason in filter(obstacles.get, obstacles):
        raise InputError(f"There is no exact answer to check against: {reason}.")
    rows, free = model.design.rows("A curve"), model.problem.free
    origin = np.where(free, 0.0, model.prior.mean)
    X = np.where(free, model.function.jacobian(origin, rows.X), 0.0)
    y = rows.y - model.function.value(origin, rows.X)
    design = replace(
        model.design,
        names=model.coefficients,
        terms=(),
        reduction=reduce_rows(X, y, rows.weights, intercept=False),
        stored_rows=rows._replace(X=X, y=y),
    )
    shared = ("priors", "prior_mean", "prior_cov", "fixed", "sigma")
    return NormalPrior(design, **{option: model.options[option] for option in shared})


def validate_curve(
    model: Curve, idata: Any, methods: Sequence[str], draws: int, chains: int, seed: int
) -> Validation:
    """What `validate` does with a curve."""
    try:
        twin = linear_twin(model)
    except InputError as reason:
        if idata is None and "nuts" not in methods:
            remedy = "Only NUTS can test the MAP fit, so include 'nuts' among the methods."
            return tabulate({}, [f"{reason} {remedy}"])
        return _by_sampler(model, idata, model.fit("nuts", draws, chains, seed), str(reason))
    reference = Reference(twin.fit("exact", draws, chains, seed))
    if idata is not None:
        return tabulate({"idata": reference.checks(*arrays_of(model, idata))}, [])
    found, notes = {}, []
    for method in methods:
        fit = model.fit(method, draws, chains, seed)
        found[method] = reference.fit_checks(fit)
        found[method] += _mode_checks(model, twin) if method == "map" else []
        notes += [f"{method}: {problem}" for problem in fit.problems[:-1]]
    found["pymc"] = [identity_check(twin, reference.fit, model.declare())]
    return tabulate(found, notes)


def _mode_checks(model: Curve, twin: NormalPrior) -> Iterator[Check]:
    """The optimiser against the formulas; ``mcse`` is the allowance for rounding."""
    sd, exact_sd = (np.linalg.norm(each.mode.root, axis=1) for each in (model, twin))
    for j in np.flatnonzero(exact_sd):
        pairs = {"mode": (twin.mode.mode[j], model.mode.mode[j]), "error": (exact_sd[j], sd[j])}
        for statistic, (exact, estimate) in pairs.items():
            allowed = 1e-5 * exact_sd[j] + 1e-12 * abs(exact)
            z = (estimate - exact) / allowed
            yield Check(model.coefficients[j], statistic, exact, estimate, allowed, z, np.nan)


def _by_sampler(model: Curve, idata: Any, fit: Fit, reason: str) -> CurveValidation:
    shape, table = (fit.chains, fit.draws), _approximation(model, fit)
    ours = _named(
        model, np.reshape(fit.sample.beta, (*shape, -1)), fit.sample.sigma2.reshape(shape)
    )
    divergences = int(np.sum(fit.stats["diverging"]))
    found = {"nuts": [_limit_check("sampler", "divergences", 0, divergences, 0, np.nan)]}
    for name, chains in ours.items():
        _, ess, r_hat = diagnose(chains)
        found["nuts"].append(_limit_check(name, "r_hat", 1, r_hat, MAX_R_HAT, ess))
    notes = [f"{reason} NUTS was checked for convergence instead."]
    if idata is not None:
        theirs = _named(model, *arrays_of(model, idata))
        found["idata"] = [c for name in ours for c in _two_sample(name, ours[name], theirs[name])]
        notes.append("The draws in idata were compared with those of NUTS.")
    worst = table[["lower_shift", "upper_shift"]].abs().max(axis=1)
    if fit.problems:
        notes.append(f"NUTS has not converged, so it cannot judge the MAP fit. {fit.problems[-1]}")
    elif worst.max() > _ADEQUATE:
        notes.append(
            f"The normal approximation is poor: an end of its interval for {worst.idxmax()!r} is "
            f"{worst.max():.2g} sds from that of NUTS. Report the NUTS fit."
        )
    judged = tabulate(found, notes)
    return CurveValidation(judged.table, judged.threshold, notes, table)


def _named(model: Curve, beta: Floats, sigma2: Floats | None) -> dict[str, Floats]:
    """The (chains, draws) array of each unknown."""
    named = {model.coefficients[j]: beta[..., j] for j in np.flatnonzero(model.problem.free)}
    return named if model.noise_known or sigma2 is None else named | {"log sigma2": np.log(sigma2)}


def _limit_check(
    name: str, statistic: str, ideal: float, value: float, most: float, ess: float
) -> Check:
    return Check(name, statistic, ideal, value, np.nan, 0.0 if value <= most else np.inf, ess)


def _two_sample(name: str, ours: Floats, theirs: Floats) -> Iterator[Check]:
    """The shares of both sets of draws below three of our quantiles, which needs no moments."""
    for level in (0.05, 0.5, 0.95):
        cut = float(np.quantile(ours, level))
        mine, other = (effective_size((draws <= cut).astype(float)) for draws in (ours, theirs))
        error = np.sqrt(level * (1 - level) * (1 / mine + 1 / other))
        share = float(np.mean(theirs <= cut))
        statistic = f"share below {level:.0%} point"
        yield Check(name, statistic, level, share, error, (share - level) / error, other)


def _approximation(model: Curve, fit: Fit) -> pd.DataFrame:
    normal = model.fit("map", fit.draws, fit.chains, fit.seed).summary(interval="eti")
    sampled, names = fit.summary(interval="eti"), model.problem.names
    normal, sampled = normal.loc[names], sampled.loc[names]
    median = np.median(fit.sample.beta[:, model.problem.free], axis=0)
    return pd.DataFrame(
        {
            "mode": normal["mean"],
            "map_sd": normal["sd"],
            "nuts_mean": sampled["mean"],
            "nuts_sd": sampled["sd"],
            "shift": (normal["mean"] - median) / normal["sd"],
            "lower_shift": (normal["lower"] - sampled["lower"]) / normal["sd"],
            "upper_shift": (normal["upper"] - sampled["upper"]) / normal["sd"],
        }
    )
