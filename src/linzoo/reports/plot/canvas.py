"""What the figures share: colours, sizes, and labels that stay plain text."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "BLUE",
    "GREY",
    "ORANGE",
    "PALETTE",
    "WIDTH",
    "axes",
    "label_axes",
    "legend",
    "named_rows",
    "plain",
    "short",
]

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""

BLUE, ORANGE, GREY = PALETTE[0], PALETTE[1], "#666666"

WIDTH = 5.0
"""In inches. Text at this width can still be read on a phone."""


def short(name: object, most: int = 26) -> str:
    """A name on one line. A long one loses its middle, since names often differ at the end."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def plain(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    from matplotlib import rcParams

    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def axes(ax: "Axes | None", height: float = 3.4, width: float = WIDTH) -> "Axes":
    """The caller's axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_axes(ax: "Axes", x: str, y: str | None = None) -> None:
    """Name the axes, on as many lines as that takes."""
    room = 54 - max((len(tick.get_text()) for tick in ax.get_yticklabels()), default=0)
    ax.set_xlabel(plain("\n".join(textwrap.fill(line, max(room, 26)) for line in x.splitlines())))
    if y is not None:
        ax.set_ylabel(plain(textwrap.fill(y, 36)))


def legend(ax: "Axes", entries: dict[str, Any], columns: int = 2) -> None:
    """A legend of labelled artists, above the axes so that it hides nothing."""
    ax.legend(
        entries.values(),
        map(plain, entries),
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
        borderaxespad=0.2,
    )


def named_rows(ax: "Axes | None", names: Sequence[str], total: int, pitch: float = 0.22) -> "Axes":
    """Axes with a row for each name, from the top down, which say if they show only some."""
    ax = axes(ax, height=1.3 + pitch * max(len(names), 3))
    ax.set_yticks(range(len(names)), [plain(short(name)) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    if len(names) < total:
        ax.set_ylabel(f"{len(names)} of {total:,}")
    return ax
