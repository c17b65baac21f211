"""Whole processes: importing, help, a small fit, and the first run after an install."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import best_of, heading, race, row, seconds

COMMAND = str(Path(sys.executable).with_name("fewterms"))


def took(*command, runs=6, **options):
    return best_of(
        lambda: subprocess.run(command, check=True, capture_output=True, **options), runs
    )[0]


def main():
    heading("Start-up")
    numpy, sklearn = (
        took(sys.executable, "-c", f"import {m}") for m in ("numpy", "sklearn.linear_model")
    )
    race(
        "`import fewterms`",
        took(sys.executable, "-c", "import fewterms"),
        {"`import numpy`": numpy},
        0.5,
    )
    race("`fewterms --help`", took(COMMAND, "--help"), {"`import numpy`": numpy}, 0.5)
    with tempfile.TemporaryDirectory() as folder:
        took(COMMAND, "simulate", "--rows", "10000", "--out", "log.csv", runs=1, cwd=folder)
        took(COMMAND, "simulate", "--cycles", "60", "--out", "runs.csv", runs=1, cwd=folder)
        fit = "fit log.csv --target nox_ppm --out model.json"
        race(
            "`fewterms fit`, 10,000 rows of CSV",
            took(COMMAND, *fit.split(), cwd=folder),
            {"`import sklearn.linear_model`": sklearn},
            1,
        )
        compiling = {}
        for command in [
            "fit log.csv --target nox_ppm --inputs fuel_mg --output-lags 1 --tune-free-run",
            "curves runs.csv --target air_fuel_ratio --run run --time time",
            "graph log.csv",
            "monitor log.csv",
            "track model.json log.csv --history log.csv",
        ]:
            cache = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
            cold, warm = (
                took(COMMAND, *command.split(), runs=1, cwd=folder, env=cache) for _ in range(2)
            )
            compiling[command.split()[0]] = cold - warm
        slowest = max(compiling, key=compiling.get)
        ours = f"{seconds(compiling[slowest])} (`{slowest}`)"
        row(
            "Compiling on the first run, the slowest command",
            ours,
            "",
            "10 s",
            compiling[slowest] <= 10,
        )
