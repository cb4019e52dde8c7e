import arviz as az
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from oracles import HOFF, LINEAR_MODELS, OXYGEN, base_table, matrix
from scipy import stats

import linzoo as lz

QUICK = {"mode": "FAST_COMPILE"}


def sample(model, step=None, **options):
    options = {
        "chains": 2,
        "draws": 1500,
        "cores": 1,
        "compute_convergence_checks": False,
    } | options
    return pm.sample(
        step=step or model.step(), model=model.pymc, random_seed=1, quiet=True, **options
    )


@pytest.mark.parametrize("model", LINEAR_MODELS)
def test_the_step_samples_the_posterior(oxygen, model):
    model = model(OXYGEN, oxygen)
    result = lz.validate(model, sample(model, compile_kwargs=QUICK))
    assert result.passed, result


@pytest.mark.parametrize("model", [lz.SemiConjugate, lz.SpikeSlab])
def test_the_step_gives_the_same_chains_in_several_processes(oxygen, model):
    model, short = model(OXYGEN, oxygen), {"draws": 20, "tune": 5, "compile_kwargs": QUICK}
    serial = sample(model, **short).posterior["beta"]
    assert_allclose(sample(model, cores=2, mp_ctx="spawn", **short).posterior["beta"], serial)
    assert not np.allclose(serial[0], serial[1])


def test_the_step_compounds_with_nuts(oxygen):
    model = lz.SemiConjugate(OXYGEN, oxygen)
    with model.pymc:
        level = pm.Normal("level", 0, 1)
        pm.Normal("readings", level, 1, observed=[1.0, 2, 3])
        pm.Deterministic("total", level + model.pymc["beta"][2])
    tree = sample(model)
    assert lz.validate(model, tree).passed
    assert abs(tree.posterior["level"].mean() - 1.5) < 4 * az.mcse(tree, var_names="level")["level"]


@pytest.mark.parametrize(
    "change",
    [
        lambda m: pm.Normal("extra", m["beta"][1], 1, observed=0.0),
        lambda m: pm.Normal("extra", 0, m["sigma2"]),
        lambda m: pm.Potential("extra", -(m["beta"][1] ** 2)),
        lambda m: pm.set_data({"X": 2 * m["X"].get_value()}),
        lambda m: pm.set_data({"weights": np.full(12, 2.0)}),
    ],
)
@pytest.mark.parametrize("model", [lz.GPrior, lz.SpikeSlab])
def test_the_step_refuses_a_model_that_it_would_get_wrong(oxygen, model, change):
    model = model(OXYGEN, oxygen, weights=np.ones(12))
    step = model.step()
    with model.pymc:
        change(model.pymc)
    for attempt in (model.step, lambda: sample(model, step, cores=2)):
        with pytest.raises(lz.InputError, match=r"'extra' depends|set_data"):
            attempt()


@pytest.mark.parametrize(
    "model",
    [
        lz.SemiConjugate,
        *(pytest.param(m, marks=pytest.mark.slow) for m in (lz.GPrior, lz.NormalPrior)),
    ],
)
def test_nuts_has_no_divergences_on_a_collinear_unscaled_design(model, caplog):
    table = base_table(40).assign(
        year=lambda t: 1990 + 3 * t.x1, twin=lambda t: 1e-6 * (t.x1 + 1e-4 * t.x2)
    )
    fit = model("y ~ year + I(year**2) + twin", table).fit("nuts", seed=1)
    assert not fit.idata.sample_stats["diverging"].any()
    assert "Rewrite failure" not in caplog.text
    assert lz.validate(fit.model, fit.idata).passed


def test_nuts_on_selection_is_refused(oxygen):
    with pytest.raises(lz.InputError, match="'exact', 'gibbs'"):
        lz.SpikeSlab(OXYGEN, oxygen).fit("nuts")


def test_short_chains_say_that_they_have_not_converged(oxygen):
    with pytest.warns(lz.ConvergenceWarning, match="ESS"):
        fit = lz.SemiConjugate(OXYGEN, oxygen).fit("gibbs", draws=20, seed=1)
    assert not fit.converged


def test_mcmc_summaries_are_arvizs(oxygen):
    fit = lz.GPrior(OXYGEN, oxygen).fit("gibbs", seed=1)
    peer = az.summary(fit.idata, ["beta", "sigma2"], ci_prob=0.95, ci_kind="hdi", round_to="none")
    assert_allclose(
        fit.summary(),
        peer[["mean", "sd", "hdi95_lb", "hdi95_ub", "mcse_mean", "ess_bulk", "r_hat"]],
        rtol=1e-8,
    )


@pytest.mark.parametrize(
    "model", [*LINEAR_MODELS, lambda *a, **k: lz.NormalPrior(*a, **k, fixed={"age": 2})]
)
def test_arviz_and_pymc_take_the_tree_as_it_is(oxygen, model):
    w = np.linspace(1, 2, 12)
    fit = model(OXYGEN, oxygen.set_axis(list("abcdefghijkl")), weights=w).fit(seed=1, draws=100)
    tree, declared = fit.idata, fit.model.pymc
    assert {variable.name for variable in declared.free_RVs} <= set(tree.posterior)
    assert list(tree.observed_data["obs"]) == list("abcdefghijkl")
    theirs = pm.compute_log_likelihood(
        tree, model=declared, extend_inferencedata=False, progressbar=False, compile_kwargs=QUICK
    )
    assert_allclose(tree.log_likelihood["y"], theirs["y"])
    replicates = pm.sample_posterior_predictive(
        tree, model=declared, random_seed=1, progressbar=False, compile_kwargs=QUICK
    )
    mean = tree.posterior["beta"].values @ matrix(oxygen, "aerobic", "age", "aerobic * age").T
    for each in (replicates, fit.to_idata(posterior_predictive=True)):
        standard = (
            (each.posterior_predictive["y"] - mean) / np.sqrt(tree.posterior["sigma2"]) * np.sqrt(w)
        )
        assert stats.kstest(standard.values.ravel(), "norm").pvalue > 0.001


def test_arviz_summarises_and_plots_a_selection_fit(diabetes):
    import matplotlib.pyplot as plt

    tree = lz.SpikeSlab("progression ~ age + s2 + s4", diabetes, always=["s4"]).fit(seed=1).idata
    assert {"beta[age]", "z[age]", "sigma2"} <= set(az.summary(tree).index)
    plain = -np.log(np.exp(-tree.log_likelihood["y"]).mean(("chain", "draw"))).sum()
    assert az.loo(tree).elpd == pytest.approx(float(plain), abs=0.1)  # Smoothing changes little.
    plt.close(az.plot_trace(tree, var_names=["beta"]).viz["figure"].item())


@pytest.mark.parametrize("model", [lz.GPrior, lz.SpikeSlab])
def test_prior_groups(oxygen, model):
    fit = model(OXYGEN, oxygen, **HOFF, sigma0_sq=8).fit(seed=1, draws=300, chains=1)
    tree, noise = fit.to_idata(prior=True, log_prior=True), stats.invgamma(0.5, scale=4)
    assert_allclose(tree.log_prior["sigma2"], noise.logpdf(tree.posterior["sigma2"]))
    beta, sigma2 = tree.prior["beta"].values[0], tree.prior["sigma2"].values[0]
    squares = (
        ((beta @ matrix(oxygen, "aerobic", "age", "aerobic * age").T) ** 2).sum(axis=1)
        / 12
        / sigma2
    )
    assert stats.kstest(stats.chi2.cdf(squares, (beta != 0).sum(axis=1)), "uniform").pvalue > 0.001
    with pytest.raises(lz.InputError, match="flat prior"):
        model(OXYGEN, oxygen).fit().to_idata(prior=True)
