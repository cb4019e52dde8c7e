"""What a prior on a constant does: beside fixing and floating it, and as its strength varies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.errors import InputError, suggest
from linzoo.models import Curve, NormalPrior
from linzoo.priors import require_number
from linzoo.results import ModeFit
from linzoo.results.printing import Printable, Sheet

__all__ = ["ConstantStudy", "RidgePath", "constant_study", "ridge_path"]

_TREATMENTS = ("fixed", "floating", "prior")
_PATH_POINTS = 41


@dataclass(eq=False, repr=False)
class ConstantStudy(Printable):
    """The result of `constant_study`.

    Attributes
    ----------
    name : str
    estimate, sd : DataFrame
        A row for each parameter, and the columns ``fixed``, ``floating`` and ``prior``.
    statistics : DataFrame
        The same columns, for ``chi2_data``, ``chi2_prior``, and ``p_value`` or else ``sigma``.
    fits : dict
        The fit under each treatment. One that is impossible is absent, and its columns are NaN.
    notes : list of str
    """

    name: str
    estimate: pd.DataFrame
    sd: pd.DataFrame
    statistics: pd.DataFrame
    fits: dict[str, ModeFit]
    notes: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """Each treatment's estimates, followed by their sds."""
        both = self.estimate.join(self.sd.add_suffix("_sd"))
        return both[[f"{treatment}{end}" for treatment in _TREATMENTS for end in ("", "_sd")]]

    def sheet(self) -> Sheet:
        """What printing shows."""
        shown = self.estimate.combine(self.sd, lambda a, b: a.combine(b, _plus_minus))
        tables = {"Estimates": shown[list(_TREATMENTS)], "Fit": self.statistics}
        return Sheet(f"{self.name}: fixed, floating and under its prior", {}, tables, self.notes)


def _plus_minus(value: float, sd: float) -> str:
    if not sd > 0:
        return "" if np.isnan(value) else f"{value:.10g}"
    digits = int(np.clip(np.log10(max(abs(value), sd) / sd) + 3, 3, 15))
    return f"{value:.{digits}g} +- {sd:.3g}"


def _require_measured(model: Any, call: str) -> None:
    if not isinstance(model, NormalPrior | Curve):
        raise InputError(
            f"{call} takes a NormalPrior or a Curve, such as fit.model, not a "
            f"{type(model).__name__}."
        )


def _stated(model: NormalPrior | Curve) -> tuple[pd.Series, pd.DataFrame]:
    """The mean and covariance of the stated priors, however they were written."""
    prior = model.prior
    names = pd.Index(model.coefficients)[prior.measured]
    root = np.linalg.inv(prior.root[:, prior.measured])
    return pd.Series(prior.mean[prior.measured], names), pd.DataFrame(root @ root.T, names, names)


def _refit(model: NormalPrior | Curve, **changes: Any) -> ModeFit:
    """A curve starts from the given model's mode, so that all its variants are of one minimum."""
    if isinstance(model, Curve):
        changes["start"] = dict(zip(model.coefficients, model.mode.mode, strict=True))
    fit = model.with_options(**changes).fit("map", seed=0)
    assert isinstance(fit, ModeFit)
    return fit


def _priors(mean: pd.Series, covariance: pd.DataFrame) -> dict[str, Any]:
    if mean.empty:
        return {"priors": None, "prior_mean": None, "prior_cov": None}
    return {"priors": None, "prior_mean": mean, "prior_cov": covariance}


def constant_study(model: NormalPrior | Curve, name: str) -> ConstantStudy:
    """Fit with the constant ``name`` fixed at its prior mean, floating, and under its prior.

    The other parameters keep their priors.
    """
    _require_measured(model, "constant_study")
    if name not in model.coefficients:
        raise InputError(
            f"The model has no parameter {name!r}. {suggest(name, model.coefficients)}"
        )
    mean, covariance = _stated(model)
    if name not in mean.index or model.options.get("ridge"):
        raise InputError(
            f"{name!r} has no prior of its own to study. Give it one, as in "
            f"priors={{{name!r}: Normal(mean, sd)}}."
        )
    others = _priors(mean.drop(name), covariance.drop(index=name, columns=name))
    held = {**({} if model.options["fixed"] is None else model.options["fixed"]), name: mean[name]}
    fits, notes = {"prior": _refit(model)}, []
    for treatment, changes in (("fixed", others | {"fixed": held}), ("floating", others)):
        try:
            fits[treatment] = _refit(model, **changes)
        except InputError as error:
            notes.append(f"There is no fit with {name!r} {treatment}. {error}")
    errors = {t: np.linalg.norm(fit.point.root, axis=1) for t, fit in fits.items()}
    tables = (
        pd.DataFrame({t: fit.mode for t, fit in fits.items()}),
        pd.DataFrame(errors, list(model.coefficients)),
        pd.DataFrame({t: _statistics(fit) for t, fit in fits.items()}),
    )
    estimate, sd, statistics = (table.reindex(columns=list(_TREATMENTS)) for table in tables)
    return ConstantStudy(name, estimate, sd, statistics, fits, notes)


def _statistics(fit: ModeFit) -> dict[str, float]:
    test = fit.goodness_of_fit
    chi2 = {"chi2_data": fit.chi2.data, "chi2_prior": fit.chi2.prior}
    return chi2 | ({"sigma": fit.point.sigma2**0.5} if test is None else {"p_value": test.p_value})


@dataclass(eq=False, repr=False)
class RidgePath(Printable):
    """The result of `ridge_path`.

    Attributes
    ----------
    meaning : str
        What lambda is.
    estimate, sd : DataFrame
        A row for each lambda, and a column for each parameter.
    table : DataFrame
        For each lambda: ``log_evidence`` (up to one constant if any parameter is free),
        ``effective_parameters``, and the statistics of a `ConstantStudy`.
    best_lambda : float
        That of greatest evidence within the path's range, found between its rows too.
    best : ModeFit
        The fit there.
    notes : list of str
    """

    meaning: str
    estimate: pd.DataFrame
    sd: pd.DataFrame
    table: pd.DataFrame
    best_lambda: float
    best: ModeFit
    notes: list[str]

    def sheet(self) -> Sheet:
        """What printing shows: about a dozen of the rows."""
        facts = {"lambda": self.meaning, "greatest evidence": f"lambda = {self.best_lambda:.4g}"}
        rows = slice(None, None, max(len(self.table) // 10, 1))
        tables = {"Fit": self.table.iloc[rows], "Estimates": self.estimate.iloc[rows, :12]}
        tables = {title: table.rename("{:.3g}".format) for title, table in tables.items()}
        return Sheet("Ridge path", facts, tables, self.notes)


def ridge_path(model: NormalPrior | Curve, lambdas: Sequence[float] | None = None) -> RidgePath:
    """The estimates as the prior tightens, and the lambda of greatest evidence.

    For a `NormalPrior` without stated priors, lambda is its ``ridge``. Otherwise lambda multiplies
    the precision of the stated priors, so that 1 is the model as given. By default the path runs
    from where the data decide every parameter to where the priors do.
    """
    _require_measured(model, "ridge_path")
    ridge = isinstance(model, NormalPrior) and (
        model.options["ridge"] is not None or not model.prior.measured.any()
    )
    mean, covariance = _stated(model)

    def at(strength: float) -> ModeFit:
        changes = {"ridge": strength} if ridge else _priors(mean, covariance / strength)
        return _refit(model, **changes)

    grid = _default_lambdas(at) if lambdas is None else _checked(lambdas)
    fits, index = [at(float(strength)) for strength in grid], pd.Index(grid, name="lambda")
    table = pd.DataFrame(map(_path_row, fits), index)
    best, notes = _greatest(grid, table["log_evidence"].to_numpy(), lambda s: _evidence(at(s)))
    names = list(model.coefficients)
    return RidgePath(
        "sigma2 / each slope's prior variance" if ridge else "a factor on the priors' precision",
        pd.DataFrame([fit.point.mode for fit in fits], index, names),
        pd.DataFrame([np.linalg.norm(fit.point.root, axis=1) for fit in fits], index, names),
        table,
        best,
        at(best),
        notes,
    )


def _evidence(fit: ModeFit) -> float:
    """Flat priors add the same constant at every lambda, so a curve's evidence is usable too."""
    value = fit.model.laplace.log_evidence if isinstance(fit.model, Curve) else fit.log_evidence
    return np.nan if value is None else value


def _path_row(fit: ModeFit) -> dict[str, float]:
    row = {"log_evidence": _evidence(fit), "effective_parameters": fit.point.effective_parameters}
    return row | _statistics(fit)


def _checked(lambdas: Any) -> Floats:
    values = [require_number("Each lambda", value, 0) for value in np.ravel(lambdas).tolist()]
    if not values:
        raise InputError("lambdas must hold at least one positive number.")
    return np.unique(values)


def _default_lambdas(at: Callable[[float], ModeFit]) -> Floats:
    """From well below both the evidence's peak and every balance, to well above the balances."""
    balances = _balances(at(1.0))
    low = balances.min() / 1e3
    # The evidence peaks about where the priors' chi-square, which grows as lambda, is their number.
    low /= max(100 * at(low).chi2.prior, 1.0)
    return np.geomspace(low, balances.max() * 1e3, _PATH_POINTS)


def _balances(fit: ModeFit) -> Floats:
    """For each direction, the multiple of this fit's prior precision that equals the data's."""
    if not len(fit.prior.root):
        raise InputError("There is no prior to tighten. Give priors=, or add a predictor.")
    model = fit.model
    if isinstance(model, Curve):
        data = model.laplace.minimum.jacobian[: fit.n_obs]
    else:
        data = model.design.reduction.shifted_by(0.0)[:, :-1][:, fit.prior.sd > 0]
        data = data / fit.point.sigma2**0.5
    sd, measured = fit.prior.sd[fit.prior.sd > 0], fit.prior.measured
    flat = np.linalg.qr(data[:, np.isinf(sd)])[0]
    rest = data[:, np.isfinite(sd)] @ np.linalg.inv(fit.prior.root[:, measured])
    singular = np.linalg.svd(rest - flat @ (flat.T @ rest), compute_uv=False)
    balance = singular[singular > 1e-10 * np.linalg.norm(rest)] ** 2
    if not len(balance):
        raise InputError("The data say nothing about the parameters that have priors.")
    return balance


def _greatest(
    grid: Floats, evidence: Floats, evidence_at: Callable[[float], float]
) -> tuple[float, list[str]]:
    if np.isnan(evidence).all():
        raise InputError("The mode is on a bound at every lambda, where the evidence is unknown.")
    top = int(np.nanargmax(evidence))
    if top in (0, len(grid) - 1):
        end = "least" if top == 0 else "greatest"
        note = f"The evidence is greatest at the path's {end} lambda, and may go on rising past it."
        return float(grid[top]), [note]
    from scipy.optimize import minimize_scalar

    def loss(log_lambda: float) -> float:
        return -float(np.nan_to_num(evidence_at(np.exp(log_lambda)), nan=np.nanmin(evidence)))

    found = minimize_scalar(loss, bounds=np.log(grid[[top - 1, top + 1]]), method="bounded")
    return float(np.exp(found.x) if -found.fun >= evidence[top] else grid[top]), []
