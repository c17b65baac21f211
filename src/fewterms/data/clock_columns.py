"""Tell from a column's name and first cells whether it is the time, a row number, or a sensor."""

import re
from enum import Enum
from functools import lru_cache
from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.cells import USUAL_CELLS
from fewterms.data.history import usual_step
from fewterms.data.names import plain
from fewterms.data.partition import Kind
from fewterms.errors import InputError

DAY = 86_400.0

_UNIT = r"( (in )?(s|secs?|seconds|[mnuμ]s|millis|min|minutes|h|hr|hours|d|days|utc|local))?"
_STAMP = re.compile(rf"(time ?stamp|date ?time|date|datum|epoch|(unix|epoch) ?time|unix){_UNIT}")
_TIME = re.compile(rf"(time|zeit|temps|tiempo|elapsed( time)?|time elapsed|millis){_UNIT}")
# Such a name may be a physical variable too, so it takes epoch values to make it a clock.
_TIMELY = re.compile(r"t|ts|stamp|.*(time|date|epoch)( .*)?|.* at")
_ROW = re.compile(r"unnamed 0|index|idx|level 0|row ?(id|no|nr|num|number|index)|record")
_COUNTER = re.compile(r"|id|no|nr|row|(record|sample|scan|seq|obs)( ?(id|no|nr|num|number|index))?")
_DIGIT = re.compile(r"\d")

_YEARS = 631_152_000.0, 2_208_988_800.0  # 1990 to 2040, in seconds since 1970
_EXCEL_1970 = 25_569
_LEAST_ROWS = 8  # fewer rise by chance
_LEAST_LEVELS = 12  # more than a sorted experiment gives one factor


class Role(Enum):
    """What a column that is no sensor is."""

    DATES = "dates"
    EPOCH = "the time"
    ELAPSED = "the time since a start"
    ROW_NUMBER = "row numbers"


def role_of(name: str, cells: Any, is_index: bool = False) -> Role | None:
    """The role of a column, given its first cells as a NumPy or an Arrow array."""
    if not isinstance(cells, np.ndarray):
        from fewterms.data.arrow import to_numbers

        if (kind := kind_of_cells(cells)) is not Kind.NUMBER:
            return Role.DATES if kind is Kind.DATE else None
        try:
            cells = to_numbers(cells, USUAL_CELLS, "", name)
        except InputError:  # whoever reads the column says which word it holds
            return None
    if not len(cells) or not (is_index or may_have_role(name, float(cells[0]))):
        return None
    words, values = _words(name)[0], cells[np.isfinite(cells)].astype(np.float64)
    if len(values) < 2:
        return None
    steps = np.diff(values)
    one_way = len(values) >= _LEAST_ROWS and bool((steps >= 0).all() or (steps <= 0).all())
    n_moves, step = np.count_nonzero(steps), usual_step(np.abs(steps))
    runs = one_way and (2 * n_moves > len(steps) or n_moves >= _LEAST_LEVELS)
    unit = _epoch_unit(values.min())
    if unit and unit == _epoch_unit(values.max()):
        # Excel's day numbers are everyday values, and "t" is an everyday variable.
        timely = unit < DAY and words != "t" and _TIMELY.fullmatch(words)
        named = _STAMP.fullmatch(words) or timely
        if named or (runs and (_TIME.fullmatch(words) or _ticks(np.abs(steps) * unit, unit))):
            return Role.EPOCH
    if is_index and runs and (values % 1).any() and words in ("index", "index level 0", "t"):
        return Role.ELAPSED
    if _ROW.fullmatch(words) or _COUNTER.fullmatch(words):
        distinct = (values % 1 == 0).all() and len(np.unique(values)) == len(values) >= _LEAST_ROWS
        if distinct and (_ROW.fullmatch(words) or (one_way and step == 1)):
            return Role.ROW_NUMBER
    if runs and (_TIME.fullmatch(words) or _STAMP.fullmatch(words)):
        return Role.ELAPSED
    return None


def may_have_role(name: str, value: float) -> bool:
    """A quick test, on one value, that nearly every sensor fails."""
    return _words(name)[1] or _epoch_unit(value) is not None


def is_clock_name(name: str) -> bool:
    """Whether the whole name is one for the time, as "Time (s)" is and "Time zone" isn't."""
    words = _words(name)[0]
    return words in ("t", "ts", "stamp") or bool(_STAMP.fullmatch(words) or _TIME.fullmatch(words))


def kind_of_cells(cells: Any) -> Kind:
    """What a column's first cells hold."""
    if isinstance(cells, np.ndarray):
        return Kind.NUMBER
    from fewterms.data.arrow import kind_of, typed_kind

    if typed_kind(cells.type) is None:  # a word such as "-" may stand for a missing time
        words = [word for word in cells.to_pylist() if word]
        digital = [word for word in words if _DIGIT.search(word)]
        if 2 * len(digital) > len(words):
            return USUAL_CELLS.kind(digital[:_LEAST_ROWS])
    return kind_of(cells, USUAL_CELLS)


def is_epoch(values: Floats) -> bool:
    """Whether these times tell the date."""
    known = values[np.isfinite(values)]
    return bool(len(known) and _epoch_unit(float(known.min())))


def epoch_seconds(values: Floats) -> Floats:
    """Times in Unix's count, of any unit, or in Excel's, as seconds since 1970; else NaN."""
    known = values[np.isfinite(values)]
    unit = (_epoch_unit(float(np.median(known))) if len(known) else None) or np.nan
    # Excel's fraction of a day is inexact, and 8:00 must not come out just before it.
    return np.round((values - _EXCEL_1970) * DAY, 3) if unit == DAY else values * unit


@lru_cache(maxsize=2**14)
def _words(name: str) -> tuple[str, bool]:
    """A name's words, and whether they hint at a role."""
    words = " ".join(re.findall(r"[^\W_]+", plain(name)))
    return words, any(p.fullmatch(words) for p in (_STAMP, _TIME, _TIMELY, _ROW, _COUNTER))


def _epoch_unit(value: float) -> float | None:
    """The seconds in one unit, if the value is a recent time in Unix's count or in Excel's."""
    if _YEARS[0] < (value - _EXCEL_1970) * DAY < _YEARS[1]:
        return DAY
    if value > _YEARS[0]:
        for unit in (1.0, 1e-3, 1e-6, 1e-9):
            if _YEARS[0] < value * unit < _YEARS[1]:
                return unit
    return None


def _ticks(steps: Floats, unit: float) -> bool:
    """Whether steps, in seconds, are a logger's: mostly even, and a round part of a day.

    A sweep of a frequency or a pressure, or a meter's total, may rise through the same values.
    """
    step = usual_step(steps)
    even = np.mean(np.abs(steps[steps > 0] - step) <= 0.05 * step) > 0.6
    rounds = np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 24, 30]) * np.c_[[1, 60, 3600]]
    is_round = (np.abs(step / rounds - 1) < 0.02).any() and step < 1.02 * DAY
    return bool(even and (is_round or (step < 1 and unit < DAY)))
