import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linzoo as lz
from linzoo.data import from_arrays, from_formula, from_statistics
from linzoo.errors import DataWarning, InputError

FORMULAS = [
    "y ~ .",
    "y ~ x * g + log(x) + g:C(k)",
    "y ~ 0 + g + x:g",
    "y ~ g:C(k)",
    "y ~ C(g, contr.sum) * poly(x, 2, raw=True)",
    "y ~ g + bs(x, knots=[2, 3], lower_bound=0, upper_bound=6, include_intercept=True)",
]


@pytest.fixture(scope="module")
def tall():
    """The level that sorts first, and so is the reference, is seen only at the end."""
    rng = np.random.default_rng(3)
    n = 24_000
    frame = pd.DataFrame({"x": rng.uniform(1, 5, n), "g": rng.choice(["b", "c"], n)})
    frame.loc[n - 300 :, "g"] = "a"
    frame = frame.assign(k=rng.integers(1, 4, n), w=rng.uniform(0.5, 2, n))
    return frame.assign(y=1e9 + frame.x + 3 * (frame.g == "a") + rng.normal(size=n))


def pieces(frame, size=5_000):
    return (frame.iloc[start : start + size] for start in range(0, len(frame), size))


def assert_same(streamed, whole):
    assert streamed.stored_rows is None
    assert (streamed.names, streamed.terms, streamed.n) == (whole.names, whole.terms, whole.n)
    assert streamed.reduction.log_weight == pytest.approx(whole.reduction.log_weight)
    centre = np.r_[0, whole.reduction.means[1:]]
    factors = [d.reduction.shifted_by(centre) for d in (streamed, whole)]
    scale = np.linalg.norm(factors[1], axis=0)
    assert_allclose(*((f / scale).T @ (f / scale) for f in factors), atol=1e-9)
    assert_allclose(*(np.linalg.norm(f[:, -1]) for f in factors), rtol=1e-9)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_generator_agrees_with_the_whole_table(tall, formula):
    streamed = from_formula(formula, pieces(tall), weights="w")
    whole = from_formula(formula, tall, weights="w")
    assert_same(streamed, whole)
    assert_allclose(streamed.encoder.matrix(tall), whole.stored_rows.X)


def test_a_long_chunk_is_encoded_in_pieces(tall, monkeypatch):
    monkeypatch.setattr("linzoo.data.tally._PIECE_CELLS", 20_000)
    assert_same(from_formula("y ~ x * g", [tall]), from_formula("y ~ x * g", tall))


def test_streamed_slopes_are_those_of_least_squares(tall):
    factor = from_formula("y ~ x + g", pieces(tall)).reduction.factor
    X = np.column_stack([np.ones(len(tall)), tall.x, tall.g == "b", tall.g == "c"])
    expected = np.linalg.lstsq(X, tall.y - 1e9)[0]
    assert_allclose(np.linalg.solve(factor[1:-1, 1:-1], factor[1:-1, -1]), expected[1:], rtol=1e-9)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
def test_files_agree_with_the_whole_table(tall, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("linzoo.data.reading._CHUNK_CELLS", 20_000)
    path = tmp_path / f"tall.{suffix}"
    (tall.to_parquet if suffix == "parquet" else tall.to_csv)(path, index=False)
    assert_same(
        from_formula("y ~ x * g", path, sigma="w"), from_formula("y ~ x * g", tall, sigma="w")
    )


def test_a_cluster_of_processes_agrees_with_the_whole_table(tall):
    distributed = pytest.importorskip("dask.distributed")
    frame = pytest.importorskip("dask.dataframe").from_pandas(tall, npartitions=11)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster),
    ):
        for formula in FORMULAS[:2]:
            whole = from_formula(formula, tall, weights="w")
            assert_same(from_formula(formula, frame, weights="w"), whole)


def test_gaps_constants_and_empty_chunks(tall):
    data = tall.assign(c=2.5, x=tall.x.mask(tall.index < 12_000))
    with pytest.warns(DataWarning):
        streamed = from_formula("y ~ .", [data.iloc[:0], *pieces(data)])
    with pytest.warns(DataWarning):
        whole = from_formula("y ~ .", data)
    assert_same(streamed, whole)
    assert (streamed.notes, streamed.dropped_rows) == (whole.notes, 12_000)


def test_what_cannot_be_streamed_is_refused(tall):
    for formula in ["y ~ scale(x)", "y ~ bs(x, df=4)", "y ~ poly(x, 2)", "center(y) ~ x"]:
        with pytest.raises(InputError, match="learns from all the rows"):
            from_formula(formula, pieces(tall))
    with pytest.raises(InputError, match="name of a column"):
        from_formula("y ~ x", pieces(tall), weights=tall.w)
    with pytest.raises(InputError, match="no rows"):
        from_formula("y ~ x", iter([]))
    with pytest.raises(InputError, match="row 0 has 'oops'"):
        from_formula("y ~ x", [tall, tall.head(1).assign(x="oops")])
    with pytest.raises(InputError, match="NUTS needs the rows"):
        from_formula("y ~ x", pieces(tall)).rows("NUTS")


@pytest.mark.parametrize(("n", "p"), [(30, 3), (5, 9)])
def test_statistics_in_each_form(gram, n, p):
    rng = np.random.default_rng(0)
    X, y = rng.normal(3, 1, (n, p)), rng.normal(5, 1, n)
    ones, Xc, yc = np.column_stack([np.ones(n), X]), X - X.mean(0), y - y.mean()
    whole = from_arrays(X, y)
    assert_same(from_statistics(ones.T @ ones, ones.T @ y, y @ y, n), whole)
    centred = from_statistics(Xc.T @ Xc, Xc.T @ yc, yc @ yc, n, x_mean=X.mean(0), y_mean=y.mean())
    assert_same(centred, whole)
    bare = from_statistics(X.T @ X, X.T @ y, y @ y, n, intercept=False)
    assert_allclose(gram(bare), np.column_stack([X, y]).T @ np.column_stack([X, y]))


def test_statistics_keep_collinear_columns_collinear():
    a, b, y = np.random.default_rng(0).normal(size=(3, 40))
    X = np.column_stack([np.ones(40), a, b, a - 3 * b])
    factor = from_statistics(X.T @ X, X.T @ y, y @ y, 40).reduction.factor
    assert abs(factor[3, 3]) < 1e-11 * np.linalg.norm(factor[:, 3])


@pytest.mark.parametrize(
    ("sums", "message"),
    [
        (([[5.0]], [1.0], 2.0, 10), "not the ones"),
        (([[10, 1], [2, 5]], [1, 1], 2.0, 10), "symmetric"),
        (([[10, 1], [1, 5]], [1, 30], 2.0, 10), "semidefinite"),
        (([[10, 1], [1, 5]], [1], 2.0, 10), "shapes"),
        (([[10, 1], [1, 5]], [1e10, 1e9], 1e19 + 10, 10), "x_mean="),
        (([[10]], [np.nan], 2.0, 10), "finite"),
        (([[10]], [1], 2.0, 0.5), "number of rows"),
    ],
)
def test_impossible_statistics_are_refused(sums, message):
    with pytest.raises(InputError, match=message):
        from_statistics(*sums)


def test_labelled_sums_are_matched_by_name(diabetes):
    X, y = diabetes[["s1", "bp"]], diabetes["progression"]
    Z, u = X - X.mean(), y - y.mean()
    means = {"x_mean": X.mean().sort_index(), "y_mean": y.mean()}
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]
    for xtx, names in ((Z.T @ Z, None), ((Z.T @ Z).to_numpy(), ["s1", "bp"])):
        model = lz.NormalPrior.from_statistics(
            xtx, (Z.T @ u).sort_index(), u @ u, len(y), names=names, **means
        )
        np.testing.assert_allclose(model.fit().mode, expected)
    with pytest.raises(lz.InputError, match="xty is labelled"):
        lz.GPrior.from_statistics(Z.T @ Z, (Z.T @ u).rename({"bp": "age"}), u @ u, 442, **means)
