"""A curve f(beta, X) and its derivatives, from a graph or from a function that is opaque to us."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from linzoo.analytic.arrays import Floats
from linzoo.analytic.symbolic import KINKED, Node, Tape, gradient
from linzoo.errors import InputError

__all__ = ["CurveFunction", "GraphFunction", "OpaqueFunction"]

_STEP = np.finfo(float).eps ** (1 / 3)  # Balances a central difference's two errors.
_BATCH_CELLS = 20_000  # Below this, NumPy's cost per call outweighs its cost per number.


class CurveFunction(ABC):
    """``parameters`` name the entries of beta, and ``columns`` those of each row of X.

    Where the curve is undefined its value is NaN or infinite, without a warning.
    """

    parameters: tuple[str, ...]
    columns: tuple[str, ...]
    exact: bool
    """Whether the derivatives are exact."""
    smooth: bool
    """Whether they are known to be continuous in the parameters."""

    @abstractmethod
    def value(self, beta: Floats, X: Floats) -> Floats:
        """(rows,)"""

    def values(self, draws: Floats, X: Floats) -> Floats:
        """(rows, draws) The value for each row of ``draws``."""
        return np.column_stack([self.value(beta, X) for beta in draws])

    def jacobian(self, beta: Floats, X: Floats) -> Floats:
        """(rows, parameters)"""
        return np.column_stack([self._difference(beta, X, j) for j in range(len(beta))])

    def summed_slopes(self, draws: Floats, X: Floats, weights: Floats) -> Floats:
        """(draws, parameters) ``weights @ jacobian``, for each row of ``draws``."""
        return np.reshape([weights @ self.jacobian(beta, X) for beta in draws], draws.shape)

    def is_linear(self, names: Collection[str]) -> bool:
        """Whether the curve is known to be linear in these parameters, jointly."""
        return False

    def require_row_by_row(self, beta: Floats, X: Floats) -> None:
        """Raise if a row's value depends on the rows that come with it."""
        whole = self.value(beta, X)
        slack = 1e-3 * np.ptp(whole) + 1e-9 * abs(whole).max()  # Room for a solver's tolerance.
        # Stacked replicates give both halves the same range and mean, so single rows go too.
        singly = np.array([[0], [len(X) // 2], [len(X) - 1], [whole.argmin()], [whole.argmax()]])
        for part in (*np.array_split(np.arange(len(X)), 2), *singly):
            try:
                alike = np.allclose(self.value(beta, X[part]), whole[part], rtol=0, atol=slack)
            except (ValueError, IndexError):
                alike = False
            if not alike:
                raise InputError(
                    "The function's value in a row depends on the other rows, so it would be "
                    "another curve in prediction. Write numbers for t[0], t.mean() and the like, "
                    "integrate from a fixed start, and take every column as an argument."
                )

    def _step(self, beta: Floats, X: Floats, j: int) -> float:
        return _STEP * (abs(beta[j]) or 1.0)

    def _difference(self, beta: Floats, X: Floats, j: int) -> Floats:
        """A central difference, or a one-sided one at the edge of the curve's domain."""
        step = np.zeros(len(beta))
        step[j] = beta[j] + self._step(beta, X, j) - beta[j]
        above, below = self.value(beta + step, X), self.value(beta - step, X)
        with np.errstate(all="ignore"):
            change = (above - below) / 2
            if not np.isfinite(change).all():
                here = self.value(beta, X)
                one_sided = np.where(np.isfinite(above), above - here, here - below)
                change = np.where(np.isfinite(change), change, one_sided)
            return change / step[j]


class GraphFunction(CurveFunction):
    """A curve whose arithmetic is known, so that PyMC can run its ``tape`` too."""

    exact = True

    def __init__(self, graph: Node, parameters: Sequence[str], columns: Sequence[str]) -> None:
        self.parameters, self.columns = tuple(parameters), tuple(columns)
        inputs, slopes = [*parameters, *columns], gradient(graph, parameters)
        self.tape, self._slopes = Tape([graph], inputs), Tape(slopes, inputs)
        self._slope_inputs = {name: s.inputs for name, s in zip(parameters, slopes, strict=True)}
        varying = set(range(len(parameters)))
        self.smooth = True
        for slot, operation, places in self.tape.steps:
            if not varying.isdisjoint(places):
                varying.add(slot)
                self.smooth &= operation not in KINKED

    @np.errstate(all="ignore")
    def value(self, beta: Floats, X: Floats) -> Floats:
        result = self.tape.run([*beta, *X.T])[0]
        return result if result.ndim else np.full(len(X), result)

    @np.errstate(all="ignore")
    def values(self, draws: Floats, X: Floats) -> Floats:
        result = self.tape.run([*draws.T, *X.T[..., None]])[0]
        return np.array(np.broadcast_to(result, (len(X), len(draws))))

    @np.errstate(all="ignore")
    def chain_rule(self, beta: Floats, X: Floats) -> Floats:
        """The Jacobian as the rules give it: NaN where they multiply zero by infinity."""
        J = np.empty((len(X), len(beta)), order="F")
        for j, column in enumerate(self._slopes.run([*beta, *X.T])):
            J[:, j] = column
        return J

    def jacobian(self, beta: Floats, X: Floats) -> Floats:
        J = self.chain_rule(beta, X)
        # (t / tau)**b is flat in tau at t = 0, which a difference sees and the rules do not.
        if np.count_nonzero(finite := np.isfinite(J)) < J.size:
            for j in np.flatnonzero(~finite.all(axis=0)):
                J[~finite[:, j], j] = self._difference(beta, X[~finite[:, j]], int(j))
        return J

    @np.errstate(all="ignore")
    def summed_slopes(self, draws: Floats, X: Floats, weights: Floats) -> Floats:
        if len(draws) * len(X) <= _BATCH_CELLS:
            slopes = np.empty((len(self.parameters), len(draws), len(X)))
            for j, slope in enumerate(self._slopes.run([*draws.T[..., None], *X.T])):
                slopes[j] = slope
            if np.isfinite(sums := slopes @ weights).all():
                return sums.T
        return super().summed_slopes(draws, X, weights)

    def is_linear(self, names: Collection[str]) -> bool:
        return all(self._slope_inputs[name].isdisjoint(names) for name in names)


class OpaqueFunction(CurveFunction):
    """A Python function of keyword arguments, differentiated numerically."""

    exact = smooth = False

    def __init__(
        self, function: Callable[..., Any], parameters: Sequence[str], columns: Sequence[str]
    ) -> None:
        self.function, self.parameters, self.columns = function, tuple(parameters), tuple(columns)

    @np.errstate(all="ignore")
    def value(self, beta: Floats, X: Floats) -> Floats:
        arguments = dict(zip(self.parameters + self.columns, [*beta, *X.T.copy()], strict=True))
        try:
            result = np.asarray(self.function(**arguments))
        except TypeError as error:
            raise InputError(
                f"The function must take each column as an array, so use np.exp and not math.exp; "
                f"it raised: {error}"
            ) from error
        if result.dtype.kind not in "fiub" or result.shape not in ((), (len(X),)):
            raise InputError(
                f"The function must return a real number for each of the {len(X)} rows, not "
                f"{result.dtype} values of shape {result.shape}."
            )
        return np.broadcast_to(result, len(X)).astype(float)

    @np.errstate(all="ignore")
    def _step(self, beta: Floats, X: Floats, j: int) -> float:
        """One that moves the curve by a set small share of its range.

        A parameter's size is no guide: a peak may be narrow and far from zero, or an offset tiny.
        """
        step, here = super()._step(beta, X, j), self.value(beta, X)
        defined, least = np.isfinite(here), 4 * np.spacing(abs(beta[j]))
        if not here[defined].any():
            return step
        wanted = max(_STEP * np.ptp(here[defined]), _STEP**2 * abs(here[defined]).max())
        for _ in range(6):
            moved = self.value(beta + step * (np.arange(len(beta)) == j), X)
            change = abs(moved - here)[defined].max()
            if not np.isfinite(change) or wanted / 10 < change < wanted * 10:
                break
            step = max(step * min(wanted / change, 1e3), least)
        return float(step)
