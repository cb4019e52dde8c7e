"""Columns of a term that say nothing new, as when a combination of levels has no rows.

Which of a term's columns are redundant depends on the reference levels, but what the rest span does
not. A g-prior depends only on that span, so it can do without them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linzoo.analytic.arrays import Ints
from linzoo.analytic.rank import independent_columns, rank_tolerance
from linzoo.data.columns import listing
from linzoo.data.design import Design
from linzoo.data.encoder import Alias, TableEncoder
from linzoo.data.layout import group_terms
from linzoo.errors import DataWarning, warn

__all__ = ["without_aliases"]

_REASON = "in these rows it follows from the rest of its term and the lower-order terms"


def without_aliases(design: Design) -> Design:
    """The design less each column that its own term and that term's parents determine."""
    encoder, reduction = design.encoder, design.reduction
    if not isinstance(encoder, TableEncoder) or not encoder.bases:
        return design
    first, tolerance = int(design.intercept), rank_tolerance(reduction)
    body, aliases = reduction.factor[first:], {}
    # The geometric mean of the weights stands in for their scale.
    root_weight = np.sqrt(design.n * np.exp(reduction.log_weight / design.n))
    for term in sorted(design.terms, key=lambda term: len(term.parents)):
        factors = encoder.columns[term.columns[0] - first].term
        if not any(f in encoder.bases and encoder.bases[f].fields for f in factors):
            continue
        above = [j for name in term.parents for j in design.find_term(name).columns]
        columns = np.array([j for j in (*above, *term.columns) if j not in aliases])
        new = independent_columns(body[:, columns], reduction.lengths[columns], tolerance)
        redundant = columns[~new & np.isin(columns, term.columns)].tolist()
        if not redundant:
            continue
        for j, shares in zip(redundant, _shares(design, redundant, columns[new]), strict=True):
            size = float(reduction.lengths[j] / root_weight)
            aliases[j] = Alias(encoder.columns[j - first], shares, size)
    return _without(design, encoder, aliases) if aliases else design


def _shares(design: Design, redundant: list[int], others: Ints) -> Iterator[dict[str, float]]:
    """For each redundant column, the multiples of the others and of any intercept that make it."""
    reduction, names = design.reduction, [design.names[j] for j in (0, *others)]
    body, lengths = reduction.factor[int(reduction.intercept) :], reduction.lengths
    solved = np.linalg.lstsq(body[:, others] / lengths[others], body[:, redundant])[0]
    for column, scaled in zip(redundant, solved.T, strict=True):
        # Rounding error would otherwise make a share of 0 look like a small one.
        slopes = np.where(abs(scaled) > 1e-13 * lengths[column], scaled, 0) / lengths[others]
        parts = np.append(reduction.means[column], -slopes * reduction.means[others])
        constant = parts.sum() if abs(parts.sum()) > 1e-13 * abs(parts).sum() else 0
        pairs = zip(names, [constant, *slopes], strict=True)
        yield {name: float(share) for name, share in pairs if share}


def _without(design: Design, encoder: TableEncoder, aliases: dict[int, Alias]) -> Design:
    kept = [j for j in range(len(design.names)) if j not in aliases]
    names = [design.names[j] for j in aliases]
    note = f"Left out {listing(list(map(repr, names)))}: {_REASON}."
    warn(note, DataWarning)
    encoder = encoder.select(kept).checking([*encoder.aliased, *aliases.values()])
    return replace(
        design.with_columns(kept, group_terms(encoder.columns, design.intercept), encoder),
        notes=(*design.notes, note),
        dropped_columns=design.dropped_columns | dict.fromkeys(names, _REASON),
    )
