"""What enumeration and sampling both return: the posterior over models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linzoo.analytic.arrays import Floats, Ints

__all__ = ["BEST_KEPT", "ModelAverage", "Moments", "distinct", "indicator_matrix", "term_lists"]

BEST_KEPT = 2048
"""How many of the most probable models a fit keeps."""


class Moments(NamedTuple):
    """Moments of (s, the candidates' coefficients), with E[s sigma2], E[S] and E[S^2] in ``noise``.

    They are in the units of `Selection.normalised`; s is g / (1 + g), and sigma2 = S / chi-square.
    """

    mean: Floats
    covariance: Floats
    noise: Floats


class ModelAverage(NamedTuple):
    """The posterior over models. A list of models is a sparse (models, terms) indicator matrix.

    Attributes
    ----------
    inclusion, exclusion, mcse : (terms,)
        Exclusion is kept apart because 1 - inclusion loses a tiny one.
    sizes : (sizes,)
        Probability of each number of terms.
    best, best_probability
        The most probable models, in order.
    drawn
        Draws from the posterior, chain after chain.
    log_total : float
        log sum(prior x evidence), before the prior is renormalised and without
        `Selection.log_constant`. NaN if a sampler revisited too few models to estimate it.
    weighed : int
        Models that enumeration weighed one by one, or moves that the sampler made.
    switches : (terms,), optional
        How often the sampler moved each term in or out.
    size_mcse : float
        The Monte Carlo error of the mean number of terms, in units of ten posterior sds, so that
        the tolerance on a probability suits it too.
    """

    inclusion: Floats
    exclusion: Floats
    mcse: Floats
    sizes: Floats
    best: csr_array
    best_probability: Floats
    drawn: csr_array
    log_total: float
    weighed: int
    log_total_mcse: float = 0.0
    moments: Moments | None = None
    switches: Ints | None = None
    size_mcse: float = 0.0


def term_lists(models: csr_array) -> list[Ints]:
    """The terms of each model."""
    return [models.indices[a:b] for a, b in zip(models.indptr[:-1], models.indptr[1:], strict=True)]


def indicator_matrix(models: Sequence[Ints], terms: int) -> csr_array:
    """The inverse of `term_lists`."""
    indices = np.concatenate([*models, np.zeros(0, dtype=int)])
    ends = np.cumsum([0, *map(len, models)])
    matrix = csr_array((np.ones(len(indices), dtype=np.int8), indices, ends), (len(models), terms))
    matrix.sort_indices()
    return matrix


def distinct(models: Sequence[Ints]) -> tuple[list[Ints], Ints]:
    """The distinct models in order of appearance, and each given model's place among them."""
    places: dict[tuple[int, ...], int] = {}
    which = np.array([places.setdefault(tuple(terms.tolist()), len(places)) for terms in models])
    return [models[i] for i in np.unique(which, return_index=True)[1]], which
