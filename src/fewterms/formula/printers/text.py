"""Formulas as people read them: as plain text, and typeset for plots and the report."""

from collections.abc import Callable, Mapping, Sequence
from json import dumps
from math import inf
from typing import ClassVar

from fewterms.formula.expression import Expression
from fewterms.formula.printers.base import Binding, Printer

_UNARY = ("sqrt", "log", "exp", "abs", "sign", "tanh", "sin", "cos")
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class TextPrinter(Printer):
    """Writes ``air*(T - 550)^2``. ``levels`` has the words of each category, by its position.

    A sum of three parts or more that is longer than ``width`` is written a part a line.
    """

    functions: ClassVar = {name: name + "({})" for name in _UNARY} | {
        name: name + "({}, {})" for name in ("max", "min")
    }
    times, over = "*", "/"

    def __init__(
        self,
        variable: Callable[[int], str],
        levels: Mapping[int, Sequence[str]] | None = None,
        width: float = inf,
    ) -> None:
        super().__init__(variable)
        self.levels, self.width = levels or {}, width

    def sum(self, first: Expression, *rest: Expression) -> tuple[str, Binding]:
        parts = [self.write(first), *map(" ".join, map(self.signed, rest))]
        fits = len(parts) < 3 or len(" ".join(parts)) <= self.width
        return (" " if fits else "\n    ").join(parts), Binding.SUM

    def product(self, *parts: Expression) -> tuple[str, Binding]:
        # A reciprocal reads as a division, and comes last: 3*y/x, and not 3*1/x*y.
        texts = (self.write(part, Binding.PRODUCT) for part in parts)
        first, *rest = sorted(texts, key=lambda text: text.startswith("1/"))
        later = (self.over + t[2:] if t.startswith("1/") else self.times + t for t in rest)
        return first + "".join(later), Binding.PRODUCT

    def among(self, x: Expression, *codes: Expression) -> tuple[str, Binding]:
        words = self.words(x, codes)
        test = f"== {words[0]}" if len(words) == 1 else f"in ({', '.join(words)})"
        return f"({self.write(x)} {test})", Binding.ATOM

    def words(self, x: Expression, codes: Sequence[Expression]) -> list[str]:
        """The levels of x that have these codes, or the codes themselves if it has no levels."""
        levels = self.levels.get(int(x.value)) if x.primitive == "variable" else None
        return [self.word(levels[int(c.value)]) if levels else self.write(c) for c in codes]

    def word(self, level: str) -> str:
        return dumps(level, ensure_ascii=False)

    def number(self, value: float) -> str:
        return super().number(value).removesuffix(".0")

    def power(self, base: Expression, exponent: Expression) -> tuple[str, Binding]:
        return "^".join(self.write(part, Binding.ATOM) for part in (base, exponent)), Binding.POWER

    def whole_power(self, base: Expression, exponent: Expression) -> tuple[str, Binding]:
        return self.power(base, exponent)


class TypesetPrinter(TextPrinter):
    """Writes ``air · (T - 550)²``."""

    times = " · "

    def product(self, *parts: Expression) -> tuple[str, Binding]:
        """A coefficient stays apart from its term, since the report sets it in another type."""
        if parts[0].primitive == "number":
            return Printer.product(self, *parts)
        return super().product(*parts)

    def whole_power(self, base: Expression, exponent: Expression) -> tuple[str, Binding]:
        raised = self.write(exponent).translate(_RAISED)
        return self.write(base, Binding.ATOM) + raised, Binding.POWER
