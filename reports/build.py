"""Rebuild the example reports: ``python reports/build.py [FOLDER]``."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import linzoo as lz


def spring() -> pd.DataFrame:
    """Simulated lengths of a loaded spring, each with its own known error."""
    rng, load = np.random.default_rng(1), np.linspace(2, 5, 12)
    error = 0.02 + 0.01 * load
    length = rng.normal(10 + 0.8 * load, error)
    return pd.DataFrame({"length": length, "load": load, "error": error})


def cooling() -> pd.DataFrame:
    """Simulated temperatures of a drink that cools towards its room's."""
    rng, minutes = np.random.default_rng(2), np.linspace(0, 30, 16)
    temperature = rng.normal(21 + 60 * np.exp(-0.05 * minutes), 0.8)
    return pd.DataFrame({"temperature": temperature, "minutes": minutes})


def examples() -> dict[str, lz.Fit]:
    """A fit of each model, by the title of its report."""
    oxygen, diabetes = lz.datasets.load("oxygen"), lz.datasets.load("diabetes")
    age_prior = {"age": lz.Normal(1, 1)}
    rest_prior = {"Intercept": lz.Normal(10.02, 0.05)}
    curve = lz.Curve(
        "temperature ~ room + excess * exp(-rate * minutes)",
        cooling(),
        start={"excess": 50, "rate": 0.1},
        priors={"room": lz.Normal(21.3, 0.5)},
        sigma=0.8,
    )
    return {
        "Oxygen uptake after two exercise programmes": lz.SemiConjugate(
            "uptake ~ aerobic + age", oxygen, priors=age_prior
        ).fit("gibbs", seed=1),
        "Diabetes progression and four measurements": lz.GPrior(
            "progression ~ sex + bmi + bp + s5", diabetes
        ).fit(seed=1),
        "Which measurements predict diabetes progression?": lz.SpikeSlab(
            "progression ~ .", diabetes
        ).fit(seed=1),
        "A spring whose rest length was measured (simulated data)": lz.NormalPrior(
            "length ~ load", spring(), priors=rest_prior, sigma="error"
        ).fit("map", seed=1),
        "Cooling towards a roughly known temperature (simulated data)": curve.fit(seed=1),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for title, fit in examples().items():
        print(lz.report(fit, folder / f"{fit.model.name}.html", title=title))
