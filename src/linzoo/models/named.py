"""Options that name terms and coefficients, turned into positions and arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.prior_rows import PriorRows
from linzoo.data import Design
from linzoo.errors import InputError, suggest
from linzoo.priors import Normal, require_number

__all__ = ["as_normal", "columns_of", "prior_table", "stated_prior", "term_names", "vector_of"]


def term_names(design: Design, names: str | Iterable[str]) -> tuple[str, ...]:
    """The design's own spelling of each term, once each. The intercept is in every model anyway."""
    listed = [names] if isinstance(names, str) else names
    wanted = [name for name in listed if not (design.intercept and name == "Intercept")]
    return tuple(dict.fromkeys(design.find_term(name).name for name in wanted))


def columns_of(design: Design, name: str) -> Sequence[int]:
    """The column of a coefficient, or the columns of a term."""
    if name in design.names:
        return [design.names.index(name)]
    try:
        return design.find_term(name).columns
    except InputError:
        if name in design.dropped_columns:
            raise
        raise InputError(
            f"The model has no coefficient {name!r}. {suggest(name, design.names)}"
        ) from None


def _by_name(values: Any, option: str) -> Mapping[str, Any]:
    if not hasattr(values, "keys"):
        raise InputError(f"{option} must map names to values, as in {option}={{'x': ...}}.")
    return dict(values)


def _by_columns(design: Design, values: Any, option: str) -> list[tuple[list[int], str, Any]]:
    """Each entry's columns, name and value. A coefficient's follows its term's, to override it."""
    entries = [(list(columns_of(design, k)), k, v) for k, v in _by_name(values, option).items()]
    return sorted(entries, key=lambda entry: -len(entry[0]))


def _is_labelled(values: Any) -> bool:
    return hasattr(values, "keys") and not isinstance(values.keys(), pd.RangeIndex)


def vector_of(design: Design, values: Any, option: str, default: float = 0.0) -> Floats:
    """A value for each coefficient: from one number, one for each, or a mapping by name."""
    vector = np.full(len(design.names), default)
    if _is_labelled(values):
        for columns, name, value in _by_columns(design, values, option):
            vector[columns] = require_number(f"{option} for {name!r}", value)
        return vector
    given = np.asarray(values)
    if (
        given.dtype.kind not in "iuf"
        or given.shape not in ((), vector.shape)
        or not np.isfinite(given).all()
    ):
        shown = ", ".join(design.names[:8]) + ", ..." * (len(vector) > 8)
        raise InputError(
            f"{option} needs a finite number for each of {len(vector)} coefficients: {shown}."
        )
    vector[:] = given
    return vector


def as_normal(name: str, prior: Any) -> Normal:
    """A `Normal`, which may be written as (mean, sd)."""
    if isinstance(prior, tuple | list) and len(prior) == 2:
        return Normal(*prior)
    if not isinstance(prior, Normal):
        raise InputError(f"The prior on {name!r} must be Normal(mean, sd), not {prior!r}.")
    return prior


def stated_prior(
    design: Design, priors: Any, prior_mean: Any, prior_cov: Any, fixed: Any = None
) -> PriorRows:
    """The normal priors and fixed values that the user gave; flat where there is neither."""
    mean, covariance = np.zeros(len(design.names)), np.full(len(design.names), np.inf)
    if priors is not None and (prior_mean is not None or prior_cov is not None):
        raise InputError("Give either priors=, or prior_mean= with prior_cov=, not both.")
    if prior_cov is not None:
        mean = vector_of(design, 0.0 if prior_mean is None else prior_mean, "prior_mean")
        covariance = _aligned(design, prior_cov)
        _require_one_order(design, prior_mean, prior_cov)
    elif prior_mean is not None:
        raise InputError("prior_mean needs prior_cov.")
    for columns, name, prior in _by_columns(design, {} if priors is None else priors, "priors"):
        normal = as_normal(name, prior)
        mean[columns], covariance[columns] = normal.mean, normal.sd**2
    stated = PriorRows.from_covariance(mean, covariance, design.names)
    for j in np.flatnonzero((mean != 0) & np.isinf(stated.sd) & _is_labelled(prior_mean)):
        raise InputError(f"{design.names[j]!r} has a prior_mean, but no variance in prior_cov.")
    values = vector_of(design, _by_name({} if fixed is None else fixed, "fixed"), "fixed", np.nan)
    held = ~np.isnan(values)
    for j in np.flatnonzero(held & np.isfinite(stated.sd)):
        raise InputError(f"{design.names[j]!r} is both fixed and given a prior. Choose one.")
    return PriorRows(np.where(held, values, stated.mean), np.where(held, 0, stated.sd), stated.root)


def _require_one_order(design: Design, mean: Any, covariance: Any) -> None:
    """A plain array beside labels in another order may follow either them or the coefficients."""
    for labelled, plain in ((mean, covariance), (covariance, mean)):
        if _is_labelled(labelled) and not _is_labelled(plain) and np.ndim(plain):
            places = [columns_of(design, name)[0] for name in dict(labelled)]
            if places != sorted(places):
                raise InputError(
                    "Only one of prior_mean and prior_cov is labelled, and not in the order of the "
                    "coefficients. Label both."
                )


def _aligned(design: Design, covariance: Any) -> Any:
    """A labelled covariance in the design's order; what it leaves out has no prior."""
    if isinstance(covariance, pd.Series | Mapping):
        return vector_of(design, covariance, "prior_cov", np.inf)
    if not isinstance(covariance, pd.DataFrame) or isinstance(covariance.columns, pd.RangeIndex):
        return covariance
    labels = covariance.columns
    places = [j for name in labels for j in columns_of(design, name)]
    if set(covariance.index) != set(labels) or len(set(places)) != len(labels):
        raise InputError(
            "A labelled prior_cov needs the same coefficients on its rows and columns."
        )
    matrix = np.diag(np.full(len(design.names), np.inf))
    matrix[np.ix_(places, places)] = covariance.loc[labels, labels].to_numpy()
    return matrix


def prior_table(names: Sequence[str], prior: PriorRows, automatic: Any = False) -> pd.DataFrame:
    """``prior_mean``, ``prior_sd`` and ``prior``, which is stated, automatic, flat or fixed."""
    kinds = [np.isinf(prior.sd), prior.sd == 0, np.broadcast_to(automatic, len(names))]
    return pd.DataFrame(
        {
            "prior_mean": np.where(kinds[0], np.nan, prior.mean),
            "prior_sd": prior.sd,
            "prior": np.select(kinds, ["flat", "fixed", "automatic"], "stated"),
        },
        list(names),
    )
