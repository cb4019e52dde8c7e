import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import G_RULES, LINEAR_MODELS

import linzoo as lz

pytestmark = pytest.mark.filterwarnings("ignore::linzoo.LinzooWarning")
each_model = pytest.mark.parametrize("model", LINEAR_MODELS)


def quick(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


seeds = st.integers(0, 2**31)
scales = st.sampled_from([1e-40, 1e-6, -0.3, 7.0, 1e6, 1e40])


def random_table(seed, n=30):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc")).assign(
        f=np.resize(list("uvw"), n)
    )
    return table.assign(y=table.a * rng.normal() + (table.f == "v") + rng.normal(size=n))


def assert_same_conclusions(first, second, table, changed, y_scale=1.0, atol=1e-8):
    columns = ["mean", "sd"]
    expected, found = (
        first.predict(table)[columns],
        second.predict(changed).loc[table.index, columns],
    )
    assert_allclose(found / [y_scale, abs(y_scale)], expected, atol=atol)
    if isinstance(first.model, lz.SpikeSlab):
        assert_allclose(np.sort(second.inclusion), np.sort(first.inclusion), atol=atol)


@each_model
@quick(12)
@given(seeds, scales, scales)
def test_rescaling_and_reordering_change_nothing(model, seed, x_scale, y_scale):
    table = random_table(seed)
    changed = table.assign(a=table.a * x_scale, y=table.y * y_scale).sample(
        frac=1, random_state=seed
    )
    first, second = model("y ~ a*b + c + f", table).fit(), model("y ~ f + c + b*a", changed).fit()
    assert_same_conclusions(first, second, table, changed, y_scale)


@each_model
@quick(12)
@given(seeds, st.sampled_from([-3.0, 50.0, 1e3]))
def test_shifting_and_a_new_reference_level_change_nothing(model, seed, shift):
    table = random_table(seed)
    changed = table.assign(a=table.a + shift, f=table.f.replace("u", "z"))
    first, second = (model("y ~ a*f + I(a**2) + b", each).fit() for each in (table, changed))
    # SemiConjugate's automatic priors are independent, so they move with the origin, but weakly.
    assert_same_conclusions(
        first, second, table, changed, atol=0.01 if model is lz.SemiConjugate else 1e-7
    )


@each_model
@quick(5)
@given(
    seeds, st.sampled_from(["auto", "gibbs"]), st.sampled_from(["y ~ .", "y ~ scale(a)*f", "y ~ 1"])
)
def test_saving_and_loading_change_nothing(tmp_path_factory, model, seed, method, formula):
    table, path = random_table(seed), tmp_path_factory.mktemp("fit") / "fit.nc"
    fit = model(formula, table).fit(method, draws=200, seed=seed)
    lz.save(fit, path)
    loaded = lz.load(path)
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.predict(table), fit.predict(table))
    assert (loaded.log_evidence, loaded.notes) == (fit.log_evidence, fit.notes)


@st.composite
def small_tables(draw):
    n = draw(st.sampled_from([1, 2, 3, 4, 5, 6, 8, 12, 20]))
    rng = np.random.default_rng(draw(seeds))
    kinds = {
        "normal": lambda: rng.normal(size=n),
        "few": lambda: rng.integers(2, size=n),
        "huge": lambda: 1e99 * rng.normal(size=n),
        "tiny": lambda: 1e-99 * rng.normal(size=n),
        "far": lambda: 1e9 + rng.normal(size=n),
        "skewed": lambda: np.exp(10 * rng.normal(size=n)),
        "gaps": lambda: np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
        "line": lambda: np.arange(n) / 2,
        "constant": lambda: np.ones(n),
    }
    columns = {name: kinds[draw(st.sampled_from(list(kinds)))]() for name in "yabc"}
    return pd.DataFrame(columns).assign(
        f=rng.choice(list("uvw"), n), w=rng.choice([0, 1e-3, 1, 1, 50], n)
    )


TERMS = ["a", "b", "c", "f", "a:b", "a*f", "I(a**2)", "scale(b)", "log(c)", "poly(b, 2)", "0", "."]


@each_model
@quick(150)
@given(small_tables(), st.lists(st.sampled_from(TERMS), min_size=1, max_size=4), st.data())
def test_any_small_table_gives_finite_results_or_a_clear_error(model, table, terms, data):
    options = {"weights": data.draw(st.sampled_from([None, None, "w"]))}
    if model in (lz.GPrior, lz.SpikeSlab):
        options |= {
            "g": data.draw(st.sampled_from(G_RULES)),
            "nu0": data.draw(st.sampled_from([0, 1])),
        }
        options["shrink_intercept"] = data.draw(st.booleans())
    if model is lz.NormalPrior:
        options |= {
            "ridge": data.draw(st.sampled_from([None, 1.0])),
            "sigma": data.draw(st.sampled_from([None, 1.0])),
        }
    method = data.draw(st.sampled_from(["auto", "auto", "auto", "gibbs"]))
    with contextlib.suppress(lz.InputError):
        fit = model(f"y ~ {' + '.join(terms)}", table, **options).fit(
            method, draws=50, chains=2, seed=0, tolerance=0.1
        )
        summary = fit.summary()
        assert np.isfinite(summary[["lower", "upper"]]).all(axis=None)
        # Only with a handful of rows may a moment fail to exist, and then it is inf.
        assert not summary[["mean", "sd"]].isna().any(axis=None)
        assert fit.n_obs - len(summary) < 5 or np.isfinite(summary[["mean", "sd"]]).all(axis=None)
        assert np.isfinite(fit.log_evidence or 0)
        assert np.isfinite(
            fit.predict(table.loc[fit.model.design.stored_rows.labels])[["mean", "lower", "upper"]]
        ).all(axis=None)
