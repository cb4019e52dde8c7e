"""NIST's Statistical Reference Datasets for nonlinear regression, with default settings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linzoo as lz

NAMES = [
    *["Bennett5", "BoxBOD", "Chwirut1", "Chwirut2", "DanWood", "ENSO", "Eckerle4", "Gauss1"],
    *["Gauss2", "Gauss3", "Hahn1", "Kirby2", "Lanczos1", "Lanczos2", "Lanczos3", "MGH09", "MGH10"],
    *["MGH17", "Misra1a", "Misra1b", "Misra1c", "Misra1d", "Nelson", "Rat42", "Rat43", "Roszman1"],
    "Thurber",
]


@pytest.fixture
def problem(reference):
    def load(name, start):
        certified = reference("data/nist_nonlinear/certified.json")[name]
        data = reference(f"data/nist_nonlinear/{certified['file']}")
        return certified, data, dict(zip(certified["params"], certified[start], strict=True))

    return load


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("name", NAMES)
def test_certified_values(problem, name, start):
    certified, data, start = problem(name, start)
    fit = lz.Curve(f"{certified['response']} ~ {certified['formula']}", data, start=start).fit()
    names = certified["params"]
    assert_allclose(fit.mode[names], certified["coef"], rtol=1e-6)
    if name != "Lanczos1":  # Its residuals are rounding error.
        sd = np.sqrt(np.diag(fit.covariance.loc[names, names]))
        assert_allclose(sd, certified["coef_sd"], rtol=1e-4)


@pytest.mark.parametrize("name", ["Lanczos3", "MGH10", "MGH17"])
def test_bounds_that_do_not_bind_leave_hard_problems_solved(problem, name):
    certified, data, start = problem(name, "start1")
    bounds = {key: (0, None) for key, value in start.items() if value > 0}
    fit = lz.Curve(f"y ~ {certified['formula']}", data, start=start, bounds=bounds).fit()
    assert_allclose(fit.mode[certified["params"]], certified["coef"], rtol=1e-6)


@pytest.mark.parametrize("name", ["Bennett5", "MGH10"])
def test_bands_stay_with_the_data_when_parameters_are_nearly_collinear(problem, name):
    certified, data, start = problem(name, "start2")
    fit = lz.Curve(f"y ~ {certified['formula']}", data, start=start).fit(seed=1)
    # The leverages add up to the number of parameters; Student's t inflates each variance.
    df = certified["df_resid"]
    leverage = (fit.predict(data, "mean")["sd"] / certified["residual_sd"]) ** 2 * (df - 2) / df
    assert leverage.sum() == pytest.approx(3, rel=1e-4)
    assert (
        fit.predict_draws(data, "mean").std(("chain", "draw")) < 2 * certified["residual_sd"]
    ).all()
