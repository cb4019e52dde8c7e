import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from linzoo.analytic.marginals import InverseGammaMixture, SpikeAndSlab, StudentMixture
from linzoo.analytic.quadrature import draw_on_grid, grid_step


def shortest(cdf, grid, prob):
    """By brute force over every left end on a fine grid."""
    right = np.searchsorted(cdf, np.r_[0, cdf[:-1]] + prob)
    left = np.flatnonzero(right < len(grid))
    best = left[np.argmin(grid[right[left]] - grid[left])]
    return grid[best], grid[right[best]]


@pytest.mark.parametrize("df", [3, 30, np.inf])
@pytest.mark.parametrize("weights", [(0.5, 0.5), (0.96, 0.04), (0.1, 0.9)])
@pytest.mark.parametrize("inclusion", [1, 0.97, 0.5, 0.03])
def test_intervals_of_bimodal_mixtures_with_a_spike(df, weights, inclusion):
    loc, scale = np.array([1.0, 9]), np.array([0.2, 1.5])
    marginal = SpikeAndSlab(inclusion, StudentMixture(np.array(weights), loc, scale, df))
    grid = np.arange(-10_000, 30_000) / 1000
    cdf = inclusion * stats.t.cdf(grid[:, None], df, loc, scale) @ weights + (1 - inclusion) * (
        grid >= 0
    )
    (lower, upper), expected = marginal.interval(0.95), shortest(cdf, grid, 0.95)
    assert upper - lower == pytest.approx(expected[1] - expected[0], abs=0.003)
    assert marginal.cdf(upper) - marginal.cdf(lower - 1e-12) >= 0.95 - 1e-9
    assert_allclose(
        marginal.interval(0.9, "eti"), grid[np.searchsorted(cdf, [0.05, 0.95])], atol=0.0011
    )


@pytest.mark.parametrize("shape", [1, 6, 5e5])
def test_the_hdi_of_a_skewed_distribution(shape):
    peer = stats.invgamma(shape, scale=3)
    best = optimize.minimize_scalar(
        lambda a: peer.ppf(a + 0.9) - peer.ppf(a), bounds=(0, 0.1), options={"xatol": 1e-12}
    ).x
    ours, expected = (
        InverseGammaMixture(np.ones(1), shape, np.array([3.0])).hdi(0.9),
        peer.ppf([best, best + 0.9]),
    )
    assert_allclose(ours, expected, atol=1e-3 * np.ptp(expected))
    assert np.ptp(peer.cdf(ours)) == pytest.approx(0.9, abs=1e-8)


def test_draws_on_a_coarse_grid_are_exact():
    grid = np.arange(-1, 1, grid_step(100))

    def log_density(t, _):
        return -50 * t**2

    rng, which = np.random.default_rng(0), np.zeros(200_000, dtype=int)
    draws = draw_on_grid(rng, log_density, grid, log_density(grid, 0)[None], which)
    assert stats.kstest(draws, stats.norm(scale=0.1).cdf).pvalue > 0.001
