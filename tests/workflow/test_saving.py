import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse, stats

import linzoo as lz
from linzoo.models import MODELS
from linzoo.results.summaries import dense
from linzoo.workflow import saving

FIXTURES = Path(__file__).parent / "saved_v1"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=40),
            "µ/s": rng.normal(size=40),
            "g": np.tile(["a", "b", "é", "a"], 10),
            "w": rng.uniform(0.5, 2, 40),
        },
        pd.date_range("2020-01-01", periods=40, tz="UTC"),
    )
    return table.assign(y=1 + 2 * table["x"] + (table["g"] == "b") + rng.normal(size=40))


def round_trip(fit, new, path):
    lz.save(fit, path)
    loaded = lz.load(path)
    assert type(loaded) is type(fit)
    np.testing.assert_array_equal(dense(loaded.sample.beta), dense(fit.sample.beta))
    np.testing.assert_array_equal(loaded.sample.sigma2, fit.sample.sigma2)
    assert_frame_equal(loaded.summary(), fit.summary(), check_exact=True)
    assert_frame_equal(loaded.predict(new), fit.predict(new), check_exact=True)
    assert (loaded.seed, loaded.log_evidence) == (fit.seed, fit.log_evidence)
    assert repr(loaded) == repr(fit)
    return loaded


COVARIANCE = pd.DataFrame([[2, 0.5], [0.5, 1]], ["x", "Intercept"], ["x", "Intercept"])
CASES = [
    (lz.SpikeSlab, "exact", {"g": lz.HyperG(4), "always": ["x"], "weights": "w"}),
    (lz.SpikeSlab, "exact", {"model_prior": lz.Bernoulli({"x": 0.2, "g": 0.4, "µ/s": 0.5})}),
    (lz.GPrior, "exact", {"g": "n", "prior_mean": pd.Series({"x": 1.0}), "controls": ["g"]}),
    (lz.GPrior, "gibbs", {"prior_mean": pd.Series([0, 0, 0, 0, 1.0]), "nu0": np.int64(2)}),
    (lz.SemiConjugate, "gibbs", {"prior_mean": {"x": 1}, "prior_cov": COVARIANCE}),
    (lz.SemiConjugate, "map", {"prior_cov": [np.inf, 1, 1, 1, 4]}),
    (lz.NormalPrior, "map", {"priors": {"x": lz.Normal(2, 1)}, "fixed": {"g": 0}, "sigma": "w"}),
    (lz.NormalPrior, "exact", {"ridge": 3}),
    pytest.param(lz.NormalPrior, "nuts", {"sigma": 1.0}, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("kind", "method", "options"), CASES)
def test_a_loaded_fit_is_the_saved_one(data, tmp_path, kind, method, options):
    fit = kind("y ~ x + g + `µ/s`", data, **options).fit(method, seed=2**100)
    loaded = round_trip(fit, data, tmp_path / "fit.nc")
    assert loaded.idata["posterior"].dataset.equals(fit.idata["posterior"].dataset)


@pytest.mark.parametrize("method", ["map", pytest.param("nuts", marks=pytest.mark.slow)])
def test_a_curve(data, tmp_path, method):
    options = {"start": {"a": 1}, "priors": {"b": lz.Normal(2, 1)}, "bounds": {"b": (0, np.inf)}}
    model = lz.Curve("y ~ a + b*sin(x) + c", data, fixed={"c": 0.5}, sigma="w", **options)
    round_trip(model.fit(method, seed=1), data, tmp_path / "fit.nc")


def test_a_python_function_is_refused_and_the_old_file_kept(data, copy):
    before = copy.read_bytes()
    fit = lz.Curve(lambda x, a: a * x, data, response="y", start={"a": 1}).fit()
    with pytest.raises(lz.InputError, match="as a formula"):
        lz.save(fit, copy)
    assert copy.read_bytes() == before


def test_learned_transforms_survive(data, tmp_path):
    fit = lz.GPrior("y ~ bs(x, df=4) + scale(w)", data).fit(draws=50)
    round_trip(fit, data.head(3), tmp_path / "fit.nc")


def test_a_streamed_fit(data, tmp_path):
    fit = lz.SpikeSlab("y ~ x + g", [data[:15], data[15:]]).fit(draws=50)
    assert round_trip(fit, data, tmp_path / "fit.nc").model.design.stored_rows is None


def test_loading_neither_samples_nor_enumerates(data, tmp_path, monkeypatch):
    fit = lz.SpikeSlab("y ~ x*g + w", data).fit("gibbs", seed=1)
    round_trip(fit, data, tmp_path / "fit.nc")
    for engine in ("enumerate_selection", "exact_prior", "draw_coefficients", "SpikeSlab._explore"):
        monkeypatch.delattr(f"linzoo.models.spike_slab.{engine}")
    loaded = lz.load(tmp_path / "fit.nc")
    assert_frame_equal(loaded.inclusion_table(), fit.inclusion_table(), check_exact=True)
    assert repr(loaded) == repr(fit)


def test_a_wide_fit_stays_sparse(tmp_path):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(30, 2500))
    fit = lz.SpikeSlab.from_arrays(X, 5 * X[:, 7] + rng.normal(size=30)).fit(seed=1, tolerance=0.1)
    lz.save(fit, tmp_path / "fit.nc")
    loaded = lz.load(tmp_path / "fit.nc")
    assert sparse.issparse(loaded.sample.beta)
    assert (loaded.sample.beta != fit.sample.beta).nnz == 0
    assert (tmp_path / "fit.nc").stat().st_size < 8 * 4000 * 2500 / 20


def test_changing_the_priors_dict_afterwards_changes_nothing(data, tmp_path):
    priors = {"x": lz.Normal(0, 1)}
    fit = lz.SemiConjugate("y ~ x", data, priors=priors).fit(draws=50)
    priors["x"] = lz.Normal(100, 0.01)
    round_trip(fit, data, tmp_path / "fit.nc")


@pytest.fixture(scope="module")
def saved(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    lz.save(lz.SpikeSlab("y ~ x + log(w)", data).fit(seed=1), path)
    return path


@pytest.fixture
def copy(saved, tmp_path):
    (path := tmp_path / "copy.nc").write_bytes(saved.read_bytes())
    return path


def test_arviz_opens_the_file(saved):
    import arviz as az

    table = az.summary(az.from_netcdf(saved), var_names=["beta"], kind="stats", round_to="none")
    exact = lz.load(saved).summary().loc["x"]
    assert abs(table.loc["beta[x]", "mean"] - exact["mean"]) < 4 * exact["sd"] / np.sqrt(4000)


def test_arviz_scores_a_small_file(data, tmp_path):
    import arviz as az

    fit = lz.NormalPrior("y ~ 1", data, sigma=3.0).fit(seed=1)
    lz.save(fit, tmp_path / "fit.nc")
    y = data["y"].to_numpy()
    exact = stats.norm.logpdf(y, (y.sum() - y) / 39, 3 * np.sqrt(1 + 1 / 39)).sum()
    assert az.loo(az.from_netcdf(tmp_path / "fit.nc")).elpd == pytest.approx(exact, abs=0.1)


def test_a_large_log_likelihood_is_left_out(data, tmp_path):
    lz.save(lz.GPrior("y ~ x", data).fit(draws=13_000, seed=1), tmp_path / "fit.nc")
    with h5py.File(tmp_path / "fit.nc") as file:
        assert "log_likelihood" not in file


def test_labels_that_hdf5_cannot_hold(data, tmp_path):
    data = data.set_axis([f"a\0{k}" for k in range(40)]).replace({"g": {"b": "b\0c"}})
    loaded = round_trip(lz.GPrior("y ~ x + g", data).fit(seed=1), data, tmp_path / "fit.nc")
    assert loaded.model.design.stored_rows.labels.equals(data.index)


def test_damage_is_noticed(data, copy):
    whole = copy.read_bytes()
    changed = whole.replace(data["x"].to_numpy()[3].tobytes(), bytes(8))
    for content in (b"", b"x,y\n1,2\n", whole[: len(whole) // 2], changed):
        copy.write_bytes(content)
        with pytest.raises(lz.InputError, match=r"copy\.nc: it is damaged"):
            lz.load(copy)


def test_a_newer_format_is_refused(copy):
    with h5py.File(copy, "r+") as file:
        file.attrs["linzoo_format"] = 2
    with pytest.raises(lz.InputError, match=r"version 2.*Upgrade"):
        lz.load(copy)


def test_a_formula_in_a_file_is_checked_like_a_typed_one(saved, tmp_path):
    arrays = saving._read(saved)
    contents = arrays["contents"].tobytes().replace(b"log(w)", b"print(w)")
    saving._write(
        lz.load(saved),
        arrays | {"contents": np.frombuffer(contents, np.uint8)},
        path := tmp_path / "edited.nc",
    )
    with pytest.raises(lz.InputError, match="print"):
        lz.load(path)


@pytest.mark.parametrize("name", MODELS)
def test_format_1_still_opens(name):
    """These files and the figures beside them were written once. Never write them again."""
    fit = lz.load(FIXTURES / f"{name}.nc")
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    assert fit.model.name == name
    np.testing.assert_array_equal(dense(fit.sample.beta)[-1], expected["last_draw"])
    np.testing.assert_allclose(fit.summary()["mean"], expected["mean"], rtol=1e-6)
    predicted = fit.predict(lz.datasets.load("oxygen").head(2))["mean"]
    np.testing.assert_allclose(predicted, expected["predicted"], rtol=1e-6)
