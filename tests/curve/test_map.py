"""MAP fits: units, priors, evidence and what cannot be fitted."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from iminuit import Minuit, cost
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import linzoo as lz
from linzoo.data import design_from_json, design_to_json

DECAY = "y ~ a*exp(-k*t) + c"
START = {"a": 1.0, "k": 1.0, "c": 0.0}


def curve(t, a, k, c):
    return a * np.exp(-k * t) + c


def errors(fit):
    return np.sqrt(np.diag(fit.covariance))


@pytest.mark.parametrize("factor", [1e6, 1e-6])
@pytest.mark.parametrize("what", ["t", "y", "k"])
@pytest.mark.parametrize("extra", ["nothing", "prior", "bounds"])
def test_units_do_not_matter(decay, what, factor, extra):
    def fit(formula, data, unit):
        options = {
            "prior": {"priors": {"k": lz.Normal(0.45 * unit[1], 0.02 * unit[1])}},
            "bounds": {"bounds": {"c": (None, 0.1 * unit[2]), "k": (0, None)}},
        }
        start = dict(zip(START, unit * list(START.values()), strict=True))
        return lz.Curve(formula, data, start=start, **options.get(extra, {})).fit()

    unit = np.array([factor, 1, factor] if what == "y" else [1, 1 / factor, 1])
    if what == "k":
        scaled = fit(f"y ~ a*exp(-k*{factor}*t) + c", decay, unit)
    else:
        scaled = fit(DECAY, decay.assign(**{what: decay[what] * factor}), unit)
    plain = fit(DECAY, decay, np.ones(3))
    assert_allclose(scaled.mode / unit, plain.mode, rtol=1e-8)
    assert_allclose(errors(scaled) / unit, errors(plain), rtol=1e-7)


def test_a_large_offset_costs_few_digits(decay):
    plain = lz.Curve(DECAY, decay, start=START).fit()
    far = lz.Curve(DECAY, decay.assign(y=decay.y + 1e9), start=START | {"c": 1e9}).fit()
    assert (abs(far.mode - [0, 0, 1e9] - plain.mode) < 1e-3 * errors(plain)).all()
    assert_allclose(errors(far), errors(plain), rtol=1e-4)


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_a_tight_prior_fixes_and_a_wide_one_floats(decay, sigma):
    def summary(**options):
        return lz.Curve(DECAY, decay, start=START, sigma=sigma, **options).fit().summary()

    tight, wide = (summary(priors={"k": lz.Normal(0.45, sd)}) for sd in (1e-10, 1e8))
    assert_allclose(tight, summary(fixed={"k": 0.45}), rtol=1e-6, atol=1e-9)
    assert_allclose(wide, summary(), rtol=1e-6)


def test_correlated_priors_agree_with_iminuit(decay):
    mean = pd.Series({"k": 0.45, "c": 0.25})
    cov = pd.DataFrame([[4e-4, 3e-4], [3e-4, 9e-4]], mean.index, mean.index)
    fit = lz.Curve(DECAY, decay, start={"a": 1}, prior_mean=mean, prior_cov=cov, sigma=0.1).fit()
    constraint = cost.NormalConstraint(["k", "c"], mean.to_numpy(), cov.to_numpy())
    peer = Minuit(cost.LeastSquares(decay.t, decay.y, 0.1, curve) + constraint, a=3, k=0.5, c=0.2)
    peer.tol = 1e-6
    peer.migrad().hesse()
    assert (abs(fit.mode - list(peer.values)) < 1e-3 * errors(fit)).all()
    # HESSE keeps the second derivatives of the curve, which a least-squares covariance drops.
    (a, k, c), t = fit.mode, decay.t
    pull = (curve(t, a, k, c) - decay.y) * np.exp(-k * t) / 0.01
    second = [[0, -pull @ t, 0], [-pull @ t, a * pull @ t**2, 0], [0, 0, 0]]
    whole = np.linalg.inv(np.linalg.inv(fit.covariance) + second)
    assert_allclose(np.sqrt(np.diag(whole)), peer.errors, rtol=1e-3)
    assert fit.chi2.total == pytest.approx(peer.fval, abs=1e-6)
    assert fit.chi2.prior == pytest.approx(constraint(*fit.mode[mean.index]))
    assert fit.goodness_of_fit.dof == peer.ndof
    assert fit.goodness_of_fit.p_value == pytest.approx(
        stats.chi2.sf(peer.fval, peer.ndof), rel=1e-5
    )
    assert_allclose(fit.pulls, (np.array(peer.values[1:]) - mean) / [0.02, 0.03], atol=1e-3)
    assert f"chi-square  {peer.fval:.4g} (" in repr(fit)


def test_weights_and_correlations_agree_with_curve_fit(decay):
    weights = np.linspace(0.5, 4, 30)
    fit = lz.Curve(DECAY, decay, start=START, weights=weights).fit()
    mode, cov = optimize.curve_fit(
        curve, decay.t, decay.y, [3, 0.5, 0.2], weights**-0.5, xtol=1e-14, ftol=1e-14
    )
    sd = np.sqrt(np.diag(cov))
    assert_allclose(fit.mode, mode, rtol=1e-6)
    assert_allclose(fit.correlation, cov / np.outer(sd, sd), atol=1e-5)
    assert_allclose(fit.summary()["upper"][:3], mode + stats.t.ppf(0.975, 27) * sd, rtol=1e-5)
    assert fit.goodness_of_fit is None
    assert fit.log_evidence is None


def test_estimated_sigma_solves_its_equation(decay):
    fit = lz.Curve(DECAY, decay, start=START, priors={"k": lz.Normal(0.4, 0.02)}).fit()
    (a, k, c), t, sigma2 = fit.mode, decay.t, fit.summary()["mean"]["sigma2"]
    J = np.column_stack([np.exp(-k * t), -a * t * np.exp(-k * t), np.ones(30)])
    cov = np.linalg.inv(J.T @ J / sigma2 + np.diag([0, 0.02**-2, 0]))
    effective = np.trace(cov @ J.T @ J) / sigma2
    assert sigma2 == pytest.approx(np.sum((decay.y - curve(t, a, k, c)) ** 2) / (30 - effective))
    assert_allclose(fit.covariance, cov, rtol=1e-6)


@pytest.mark.parametrize("sigma", [None, 0.5, "error"])
def test_a_linear_curve_is_the_linear_model(line, sigma):
    priors = [lz.Normal(0, 3), lz.Normal(1.5, 0.1)]
    ours = lz.Curve(
        "y ~ a + b*x + c*z",
        line,
        priors=dict(zip("ab", priors, strict=True)),
        fixed={"c": -1},
        sigma=sigma,
    ).fit(seed=1)
    stated = dict(zip(["Intercept", "x"], priors, strict=True))
    exact = lz.NormalPrior("y ~ x + z", line, priors=stated, fixed={"z": -1}, sigma=sigma).fit(
        "map", seed=1
    )
    assert_allclose(ours.summary(), exact.summary(), rtol=1e-6)
    assert ours.log_evidence == pytest.approx(exact.log_evidence)
    assert_allclose(
        ours.predict(line)[["mean", "sd"]], exact.predict(line)[["mean", "sd"]], rtol=1e-6
    )


@pytest.mark.parametrize(
    "options",
    [
        {"priors": {"k": lz.Normal(0.45, 0.1)}},
        {"priors": {"k": lz.Normal(0.45, 0.1)}, "bounds": {"k": (0.47, None)}},
        {"start": {"k": 0.5}, "bounds": {"k": (0.2, 0.9)}},
    ],
)
def test_evidence_against_quadrature(decay, options):
    fit = lz.Curve(DECAY, decay, fixed={"a": 3, "c": 0.2}, sigma=0.1, **options).fit()
    low, high = options.get("bounds", {"k": (-1, 2)})["k"]
    k, step = np.linspace(low, high or 2, 20_001, retstep=True)
    prior = stats.norm.logpdf(k, 0.45, 0.1) if "priors" in options else np.zeros(len(k))
    likelihood = stats.norm.logpdf(
        decay.y.to_numpy(), curve(decay.t.to_numpy(), 3, k[:, None], 0.2), 0.1
    ).sum(axis=1)
    exact = special.logsumexp(likelihood + prior) - special.logsumexp(prior)
    # Laplace's error is of the order of the posterior's relative width, which is 2% here.
    assert fit.log_evidence == pytest.approx(exact, abs=0.02)
    assert step < errors(fit)[1] / 50


def test_a_transformed_response(decay):
    fit = lz.Curve("log(y + 1) ~ a + b*t", decay, start={"a": 0, "b": 0}).fit()
    assert_allclose(fit.mode, np.polyfit(decay.t, np.log(decay.y + 1), 1)[::-1])


def test_no_column_at_all(decay):
    fit = lz.Curve("y ~ m", decay, start={"m": 0}).fit()
    assert_allclose([fit.mode["m"], *errors(fit)], [decay.y.mean(), decay.y.sem()])
    assert_allclose(fit.predict(decay.head(2))["mean"], decay.y.mean())


def test_a_perfect_fit_stays_finite(decay):
    fit = lz.Curve(DECAY, decay.assign(y=curve(decay.t, 3, 0.5, 0.2)), start=START).fit()
    assert_allclose(fit.summary()[["lower", "upper"]][:3].T, [[3, 0.5, 0.2]] * 2, rtol=1e-10)
    assert "rounding" in fit.notes[0]


def test_exact_data_against_a_tight_prior():
    t = np.linspace(0, 8, 8)
    arguments = "y ~ a*abs(t - c) + k", {"t": t, "y": abs(t - 4) + 1}
    held = lz.Curve(*arguments, start={"a": 1.2, "c": 5.4}, fixed={"k": 1.3}).fit()
    tight = lz.Curve(*arguments, start={"a": 1.2, "c": 5.4}, priors={"k": (1.3, 1e-6)}).fit()
    assert_allclose(tight.summary(), held.summary(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_a_broken_stick_reaches_a_minimum_of_its_profile(seed):
    x = np.arange(21.0)
    y = 0.5 * np.maximum(x - 10, 0) + np.random.default_rng(seed).normal(0, 0.5, 21)
    fit = lz.Curve(
        "y ~ a + b*maximum(x - c, 0)", {"x": x, "y": y}, start={"a": 0, "b": 1, "c": 9.5}, sigma=0.5
    ).fit()
    profile = [
        np.linalg.lstsq(np.column_stack([x**0, np.maximum(x - c, 0)]), y)[1][0] / 0.25
        for c in fit.mode["c"] + np.linspace(-0.01, 0.01, 21)
    ]
    assert fit.chi2.total == pytest.approx(min(profile), abs=1e-5)


def test_rows_that_cannot_be_predicted_keep_their_place(decay):
    fit = lz.Curve("y ~ a + b*log(t + 1)", decay, start={"a": 1, "b": 1}).fit(seed=1)
    band = fit.predict(pd.DataFrame({"t": [1, np.nan, -5]}))
    assert band.isna().sum(axis=1).tolist() == [0, 4, 4]


def test_a_model_is_rebuilt_from_its_design_and_options(decay):
    model = lz.Curve(DECAY, decay.assign(e=0.1), start=START, sigma="e", bounds={"c": (None, 0.1)})
    meta, arrays = design_to_json(model.design)
    again = lz.Curve(design_from_json(json.loads(json.dumps(meta)), arrays), **model.options)
    pd.testing.assert_frame_equal(again.fit(seed=1).summary(), model.fit(seed=1).summary())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a*log(t - k)", {"start": {"a": 1, "k": 1}}, "not finite at the start.*row 0"),
        ("y ~ a*exp(k*t)", {"start": {"a": 1, "k": 900}}, "not finite at the start"),
        ("y ~ a*exp(-k*tt)", {"start": {"a": 1, "k": 1}}, "'tt' is not a column.*mean 't'"),
        ("yy ~ a*t", {"start": {"a": 1}}, "no column 'yy'.*mean 'y'"),
        ("y ~ rate*t", {"start": {"rat": 1}}, "'rat' in start.*mean 'rate'"),
        ("y ~ a*t", {"start": {"a": 1, "t": 1}}, "'t' in start is a column"),
        ("y ~ a*epx(t)", {"start": {"a": 1}}, "'epx' is not a known function.*'exp'"),
        ("y ~ a*exp(t, 2)", {"start": {"a": 1}}, "takes 1 unnamed argument"),
        ("y ~ a*(t", {"start": {"a": 1}}, "Cannot read"),
        ("a*t", {"start": {"a": 1}}, "two sides"),
        ("y ~ a*y", {"start": {"a": 1}}, "both sides"),
        ("log(y - 1) ~ a*t", {"start": {"a": 1}}, "response.*is nan in row"),
        ("y ~ a*t", {"start": {"a": np.nan}}, "start for 'a' must be a finite"),
        ("y ~ a*t", {"fixed": {"a": 1}}, "nothing to fit"),
        ("y ~ a*t", {"start": {"a": -1}, "bounds": {"a": (0, None)}}, "outside its bounds"),
        ("y ~ a*t", {"start": {"a": 1}, "bounds": {"a": (2, 0)}}, "below the upper"),
        ("y ~ a*t", {"start": {"a": 1}, "bounds": {"a": 0}}, r"must be \(lower, upper\)"),
        ("y ~ a*t", {"start": {"a": 1}, "sigma": -1}, "sigma must be"),
        ("y ~ a*exp(b - k*t)", {"start": {"a": 1, "b": 0, "k": 1}}, "cannot tell 'a', 'b' apart"),
        ("y ~ a*t + 0*b", {"start": {"a": 1, "b": 1}}, "does not depend on 'b'"),
        # No minimum: the chi-square falls for ever as b grows.
        ("y ~ 3 + t/b**2", {"start": {"b": 1}}, "did not converge|does not depend"),
    ],
)
def test_clear_errors(decay, formula, options, message):
    with pytest.raises(lz.InputError, match=message):
        lz.Curve(formula, decay, **options).fit()


def test_more_free_parameters_than_rows(decay):
    with pytest.raises(lz.InputError, match=r"more free parameters \(3\) than rows \(2\)"):
        lz.Curve(DECAY, decay.head(2), start=START)
    fit = lz.Curve(DECAY, decay.head(2), start=START, priors={"k": lz.Normal(0.5, 0.1)}).fit()
    assert fit.mode["k"] == pytest.approx(0.5)
    assert "depends on its prior" in fit.notes[0]


def test_a_peak_of_the_chi_square_is_not_convergence():
    # The point of the unit circle that is farthest from (-2, 0) is at angle 0.
    data = {"u": [1.0, 0.0], "y": [-2.0, 0.0]}
    with pytest.raises(lz.InputError, match="saddle or a peak"):
        lz.Curve("y ~ u*cos(b) + (1 - u)*sin(b)", data, start={"b": 0}, sigma=1).fit()


def test_a_minimum_at_infinity_is_not_convergence():
    # A saturating curve comes ever closer to data that bend upwards, as k goes to 0.
    t = np.linspace(1, 5, 20)
    model = lz.Curve("y ~ a*tanh(k*t)", {"t": t, "y": t + 0.1 * t**2}, start={"a": 10, "k": 0.1})
    with pytest.raises(lz.InputError, match=r"did not converge|cannot tell 'a', 'k' apart"):
        model.fit()


@pytest.mark.parametrize("origin", [lambda t: t[0], np.mean, np.max])
def test_a_function_that_looks_across_rows_is_refused(decay, origin):
    def curve(t, a, k, c):
        return a * np.exp(-k * (t - origin(t))) + c

    with pytest.raises(lz.InputError, match="depends on the other rows"):
        lz.Curve(
            curve,
            pd.concat([decay] * 2, ignore_index=True),
            response="y",
            start={"a": 0.5, "k": 0.4, "c": 0},
        ).fit()


def test_a_function_of_single_numbers_is_refused(decay):
    with pytest.raises(lz.InputError, match="as an array"):
        lz.Curve(lambda t, k: math.exp(-k * t), decay, response="y", start={"k": 1})
