"""What a cell of text means: a number, a missing value, or a word."""

import re
from collections.abc import Iterable
from math import nan

from fewterms.data.partition import Kind
from fewterms.errors import InputError

MISSING = ("", "NA", "NaN", "NULL", "#N/A", "N/A")

_ENOUGH = 10  # numbers more than words, which settle what a column holds
_SWITCHES = {"true": 1.0, "false": 0.0}
_CODE = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?", re.I)
_WITH_UNIT = re.compile(r"\s*[-+]?\d[\d.,]*\s?([^\d\s]{1,8})\s*")
_DATE = re.compile(
    r"\d{1,4}([-/.])\w{1,9}\1\d{1,4}|\d:\d\d|\d{1,2} \w{3,9} \d{4}|\w{3,9} \d\d?, \d{4}"
)


class Cells:
    """Reads cells with a given decimal mark, and words that stand for a missing value."""

    def __init__(self, decimal: str = ".", missing: Iterable[str] = ()) -> None:
        self.decimal = decimal
        self.missing = [*MISSING, *missing]
        self._words = _SWITCHES | {word.strip().casefold(): nan for word in self.missing}
        self._group = "," if decimal == "." else "."
        groups = rf"[{self._group}'\u2019\s]"
        self._separators = re.compile(groups)
        self._grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}({groups}\d{{3}})+(\{decimal}\d*)?")
        # Numbers that stand for a missing value, such as -9999, however they are spelled.
        codes = (word.strip() for word in self.missing)
        self.codes = [float(code.replace(",", ".")) for code in codes if _CODE.fullmatch(code)]

    def number(self, cell: str) -> float | None:
        """The cell's number, NaN if it is missing, or None if it is a word."""
        text = cell.strip().casefold().replace("\u2212", "-")
        if text in self._words:
            return self._words[text]
        if self._group not in text and "_" not in text:
            try:
                return float(text.replace(",", "."))
            except ValueError:
                pass
        if self._grouped.fullmatch(text):
            return float(self._separators.sub("", text).replace(",", "."))
        return None

    def kind(self, cells: Iterable[str]) -> Kind:
        """What a column of these cells holds. A few words don't turn numbers into text."""
        words, n_numbers = [], 0
        for cell in cells:
            if (number := self.number(cell)) is None:
                words.append(cell)
            elif number == number and (n_numbers := n_numbers + 1) > _ENOUGH + len(words):
                break
        if n_numbers and (n_numbers >= len(words) or len(set(words)) <= 3):
            return Kind.NUMBER
        units = {hit and hit[1] for hit in map(_WITH_UNIT.fullmatch, words)}
        if len(units) == 1 and None not in units:
            return Kind.NUMBER  # such as "12.5 kg", which is then refused in so many words
        if not words:
            return Kind.EMPTY
        return Kind.DATE if _DATE.search(words[0]) else Kind.TEXT


def stray_word(place: str, column: str, word: str) -> InputError:
    """The error for a word where a number should be."""
    word = word.strip()[:60]
    return InputError(
        f"{place}, column {column!r}: {word!r} is not a number. If it stands for a missing value, "
        f"say so with --missing {word!r} (in Python, ft.read(source, missing=[{word!r}])); "
        "otherwise correct it, or leave the column out."
    )
