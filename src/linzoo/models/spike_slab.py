"""Variable selection: beta_j = z_j b_j, with a g-prior on the included columns (Hoff 2009, 9.3)."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from linzoo.analytic.arrays import Ints
from linzoo.analytic.averaging import AveragedPosterior, draw_coefficients
from linzoo.analytic.counting import PriorMass, count_prior
from linzoo.analytic.enumeration import (
    QUICK_COST,
    enumerate_selection,
    enumeration_cost,
    exact_prior,
)
from linzoo.analytic.model_average import ModelAverage, indicator_matrix, term_lists
from linzoo.analytic.model_space import default_model_prior
from linzoo.analytic.parallel import single_blas_thread
from linzoo.analytic.posterior import Draws
from linzoo.analytic.subsets import Candidate, pose_selection
from linzoo.data import Design, without_aliases
from linzoo.errors import InputError
from linzoo.models.base import Request
from linzoo.models.g_prior import GPrior, describe_g_prior, flat_of, improper_part
from linzoo.models.linear import LinearModel, Values, design_of
from linzoo.models.named import term_names
from linzoo.models.progress import progress_bar
from linzoo.models.pseudo_prior import PseudoPrior
from linzoo.models.selection_notes import (
    best_model_notes,
    cap_notes,
    collinearity_notes,
    overlap_notes,
    sampling_problems,
)
from linzoo.priors import Bernoulli, BetaBinomial, GChoice, ModelPrior, ZellnerSiow, resolve_g
from linzoo.results import SelectionFit
from linzoo.results.limits import require_cells
from linzoo.results.summaries import dense

if TYPE_CHECKING:
    from linzoo.samplers.walker import Stepper

__all__ = ["SpikeSlab"]


class SpikeSlab(LinearModel):
    """Bayesian model averaging over the subsets of a formula's terms.

    Each subset is a `GPrior`, which describes the parameters that are not listed here.
    ``sigma0_sq`` defaults to each subset's own.

    Parameters
    ----------
    model_prior : Uniform, BetaBinomial or Bernoulli
        By default BetaBinomial(1, 1). With over 100 terms, more terms than rows and no
        ``max_size``, it is a BetaBinomial(1, b) on sizes that the rows can tell from noise.
    max_size : int, optional
        The most selected columns. If the full model leaves fewer than ten residual degrees of
        freedom, it defaults to half the number of rows.
    always : names of terms
        Terms that are in every model, under the g-prior.
    heredity : bool
        Whether an interaction or a power needs its lower-order terms.
    """

    name = "spike-slab"
    methods = ("exact", "gibbs")

    @single_blas_thread()
    def __init__(
        self,
        formula: str | Design,
        data: Any = None,
        *,
        weights: Any = None,
        g: GChoice = ZellnerSiow(),
        nu0: float = 0,
        sigma0_sq: float | None = None,
        shrink_intercept: bool = False,
        controls: Iterable[str] = (),
        model_prior: ModelPrior | None = None,
        max_size: int | None = None,
        always: Iterable[str] = (),
        heredity: bool = True,
    ) -> None:
        design = without_aliases(design_of(formula, data, weights))
        self.controls, self.always = term_names(design, controls), term_names(design, always)
        super().__init__(
            design,
            g=g,
            nu0=nu0,
            sigma0_sq=sigma0_sq,
            shrink_intercept=shrink_intercept,
            controls=self.controls,
            model_prior=model_prior,
            max_size=max_size,
            always=self.always,
            heredity=heredity,
        )
        candidates = self._candidates(heredity)
        self.candidates = tuple(term.name for term in candidates)
        self._prior_remarks: list[str] = []
        if model_prior is None:
            model_prior = self.options["model_prior"] = self._default_model_prior(max_size)
        if isinstance(model_prior, Bernoulli) and isinstance(model_prior.p, dict):
            model_prior = Bernoulli(
                {design.find_term(name).name: p for name, p in model_prior.p.items()}
            )
        self.flat = flat_of(design, shrink_intercept, self.controls)
        self.selection = pose_selection(
            design.reduction,
            candidates,
            g=resolve_g(g, design.n, len(design.names) - len(self.flat)),
            flat=self.flat,
            model_prior=model_prior,
            max_size=max_size,
            nu0=nu0,
            sigma0_sq=sigma0_sq,
            names=design.names,
        )
        self.notes += overlap_notes(self.selection, self.candidates)
        self.pseudo_prior = PseudoPrior(self.selection, design.reduction)
        self._prior_masses: dict[bool, PriorMass] = {}

    def _default_model_prior(self, max_size: int | None) -> BetaBinomial:
        count, even = len(self.candidates), BetaBinomial(1, 1)
        prior = default_model_prior(count, self.design.n) if max_size is None else even
        if prior != even:
            self._prior_remarks.append(
                f"With {count:,} terms and {self.design.n:,} rows, large models fit pure noise, "
                f"so the model prior is {prior!r}, of mean size {count / (1 + prior.b):.2g}. "
                "Give model_prior to choose another."
            )
        return prior

    def _candidates(self, heredity: bool) -> list[Candidate]:
        for name in set(self.always) & set(self.controls):
            raise InputError(f"{name!r} is in both always and controls. Choose one.")
        kept = [*self.always, *self.controls]
        for name in kept if heredity else ():  # The list grows, so grandparents are reached too.
            for parent in self.design.find_term(name).parents:
                if parent not in kept:
                    kept.append(parent)
                    self.always += (parent,)
                    self.notes.append(f"{parent!r} is in every model, since {name!r} needs it.")
        terms = [term for term in self.design.terms if term.name not in kept]
        place = {term.name: i for i, term in enumerate(terms)}
        return [
            Candidate(
                term.name, term.columns, [place[p] for p in term.parents if heredity and p in place]
            )
            for term in terms
        ]

    def submodel(self, terms: Iterable[str]) -> GPrior:
        """The `GPrior` on these terms and those in every model, with the same priors."""
        kept = [*self.controls, *self.always, *term_names(self.design, terms)]
        shared = ("nu0", "sigma0_sq", "shrink_intercept", "controls")
        options = {option: self.options[option] for option in shared}
        return GPrior(self.design.subset(kept), g=self.selection.shrinkage.g, **options)

    def _declare(self) -> None:
        from linzoo.models.selection_declaration import declare_selection

        declare_selection(self)

    def _automatic_method(self) -> str:
        return "exact" if enumeration_cost(self.selection.space) <= QUICK_COST else "gibbs"

    def _fit(self, request: Request) -> SelectionFit:
        size, space = request.chains * request.draws, self.selection.space
        largest = len(self.selection.head.columns) + min(space.max_columns, 100)
        require_cells(size, largest, "coefficients", "Ask for fewer draws or chains.")
        if not len(space) or not space.max_columns:
            request = request._replace(method="exact")  # There is only one model.
        average = self._explore(request)
        remarks = [
            *self._prior_remarks,
            *best_model_notes(self.selection, average),
            *collinearity_notes(self.selection, self.coefficients),
            *cap_notes(self.selection, average, self.options["max_size"] is not None),
        ]
        stats = {"model_size": np.diff(average.drawn.indptr).reshape(request.chains, -1)}
        return self.assemble(
            **request.labels(),
            average=average,
            stats=stats,
            problems=sampling_problems(average, self.candidates, request.tolerance),
            remarks=remarks,
            tolerance=request.tolerance,
            max_moves=request.max_moves,
        )

    def _explore(self, request: Request, prior_only: bool = False) -> ModelAverage:
        seed = np.random.SeedSequence(request.seed)
        with progress_bar("Enumerating" if request.method == "exact" else "Sampling") as progress:
            shared: dict[str, Any] = {
                "prior_only": prior_only,
                "executor": request.executor,
                "progress": progress,
            }
            if request.method == "exact":
                return enumerate_selection(
                    self.selection, request.chains * request.draws, seed, **shared
                )
            from linzoo.samplers.birth_death import sample_models

            return sample_models(
                self.selection,
                request.draws,
                request.chains,
                seed,
                request.tolerance,
                max_moves=request.max_moves,
                **shared,
            )

    def assemble(self, **fields: Any) -> SelectionFit:
        average = fields["average"]
        return SelectionFit(
            model=self,
            exact=average.moments and AveragedPosterior(self.selection, average),
            **fields,
        )

    @cached_property
    def explored_prior(self) -> ModelAverage:
        """The model prior, by the engine that would fit the model."""
        if any(self.selection.space.parents) and self._automatic_method() != "exact":
            raise InputError("Under heredity, prior draws need few enough terms to enumerate.")
        request = Request(self._automatic_method(), 0, 4, 1000, 0.005, None, 2_000_000)
        return self._explore(request, prior_only=True)

    def prior_mass(self, exact: bool = False) -> PriorMass:
        """The model prior over the admissible models.

        It is exact if ``exact`` is set or enumeration is quick. Otherwise it ignores dependence
        among the columns, and is NaN if the terms are too irregular to count.
        """
        exact = exact or self._automatic_method() == "exact"
        if exact not in self._prior_masses:
            space = self.selection.space
            unknown = PriorMass(
                np.nan,
                np.full(len(space), np.nan),
                np.full(space.max_columns + 1, np.nan)[: len(space) + 1],
            )
            self._prior_masses[exact] = (
                exact_prior(self.selection) if exact else count_prior(space) or unknown
            )
        return self._prior_masses[exact]

    def remember_prior_mass(self, mass: PriorMass, exact: bool) -> None:
        """Take a saved result of ``prior_mass(exact)``, so that it is not worked out again."""
        self._prior_masses[exact or self._automatic_method() == "exact"] = mass

    @property
    def log_evidence(self) -> None:
        return None

    @property
    def improper(self) -> str | None:
        return improper_part(self.selection.shrinkage)

    @property
    def free_variables(self) -> tuple[str, ...]:
        present = {
            "z": self.candidates,
            "b": True,
            "sigma2": True,
            "g": self.selection.shrinkage.density(1),
        }
        return tuple(name for name in present if present[name])

    def coords(self) -> dict[str, Any]:
        return super().coords() | {"term": list(self.candidates)}

    def draw_exact(self, fit: SelectionFit, rng: np.random.Generator) -> Draws:
        return draw_coefficients(self.selection, term_lists(fit.average.drawn), rng)

    def _values(self, z: Ints, sample: Draws, rng: np.random.Generator) -> Values:
        beta, sigma2, g = dense(sample.beta), sample.sigma2, np.asarray(sample.g)
        b = self.pseudo_prior.fill(z, beta, g * sigma2, rng)
        every = {"beta": beta, "z": z, "b": b, "sigma2": sigma2, "g": g}
        return {name: every[name] for name in ("beta", *self.free_variables)}

    def variables(self, fit: SelectionFit, rng: np.random.Generator) -> Values:
        require_cells(fit.chains * fit.draws, self.selection.p, "coefficients", "Choose terms=.")
        return self._values(fit.average.drawn.toarray(), fit.sample, rng)

    @cached_property
    def _stepper(self) -> "Stepper":
        from linzoo.samplers.walker import Stepper

        return Stepper(self.selection)

    def transition(self, values: Values, rng: np.random.Generator) -> Values:
        model: Ints = np.flatnonzero(values.get("z", []))
        if self.candidates:
            model = self._stepper.move(model, rng)
        z = indicator_matrix([model], len(self.candidates)).toarray()
        moved = self._values(z, draw_coefficients(self.selection, [model], rng), rng)
        return {name: value[0] for name, value in moved.items()}

    def reference_points(
        self, fit: SelectionFit, rng: np.random.Generator
    ) -> Iterator[tuple[Values, float]]:
        best, probability = fit.average.best, fit.average.best_probability
        for rank in np.unique(np.geomspace(1, len(probability), 8).astype(int)) - 1:
            z = best[[rank]].toarray()
            posterior = self.submodel([self.candidates[t] for t in np.flatnonzero(z)]).posterior
            slab, beta = posterior.draw(rng, 1), np.zeros((1, self.selection.p))
            beta[~self.pseudo_prior.excluded(z)] = slab.beta[0]
            drawn = self._values(z, slab._replace(beta=beta), rng)
            values = {name: value[0] for name, value in drawn.items()}
            sigma2, g = values["sigma2"], np.asarray(slab.g)[0]
            density = posterior.log_density(slab.beta[0], sigma2, g)
            density += self.pseudo_prior.log_density(z, values["b"], g * sigma2)
            yield values, density + np.log(probability[rank])

    def describe_priors(self) -> dict[str, str]:
        space, prior = self.selection.space, self.options["model_prior"]
        line = "Bernoulli, by term" if isinstance(getattr(prior, "p", None), dict) else repr(prior)
        line += f" over {len(space):,} terms" + ", with heredity" * any(space.parents)
        line += f", at most {space.max_columns} columns" * bool(
            space.max_columns < space.starts[-1]
        )
        line += f"; always {', '.join(self.always)}" * bool(self.always)
        return {"models": line} | describe_g_prior(
            self.design, self.selection.shrinkage, self.flat, self.options["sigma0_sq"]
        )
