"""A fit that averages over models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.counting import PriorMass
from linzoo.analytic.groups import find_groups
from linzoo.analytic.marginals import IntervalKind, SpikeAndSlab
from linzoo.analytic.model_average import BEST_KEPT, ModelAverage, term_lists
from linzoo.analytic.subsets import Selection
from linzoo.errors import InputError
from linzoo.priors import require_number
from linzoo.results.fit import Fit
from linzoo.results.limits import MAX_DECLARED
from linzoo.results.protocol import FittedModel
from linzoo.results.summaries import check_interval, draw_interval

if TYPE_CHECKING:
    from xarray import DataTree

__all__ = ["SelectionFit"]

_LEAST_DRAWS = 20  # For an interval given inclusion.


class SelectionModel(FittedModel, Protocol):
    selection: Selection
    candidates: tuple[str, ...]
    always: tuple[str, ...]

    def prior_mass(self, exact: bool) -> PriorMass: ...


@dataclass(eq=False, repr=False, kw_only=True)
class SelectionFit(Fit):
    """A fit of `SpikeSlab`. Series are indexed by the terms under selection."""

    model: SelectionModel
    average: ModelAverage
    tolerance: float = 0.01
    max_moves: int | None = None

    def _by_term(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values, pd.Index(self.model.candidates, dtype=str), name=name)

    def _named(self, terms: Ints) -> tuple[str, ...]:
        return tuple(self.model.candidates[term] for term in terms)

    @property
    def _prior(self) -> PriorMass:
        return self.model.prior_mass(exact=self.method == "exact")

    @property
    def log_evidence(self) -> float | None:
        """log p(y), averaged over models.

        After sampling it is an estimate, with error `log_evidence_mcse`; or None if too few models
        were visited twice, or if the model prior's total cannot be counted.
        """
        if np.isnan(self.average.log_total):
            return None
        value = self.average.log_total + self.model.selection.log_constant - self._prior.log_total
        return None if np.isnan(value) else value

    @property
    def log_evidence_mcse(self) -> float:
        """The Monte Carlo error of `log_evidence`; 0 after enumeration."""
        return self.average.log_total_mcse

    @property
    def inclusion(self) -> pd.Series:
        """The posterior probability that each term is in the model."""
        return self._by_term(self.average.inclusion, "inclusion")

    @property
    def inclusion_mcse(self) -> pd.Series:
        """The Monte Carlo error of `inclusion`; 0 after enumeration."""
        return self._by_term(self.average.mcse, "mcse")

    @property
    def prior_inclusion(self) -> pd.Series:
        """The prior probability of each term, after heredity and the cap on size."""
        return self._by_term(self._prior.inclusion, "prior")

    def inclusion_table(self) -> pd.DataFrame:
        """``prior``, ``posterior``, the inclusion ``bayes_factor`` and ``mcse`` of each term.

        Sampling adds ``switches``. The sampler takes even a certain term out now and then, so a
        probability of 1 with many switches was tested, and is not a chain that stuck.
        """
        prior, average = self.prior_inclusion, self.average
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            factor = average.inclusion / average.exclusion * (1 - prior) / prior
        table = pd.DataFrame(
            {
                "prior": prior,
                "posterior": self.inclusion,
                "bayes_factor": factor,
                "mcse": average.mcse,
            }
        )
        return table if average.switches is None else table.assign(switches=average.switches)

    @property
    def model_sizes(self) -> pd.DataFrame:
        """``prior`` and ``posterior`` probability of each number of selected terms."""
        both = {"prior": self._prior.sizes, "posterior": self.average.sizes}
        longest = max(map(len, both.values()))
        sizes = {name: np.pad(shares, (0, longest - len(shares))) for name, shares in both.items()}
        return pd.DataFrame(sizes).rename_axis("terms")

    def top_models(self, n: int = 10) -> pd.DataFrame:
        """The most probable models: ``terms``, ``log_evidence`` and ``probability``.

        ``terms`` are the selected ones, without the intercept, ``always`` or ``controls``.
        """
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"n must be a whole number, at least 1, not {n!r}.")
        if (
            n > BEST_KEPT == self.average.best.shape[0]
            and 2 ** len(self.model.candidates) > BEST_KEPT
        ):
            raise InputError(f"A fit keeps its best {BEST_KEPT:,} models; ask for no more.")
        models = term_lists(self.average.best[:n])
        return pd.DataFrame(
            {
                "terms": list(map(self._named, models)),
                "log_evidence": self.model.selection.log_evidence(models),
                "probability": self.average.best_probability[:n],
            }
        )

    @property
    def best_model(self) -> tuple[str, ...]:
        """The terms of the most probable model; after sampling, of the best one visited."""
        return self._named(self.average.best[:1].indices)

    @property
    def median_model(self) -> tuple[str, ...]:
        """The terms whose inclusion probability is above one half."""
        # The margin keeps rounding error from choosing between duplicates, at one half each.
        return self._named(np.flatnonzero(self.average.inclusion > 0.5 + 1e-9))

    def groups(self, prob: float = 0.95, min_correlation: float = 0.5) -> pd.DataFrame:
        """Sets of correlated terms of which at least one is in, with ``probability`` >= ``prob``.

        A term that reaches ``prob`` alone is a group of one. For a larger group the probability is
        a share of the draws.
        """
        require_number("prob", prob, 0, 1)
        require_number("min_correlation", min_correlation, 0, 1)
        found = find_groups(self.model.selection, self.average, prob, min_correlation)
        rows = [(self._named(group.terms), *group[1:]) for group in found]
        return pd.DataFrame(rows, columns=["terms", "probability", "min_correlation"])

    @cached_property
    def _pip(self) -> Floats:
        selection, pip = self.model.selection, np.ones(self.model.selection.p)
        pip[selection.columns] = np.repeat(self.average.inclusion, selection.space.widths)
        return pip

    def _columns(self, prob: float, interval: IntervalKind) -> dict[str, Floats]:
        columns = list(super()._columns(prob, interval).items())
        return dict([*columns[:4], ("pip", np.append(self._pip, np.nan)), *columns[4:]])

    def summary_if_included(
        self, prob: float = 0.95, interval: IntervalKind = "hdi"
    ) -> pd.DataFrame:
        """``mean``, ``sd``, ``lower`` and ``upper`` given inclusion, and ``pip``.

        Where this comes from draws, a coefficient that is in fewer than 20 of them gets NaN.
        """
        check_interval(prob, interval)
        table = np.full((len(self._pip), 4), np.nan)
        if self.exact is None:
            beta = sparse.csc_array(self.sample.beta)
            for j in np.flatnonzero(np.diff(beta.indptr) >= _LEAST_DRAWS):
                values = beta.data[beta.indptr[j] : beta.indptr[j + 1]]
                table[j] = values.mean(), values.std(ddof=1), *draw_interval(values, prob, interval)
        else:
            for j in np.flatnonzero(self._pip > 0):
                table[j] = self._exact_if_included(int(j), prob, interval)
        result = pd.DataFrame(
            table, list(self.model.coefficients), ["mean", "sd", "lower", "upper"]
        )
        return result.assign(pip=self._pip)

    def _exact_if_included(self, j: int, prob: float, interval: IntervalKind) -> list[float]:
        assert self.exact is not None
        pip, marginal = self._pip[j], self.exact.marginal(j)
        mean = self.exact.mean[j] / pip
        exclusion = np.zeros(len(self._pip))
        selection = self.model.selection
        exclusion[selection.columns] = np.repeat(self.average.exclusion, selection.space.widths)
        sd = np.sqrt(max(self.exact.sd[j] ** 2 / pip - exclusion[j] * mean**2, 0))
        if isinstance(marginal, SpikeAndSlab):
            return [mean, sd, *marginal.slab.interval(prob, interval)]
        return [mean, sd, *(marginal.interval(prob, interval) if pip == 1 else [np.nan, np.nan])]

    def to_idata(self, terms: Sequence[str] | None = None, **groups: Any) -> "DataTree":
        """As `Fit.to_idata`. Past 2,000 coefficients, ``terms`` defaults to the top 100."""
        if terms is None and len(self.model.coefficients) > MAX_DECLARED:
            terms = [*self.model.always, *self.inclusion.nlargest(100).index]
        return super().to_idata(terms, **groups)

    def variables_of(self, terms: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        variables, coords = super().variables_of(terms)
        design, shown = self.model.design, set(coords["coef"])
        named = {
            t.name for t in design.terms if shown.intersection(design.names[j] for j in t.columns)
        }
        places = [i for i, name in enumerate(self.model.candidates) if name in named]
        z = {"z": self.average.drawn[:, places]} if places else {}
        return variables | z, coords | {"term": list(self._named(np.array(places, dtype=int)))}

    def _method_line(self) -> str:
        if self.method == "exact":
            return f"exact, every admissible model of {len(self.model.candidates)} terms"
        return (
            f"gibbs, {self.average.weighed:,} moves in {self.chains} chains, seed {self.seed}; "
            f"largest Monte Carlo error of a probability {self.average.mcse.max():.2g}"
        )

    def _tables(self, prob: float, interval: IntervalKind) -> dict[str, pd.DataFrame]:
        tables = super()._tables(prob, interval) | {"Most probable models": self.top_models(5)}
        groups = self.groups()
        groups = groups[groups["terms"].map(len) > 1]
        if len(groups):
            listed = [
                ", ".join(t[:6]) + f" and {len(t) - 6} more" * (len(t) > 6) for t in groups["terms"]
            ]
            tables["Correlated terms, at least one of which is in"] = groups.assign(
                terms=listed
            ).reset_index(drop=True)
        return tables
