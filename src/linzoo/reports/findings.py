"""What a fit found, in a few plain sentences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from linzoo.models.linear import LinearModel
from linzoo.reports.observations import noise_sd
from linzoo.reports.parameters import leading, slopes
from linzoo.results import Fit, ModeFit, SelectionFit

__all__ = ["count", "findings", "listed", "tensions"]


def count(number: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(items: Sequence[str], most: int = 6) -> str:
    """Such as "a, b and 3 more"."""
    shown = [*items[:most], *[f"{len(items) - most:,} more"] * (len(items) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def findings(fit: Fit) -> list[str]:
    """Sentences on the terms or coefficients, and on the noise."""
    if isinstance(fit, SelectionFit) and fit.model.candidates:
        return [*_selection(fit), *_groups(fit), *_noise(fit)]
    return [*_coefficients(fit), *_overlap(fit), *_noise(fit), *_chi_square(fit)]


def _selection(fit: SelectionFit) -> list[str]:
    inclusion = fit.inclusion.sort_values(ascending=False, kind="stable")
    favoured = inclusion[inclusion.index.isin(fit.median_model)]
    sure, likely = favoured[favoured > 0.95], favoured[favoured <= 0.95]
    among = f"Of {count(len(inclusion), 'candidate term')}"
    if len(sure):
        sentences = [
            f"{among}, {listed(list(sure.index), 10)} {_is(sure)} in the model with "
            "probability above 0.95."
        ]
    else:
        sentences = [f"{among}, none is in the model with probability above 0.95."]
    if len(likely):
        sentences.append(f"{_probable(likely)} {_is(likely)} more likely in than out.")
        sentences[-1] = "Less certainly, " + sentences[-1]
    elif not len(sure):
        sentences.append(f"The most probable is {_probable(inclusion[:1])}.")
    best = fit.average.best_probability[0]
    which = "single model" if fit.method == "exact" else "model visited"
    return [
        *sentences,
        f"The best {which} has probability {best:.2g}, and the estimates average over all models.",
    ]


def _is(terms: pd.Series) -> str:
    return "is" if len(terms) == 1 else "are"


def _probable(inclusion: pd.Series) -> str:
    return listed([f"{term} ({probability:.2g})" for term, probability in inclusion.items()])


def _groups(fit: SelectionFit) -> list[str]:
    """Without these, a signal that is shared among near-duplicates would read as no signal."""
    groups = [terms for terms in fit.groups()["terms"] if len(terms) > 1]
    if not groups:
        return []
    others = f" The same holds for {count(len(groups) - 1, 'other group')}." * (len(groups) > 1)
    return [
        f"At least one of the correlated terms {listed(groups[0], 4)} is in with probability "
        f"0.95 or more.{others}"
    ]


def _coefficients(fit: Fit) -> list[str]:
    summary, names = fit.summary(), leading(fit, len(fit.model.coefficients))
    varying = [name for name in names if summary.at[name, "sd"] > 0]
    if not varying:
        return ["There are too few draws to say what the fit found."]
    own = set(slopes(fit))
    tested = summary.loc[[name for name in varying if name in own]]
    if not isinstance(fit.model, LinearModel) or tested.empty:
        in_order = summary[summary.index.isin(varying)]
        return [f"The fit gives {_estimates(in_order, 6)}, with 95% intervals."]
    clear = tested[(tested["lower"] > 0) | (tested["upper"] < 0)]
    if len(tested) == 1:
        side = "includes" if clear.empty else "leaves out"
        return [f"The fit gives {_estimates(tested, 1)}, with a 95% interval that {side} zero."]
    if clear.empty:
        return [
            "No coefficient is clearly different from zero. The nearest, with its 95% interval, is "
            f"{_estimates(tested[:1], 1)}."
        ]
    return [
        f"The 95% interval leaves out zero for {len(clear):,} of "
        f"{count(len(tested), 'coefficient')}: {_estimates(clear, 4)}."
    ]


def _overlap(fit: Fit) -> list[str]:
    """Without this, an interval around zero would read as a column that does not matter."""
    parents = list(dict.fromkeys(name for term in fit.model.design.terms for name in term.parents))
    if not parents:
        return []
    return [
        f"Read {listed(parents, 4)} together with the interactions or powers in the formula: "
        "alone, a slope holds only where those vanish."
    ]


def _estimates(summary: pd.DataFrame, most: int) -> str:
    rows = summary[["mean", "lower", "upper"]].itertuples()
    return listed([f"{name} = {_with_interval(*values)}" for name, *values in rows], most)


def _with_interval(mean: float, lower: float, upper: float) -> str:
    """To the second digit of the interval's half-width."""
    places = 1 - int(np.floor(np.log10((upper - lower) / 2))) if upper > lower else 15
    form = f"z.{places}f" if 0 <= places <= 7 else "z.15g"
    texts = [format(round(value, places), form) for value in (mean, lower, upper)]
    return ("{0} ({1} to {2})" if np.isfinite(mean) else "({1} to {2})").format(*texts)


def _chi_square(fit: Fit) -> list[str]:
    test = fit.goodness_of_fit if isinstance(fit, ModeFit) else None
    if test is None or not test.dof:
        return []
    return [
        f"The chi-square is {test.chi2:.4g} on {test.dof:,} degrees of freedom "
        f"(p = {test.p_value:.2g})."
    ]


def tensions(fit: Fit) -> list[str]:
    """Where the data contradict the stated errors or priors, though the computation is right."""
    if not isinstance(fit, ModeFit):
        return []
    test, pulled = fit.goodness_of_fit, fit.pulls[fit.pulls.abs() > 3]
    found = []
    if test is not None and test.p_value < 0.01:
        found.append(
            "The chi-square is too large for the stated errors. Either they are too small, and so "
            "are the intervals, or the model or a prior is wrong."
        )
    if len(pulled):
        found.append(f"The data pull {listed(list(pulled.index))} over 3 sds from the prior mean.")
    return found


def _noise(fit: Fit) -> list[str]:
    if fit.model.noise_known:
        return []
    weighted = " at a weight of 1" * bool(fit.model.design.weights_from)
    response = fit.model.design.response
    return [f"The noise in {response} has an sd of about {noise_sd(fit):.3g}{weighted}."]
