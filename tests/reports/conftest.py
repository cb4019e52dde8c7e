import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def table():
    """y = 1 + 2 x + 3 [g is b] + noise, and a column u that plays no part."""
    rng, n = np.random.default_rng(0), 40
    x, g = rng.uniform(1, 9, n), rng.choice(["a", "b", "c"], n)
    y = 1 + 2 * x + 3 * (g == "b") + rng.normal(size=n)
    return pd.DataFrame({"y": y, "x": x, "g": g, "u": rng.uniform(0.5, 2, n)})
