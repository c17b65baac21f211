from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

import fewterms as ft
from fewterms.data.times import to_seconds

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
    ],
)
def test_spellings(spelling):
    column = pa.array([time.strftime(spelling) for time in TIMES])
    np.testing.assert_array_equal(to_seconds(column, "The table", "time"), SECONDS)


def test_typed_times_and_gaps():
    read = to_seconds(pa.array([*TIMES, None]), "The table", "time")
    np.testing.assert_array_equal(read, [*SECONDS, np.nan])


def test_words_are_refused():
    with pytest.raises(ft.InputError, match="can't be read as times"):
        to_seconds(pa.array(["morning", "noon"]), "The table", "time")
