"""Saving, comparing and reporting curves."""

import numpy as np
import pandas as pd
import pytest

import linzoo as lz

DECAY = "y ~ a*exp(-k*t) + c"
PRIORS = {"a": lz.Normal(3, 1), "k": lz.Normal(0.5, 0.2), "c": lz.Normal(0, 1)}


@pytest.mark.parametrize(
    "options", [{}, {"sigma": "error"}, {"bounds": {"c": (None, 0.1), "k": (0, np.inf)}}]
)
def test_a_saved_fit_is_the_same_fit(decay, tmp_path, options):
    data = decay.assign(error=0.1)
    fit = lz.Curve(DECAY, data, priors=PRIORS, **options).fit(seed=1, draws=200)
    lz.save(fit, tmp_path / "fit.nc")
    loaded = lz.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.predict(data), fit.predict(data))


def test_a_function_is_not_saved(decay, tmp_path):
    fit = lz.Curve(lambda t, a: a * t, decay, response="y", start={"a": 1}).fit()
    with pytest.raises(lz.InputError, match="cannot be saved"):
        lz.save(fit, tmp_path / "fit.nc")


def test_comparison_finds_the_true_curve(decay):
    formulas = {"decay": DECAY, "parabola": "y ~ a - k*t + c*t^2"}
    fits = {
        name: lz.Curve(text, decay, priors=PRIORS, sigma=0.1).fit(seed=1)
        for name, text in formulas.items()
    }
    with pytest.warns(lz.LinzooWarning, match="'parabola'.*Pareto k"):  # It misses an end row.
        table = lz.compare(fits)
    assert table["elpd"].idxmax() == "decay"
    assert table.loc["decay", "probability"] > 0.99
