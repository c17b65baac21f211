"""Every command as a whole process, on simulated CSV files of three sizes."""

import sys
import tempfile
from collections import defaultdict

from harness import table
from startup import COMMAND, took

SIZES = (100, 70_000, 700_000)  # rows
COMMANDS = {
    "`fit`": "fit log.csv --target nox_ppm --out model.json",
    "`fit --report`": "fit log.csv --target nox_ppm --report page.html",
    "`fit --lags 2`": "fit log.csv --target nox_ppm --degree 2 --lags 2",
    "`ridge`": "ridge log.csv --target nox_ppm",
    "`predict`": "predict model.json log.csv --out predicted.csv",
    "`track`": "track model.json log.csv --history log.csv --out tracked.csv",
    "`graph`": "graph log.csv",
    "`monitor`": "monitor log.csv --out monitor.json",
    "`predict`, a monitor": "predict monitor.json log.csv --out alarms.csv",
    "`curves`": "curves runs.csv --target air_fuel_ratio --run run --time time",
}
SCRIPT = """
import polars as pl, polars.selectors as cs
from sklearn.linear_model import Ridge
log = pl.read_csv("log.csv").select(cs.numeric()).drop_nulls()
Ridge().fit(log.drop("nox_ppm"), log["nox_ppm"])
"""


def main():
    found = defaultdict(lambda: defaultdict(list))
    for n_rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for made in (
                f"--rows {n_rows} --out log",
                f"--cycles {max(n_rows // 80, 20)} --out runs",
            ):
                took(COMMAND, "simulate", *f"{made}.csv".split(), runs=1, cwd=folder)
            calls = {name: [COMMAND, *words.split()] for name, words in COMMANDS.items()}
            calls["A script: Polars, then scikit-learn's ridge"] = [sys.executable, "-c", SCRIPT]
            for name, call in calls.items():
                found[name]["Seconds"].append(f"{took(*call, runs=2, cwd=folder):.2f}")
    table("Every command", "Command", found)
