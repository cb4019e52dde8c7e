"""Array aliases, named once, and arrays laid out for vector instructions."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["WIDTH", "Bools", "Floats", "Ints", "aligned", "padded"]

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

WIDTH = 16
"""How many numbers the kernels take at once: enough to keep the arithmetic units busy."""


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, since a vector that straddles two is slow to move."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data // 8 % 8
    return memory[start : start + size].reshape(shape)


def padded(length: int) -> int:
    """The next multiple of `WIDTH`."""
    return -(-length // WIDTH) * WIDTH
