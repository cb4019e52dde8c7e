"""Whether a fit's computation can be trusted, and the evidence for that."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from linzoo.errors import InputError
from linzoo.reports.exact_check import check_draws, exact_twin
from linzoo.reports.findings import count
from linzoo.results import Fit, SelectionFit
from linzoo.results.diagnostics import MAX_R_HAT, MIN_ESS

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
    worst = table.loc[table["z"].abs().nlargest(5).index].drop(columns=["source", "passed"])
    worst, checks = worst.set_index("parameter"), count(len(table), "check")
    if validation.passed:
        outcome, check = "passed", f"Its draws agree with the exact posterior in all {checks}."
    elif wrong := int((table["z"].abs() > validation.threshold).sum()):
        outcome = "failed"
        check = (
            f"Its draws disagree with the exact posterior in {wrong:,} of {checks}. Correct draws "
            "do so less than once in a hundred fits; see whether another seed does too."
        )
    else:
        outcome = "weak"
        check = (
            "Its draws are too few to be checked against the exact posterior, which takes an "
            f"effective sample size of {MIN_ESS}."
        )
    return _verdict(fit, outcome, check)._replace(exact=exact, worst=worst if len(worst) else None)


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
    if fit.method == "map":
        return "The estimates are the posterior mode."
    if fit.method == "exact" and isinstance(fit, SelectionFit):
        rest = "" if fit.exact else " The coefficients come from independent draws."
        return f"The probabilities are exact: every admissible model was counted.{rest}"
    if fit.method == "exact":
        return "The estimates come from exact formulas."
    if isinstance(fit, SelectionFit):
        return (
            "The models were sampled until no inclusion probability had a Monte Carlo error above "
            f"{np.max(fit.inclusion_mcse):.2g}."
        )
    r_hat = f"R-hat at most {MAX_R_HAT}, " * (fit.chains > 1)
    return (
        f"The sampler passed ArviZ's diagnostics ({r_hat}effective sample size at least {MIN_ESS})."
    )
