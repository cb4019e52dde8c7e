"""Bounds, on curves that are linear, so that the truncated posterior can be found on a grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import linzoo as lz
from linzoo.results.diagnostics import effective_size

CASES = {
    "near": {"b": (None, 2.05)},
    "far": {"b": (None, 1.0)},
    "corner": {"a": (1.8, None), "b": (2.4, 5)},
}


def model_of(line, bounds, sigma):
    start = {"a": 2, "b": 3 if "a" in bounds else 0}
    return lz.Curve("y ~ a + b*x - z", line, start=start, bounds=bounds, sigma=sigma)


def assert_matches_grid(fit, line, bounds, sigma):
    """The first two moments of each parameter, within four Monte Carlo errors."""
    axes = []
    for name, mode in fit.mode.items():
        low, high = bounds.get(name, (None, None))
        edges = np.linspace(max(low or -9, mode - 2), min(high or 9, mode + 2), 1501)
        axes.append((edges[1:] + edges[:-1]) / 2)
    a, b = np.meshgrid(*axes, indexing="ij", sparse=True)
    x, y = line.x.to_numpy(), (line.y + line.z).to_numpy()
    rss = y @ y - 2 * (a * y.sum() + b * (x @ y)) + 25 * a**2 + 2 * a * b * x.sum() + b**2 * (x @ x)
    log_density = -rss / 2 / sigma**2 if sigma else -25 / 2 * np.log(rss)
    density = np.exp(log_density - log_density.max())
    for j, axis in enumerate(axes):
        weights, draws = density.sum(axis=1 - j), fit.sample.beta[:, j].reshape(fit.chains, -1)
        mean = np.average(axis, weights=weights)
        for power in (1, 2):
            values, exact = (
                (draws - mean) ** power,
                np.average((axis - mean) ** power, weights=weights),
            )
            assert effective_size(values) > 400
            assert abs(values.mean() - exact) < 4 * values.std() / effective_size(values) ** 0.5


@pytest.mark.parametrize("sigma", [0.5, None])
@pytest.mark.parametrize("case", CASES)
def test_map_draws_follow_the_truncated_posterior(line, case, sigma):
    assert_matches_grid(model_of(line, CASES[case], sigma).fit(seed=1), line, CASES[case], sigma)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_nuts_follows_the_truncated_posterior(line, case):
    fit = model_of(line, CASES[case], None).fit("nuts", seed=1)
    assert_matches_grid(fit, line, CASES[case], None)


def test_a_mode_on_a_bound_is_said_and_respected(line):
    fit = model_of(line, CASES["far"], None).fit(seed=1)
    X = np.column_stack([np.ones(25), line.x])
    expected = optimize.lsq_linear(X, line.y + line.z, ([-np.inf] * 2, [np.inf, 1]), "bvls").x
    assert_allclose(fit.mode, expected)
    assert fit.on_bounds == {"b": 1.0}
    assert "The mode is on a bound: b = 1" in repr(fit)
    assert fit.summary().loc["b", "upper"] == 1
    assert fit.idata.posterior["beta"].sel(coef="b").max() <= 1


def test_bands_respect_bounds(decay):
    data = decay.assign(y=decay.y - 0.25)
    fit = lz.Curve(
        "y ~ a*exp(-k*t) + c", data, start={"a": 1, "k": 1, "c": 1}, bounds={"c": (0, None)}
    ).fit(seed=1)
    assert fit.predict({"t": [100.0]}, "mean")["lower"].item() >= 0
    assert fit.predict_draws({"t": [100.0]}, "mean").min() >= 0


def test_slack_bounds_change_nothing(decay):
    model = lz.Curve("y ~ a*exp(-k*t) + c", decay, start={"a": 1, "k": 1, "c": 0})
    bounded = model.with_options(bounds={"k": (0, None), "a": (0, 100)}).fit()
    assert_allclose(bounded.summary(), model.fit().summary(), rtol=1e-7)
    assert bounded.notes == []


def test_a_bound_does_not_send_a_bent_curves_band_off_the_data():
    kelvin = np.linspace(300, 340, 9)
    rate = np.array([2.074, 2.842, 4.055, 5.37, 7.001, 9.773, 13.526, 17.446, 20.913])
    start, bounds = {"A": 1e9, "E": 6000}, {"A": (0, None)}
    model = lz.Curve("r ~ A*exp(-E/T)", {"T": kelvin, "r": rate}, start=start, bounds=bounds)
    band = model.fit(seed=1).predict({"T": [340]}, kind="mean").iloc[0]
    assert model.laplace.truncated
    # As a level at 340 K, the prediction is a parameter, far from its bound.
    (level, _), covariance = optimize.curve_fit(
        lambda T, level, E: level * np.exp(E / 340 - E / T), kelvin, rate, [20, 6000]
    )
    assert abs(band["mean"] - level) < 0.2 * covariance[0, 0] ** 0.5
    assert band["sd"] == pytest.approx((covariance[0, 0] * 7 / 5) ** 0.5, rel=0.15)
