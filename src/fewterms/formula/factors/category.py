"""``mode == "idle"``, and ``day in ("Saturday", "Sunday")``."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from fewterms.arrays import Floats
from fewterms.formula.expression import Expression, call
from fewterms.formula.factors.column import Column
from fewterms.formula.factors.shape import Shape


class Category(Shape, frozen=True):
    """It is 1 where the input, a column of level codes, is one of ``codes``, and otherwise 0."""

    codes: tuple[int, ...]

    def expression(self, x: Expression) -> Expression:
        return call("among", x, *self.codes)

    def values(self, x: Floats) -> Floats:
        values: Floats = 0 * x  # a missing level stays missing
        for code in self.codes:
            values += x == code
        return values

    def slopes(self, x: Floats) -> Floats:
        return np.zeros_like(x)

    @classmethod
    def proposals(cls, column: Column) -> Iterator[Self]:
        for code in column.codes:
            yield cls(column.variable, (code,))
