import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import linzoo as lz
from linzoo.workflow import comparison, loo
from linzoo.workflow.comparability import evidence_obstacle


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    table = pd.DataFrame(rng.normal(size=(20, 2)), columns=["x", "z"])
    return table.assign(y=1 + 2 * table["x"] + rng.normal(size=20), w=rng.uniform(0.5, 2, 20))


@pytest.fixture(scope="module")
def outlying(data):
    return data.assign(y=data["y"] + 40 * (data.index == 3))


def columns(data, names=("x", "z")):
    return np.column_stack([np.ones(len(data)), *(data[name] for name in names)])


def left_out(log_density, n):
    """log p(y) - log p(y without i), from a joint density of any subset of the rows."""
    rows = np.arange(n)
    return np.array([log_density(rows) - log_density(np.delete(rows, i)) for i in rows])


def log_t(y, shapes):
    """Multivariate t with nu0 = 3 and sigma0_sq = 2, for each of a stack of shape matrices."""
    n, squares = len(y), np.linalg.solve(shapes, y) @ y
    constant = special.gammaln((3 + n) / 2) - special.gammaln(1.5) - n / 2 * np.log(6 * np.pi)
    return constant - np.linalg.slogdet(shapes)[1] / 2 - (3 + n) / 2 * np.log1p(squares / 6)


def g_prior_density(data, names, gs, log_weights):
    X, y, w = columns(data, names), data["y"].to_numpy(), data["w"].to_numpy()
    shapes = np.diag(1 / w) + np.multiply.outer(gs, X @ np.linalg.solve(X.T * w @ X, X.T))
    return lambda r: special.logsumexp(log_t(y[r], shapes[:, r][:, :, r]) + log_weights)


PROPER = {"shrink_intercept": True, "nu0": 3, "sigma0_sq": 2, "weights": "w"}


def exact_everywhere(model):
    """With too few draws for PSIS, every row takes the exact route."""
    result = loo.leave_one_out(model.fit(draws=10, seed=1))
    assert (result.exact, result.unreliable) == (model.design.n, 0)
    return result.pointwise


def test_psis_agrees_with_refits(data):
    """Under flat priors a refit predicts by least squares' Student t."""
    X, y, refits = columns(data), data["y"].to_numpy(), []
    for i in range(20):
        A, b = np.delete(X, i, axis=0), np.delete(y, i)
        beta, rss = np.linalg.lstsq(A, b)[:2]
        scale = np.sqrt(rss[0] / 16 * (1 + X[i] @ np.linalg.solve(A.T @ A, X[i])))
        refits.append(stats.t.logpdf(y[i], 16, X[i] @ beta, scale))
    model = lz.NormalPrior("y ~ x + z", data)
    fit = model.fit(seed=1)
    result = loo.leave_one_out(fit)
    ratios = np.exp(-fit.idata["log_likelihood"]["y"].to_numpy().reshape(4000, 20))
    mcse = ratios.std(axis=0) / ratios.mean(axis=0) / np.sqrt(4000)
    assert result.exact <= 2
    assert (abs(result.pointwise - refits) < 4 * mcse).all()
    np.testing.assert_allclose(exact_everywhere(model), refits, atol=1e-7)


def test_the_table_is_arviz_s():
    import arviz as az

    data = lz.datasets.load("diabetes")[:150]
    fits = {x: lz.GPrior(f"progression ~ {x}", data).fit(seed=1) for x in ("bp", "bmi", "s5")}
    ours = lz.compare(fits)
    theirs = az.compare(
        {n: az.loo(f.idata, reff=1, pointwise=True) for n, f in fits.items()}, round_to="none"
    )
    assert list(ours.index) == list(theirs.index)
    shared = ["elpd", "se", "elpd_diff", "dse"]
    np.testing.assert_allclose(ours[shared], theirs[shared], atol=1e-9)
    np.testing.assert_allclose(ours["p_loo"], theirs["p"])
    np.testing.assert_allclose(ours["weight"], theirs["weight"], atol=1e-3)


@pytest.mark.parametrize("n", [10, 1_000_000])
def test_stacking_gives_each_fit_the_share_of_rows_that_only_it_predicts(n):
    first = np.arange(n) < 0.3 * n
    pointwise = np.where([first, ~first, np.zeros(n)], -1000.0, -2000.0)
    np.testing.assert_allclose(comparison._stacking_weights(pointwise), [0.3, 0.7, 0], atol=1e-6)


def test_exact_values_under_a_fixed_g(outlying):
    expected = left_out(g_prior_density(outlying, "xz", [20.0], 0), 20)
    model = lz.GPrior("y ~ x + z", outlying, g="n", **PROPER)
    np.testing.assert_allclose(exact_everywhere(model), expected, atol=1e-9)
    mended = loo.leave_one_out(model.fit(seed=1))
    assert mended.exact >= 1
    assert mended.pointwise[3] == pytest.approx(expected[3])


def test_exact_values_under_zellner_siow(outlying):
    gs = np.exp(np.arange(-3, 22, 0.1))
    density = g_prior_density(
        outlying, "xz", gs, stats.invgamma.logpdf(gs, 0.5, scale=10) + np.log(gs)
    )
    model = lz.GPrior("y ~ x + z", outlying, **PROPER)
    np.testing.assert_allclose(exact_everywhere(model), left_out(density, 20), atol=1e-6)


def test_exact_values_under_model_averaging(outlying):
    parts = [g_prior_density(outlying, names, [20.0], 0) for names in ("", "x", "z", "xz")]
    expected = left_out(lambda rows: special.logsumexp([part(rows) for part in parts]), 20)
    model = lz.SpikeSlab("y ~ x + z", outlying, g="n", model_prior=lz.Uniform(), **PROPER)
    np.testing.assert_allclose(exact_everywhere(model), expected, atol=1e-8)


def test_exact_values_under_the_semi_conjugate_prior(outlying):
    X, y, s2 = columns(outlying), outlying["y"].to_numpy(), np.exp(np.arange(-4, 10, 0.05))
    covariance = 4 * X @ X.T + np.multiply.outer(s2, np.diag(1 / outlying["w"]))

    def density(rows):
        block = covariance[:, rows][:, :, rows]
        normal = np.linalg.slogdet(2 * np.pi * block)[1] + np.linalg.solve(block, y[rows]) @ y[rows]
        return special.logsumexp(stats.invgamma.logpdf(s2, 1.5, scale=3) + np.log(s2) - normal / 2)

    model = lz.SemiConjugate("y ~ x + z", outlying, prior_cov=4, nu0=3, sigma0_sq=2, weights="w")
    np.testing.assert_allclose(exact_everywhere(model), left_out(density, 20), atol=1e-6)


def test_exact_ridge_values_equal_refits(data):
    def evidence(rows):
        return lz.NormalPrior("y ~ x + z", data.iloc[rows], ridge=2).log_evidence

    model = lz.NormalPrior("y ~ x + z", data, ridge=2)
    np.testing.assert_allclose(exact_everywhere(model), left_out(evidence, 20), atol=1e-9)


def test_a_row_that_alone_determines_a_flat_coefficient_has_no_prediction(data):
    table = data.assign(lone=(data.index == 5) * 1.0)
    fits = {
        "normal": lz.NormalPrior("y ~ x + lone", table).fit(seed=1),
        "control": lz.GPrior("y ~ x + lone", table, controls=["lone"]).fit(seed=1),
        "shrunk": lz.GPrior("y ~ x + lone", table).fit(seed=1),
    }
    with pytest.warns(lz.LinzooWarning):
        result = lz.compare(fits)
    assert result["elpd"].notna().to_dict() == {"shrunk": True, "normal": False, "control": False}
    assert "row 5" in result.attrs["notes"][0]


def test_a_high_k_without_an_exact_value_is_said(outlying):
    fits = {m: lz.SpikeSlab("y ~ x + z", outlying).fit(m, seed=1) for m in ("exact", "gibbs")}
    with pytest.warns(lz.LinzooWarning, match="'gibbs' may be too high"):
        result = lz.compare(fits)
    assert result.loc["exact", "unreliable_rows"] == 0 < result.loc["gibbs", "unreliable_rows"]


def test_hoff_table_9_1():
    """Hoff (2009), Table 9.1, which prints two decimals."""
    oxygen, sides = (
        lz.datasets.load("oxygen"),
        ["1", "aerobic", "age", "aerobic+age", "aerobic*age"],
    )
    hoff = {"g": "n", "shrink_intercept": True, "nu0": 1}
    fits = {side: lz.GPrior(f"uptake ~ {side}", oxygen, **hoff).fit(seed=1) for side in sides}
    table, published = (
        lz.compare(fits).loc[sides],
        np.array([-44.33, -42.35, -37.66, -36.42, -37.6]),
    )
    np.testing.assert_allclose(table["log_evidence"], published, atol=0.005)
    np.testing.assert_allclose(np.log(table["bayes_factor"]), published + 36.42, atol=0.01)
    np.testing.assert_allclose(table["probability"], [0, 0, 0.18, 0.63, 0.19], atol=0.005)
    tilted = lz.compare(fits, prior_odds={"age": 10})["probability"]
    assert np.log(tilted["age"] / tilted["aerobic+age"] / 10) == pytest.approx(-1.24, abs=0.01)


def test_bayes_factors_are_given_only_where_they_mean_something(data):
    stated = {"priors": {"z": lz.Normal(0, 1)}}
    families = {
        "flat intercept": [
            lz.GPrior("y ~ x", data),
            lz.SpikeSlab("y ~ x + z", data),
            lz.NormalPrior("y ~ z", data, **stated),
            lz.NormalPrior("y ~ x", data, ridge=1, weights="w"),
        ],
        "and proper noise": [
            lz.GPrior("y ~ x", data, nu0=1),
            lz.NormalPrior("y ~ z", data, sigma=2, **stated),
        ],
        "flat x": [lz.GPrior("y ~ z + x", data, controls=["x"]), lz.NormalPrior("y ~ x", data)],
        "flat x in other units": [lz.NormalPrior("y ~ x", data.assign(x=data["x"] * 10))],
        "automatic x": [
            lz.SemiConjugate("y ~ x", data),
            lz.SemiConjugate("y ~ x + z", data, nu0=2, **stated),
        ],
        "far wider": [lz.SemiConjugate("y ~ x + z", data.assign(z=data["z"] + 50), **stated)],
        "automatic x and z": [lz.SemiConjugate("y ~ x + z", data)],
        "proper": [
            lz.GPrior("y ~ x", data, **PROPER),
            lz.SemiConjugate("y ~ z", data, prior_cov=1),
        ],
    }
    fits = [(family, m.fit(draws=1)) for family, models in families.items() for m in models]
    for (family, fit), (other_family, other) in itertools.combinations(fits, 2):
        allowed = evidence_obstacle({"a": fit, "b": other}) is None
        assert allowed == (family == other_family), (family, other_family)


def test_withheld_bayes_factors_come_with_the_reason(data):
    fits = {f: lz.SemiConjugate(f, data).fit(seed=1) for f in ("y ~ x", "y ~ x + z")}
    with pytest.warns(lz.LinzooWarning, match="automatic priors.*'z'") as caught:
        table = lz.compare(fits)
    assert table[["bayes_factor", "probability"]].isna().all(axis=None)
    assert table["weight"].sum() == pytest.approx(1)
    assert table.attrs["notes"] == [str(warning.message) for warning in caught]


@pytest.mark.parametrize("streamed", [False, True])
def test_other_rows_or_responses_are_refused(data, streamed):
    fit = lz.GPrior("y ~ x", data[:-1]).fit()
    for formula, table in [("y ~ x", data), ("y ~ x", data[1:]), ("I(y + 1) ~ x", data[:-1])]:
        other = lz.GPrior(formula, [table] if streamed else table).fit()
        with pytest.raises(lz.InputError, match=r"'a' and 'b'.* different"):
            lz.compare({"a": fit, "b": other})


def test_streamed_fits_are_compared_by_evidence(data):
    fits = {f: lz.GPrior(f, [data[:9], data[9:]], g=20).fit() for f in ("y ~ z", "y ~ 1")}
    with pytest.warns(lz.LinzooWarning, match="rows were not kept"):
        table = lz.compare(fits)
    r2 = data["y"].corr(data["z"]) ** 2
    expected = 18 / 2 * np.log(21) - 19 / 2 * np.log(1 + 20 * (1 - r2))
    assert table.loc["y ~ z", "log_bayes_factor"] == pytest.approx(expected)
    assert table["elpd"].isna().all()


def test_a_straight_curve_compares_as_the_same_linear_model(data):
    a, b = lz.Normal(0, 3), lz.Normal(1, 2)
    line = lz.NormalPrior("y ~ x", data, priors={"Intercept": a, "x": b}, sigma=2).fit(seed=1)
    curve = lz.Curve("y ~ a + b*x", data, priors={"a": a, "b": b}, sigma=2).fit(seed=2)
    table = lz.compare({"line": line, "curve": curve})
    np.testing.assert_allclose(table["probability"], 0.5)
    ratios = np.exp(-line.idata["log_likelihood"]["y"].to_numpy().reshape(4000, 20))
    mcse = (ratios / ratios.mean(axis=0)).sum(axis=1).std() / np.sqrt(4000)
    assert abs(table["elpd_diff"]).max() < 4 * np.sqrt(2) * mcse
    free = lz.Curve("y ~ a + b*x", data, start={"a": 0, "b": 1}, sigma=2).fit(seed=1)
    with pytest.warns(lz.LinzooWarning, match="'free' has no log evidence"):
        assert lz.compare({"line": line, "free": free})["probability"].isna().all()


def test_many_rows_take_bounded_memory():
    rng = np.random.default_rng(5)
    x = rng.normal(size=20_000)
    y = x + rng.normal(size=len(x))
    fit = lz.NormalPrior.from_arrays(x, y, sigma=1.0).fit(draws=500, seed=1)
    loo._psis(rng.normal(size=(1, 200)), 1)  # So that ArviZ's import is not counted.
    tracemalloc.start()
    result = loo.leave_one_out(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * len(x) / 4
    q = np.linalg.qr(np.column_stack([np.ones(len(x)), x]))[0]
    spare, residual = 1 - (q**2).sum(axis=1), y - q @ (q.T @ y)
    exact = stats.norm.logpdf(residual / spare, scale=spare**-0.5)
    mcse = np.sqrt((residual**2 + 1 - spare) * (1 - spare) / 2000)
    assert (abs(result.pointwise - exact) < 5 * mcse).all()


def test_different_rows_are_refused_even_if_their_responses_tie():
    x = np.sin(np.arange(8.0))
    table = {"y": [1, 2, 2, 3, 5, 4, 6, 7], "a": x.copy(), "b": x**2}
    table["a"][1] = table["b"][2] = np.nan
    with pytest.warns(lz.DataWarning):
        fits = {name: lz.GPrior(f"y ~ {name}", table).fit() for name in "ab"}
    with pytest.raises(lz.InputError, match="left out different rows"):
        lz.compare(fits)
