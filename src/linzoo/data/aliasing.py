"""Columns of a term that say nothing new, as when a combination of levels has no rows.

Which of a term's columns are redundant depends on the reference levels, but what the rest span does
not. A g-prior depends only on that span, so it can do without them.
"""

from dataclasses import replace

import numpy as np

from linzoo.analytic.rank import independent_columns, rank_tolerance
from linzoo.analytic.reduction import Reduction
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
    for term in sorted(design.terms, key=lambda term: len(term.parents)):
        factors = encoder.columns[term.columns[0] - first].term
        if not any(f in encoder.bases and encoder.bases[f].fields for f in factors):
            continue
        above = [j for name in term.parents for j in design.find_term(name).columns]
        columns = np.array([j for j in (*above, *term.columns) if j not in aliases])
        new = independent_columns(body[:, columns], reduction.lengths[columns], tolerance)
        for j in columns[~new & np.isin(columns, term.columns)].tolist():
            shares = {design.names[i]: s for i, s in _shares(reduction, j, columns[new].tolist())}
            # The geometric mean of the weights stands in for their scale.
            size = reduction.lengths[j] / np.sqrt(
                design.n * np.exp(reduction.log_weight / design.n)
            )
            aliases[j] = Alias(encoder.columns[j - first], shares, float(size))
    return _without(design, encoder, aliases) if aliases else design


def _shares(reduction: Reduction, column: int, others: list[int]) -> list[tuple[int, float]]:
    """The multiples of other columns, and of any intercept, that add up to this one."""
    body, lengths = reduction.factor[int(reduction.intercept) :], reduction.lengths
    scaled = np.linalg.lstsq(body[:, others] / lengths[others], body[:, column])[0]
    # Rounding error would otherwise make a share of 0 look like a small one.
    slopes = np.where(abs(scaled) > 1e-13 * lengths[column], scaled, 0) / lengths[others]
    parts = np.append(reduction.means[column], -slopes * reduction.means[others])
    constant = parts.sum() if abs(parts.sum()) > 1e-13 * abs(parts).sum() else 0
    pairs = zip([0, *others], [constant, *slopes], strict=True)
    return [(j, float(share)) for j, share in pairs if share]


def _without(design: Design, encoder: TableEncoder, aliases: dict[int, Alias]) -> Design:
    kept = [j for j in range(len(design.names)) if j not in aliases]
    names = [design.names[j] for j in aliases]
    note = f"Left out {listing(list(map(repr, names)))}: {_REASON}."
    warn(note, DataWarning)
    encoder = encoder.select(kept).checking([*encoder.aliased, *aliases.values()])
    rows = design.stored_rows
    return replace(
        design,
        names=tuple(design.names[j] for j in kept),
        terms=group_terms(encoder.columns, design.intercept),
        reduction=design.reduction.select(kept),
        stored_rows=rows and rows._replace(X=np.asfortranarray(rows.X[:, kept])),
        encoder=encoder,
        notes=(*design.notes, note),
        dropped_columns=design.dropped_columns | dict.fromkeys(names, _REASON),
    )
