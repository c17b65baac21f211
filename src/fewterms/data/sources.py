"""Turn whatever a user passes as a table into partitions."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from fewterms.data.cells import Cells
from fewterms.data.conditions import Condition, parse_conditions
from fewterms.data.files import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, File, find_files
from fewterms.data.folders import is_table
from fewterms.data.joins.settings import TICKS, duration
from fewterms.data.memory import Matrix, as_numbers, from_mapping, from_pandas
from fewterms.data.partition import Partition, ReadOptions
from fewterms.errors import InputError

if TYPE_CHECKING:
    from fewterms.data.last_rows import Side

_SPLIT_FILES = 32  # with more files than this, a file is small enough a share of the work
_SMALL_FILE = 2**19  # bytes of Parquet, below which opening it for each pass outweighs reading it


class Joined(tuple[Any, ...]):
    """Sources whose rows are lined up by time, where those of a list follow each other."""


@dataclass(frozen=True)
class Source:
    """A source with options for reading it. Make one with `read`."""

    source: Any = field(repr=False)  # a URL may hold a password
    options: ReadOptions
    conditions: tuple[Condition, ...]
    side: "Side | None" = None  # if only the start or the end of the record is meant

    @property
    def lines_up(self) -> bool:
        """Whether it is a join, or has named tags, a grid, or values that hold."""
        inner, options = self.source, self.options
        asked = isinstance(inner, Joined) or options.tags or options.values or options.every
        nested = isinstance(inner, Source) and inner.lines_up
        return bool(asked) or options.within is not None or nested

    def opened(self, name: str = "The table") -> list[Partition]:
        """Its partitions, in order. The conditions are left to whoever reads them."""
        parts = partitions(self.source, self.options, name)
        if codes := _cells(self.options).codes:
            in_single = [float(np.float32(code)) for code in codes if abs(code) < 3.4e38]
            for part in parts:
                part.codes = (*part.codes, *codes, *in_single)
        for part in parts:
            part.missing += self.options.missing
        return parts


def read(
    source: Any,
    *,
    where: str | Iterable[str] = (),
    missing: str | float | Iterable[str | float] = (),
    separator: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
    skip_lines: int = 0,
    sheet: str | None = None,
    encoding: str = "utf-8",
    time: str | None = None,
    time_format: str | None = None,
    time_zone: str | None = None,
    tags: str | None = None,
    values: str | None = None,
    every: Any = None,
    within: Any = None,
) -> Source:
    """A source with options, for any fit or prediction. Nothing is read yet.

    Parameters
    ----------
    where
        Conditions such as ``"load > 10"`` that a row must meet to be used.
    missing
        Words or numbers that stand for a missing value, such as ``"Bad Input"`` or ``-9999``.
    separator, decimal, header_line
        For a file where these can't be worked out. ``header_line=0`` says that there is none.
    skip_lines
        Lines at the top of each file to pass over, such as a title above rows with no header.
    sheet
        The sheet of a workbook that has several.
    encoding
        That of a text file, by Python's name for it, such as ``"cp1252"`` or ``"utf-16"``.
    time
        The column, or the pandas index, that is the clock. By default it is found.
    time_format
        How its cells are written, where that can't be worked out: ``"dmy"``, ``"mdy"``, ``"ymd"``,
        or a pattern such as ``"%d.%m.%Y %H:%M"``.
    time_zone
        That of times without one, such as ``"Europe/Berlin"``, to join them to times that have one.
    tags, values
        In an export with a row for each tag and time, the columns of the names and of the values.
        ``values`` alone says that each file holds one tag, and is named after it.
    every
        Average the readings onto a grid of this step, such as ``"1min"``.
    within
        How long a tag's last value holds, such as ``"10min"``. By default, its own rate decides.
    """
    words = tuple(map(str, [missing] if isinstance(missing, str | float | int) else missing))
    options = ReadOptions(
        missing=words,
        separator=separator,
        decimal=decimal,
        header_line=header_line,
        skip_lines=skip_lines,
        sheet=sheet,
        encoding=encoding,
        time=time,
        time_format=time_format,
        time_zone=time_zone,
        tags=tags,
        values=values,
        every=duration(every, "every", least=1 / TICKS),
        within=duration(within, "within"),
    )
    conditions = parse_conditions([where] if isinstance(where, str) else where)
    return Source(source, options, tuple(replace(c, missing=words) for c in conditions))


def join(plant: Any, lab: Any, *others: Any, time: str | None = None, within: Any = None) -> Source:
    """Sources side by side, lined up by time. It is a source like any other.

    Each row has every sensor's last value, and never a later one. A value of the target counts
    once, whichever source holds it. Nothing is read yet.

    Parameters
    ----------
    time
        The clock of the sources that have such a column. Otherwise it is found.
    within
        How long a sensor's last value holds, such as ``"10min"``. By default, its own rate decides.
    """
    for source in (sources := Joined((plant, lab, *others))):
        if not is_source(source):
            raise InputError(
                f"A {type(source).__name__} has no named columns, and so no times to join by. "
                "Pass a data frame, a dict of columns, a path or ft.sql(...)."
            )
    return read(sources, time=time, within=within)


def is_query(data: Any) -> bool:
    """Whether ``data`` came from `fewterms.sql`. Importing its class would import Arrow."""
    return hasattr(type(data), "partitions") and hasattr(data, "partition_on")


def is_source(data: Any) -> bool:
    """Whether ``data`` has named columns, as opposed to being an array."""
    if isinstance(data, list | tuple):
        return bool(data) and is_source(data[0])
    if isinstance(data, str | os.PathLike | Source) or is_query(data):
        return True
    if isinstance(data, Mapping):
        return not hasattr(data, "toarray")
    kind = type(data)
    return hasattr(kind, "columns") or bool(getattr(getattr(data, "dtype", None), "names", None))


@lru_cache(maxsize=4)
def default_names(n_columns: int) -> tuple[str, ...]:
    """What the columns of an array are called."""
    return tuple(f"x{i}" for i in range(n_columns))


def array_partitions(X: Any, names: Sequence[str] | None = None) -> list[Partition]:
    """An array, or a list of arrays with the same columns. ``names`` says what those are."""
    is_list = isinstance(X, list | tuple) and bool(X) and getattr(X[0], "ndim", 0) == 2
    parts: list[Partition] = []
    for item in X if is_list else [X]:
        array = as_numbers(item, "X")
        if array.ndim != 2:
            raise InputError(
                f"X must be two-dimensional, rows by columns, but its shape is {array.shape}. "
                "For a single input, pass X.reshape(-1, 1)."
            )
        names = default_names(array.shape[1]) if names is None else names
        if len(names) != array.shape[1]:
            raise InputError(
                f"X has {array.shape[1]} columns, where {len(names)} are expected. "
                "Pass them all and in order, or a table with named columns."
            )
        parts += Matrix(array, names).split()
    return parts


def partitions(source: Any, options: ReadOptions, name: str = "The table") -> list[Partition]:
    """The partitions of any source, in order."""
    if isinstance(source, Source):
        if source.lines_up:
            raise InputError(
                "Tags, grids and joins hold for a whole source, so they can't be part of a list. "
                "Write ft.read([a, b], tags=...) or ft.join([a, b], [c, d])."
            )
        if source.conditions:
            raise InputError(
                "Conditions hold for a whole source: write ft.read([a, b], where=...)."
            )
        if source.options.time or source.options.time_format:
            raise InputError("A source has one clock: write ft.read([a, b], time=...).")
        return source.opened(name)
    if isinstance(source, list | tuple):
        if not source:
            raise InputError("The list of sources is empty. Pass at least one table.")
        items = enumerate(source, 1)
        return [
            part
            for i, item in items
            for part in partitions(item, options, f"Table {i} of the list")
        ]
    cells = _cells(options)
    if isinstance(source, str | os.PathLike):
        files = find_files(os.fspath(source))
        return [part for file in files for part in _file_partitions(file, options, len(files))]
    if is_query(source):
        return list(source.partitions(cells))
    if isinstance(source, Mapping):
        return list(from_mapping(source, cells, name).split())
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return list(from_pandas(source, cells, name).split())
    if fields := getattr(getattr(source, "dtype", None), "names", None):
        return partitions({key: source[key] for key in fields}, options, name)
    if hasattr(type(source), "to_delayed"):
        from fewterms.data.dask_frames import from_dask

        return from_dask(source, cells)
    from fewterms.data.frames import from_frame

    parts = from_frame(source, cells, name)
    if parts is None:
        raise InputError(
            f"A {type(source).__name__} is not a table. Pass a data frame, a dict of columns, "
            "a path, ft.sql(...), or a list of those."
        )
    return parts


@lru_cache(maxsize=4)
def _cells(options: ReadOptions) -> Cells:
    return Cells(options.decimal or ".", options.missing)


def _file_partitions(file: File, options: ReadOptions, n_files: int) -> list[Partition]:
    # Readers are imported here so that a fit on arrays never pays for Arrow.
    suffix = os.path.splitext(file.path)[1].lower()
    magic = b""
    if n_files == 1 or not is_table(file.name):
        with file.stream() as stream:
            magic = stream.read(4)
    parts: list[Partition]
    if suffix in PARQUET_SUFFIXES or magic == b"PAR1":
        from fewterms.data.parquet import ParquetPart

        whole = ParquetPart(file, _cells(options))
        parts = whole.split() if n_files <= _SPLIT_FILES else [whole]
        whole.parsed = n_files > _SPLIT_FILES and not file.system and file.size() < _SMALL_FILE
    elif suffix in WORKBOOK_SUFFIXES or magic == b"PK\x03\x04":
        from fewterms.data.excel import Worksheet

        parts = [Worksheet(file, options)]
    else:
        from fewterms.data.delimited import Delimited

        parts = [Delimited(file, options)]
    if file.keys:
        from fewterms.data.hive import WithKeys

        parts = [WithKeys(part, file.keys) for part in parts]
    return parts
