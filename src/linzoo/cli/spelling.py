"""The library's messages name Python options; on the command line they should name flags."""

__all__ = ["as_flags", "flags_of"]

import re
import shlex
from collections.abc import Mapping
from typing import Any

# Quoted text and calls match first, so that the user's names and formulas stay as they are.
_OPTION = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|`[^`]*`|\w\([^()]*\)"""
    r"|(?<![\w-])(?P<name>\w+)=(?:'(?P<text>[^']*)'|(?P<number>\d+(?:\.\d+)?)|True)?(?![\w{\[=])"
)


def flags_of(group: Any) -> dict[str, str]:
    """The flag that sets each option, in any of a Click group's commands."""
    every = (parameter for command in group.commands.values() for parameter in command.params)
    return {each.name: each.opts[0] for each in every if each.opts[0].startswith("--")}


def as_flags(message: str, flags: Mapping[str, str]) -> str:
    """With ``nu0=1`` as ``--nu0 1``, and ``method='gibbs'`` as ``--method gibbs``."""

    def respell(match: re.Match[str]) -> str:
        if match["name"] not in flags:
            return match[0]
        flag, value = flags[match["name"]], match["text"] or match["number"]
        return flag if value is None else f"{flag} {shlex.quote(value)}"

    return _OPTION.sub(respell, message)
