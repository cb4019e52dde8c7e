"""A fit as one netCDF file: ArviZ's groups, and a group from which `load` rebuilds it."""

__all__ = ["FORMAT_VERSION", "load", "save"]

import json
import os
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from linzoo.data import design_from_json, design_to_json
from linzoo.errors import InputError
from linzoo.models import MODELS, Model, SpikeSlab
from linzoo.results import Fit, SelectionFit
from linzoo.workflow.codec import Arrays, decode, encode
from linzoo.workflow.files import atomic_write

FORMAT_VERSION = 1

_GROUP = "linzoo"
_MOST_LIKELIHOODS = 2_000_000  # Rows x draws: 16 MB. More would dwarf the rest of the file.
_FIELDS = ("method", "seed", "chains", "draws", "stats", "problems", "remarks", "reading")
_DAMAGE = (OSError, LookupError, TypeError, ValueError, AttributeError, RuntimeError)


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write a fit, with its draws and the rows that it used, for `load` and for ArviZ.

    A file that is already at ``path`` is replaced only once the new one is complete.
    """
    if not isinstance(fit, Fit):
        raise InputError(f"save takes a fit, such as model.fit(), not a {type(fit).__name__}.")
    if not getattr(fit.model, "savable", True):
        raise InputError(
            "A curve given as a Python function cannot be saved, since a saved fit holds no code. "
            "Write it as a formula, such as 'y ~ a*exp(-k*t)'."
        )
    with atomic_write(path) as draft:
        arrays: Arrays = {}
        contents = json.dumps(encode(_contents(fit), arrays), allow_nan=False)
        arrays["contents"] = np.frombuffer(contents.encode(), np.uint8)
        _write(fit, arrays, draft)


def _contents(fit: Fit) -> dict[str, Any]:
    model = fit.model
    assert isinstance(model, Model)
    fields = {name: getattr(fit, name) for name in _FIELDS} | {"stored": fit.sample}
    contents: dict[str, Any] = {
        "model": model.name,
        "design": design_to_json(model.design),
        "options": model.options,
        "fit": fields,
    }
    if isinstance(fit, SelectionFit):
        fields |= {name: getattr(fit, name) for name in ("average", "tolerance", "max_moves")}
        # Normalising the model prior can take an enumeration or a sampler of its own.
        contents["prior_mass"] = fit.model.prior_mass(exact=fit.method == "exact")
    return contents


def _write(fit: Fit, arrays: Arrays, path: Path) -> None:
    import xarray as xr

    has_rows = fit.model.design.stored_rows is not None
    small = has_rows and fit.n_obs * fit.chains * fit.draws <= _MOST_LIKELIHOODS
    # X is among the arrays already.
    tree = fit.to_idata(log_likelihood=small).drop_nodes("constant_data", errors="ignore")
    tree = tree.map_over_datasets(_with_storable_labels)
    tree[_GROUP] = xr.Dataset(
        {name: (f"{name}_size", values) for name, values in arrays.items()},
        attrs={"checksum": _checksum(arrays)},
    )
    tree.attrs = {"linzoo_format": FORMAT_VERSION, "linzoo_version": version("linzoo")}
    mostly_zero = ("beta", "z") if isinstance(fit, SelectionFit) else ()
    packed = {"zlib": True, "complevel": 1}
    encoding = {
        "/posterior": {name: packed for name in mostly_zero if name in tree["posterior"]},
        f"/{_GROUP}": {"contents": packed},
    }
    tree.to_netcdf(path, engine="h5netcdf", encoding=encoding)


def _with_storable_labels(group: Any) -> Any:
    """HDF5 text cannot hold a NUL or a lone surrogate. `load` reads the true labels elsewhere."""
    labels = {
        name: [label.replace("\0", "?").encode(errors="replace").decode() for label in index]
        for name, index in group.indexes.items()
        if index.inferred_type == "string"
    }
    return group.assign_coords(labels)


def _checksum(arrays: Arrays) -> int:
    """HDF5 does not notice a changed byte in an array."""
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].data, total)
    return total


def load(path: str | os.PathLike[str]) -> Fit:
    """The fit that `save` wrote. Nothing is sampled again, and nothing in the file is run."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        arrays = _read(file)
        return _rebuild(decode(json.loads(arrays["contents"].tobytes()), arrays))
    except InputError as error:
        raise InputError(f"Cannot load {path}. {error}") from None
    except _DAMAGE as error:
        raise InputError(
            f"Cannot load {path}: it is damaged, or is not a saved fit ({error}). Give a file "
            "written by save (--save), or fit the model again."
        ) from None


def _read(path: Path) -> Arrays:
    import h5py

    with h5py.File(path, "r") as file:
        if "linzoo_format" not in file.attrs:
            raise ValueError("it has no linzoo_format attribute")
        if (found := file.attrs["linzoo_format"].item()) > FORMAT_VERSION:
            raise InputError(
                f"It has format version {found}, which is newer than the {FORMAT_VERSION} that "
                "this linzoo reads. Upgrade linzoo."
            )
        group = file[_GROUP]
        arrays = {name: group[name][()] for name in group if not name.endswith("_size")}
        if _checksum(arrays) != group.attrs["checksum"].item():
            raise ValueError("its checksum does not match")
    return arrays


def _rebuild(contents: dict[str, Any]) -> Fit:
    model = MODELS[contents["model"]](design_from_json(*contents["design"]), **contents["options"])
    if isinstance(model, SpikeSlab):
        model.remember_prior_mass(contents["prior_mass"], contents["fit"]["method"] == "exact")
    return model.assemble(**contents["fit"])
