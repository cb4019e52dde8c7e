"""Packs: runs of `WIDTH` numbers that compiled code handles as one, in vector registers.

Arithmetic, comparisons and bit operations act on each number of a pack, and a plain number stands
for a pack of copies. So a formula is written once, as for scalars, and serves both. Left to itself
the compiler vectorises these loops at about a third of the speed.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from linzoo.analytic.arrays import WIDTH

__all__ = [
    "Pack",
    "as_bits",
    "as_floats",
    "choose",
    "gather",
    "load",
    "root",
    "spread",
    "store",
    "total",
]

type Pack = Any
"""A pack, or a plain number."""


class _PackType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Pack({dtype})")


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: _PackType) -> None:
        super().__init__(manager, pack, ir.VectorType(manager[pack.dtype].get_value_type(), WIDTH))


_FLOATS, _INTEGERS, _MASK = map(_PackType, (types.float64, types.int64, types.boolean))


def _shuffle(builder: Any, a: Any, b: Any, places: Any) -> Any:
    order = list(places)
    return builder.shuffle_vector(
        a, b, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    )


def _as_pack(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if given == wanted:
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    number = context.cast(builder, value, given, wanted.dtype)
    return _shuffle(
        builder, builder.insert_element(empty, number, ir.IntType(32)(0)), empty, [0] * WIDTH
    )


def _define(symbol: Any, pack: _PackType, result: _PackType, emit: Callable[..., Any]) -> None:
    """Give an operator its meaning on two packs, or on a pack and a number."""
    number = types.Number if pack is _FLOATS else types.Integer

    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda a, b: result if pack in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_pack(context, builder, *pair, pack) for pair in pairs))

    for operands in ((pack, pack), (pack, number), (number, pack)):
        lower_builtin(symbol, *operands)(lower)


for _symbol, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define(_symbol, _FLOATS, _FLOATS, getattr(ir.IRBuilder, _name))
for _symbol, _name in (
    (operator.add, "add"),
    (operator.sub, "sub"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.lshift, "shl"),
    (operator.rshift, "lshr"),
):
    _define(_symbol, _INTEGERS, _INTEGERS, getattr(ir.IRBuilder, _name))
_define(operator.lt, _FLOATS, _MASK, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define(operator.gt, _FLOATS, _MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.eq, _INTEGERS, _MASK, lambda builder, a, b: builder.icmp_signed("==", a, b))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, width: int) -> Any:
    """To ``width`` numbers at an index, or a tuple of indices, of a C-ordered array."""
    held = context.make_array(kind)(context, builder, array)
    if isinstance(index.type, ir.IntType):
        first = builder.gep(held.data, [index])
    else:
        first = cgutils.get_item_pointer(
            context, builder, kind, held, cgutils.unpack_tuple(builder, index)
        )
    return builder.bitcast(
        first, ir.VectorType(context.get_data_type(kind.dtype), width).as_pointer()
    )


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The pack that starts at ``array[index]``. Nothing checks that it ends inside the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, values[0], values[1], WIDTH), align=8)

    return (_PackType(array.dtype)(array, index), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, pack: Any) -> Any:
    """Write a pack, starting at ``array[index]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _as_pack(context, builder, values[2], pack, _PackType(array.dtype))
        builder.store(
            value, _pointer(context, builder, array, values[0], values[1], WIDTH), align=8
        )

    return (types.void(array, index, pack), emit) if array.layout == "C" else None


@intrinsic
def gather(typing: Any, array: Any, places: Any) -> Any:
    """The two numbers that start at each of these places in the flattened array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if places != _INTEGERS:
            pair = builder.load(_pointer(context, builder, array, values[0], values[1], 2), align=8)
            halves = [builder.extract_element(pair, ir.IntType(32)(i)) for i in (0, 1)]
            return context.make_tuple(builder, signature.return_type, halves)
        starts = (builder.extract_element(values[1], ir.IntType(32)(i)) for i in range(WIDTH))
        parts = [
            builder.load(_pointer(context, builder, array, values[0], s, 2), align=8)
            for s in starts
        ]
        while len(parts) > 1:
            both = range(2 * parts[0].type.count)
            parts = [
                _shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        halves = [_shuffle(builder, parts[0], parts[0], range(i, 2 * WIDTH, 2)) for i in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_FLOATS if places == _INTEGERS else types.float64, 2)(array, places), emit


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """A pack of copies of a float."""
    return _FLOATS(number), lambda context, builder, _, values: _as_pack(
        context, builder, values[0], number, _FLOATS
    )


@intrinsic
def choose(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """``yes if condition else no``, for floats."""
    if condition != _MASK:
        return types.float64(
            types.boolean, types.float64, types.float64
        ), lambda _, builder, __, values: builder.select(*values)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], (yes, no), strict=True)
        return builder.select(
            values[0], *(_as_pack(context, builder, *pair, _FLOATS) for pair in pairs)
        )

    return _FLOATS(condition, yes, no), emit


@intrinsic
def total(typing: Any, pack: Any) -> Any:
    """The sum of a pack's floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while (count := value.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            value = builder.fadd(*(_shuffle(builder, value, value, half) for half in halves))
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float64(_FLOATS), emit


def _reinterpret(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))


@intrinsic
def as_bits(typing: Any, x: Any) -> Any:
    """The integers that have the same bits as these floats."""
    return (_INTEGERS(x) if x == _FLOATS else types.int64(types.float64)), _reinterpret


@intrinsic
def as_floats(typing: Any, bits: Any) -> Any:
    """The inverse of `as_bits`."""
    return (_FLOATS(bits) if bits == _INTEGERS else types.float64(types.int64)), _reinterpret


@intrinsic
def root(typing: Any, pack: Any) -> Any:
    """The square roots of a pack's floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f64"), values
        )

    return _FLOATS(_FLOATS), emit
