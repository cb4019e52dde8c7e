"""Integrals over, and exact draws from, smooth one-dimensional densities on an even grid.

The trapezoid rule converges geometrically for a density that is analytic and dies away at both
ends, so a step of most of a peak's width already reaches rounding error.
"""

from collections.abc import Callable

import numpy as np

from linzoo.analytic.arrays import Floats, Ints

__all__ = ["draw_on_grid", "gauss_rule", "grid_step", "normalise"]


def grid_step(curvature: float) -> float:
    """A step for a log density whose second derivative at a peak is at most ``curvature``."""
    return float(0.75 / np.sqrt(curvature + 6))


def normalise(log_values: Floats) -> tuple[Floats, Floats]:
    """Weights that sum to one along the last axis, and the log of the sum that they had."""
    peak = log_values.max(axis=-1, keepdims=True)
    weights = np.exp(np.maximum(log_values - peak, -700))
    total = weights.sum(axis=-1, keepdims=True)
    return weights / total, (peak + np.log(total))[..., 0]


def draw_on_grid(
    rng: np.random.Generator,
    log_density: Callable[[Floats, Ints], Floats],
    grid: Floats,
    log_values: Floats,
    which: Ints,
) -> Floats:
    """One draw from each density that ``which`` lists, by rejection under a step function.

    ``log_values[i]`` holds density i on the grid, and ``log_density(t, i)`` gives it anywhere.
    """
    # Between two nodes a peak rises less than this above the higher, at the step we use.
    ceiling = np.maximum(log_values[:, :-1], log_values[:, 1:]) + 0.15
    cells = ceiling.shape[1]
    cumulative = normalise(ceiling)[0].cumsum(axis=1) + np.arange(len(ceiling))[:, None]
    draws, pending = np.empty(len(which)), np.arange(len(which))
    while len(pending):
        row = which[pending]
        place, offset, height = rng.random((3, len(row)))
        cell = np.clip(np.searchsorted(cumulative.ravel(), row + place) - row * cells, 0, cells - 1)
        draws[pending] = grid[cell] + offset * (grid[1] - grid[0])
        accepted = np.log1p(-height) < log_density(draws[pending], row) - ceiling[row, cell]
        pending = pending[~accepted]
    return draws


def gauss_rule(weights: Floats, values: Floats, order: int) -> tuple[Floats, Floats]:
    """For each row, ``order`` weights and points with the same first 2 order - 1 moments.

    This is the Golub-Welsch rule, from the three-term recurrence of orthogonal polynomials.
    """
    jacobi = np.zeros((len(weights), order, order))
    previous, current = np.zeros_like(weights), np.sqrt(weights)
    norm = np.zeros((len(weights), 1))
    for i in range(order):
        jacobi[:, i, i] = (values * current**2).sum(axis=1)
        following = (values - jacobi[:, i, i, None]) * current - norm * previous
        norm = np.linalg.norm(following, axis=1, keepdims=True)
        if i + 1 < order:
            jacobi[:, i + 1, i] = norm[:, 0]
        previous, current = current, following / np.maximum(norm, 1e-300)
    points, vectors = np.linalg.eigh(jacobi)
    return vectors[:, 0] ** 2, np.clip(points, values.min(), values.max())
