"""The same seed gives the same result, wherever the work runs."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import linzoo as lz


def jobs():
    rng, growth = np.random.default_rng(0), lz.datasets.load("growth")
    X = rng.normal(size=(150, 500))
    y = X[:, 0] + rng.normal(size=150)
    return [
        (lz.SpikeSlab("y ~ .", growth.iloc[:, :23]), "exact"),
        (lz.SpikeSlab.from_arrays(X, y), "gibbs"),
        (lz.SemiConjugate.from_arrays(X[:, :120], y), "gibbs"),
        (lz.SemiConjugate.from_arrays(X[:, :200], y), "exact"),
    ]


def results(executor):
    fits = [model.fit(method, draws=1500, seed=3, executor=executor) for model, method in jobs()]
    return [
        (fit.sample.beta @ np.ones(fit.sample.beta.shape[1]), getattr(fit, "inclusion", 0))
        for fit in fits
    ]


@pytest.fixture(scope="module")
def local():
    return results(None)


def assert_identical(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours[0], theirs[0])
        np.testing.assert_array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("threads", [1, 5])
def test_any_number_of_threads(local, threads):
    with threadpool_limits(threads), ThreadPoolExecutor(threads) as pool:
        assert_identical(results(pool), local)


def test_a_pool_of_processes(local):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_identical(results(pool), local)


def test_a_dask_cluster(local):
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert_identical(results(client), local)


def test_a_fit_can_be_sent_to_another_process(oxygen):
    fit = lz.SpikeSlab("uptake ~ .", oxygen).fit(seed=1)
    assert fit.model.pymc.named_vars
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).summary(), fit.summary())
