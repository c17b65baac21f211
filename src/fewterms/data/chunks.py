"""Cut the bytes of a text table into chunks that can each be parsed alone."""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from fewterms.errors import InputError

Read: TypeAlias = Callable[[int], bytes]

MAX_LINE = 2**22  # characters

_MOST_BREAKS = 200  # lines in one quoted cell; beyond that, the quote is a stray one
_TAIL = 12  # lines at the end, which may be cut short or a footer
_BLANK = b"\r\n \t,;"


def whole_records(
    read: Read, read_line: Read, size: int, source: str
) -> Iterator[tuple[bytes, bool]]:
    """Whole records, and whether they are the last few."""
    held = b""
    while chunk := read(size):
        lines = [read_line(MAX_LINE)]
        if len(lines[0]) >= MAX_LINE:
            raise long_line(source)
        odd = ((b'"' in chunk and chunk.count(b'"')) + lines[0].count(b'"')) % 2
        while odd and lines[-1] and len(lines) < _MOST_BREAKS:  # a line break inside quotes
            lines.append(read_line(MAX_LINE))
            odd ^= lines[-1].count(b'"') % 2
        # A footer may lie above any number of blank rows.
        blank = len(held) < 64 * size and re.fullmatch(b"[%s]*+" % _BLANK, chunk)
        if 4 * len(chunk) >= size and held and not blank:
            yield held, False
            held = b""
        held = b"".join([held, chunk, *lines]) if held or lines[0] else chunk
    cut = len(held.rstrip(_BLANK))
    for count in range(_MOST_BREAKS):
        cut = held.rfind(b"\n", 0, max(cut, 0))
        if count >= _TAIL and held.count(b'"', max(cut, 0)) % 2 == 0:
            break
    if cut > 0:
        yield held[: cut + 1], False
    yield held[max(cut + 1, 0) :], True


def long_line(source: str) -> InputError:
    """The error for a line over `MAX_LINE`."""
    return InputError(f"{source} has a line of over {MAX_LINE:,} characters. Is it a table?")


def refuse_open_quotes(chunk: bytes, first: int, separator: str, width: int, source: str) -> None:
    """A quoted cell with a row's worth of separators on each further line swallowed rows."""
    mark, least = re.escape(separator.encode()), max(width - 1, 2)
    quoted = rb'(?<![^\n%s]) *+"(?:[^"]++|"")*+"?' % mark
    for hit in re.finditer(quoted, chunk) if b'"' in chunk else ():
        n_breaks = b"\n" in hit[0] and len(re.findall(rb"\n[^\r\n]", hit[0]))
        if n_breaks and len(re.findall(mark, hit[0])) >= n_breaks * least:
            line = first + chunk.count(b"\n", 0, hit.start())
            raise InputError(
                f"{source}, line {line}, opens a quote that takes in the rows after it. "
                "Close the quote, or remove it."
            )
