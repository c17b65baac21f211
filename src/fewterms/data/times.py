"""A time column as seconds, however it is spelled."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewterms.arrays import Floats
from fewterms.data.arrow import kind_of, to_numbers, typed_kind
from fewterms.data.cells import Cells
from fewterms.data.partition import Kind, Labels
from fewterms.errors import InputError

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_YEAR_FIRST = ("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d")
_DATES = (
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%b %d, %Y",
)
_CLOCKS = (" %H:%M:%S", " %I:%M:%S %p", " %H:%M", " %I:%M %p", "")


def to_seconds(column: Labels, source: str, name: str) -> Floats:
    """Numbers as they are, and dates as seconds since 1970. Missing times are NaN."""
    dtype = column.type
    if typed_kind(dtype) is None:
        return _from_text(pc.utf8_trim_whitespace(column.cast(pa.string())), source, name)
    if pa.types.is_date(dtype):
        return to_seconds(column.cast(pa.timestamp("s")), source, name)
    if pa.types.is_temporal(dtype):
        ticks = column.cast(pa.int32() if dtype.bit_width == 32 else pa.int64())
        return to_numbers(ticks, Cells(), source, name) / _PER_SECOND[dtype.unit]
    return to_numbers(column, Cells(), source, name)


def _from_text(text: Labels, source: str, name: str) -> Floats:
    text = pc.if_else(pc.is_in(text, pa.array(Cells().missing)), None, text)
    present = text.drop_null()
    cells = Cells("," if pc.any(pc.match_substring(present, ",")).as_py() else ".")
    if kind_of(text, cells) in (Kind.NUMBER, Kind.EMPTY):
        return to_numbers(text, cells, source, name)
    for dtype in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        try:
            return to_seconds(text.cast(dtype), source, name)
        except pa.ArrowInvalid:
            continue
    readings = _readings(text, source, name)
    if not readings:
        raise InputError(
            f"Column {name!r} of {source} can't be read as times; it starts with "
            f"{present[0].as_py()!r}. Write them all as 2024-03-31 14:05:00, or as numbers."
        )
    # Day and month can be swapped until a 13th: the true reading is the one with even steps.
    return min(readings, key=lambda seconds: float(np.nansum(np.abs(np.diff(seconds)))))


def _readings(text: Labels, source: str, name: str) -> list[Floats]:
    """The times under every spelling that fits them all. ``strptime`` knows no fractions."""
    pattern = r"(:\d\d)[.,](\d+)"
    digits = pc.struct_field(pc.extract_regex(text, r":\d\d[.,](?P<digits>\d+)"), "digits")
    fraction = pc.binary_join_element_wise("0.", digits.fill_null("0"), "").cast(pa.float64())
    whole = pc.replace_substring_regex(text, pattern, r"\1")
    first = whole.drop_null()[:1]
    dates: tuple[str, ...] = _YEAR_FIRST if re.match(r"\d{4}", first[0].as_py()) else _DATES
    if not re.search(r"\d{4}", first[0].as_py()):
        dates = tuple(date.replace("%Y", "%y") for date in dates)
    readings = []
    for spelling in {(date + clock).strip() for date in (*dates, "") for clock in _CLOCKS} - {""}:
        if pc.strptime(first, spelling, "s", error_is_null=True).null_count == 0:
            times = pc.strptime(whole, spelling, "s", error_is_null=True)
            if times.null_count > text.null_count:  # spreadsheets drop the clock at midnight
                date = spelling.partition(" %H")[0].partition(" %I")[0]
                times = pc.coalesce(times, pc.strptime(whole, date, "s", error_is_null=True))
            if times.null_count == text.null_count:
                readings.append(to_seconds(times, source, name) + np.asarray(fraction))
    return readings
