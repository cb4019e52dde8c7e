"""Models per second of CPU time, on the Ozone data, where no subtree is light enough to skip."""

import time
from collections.abc import Iterator
from typing import Any

import pandas as pd

import linzoo as lz
from benchmarks.harness import Row, alone, peak_megabytes, reference_path, run_r, timed

_FIXED = {"g": 178, "model_prior": lz.Uniform()}


def _ozone() -> pd.DataFrame:
    return pd.read_csv(reference_path("data/bma/ozone35.csv"))


def _bas(terms: int, prior: str) -> str:
    search = f"modelprior=uniform(), method='deterministic', n.models=2^{terms}"
    return f"bas.lm(y ~ ., d[1:{terms + 1}], {prior}, {search})"


def _rate(formula: str, table: pd.DataFrame, models: int, **options: Any) -> float:
    lz.SpikeSlab("y ~ .", table.iloc[:, :4]).fit()
    fit = lambda: lz.SpikeSlab(formula, table, **_FIXED | options).fit("exact")  # noqa: E731
    return models / timed(fit, time.process_time)[1]


def _all_models() -> tuple[float, float, float, float]:
    start = time.process_time()
    fit, wall = timed(lambda: lz.SpikeSlab("y ~ .", _ozone(), **_FIXED).fit("exact"))
    expected = pd.read_csv(reference_path("reference/ozone35_pip.csv"), index_col=0)["pip"]
    return (
        time.process_time() - start,
        wall,
        peak_megabytes(),
        (fit.inclusion - expected).abs().max(),
    )


def fixed_g() -> Iterator[Row]:
    cpu, wall, memory, error = alone(_all_models)
    yield Row("All 2^35 Ozone models, wall clock", wall, "its CPU time", cpu)
    yield Row("... peak memory", memory, "limit", 500, "MB", 1)
    yield Row("... largest error in a probability", error, "the reference's rounding", 5e-9, "", 1)
    data = f"d <- read.csv('{reference_path('data/bma/ozone35.csv')}');"
    bas = _bas(20, "prior='g-prior', alpha=178")
    bms = "bms(d[1:17], mcmc='enumerate', g=178, mprior='uniform', user.int=FALSE)"
    for peer, call, count, target in (("BAS", bas, "2^20", 10_000), ("BMS", bms, "2^16", 25_000)):
        rate = run_r(peer, f"{data} cat({count} / cpu({call}))")[0]
        yield Row("Enumeration, fixed g", 2**35 / cpu, peer, rate, "models/s", target, True)


def other_priors() -> Iterator[Row]:
    ozone = _ozone()
    table, names = ozone.iloc[:, :31], ozone.columns[1:]
    plain = _rate("y ~ .", table, 2**30)
    factors = table.assign(
        **{name: pd.qcut(table[name].rank(method="first"), 3).astype(str) for name in names[:10]}
    )
    pairs = [f"`{a}`:`{b}`" for a, b in zip(names[:5], names[5:10], strict=True)]
    main = " + ".join(f"`{name}`" for name in names[:28])
    rates = {
        "Zellner-Siow": _rate("y ~ .", table, 2**30, g=lz.ZellnerSiow()),
        "ten factors among 30 terms": _rate("y ~ .", factors, 2**30),
        "heredity": _rate(f"y ~ {main} + {' + '.join(pairs)}", ozone, 5**5 * 2**18),
    }
    for name, rate in rates.items():
        yield Row(f"Enumeration, {name}", rate, "our fixed g", plain, "models/s", 0.25, True)
    bas = _bas(15, "prior='JZS'")
    peer = run_r(
        "BAS", f"d <- read.csv('{reference_path('data/bma/ozone35.csv')}'); cat(2^15 / cpu({bas}))"
    )[0]
    yield Row(
        "Enumeration, Zellner-Siow", rates["Zellner-Siow"], "BAS", peer, "models/s", None, True
    )


JOBS = [fixed_g, other_priors]
