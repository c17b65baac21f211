"""The NIST StRD linear regression sets, with their certified values."""

import re

import numpy as np

SETS = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Filip",
    "Longley",
    *(f"Wampler{i}" for i in range(1, 6)),
]


def certified(folder, name):
    """X, y, the certified estimates and their deviations, and whether the first is an intercept."""
    lines = (folder / "nist" / f"{name}.dat").read_text().splitlines()
    estimates = [line.split() for line in lines[30:60] if re.match(r"\s+B\d+ ", line)]
    coefs, errors = np.array([row[1:3] for row in estimates], dtype=float).T
    rows, intercept = np.loadtxt(lines[60:]), estimates[0][0] == "B0"
    X = (
        rows[:, 1:]
        if rows.shape[1] > 2
        else rows[:, 1:] ** np.arange(1, len(coefs) + 1 - intercept)
    )
    return X, rows[:, 0], coefs, errors, intercept


def correct_digits(model, coefs):
    """Of the worst estimate."""
    found = np.append(model.intercept_, model.coef_)[-len(coefs) :]
    return float(np.clip(-np.log10(np.abs(found / coefs - 1).max() + 1e-15), 0, 15))
