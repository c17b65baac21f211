from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import fewterms as ft
from fewterms.data.times import to_seconds
from fewterms.data.times_of_day import cut

TIMES = [datetime(2024, 3, 1, 22) + timedelta(minutes=30 * i) for i in range(200)]
SECONDS = [(time - datetime(1970, 1, 1)).total_seconds() for time in TIMES]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M:%S,000",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d-%b-%y %H:%M:%S",
        "%d %m %Y %H:%M",
        "%y.%m.%d %H:%M:%S",
        "%Y%m%d %H:%M:%S:000",
        "%a %b %d %H:%M:%S UTC %Y",
        "%A, %B %d, %Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%H:%M:%S %d/%m/%Y",
    ],
)
def test_spellings(spelling):
    column = pa.array([time.strftime(spelling) for time in TIMES])
    np.testing.assert_array_equal(to_seconds(column, "The table", "time"), SECONDS)


@given(
    st.sampled_from(["14.03.2024 ", "14 Mär 2024, ", "", "12:75:30 "]),
    st.sampled_from(["##:##", "#:2#:##", "1#:3#:4#,###", "##:1#:0#:##", "0#:00:0#.#########"]),
    st.sampled_from(["", " PM", " +0#00", " 1#/03/24"]),
    st.randoms(use_true_random=True),
)
def test_cells_of_one_shape_are_cut_as_any_others_are(before, time, after, random):
    shape = before + time + after
    cells = ["".join(c.replace("#", random.choice("0123456")) for c in shape) for _ in range(4)]
    alike, mixed = cut(pa.array(["0", *cells])[1:]), cut(pa.array([*cells, None]))
    assert alike.around == mixed.around[:4]
    for own, other in zip(alike[1:], mixed[1:], strict=True):
        np.testing.assert_array_equal(own, other[:4] if np.ndim(other) else other)


@pytest.mark.parametrize(
    ("first", "second", "step"),
    [
        ("27.10.2024 02:50 +02:00", "27.10.2024 02:00 +01:00", 600),
        ("Sun Nov 03 01:50:00 PDT 2024", "Sun Nov 03 01:00:00 PST 2024", 600),
        ("14/03/2024 08:00:00:5", "14/03/2024 08:00:00:255", 0.25),
        ("2024-03-14 24:00:00", "2024-03-15 01:00:00", 3600),
        (" 03/14  24:00:00", " 03/15  01:00:00", 3600),
        ("3/14/2024 11:00 PM", "3/15/2024", 3600),
        ("08:00:00,5", "08:00:01,25", 0.75),
    ],
)
def test_steps(first, second, step):
    seconds = to_seconds(pa.array(["-", first, second]), "The table", "time")
    assert np.isnan(seconds[0])
    assert seconds[2] - seconds[1] == pytest.approx(step, abs=1e-6)


def test_a_pattern_reads_any_other_spelling():
    for pattern in ("%Y%m%d%H%M", "%Hh%M, %d/%m/%Y (%S.%f)"):
        column = pa.array([time.strftime(pattern) for time in TIMES])
        np.testing.assert_array_equal(to_seconds(column, "The table", "time", pattern), SECONDS)


def test_doubt_about_day_and_month_is_an_error():
    column = pa.array(["01/01/2024", "01/02/2024", "01/03/2024"])
    with pytest.raises(ft.InputError, match="--time-format"):
        to_seconds(column, "The table", "time")
    assert np.diff(to_seconds(column, "The table", "time", "dmy")).tolist() == [
        31 * 86400,
        29 * 86400,
    ]


def test_typed_times_and_gaps():
    read = to_seconds(pa.array([*TIMES, None]), "The table", "time")
    np.testing.assert_array_equal(read, [*SECONDS, np.nan])


def test_words_are_refused():
    with pytest.raises(ft.InputError, match="can't be read as times"):
        to_seconds(pa.array(["morning", "noon"]), "The table", "time")
