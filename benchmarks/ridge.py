"""Ridge: in memory, cross-validated, from Parquet, and on certified data."""

import tempfile
import warnings
from pathlib import Path

import nist
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from harness import (
    DATA,
    best_of,
    first_call,
    has_data,
    heading,
    in_new_process,
    installed,
    race,
    row,
    seconds,
)
from sklearn import linear_model

import fewterms as ft

NAMES = [f"x{i}" for i in range(20)]


def problem(n_rows, n_columns, offset=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(offset, 1, (n_rows, n_columns))
    return X, X @ rng.normal(size=n_columns) + rng.normal(size=n_rows), rng.uniform(0.5, 2, n_rows)


def cholesky():
    return linear_model.Ridge(solver="cholesky")


def tall():
    for offset, weighted in [(0, False), (0, True), (100, False)]:
        X, y, weights = problem(2_000_000, 50, offset)
        data = (X, y, weights if weighted else None)
        peers = {"scikit-learn": best_of(lambda: cholesky().fit(*data))[0]}  # noqa: B023
        first = None
        if not (offset or weighted):
            if installed("glum"):
                import glum

                model = glum.GeneralizedLinearRegressor(alpha=1 / len(y), l1_ratio=0)
                peers["glum"] = best_of(lambda: model.fit(X, y))[0]  # noqa: B023
            setup = "from ridge import *\nX, y, _ = problem(2_000_000, 50)\nft.Ridge"
            first = first_call(setup, "ft.Ridge().fit(X, y)")
        work = "2,000,000 x 50" + ", weighted" * weighted + ", sensors far from zero" * bool(offset)
        race(work, best_of(lambda: ft.Ridge().fit(*data))[0], peers, 4, first)  # noqa: B023
    alphas = np.geomspace(1e-3, 1e3, 30)
    theirs = best_of(lambda: linear_model.RidgeCV(alphas).fit(X, y))[0]
    race(
        "30 alphas cross-validated, 2,000,000 x 50",
        best_of(lambda: ft.RidgeCV(alphas).fit(X, y))[0],
        {"`RidgeCV`": theirs},
        50,
    )


def wide_and_small():
    X, y, _ = problem(50_000, 1000)
    ours, limit = (
        best_of(lambda: ft.Ridge(solver="cholesky").fit(X, y))[0],
        best_of(lambda: X.T @ X)[0],
    )
    theirs = best_of(lambda: cholesky().fit(X, y))[0]
    peers = f"`X.T @ X` {seconds(limit)}; scikit-learn {seconds(theirs)}"
    row(
        "50,000 x 1,000",
        f"{seconds(ours)}, {ours / limit:.2f}x the limit",
        peers,
        "1.3x the limit",
        ours <= 1.3 * limit,
    )
    X, y, _ = problem(1000, 10)
    table = dict(zip(NAMES, X.T.copy(), strict=False)) | {"y": y}
    frame, theirs = (
        pd.DataFrame(table),
        {"scikit-learn": best_of(lambda: cholesky().fit(X, y), 300)[0]},
    )
    race(
        "1,000 x 10, `ft.ridge` on a dict",
        best_of(lambda: ft.ridge(table, "y", NAMES[:10]), 300)[0],
        theirs,
        2,
    )
    race("1,000 x 10, `ft.Ridge`", best_of(lambda: ft.Ridge().fit(X, y), 300)[0], theirs, 1)
    theirs = {
        "scikit-learn": best_of(lambda: cholesky().fit(frame[NAMES[:10]], frame["y"]), 300)[0]
    }
    race(
        "1,000 x 10, `ft.ridge` on pandas",
        best_of(lambda: ft.ridge(frame, "y", NAMES[:10]), 300)[0],
        theirs,
        2,
    )


def write_parquet(path, n_rows):
    """A simulated table of 20 inputs and y, as pyarrow writes it by default."""
    X, y, _ = problem(min(n_rows, 2**20), 20)
    table = pa.table(dict(zip(NAMES, X.T, strict=True)) | {"y": y})
    with pq.ParquetWriter(path, table.schema) as writer:
        for start in range(0, n_rows, len(y)):
            writer.write_table(table[: n_rows - start])


def from_parquet(sizes=(10_000_000, 100_000_000)):
    def with_polars():
        import polars

        frame = polars.read_parquet(path)
        cholesky().fit(frame.select(NAMES).to_numpy(), frame["y"].to_numpy())

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "plant.parquet"
        write_parquet(path, sizes[0])
        peers = (
            {"Polars, then scikit-learn": best_of(with_polars)[0]} if installed("polars") else {}
        )
        race(
            f"Parquet, {sizes[0]:,} x 20", best_of(lambda: ft.ridge(path, "y", NAMES))[0], peers, 2
        )
        for n_rows in sizes:
            copies = [str(path)] * (n_rows // sizes[0])
            _, took, peak = in_new_process(
                f"import fewterms as ft\nft.ridge({copies}, 'y', {NAMES})"
            )
            work = f"Parquet, {n_rows:,} x 20, a whole process"
            row(work, f"{peak:.0f} MB, {seconds(took)}", "", "600 MB", peak < 600)


def certified():
    digits = {}
    for name in nist.SETS:
        X, y, coefs, _, intercept = nist.certified(DATA, name)
        models = (
            ft.Ridge(0, fit_intercept=intercept),
            linear_model.Ridge(0, fit_intercept=intercept),
        )
        digits[name] = [nist.correct_digits(model.fit(X, y), coefs) for model in models]
    filip = digits.pop("Filip")
    for work, (ours, theirs), target in [
        ("the worst of ten sets", np.min(list(digits.values()), axis=0), 12),
        ("Filip", filip, 7),
    ]:
        row(
            f"NIST StRD, correct digits: {work}",
            f"{ours:.1f}",
            f"scikit-learn {theirs:.1f}",
            target,
            ours >= target,
        )


def main():
    warnings.simplefilter("ignore")
    heading("Ridge")
    tall()
    wide_and_small()
    from_parquet()
    if has_data():
        certified()
