"""What a fit found, in a few plain sentences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from linzoo.models.linear import LinearModel
from linzoo.reports.observations import noise_sd
from linzoo.reports.parameters import leading, slopes
from linzoo.results import Fit, SelectionFit

__all__ = ["count", "findings", "listed"]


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
    return [*_coefficients(fit), *_noise(fit)]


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
    own = set(slopes(fit))
    tested = summary.loc[[name for name in varying if name in own]]
    if not isinstance(fit.model, LinearModel) or tested.empty:
        in_order = summary[summary.index.isin(varying)]
        return [f"With 95% intervals, the estimates are {_estimates(in_order, 6)}."]
    clear = tested[(tested["lower"] > 0) | (tested["upper"] < 0)]
    if clear.empty:
        return [
            "No slope is clearly different from zero. The nearest, with its 95% interval, is "
            f"{_estimates(tested[:1], 1)}."
        ]
    return [
        f"The 95% interval leaves out zero for {len(clear):,} of {count(len(tested), 'slope')}: "
        f"{_estimates(clear, 4)}."
    ]


def _estimates(summary: pd.DataFrame, most: int) -> str:
    rows = summary[["mean", "lower", "upper"]].itertuples()
    return listed([f"{name} = {_with_interval(*values)}" for name, *values in rows], most)


def _with_interval(mean: float, lower: float, upper: float) -> str:
    """To the second digit of the interval's half-width."""
    places = 1 - int(np.floor(np.log10((upper - lower) / 2))) if upper > lower else 15
    form = f".{places}f" if 0 <= places <= 7 else ".15g"
    texts = [format(round(value, places), form) for value in (mean, lower, upper)]
    return "{} ({} to {})".format(*texts)


def _noise(fit: Fit) -> list[str]:
    if fit.model.noise_known:
        return []
    weighted = " at a weight of 1" * bool(fit.model.design.weights_from)
    return [
        f"The noise in {fit.model.design.response} has an sd of about {noise_sd(fit):.3g}{weighted}."
    ]
