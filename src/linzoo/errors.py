"""The one exception and the warnings that linzoo raises."""

import difflib
import os
import warnings
from collections.abc import Iterable

__all__ = [
    "ConvergenceWarning",
    "DataWarning",
    "InputError",
    "LinzooWarning",
    "PriorWarning",
    "suggest",
    "warn",
]


class InputError(ValueError):
    """Something the user can mend. The message names the culprit and the remedy."""


class LinzooWarning(UserWarning):
    """Base class of every linzoo warning."""


class DataWarning(LinzooWarning):
    """Rows or columns were left out, or the data look other than intended."""


class PriorWarning(LinzooWarning):
    """The prior, rather than the data, decides part of the result."""


class ConvergenceWarning(LinzooWarning):
    """A sampler has not converged, or has not reached its tolerance."""


def warn(message: str, category: type[LinzooWarning]) -> None:
    """Warn, pointing at the user's line rather than at ours."""
    warnings.warn(message, category, skip_file_prefixes=(os.path.dirname(__file__),))


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known name nearest to a misspelt one, or else a few of them."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    shown = ", ".join(map(repr, list(by_folded.values())[:12]))
    return f"Choose from {shown}{', ...' if len(by_folded) > 12 else '.'}" if shown else ""
