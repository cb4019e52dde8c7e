import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linzoo.data import from_formula
from linzoo.errors import DataWarning, InputError

FORMULAS = [
    "y ~ 1",
    "y ~ 0 + x",
    "y ~ x - 1",
    "y ~ .",
    "y ~ . - z",
    "y ~ (.)^2",
    "y ~ x * g * h",
    "y ~ 0 + g + h",
    "y ~ 0 + g:h",
    "y ~ g:h",
    "y ~ x:g",
    "y ~ g / x",
    "log(y) ~ x + I(x**2) + np.sin(z) + {x / 2}",
    "y ~ scale(x) * center(z) + I(x > 3)",
    "y ~ poly(x, 3) + poly(z, 2, raw=True) + bs(x, df=5):h",
    "y ~ cr(x, df=4, constraints='center')",
    "y ~ C(g, contr.sum) * C(h, contr.treatment(base='v'))",
    "y ~ C(g, levels=['c', 'a', 'b']) + C(h, Helmert)",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_columns_are_those_of_formulaic(table, gram, formula):
    design = from_formula(formula, table)
    y, X = formulaic.model_matrix(formula, table)
    assert design.names == tuple(X.columns)
    assert_allclose(design.stored_rows.X, X.to_numpy(float), atol=1e-12)
    both = np.column_stack([X.to_numpy(float), y])
    assert_allclose(gram(design), both.T @ both, atol=1e-8)


@pytest.mark.parametrize("formula", FORMULAS)
def test_one_new_row_is_coded_as_in_fitting_after_pickling(table, formula):
    design = pickle.loads(pickle.dumps(from_formula(formula, table)))
    new = design.encoder.table(table.drop(columns="y").iloc[[7]])
    assert_allclose(design.encoder.matrix(new), design.stored_rows.X[[7]], atol=1e-12)


def test_parents_are_the_lower_order_terms_present(table):
    design = from_formula("y ~ x + I(x^2) + I(x**3) + z:x + I(x**2):g + g + I(z**2)", table)
    assert {term.name: term.parents for term in design.terms} == {
        "x": (),
        "I(x ** 2)": ("x",),
        "I(x ** 3)": ("x", "I(x ** 2)"),
        "g": (),
        "I(z ** 2)": (),
        "z:x": ("x",),
        "I(x ** 2):g": ("x", "I(x ** 2)", "g"),
    }
    assert design.find_term("g").columns == range(4, 6)


def test_awkward_names_are_plain_terms(table):
    names = ["age^2", "age:sex", "M.F", "dose (\u00b5g)", "class", "log", "log(x)"]
    data = {name: np.sin(table.x * k) + 2 for k, name in enumerate(names, 1)} | {"y": table.y}
    design = from_formula("y ~ .", data)
    assert [(term.name, term.parents) for term in design.terms] == [(name, ()) for name in names]
    design = from_formula("y ~ log(`dose (\u00b5g)`) + log(M.F) + log(log) + `age^2`", data)
    assert design.names[1:] == ("log(`dose (\u00b5g)`)", "log(M.F)", "log(log)", "age^2")
    assert_allclose(design.stored_rows.X[:, 1], np.log(data["dose (\u00b5g)"]))


def test_a_spline_that_spans_the_intercept_loses_a_column(table):
    X = from_formula("y ~ cr(x, df=4)", table).stored_rows.X
    full = formulaic.model_matrix("0 + cr(x, df=4)", table)
    assert X.shape[1] == np.linalg.matrix_rank(np.column_stack([X, full]), tol=1e-9) == 4


def test_a_long_written_sum_is_not_too_deep():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 2001))).add_prefix("v")
    design = from_formula("v0 ~ " + " + ".join(data.columns[1:]), data)
    assert design.names[1:] == tuple(data.columns[1:])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", "Did you mean 'x'"),
        ("y ~ . - zz", "Did you mean 'z'"),
        ("y", "two sides"),
        ("y ~ x ~ z", "exactly one"),
        ("y ~ (x", "Cannot read"),
        ("y ~ x +", "Cannot read"),
        ("y ~ x | g", "Cannot read"),
        ("y ~ 0", "no terms"),
        ("y ~ y + x", "both sides"),
        ("y + z ~ x", "one column"),
        ("g ~ x", "'g' should hold numbers"),
        ("y ~ x + x^2", r"I\(x\^2\)"),
        ("y ~ 2:x", "not a term"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ log(x, z)", "1 unnamed argument"),
        ("y ~ log(g)", "arithmetic on text"),
        ("y ~ log(x - 9)", "not finite in row 0, where x = "),
        ("y ~ I(log(x - 9) > 0)", "not finite in row 0"),
        ("y ~ I(x ** 1000)", "at most 100"),
        ("y ~ I(x * 9**9**9**9)", "not finite"),
        ("y ~ poly(x, 1000000000)", "at most 200"),
        ("y ~ C(g, levels=['a'])", "Add 'b', 'c'"),
        ("y ~ C(g, Treatment('q'))", "Cannot use"),
        ("y ~ " + "abs(" * 150 + "x" + ")" * 150, "nested more than 100"),
        ("y ~ " + "(x + " * 150 + "x" + ")" * 150, "nested more than 100"),
        ("y ~ I(x.sum())", "not among the allowed"),
        ("y ~ I([v for v in x])", "only columns"),
        ("y ~ I(x[0])", "only columns"),
        ("y ~ scale(x, center=len(x))", "plain numbers"),
    ],
)
def test_bad_formulas_are_refused(table, formula, message):
    with pytest.raises(InputError, match=message):
        from_formula(formula, table)


@pytest.mark.parametrize(
    "template", ["y ~ {}", "{} ~ x", "y ~ I(x + {})", "y ~ C(g, {})", "y ~ bs(x, df={})"]
)
def test_formula_text_runs_no_code(table, tmp_path, template):
    with pytest.raises(InputError):
        from_formula(template.format(f"open('{tmp_path / 'made'}', 'w')"), table)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("formula", ["v0 ~ .^5", "v0 ~ .:.:.", "v0 ~ .*.*."])
def test_huge_expansions_are_refused(formula):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 200))).add_prefix("v")
    with pytest.raises(InputError, match="100,000 interactions"):
        from_formula(formula, data)


def test_crossing_large_factors_is_refused():
    data = {"y": np.arange(500.0), "a": np.arange(500), "b": np.arange(500)}
    with pytest.raises(InputError, match="100,000 columns"):
        from_formula("y ~ C(a):C(b)", data)


def test_an_unquoted_name_is_pointed_out(table):
    with pytest.raises(InputError, match="backticks: `wind speed`"):
        from_formula("y ~ wind speed", table.rename(columns={"x": "wind speed"}))


@pytest.mark.parametrize("name", ["Intercept", "sigma2", "x:z", "g[T.b]"])
def test_clashing_names_are_refused(table, name):
    with pytest.raises(InputError, match="both be called"):
        from_formula(f"y ~ x*z + g + `{name}`", table.assign(**{name: np.sin(table.x)}))


def test_subset_keeps_the_coding_and_needs_only_its_columns(table, gram):
    full = from_formula("y ~ scale(z) + x * g", table)
    part = full.subset(["g : `x`", "x"])
    assert part.names == ("Intercept", "x", "x:g[T.b]", "x:g[T.c]")
    assert part.terms[1] == ("x:g", range(2, 4), ("x",))
    assert part.formula == "y ~ x + x:g"
    X = np.column_stack([np.ones(60), table.x, *(table.x * (table.g == k) for k in "bc")])
    assert_array_equal(part.encoder.matrix(table[["g", "x"]]), X)
    assert_array_equal(part.stored_rows.X, X)
    assert_allclose(gram(part)[:-1, :-1], X.T @ X, atol=1e-9)
    with pytest.raises(InputError, match="Did you mean 'scale"):
        full.subset(["scal(z)"])


def test_new_rows_with_gaps_are_kept_as_nan(table):
    encoder = from_formula("y ~ bs(x, df=4) + g", table).encoder
    X = encoder.matrix(pd.DataFrame({"x": [2.0, None, 3.0], "g": [" a", "b", None]}))
    assert np.isfinite(X[0]).all()
    assert np.isnan(X[1:]).all()
    assert np.isnan(encoder.matrix(pd.DataFrame({"x": [None], "g": [np.nan]}))).all()


def test_an_unseen_level_is_named(table):
    encoder = from_formula("y ~ g", table).encoder
    with pytest.raises(InputError, match="level 'q' in row 1"):
        encoder.matrix(pd.DataFrame({"g": ["a", "q"]}))


def test_numeric_levels_sort_as_numbers_and_match_across_types(table):
    design = from_formula("y ~ C(k)", table.assign(k=[10, 2, 1] * 20))
    assert design.names == ("Intercept", "C(k)[T.2]", "C(k)[T.10]")
    for cell in (10, 10.0, "10"):
        assert design.encoder.matrix(pd.DataFrame({"k": [cell]})).tolist() == [[1, 0, 1]]


def test_an_empty_cell_of_an_interaction_is_left_out(table):
    data = table[(table.g != "c") | (table.h != "v")]
    with pytest.warns(DataWarning, match=r"g\[T.c\]:h\[T.v\]"):
        X = from_formula("y ~ g * h", data).stored_rows.X
    assert X.shape[1] == np.linalg.matrix_rank(X) == 5
