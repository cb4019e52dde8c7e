"""Elementwise arithmetic as a graph, which can be evaluated and differentiated exactly."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import special

__all__ = ["FUNCTIONS", "KINKED", "Node", "Tape", "as_node", "gradient"]

type Partials = Callable[..., tuple[Any, ...]]
"""From a function's value and then its arguments, to its derivative in each argument."""

_RULES: dict[Any, Partials] = {
    np.add: lambda f, u, v: (1, 1),
    np.subtract: lambda f, u, v: (1, -1),
    np.multiply: lambda f, u, v: (v, u),
    np.divide: lambda f, u, v: (1 / v, -f / v),
    np.power: lambda f, u, v: (v * u ** (v - 1), special.xlogy(f, u)),
    np.negative: lambda f, u: (-1,),
    np.square: lambda f, u: (2 * u,),
    np.sqrt: lambda f, u: (0.5 / f,),
    np.exp: lambda f, u: (f,),
    np.expm1: lambda f, u: (np.exp(u),),
    np.log: lambda f, u: (1 / u,),
    np.log1p: lambda f, u: (1 / (1 + u),),
    np.log2: lambda f, u: (1 / np.log(2) / u,),
    np.log10: lambda f, u: (1 / np.log(10) / u,),
    np.sin: lambda f, u: (np.cos(u),),
    np.cos: lambda f, u: (-np.sin(u),),
    np.tan: lambda f, u: (1 + f * f,),
    np.arcsin: lambda f, u: ((1 - u * u) ** -0.5,),
    np.arccos: lambda f, u: (-((1 - u * u) ** -0.5),),
    np.arctan: lambda f, u: (1 / (1 + u * u),),
    np.arctan2: lambda f, u, v: (v / (u * u + v * v), -u / (u * u + v * v)),
    np.sinh: lambda f, u: (np.cosh(u),),
    np.cosh: lambda f, u: (np.sinh(u),),
    np.tanh: lambda f, u: (np.cosh(u) ** -2,),
    np.arcsinh: lambda f, u: (1 / np.cosh(f),),
    np.arccosh: lambda f, u: (1 / np.sinh(f),),
    np.arctanh: lambda f, u: (1 / (1 - u * u),),
    special.erf: lambda f, u: (2 / np.sqrt(np.pi) * np.exp(-u * u),),
    special.erfc: lambda f, u: (-2 / np.sqrt(np.pi) * np.exp(-u * u),),
    special.expit: lambda f, u: (f * special.expit(-u),),
    special.xlogy: lambda f, u, v: (np.log(v), u / v),
    np.absolute: lambda f, u: (np.sign(u),),
    np.sign: lambda f, u: (0,),
    np.heaviside: lambda f, u, v: (0, 0),
    np.maximum: lambda f, u, v: (u >= v, u < v),
    np.minimum: lambda f, u, v: (u <= v, u > v),
    np.where: lambda f, c, u, v: (0, c != 0, c == 0),
}

# A comparison is 0 or 1 as a float, since NumPy's booleans do not add or negate as numbers.
_REWRITES: dict[Any, Callable[..., Any]] = {
    np.positive: lambda u: u,
    np.greater: lambda u, v: np.heaviside(u - v, 0),
    np.greater_equal: lambda u, v: np.heaviside(u - v, 1),
    np.less: lambda u, v: np.heaviside(v - u, 0),
    np.less_equal: lambda u, v: np.heaviside(v - u, 1),
    np.not_equal: lambda u, v: abs(np.sign(u - v)),
    np.equal: lambda u, v: 1 - abs(np.sign(u - v)),
}

FUNCTIONS: dict[str, Any] = {function.__name__: function for function in _RULES}
"""Every operation that a graph may hold, by its name in NumPy or SciPy."""

KINKED = frozenset({"absolute", "sign", "heaviside", "maximum", "minimum", "where"})
"""The operations whose derivative jumps."""


class Node(NDArrayOperatorsMixin):
    """An ``operation`` on ``operands``; or with none, a ``leaf``: an input's name, or a number.

    Python's operators and NumPy's functions on nodes make more nodes, so calling an ordinary
    function on them records what it computes. Anything unknown raises TypeError.
    """

    def __init__(
        self, operation: str = "", operands: Sequence["Node"] = (), leaf: str | float | None = None
    ) -> None:
        self.operation, self.operands, self.leaf = operation, operands, leaf
        self.inputs: frozenset[str] = frozenset([leaf] if isinstance(leaf, str) else []).union(
            *(operand.inputs for operand in operands)
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        return _apply(ufunc, operands) if method == "__call__" and not options else NotImplemented

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        known = function is np.where and len(operands) == 3
        return _apply(function, operands) if known else NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("A node has no value to branch on.")


def as_node(value: Any) -> Node:
    """A node, or a single number as one."""
    if isinstance(value, Node):
        return value
    if not isinstance(value, int | float | np.number):
        raise TypeError("Only single numbers can enter a graph.")
    return Node(leaf=float(value))


def _apply(function: Any, values: Sequence[Any]) -> Any:
    if function in _REWRITES:
        return _REWRITES[function](*values)
    if function not in _RULES:
        return NotImplemented
    operands = [as_node(value) for value in values]
    leaves = [operand.leaf for operand in operands]
    if all(isinstance(leaf, float) for leaf in leaves):
        with np.errstate(all="ignore"):
            return Node(leaf=float(function(*leaves)))
    if function in (np.multiply, np.power) and leaves[1] == 1:
        return operands[0]
    if function is np.multiply and leaves[0] == 1:
        return operands[1]
    return Node(function.__name__, operands)


def gradient(root: Node, names: Sequence[str]) -> list[Node]:
    """The derivative in each named input, by the chain rule."""
    known: dict[int, dict[str, Node]] = {}

    def slopes(node: Node) -> dict[str, Node]:
        if node.inputs.isdisjoint(names):
            return {}
        if isinstance(node.leaf, str):
            return {node.leaf: as_node(1)}
        if id(node) not in known:
            total = known[id(node)] = {}
            partials = _RULES[FUNCTIONS[node.operation]](node, *node.operands)
            for operand, partial in zip(node.operands, partials, strict=True):
                for name, slope in slopes(operand).items():
                    term = partial * slope
                    total[name] = total[name] + term if name in total else term
        return known[id(node)]

    return [slopes(root).get(name, as_node(0)) for name in names]


class Tape:
    """Graphs as a list of steps, in which each distinct piece is computed once."""

    def __init__(self, outputs: Sequence[Node], inputs: Sequence[str]) -> None:
        self.steps: list[tuple[int, str, tuple[int, ...]]] = []
        self._slots: dict[Any, int] = {name: slot for slot, name in enumerate(inputs)}
        seen: dict[int, int] = {}
        self._outputs = [self._record(node, seen) for node in outputs]
        self._constants = [np.float64(k) if isinstance(k, float) else None for k in self._slots]

    def _record(self, node: Node, seen: dict[int, int]) -> int:
        if id(node) not in seen:
            places = tuple([self._record(operand, seen) for operand in node.operands])
            key = (node.operation, places) if places else node.leaf
            if places and key not in self._slots:
                self.steps.append((len(self._slots), node.operation, places))
            seen[id(node)] = self._slots.setdefault(key, len(self._slots))
        return seen[id(node)]

    def run(self, inputs: Sequence[Any], functions: Mapping[str, Any] = FUNCTIONS) -> list[Any]:
        """The outputs. With other ``functions``, the inputs may be another library's tensors."""
        values = [*inputs, *self._constants[len(inputs) :]]
        for slot, operation, places in self.steps:
            values[slot] = functions[operation](*map(values.__getitem__, places))
        return [values[slot] for slot in self._outputs]
