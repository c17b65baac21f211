"""Arrow columns as float64, for every source that arrives as Arrow."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fewterms.arrays import Floats, Ints
from fewterms.data.cells import Cells
from fewterms.data.names import locate
from fewterms.data.partition import Batch, Kind, Labels, Partition, Schema, block_rows
from fewterms.errors import InputError
from fewterms.threads import checkpoint

_LOOK = 1000  # distinct values that tell what a column of text holds
_DOUBLE = pa.float64()
# Arrow puts any mix of these types in a matrix without losing a digit that a float64 would keep.
_PLAIN = {dtype.id for dtype in (_DOUBLE, pa.float32(), pa.int64(), pa.int32())}
_STAMPS = {np.dtype(f"datetime64[{unit}]") for unit in ("s", "ms", "us", "ns")}
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class ArrowPartition(Partition):
    """A partition whose reader gives Arrow record batches."""

    cells: Cells
    counted_in = ""  # for messages, where its rows aren't numbered from the start of the source

    @abstractmethod
    def fields(self) -> pa.Schema:
        """The columns and their types."""

    @abstractmethod
    def records(self, columns: list[str]) -> Iterable[pa.RecordBatch]:
        """Read these columns, which are distinct and spelled as in `fields`."""

    def names(self) -> list[str]:
        return self._columns_and_index[0]

    def index_names(self) -> list[str]:
        return self._columns_and_index[1]

    @cached_property
    def _columns_and_index(self) -> tuple[list[str], list[str]]:
        """pandas and Dask store an index that has no name in a column, which counts as none."""
        names = self.fields().names
        index = [name for name in names if name[:2] == "__" and _UNNAMED_INDEX.fullmatch(name)]
        return [name for name in names if name not in index], index

    def declared_categories(self) -> list[str]:
        return [field.name for field in self.fields() if pa.types.is_dictionary(field.type)]

    def schema(self) -> Schema:
        fields = self.fields()
        kinds = {field.name: typed_kind(field.type) for field in fields}
        if text := [name for name, kind in kinds.items() if kind is None]:
            for record in self.records(text):
                kinds |= {name: kind_of(record[name], self.cells) for name in text}
                break
        for name in (fields.pandas_metadata or {}).get("index_columns", []):
            # A range is stored as a description of it, and has no column.
            if isinstance(name, str) and kinds.get(name) is Kind.NUMBER:
                kinds[name] = Kind.INDEX
        return [(name, kinds[name] or Kind.EMPTY) for name in self.names()]

    def numeric_records(self, columns: list[str]) -> Iterable[pa.RecordBatch]:
        """`records`, of columns that are all wanted as floats."""
        return self.records(columns)

    def batches(self, numbers: Sequence[str], labels: Sequence[str] = ()) -> Iterator[Batch]:
        size = block_rows(len(numbers))
        for rows, numeric, others in self._converted(numbers, labels):
            for first in range(0, len(rows), size):
                values = to_matrix(numeric.slice(first, min(size, len(rows) - first)))
                yield Batch(values, [column.slice(first, size) for column in others])

    def take(self, numbers: Sequence[str], rows: Ints) -> Floats:
        taken, last = np.empty((len(numbers), len(rows))), 0
        for read, numeric, _ in self._converted(numbers, ()) if len(rows) else ():
            first, last = np.searchsorted(rows, [read.start, read.stop]).tolist()
            own = rows[first:last] - read.start
            for target, column in zip(taken[:, first:last], numeric.columns, strict=True):
                target[:] = _as_floats(column)[own]
            if last == len(rows):
                break
        return taken[:, :last].T

    def _converted(
        self, numbers: Sequence[str], labels: Sequence[str]
    ) -> Iterator[tuple[range, pa.RecordBatch, list[Labels]]]:
        """Of each record: which rows it holds, its numbers `with_plain_types`, and its labels."""
        present = self.names() + (self.index_names() if labels else [])
        own = [present[i] for i in locate([*numbers, *labels], present, self.name)]
        read = self.records if labels else self.numeric_records
        start, place = 0, self.name + self.counted_in
        # The first cells of a column of text settle its unit for all records.
        readers: dict[str, Cells] = {}

        def as_numbers(name: str, column: Labels) -> Floats:
            if name not in readers and (cells := suited(column, self.cells)):
                readers[name] = cells
            cells = readers.get(name, self.cells)
            return to_numbers(column, cells, place, name, self.first_row + start)

        for record in read(list(dict.fromkeys(own)) or present[:1]):
            checkpoint()
            numeric = with_plain_types(record.select(own[: len(numbers)]), as_numbers)
            rows = range(start, start := start + record.num_rows)
            yield rows, numeric, [record[name] for name in own[len(numbers) :]]


def with_plain_types(
    record: pa.RecordBatch, as_numbers: Callable[[str, Labels], Floats]
) -> pa.RecordBatch:
    """The record for `to_matrix`. ``as_numbers`` converts the columns that it couldn't take."""
    odd = [i for i, dtype in enumerate(record.schema.types) if dtype.id not in _PLAIN]
    if not odd:
        return record
    names, columns = record.schema.names, record.columns
    for i in odd:
        values = pa.py_buffer(as_numbers(names[i], columns[i]))
        columns[i] = pa.Array.from_buffers(_DOUBLE, len(record), [None, values])
    return pa.RecordBatch.from_arrays(columns, names)


def to_matrix(record: pa.RecordBatch) -> Floats:
    """Columns of floats and integers side by side, each contiguous, with NaN for nulls."""
    if not (record.num_rows and record.num_columns):
        return np.empty(record.shape)
    return np.asarray(record.to_tensor(null_to_nan=True, row_major=False), dtype=np.float64)


def typed_kind(dtype: pa.DataType) -> Kind | None:
    """What a column of this type holds, or None if that depends on its text."""
    if dtype == _DOUBLE:
        return Kind.NUMBER
    types = pa.types
    if types.is_dictionary(dtype):
        return typed_kind(dtype.value_type)
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype):
        return None
    if types.is_integer(dtype) or types.is_floating(dtype):
        return Kind.NUMBER
    if types.is_boolean(dtype) or types.is_decimal(dtype):
        return Kind.NUMBER
    if types.is_null(dtype):
        return Kind.EMPTY
    return Kind.DATE if types.is_temporal(dtype) else Kind.TEXT


def kind_of(column: Labels, cells: Cells) -> Kind:
    """What a column holds."""
    return typed_kind(column.type) or cells.kind(
        column.cast(pa.string()).drop_null().unique()[:_LOOK].to_pylist()
    )


def suited(column: Labels, cells: Cells) -> Cells | None:
    """The reader for a column of text, going by its first cells; None if those tell nothing."""
    if typed_kind(column.type) is not None:
        return None
    words = column[:_LOOK].cast(pa.string()).drop_null().unique().to_pylist()
    return cells.suited(words) if cells.kind(words) in (Kind.NUMBER, Kind.SWITCH) else None


def units_of(columns: Mapping[str, Labels], cells: Cells) -> dict[str, str]:
    """`Partition.units`, of these columns."""
    readers = {name: suited(column, cells) for name, column in columns.items()}
    return {name: reader.unit for name, reader in readers.items() if reader is not None}


def to_numbers(column: Labels, cells: Cells, source: str, name: str, start: int = 0) -> Floats:
    """A column as float64, with NaN for nulls. ``start`` is its first row, for messages."""
    if column.type.id in _PLAIN:
        return _as_floats(column)
    kind = typed_kind(column.type)
    if kind is None:
        coded = column.cast(pa.string()).fill_null("").dictionary_encode()
        words = coded.dictionary.to_pylist()
        cells = cells.suited(words)
        numbers, codes = [cells.number(word) for word in words], _view(coded.indices, np.int32)
        if None in numbers:
            code = numbers.index(None)
            row = start + int(np.argmax(codes == code)) + 1
            raise cells.stray_word(f"{source}, row {row:,}", name, words[code])
        return np.array(numbers, dtype=np.float64).take(np.asarray(codes))
    if kind not in (Kind.NUMBER, Kind.EMPTY):
        raise InputError(
            f"Column {name!r} of {source} holds {kind.value} ({column.type}), not numbers. "
            "Convert it to numbers, or leave it out."
        )
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # the direct cast is not correctly rounded
    return _as_floats(column.cast(_DOUBLE, safe=False))


def _as_floats(column: Labels) -> Floats:
    """A column of a plain type, which isn't copied if it is float64 and has no nulls."""
    if column.type == _DOUBLE and not column.null_count:
        return _view(column, np.float64)
    return to_matrix(pa.RecordBatch.from_arrays([column], [""]))[:, 0]


def from_objects(values: Sequence[Any] | NDArray[Any]) -> Labels:
    """Python objects as an Arrow array; as text, if they are of mixed types."""
    if isinstance(values, np.ndarray) and values.dtype in _STAMPS and len(values):
        ticks = values.view(np.int64)
        if ticks.min() > np.iinfo(np.int64).min:  # which is NaT. Arrow is slow to look for it.
            return pa.array(ticks).view(pa.from_numpy_dtype(values.dtype))
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def from_texts(texts: Sequence[str]) -> Labels:
    """Strings as an Arrow array. ``pa.array`` would import pandas, which is slow."""
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (offsets, b"".join(encoded))))


@lru_cache
def text_scalar(text: str) -> pa.Scalar:
    """A string for Arrow's functions, without the import that `from_texts` avoids."""
    return from_texts([text])[0]


def rows_of(column: Labels, rows: Sequence[int] | Ints) -> Labels:
    """These rows of a column, without the import that `from_texts` avoids."""
    indices = pa.py_buffer(np.ascontiguousarray(rows, dtype=np.int64))
    return column.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, indices]))


def _view(column: Labels, dtype: type) -> NDArray[Any]:
    # `to_numpy` imports pandas where it is installed, which takes longer than a small fit.
    if not len(column):
        return np.empty(0, dtype)
    return np.frombuffer(column.buffers()[1], dtype, column.offset + len(column))[column.offset :]


def joined(parts: Sequence[Labels]) -> Labels:
    """Parts of a column as one. From a database their types can differ, and are widened."""
    tables = [pa.table({"column": part}) for part in parts or [pa.nulls(0)]]
    return pa.concat_tables(tables, promote_options="permissive")["column"].combine_chunks()
