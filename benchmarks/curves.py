"""Curve fits against lmfit on NIST's nonlinear problems, and against pm.find_MAP with priors."""

import json
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import linzoo as lz
from benchmarks.harness import Row, measure, reference_path

__all__ = ["run"]

_TOLERANCES = (1.5e-8, 1e-10, 1e-12, 1e-15)  # lmfit's default first.
_NUMPY = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "arctan", "pi")}

type Start = dict[str, float]


def _nist_runs() -> Iterator[tuple[dict[str, Any], pd.DataFrame, Start]]:
    folder = reference_path("data/nist_nonlinear")
    for certified in json.loads((folder / "certified.json").read_text()).values():
        data = pd.read_csv(folder / certified["file"])
        for start in ("start1", "start2"):
            yield certified, data, dict(zip(certified["params"], certified[start], strict=True))


def _ours(certified: dict[str, Any], data: pd.DataFrame, start: Start) -> Any:
    formula = f"{certified['response']} ~ {certified['formula']}"
    return lz.Curve(formula, data, start=start).fit().mode


def _lmfit(certified: dict[str, Any], data: pd.DataFrame, start: Start) -> Callable[[float], Any]:
    """lmfit at its quickest: compiled NumPy code on ready arrays, neither of which is timed."""
    import lmfit

    code = compile(f"{certified['formula']} - {certified['response']}", "NIST", "eval")
    scope = _NUMPY | {name: data[name].to_numpy() for name in data}

    def residuals(parameters: Any) -> Any:
        return eval(code, scope, parameters.valuesdict())

    def fit(tolerance: float) -> Any:
        parameters = lmfit.create_params(**start)
        found = lmfit.minimize(residuals, parameters, xtol=tolerance, ftol=tolerance)
        return found.params.valuesdict()

    return fit


def _has_six_digits(fit: Callable[[], Any], certified: dict[str, Any]) -> bool:
    try:
        found = fit()
    except ValueError:
        return False
    estimates = [found[name] for name in certified["params"]]
    return bool(np.allclose(estimates, certified["coef"], rtol=1e-6, atol=0))


def _nist_rows() -> list[Row]:
    """Times are of the runs that both solve, with lmfit at the loosest tolerance that does."""
    solved, solved_by_default, times = 0, 0, []
    for certified, data, start in _nist_runs():
        ours, theirs = partial(_ours, certified, data, start), _lmfit(certified, data, start)
        enough = [t for t in _TOLERANCES if _has_six_digits(partial(theirs, t), certified)]
        right = _has_six_digits(ours, certified)
        solved += right
        solved_by_default += _TOLERANCES[0] in enough
        if right and enough:
            times.append((measure(ours), measure(partial(theirs, enough[0]))))
    ours_median, their_median = map(median, zip(*times, strict=True))
    return [
        Row(
            "NIST nonlinear runs with six digits by default, of 54",
            solved,
            "lmfit",
            solved_by_default,
            unit="runs",
            higher_is_better=True,
        ),
        Row(
            f"NIST nonlinear, median of the {len(times)} runs that both solve to six digits",
            ours_median,
            "lmfit",
            their_median,
            target=1,
        ),
    ]


def _prior_row() -> Row:
    """PyMC's model is built once, outside the timing; ours is built on every call."""
    import pymc as pm

    t = np.linspace(0, 8, 100)
    y = 3 * np.exp(-0.5 * t) + 0.2 + np.random.default_rng(0).normal(0, 0.1, len(t))
    data = pd.DataFrame({"t": t, "y": y})
    priors = {"a": lz.Normal(2, 2), "k": lz.Normal(0.5, 0.02), "c": lz.Normal(0, 1)}
    with pm.Model() as model:
        a, k, c = (pm.Normal(name, prior.mean, prior.sd) for name, prior in priors.items())
        pm.Normal("y", a * pm.math.exp(-k * t) + c, 0.1, observed=y)

    def ours() -> Any:
        return lz.Curve("y ~ a*exp(-k*t) + c", data, priors=priors, sigma=0.1).fit().mode

    def theirs() -> Any:
        return pm.find_MAP(model=model, progressbar=False, jitter=False, return_inferencedata=False)

    mode, point = ours(), theirs()  # This also warms both.
    np.testing.assert_allclose(mode, [point[name] for name in mode.index], rtol=1e-3)
    return Row("Curve with priors, warm", measure(ours), "pm.find_MAP", measure(theirs), target=20)


def run() -> list[Row]:
    """The rows of this benchmark."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The peers overflow on their way to some minima.
        return [*_nist_rows(), _prior_row()]
