"""Models and fits as text for a terminal, and as HTML for a notebook."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

__all__ = ["Printable", "Sheet", "readable"]


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A table's numbers as text, with enough digits in each row to resolve its sd."""
    digits = np.full(len(table), 4)
    if {"mean", "sd"} <= set(table.columns):
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.log10(abs(table["mean"].to_numpy()) / table["sd"].to_numpy())
        digits = np.clip(np.nan_to_num(ratio, posinf=0) + 3, 4, 15).astype(int)

    def cell(column: str, value: object, places: int) -> str:
        if isinstance(value, tuple):
            return " + ".join(value) or "(none)"
        if not isinstance(value, float):
            return str(value)
        fixed = {
            "pip": ".3f",
            "probability": ".3f",
            "r_hat": ".3f",
            "ess": ".0f",
            "log_evidence": ".2f",
        }
        varying = f".{places}g" if column in ("mean", "lower", "upper", "prior_mean") else ".3g"
        return "" if np.isnan(value) else format(value, fixed.get(column, varying))

    cells = {
        column: [cell(column, *pair) for pair in zip(table[column].tolist(), digits, strict=True)]
        for column in table.columns
    }
    return pd.DataFrame(cells, table.index)


class Sheet(NamedTuple):
    """A title, labelled facts, titled tables, and notes."""

    title: str
    facts: Mapping[str, str]
    tables: Mapping[str, pd.DataFrame]
    notes: Sequence[str]

    def text(self) -> str:
        width = max(map(len, self.facts), default=0)
        facts = [f"  {label:<{width}}  {fact}" for label, fact in self.facts.items()]
        tables = [f"{title}\n{readable(table).to_string()}" for title, table in self.tables.items()]
        notes = [textwrap.fill(f"Note: {note}", 100, subsequent_indent="  ") for note in self.notes]
        return "\n\n".join(
            ["\n".join([self.title, *facts]), *tables, *["\n".join(notes)] * bool(notes)]
        )

    def html(self) -> str:
        parts = [f"<p><b>{html.escape(self.title)}</b>"]
        parts += [f"<br>{html.escape(f'{label}: {fact}')}" for label, fact in self.facts.items()]
        parts.append("</p>")
        for title, table in self.tables.items():
            parts += [f"<p>{html.escape(title)}</p>", readable(table).to_html(border=0)]
        parts += [f"<p><i>{html.escape(note)}</i></p>" for note in self.notes]
        # The classes stop a notebook from reading a column's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Printable:
    """Prints as its `sheet`."""

    def sheet(self) -> Sheet:
        """What to show."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.sheet().text()

    def _repr_html_(self) -> str:
        return self.sheet().html()
