"""Example data sets, each with its response first."""

from importlib import resources

import pandas as pd

from linzoo.errors import InputError, suggest

__all__ = ["describe", "load", "names"]

_FOLDER = resources.files("linzoo.data") / "examples"


def names() -> tuple[str, ...]:
    """The names that `load` and `describe` take."""
    return ("oxygen", "diabetes", "growth")


def load(name: str) -> pd.DataFrame:
    """A fresh copy of an example data set."""
    with (_FOLDER / f"{_known(name)}.csv").open("rb") as file:
        return pd.read_csv(file)


def describe(name: str) -> str:
    """What an example holds, who collected it, and its licence."""
    credits = (_FOLDER / "CREDITS.md").read_text(encoding="utf-8")
    return credits.partition(f"\n## {_known(name)}\n")[2].partition("\n## ")[0].strip()


def _known(name: str) -> str:
    if name not in names():
        raise InputError(f"There is no example {name!r}. {suggest(name, names())}")
    return name
