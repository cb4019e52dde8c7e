import numpy as np
import pytest
from scipy import special, stats

import linzoo as lz
from linzoo.analytic.counting import count_prior
from linzoo.samplers.batches import batch_means_error


def correlated(rng, n, p):
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = 0.8 * X[:, j - 1] + 0.6 * X[:, j]
    return X


def coverage(model, exact, runs, chains=4):
    """The share of probabilities within 1.96 errors of the truth, by run, unless it is tiny."""
    fits = [model.fit("gibbs", chains=chains, seed=seed, tolerance=0.05) for seed in range(runs)]
    scores = np.array([(fit.inclusion - exact) / fit.inclusion_mcse for fit in fits])
    return np.mean(abs(scores[:, (exact > 0.005) & (exact < 0.995)]) < 1.96, axis=1)


def assert_nominal(covered):
    # Batch means give the errors about 31 degrees of freedom.
    nominal, error = 1 - 2 * stats.t.sf(1.96, 31), covered.std(ddof=1) / np.sqrt(len(covered))
    assert nominal - 3 * error < covered.mean() < 0.99


@pytest.mark.parametrize("chains", [1, 4])
def test_errors_cover_the_exact_values(chains):
    model = lz.SpikeSlab("y ~ .", lz.datasets.load("growth").iloc[:, :21])
    assert_nominal(coverage(model, model.fit("exact").inclusion.to_numpy(), 30, chains))


def test_errors_cover_the_exact_values_when_most_terms_only_visit():
    rng = np.random.default_rng(0)
    X, n, p = correlated(rng, 40, 1200), 40, 1200
    y = X[:, 100] + 0.7 * X[:, 700] + rng.normal(size=n)
    r, between = np.corrcoef(X.T, y)[-1, :-1], np.corrcoef(X.T) - np.eye(p)
    pairs = (r[:, None] ** 2 + r**2 - 2 * np.outer(r, r) * between) / (1 - between**2)
    np.fill_diagonal(pairs, 0)
    single, double = (
        0.01**k * 41 ** ((39 - k) / 2) * (1 + 40 * (1 - r2)) ** -19.5
        for k, r2 in ((1, r**2), (2, pairs))
    )
    np.fill_diagonal(double, 0)
    exact = (single + double.sum(axis=1)) / (1 + single.sum() + double.sum() / 2)
    model = lz.SpikeSlab.from_arrays(
        X, y, g=40, max_size=2, model_prior=lz.Bernoulli(special.expit(np.log(0.01)))
    )
    assert_nominal(coverage(model, exact, 12))


def test_control_variates_bring_the_estimates_closer(monkeypatch):
    model = lz.SpikeSlab("y ~ .", lz.datasets.load("growth").iloc[:, :21])
    exact = model.fit("exact").inclusion

    def squared_errors():
        fits = (model.fit("gibbs", seed=seed, tolerance=0.5) for seed in range(16))
        return np.array([((fit.inclusion - exact) ** 2).sum() for fit in fits])

    controlled = squared_errors()
    monkeypatch.setattr("linzoo.samplers.batches._MOST_CONTROLS", 0)
    gain = squared_errors() - controlled
    assert gain.mean() > 2 * stats.sem(gain)


def test_copies_of_an_overwhelming_effect_share_it_by_their_prior_odds():
    """The model with neither copy lasts too short a time to count, but decides which is born."""
    rng = np.random.default_rng(4)
    X = rng.normal(size=(3000, 6))
    X[:, 5] = X[:, 0]
    y = 5 * X[:, 0] + rng.normal(size=3000)
    chances = {"x1": 0.5, "x2": 0.5, "x3": 0.5, "x4": 0.5, "x5": 0.5, "x6": 0.25}
    fit = lz.SpikeSlab.from_arrays(X, y, model_prior=lz.Bernoulli(chances)).fit("gibbs", seed=1)
    assert abs(fit.inclusion["x1"] - 0.75) < 4 * fit.inclusion_mcse["x1"] < 0.004


def test_chains_that_disagree_show_in_the_error():
    batches = np.random.default_rng(0).normal(0, 0.001, (4, 8)) + np.array([[0], [0], [1], [1]])
    assert batch_means_error(batches) == pytest.approx(np.std([0, 0, 1, 1], ddof=1) / 2, rel=0.01)


def test_the_sampler_moves_among_duplicates_and_near_duplicates():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 1500))
    X[:, 500], X[:, 1000] = X[:, 0], X[:, 0] + 1e-4 * rng.normal(size=200)
    fit = lz.SpikeSlab.from_arrays(X, 3 * X[:, 0] + rng.normal(size=200)).fit(seed=1)
    copies = ["x1", "x501", "x1001"]
    assert fit.method == "gibbs"
    assert (abs(fit.inclusion[copies] - 1 / 3) < 4 * fit.inclusion_mcse[copies] + 0.005).all()
    assert set(fit.groups()["terms"][0]) == set(copies)


def test_terms_that_help_only_together_come_and_go_together():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(400, 12))
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    y = 6 * (X[:, 0] - X[:, 1]) + rng.normal(size=400)
    model = lz.SpikeSlab.from_arrays(X, y, model_prior=lz.Bernoulli(0.001))
    exact, fit = model.fit("exact").inclusion, model.fit("gibbs", seed=1)
    assert 0.05 < exact["x1"] < 0.95
    assert abs(fit.inclusion["x1"] - exact["x1"]) < 4 * fit.inclusion_mcse["x1"] <= 0.04


def test_pure_noise_selects_nothing():
    rng = np.random.default_rng(2)
    fit = lz.SpikeSlab.from_arrays(rng.normal(size=(100, 5000)), rng.normal(size=100)).fit(seed=1)
    assert (fit.median_model, fit.best_model, len(fit.groups())) == ((), (), 0)
    assert fit.converged
    assert fit.inclusion.sum() < 1
    assert fit.summary().loc["sigma2", "lower"] > 0.5
    assert "BetaBinomial(a=1, b=3332)" in fit.notes[0]
    assert fit.sample.beta.nnz < 20_000
    assert fit.to_idata().posterior.sizes["coef"] == 101
    with pytest.raises(lz.InputError, match=r"to_idata\(terms"):
        _ = fit.idata


def test_chains_in_modes_of_different_size_have_not_converged():
    """Under an even prior on sizes, some 45 of these columns fit the noise as well as none do."""
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(100, 5000)), rng.normal(size=100)
    model = lz.SpikeSlab.from_arrays(X, y, model_prior=lz.BetaBinomial(1, 1))
    assert model.prior_mass().inclusion[0] == pytest.approx(25 / 5000)
    with pytest.warns(lz.LinzooWarning) as caught:
        assert not model.fit(seed=1, max_moves=400_000).converged
    assert lz.ConvergenceWarning in {warning.category for warning in caught}


def test_every_true_effect_of_the_fine_mapping_data_is_in_a_group(reference):
    truth = reference("data/wide/n3finemapping_truth.csv").query("beta_y1 != 0")["snp"]
    groups = (
        lz.SpikeSlab("y1 ~ . - y2", reference("data/wide/n3finemapping.csv.gz"))
        .fit(seed=1)
        .groups()
    )
    assert [len(set(truth) & set(terms)) for terms in groups["terms"]] == [1, 1, 1]


def test_a_spent_budget_says_what_was_reached():
    model = lz.SpikeSlab("y ~ .", lz.datasets.load("growth"))
    with pytest.warns(lz.ConvergenceWarning, match="above the tolerance of 1e-05"):
        fit = model.fit(seed=1, tolerance=1e-5, max_moves=300_000)
    assert not fit.converged
    assert "Not converged" in repr(fit)


def test_the_estimated_evidence_and_top_models_match_enumeration(diabetes):
    model = lz.SpikeSlab("progression ~ .", diabetes)
    exact, sampled = model.fit("exact"), model.fit("gibbs", seed=1)
    assert abs(sampled.log_evidence - exact.log_evidence) < 4 * sampled.log_evidence_mcse
    assert list(sampled.top_models(5)["terms"]) == list(exact.top_models(5)["terms"])


@pytest.mark.parametrize("prior", [lz.BetaBinomial(1, 2), lz.Bernoulli(0.3)], ids=str)
def test_the_counted_prior_with_factors_and_a_cap(prior):
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=40) for name in "yabc"} | {
        "f": list("pqrs") * 10,
        "h": list("uuvvw") * 8,
    }
    z = np.indices([2] * 5).reshape(5, -1).T
    z = z[z @ [1, 1, 1, 3, 2] <= 4]
    size = z.sum(axis=1)
    mass = (
        special.beta(1 + size, 7 - size) if isinstance(prior, lz.BetaBinomial) else (3 / 7) ** size
    )
    fit = lz.SpikeSlab("y ~ .", table, model_prior=prior, max_size=4).fit()
    np.testing.assert_allclose(fit.prior_inclusion, mass @ z / mass.sum())


@pytest.mark.parametrize("max_size", [None, 5])
@pytest.mark.parametrize(
    "formula",
    [
        "(a + b + c + d)^2",
        "a*f + b*f + I(a**2) + c",
        "a*b*c + d",
        "(a + b + c)^2 + I(a**2) + I(b**2) + I(c**2)",
    ],
)
def test_counting_under_heredity_matches_a_list_of_the_models(formula, max_size):
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=40) for name in "yabcd"} | {"f": list("pqrs") * 10}
    model = lz.SpikeSlab(f"y ~ {formula}", table, max_size=max_size)
    terms, names = model.design.terms, list(model.candidates)
    z = np.indices([2] * len(terms)).reshape(len(terms), -1).T
    for child, term in enumerate(terms):
        z = z[np.all(z[:, [child]] <= z[:, [names.index(p) for p in term.parents]], axis=1)]
    z = z[z @ [len(term.columns) for term in terms] <= (max_size or 99)]
    mass = special.beta(1 + z.sum(axis=1), 1 + len(terms) - z.sum(axis=1))
    counted = count_prior(model.selection.space)
    np.testing.assert_allclose(counted.inclusion, mass @ z / mass.sum())
    assert counted.log_total == pytest.approx(np.log(mass.sum()))


def test_the_prior_of_all_pairwise_interactions_is_exact(diabetes):
    fit = lz.SpikeSlab("progression ~ .^2", diabetes).fit(seed=1, tolerance=0.05)
    mains, pairs = np.ogrid[:11, :46]
    ways = special.comb(10, mains) * special.comb(special.comb(mains, 2), pairs)
    mass = ways * special.beta(1 + mains + pairs, 56 - mains - pairs)
    expected = [np.sum(mass * mains) / 10, np.sum(mass * pairs) / 45] / mass.sum()
    np.testing.assert_allclose(fit.prior_inclusion[["bmi", "age:sex"]], expected)
