"""Compiled look-ups in an `EvidenceTable`, shared by enumeration and the model sampler.

The logarithm and exponential are written out because the C library's work on one number at a
time, and weighing models is most of the cost of both engines. Each is good to about 1e-14.
"""

import math

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.evidence_table import EvidenceTable

__all__ = ["exponential", "kernel", "log_evidences", "look_up", "step"]

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
"""The decorator of a kernel that Python calls."""

step = njit(
    _nrt=False,
    error_model="numpy",
    fastmath={"contract", "reassoc"},
    forceinline=True,
    no_cpython_wrapper=True,
)
"""The decorator of a part of a kernel. It allocates nothing, so needs no reference counts."""

_exact_step = njit(
    _nrt=False,
    error_model="numpy",
    fastmath={"contract"},
    forceinline=True,
    no_cpython_wrapper=True,
)


def _economise(series: list[float], low: float, high: float, terms: int) -> tuple[float, ...]:
    """Cut a power series down to the nearly best polynomial with that many terms on an interval."""
    short = Polynomial(series).convert(kind=Chebyshev, domain=[low, high]).truncate(terms)
    return tuple(short.convert(kind=Polynomial).coef.tolist())


_LN2 = math.log(2)
_LOG = _economise([2 / (2 * i + 1) for i in range(12)], 0, 0.0295, 7)
_EXP2 = _economise([_LN2**i / math.factorial(i) for i in range(15)], -0.5, 0.5, 10)
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
_ONE = int(np.float64(1).view(np.int64))
_INTEGERS = 2.0**52  # From here on, a float's low bits are its value as an integer.
_INTEGER_BITS = int(np.float64(_INTEGERS).view(np.int64))
_FRACTION = (1 << 52) - 1


@_exact_step
def logarithm(x: float) -> float:
    """log(x) for a positive normal float, as e log 2 + 2 atanh((f - 1) / (f + 1))."""
    bits = np.float64(x).view(np.int64) + (_ONE - _ROOT_HALF)
    e = np.int64((bits >> 52) & 2047 | _INTEGER_BITS).view(np.float64) - (_INTEGERS + 1023)
    f = np.int64((bits & _FRACTION) + _ROOT_HALF).view(np.float64)
    s = (f - 1) / (f + 1)
    z, c = s * s, _LOG
    z2 = z * z
    series = (c[0] + z * c[1]) + z2 * ((c[2] + z * c[3]) + z2 * ((c[4] + z * c[5]) + z2 * c[6]))
    return float(e * _LN2 + s * series)


@_exact_step
def exponential(x: float) -> float:
    """exp(x), but 0 below e^-690 and never above e^690, so that sums stay finite."""
    y = (x if x < 690 else 690.0) * (1 / _LN2)
    shifted = y + 1.5 * _INTEGERS
    r, c = y - (shifted - 1.5 * _INTEGERS), _EXP2
    r2 = r * r
    high = (c[4] + r * c[5]) + r2 * ((c[6] + r * c[7]) + r2 * (c[8] + r * c[9]))
    power = np.float64((c[0] + r * c[1]) + r2 * ((c[2] + r * c[3]) + r2 * high))
    bits = power.view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    return float(np.int64(bits).view(np.float64)) if x > -690 else 0.0


@_exact_step
def _abscissa(table: EvidenceTable, u: float) -> float:
    u = u if u > table.least else table.least
    u = u if u < 1 else 1.0
    return u / ((1 - u) + table.margin)


@_exact_step
def _piece(table: EvidenceTable, function: int, k: int, x: float) -> float:
    row = np.uint64(min(k, len(table.stretch) - 1))
    bits = np.float64(x * table.stretch[row]).view(np.int64)
    piece = np.uint64(max(table.top_piece - (bits >> table.dropped_bits), 0))
    t = np.int64((bits << (52 - table.dropped_bits)) & _FRACTION | _ONE).view(np.float64) - 1.5
    c, t2 = table.pieces[np.uint64(function), row, piece], t * t
    high = (c[4] + t * c[5]) + t2 * (c[6] + t * c[7])
    return float((c[0] + t * c[1]) + t2 * ((c[2] + t * c[3]) + t2 * high))


@_exact_step
def look_up(table: EvidenceTable, function: int, k: int, u: float) -> float:
    """One tabulated function, for one model."""
    if function == 0 and table.power >= 0:
        return _power_law(table, k, u)
    return _piece(table, function, k, _abscissa(table, u))


@_exact_step
def _power_law(table: EvidenceTable, k: int, u: float) -> float:
    size_part = table.level + table.per_column * np.float64(np.int32(k))
    u = u if u > table.least else table.least
    return float(size_part - table.power * logarithm(u + table.offset))


@_exact_step
def log_evidences(table: EvidenceTable, k: int, extra: Ints, u: Floats, out: Floats) -> None:
    """The log evidence of many models, each with k + extra selected columns."""
    if table.power >= 0:
        for i in range(len(out)):
            out[i] = _power_law(table, k + extra[i], u[i])
        return
    for i in range(len(out)):
        out[i] = _abscissa(table, u[i])
    for i in range(len(out)):
        out[i] = _piece(table, 0, k + extra[i], out[i])
