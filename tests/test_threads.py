import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fewterms as ft


def fitted(seed):
    X = np.random.default_rng(seed).normal(size=(150_000, 8))
    return ft.plars(X, X[:, 0] * X[:, 1] + np.sin(X[:, 2]), deg=2)["coefs"].tolist()


def test_fits_at_once_agree_and_give_blas_its_threads_back():
    expected = [fitted(seed) for seed in range(4)]
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        assert list(pool.map(fitted, range(4))) == expected
        assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent_has():
    expected = fitted(0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(fitted, 0).result(timeout=120) == expected
