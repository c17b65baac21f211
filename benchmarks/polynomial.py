"""The polynomial search: speed against orthogonal matching pursuit, and exact recovery."""

import warnings
from functools import partial

import laws
import numpy as np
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
from sklearn.linear_model import OrthogonalMatchingPursuit
from sklearn.preprocessing import PolynomialFeatures

import fewterms as ft


def planted(kind, n_sensors, degree, seed=0, n_rows=100_000, offset=None):
    rng = np.random.default_rng(seed)
    X = laws.sensors(rng, kind, n_rows, n_sensors, offset)
    return X, *laws.planted_law(rng, X, degree)


def candidates(X, degree):
    """The matrix that every peer needs, with columns of one length."""
    matrix = PolynomialFeatures(degree, include_bias=False, order="F").fit_transform(X)
    matrix /= np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    return matrix


def peers(X, y, degree, others):
    """Seconds by peer, each told the number of terms."""
    omp = OrthogonalMatchingPursuit(n_nonzero_coefs=8, precompute=False)
    fits = {"OMP": omp.fit}
    if others and installed("abess"):
        import abess

        fits["abess"] = abess.LinearRegression(support_size=8).fit
    if others and installed("fastcan"):
        import fastcan

        fits["fastcan"] = fastcan.FastCan(8, verbose=0).fit
    if others and installed("pysindy"):
        import pysindy

        fits["PySINDy"] = pysindy.STLSQ(threshold=10).fit
    return {
        name: best_of(lambda fit=fit: fit(candidates(X, degree), y), patience=30)[0]
        for name, fit in fits.items()
    }


def speed(others=True):
    for n_sensors, degree, n_peer_rows, target in [(20, 3, 100_000, 50), (50, 4, 1000, 20)]:
        times = []
        for kind in laws.KINDS:
            times.append([])
            for seed in range(5):
                X, _, y, _ = planted(kind, n_sensors, degree, seed)
                times[-1].append(best_of(partial(ft.PolynomialRegressor(degree).fit, X, y))[0])
        theirs = peers(X[:n_peer_rows], y[:n_peer_rows], degree, others and n_sensors == 20)
        setup = f"from polynomial import *\nX, _, y, _ = planted('plant', {n_sensors}, {degree})"
        first = first_call(
            f"{setup}\nft.PolynomialRegressor", f"ft.PolynomialRegressor({degree}).fit(X, y)"
        )
        for kind, ours in zip(laws.KINDS, times, strict=True):
            work = f"{n_sensors} *{kind}* sensors, degree {degree}"
            work += f"; peer on {n_peer_rows:,} rows" * (n_peer_rows < len(X))
            work += f"; the median of 5 laws, the slowest {seconds(max(ours))}"
            race(work, np.median(ours), theirs, target, first if kind == "plant" else None)


def seventy_million():
    code = """
import laws, numpy as np, fewterms as ft
from harness import best_of
from fewterms.solvers.monomials.scan import Scanner
rng = np.random.default_rng(0)
X = laws.sensors(rng, "gauss", 100_000, 200)
terms, y, _ = laws.planted_law(rng, X, 4)
model = ft.plars(X, y, deg=4)
scanner = Scanner(np.ascontiguousarray(X[:1024].T, np.float32), np.ones(1024), 4)
scan = 4 * 1024 * model["nfeat"] / best_of(lambda: scanner.best(y[:1024], 32), 2)[0]
square = np.ones((3000, 3000), np.float32)
gemm = 2 * 3000**3 / best_of(lambda: square @ square)[0]
print(int(laws.terms_of(model["powers"]) == terms), model["cpu"], scan / gemm)
"""
    output, _, megabytes = in_new_process(code)
    exact, took, rate = map(float, output.split())
    ours = f"{'exact' if exact else 'not exact'} in {seconds(took)}, "
    ours += f"{megabytes:.0f} MB, {rate:.0%} of the GEMM rate"
    met = exact and megabytes < 1000 and rate >= 0.5
    row(
        "200 sensors, degree 4 (70 million candidates)", ours, "none", "exact; 1 GB; 50%", bool(met)
    )


def share_row(work, outcomes, target):
    ours = f"{sum(outcomes)} of {len(outcomes)}"
    row(work, ours, "", f"{target:.0%}", np.mean(outcomes) >= target)


def recovery():
    for n_sensors, degree, n_laws in [(20, 3, 60), (50, 4, 20)]:
        cases = (planted("plant", n_sensors, degree, seed) for seed in range(1000, 1000 + n_laws))
        found = [
            laws.terms_of(ft.PolynomialRegressor(degree).fit(X, y).powers_) == t
            for X, t, y, _ in cases
        ]
        share_row(f"Exact recovery, {n_sensors} *plant* sensors, degree {degree}", found, 0.95)
    rng, found = np.random.default_rng(1000), []
    for n_sensors, degree in [(5, 10), (8, 8), (10, 7), (20, 5), (50, 4)] * 20:
        X = rng.uniform(rng.choice([0, -1]), 1, (20_000, n_sensors))
        terms, y = laws.unit_law(rng, X, degree, rng.integers(3, 31))
        found.append(laws.terms_of(ft.plars(X, y, deg=degree)["powers"]) == terms)
    share_row("Exact recovery, the plars benchmark", found, 0.98)
    X = rng.uniform(size=(100_000, 9))
    card = ft.plars(X, X[:, 0] ** 2 - 30 * X[:, 1] * X[:, 3] ** 3 + 4 * X[:, 5] ** 5 - 1, deg=7)[
        "card"
    ]
    row(
        "`x0^2 - 30 x1 x3^3 + 4 x5^5 - 1`, degree 7",
        f"{card} terms",
        "11 as published",
        "4",
        card == 4,
    )


def hard_data():
    rng, constants = np.random.default_rng(1000), []
    for n_rows in [3000, 100_000] * 3:
        X, white = laws.sensors(rng, "plant", n_rows, 20), rng.normal(size=n_rows)
        targets = (white, laws.drift(rng, (n_rows,)), white.cumsum())
        constants += [not len(ft.PolynomialRegressor().fit(X, y).coef_) for y in targets]
    share_row("Noise, white or drifting, gives the constant", constants, 1)
    for offset in (100, 10_000):
        ratios = []
        for seed in range(6):
            X, _, y, clean = planted("plant", 20, 3, seed, 120_000, offset)
            if seed % 2:  # a law of the deviations, which raw monomials reach only by cancelling
                _, y, clean = laws.planted_law(rng, X - X.mean(axis=0), 3)
            model = ft.PolynomialRegressor().fit(X[:100_000], y[:100_000])
            ratios.append(rmse(model.predict(X[100_000:]), y[100_000:]) / rmse(clean, y))
        work = f"Offsets of {offset:,} deviations: test error over noise, worst of 6"
        row(work, f"{max(ratios):.3f}", "", "1.1", max(ratios) <= 1.1)


def rmse(a, b):
    return np.sqrt(np.mean(np.square(a - b)))


def gas_turbine():
    rows = np.loadtxt(DATA / "tables/gas_turbine.csv", delimiter=",", skiprows=1)
    for n_terms, target in [(15, 6.0), (60, 5.3)]:
        ours, theirs = [], []
        for seed in range(5):
            train, test = np.split(np.random.default_rng(seed).permutation(rows), [22_000])
            model = ft.PolynomialRegressor(max_terms=n_terms).fit(train[:, :9], train[:, 10])
            ours.append(rmse(model.predict(test[:, :9]), test[:, 10]))
            both = np.vstack([train, test])[:, :9]
            matrix = candidates((both - both.mean(axis=0)) / both.std(axis=0), 3)
            omp = OrthogonalMatchingPursuit(n_nonzero_coefs=n_terms).fit(
                matrix[:22_000], train[:, 10]
            )
            theirs.append(rmse(omp.predict(matrix[22_000:]), test[:, 10]))
        figure = f"{np.mean(ours):.2f} ({min(ours):.2f} to {max(ours):.2f})"
        work = f"Gas turbine NOx, {n_terms} terms: RMSE over 5 shuffles"
        row(work, figure, f"OMP {np.mean(theirs):.2f}", target, np.mean(ours) <= target)


def main():
    warnings.simplefilter("ignore")
    heading("Polynomial search")
    speed()
    seventy_million()
    recovery()
    hard_data()
    if has_data():
        gas_turbine()
