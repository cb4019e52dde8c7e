"""Choose which terms the model sampler has in play, and set its kernel to work on them.

With many terms, most are hopeless at any moment. So promising ones are ``anchors``, always in play,
and each other term visits for a while with probability q. Included terms stay in play. Dividing a
visitor's prior odds by q makes this an exact Gibbs step on the set in play, whatever q is.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.evidence_table import EvidenceTable, Tabulator
from linzoo.analytic.subsets import Selection
from linzoo.samplers import birth_death_kernel as compiled

__all__ = ["Plan", "Stepper", "Stretch", "Terrain", "Walker"]

_NOTHING = np.zeros((0, 0))


class Plan(NamedTuple):
    """The ``anchors``, their cross-products with y and each other, and each term's chance to play."""

    anchors: Ints
    gram: Floats
    chance: Floats


class Stretch(NamedTuple):
    """What a chain saw over some time. ``models`` ends with the best one; rows are padded with -1."""

    terms: Ints
    inclusion: Floats
    sizes: Floats
    switches: Ints
    models: Ints
    log_weights: Floats
    moves: int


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

    def plan(self, chance: Floats) -> Plan:
        anchors = np.flatnonzero(chance >= 1)
        block = self.columns(anchors)
        return Plan(anchors, block @ block.T, chance)

    def ill_conditioned(self) -> bool:
        """Whether some columns are too nearly dependent for cross-products, though not exactly."""
        columns, rows = self.vectors.shape
        if columns > min(rows, 1000):
            return False
        singular = np.linalg.svd(self.columns(np.arange(len(self.space)), False), compute_uv=False)
        return bool(np.any((singular < 1e-5) & (singular > self.tolerance / 100)))


class Walker:
    """One chain: its model, its randomness, and how large a table it has needed so far."""

    def __init__(self, model: Ints, rng: np.random.Generator, precise: bool) -> None:
        self.model, self.rng, self.precise = model, rng, precise
        self.most_columns, self.least = 0, 0.25
        self._table: EvidenceTable | None = None

    def _cover(self, terrain: Terrain, columns: int, unexplained: float) -> EvidenceTable:
        needed = min(columns + terrain.widest, terrain.space.max_columns)
        if self._table is None or needed > self.most_columns or unexplained < self._table.least:
            if needed > self.most_columns:
                self.most_columns = min(needed + 4 + needed // 4, terrain.space.max_columns)
            self.least = max(min(self.least, unexplained / 2), 0.0)
            self._table = terrain.tabulator.table(self.most_columns, self.least)
        return self._table

    def _arena(self, terrain: Terrain, terms: Ints, boost: Floats | float) -> compiled.Arena:
        widths, pairs = terrain.space.widths[terms], terrain.pairs
        if len(pairs):
            place = np.full(len(terrain.space), -1)
            place[terms] = np.arange(len(terms))
            pairs = place[pairs[place[pairs[:, 0]] >= 0]]
        return compiled.Arena(
            _NOTHING,
            _NOTHING,
            _NOTHING,
            terrain.tolerance**2,
            np.append(0, np.cumsum(widths)) + 1,
            widths.astype(np.int32),
            terrain.log_odds[terms] + boost,
            terrain.size_prior,
            pairs,
            terrain.space.max_columns,
        )

    def _state(self, terrain: Terrain, arena: compiled.Arena, terms: Ints) -> compiled.State:
        most, columns = self.most_columns + 1, int(arena.starts[-1])
        in_model = np.zeros(len(terrain.space), dtype=bool)
        in_model[self.model] = True
        return compiled.State(
            in_model[terms],
            np.zeros(most, dtype=np.int64),
            np.zeros(most, dtype=np.int64),
            np.zeros(2, dtype=np.int64),
            np.empty((len(arena.vectors) or most, columns)),
            np.zeros((most, most)),
            np.empty((2, columns)),
            np.empty((3, len(terms))),
            np.empty((2, most)),
            np.empty((terrain.widest + 1, terrain.widest)),
        )

    def advance(
        self, terrain: Terrain, plan: Plan, anchor_columns: Floats, duration: float, times: Floats
    ) -> Stretch:
        """Draw the visitors, then run for ``duration``, recording the model at ``times``."""
        visiting = self.rng.random(len(plan.chance)) < plan.chance
        visiting[self.model], visiting[plan.anchors] = True, False
        terms = np.append(plan.anchors, np.flatnonzero(visiting))
        visitors = terrain.columns(terms[len(plan.anchors) :], with_response=False)
        arena = self._arena(terrain, terms, -np.log(plan.chance[terms]))._replace(
            anchor_gram=plan.gram,
            visitor_gram=np.hstack([visitors @ anchor_columns.T, visitors @ visitors.T]),
        )
        log = compiled.Log(
            np.zeros(1),
            np.zeros(2, dtype=np.int64),
            np.zeros(len(terms)),
            np.zeros(min(len(terrain.space), terrain.space.max_columns) + 1),
            np.zeros(len(terms), dtype=np.int64),
            times,
            np.zeros((len(times) + 1, 0), dtype=np.int64),
            np.full(len(times) + 1, -np.inf),
        )
        status, closest = -1, 1.0
        while status != compiled.FINISHED:
            if self.precise and not len(arena.vectors):
                arena = arena._replace(vectors=np.vstack([anchor_columns, visitors]).T.copy())
            table = self._cover(terrain, int(terrain.space.widths[self.model].sum()), closest)
            wider = np.full((len(log.models), self.most_columns), -1)
            wider[:, : log.models.shape[1]] = log.models
            log, state = log._replace(models=wider), self._state(terrain, arena, terms)
            status = compiled.run(arena, table, state, log, duration, self.rng)
            self.model = np.sort(terms[state.included])
            self.precise |= status == compiled.NEEDS_PRECISION
            closest = _closest_fit(state) if status == compiled.NEEDS_TABLE else 1.0
        models = np.append(terms, -1)[log.models]
        log_weights = log.log_weights + np.append(terrain.space.log_odds, 0)[models].sum(axis=1)
        return Stretch(
            terms, log.inclusion, log.sizes, log.switches, models, log_weights, int(log.cursor[1])
        )

    def scan(self, terrain: Terrain) -> tuple[Floats, Floats]:
        """For every term, its conditional inclusion probability and its promise, in this model."""
        terms, columns = np.arange(len(terrain.space)), terrain.space.columns(self.model)
        arena, k, closest = self._arena(terrain, terms, 0.0), len(columns), 1.0
        basis, factor = np.linalg.qr(terrain.columns(self.model, with_response=False).T)
        along = basis.T @ terrain.response
        residual = terrain.response - basis @ along
        products = np.vstack([basis.T, residual]) @ terrain.vectors.T * terrain.scale
        while True:
            table, state = self._cover(terrain, k, closest), self._state(terrain, arena, terms)
            state.order[:k] = columns + 1
            state.members[:k] = np.repeat(self.model, terrain.space.widths[self.model])
            state.counts[:] = k, len(self.model)
            state.rotated[:k, 0], state.rotated[:k, 1:] = along, products[:k]
            state.inverse[:k, :k] = solve_triangular(factor, np.eye(k)).T
            state.leftover[:, 0] = residual @ residual
            state.leftover[0, 1:] = 1 - np.einsum("ij,ij->j", products[:k], products[:k])
            state.leftover[1, 1:] = products[k]
            conditional, promise = np.zeros((2, len(terms)))
            if compiled.scan(arena, table, state, conditional, promise):
                return conditional, conditional + promise
            closest = _closest_fit(state)


def _closest_fit(state: compiled.State) -> float:
    return float(np.fmin.reduce(state.by_term[0], initial=state.leftover[0, 0]))


class Stepper:
    """The sampler as one transition at a time, with every term in play."""

    def __init__(self, selection: Selection) -> None:
        self.terrain = Terrain(selection)
        self.plan = self.terrain.plan(np.ones(len(selection.space)))
        self.columns = self.terrain.columns(self.plan.anchors)
        self.walker = Walker(
            self.plan.anchors[:0], np.random.default_rng(0), self.terrain.ill_conditioned()
        )

    def move(self, model: Ints, rng: np.random.Generator) -> Ints:
        """The model after a fixed time, which leaves the posterior over models as it is."""
        self.walker.model, self.walker.rng = model, rng
        self.walker.advance(self.terrain, self.plan, self.columns, 8.0, np.zeros(0))
        return self.walker.model
