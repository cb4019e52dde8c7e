"""Bands for the mean function and for new responses, a block of rows at a time."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from linzoo.analytic.arrays import Floats
from linzoo.analytic.marginals import IntervalKind
from linzoo.analytic.posterior import LinearPosterior, Posterior
from linzoo.data import Design
from linzoo.errors import InputError
from linzoo.results.summaries import draw_interval

__all__ = ["Band", "Kind", "NewRows", "band_from_draws", "exact_band", "student_band"]

type Kind = Literal["response", "mean"]
type Band = Callable[[Floats, Floats], Floats]
"""From design rows and their noise variances (as multiples of sigma2) to (rows, 4) results."""

_BLOCK_CELLS = 2_000_000


class NewRows:
    """A table to predict for. ``noise`` is each row's variance over sigma2: 0 for the mean."""

    def __init__(
        self,
        design: Design,
        new: Any,
        kind: Kind,
        weights: Any,
        sigma: Any,
        known_sigma: float | None = None,
    ) -> None:
        if sigma is not None and known_sigma is None:
            raise InputError(
                "This fit estimated sigma, so new rows take no sigma=. Give their precision "
                "relative to the fitted rows as weights=."
            )
        if kind not in ("response", "mean"):
            raise InputError(f"kind must be 'response' or 'mean', not {kind!r}.")
        self.design, self.table = design, design.encoder.table(new)
        self.noise = np.zeros(len(self.table))
        if kind == "response":
            precisions = design.precisions(self.table, weights, sigma)
            # The new rows' own error replaces the fitted one.
            unit = 1.0 if sigma is None or known_sigma is None else known_sigma**2
            self.noise = 1 / unit / np.where(precisions > 0, precisions, np.nan)

    def blocks(self, width: int) -> Iterator[tuple[slice, Floats]]:
        """Design rows, in blocks small enough for ``width`` numbers a row."""
        step = max(_BLOCK_CELLS // max(width, len(self.design.names), 1), 256)
        for start in range(0, len(self.table), step):
            rows = slice(start, start + step)
            yield rows, self.design.encoder.matrix(self.table.iloc[rows])

    def apply(self, band: Band, width: int) -> pd.DataFrame:
        """The band for every row. A row with a missing value gets NaN, and keeps its place."""
        result = np.empty((len(self.table), 4))
        for rows, X in self.blocks(width):
            missing, noise = np.isnan(X).any(axis=1), self.noise[rows]
            block = band(np.nan_to_num(X) if missing.any() else X, np.nan_to_num(noise))
            block[missing] = block[np.isnan(noise), 1:] = np.nan
            result[rows] = block
        return pd.DataFrame(result, self.table.index, ["mean", "sd", "lower", "upper"])


def student_band(
    location: Floats, root: Floats, noise_scale: float, df: float, prob: float, inflation: float
) -> Band:
    """The band where beta is Student t with scale matrix root root'; sd is inflation x scale."""
    reach = special.stdtrit(df, (1 + prob) / 2)

    def band(X: Floats, noise: Floats) -> Floats:
        mean, spread = X @ location, X @ root
        scale = np.sqrt(np.einsum("ij,ij->i", spread, spread) + noise * noise_scale)
        sd = np.where(scale > 0, inflation, 0) * scale
        return np.column_stack([mean, sd, mean - reach * scale, mean + reach * scale])

    return band


def exact_band(posterior: Posterior | None, prob: float) -> Band | None:
    """The closed form, if the posterior is a single Student t or normal distribution."""
    if not isinstance(posterior, LinearPosterior) or len(posterior.weights) > 1:
        return None
    _, variance, noise = posterior.at_nodes
    root = posterior.basis * np.sqrt(variance[0])
    inflation = np.sqrt(1 / (1 - 2 / posterior.df)) if posterior.df > 2 else np.inf
    return student_band(posterior.location, root, float(noise[0]), posterior.df, prob, inflation)


def band_from_draws(
    mean_draws: Callable[[Floats], Floats],
    errors: Floats,
    posterior: Posterior | None,
    prob: float,
    interval: IntervalKind,
) -> Band:
    """Intervals from draws; the mean and sd are exact where ``posterior`` has them.

    Every row shares the same ``errors``, so its band does not depend on which rows come with it.
    """

    def band(X: Floats, noise: Floats) -> Floats:
        values = mean_draws(X)
        mean = values.mean(axis=1) if posterior is None else X @ posterior.location
        if noise.any():
            values += np.multiply.outer(np.sqrt(noise), errors)
        if posterior is not None and posterior.covariance_root is not None:
            variance = ((X @ posterior.covariance_root) ** 2).sum(axis=1)
            sd = np.sqrt(variance + np.where(noise > 0, posterior.sigma2_moments[0], 0) * noise)
        elif posterior is not None and np.isinf(posterior.sd).any():
            sd = np.full(len(X), np.inf)
        else:
            sd = values.std(axis=1)
        return np.column_stack([mean, sd, draw_interval(values, prob, interval)])

    return band
