"""Reading curves, and their derivatives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import linzoo as lz
from linzoo.data.curves import CALLS, read_curve
from linzoo.models.declaration import to_point

X = np.linspace(0.1, 0.9, 7)[:, None]
BETA = np.array([0.7, 0.45])
ARGUMENTS = {1: "a*x + b/4", 2: "a*x, b + x/9", 3: "x > 0.5, a*x, b*b"}
CURVES = [
    *(
        f"{name}({ARGUMENTS[getattr(f, 'nin', 3)]}) + a*b"
        for name, f in CALLS.items()
        if name != "arccosh"
    ),
    "arccosh(a + x + 1/b)",
    "-(a*x)**b / (a - b)^2 + 2**(+b)",
    "a*(x < 0.5) - b*(x >= 0.5) + (x <= 0.3) + (x == 0.1) - (x != 0.9)",
]


@pytest.mark.parametrize("text", CURVES)
def test_derivatives_match_differences(text):
    function = read_curve(text, ["x"])
    slopes = [
        (function.value(BETA + step, X) - function.value(BETA - step, X)) / 2e-6
        for step in 1e-6 * np.eye(2)
    ]
    assert np.isfinite(slopes).all()
    assert_allclose(function.chain_rule(BETA, X), np.transpose(slopes), rtol=1e-7, atol=1e-8)


def test_pymc_computes_every_function_as_numpy_does():
    import pytensor.tensor as pt

    from linzoo.models.curve_declaration import TENSOR_FUNCTIONS

    function = read_curve(" + ".join(f"({text})" for text in CURVES), ["x"])
    inputs = [*map(pt.constant, BETA), pt.constant(X[:, 0])]
    theirs = function.tape.run(inputs, TENSOR_FUNCTIONS)[0].eval(mode="FAST_COMPILE")
    assert_allclose(theirs, function.value(BETA, X), rtol=1e-12)


def test_precedence_and_comparisons():
    function, x = read_curve("-a^2*x + b/2*np.exp(x)*pi - (x > 0.5) - (x < 0.2)", ["x"]), X[:, 0]
    expected = -0.49 * x + 0.225 * np.exp(x) * np.pi - (x > 0.5) - (x < 0.2)
    assert_allclose(function.value(BETA, X), expected)


def test_awkward_names(decay):
    plain = lz.Curve("y ~ a*exp(-k*t) + c", decay, start={"a": 1, "k": 1, "c": 0}).fit()
    table = decay.rename(columns={"t": "time (µs)", "y": "count.rate"})
    start = {"N₀": 1, "lambda": 1, "c.0": 0}
    fit = lz.Curve("count.rate ~ `N₀`*exp(-lambda*`time (µs)`) + c.0", table, start=start).fit()
    assert list(fit.mode.index) == list(start)
    assert_allclose(fit.mode, plain.mode)


@pytest.mark.parametrize(
    "text", ["open('{path}', 'w')", "a.__class__()", "[a][0]", "(lambda: a)()"]
)
def test_text_is_never_run(text, decay, tmp_path):
    path = tmp_path / "made"
    with pytest.raises(lz.InputError, match="Cannot read"):
        lz.Curve(f"y ~ a*t + {text.format(path=path)}", decay, start={"a": 1})
    assert not path.exists()


def test_a_python_function_is_followed_exactly(decay):
    def curve(t, a, k, c, power=1):
        return np.where(t >= 0, a * np.exp(-k * t) ** power, 0) + c

    start = {"a": 1, "k": 1, "c": 0}
    model = lz.Curve(curve, decay, response="y", start=start)
    assert model.function.exact
    assert not model.savable
    assert_allclose(
        model.fit().mode, lz.Curve("y ~ a*exp(-k*t) + c", decay, start=start).fit().mode
    )


def test_any_other_function_is_differenced():
    x = np.linspace(0, 6, 40)
    noise = np.random.default_rng(1).normal(0, 0.02, 40)
    data = pd.DataFrame({"x": x, "y": 2 * special.j0(1.3 * x) + noise})
    model = lz.Curve(
        lambda x, a, k: a * special.j0(k * x),
        data,
        response="y",
        start={"a": 1, "k": 1.2},
        sigma=0.02,
    )
    fit = model.fit(draws=20)
    a, k = fit.mode
    J = np.column_stack([special.j0(k * x), -a * x * special.j1(k * x)])
    assert_allclose(J.T @ (data.y - a * special.j0(k * x)), 0, atol=1e-7)
    assert_allclose(fit.covariance, 0.02**2 * np.linalg.inv(J.T @ J), rtol=1e-6)
    assert "numerical" in fit.notes[0]
    with pytest.raises(lz.InputError, match="only by method='map'"):
        model.fit("nuts")


@pytest.mark.parametrize("centre", [0, 1e5, 1e9])
def test_differences_suit_the_curve_and_not_the_parameters_sizes(centre):
    def peak(x, a, m, w, c):
        return float(a) * np.exp(-(((x - m) / w) ** 2)) + c

    x = centre + np.linspace(-4, 4, 41)
    data, start = (
        {"x": x, "y": peak(x, 2, centre, 1, 0)},
        {"a": 1, "m": centre + 0.3, "w": 1.2, "c": 0.1},
    )
    fit = lz.Curve(peak, data, response="y", start=start, sigma=0.1).fit()
    exact = lz.Curve("y ~ a*exp(-((x - m)/w)^2) + c", data, start=start, sigma=0.1).fit()
    assert not fit.model.function.exact
    assert_allclose(fit.summary(), exact.summary(), rtol=1e-6, atol=1e-6)
    assert_allclose(fit.predict({"x": [centre + 1]}), exact.predict({"x": [centre + 1]}), rtol=1e-4)


@pytest.mark.parametrize("text", ["a*exp(-(t/tau)**b)", "a - a/(1 + (tau/t)**b)"])
def test_a_row_at_zero_under_a_power(decay, text):
    start = {"a": 3, "tau": 2, "b": 0.8}
    beside = decay.assign(t=decay.t.clip(lower=1e-40))
    fit, expected = (lz.Curve(f"y ~ {text}", data, start=start).fit() for data in (decay, beside))
    assert_allclose(fit.mode, expected.mode, rtol=1e-8)
    assert_allclose(fit.covariance, expected.covariance, rtol=1e-7)
    declared = fit.model.pymc
    slope = declared.compile_dlogp(mode="FAST_COMPILE")
    for b in (0.8, 1.2):  # The chain rule fails below 1 only, wherever the mode is.
        values = {"beta": np.array([3, 2, b]), "sigma2": 0.01}
        assert np.isfinite(slope(to_point(declared, declared.free_RVs, values))).all()
