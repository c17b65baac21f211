"""The peak memory of a formula's fit to Parquet files, long and wide."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import heading, in_new_process, remark, row, seconds

NOISE = 0.1
GROUP_ROWS = 100_000


def plant(rng, n_rows, n_inputs):
    """Simulated rows: a hinge that one mode switches on, a smooth step, and idle sensors."""
    X, mode = rng.uniform(0, 10, (n_inputs - 1, n_rows)), rng.integers(0, 3, n_rows)
    y = np.maximum(0, X[0] - 4) * (mode == 0) + np.tanh(X[1] - 6) + 0.2 * X[2]
    columns = {f"x{i}": column for i, column in enumerate(X)}
    columns["mode"] = pa.array(["run", "idle", "flush"]).take(mode)
    return pa.table(columns | {"y": y + NOISE * rng.normal(size=n_rows)})


def write(path, n_rows, n_inputs):
    rng = np.random.default_rng(0)
    with pq.ParquetWriter(path, plant(rng, 1, n_inputs).schema) as writer:
        for start in range(0, n_rows, GROUP_ROWS):
            writer.write_table(plant(rng, min(GROUP_ROWS, n_rows - start), n_inputs))


def main(shrink=1):
    """Print the rows. ``shrink`` divides the sizes, to try the script out."""
    heading("Formulas on large files")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "plant.parquet"
        for n_rows, n_inputs in ((10**6, 10), (10**7, 10), (10**5, 200), (10**6, 200)):
            write(path, n_rows // shrink, n_inputs)
            error, took, peak = in_new_process(
                f"import fewterms as ft\nmodel = ft.FormulaRegressor().fit({str(path)!r}, 'y')\n"
                "print(model.model_.equations[0].rmse)"
            )
            work = f"Parquet, {n_rows // shrink:,} x {n_inputs}, a whole process"
            row(work, f"{peak:.0f} MB, {seconds(took)}; {float(error) / NOISE:.2f} of the noise")
    remark("The data is simulated. The last figure is the fit's RMSE, which is 1.00 at best.")
