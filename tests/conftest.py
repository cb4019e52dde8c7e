import json
from pathlib import Path

import pandas as pd
import pytest

import linzoo as lz

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Path of a file among the public reference data, which are not ours to distribute."""

    def locate(name):
        if not (SHARED / name).exists():
            pytest.skip(f"the reference data ({name}) are not beside this checkout")
        return SHARED / name

    return locate


@pytest.fixture(scope="session")
def reference(shared):
    """A reference CSV as a DataFrame, or JSON as a dict."""

    def read(name):
        path = shared(name)
        if path.suffix == ".json":
            return json.loads(path.read_text())
        return pd.read_csv(path)

    return read


@pytest.fixture
def oxygen():
    return lz.datasets.load("oxygen")


@pytest.fixture
def diabetes():
    return lz.datasets.load("diabetes")
