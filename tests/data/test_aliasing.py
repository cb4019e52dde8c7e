import itertools

import numpy as np
import pandas as pd
import pytest

import linzoo as lz

pytestmark = pytest.mark.filterwarnings("ignore:Left out:linzoo.DataWarning")

CELLS = list(itertools.product("abc", "uv"))


def without_cell(empty):
    table = pd.DataFrame([cell for cell in CELLS if cell != empty] * 8, columns=["g", "h"])
    noise = np.random.default_rng(0).normal(size=len(table))
    return table.assign(y=1.5 * (table["g"] == "c") * (table["h"] == "v") + noise)


def indicators(table, *names):
    return pd.get_dummies(table[list(names)].agg("".join, axis=1)).to_numpy(float)


def bayes_factor(y, *blocks):
    """Against the intercept alone, for g = n, from the span of the columns (Liang et al. 2008)."""
    n, X = len(y), np.column_stack([np.ones(len(y)), *blocks])
    residual = y - X @ np.linalg.lstsq(X, y)[0]
    unexplained, k = residual @ residual / (n * np.var(y)), np.linalg.matrix_rank(X) - 1
    return (1 + n) ** ((n - 1 - k) / 2) * (1 + n * unexplained) ** (-(n - 1) / 2)


def inclusion(formula, data, **options):
    model = lz.SpikeSlab(formula, data, g="n", model_prior=lz.Uniform(), **options)
    return model.fit(seed=1).inclusion


@pytest.mark.parametrize("empty", CELLS)
@pytest.mark.parametrize("formula", ["y ~ g*h", "y ~ C(g, contr.poly)*C(h, contr.sum)"])
def test_an_interaction_with_an_empty_cell_is_judged_by_its_span(formula, empty):
    table = without_cell(empty)
    g, h, both = (indicators(table, *names) for names in ("g", "h", "gh"))
    factors = np.array([bayes_factor(table["y"], *m) for m in ([], [g], [h], [g, h], [both])])
    expected = factors @ [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1]] / factors.sum()
    np.testing.assert_allclose(inclusion(formula, table), expected)
    np.testing.assert_allclose(inclusion(formula, iter([table[:3], table[3:]])), expected)


@pytest.mark.parametrize("rare", ["a", "z"])
def test_a_level_with_one_row_does_not_bar_its_interaction(rare):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": [rare, *"pq" * 20], "x": rng.normal(size=41)})
    table["y"] = table["x"] * (table["g"] == "q") + rng.normal(size=41)
    g, x = indicators(table, "g"), table[["x"]].to_numpy()
    factors = [bayes_factor(table["y"], *m) for m in ([], [g], [x], [g, x], [g, g * x])]
    assert inclusion("y ~ g*x", table)["g:x"] == pytest.approx(factors[-1] / sum(factors))


def test_nested_factors():
    table = without_cell(None).assign(h=lambda t: t["g"] + t["h"])
    outer, inner = (bayes_factor(table["y"], indicators(table, name)) for name in "gh")
    assert inclusion("y ~ g/h", table, always=["g"])["g:h"] == pytest.approx(
        inner / (outer + inner)
    )
    with pytest.raises(lz.InputError, match=r"part of 'h'.*outer/inner"):
        lz.SpikeSlab("y ~ g + h", table, controls=["g"])
    with pytest.warns(lz.DataWarning, match="no model has them together"):
        lz.SpikeSlab("y ~ g + h", table)


@pytest.mark.parametrize("empty", CELLS)
@pytest.mark.parametrize("formula", ["y ~ g*h", "y ~ C(g, contr.poly)*h", "y ~ 0 + g:h"])
def test_only_the_empty_cell_has_no_prediction(formula, empty, tmp_path):
    table, new = without_cell(empty), pd.DataFrame(CELLS, columns=["g", "h"])
    lz.save(lz.GPrior(formula, table, g=1e9).fit(seed=1), tmp_path / "fit.nc")
    with pytest.warns(lz.DataWarning, match="do not determine"):
        predicted = lz.load(tmp_path / "fit.nc").predict(new)
    expected = table.groupby(["g", "h"])["y"].mean().reindex(CELLS)
    np.testing.assert_allclose(predicted["mean"], expected, atol=1e-7)


def test_a_submodel_without_the_interaction_predicts_every_cell():
    additive = lz.SpikeSlab("y ~ g*h", without_cell(CELLS[0])).submodel(["g", "h"]).fit()
    assert additive.predict(pd.DataFrame(CELLS, columns=["g", "h"])).notna().all(axis=None)


@pytest.mark.filterwarnings("ignore:The fitted rows:linzoo.DataWarning")
def test_a_report_on_a_design_with_an_empty_cell(tmp_path):
    lz.report(lz.SpikeSlab("y ~ g*h", without_cell(CELLS[0])).fit(seed=1), tmp_path / "r.html")
    assert "follows from the rest of its term" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("spline", ["bs(x, {})", "bs(x, {}, include_intercept=True)", "cr(x, {})"])
def test_a_streamed_spline_does_not_depend_on_the_first_chunk(spline):
    from formulaic import model_matrix

    x = np.linspace(9, 0, 400)
    table = pd.DataFrame({"x": x, "y": np.exp(-((x - 1) ** 2)) + 0.1 * np.sin(40 * x)})
    right = spline.format("knots=[2, 5], lower_bound=0, upper_bound=9")
    X = model_matrix(right, table).to_numpy()
    fit = lz.GPrior(f"y ~ {right}", iter([table[:100], table[100:]]), g=1e9).fit()
    expected = X @ np.linalg.lstsq(X, table["y"])[0]
    np.testing.assert_allclose(fit.predict(table)["mean"], expected, atol=1e-7)


@pytest.mark.parametrize("empty", list(itertools.product("ab", "uv")))
def test_a_term_that_is_left_out_whole_still_leaves_its_cell_undetermined(empty):
    cells, table = CELLS[:4], without_cell(empty).query("g != 'c'")
    with pytest.warns(lz.DataWarning, match="do not determine"):
        predicted = (
            lz.GPrior("y ~ g*h", table).fit().predict(pd.DataFrame(cells, columns=["g", "h"]))
        )
    assert predicted["mean"].isna().tolist() == [cell == empty for cell in cells]
