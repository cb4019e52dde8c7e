import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import LINEAR_MODELS, base_table
from scipy import stats

import linzoo as lz

NIST = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Filip",
    "Longley",
    *(f"Wampler{i}" for i in range(1, 6)),
]


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values_in_any_row_order(reference, name):
    certified = reference("data/nist_linear/certified.json")[name]
    table = reference(f"data/nist_linear/{name}.csv")
    terms = [f"I({term})" if "**" in term else term for term in certified["terms"]]
    formula = f"y ~ {' + '.join(terms)}{'' if certified['intercept'] else ' - 1'}"
    digits, rng = 5 if name == "Wampler5" else 6, np.random.default_rng(0)
    for rows in [table, table[::-1], *(table.sample(frac=1, random_state=rng) for _ in range(40))]:
        summary = lz.ols(formula, rows).summary()
        assert_allclose(summary["estimate"], certified["coef"], rtol=10.0**-digits)
        if certified["residual_sd"] > 0:
            assert_allclose(summary["se"], certified["coef_sd"], rtol=1e-6)


@pytest.mark.parametrize("model", LINEAR_MODELS)
def test_default_priors_recover_norris(reference, model):
    summary = model("y ~ x", reference("data/nist_linear/Norris.csv")).fit().summary()
    assert summary.loc["x", "mean"] == pytest.approx(1.00211681802045, abs=0.05 * 0.00043)
    assert summary.loc["x", "sd"] == pytest.approx(0.000429796848199937, rel=0.06)
    assert summary.loc["sigma2", "mean"] ** 0.5 == pytest.approx(0.884796396144373, rel=0.06)


def test_one_predictor_matches_scipy():
    table = base_table()
    peer, fit = stats.linregress(table.x2, table.y), lz.ols("y ~ x2", table)
    assert_allclose(
        fit.summary().loc["x2", ["estimate", "se", "p"]], [peer.slope, peer.stderr, peer.pvalue]
    )
    at_zero = fit.predict({"x2": [0.0]}, kind="mean").iloc[0]
    reach = stats.t.ppf(0.975, 48) * peer.intercept_stderr
    assert_allclose(at_zero[["sd", "upper"]], [peer.intercept_stderr, peer.intercept + reach])


def test_a_factor_is_eliminated_by_its_f_test():
    table = base_table(60).assign(group=list("abc") * 20)
    result = lz.backward_elimination("x2 ~ group", table, t=100)
    p = stats.f_oneway(*(part.x2 for _, part in table.groupby("group"))).pvalue
    assert result.kept == ()
    assert result.path["t"][0] == pytest.approx(stats.t.isf(p / 2, 57))


def test_elimination_keeps_the_parents_of_an_interaction():
    table = base_table(200).assign(y=lambda t: t.y - 2 * t.x1 + 3 * t.x1 * t.x2)
    assert lz.backward_elimination("y ~ x1*x2", table, t=4).kept == ("x1", "x2", "x1:x2")
    assert lz.backward_elimination("y ~ x1*x2", table, t=4, heredity=False).kept == ("x1:x2",)


@pytest.mark.parametrize("model", [lz.ols, lz.GPrior, lz.NormalPrior])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_collinear_columns_are_named(model, offset):
    table = base_table().assign(total=lambda t: t.x1 + t.x3 + offset)
    with pytest.raises(lz.InputError, match=r"'total' is collinear with .*'x1', 'x3'"):
        model("y ~ .", table)


@pytest.mark.parametrize("late_outlier", [0, 1e7])
def test_tall_data_keep_the_accuracy_of_qr(late_outlier):
    """The outlier makes two columns nearly collinear, unseen in the first rows."""
    table = base_table(200_000)
    table.loc[199_000, ["x2", "x3"]] += late_outlier
    X = np.column_stack([np.ones(len(table)), table[["x1", "x2", "x3"]]])
    q, r = np.linalg.qr(X)
    estimate = lz.ols("y ~ .", table).summary()["estimate"]
    assert_allclose(estimate, np.linalg.solve(r, q.T @ table.y), rtol=1e-8)
