"""The model prior over the admissible models, by counting them instead of visiting them.

Once the terms that have children are decided, the others are free or barred, and free ones of one
width and odds are interchangeable. Parents are often interchangeable too, as the main effects of
all pairwise interactions are, and then only the number included matters.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.model_space import ModelSpace

__all__ = ["PriorMass", "count_prior"]

_MOST_KINDS, _MOST_CASES = 12, 1024

type _Kind = tuple[int, float]


class PriorMass(NamedTuple):
    """The prior over admissible models: the log of its total, and its shares by term and size."""

    log_total: float
    inclusion: Floats
    sizes: Floats


def count_prior(space: ModelSpace) -> PriorMass | None:
    """The exact prior, ignoring dependence among the columns; None if it is too irregular."""
    kinds = list(zip(space.widths.tolist(), space.log_odds.tolist(), strict=True))
    if len(set(kinds)) > _MOST_KINDS:
        return None if any(space.parents) else _independent_prior(space)
    orbits = _interchangeable_parents(space, kinds)
    if math.prod(len(orbit) + 1 for orbit in orbits) > _MOST_CASES:
        return None
    by_size, expected = map(np.array, zip(*_cases(space, kinds, orbits), strict=True))
    log_total = float(special.logsumexp(by_size))
    shares = np.exp(by_size - log_total)
    # Each case stood for all its rearrangements, so terms that those exchange share equally.
    orbit_of = {term: place for place, orbit in enumerate(orbits) for term in orbit}
    roles: dict[object, int] = {}
    role = np.array(
        [
            roles.setdefault(
                (kind, orbit_of.get(t), *sorted(map(orbit_of.__getitem__, parents))), len(roles)
            )
            for t, (kind, parents) in enumerate(zip(kinds, space.parents, strict=True))
        ],
        dtype=int,
    )
    inclusion = np.bincount(role, shares.sum(axis=1) @ expected) / np.bincount(role)
    return PriorMass(log_total, inclusion[role], shares.sum(axis=0))


def _interchangeable_parents(space: ModelSpace, kinds: list[_Kind]) -> list[list[int]]:
    """The terms that have children, grouped where swapping two leaves the space as it was."""
    parents = [term for term in range(len(space)) if space.children[term]]
    if any(space.parents[term] for term in parents):
        return [[term] for term in parents]

    def family(term: int, other: int) -> Counter[object]:
        return Counter(
            (
                kinds[child],
                frozenset(-1 if p == other else p for p in space.parents[child] if p != term),
            )
            for child in space.children[term]
        )

    orbits: list[list[int]] = []
    for term in parents:
        alike = (
            o
            for o in orbits
            if kinds[o[0]] == kinds[term] and family(term, o[0]) == family(o[0], term)
        )
        if (orbit := next(alike, None)) is not None:
            orbit.append(term)
        else:
            orbits.append([term])
    return orbits


def _cases(
    space: ModelSpace, kinds: list[_Kind], orbits: list[list[int]]
) -> Iterator[tuple[Floats, Floats]]:
    """For each number of parents from each orbit: the log mass by size, and P(each term is in)."""
    childless = [term for term in range(len(space)) if not space.children[term]]
    for counts in itertools.product(*(range(len(orbit) + 1) for orbit in orbits)):
        present = {
            term for orbit, count in zip(orbits, counts, strict=True) for term in orbit[:count]
        }
        chosen = np.array(sorted(present), dtype=int)
        if space.log_prior(chosen) == -np.inf:
            continue
        free = [term for term in childless if present.issuperset(space.parents[term])]
        tally = Counter(kinds[term] for term in free)
        by_size = _log_mass_by_size(space, tally, chosen)
        log_out = {
            kind: np.logaddexp.reduce(_log_mass_by_size(space, tally - Counter([kind]), chosen))
            - np.logaddexp.reduce(by_size)
            for kind in tally
        }
        inclusion = np.zeros(len(space))
        inclusion[chosen], inclusion[free] = 1, -np.expm1([log_out[kinds[term]] for term in free])
        ways = sum(
            math.log(math.comb(len(orbit), count))
            for orbit, count in zip(orbits, counts, strict=True)
        )
        yield by_size + ways + space.log_odds[chosen].sum(), inclusion


def _log_mass_by_size(space: ModelSpace, tally: Counter[_Kind], chosen: Ints) -> Floats:
    """Over the models with the ``chosen`` terms and any of those that ``tally`` counts."""
    most, room = (
        min(len(space), space.max_columns),
        space.max_columns - int(space.widths[chosen].sum()),
    )
    surplus = min(sum((width - 1) * count for (width, _), count in tally.items()), room)
    # By further terms, and by their columns beyond one each.
    mass = np.full((most - len(chosen) + 1, surplus + 1), -np.inf)
    mass[0, 0] = 0.0
    for position, ((width, log_odds), count) in enumerate(tally.most_common()):
        before = mass[: 1 if position == 0 else None].copy()
        taken = np.arange(min(count, room // width) + 1)
        ways = taken * log_odds - np.log(count + 1) - special.betaln(taken + 1, count - taken + 1)
        for j in taken[1:]:
            into = mass[j : j + len(before), j * (width - 1) :]
            np.logaddexp(into, before[: len(into), : into.shape[1]] + ways[j], out=into)
    mass[np.add.outer(*map(np.arange, mass.shape)) > room] = -np.inf
    by_size = np.append(np.full(len(chosen), -np.inf), np.logaddexp.reduce(mass, axis=1))
    return by_size + space.size_prior[: most + 1]


def _independent_prior(space: ModelSpace) -> PriorMass | None:
    """A Bernoulli prior that the cap leaves untouched."""
    if np.ptp(space.size_prior) > 0:
        return None
    inclusion, sizes = special.expit(space.log_odds), np.ones(1)
    most = (
        space.max_columns // int(space.widths.max())
        if space.max_columns < space.starts[-1]
        else len(space)
    )
    for p in inclusion:
        sizes = np.convolve(sizes, [1 - p, p])[: most + 1]
    return None if sizes.sum() < 1 - 1e-10 else PriorMass(0.0, inclusion, sizes)
