"""Column names inside formula text, hidden from parsers that would mangle them."""

import keyword
import re

__all__ = ["DOT", "left_side", "mask", "quote", "unmask"]

DOT = "_every_column_"
"""Stands for the formula's ``.`` in masked text."""

_PIECES = re.compile(
    r"""(?P<string>"[^"]*"|'[^']*')|`(?P<quoted>[^`]+)`|(?P<word>[\w.]+)|(?P<caret>\^)"""
)
_PLACEHOLDER = re.compile(r"""("[^"]*"|'[^']*')|\b_q\d+_\b""")


def mask(text: str) -> tuple[str, dict[str, str]]:
    """The text with placeholders for awkward names, and the name that each stands for.

    Python's parser would fold letters such as the micro sign into others, and read ``^`` as
    exclusive or, where statisticians mean a power.
    """
    placeholders: dict[str, str] = {}

    def replace(match: re.Match[str]) -> str:
        word = match["word"]
        if match["caret"]:
            return "**"
        if word == ".":
            return DOT
        if match["string"] or (
            word and word.isascii() and not _PLACEHOLDER.search(word) and DOT not in word
        ):
            return match[0]
        return placeholders.setdefault(word or match["quoted"], f"_q{len(placeholders)}_")

    masked = _PIECES.sub(replace, text)
    return masked, {placeholder: name for name, placeholder in placeholders.items()}


def unmask(masked: str, names: dict[str, str]) -> str:
    """Masked text as the user would write it."""
    restored = _PLACEHOLDER.sub(lambda match: match[1] or quote(names[match[0]]), masked)
    return restored.replace(DOT, ".")


def left_side(formula: str) -> str:
    masked, names = mask(formula)
    return unmask(masked.partition("~")[0].strip(), names)


def quote(name: str) -> str:
    """A column's name as it is written in a formula."""
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
