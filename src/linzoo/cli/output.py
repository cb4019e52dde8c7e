"""Results to standard output, notes and errors to standard error, and never over an input."""

__all__ = ["check_outputs", "fit_record", "note", "print_json", "print_sheet", "reporting", "rows"]

import json
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from linzoo.cli.spelling import as_flags
from linzoo.errors import InputError, LinzooWarning
from linzoo.results import Fit, ModeFit, SelectionFit
from linzoo.results.printing import Sheet
from linzoo.workflow.files import check_writable

_said: list[str] = []
_flags: dict[str, str] = {}


def note(message: str) -> None:
    """Say something on standard error, once in a command."""
    message = as_flags(message, _flags)
    if message not in _said:
        _said.append(message)
        _say(f"Note: {message}")


def _say(text: str) -> None:
    wrapped = textwrap.fill(
        text, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    typer.echo(wrapped, err=True)


@contextmanager
def reporting(flags: Mapping[str, str]) -> Iterator[None]:
    """Within this, warnings become notes, and bad input becomes a message and exit status 2."""
    _said.clear()
    _flags.update(flags)
    with warnings.catch_warnings():
        warnings.simplefilter("always", LinzooWarning)
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        try:
            yield
        except InputError as error:
            typer.echo(f"Error: {as_flags(str(error), flags)}", err=True)
            raise typer.Exit(2) from None


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Raise, before the work, unless each output can be written and is not otherwise in use."""
    used = [Path("/dev/stdin" if name == "-" else name).expanduser() for name in inputs if name]
    for output in filter(None, outputs):
        target = check_writable(output)
        for other in used:
            if target == other or (target.exists() and other.exists() and target.samefile(other)):
                raise InputError(
                    f"Writing {output} would replace a file that this command reads or writes. "
                    "Choose another name."
                )
        used.append(target)


def print_sheet(sheet: Sheet) -> None:
    """The tables to standard output, and the notes to standard error."""
    typer.echo(sheet._replace(notes=()).text())
    for message in sheet.notes:
        note(message)


def print_json(record: dict[str, Any], notes: Iterable[str]) -> None:
    """Strict JSON, with every note of this command under ``notes``."""
    for message in notes:
        note(message)
    typer.echo(json.dumps(_finite(record | {"notes": _said}), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def rows(table: pd.DataFrame) -> dict[str, Any]:
    """{row: {column: value}}."""
    return table.to_dict("index")


def fit_record(fit: Fit, summary: pd.DataFrame) -> dict[str, Any]:
    """What ``--json`` prints of a fit."""
    design = fit.model.design
    shared = ("method", "n_obs", "seed", "chains", "draws", "converged", "log_evidence")
    record = {"model": fit.model.name, "formula": getattr(fit.model, "formula", design.formula)}
    record |= {name: getattr(fit, name) for name in shared}
    record |= {"dropped_rows": design.dropped_rows, "dropped_columns": design.dropped_columns}
    record["summary"] = rows(summary)
    if isinstance(fit, SelectionFit):
        record["inclusion"] = fit.inclusion.to_dict()
        record["inclusion_mcse"] = fit.inclusion_mcse.to_dict()
        record["log_evidence_mcse"] = fit.log_evidence_mcse
        record["top_models"] = fit.top_models().to_dict("records")
    if isinstance(fit, ModeFit):
        record["mode"] = fit.mode.to_dict()
        record["chi2"] = {"data": fit.chi2.data, "prior": fit.chi2.prior}
    return record
