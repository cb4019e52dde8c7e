"""From a file, a formula and flags to a model."""

__all__ = ["as_in_fitting", "build_model", "is_large", "read_options", "read_whole"]

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from linzoo.cli import values
from linzoo.cli.flags import ModelFlags, ReadFlags
from linzoo.data import read_chunks, read_table
from linzoo.errors import DataWarning, InputError, suggest, warn
from linzoo.models import MODELS, Model
from linzoo.models.linear import LinearModel
from linzoo.priors import Bernoulli

LARGE_BYTES = 200_000_000
"""Past this size in memory, roughly, a file is streamed."""

_NUMBERS = partial(values.by_name, read=values.number)
_READERS: dict[str, Callable[[Any], Any]] = {
    "g": values.g_choice,
    "model_prior": values.model_prior,
    "inclusion": lambda entries: Bernoulli(_NUMBERS(entries)),
    "priors": partial(values.by_name, read=values.normal),
    "prior_mean": _NUMBERS,
    "prior_cov": values.covariance,
    "sigma": values.number_or_column,
    "fixed": _NUMBERS,
    "start": _NUMBERS,
    "bounds": partial(values.by_name, read=values.bounds),
}


def read_options(flags: ReadFlags) -> dict[str, Any]:
    """The arguments of `read_table`."""
    return {name: value for name, value in vars(flags).items() if name != "stream"}


def as_in_fitting(flags: ReadFlags, fitted: dict[str, Any]) -> ReadFlags:
    """The flags, with the codes for missing values that the fitted file had."""
    if fitted.get("thousands") == "." and not (flags.thousands or flags.decimal):
        raise InputError(
            "The fitted file had dots between thousands, so 1.200 may mean either of two numbers. "
            "Say which with thousands='.' or decimal='.'."
        )
    return replace(flags, missing=[*(flags.missing or ()), *(fitted.get("missing") or ())])


def read_whole(file: str, flags: ReadFlags) -> pd.DataFrame:
    """The table, with a label of its own on each row, which a Parquet file need not have."""
    table = read_table(file, **read_options(flags))
    return table if table.index.is_unique else table.reset_index(drop=True)


def is_large(file: str) -> bool:
    """Whether a file is better read in chunks."""
    return Path(file).expanduser().is_file() and read_chunks(file).estimated_bytes() > LARGE_BYTES


def build_model(
    file: str, formula: str, flags: ModelFlags, reading: ReadFlags, needs_rows: bool = False
) -> tuple[Model, pd.DataFrame | None]:
    """The model, and its table unless that is streamed. The flags are checked before it is read."""
    if flags.model not in MODELS:
        raise InputError(f"--model: there is no {flags.model!r}. {suggest(flags.model, MODELS)}")
    kind: Any = MODELS[flags.model]
    options, stream = _options(flags), reading.stream
    if needs_rows or not issubclass(kind, LinearModel):
        if stream:
            raise InputError("NUTS and curves need every row in memory. Leave out --stream.")
    elif stream is None and (stream := is_large(file)):
        warn(f"{file} is large, so it is streamed; --no-stream keeps the rows.", DataWarning)
    if stream:
        return kind(formula, read_chunks(file, **read_options(reading)), **options), None
    table = read_whole(file, reading)
    return kind(formula, table, **options), table


def _options(flags: ModelFlags) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, given in vars(flags).items():
        if name == "model" or given is None:
            continue
        option = "model_prior" if name == "inclusion" else name
        flag = "--prior" if name == "priors" else f"--{name.replace('_', '-')}"
        takers = [key for key, m in MODELS.items() if option in inspect.signature(m).parameters]
        if flags.model not in takers:
            raise InputError(
                f"{flag} does not apply to the {flags.model} model. Leave it out, or add "
                f"--model {' or '.join(takers)}."
            )
        if option in options:
            raise InputError("Give either --model-prior or --inclusion, not both.")
        try:
            options[option] = _READERS[name](given) if name in _READERS else given
        except InputError as error:
            raise InputError(f"{flag}: {error}") from None
    return options
