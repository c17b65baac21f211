"""CSV and its relatives, read in chunks of whole lines.

Arrow parses a chunk that is regular. One that isn't (a blank or short row, a word, a thousands
separator) goes cell by cell through `SheetLayout`, where such things are decided and reported.
"""

import codecs
import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fewterms.arrays import Floats
from fewterms.data.arrow import from_texts, to_matrix, to_numbers, with_plain_types
from fewterms.data.chunks import MAX_LINE, Read, long_line, refuse_open_quotes, whole_records
from fewterms.data.headers import Line, later_rows
from fewterms.data.layout import SheetLayout
from fewterms.data.partition import Batch, Labels
from fewterms.data.sheets import HEAD_LINES, LONG_PREAMBLE, Sheet, in_preamble
from fewterms.errors import InputError
from fewterms.threads import checkpoint, scratch, thread_map

_SEPARATORS = "\t;|, "  # the first that fits wins, so "1,5;2,5" isn't split at its commas
_CHUNK = 2**20  # bytes for every 64 columns, which stay in cache while they are parsed
_DECORATION = re.compile(r"^['=]|^[-+] |\dD[-+]")
_DECIMAL_COMMA = re.compile(rb",(?<=\d,)\d")  # the comma first, which is found fastest


class Delimited(Sheet):
    """A text file with one row a line."""

    @contextmanager
    def _bytes(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        with self.file.stream() as stream:
            zipped = stream.peek(2).startswith(b"\x1f\x8b")
            try:
                yield gzip.GzipFile(fileobj=stream) if zipped else stream
            except UnicodeError:
                raise self._not_text() from None

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        encoding = "utf-8-sig" if self._is_utf8 else self.options.encoding
        with self._bytes() as stream, io.TextIOWrapper(stream, encoding) as text:
            yield text

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.options.encoding).name.startswith("utf-8")

    def _not_text(self) -> InputError:
        return InputError(
            f"{self.name} is not a table of {self.options.encoding} text. Pass --encoding (in "
            "Python, ft.read(path, encoding=...)): cp1252 for Excel's CSV in western Europe and "
            "the Americas, or utf-16 for its Unicode Text."
        )

    def _line(self, text: IO[str]) -> str:
        line = text.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise long_line(self.name)
        if "\0" in line:
            raise self._not_text()
        return line

    @cached_property
    def _separator(self) -> str:
        return self._separator_of(self._first_lines())

    def _separator_of(self, lines: list[str]) -> str:
        if self.options.separator:
            return self.options.separator
        text = "".join(lines)
        if len(lines) >= HEAD_LINES and '"' not in text:  # so that each line is a row
            lines = lines[::4]
        present = (s for s in _SEPARATORS if s in text or (s == " " and "\t" in text))
        with self.file.reading():
            return next((s for s in present if _splits_rows(_split(lines, s, 1))), ",")

    def _first_lines(self) -> list[str]:
        """Those below the lines that are to be skipped."""
        with self._text() as text:
            lines = islice(iter(lambda: self._line(text), ""), self.options.skip_lines, None)
            first = list(islice(lines, 20))
            wanted = min(HEAD_LINES, 2**20 // max(map(len, first), default=1))
            first += islice(lines, wanted + (self.options.header_line or 0))
            if first and in_preamble(first[-1]):
                first += islice(lines, LONG_PREAMBLE * wanted // HEAD_LINES)
            return first

    def head(self) -> Sequence[Line]:
        lines = self._first_lines()
        if "_separator" not in vars(self):
            self._separator = self._separator_of(lines)
        with self.file.reading():
            return list(_split(lines, self._separator, self.options.skip_lines + 1))

    def may_split_names(self, line: int) -> bool:
        text, mark = (
            self._first_lines()[line - 1 - self.options.skip_lines].strip(),
            self._separator,
        )
        in_brackets = re.search(rf"[(\[][^)\]]*{re.escape(mark)}", text)
        return mark == " " or bool(in_brackets) or 0 < text.count(f"{mark} ") < text.count(mark)

    def with_commas(self) -> Iterator[Line]:
        if self._separator == ",":
            return
        line = self.options.skip_lines + 1
        with self._utf8(line) as (read, read_line):
            while chunk := read(_CHUNK) + read_line(MAX_LINE):
                checkpoint()
                if hit := _DECIMAL_COMMA.search(chunk):
                    start = chunk.rfind(b"\n", 0, hit.start()) + 1
                    line += chunk.count(b"\n", 0, start)
                    yield from islice(self._lines(chunk[start:], line), HEAD_LINES)
                    return
                line += chunk.count(b"\n")

    def size_hint(self, n_columns: int) -> int:
        packing = 4 if self.file.path.lower().endswith(".gz") else 1
        return self.file.size() * packing // 6 * n_columns // len(self.names())

    def read(self, numbers: list[int], labels: list[int]) -> Iterator[Batch]:
        return (batch for batch, _ in self._chunks(numbers, labels) if len(batch.values))

    def line_of(self, row: int) -> int | None:
        for batch, rows in self._chunks([], []):
            if row < len(batch.values):
                return rows()[row][0]
            row -= len(batch.values)
        return None

    def _chunks(
        self, numbers: list[int], labels: list[int]
    ) -> Iterator[tuple[Batch, Callable[[], list[Line]]]]:
        """The batch of each chunk, and a function that gives its rows as lines."""
        layout, line = self.layout, self.layout.first_line

        def attempt(part: tuple[bytes, bool]) -> tuple[bytes, bool, int, Batch | None]:
            chunk, at_end = part
            n_lines = _count_lines(chunk)
            batch = None if at_end else self._regular(chunk, n_lines, numbers, labels)
            return chunk, at_end, n_lines, batch

        with self._utf8(line) as (read, read_line):
            size = _CHUNK * min(1 + layout.width // 64, 16)
            chunks = whole_records(read, read_line, size, self._separator, self.name)
            for chunk, at_end, n_lines, batch in thread_map(attempt, chunks, least=3):
                checkpoint()
                rows = partial(self._rows, chunk, line, at_end)
                yield layout.batch(rows(), numbers, labels) if batch is None else batch, rows
                line += n_lines

    def _rows(self, chunk: bytes, first: int, at_end: bool) -> list[Line]:
        refuse_open_quotes(chunk, first, self._separator, self.layout.width, self.name)
        return self.layout.rows(self._lines(chunk, first), at_end)

    def _lines(self, chunk: bytes, first: int) -> Iterator[Line]:
        return _split(io.StringIO(chunk.decode("utf-8-sig"), newline=None), self._separator, first)

    @contextmanager
    def _utf8(self, line: int) -> Iterator[tuple[Read, Read]]:
        """``read`` and ``readline`` in UTF-8, from this line on. Recoding is slow, and avoided."""
        with self._bytes() as stream:
            if self._is_utf8 and b"\n" in stream.peek(2**16):
                for _ in range(line - 1):
                    stream.readline(MAX_LINE)
                yield stream.read, stream.readline
                return
        with self._text() as text:
            for _ in range(line - 1):
                text.readline(MAX_LINE)
            yield (lambda size: text.read(size).encode()), lambda size: text.readline(size).encode()

    def _regular(
        self, chunk: bytes, n_lines: int, numbers: list[int], labels: list[int]
    ) -> Batch | None:
        """The chunk as Arrow reads it, or None if it needs a closer look."""
        layout = self.layout
        if self._separator == " " or set(numbers) & set(labels):
            return None
        numeric, textual = ([str(layout.positions[i]) for i in part] for part in (numbers, labels))
        readers = {str(layout.positions[i]): layout.readers[i] for i in numbers}
        trailing = [str(i) for i in range(layout.positions[-1] + 1, layout.width)]
        unwritten = {str(i) for i in range(layout.width, layout.positions[-1] + 1)}
        written = [name for name in textual if name not in unwritten]
        types = dict.fromkeys(written or ([] if numeric else ["0"]), pa.string())
        types |= dict.fromkeys(numeric, pa.float64())
        types |= dict.fromkeys(self._decorated.intersection(numeric), pa.string())
        types |= dict.fromkeys(trailing, pa.null())
        quoted = b'"' in chunk
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(chunk),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(chunk) + 1,
                    column_names=[str(i) for i in range(layout.width)],
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=layout.cells.missing,
                    decimal_point=layout.cells.decimal,
                ),
            )
        except (pa.ArrowInvalid, pa.ArrowKeyError, ValueError):
            return None
        if not table.num_rows:
            return None
        if quoted and table.num_rows < n_lines:
            n_separators = chunk.count(self._separator.encode())
            if n_separators >= (table.num_rows + 1) * (layout.width - 1):
                return None  # an open quote may have swallowed rows
        (record,) = table.combine_chunks().to_batches()

        def as_numbers(name: str, column: Labels) -> Floats:
            return to_numbers(column, readers[name] or layout.cells, self.name, name)

        try:
            values = to_matrix(with_plain_types(record.select(numeric), as_numbers))
        except InputError:  # which is raised again, with its line
            return None
        texts = {int(name): record[name] for name in written}
        if _may_hide_other_lines(chunk, values, texts, layout, self._separator):
            return None
        empty = from_texts([""] * table.num_rows) if len(written) < len(textual) else None
        return Batch(values, [texts.get(int(name), empty) for name in textual])

    @cached_property
    def _decorated(self) -> set[str]:
        """The positions of the columns whose numbers Arrow can't parse, and is to read as text."""
        layout = self.layout
        odd = (i for i, cell in enumerate(self._first_row) if _DECORATION.search(cell))
        with_unit = (
            i for i, c in zip(layout.positions, layout.readers, strict=True) if c and c.unit
        )
        return set(map(str, (*odd, *with_unit)))


def _count_lines(chunk: bytes) -> int:
    """Several times as fast as ``chunk.count``, and without the GIL."""
    is_break = scratch(len(chunk) // 8 + 1, "breaks").view(bool)[: len(chunk)]
    return int(np.count_nonzero(np.equal(np.frombuffer(chunk, np.uint8), ord("\n"), out=is_break)))


def _may_hide_other_lines(
    chunk: bytes, values: Floats, texts: dict[int, Labels], layout: SheetLayout, separator: str
) -> bool:
    """Whether blank rows or the lines of a header block may have been read as rows."""
    mark = re.escape(separator.encode())
    has_gaps = not values.size or np.isnan(values[np.isnan(values[:, 0])]).all(axis=1).any()
    # Where numbers were read, only a line that holds some can have passed for a row.
    labels = [
        re.escape(label.encode())
        for label, row in layout.labels.items()
        if row is not layout.header and len(row) == layout.width
        if has_gaps or any(layout.cells.number(cell) is not None for cell in row if cell)
    ]
    if labels and re.search(rb'\n[ "%s]*+(?:%s)' % (mark, b"|".join(labels)), b"\n" + chunk):
        return True
    if not has_gaps or not _may_be_blank_or_header(texts, layout.header):
        return False
    blank = re.compile(rb'\n[ \t"%s]+\r?\n' % mark)
    longest = max(layout.header, key=len, default="").encode()
    return bool(blank.search(b"\n" + chunk) or (longest and longest in chunk))


def _may_be_blank_or_header(texts: dict[int, Labels], header: list[str]) -> bool:
    """Whether a row's cells at these positions all start as a blank row's or the header's do."""
    alike: Any = True
    for position, column in texts.items():
        ends = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)
        content = np.frombuffer(column.buffers()[2] or b" ", np.uint8)
        title = header[position].encode()[:1] if position < len(header) else b""
        is_initial = np.zeros(256, dtype=bool)
        is_initial[list(b" \t" + codecs.BOM_UTF8[:1] + title)] = True
        alike &= (ends[1:] == ends[:-1]) | is_initial[content.take(ends[:-1], mode="clip")]
        if not alike.any():
            return False
    return True


def _split(lines: Iterable[str], separator: str, first: int) -> Iterator[Line]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = first
    for row in reader:
        yield number, row
        number = first + reader.line_num


def _splits_rows(lines: Iterable[Line]) -> bool:
    """Whether most of the later lines have several cells."""
    rows = later_rows([line for line in lines if line[1]])
    return sum(weight if len(row) > 1 else -weight for row, weight in rows) > 0
