import numpy as np
import pytest
import xarray as xr
from oracles import G_RULES, HOFF, OXYGEN, base_table
from scipy import stats

import linzoo as lz
from linzoo.samplers import gibbs
from linzoo.workflow.check_table import tabulate
from linzoo.workflow.reference import Reference

pytestmark = pytest.mark.filterwarnings("ignore::linzoo.PriorWarning")

MODELS = {
    "semi-conjugate": lambda data: lz.SemiConjugate(OXYGEN, data),
    "g-prior": lambda data: lz.GPrior(OXYGEN, data),
    "spike-slab": lambda data: lz.SpikeSlab(OXYGEN, data),
    "normal-prior": lambda data: lz.NormalPrior(OXYGEN, data, priors={"age": lz.Normal(2, 0.2)}),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_sampler_of_every_model_passes(oxygen, name):
    result = lz.validate(MODELS[name](oxygen))
    assert result.passed, result
    assert set(result.table["source"]) == {"exact", "gibbs", "pymc"} | (
        {"nuts"} if name != "spike-slab" else set()
    )


def weighted_table():
    table = base_table(30)
    return table.assign(w=np.linspace(0.3, 3, 30), f=list("abc") * 10, x2=1e4 + 100 * table.x2)


@pytest.mark.parametrize("model", [lz.GPrior, lz.SpikeSlab])
@pytest.mark.parametrize("g", G_RULES[2:], ids=str)
def test_each_prior_on_g_is_declared_and_sampled_as_solved(model, g):
    options = [{"controls": ["x3"]}, {"nu0": 2, "shrink_intercept": True}][G_RULES.index(g) % 2]
    result = lz.validate(
        model("y ~ x1*x2 + x3 + f", weighted_table(), weights="w", g=g, **options),
        methods=["exact", "gibbs"],
    )
    assert result.passed, result


@pytest.mark.parametrize(
    "make",
    [
        lambda t: lz.NormalPrior("y ~ .", t, weights="w", ridge=2.0),
        lambda t: lz.NormalPrior(
            "y ~ .", t, sigma="w", fixed={"x3": 0.1}, priors={"x1": lz.Normal(1, 1)}
        ),
        lambda t: lz.NormalPrior("y ~ .", t[:6], ridge=1.0),
        lambda t: lz.SemiConjugate("y ~ .", t, weights="w", prior_cov=np.eye(6) + 1, nu0=0),
        lambda t: lz.GPrior("y ~ x1 + x3", t, prior_mean={"x1": 2}, g=3),
        lambda t: lz.GPrior("y ~ 1", t),
        lambda t: lz.SpikeSlab("y ~ 1", t),
        lambda t: lz.SpikeSlab(
            "y ~ x1 + copy + f",
            t.assign(copy=t.x1),
            max_size=2,
            always=["f"],
            model_prior=lz.Bernoulli({"x1": 0.2, "copy": 0.6}),
        ),
    ],
)
def test_other_options_are_declared_and_sampled_as_solved(make):
    result = lz.validate(make(weighted_table()), methods=["exact", "gibbs"])
    assert result.passed, result


def planted(model, fault):
    tree = model.fit(seed=1).to_idata(log_likelihood=False)
    draws, (mean, sd) = (
        tree.posterior["beta"].values[..., 2],
        model.fit().summary().loc["age", ["mean", "sd"]],
    )
    if fault == "mean":
        draws += 0.3 * sd
    if fault in ("wide", "narrow"):
        draws[:] = mean + (draws - mean) * (1.2 if fault == "wide" else 0.8)
    if fault == "stuck":
        draws[0] = draws[0, 0]
    return tree


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("fault", [None, "mean", "wide", "narrow", "stuck"])
def test_planted_faults_fail(oxygen, name, fault):
    model = MODELS[name](oxygen)
    table = lz.validate(model, planted(model, fault)).table
    assert set(table.loc[~table["passed"], "parameter"]) >= ({"age"} if fault else set())
    assert table["passed"].all() == (fault is None)


def test_a_wrong_rate_in_the_sigma2_draw_fails(oxygen, monkeypatch):
    right = gibbs._normal_prior_chain
    monkeypatch.setattr(
        gibbs,
        "_normal_prior_chain",
        lambda rng, d, shape, _, *rest: right(rng, d, shape, 0.0, *rest),
    )
    table = lz.validate(lz.SemiConjugate(OXYGEN, oxygen), methods=["gibbs"]).table
    assert "log sigma2" in set(table.loc[~table["passed"], "parameter"])


def test_a_wrong_declaration_fails(oxygen, monkeypatch):
    from linzoo.models import declaration

    right = declaration.noise_variable
    monkeypatch.setattr(
        declaration, "noise_variable", lambda nu0, scale, start: right(nu0, 1.001 * scale, start)
    )
    assert not lz.validate(lz.GPrior(OXYGEN, oxygen, **HOFF), methods=[]).passed


def test_draws_made_elsewhere_are_matched_by_label(oxygen):
    y, rng = oxygen.uptake, np.random.default_rng(0)
    sigma2 = stats.invgamma(5.5, scale=5.5 * y.var()).rvs((4, 1000), random_state=rng)
    beta = rng.normal(y.mean(), np.sqrt(sigma2 / 12))[..., None]
    draws = xr.Dataset(
        {"beta": (("chain", "draw", "k"), beta), "sigma": (("chain", "draw"), sigma2**0.5)}
    )
    model = lz.NormalPrior("uptake ~ 1", oxygen)
    assert lz.validate(model, xr.DataTree.from_dict({"posterior": draws})).passed
    with pytest.raises(lz.InputError, match="labelled"):
        lz.validate(model, draws.assign_coords(k=["slope"]))


def test_without_an_exact_answer_it_does_not_pass():
    result = lz.validate(lz.SpikeSlab("y ~ .", lz.datasets.load("growth")))
    assert not result.passed
    assert "no exact answer" in repr(result)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::linzoo.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_false_alarms_are_at_most_one_in_a_hundred(oxygen, name):
    runs = 300
    model = MODELS[name](oxygen)
    reference, alarms = Reference(model.fit("exact", seed=0)), 0
    for seed in range(runs):
        posterior = model.fit("gibbs", seed=seed).to_idata(log_likelihood=False).posterior
        checks = reference.checks(posterior["beta"].values, posterior["sigma2"].values)
        alarms += not tabulate({"gibbs": checks}, []).passed
    print(f"{name}: {alarms} false alarms in {runs}")
    assert stats.binomtest(alarms, runs, 0.01, "greater").pvalue > 0.01
