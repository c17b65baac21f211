"""A column of categories as numbers. A cell's code is the position of its level among the levels.

Cells match as column names do, whatever their letter case and padding. A decimal that is no level
as it is spelled may be one as a float is spelled.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from math import nan
from typing import TypeAlias

import numpy as np

from fewterms.arrays import Floats, Ints
from fewterms.data.cells import Cells
from fewterms.data.names import plain
from fewterms.data.partition import Labels
from fewterms.errors import InputError

Levels: TypeAlias = dict[str, tuple[str, ...]]  # of each column of categories, by its name

UNSEEN = -1.0  # the code of a word that is none of the levels
MAX_LEVELS = 100
# The comma of 1,000 may be no decimal mark, and the zeros of 007 may be part of a code.
_DECIMAL = re.compile(r"-?\d{1,15}(\.|,(?!\d{3}$)|(?=e))\d{0,20}(e[-+]?\d\d?)?")

key = plain  # what two cells have in common if they are of the same level


def gaps_of(missing: Iterable[str]) -> frozenset[str]:
    """The keys of the cells that are missing: the usual ones, and the user's own."""
    return frozenset(map(key, Cells(missing=list(missing)).missing))


def as_numeral(word: str) -> str:
    """A decimal as a column of floats spells it: 2.0 is 2, and 0,10 is 0.1. Other words stay."""
    if not _DECIMAL.fullmatch(text := key(word)):
        return word
    return np.format_float_positional(float(text.replace(",", ".")) + 0.0, trim="-")


def spellings(level: str, levels: Collection[str]) -> list[str]:
    """A level and, for a whole number, the 2.0 that a program writes for a float 2."""
    as_float = f"{level}.0"
    is_same = as_numeral(as_float) == level and as_float not in levels
    return [level, as_float] if is_same else [level]


def distinct(column: Labels) -> tuple[Labels, Ints]:
    """A column's different cells as text, and which of them each row holds. A null is empty."""
    import pyarrow as pa

    from fewterms.data.arrow import from_texts

    text = column.cast(pa.string())
    coded = (text.fill_null(from_texts([""])[0]) if text.null_count else text).dictionary_encode()
    return coded.dictionary, np.from_dlpack(coded.indices).astype(np.intp)


def codes_of(
    column: Labels, levels: Sequence[str], gaps: Collection[str], source: str, name: str
) -> Floats:
    """Each cell's code, or `UNSEEN`, or NaN if its key is one of the ``gaps``."""
    import pyarrow as pa

    try:
        words, rows = distinct(column)
    except pa.ArrowException:
        raise InputError(
            f"Column {name!r} of {source} holds {column.type}, not categories. Convert it to text."
        ) from None
    known = dict.fromkeys(gaps, nan) | {key(level): code for code, level in enumerate(levels)}
    keys = (word if word in known else as_numeral(word) for word in map(key, words.to_pylist()))
    return np.array([known.get(word, UNSEEN) for word in keys], np.float64)[rows]
