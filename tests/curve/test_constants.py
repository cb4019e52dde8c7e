"""The study of a constant, the error budget and the ridge path."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.linear_model import Ridge

import linzoo as lz

DECAY = "y ~ a*exp(-k*t) + c"


def test_study_of_a_linear_constant(line):
    model = lz.NormalPrior("y ~ x + z", line, priors={"z": lz.Normal(-0.8, 0.05)}, sigma=0.5)
    study, X = lz.constant_study(model, "z"), np.column_stack([np.ones(25), line.x, line.z])
    held = np.linalg.lstsq(X[:, :2], line.y + 0.8 * line.z)[0]
    both = np.linalg.lstsq(np.vstack([X / 0.5, [0, 0, 20]]), [*line.y / 0.5, -16])[0]
    assert_allclose(study.estimate.T, [[*held, -0.8], np.linalg.lstsq(X, line.y)[0], both])
    assert_allclose(study.table["floating_sd"], 0.5 * np.sqrt(np.diag(np.linalg.inv(X.T @ X))))
    assert (study.sd["fixed"] < study.sd["prior"]).all()
    assert (study.sd["prior"] < study.sd["floating"]).all()


def test_study_of_a_constant_that_cannot_float(decay):
    model = lz.Curve(
        "y ~ a*exp(-g*m*t) + c",
        decay,
        start={"a": 1, "m": 0.1, "c": 0},
        priors={"g": (9.81, 0.5)},
        sigma=0.1,
    )
    study = lz.constant_study(model, "g")
    assert study.estimate["floating"].isna().all()
    assert "cannot tell 'g', 'm' apart" in repr(study).replace("\n ", "")
    # Only the product is measured, so the relative errors add in quadrature.
    relative = (study.sd / study.estimate).loc["m"]
    assert relative["prior"] == pytest.approx(np.hypot(relative["fixed"], 0.5 / 9.81))


def test_study_needs_a_prior(line):
    model = lz.NormalPrior("y ~ x + z", line)
    with pytest.raises(lz.InputError, match="'z' has no prior"):
        lz.constant_study(model, "z")
    with pytest.raises(lz.InputError, match="no parameter 'zz'"):
        lz.constant_study(model, "zz")
    with pytest.raises(lz.InputError, match="NormalPrior or a Curve"):
        lz.constant_study(lz.GPrior("y ~ x", line), "x")


def test_error_budget_is_the_effect_of_moving_each_measurement(line):
    def fit(data=line, b=1.8, c=-0.8):
        priors = {"b": lz.Normal(b, 0.1), "c": lz.Normal(c, 0.05)}
        return lz.Curve("y ~ a + b*x + c*z", data, start={"a": 0}, priors=priors, sigma=0.5).fit()

    base = fit()
    moved = [
        [fit(line.assign(y=line.y + step)) for step in 0.5 * np.eye(25)],
        [fit(b=1.9)],
        [fit(c=-0.75)],
    ]
    variances = np.array([sum((f.mode - base.mode) ** 2 for f in fits) for fits in moved]).T
    assert list(base.error_budget()) == ["data", "prior on b", "prior on c"]
    assert_allclose(base.error_budget(), variances / np.diag(base.covariance)[:, None], atol=1e-8)


def test_correlated_priors_share_a_column_of_the_budget(line):
    cov = pd.DataFrame([[0.01, 0.005], [0.005, 0.01]], ["x", "z"], ["x", "z"])
    fit = lz.NormalPrior("y ~ x + z", line, prior_cov=cov, sigma=0.5).fit()
    X, V = np.column_stack([np.ones(25), line.x, line.z]), fit.covariance.to_numpy()
    data = np.diag(V @ X.T @ X @ V) / 0.25 / np.diag(V)
    assert_allclose(fit.error_budget()[["data", "prior on x, z"]].T, [data, 1 - data])


def test_ridge_pulls_add_up_to_the_priors_chi_square(line):
    fit = lz.NormalPrior("y ~ x + z", line, ridge=3.0).fit()
    assert (fit.pulls**2).sum() == pytest.approx(fit.chi2.prior)


def test_ridge_path_is_scikit_learns(line):
    path = lz.ridge_path(lz.NormalPrior("y ~ x + z", line), [100, 1, 10])
    for strength, row in path.estimate.iterrows():
        peer = Ridge(strength).fit(line[["x", "z"]], line.y)
        assert_allclose(row, [peer.intercept_, *peer.coef_])
    assert path.best_lambda == 1
    assert "least lambda" in path.notes[0]


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
@pytest.mark.parametrize("signal", [0, 1e4])
def test_lambda_of_greatest_evidence(line, unit, signal):
    data = line.assign(x=line.x * unit, z=line.z * unit, y=line.y + signal * line.x)
    X = data[["x", "z"]].to_numpy()
    centred, y = X - X.mean(axis=0), (data.y - data.y.mean()).to_numpy()
    U, s, _ = np.linalg.svd(centred, full_matrices=False)
    rss = np.sum((y - U @ (U.T @ y)) ** 2)

    def loss(log_lambda):
        inflation = 1 + s**2 / np.exp(log_lambda)
        return np.log(inflation).sum() + 24 * np.log(rss + np.sum((U.T @ y) ** 2 / inflation))

    expected = optimize.minimize_scalar(loss, bounds=(-70, 40), method="bounded").x
    path = lz.ridge_path(lz.NormalPrior("y ~ x + z", data))
    assert np.log(path.best_lambda) == pytest.approx(expected, abs=1e-3)
    assert_allclose(path.table["effective_parameters"].iloc[[0, -1]], [3, 1], atol=0.01)


def test_path_of_a_curve_scales_its_priors(decay):
    free = lz.Curve(DECAY, decay, start={"a": 1, "k": 1, "c": 0}, sigma=0.1)
    path = lz.ridge_path(free.with_options(priors={"c": lz.Normal(0, 1)}))
    measured = free.fit()
    c, variance = measured.mode["c"], measured.covariance.loc["c", "c"]
    # For one normal measurement the best prior variance is c^2 less its own.
    assert 1 / path.best_lambda == pytest.approx(c**2 - variance, rel=0.05)
    assert stats.spearmanr(path.estimate.index, path.estimate["c"]).statistic == pytest.approx(-1)
    assert f"lambda = {path.best_lambda:.4g}" in repr(path)
    with pytest.raises(lz.InputError, match="no prior to tighten"):
        lz.ridge_path(free)
