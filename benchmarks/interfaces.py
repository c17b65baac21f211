"""The tabular fits through every interface, on shapes that the other benchmarks don't use."""

import sqlite3
import tempfile
import warnings
from collections import defaultdict
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path

import laws
import numpy as np
import pandas as pd
import polars as pl
from harness import best_of, first_call, remark, table
from scipy.signal import lfilter
from sklearn import covariance, linear_model, pipeline, preprocessing

import fewterms as ft

SIZES = (100, 30_000, 300_000)
NAMES = [f"sensor{i}" for i in range(14)]
NOISE = 0.05  # in the targets of the searches
SEARCHED_THROUGH = ("C array", "pandas", "Polars", "Parquet", "CSV")


def interfaces(X, y, folder):
    """By name: what fewterms is given, and how a user gets X and y for scikit-learn."""
    names = NAMES[: X.shape[1]]
    frame = pd.DataFrame(X, columns=names).assign(y=y)
    polars, csv, parquet, database = (
        pl.from_pandas(frame),
        *(folder / n for n in ("t.csv", "t.parquet", "t.db")),
    )
    polars.write_csv(csv, float_precision=5)
    frame.to_parquet(parquet)
    with closing(sqlite3.connect(database)) as connection:
        frame.to_sql("t", connection, index=False, if_exists="replace")

    def queried():
        with closing(sqlite3.connect(database)) as connection:
            return pd.read_sql("SELECT * FROM t", connection)

    arrays = {
        "C array": X,
        "Fortran array": np.asfortranarray(X),
        "float32 array": X.astype(np.float32),
    }
    tables = {
        "pandas": (frame, lambda: frame),
        "Polars": (polars, lambda: polars),
        "Parquet": (parquet, lambda: pl.read_parquet(parquet)),
        "CSV": (csv, lambda: pl.read_csv(csv)),
        "SQLite": (ft.sql(f"sqlite:///{database}", "SELECT * FROM t"), queried),
    }
    for name, array in arrays.items():
        yield name, (array, y), lambda array=array: (array, y)
    for name, (source, load) in tables.items():
        yield name, (source, "y"), lambda load=load: ((table := load())[names], table["y"])


def rivals():
    """By column of the table: our estimator, scikit-learn's, and whether to time prediction."""
    scaled = partial(pipeline.make_pipeline, preprocessing.StandardScaler())
    omp = linear_model.OrthogonalMatchingPursuitCV(max_iter=12)
    return {
        "Ridge": (ft.Ridge(), linear_model.Ridge(), True),
        "Polynomial": (
            ft.PolynomialRegressor(2),
            pipeline.make_pipeline(preprocessing.PolynomialFeatures(2), scaled(omp)),
            True,
        ),
        "Lasso path": (ft.SparseGroupLassoCV(alphas=50), linear_model.LassoCV(alphas=50), False),
        "Graph": (ft.GraphicalLasso(0.1), scaled(covariance.GraphicalLasso(0.1)), False),
    }


def ratio(theirs, ours):
    slow, fast = (best_of(call, patience=0.5)[0] for call in (theirs, ours))
    return slow / fast


def figure(value):
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"


def agree(ours, theirs, X, y):
    """Whether our fit is as good: the same graph, or a test error at most a tenth higher."""
    if hasattr(ours, "precision_"):
        return np.mean(np.sign(ours.precision_) != np.sign(theirs[-1].precision_)) < 0.05
    X = pd.DataFrame(X, columns=NAMES) if hasattr(theirs, "feature_names_in_") else X
    own, other = (np.std(model.predict(X) - y) for model in (ours, theirs))
    return own <= 1.1 * other


def ratios(given, load, test):
    """By column of the table, the ratio as text. A star marks a fit that isn't as good."""
    for name, (ours, theirs, predicts) in rivals().items():
        fit = partial(ours.fit, *given)
        if name == "Graph":
            fit = partial(ours.fit, given[0], inputs=NAMES if isinstance(given[1], str) else None)
        fit()  # compiles
        speed = ratio(lambda: theirs.fit(*load()), fit)  # noqa: B023
        yield f"{name} fit", figure(speed) + "*" * (not agree(ours, theirs, *test))
        if predicts:
            predict = partial(ours.predict, given[0])
            speed = ratio(lambda: theirs.predict(load()[0]), predict)  # noqa: B023
            yield f"{name} predict", figure(speed)


def problem(n_rows):
    """Rows spread over a long record of a simulated plant, and the whole record to test on."""
    rng = np.random.default_rng(7)
    X = laws.sensors(rng, "plant", max(n_rows, 70_000), len(NAMES))
    y = laws.planted_law(rng, X, 2, 5)[1]
    step = len(y) // n_rows
    return (X[::step].copy(), y[::step].copy()), (X, y)


def bent(n_rows):
    """Simulated sensors, of which one acts past a threshold and one saturates."""
    rng = np.random.default_rng(7)
    X = rng.uniform(0, 3, (n_rows, 8))
    clean = 2 * np.maximum(X[:, 0] - 1.2, 0) * X[:, 1] + 3 * np.exp(-2 * X[:, 2]) + X[:, 3]
    return X, clean + NOISE * rng.normal(size=n_rows)


def lagging(n_rows):
    """A simulated plant that follows two of its three inputs slowly, one after a dead time."""
    rng = np.random.default_rng(7)
    X = laws.drift(rng, (n_rows, 3), 0.8)
    clean = lfilter([0, 0, 0, 0.4], [1, -0.8], X[:, 0]) + lfilter([0.2], [1, -0.8], X[:, 1] ** 2)
    return X, clean + NOISE * rng.normal(size=n_rows)


def outputs(model, data, y):
    """A lagged model is run free from the first targets."""
    return model.simulate(data, y[:50]) if hasattr(model, "simulate") else model.predict(data)


def searches(sizes):
    """The searches that scikit-learn has no counterpart of, in seconds."""
    found = defaultdict(lambda: defaultdict(list))
    for (label, make), n_rows in product([("Formula", bent), ("Narx", lagging)], sizes):
        (X, y), model = make(n_rows), getattr(ft, f"{label}Regressor")()
        model.fit(X[:100], y[:100])  # compiles
        with tempfile.TemporaryDirectory() as folder:
            for name, given, _ in interfaces(X, y, Path(folder)):
                if name in SEARCHED_THROUGH:
                    took = best_of(partial(model.fit, *given), 2, patience=0.5)[0]
                    used, predicted = best_of(partial(outputs, model, given[0], y), patience=0.2)
                    poor = np.nanstd(predicted - y) > 1.5 * NOISE
                    found[name][f"{label} fit"].append(f"{took:.2g}" + "*" * bool(poor))
                    found[name][f"{label} predict"].append(f"{used:.2g}")
        setup = f"from interfaces import *\nX, y = {make.__name__}({n_rows})\nft.{label}Regressor"
        cold = found["C array, the first call"]
        cold[f"{label} fit"].append(f"{first_call(setup, f'ft.{label}Regressor().fit(X, y)'):.2g}")
        cold[f"{label} predict"] = [""]
    table("The searches through every interface", "Seconds", found)
    remark(
        "`FormulaRegressor` on 8 simulated sensors with shapes, and `NarxRegressor` on 3, with no "
        "settings, at the same sizes. A lagged model predicts by running free. A star marks a fit "
        "whose error is over 1.5 times the noise."
    )


def main(sizes=SIZES):
    warnings.simplefilter("ignore")
    found = defaultdict(lambda: defaultdict(list))
    for n_rows in sizes:
        train, test = problem(n_rows)
        with tempfile.TemporaryDirectory() as folder:
            for name, given, load in interfaces(*train, Path(folder)):
                for column, text in ratios(given, load, test):
                    found[name][column].append(text)
    table("Every interface", "Input", found)
    remark(
        "scikit-learn's time over ours, so above 1 we are faster, at "
        f"{' / '.join(f'{n_rows:,}' for n_rows in sizes)} rows of 14 simulated sensors. Its side "
        "reads files with Polars and SQL with pandas. The polynomial is of degree 2, against "
        "`PolynomialFeatures`, scaling and `OrthogonalMatchingPursuitCV`. The lasso path is "
        "cross-validated over 50 alphas, against `LassoCV`. The graph is `GraphicalLasso` at alpha "
        "0.1 on both sides. A star marks a fit of ours whose error on the whole record is "
        "over 1.1 times the peer's, or a graph that differs from it in over 5% of its entries."
    )
    searches(sizes)
