"""A template and its contents, as one self-contained HTML file."""

import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from linzoo.reports.findings import count
from linzoo.results import Fit, SelectionFit
from linzoo.results.printing import readable
from linzoo.workflow.files import atomic_write

__all__ = ["write_page"]

_PACKAGES = ("linzoo", "numpy", "scipy", "numba", "pandas", "pymc", "nutpie", "arviz", "matplotlib")


def write_page(template: str, contents: dict[str, Any], path: str | os.PathLike[str]) -> Path:
    """Everything in ``contents`` is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"readable": readable, "count": count, "settings": _settings}
    versions = {"Python": platform.python_version()} | {n: metadata.version(n) for n in _PACKAGES}
    page = environment.get_template(template).render(contents, versions=versions)
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _settings(fit: Fit) -> str:
    """What fitting needs to give the same result again."""
    size = f"{fit.chains} \N{MULTIPLICATION SIGN} {count(fit.draws, 'draw')}"
    text = f"Seed {fit.seed}, with the method “{fit.method}” and {size}."
    if isinstance(fit, SelectionFit) and fit.method == "gibbs":
        moves = "left at its default" if fit.max_moves is None else f"{fit.max_moves:,}"
        text += f" The tolerance was {fit.tolerance:g}, and max_moves was {moves}."
    return text
