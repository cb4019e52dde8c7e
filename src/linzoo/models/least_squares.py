"""Ordinary least squares and backward elimination, for comparison with the Bayesian answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.ols import LeastSquares, solve_least_squares
from linzoo.data import Design
from linzoo.models.linear import design_of
from linzoo.priors import require_number
from linzoo.results.prediction import Kind, NewRows, student_band
from linzoo.results.printing import Printable, Sheet

__all__ = ["OLS", "Elimination", "backward_elimination", "ols"]


@dataclass(eq=False, repr=False)
class OLS(Printable):
    """A least-squares fit."""

    design: Design
    solution: LeastSquares

    @property
    def sigma2(self) -> float:
        """RSS / (n - p)."""
        return self.solution.sigma2

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self.design.n

    def summary(self) -> pd.DataFrame:
        """``estimate``, ``se``, ``t`` and the two-sided ``p`` of each coefficient."""
        columns = {name: getattr(self.solution, name) for name in ("estimate", "se", "t", "p")}
        return pd.DataFrame(columns, list(self.design.names))

    def predict(
        self, new: Any, kind: Kind = "response", prob: float = 0.95, *, weights: Any = None
    ) -> pd.DataFrame:
        """``mean``, its standard error ``sd``, and the classical interval, as in `Fit.predict`."""
        s = self.solution
        band = student_band(
            s.estimate,
            s.root * np.sqrt(s.sigma2),
            s.sigma2,
            s.df,
            require_number("prob", prob, 0, 1),
            1.0,
        )
        return NewRows(self.design, new, kind, weights, None).apply(band, 20)

    def sheet(self) -> Sheet:
        """What printing shows."""
        facts = {
            "rows": f"{self.n_obs:,}",
            "sigma2": f"{self.sigma2:.6g} on {self.solution.df:,} df",
        }
        return Sheet("Least squares", facts, {"Coefficients": self.summary()}, self.design.notes)


@dataclass(eq=False, repr=False)
class Elimination(OLS):
    """The fit that backward elimination ends with.

    ``kept`` names its terms, and ``path`` lists each ``term`` that was dropped, with its ``t``.
    """

    kept: tuple[str, ...]
    path: pd.DataFrame


def ols(formula: str | Design, data: Any = None, *, weights: Any = None) -> OLS:
    """Least squares, with optional precision ``weights``."""
    design = design_of(formula, data, weights)
    return OLS(design, solve_least_squares(design.reduction, design.names))


def backward_elimination(
    formula: str | Design,
    data: Any = None,
    t: float = 1.65,
    *,
    weights: Any = None,
    heredity: bool = True,
) -> Elimination:
    """Drop the term with the smallest |t| while that is below ``t`` (Hoff 2009, section 9.3).

    A term of several columns is judged by the |t| with the p-value of its F test. With
    ``heredity``, a term stays as long as an interaction or power of it does.
    """
    design, cutoff = design_of(formula, data, weights), require_number("t", t, 0)
    kept, reduction, path = list(design.terms), design.reduction, []
    columns = list(range(len(design.names)))
    while True:
        solution = solve_least_squares(reduction, [design.names[j] for j in columns])
        needed = {parent for term in kept for parent in term.parents if heredity}
        place = {j: i for i, j in enumerate(columns)}
        strength = {
            term: solution.equivalent_t([place[j] for j in term.columns])
            for term in kept
            if term.name not in needed
        }
        weakest = min(strength, key=strength.__getitem__, default=None)
        if weakest is None or strength[weakest] >= cutoff:
            break
        path.append((weakest.name, strength[weakest]))
        kept.remove(weakest)
        columns = [j for j in columns if j not in weakest.columns]
        reduction = reduction.select([place[j] for j in columns])
    names = tuple(term.name for term in kept)
    return Elimination(
        design.subset(names), solution, names, pd.DataFrame(path, columns=["term", "t"])
    )
