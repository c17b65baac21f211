"""Ridge on a Dask cluster of one-thread workers on this machine."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import best_of, heading, in_new_process, installed, race, row, seconds
from ridge import NAMES, write_parquet

import fewterms as ft


@contextmanager
def workers(count):
    from distributed import Client, LocalCluster

    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
    }
    with LocalCluster(n_workers=count, **options) as cluster, Client(cluster) as client:
        yield client


def copies(folder, name, count, n_rows):
    """A folder of Parquet files. They are links to one, so that the disk isn't what is timed."""
    (folder := Path(folder) / name).mkdir()
    write_parquet(folder / "0.parquet", n_rows)
    for i in range(1, count):
        os.link(folder / "0.parquet", folder / f"{i}.parquet")
    return folder


def peak_megabytes(client):
    status = client.run(lambda: Path("/proc/self/status").read_text())
    return max(int(text.partition("VmHWM:")[2].split()[0]) for text in status.values()) / 1024


def with_dask_ml(folder):
    import dask.dataframe as dd
    from dask_ml.linear_model import LinearRegression

    frame = dd.read_parquet(folder).persist()
    X, y = (frame[columns].to_dask_array(lengths=True) for columns in (NAMES, "y"))
    return LinearRegression(solver="lbfgs").fit(X, y)


def main():
    heading("Cluster")
    if not installed("distributed"):
        return
    with tempfile.TemporaryDirectory() as folder:
        small, large = (copies(folder, str(count), count, 1_000_000) for count in (10, 100))
        with workers(1) as client:
            alone = best_of(lambda: ft.ridge(large, "y", NAMES, client=client), 2)[0]
        with workers(2) as client:
            short, peaks = (
                best_of(lambda: ft.ridge(small, "y", NAMES, client=client))[0],
                [peak_megabytes(client)],
            )
            paired = best_of(lambda: ft.ridge(large, "y", NAMES, client=client), 2)[0]
            peaks.append(peak_megabytes(client))
            race("100,000,000 x 20 on 2 workers", paired, {"on 1 worker": alone}, 1.7)
            row(
                "A worker's peak at 10 and at 100 million rows",
                "{:.0f} and {:.0f} MB".format(*peaks),
                "",
                "flat",
                peaks[1] < 1.25 * peaks[0],
            )
            peaks = []
            for count in (1000, 10_000):
                many, address = copies(folder, f"many{count}", count, 500), client.scheduler.address
                call = f"ft.ridge('{many}', 'y', {NAMES}, client=distributed.Client('{address}'))"
                _, took, peak = in_new_process(f"import distributed, fewterms as ft\n{call}")
                peaks.append(peak)
            ours = "{:.0f} and {:.0f} MB; {} for 10,000".format(*peaks, seconds(took))
            row(
                "The client's peak at 1,000 and at 10,000 partitions",
                ours,
                "",
                "flat",
                peaks[1] < 1.25 * peaks[0],
            )
            peers = (
                {"dask-ml": best_of(lambda: with_dask_ml(small), 1)[0]}
                if installed("dask_ml")
                else {}
            )
            race("10,000,000 x 20 on 2 workers", short, peers, 10)
