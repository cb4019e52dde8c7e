"""Which models are admissible, and their prior probabilities. Both engines read this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from linzoo.analytic.arrays import Floats, Ints
from linzoo.errors import InputError
from linzoo.priors import Bernoulli, BetaBinomial, ModelPrior, Uniform

__all__ = ["ModelSpace", "default_model_prior", "model_space"]


@dataclass(frozen=True, eq=False)
class ModelSpace:
    """log p(model) = size_prior[number of terms] + the sum of its terms' log_odds.

    A model is admissible if it has each of its terms' ``parents``, and at most ``max_columns``.
    """

    widths: Ints
    parents: tuple[tuple[int, ...], ...]
    size_prior: Floats
    log_odds: Floats
    max_columns: int

    def __len__(self) -> int:
        return len(self.widths)

    @cached_property
    def children(self) -> tuple[tuple[int, ...], ...]:
        children: list[tuple[int, ...]] = [()] * len(self)
        for term, parents in enumerate(self.parents):
            for parent in parents:
                children[parent] += (term,)
        return tuple(children)

    @cached_property
    def starts(self) -> Ints:
        """(terms + 1,) Where each term's columns begin among the candidate columns."""
        return np.append(0, np.cumsum(self.widths))

    def columns(self, terms: Ints) -> Ints:
        """The candidate columns of these terms."""
        if self.starts[-1] == len(self):
            return terms
        widths = self.widths[terms]
        return np.repeat(self.starts[terms] - np.cumsum(widths) + widths, widths) + np.arange(
            widths.sum()
        )

    def log_prior(self, terms: Ints) -> float:
        """Before renormalising over the admissible models; -inf for any other."""
        present = set(terms.tolist())
        orphan = any(not present.issuperset(self.parents[term]) for term in present)
        if orphan or self.widths[terms].sum() > self.max_columns:
            return -np.inf
        return float(self.size_prior[len(terms)] + self.log_odds[terms].sum())


def default_model_prior(terms: int, n: int) -> BetaBinomial:
    """BetaBinomial(1, 1), unless the terms far outnumber the rows.

    Once log C(terms, k) passes about n / 2, some k columns fit any response well, noise included.
    A prior that is even over sizes puts most of its mass there, and the data cannot take it away:
    pure noise then gets a second mode near the cap, with sigma2 near 0. So the prior's mean size is
    made a quarter of that k. With plenty of rows k is large, and the change is slight.
    """
    if terms <= max(n, 100):
        return BetaBinomial(1, 1)
    sizes = np.arange(terms // 2)
    log_models = -np.log(terms + 1) - special.betaln(sizes + 1, terms - sizes + 1)
    mean_size = max(int(sizes[log_models <= n / 2].max()) / 4, 1)
    return BetaBinomial(1, round(terms / mean_size) - 1)


def model_space(
    prior: ModelPrior,
    names: Sequence[str],
    widths: Sequence[int],
    parents: Sequence[Sequence[int]],
    max_columns: int,
) -> ModelSpace:
    """The space of models over the terms under selection."""
    count = len(names)
    sizes, log_odds = np.arange(count + 1), np.zeros(count)
    match prior:
        case Uniform():
            size_prior = np.full(count + 1, -count * np.log(2))
        case BetaBinomial(a, b):
            size_prior = special.betaln(a + sizes, b + count - sizes) - special.betaln(a, b)
        case Bernoulli(p):
            by_name = p if isinstance(p, dict) else dict.fromkeys(names, p)
            missing = [name for name in names if name not in by_name]
            if missing:
                raise InputError(
                    f"Bernoulli's mapping needs every term under selection. Add {missing[:5]}."
                )
            probability = np.array([by_name[name] for name in names], dtype=float)
            log_odds = special.logit(probability)
            size_prior = np.full(count + 1, np.log1p(-probability).sum())
        case _:
            raise InputError(
                f"model_prior must be Uniform(), BetaBinomial(a, b) or Bernoulli(p), not {prior!r}."
            )
    width_array = np.array(widths, dtype=np.int64)
    cap = min(max_columns, int(width_array.sum()))
    return ModelSpace(width_array, tuple(map(tuple, parents)), size_prior, log_odds, cap)
