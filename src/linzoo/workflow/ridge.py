"""The estimates as the strength of the priors varies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.errors import InputError
from linzoo.models import Curve, NormalPrior
from linzoo.priors import require_number
from linzoo.results import ModeFit
from linzoo.results.printing import Printable, Sheet
from linzoo.workflow.refitting import (
    fit_statistics,
    prior_options,
    refit,
    require_measured,
    stated_priors,
)

__all__ = ["RidgePath", "ridge_path"]

_PATH_POINTS = 41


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
    require_measured(model, "ridge_path")
    ridge = isinstance(model, NormalPrior) and (
        model.options["ridge"] is not None or not model.prior.measured.any()
    )
    mean, covariance = stated_priors(model)

    def at(strength: float) -> ModeFit:
        changes = {"ridge": strength} if ridge else prior_options(mean, covariance / strength)
        return refit(model, **changes)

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
    return row | fit_statistics(fit)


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
