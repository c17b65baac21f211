"""What every kind of source provides: partitions that can be read on their own, anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from fewterms.arrays import Bools, Floats, Ints
from fewterms.checks import check_choice, check_whole
from fewterms.errors import InputError

Labels: TypeAlias = Any  # a pyarrow array, whose module is imported only where one is made

GLANCE_ROWS = 200
DATE_ORDERS = ("dmy", "mdy", "ymd")


class Kind(Enum):
    """What a column holds."""

    NUMBER = "numbers"
    TEXT = "text"
    DATE = "dates"
    EMPTY = "empty"
    SWITCH = "a switch"  # yes and no, or on and off: numbers, unless other rows hold a third word
    INDEX = "a stored index"  # of numbers, which are read only if they are asked for by name


Schema: TypeAlias = list[tuple[str, Kind]]


@dataclass(frozen=True)
class ReadOptions:
    """How to read tables. `fewterms.read` describes the fields."""

    missing: tuple[str, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    time: str | None = None
    time_format: str | None = None
    skip_lines: int = 0
    tags: str | None = None
    values: str | None = None
    every: float | None = None  # in seconds, as is the next
    within: float | None = None
    time_zone: str | None = None

    def __post_init__(self) -> None:
        if self.time_format not in (None, *DATE_ORDERS) and "%" not in str(self.time_format):
            raise InputError(
                "The time format must be dmy, mdy, ymd or a pattern such as '%d.%m.%Y %H:%M'; "
                f"got {self.time_format!r}."
            )
        check_choice("The decimal mark", self.decimal, (None, ".", ","))
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"The separator must be one character; got {self.separator!r}.")
        if self.header_line is not None:
            check_whole("The header line", self.header_line, 0, 10**5)
        check_whole("The number of lines to skip", self.skip_lines, 0, 10**9)
        if self.header_line and self.header_line <= self.skip_lines:
            raise InputError(
                f"The header on line {self.header_line} is among the {self.skip_lines} lines to "
                "skip. Lines count from the top of the file, so the header's line is enough."
            )
        try:
            "a".encode(self.encoding)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"There is no encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252."
            ) from None


@dataclass(frozen=True)
class Batch:
    """Consecutive rows: the columns asked for as numbers, in any layout, and those as they are."""

    values: Floats
    labels: Sequence[Labels] = ()

    def split(self, size: int) -> Iterator["Batch"]:
        """The same rows, at most ``size`` at a time."""
        for start in range(0, len(self.values), size):
            rows = slice(start, start + size)
            yield Batch(self.values[rows], [column[rows] for column in self.labels])


class Partition(ABC):
    """Some consecutive rows of a source. It pickles small unless its rows are in memory."""

    name: str  # for messages, so never with a password
    codes: tuple[float, ...] = ()  # numbers that stand for a missing value, such as -9999
    missing: tuple[str, ...] = ()  # the user's words for a missing value
    first_row = 0  # in the whole that it is a slice of, for messages
    continues = False  # whether its first row follows the last of the partition before, in time
    parsed = False  # whether reading is slow enough to keep small results in memory
    ordered = True  # whether its rows always come in the same order

    @abstractmethod
    def names(self) -> list[str]:
        """The names of the columns, in order."""

    @abstractmethod
    def schema(self) -> Schema:
        """The columns, in order, with what they hold."""

    @abstractmethod
    def batches(self, numbers: Sequence[str], labels: Sequence[str] = ()) -> Iterator[Batch]:
        """Read these columns. Missing numbers are NaN. The arrays must not be changed."""

    def use_client(self, client: Any) -> None:  # noqa: B027
        """Name the Dask client that can fetch its rows, if they may lie on a cluster."""

    def index_names(self) -> list[str]:
        """The levels of a pandas index, which are no columns but can be read as labels."""
        return []

    def declared_categories(self) -> list[str]:
        """The columns whose type says that they are categories, even if they hold numbers."""
        return []

    def glance(self, names: Sequence[str]) -> list[Any]:
        """The first cells of these columns or index levels, as NumPy or Arrow arrays."""
        for batch in self.batches((), names):
            return [column[:GLANCE_ROWS] for column in batch.labels]
        return [np.empty(0) for _ in names]

    def some_numbers(self) -> dict[str, float]:
        """A value of each column of numbers, as far as one is known without reading rows."""
        return {}

    def expect(self, names: Sequence[str]) -> None:  # noqa: B027
        """Say which columns a job asks for. In a file, the line that names them is the header."""

    def units(self) -> dict[str, str]:
        """Of the columns that hold numbers as text, the unit in their first cells, or ""."""
        return {}

    def line_of(self, row: int) -> int | None:
        """The line of the file that holds this row, for a message. It may read the file again."""
        return None

    def count(self) -> int:
        """The number of rows."""
        return sum(len(batch.values) for batch in self.batches(()))

    def in_fixed_order(self) -> "Partition | None":
        """The same rows, in an order that every read repeats; None if there is no natural one."""
        return self if self.ordered else None

    def size_hint(self, n_columns: int) -> int:
        """Roughly how many values reading ``n_columns`` gives."""
        return self.count() * n_columns

    def take(self, numbers: Sequence[str], rows: Ints) -> Floats:
        """These columns at these rows, which ascend."""
        taken, start = [np.empty((0, len(numbers)))], 0
        for batch in self.batches(numbers) if len(rows) else ():
            first, last = np.searchsorted(rows, [start, start + len(batch.values)])
            taken.append(batch.values[rows[first:last] - start])
            start += len(batch.values)
            if last == len(rows):
                break
        return np.concatenate(taken)


def block_rows(n_columns: int) -> int:
    """Rows to work on at a time: enough to hide Python's overhead, few enough to stay in cache."""
    n_columns = max(n_columns, 1)
    # A wide block needs rows enough to outweigh its square summary, as far as 256 MB allows.
    return min(max(2**20 // n_columns, min(4096, 2**25 // n_columns), 1), 2**15)


def picked(values: Any, kept: slice | Sequence[int] | Ints | Bools, axis: int = 0) -> Any:
    """Rows or columns. ``take`` is twice as fast as indexing, but first copies any other layout."""
    if values.flags.c_contiguous and not isinstance(kept, slice):
        is_mask = np.asarray(kept).dtype == bool
        return values.compress(kept, axis) if is_mask else values.take(kept, axis)
    return values[:, kept] if axis else values[kept]


def side_by_side(columns: Sequence[Any], n_rows: int) -> Floats:
    """Columns as one float64 array, each of them contiguous. One alone may be a view."""
    if len(columns) == 1:
        return np.asarray(columns[0], dtype=np.float64)[:, None]
    return np.array(columns, dtype=np.float64).reshape(len(columns), n_rows).T
