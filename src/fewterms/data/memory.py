"""Rows in memory: arrays, dicts of columns and eager data frames. Nothing is copied whole."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewterms.arrays import Floats, Ints
from fewterms.data.cells import Cells
from fewterms.data.names import locate
from fewterms.data.partition import (
    GLANCE_ROWS,
    Batch,
    Kind,
    Labels,
    Partition,
    Schema,
    block_rows,
    picked,
    side_by_side,
)
from fewterms.errors import InputError

_TASK_VALUES = 2**20  # the least that is worth a task of its own
_MOST_TASKS = 8
_WORTH_A_VIEW = 2**15  # values


class InMemory(Partition):
    """A partition that can be sliced, and sampled without reading it all."""

    n_rows: int
    origin: Partition | None = None  # that it was loaded from

    def __init__(self, name: str, names: Sequence[str], n_rows: int) -> None:
        self.name, self._names, self.n_rows = name, list(names), n_rows

    def names(self) -> list[str]:
        return self._names

    def count(self) -> int:
        return self.n_rows

    def line_of(self, row: int) -> int | None:
        return None if self.origin is None else self.origin.line_of(row)

    def split(self) -> list[Self]:
        """Slices to share among threads. Their number depends on the size alone."""
        n_columns = len(self._names)
        worth = min(self.n_rows * n_columns // _TASK_VALUES, self.n_rows // (4 * n_columns + 1))
        n_slices = min(2 ** (max(worth, 1).bit_length() - 1), _MOST_TASKS)
        if n_slices == 1:
            return [self]
        slices = []
        for i in range(n_slices):
            start, stop = self.n_rows * i // n_slices, self.n_rows * (i + 1) // n_slices
            part = copy.copy(self)
            part._narrow(slice(start, stop))
            part.n_rows, part.first_row, part.continues = (
                stop - start,
                start,
                i > 0 or self.continues,
            )
            slices.append(part)
        return slices

    def _narrow(self, rows: slice) -> None:
        raise NotImplementedError


class Matrix(InMemory):
    """The columns of a two-dimensional array of numbers."""

    def __init__(self, values: Any, names: Sequence[str], name: str = "X") -> None:
        super().__init__(name, names, len(values))
        self._values = values

    def schema(self) -> Schema:
        return [(name, Kind.NUMBER) for name in self._names]

    def batches(self, numbers: Sequence[str], labels: Sequence[str] = ()) -> Iterator[Batch]:
        columns, size = self._columns(numbers), block_rows(len(numbers))
        label_columns = locate(labels, self._names, self.name) if labels else []
        for start in range(0, self.n_rows, size):
            rows = self._values[start : start + size]
            values = np.asarray(picked(rows, columns, 1), dtype=np.float64)
            yield Batch(values, [_to_arrow(rows[:, i]) for i in label_columns])

    def take(self, numbers: Sequence[str], rows: Ints) -> Floats:
        taken = picked(picked(self._values, rows), self._columns(numbers), 1)
        return np.asarray(taken, dtype=np.float64)

    def _columns(self, names: Sequence[str]) -> slice | list[int]:
        if list(names) == self._names[: len(names)]:
            return slice(len(names))
        return locate(names, self._names, self.name)

    def _narrow(self, rows: slice) -> None:
        self._values = self._values[rows]


class ColumnArrays(InMemory):
    """Separate columns: NumPy arrays of numbers, and Arrow arrays of anything else.

    ``index`` has the levels of a pandas index by name. They are converted only if they are read.
    """

    def __init__(
        self,
        names: Sequence[str],
        columns: Sequence[Any],
        cells: Cells,
        name: str,
        index: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(name, names, len(columns[0]) if columns else 0)
        self._columns, self._cells, self._index = list(columns), cells, index or {}

    def index_names(self) -> list[str]:
        return list(self._index)

    def declared_categories(self) -> list[str]:
        pairs = zip(self._names, self._columns, strict=True)
        return [name for name, column in pairs if hasattr(column, "dictionary")]

    def glance(self, names: Sequence[str]) -> list[Any]:
        return self._labels(names, slice(GLANCE_ROWS))

    def units(self) -> dict[str, str]:
        if self.origin is not None:
            return self.origin.units()
        pairs = zip(self._names, self._columns, strict=True)
        texts = {name: column for name, column in pairs if not isinstance(column, np.ndarray)}
        if not texts:
            return {}
        from fewterms.data.arrow import units_of

        return units_of(texts, self._cells)

    def schema(self) -> Schema:
        return [(name, self._kind(i)) for i, name in enumerate(self._names)]

    def batches(self, numbers: Sequence[str], labels: Sequence[str] = ()) -> Iterator[Batch]:
        columns, size = self._numbers(numbers), block_rows(len(numbers))
        others, matrix = list(map(_to_arrow, self._labels(labels, slice(None)))), None
        if self.n_rows * len(columns) > _WORTH_A_VIEW:
            matrix = _as_matrix(columns)
        for start in range(0, self.n_rows, size):
            rows = slice(start, min(start + size, self.n_rows))
            if matrix is None:
                values = side_by_side([column[rows] for column in columns], rows.stop - start)
            else:
                values = matrix[rows]
            yield Batch(values, [column[rows] for column in others])

    def take(self, numbers: Sequence[str], rows: Ints) -> Floats:
        return side_by_side([column[rows] for column in self._numbers(numbers)], len(rows))

    def _labels(self, names: Sequence[str], rows: slice) -> list[Any]:
        places = locate(names, [*self._names, *self._index], self.name) if names else []
        levels, n_columns = list(self._index.values()), len(self._columns)
        return [
            self._columns[i][rows] if i < n_columns else _level(levels[i - n_columns][rows])
            for i in places
        ]

    def _kind(self, position: int) -> Kind:
        if isinstance(self._columns[position], np.ndarray):
            return Kind.NUMBER
        from fewterms.data.arrow import kind_of

        return kind_of(self._columns[position], self._cells)

    def _numbers(self, names: Sequence[str]) -> list[Any]:
        columns = [self._columns[i] for i in locate(names, self._names, self.name)]
        for i, column in enumerate(columns):
            if not isinstance(column, np.ndarray):
                from fewterms.data.arrow import to_numbers

                columns[i] = to_numbers(column, self._cells, self.name, names[i], self.first_row)
        return columns

    def _narrow(self, rows: slice) -> None:
        self._columns = [column[rows] for column in self._columns]
        self._index = {name: level[rows] for name, level in self._index.items()}


def from_mapping(table: Mapping[Any, Any], cells: Cells, name: str = "The table") -> ColumnArrays:
    """A dict of columns."""
    columns = [
        values if _is_plain(values) else _column(values, f"Column {key!r}")
        for key, values in table.items()
    ]
    for key, column in zip(table, columns, strict=True):
        if len(column) != len(columns[0]):
            raise InputError(
                f"Column {key!r} has {len(column):,} rows and {next(iter(table))!r} has "
                f"{len(columns[0]):,}. All columns must be equally long."
            )
    return ColumnArrays([str(key) for key in table], columns, cells, name)


def from_pandas(frame: Any, cells: Cells, name: str) -> InMemory:
    """A pandas frame, which hands out its columns faster than narwhals does."""
    columns = [_column(series, name) for _, series in frame.items()]
    names = [str(key) for key in frame.columns]
    return ColumnArrays(names, columns, cells, name, index_levels(frame.index, names))


def index_levels(index: Any, columns: Sequence[str]) -> dict[str, Any]:
    """The levels of a pandas index that may be a clock. One without a name is called "index"."""
    levels = {}
    for i, name in enumerate(index.names):
        level = index if index.nlevels == 1 else index.get_level_values(i)
        if name is not None or level.dtype.kind not in "iub":
            levels["index" if name is None else str(name)] = level
    return {name: level for name, level in levels.items() if name not in columns}


def _level(level: Any) -> Any:
    periods = hasattr(level, "to_timestamp")
    return _column((level.to_timestamp() if periods else level).to_series(), "The index")


def as_numbers(values: Any, name: str) -> Any:
    """Anything like an array as one of real numbers, of its own type where it has one."""
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is sparse, which isn't supported. Pass {name}.toarray().")
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and not array.ndim:
            raise ValueError(f"got a {type(values).__name__}, which is no array or known table.")
        if array.dtype.kind == "O" and hasattr(values, "fillna"):
            array = np.asarray(values.astype(np.float64))  # pandas' NA becomes NaN
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def as_targets(y: Any, names: Sequence[str]) -> dict[str, Floats]:
    """Measured values for a fitted model, as a column for each of these names of its targets."""
    values = as_numbers(y, "y")
    values = values[:, None] if values.ndim == 1 else values
    if values.shape[1:] != (len(names),):
        raise InputError(
            f"y has the shape {values.shape}, and the model has {len(names)} target(s). "
            "Pass a column for each, with NaN where nothing was measured."
        )
    return dict(zip(names, values.T, strict=True))


def _as_matrix(columns: Sequence[Any]) -> Floats | None:
    """The columns as a view, if they lie evenly spaced in one array of floats, as in pandas."""
    first = columns[0]
    kinds = {(id(column.base), column.dtype, column.strides) for column in columns}
    if first.base is None or kinds != {(id(first.base), np.dtype(np.float64), first.strides)}:
        return None
    steps = {b - a for a, b in pairwise(column.ctypes.data for column in columns)}
    if len(steps) != 1:
        return None
    return as_strided(first, (len(first), len(columns)), (*first.strides, *steps), writeable=False)


def _is_plain(values: Any) -> bool:
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiub"


def _column(values: Any, name: str) -> Any:
    if np.ma.isMaskedArray(values):
        return as_numbers(values, name)
    if hasattr(dtype := getattr(values, "dtype", None), "tz") or hasattr(dtype, "freq"):
        return _to_arrow(values)  # pandas' own kinds of time, on which `values` warns
    if hasattr(dtype, "ordered") and hasattr(values, "iloc"):
        # pandas' categories stay so even if they are numbers. The bins of `pd.cut` need names.
        is_binned = hasattr(values.cat.categories, "left")
        return _to_arrow(values.cat.rename_categories(str) if is_binned else values)
    array = values.values if hasattr(values, "iloc") else values
    array = array if hasattr(array, "__arrow_array__") else np.asarray(array)
    if array.ndim != 1:
        raise InputError(f"{name} has the shape {array.shape}; it must have one value a row.")
    if isinstance(array, np.ndarray) and array.dtype.kind in "fiubc":
        return as_numbers(array, name) if array.dtype.kind == "c" else array
    return _to_arrow(array)


def _to_arrow(column: Any) -> Labels:
    import pyarrow as pa

    from fewterms.data.arrow import from_objects

    array = column if isinstance(column, pa.Array) else from_objects(column)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
