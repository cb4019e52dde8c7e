"""Run the model sampler until its inclusion probabilities are precise enough."""

import math
from typing import Any, NamedTuple

import numpy as np

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.model_average import BEST_KEPT, ModelAverage, distinct, indicator_matrix
from linzoo.analytic.parallel import Progress, Workers, no_progress, workers
from linzoo.analytic.subsets import Selection
from linzoo.samplers.batches import (
    Batch,
    History,
    batch_means_error,
    inclusion_means,
    join,
    recapture,
    size_error,
)
from linzoo.samplers.terrain import Plan, Terrain
from linzoo.samplers.walker import Walker

__all__ = ["sample_models"]

_BATCHES = 8
_BATCHES_IN_ALL = 32  # With fewer, the errors are themselves too uncertain.
_ALL_IN_PLAY = 300  # Columns; with more than this, only the promising ones are anchors.
_MOST_ANCHORS = 2000
_VISITORS = 128
_REACH = 100.0
_PUSH = 0.2
_SLOWEST = 0.2
_BUDGET = 2e10  # Moves times columns in play: a few minutes on one core.
_TASK_WORK = 5e7
_WARM_UP_ROUNDS = 4


class _Order(NamedTuple):
    """Work for one chain: ``batches`` of ``duration``, each in ``segments`` with fresh visitors."""

    walker: Walker
    plan: Plan
    batches: int
    duration: float
    segments: int
    records: int


class _Return(NamedTuple):
    walker: Walker
    batches: list[Batch]
    scanned: Floats
    promise: Floats
    switches: Ints
    best: tuple[float, Ints]
    moves: int


def _run_chain(terrain: Terrain, order: _Order) -> _Return:
    walker, plan, count = order.walker, order.plan, len(terrain.space)
    anchor_columns, length = terrain.columns(plan.anchors), order.duration / order.segments
    segment_of, phase = np.divmod(
        (np.arange(order.records) + 0.5) * order.segments / order.records, 1
    )
    switches = np.zeros(count, dtype=np.int64)
    batches, best, moves = [], (-np.inf, walker.model), 0
    for _ in range(order.batches):
        averages, sizes, models, log_weights = np.zeros((4, count)), np.zeros(1), [], []
        for segment in range(order.segments):
            seen = walker.advance(
                terrain, plan, anchor_columns, length, phase[segment_of == segment] * length
            )
            averages[:, seen.terms] += np.vstack([seen.integrals, seen.switches]) / order.duration
            switches[seen.terms] += seen.switches
            sizes, moves = sizes + seen.sizes / order.duration, moves + seen.moves
            models += [row[row >= 0] for row in np.sort(seen.models, axis=1)]
            log_weights.append(seen.log_weights[:-1])
            best = max(best, (float(seen.log_weights[-1]), models.pop()), key=lambda pair: pair[0])
        batches.append(Batch._make([*averages, sizes, models, np.concatenate(log_weights)]))
    inclusion = np.mean([batch.inclusion for batch in batches], axis=0)
    scanned, promise = walker.scan(terrain) if len(plan.anchors) < count else (inclusion, inclusion)
    return _Return(walker, batches, scanned, (promise + inclusion) / 2, switches, best, moves)


class _Run:
    """The chains, what they have seen, and the plan that they share."""

    def __init__(
        self, terrain: Terrain, pool: Workers, chains: int, seed: np.random.SeedSequence
    ) -> None:
        self.terrain, self.pool, count = terrain, pool, len(terrain.space)
        self.all_in_play = terrain.space.starts[-1] <= _ALL_IN_PLAY
        precise, rngs = terrain.ill_conditioned(), map(np.random.default_rng, seed.spawn(chains))
        self.walkers = [
            Walker(self._start(rng, place), rng, precise)
            for rng, place in zip(rngs, np.linspace(0, 1, chains), strict=True)
        ]
        self.promise, self.visits, self.switches = (
            np.zeros(count),
            np.zeros(count),
            np.zeros(count, dtype=np.int64),
        )
        self.scans: list[Floats] = []
        self.history: History = [[] for _ in range(chains)]
        self.best = -np.inf, np.zeros(0, dtype=int)
        self.moves, self.work, self.pace = 0, 0.0, 10.0
        if not self.all_in_play:
            self.promise = Walker(np.zeros(0, dtype=int), self.walkers[0].rng, precise).scan(
                terrain
            )[1]
        self.replan()

    def _start(self, rng: np.random.Generator, place: float) -> Ints:
        """A random model, from the empty one (0) to a large one (1)."""
        space = self.terrain.space
        usable = [
            t for t in np.flatnonzero(self.terrain.log_odds > -np.inf) if not space.parents[t]
        ]
        shuffled = rng.permutation(np.array(usable, dtype=int))
        # Few rows leave a low cap, and there may be a mode against it.
        room = place * min(
            space.max_columns, 60 if self.all_in_play or space.max_columns <= 60 else 20
        )
        return np.sort(shuffled[np.cumsum(space.widths[shuffled]) <= room])

    def replan(self) -> None:
        """Anchor the most promising terms; the others visit in proportion to their promise."""
        chance, widths = np.ones(len(self.promise)), self.terrain.space.widths
        if not self.all_in_play:
            ranked = np.argsort(-self.promise, kind="stable")
            filled = np.cumsum(widths[ranked])
            wanted = (self.promise[ranked] * _REACH >= 1) | (filled <= _VISITORS // 2)
            others = ranked[~wanted | (filled > _MOST_ANCHORS)]
            share = (
                self.promise[others] + self.promise[others].sum() / max(4 * len(others), 1) + 1e-300
            )
            chance[others] = np.minimum(_VISITORS * share / (share @ widths[others]), 0.999)
        push = _PUSH * (np.minimum(self.promise, 1) + 1 / chance.sum())
        self.plan = self.terrain.plan(chance, self._speeds(), push)

    def _speeds(self) -> Floats:
        """Spend moves on the terms whose estimates vary most for the time they spend included."""
        if len(self.history[0]) < _BATCHES:
            return np.ones(len(self.promise))
        means = np.array([[batch.inclusion for batch in chain] for chain in self.history])
        inclusion = means.mean(axis=(0, 1)) + 1e-12
        wanted = np.sqrt(means.var(axis=(0, 1)) / inclusion) + 1e-12
        return np.clip(wanted / np.average(wanted, weights=inclusion), _SLOWEST, 4)

    def advance(self, batches: int, duration: float, records: int, memory: float) -> None:
        """Run every chain further. ``memory`` is the weight left to earlier promise."""
        # Each segment's moves should take about as long as setting up its visitors.
        setting_up = 3e5 + len(self.terrain.response) * _VISITORS * self.work_per_move / 100
        moves_per_segment = setting_up / self.work_per_move
        segments = 1 if self.all_in_play else math.ceil(duration * self.pace / moves_per_segment)
        orders = [_Order(w, self.plan, batches, duration, segments, records) for w in self.walkers]
        returns = list(self.pool.map(_run_chain, orders))
        self.walkers = [r.walker for r in returns]
        for history, r in zip(self.history, returns, strict=True):
            history += r.batches
            self.switches += r.switches
        self.scans += [r.scanned for r in returns]
        moves = sum(r.moves for r in returns)
        self.pace = max(moves / (len(returns) * batches * duration), 1.0)
        self.moves += moves
        self.work += moves * self.work_per_move
        self.visits += self.plan.chance * segments * batches * len(returns)
        self.promise = memory * self.promise + (1 - memory) * np.mean(
            [r.promise for r in returns], axis=0
        )
        self.best = max([self.best, *(r.best for r in returns)], key=lambda pair: pair[0])

    def extend(self, batches: int, duration: float, records: int) -> None:
        """Add batches, few enough at a time that Ctrl-C does not wait long for a chain."""
        while batches:
            affordable = int(_TASK_WORK / (duration * self.pace * self.work_per_move))
            step = min(max(affordable, 1), batches, _BATCHES // 2)
            self.advance(step, duration, records, 1 - step / (len(self.history[0]) + step + 1))
            batches -= step

    @property
    def work_per_move(self) -> float:
        return 100 + float(self.plan.chance @ self.terrain.space.widths)

    def forget(self) -> None:
        """Discard the warm-up, but for its last scans."""
        self.history, self.scans = [[] for _ in self.walkers], self.scans[-len(self.walkers) :]
        self.visits[:], self.switches[:] = 0, 0

    def estimates(self) -> tuple[Floats, Floats]:
        """Inclusion probabilities and their errors; from the scans for terms seldom in play."""
        means, seldom = inclusion_means(self.history), self.visits < 8
        inclusion, error = means.mean(axis=(0, 1)), batch_means_error(means)
        scans = np.array([scanned[seldom] for scanned in self.scans])
        inclusion[seldom], error[seldom] = scans.mean(axis=0), batch_means_error(scans[None])
        return np.clip(inclusion, 0, 1), error


def sample_models(
    selection: Selection,
    draws: int,
    chains: int,
    seed: np.random.SeedSequence,
    tolerance: float,
    *,
    max_moves: int | None = None,
    prior_only: bool = False,
    executor: Any = None,
    progress: Progress = no_progress,
) -> ModelAverage:
    """Sample until no inclusion probability has a Monte Carlo error above ``tolerance``.

    It stops sooner after ``max_moves``, or by default after a few minutes' worth of arithmetic.
    """
    least = max(_BATCHES, math.ceil(_BATCHES_IN_ALL / chains))
    terrain, records = Terrain(selection, prior_only), math.ceil(draws / least)
    # A term lives for one unit of time on average, so draws this far apart differ.
    duration = max(0.5 * records, 20.0)
    with workers(executor, terrain) as pool:
        run = _Run(terrain, pool, chains, seed)
        for _ in range(_WARM_UP_ROUNDS):
            run.advance(1, duration / 2, 1, memory=0.5)
            run.replan()
        run.forget()
        # Batches of few moves would understate the errors, by missing the rarer excursions.
        duration = max(duration, (4000 if run.all_in_play else 1000) / run.pace)
        batches = least
        while True:
            run.extend(batches, duration, records)
            inclusion, mcse = run.estimates()
            error = max(mcse.max(), size_error(run.history))
            shortfall = (error / tolerance) ** 2
            spent = run.moves / max_moves if max_moves else run.work / _BUDGET
            if shortfall <= 1 or spent >= 1:
                break
            progress(max(1 / shortfall, spent))
            if len(run.history[0]) == 2 * least:
                run.history = [list(map(join, h[::2], h[1::2])) for h in run.history]
                duration *= 2
            run.replan()
            have = len(run.history[0])
            batches = min(
                math.ceil(have * (min(shortfall, 1 / spent) - 1) * 0.75), 2 * least - have
            )
    return _summarise(run, draws, inclusion, mcse)


def _summarise(run: _Run, draws: int, inclusion: Floats, mcse: Floats) -> ModelAverage:
    count, models, log_weights = len(run.terrain.space), [], []
    for history in run.history:
        recorded = [model for batch in history for model in batch.models]
        kept = np.arange(draws) * len(recorded) // draws
        models += [recorded[i] for i in kept]
        log_weights.append(np.concatenate([batch.log_weights for batch in history])[kept])
    unique, which = distinct([*models, run.best[1]])
    weights = np.empty(len(unique))
    weights[which] = np.append(log_weights, run.best[0])
    log_total, error = recapture(which[:-1], weights)
    frequency = np.bincount(which[:-1], minlength=len(unique)) / len(models)
    probability = frequency if np.isnan(log_total) else np.exp(weights - log_total)
    top = np.argsort(-weights, kind="stable")[:BEST_KEPT]
    return ModelAverage(
        inclusion=inclusion,
        exclusion=1 - inclusion,
        mcse=mcse,
        sizes=np.mean([batch.sizes for history in run.history for batch in history], axis=0),
        best=indicator_matrix([unique[i] for i in top], count),
        best_probability=probability[top],
        drawn=indicator_matrix(models, count),
        log_total=log_total,
        log_total_mcse=error,
        weighed=run.moves,
        switches=run.switches,
        size_mcse=size_error(run.history),
    )
