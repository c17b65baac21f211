"""What delimited files and spreadsheets share: a layout, found when it is first needed."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

from fewterms.data.arrow import kind_of
from fewterms.data.files import File
from fewterms.data.layout import Layout, Line, find_layout
from fewterms.data.names import locate
from fewterms.data.partition import Batch, Kind, Partition, ReadOptions, Schema

HEAD_LINES = 200


class Sheet(Partition):
    """A file of rows of cells."""

    parsed = True

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.file, self.options, self.name = file, options, file.name

    @abstractmethod
    def head(self) -> Sequence[Line]:
        """The first lines."""

    def with_commas(self) -> Iterator[Line]:
        """Some lines from the first one on that may have a decimal comma."""
        return iter(())

    @cached_property
    def layout(self) -> Layout:
        """Where the table is."""
        return find_layout(self.head(), self.with_commas(), self.name, self.options)

    def names(self) -> list[str]:
        return self.layout.names

    def schema(self) -> Schema:
        # A sensor may be out, or a column of remarks empty, for longer than the head lasts.
        layout = self.layout
        kinds = dict(enumerate(layout.kinds))
        doubtful = [i for i, kind in kinds.items() if kind in (Kind.EMPTY, Kind.TEXT)]
        doubtful = [i for i in doubtful if layout.names[i] != "column1"]
        for batch in self.read([], doubtful) if doubtful else ():
            for i, column in zip(doubtful, batch.labels, strict=True):
                kind = kind_of(column, layout.cells)
                if kind is Kind.NUMBER or kinds[i] is Kind.EMPTY:
                    kinds[i] = kind
        return list(zip(layout.names, kinds.values(), strict=True))

    def batches(self, numbers: Sequence[str], labels: Sequence[str] = ()) -> Iterator[Batch]:
        source = self.name if self.layout.header else f"{self.name}, which has no header line,"
        return self.read(
            locate(numbers, self.names(), source), locate(labels, self.names(), source)
        )

    @abstractmethod
    def read(self, numbers: list[int], labels: list[int]) -> Iterator[Batch]:
        """`batches`, for columns counted as in `names`."""
