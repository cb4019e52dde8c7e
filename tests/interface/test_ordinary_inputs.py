"""Everyday inputs that other packages have got wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import G_RULES, LINEAR_MODELS, base_table, g_prior_model, matrix

import linzoo as lz

pytestmark = pytest.mark.filterwarnings("ignore::linzoo.PriorWarning")
each_model = pytest.mark.parametrize("model", LINEAR_MODELS)


@pytest.mark.parametrize("method", ["exact", "gibbs"])
@pytest.mark.parametrize(
    "change",
    [{"x1": lambda t: t.x1 * 1e-5}, {"y": lambda t: t.y + 1e9}, {"x2": lambda t: t.x2 + 1e9}],
)
def test_units_leave_inclusion_alone(change, method):
    expected = lz.SpikeSlab("y ~ .", base_table()).fit().inclusion
    fit = lz.SpikeSlab("y ~ .", base_table().assign(**change)).fit(method, seed=1)
    assert (abs(fit.inclusion - expected) < 1e-6 + 4 * fit.inclusion_mcse).all()


@each_model
def test_a_huge_offset_leaves_the_slopes_alone(model):
    near, far = (
        model("y ~ .", base_table().assign(y=lambda t, c=c: t.y + c)).fit().summary()
        for c in (0, 1e9)
    )
    assert_allclose(far[["mean", "sd"]][1:], near[["mean", "sd"]][1:], atol=1e-6)
    assert far.loc["Intercept", "mean"] - 1e9 == pytest.approx(
        near.loc["Intercept", "mean"], abs=1e-6
    )


@pytest.mark.parametrize("g", G_RULES, ids=str)
@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_a_perfect_fit_stays_finite_under_selection(g, method):
    fit = lz.SpikeSlab("y ~ .", base_table().assign(y=lambda t: 2 * t.x1), g=g).fit(method, seed=1)
    assert fit.inclusion["x1"] > 1 - 1e-9
    assert np.isfinite(fit.summary()[["mean", "sd", "lower", "upper"]]).all(axis=None)
    assert np.isfinite(fit.log_evidence)
    assert any("floored" in note for note in fit.notes)


@each_model
def test_a_perfect_fit_stays_finite(model):
    fit = model("y ~ .", base_table().assign(y=lambda t: 2 * t.x1)).fit()
    assert_allclose(fit.summary().loc["x1", ["mean", "lower", "upper"]], 2, rtol=1e-10)
    assert np.isfinite([fit.log_evidence, *fit.summary()["sd"]]).all()


@each_model
def test_a_constant_column_is_left_out(model):
    with pytest.warns(lz.DataWarning, match="'level'"):
        fit = model("y ~ .", base_table().assign(level=3.3)).fit()
    pd.testing.assert_frame_equal(fit.summary(), model("y ~ .", base_table()).fit().summary())


def test_copies_of_a_column_share_it():
    fit = lz.SpikeSlab("y ~ .", base_table().assign(again=lambda t: t.x1)).fit()
    summary = fit.summary()
    assert_allclose(summary.loc["x1"], summary.loc["again"], rtol=1e-6)
    assert summary.loc["x1", "pip"] == pytest.approx(0.5)
    assert (summary.loc[["x2", "x3"], "sd"] < 0.2).all()
    assert np.isfinite(fit.model.submodel(fit.median_model).fit().log_evidence)


def test_a_rounded_copy_is_pointed_out():
    table = base_table().assign(rounded=lambda t: t.x2.round(8))
    assert "'rounded' is very nearly collinear" in lz.SpikeSlab("y ~ .", table).fit().notes[0]


def test_without_priors_the_bands_are_those_of_least_squares():
    table = base_table()
    ours, classical = lz.NormalPrior("y ~ .", table).fit(), lz.ols("y ~ .", table)
    assert_allclose(
        ours.predict(table)[["lower", "upper"]], classical.predict(table)[["lower", "upper"]]
    )


def test_copies_under_a_normal_prior_share_the_effect():
    means = (
        lz.SemiConjugate("y ~ .", base_table().assign(again=lambda t: t.x1)).fit().summary()["mean"]
    )
    assert_allclose(
        means[["x1", "again"]],
        lz.ols("y ~ .", base_table()).summary().loc["x1", "estimate"] / 2,
        rtol=1e-3,
    )


@pytest.mark.parametrize("model", [lz.GPrior, lambda *a, **k: lz.SpikeSlab(*a, **k, always=["x1"])])
def test_the_exact_sd_at_g_of_one(model):
    table = base_table()
    sxx, r2 = 49 * table.x1.var(), table.x1.corr(table.y) ** 2
    expected = np.sqrt(0.5 * 49 * table.y.var() * (1 - r2 / 2) / 47 / sxx)
    assert model("y ~ x1", table, g=1).fit().summary().loc["x1", "sd"] == pytest.approx(expected)


def test_a_refit_keeps_the_priors():
    table, options = (
        base_table(),
        {"nu0": 3, "sigma0_sq": 2, "shrink_intercept": True, "weights": np.arange(1.0, 51)},
    )
    wide = table.assign(**{f"n{i}": np.sin(i * np.arange(50)) for i in range(1, 7)})
    model = lz.SpikeSlab("y ~ .", wide, g="bric", always=["x2"], **options)
    refit = model.submodel(["x1"]).fit()
    pd.testing.assert_frame_equal(
        refit.summary(), lz.GPrior("y ~ x1 + x2", table, g=100, **options).fit().summary()
    )


@each_model
def test_weights_are_precisions(model):
    """Scaling each row by the root of its weight must give the same slopes as least squares."""
    table = base_table(300).assign(w=np.random.default_rng(1).lognormal(size=300))
    X, root = matrix(table, "x1"), np.sqrt(table.w.to_numpy())
    fit = model("y ~ x1", table, weights="w").fit(seed=1)
    assert_allclose(
        fit.summary()["mean"][:2], np.linalg.lstsq(X * root[:, None], table.y * root)[0], rtol=0.003
    )
    new = pd.DataFrame({"x1": 0.0, "w": [1, 0.01]})
    noise = fit.predict(new)["sd"] ** 2 - fit.predict(new, "mean")["sd"] ** 2
    assert_allclose(noise, fit.summary().loc["sigma2", "mean"] / new.w)
    with pytest.raises(lz.InputError, match="weights"):
        fit.predict(new[["x1"]])


@each_model
def test_rows_of_weight_zero_do_not_count(model):
    w = np.tile([0.0, 1], 25)
    weighted, kept = (
        model("y ~ .", base_table(), weights=w).fit(),
        model("y ~ .", base_table()[w > 0]).fit(),
    )
    assert (weighted.n_obs, weighted.log_evidence) == (25, pytest.approx(kept.log_evidence))


def test_hyper_g_with_seven_rows():
    table = base_table(7)
    X, y, w = matrix(table, "x1", "x2", "x3"), table.y.to_numpy(), np.ones(7)
    full, null = (g_prior_model(X[:, :1], X[:, 1:k], y, w, lz.HyperG())[0] for k in (4, 1))
    ours = (
        lz.SpikeSlab("y ~ .", table, g=lz.HyperG())
        .fit()
        .top_models()
        .set_index("terms")["log_evidence"]
        .to_dict()
    )
    assert ours["x1", "x2", "x3"] - ours[()] == pytest.approx(full - null)


def test_always_terms_do_not_count_in_the_model_prior():
    fit = lz.SpikeSlab("y ~ .", base_table(), model_prior=lz.Bernoulli(0.2), always=["x2"]).fit()
    assert fit.prior_inclusion.to_dict() == pytest.approx({"x1": 0.2, "x3": 0.2})


@each_model
def test_one_predictor_one_new_row_and_one_level(model):
    table = base_table(60).assign(f=list("abc") * 20)
    fit = model("y ~ x1 + f", table).fit(seed=1)
    assert_allclose(fit.predict(table.iloc[[4]]), fit.predict(table).iloc[[4]])
    assert model("y ~ x1", table).fit().predict({"x1": [1.0]})["mean"].item() == pytest.approx(
        3, abs=0.5
    )
    with pytest.raises(lz.InputError, match="'zz'"):
        fit.predict({"x1": [0.0], "f": ["zz"]})


@pytest.mark.parametrize("g", G_RULES, ids=str)
def test_many_rows_and_high_correlation_give_finite_bayes_factors(g):
    table = base_table(20_000).assign(x2=lambda t: t.x1 + 0.1 * t.x2, y=lambda t: t.y + 8 * t.x1)
    fit = lz.SpikeSlab("y ~ .", table, g=g).fit()
    assert np.isfinite([fit.log_evidence, *fit.top_models(8)["log_evidence"]]).all()
    assert fit.inclusion["x1"] > 0.99


@each_model
@pytest.mark.parametrize("centre", [1e3, 1e9])
def test_the_band_is_narrowest_at_the_centre_of_the_data(model, centre):
    table = base_table().assign(x1=lambda t: t.x1 + centre)
    band = (
        model("y ~ x1", table)
        .fit(seed=1)
        .predict({"x1": table.x1.mean() + np.arange(-3, 4)}, "mean")
    )
    assert band["sd"].argmin() == (band["upper"] - band["lower"]).argmin() == 3
    assert band["sd"][3] == pytest.approx(np.sqrt(lz.ols("y ~ x1", table).sigma2 / 50), rel=0.05)


@pytest.mark.parametrize("model", [lz.SemiConjugate, lz.NormalPrior])
def test_prior_variance_is_kept_in_the_null_space(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 20))
    fit = model.from_arrays(X, rng.normal(size=10), intercept=False, prior_cov=4.0).fit()
    assert_allclose(fit.predict(np.linalg.svd(X)[2][10:], "mean")["sd"], 2)


@each_model
def test_a_constant_response_is_refused(model):
    with pytest.raises(lz.InputError, match="y is 4 in every row"):
        model("y ~ .", base_table().assign(y=4.0))


@each_model
def test_missing_values(model):
    table = base_table()
    table.loc[[3, 7], "x1"], table.loc[9, "x3"] = np.nan, np.nan
    with pytest.warns(lz.DataWarning, match="2 "):
        fit = model("y ~ x1 + x2", table).fit()
    assert (fit.n_obs, fit.model.design.dropped_rows) == (48, 2)
    assert list(np.flatnonzero(fit.predict(table).isna().any(axis=1))) == [3, 7]


def test_a_certain_term_is_told_from_a_stuck_one():
    fit = lz.SpikeSlab("y ~ .", base_table()).fit("gibbs", seed=1)
    assert fit.idata.posterior["z"].sel(term="x1").all()
    assert fit.inclusion_table().loc["x1", "switches"] > 100


@pytest.mark.parametrize(
    ("attempt", "culprit"),
    [
        (lambda t: lz.SemiConjugate("y ~ .", t, priors={"x11": lz.Normal(0, 1)}), "'x11'.*'x1'"),
        (lambda t: lz.SemiConjugate("y ~ x1", t, prior_cov=[[1, 2], [2, 1]]), "positive definite"),
        (lambda t: lz.SemiConjugate("y ~ x1", t, prior_cov=np.eye(3)), "2 x 2"),
        (lambda t: lz.SemiConjugate("y ~ x1", t, prior_mean=[0, 0]), "prior_cov"),
        (lambda t: lz.NormalPrior("y ~ x1", t, priors={"x1": (0, 1)}, fixed={"x1": 1}), "'x1'"),
        (lambda t: lz.NormalPrior("y ~ x1", t, ridge=-1), "ridge"),
        (lambda t: lz.NormalPrior("y ~ x1", t, sigma=0), "sigma"),
        (lambda t: lz.GPrior("y ~ .", t, g="zs"), "ZellnerSiow"),
        (lambda t: lz.GPrior("y ~ .", t, sigma0_sq=2), "nu0"),
        (lambda t: lz.GPrior("y ~ .", t[:3]), "too few rows"),
        (lambda t: lz.SpikeSlab("y ~ .", t[:3]), "too few rows"),
        (lambda t: lz.SpikeSlab("y ~ .", t, always=["x4"]), "'x4'"),
        (lambda t: lz.SpikeSlab("y ~ .", t, model_prior=lz.Bernoulli({"x1": 0.5})), "x2"),
        (lambda t: lz.SpikeSlab("y ~ .", t, weights=-np.ones(50)), "weight"),
        (lambda t: lz.GPrior("y ~ .", t).fit(draws=10**9), "limit"),
        (lambda t: lz.SpikeSlab("y ~ .", t).fit(draws=10**9), "limit"),
        (lambda t: lz.SemiConjugate.from_arrays(np.tile(t, 1300), t.y), "5,000 coefficients"),
        (lambda t: lz.GPrior("y ~ .", t).fit(seed=-1), "seed"),
        (lambda t: lz.GPrior("y ~ .", t).fit().summary(prob=95), "prob"),
        (lambda t: lz.GPrior("y ~ .", t).fit().predict(t, kind="link"), "kind"),
    ],
)
def test_bad_input_names_the_culprit(attempt, culprit):
    with pytest.raises(lz.InputError, match=culprit):
        attempt(base_table())


def test_an_empirical_g_of_zero_is_said():
    table = {"x": [1, 2, 3, 4, 5, 6], "y": [1, 3, 2, 2, 3, 1.2]}
    with pytest.warns(lz.PriorWarning, match="chose g = 0"):
        fit = lz.GPrior("y ~ x", table, g=lz.EmpiricalBayes()).fit()
    assert "no finding" in repr(fit)


@pytest.mark.parametrize("order", [1, -1])
def test_a_coefficients_prior_overrides_its_terms(order):
    table = {"g": list("abc") * 3, "y": np.sin(np.arange(9.0))}
    priors = dict([("g[T.b]", lz.Normal(5, 0.1)), ("g", lz.Normal(0, 10))][::order])
    stated = lz.NormalPrior("y ~ g", table, priors=priors).prior_table()["prior_sd"]
    assert stated.tolist() == pytest.approx([np.inf, 0.1, 10])


@pytest.mark.parametrize(
    ("mean", "covariance", "message"),
    [
        ({"aerobic": 50, "age": 1}, {"age": 1}, "no variance"),
        ({"age": 1, "aerobic": 2, "Intercept": 3}, np.diag([1e-4, 1, 100]), "Label both"),
        ([1, 2, 3], {"age": 1e-4, "aerobic": 1, "Intercept": 100}, "Label both"),
    ],
)
def test_a_prior_mean_and_covariance_that_do_not_match(oxygen, mean, covariance, message):
    with pytest.raises(lz.InputError, match=message):
        lz.SemiConjugate("uptake ~ aerobic + age", oxygen, prior_mean=mean, prior_cov=covariance)
