"""Whether a fit's computation can be trusted, and the evidence for that."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from linzoo.errors import InputError
from linzoo.models import Curve
from linzoo.reports.exact_check import MOST_COEFFICIENTS, check_draws, exact_twin
from linzoo.reports.findings import count
from linzoo.results import Fit, SelectionFit
from linzoo.results.diagnostics import MIN_ESS

__all__ = ["Verdict", "judge"]


class Verdict(NamedTuple):
    """``level`` is good, caution or bad. ``exact`` and ``worst`` are None without a check."""

    level: str
    headline: str
    method: str
    check: str
    exact: Fit | None = None
    worst: pd.DataFrame | None = None


def judge(fit: Fit) -> Verdict:
    """Weigh the fit's own convergence checks, and its draws against the exact posterior."""
    try:
        exact = exact_twin(fit)
    except InputError as reason:
        return _verdict(fit, "absent", str(reason))
    validation = check_draws(fit, exact)
    table = validation.table
    checks = count(len(table), "check")
    if exact.exact is None:
        checks += " (of inclusion probabilities alone)"
    elif len(fit.model.coefficients) > MOST_COEFFICIENTS:
        checks += f" (of the leading {MOST_COEFFICIENTS} coefficients)"
    if validation.passed:
        outcome, check = "passed", f"The draws agree with the exact posterior in all {checks}."
    elif wrong := int((table["z"].abs() > validation.threshold).sum()):
        outcome = "failed"
        check = (
            f"The draws disagree with the exact posterior in {wrong:,} of {checks}. Correct draws "
            "do so about once in a hundred fits; see whether another seed does too."
        )
    else:
        outcome = "weak"
        check = (
            "The draws are too few to be checked against the exact posterior, which takes an "
            f"effective sample size of {MIN_ESS}."
        )
    return _verdict(fit, outcome, check)._replace(exact=exact, worst=_worst(table))


def _worst(table: pd.DataFrame) -> pd.DataFrame | None:
    if table.empty:
        return None
    worst = table.loc[table["z"].abs().nlargest(5).index].set_index("parameter")
    worst["difference"] = worst["estimate"] - worst["exact"]
    return worst[["statistic", "exact", "difference", "mcse", "z"]]


def _verdict(fit: Fit, outcome: str, check: str) -> Verdict:
    if fit.problems:
        level, headline = "bad", "Do not rely on these numbers: the fit has not converged."
    elif outcome == "failed":
        level, headline = "bad", "Treat these numbers with care: a check failed."
    elif outcome == "passed":
        level, headline = "good", "The computation can be trusted."
    else:
        level, headline = "caution", "The computation shows no fault, but is not fully checked."
    return Verdict(level, headline, " ".join(fit.problems) or _method(fit), check)


def _method(fit: Fit) -> str:
    if fit.method == "map" and isinstance(fit.model, Curve) and not fit.model.is_linear:
        return (
            "The optimiser converged. The intervals rest on a normal approximation at the mode, "
            "which a fit by NUTS would test."
        )
    if fit.method == "map":
        return "The estimates are the posterior mode."
    if fit.method == "exact" and isinstance(fit, SelectionFit):
        rest = "" if fit.exact else " The coefficients come from independent draws."
        return f"The probabilities are exact: every admissible model was counted.{rest}"
    if fit.method == "exact":
        return "The estimates come from exact formulas."
    if isinstance(fit, SelectionFit):
        return (
            "The models were sampled, and no inclusion probability has a Monte Carlo error above "
            f"{np.max(fit.inclusion_mcse):.2g}."
        )
    summary = fit.summary()
    r_hat = f", and the largest R-hat {summary['r_hat'].max():.3f}" * (fit.chains > 1)
    return (
        "The sampler passed its convergence checks: the smallest effective sample size is "
        f"{summary['ess'].min():,.0f}{r_hat}."
    )
