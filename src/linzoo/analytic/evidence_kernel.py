"""Compiled look-ups in an `EvidenceTable`, shared by enumeration and the model sampler.

The exponential is written out because the C library's works on one number at a time, and weighing
models is most of the cost of both engines. It is good to about 1e-14.
"""

import math
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial

from linzoo.analytic.evidence_table import EvidenceTable
from linzoo.analytic.packs import Pack, as_bits, as_floats, choose, gather, root

__all__ = ["exponential", "kernel", "log_evidence", "look_up", "misfit", "raised", "step"]

_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a kernel that Python calls, and cache it on disk.

    numba notices changes only to a kernel's own file, so the name carries a digest of the others.
    """
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("analytic/*.py"), *package.glob("samplers/*.py")])
    digest = zlib.crc32(b"".join(source.read_bytes() for source in sources))
    function.__qualname__ += f"_{digest:x}"
    return njit(cache=True, nogil=True, **_OPTIONS | {"_nrt": True})(function)


step = njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
"""The decorator of a part of a kernel. It allocates nothing, so needs no reference counts."""


_LN2 = math.log(2)
# The series for 2^r, cut down to the nearly best polynomial of degree 9 for |r| <= 1/2.
_SERIES = Polynomial([_LN2**i / math.factorial(i) for i in range(15)])
_SHORT = _SERIES.convert(kind=Chebyshev, domain=[-0.5, 0.5]).truncate(10)
_EXP2 = tuple(_SHORT.convert(kind=Polynomial).coef.tolist())
_INTEGERS = 2.0**52  # From here on, a float's low bits are its value as an integer.
_ONE = int(np.float64(1).view(np.int64))
_FRACTION = (1 << 52) - 1


@step
def exponential(x: Pack) -> Pack:
    """exp(x), but 0 below e^-690 and never above e^690, so that sums stay finite."""
    y = choose(x < 690.0, x, 690.0) * (1 / _LN2)
    rounded = y + 1.5 * _INTEGERS
    r, c = y - (rounded - 1.5 * _INTEGERS), _EXP2
    high = c[5] + r * (c[6] + r * (c[7] + r * (c[8] + r * c[9])))
    power = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * high))))
    return choose(x > -690.0, as_floats(as_bits(power) + (as_bits(rounded) << 52)), 0.0)


@step
def misfit(table: EvidenceTable, u: Pack) -> Pack:
    """What the evidence is a power of under a fixed g, for u = 1 - R^2."""
    return choose(u > table.least, u, table.least) + table.offset


@step
def look_up(table: EvidenceTable, function: int, k: Pack, u: Pack) -> Pack:
    """One tabulated function. Both k and u are brought into the table's range first."""
    _, sizes, pieces, _ = table.pieces.shape
    k, u = choose(k < sizes - 1, k, sizes - 1), choose(u > table.least, u, table.least)
    u = choose(u < 1.0, u, 1.0)
    x = u / (1.0 - u + table.margin)
    if len(table.stretch):
        x = x * gather(table.stretch, as_bits(k + _INTEGERS) & _FRACTION)[0]
    top = (
        as_bits(k * pieces + (function * sizes * pieces + table.top_piece + _INTEGERS)) & _FRACTION
    )
    place = top - (as_bits(x) >> table.dropped_bits) << 3
    t = as_floats(as_bits(x) << 52 - table.dropped_bits & _FRACTION | _ONE) - 1.5
    flat = table.pieces
    c6, c7 = gather(flat, place + 6)
    value = c6 + t * c7
    c4, c5 = gather(flat, place + 4)
    value = c4 + t * (c5 + t * value)
    c2, c3 = gather(flat, place + 2)
    value = c2 + t * (c3 + t * value)
    c0, c1 = gather(flat, place)
    return c0 + t * (c1 + t * value)


@step
def log_evidence(table: EvidenceTable, k: float, u: float) -> float:
    """The log evidence of one model, from whichever form the table has."""
    if table.power > 0:
        return float(table.level + table.per_column * k - table.power * np.log(misfit(table, u)))
    return float(look_up(table, 0, k, u))


@step
def raised(table: EvidenceTable, x: Pack) -> Pack:
    """x to the table's half-integer power, by repeated squaring; never above about e^600."""
    x = choose(x < table.greatest_base, x, table.greatest_base)
    value, bit, twice_power = x, table.leading_bit >> 1, int(2 * table.power)
    while bit > 1:
        value = value * value * x if twice_power & bit else value * value
        bit >>= 1
    return value * root(x) if twice_power & 1 else value
