"""The smallest bulk ESS per second of CPU time, from the table to the draws."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import linzoo as lz
from benchmarks.harness import Row, reference_path, run_r, simulated_table, timed
from linzoo.results.diagnostics import effective_size

_PRIOR = {"prior_cov": 1.0, "nu0": 1, "sigma0_sq": 1.0}


def _ess_rate(sample: Callable[[], np.ndarray], chains: int) -> float:
    """``sample`` returns (draws, parameters), and is warmed up first."""
    sample()
    draws, seconds = timed(sample, time.process_time)
    return min(effective_size(column.reshape(chains, -1), "bulk") for column in draws.T) / seconds


def _ours(table: pd.DataFrame, method: str, draws: int) -> float:
    def sample() -> np.ndarray:
        beta, sigma2, _ = (
            lz.SemiConjugate("y ~ .", table, **_PRIOR).fit(method, draws, seed=1).sample
        )
        return np.column_stack([beta, sigma2])

    return _ess_rate(sample, 4)


def _mcmcregress(table: pd.DataFrame, draws: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "columns"
        table.to_numpy().T.tofile(path)
        read = f"d <- data.frame(matrix(readBin('{path}', 'double', {table.size}), {len(table)}));"
        call = f"MCMCregress(X1 ~ ., d, burnin=200, mcmc={draws}, b0=0, B0=1, c0=1, d0=1)"
        return run_r("MCMCpack", f"{read} t <- cpu(m <- {call}); cat(min(effectiveSize(m)) / t)")[0]


def _diabetes() -> pd.DataFrame:
    return pd.read_csv(reference_path("data/hoff/diabetes_train.csv"))


def gibbs() -> Iterator[Row]:
    table = _diabetes()
    yield Row(
        "Gibbs, 342 x 64, 100,000 draws",
        _ours(table, "gibbs", 25_000),
        "MCMCregress",
        _mcmcregress(table, 20_000),
        "ESS/s",
        100,
        True,
    )
    table = simulated_table(100_000, 50)
    yield Row(
        "Gibbs, 100,000 x 50, 10,000 draws",
        _ours(table, "gibbs", 2500),
        "MCMCregress",
        _mcmcregress(table, 2000),
        "ESS/s",
        300,
        True,
    )


def nuts() -> Iterator[Row]:
    import pymc as pm

    table = _diabetes()

    def plain() -> np.ndarray:
        X = table.assign(y=1.0).to_numpy()
        with pm.Model():
            beta, sigma2 = (
                pm.Normal("beta", 0, 1, shape=X.shape[1]),
                pm.InverseGamma("sigma2", 0.5, 0.5),
            )
            pm.Normal("y", X @ beta, sigma2**0.5, observed=table["y"])
            found = pm.sample(
                chains=4,
                nuts_sampler="nutpie",
                random_seed=1,
                quiet=True,
                compute_convergence_checks=False,
            ).posterior
        return np.column_stack(
            [found["beta"].values.reshape(4000, -1), found["sigma2"].values.ravel()]
        )

    yield Row(
        "NUTS, 342 x 64, 4 x 1,000 draws",
        _ours(table, "nuts", 1000),
        "plain PyMC, nutpie",
        _ess_rate(plain, 4),
        "ESS/s",
        2,
        True,
    )


JOBS = [gibbs, nuts]
