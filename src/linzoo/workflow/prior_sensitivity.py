"""How the conclusions move when one prior option does."""

__all__ = ["Sensitivity", "sensitivity"]

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import pandas as pd

from linzoo.errors import InputError
from linzoo.models import Model
from linzoo.results import Fit, SelectionFit
from linzoo.results.printing import Printable, Sheet
from linzoo.results.summaries import check_interval
from linzoo.workflow.comparability import evidence_obstacle

_ROWS_SHOWN = 30
_LONGEST_LABEL = 60


@dataclass(eq=False, repr=False)
class Sensitivity(Printable):
    """The result of `sensitivity`.

    Attributes
    ----------
    option : str
    quantity : str
        What ``table`` holds: ``"inclusion probability"`` or ``"posterior mean"``.
    table : DataFrame
        A row for each setting, and a column for each term or coefficient.
    lower, upper : DataFrame or None
        The ends of the means' intervals.
    fits : dict
        The fit under each setting, by its label.
    """

    option: str
    quantity: str
    table: pd.DataFrame
    lower: pd.DataFrame | None
    upper: pd.DataFrame | None
    fits: dict[str, Fit]

    @property
    def log_evidence(self) -> pd.Series:
        """log p(y) under each setting; NaN where a fit has none."""
        values = [fit.log_evidence for fit in self.fits.values()]
        return pd.Series(values, self.table.index, float, "log_evidence")

    @property
    def notes(self) -> list[str]:
        """Which fits have not converged, and why the evidences cannot be compared, if so."""
        notes = [f"{label}: {fit.notes[0]}" for label, fit in self.fits.items() if fit.problems]
        obstacle = evidence_obstacle(self.fits)
        return notes + [f"The evidences cannot be compared: {obstacle}"] * bool(obstacle)

    def sheet(self) -> Sheet:
        """What printing shows."""
        table, title = self.table, self.quantity.capitalize()
        if table.shape[1] > _ROWS_SHOWN:
            unit = (
                1 if self.lower is None or self.upper is None else (self.upper - self.lower).min()
            )
            table = table[((table.max() - table.min()) / unit).nlargest(_ROWS_SHOWN).index]
            title += f" (the {_ROWS_SHOWN} of {self.table.shape[1]:,} that move most)"
        tables = {title: table.T, "Evidence": self.log_evidence.to_frame()}
        return Sheet(f"Sensitivity to {self.option}", {}, tables, self.notes)


def sensitivity(
    model: Model,
    *,
    method: str = "auto",
    draws: int = 1000,
    chains: int = 4,
    seed: int = 0,
    tolerance: float = 0.01,
    prob: float = 0.95,
    **varied: Iterable[Any],
) -> Sensitivity:
    """Fit under each setting of one option, as in ``sensitivity(model, g=[10, 100, "n"])``.

    The data are not read again. ``prob`` is that of the intervals; the rest go to ``fit``.
    """
    if not isinstance(model, Model):
        raise InputError(f"Give a model, such as fit.model, not a {type(model).__name__}.")
    check_interval(prob, "hdi")
    option, settings = _settings(varied)
    # Every setting is checked before the first fit, which may be long.
    models = {label: model.with_options(**{option: value}) for label, value in settings.items()}
    fits = {label: m.fit(method, draws, chains, seed, tolerance) for label, m in models.items()}
    if all(isinstance(fit, SelectionFit) for fit in fits.values()):
        inclusion = _by_setting(option, {label: _inclusion(fit) for label, fit in fits.items()})
        # A term that a setting forces in is no longer among those under selection.
        return Sensitivity(option, "inclusion probability", inclusion.fillna(1.0), None, None, fits)
    summaries = {label: fit.summary(prob) for label, fit in fits.items()}
    mean, lower, upper = (
        _by_setting(option, {label: summary[column] for label, summary in summaries.items()})
        for column in ("mean", "lower", "upper")
    )
    return Sensitivity(option, "posterior mean", mean, lower, upper, fits)


def _inclusion(fit: Fit) -> pd.Series:
    assert isinstance(fit, SelectionFit)
    return fit.inclusion


def _by_setting(option: str, rows: dict[str, pd.Series]) -> pd.DataFrame:
    return pd.concat(rows, axis=1, names=[option], sort=False).T


def _settings(varied: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    if len(varied) != 1:
        raise InputError("Vary exactly one option, as in sensitivity(model, g=[10, 100]).")
    ((option, given),) = varied.items()
    listed = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    values = list(given) if listed else []
    if not values:
        raise InputError(f"{option} must be a list of the settings to try, as in {option}=[a, b].")
    labels = list(map(_label, values))
    if len(set(labels)) < len(labels):
        labels = [f"{place}: {label}" for place, label in enumerate(labels, 1)]
    return option, dict(zip(labels, values, strict=True))


def _label(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:g}"
    text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 3]}..."
