"""The selection problem in the model sampler's form, and the terms that it has in play.

With many terms, most are hopeless at any moment. So promising ones are ``anchors``, always in play,
and each other term visits for a while with probability q. Included terms stay in play. Dividing a
visitor's prior odds by q makes this an exact Gibbs step on the set in play, whatever q is.
"""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.evidence_table import Tabulator
from linzoo.analytic.subsets import Selection

__all__ = ["Plan", "Terrain"]


class Plan(NamedTuple):
    """The ``anchors`` and their cross-products, after y's; each term's chance, speed and push."""

    anchors: Ints
    gram: Floats
    chance: Floats
    speed: Floats
    push: Floats


class Terrain:
    """A selection problem in the sampler's form: every term has orthonormal columns."""

    def __init__(self, selection: Selection, prior_only: bool = False) -> None:
        space = self.space = selection.space
        self.tabulator = Tabulator(selection.shrinkage, selection.always, prior_only=prior_only)
        self.response = selection.response / np.sqrt(selection.total)
        self.vectors, self.tolerance = selection.vectors, selection.tolerance
        pivots = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        self.scale = 1 / np.maximum(pivots, self.tolerance * selection.lengths)
        wide = np.flatnonzero((space.widths > 1) & (space.widths <= space.max_columns))
        if len(wide):
            self.vectors = self.vectors.copy()
        for term in wide:
            columns = slice(*space.starts[term : term + 2])
            basis, factor = np.linalg.qr(self.vectors[columns].T)
            self.vectors[columns], self.scale[columns] = basis.T, 1.0
            pivots[columns] = abs(np.diag(factor))
        usable = np.minimum.reduceat(pivots / selection.lengths, space.starts[:-1]) > self.tolerance
        self.log_odds = np.where(
            usable & (space.widths <= space.max_columns), space.log_odds, -np.inf
        )
        self.size_prior = np.append(space.size_prior, -np.inf)
        self.widest = int(space.widths[self.log_odds > -np.inf].max(initial=1))
        pairs = [(child, parent) for child, above in enumerate(space.parents) for parent in above]
        self.pairs = np.array(pairs, dtype=np.int64).reshape(-1, 2)

    def columns(self, terms: Ints, with_response: bool = True) -> Floats:
        """(columns, rows) These terms' columns, after y unless that is declined."""
        chosen = self.space.columns(terms)
        block = np.empty((len(chosen) + 1, len(self.response)))
        block[0] = self.response
        np.multiply(self.vectors[chosen], self.scale[chosen, None], out=block[1:])
        return block[int(not with_response) :]

    def plan(self, chance: Floats, speed: Floats, push: Floats) -> Plan:
        anchors = np.flatnonzero(chance >= 1)
        block = self.columns(anchors)
        return Plan(anchors, block @ block.T, chance, speed, push)

    def ill_conditioned(self) -> bool:
        """Whether some columns are too nearly dependent for cross-products, though not exactly."""
        columns, rows = self.vectors.shape
        if columns > min(rows, 1000):
            return False
        singular = np.linalg.svd(self.columns(np.arange(len(self.space)), False), compute_uv=False)
        return bool(np.any((singular < 1e-5) & (singular > self.tolerance / 100)))
