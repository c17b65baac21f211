"""Tables that are large enough to be viewed and split."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import KFold

import fewterms as ft
from fewterms.data import memory
from fewterms.data.arrow import from_objects
from fewterms.data.blocks import Selection
from fewterms.data.table import Table

NAMES = [f"x{i}" for i in range(6)]
VALUES = np.random.default_rng(0).normal(size=(100_003, 6))
FRAME = pd.DataFrame(VALUES, columns=NAMES)
TABLES = {
    "array": lambda: VALUES,
    "pandas": lambda: FRAME,
    "pandas by row": lambda: pd.DataFrame(VALUES, columns=NAMES, copy=False),
    "pandas backwards": lambda: pd.DataFrame(VALUES[::-1].copy(), columns=NAMES)[::-1],
    "polars": lambda: pl.from_pandas(FRAME),
    "chunks": lambda: pa.Table.from_batches(pa.table(FRAME).to_batches(7001)),
    "small chunks": lambda: pa.Table.from_batches(pa.table(FRAME).to_batches(90)),
}


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(memory, "_TASK_VALUES", 2**18)


@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [5, 3, 1], [0, 1, 4], [2]])
@pytest.mark.parametrize("kind", TABLES)
def test_any_columns_are_read_and_sampled_as_they_are(kind, columns):
    table, selection = Table.open(TABLES[kind]()), Selection(tuple(NAMES[i] for i in columns))
    assert len(table.pieces) > 1
    np.testing.assert_array_equal(table.map(selection, lambda block: block.X), VALUES[:, columns])
    rows = np.arange(5, len(VALUES), 97)
    np.testing.assert_array_equal(table.counted().take(selection, rows).X, VALUES[rows][:, columns])


@pytest.mark.parametrize("kind", ["pandas", "polars", "chunks"])
def test_every_frame_in_memory_takes_a_splitter(kind):
    by_splitter = ft.RidgeCV(cv=KFold(3)).fit(TABLES[kind](), "x0")
    assert by_splitter.alpha_ == pytest.approx(ft.RidgeCV(cv=3).fit(FRAME, "x0").alpha_)


def test_a_word_late_in_a_frame_is_found_on_its_row():
    words = ["1"] * (len(FRAME) - 1) + ["Bad"]
    with pytest.raises(ValueError, match="row 100,003, column 'text'"):
        ft.Ridge().fit(pl.from_pandas(FRAME).with_columns(text=pl.Series(words)), "x0")


EXTREMES = {
    pa.float64(): 0.1,
    pa.float32(): 2.0**-130,
    pa.int64(): -(2**53) + 1,
    pa.int32(): 2**31 - 1,
    pa.uint64(): 2**63,
    pa.int8(): -128,
}


@pytest.mark.parametrize("types", list(combinations_with_replacement(EXTREMES, 2)), ids=str)
def test_columns_of_mixed_types_keep_their_digits_and_gaps(types):
    first, second = (EXTREMES[dtype] for dtype in types)
    columns = pa.array([1, first, None], types[0]), pa.array([1, None, second], types[1])
    table, selection = Table.open(pa.table(columns, ["a", "b"])[1:]), Selection(("a", "b"))
    expected = [[first, np.nan], [np.nan, second]]
    np.testing.assert_array_equal(table.map(selection, lambda block: block.X), expected)
    np.testing.assert_array_equal(table.counted().take(selection, np.arange(2)).X, expected)


@pytest.mark.parametrize("last", ["2024-03-01T08:00:00.000", "NaT"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_numpy_times_keep_their_unit_and_gaps(unit, last):
    times = np.array(["1969-12-31", "NaT", last], f"datetime64[{unit}]")[::2]
    assert from_objects(times) == pa.array(times, from_pandas=True)


def test_small_chunks_are_read_as_large_blocks():
    assert len(list(Table.open(TABLES["small chunks"]()).blocks(Selection(("x0",))))) < 10


def test_times_with_a_zone_and_periods_are_set_aside_quietly():
    zoned, periods = pd.date_range("2024", periods=9, tz="CET"), pd.period_range("2024", periods=9)
    with pytest.warns(ft.DataWarning, match="'zoned' .dates.") as caught:
        ft.Ridge().fit(FRAME[:9].assign(zoned=zoned, periods=periods), "x0")
    assert len(caught) == 1


def test_an_unknown_kind_of_table_is_named():
    with pytest.raises(ft.InputError, match="RecordBatchReader"):
        ft.ridge(pa.table(FRAME).to_reader(), "x0", "x1")


def test_a_stray_word_has_its_row_in_the_whole_parquet_file(tmp_path):
    words = ["1"] * 300_000 + ["Bad Input"]
    table = pl.DataFrame({"x": words, "y": np.arange(len(words))})
    table.write_parquet(tmp_path / "log.parquet", row_group_size=2**16)
    with pytest.raises(ft.InputError, match="row 300,001"):
        ft.ridge(tmp_path / "log.parquet", "y", "x")
