"""Real tables: test errors on random and on later rows, beside MARS, LightGBM and a linear fit."""

import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import DATA, best_of, has_data, heading, installed, race, row, table

import fewterms as ft

SHUFFLED = ["airfoil", "concrete", "tower", "flow_stress", "friction", "battery"]
SHUFFLED += ["pipe_friction", "heating_load", "yacht", "nox", "co"]
LOGS = ["wind", "chiller", "steel", "building"]
SEEDS = range(3)
OTHER_STATES = range(10, 16)

EARTH = """
suppressMessages(library(earth))
train <- as.matrix(read.csv("train.csv", header = FALSE))
test <- as.matrix(read.csv("test.csv", header = FALSE))
y <- ncol(train)
fit <- function() earth(train[, -y], train[, y], degree = 3, nk = 61, thresh = 1e-5)
times <- c()
for (run in 1:{runs}) times <- c(times, system.time(model <- fit())[["elapsed"]])
cat(min(times), length(model$selected.terms) - 1, format(predict(model, test), digits = 17))
"""


def load(name):
    """A table whose target is `y`."""
    if name in ("nox", "co"):
        turbine = pd.read_csv(DATA / "tables/gas_turbine.csv").iloc[::3]
        return turbine.iloc[:, :9].assign(y=turbine.iloc[:, 10 if name == "nox" else 9])
    return pd.read_csv(DATA / f"tables/{name}.csv.gz").drop(columns="time", errors="ignore")


def split(n_rows, seed):
    """The rows to train and test on: a random quarter or, without a seed, the last 30% to test."""
    if seed is None:
        return np.split(np.arange(n_rows), [int(0.7 * n_rows)])
    train, test = np.split(np.random.default_rng(seed).permutation(n_rows), [3 * n_rows // 4])
    return np.sort(train), test


def with_dummies(frame):
    return pd.get_dummies(frame.drop(columns="y"), drop_first=True).to_numpy(float)


# Each method takes the table, the two sets of rows and the number of timed runs. It gives its
# predictions, its seconds and its number of terms.


def ours(frame, train, test, runs, random_state=None):
    rows = frame.iloc[train]
    taken, model = best_of(
        lambda: ft.FormulaRegressor(random_state=random_state).fit(rows, "y"), runs
    )
    return model.predict(frame.iloc[test]), taken, len(model.terms_)


def linear(frame, train, test, runs):
    X = np.column_stack([np.ones(len(frame)), with_dummies(frame)])
    coefs = np.linalg.lstsq(X[train], frame.y.iloc[train], rcond=1e-10)[0]
    return X[test] @ coefs, np.nan, X.shape[1] - 1


def mars(frame, train, test, runs):
    X = with_dummies(frame)
    with tempfile.TemporaryDirectory() as folder:
        rows = np.column_stack([X[train], frame.y.iloc[train]])
        np.savetxt(Path(folder, "train.csv"), rows, delimiter=",")
        np.savetxt(Path(folder, "test.csv"), X[test], delimiter=",")
        command = ["Rscript", "-e", EARTH.format(runs=runs).strip().replace("\n", "; ")]
        run = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    taken, n_terms, *predicted = map(float, run.stdout.split())
    return np.array(predicted), taken, n_terms


def boosted(frame, train, test, runs):
    import lightgbm

    X = with_dummies(frame)
    settings = {"learning_rate": 0.05, "min_data_in_leaf": 5, "verbose": -1}
    model = lightgbm.train(settings, lightgbm.Dataset(X[train], frame.y.to_numpy()[train]), 400)
    return model.predict(X[test]), np.nan, np.nan


def has_earth():
    command = ["Rscript", "-e", "library(earth)"]
    found = shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode
    if not found:
        print("skipped: R's earth isn't installed (Debian's r-cran-earth)", file=sys.stderr)
    return found


def measured(method, frame, seed):
    """The test RMSE, the seconds and the number of terms. Only the first seed's time is used."""
    train, test = split(len(frame), seed)
    predicted, taken, n_terms = method(frame, train, test, 2 if seed == 0 else 1)
    return np.sqrt(np.mean(np.square(predicted - frame.y.to_numpy()[test]))), taken, n_terms


def other_states(frames, mars_errors, linear_later):
    """How far the figures move with the search's own seed."""
    shares, worst = [], []
    for state in OTHER_STATES:
        method = partial(ours, random_state=state)
        errors = [[measured(method, frames[name], seed)[0] for seed in SEEDS] for name in SHUFFLED]
        shares.append(np.exp(np.log(np.mean(errors, axis=1) / mars_errors).mean()))
        later = [measured(method, frame, None)[0] for frame in frames.values()]
        worst.append((later / linear_later).max())
    for work, values in ("random rows", shares), ("worst later error", worst):
        spread = f"{np.mean(values):.3f} ({min(values):.2f} to {max(values):.2f})"
        row(f"With {len(values)} other values of `random_state`: {work}", spread)


def main():
    if not has_data():
        return
    warnings.simplefilter("ignore", ft.DataWarning)
    methods = {"fewterms": ours, "Linear": linear}
    methods |= {"MARS": mars} if has_earth() else {}
    methods |= {"LightGBM": boosted} if installed("lightgbm") else {}
    frames = {name: load(name) for name in SHUFFLED + LOGS}
    # By method: (table, seed, figure) for random rows, and the error by table for later ones.
    random, later = {}, {}
    for label, method in methods.items():
        random[label] = np.array(
            [[measured(method, frames[name], seed) for seed in SEEDS] for name in SHUFFLED]
        )
        later[label] = np.array([measured(method, frame, None)[0] for frame in frames.values()])
    errors = {label: figures[:, :, 0].mean(axis=1) for label, figures in random.items()}
    cells = {
        name: {
            label: [
                f"{errors[label][i]:.3g}" if name in SHUFFLED else "-",
                f"{later[label][i]:.3g}",
            ]
            for label in methods
        }
        for i, name in enumerate(frames)
    }
    table("Real tables: test RMSE on random / later rows", "Table", cells)
    heading("Real tables")
    if "MARS" in methods:
        for work, by_method in (("Random", errors), ("Later", later)):
            shares = {
                label: np.exp(np.log(own / by_method["MARS"]).mean())
                for label, own in by_method.items()
            }
            share = shares.pop("fewterms")
            peers = "; ".join(f"{label} {value:.2f}" for label, value in shares.items())
            work += " rows, as a share of MARS's error"
            row(work, f"{share:.3f}", peers)
    n_terms = {label: figures[:, :, 2].mean() for label, figures in random.items()}
    peers = f"MARS {n_terms['MARS']:.0f}" if "MARS" in methods else ""
    row("Terms, on average", f"{n_terms['fewterms']:.1f}", peers)
    worst = max((each["fewterms"] / each["Linear"]).max() for each in (errors, later))
    row("Worst error, as a share of the linear fit's", f"{worst:.2f}")
    if "MARS" in methods:
        other_states(frames, errors["MARS"], later["Linear"])
    taken = {label: figures[:, 0, 1].sum() for label, figures in random.items()}
    earth = {"earth": taken["MARS"]} if "MARS" in methods else {}
    race("All fits to random rows, one seed", taken["fewterms"], earth)
