"""What the figures draw, read back from their artists and compared with textbook formulas."""

import io
import itertools
import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import linzoo as lz


def line_through(x, y, weights=None):
    root = np.sqrt(np.ones(len(y)) if weights is None else np.asarray(weights))
    X = np.column_stack([np.ones(len(y)), x])
    beta = np.linalg.lstsq(X * root[:, None], y * root)[0]
    return beta, np.asarray(y - X @ beta)


def row_names(ax):
    return [tick.get_text() for tick in ax.get_yticklabels()]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def outline(collection):
    return collection.get_paths()[0].vertices.T


def test_importing_linzoo_loads_nothing_for_drawing():
    heavy = "{'matplotlib', 'arviz', 'arviz_plots', 'pymc', 'jinja2'}"
    code = f"import sys, linzoo; linzoo.plot.bands; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("curve", [False, True])
def test_bands_are_the_classical_ones_under_a_flat_prior(table, curve):
    if curve:
        fit = lz.Curve("y ~ a + b*x", table, start={"a": 0, "b": 1}, sigma=2).fit(seed=1)
    else:
        fit = lz.NormalPrior("y ~ x", table, sigma=2).fit(seed=1)
    ax, (beta, _) = lz.plot.bands(fit, prob=0.9), line_through(table.x, table.y)
    for band, extra in zip(ax.collections[:2], (0, 1), strict=True):
        x, y = outline(band)
        leverage = 1 / 40 + (x - table.x.mean()) ** 2 / (40 * table.x.var(ddof=0))
        reach = stats.norm.ppf(0.95) * 2 * np.sqrt(leverage + extra)
        np.testing.assert_allclose(abs(y - beta[0] - beta[1] * x), reach, rtol=1e-6)
    np.testing.assert_allclose(ax.collections[2].get_offsets(), table[["x", "y"]])


def test_points_are_moved_to_where_the_other_columns_are_held(table):
    ax = lz.plot.bands(lz.NormalPrior("y ~ x + u", table).fit(seed=1), "x", at={"u": 5}, lines=7)
    beta, _ = line_through(table[["x", "u"]], table.y)
    expected = table.y + beta[2] * (5 - table.u)
    np.testing.assert_allclose(ax.collections[2].get_offsets()[:, 1], expected)
    assert len(ax.lines) == 1 + 7
    assert "held" in ax.get_ylabel()


@pytest.mark.parametrize("term", ["g", "C(g, contr.sum)", "g - 1"])
def test_each_level_gets_its_own_points_whatever_the_contrasts(table, term):
    ax = lz.plot.bands(lz.NormalPrior(f"y ~ x + {term}", table).fit(seed=1))
    assert legend_of(ax)[2:] == ["g = a", "g = b", "g = c"]
    for dots, level in zip(ax.collections[2::3], "abc", strict=True):
        np.testing.assert_allclose(dots.get_offsets(), table.loc[table.g == level, ["x", "y"]])


def test_a_factor_on_the_axis_shows_its_group_means(table):
    ax = lz.plot.bands(lz.NormalPrior("y ~ g", table).fit(seed=1))
    np.testing.assert_allclose(ax.lines[0].get_ydata(), table.groupby("g").y.mean())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["a", "b", "c"]


def test_a_transformed_column_needs_the_fitted_table(table):
    table.loc[3, "x"] = np.nan
    with pytest.warns(lz.DataWarning):
        fit = lz.NormalPrior("y ~ log(x)", table).fit(seed=1)
    with pytest.raises(lz.InputError, match=r"'x'.*data="):
        lz.plot.bands(fit)
    with pytest.raises(lz.InputError, match="table that was fitted"):
        lz.plot.bands(fit, data=table.assign(x=table.x + 1))
    x, y = lz.plot.bands(fit, data=table[::-1]).lines[0].get_data()
    beta, _ = line_through(np.log(table.x.drop(3)), table.y.drop(3))
    np.testing.assert_allclose(y, beta[0] + beta[1] * np.log(x))


def test_residuals_are_in_units_of_each_rows_error(table):
    ax = lz.plot.residuals(lz.NormalPrior("y ~ x", table, sigma="u").fit(seed=1))
    _, residual = line_through(table.x, table.y, table.u**-2)
    expected = np.column_stack([table.y - residual, residual / table.u])
    np.testing.assert_allclose(ax.collections[0].get_offsets(), expected)


def test_the_forest_sets_shrunken_slopes_beside_least_squares(table):
    _, own = pyplot.subplots()
    ax = lz.plot.forest(lz.GPrior("y ~ x + u", table, g=999).fit(seed=1), ax=own)
    scaled = line_through(table[["x", "u"]], table.y)[0][1:] * table[["x", "u"]].std(ddof=0)
    assert ax is own
    assert row_names(ax) == ["x", "u"]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), 0.999 * scaled)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), scaled)


def test_stated_priors_are_drawn_as_stated(table):
    model = lz.SemiConjugate("y ~ x", table, priors={"x": lz.Normal(1.5, 0.3)}, nu0=4, sigma0_sq=3)
    priors = {"x": stats.norm(1.5, 0.3), "sigma2": stats.invgamma(2, scale=6)}
    for name, prior in priors.items():
        x, density = lz.plot.prior_posterior(model.fit(seed=1), name).lines[0].get_data()
        np.testing.assert_allclose(density, prior.pdf(x))


def test_a_g_prior_is_drawn_at_the_estimated_sigma2_and_says_so(table):
    fit = lz.GPrior("y ~ x", table, g=100).fit(seed=1)
    ax, (_, residual) = lz.plot.prior_posterior(fit, "x"), line_through(table.x, table.y)
    squares = (40 * table.y.var(ddof=0) + 100 * residual @ residual) / 101
    sigma2 = stats.invgamma(39 / 2, scale=squares / 2).median()
    x, density = ax.lines[0].get_data()
    sd = np.sqrt(100 * sigma2 / (40 * table.x.var(ddof=0)))
    np.testing.assert_allclose(density, stats.norm.pdf(x, 0, sd), rtol=1e-6)
    assert legend_of(ax)[1] == "g-prior at the estimated sigma2"
    for name in ("Intercept", "sigma2"):
        with pytest.raises(lz.InputError, match=f"'{name}' has a.* prior"):
            lz.plot.prior_posterior(fit, name)


def test_the_figures_of_selection_match_brute_force(table):
    fit = lz.SpikeSlab("y ~ x + u", table, g=40, model_prior=lz.Uniform()).fit(seed=1)
    weights = {}
    for terms in itertools.chain(*(itertools.combinations("xu", k) for k in range(3))):
        left = np.var(line_through(table[list(terms)], table.y)[1]) / np.var(table.y)
        weights[terms] = 41 ** ((39 - len(terms)) / 2) * (1 + 40 * left) ** (-39 / 2)
    chance = {terms: weight / sum(weights.values()) for terms, weight in weights.items()}
    of_u = chance["u",] + chance["x", "u"]

    ax = lz.plot.inclusion(fit)
    assert row_names(ax) == ["x", "u"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1, of_u])
    sizes = [bar.get_height() for bar in lz.plot.model_sizes(fit).patches]
    assert sizes == pytest.approx([chance[()], chance["x",] + chance["u",], chance["x", "u"]])
    mesh = lz.plot.model_map(fit, models=2).collections[0]
    assert (mesh.get_array() > 0.5).tolist() == [[True, True], [False, True]]
    assert np.diff(mesh.get_coordinates()[0, :, 0]).tolist() == pytest.approx([1 - of_u, of_u])
    ax = lz.plot.spike_and_slab(fit, "u")
    assert ax.lines[0].get_ydata()[1] == pytest.approx(1 - of_u)
    assert outline(ax.collections[0])[1].max() == pytest.approx(of_u)


def test_wrong_draws_stand_apart_from_the_exact_density(table):
    fit = lz.NormalPrior("y ~ 1", table, sigma=2).fit("gibbs", seed=1)
    ax = lz.plot.against_exact(fit, draws=np.random.default_rng(1).normal(50, 1, 500))
    x, density = ax.lines[0].get_data()
    np.testing.assert_allclose(density, stats.norm.pdf(x, table.y.mean(), 2 / np.sqrt(40)))
    assert outline(ax.collections[0])[0].min() > 45


def test_pulls_budget_and_ridge_path_of_a_weighted_mean(table):
    model = lz.NormalPrior("y ~ 1", table, sigma=2, priors={"Intercept": lz.Normal(10, 0.5)})
    data, prior, gap = 40 / 2**2, 1 / 0.5**2, table.y.mean() - 10
    share = data / (data + prior)
    fit = model.fit("map", seed=1)
    assert lz.plot.pulls(fit).patches[-1].get_width() == pytest.approx(share * gap / 0.5)
    widths = [bar.get_width() for bar in lz.plot.error_budget(fit).patches]
    assert widths == pytest.approx([share, 1 - share])
    strength, drawn = lz.plot.ridge_path(lz.ridge_path(model, [0.1, 1, 10])).lines[0].get_data()
    expected = gap * data / (data + prior * strength) * np.sqrt(data + prior * 0.1)
    np.testing.assert_allclose(drawn, expected)


def test_sensitivity_shows_each_setting(table):
    result = lz.sensitivity(lz.SpikeSlab("y ~ x + u", table), g=[100, 1000])
    ax = lz.plot.sensitivity(result, top=1)
    assert row_names(ax) == ["u"]
    assert legend_of(ax) == ["g = 100", "g = 1000"]
    assert [line.get_xdata()[0] for line in ax.lines] == result.table["u"].tolist()


def test_sensitivity_of_means_does_not_depend_on_units(table):
    def drawn(data):
        ax = lz.plot.sensitivity(lz.sensitivity(lz.GPrior("y ~ x", data), g=[100, 1000]))
        return ax.lines[1].get_xdata()

    assert abs(drawn(table)).max() > 0.01
    np.testing.assert_allclose(drawn(table), drawn(table.assign(x=table.x * 1e6)), atol=1e-6)


def test_loo_pit_is_arvizs(table):
    fit = lz.GPrior("y ~ x", table).fit(seed=1, draws=500)
    theirs = az.plot_loo_pit(fit.to_idata(posterior_predictive=True)).viz["figure"].item()
    ours, theirs = (
        figure.axes[0].lines[-1].get_ydata() for figure in (lz.plot.loo_pit(fit), theirs)
    )
    np.testing.assert_allclose(ours, theirs, atol=1.01 / 40)


def test_loo_pit_admits_when_one_row_sways_the_fit(table):
    assert not lz.plot.loo_pit(lz.GPrior("y ~ x", table).fit(seed=1)).axes[0].get_title()
    table.loc[0, ["x", "y"]] = 100, -50
    figure = lz.plot.loo_pit(lz.GPrior("y ~ x", table).fit(seed=1))
    assert "1 of 40 rows" in figure.axes[0].get_title()


def test_an_excluded_terms_zeros_raise_no_alarm_in_the_rank_plot(table):
    fit = lz.SpikeSlab("y ~ x + g + u", table).fit(seed=1)  # Its draws are independent.
    (text,) = lz.plot.rank(fit, ["u"]).axes[0].texts
    assert float(text.get_text()[2:6]) > 0.01


def test_names_are_never_mathematics(table):
    name = r"_cost $\frac$ in $"
    data = table.rename(columns={"x": name, "y": "$y^$"})[["$y^$", name]]
    fit = lz.SpikeSlab("`$y^$` ~ .", data).fit(seed=1, draws=100)
    figures = "bands forest inclusion model_map spike_and_slab prior_posterior trace"
    for figure in figures.split():
        with pyplot.rc_context({"svg.fonttype": "none"}):
            getattr(lz.plot, figure)(fit).figure.savefig(svg := io.StringIO(), format="svg")
        assert f">{name}<" in svg.getvalue(), figure


def test_many_coefficients_and_rows_stay_legible():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 60))
    fit = lz.GPrior.from_arrays(X, X[:, 41] + rng.normal(size=3000)).fit(seed=1, draws=100)
    ax = lz.plot.forest(fit)
    assert "x42" in row_names(ax)
    assert ax.get_ylabel() == f"{len(row_names(ax))} of 60" == "20 of 60"
    assert lz.plot.bands(fit).get_xlabel() == "x42\n(a random 2,000 of 3,000 rows)"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda fit: lz.plot.bands(fit.model), r"model\.fit\(\), not a GPrior"),
        (lambda fit: lz.plot.bands(fit, "xx"), "Did you mean 'x'"),
        (lambda fit: lz.plot.bands(fit, "x", by="u"), "at most 8 values"),
        (lambda fit: lz.plot.bands(fit, "x", at={"x": 1}), "leave it out of at="),
        (lambda fit: lz.plot.bands(fit, prob=95), "prob must be"),
        (lambda fit: lz.plot.forest(fit, top=0), "top must be"),
        (lambda fit: lz.plot.inclusion(fit), "needs a fit of SpikeSlab"),
        (lambda fit: lz.plot.pulls(fit), "needs a fit with a mode"),
        (lambda fit: lz.plot.trace(fit, ["sigma"]), "Did you mean 'sigma2'"),
        (lambda fit: lz.plot.against_exact(fit, draws=[np.nan] * 30), "must be finite"),
        (lambda fit: lz.plot.sensitivity(pd.DataFrame()), "result of sensitivity"),
        (lambda fit: lz.plot.ridge_path(fit), "result of ridge_path"),
    ],
)
def test_bad_requests_are_refused_before_a_figure_opens(table, draw, message):
    with pytest.raises(lz.InputError, match=message):
        draw(lz.GPrior("y ~ x + u", table).fit(seed=1, draws=50))
    assert not pyplot.get_fignums()


def test_bands_default_to_the_column_behind_a_transform(table):
    fit = lz.SpikeSlab("y ~ u + log(x)", table).fit(seed=1)
    assert lz.plot.bands(fit, data=table).get_xlabel() == "x"


def test_bands_hold_text_that_is_only_compared(table):
    fit = lz.NormalPrior("y ~ x + u + I(g == 'b')", table).fit(seed=1)
    line = lz.plot.bands(fit, "x", at={"g": "b", "u": 0}, data=table).lines[0]
    X = np.column_stack([np.ones(40), table["x"], table["u"], table["g"] == "b"])
    b = np.linalg.lstsq(X, table["y"])[0]
    np.testing.assert_allclose(line.get_ydata(), b[0] + b[3] + b[1] * line.get_xdata())
