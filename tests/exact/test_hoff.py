"""Chapter 9 of Hoff (2009), A First Course in Bayesian Statistical Methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import HOFF, OXYGEN

import linzoo as lz


@pytest.fixture
def hoff(reference):
    return reference("reference/hoff.json")


@pytest.fixture
def train(reference):
    return reference("data/hoff/diabetes_train.csv")


@pytest.fixture
def permuted(reference, train):
    return train.assign(y=reference("data/hoff/diabetes_train_yperm.csv")["y_perm"])


def test_least_squares_as_printed(oxygen):
    fit = lz.ols(OXYGEN, oxygen)
    assert_allclose(fit.summary()["estimate"], [-51.29, 13.11, 2.09, -0.32], atol=0.005)
    assert_allclose(fit.summary()["se"], [12.25, 15.76, 0.53, 0.65], atol=0.005)
    assert fit.sigma2 == pytest.approx(8.54, abs=0.005)


def test_g_prior_as_printed(oxygen):
    means = lz.GPrior(OXYGEN, oxygen, **HOFF).fit().summary()["mean"]
    assert_allclose(means[:4], [-47.35, 12.10, 1.93, -0.29], atol=0.005)


def test_table_9_1_as_printed(oxygen):
    fit = lz.SpikeSlab(OXYGEN, oxygen, model_prior=lz.Uniform(), **HOFF).fit()
    top = fit.top_models()
    both = ("aerobic", "age")
    assert list(top["terms"]) == [both, (*both, "aerobic:age"), ("age",), ("aerobic",), ()]
    assert_allclose(top["log_evidence"], [-36.42, -37.60, -37.66, -42.35, -44.33], atol=0.005)
    assert_allclose(top["probability"], [0.63, 0.19, 0.18, 0, 0], atol=0.005)
    assert_allclose(fit.prior_inclusion, [0.6, 0.6, 0.2])


def test_oxygen_to_full_precision(oxygen, hoff):
    ols, expected = lz.ols(OXYGEN, oxygen).summary(), hoff["o2_ols"]["recomputed"]
    assert_allclose(ols[["estimate", "se"]].T, [expected["coef"], expected["se"]], rtol=1e-10)
    summary = lz.GPrior(OXYGEN, oxygen, **HOFF).fit().summary()
    expected = hoff["o2_gprior"]["recomputed"]
    assert_allclose(summary["mean"], [*expected["mean"], expected["mean_sigma2"]], rtol=1e-10)
    assert_allclose(summary["sd"][:4], expected["sd_exact"], rtol=1e-10)
    top = lz.SpikeSlab(OXYGEN, oxygen, model_prior=lz.Uniform(), **HOFF).fit().top_models()
    expected = hoff["table_9_1"]["recomputed"]
    assert_allclose(top["log_evidence"][::-1], sorted(expected["log_py"]), rtol=1e-12)
    assert_allclose(top["probability"][::-1], sorted(expected["prob"]), rtol=1e-9)


def test_semi_conjugate(oxygen, hoff):
    covariance = np.diag([50.0, 20, 5, 2]) ** 2
    model = lz.SemiConjugate(
        OXYGEN, oxygen, prior_mean=np.zeros(4), prior_cov=covariance, sigma0_sq=8.54
    )
    fit, expected = model.fit(), hoff["o2_semi_conjugate"]["quadrature"]
    assert_allclose(fit.summary()["mean"], [*expected["mean"], expected["mean_sigma2"]], rtol=1e-6)
    assert_allclose(fit.summary()["sd"][:4], expected["sd"], rtol=1e-6)
    assert fit.log_evidence == pytest.approx(expected["log_evidence"], abs=1e-7)


def test_backward_elimination(train, permuted, hoff):
    for table, key, count in ((train, "diabetes", 20), (permuted, "diabetes_permuted", 18)):
        result = lz.backward_elimination("y ~ 0 + .", table)
        assert list(result.kept) == hoff[key]["recomputed"]["backward_terms"]
        assert (len(result.kept), len(result.path)) == (count, 64 - count)
    assert [(result.summary()["t"].abs() > t).sum() for t in (2, 3)] == [17, 4]


def test_diabetes_selection_and_test_errors(train, reference):
    model = lz.SpikeSlab("y ~ 0 + .", train, g="n", nu0=1, model_prior=lz.Uniform())
    fit, expected = model.fit(seed=1, tolerance=0.005), reference("reference/diabetes_pip.csv")
    # The reference is printed to four decimals.
    error = np.sqrt(fit.inclusion_mcse.to_numpy() ** 2 + expected["mcse"] ** 2 + 5e-5**2)
    assert np.max(abs(fit.inclusion.to_numpy() - expected["pip"]) / error) < 4.5
    assert len(fit.median_model) == 6
    test = reference("data/hoff/diabetes_test.csv")
    fits = lz.ols("y ~ 0 + .", train), lz.backward_elimination("y ~ 0 + .", train), fit
    errors = [np.mean((each.predict(test)["mean"] - test["y"]) ** 2) for each in fits]
    assert_allclose(errors, [0.67, 0.53, 0.45], atol=0.005)


def test_permuted_response_selects_nothing(permuted):
    fit = lz.SpikeSlab("y ~ 0 + .", permuted, g="n", nu0=1, model_prior=lz.Uniform()).fit(seed=1)
    assert 0.25 < fit.inclusion.max() < 0.5
