"""The PyMC declaration, NUTS and validation."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linzoo as lz
from linzoo.models.declaration import to_point
from linzoo.results.diagnostics import effective_size

DECAY = "y ~ a*exp(-k*t) + c"


def linear(line, **options):
    priors = {"b": lz.Normal(1.8, 0.1)}
    return lz.Curve(
        "y ~ a + b*x + c*sin(w*z) - 1",
        line,
        start={"a": 0, "c": 0},
        priors=priors,
        fixed={"w": 0.5},
        **options,
    )


def test_the_declared_density(decay):
    bounds = {"k": (0.4, None), "a": (0, 10)}
    model = lz.Curve(
        DECAY, decay, start={"a": 1}, priors={"k": (0.45, 0.1)}, fixed={"c": 0.2}, bounds=bounds
    ).pymc
    point = to_point(model, model.free_RVs, {"free": np.array([2.9, 0.52]), "sigma2": 0.02})
    expected = stats.norm.logpdf(decay.y, 2.9 * np.exp(-0.52 * decay.t) + 0.2, 0.02**0.5).sum()
    expected += stats.truncnorm.logpdf(0.52, -0.5, np.inf, 0.45, 0.1) - np.log(10) - np.log(0.02)
    assert model.compile_logp(jacobian=False, mode="FAST_COMPILE")(point) == pytest.approx(expected)


def test_the_declaration_keeps_a_zero_that_matters(decay):
    options = {"start": {"a": 1, "k": 1}, "sigma": 0.1}
    model = lz.Curve("y ~ a*exp(-k*t) + (t > 0)/5", decay, **options).pymc
    point = to_point(model, model.free_RVs, {"beta": np.array([3, 0.5])})
    expected = stats.norm.logpdf(decay.y, 3 * np.exp(-decay.t / 2) + (decay.t > 0) / 5, 0.1).sum()
    assert model.compile_logp(jacobian=False, mode="FAST_COMPILE")(point) == pytest.approx(expected)


@pytest.mark.parametrize("sigma", [None, "error"])
def test_a_linear_curve_is_validated_against_the_exact_answer(line, sigma):
    result = lz.validate(linear(line, sigma=sigma), methods=["map"])
    assert result.passed
    assert set(result.table["source"]) == {"map", "pymc"}


def test_validation_fails_the_draws_of_another_prior(line):
    model = linear(line)
    other = model.with_options(priors={"b": lz.Normal(1.75, 0.1)})
    assert lz.validate(model, model.fit(seed=1).idata).passed
    assert not lz.validate(model, other.fit(seed=1).idata).passed


def test_nuts_on_a_skewed_posterior_and_the_verdict_on_the_approximation(decay):
    model = lz.Curve(DECAY, decay[::6], priors={"k": (0.5, 2)}, fixed={"a": 3, "c": 0.2}, sigma=0.7)
    draws = model.fit("nuts", draws=2500, seed=1).sample.beta[:, 1].reshape(4, -1)
    k, (t, y) = np.linspace(-1, 12, 20_001), decay[::6].to_numpy().T
    misfit = ((y - 3 * np.exp(-np.outer(k, t)) - 0.2) ** 2).sum(axis=1) / 0.49 + (k - 0.5) ** 2 / 4
    mean = np.average(k, weights=np.exp(-misfit / 2))
    assert abs(draws.mean() - mean) < 4 * draws.std() / effective_size(draws) ** 0.5
    result = lz.validate(model)
    assert result.passed
    assert result.approximation.loc["k", "upper_shift"] < -1
    assert "approximation is poor" in result.notes[-1]
    assert not lz.validate(model, draws=50).passed
    assert not lz.validate(model, model.fit(seed=1).idata).passed
    assert lz.validate(model, model.fit("nuts", draws=2500, seed=2).idata).passed


@pytest.mark.slow
def test_nuts_on_a_linear_curve(line):
    result = lz.validate(linear(line, weights=line.error**-2))
    assert result.passed
    assert set(result.table["source"]) == {"map", "nuts", "pymc"}


@pytest.mark.slow
def test_nuts_on_a_badly_scaled_curve(decay):
    data = decay.assign(t=decay.t * 1e6, y=decay.y * 1e6)
    model = lz.Curve(DECAY, data, start={"a": 1e6, "k": 1e-6, "c": 0}, bounds={"k": (0, None)})
    result = lz.validate(model)
    assert result.passed
    # The posterior is close to Student's t on 27 degrees of freedom.
    table = result.approximation
    assert_allclose(table["nuts_sd"] / table["map_sd"], (27 / 25) ** 0.5, rtol=0.05)
    assert "poor" not in " ".join(result.notes)


def test_validation_runs_no_sampler_that_was_not_asked_for(decay, monkeypatch):
    monkeypatch.setattr(lz.Curve, "_nuts", property(lambda _: pytest.fail("NUTS was run")))
    model = lz.Curve(DECAY, decay, start={"a": 3, "k": 0.5, "c": 0})
    result = lz.validate(model, methods=["map"])
    assert not result.passed
    assert "not linear" in result.notes[0]
    with pytest.raises(lz.InputError, match="no method 'gibbs'"):
        lz.validate(model, methods="gibbs")


@pytest.mark.slow
def test_a_runaway_posterior_is_not_sampled_again_with_shorter_steps():
    """As k falls the curve nears zero, which fits almost as well: the posterior is improper."""
    model = lz.Curve(
        "uptake ~ a*exp(k*age)", lz.datasets.load("oxygen"), start={"a": 0.01, "k": 0.2}
    )
    with (
        mock.patch.object(model._nuts, "sample", wraps=model._nuts.sample) as sample,
        pytest.warns(lz.ConvergenceWarning, match="give priors or bounds"),
    ):
        model.fit("nuts", draws=300, seed=0)
    assert sample.call_count == 1
    result = lz.validate(model, draws=300)
    assert not result.passed
    assert "NUTS has not converged" in result.notes[-1]
