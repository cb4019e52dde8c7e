import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from linzoo.data import datasets, from_arrays, from_formula, numeric_columns
from linzoo.errors import DataWarning, InputError


def test_rows_are_dropped_by_the_used_columns_only(table):
    table.loc[[1, 2], "x"] = np.nan
    table.loc[[2, 3], "g"] = None
    table.loc[4, "z"] = np.nan
    with pytest.warns(DataWarning, match="3 of 60 rows") as caught:
        design = from_formula("y ~ scale(x) + g", table)
    kept = table.drop([1, 2, 3])
    assert (design.n, design.dropped_rows) == (57, 3)
    assert design.notes == (str(caught[0].message),)
    assert design.stored_rows.labels.equals(kept.index)
    assert_allclose(design.stored_rows.X[:, 1], (kept.x - kept.x.mean()) / kept.x.std())


def test_gaps_in_a_tall_table_leave_the_rows_aligned():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 3)), columns=list("yab"))
    data.loc[::997, "a"] = np.nan
    with pytest.warns(DataWarning):
        rows = from_formula("y ~ .", data).stored_rows
    assert_array_equal(np.column_stack([rows.y, rows.X[:, 1:]]), data.dropna())


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("k", 7.5, "constant"),
        ("k", [0.1 + 0.2, 0.3] * 30, "constant"),
        ("k", "same", "only one level"),
        ("k", np.nan, "empty"),
        ("X", np.arange(1, 61), "numbers the rows"),
        ("X", np.random.default_rng(0).permutation(60), "numbers the rows"),
        ("patient_id", np.arange(60) * 7 + 1000, "identifier"),
        ("k", [f"name {k % 50}" for k in range(60)], "free text"),
        ("k", ["01/12/2017", "02/12/2017"] * 30, "dates"),
        ("k", pd.date_range("2020", periods=60), "dates"),
        ("sale_date", np.arange(45_000, 45_060), "named as a date"),
    ],
)
def test_dot_leaves_out_aloud_what_is_no_predictor(table, gram, name, values, reason):
    with pytest.warns(DataWarning, match=reason):
        design = from_formula(
            "y ~ .", pd.concat([pd.DataFrame({name: values}, table.index), table], axis=1)
        )
    clean = from_formula("y ~ .", table)
    assert list(design.dropped_columns) == [name]
    assert (design.names, design.terms) == (clean.names, clean.terms)
    assert_array_equal(design.stored_rows.X, clean.stored_rows.X)
    assert_allclose(gram(design), gram(clean), atol=1e-9)


def test_years_are_predictors_and_a_named_counter_is_too(table):
    data = table[["y"]].assign(year=np.arange(1960, 2020), t=np.arange(60))
    assert from_formula("y ~ . + t", data).names == ("Intercept", "year", "t")


def test_a_constant_stays_without_an_intercept_but_zeros_do_not(table):
    with pytest.warns(DataWarning, match="'zero': it is always 0"):
        design = from_formula("y ~ 0 + one + zero + x", table.assign(one=1, zero=0))
    assert design.names == ("one", "x")
    assert not design.intercept


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("x", "n.d.", r"'x' should hold numbers, but row 5 has 'n\.d\.'"),
        ("x", "1,200", "thousands="),
        ("x", np.inf, "'x' is infinite in row 5"),
        ("y", -np.inf, "'y' is infinite in row 5"),
        ("x", 1e200, "x are too large"),
    ],
)
def test_bad_cells_are_named(table, column, cell, message):
    table[column] = table[column].astype(object)
    table.loc[5, column] = cell
    with pytest.raises(InputError, match=message):
        from_formula("y ~ .", table)


def test_a_mixed_column_is_a_factor_on_request(table):
    design = from_formula("y ~ C(k)", table.assign(k=["1", "2", "3+"] * 20))
    assert design.names == ("Intercept", "C(k)[T.2]", "C(k)[T.3+]")


def test_unusable_tables_are_refused(table):
    for data, message in [
        (table.assign(y=3), "3 in every row"),
        (table.iloc[:1], "Too few rows"),
        (table.assign(x=np.nan), r"missing in 'x' \(60\)"),
        (table.assign(x=pd.date_range("2020", periods=60)), "dates"),
        (table.rename(columns={"z": "x"}), "More than one column"),
        ({"y": [1, 2], "x": [1]}, "one length"),
        (table.to_numpy(), "from_arrays"),
    ]:
        with pytest.raises(InputError, match=message):
            from_formula("y ~ x", data)


def test_padding_joins_levels_and_case_is_pointed_out(table):
    with pytest.warns(DataWarning, match="only by case: 'B', 'b'"):
        design = from_formula("y ~ g", table.assign(g=["a", " a ", "b", "B"] * 15))
    assert design.names == ("Intercept", "g[T.a]", "g[T.b]")


def test_nullable_categorical_and_boolean_columns(table):
    data = table[["y"]].assign(
        n=pd.array([None, *range(100, 159)], "Int64"),
        b=pd.array([True, False] * 30, "boolean"),
        c=pd.Categorical(["lo", "hi", "mid"] * 20, ["unused", "lo", "mid", "hi"]),
    )
    with pytest.warns(DataWarning, match="1 of 60"):
        design = from_formula("y ~ .", data)
    assert design.names == ("Intercept", "n", "b", "c[T.mid]", "c[T.hi]")
    assert design.stored_rows.X[:2].tolist() == [[1, 100, 0, 0, 1], [1, 101, 1, 1, 0]]


def test_polars_frames(table):
    frame = pytest.importorskip("polars").from_pandas(table)
    expected = from_formula("y ~ x * g", table).stored_rows.X
    assert_array_equal(from_formula("y ~ x * g", frame).stored_rows.X, expected)


def test_later_changes_to_the_table_do_not_reach_the_design():
    values = np.random.default_rng(0).uniform(1, 2, (3, 20))
    before = values.copy()
    frame = pd.DataFrame(values.T, columns=list("yxw"), copy=False)
    designs = [
        from_formula("y ~ x", frame, weights="w"),
        from_arrays(values[1], values[0], weights=values[2]),
    ]
    values[:] = 0
    for design in designs:
        rows = design.stored_rows
        assert_array_equal([rows.y, rows.X[:, 1], rows.weights], before)


def test_weights_and_errors_combine_and_stay_out_of_dot(table, gram):
    data = table[["y", "x"]].assign(w=np.arange(60) / 2, s=np.linspace(1, 2, 60))
    design = from_formula("y ~ .", data, weights="w", sigma="s")
    precisions = (data.w / data.s**2).to_numpy()
    both = np.column_stack([np.ones(60), data.x, data.y])
    assert (design.names, design.n) == (("Intercept", "x"), 59)
    assert_allclose(gram(design), both.T @ (precisions[:, None] * both))
    assert_allclose(design.precisions(data), precisions)
    assert_allclose(design.precisions(data[["x"]], weights=3, sigma=2), 0.75)
    with pytest.raises(InputError, match="add the column 's'"):
        design.precisions(data[["x", "w"]])
    assert_array_equal(from_formula("y ~ x", data).precisions(data), np.ones(60))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.r_[1, -1, np.ones(58)]}, "row 1 has -1"),
        ({"sigma": np.r_[0, np.ones(59)]}, "row 0 has 0"),
        ({"weights": np.ones(3)}, "each of 60 rows"),
        ({"weights": pd.Series(1.0, range(59, -1, -1))}, "index of weights differs"),
        ({"weights": "zz"}, "Did you mean 'z'"),
    ],
)
def test_bad_weights_are_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        from_formula("y ~ x", table, **options)


def test_arrays_are_matched_by_position_and_tables_by_name(table):
    X = table[["x", "z"]]
    expected = np.column_stack([np.ones(60), X])
    plain = from_arrays(X.to_numpy(), table.y.to_numpy())
    named = from_arrays(X, table.y)
    renamed = from_arrays(X, table.y, names=["a", "b"])
    assert [d.names[1:] for d in (plain, named, renamed)] == [("x1", "x2"), ("x", "z"), ("a", "b")]
    for design, new in [(plain, X.to_numpy()), (named, table[["z", "x"]]), (renamed, X)]:
        assert_array_equal(design.encoder.matrix(design.encoder.table(new)), expected)
    encoder = plain.subset(["x2"]).encoder
    for new in ([[3, 4]], [3, 4], [[4]]):
        assert encoder.matrix(encoder.table(new)).tolist() == [[1, 4]]
    with pytest.raises(InputError, match="3 columns, but X had 2"):
        encoder.table(expected)
    with pytest.raises(InputError, match="names has 1"):
        from_arrays(X, table.y, names=["a"])


def test_wide_arrays_without_an_intercept(gram):
    both = np.random.default_rng(0).normal(size=(5, 21))
    design = from_arrays(both[:, :-1], both[:, -1], intercept=False)
    assert_allclose(gram(design), both.T @ both, atol=1e-12)


def test_numeric_columns_are_checked_without_a_formula():
    data = {"t": [1, 2, None, 4], "y": [5, 6, 7, 8], "s": [1, 2, 1, 0.5], "other": [None] * 4}
    with pytest.warns(DataWarning, match="1 of 4"):
        checked = numeric_columns(data, ["y", "t"], sigma="s")
    assert checked.values["y"].tolist() == [5, 6, 8]
    assert checked.weights.tolist() == [1, 0.25, 4]
    assert (checked.labels.tolist(), checked.sigma_from) == ([0, 1, 3], "s")


def test_a_tall_table_is_copied_once():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 30))).add_prefix("v")
    from_formula("v0 ~ .", data.head(50))
    tracemalloc.start()
    from_formula("v0 ~ .", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * 8 * data.size


def test_importing_is_light():
    heavy = "{'formulaic', 'openpyxl', 'dask', 'polars', 'xarray', 'clevercsv'}"
    code = f"import sys, linzoo.data; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_examples_match_their_sources():
    oxygen = from_formula("uptake ~ aerobic * age", datasets.load("oxygen")).stored_rows
    # Hoff (2009), section 9.1.
    assert_allclose(
        np.linalg.lstsq(oxygen.X, oxygen.y)[0], [-51.29, 13.11, 2.09, -0.32], atol=0.005
    )
    source = pytest.importorskip("sklearn.datasets").load_diabetes(scaled=False)
    assert_array_equal(datasets.load("diabetes"), np.column_stack([source.target, source.data]))
    assert all("Licence" in datasets.describe(name) for name in datasets.names())
    with pytest.raises(InputError, match="Did you mean 'growth'"):
        datasets.load("grwth")


def test_growth_matches_the_reference_copy(shared):
    assert_allclose(datasets.load("growth"), pd.read_csv(shared("data/bma/fls_growth.csv")))


CELLS = st.sampled_from(
    [
        st.floats(),
        st.floats(-5, 5),
        st.integers(-2, 3),
        st.sampled_from(["p", "q", " q", "", None]),
        st.sampled_from([1, 2.5, "3", "word", True, None, (1, 2)]),
        st.booleans(),
        st.dates(),
    ]
)
ATOMS = ". a b 1 0 log(a) C(b) I(a**2) scale(b) poly(a,2) bs(a,df=4) cr(b,df=3) I(a==b) C(a,Sum)"
PIECES = st.sampled_from([*ATOMS.split(), "(a+b)^2", "cc(a,df=3)", "bs(a,0)", "poly(b,0)", "()"])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data())
def test_any_table_and_formula_give_finite_columns_or_an_input_error(data):
    n = data.draw(st.integers(0, 8))
    columns = {name: data.draw(st.lists(data.draw(CELLS), min_size=n, max_size=n)) for name in "ab"}
    frame = pd.DataFrame(columns).assign(y=np.sin(np.arange(n)))
    parts = data.draw(st.lists(st.tuples(st.sampled_from("+++-*:/"), PIECES), max_size=3))
    formula = f"y ~ {data.draw(PIECES)} " + " ".join(map(" ".join, parts))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        try:
            design = from_formula(formula, data.draw(st.sampled_from([frame, [frame]])))
        except InputError:
            return
    assert np.isfinite(design.reduction.factor).all()
    assert sum(len(term.columns) for term in design.terms) + design.intercept == len(design.names)
