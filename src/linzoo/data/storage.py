"""A design as JSON values and numeric arrays, for saved fits."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from linzoo.analytic.reduction import Reduction
from linzoo.data.design import Design, Rows
from linzoo.data.encoder import TableEncoder
from linzoo.data.formula import parse_formula
from linzoo.data.layout import group_terms
from linzoo.errors import InputError

__all__ = ["design_from_json", "design_to_json"]

_AS_THEY_ARE = (
    "response",
    "formula",
    "weights_from",
    "sigma_from",
    "dropped_rows",
    "dropped_columns",
)
_ENDS = ("left", "right")

type Arrays = dict[str, np.ndarray]


def design_to_json(design: Design) -> tuple[dict[str, Any], Arrays]:
    """Values that ``json.dumps`` takes, and arrays of floats or integers."""
    reduction, rows = design.reduction, design.stored_rows
    meta = {name: getattr(design, name) for name in _AS_THEY_ARE} | {
        "notes": list(design.notes),
        "n": reduction.n,
        "log_weight": reduction.log_weight,
        "encoder": design.encoder.to_json(),
        "labels": None,
    }
    arrays = {"factor": reduction.factor, "shift": reduction.shift}
    if rows is not None:
        arrays |= {"X": rows.X, "y": rows.y}
        if rows.weights is not None:
            arrays["weights"] = rows.weights
        meta["labels"] = [
            _save_labels(rows.labels.get_level_values(k), f"labels_{k}", arrays)
            for k in range(rows.labels.nlevels)
        ]
    return meta, arrays


def design_from_json(meta: dict[str, Any], arrays: Arrays) -> Design:
    """The design that was saved. Its formula is checked as if it had just been typed."""
    try:
        return _rebuild(meta, arrays)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"The saved design is damaged ({error!r}); fit the model again.") from None


def _rebuild(meta: dict[str, Any], arrays: Arrays) -> Design:
    if meta["formula"] is not None:
        parse_formula(meta["formula"], [meta["response"]], lambda response: ())
    encoder = TableEncoder.from_json(meta["encoder"])
    names = tuple(encoder.names)
    factor, shift = np.asarray(arrays["factor"], float), np.asarray(arrays["shift"], float)
    n = int(meta["n"])
    if not factor.shape[1] == len(shift) == len(names) + 1:
        raise ValueError("the factor does not match the columns")
    rows = None
    if meta["labels"] is not None:
        levels = [_load_labels(saved, arrays) for saved in meta["labels"]]
        labels = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
        rows = Rows(np.asfortranarray(arrays["X"]), arrays["y"], arrays.get("weights"), labels)
        if rows.X.shape != (n, len(names)) or not len(rows.y) == len(labels) == n:
            raise ValueError("the rows do not match the columns")
    return Design(
        names=names,
        terms=group_terms(encoder.columns, encoder.intercept),
        reduction=Reduction(factor, shift, n, float(meta["log_weight"]), encoder.intercept),
        stored_rows=rows,
        encoder=encoder,
        notes=tuple(meta["notes"]),
        **{name: meta[name] for name in _AS_THEY_ARE},
    )


def _save_labels(labels: pd.Index, key: str, arrays: Arrays) -> dict[str, Any]:
    saved = {"name": _plain_label(labels.name), "dtype": str(labels.dtype)}
    if isinstance(labels, pd.RangeIndex):
        return saved | {"range": [labels.start, labels.stop, labels.step]}
    if isinstance(labels, pd.CategoricalIndex):
        arrays[key] = np.asarray(labels.codes, dtype=np.int64)
        categories = _save_labels(labels.categories, f"{key}_categories", arrays)
        return saved | {"array": key, "categories": categories, "ordered": bool(labels.ordered)}
    if isinstance(labels, pd.IntervalIndex):
        ends = [_save_labels(getattr(labels, end), f"{key}_{end}", arrays) for end in _ENDS]
        return saved | {"ends": ends, "closed": labels.closed}
    if isinstance(labels, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
        arrays[key] = labels.asi8
    elif isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "fiu":
        arrays[key] = labels.to_numpy()
    else:
        return saved | {"values": [_plain_label(label) for label in labels.tolist()]}
    return saved | {"array": key}


def _load_labels(saved: dict[str, Any], arrays: Arrays) -> pd.Index:
    values: Any
    if "range" in saved:
        values = range(*saved["range"])
    elif "categories" in saved:
        categories = _load_labels(saved["categories"], arrays)
        values = pd.Categorical.from_codes(arrays[saved["array"]], categories, saved["ordered"])
    elif "ends" in saved:
        left, right = (_load_labels(end, arrays) for end in saved["ends"])
        values = pd.IntervalIndex.from_arrays(left, right, saved["closed"])
    elif saved["dtype"].startswith("period"):
        values = pd.arrays.PeriodArray(arrays[saved["array"]], dtype=pd.PeriodDtype(saved["dtype"]))
    elif "array" in saved:
        values = pd.Index(arrays[saved["array"]], dtype=saved["dtype"])
    else:
        values = pd.Series(list(map(_revive_label, saved["values"])), dtype=object)
        values = values.astype(saved["dtype"])
    return pd.Index(values, name=_revive_label(saved["name"]))


def _plain_label(label: Any) -> Any:
    """Labels of types that JSON lacks are kept as their text."""
    if isinstance(label, tuple):
        return [_plain_label(part) for part in label]
    if isinstance(label, datetime.date):
        return {"time" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or label is pd.NA or label != label:
        return None
    return label if isinstance(label, str | int | float) else str(label)


def _revive_label(saved: Any) -> Any:
    match saved:
        case list():
            return tuple(map(_revive_label, saved))
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"time": text}:
            return pd.Timestamp(text)
    return saved
