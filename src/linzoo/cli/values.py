"""The text of a flag, as the value that a model takes."""

__all__ = [
    "bounds",
    "by_name",
    "covariance",
    "g_choice",
    "model_prior",
    "normal",
    "number",
    "number_or_column",
]

import re
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from linzoo import priors
from linzoo.data import read_table
from linzoo.errors import InputError

_G_RULES = {
    "zellner-siow": priors.ZellnerSiow,
    "hyper-g": priors.HyperG,
    "hyper-g-n": priors.HyperGN,
    "robust": priors.Robust,
    "empirical-bayes": priors.EmpiricalBayes,
}
_MODEL_PRIORS = {
    "uniform": priors.Uniform,
    "beta-binomial": priors.BetaBinomial,
    "bernoulli": priors.Bernoulli,
}


def number(text: str) -> float:
    """A number."""
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number, such as 0.5 or 2e-3.") from None


def number_or_column(text: str) -> float | str:
    """A number, or else the text itself."""
    try:
        return number(text)
    except InputError:
        return text


def by_name[T](entries: list[str], read: Callable[[str], T]) -> dict[str, T]:
    """Entries of the form NAME=VALUE. A name, such as ``bs(x, df=4)``, may hold = itself."""
    found = {}
    for entry in entries:
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name:
            raise InputError(f"{entry!r} needs a name: write NAME=VALUE.")
        if re.search(r"=[-+.\d][^,()]*,[^()]*$", name):
            raise InputError(f"{entry!r} holds several entries. Repeat the flag for each.")
        if name in found:
            raise InputError(f"{name!r} is given twice. Keep one.")
        found[name] = read(value)
    return found


def normal(text: str) -> priors.Normal:
    """MEAN+-SD."""
    parts = re.split(r"\+/?-|±", text)
    if len(parts) != 2:
        raise InputError(f"{text!r} is not of the form MEAN+-SD, such as 0.5+-0.02.")
    return priors.Normal(*map(number, parts))


def bounds(text: str) -> tuple[float | None, ...]:
    """LOW:HIGH, where either may be left out."""
    if text.count(":") != 1:
        raise InputError(f"{text!r} is not of the form LOW:HIGH, such as 0:1, or 0: for one side.")
    return tuple(number(end) if end.strip() else None for end in text.split(":"))


def g_choice(text: str) -> Any:
    """A number, n, bric, or the name of a prior on g."""
    value = number_or_column(text)
    if isinstance(value, float) or text in ("n", "bric"):
        return value
    return _named_prior(text, _G_RULES, "a number, n, bric, ")


def model_prior(text: str) -> Any:
    """The name of a prior on models."""
    return _named_prior(text, _MODEL_PRIORS, "")


def _named_prior(text: str, known: Mapping[str, Any], others: str) -> Any:
    """NAME, or NAME:A,B with its parameters."""
    name, _, listed = text.lower().partition(":")
    if name not in known:
        raise InputError(f"{text!r} is unknown. Choose from {others}{', '.join(known)}.")
    values, names = [number(v) for v in listed.split(",") if listed], known[name].__match_args__
    if values and len(values) != len(names):
        raise InputError(f"Write {name}{':' * bool(names)}{','.join(names).upper()}, not {text}.")
    return known[name](*values)


def covariance(text: str) -> float | pd.DataFrame:
    """One variance for every coefficient, or a file with a square table headed by their names."""
    if isinstance(value := number_or_column(text), float):
        return value
    table = read_table(text)
    if table.shape[1] == len(table) + 1:
        table = table.set_index(table.columns[0])
    elif table.shape[1] == len(table):
        table = table.set_axis(table.columns)
    else:
        raise InputError(f"{text} must hold a square table, headed by the coefficients' names.")
    return table
