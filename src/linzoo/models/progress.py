"""A progress bar for long fits."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from linzoo.analytic.parallel import Progress

__all__ = ["progress_bar"]


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar on standard error. It appears only on a terminal, and only after a second."""
    start = time.monotonic()
    with ExitStack() as stack:

        @cache
        def shown() -> Progress:
            from rich import console, progress

            bar = stack.enter_context(
                progress.Progress(console=console.Console(stderr=True), transient=True)
            )
            task = bar.add_task(label, total=1)
            return lambda share: bar.update(task, completed=share)

        def update(share: float) -> None:
            if time.monotonic() - start > 1 and sys.stderr is not None and sys.stderr.isatty():
                shown()(share)

        yield update
