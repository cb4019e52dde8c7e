"""The values that a fit is made of, as JSON and flat numeric arrays. Decoding runs no code."""

__all__ = ["Arrays", "decode", "encode"]

import dataclasses
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from linzoo import priors
from linzoo.analytic.counting import PriorMass
from linzoo.analytic.model_average import ModelAverage, Moments
from linzoo.analytic.posterior import Draws
from linzoo.errors import InputError

type Arrays = dict[str, np.ndarray]

# These names and their fields' names are part of the file format.
_RECORDS = {
    record.__name__: record
    for record in [
        *(Draws, ModelAverage, Moments, PriorMass),
        *filter(dataclasses.is_dataclass, (getattr(priors, name) for name in priors.__all__)),
    ]
    if isinstance(record, type)
}


def encode(value: Any, arrays: Arrays) -> Any:
    """``value`` as strict JSON values; the arrays in it are added to ``arrays``."""
    if isinstance(value, np.generic):
        value = value.item()
    if _RECORDS.get(type(value).__name__) is type(value):
        fields = value._asdict() if isinstance(value, tuple) else vars(value)
        return {"record": type(value).__name__, "fields": encode(fields, arrays)}
    match value:
        case None | str() | int():
            return value
        case Real():
            return float(value) if np.isfinite(float(value)) else {"float": str(value)}
        case list() | range():
            return [encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": encode(list(value), arrays)}
        case Mapping():
            return {"pairs": [encode(list(pair), arrays) for pair in value.items()]}
    return _encode_array(value, arrays)


def _encode_array(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, csr_array):
        return {"sparse": encode([(value.data, value.indices, value.indptr), value.shape], arrays)}
    if isinstance(value, pd.Series | pd.DataFrame):
        # A default index means "by position" to the models, so it must stay a default one.
        axes = [None if isinstance(axis, pd.RangeIndex) else axis.tolist() for axis in value.axes]
        return {"labelled": encode([value.to_numpy(float), *axes], arrays)}
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise InputError(f"A {type(value).__name__} cannot be saved. Give plain numbers instead.")
    # The order in memory decides the order of sums, and so the last bit of a result.
    name, order = f"array_{len(arrays)}", "F" if np.isfortran(array) else "C"
    flat = array.T.ravel() if order == "F" else array.ravel()
    arrays[name] = flat.view(np.int8) if array.dtype == bool else flat
    return {"array": name, "dtype": array.dtype.name, "shape": list(array.shape), "order": order}


def decode(saved: Any, arrays: Arrays) -> Any:
    """The inverse of `encode`."""
    match saved:
        case list():
            return [decode(item, arrays) for item in saved]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"pairs": pairs}:
            return dict(decode(pairs, arrays))
        case {"record": name, "fields": fields}:
            return _RECORDS[name](**decode(fields, arrays))
        case {"sparse": parts}:
            matrix = csr_array(*decode(parts, arrays))
            matrix.check_format()
            return matrix
        case {"labelled": parts}:
            return (pd.Series if len(parts) == 2 else pd.DataFrame)(*decode(parts, arrays))
        case {"array": name, "dtype": dtype, "shape": shape, "order": order}:
            return arrays[name].astype(dtype, copy=False).reshape(shape, order=order)
    return saved
