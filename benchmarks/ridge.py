"""Ridge: in memory, cross-validated, from Parquet, and on certified data."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import nist
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import tables
from harness import (
    DATA,
    best_of,
    first_call,
    has_data,
    heading,
    in_new_process,
    installed,
    race,
    remark,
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


def cholesky(**settings):
    return linear_model.Ridge(solver="cholesky", **settings)


def checked_race(work, ours, peers, first=None, within=1e-6):
    """Time functions that return coefficients. Every peer's must be ``within`` this of ours."""
    took, coefs = best_of(ours)
    times = {}
    for name, peer in peers.items():
        times[name], theirs = best_of(peer)
        np.testing.assert_allclose(theirs, coefs, rtol=0, atol=within, err_msg=f"{work}: {name}")
    race(work, took, times, first)


def against_cholesky(work, *data, others=(), first=None, within=1e-6, **settings):
    peers = {"scikit-learn": lambda: cholesky(**settings).fit(*data).coef_, **dict(others)}
    checked_race(work, lambda: ft.Ridge(**settings).fit(*data).coef_, peers, first, within)


def tall(n_rows=2_000_000):
    X, y, weights = problem(n_rows, 50)
    work, others = f"{n_rows:,} x 50", {}
    if installed("glum"):
        import glum

        model = glum.GeneralizedLinearRegressor(alpha=1 / len(y), l1_ratio=0)
        others["glum"] = lambda: model.fit(X, y).coef_
    setup = f"from ridge import *\nX, y, _ = problem({n_rows}, 50)\nft.Ridge"
    against_cholesky(work, X, y, others=others, first=first_call(setup, "ft.Ridge().fit(X, y)"))
    against_cholesky(f"{work}, weighted", X, y, weights)
    against_cholesky(f"{work}, no noise and no intercept", X, X.sum(axis=1))
    X += 100
    against_cholesky(f"{work}, sensors far from zero", X, y)
    alphas = np.geomspace(1e-3, 1e3, 30)
    # The two may choose different alphas. Any of these moves a coefficient by less than this.
    checked_race(
        f"30 alphas cross-validated, {work}",
        lambda: ft.RidgeCV(alphas).fit(X, y).coef_,
        {"`RidgeCV`": lambda: linear_model.RidgeCV(alphas).fit(X, y).coef_},
        within=5 * alphas[-1] / n_rows,
    )


def other_shapes(n_values=4 * 10**7):
    for n_columns in (8, 21, 100):
        X, y, _ = problem(n_values // n_columns, n_columns, offset=3)
        work = f"{len(X):,} x {n_columns}"
        against_cholesky(work, X, y)
        against_cholesky(f"{work}, pandas", pd.DataFrame(X).add_prefix("x"), y)


def real_tables(n_rows=300_000):
    """Correlated sensors, collinear columns of a few values each, a plant's log, and two inputs."""
    for name in ("tower", "heating_load", "chiller", "wind"):
        frame = tables.load(name)
        frame = frame.iloc[np.arange(n_rows) % len(frame)].reset_index(drop=True)
        y = frame.pop("y").to_numpy()
        work = f"`{name}` repeated to {n_rows:,} x {frame.shape[1]}"
        # Neither side refines these, and collinearity leaves the smallest coefficients five digits.
        against_cholesky(work, np.ascontiguousarray(frame, dtype=float), y, within=1e-4)
        against_cholesky(f"{work}, pandas", frame, y, within=1e-4)


def wide(n_rows=50_000):
    X, y, _ = problem(n_rows, 1000)
    against_cholesky(f"{n_rows:,} x 1,000", X, y)
    row("The same: `X.T @ X` alone, which is the limit", "", seconds(best_of(lambda: X.T @ X)[0]))


def small():
    X, y, _ = problem(1000, 10)
    names = NAMES[:10]
    table = dict(zip(names, X.T.copy(), strict=True)) | {"y": y}
    frame = pd.DataFrame(table)
    against_cholesky("1,000 x 10, `ft.Ridge`", X, y)
    checked_race(
        "1,000 x 10, `ft.ridge` on a dict; the peer gets arrays",
        lambda: ft.ridge(table, "y", names)["coefficients"],
        {"scikit-learn": lambda: cholesky().fit(X, y).coef_},
    )
    checked_race(
        "1,000 x 10, `ft.ridge` on pandas",
        lambda: ft.ridge(frame, "y", names)["coefficients"],
        {"scikit-learn": lambda: cholesky().fit(frame[names], frame["y"]).coef_},
    )


def write_parquet(path, n_rows):
    """A simulated table of 20 inputs and y, as pyarrow writes it by default."""
    X, y, _ = problem(min(n_rows, 2**20), 20)
    table = pa.table(dict(zip(NAMES, X.T, strict=True)) | {"y": y})
    with pq.ParquetWriter(path, table.schema) as writer:
        for start in range(0, n_rows, len(y)):
            writer.write_table(table[: n_rows - start])


def parquet_files(folder, n_rows):
    """By writer, the path of one simulated table, compressed with snappy."""
    import duckdb
    import polars

    write_parquet(first := folder / "pyarrow.parquet", n_rows)
    yield "pyarrow", first
    frame = polars.read_parquet(first)
    frame.write_parquet(path := folder / "other.parquet", compression="snappy")
    yield "Polars", path
    times = np.datetime64("2024-01-01", "ms") + 1000 * np.arange(n_rows)
    frame.with_columns(time=times).write_parquet(path, compression="snappy")
    yield "Polars, with a clock", path
    duckdb.read_parquet(str(first)).write_parquet(str(path))
    yield "DuckDB", path
    (parts := folder / "parts").mkdir()
    for i, part in enumerate(frame.iter_slices(n_rows // 16)):
        pq.write_table(part.to_arrow(), parts / f"part-{i:05}.snappy.parquet")
    yield "16 parts, as Spark's", parts


def with_polars(path):
    import polars

    frame = polars.read_parquet(path, columns=[*NAMES, "y"])
    return cholesky().fit(frame.select(NAMES).to_numpy(), frame["y"].to_numpy()).coef_


def from_parquet(n_rows=5_000_000):
    if not (installed("polars") and installed("duckdb")):
        return
    with tempfile.TemporaryDirectory() as folder:
        for writer, path in parquet_files(Path(folder), n_rows):
            checked_race(
                f"Parquet, {n_rows:,} x 20, written by {writer}",
                lambda path=path: ft.ridge(path, "y", NAMES)["coefficients"],
                {"Polars, then scikit-learn": partial(with_polars, path)},
            )
        for n_copies in (2, 20):
            copies = [f"{folder}/pyarrow.parquet"] * n_copies
            code = f"import fewterms as ft\nft.ridge({copies}, 'y', {NAMES})"
            _, took, peak = in_new_process(code)
            work = f"Parquet, {n_copies * n_rows:,} x 20, a whole process"
            row(work, f"{peak:.0f} MB, {seconds(took)}")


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
    worst = np.min(list(digits.values()), axis=0)
    for work, (ours, theirs) in [("the worst of ten sets", worst), ("Filip", filip)]:
        row(f"NIST StRD, correct digits: {work}", f"{ours:.1f}", f"scikit-learn {theirs:.1f}")


def main(shrink=1):
    """Print the rows. ``shrink`` divides the sizes, to try the script out."""
    warnings.simplefilter("ignore")
    heading("Ridge")
    tall(2_000_000 // shrink)
    other_shapes(4 * 10**7 // shrink)
    wide(50_000 // shrink)
    small()
    from_parquet(5_000_000 // shrink)
    if has_data():
        real_tables(300_000 // shrink)
        certified()
    remark(
        "The data is simulated, but for the named tables and NIST's. scikit-learn uses its "
        "Cholesky solver, and every peer's coefficients are checked against ours. The two "
        "`RidgeCV` differ in kind: scikit-learn's leaves one row out, which is its fastest mode, "
        "and ours holds out five stretches. Our standard errors and bands are worked out when "
        "first read, so they aren't in these times; the peers give none."
    )
