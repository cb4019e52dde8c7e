"""Checks on what callers hand to the public functions of `analytic`."""

import numpy as np
from numpy.typing import ArrayLike

from linzoo.analytic.reduction import Reduction, reduce_rows
from linzoo.errors import InputError
from linzoo.priors import require_number

__all__ = ["check_noise_prior", "reduce_arrays"]


def reduce_arrays(X: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> Reduction:
    """Check and reduce a design matrix. A first column of ones is the intercept."""
    matrix, response = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    w = np.ones(response.shape) if weights is None else np.asarray(weights, dtype=float)
    if matrix.ndim != 2 or response.shape != (len(matrix),) or w.shape != response.shape:
        raise InputError(
            f"X must have shape (n, p), and y and weights (n,); they have {matrix.shape}, "
            f"{response.shape} and {w.shape}."
        )
    for name, values in (("X", matrix), ("y", response), ("weights", w)):
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise InputError(f"{name} is missing or infinite in row {row}. Drop or mend that row.")
    if (w < 0).any() or not w.any():
        raise InputError("Weights are precisions: none may be negative, and some must be positive.")
    used = slice(None) if w.all() else w > 0
    reduction = reduce_rows(matrix[used], response[used], None if weights is None else w[used])
    if reduction.lengths[-1] == 0:
        raise InputError("y is constant, so there is nothing to explain.")
    return reduction


def check_noise_prior(nu0: float, sigma0_sq: float | None) -> None:
    """Raise unless these describe an inverse-gamma prior, or its limit at nu0 = 0."""
    if require_number("nu0", nu0) < 0:
        raise InputError(f"nu0 must be 0 or more, not {nu0!r}.")
    if sigma0_sq is not None:
        require_number("sigma0_sq", sigma0_sq, 0)
        if nu0 == 0:
            raise InputError("sigma0_sq has no effect while nu0 is 0. Give nu0 too, such as nu0=1.")
