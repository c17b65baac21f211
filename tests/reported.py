"""A small model of each kind, on simulated data whose column names are full of markup."""

import warnings
from functools import cache

import numpy as np

import fewterms as ft

MARKUP = '<img src=x onerror="alert(1)">'
MATH = r"$\frac{a$ & {{ 7*7 }}"
HIDDEN = "_温度\x07 </text>"
TARGET = "</title><script>y</script>"
LONG = "plant.area_7.turbine_2." * 6 + "PV"
KINDS = [
    "polynomial",
    "ridge",
    "group_lasso",
    "narx",
    "curves",
    "graph",
    "kronecker",
    "monitor",
    "tracker",
]


def table(seed=0, n_rows=900):
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.normal(size=(4, n_rows))
    y = 2 * a - b + 0.5 * c + 0.1 * rng.normal(size=n_rows)
    time = np.datetime64("2025-03-01T00:00:00") + np.arange(n_rows)
    return {"when": time, MARKUP: a, MATH: b, HIDDEN: c, LONG: d, TARGET: y}


def runs(seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, 40, 12)).cumsum(axis=2)
    return {MARKUP: a, MATH: b, HIDDEN: c, TARGET: 2 * a - b + 0.1 * rng.normal(size=a.shape)}


@cache
def example(kind):
    """The model, the data that it was fitted on, and other data."""
    make = runs if kind in ("curves", "kronecker") else table
    data = make()
    fits = {
        "polynomial": lambda: ft.PolynomialRegressor(degree=2).fit(data, TARGET),
        "ridge": lambda: ft.RidgeCV().fit(data, TARGET),
        "group_lasso": lambda: ft.SparseGroupLassoCV().fit(data, TARGET),
        "narx": lambda: ft.NarxRegressor(degree=1, input_lags=1, output_lags=1).fit(data, TARGET),
        "curves": lambda: ft.CurveRegressor(n_knots=3).fit(data, TARGET),
        "graph": lambda: ft.GraphicalLasso(alpha=0.05).fit(data),
        "kronecker": lambda: ft.KroneckerGraphicalLasso().fit(data),
        "monitor": lambda: ft.Monitor(degree=1, lags=0).fit(data),
        "tracker": lambda: ft.Tracker(ft.Ridge().fit(data, TARGET)).fit(data),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ft.DataWarning)
        model = fits[kind]().model_
    other = make(1)
    if kind == "monitor":
        other[MARKUP][500:600] += 5
    return model, data, other
