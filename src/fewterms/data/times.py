"""A time column as seconds, however it is spelled.

ISO 8601 is read by Arrow. Any other text is cut into its time of day and the rest. The rest takes
few distinct values, so `datetime.strptime` reads each of them once, and strictly.
"""

import calendar
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from math import nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewterms.arrays import Floats
from fewterms.data.arrow import kind_of, rows_of, text_scalar, to_numbers, typed_kind
from fewterms.data.cells import USUAL_CELLS, Cells
from fewterms.data.history import LONGEST_STEP, usual_step
from fewterms.data.levels import distinct
from fewterms.data.partition import DATE_ORDERS, Kind, Labels
from fewterms.data.times_of_day import cut
from fewterms.errors import InputError

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_ISO_TYPES = (pa.timestamp("us"), pa.timestamp("ns"), pa.timestamp("ns", "UTC"))
_AFTER = re.compile(
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>[a-z]{1,5}\b)?"
    r"\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?\s*(?:\(.*\))?(?P<rest>.*)"
)
_WEEKDAYS = {name.lower() for name in (*calendar.day_name, *calendar.day_abbr)}
# Hours ahead of UTC, for the zones with a summer time. Any other name shifts no step.
_ZONES = {
    "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3,
    "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
    "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13,
}  # fmt: skip
_ENDS = 64  # rows
_ADVICE = "Pass --time-format (in Python, ft.read(source, time_format=...))"


def to_seconds(column: Labels, source: str, name: str, format: str | None = None) -> Floats:
    """Numbers as they are, and dates as seconds since 1970. Missing times are NaN.

    ``format`` is a pattern for ``strptime``, or one of `DATE_ORDERS`. Without it, the order of day
    and month is settled on this column alone.
    """
    if (seconds := _plain(column, source, name, format)) is not None:
        return seconds
    format = format or settle([column], source, name)
    text = _trimmed(column)
    if format is None or format in DATE_ORDERS:
        seconds = _Spelled(text).seconds(format or DATE_ORDERS[0])
    else:
        seconds = _by_pattern(text, format)
    if (cell := _unread(text, seconds)) is not None:
        raise _unreadable(source, name, cell, format)
    return seconds


def _unreadable(source: str, name: str, cell: str, format: str | None) -> InputError:
    how = "" if format is None else f" as {format!r}"
    return InputError(
        f"Column {name!r} of {source} can't be read as times{how}: it holds {cell!r}. Correct "
        f"that, or name its spelling. {_ADVICE}, such as '%d.%m.%Y %H:%M'."
    )


def settle(
    parts: Iterable[Labels], source: str, name: str, usual: str | None = None, ask: bool = True
) -> str | None:
    """The order of day, month and year in a column, read part by part until no doubt is left.

    It is None where the order doesn't matter. An order is ruled out by a date that doesn't exist
    in it, or by giving the rows more jumps in time than another. Between orders that remain, the
    ``usual`` one decides, and failing that it is an error if we may ``ask``.
    """
    last = {order: np.empty(0) for order in DATE_ORDERS}
    differ = False
    for part in parts:
        text = _trimmed(part) if typed_kind(part.type) is None else None
        if text is not None and text.null_count == len(text):
            continue
        if text is None or _plain(part, source, name, None) is not None:
            return None
        if len(text) > 4 * _ENDS and _Spelled(rows_of(text, [0, len(text) - 1])).n_dates == 1:
            text = pa.concat_arrays([text[:_ENDS], text[-_ENDS:]])  # one day's rows say no more
        spelled = _Spelled(text)
        if not spelled.n_dates:
            return None
        readings = {order: spelled.seconds(order) for order in last}
        readings = {o: times for o, times in readings.items() if _unread(text, times) is None}
        if len(readings) <= 1:
            return next(iter(readings or last)) if readings or len(last) < 3 else None
        known = {o: np.append(last[o], t[~np.isnan(t)]) for o, t in readings.items()}
        first, *others = known.values()
        if not all(np.array_equal(np.diff(first), np.diff(other)) for other in others):
            differ, example = True, text.drop_null()[-1].as_py()
        jumps = {order: _jumps(times) for order, times in known.items()}
        last = {o: times[-2:] for o, times in known.items() if jumps[o] == min(jumps.values())}
        if len(last) == 1:
            break
    if usual in last:
        return usual
    if differ and len(last) > 1 and ask:
        raise InputError(
            f"The dates in column {name!r} of {source}, such as {example!r}, could have the day "
            f"or the month first. {_ADVICE}: dmy for day, month, year, or mdy, or ymd."
        )
    return next(iter(last))


def together(columns: Sequence[Labels]) -> Labels:
    """A column of dates, with the time of day from a second column if there is one."""
    if len(columns) == 1:
        return columns[0]
    return pc.binary_join_element_wise(*map(_trimmed, columns), text_scalar(" "))


def _jumps(times: Floats) -> int:
    """How many steps are gaps, or run against the others."""
    steps = np.diff(times)
    against = min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0))
    return int(against + np.count_nonzero(np.abs(steps) > LONGEST_STEP * usual_step(np.abs(steps))))


def _plain(column: Labels, source: str, name: str, format: str | None) -> Floats | None:
    """Typed times, numbers and ISO 8601, which have one reading. None for anything else."""
    dtype = column.type
    if pa.types.is_dictionary(dtype):
        return _plain(column.dictionary_decode(), source, name, format)
    if pa.types.is_date(dtype):
        return _plain(column.cast(pa.timestamp("s")), source, name, None)
    if pa.types.is_temporal(dtype):
        ticks = column.view(pa.int32() if dtype.bit_width == 32 else pa.int64())
        return to_numbers(ticks, USUAL_CELLS, source, name) / _PER_SECOND[dtype.unit]
    if format is not None and format not in DATE_ORDERS:
        return None
    if typed_kind(dtype) is not None:
        return to_numbers(column, USUAL_CELLS, source, name)
    if (times := _cast(column.cast(pa.string()), _ISO_TYPES)) is not None:  # with no trimming
        return _plain(times, source, name, None)
    text = _trimmed(column)
    first = text.drop_null()[:1]
    if not len(first):
        words = set(column.unique().to_pylist()) - {None, *USUAL_CELLS.missing}
        if len(words) > 1:
            raise _unreadable(source, name, min(words), None)
        return np.full(len(text), nan)
    if (times := _cast(text, (pa.float64(), *_ISO_TYPES))) is not None:
        return _plain(times, source, name, None)
    if ":" in first[0].as_py():  # which no number holds
        return None
    cells = Cells("," if pc.any(pc.match_substring(text, ",")).as_py() else ".")
    if cells.number(first[0].as_py()) is not None and kind_of(text, cells) is Kind.NUMBER:
        return to_numbers(text, cells, source, name)
    return None


def _cast(text: Labels, dtypes: Iterable[pa.DataType]) -> Labels | None:
    """The text as the first of these types that fits every cell."""
    first = text.drop_null()[:1]
    for dtype in dtypes:
        with suppress(pa.ArrowInvalid):
            first.cast(dtype)  # a cast that fails is slow, as it fails in every row
            return text.cast(dtype)
    return None


def _trimmed(column: Labels) -> Labels:
    """The column as text. A cell without a digit, such as "-", is a missing time."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    if pc.all(pc.ascii_is_decimal(pc.utf8_slice_codeunits(text, 0, 1))).as_py():
        return text
    return pc.if_else(pc.match_substring_regex(text, r"\d"), text, pa.nulls(1, pa.string())[0])


def _unread(text: Labels, seconds: Floats) -> str | None:
    """The first cell that holds something and gave no time."""
    failed = np.isnan(seconds)
    if np.count_nonzero(failed) == text.null_count:
        return None
    return str(rows_of(text, np.flatnonzero(failed)).drop_null()[0].as_py())


def _by_pattern(text: Labels, pattern: str) -> Floats:
    if "%f" not in pattern:  # which Arrow's strptime lacks
        times = pc.strptime(text, pattern, "s", error_is_null=True)
        return to_numbers(times.cast(pa.int64()), USUAL_CELLS, "", "")
    return np.array([_parsed(cell or "", pattern) for cell in text.to_pylist()])


def _parsed(text: str, pattern: str) -> float:
    try:
        time = datetime.strptime(text, pattern)
    except (ValueError, re.error):
        return nan
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


class _Spelled:
    """Text cut into its dates, which await an order, and the seconds past their midnight."""

    def __init__(self, text: Labels) -> None:
        around, hour, seconds, fraction = cut(text)
        cells, self._codes = distinct(around)
        pieces = [_around(cell) for cell in cells.to_pylist()]
        self._dates = [date for date, _, _ in pieces]
        half, offset = np.reshape([piece[1:] for piece in pieces], (-1, 2)).T.take(self._codes, 1)
        hours = hour if np.isnan(half).all() else np.where(np.isnan(half), hour, hour % 12 + half)
        self._within = 3600 * (hours - offset) + seconds + fraction

    def seconds(self, order: str) -> Floats:
        """NaN where the date doesn't exist in this order."""
        midnights = np.array([_midnight(date, order) for date in self._dates])
        return np.asarray(midnights[self._codes] + self._within)

    @property
    def n_dates(self) -> int:
        """How many different dates there are. A missing time counts as one, beside others."""
        dates = set(self._dates)
        return 0 if dates <= {(), ("?",)} else len(dates)


@lru_cache(maxsize=4096)
def _around(text: str) -> tuple[tuple[str, ...], float, float]:
    """From what surrounds a time of day: the date's words, hours for AM or PM, and the offset."""
    before, _, after = text.lower().partition("\n")
    hit = _AFTER.fullmatch(after.replace("\n", " "))
    assert hit is not None
    offset, rest = float(_ZONES.get(hit["zone"], 0)), hit["rest"]
    if hit["sign"]:
        offset = (int(hit["hours"]) + int(hit["minutes"] or 0) / 60) * int(hit["sign"] + "1")
    elif hit["zone"] and not before and rest:  # the date follows, and starts with a word
        rest = f"{hit['zone']} {rest}"
    words = re.findall(r"\d+|[^\W\d_]+|\?", f"{before} {rest}")
    half = {"a": 0.0, "p": 12.0}.get(hit["half"], nan)
    return tuple(word for word in words if word not in _WEEKDAYS), half, offset


@lru_cache(maxsize=4096)
def _midnight(words: tuple[str, ...], order: str) -> float:
    """The start of a date. No date is day zero, and one without a year falls in a leap year."""
    if not words:
        return 0.0
    if len(words) == 1 and len(words[0]) == 8:
        words, order = (words[0][:4], words[0][4:6], words[0][6:]), "ymd"
    if len(words) == 2 and len(words[0]) == 4 and words[0].isdigit():
        words = (*words, "1")  # a month of a year
    elif len(words) == 2 and order != "ymd":
        words = (*words, "1972")
    if len(words) != 3:
        return nan
    codes = []
    for part, word in zip(order, words, strict=True):
        year, month = "%Y" if len(word) == 4 else "%y", "%b" if len(word) == 3 else "%B"
        codes.append({"d": "%d", "m": "%m" if word.isdigit() else month, "y": year}[part])
    return _parsed(" ".join(words), " ".join(codes))
