"""Tell a table's header from the notes, settings and units that loggers write around it.

The later lines show what a row looks like. The body starts where such rows do, and the header is
the line above it that names the columns asked for or, failing that, reads most like names.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TypeAlias

from fewterms.data.cells import Cells
from fewterms.data.clock_columns import is_clock_name
from fewterms.data.names import plain
from fewterms.data.partition import Kind

Line: TypeAlias = tuple[int, list[str]]  # its number, from 1, and its cells

LETTER = re.compile(r"[^\W\d_]")

_UNIT = re.compile(
    r"[\[(].*[\])]|\S{0,4}[°%/]\S{0,5}|-|[dD]eg ?\w*"
    r"|[kmM]?(Pa|bar|V|A|W|Hz|N|Nm|g|m|s)|K|C|rpm|ppm|psi|h"
)
_CLOCK = re.compile(r"(time|date|zeit|datum)(?! ?(zone|range|format|step))", re.I)
_COMMENT_MARK = re.compile(r"(#+(?! ?of )|//|%)\s*")
_DIGITS = re.compile(r"\d+")
_SAMPLE = 24  # lines that show what a row looks like
_MOST_SETTINGS = 50  # lines of numbers alone above the first line of names
_MOST_UNDER = 6  # lines of units and the like between the header and the body


class Body:
    """What the rows of a table look like: their ``width``, and the columns of numbers and dates."""

    def __init__(self, lines: Sequence[Line], cells: Cells) -> None:
        self._cells, sample, widths = cells, later_rows(lines), Counter[int]()
        for row, weight in sample:
            widths[len(row)] += weight
        self.width = max(widths, key=lambda width: (widths[width], width))
        rows = [row for row, _ in sample if len(row) == self.width]
        kinds = [cells.kind(row[i] for row in rows) for i in range(self.width)]
        self.numeric = [i for i, kind in enumerate(kinds) if kind is Kind.NUMBER]
        self._dated = [i for i, kind in enumerate(kinds) if kind is Kind.DATE]
        self._readers = {i: cells.suited(row[i] for row in rows) for i in self.numeric}
        # A word in the place of a clock or a counter is a label. A sensor's may be a fault.
        firsts = [cells.number(row[0]) for row in rows[-_SAMPLE // 2 :]]
        known = [number for number in firsts if number is not None]
        counts = len(set(known)) >= _SAMPLE // 3 and known == sorted(known)
        self.first_is_clock = counts or kinds[0] is Kind.DATE

    def header(self, lines: Sequence[Line], asked: Collection[str]) -> int:
        """Which of the lines names the columns, or -1 if none does."""
        if not self.numeric:
            wide = (i for i, (_, row) in enumerate(lines) if filled(row) >= self.width - 1)
            return next(wide, 0)
        start = self._start(lines)
        above = [i for i in range(start) if self._may_name(lines, i)]
        block = set(above[-1:])  # the unbroken lines nearest to the body
        for i in reversed(above[:-1]):
            if i + 1 in block and lines[i][0] + 1 == lines[i + 1][0]:
                block.add(i)
        # Names come first, then units. But lines of two cells may be notes such as "Site;A".
        order = sorted(above, key=lambda i: (i not in block, i if self.width > 2 else -i))
        if len(order) > 1:
            return max(order, key=lambda i: self._merit(lines, i, i in block, asked))
        return order[0] if order else -1

    def first_row(self, lines: Sequence[Line], header: int) -> int:
        """Which of the lines is the first of the body."""
        if header < 0:
            above = enumerate(lines[: self._start(lines)] if self.numeric else (), 1)
            notes = [i for i, (_, row) in above if self._words(row) or self._short(row)]
            return min(max(notes, default=0), len(lines) - 1)
        seen: list[list[str]] = []
        for i, (_, row) in enumerate(lines[header + 1 : header + 2 + _MOST_UNDER], header + 1):
            if row in seen:  # such as "Bad,Bad,Bad" in row after row
                return header + 1 + seen.index(row)
            if not (self._is_units(row) or self._is_labelled(row)):
                return i if self.numeric else header + 1
            seen.append(row)
        return header + 1

    def titles(self, lines: Sequence[Line], header: int, asked: Collection[str]) -> list[str]:
        """The cells of a line as names, without a comment mark before the first."""
        first, *others = (cell.strip() for cell in lines[header][1])
        mark = _COMMENT_MARK.match(first)
        commented = header > 0 and lines[header - 1][1][0].startswith("%")
        if first.endswith(":") and filled(others) == self.width:  # as in "Data: a b"
            return others
        if not mark or first in asked or (first[0] == "%" and not commented):
            return [first, *others]
        if filled(others) == self.width:  # the mark is a cell of its own, as in "# a b"
            return others
        return [first[mark.end() :] or first, *others]

    def _start(self, lines: Sequence[Line]) -> int:
        """The first of a run of rows that is no small table of settings above the real one."""
        start, names = None, list[set[str]]()
        for i, (_, row) in enumerate(lines):
            if self._is_row(row):
                start = i if start is None else start
                if i - start >= (2 if names else _MOST_SETTINGS):
                    break
            elif self._reads_as_names(row):
                if start is not None and any(2 * len(n & set(row)) > len(row) for n in names):
                    break  # the header again
                start = None
                names.append(set(row) - {""})
            elif start == i - 1 and self._is_units(row) and not names:
                start = None  # the names are numbers
        return len(lines) // 2 + 1 if start is None else start

    def _may_name(self, lines: Sequence[Line], i: int) -> bool:
        row = lines[i][1]
        if not self._is_complete(row):
            return filled(row) > 1 and self._words(row) > 0
        return self._words(row) > 0 or self._above_units(lines, i)

    def _merit(
        self, lines: Sequence[Line], i: int, is_near: bool, asked: Collection[str]
    ) -> tuple[int, ...]:
        row = self.titles(lines, i, asked)
        return (
            self._is_complete(row),
            len(set(map(plain, row)).intersection(map(plain, asked))),
            self._is_varied(row),
            *(self._unlike_a_title(row, is_near) if self.width == 2 else ()),
            self._reads_as_names(row),
            is_near,
            self._words(row) == len(self.numeric) or self._above_units(lines, i),
            any(_CLOCK.search(row[j]) for j in self._dated if j < len(row)),
            not filled(row[self.width :]),
        )

    def _unlike_a_title(self, row: list[str], is_near: bool) -> tuple[bool, ...]:
        """Above two columns, a line such as "Site,Plant A" is as wide and as wordy as the header.

        It gives itself away by a colon or a date, by not naming the clock, or by a gap below it.
        """
        is_setting = row[0].endswith((":", "=")) or self._cells.kind(row[1:2]) is Kind.DATE
        return not is_setting, self.first_is_clock and is_clock_name(row[0]), is_near

    def _short(self, row: list[str]) -> bool:
        return len(row) <= self.numeric[-1]

    def _texts(self, row: list[str]) -> list[str]:
        return [row[i].strip() for i in self.numeric if i < len(row)]

    def _words(self, row: list[str]) -> int:
        """How many of the columns of numbers have a word."""
        pairs = zip(self.numeric, self._cells.numbers(self._texts(row)), strict=False)
        return sum(n is None and self._readers[i].number(row[i]) is None for i, n in pairs)

    def _is_complete(self, row: list[str]) -> bool:
        """Whether it has a cell for each column of numbers, but perhaps for the rows' labels."""
        labelled = self.numeric[0] == 0 and len(self.numeric) > 2
        return not self._short(row) and all(self._texts(row)[labelled:])

    def _is_varied(self, row: list[str]) -> bool:
        return 2 * len(set(self._texts(row))) > len(self.numeric)

    def _reads_as_names(self, row: list[str]) -> bool:
        wordy = self._is_complete(row) and 2 * self._words(row) > len(self.numeric)
        n_units = sum(bool(_UNIT.fullmatch(text)) for text in self._texts(row))
        return wordy and self._is_varied(row) and 2 * n_units <= len(self.numeric)

    def _is_row(self, row: list[str]) -> bool:
        if self._short(row) or self._is_labelled(row):
            return False
        has_date = any(self._cells.kind([row[i]]) is Kind.DATE for i in self._dated if i < len(row))
        return has_date or (not self._words(row) and any(self._texts(row)))

    def _is_labelled(self, row: list[str]) -> bool:
        """Whether it has a label in the place of the time, as "Gain,1,1,1" does."""
        is_word = self.first_is_clock and LETTER.search(row[0]) and not row[0][:1].isdigit()
        return bool(is_word) and self._cells.kind(row[:1]) is Kind.TEXT

    def _is_units(self, row: list[str]) -> bool:
        """Whether it holds words alone. A unit may be "1"."""
        kinds = (self._kind(i, cell) for i, cell in enumerate(row) if cell.strip() != "1")
        known = (kind for kind in kinds if kind is not Kind.EMPTY)
        return next(known, None) is Kind.TEXT and all(kind is Kind.TEXT for kind in known)

    def _kind(self, column: int, cell: str) -> Kind:
        """A cell such as "10 V" is a word, unless its column is in that unit."""
        kind = self._cells.kind([cell])
        is_foreign = self._readers.get(column, self._cells).number(cell) is None
        return Kind.TEXT if is_foreign and kind is not Kind.DATE else kind

    def _above_units(self, lines: Sequence[Line], i: int) -> bool:
        below = lines[i + 1][1] if i + 1 < len(lines) else []
        return self._is_units(below) and not self._reads_as_names(below)


def later_rows(lines: Sequence[Line]) -> list[tuple[list[str], int]]:
    """Some of the later lines, each with a weight: the more numbers, the likelier it is a row."""
    later = [row for _, row in lines[len(lines) // 2 :] if row]
    spread = later[: -_SAMPLE // 2 : max(2 * len(later) // _SAMPLE, 1)]
    sample = [*spread, *later[-_SAMPLE // 2 :]]
    return [(row, 1 + len(_DIGITS.findall(" ".join(row[:50])[:400]))) for row in sample]


def filled(row: Sequence[str]) -> int:
    """How many of the cells hold something."""
    return sum(map(bool, map(str.strip, row)))
