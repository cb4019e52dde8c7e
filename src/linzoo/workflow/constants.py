"""What a prior on a constant does, beside fixing and floating it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from linzoo.errors import InputError, suggest
from linzoo.models import Curve, NormalPrior
from linzoo.results import ModeFit
from linzoo.results.printing import Printable, Sheet
from linzoo.workflow.refitting import (
    fit_statistics,
    prior_options,
    refit,
    require_measured,
    stated_priors,
)

__all__ = ["ConstantStudy", "constant_study"]

_TREATMENTS = ("fixed", "floating", "prior")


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


def constant_study(model: NormalPrior | Curve, name: str) -> ConstantStudy:
    """Fit with the constant ``name`` fixed at its prior mean, floating, and under its prior.

    The other parameters keep their priors.
    """
    require_measured(model, "constant_study")
    if name not in model.coefficients:
        raise InputError(
            f"The model has no parameter {name!r}. {suggest(name, model.coefficients)}"
        )
    mean, covariance = stated_priors(model)
    if name not in mean.index or model.options.get("ridge"):
        raise InputError(
            f"{name!r} has no prior of its own to study. Give it one, as in "
            f"priors={{{name!r}: Normal(mean, sd)}}."
        )
    others = prior_options(mean.drop(name), covariance.drop(index=name, columns=name))
    held = {**({} if model.options["fixed"] is None else model.options["fixed"]), name: mean[name]}
    fits, notes = {"prior": refit(model)}, []
    for treatment, changes in (("fixed", others | {"fixed": held}), ("floating", others)):
        try:
            fits[treatment] = refit(model, **changes)
        except InputError as error:
            notes.append(f"There is no fit with {name!r} {treatment}. {error}")
    errors = {t: np.linalg.norm(fit.point.root, axis=1) for t, fit in fits.items()}
    tables = (
        pd.DataFrame({t: fit.mode for t, fit in fits.items()}),
        pd.DataFrame(errors, list(model.coefficients)),
        pd.DataFrame({t: fit_statistics(fit) for t, fit in fits.items()}),
    )
    estimate, sd, statistics = (table.reindex(columns=list(_TREATMENTS)) for table in tables)
    return ConstantStudy(name, estimate, sd, statistics, fits, notes)
