"""Cut the time of day out of cells of text, however the date around it is spelled."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewterms.arrays import Floats
from fewterms.data.arrow import text_scalar, to_numbers
from fewterms.data.cells import USUAL_CELLS
from fewterms.data.partition import Labels

_PARTS = (
    r"^(?:(?P<before>.*?)[\sT_,-]+)??(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d)(?:[.,](?P<fraction>\d+)|:(?P<milli>\d{1,3}))?)?(?P<after>.*)$"
)
_MOST_DIGITS = 15  # which a float holds exactly


class CutTimes(NamedTuple):
    """For each cell, its hour, the whole seconds past that, and the fraction of a second.

    ``around`` has what stands before the time of day, a line break, and what stands after it. It
    has the whole of a cell without a time of day, and "?" for a missing one.
    """

    around: Labels
    hour: Floats | float
    seconds: Floats | float
    fraction: Floats | float


def cut(text: Labels) -> CutTimes:
    """The parts of a column of trimmed text."""
    return _by_position(text) or _by_search(text)


def _by_search(text: Labels) -> CutTimes:
    parts = pc.extract_regex(text, _PARTS)
    field = {key.name: pc.struct_field(parts, key.name) for key in parts.type}

    def number(key: str, prefix: str = "0") -> Floats | float:
        if not pc.max(pc.binary_length(field[key])).as_py():  # no cell has this part
            return 0.0
        digits = pc.binary_join_element_wise(
            text_scalar(prefix), field[key].fill_null(text_scalar("")), text_scalar("")
        )
        return to_numbers(digits.cast(pa.float64()), USUAL_CELLS, "", "")

    # Spreadsheets drop the time of day at midnight, which leaves the date alone.
    around = pc.binary_join_element_wise(field["before"], field["after"], text_scalar("\n"))
    return CutTimes(
        around=pc.coalesce(around, text, text_scalar("?")),
        hour=number("hour"),
        seconds=60 * number("minute") + number("second"),
        fraction=number("fraction", "0.") + number("milli") / 1000,
    )


def _by_position(text: Labels) -> CutTimes | None:
    """The same, ten times as fast, if the cells differ in nothing but their digits.

    What matches alike with the lowest and with the highest digit in every place does so in all.
    """
    if text.null_count or not len(text):
        return None
    ends = np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)
    if np.ptp(np.diff(ends)):
        return None
    cells = np.frombuffer(text.buffers()[2], np.uint8)[ends[0] : ends[-1]]
    places = cells.reshape(len(text), -1).T.copy()
    low, high = places.min(axis=1), places.max(axis=1)
    if not ((low == high) | ((low >= ord("0")) & (high <= ord("9")))).all():
        return None
    hit, other = (re.match(_PARTS.encode(), end.tobytes()) for end in (low, high))
    if not (hit and other and hit.regs == other.regs) or len(hit["fraction"] or "") > _MOST_DIGITS:
        return None

    def number(key: str) -> Floats:
        digits = places[slice(*hit.span(key))] - ord("0")
        return np.asarray(10.0 ** np.arange(len(digits))[::-1] @ digits)

    return CutTimes(
        around=pc.binary_replace_slice(text, max(hit.end("before"), 0), hit.start("after"), "\n"),
        hour=number("hour"),
        seconds=60 * number("minute") + number("second"),
        fraction=number("fraction") / 10.0 ** len(hit["fraction"] or "") + number("milli") / 1000,
    )
