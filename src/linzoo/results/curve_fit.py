"""The fit of a curve. Under ``method="map"``, errors are carried through its tangent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linzoo.analytic.arrays import Floats
from linzoo.analytic.laplace import Laplace
from linzoo.analytic.marginals import IntervalKind
from linzoo.analytic.posterior import Posterior
from linzoo.results.mode_fit import ModeFit
from linzoo.results.prediction import Band, band_from_draws, exact_band

__all__ = ["CurveFit"]

_STRAIGHT = 0.25  # A chi-square between curve and tangent: half a standard error.


@dataclass(eq=False, repr=False, kw_only=True)
class CurveFit(ModeFit):
    """``exact`` is None, since only a linear curve has an exact posterior.

    Draws of a normal approximation lie along a straight line where correlated parameters follow a
    bent one, so the curves that they give miss the data. The tangent's do not. Where the bounds
    cut the approximation, only the curve itself is sure to respect them, so it is used if it is
    nearly straight.
    """

    laplace: Laplace

    @cached_property
    def _by_tangent(self) -> bool:
        return self.method == "map" and not (self.laplace.truncated and self._nearly_straight())

    def _nearly_straight(self) -> bool:
        problem, beta = self.laplace.problem, self.sample.beta[:200]
        apart = problem.function.values(beta, problem.X) - self._along_tangent(problem.X, beta)
        with np.errstate(all="ignore"):
            chi2 = np.sum((problem.root_weights * apart.T) ** 2) / len(beta) / self.point.sigma2
        return bool(chi2 < _STRAIGHT)

    @property
    def formulas(self) -> Posterior | None:
        return (
            self.laplace.posterior if self.method == "map" and not self.laplace.truncated else None
        )

    @property
    def on_bounds(self) -> dict[str, float]:
        """The parameters whose mode is on a bound, each with that bound."""
        found, names = self.laplace.minimum, self.laplace.problem.names
        return {names[j]: float(found.b[j]) for j in np.flatnonzero(found.pinned)}

    @property
    def notes(self) -> list[str]:
        laplace, problem = self.laplace, self.laplace.problem
        held = ", ".join(f"{name} = {bound:g}" for name, bound in self.on_bounds.items())
        said = {
            f"The mode is on a bound: {held}. The covariance ignores the bounds.": held,
            "The bounds cut the normal approximation. Intervals and draws respect them, but "
            "the sds do not; method='nuts' needs no approximation.": (
                self.method == "map" and laplace.truncated
            ),
            "The mode is at a corner of the chi-square, so the covariance describes one side of it "
            "only.": laplace.minimum.on_kink,
            "The function could not be followed, so its derivatives are numerical.": (
                not problem.function.exact
            ),
            "The curve can pass through every row, so the data say little about sigma2: it depends "
            "on its prior.": laplace.nu0,
            "The fit is exact to rounding error, so sigma2 and the sds reflect rounding.": (
                laplace.known is None and laplace.rss <= problem.least_residual**2
            ),
        }
        return [*super().notes, *(note for note, applies in said.items() if applies)]

    def _tangent(self, X: Floats) -> tuple[Floats, Floats]:
        """The curve at the mode, and its slopes; a fixed parameter has none."""
        problem, mode = self.laplace.problem, self.point.mode
        slopes = np.where(problem.free, problem.function.jacobian(mode, X), 0.0)
        return problem.function.value(mode, X), slopes

    def mean_draws(self, X: Floats, beta: Floats | None = None) -> Floats:
        if not self._by_tangent:
            return super().mean_draws(X, beta)
        return self._along_tangent(X, self.sample.beta if beta is None else beta)

    def _along_tangent(self, X: Floats, beta: Floats) -> Floats:
        value, slopes = self._tangent(X)
        return value[:, None] + slopes @ (beta - self.point.mode).T

    def _band(self, prob: float, interval: IntervalKind) -> tuple[Band, int]:
        if (posterior := self.formulas) is None:
            return super()._band(prob, interval)
        linear = exact_band(posterior, prob) or band_from_draws(
            lambda J: J @ self.sample.beta.T, self._errors(), posterior, prob, interval
        )

        def band(X: Floats, noise: Floats) -> Floats:
            value, slopes = self._tangent(X)
            defined = np.isfinite(value) & np.isfinite(slopes).all(axis=1)
            slopes[~defined] = 0.0
            shift = np.outer(np.where(defined, value, 0) - slopes @ self.point.mode, [1, 0, 1, 1])
            return np.where(defined[:, None], linear(slopes, noise) + shift, np.nan)

        return band, self.chains * self.draws

    def _columns(self, prob: float, interval: IntervalKind) -> dict[str, Floats]:
        columns = super()._columns(prob, interval)
        if self.method == "map":
            columns.pop("mcse", None)  # It is that of the draws' mean, and the mode is shown.
        if self.method == "map" and interval == "hdi":
            # The density is highest on a bound that holds the mode, where no draw quite lands.
            for name, bound in self.on_bounds.items():
                j = self.model.coefficients.index(name)
                columns["lower"][j] = min(columns["lower"][j], bound)
                columns["upper"][j] = max(columns["upper"][j], bound)
        return columns
