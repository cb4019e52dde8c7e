"""Fits side by side: how well each predicts a row left out, and how probable each is."""

__all__ = ["compare", "comparison_sheet"]

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from linzoo.analytic.arrays import Floats
from linzoo.errors import InputError, LinzooWarning, suggest, warn
from linzoo.models.linear import LinearModel
from linzoo.priors import require_number
from linzoo.results import Fit
from linzoo.results.printing import Sheet
from linzoo.workflow.comparability import evidence_obstacle, require_same_observations
from linzoo.workflow.loo import Loo, leave_one_out

_PREDICTIVE = ["elpd", "se", "elpd_diff", "dse", "p_loo", "weight", "exact_rows", "unreliable_rows"]


def compare(fits: Mapping[str, Fit], prior_odds: Mapping[str, float] | None = None) -> pd.DataFrame:
    """Compare fits to the same rows and response; the best predictor comes first.

    Parameters
    ----------
    fits : mapping of name to Fit
    prior_odds : mapping of name to number, optional
        Relative prior probabilities; 1 for a fit that is not named.

    Returns
    -------
    DataFrame
        ``elpd`` (the leave-one-out log density), its ``se``, ``elpd_diff`` from the best with its
        error ``dse``, ``p_loo``, the stacking ``weight``, and ``exact_rows`` and
        ``unreliable_rows``: those with a high Pareto k, with and without an exact value. Then
        ``log_evidence``, ``log_evidence_mcse``, ``log_bayes_factor`` and ``bayes_factor`` against
        the greatest evidence, and the posterior ``probability``. What would be meaningless is NaN,
        and ``.attrs["notes"]`` says why, as does a warning.
    """
    _check(fits)
    log_odds = _log_odds(fits, {} if prior_odds is None else prior_odds)
    require_same_observations(fits)
    loos = {name: leave_one_out(fit) for name, fit in fits.items() if fit.model.design.stored_rows}
    obstacle = evidence_obstacle(fits)
    table = _predictive(loos).reindex(list(fits)).join(_evidence(fits, log_odds, not obstacle))
    table = table.sort_values(["elpd", "probability"], ascending=False, kind="stable")
    notes = [note for name, fit in fits.items() for note in _cautions(name, fit, loos.get(name))]
    notes += [f"Bayes factors are left out: {obstacle}"] * bool(obstacle)
    for note in notes:
        warn(note, LinzooWarning)
    table.attrs["notes"] = notes
    return table


def comparison_sheet(table: pd.DataFrame) -> Sheet:
    """The result of `compare` as two narrow tables, without the columns that are empty."""
    predictive = table.loc[:, "elpd":"weight"].map("{:.2f}".format, na_action="ignore")
    evidence = table.loc[:, "log_evidence":]
    if not evidence["log_evidence_mcse"].any():
        evidence = evidence.drop(columns="log_evidence_mcse")
    parts = {"Leave-one-out prediction": predictive, "Evidence": evidence}
    shown = {title: part.dropna(axis=1, how="all") for title, part in parts.items()}
    tables = {title: part for title, part in shown.items() if not part.empty}
    return Sheet(f"Comparison of {len(table)} fits", {}, tables, table.attrs["notes"])


def _check(fits: Any) -> None:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError("compare takes two or more fits by name, as in {'a': fit, 'b': other}.")
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise InputError(f"{name!r} is a {type(fit).__name__}, not a fit such as model.fit().")


def _log_odds(fits: Mapping[str, Fit], odds: Mapping[str, float]) -> Floats:
    if not hasattr(odds, "keys"):
        raise InputError("prior_odds must map the fits' names to numbers, as in {'a': 2}.")
    for name in dict(odds).keys() - fits.keys():
        raise InputError(f"prior_odds names {name!r}, which is not a fit. {suggest(name, fits)}")
    return np.log([require_number(f"The prior odds of {n!r}", odds.get(n, 1), 0) for n in fits])


def _predictive(loos: Mapping[str, Loo]) -> pd.DataFrame:
    loos = {name: loo for name, loo in loos.items() if np.isfinite(loo.pointwise).all()}
    if not loos:
        return pd.DataFrame(columns=_PREDICTIVE, dtype=float)
    pointwise = np.array([loo.pointwise for loo in loos.values()])
    _, in_sample, exact, unreliable = zip(*loos.values(), strict=True)
    elpd, root_n = pointwise.sum(axis=1), np.sqrt(pointwise.shape[1])
    columns = [
        elpd,
        root_n * pointwise.std(axis=1, ddof=1),
        elpd - elpd.max(),
        root_n * (pointwise - pointwise[elpd.argmax()]).std(axis=1),
        np.array(in_sample) - elpd,
        _stacking_weights(pointwise) if len(loos) > 1 else np.nan,
        exact,
        unreliable,
    ]
    return pd.DataFrame(dict(zip(_PREDICTIVE, columns, strict=True)), list(loos))


def _stacking_weights(pointwise: Floats) -> Floats:
    """The mixture with the best leave-one-out score (Yao et al. 2018).

    ArviZ's search stops at its start, equal weights, when there are very many rows. The mean score,
    in place of the sum, keeps the problem the same size for any number of them.
    """
    from scipy import optimize

    # A shift by row leaves the weights alone, and stops an underflow.
    density, count = np.exp(pointwise - pointwise.max(axis=0)) + 1e-12, len(pointwise)

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixture = weights @ density
        return weights.sum() - np.log(mixture).mean(), 1 - (density / mixture).mean(axis=1)

    # With their sum added to the loss, the best weights add to one without a constraint.
    weights = optimize.minimize(
        loss, np.full(count, 1 / count), jac=True, bounds=[(1e-12, None)] * count, tol=1e-14
    ).x
    return weights / weights.sum()


def _evidence(fits: Mapping[str, Fit], log_odds: Floats, comparable: bool) -> pd.DataFrame:
    log_evidence = np.array([fit.log_evidence for fit in fits.values()], dtype=float)
    mcse = [getattr(fit, "log_evidence_mcse", 0.0) for fit in fits.values()]
    log_factor = log_evidence - log_evidence.max() if comparable else np.full(len(fits), np.nan)
    columns = {
        "log_evidence": log_evidence,
        "log_evidence_mcse": np.where(np.isnan(log_evidence), np.nan, mcse),
        "log_bayes_factor": log_factor,
        "bayes_factor": np.exp(log_factor),
        "probability": special.softmax(log_factor + log_odds),
    }
    return pd.DataFrame(columns, list(fits))


def _cautions(name: str, fit: Fit, loo: Loo | None) -> Iterator[str]:
    rows = fit.model.design.stored_rows
    if not fit.converged:
        yield f"{name!r} has not converged, so its figures may be wrong."
    if rows is None or loo is None:
        yield f"{name!r} has no elpd, since its rows were not kept. Fit a table held in memory."
    elif (undefined := ~np.isfinite(loo.pointwise)).any():
        yield (
            f"{name!r} has no elpd: the other rows cannot predict row "
            f"{rows.labels[undefined.argmax()]}, which alone determines a parameter that has no "
            "prior. Give it a prior, or leave that row out."
        )
    elif loo.unreliable:
        remedy = "Look at those rows for outliers, or ask for more draws."
        if fit.method == "map" and not isinstance(fit.model, LinearModel):
            remedy = "Its draws are from a normal approximation: try method='nuts'."
        yield (
            f"The elpd of {name!r} may be too high: {loo.unreliable:,} of its rows have a high "
            f"Pareto k, and no exact value. {remedy}"
        )
