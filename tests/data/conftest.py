import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    n = 60
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 5, n),
            "z": rng.normal(size=n),
            "g": rng.permutation(list("abc") * 20),
            "h": rng.permutation(["u", "v"] * 30),
        }
    )
    frame.insert(0, "y", 10 + 2 * frame.x + (frame.g == "b") + rng.normal(size=n))
    return frame


@pytest.fixture
def gram():
    """[X y]'W[X y] as a design's reduction states it."""

    def compute(design):
        factor = design.reduction.shifted_by(0.0)
        return factor.T @ factor

    return compute
