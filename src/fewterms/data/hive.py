"""Columns that a file takes from the names of its folders, such as ``year=2024``."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fewterms.data.arrow import from_texts
from fewterms.data.cells import Cells
from fewterms.data.names import locate
from fewterms.data.partition import Batch, Partition, Schema

_NULL = "__HIVE_DEFAULT_PARTITION__"


class WithKeys(Partition):
    """A partition with more columns, each of one value."""

    def __init__(self, base: Partition, keys: Sequence[tuple[str, str]]) -> None:
        self._base, self._keys = base, {key: "" if v == _NULL else v for key, v in keys}
        self._cells = Cells()
        self.name, self.continues, self.parsed = base.name, base.continues, base.parsed

    def names(self) -> list[str]:
        own = self._base.names()
        return own + [key for key in self._keys if key not in own]

    def index_names(self) -> list[str]:
        return self._base.index_names()

    def declared_categories(self) -> list[str]:
        return self._base.declared_categories()

    def schema(self) -> Schema:
        own = self._base.schema()
        return own + [
            (key, self._cells.kind([self._keys[key]])) for key in self.names()[len(own) :]
        ]

    def glance(self, names: Sequence[str]) -> list[Any]:
        readable = {*self._base.names(), *self.index_names()}
        own = [name for name in names if name in readable]
        cells = dict(zip(own, self._base.glance(own) if own else (), strict=True))
        return [cells[name] if name in own else from_texts([self._keys[name]]) for name in names]

    def expect(self, names: Sequence[str]) -> None:
        self._base.expect(names)

    def units(self) -> dict[str, str]:
        return self._base.units()

    def line_of(self, row: int) -> int | None:
        return self._base.line_of(row)

    def count(self) -> int:
        return self._base.count()

    def size_hint(self, n_columns: int) -> int:
        return self._base.size_hint(n_columns)

    def batches(self, numbers: Sequence[str], labels: Sequence[str] = ()) -> Iterator[Batch]:
        index = self.index_names()
        present, n_own = index + self.names(), len(index) + len(self._base.names())
        wanted = [*numbers, *labels]
        positions = dict(zip(wanted, locate(wanted, present, self.name), strict=True))
        keyed = {name: self._keys[present[i]] for name, i in positions.items() if i >= n_own}
        read = [i for i, name in enumerate(numbers) if name not in keyed]
        row = [self._number(name, keyed.get(name, "")) for name in numbers]
        own_labels = [name for name in labels if name not in keyed]
        for batch in self._base.batches([numbers[i] for i in read], own_labels):
            n_rows, others = len(batch.values), iter(batch.labels)
            values = np.full((n_rows, len(row)), row, order="F")
            values[:, read] = batch.values
            yield Batch(
                values,
                [
                    pa.repeat(keyed[name], n_rows) if name in keyed else next(others)
                    for name in labels
                ],
            )

    def _number(self, name: str, text: str) -> float:
        number = self._cells.suited([text]).number(text)
        if number is None:
            raise self._cells.stray_word(self.name, name, text)
        return number
