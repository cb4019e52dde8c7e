"""Groups of correlated terms of which at least one is almost surely in the model."""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.model_average import ModelAverage
from linzoo.analytic.subsets import Selection

__all__ = ["Group", "find_groups"]

_MOST_CANDIDATES = 2000


class Group(NamedTuple):
    """Terms, the probability that at least one is in, and their weakest absolute correlation."""

    terms: Ints
    probability: float
    min_correlation: float


def find_groups(
    selection: Selection, average: ModelAverage, prob: float, min_correlation: float
) -> list[Group]:
    """Grow a group from each leading term, adding whichever correlated term covers most draws."""
    by_inclusion = np.argsort(-average.inclusion, kind="stable")[:_MOST_CANDIDATES]
    terms = by_inclusion[average.inclusion[by_inclusion] > 1e-4]
    present = average.drawn[:, terms].toarray().T.astype(bool)
    correlation = _correlations(selection, terms)
    free, groups = np.ones(len(terms), dtype=bool), []
    for seed in np.flatnonzero(average.inclusion[terms] > 0.005):
        if not free[seed]:
            continue
        members, covered = [seed], present[seed].copy()
        probability = float(average.inclusion[terms[seed]])
        eligible = np.flatnonzero(free & (correlation[seed] >= min_correlation))
        if probability < prob and present[eligible].any(axis=0).mean() < prob:
            continue
        while probability < prob and len(eligible):
            gains = (present[eligible] & ~covered).sum(axis=1)
            if not gains.any():
                break
            members.append(eligible[np.argmax(gains)])
            covered |= present[members[-1]]
            probability = float(covered.mean())
            eligible = eligible[correlation[members[-1], eligible] >= min_correlation]
        if probability >= prob:
            # Chance alone would decide which of several identical columns made the cut.
            chosen = np.flatnonzero(free & (correlation[members] > 1 - 1e-9).any(axis=0))
            free[chosen] = False
            probability = (
                float(present[chosen].any(axis=0).mean()) if len(chosen) > 1 else probability
            )
            groups.append(
                Group(terms[chosen], probability, correlation[np.ix_(chosen, chosen)].min())
            )
    return groups


def _correlations(selection: Selection, terms: Ints) -> Floats:
    """The largest absolute partial correlation between a column of one term and one of another."""
    vectors = selection.vectors[selection.space.columns(terms)]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    widths = selection.space.widths[terms]
    starts = np.cumsum(widths) - widths
    by_column = np.minimum(abs(vectors @ vectors.T), 1)
    if len(vectors) == len(terms):
        return by_column
    return np.maximum.reduceat(np.maximum.reduceat(by_column, starts, axis=0), starts, axis=1)
