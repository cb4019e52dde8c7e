"""What all models share: options, the ``fit`` entry point, the PyMC declaration and printing."""

import secrets
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.parallel import single_blas_thread
from linzoo.analytic.posterior import Draws
from linzoo.data import Design
from linzoo.errors import ConvergenceWarning, InputError, suggest, warn
from linzoo.priors import require_number
from linzoo.results import Fit
from linzoo.results.limits import require_declarable
from linzoo.results.printing import Printable, Sheet

if TYPE_CHECKING:
    import pymc as pm

__all__ = ["Model", "Request", "require_count"]


class Request(NamedTuple):
    """The checked arguments of `Model.fit`."""

    method: str
    seed: int
    chains: int
    draws: int
    tolerance: float
    executor: Any
    max_moves: int | None

    def labels(self) -> dict[str, Any]:
        """The part that a `Fit` records."""
        return {
            "method": self.method,
            "seed": self.seed,
            "chains": self.chains,
            "draws": self.draws,
        }


def require_count(name: str, value: Any, least: int = 1) -> int:
    """``value`` as an int of at least ``least``, or an `InputError`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


class Model(Printable, ABC):
    """Data and priors.

    Attributes
    ----------
    name : str
        The model's name on the command line and in saved fits.
    methods : tuple of str
        The methods of fitting that apply.
    design : Design
    options : dict
        The prior options, such that ``type(model)(model.design, **model.options)`` is this model.
    notes : list of str
        What the user should know about the priors.
    nu0 : float
        The degrees of freedom of the noise prior; 0 if that is improper, or sigma is known.
    """

    name: ClassVar[str]
    methods: ClassVar[tuple[str, ...]]

    def __init__(self, design: Design, **options: Any) -> None:
        # Copies, or a dict that the caller goes on to change would change what is saved.
        self.options = {k: v.copy() if hasattr(v, "copy") else v for k, v in options.items()}
        self.design = design
        self.notes: list[str] = []
        self.nu0: float = options.get("nu0", 0)

    def with_options(self, **changes: Any) -> Self:
        """The same data under other prior options, without reading them again."""
        for option in changes.keys() - self.options.keys():
            raise InputError(
                f"{type(self).__name__} has no option {option!r}. {suggest(option, self.options)}"
            )
        if "sigma" in changes and self.design.sigma_from:
            raise InputError(
                "Per-row errors are part of the data. Build a new model to change them."
            )
        return type(self)(self.design, **self.options | changes)

    @single_blas_thread()
    def fit(
        self,
        method: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        tolerance: float = 0.01,
        executor: Any = None,
        *,
        max_moves: int | None = None,
    ) -> Fit:
        """Find the posterior.

        Parameters
        ----------
        method : {"auto", "exact", "gibbs", "nuts", "map"}
            ``"auto"`` is exact wherever that is quick, judged by the problem's size.
        draws, chains : int
            Draws kept from each chain, and the number of chains.
        seed : int, optional
            By default a fresh one, which the fit records.
        tolerance : float
            The largest Monte Carlo error wanted on an inclusion probability.
        executor : concurrent.futures.Executor or dask.distributed.Client, optional
            Runs the subtrees of an enumeration, or Gibbs chains. The result is the same.
        max_moves : int, optional
            Stops the model sampler short of ``tolerance``. By default it has a few minutes' work.
        """
        if method != "auto" and method not in self.methods:
            choices = ", ".join(map(repr, self.methods))
            raise InputError(
                f"{type(self).__name__} cannot be fitted by {method!r}. Use 'auto', {choices}."
            )
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError("executor must be a concurrent.futures.Executor or a Dask client.")
        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(2**32))
        fit = self._fit(
            Request(
                self._automatic_method() if method == "auto" else method,
                secrets.randbits(32) if seed is None else require_count("seed", seed, 0),
                require_count("chains", chains),
                require_count("draws", draws),
                require_number("tolerance", tolerance, 0),
                executor,
                None if max_moves is None else require_count("max_moves", max_moves),
            )
        )
        if fit.problems:
            warn(fit.notes[0], ConvergenceWarning)
        return fit

    @abstractmethod
    def assemble(self, **fields: Any) -> Fit:
        """The fit with these fields; whatever follows from the model alone is filled in."""

    def _automatic_method(self) -> str:
        return self.methods[0]

    @abstractmethod
    def _fit(self, request: Request) -> Fit: ...

    @cached_property
    def pymc(self) -> "pm.Model":
        """The PyMC declaration. Anything that you add to it leaves `fit` as it was."""
        return self.declare()

    def declare(self) -> "pm.Model":
        """A fresh PyMC declaration, whose density is written from the rows and the priors."""
        require_declarable(len(self.coefficients), "A PyMC declaration")
        rows = self.design.rows("A PyMC declaration")
        import pymc as pm

        from linzoo.results.inference_data import observation_labels

        with pm.Model(
            coords=self.coords() | {"obs": observation_labels(rows.labels)}, model=None
        ) as model:
            self._declare()
        return model

    @abstractmethod
    def _declare(self) -> None:
        """Add the variables to the PyMC model in context."""

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The names along ``beta``."""
        return self.design.names

    def coords(self) -> dict[str, Any]:
        """The labels of the declaration's dimensions, but for the rows."""
        return {"coef": list(self.coefficients), "column": list(self.design.names)}

    @property
    def noise_known(self) -> bool:
        """Whether sigma was given, so that ``sigma2`` is no parameter."""
        return False

    @property
    @abstractmethod
    def improper(self) -> str | None:
        """Why the prior cannot be drawn from, as a clause; None if it can."""

    @property
    @abstractmethod
    def log_evidence(self) -> float | None:
        """log p(y), where it is known without fitting."""

    @abstractmethod
    def mean_function(self, beta: Any, X: Floats) -> Floats:
        """(rows, draws) E[y] at each encoded row, for each draw of ``beta``."""

    @abstractmethod
    def draw_exact(self, fit: Any, rng: np.random.Generator) -> Draws:
        """The draws of a fit that stored none."""

    @abstractmethod
    def variables(self, fit: Any, rng: np.random.Generator) -> dict[str, Any]:
        """The draws of every variable of the declaration, each with the draws on its first axis."""

    def summary_columns(self) -> pd.DataFrame | None:
        """Columns that this model adds to a summary, by coefficient."""
        return None

    @abstractmethod
    def describe_priors(self) -> dict[str, str]:
        """A short line on each prior."""

    def describe(self) -> dict[str, str]:
        """Short lines on the data and the priors."""
        design = self.design
        formula = design.formula or f"{design.response} on {len(design.terms):,} terms"
        return {
            "formula": formula if len(formula) <= 200 else f"{formula[:200]} ...",
            "data": f"{design.n:,} rows, {len(self.coefficients):,} coefficients",
        } | self.describe_priors()

    def sheet(self) -> Sheet:
        """What printing shows."""
        return Sheet(type(self).__name__, self.describe(), {}, [*self.design.notes, *self.notes])

    def __getstate__(self) -> dict[str, Any]:
        # PyMC's objects do not pickle, and are rebuilt on first use.
        return {key: value for key, value in vars(self).items() if key not in ("pymc", "_nuts")}
