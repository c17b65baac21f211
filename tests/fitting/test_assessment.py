import numpy as np
import pytest
from deployment import turbine
from laws import sensors

import fewterms as ft


def flagged(X, new):
    return 1 - ft.Ridge().fit(X, X.sum(axis=1)).model_.valid(new).mean()


@pytest.mark.parametrize("kind", ["gauss", "uniform", "plant"])
def test_about_one_new_row_in_a_hundred_is_flagged(rng, kind):
    records = (sensors(rng, kind, 40_000, 8) for _ in range(8))
    assert 0.004 < np.mean([flagged(X[:20_000], X[20_000:]) for X in records]) < 0.02


def test_the_turbine_is_flagged_in_time_order_and_not_when_shuffled(rng, public_data):
    (X, _), (later, _) = turbine(10, public_data)
    assert flagged(X, later) > 0.5
    shuffled = rng.permutation(np.vstack([X, later]))
    assert 0.005 < flagged(shuffled[:22_000], shuffled[22_000:]) < 0.015


def test_one_odd_stretch_does_not_hide_a_broken_relation(rng):
    X = rng.normal(size=(5000, 3))
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    X[500:, 2] = 0  # a valve that moved only at first
    assert flagged(X, np.array([[1.0, -1.0, 0.0]])) == 1
    assert flagged(X, np.array([[1.0, 1.0, 0.0]])) == 0
