import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_index_equal

from linzoo.data import design_from_json, design_to_json, from_arrays, from_formula
from linzoo.errors import InputError


def round_trip(design, edit=lambda text: text):
    meta, arrays = design_to_json(design)
    assert all(array.dtype.kind in "fiu" for array in arrays.values())
    return design_from_json(json.loads(edit(json.dumps(meta, allow_nan=False))), arrays)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "log(y) ~ 0 + . + I(x^2)",
        "y ~ scale(log(x)) * C(g, contr.sum) + poly(z, 3)",
        "y ~ bs(x, df=5) + cr(z, df=4, constraints='center') + cc(x, df=3):h",
    ],
)
def test_a_loaded_design_is_the_same(table, formula):
    full = from_formula(formula, table, weights=np.arange(60))
    for design in (full, full.subset(term.name for term in full.terms[1:])):
        loaded = round_trip(design)
        for name in ("response", "names", "terms", "formula", "notes", "weights_from", "n"):
            assert getattr(loaded, name) == getattr(design, name)
        for ours, theirs in zip(loaded.stored_rows, design.stored_rows, strict=True):
            assert_array_equal(ours, theirs)
        assert_array_equal(loaded.reduction.shifted_by(0), design.reduction.shifted_by(0))
        assert_array_equal(loaded.encoder.matrix(table[3:5]), design.encoder.matrix(table[3:5]))


def test_designs_from_arrays_and_chunks(table):
    encoder = round_trip(from_arrays(table[["x", "z"]].to_numpy(), table.y)).encoder
    assert encoder.matrix(encoder.table([[2, 3]])).tolist() == [[1, 2, 3]]
    assert round_trip(from_formula("y ~ g", [table])).stored_rows is None


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2, 8, 2, name="k"),
        pd.Index([5, 5, 1]),
        pd.Index([0.5, np.nan, 2]),
        pd.Index([True, False, True]),
        pd.Index(["a", None, "é"]),
        pd.Index([1, "a", (2, "b")]),
        pd.Index([1, None, 3], dtype="Int64"),
        pd.Index(pd.date_range("2020", periods=3).date),
        pd.date_range("2020-03-28", periods=3, tz="Europe/Berlin"),
        pd.timedelta_range("1D", periods=3),
        pd.period_range("2020", periods=3, freq="M"),
        pd.interval_range(0, 3),
        pd.CategoricalIndex(["b", "a", "b"], ["b", "a"], ordered=True),
        pd.MultiIndex.from_arrays(
            [list("aab"), pd.date_range("2020", periods=3)], names=["g", "t"]
        ),
    ],
)
def test_row_labels_survive(index):
    design = from_formula("y ~ 1", pd.DataFrame({"y": [1, 2, 4]}, index))
    loaded = round_trip(design).stored_rows.labels
    assert_index_equal(loaded, index, check_freq=False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("~ log(x)", "~ print(x)", "not among the allowed"),
        ('"expression": "log(x)"', '"expression": "print(x)"', "not among the allowed"),
        ('"encoder"', '"other"', "damaged"),
        ('"n": 60', '"n": 59', "damaged"),
    ],
)
def test_an_altered_design_is_refused(table, old, new, message):
    with pytest.raises(InputError, match=message):
        round_trip(from_formula("y ~ log(x)", table), lambda text: text.replace(old, new))
