import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def decay():
    """y = 3 exp(-t / 2) + 0.2, with noise of sd 0.1."""
    rng, t = np.random.default_rng(5), np.linspace(0, 8, 30)
    return pd.DataFrame({"t": t, "y": 3 * np.exp(-0.5 * t) + 0.2 + rng.normal(0, 0.1, 30)})


@pytest.fixture
def line():
    """y = 1 + 2 x - z, with noise whose sd is the column `error`."""
    rng = np.random.default_rng(6)
    x, z, error = rng.normal(1, 1, 25), rng.normal(size=25), rng.uniform(0.3, 0.8, 25)
    y = 1 + 2 * x - z + rng.normal(0, error)
    return pd.DataFrame({"x": x, "z": z, "error": error, "y": y})
