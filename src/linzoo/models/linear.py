"""What the linear models share: their constructors, and the fitting of a single model."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from linzoo import data as designs
from linzoo.analytic.arrays import Floats
from linzoo.analytic.gaussian import GaussianPosterior
from linzoo.analytic.parallel import single_blas_thread, workers
from linzoo.analytic.posterior import Draws
from linzoo.analytic.zellner import ZellnerPosterior
from linzoo.data import Design
from linzoo.errors import InputError
from linzoo.models.base import Model, Request
from linzoo.results import Fit
from linzoo.results.diagnostics import convergence_problems
from linzoo.results.limits import MAX_JOINT, require_cells

if TYPE_CHECKING:
    from linzoo.models.nuts import Nuts
    from linzoo.models.step import ConditionalStep

__all__ = ["PERFECT_FIT", "LinearModel", "SingleModel", "Values", "design_of", "noise_prior_line"]

type Values = dict[str, Any]
"""One value of each free variable of a declaration, in the user's units."""

PERFECT_FIT = (
    "The fit is exact to rounding error. 1 - R^2 was floored at 1e-24, so sigma2, the sds and the "
    "evidence reflect that floor."
)


@single_blas_thread()
def design_of(formula: str | Design, data: Any, weights: Any, sigma: Any = None) -> Design:
    """The design of a formula and its data; a ready design passes through."""
    if not isinstance(formula, Design):
        if data is None:
            raise InputError("A formula needs its data, as in GPrior('y ~ x', table).")
        return designs.from_formula(formula, data, weights=weights, sigma=sigma)
    if data is not None or weights is not None or sigma is not None:
        raise InputError(
            "These data are already reduced, so they take no weights or per-row sigma."
        )
    return formula


def noise_prior_line(nu0: float, sigma0_sq: float | None) -> str:
    """The prior on sigma2, in words; a ``sigma0_sq`` of None is each model's own."""
    if nu0 == 0:
        return "proportional to 1 / sigma2"
    scale = "each model's RSS / df" if sigma0_sq is None else f"{sigma0_sq:.4g}"
    return f"inverse gamma, nu0 = {nu0:g}, sigma0_sq = {scale}"


class LinearModel(Model):
    """y ~ N(X beta, sigma2 / weights)."""

    def __init__(self, design: Design, **options: Any) -> None:
        super().__init__(design, **options)
        lengths = design.reduction.lengths
        gaps = abs(np.log10(np.where(lengths > 0, lengths, lengths[-1])) - np.log10(lengths[-1]))
        for j in np.flatnonzero(gaps > 130):
            raise InputError(
                f"{design.names[j]!r} and the response differ in scale by 1e{gaps[j]:.0f}, so the "
                "coefficient's variance is beyond the range of a float. Rescale one of them."
            )

    @classmethod
    @single_blas_thread()
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        names: Sequence[str] | None = None,
        intercept: bool = True,
        *,
        weights: Any = None,
        **options: Any,
    ) -> Self:
        """The model of ``y`` on the columns of ``X``, which has no column of ones."""
        per_row = options.pop("sigma") if cls._is_per_row(options.get("sigma")) else None
        design = designs.from_arrays(X, y, names, intercept, weights=weights, sigma=per_row)
        return cls(design, **options)

    @classmethod
    def from_statistics(
        cls,
        xtx: Any,
        xty: Any,
        yty: float,
        n: int,
        *,
        names: Sequence[str] | None = None,
        intercept: bool = True,
        x_mean: Any = None,
        y_mean: float | None = None,
        **options: Any,
    ) -> Self:
        """The model of data known only by X'X, X'y, y'y and their number of rows.

        X's first column is the ones, unless ``intercept=False``, or unless ``x_mean`` and
        ``y_mean`` are given, in which case the sums are about those means.
        """
        design = designs.from_statistics(
            xtx, xty, yty, n, names=names, intercept=intercept, x_mean=x_mean, y_mean=y_mean
        )
        return cls(design, **options)

    @classmethod
    def _is_per_row(cls, sigma: Any) -> bool:
        return False

    def mean_function(self, beta: Any, X: Floats) -> Floats:
        return np.ascontiguousarray((beta @ X.T).T) if sparse.issparse(beta) else X @ beta.T

    def step(self) -> "ConditionalStep":
        """A PyMC step method for `pymc`: ``pm.sample(step=model.step(), model=model.pymc)``.

        Variables that you add get NUTS. It refuses if they depend on this model's variables, or
        if the data have been changed, since its conditionals would then be wrong.
        """
        from linzoo.models.step import ConditionalStep

        return ConditionalStep(
            [self.pymc[name] for name in self.free_variables], self, model=self.pymc
        )

    @property
    @abstractmethod
    def free_variables(self) -> tuple[str, ...]:
        """The names of the declaration's random variables."""

    @abstractmethod
    def transition(self, values: Values, rng: np.random.Generator) -> Values:
        """One sweep of the Gibbs sampler."""

    @abstractmethod
    def reference_points(
        self, fit: Any, rng: np.random.Generator
    ) -> Iterator[tuple[Values, float]]:
        """Points, each with the log of its exact posterior density, given an exact ``fit``."""


class SingleModel(LinearModel):
    """A model with one set of columns, whose ``posterior`` is known exactly."""

    posterior: GaussianPosterior | ZellnerPosterior

    def __init__(self, design: Design, **options: Any) -> None:
        if len(design.names) > MAX_JOINT:
            raise InputError(
                f"{type(self).__name__} takes at most {MAX_JOINT:,} coefficients, and there are "
                f"{len(design.names):,}. Use SpikeSlab, which takes any number, or fewer terms."
            )
        super().__init__(design, **options)

    @property
    def log_evidence(self) -> float:
        return self.posterior.log_evidence

    def _note_noise(self, residual_df: int, perfect_fit: bool) -> None:
        if residual_df == 0:
            self.notes.append(
                "The columns can fit every row exactly, so the data say little about sigma2: it "
                "depends on its prior."
            )
        elif perfect_fit:
            self.notes.append(PERFECT_FIT)

    def _fit(self, request: Request) -> Fit:
        remedy = "Ask for fewer draws or chains."
        require_cells(
            request.chains * request.draws, len(self.coefficients), "coefficients", remedy
        )
        if request.method == "nuts":
            sample, stats = self._nuts.sample(request)
            watched = self._scalars(sample) | {
                repr(name): column
                for name, column, sd in zip(
                    self.coefficients, sample.beta.T, self.posterior.sd, strict=True
                )
                if sd > 0
            }
        elif request.method == "gibbs":
            sample, stats = self._gibbs(request), {}
            # Given these, the coefficients are drawn independently, so they mix at least as well.
            watched = self._scalars(sample)
        else:
            return self.assemble(**request.labels())
        by_chain = {name: values.reshape(request.chains, -1) for name, values in watched.items()}
        problems = convergence_problems(by_chain, int(np.sum(stats.get("diverging", 0))))
        problems += ["Ask for more draws, or use method='exact'."] * bool(problems)
        return self.assemble(**request.labels(), stored=sample, stats=stats, problems=problems)

    def assemble(self, **fields: Any) -> Fit:
        return Fit(model=self, exact=self._formulas(fields["method"]), **fields)

    def _formulas(self, method: str) -> GaussianPosterior | ZellnerPosterior | None:
        return self.posterior if method in ("exact", "map") else None

    def _gibbs(self, request: Request) -> Draws:
        from linzoo.samplers.gibbs import fresh_chain

        seeds = np.random.SeedSequence(request.seed).spawn(request.chains)
        places = np.linspace(0, 1, request.chains)
        with workers(request.executor, self.posterior) as pool:
            orders = [
                (seed, place, request.draws) for seed, place in zip(seeds, places, strict=True)
            ]
            beta, sigma2, g = zip(*pool.map(fresh_chain, orders), strict=True)
        return Draws(
            np.concatenate(beta),
            np.concatenate(sigma2),
            None if g[0] is None else np.concatenate(g),
        )

    @cached_property
    def _nuts(self) -> "Nuts":
        from linzoo.models.nuts import Nuts

        typical = self._values(self.posterior.draw(np.random.default_rng(0), 101))
        start: Values = {
            name: np.median(typical[name])
            for name in ("sigma2", "g")
            if name in self.free_variables
        }
        return Nuts(self.declare(), start, self.posterior.at_nodes.noise[0])

    def draw_exact(self, fit: Fit, rng: np.random.Generator) -> Draws:
        return self.posterior.draw(rng, fit.chains * fit.draws)

    def _values(self, sample: Draws) -> Values:
        """Draws under the declaration's names."""
        every = {"beta": sample.beta, "sigma2": sample.sigma2, "g": sample.g}
        if "free" in self.free_variables:
            every["free"] = sample.beta[:, self.posterior.sd > 0]
        return {name: every[name] for name in dict.fromkeys(["beta", *self.free_variables])}

    def _scalars(self, sample: Draws) -> Values:
        return {name: values for name, values in self._values(sample).items() if values.ndim == 1}

    def variables(self, fit: Fit, rng: np.random.Generator) -> Values:
        return self._values(fit.sample)

    def transition(self, values: Values, rng: np.random.Generator) -> Values:
        from linzoo.samplers.gibbs import run_gibbs

        sigma2 = float(values.get("sigma2", self.posterior.at_nodes.noise[0]))
        drawn = run_gibbs(self.posterior, rng, 1, sigma2, values.get("g"))
        return {name: value[0] for name, value in self._values(drawn).items()}

    def reference_points(
        self, fit: Fit, rng: np.random.Generator
    ) -> Iterator[tuple[Values, float]]:
        sample = self.posterior.draw(rng, 8)
        for i, (beta, sigma2) in enumerate(zip(sample.beta, sample.sigma2, strict=True)):
            values = {name: value[i] for name, value in self._values(sample).items()}
            yield values, self.posterior.log_density(beta, sigma2, values.get("g"))
