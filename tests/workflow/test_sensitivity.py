import numpy as np
import pytest
from scipy import special, stats

import linzoo as lz

OXYGEN = lz.datasets.load("oxygen")
R2 = OXYGEN["uptake"].corr(OXYGEN["aerobic"]) ** 2


def test_means_shrink_by_g_over_one_plus_g():
    chunks = iter([OXYGEN])  # Can be read only once.
    result = lz.sensitivity(lz.GPrior("uptake ~ aerobic", chunks), g=[1, "n"], prob=0.8)
    slope, shrink = (
        np.polyfit(OXYGEN["aerobic"], OXYGEN["uptake"], 1)[0],
        np.array([1 / 2, 12 / 13]),
    )
    assert (result.option, result.quantity) == ("g", "posterior mean")
    assert list(result.table.index) == list(result.fits) == ["1", "n"]
    np.testing.assert_allclose(result.table["aerobic"], shrink * slope)
    ratio = OXYGEN["uptake"].var() / OXYGEN["aerobic"].var()
    reach = stats.t.ppf(0.9, 11) * np.sqrt(shrink * ratio * (1 - shrink * R2) / 11)
    np.testing.assert_allclose(result.upper["aerobic"], shrink * slope + reach)
    np.testing.assert_allclose(result.lower["aerobic"], shrink * slope - reach)


def test_inclusion_follows_the_bayes_factor():
    g = np.array([2.0, 50.0, 1e4])
    result = lz.sensitivity(lz.SpikeSlab("uptake ~ aerobic", OXYGEN), g=g)
    log_factor = 5 * np.log1p(g) - 5.5 * np.log1p(g * (1 - R2))
    assert (result.quantity, result.lower) == ("inclusion probability", None)
    np.testing.assert_allclose(result.table["aerobic"], special.expit(log_factor))
    np.testing.assert_allclose(np.diff(result.log_evidence), np.diff(np.logaddexp(0, log_factor)))
    assert "10000" in repr(result)


def test_a_forced_term_is_certain_and_unlike_evidences_are_flagged():
    result = lz.sensitivity(lz.SpikeSlab("uptake ~ age + aerobic", OXYGEN), controls=[(), ["age"]])
    assert result.table["age"].iloc[0] < result.table["age"].iloc[1] == 1
    assert "cannot be compared" in result.notes[0]


def test_settings_that_print_alike_stay_apart():
    result = lz.sensitivity(lz.GPrior("uptake ~ age", OXYGEN), g=[100, 100.000001])
    assert list(result.table.index) == ["1: 100", "2: 100"]


@pytest.mark.parametrize(
    ("varied", "message"),
    [
        ({}, "exactly one"),
        ({"g": [1], "nu0": [1]}, "exactly one"),
        ({"g": "bric"}, "list of the settings"),
        ({"nu": [1]}, "Did you mean 'nu0'"),
        ({"g": [1, -1]}, "not -1"),
    ],
)
def test_bad_requests(varied, message):
    with pytest.raises(lz.InputError, match=message):
        lz.sensitivity(lz.GPrior("uptake ~ age", OXYGEN), **varied)


@pytest.mark.parametrize("sigma", [3, None])
def test_per_row_errors_cannot_be_varied(oxygen, sigma):
    with pytest.raises(lz.InputError, match="Per-row errors"):
        lz.NormalPrior("uptake ~ age", oxygen.assign(s=3.0), sigma="s").with_options(sigma=sigma)
