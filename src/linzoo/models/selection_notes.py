"""What a selection fit has to tell its reader."""

from collections.abc import Sequence

import numpy as np

from linzoo.analytic.arrays import Bools
from linzoo.analytic.model_average import ModelAverage, term_lists
from linzoo.analytic.rank import independent_columns
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR
from linzoo.analytic.subsets import Selection
from linzoo.errors import DataWarning, InputError, PriorWarning, warn
from linzoo.models.g_prior import distortion
from linzoo.models.linear import PERFECT_FIT

__all__ = [
    "best_model_notes",
    "cap_notes",
    "collinearity_notes",
    "overlap_notes",
    "sampling_problems",
]


def sampling_problems(average: ModelAverage, terms: Sequence[str], tolerance: float) -> list[str]:
    """How the sampler fell short of its tolerance, if it did."""
    if average.mcse.max(initial=0) > tolerance:
        return [
            f"After {average.weighed:,} moves the inclusion probability of "
            f"{terms[int(average.mcse.argmax())]!r} has a Monte Carlo error of "
            f"{average.mcse.max():.3g}, above the tolerance of {tolerance:g}. Raise max_moves, or "
            "accept that error."
        ]
    if average.size_mcse > tolerance:
        return [
            f"After {average.weighed:,} moves the chains disagree on the number of terms, so the "
            "posterior may have modes of different size. Raise max_moves, or use a model prior or "
            "max_size that favours smaller models."
        ]
    return []


def best_model_notes(selection: Selection, average: ModelAverage) -> list[str]:
    """Whether the best model fits too closely for a fixed g, or for rounding error."""
    best = next(selection.refit(term_lists(average.best[:1])))
    k, unexplained = selection.always + best.columns.shape[1], float(best.unexplained[0])
    perfect = [PERFECT_FIT] if unexplained <= UNEXPLAINED_FLOOR else []
    return distortion(selection.shrinkage, k, unexplained) + perfect


def collinearity_notes(selection: Selection, names: Sequence[str]) -> list[str]:
    """The first column that others determine nearly but not exactly, among a modest number."""
    if len(selection.space) > 100:
        return []
    close = (selection.pivots > selection.tolerance) & (selection.pivots < 1e-6)
    return [
        f"{names[j]!r} is very nearly collinear with other columns. Models with them all have "
        "huge, cancelling coefficients, which can swamp the means and sds. If they differ only by "
        "rounding, leave one out."
        for j in selection.columns[close][:1].tolist()
    ]


def overlap_notes(selection: Selection, terms: Sequence[str]) -> list[str]:
    """Terms that others determine in part, which bars them from a model although they add to it.

    Where the others are in every model, that would pass for evidence against the term.
    """
    space, rows = selection.space, len(selection.response)

    def in_part(new: Bools) -> bool:
        return bool(new.any() and not new.all())

    def independent(columns: slice) -> Bools:
        block, lengths = selection.vectors[columns].T, selection.lengths[columns]
        return independent_columns(block, lengths, selection.tolerance)

    possible = (space.widths > 1) & (space.widths <= space.max_columns)
    spans = {terms[t]: slice(*space.starts[t : t + 2]) for t in np.flatnonzero(possible).tolist()}
    remedy = "If one factor is nested in another, write that as outer/inner; or merge them."
    for name, span in spans.items() if len(selection.head.columns) > 1 else ():
        if in_part(independent(span)):
            raise InputError(
                f"The terms in always= and controls= determine part of {name!r}, so no model "
                f"could have it. {remedy}"
            )
    # With about as many columns as rows, the last ones are dependent as a matter of course.
    if not spans or len(space) > 100 or space.starts[-1] >= rows:
        return []
    new = independent(slice(None))
    notes = [
        f"Terms before {name!r} determine part of it, so no model has them together. {remedy}"
        for name, span in spans.items()
        if in_part(new[span])
    ]
    for note in notes[:1]:
        warn(note, DataWarning)
    return notes


def cap_notes(selection: Selection, average: ModelAverage, chosen_by_user: bool) -> list[str]:
    """Whether the posterior presses against the cap on size; a warning if the cap was ours."""
    space = selection.space
    if space.max_columns == space.starts[-1]:
        return []
    at_cap = np.mean(average.drawn @ space.widths + space.widths.min() > space.max_columns)
    if at_cap <= 0.1:
        return []
    note = (
        f"{at_cap:.0%} of the posterior is at the cap of {space.max_columns} selected columns, so "
        "the cap shapes the result. Try another max_size."
    )
    if not chosen_by_user:
        warn(note, PriorWarning)
    return [note]
