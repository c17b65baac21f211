"""Ridge and polynomials through every interface, on shapes that the other benchmarks don't use."""

import sqlite3
import tempfile
import warnings
from contextlib import closing
from pathlib import Path

import laws
import numpy as np
import pandas as pd
import polars as pl
from harness import best_of
from sklearn import linear_model, pipeline, preprocessing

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


def ratios(given, load, runs):
    omp = linear_model.OrthogonalMatchingPursuit(n_nonzero_coefs=5)
    expanded = pipeline.make_pipeline(preprocessing.PolynomialFeatures(2), omp)
    for ours, theirs in [(ft.Ridge(), linear_model.Ridge()), (ft.PolynomialRegressor(2), expanded)]:
        fits = (lambda: theirs.fit(*load()), lambda: ours.fit(*given))  # noqa: B023
        predictions = (lambda: theirs.predict(load()[0]), lambda: ours.predict(given[0]))  # noqa: B023
        for calls in (fits, predictions):
            slow, fast = (best_of(call, runs, patience=2)[0] for call in calls)
            yield slow / fast


def main():
    warnings.simplefilter("ignore")
    rng, found = np.random.default_rng(7), {}
    for n_rows in SIZES:
        X = laws.sensors(rng, "plant", max(n_rows, 70_000), len(NAMES))
        y = laws.planted_law(rng, X, 2, 5)[1]
        step = len(y) // n_rows
        with tempfile.TemporaryDirectory() as folder:
            for name, given, load in interfaces(X[::step].copy(), y[::step].copy(), Path(folder)):
                found.setdefault(name, []).append(
                    list(ratios(given, load, 30 if n_rows < 1000 else 4))
                )
    print("\n### Every interface\n")
    print("| Input | Ridge fit | Ridge predict | Polynomial fit | Polynomial predict |")
    print("|---|---|---|---|---|")
    for name, by_size in found.items():
        cells = (
            " / ".join(f"{ratio:.1f}" for ratio in column) for column in zip(*by_size, strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")
