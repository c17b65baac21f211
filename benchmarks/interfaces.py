"""The tabular fits through every interface, on shapes that the other benchmarks don't use."""

import sqlite3
import tempfile
import warnings
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

import laws
import numpy as np
import pandas as pd
import polars as pl
from harness import best_of, table
from sklearn import covariance, linear_model, pipeline, preprocessing

import fewterms as ft

SIZES = (100, 70_000, 700_000)
NAMES = [f"sensor{i}" for i in range(14)]


def interfaces(X, y, folder):
    """By name: what fewterms is given, and how a user gets X and y for scikit-learn."""
    frame = pd.DataFrame(X, columns=NAMES).assign(y=y)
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
        yield name, (source, "y"), lambda load=load: ((table := load())[NAMES], table["y"])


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
    slow, fast = (best_of(call, patience=2)[0] for call in (theirs, ours))
    return slow / fast


def ratios(given, load):
    for name, (ours, theirs, predicts) in rivals().items():
        fit = partial(ours.fit, *given)
        if name == "Graph":
            fit = partial(ours.fit, given[0], inputs=NAMES if isinstance(given[1], str) else None)
        fit()  # compiles
        yield f"{name} fit", ratio(lambda: theirs.fit(*load()), fit)  # noqa: B023
        if predicts:
            predict = partial(ours.predict, given[0])
            yield f"{name} predict", ratio(lambda: theirs.predict(load()[0]), predict)  # noqa: B023


def problem(n_rows):
    """Rows spread over a long record of a simulated plant."""
    rng = np.random.default_rng(7)
    X = laws.sensors(rng, "plant", max(n_rows, 70_000), len(NAMES))
    y = laws.planted_law(rng, X, 2, 5)[1]
    step = len(y) // n_rows
    return X[::step].copy(), y[::step].copy()


def main():
    warnings.simplefilter("ignore")
    found = defaultdict(lambda: defaultdict(list))
    for n_rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name, given, load in interfaces(*problem(n_rows), Path(folder)):
                for column, value in ratios(given, load):
                    found[name][column].append(f"{value:.1f}" if value < 10 else f"{value:.0f}")
    table("Every interface", "Input", found)
