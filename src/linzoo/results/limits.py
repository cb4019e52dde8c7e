"""Sizes past which a request is refused before any memory is allocated."""

from linzoo.errors import InputError

__all__ = ["MAX_CELLS", "MAX_DECLARED", "MAX_JOINT", "require_cells", "require_declarable"]

MAX_CELLS = 500_000_000
"""The most numbers in one array of draws: 4 GB."""

MAX_DECLARED = 2_000
"""The most coefficients in a PyMC model or a whole ArviZ tree, both of which are dense."""

MAX_JOINT = 5_000
"""The most coefficients in a model without selection, whose covariance is dense."""


def require_cells(draws: int, each: int, what: str, remedy: str) -> None:
    """Raise if ``draws`` of ``each`` numbers are too many."""
    if draws * each > MAX_CELLS:
        raise InputError(
            f"{draws:,} draws of {each:,} {what} are more than the limit of {MAX_CELLS:,} "
            f"numbers. {remedy}"
        )


def require_declarable(coefficients: int, what: str) -> None:
    """Raise if there are too many coefficients for ``what``."""
    if coefficients > MAX_DECLARED:
        raise InputError(
            f"{what} takes at most {MAX_DECLARED:,} coefficients, and there are {coefficients:,}. "
            "For ArviZ, choose some with fit.to_idata(terms=[...])."
        )
