"""The coefficients b of excluded terms, which exist only to keep PyMC's dimension fixed."""

import numpy as np

from linzoo.analytic.arrays import Bools, Floats, Ints
from linzoo.analytic.reduction import Reduction
from linzoo.analytic.subsets import Selection

__all__ = ["PseudoPrior"]


class PseudoPrior:
    """An excluded b_j is N(0, g sigma2 / length^2). It meets no data, so any prior would do."""

    def __init__(self, selection: Selection, reduction: Reduction) -> None:
        self.selection = selection
        self.lengths = np.where(reduction.lengths[:-1] > 0, reduction.lengths[:-1], 1)

    def excluded(self, z: Ints) -> Bools:
        """(draws, coefficients) Which are out, for each row of indicators."""
        excluded = np.zeros((len(z), self.selection.p), dtype=bool)
        excluded[:, self.selection.columns] = np.repeat(z == 0, self.selection.space.widths, axis=1)
        return excluded

    def fill(self, z: Ints, beta: Floats, variance: Floats, rng: np.random.Generator) -> Floats:
        """b: beta, with a draw in place of each excluded zero. ``variance`` is g sigma2."""
        drawn = rng.normal(0, np.sqrt(variance)[:, None] / self.lengths)
        return np.where(self.excluded(z), drawn, beta)

    def log_density(self, z: Ints, b: Floats, variance: float) -> float:
        """Of the excluded entries of one b, whose model is the one row of ``z``."""
        variances = variance / self.lengths**2
        terms = -(np.log(2 * np.pi * variances) + b**2 / variances) / 2
        return float(terms[self.excluded(z)[0]].sum())
