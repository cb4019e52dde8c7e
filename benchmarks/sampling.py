"""CPU time for inclusion probabilities with an RMSE of 0.001: time x variance over seeds / 1e-6."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import linzoo as lz
from benchmarks.harness import Row, reference_path, run_r, timed

_PEERS = {
    "BAS": (
        "bas.lm(y ~ ., d, prior='g-prior', alpha=g, modelprior=uniform(), method='AMCMC', "
        "n.models=2^17, MCMC.iterations=4e5, burnin.iterations=2e4)$probne0.MCMC[-1]",
        50,
    ),
    "BMS": (
        "coef(bms(d, burn=2000, iter=2e4, g=g, mprior='uniform', nmodel=0, user.int=FALSE), "
        "order.by.pip=FALSE)[, 1]",
        450,
    ),
}


def run() -> Iterator[Row]:
    for name, file, g in (("Ozone", "ozone35", 178), ("growth", "fls_growth", 1681)):
        path = reference_path(f"data/bma/{file}.csv")
        model = lz.SpikeSlab("y ~ .", pd.read_csv(path), g=g, model_prior=lz.Uniform())
        model.fit("gibbs")
        runs = [
            timed(
                lambda m=model, s=seed: m.fit("gibbs", seed=s, tolerance=0.003).inclusion,
                time.process_time,
            )
            for seed in range(32)
        ]
        inclusion, seconds = zip(*runs, strict=True)
        ours = np.mean(seconds) * np.var(inclusion, axis=0, ddof=1).mean() / 1e-6
        for peer, (call, target) in _PEERS.items():
            code = f"d <- read.csv('{path}'); g <- {g}; t <- cpu(r <- replicate(8, {call})) / 8;"
            theirs = run_r(peer, f"{code} cat(t * mean(apply(r, 1, var)) / 1e-6)")[0]
            yield Row(f"Model sampler, {name}, time to RMSE 0.001", ours, peer, theirs, "s", target)
