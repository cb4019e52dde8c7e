import numpy as np
import pandas as pd
import pytest

pytest.importorskip("sklearn")

from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import linzoo as lz
from linzoo.sklearn import (
    GPriorRegressor,
    NormalPriorRegressor,
    SemiConjugateRegressor,
    SpikeSlabRegressor,
)


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(60, 4)), columns=["a", "b", "c d", "e"])
    return X, 1 + 2 * X["a"] - 3 * X["c d"] + rng.normal(size=60)


# The checks fit pure noise, in which it is right to select nothing.
@pytest.mark.filterwarnings("ignore::linzoo.LinzooWarning", "ignore:No features were selected")
@pytest.mark.parametrize(
    "kind", [GPriorRegressor, NormalPriorRegressor, SemiConjugateRegressor, SpikeSlabRegressor]
)
def test_scikit_learns_own_checks_pass(kind):
    results = check_estimator(kind(draws=50), on_skip=None, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(r["status"] == "passed" for r in results) > 40


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_is_scikit_learns(data, fit_intercept):
    X, y = data
    weights = np.linspace(0.5, 2, len(y))
    ours = NormalPriorRegressor(ridge=7.0, fit_intercept=fit_intercept).fit(X, y, weights)
    theirs = Ridge(7.0, fit_intercept=fit_intercept).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_)
    np.testing.assert_allclose(ours.predict(X, return_std=True)[0], theirs.predict(X))


def test_std_is_that_of_a_new_response(data):
    X, y = data
    ones = np.column_stack([np.ones(len(X)), X])
    leverage = np.diag(ones @ np.linalg.pinv(ones))
    _, std = NormalPriorRegressor(sigma=2.0).fit(X, y).predict(X, return_std=True)
    np.testing.assert_allclose(std, 2 * np.sqrt(1 + leverage))


def test_selects_features_in_a_pipeline(data):
    pipeline = make_pipeline(SpikeSlabRegressor(), LinearRegression()).fit(*data)
    assert list(pipeline[0].get_feature_names_out()) == ["a", "c d"]
    assert pipeline[1].n_features_in_ == 2


def test_forced_features_are_certain_and_constant_ones_are_out(data):
    X, y = data
    with pytest.warns(lz.DataWarning, match="'b'"):
        fitted = SpikeSlabRegressor(always=["e"]).fit(X.assign(b=5.0), y)
    assert (fitted.inclusion_[1], fitted.coef_[1], fitted.inclusion_[3]) == (0, 0, 1)
    assert fitted.coef_[2] == pytest.approx(-3, abs=0.5)


def test_grid_search_rejects_overwhelming_shrinkage(data):
    search = GridSearchCV(NormalPriorRegressor(), {"ridge": [1e5, 0.1]}, cv=3).fit(*data)
    assert search.best_params_ == {"ridge": 0.1}
