import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import G_RULES, OXYGEN, base_table, g_prior_model, matrix, semi_conjugate_model
from scipy import stats
from sklearn.linear_model import Ridge

import linzoo as lz

pytestmark = pytest.mark.filterwarnings("ignore::linzoo.PriorWarning")  # Small g are on purpose.


@pytest.mark.parametrize("g", G_RULES, ids=str)
@pytest.mark.parametrize(
    ("options", "flat"),
    [
        ({}, [0]),
        ({"controls": ["x3"], "nu0": 3, "sigma0_sq": 2.0}, [0, 3]),
        ({"shrink_intercept": True, "nu0": 1}, []),
        ({"shrink_intercept": True, "controls": ["x2"]}, [2]),
    ],
)
def test_g_prior_matches_direct_integration(g, options, flat):
    table, w = base_table(15), np.linspace(0.5, 3, 15)
    X, slab = matrix(table, "x1", "x2", "x3"), [j for j in range(4) if j not in flat]
    rule = {"n": 15, "bric": max(15, len(slab) ** 2)}.get(g, g)
    noise = options.get("nu0", 0), options.get("sigma0_sq")
    evidence, mean, second, sigma2 = g_prior_model(
        X[:, flat], X[:, slab], table.y.to_numpy(), w, rule, *noise
    )
    fit = lz.GPrior("y ~ .", table, weights=w, g=g, **options).fit()
    summary = fit.summary().iloc[[*flat, *slab, 4]]
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-8)
    assert_allclose(summary["mean"], [*mean, sigma2], rtol=1e-8)
    assert_allclose(summary["sd"][:4], np.sqrt(second - mean**2), rtol=1e-8)


def test_proper_g_prior_evidence_is_a_multivariate_t():
    table, mean = base_table(20), np.array([1.0, 1.5, 0, -0.5])
    X = matrix(table, "x1", "x2", "x3")
    model = lz.GPrior(
        "y ~ .", table, g=7, nu0=4, sigma0_sq=1.3, shrink_intercept=True, prior_mean=mean
    )
    shape = 1.3 * (np.eye(20) + 7 * X @ np.linalg.pinv(X))
    assert model.fit().log_evidence == pytest.approx(
        stats.multivariate_t(X @ mean, shape, 4).logpdf(table.y)
    )
    estimate = np.linalg.lstsq(X, table.y)[0]
    assert_allclose(model.fit().summary()["mean"][:4], (mean + 7 * estimate) / 8)


@pytest.mark.parametrize(("n", "p", "conflict"), [(30, 3, 0), (10, 20, 0), (8, 1, 9)])
def test_semi_conjugate_matches_the_marginal_of_y(n, p, conflict):
    rng = np.random.default_rng(n)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, p))])
    y, root = X[:, 1] + 0.3 * rng.normal(size=n), rng.normal(size=(p + 1, p + 1)) / 3
    mean, covariance = np.full(p + 1, float(conflict)), root @ root.T + np.eye(p + 1)
    evidence, centre, sd, sigma2 = semi_conjugate_model(X, y, mean, covariance, 2, 0.2)
    model = lz.SemiConjugate.from_arrays(
        X[:, 1:], y, prior_mean=mean, prior_cov=covariance, nu0=2, sigma0_sq=0.2
    )
    fit = model.fit()
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-8)
    assert_allclose(fit.summary()["mean"], [*centre, sigma2], rtol=1e-7)
    assert_allclose(fit.summary()["sd"][:-1], sd, rtol=1e-7)


def test_full_conditionals_are_hoffs(oxygen):
    X, y = matrix(oxygen, "aerobic", "age", "aerobic * age"), oxygen.uptake.to_numpy()
    mean, variances = np.array([-10.0, 1, 1, 0]), np.array([50.0, 20, 5, 2]) ** 2
    posterior = lz.analytic.semi_conjugate(
        X, y, prior_mean=mean, prior_cov=variances, sigma0_sq=8.54
    )
    V = np.linalg.inv(np.diag(1 / variances) + X.T @ X / 5)
    assert_allclose(posterior.beta_given(5.0)[0], V @ (mean / variances + X.T @ y / 5))
    assert_allclose(posterior.beta_given(5.0)[1], V)
    assert_allclose(posterior.sigma2_given(mean), [6.5, (8.54 + np.sum((y - X @ mean) ** 2)) / 2])


@pytest.mark.parametrize("formula", ["y ~ t + I(t**2) + I(t**3)", "y ~ t * u", "y ~ t + near"])
def test_the_automatic_prior_stays_weak(formula):
    rng = np.random.default_rng(3)
    t, u, tiny, noise = rng.normal(size=(4, 60))
    table = pd.DataFrame({"t": t + 100, "u": u + 50, "near": t + 100 + 1e-4 * tiny})
    table["y"] = t**3 + 4 * t * u + 5 * tiny + noise
    ols, summary = (
        lz.ols(formula, table).summary(),
        lz.SemiConjugate(formula, table).fit().summary()[:-1],
    )
    assert np.max(abs(summary["mean"] - ols["estimate"]) / ols["se"]) < 0.01
    assert_allclose(summary["sd"], ols["se"], rtol=0.03)
    assert (summary["prior_sd"] > 9 * ols["estimate"].abs()).all()


@pytest.mark.parametrize("shape", [(40, 5), (10, 20)])
@pytest.mark.parametrize("sigma", [None, 0.7])
def test_ridge_is_scikit_learns(shape, sigma):
    rng = np.random.default_rng(1)
    X, y, w = rng.normal(3, 2, shape), rng.normal(size=shape[0]), rng.uniform(0.5, 2, shape[0])
    peer = Ridge(alpha=3.5).fit(X, y, sample_weight=w)
    fit = lz.NormalPrior.from_arrays(X, y, weights=w, ridge=3.5, sigma=sigma).fit("map")
    assert_allclose(fit.mode, [peer.intercept_, *peer.coef_], rtol=1e-9)


def test_a_prior_is_one_more_row():
    table = base_table(20).assign(error=np.linspace(0.5, 1.5, 20))
    fit = lz.NormalPrior(
        "y ~ x1 + x2", table, sigma="error", priors={"x1": lz.Normal(1.5, 0.1)}
    ).fit("map")
    rows = np.vstack([matrix(table, "x1", "x2") / table[["error"]].to_numpy(), [0, 10, 0]])
    target = np.append(table.y / table.error, 15)
    estimate = np.linalg.lstsq(rows, target)[0]
    squares = (target - rows @ estimate) ** 2
    assert_allclose(fit.mode, estimate)
    assert_allclose(fit.covariance, np.linalg.inv(rows.T @ rows))
    assert_allclose([fit.chi2.data, fit.chi2.prior], [squares[:-1].sum(), squares[-1]])
    assert "sigma2" not in fit.summary().index


def test_without_priors_the_mode_is_least_squares(oxygen):
    ols, fit = lz.ols(OXYGEN, oxygen), lz.NormalPrior(OXYGEN, oxygen).fit("map")
    table, summary = ols.summary(), fit.summary()
    assert_allclose(summary[["mean", "sd"]][:4], table[["estimate", "se"]])
    assert_allclose(
        summary["upper"][:4], table["estimate"] + stats.t.ppf(0.975, 8) * table["se"], rtol=1e-4
    )
    assert summary.loc["sigma2", "mean"] == pytest.approx(ols.sigma2)


def test_unknown_sigma_is_rss_over_the_spare_degrees_of_freedom():
    table = base_table(20)
    fit = lz.NormalPrior("y ~ x1 + x2", table, priors={"x1": lz.Normal(1.5, 0.2)}).fit("map")
    X, sigma2 = matrix(table, "x1", "x2"), fit.summary().loc["sigma2", "mean"]
    covariance = np.linalg.inv(X.T @ X / sigma2 + np.diag([0, 25, 0]))
    effective = np.trace(X @ covariance @ X.T) / sigma2
    assert sigma2 == pytest.approx(np.sum((table.y - X @ fit.mode) ** 2) / (20 - effective))
    assert_allclose(fit.covariance, covariance)


@pytest.mark.parametrize("name", ["x1", "Intercept"])
def test_fixing_is_an_offset_and_the_limit_of_a_tight_prior(name):
    table = base_table()
    fixed = lz.NormalPrior("y ~ .", table, fixed={name: 1.7}).fit()
    moved = table.assign(y=table.y - 1.7 * (table.x1 if name == "x1" else 1))
    offset = lz.NormalPrior(f"y ~ . - {name if name == 'x1' else 1}", moved).fit()
    tight = lz.NormalPrior("y ~ .", table, priors={name: lz.Normal(1.7, 1e-12)}).fit()
    assert list(fixed.summary().loc[name]) == [1.7, 0, 1.7, 1.7]
    for other in (offset, tight):
        assert_allclose(
            fixed.summary().drop(name), other.summary().drop(name, errors="ignore"), rtol=1e-3
        )
        assert_allclose(fixed.mode.drop(name), other.mode.drop(name, errors="ignore"), rtol=1e-9)
        assert fixed.log_evidence == pytest.approx(other.log_evidence, abs=1e-8)


@pytest.mark.parametrize("model", [lz.GPrior, lz.NormalPrior, lz.SpikeSlab])
def test_the_univariate_normal_model(model):
    y = base_table(9).y
    summary = model("y ~ 1", {"y": y}).fit().summary(interval="eti")
    assert_allclose(
        summary.loc["Intercept", ["lower", "upper"]],
        stats.t.interval(0.95, 8, y.mean(), y.sem()),
        rtol=1e-7,
    )
    noise = stats.invgamma(4, scale=4 * y.var())
    assert_allclose(
        summary.loc["sigma2"].iloc[:4],
        [noise.mean(), noise.std(), *noise.interval(0.95)],
        rtol=1e-7,
    )


@pytest.mark.parametrize("model", [lz.GPrior, lz.NormalPrior])
def test_moments_that_do_not_exist_are_infinite(model):
    summary = model("y ~ 1", {"y": [1.0, 2, 4]}).fit().summary()
    assert np.isinf(summary[["mean", "sd"]]).to_numpy().tolist() == [[False, True], [True, True]]
    assert np.isfinite(summary[["lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize("model", [lz.GPrior, lz.SemiConjugate])
def test_an_improper_posterior_is_refused(model):
    with pytest.raises(lz.InputError, match="nu0=1"):
        model("y ~ .", base_table(4), nu0=0)
    assert "depends on its prior" in model("y ~ .", base_table(4), nu0=1).fit().notes[0]


@pytest.mark.parametrize("model", [lz.GPrior, lz.SpikeSlab])
def test_a_fixed_g_that_distorts_the_fit_says_so(model):
    table = base_table().assign(y=lambda t: t.y + 100 * t.x1)
    with pytest.warns(lz.PriorWarning, match="fixed g = 50"):
        assert "fixed g = 50" in model("y ~ .", table, g="n").fit().notes[0]


def test_a_labelled_prior_is_matched_by_name():
    table, names = base_table(), ["x3", "x1"]
    covariance = pd.DataFrame([[1, 0.05], [0.05, 0.01]], names, names)
    named = lz.NormalPrior(
        "y ~ .", table, prior_mean=pd.Series([0.5, 1], names), prior_cov=covariance, sigma=1
    )
    X, precision = matrix(table, "x1", "x2", "x3"), np.zeros((4, 4))
    precision[np.ix_([3, 1], [3, 1])] = np.linalg.inv(covariance)
    expected = np.linalg.solve(X.T @ X + precision, X.T @ table.y + precision @ [0, 1, 0, 0.5])
    assert_allclose(named.fit().mode, expected)


def test_the_array_functions_agree_with_the_models():
    table = base_table()
    X, y = matrix(table, "x1", "x2", "x3"), table.y
    assert_allclose(lz.analytic.least_squares(X, y).estimate, np.linalg.lstsq(X, y)[0])
    assert_allclose(lz.analytic.normal_map(X, y).mode, np.linalg.lstsq(X, y)[0])
    pairs = [
        (lz.analytic.g_prior, lz.GPrior),
        (lz.analytic.semi_conjugate, lz.SemiConjugate),
        (lz.analytic.enumerate_models, lz.SpikeSlab),
    ]
    for function, model in pairs:
        fit, result = model("y ~ .", table).fit(), function(X, y)
        assert_allclose([result.mean, result.sd], fit.summary()[["mean", "sd"]][:4].T)
        assert result.log_evidence == pytest.approx(fit.log_evidence)
