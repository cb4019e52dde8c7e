"""Designs from more rows than memory holds: a file, an iterable of tables, or a Dask DataFrame."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.parallel import single_blas_thread
from linzoo.data.assembly import assemble, require_variation
from linzoo.data.design import Design
from linzoo.data.encoder import TableEncoder
from linzoo.data.expressions import Expression
from linzoo.data.layout import lay_out
from linzoo.data.plan import Plan, make_plan
from linzoo.data.reading import FileChunks, read_chunks
from linzoo.data.tables import as_table
from linzoo.data.tally import Tally, merge_all, tally_chunk
from linzoo.errors import InputError

__all__ = ["from_chunks"]

_SAMPLE_ROWS = 10_000  # The first rows decide what each column holds.
_FAN_IN = 8


@single_blas_thread()
def from_chunks(formula: str, data: Any, weights: Any, sigma: Any) -> Design:
    """The design of a formula, in one pass that keeps no rows."""
    for option, given in {"weights": weights, "sigma": sigma}.items():
        if not (given is None or np.isscalar(given)):
            raise InputError(f"With data in chunks, {option} must be the name of a column.")
    on_dask = hasattr(data, "to_delayed") and hasattr(data, "columns")
    if isinstance(data, str | os.PathLike):
        data = read_chunks(data)
    chunks = _dask_heads(data) if on_dask else _tables(data)
    first = _first_chunks(chunks)
    sample = pd.concat([chunk.iloc[:_SAMPLE_ROWS] for chunk in first]).iloc[:_SAMPLE_ROWS]
    plan = make_plan(formula, sample, weights, sigma, partial=len(sample) == _SAMPLE_ROWS)
    _refuse_learning(plan)
    if on_dask:
        return _finish(plan, _tally_on_dask(data, plan))
    chunks = itertools.chain(first, chunks)
    if isinstance(data, FileChunks) and data.is_columnar:
        chunks = data.only(_needed(plan))
    return _finish(plan, merge_all(tally_chunk(chunk, plan) for chunk in chunks))


def _tables(data: Any) -> Iterator[pd.DataFrame]:
    if isinstance(data, np.ndarray | pd.Series) or not isinstance(data, Iterable):
        # Refused with the message that any other non-table gets.
        data = [data]
    return map(as_table, data)


def _first_chunks(chunks: Iterator[pd.DataFrame]) -> list[pd.DataFrame]:
    first, rows = [], 0
    for chunk in chunks:
        first.append(chunk)
        if (rows := rows + len(chunk)) >= _SAMPLE_ROWS:
            break
    if not rows:
        raise InputError("The data have no rows. A generator can be used once; make it again.")
    return [chunk for chunk in first if len(chunk)]


def _refuse_learning(plan: Plan) -> None:
    for factor in itertools.chain([plan.formula.response], *plan.formula.terms):
        if isinstance(factor, Expression) and factor.needs_all_rows:
            raise InputError(
                f"{factor} learns from all the rows at once, which data in chunks do not allow. "
                "Fix it in advance, as in I((x - 50) / 10), poly(x, 3, raw=True) or bs(x, "
                "knots=[2, 5], lower_bound=0, upper_bound=9), or load the data with read_table."
            )


def _needed(plan: Plan) -> list[str]:
    named = [given for given in (plan.weights, plan.sigma) if isinstance(given, str)]
    return list(dict.fromkeys([*plan.variables, *named]))


def _dask_heads(frame: Any) -> Iterator[pd.DataFrame]:
    return (as_table(part.head(_SAMPLE_ROWS).compute()) for part in frame.to_delayed())


def _tally_on_dask(frame: Any, plan: Plan) -> Tally:
    """Reduce each partition where it is, and merge the small results up a tree."""
    from dask import delayed

    needed = set(_needed(plan))
    parts = frame[[name for name in frame.columns if str(name) in needed]].to_delayed()
    # A partial is opaque to Dask, which would otherwise take the plan apart for every task.
    tallies = list(map(delayed(functools.partial(tally_chunk, plan=plan)), parts))
    while len(tallies) > 1:
        tallies = [delayed(merge_all)(group) for group in itertools.batched(tallies, _FAN_IN)]
    tally: Tally = tallies[0].compute()
    return tally


def _finish(plan: Plan, tally: Tally) -> Design:
    tally.losses.require_rows()
    require_variation(plan.formula.response, tally.lowest, tally.highest)
    bases = {
        factor: basis.with_levels(tally.levels(factor)) if basis.categorical else basis
        for factor, basis in tally.bases.items()
    }
    layout = lay_out(plan.formula.terms, bases, plan.formula.intercept)
    encoder = TableEncoder(layout, plan.formula.intercept, bases, plan.factors)
    return assemble(plan, encoder, tally.coded(layout, bases), None, tally.losses)
