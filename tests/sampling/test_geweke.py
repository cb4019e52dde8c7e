"""Geweke's (2004) test. Start from a draw of the prior, simulate data, and take some Gibbs sweeps.

If the sweeps keep the posterior, the result is again a draw of the prior, and jointly with the data
a draw of the whole model. The replicates are independent, so their errors are exactly known.
"""

import numpy as np
import pytest
from scipy import stats

import linzoo as lz
from linzoo.samplers import gibbs, walker

pytestmark = pytest.mark.filterwarnings("ignore::linzoo.PriorWarning")

N, NU0, SCALE = 7, 6, 1.5
X = np.random.default_rng(0).normal(size=(N, 3)) + np.random.default_rng(1).normal(size=(N, 1))
NOISE = {"nu0": NU0, "sigma0_sq": SCALE, "intercept": False}
SIGMA2 = stats.invgamma(NU0 / 2, scale=NU0 * SCALE / 2)
G = {
    4.0: None,
    lz.ZellnerSiow(): stats.invgamma(0.5, scale=N / 2),
    lz.HyperG(4): stats.lomax(1),
    lz.HyperGN(4): stats.lomax(1, scale=N),
    lz.Robust(): stats.pareto(0.5, loc=-1, scale=(N + 1) / 3),
}


def simulate(rng, beta, sigma2):
    return X @ beta + np.sqrt(sigma2) * rng.normal(size=N)


def sweep(model, values, rng, times=3):
    for _ in range(times):
        values = model.transition(values, rng)
    return values


def noise_scores(y, values):
    squares = np.sum((y - X @ values["beta"]) ** 2) / values["sigma2"]
    return [SIGMA2.cdf(values["sigma2"]), stats.chi2.cdf(squares, N)]


def semi_conjugate(rng):
    mean, sd = np.array([1.0, -1, 0]), np.array([2, 0.5, 1])
    values = {"beta": rng.normal(mean, sd), "sigma2": SIGMA2.rvs(random_state=rng)}
    y = simulate(rng, **values)
    values = sweep(
        lz.SemiConjugate.from_arrays(X, y, prior_mean=mean, prior_cov=sd**2, **NOISE), values, rng
    )
    return [*noise_scores(y, values), *stats.norm.cdf(values["beta"], mean, sd)]


def slab_draw(rng, columns, variance):
    return np.sqrt(variance) * np.linalg.pinv(X * columns) @ rng.normal(size=N) * columns


def g_prior(rng, rule):
    g, sigma2 = G[rule].rvs(random_state=rng) if G[rule] else rule, SIGMA2.rvs(random_state=rng)
    y = simulate(rng, slab_draw(rng, np.ones(3), g * sigma2), sigma2)
    values = sweep(lz.GPrior.from_arrays(X, y, g=rule, **NOISE), {"sigma2": sigma2, "g": g}, rng)
    g = values.get("g", rule)
    signal = stats.chi2.cdf(np.sum((X @ values["beta"]) ** 2) / g / values["sigma2"], 3)
    return [*noise_scores(y, values), signal, *([G[rule].cdf(g)] if G[rule] else [])]


def spike_slab(rng):
    z, sigma2 = rng.random(3) < 0.3, SIGMA2.rvs(random_state=rng)
    y = simulate(rng, slab_draw(rng, z, 4 * sigma2), sigma2)
    model = lz.SpikeSlab.from_arrays(X, y, g=4, model_prior=lz.Bernoulli(0.3), max_size=3, **NOISE)
    values = sweep(model, {"z": z}, rng, times=1)
    size = values["z"].sum()
    jittered = stats.binom.cdf(size - 1, 3, 0.3) + rng.random() * stats.binom.pmf(size, 3, 0.3)
    return [*noise_scores(y, values), jittered]


def keeps_the_joint_distribution(replicate, *arguments, size=400):
    rng = np.random.default_rng(0)
    scores = np.array([replicate(rng, *arguments) for _ in range(size)])
    return (
        min(stats.kstest(column, "uniform").pvalue for column in scores.T) > 0.001 / scores.shape[1]
    )


@pytest.mark.parametrize(
    "case",
    [(semi_conjugate,), (spike_slab,), *((g_prior, rule) for rule in G)],
    ids=lambda c: f"{c[0].__name__}{c[1:]}",
)
def test_each_kernel_keeps_the_joint_distribution(case):
    assert keeps_the_joint_distribution(*case)


@pytest.mark.parametrize(
    ("kernel", "case"),
    [("_normal_prior_chain", (semi_conjugate,)), ("_g_prior_chain", (g_prior, 4.0))],
)
def test_a_wrong_shape_for_sigma2_is_caught(monkeypatch, kernel, case):
    right, place = getattr(gibbs, kernel), 2 if case[0] is semi_conjugate else 3
    monkeypatch.setattr(
        gibbs, kernel, lambda *a: right(*a[:place], 0.8 * a[place], *a[place + 1 :])
    )
    assert not keeps_the_joint_distribution(*case)


def test_wrong_birth_rates_are_caught(monkeypatch):
    right = walker._arena
    monkeypatch.setattr(
        walker, "_arena", lambda terrain, terms, boost: right(terrain, terms, boost + 0.5)
    )
    assert not keeps_the_joint_distribution(spike_slab)
