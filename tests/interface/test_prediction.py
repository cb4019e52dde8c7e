import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import LINEAR_MODELS, base_table, matrix
from scipy import stats

import linzoo as lz

pytestmark = pytest.mark.filterwarnings("ignore::linzoo.LinzooWarning")

NOISE = {"nu0": 5, "sigma0_sq": 2.0}


def g_prior_draw(rng, X, g, sigma2):
    return np.sqrt(g * sigma2) * np.linalg.pinv(X) @ rng.normal(size=len(X))


CASES = {
    "semi-conjugate": (
        lz.SemiConjugate,
        NOISE | {"prior_cov": 4.0},
        lambda rng, X, s: rng.normal(0, 2, 3),
    ),
    "normal-prior": (
        lz.NormalPrior,
        {"prior_cov": 4.0, "sigma": 1.0},
        lambda rng, X, s: rng.normal(0, 2, 3),
    ),
    "fixed g": (
        lz.GPrior,
        NOISE | {"g": 9, "shrink_intercept": True},
        lambda rng, X, s: g_prior_draw(rng, X, 9, s),
    ),
    "Zellner-Siow": (
        lz.GPrior,
        NOISE | {"shrink_intercept": True},
        lambda rng, X, s: g_prior_draw(rng, X, 12 / rng.chisquare(1), s),
    ),
    "spike-slab": (
        lz.SpikeSlab,
        NOISE | {"g": 9, "shrink_intercept": True, "model_prior": lz.Uniform()},
        lambda rng, X, s: g_prior_draw(rng, X * [1, *rng.integers(2, size=2)], 9, s),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_bands_cover_on_data_from_the_prior(case):
    runs = 300
    (model, options, draw_beta), rng = CASES[case], np.random.default_rng(0)
    X, new, covered = (
        np.column_stack([np.ones(12), rng.normal(size=(12, 2))]),
        np.array([[1.5, -1]]),
        [],
    )
    for run in range(runs):
        sigma2 = 1.0 if "sigma" in options else 10 / rng.chisquare(5)
        beta = draw_beta(rng, X, sigma2)
        y = X @ beta + np.sqrt(sigma2) * rng.normal(size=12)
        fit = model.from_arrays(X[:, 1:], y, **options).fit(seed=run)
        mean = beta[0] + new[0] @ beta[1:]
        truths = {"mean": mean, "response": mean + np.sqrt(sigma2) * rng.normal()}
        bands = {
            kind: fit.predict(new, kind, interval=["hdi", "eti"][run % 2]).iloc[0]
            for kind in truths
        }
        covered.append(
            [bands[kind]["lower"] <= truths[kind] <= bands[kind]["upper"] for kind in truths]
        )
    for count in np.sum(covered, axis=0):
        assert stats.binomtest(count, runs, 0.95).pvalue > 0.001


def test_a_fixed_g_gives_a_student_t():
    table, new = base_table(20), base_table(3, seed=1)
    X, y, rows = matrix(table, "x1", "x2"), table.y.to_numpy(), matrix(new, "x1", "x2")
    V = 5 / 6 * np.linalg.inv(X.T @ X)
    scale = np.sqrt((2 * 1.5 + y @ y - y @ X @ V @ X.T @ y) / 22 * (1 + np.diag(rows @ V @ rows.T)))
    t = stats.t(22, rows @ V @ X.T @ y, scale)
    fit = lz.GPrior("y ~ x1 + x2", table, g=5, nu0=2, sigma0_sq=1.5, shrink_intercept=True).fit()
    assert_allclose(fit.predict(new, prob=0.8).T, [t.mean(), t.std(), *t.interval(0.8)])


@pytest.mark.parametrize("model", LINEAR_MODELS)
@pytest.mark.parametrize("kind", ["mean", "response"])
def test_draws_from_gibbs_agree_with_the_exact_moments(model, kind):
    model = model("y ~ scale(x1) + x2 + x3", base_table())
    new = base_table(4, seed=1).set_axis(pd.Index(list("dcdb")))
    band, draws = (
        model.fit(seed=1).predict(new, kind),
        model.fit("gibbs", seed=2).predict_draws(new, kind),
    )
    assert list(band.index) == list(draws["obs"]) == list("dcdb")
    import arviz as az

    for moment, method in (("mean", "mean"), ("sd", "sd")):
        estimate = (
            draws.mean(("chain", "draw")) if moment == "mean" else draws.std(("chain", "draw"))
        )
        assert (
            np.max(
                abs(estimate.values - band[moment].values) / az.mcse(draws, method=method).values
            )
            < 4
        )


@pytest.mark.parametrize(("g", "rows"), [("n", 1_000_000), (lz.ZellnerSiow(), 20_000)], ids=str)
def test_many_new_rows_take_bounded_memory(g, rows):
    fit, new = lz.GPrior("y ~ .", base_table(), g=g).fit(seed=1), base_table(rows)
    last = fit.predict(new[-2:])
    tracemalloc.start()
    band = fit.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert_allclose(band[-2:], last)


@pytest.mark.parametrize("fitted", [3, [3.0] * 12])
def test_a_new_rows_error_replaces_the_fitted_one(oxygen, fitted):
    fit = lz.NormalPrior("uptake ~ 1", oxygen, sigma=fitted).fit()
    assert fit.predict(oxygen[:1], sigma=5)["sd"][0] == pytest.approx(np.sqrt(25 + 9 / 12))


def test_a_new_rows_error_is_refused_where_sigma_was_estimated(oxygen):
    with pytest.raises(lz.InputError, match="weights="):
        lz.GPrior("uptake ~ age", oxygen).fit().predict(oxygen, sigma=5)


def test_a_series_as_one_new_row_is_matched_by_name():
    X = np.random.default_rng(0).normal(size=(30, 2))
    fit = lz.NormalPrior.from_arrays(X, X @ [1, 10], names=["u", "v"], sigma=1).fit()
    assert fit.predict(pd.Series({"v": 0, "u": 1}))["mean"].tolist() == pytest.approx([1])
