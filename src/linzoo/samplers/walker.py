"""One chain of the model sampler: it sets the compiled kernel to work on the terms in play."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from linzoo.analytic.arrays import WIDTH, Floats, Ints, aligned, padded
from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.subsets import Selection
from linzoo.samplers import birth_death_kernel as compiled
from linzoo.samplers.basis_kernel import Arena, Basis
from linzoo.samplers.terrain import Plan, Terrain

__all__ = ["Stepper", "Stretch", "Walker"]

_NOTHING = np.zeros((0, 0))


class Stretch(NamedTuple):
    """What a chain saw over some time. ``models`` ends with the best; rows are padded with -1."""

    terms: Ints
    integrals: Floats
    sizes: Floats
    switches: Ints
    models: Ints
    log_weights: Floats
    moves: int


def _by_term(values: Floats | Ints, fill: float) -> Floats:
    """Values for the kernel: after a place for y, and padded to whole packs."""
    spread = aligned(padded(len(values) + 1))
    spread[:] = fill
    spread[1 : len(values) + 1] = values
    return spread


def _arena(terrain: Terrain, terms: Ints, boost: Floats | float) -> Arena:
    widths, pairs = terrain.space.widths[terms], terrain.pairs
    if len(pairs):
        place = np.zeros(len(terrain.space), dtype=np.int64)
        place[terms] = np.arange(1, len(terms) + 1)
        pairs = place[pairs[place[pairs[:, 0]] > 0]]
    return Arena(
        _NOTHING,
        _NOTHING,
        _NOTHING,
        terrain.tolerance**2,
        np.cumsum(np.append([0, 1], widths)),
        _by_term(widths, 1),
        _by_term(terrain.log_odds[terms] + boost, -np.inf),
        terrain.size_prior,
        pairs,
        terrain.space.max_columns,
    )


def _flips(arena: Arena, table: EvidenceTable, speeds: Floats, pushes: Floats) -> compiled.Flips:
    steps = np.diff(arena.size_prior[: table.pieces.shape[1] + 1])
    by_size = np.array([steps, np.append(-np.inf, -steps[:-1])])
    by_term = np.outer([1, -1], arena.log_odds + table.per_column * arena.widths)
    if table.power > 0:
        by_term, by_size = np.exp(by_term / table.power), np.exp(by_size / table.power)
    workspace = aligned(3, len(arena.widths))
    return compiled.Flips._make(
        [_by_term(speeds, 0), _by_term(pushes, 0), by_term, by_size, *workspace]
    )


def _closest_fit(arena: Arena, basis: Basis) -> float:
    """The least 1 - R^2 of the model and its neighbours."""
    after = basis.after[arena.log_odds > -np.inf]
    return float(np.fmin.reduce(after, initial=basis.leftover[0, 0]))


class Walker:
    """A chain's model, its randomness, and how large a table it has needed so far."""

    def __init__(self, model: Ints, rng: np.random.Generator, precise: bool) -> None:
        self.model, self.rng, self.precise = model, rng, precise
        self.most_columns, self.least = 0, 0.25
        self._table: EvidenceTable | None = None

    def _cover(self, terrain: Terrain, unexplained: float) -> EvidenceTable:
        """A table for the present model's neighbours, and for a fit this close."""
        space = terrain.space
        needed = min(int(space.widths[self.model].sum()) + terrain.widest, space.max_columns)
        if self._table is None or needed > self.most_columns or unexplained < self._table.least:
            if needed > self.most_columns:
                self.most_columns = min(needed + 4 + needed // 4, space.max_columns)
            self.least = max(min(self.least, unexplained / 2), 0.0)
            self._table = terrain.tabulator.table(self.most_columns, self.least)
        return self._table

    def _workspace(self, terrain: Terrain, arena: Arena, terms: Ints) -> Basis:
        most, rows, flip = self.most_columns + 1, len(arena.vectors), np.ones(len(terrain.space))
        flip[self.model] = -1
        # Half a pack more keeps rows off the same few cache lines.
        width, count = padded(int(arena.starts[-1]) + most) + WIDTH + 8, len(arena.widths)
        return Basis(
            _by_term(flip[terms], 1),
            np.zeros(most, dtype=np.int64),
            np.zeros(most, dtype=np.int64),
            np.zeros(most, dtype=np.int64),
            np.zeros(3, dtype=np.int64),
            aligned(rows or most, width),
            aligned(2, width),
            aligned(count),
            np.zeros((terrain.widest + 3, max(terrain.widest, rows))),
        )

    def advance(
        self, terrain: Terrain, plan: Plan, anchor_columns: Floats, duration: float, times: Floats
    ) -> Stretch:
        """Draw the visitors, then run for ``duration``, recording the model at ``times``."""
        visiting = self.rng.random(len(plan.chance)) < plan.chance
        visiting[self.model], visiting[plan.anchors] = True, False
        terms = np.append(plan.anchors, np.flatnonzero(visiting))
        visitors = terrain.columns(terms[len(plan.anchors) :], with_response=False)
        arena = _arena(terrain, terms, -np.log(plan.chance[terms]))._replace(
            anchor_gram=plan.gram,
            visitor_gram=np.hstack([visitors @ anchor_columns.T, visitors @ visitors.T]),
        )
        log = compiled.Log(
            np.zeros(1),
            np.zeros(2, dtype=np.int64),
            aligned(3, len(arena.widths)),
            np.zeros(min(len(terrain.space), terrain.space.max_columns) + 1),
            np.zeros(len(arena.widths), dtype=np.int64),
            times,
            np.zeros((len(times) + 1, 0), dtype=np.int64),
            np.full(len(times) + 1, -np.inf),
        )
        status, closest, real = -1, 1.0, slice(1, len(terms) + 1)
        while status != compiled.FINISHED:
            if self.precise and not len(arena.vectors):
                arena = arena._replace(vectors=np.vstack([anchor_columns, visitors]).T.copy())
            table, wider = (
                self._cover(terrain, closest),
                np.zeros((len(log.models), self.most_columns), dtype=np.int64),
            )
            wider[:, : log.models.shape[1]] = log.models
            log = log._replace(models=wider)
            basis, flips = (
                self._workspace(terrain, arena, terms),
                _flips(arena, table, plan.speed[terms], plan.push[terms]),
            )
            status = compiled.run(arena, table, basis, flips, log, duration, self.rng)
            self.model = np.sort(terms[basis.flip[real] < 0])
            self.precise |= status == compiled.NEEDS_PRECISION
            closest = _closest_fit(arena, basis) if status == compiled.NEEDS_TABLE else 1.0
        models = np.append(-1, terms)[log.models]
        own_odds = np.append(0, terrain.space.log_odds[terms])[log.models].sum(axis=1)
        return Stretch(
            terms,
            log.integrals[:, real],
            log.sizes,
            log.switches[real],
            models,
            log.log_weights + own_odds,
            int(log.cursor[1]),
        )

    def scan(self, terrain: Terrain) -> tuple[Floats, Floats]:
        """For every term, its conditional inclusion probability and its promise, in this model."""
        terms, columns = np.arange(len(terrain.space)), terrain.space.columns(self.model)
        arena, k, closest = _arena(terrain, terms, 0.0), len(columns), 1.0
        q, r = np.linalg.qr(terrain.columns(self.model, with_response=False).T)
        along = q.T @ terrain.response
        residual = terrain.response - q @ along
        products = np.vstack([q.T, residual]) @ terrain.vectors.T * terrain.scale
        inverse, data, end = (
            solve_triangular(r, np.eye(k)),
            slice(1, arena.starts[-1]),
            arena.starts[-1] + k,
        )
        while True:
            table = self._cover(terrain, closest)
            s, flips = (
                self._workspace(terrain, arena, terms),
                _flips(arena, table, np.ones(len(terms)), np.full(len(terms), 1e-12)),
            )
            s.columns[:k], s.slots[:k], s.counts[:] = (
                columns + 1,
                range(end - k, end),
                (k, len(self.model), end),
            )
            s.terms[:k] = np.repeat(self.model + 1, terrain.space.widths[self.model])
            s.rotated[:k, 0], s.rotated[:k, data], s.rotated[:k, end - k : end] = (
                along,
                products[:k],
                inverse.T,
            )
            s.leftover[0] = -np.einsum("ij,ij->j", s.rotated[:k], s.rotated[:k])
            s.leftover[0, data] += 1
            s.leftover[1, data], s.leftover[1, end - k : end] = products[k], -inverse @ along
            s.leftover[:, 0] = residual @ residual
            found = aligned(2, len(arena.widths))
            if compiled.scan(arena, table, s, flips, *found):
                conditional, promise = found[:, 1 : len(terms) + 1]
                return conditional, conditional + promise
            closest = _closest_fit(arena, s)


class Stepper:
    """The sampler as one transition at a time, with every term in play."""

    def __init__(self, selection: Selection) -> None:
        self.terrain = Terrain(selection)
        ones = np.ones(len(selection.space))
        self.plan = self.terrain.plan(ones, ones, ones / len(ones))
        self.columns = self.terrain.columns(self.plan.anchors)
        self.walker = Walker(
            self.plan.anchors[:0], np.random.default_rng(0), self.terrain.ill_conditioned()
        )

    def move(self, model: Ints, rng: np.random.Generator) -> Ints:
        """The model after a fixed time, which leaves the posterior over models as it is."""
        self.walker.model, self.walker.rng = model, rng
        self.walker.advance(self.terrain, self.plan, self.columns, 8.0, np.zeros(0))
        return self.walker.model
