"""Data frames other than pandas', which all arrive as Arrow: Polars, lazy or not, and Arrow."""

import re
from collections.abc import Iterable
from typing import Any

import narwhals as nw
import pyarrow as pa

from fewterms.data.arrow import ArrowPartition
from fewterms.data.cells import Cells
from fewterms.data.memory import InMemory
from fewterms.data.partition import Partition, block_rows
from fewterms.errors import InputError

_LEAST_ROWS = 2**12  # of a chunk, on average
# The steps of a Polars plan that put rows in order, or that leave their order open. A plan doesn't
# show whether a join was told to keep the order, but one "as of" a time always does.
_ORDERING = re.compile(r"^\s*(SORT BY|\w+\[maintain_order: false|(?!ASOF)\w+ JOIN)", re.MULTILINE)


class ArrowTable(InMemory, ArrowPartition):
    """An Arrow table in memory."""

    def __init__(self, table: pa.Table, cells: Cells, name: str) -> None:
        self._table, self.cells = table, cells
        super().__init__(name, ArrowPartition.names(self), table.num_rows)

    def fields(self) -> pa.Schema:
        return self._table.schema

    def some_numbers(self) -> dict[str, float]:
        columns = zip(self._table.column_names, self._table.columns, strict=True)
        floats = ((name, column) for name, column in columns if pa.types.is_floating(column.type))
        firsts = {name: column[0].as_py() for name, column in floats if len(column)}
        return {name: value for name, value in firsts.items() if value is not None}

    def records(self, columns: list[str]) -> Iterable[pa.RecordBatch]:
        table = self._table.select(columns)
        n_chunks = max((column.num_chunks for column in table.columns), default=0)
        if (n_chunks - 1) * _LEAST_ROWS <= self.n_rows:
            yield from table.to_batches()
            return
        size = block_rows(len(columns))  # many small frames, joined: each would be a block
        for start in range(0, self.n_rows, size):
            yield from table.slice(start, size).combine_chunks().to_batches()

    def _narrow(self, rows: slice) -> None:
        self._table = self._table.slice(rows.start, rows.stop - rows.start)


class LazyPolars(ArrowPartition):
    """A Polars query, run by its streaming engine."""

    parsed = True

    def __init__(self, query: Any, cells: Cells, name: str) -> None:
        self._query, self.cells, self.name = query, cells, name
        last = _ORDERING.search(query.explain(optimized=False))  # a plan starts with its last step
        self.ordered = last is None or last[1] == "SORT BY"

    def fields(self) -> pa.Schema:
        return _as_arrow(self._query.clear().collect(), self.name).schema

    def records(self, columns: list[str]) -> Iterable[pa.RecordBatch]:
        for frame in self._query.select(columns).collect_batches():
            yield from frame.to_arrow().to_batches()

    def count(self) -> int:
        return int(nw.from_native(self._query).select(nw.len()).collect().item())


def from_frame(source: Any, cells: Cells, name: str) -> list[Partition] | None:
    """The partitions of a frame, or None if ``source`` isn't one."""
    if isinstance(source, pa.RecordBatch):
        source = pa.table(source)
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        if frame.implementation.is_polars():
            return [LazyPolars(source, cells, name)]
        frame = frame.collect(backend="pyarrow")
    if not isinstance(frame, nw.DataFrame):
        return None
    return list(ArrowTable(_as_arrow(frame, name), cells, name).split())


def _as_arrow(frame: Any, name: str) -> pa.Table:
    try:
        return frame.to_arrow()
    except pa.ArrowException as error:
        raise InputError(
            f"{name} has a column of a type that Arrow lacks, such as Int128 ({error}). "
            "Cast it to Float64, or drop it."
        ) from None
