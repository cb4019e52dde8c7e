"""The result of fitting a model, by any method."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.marginals import IntervalKind
from linzoo.analytic.parallel import single_blas_thread
from linzoo.analytic.posterior import Draws, Posterior
from linzoo.errors import InputError
from linzoo.results.inference_data import add_prior_groups, build_tree
from linzoo.results.limits import require_cells, require_declarable
from linzoo.results.prediction import Band, Kind, NewRows, band_from_draws, exact_band
from linzoo.results.printing import Printable, Sheet
from linzoo.results.protocol import FittedModel
from linzoo.results.summaries import check_interval, summarise_draws, summarise_exact

if TYPE_CHECKING:
    from xarray import DataArray, DataTree

__all__ = ["Fit"]

_ROWS_SHOWN = 30


@dataclass(eq=False, repr=False, kw_only=True)
class Fit(Printable):
    """A posterior, with its summaries and predictions. Made by ``model.fit()``.

    Attributes
    ----------
    model
    method : str
        ``"exact"``, ``"gibbs"``, ``"nuts"`` or ``"map"``.
    seed : int
        Fitting again with this seed gives the same result.
    chains, draws : int
        The number of chains, and of draws in each.
    exact : Posterior or None
        The formulas behind the summary; None if it comes from draws.
    stored : Draws or None
        Draws that a sampler made; None where they are made on first use.
    stats : dict
        The sampler's statistics, each (chains, draws).
    problems : list of str
        Why the fit has not converged; empty if it has.
    remarks : list of str
        Anything else that fitting had to say.
    reading : dict
        The ``missing``, ``thousands`` and ``text`` with which ``linzoo fit`` read its file.
    """

    model: FittedModel
    method: str
    seed: int
    chains: int
    draws: int
    exact: Posterior | None = None
    stored: Draws | None = None
    stats: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self.model.design.n

    @property
    def log_evidence(self) -> float | None:
        """log p(y). Under a flat prior it is defined only up to a constant."""
        return self.model.log_evidence

    @property
    def converged(self) -> bool:
        """Whether the sampler passed its checks; `problems` says why not."""
        return not self.problems

    @property
    def notes(self) -> list[str]:
        """All that a reader should know: on convergence, the data and the priors."""
        failed = [f"Not converged. {' '.join(self.problems)}"] if self.problems else []
        return [*failed, *self.model.design.notes, *self.model.notes, *self.remarks]

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream that depends only on the seed and on what it is for."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    @cached_property
    @single_blas_thread()
    def sample(self) -> Draws:
        """The draws as arrays, chain after chain."""
        return self.stored or self.model.draw_exact(self, self.rng("draws"))

    @property
    def formulas(self) -> Posterior | None:
        """What the summary is computed from: `exact`, or an approximation; None for draws."""
        return self.exact

    def mean_draws(self, X: Floats, beta: Floats | None = None) -> Floats:
        """(rows, draws) E[y] at each encoded row, for the fit's draws or for those in ``beta``."""
        return self.model.mean_function(self.sample.beta if beta is None else beta, X)

    def _columns(self, prob: float, interval: IntervalKind) -> dict[str, Floats]:
        if self.formulas is not None:
            return summarise_exact(self.formulas, prob, interval)
        chains = self.chains if self.method in ("gibbs", "nuts") else None
        return summarise_draws(self.sample, chains, prob, interval)

    @single_blas_thread()
    def summary(self, prob: float = 0.95, interval: IntervalKind = "hdi") -> pd.DataFrame:
        """``mean``, ``sd``, ``lower`` and ``upper`` of each coefficient, and of an unknown sigma2.

        Selection adds ``pip``; a summary of draws adds ``mcse``, and after MCMC ``ess`` and
        ``r_hat``. ``interval`` is ``"hdi"`` (the shortest) or ``"eti"`` (equal tails).
        """
        check_interval(prob, interval)
        table = pd.DataFrame(self._columns(prob, interval), [*self.model.coefficients, "sigma2"])
        extra = self.model.summary_columns()
        table = table if extra is None else table.join(extra)
        return table.iloc[:-1] if self.model.noise_known else table

    def predict(
        self,
        new: Any,
        kind: Kind = "response",
        prob: float = 0.95,
        interval: IntervalKind = "hdi",
        *,
        weights: Any = None,
        sigma: Any = None,
    ) -> pd.DataFrame:
        """``mean``, ``sd``, ``lower`` and ``upper`` for each row of ``new``, on its index.

        ``kind="response"`` is for a new observation and ``"mean"`` for the mean function. After a
        fit with weights or per-row errors a response needs them too: from the same column of
        ``new``, or as ``weights`` or ``sigma``, which replaces a known error. A row
        with a missing value gets NaN.
        """
        check_interval(prob, interval)
        rows = self._new_rows(new, kind, weights, sigma)
        return rows.apply(*self._band(prob, interval))

    def _new_rows(self, new: Any, kind: Kind, weights: Any, sigma: Any) -> NewRows:
        known = getattr(self.model, "sigma", None)
        return NewRows(self.model.design, new, kind, weights, sigma, known)

    def _band(self, prob: float, interval: IntervalKind) -> tuple[Band, int]:
        """The band, and how many numbers it holds for each row."""
        if band := exact_band(self.exact, prob):
            return band, 20
        errors = self._errors()
        return band_from_draws(self.mean_draws, errors, self.exact, prob, interval), len(errors)

    def _errors(self) -> Floats:
        return self.rng("errors").normal(0, np.sqrt(self.sample.sigma2))

    def predict_draws(
        self, new: Any, kind: Kind = "response", *, weights: Any = None, sigma: Any = None
    ) -> "DataArray":
        """(chain, draw, obs) Draws of what `predict` summarises."""
        import xarray as xr

        rows, size = self._new_rows(new, kind, weights, sigma), self.chains * self.draws
        require_cells(size, len(rows.table), "rows", "Use predict(), or fewer rows at a time.")
        values, rng = np.empty((len(rows.table), size)), self.rng("responses")
        for block, X in rows.blocks(size):
            values[block] = self.mean_draws(X)
            values[block][np.isnan(X).any(axis=1)] = np.nan
            if kind == "response":
                spread = np.sqrt(np.multiply.outer(rows.noise[block], self.sample.sigma2))
                values[block] += spread * rng.standard_normal(spread.shape)
        coords = {"chain": range(self.chains), "draw": range(self.draws)}
        return xr.DataArray(
            values.T.reshape(self.chains, self.draws, len(values)),
            {**coords, "obs": ("obs", rows.table.index.to_flat_index())},
            ["chain", "draw", "obs"],
            name=self.model.design.response,
        )

    @cached_property
    def idata(self) -> "DataTree":
        """The whole fit, for ArviZ and PyMC. It has the log likelihood up to 2e7 numbers."""
        require_declarable(len(self.model.coefficients), "fit.idata")
        return self.to_idata()

    def to_idata(
        self,
        terms: Sequence[str] | None = None,
        *,
        log_likelihood: bool | None = None,
        posterior_predictive: bool = False,
        prior: bool = False,
        log_prior: bool = False,
    ) -> "DataTree":
        """An ArviZ tree with the groups asked for.

        With ``terms`` it holds only their coefficients, and is for ArviZ but not for PyMC.
        ``prior`` needs a proper prior.
        """
        if terms is not None and (prior or log_prior):
            raise InputError("prior and log_prior need the whole model: leave out terms=.")
        tree = build_tree(self, terms, log_likelihood, posterior_predictive)
        if prior or log_prior:
            add_prior_groups(tree, self, prior, log_prior)
        return tree

    def variables_of(self, terms: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The draws for some terms (and any intercept), and their coordinates."""
        design, names = self.model.design, self.model.coefficients
        columns = dict.fromkeys([0] * design.intercept)
        for name in [terms] if isinstance(terms, str) else terms:
            columns |= dict.fromkeys(
                [names.index(name)] if name in names else design.find_term(name).columns
            )
        require_cells(self.chains * self.draws, len(columns), "coefficients", "Choose fewer terms.")
        variables = {"beta": self.sample.beta[:, list(columns)]}
        if not self.model.noise_known:
            variables["sigma2"] = self.sample.sigma2
        return variables, {"coef": [names[j] for j in columns]}

    def _tables(self, prob: float, interval: IntervalKind) -> dict[str, pd.DataFrame]:
        table = self.summary(prob, interval)
        kind = "highest-density" if interval == "hdi" else "equal-tailed"
        title = f"Posterior, with {100 * prob:g}% {kind} intervals"
        if len(table) <= _ROWS_SHOWN:
            return {title: table}
        strength = table["pip"].fillna(2) if "pip" in table else abs(table["mean"]) / table["sd"]
        leading = np.sort(np.argsort(-strength.to_numpy(), kind="stable")[:_ROWS_SHOWN])
        return {f"{title} (the leading {_ROWS_SHOWN} of {len(table):,} rows)": table.iloc[leading]}

    def _method_line(self) -> str:
        sampled = self.method in ("gibbs", "nuts")
        return (
            f"{self.method}, {self.chains} x {self.draws:,} draws, seed {self.seed}"
            if sampled
            else self.method
        )

    def sheet(self, prob: float = 0.95, interval: IntervalKind = "hdi") -> Sheet:
        """What printing shows."""
        facts = self.model.describe() | {"method": self._method_line()}
        if self.log_evidence is not None:
            facts["log evidence"] = f"{self.log_evidence:.2f}"
        tables = self._tables(prob, interval)
        return Sheet(f"{type(self.model).__name__} fit", facts, tables, self.notes)
