"""Folders, stores and formats give the rows and columns that their own readers give."""

import functools
import gzip
import http.server
import threading
import traceback
from datetime import timedelta

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.chart import LineChart
from scipy.io import savemat

import fewterms as ft
from fewterms.data.blocks import Selection
from fewterms.data.parquet import ParquetPart
from fewterms.data.runs.reading import read_runs
from fewterms.data.table import Table
from fewterms.errors import without_secrets

FRAME = pd.DataFrame({"x": np.arange(100.0) % 17, "y": np.arange(100.0) % 17 * 2})
TEXT = FRAME.to_csv(index=False).encode()


def n_rows(source):
    return len(Table.open(source).map(Selection(("x",)), lambda block: block.X))


def put(folder, *names, content=None):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(FRAME.to_parquet() if content is None else content)


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("pattern", ["", "/*", "/day=*", "/**/*.parquet"])
def test_what_spark_leaves_is_never_read(tmp_path, scheme, pattern):
    put(tmp_path, "day=1/0.parquet", "day=2/0.parquet", "_temporary/0/day=2/0.parquet")
    put(tmp_path, "_SUCCESS", "day=1/1.parquet", content=b"")
    assert n_rows(f"{scheme}{tmp_path}{pattern}") == 200


def test_a_hidden_folder_is_read_if_it_is_asked_for(tmp_path):
    put(tmp_path, "_raw/a.parquet", "_raw/_day=1/a.parquet")
    assert n_rows(tmp_path / "_raw") == n_rows(tmp_path / "_r*") == 200


@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_linked_folders_are_read_once(tmp_path, pattern):
    put(tmp_path, "all/2023/a.parquet", "elsewhere/a.parquet")
    for name, target in {"2024": "elsewhere", "latest": "all/2023", "2023/loop": "all"}.items():
        (tmp_path / "all" / name).symlink_to(tmp_path / target)
    assert n_rows(tmp_path / "all" / pattern) == 200


def test_parts_without_an_ending_are_read_and_other_data_is_reported(tmp_path):
    put(tmp_path, "part-0.parquet", "000000_0")
    put(tmp_path, "part-00001", "README", "README.txt", "more.txt", content=TEXT)
    with pytest.warns(ft.DataWarning, match="also holds 'more.txt',"):
        assert n_rows(tmp_path) == 300


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("pattern", ["", "t", "t/data/day=1", "t/**/*.parquet"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/1.metadata.json", "Iceberg"),
        (".hoodie/1", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_refused(tmp_path, scheme, pattern, log, kind):
    put(tmp_path / "t", "data/day=1/0.parquet", log)
    with pytest.raises(ft.InputError, match=kind):
        n_rows(f"{scheme}{tmp_path}/{pattern}")


def test_a_table_with_a_log_is_refused_after_the_shell_has_listed_it(tmp_path, cli):
    put(tmp_path, "0.parquet", "1.parquet", "_delta_log/0.json")
    assert "Delta Lake" in cli("ridge", "0.parquet", "1.parquet", "--target", "y").err


def test_no_kind_of_missing_word_meets_a_condition(tmp_path):
    put(tmp_path, *(f"mode={k}/0.parquet" for k in ("run", "idle", "__HIVE_DEFAULT_PARTITION__")))
    assert n_rows(ft.read(tmp_path, where="mode != idle")) == 100
    table = {"x": [1, 2, 3, 4, 5], "mode": ["run", "idle", "NA", "Bad", None]}
    assert n_rows(ft.read(table, where="mode != idle", missing="bad")) == 1
    assert n_rows(ft.read(table, where="mode == NA")) == 1


@pytest.mark.parametrize("comparison", ["==", "!=", "<", "<=", ">", ">="])
@pytest.mark.parametrize(
    ("column", "value"),
    [
        (np.float32([0.1, 0.2, 0.3]), 0.2),
        (np.float32([0.6, 0.7, 0.8]), 0.7),
        (np.array([0.5, 0.6]), 0.50000001),
        (np.array([1700000100, 1700000128]), 1700000100),
    ],
)
def test_a_condition_keeps_the_rows_that_pandas_keeps(comparison, column, value):
    frame, where = pd.DataFrame({"x": column}), f"x {comparison} {value}"
    assert n_rows(ft.read(frame, where=where)) == len(frame.query(where))


@pytest.mark.filterwarnings("ignore::fewterms.errors.DataWarning")
@pytest.mark.parametrize("name", [None, "sample"])
def test_a_stored_index_is_no_input(tmp_path, name):
    frame = FRAME[FRAME["x"] != 3].rename_axis(name)
    dd.from_pandas(frame, 2).to_parquet(tmp_path / "dask")
    frame.to_parquet(tmp_path / "pandas.parquet")
    for source in (tmp_path / "dask", tmp_path / "pandas.parquet", pa.Table.from_pandas(frame)):
        assert ft.Ridge().fit(source, "y").model_.inputs == ("x",)
        if name:
            assert ft.Ridge().fit(source, "y", inputs=[name]).model_.inputs == (name,)


def test_many_small_parquet_files_are_read_once(tmp_path, rng, monkeypatch):
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "y"])
    frame["time"] = pd.date_range("2024-03-01", periods=len(frame), freq="min")
    for i in range(41):  # the last has no rows
        frame[10 * i : 10 * i + 10].to_parquet(tmp_path / f"{i}.parquet")
    reads, records = [], ParquetPart.records
    monkeypatch.setattr(ParquetPart, "records", lambda *given: reads.append(1) or records(*given))
    found, expected = (ft.Ridge().fit(data, "y").coef_ for data in (tmp_path, frame))
    np.testing.assert_allclose(found, expected)
    assert len(reads) == 41


def test_a_stored_index_is_the_clock_in_folders_with_keys_too(tmp_path, rng):
    times = pd.date_range("2024-03-01", periods=100, freq="min")
    frame = pd.DataFrame(rng.normal(size=(100, 2)), times, ["a", "y"])
    for i, part in enumerate([frame[:60], frame[40:]]):
        (tmp_path / f"export={i}").mkdir()
        part.to_parquet(tmp_path / f"export={i}" / "rows.parquet")
    with pytest.warns(ft.DataWarning, match="20 rows repeat"):
        assert ft.ridge(tmp_path, "y", ["a"]).record.n_rows == 100


def test_fields_of_structs_never_replace_each_other(tmp_path, rng):
    x = rng.normal(size=(30, 8))
    train, test = ({"x": part, "y": 2 * part} for part in (x[:20], x[20:]))
    savemat(tmp_path / "a.mat", {"train": train, "test": test})
    np.testing.assert_array_equal(read_runs(tmp_path / "a.mat", target="y").curves["x"], x)
    savemat(tmp_path / "b.mat", {"speed": {"values": x}, "torque": {"values": -x}, "y": x})
    assert list(read_runs(tmp_path / "b.mat", target="y").sensors) == [
        "speed.values",
        "torque.values",
    ]


def test_merged_cells_hidden_sheets_and_charts(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "Title"], [None, "mode", "x", "time"]]:
        book.active.append(row)
    for i in range(40):
        book.active.append([None, ("run", "idle")[i // 10 % 2], i, timedelta(hours=i)])
    for cells in ["B2:D2", *(f"B{i}:B{i + 9}" for i in range(4, 44, 10))]:
        book.active.merge_cells(cells)
    hidden = book.create_sheet("settings")
    hidden.append(["x", "z"])
    hidden.append([3, 4])
    hidden.sheet_state = "hidden"
    book.create_chartsheet("Chart", 0).add_chart(LineChart())
    book.save(path := tmp_path / "book.xlsx")
    assert n_rows(ft.read(path, where="mode == run")) == 20
    assert n_rows(ft.read(path, sheet="settings")) == 1
    lagged = Selection(("x",), lags=(1,), time="time", step=3600.0)
    assert Table.open(path).map(lagged, lambda block: block.X[:, 0])[1:].tolist() == [*range(39)]


@pytest.fixture
def site(tmp_path):
    """A web server for ``tmp_path`` that knows no ranges, with a password in its URL."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Quiet, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://user:s3cret@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_tables_on_the_web(tmp_path, site):
    put(tmp_path, "runs/1.csv", "runs/2.csv", content=TEXT)
    put(tmp_path, "a.csv.gz", content=gzip.compress(TEXT))
    put(tmp_path, "long.csv", content=b"x,z\n" + (b"1," + b"2" * 97 + b"\n") * 60_000)
    put(tmp_path, "a.parquet")
    paths = ["runs/1.csv?sig=s3cret", "a.csv.gz", "a.parquet?sig=s3cret", "runs/*.csv", "runs/"]
    assert [n_rows(f"{site}/{path}") for path in paths] == [100, 100, 100, 200, 200]
    assert n_rows(f"{site}/long.csv") == 60_000


@pytest.mark.parametrize("path", ["*.csv", "1.csv?sig=s3cret", "none.csv?sig=s3cret", "*.parquet"])
def test_no_secret_of_a_url_is_shown(tmp_path, site, path):
    put(tmp_path, "1.csv", "2.csv", "1.parquet", content=TEXT)
    source = ft.read(f"{site}/{path}")
    with pytest.raises(ft.InputError) as caught:
        ft.Ridge().fit(source, "nothing")
    assert "s3cret" not in "".join(traceback.format_exception(caught.value)) + repr(source)


def test_runs_are_not_named_with_a_password(tmp_path, site):
    put(tmp_path, "1.csv", "2.csv", content=TEXT)
    labels = read_runs(f"{site}/*.csv", sensors=["x"]).labels
    assert len(labels) == 2
    assert "s3cret" not in str(labels)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Can't read ftp://u:p@ss/w?rd@host/a.csv.", "Can't read ftp://host/a.csv."),
        ("https://token@host/a?X-Sig=a%2F&b=c: no", "https://host/a: no"),
        ("s3://plant/a@b/run?.csv", "s3://plant/a@b/run?.csv"),
    ],
)
def test_only_the_secrets_of_a_url_are_taken_out(text, shown):
    assert without_secrets(text) == shown


def test_plain_text_in_a_store():
    import fsspec

    class Blocks(fsspec.spec.AbstractBufferedFile):
        """The kind of file that S3 and the other stores hand out."""

        def _fetch_range(self, start, end):
            return TEXT[start:end]

    class Store(fsspec.AbstractFileSystem):
        protocol = "store"

        def ls(self, path, detail=True, **_):
            return [{"name": "plant/a.csv", "size": len(TEXT), "type": "file"}]

        def _open(self, path, *_, **__):
            return Blocks(self, path)

    fsspec.register_implementation("store", Store, clobber=True)
    assert n_rows("store://plant/a.csv") == 100


@pytest.mark.parametrize("option", ["--out", "--report", "--test"])
def test_no_command_repeats_a_password(tmp_path, site, cli, option):
    put(tmp_path, "a.csv", content=TEXT)
    url = f"{site}/none.json?sig=s3cret"
    for done in (cli("ridge", "a.csv", "--target", "y", option, url), cli("predict", url, "a.csv")):
        assert done.code == 2
        assert "s3cret" not in done.out + done.err
