"""Estimates and their Monte Carlo errors, from what the model sampler's chains have seen.

Each chain's history is a few batches of equal length, which merge in pairs as it grows. The spread
of the batch means gives the errors.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.model_average import indicator_matrix

__all__ = [
    "Batch",
    "History",
    "batch_means_error",
    "inclusion_means",
    "join",
    "recapture",
    "size_error",
]

_MOST_CONTROLS = 200


class Batch(NamedTuple):
    """Time averages over one stretch of one chain, and the models recorded in it.

    ``inclusion`` is that of each term's conditional probability, and ``square`` that of its square.
    ``drift`` is that of its birth rate while it is out, and of minus its death rate while it is in.
    ``switches`` counts its births and deaths per unit of time.
    """

    inclusion: Floats
    square: Floats
    drift: Floats
    switches: Floats
    sizes: Floats
    models: list[Ints]
    log_weights: Floats


type History = list[list[Batch]]
"""By chain, then in order of time."""


def join(a: Batch, b: Batch) -> Batch:
    """One batch of twice the length, with every second model."""
    return Batch(
        (a.inclusion + b.inclusion) / 2,
        (a.square + b.square) / 2,
        (a.drift + b.drift) / 2,
        (a.switches + b.switches) / 2,
        (a.sizes + b.sizes) / 2,
        (a.models + b.models)[1::2],
        np.append(a.log_weights, b.log_weights)[1::2],
    )


def batch_means_error(means: Floats) -> Floats:
    """The Monte Carlo error of the grand mean of (chains, batches, ...) batch means.

    Where chains differ by more than their batches explain, their own spread is the error.
    """
    chains, batches = means.shape[:2]
    pooled = means.var(axis=(0, 1), ddof=1) / (chains * batches)
    if chains == 1:
        return np.sqrt(pooled)
    between = means.mean(axis=1).var(axis=0, ddof=1) / chains
    within = means.var(axis=1, ddof=1).mean(axis=0) / (chains * batches)
    disagree = between > within * special.fdtri(chains - 1, chains * (batches - 1), 0.9)
    return np.sqrt(np.where(disagree, between, pooled))


def inclusion_means(history: History) -> Floats:
    """(chains, batches, terms) Each batch's estimates of the inclusion probabilities.

    Births balance deaths, so every drift has mean zero and serves as a control variate. Each half
    of the batches takes its coefficients from the other, since its own would bias it.
    """
    batches = [batch for chain in history for batch in chain]
    plain = np.array([batch.inclusion for batch in batches])
    controlled, middle = plain.copy(), len(batches) // 2
    halves = slice(middle), slice(middle, None)
    for own, other in (halves, halves[::-1]):
        terms, coefficients = _control_coefficients(batches[other])
        controlled[own, terms] += [batch.drift[terms] for batch in batches[own]] @ coefficients
    # The coefficients for a term that was seldom drawn are mostly noise.
    means = np.where(controlled.var(axis=0) < plain.var(axis=0), controlled, plain)
    return means.reshape(len(history), -1, plain.shape[1])


def _control_coefficients(batches: list[Batch]) -> tuple[Ints, Floats]:
    """The most doubtful terms, and the multiple of each one's drift (row) to add to each estimate.

    In a reversible chain that flips one term at a time, the best multiple is the estimate's
    covariance with z_k over k's births per unit of time (Dellaportas and Kontoyiannis 2012).
    """
    births = np.mean([batch.switches for batch in batches], axis=0) / 2
    drawn = indicator_matrix([model for batch in batches for model in batch.models], len(births))
    share = np.bincount(drawn.indices, minlength=len(births)) / drawn.shape[0]
    doubt = share * (1 - share) * (births > 0)
    terms = np.argsort(-doubt, kind="stable")[: min(np.count_nonzero(doubt), _MOST_CONTROLS)]
    centred = drawn[:, terms].toarray() - share[terms]
    covariance = centred.T @ centred / len(centred)
    mean, square = np.mean([(b.inclusion[terms], b.square[terms]) for b in batches], axis=0)
    np.fill_diagonal(covariance, square - mean**2)
    return terms, covariance / births[terms, None]


def size_error(history: History) -> float:
    """Among many terms every probability can be steady while the chains differ in size."""
    shares = np.array([[batch.sizes for batch in chain] for chain in history])
    sizes, overall = np.arange(shares.shape[2]), shares.mean(axis=(0, 1))
    sd = math.sqrt(overall @ (sizes - overall @ sizes) ** 2)
    return float(batch_means_error(shares @ sizes) / max(sd, 1) / 10)


def recapture(which: Ints, log_weights: Floats) -> tuple[float, float]:
    """The log of the total weight of all models, and its error (George and McCulloch 1997).

    The models in one half of the draws have a known weight, and the other half shows what share of
    the whole that is.
    """
    halves = np.array_split(which, 2)
    caught = np.concatenate([np.isin(halves[0], halves[1]), np.isin(halves[1], halves[0])])
    if caught.sum() < 100:
        return np.nan, np.nan
    known = special.logsumexp([special.logsumexp(log_weights[np.unique(h)]) for h in halves], b=0.5)
    shares = np.array([part.mean() for part in np.array_split(caught, 16)])
    # The two halves recapture the same models, so they count as one.
    error = shares.std(ddof=1) / np.sqrt(8) / caught.mean()
    return max(float(known - np.log(caught.mean())), float(special.logsumexp(log_weights))), float(
        error
    )
