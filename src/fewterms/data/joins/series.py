"""The readings of one tag, in memory or in a temporary file, and look-ups in them by time."""

import shutil
import tempfile
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fewterms.arrays import Floats, Ints
from fewterms.data.joins.settings import FOREVER
from fewterms.errors import InputError

Readings: TypeAlias = tuple[Ints, Floats]  # times in ticks, and values

HELD_VALUES = 2**24  # 128 MB of times and values, over all the series of a source
PIECE_READINGS = 2**19  # worked on at a time
_WORTH_A_CALL = 2**13  # readings, which aren't copied just to join them to others
_MARK = 1024  # readings for each time that stays in memory, to find the others by


class Scratch:
    """Moves the readings of its series to one private file whenever they outgrow memory."""

    def __init__(self) -> None:
        self.series = weakref.WeakSet[Series]()
        self._n_held = 0

    @cached_property
    def folder(self) -> Path:
        """A temporary folder that lasts as long as this does."""
        folder = Path(tempfile.mkdtemp(prefix="fewterms-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def count(self, n_values: int) -> None:
        """Note that so many more times and values are in memory."""
        self._n_held += n_values
        if self._n_held <= HELD_VALUES:
            return
        try:
            for series in list(self.series):
                series.spill(self.folder / "readings")
        except OSError as error:
            raise InputError(
                f"The readings are too many for memory, and their copy in {tempfile.gettempdir()} "
                f"failed: {error}. Set TMPDIR to a disk with 16 bytes for each."
            ) from None
        self._n_held = 0


class _Chunk:
    """Consecutive readings. In a file, all their times are followed by all their values."""

    def __init__(self, times: Ints, values: Floats, path: Path | None = None) -> None:
        self.size, self.first, self.marks = len(times), int(times[0]), times[::_MARK].copy()
        self.last, self.path = int(times[-1]), path
        if path is None:
            self._readings = times, values
            return
        with path.open("ab") as stream:
            self._offset = stream.tell()
            stream.writelines(np.ascontiguousarray(part).data for part in (times, values))

    def read(self, start: int = 0, stop: int = FOREVER) -> Readings:
        if self.path is None:
            return self._readings[0][start:stop], self._readings[1][start:stop]
        count, offset = min(stop, self.size) - start, self._offset + 8 * start
        times = np.fromfile(self.path, np.int64, count, offset=offset)
        return times, np.fromfile(self.path, np.float64, count, offset=offset + 8 * self.size)

    def around(self, low: int, high: int) -> Readings:
        start = max(int(self.marks.searchsorted(low)) - 1, 0)
        return self.read(_MARK * start, _MARK * int(self.marks.searchsorted(high, "right")))


class Series:
    """Readings in the order in which they were added. Look-ups need that to be by time."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch, self.size = scratch, 0
        self._chunks: list[_Chunk] = []
        scratch.series.add(self)

    def add(self, times: Ints, values: Floats | None = None, shares_times: bool = False) -> None:
        """Append readings, or bare times. The arrays must not be changed afterwards."""
        n_values = len(times) * ((values is not None) + (not shares_times))
        values = np.broadcast_to(0.0, len(times)) if values is None else values
        for start in range(0, len(times), PIECE_READINGS):
            rows = slice(start, start + PIECE_READINGS)
            self._chunks.append(_Chunk(times[rows], values[rows]))
        self.size += len(times)
        self.scratch.count(n_values)

    def spill(self, path: Path) -> None:
        """Move the readings that are in memory to the end of a file."""
        held = _coalesced(chunk.read() for chunk in self._chunks if chunk.path is None)
        moved = [_Chunk(times, values, path) for times, values in held]
        self._chunks = [chunk for chunk in self._chunks if chunk.path is not None] + moved

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last time."""
        return self._chunks[0].first, self._chunks[-1].last

    def marks(self) -> Ints:
        """Every 1,024th time or so."""
        return np.concatenate([np.empty(0, np.int64), *(chunk.marks for chunk in self._chunks)])

    def pieces(self) -> Iterator[Readings]:
        """All the readings, some at a time."""
        return _coalesced(chunk.read() for chunk in self._chunks)

    def around(self, low: int, high: int) -> Iterator[Readings]:
        """At least the readings from ``low`` to ``high``, and the last one before them."""
        chunks, first = self._chunks, attrgetter("first")
        start = max(bisect_left(chunks, low, key=first) - 1, 0)
        reached = chunks[start : bisect_right(chunks, high, key=first)]
        return _coalesced(chunk.around(low, high) for chunk in reached)

    def stretches(self, count: int = 8) -> list[Readings]:
        """Runs of consecutive readings from all over the series; all of a short one."""
        if self.size <= count * _MARK:
            return list(self.pieces())
        firsts = np.cumsum([0, *(chunk.size for chunk in self._chunks)])
        starts = np.linspace(0, self.size - _MARK, count).astype(int)
        places = zip(firsts.searchsorted(starts, "right") - 1, starts, strict=True)
        return [self._chunks[i].read(at - firsts[i], at - firsts[i] + _MARK) for i, at in places]

    def latest(self, times: Ints) -> Readings:
        """The last reading at or before each of these ascending times, or NaN from long ago."""
        when, latest = np.full(len(times), -FOREVER), np.full(len(times), np.nan)
        stop, last = len(times), (-FOREVER, np.nan)
        for own, values in self.around(times[0], times[-1]) if len(times) else ():
            start = int(times.searchsorted(own[0]))
            when[stop:start], latest[stop:start] = last  # the rows between two pieces
            stop, last = int(times.searchsorted(own[-1], "right")), (own[-1], values[-1])
            at = _last_at(own, times[start:stop])
            when[start:stop], latest[start:stop] = own[at], values[at]
        when[stop:], latest[stop:] = last
        return when, latest

    def means(self, ends: Ints, width: int) -> Floats:
        """The mean of the numbers after ``width`` before each end, up to it. NaN for none."""
        sums, counts = np.zeros((2, len(ends)))
        for own, values in self.around(ends[0] - width, ends[-1]):
            known, rows = ~np.isnan(values), slice(*ends.searchsorted([own[0], own[-1] + width]))
            windows = np.column_stack([ends[rows] - width, ends[rows]])
            edges: Ints = own[known].searchsorted(windows, "right")
            sizes = edges[:, 1] - edges[:, 0]
            # Differences of a running sum would let one huge value spoil all later means.
            with np.errstate(all="ignore"):
                parts = np.add.reduceat(np.append(values[known], 0.0), edges.ravel())[::2]
                sums[rows] += np.where(sizes > 0, parts, 0.0)
            counts[rows] += sizes
        return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def all_times(series: Sequence[Series], numbers_only: bool = False) -> Iterator[Ints]:
    """The distinct times of some ordered series, ascending, and some at a time."""
    marks = np.sort(np.concatenate([np.empty(0, np.int64), *(own.marks() for own in series)]))
    stride = max(4 * PIECE_READINGS // _MARK, len(series))
    for low, high in pairwise([-FOREVER, *np.unique(marks[stride::stride]).tolist(), FOREVER]):
        parts = [np.empty(0, np.int64)]
        for times, values in (piece for own in series for piece in own.around(low, high)):
            rows = slice(*times.searchsorted([low, high]))
            part = times[rows][~np.isnan(values[rows])] if numbers_only else times[rows]
            if not np.array_equal(part, parts[-1]):  # tags are often logged together
                parts.append(part)
        merged = np.concatenate(parts)
        if len(merged):
            yield distinct(merged if len(parts) == 2 else np.sort(merged))


def distinct(times: Ints) -> Ints:
    """Ascending times, each once."""
    return np.asarray(times[np.append(True, times[1:] != times[:-1])[: len(times)]])


def _last_at(own: Ints, times: Ints) -> Ints | slice:
    """Where the last of ``own`` at or before each time stands."""
    if len(times):
        stop = int(own.searchsorted(times[-1], "right"))
        start = stop - len(times)
        if start >= 0 and own[start] == times[0] and np.array_equal(own[start:stop], times):
            return slice(start, stop)  # logged together, which needs no search
    return own.searchsorted(times, "right") - 1


def _coalesced(pieces: Iterable[Readings]) -> Iterator[Readings]:
    """The same readings in fewer pieces."""
    held, size = list[Readings](), 0
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece[0])) >= _WORTH_A_CALL:
            yield joined(held)
            held, size = [], 0
    if size:
        yield joined(held)


def joined(pieces: Sequence[Readings]) -> Readings:
    """Some pieces as one."""
    if len(pieces) == 1:
        return pieces[0]
    return np.concatenate([t for t, _ in pieces]), np.concatenate([v for _, v in pieces])
