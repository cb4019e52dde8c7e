"""The last step of every design: drop what is constant, check the names, and tell the user."""

from collections import Counter, defaultdict

import numpy as np

from linzoo.analytic.arrays import Bools, Floats
from linzoo.analytic.reduction import Reduction
from linzoo.data.columns import Losses, listing
from linzoo.data.design import Design, Rows
from linzoo.data.encoder import Alias, TableEncoder
from linzoo.data.layout import group_terms, term_name
from linzoo.data.plan import Plan
from linzoo.data.quoting import quote
from linzoo.data.weights import origin
from linzoo.errors import DataWarning, InputError, warn

__all__ = ["assemble", "require_variation"]

_ROUNDING = 2 * np.finfo(float).eps
_SCALES = (1e-140, 1e140)  # Sums of squares of anything beyond these leave the range of a float.


def require_variation(response: object, lowest: float, highest: float) -> None:
    if highest - lowest <= _ROUNDING * abs(highest):
        raise InputError(
            f"The response {response} is {highest:g} in every row used, so there is nothing to "
            "explain. Check that it is the right column."
        )


def assemble(
    plan: Plan, encoder: TableEncoder, reduction: Reduction, rows: Rows | None, losses: Losses
) -> Design:
    """The design. ``rows.X`` must be ours to change."""
    response = str(plan.formula.response)
    names = encoder.names
    idle = _idle_columns(reduction, [*names, response])
    constant = _constant_columns(plan, encoder, [names[j] for j in np.flatnonzero(idle)])
    if idle.any():
        kept = np.flatnonzero(~idle).tolist()
        if not kept:
            raise InputError("Every predictor is 0 in every row. Add another, or an intercept.")
        names = [names[j] for j in kept]
        constants = [
            _as_alias(encoder, j, reduction.means[j]) for j in np.flatnonzero(idle).tolist()
        ]
        encoder = encoder.select(kept).checking(constants)
        reduction = reduction.select(kept)
        rows = rows and rows._replace(X=_close_up(rows.X, kept))
    terms = group_terms(encoder.columns, encoder.intercept)
    _refuse_clashes(names[encoder.intercept :], [term.name for term in terms])
    notes = [*plan.notes, *_column_notes(plan.skipped, constant), *_case_notes(encoder)]
    for note in notes:
        warn(note, DataWarning)
    return Design(
        response,
        tuple(names),
        terms,
        reduction,
        rows,
        encoder,
        plan.text,
        origin(plan.weights),
        origin(plan.sigma),
        (*notes, *losses.announce()),
        losses.incomplete,
        plan.skipped | constant,
    )


def _idle_columns(reduction: Reduction, names: list[str]) -> Bools:
    """Columns of X that are constant beside an intercept, or else zero."""
    body = reduction.factor[int(reduction.intercept) :]
    sizes = np.maximum(body.max(axis=0, initial=0), -body.min(axis=0, initial=0))
    extreme = (sizes != 0) & ~((sizes > _SCALES[0]) & (sizes < _SCALES[1]))
    if extreme.any():
        raise InputError(
            f"The values of {names[np.argmax(extreme)]} are too large or too small to be squared. "
            "Change its units."
        )
    idle = reduction.lengths <= _ROUNDING * abs(reduction.means) * reduction.lengths[0]
    idle[: int(reduction.intercept)] = False
    return idle[:-1]


def _as_alias(encoder: TableEncoder, column: int, value: float) -> Alias:
    shares = {"Intercept": float(value)} if value else {}
    return Alias(encoder.columns[column - encoder.intercept], shares)


def _constant_columns(plan: Plan, encoder: TableEncoder, idle: list[str]) -> dict[str, str]:
    reasons = dict.fromkeys(idle, "it is constant" if encoder.intercept else "it is always 0")
    if encoder.bases:
        present = {column.term for column in encoder.columns}
        absent = [term_name(term) for term in plan.formula.terms if term not in present]
        reasons |= dict.fromkeys(absent, "it has only one level")
    return reasons


def _close_up(X: Floats, kept: list[int]) -> Floats:
    """Those columns of X, moved up in place to spare a second copy of the data."""
    for target, source in enumerate(kept):
        if target != source:
            X[:, target] = X[:, source]
    return X[:, : len(kept)]


def _refuse_clashes(coefficients: list[str], terms: list[str]) -> None:
    for names in (["Intercept", "sigma2", *coefficients], terms):
        if len(set(names)) < len(names):
            name = Counter(names).most_common(1)[0][0]
            raise InputError(
                f"Two parameters would both be called {name!r}. Rename that column of the data "
                "('Intercept' and 'sigma2' are taken)."
            )


def _column_notes(skipped: dict[str, str], constant: dict[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in (skipped | constant).items():
        by_reason[reason].append(name)
    notes = []
    for reason, names in by_reason.items():
        why = reason if len(names) == 1 else reason.replace("it ", "each ", 1)
        notes.append(f"Left out {listing(list(map(repr, names)))}: {why}.")
        if names[0] in skipped and not any(word in reason for word in ("empty", "dates", "lists")):
            which = "it" if len(names) == 1 else "the first"
            notes[-1] += f" To use {which}, add + {quote(names[0])} to the formula."
    return notes


def _case_notes(encoder: TableEncoder) -> list[str]:
    notes = []
    for factor, basis in encoder.bases.items():
        folded = Counter(level.casefold() for level in basis.fields)
        if alike := [repr(level) for level in basis.fields if folded[level.casefold()] > 1]:
            notes.append(
                f"{factor} has levels that differ only by case: {listing(alike)}. They were "
                "kept apart; if they mean the same, spell them alike."
            )
    return notes
