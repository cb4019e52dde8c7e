"""Whether fits are of the same observations, and whether their evidences can be divided."""

__all__ = ["evidence_obstacle", "require_same_observations"]

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from linzoo.data import Design
from linzoo.data.columns import listing
from linzoo.errors import InputError
from linzoo.models import Curve, GPrior, SpikeSlab
from linzoo.results import Fit


def require_same_observations(fits: Mapping[str, Fit]) -> None:
    """Raise unless every fit has the same response values, in the same order."""
    for (first, one), (second, other) in combinations(fits.items(), 2):
        a, b, both = one.model.design, other.model.design, f"{first!r} and {second!r}"
        if a.n != b.n:
            raise InputError(
                f"{both} were fitted to different rows: {a.n:,} and {b.n:,}. Fit both to the same "
                "ones; if their columns have missing values, drop those rows first."
            )
        if not _same_column(a, -1, b, -1) or _dropped_different_rows(a, b):
            raise InputError(
                f"{both} have different responses or rows: the values of {a.response!r} in one "
                f"are not those of {b.response!r} in the other. Fit both to the same response, "
                "on the same rows in the same order (and if streamed, with the same weights)."
                + " They may have left out different rows for missing values: drop those first."
                * bool(a.dropped_rows or b.dropped_rows)
            )


def _dropped_different_rows(a: Design, b: Design) -> bool:
    """Equal responses can hide this, where neighbouring rows tie."""
    if not (a.dropped_rows and b.dropped_rows and a.stored_rows and b.stored_rows):
        return False
    u, v = a.stored_rows.labels, b.stored_rows.labels
    return bool(u.dtype == v.dtype and not u.equals(v))


def _same_column(a: Design, i: int, b: Design, j: int) -> bool:
    """Whether two columns of [X y] hold the same values; without the rows, the same moments."""
    u: Any
    v: Any
    if a.stored_rows is not None and b.stored_rows is not None:
        u, v = (r.y if k < 0 else r.X[:, k] for r, k in ((a.stored_rows, i), (b.stored_rows, j)))
        # A file's text and the table it was written from can differ in the last digit.
        return bool(np.allclose(u, v, rtol=1e-14, atol=1e-12 * np.ptp(u)))
    if a.intercept and b.intercept:
        u, v = (d.reduction.lengths[k] / d.reduction.lengths[0] for d, k in ((a, i), (b, j)))
        if not np.isclose(a.reduction.means[i], b.reduction.means[j], rtol=1e-13, atol=1e-9 * u):
            return False
    else:
        u, v = (np.linalg.norm(d.reduction.shifted_by(0.0)[:, k]) for d, k in ((a, i), (b, j)))
    return bool(np.isclose(u, v, rtol=1e-7, atol=0))


class _Vague(NamedTuple):
    """The parts of a prior that put an arbitrary constant into the evidence."""

    columns: dict[str, list[int]]
    log_width: float
    proper_noise: bool


def _vague(model: Any) -> _Vague:
    proper_noise = model.noise_known or model.nu0 > 0
    if isinstance(model, GPrior | SpikeSlab):
        return _Vague({"flat": model.flat, "automatic": []}, 0.0, proper_noise)
    if isinstance(model, Curve):  # A curve has an evidence only under proper priors.
        return _Vague({"flat": [], "automatic": []}, 0.0, proper_noise)
    table = model.prior_table()
    columns = {
        kind: np.flatnonzero(table["prior"] == kind).tolist() for kind in ("flat", "automatic")
    }
    return _Vague(columns, np.log(table["prior_sd"].iloc[columns["automatic"]]).sum(), proper_noise)


def evidence_obstacle(fits: Mapping[str, Fit]) -> str | None:
    """Why Bayes factors among these fits would be meaningless or unknown; None if they are not."""
    for name, fit in fits.items():
        if fit.log_evidence is None:
            cause = (
                "Its sampler could not estimate it: enumerate, or lower the tolerance."
                if isinstance(fit.model, SpikeSlab)
                else "Give every parameter a prior, or two bounds."
            )
            return f"{name!r} has no log evidence. {cause}"
    vague = {name: _vague(fit.model) for name, fit in fits.items()}
    for first, second in combinations(fits, 2):
        if reason := _mismatch(fits[first].model, vague[first], fits[second].model, vague[second]):
            return f"{first!r} and {second!r} {reason}"
    return None


def _mismatch(one: Any, mine: _Vague, other: Any, theirs: _Vague) -> str | None:
    for kind in mine.columns:
        unshared = _unshared(one, mine.columns[kind], other, theirs.columns[kind])
        if unshared:
            shown = listing(list(map(repr, unshared)), 6)
            return (
                f"do not have {kind} priors on the same columns ({shown}), which makes the ratio "
                "of their evidences arbitrary. State priors for those, or use g-priors."
            )
    if abs(mine.log_width - theirs.log_width) > 1:
        return (
            "have automatic priors of different widths, which alone moves the log Bayes factor by "
            f"{abs(mine.log_width - theirs.log_width):.1f}. State priors for those coefficients."
        )
    if mine.proper_noise != theirs.proper_noise:
        return (
            "differ in that only one has a proper prior on sigma2, which makes the ratio of their "
            "evidences arbitrary. Give both the same nu0, or both a proper noise prior."
        )
    return None


def _unshared(one: Any, mine: list[int], other: Any, theirs: list[int]) -> list[str]:
    """The coefficients, of either model, whose columns the other list lacks.

    Columns are matched by their values: a change of units under one name shifts the evidence.
    """
    alone, left = [], list(theirs)
    for i in mine:
        twin = next((j for j in left if _same_column(one.design, i, other.design, j)), -1)
        if twin < 0:
            alone.append(one.coefficients[i])
        else:
            left.remove(twin)
    return list(dict.fromkeys([*alone, *(other.coefficients[j] for j in left)]))
