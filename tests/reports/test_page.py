"""The HTML report: what it says of good and bad fits, and how a browser shows it."""

import base64
import dataclasses
import html
import re
import runpy
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot

import linzoo as lz
from linzoo.reports.findings import findings, tensions
from linzoo.reports.verdict import judge

AWKWARD = "<b>x</b> $a$"


@pytest.fixture
def page(tmp_path):
    def write(fit, **options):
        return lz.report(fit, tmp_path / "report.html", **options).read_text(encoding="utf-8")

    return write


def words(source, section):
    body = re.search(f'<section id="{section}">(.*?)</section>', source, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<.*?>", " ", body)).split())


def figures(source):
    return set(re.findall('<img alt="(.*?)"', source))


def test_a_browser_shows_the_users_names_as_text(table, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    data = table.rename(columns={"x": AWKWARD}).assign(**{"<i>same</i>": 1.0})
    with pytest.warns(lz.DataWarning):
        fit = lz.SpikeSlab("y ~ .", data).fit(seed=1)
    path = lz.report(fit, tmp_path / "report.html", title="<script>1</script>")

    with playwright.sync_playwright() as driver:
        tab, fetched = driver.chromium.launch(executable_path=chromium).new_page(), []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.goto(path.as_uri())
        assert [url for url in fetched if not url.startswith("data:")] == [path.as_uri()]
        assert tab.inner_text("h1") == "<script>1</script>"
        assert AWKWARD in tab.inner_text(".lead")
        assert AWKWARD in tab.locator("#estimates tbody th").all_inner_texts()
        assert "<i>same</i>" in tab.inner_text("#left-out")
        assert tab.locator("script, i, b:text-is('x')").count() == 0
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for width in (1200, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
        for title in ("Data and fit", "Coefficients", "Inclusion probabilities"):
            source = tab.get_by_alt_text(title).get_attribute("src").partition(",")[2]
            assert AWKWARD in ElementTree.fromstring(base64.b64decode(source)).itertext()


def test_the_opening_sentences_name_what_is_real(table):
    chosen = findings(lz.SpikeSlab("y ~ u + x + g", table).fit(seed=1))[0]
    assert chosen == "Of 3 candidate terms, x and g are in the model with probability above 0.95."
    slope = np.polyfit(table.x, table.y, 1)[0]
    assert f"x = {slope:.2f} (" in findings(lz.NormalPrior("y ~ x", table).fit(seed=1))[0]
    twins = table.assign(v=table.x + 1e-3 * table.u)
    assert "correlated terms" in " ".join(findings(lz.SpikeSlab("y ~ x + v", twins).fit(seed=1)))


def test_draws_from_the_wrong_posterior_are_not_trusted(table):
    fit = lz.GPrior("y ~ x", table).fit("gibbs", seed=1)
    assert judge(fit).level == "good"
    wrong = fit.stored._replace(beta=fit.stored.beta * [1, 1.02])
    verdict = judge(dataclasses.replace(fit, stored=wrong))
    assert verdict.level == "bad"
    assert "disagree" in verdict.check
    assert verdict.worst.index[0] == "x"


def test_too_few_draws_are_no_check(table):
    verdict = judge(lz.GPrior("y ~ x", table).fit(draws=20, seed=1))
    assert verdict.level == "caution"
    assert "too few" in verdict.check


@pytest.mark.parametrize("draws", [1, 20])
def test_a_fit_that_did_not_converge_says_so_first(table, page, draws):
    with pytest.warns(lz.ConvergenceWarning):
        fit = lz.SemiConjugate("y ~ x", table).fit("gibbs", draws, chains=1, seed=1)
    assert words(page(fit), "summary").startswith("Do not rely on these numbers")


def test_errors_and_priors_that_the_data_contradict_are_flagged(table):
    def said(**options):
        return " ".join(tensions(lz.NormalPrior("y ~ x + g", table, **options).fit(seed=1)))

    assert not said(sigma=1, priors={"x": lz.Normal(2, 0.1)})
    assert "too large for the stated errors" in said(sigma=0.3)
    assert "pull x" in said(sigma=1, priors={"x": lz.Normal(1, 0.1)})


def test_a_curve_is_checked_only_if_it_is_linear(table, page):
    options = {"start": {"a": 1}, "priors": {"b": lz.Normal(1.0025, 0.5)}, "sigma": 2}
    assert judge(lz.Curve("y ~ a + b*x", table, **options).fit(seed=1)).level == "good"
    source = page(lz.Curve("y ~ a * x**b", table, **options).fit(seed=1))
    assert "There is no exact answer" in words(source, "check")
    assert "normal approximation" in words(source, "summary")
    assert re.search(r"data \+ \S+ priors.* b 1\.002 0\.5", words(source, "model"))
    assert {"Data and fit", "Pulls", "Error budget"} <= figures(source)


def test_a_loaded_fit_gives_the_same_page_and_leaves_no_figure_open(table, page, tmp_path):
    fit = lz.GPrior("y ~ x + g", table, weights="u").fit("gibbs", seed=123456)
    lz.save(fit, tmp_path / "fit.nc")
    own, source = pyplot.figure(), page(fit)
    assert page(lz.load(tmp_path / "fit.nc")) == source
    assert {"Traces", "Ranks", "Calibration", "Draws and exact densities"} <= figures(source)
    assert "123456" in words(source, "versions")
    assert pyplot.get_fignums() == [own.number]


def test_a_fit_without_rows_says_what_it_cannot_show(table, page):
    source = page(lz.GPrior("y ~ x", iter([table[:20], table[20:]])).fit(seed=1))
    assert "Data and fit: not shown" in words(source, "figures")
    assert "needs the rows" in words(source, "diagnostics")
    assert "Coefficients" in figures(source)


def test_a_model_of_the_mean_alone_counts_the_rows_left_out(table, page):
    table.loc[[2, 5], "y"] = np.nan
    with pytest.warns(lz.DataWarning):
        source = page(lz.SpikeSlab("y ~ 1", table).fit(seed=1))
    assert f"Intercept = {table.y.mean():.1f} (" in words(source, "summary")
    assert "2 rows and 0 columns" in words(source, "left-out")


def test_twenty_thousand_terms_make_a_short_page_that_claims_no_check(page):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 20_000))
    model = lz.SpikeSlab.from_arrays(X, 5 * X[:, 776] + rng.normal(size=50))
    source = page(model.fit(seed=1, draws=200, tolerance=0.2, max_moves=4000))
    assert "Of 20,000 candidate terms, x777 is in" in words(source, "summary")
    assert "There is no exact answer" in words(source, "summary")
    assert "can be trusted" not in source
    assert source.count("<tr>") < 60


def test_bad_arguments_leave_the_old_file(table, tmp_path):
    model, path = lz.GPrior("y ~ x", table), tmp_path / "old.html"
    path.write_text("old")
    with pytest.raises(lz.InputError, match="needs a fit"):
        lz.report(model, path)
    with pytest.raises(lz.InputError, match="create the folder"):
        lz.report(model.fit(), tmp_path / "absent" / "new.html")
    with pytest.raises(lz.InputError, match="table that was fitted"):
        lz.report(model.fit(), path, data=table[:10])
    assert path.read_text() == "old"


@pytest.mark.slow
def test_one_command_rebuilds_the_examples(tmp_path, monkeypatch):
    folder = Path(__file__).parents[2] / "reports"
    monkeypatch.setattr(sys, "argv", ["build.py", str(tmp_path)])
    runpy.run_path(str(folder / "build.py"), run_name="__main__")
    built = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
    assert len(built) == 5
    for name, source in built.items():
        kept = (folder / name).read_text(encoding="utf-8")
        assert figures(source) == figures(kept)
        assert "not shown." not in source


def test_a_comparison_gives_hoffs_probabilities(page):
    """Hoff (2009), Table 9.1, has log evidences of -37.66 and -36.42."""
    oxygen, hoff = lz.datasets.load("oxygen"), {"g": "n", "shrink_intercept": True, "nu0": 1}
    formulas = {AWKWARD: "uptake ~ age", "both": "uptake ~ age + aerobic"}
    fits = {name: lz.GPrior(text, oxygen, **hoff).fit(seed=1) for name, text in formulas.items()}
    source = page(fits, prior_odds={AWKWARD: 20})
    summary, odds = words(source, "summary"), 20 * np.exp(-37.66 + 36.42)
    assert f"“{AWKWARD}” is the most probable, with probability {odds / (1 + odds):.2f}" in summary
    assert "too small to rely on" in summary
    assert AWKWARD not in source
    assert figures(source) == {"Prediction"}


def test_a_comparison_says_why_it_has_no_probabilities(page, table):
    fits = {right: lz.SemiConjugate(f"y ~ {right}", table).fit(seed=1) for right in "ux"}
    with pytest.warns(lz.LinzooWarning, match="Bayes factors are left out"):
        summary = words(page(fits), "summary")
    assert "“x” is the best at predicting a row that is left out, and its lead is clear" in summary
    assert "Bayes factors are left out" in summary
    assert "most probable" not in summary


def test_the_settings_of_the_model_sampler_are_recorded(page, table):
    fit = lz.SpikeSlab("y ~ .", table).fit("gibbs", seed=1, tolerance=0.02, max_moves=500_000)
    assert "tolerance was 0.02, and max_moves was 500,000" in words(page(fit), "versions")
