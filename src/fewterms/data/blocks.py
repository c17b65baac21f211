"""The unit of work: some rows of the columns that a job selected, as float64."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewterms.arrays import Bools, Floats, Ints
from fewterms.data.glitches import Blanking
from fewterms.data.levels import Levels
from fewterms.data.partition import Labels, picked
from fewterms.data.wall_clock import Calendar
from fewterms.errors import InputError
from fewterms.filters import Filter


@dataclass(frozen=True)
class Selection:
    """Which columns to read. With ``lags``, input i is its column ``lags[i]`` rows earlier.

    With ``filters`` too, the column first passes through ``filters[i]``. A lag that reaches over a
    break is missing or, if the plant is taken to have been ``at_rest``, the first value after it.

    ``time`` names the clock. With ``time_found`` nobody named it, so data may come without it.
    ``time_format`` is how the training data wrote its dates, and decides where new data can't.
    An input that has ``levels`` is a category, and its column in a block holds their codes.
    """

    inputs: tuple[str, ...]
    targets: tuple[str, ...] = ()
    weight: str | None = None
    lags: tuple[int, ...] = ()
    time: str | None = None
    step: float | None = None  # the usual time from one row to the next
    labels: tuple[str, ...] = ()
    blanking: Blanking | None = None  # of the inputs' and targets' glitches
    time_found: bool = False
    time_format: str | None = None
    filters: tuple[Filter, ...] = ()
    at_rest: bool = False
    levels: Levels = field(default_factory=dict, hash=False)
    calendar: Calendar | None = None

    @property
    def categorical(self) -> list[int]:
        """The positions of the inputs that are categories."""
        return [i for i, name in enumerate(self.inputs) if name in self.levels]

    @property
    def timed(self) -> list[str]:
        """The inputs that come from the calendar."""
        made = () if self.calendar is None else (self.calendar.hour, self.calendar.weekday)
        return [name for name in made if name in self.inputs]

    @property
    def numbers(self) -> tuple[str, ...]:
        """The inputs, the targets and the weight, in the order of a block's columns."""
        return self.inputs + self.targets + (() if self.weight is None else (self.weight,))

    @property
    def depth(self) -> int:
        """How many rows before its own a row needs."""
        differences = (
            lag + 1 for lag, f in zip(self.lags, self.filters, strict=False) if f.differenced
        )
        return max([0, *self.lags, *differences])

    def narrowed(self, inputs: Sequence[int]) -> "Selection":
        """The selection with only the inputs at these positions."""
        lags = tuple(self.lags[i] for i in inputs) if self.lags else ()
        filters = tuple(self.filters[i] for i in inputs) if self.filters else ()
        names = tuple(self.inputs[i] for i in inputs)
        return replace(self, inputs=names, lags=lags, filters=filters)


@dataclass(frozen=True)
class Block:
    """Rows with their positions in the whole source. The arrays may be the caller's own."""

    positions: Ints
    X: Floats
    Y: Floats
    weights: Floats | None
    selection: Selection
    source: str
    labels: Sequence[Labels] = ()
    history: Ints | None = None  # with lags: how many rows lead up to each without a break
    times: Floats | None = None  # with a clock: in seconds for dates, and NaN where missing

    def __len__(self) -> int:
        return len(self.positions)

    def alone(self) -> tuple["Block", ...]:
        """The summary that keeps every row."""
        return (self,)

    def rows(self, kept: slice | Ints | Bools) -> "Block":
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[kept]
        history = None if self.history is None else self.history[kept]
        labels = [column.take(np.arange(len(self))[kept]) for column in self.labels]
        X, Y = picked(self.X, kept), picked(self.Y, kept)
        times = None if self.times is None else self.times[kept]
        return Block(
            self.positions[kept], X, Y, weights, self.selection, self.source, labels, history, times
        )

    def narrowed(self, inputs: Sequence[int]) -> "Block":
        """The block with only the inputs at these positions."""
        return replace(self, X=self.X[:, list(inputs)], selection=self.selection.narrowed(inputs))

    def at(self, positions: Ints) -> "Block":
        """A copy of the rows at those of these ascending positions that it has."""
        if not len(self):
            return self
        start, stop = int(self.positions[0]), int(self.positions[-1]) + 1
        # Unlike `searchsorted`, this doesn't hand the GIL over for so little.
        first, last = bisect_left(positions, start), bisect_left(positions, stop)
        if last - first == len(self) == stop - start:
            weights = None if self.weights is None else self.weights.copy()
            return replace(self, X=self.X.copy("K"), Y=self.Y.copy(), weights=weights)
        if len(self) == stop - start:  # no row is left out, so no search is needed
            return self.rows(positions[first:last] - start)
        found = np.searchsorted(self.positions, positions[first:last])
        return self.rows(found[self.positions[found] == positions[first:last]])

    def with_past(self) -> "Block":
        """The rows that are far enough into their recording for every lag."""
        if self.history is None:
            return self
        deep = self.history >= self.selection.depth
        return self if deep.all() else self.rows(deep)

    def missing(self) -> Bools:
        """Which values are missing, by row and by `Selection.numbers`. Infinity is an error."""
        weights = None if self.selection.weight is None else self.weights  # a loss's are no column
        values = np.column_stack([self.X, self.Y] if weights is None else [self.X, self.Y, weights])
        refuse_infinity(values, self.selection.numbers, self.source)
        gaps: Bools = np.isnan(values)
        return gaps

    def usable(self) -> "Block":
        """The rows with no missing value and a weight above zero."""
        with np.errstate(all="ignore"):
            finite = np.isfinite(np.einsum("ij->", self.X) + np.einsum("ij->", self.Y))
        kept = np.ones(len(self), dtype=bool)
        if not finite:
            kept &= ~self.missing().any(axis=1)
        if self.weights is not None:
            kept &= self.weights > 0
        return self if kept.all() else self.rows(kept)


def stacked(blocks: Sequence[Block]) -> Block:
    """Blocks, of which there is at least one, as one."""
    first = blocks[0]
    if len(blocks) == 1:
        return first

    def joined(field: str) -> Any:
        parts = [getattr(block, field) for block in blocks]
        return None if parts[0] is None else np.concatenate(parts)

    fields = ("positions", "X", "Y", "weights", "history", "times")
    arrays = {field: joined(field) for field in fields}
    return replace(first, labels=(), **arrays)


def refuse_infinity(values: Floats, names: Sequence[str], source: str) -> None:
    """Raise the error for the first column of ``values`` that holds an infinity, if one does."""
    infinite = np.isinf(values).any(axis=0)
    if infinite.any():
        raise InputError(
            f"{source} has infinity in column {names[int(infinite.argmax())]!r}. "
            "Correct it, or leave the cell empty (NaN) so that its row is left out."
        )
