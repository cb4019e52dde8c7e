import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import G_RULES, base_table, g_prior_model, refit_every_subset
from scipy import special, stats

import linzoo as lz
from linzoo.analytic import enumeration

pytestmark = pytest.mark.filterwarnings("ignore::linzoo.PriorWarning")  # Small g are on purpose.

USCRIME = {
    "g=n, uniform": {"g": "n"},
    "g=n, beta-binomial(1,1)": {"g": "n", "model_prior": lz.BetaBinomial(1, 1)},
    "hyper-g a=3, uniform": {"g": lz.HyperG(3)},
    "Zellner-Siow, uniform": {},
    "local empirical Bayes, uniform": {"g": lz.EmpiricalBayes()},
    "g=n, uniform, always So and Pop": {"g": "n", "always": ["So", "Pop"]},
    "robust, uniform": {"g": lz.Robust()},
    "hyper-g/n a=3, uniform": {"g": lz.HyperGN(3)},
    "g=n, uniform, controls So and Pop": {"g": "n", "controls": ["So", "Pop"]},
}


def assert_sampler_agrees(model, inclusion, seed=1):
    fit = model.fit("gibbs", seed=seed)
    # What happens less than once in the run's moves cannot show in its Monte Carlo error.
    error = fit.inclusion_mcse + 1 / max(fit.average.weighed, 1000)
    assert np.max(abs(fit.inclusion - inclusion) / error) < 4.5


@pytest.mark.parametrize("row", USCRIME)
def test_us_crime_matches_the_r_packages(reference, row):
    expected = reference("reference/uscrime_log.json")[row]
    options = {"model_prior": lz.Uniform()} | USCRIME[row]
    model = lz.SpikeSlab("y ~ .", reference("data/bma/uscrime_log.csv"), **options)
    summary = model.fit().summary()
    tolerance = 1e-6 if "BayesVarSel" in expected["program"] else 1e-10
    for column in expected.keys() & {"pip", "mean", "sd"}:
        values = pd.Series(expected[column])
        assert_allclose(summary.loc[values.index, column], values, atol=tolerance, rtol=0)
    assert_sampler_agrees(model, pd.Series(expected["pip"])[list(model.candidates)])


def random_problem(seed):
    """A model with random options, and the arguments of a plain refit of its subsets."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([12, 25, 60]))
    table = pd.DataFrame(rng.normal(size=(n, 4)) + rng.normal(size=(n, 1)), columns=list("abcd"))
    table = table.assign(
        f=rng.permutation(np.resize(list("uvw"), n)), copy=table.a, both=table.b - table.c
    )
    table["y"] = rng.choice([0, 0.5, 3]) * table.a + (table.f == "u") + rng.normal(size=n) + 2
    extras = rng.choice(["copy", "both", "a:b", "a:f", "I(b**2)", "d"], 3, replace=False)
    intercept, w = rng.random() < 0.8, rng.uniform(0.2, 3, n)
    formula = f"y ~ {int(intercept)} + a + b + c + f + {' + '.join(extras)}"
    fixed = [{}, {"always": ["c"]}, {"controls": ["c"]}, {"controls": ["c"], "always": ["b"]}][
        rng.integers(4)
    ]
    noise = [{"nu0": 0}, {"nu0": 1}, {"nu0": 2.5, "sigma0_sq": 0.7}, {"nu0": 3, "sigma0_sq": 2}][
        rng.integers(4)
    ]
    options = {
        "g": G_RULES[seed % len(G_RULES)],
        "shrink_intercept": bool(rng.random() < 0.3),
        "heredity": bool(rng.random() < 0.7),
        "max_size": [None, None, 3][rng.integers(3)],
    }
    design = lz.SpikeSlab(formula, table).design
    columns = {name: list(columns) for name, columns, _ in design.terms}
    names = [
        name
        for name in columns
        if name not in [*fixed.get("always", []), *fixed.get("controls", [])]
    ]
    p = rng.uniform(0.1, 0.9, len(names))
    prior, log_prior = [
        (lz.Uniform(), lambda z: 0.0),
        (lz.BetaBinomial(2, 3), lambda z: special.betaln(2 + z.sum(), 3 + len(z) - z.sum())),
        (
            lz.Bernoulli(dict(zip(names, p, strict=True))),
            lambda z: stats.bernoulli.logpmf(z, p).sum(),
        ),
    ][rng.integers(3)]
    model = lz.SpikeSlab(formula, table, weights=w, model_prior=prior, **fixed, **noise, **options)

    X, needs = design.stored_rows.X, {"a:b": ["a", "b"], "a:f": ["a", "f"], "I(b ** 2)": ["b"]}
    parents = [
        [names.index(p) for p in needs.get(name, []) if p in names and options["heredity"]]
        for name in names
    ]
    flat, always = (
        [j for name in fixed.get(key, []) for j in columns[name]] for key in ("controls", "always")
    )
    (always if options["shrink_intercept"] else flat).extend([0] * int(intercept))
    cap = options["max_size"] or (n // 2 if n - X.shape[1] < 10 else np.inf)
    rule = {"n": n, "bric": max(n, (X.shape[1] - len(flat)) ** 2)}.get(options["g"], options["g"])
    arguments = X, table.y.to_numpy(), w, [columns[name] for name in names], parents, log_prior
    return model, refit_every_subset(
        *arguments, flat=flat, always=always, cap=cap, rule=rule, **noise
    )


def assert_fit_is(fit, expected, atol=1e-8):
    summary, best = fit.summary(), fit.top_models(5)["probability"]
    assert_allclose(fit.inclusion, expected["inclusion"], atol=atol)
    assert_allclose(fit.prior_inclusion, expected["prior"], atol=atol)
    assert_allclose(
        fit.model_sizes["posterior"][: len(expected["sizes"])], expected["sizes"], atol=atol
    )
    assert_allclose(best, expected["best"][: len(best)], atol=atol)
    assert fit.log_evidence == pytest.approx(expected["log_evidence"], abs=atol)
    assert_allclose(
        summary["mean"], [*expected["mean"], expected["sigma2"]], rtol=10 * atol, atol=atol
    )
    assert_allclose(summary["sd"][:-1], expected["sd"], rtol=10 * atol, atol=100 * atol)


@pytest.mark.parametrize("seed", range(48))
def test_both_engines_match_a_refit_of_every_subset(seed):
    model, expected = random_problem(seed)
    assert_fit_is(model.fit("exact"), expected)
    assert_sampler_agrees(model, expected["inclusion"])


@pytest.mark.parametrize("seed", range(8))
def test_the_walk_below_the_lanes_matches_too(seed, monkeypatch):
    """With few lanes and small tasks, these problems take every path that large ones do."""
    monkeypatch.setattr("linzoo.analytic.tree._LANE_LEVELS", 2)
    monkeypatch.setattr(enumeration, "_SMALLEST_TASK", 16)
    model, expected = random_problem(100 + seed)
    assert_fit_is(model.fit("exact"), expected)


def test_filip_keeps_the_accuracy_of_qr(reference):
    table = reference("data/nist_linear/Filip.csv")
    X, y = np.vander(table.x, 11, increasing=True), table.y.to_numpy()
    model = lz.SpikeSlab.from_arrays(X[:, 1:], y, model_prior=lz.Uniform())
    terms = [[j] for j in range(1, 11)]
    expected = refit_every_subset(
        X, y, np.ones(82), terms, [[]] * 10, lambda z: 0, flat=[0], rule=lz.ZellnerSiow()
    )
    assert_allclose(model.fit().inclusion, expected["inclusion"], atol=1e-4)
    assert_sampler_agrees(model, expected["inclusion"])


@pytest.mark.parametrize("g", ["n", lz.ZellnerSiow()], ids=str)
def test_skipping_light_subtrees_changes_nothing(g, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 22))
    model = lz.SpikeSlab.from_arrays(X, X[:, :3] @ [0.3, 0.2, 0.05] + rng.normal(size=3000), g=g)
    pruned = model.fit(seed=1)
    monkeypatch.setattr(enumeration, "_SKIPPED_SHARE", 0.0)
    whole = model.fit(seed=1)
    assert pruned.average.weighed < whole.average.weighed / 2
    assert_allclose(pruned.inclusion, whole.inclusion, atol=1e-12, rtol=0)
    assert_allclose(pruned.exact.sd, whole.exact.sd, rtol=1e-9)


def test_drawn_models_follow_their_probabilities(diabetes, monkeypatch):
    monkeypatch.setattr(enumeration, "_SMALLEST_TASK", 16)
    fit = lz.SpikeSlab("progression ~ .", diabetes).fit(draws=10_000, seed=2)
    codes = fit.average.drawn @ 2 ** np.arange(10)
    probability = fit.average.best_probability[:40]
    counts = [(codes == code).sum() for code in fit.average.best[:40] @ 2 ** np.arange(10)]
    expected = 40_000 * np.append(probability, 1 - probability.sum())
    assert stats.chisquare([*counts, 40_000 - sum(counts)], expected).pvalue > 0.001


@pytest.mark.parametrize("g", ["n", lz.ZellnerSiow()], ids=str)
def test_overwhelming_evidence_does_not_overflow(g):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200_000, 3)) + 14 * rng.normal(size=(200_000, 1))
    y = X[:, 0] - X[:, 1] + rng.normal(size=200_000)
    fit = lz.SpikeSlab.from_arrays(X, y, g=g, model_prior=lz.Uniform()).fit()
    rule, ones = 200_000 if g == "n" else g, np.ones((200_000, 1))
    logs = [g_prior_model(ones, X[:, :k], y, ones[:, 0], rule)[0] for k in (2, 3)]
    assert_allclose(fit.inclusion, [1, 1, special.softmax(logs)[1]], atol=1e-8)
    assert np.isfinite(fit.top_models(8)["log_evidence"]).all()


def test_means_come_from_draws_beyond_26_terms():
    growth = lz.datasets.load("growth")
    fit = lz.SpikeSlab("y ~ .", growth.iloc[:, :28], g="bric").fit(seed=1)
    sampled = fit.model.fit("gibbs", seed=1)
    assert (fit.method, fit.inclusion_mcse.max()) == ("exact", 0)
    a, b = fit.summary(), sampled.summary()
    common = a["pip"] > 0.1
    assert np.max((abs(a["mean"] - b["mean"]) / np.hypot(a["mcse"], b["mcse"]))[common]) < 4


def test_an_impossible_enumeration_is_refused_at_once():
    rng = np.random.default_rng(0)
    for p, estimate in ((50, "hours"), (300, "years")):
        model = lz.SpikeSlab.from_arrays(rng.normal(size=(400, p)), rng.normal(size=400))
        with pytest.raises(
            lz.InputError, match=rf"{p} terms would take about .* {estimate}.*gibbs"
        ):
            model.fit("exact")


def test_a_tight_cap_makes_many_terms_enumerable():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 50)), rng.normal(size=30)
    fit = lz.SpikeSlab.from_arrays(X, y, g=30, max_size=1, model_prior=lz.Uniform()).fit()
    r2 = np.corrcoef(X.T, y)[-1, :-1] ** 2
    factors = 31**14 * (1 + 30 * (1 - r2)) ** -14.5
    assert fit.method == "exact"
    assert_allclose(fit.inclusion, factors / (1 + factors.sum()))


def test_an_interruption_leaves_the_other_subtrees_unvisited(monkeypatch):
    walked, walk = [], enumeration.sum_subtree
    monkeypatch.setattr(
        enumeration, "sum_subtree", lambda *task: walked.append(time.sleep(0.01)) or walk(*task)
    )
    monkeypatch.setattr(enumeration, "_LARGEST_TASK", 2**20)

    def interrupt(share):
        raise KeyboardInterrupt

    selection = lz.SpikeSlab("y ~ .", lz.datasets.load("growth").iloc[:, :33], g="n").selection
    with pytest.raises(KeyboardInterrupt):
        enumeration.enumerate_selection(
            selection, 10, np.random.SeedSequence(0), progress=interrupt
        )
    assert 1 < len(walked) < 2**12 / 4


def test_what_users_read():
    table = base_table(80).assign(twin=lambda t: t.x1 + 0.01 * t.x2**2)
    model = lz.SpikeSlab("y ~ .", table, g=40, nu0=2, controls=["x3"])
    fit = model.fit(seed=1)
    assert fit.inclusion[["x1", "twin"]].max() < 0.9
    assert [set(group) for group in fit.groups()["terms"]] == [{"x1", "twin"}]
    top = fit.top_models(1).iloc[0]
    assert fit.best_model == top["terms"]
    assert model.submodel(fit.best_model).fit().log_evidence == pytest.approx(top["log_evidence"])
    row = fit.inclusion_table().loc["x2"]
    assert row["prior"] == pytest.approx(0.5)
    assert row["bayes_factor"] == pytest.approx(row["posterior"] / (1 - row["posterior"]))


def test_the_interval_given_inclusion_is_that_of_the_model_with_the_term():
    table = base_table()
    model = lz.SpikeSlab("y ~ x1 + x2", table, always=["x1"])
    expected = lz.GPrior("y ~ x1 + x2", table).fit().summary().loc["x2"]
    assert_allclose(
        model.fit().summary_if_included().loc["x2", expected.index], expected, rtol=1e-3
    )
    sampled = model.fit("gibbs", draws=5000, seed=1).summary_if_included().loc["x2"]
    assert abs(sampled["mean"] - expected["mean"]) < 4 * expected["sd"] / np.sqrt(
        5000 * sampled["pip"]
    )


def test_pressing_against_the_default_cap_is_said():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14, 9))
    model = lz.SpikeSlab.from_arrays(X, X @ 3.0 ** np.arange(9))
    with pytest.warns(lz.PriorWarning, match="cap of 7"):
        assert model.fit().inclusion.sum() <= 7 + 1e-9


@pytest.mark.slow
def test_all_ozone_models(reference):
    model = lz.SpikeSlab(
        "y ~ .", reference("data/bma/ozone35.csv"), g=178, model_prior=lz.Uniform()
    )
    assert_allclose(
        model.fit("exact").inclusion,
        reference("reference/ozone35_pip.csv")["pip"],
        atol=1e-8,
        rtol=0,
    )


@pytest.mark.parametrize("g", ["n", lz.ZellnerSiow()], ids=str)
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . + x1:x2 + x1:x3 + I(x2**2)"])
def test_the_quick_walk_without_moments_gives_the_same_probabilities(g, formula, monkeypatch):
    rng = np.random.default_rng(0)
    table = base_table().assign(**{f"n{i}": rng.normal(size=50) for i in range(10)})
    prior = lz.Bernoulli(
        {term.name: rng.uniform(0.2, 0.8) for term in lz.ols(formula, table).design.terms}
    )
    model = lz.SpikeSlab(formula, table, g=g, model_prior=prior)
    full = model.fit(seed=1).average
    monkeypatch.setattr(enumeration, "_AVERAGED_TERMS", 0)
    monkeypatch.setattr(enumeration, "_AVERAGING_COST", 0)
    quick = model.fit(seed=1).average
    assert quick.moments is None
    for field in ("inclusion", "sizes", "best_probability", "log_total"):
        assert_allclose(getattr(quick, field), getattr(full, field), rtol=1e-10)
    assert (quick.best[:50] != full.best[:50]).nnz == 0
