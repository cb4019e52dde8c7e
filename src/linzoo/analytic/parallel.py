"""Run independent tasks on local threads or on the user's executor, with results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

__all__ = ["Progress", "Workers", "no_progress", "single_blas_thread", "workers"]

type Progress = Callable[[float], None]
"""Told the share of the work that is done."""


def no_progress(share: float) -> None:
    """Ignore progress."""


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """A context, or decorator, in which BLAS adds up in one order whatever the number of cores."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


def _apply[T, R](function: Callable[[Any, T], R], problem: object, task: T) -> R:
    with single_blas_thread():  # Another process has its own setting.
        return function(problem, task)


class Workers:
    """Applies functions to one shared ``problem`` and many tasks."""

    def __init__(self, executor: Any, problem: object, window: int) -> None:
        self._executor, self._window = executor, window
        # A Dask client can keep the problem on its workers instead of sending it with every task.
        is_dask = hasattr(executor, "scatter")
        self._problem = (
            executor.scatter([problem], broadcast=True, hash=False)[0] if is_dask else problem
        )
        self._options = {"pure": False} if is_dask else {}

    def map[T, R](self, function: Callable[[Any, T], R], tasks: Iterable[T]) -> Iterator[R]:
        """``function(problem, task)`` for each task. Few are queued, so Ctrl-C stops it soon."""
        pending: deque[Any] = deque()
        try:
            for task in tasks:
                pending.append(
                    self._executor.submit(_apply, function, self._problem, task, **self._options)
                )
                if len(pending) >= self._window:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def workers(executor: Any, problem: object) -> Iterator[Workers]:
    """Workers on ``executor``, or else a thread for each core that this process may use."""
    with single_blas_thread():
        if executor is not None:
            yield Workers(executor, problem, 256)
            return
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with ThreadPoolExecutor(cores) as pool:
            yield Workers(pool, problem, 8 * (cores or 1))
